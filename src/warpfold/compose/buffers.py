"""The `out=` argument."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..targets import Raster, Stack


def buffers_by_name(out: Any, rasters: Sequence[Raster]) -> dict[str, Any]:
    buffers = out if isinstance(out, Mapping) else {rasters[0].name: out}
    for name in buffers.keys() - {raster.name for raster in rasters}:
        raise ValueError(f"out: {name!r} is not an image or a mask of this call")
    return {name: buffer for name, buffer in buffers.items() if buffer is not None}


def check_apart(rasters: Sequence[Raster], outputs: Sequence[NDArray[Any]]) -> None:
    """A pass reads pixels after it has written others, so no output may overlap an input, or another output."""
    taken = [(r.name, item) for r in rasters for item in (r.pixels if isinstance(r, Stack) else [r.pixels])]
    for raster, output in zip(rasters, outputs):
        for name, array in taken:
            if np.shares_memory(output, array):
                raise ValueError(f"out for {raster.name}: the buffer shares memory with {name}")
        taken.append((f"out for {raster.name}", output))
