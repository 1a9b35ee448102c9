"""The `out=` argument."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..steps.memory import Pixels, device_of, place_of
from ..targets import Raster


def buffers_by_name(out: Any, rasters: Sequence[Raster]) -> dict[str, Any]:
    buffers = out if isinstance(out, Mapping) else {rasters[0].name: out}
    for name in buffers.keys() - {raster.name for raster in rasters}:
        raise ValueError(f"out: {name!r} is not an image or a mask of this call")
    return {name: buffer for name, buffer in buffers.items() if buffer is not None}


def check_apart(rasters: Sequence[Raster], outputs: Mapping[str, Pixels]) -> None:
    """A pass reads pixels after it has written others, so no output may overlap an input, or another output."""
    taken = [(raster.name, item) for raster in rasters for item in raster.items(raster.pixels)]
    for target, output in outputs.items():
        for name, pixels in taken:
            if _overlap(output, pixels):
                raise ValueError(f"out for {target}: the buffer shares memory with {name}")
        taken.append((f"out for {target}", output))


def _overlap(a: Pixels, b: Pixels) -> bool:
    """Tensors count as overlapping if their spans of memory do."""
    if device_of(a) != device_of(b):
        return False
    if device_of(a) is None:
        return np.shares_memory(a, b)
    (start, end), (other_start, other_end) = map(_span, (a, b))
    return start < other_end and other_start < end


def _span(tensor: Any) -> tuple[int, int]:
    start, strides = place_of(tensor)
    return start, start + sum(
        (size - 1) * stride for size, stride in zip(tensor.shape, strides)
    ) + tensor.element_size()
