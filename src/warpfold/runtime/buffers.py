"""Checks of the `out=` argument, which gives the buffers that results are written into."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..steps.memory import Pixels, device_of, place_of
from ..targets import Raster
from ..targets.aliases import Tensor


def buffers_by_name(out: object, rasters: Sequence[Raster]) -> dict[str, Pixels]:
    """Return the buffers by the name of their target. A single buffer is for the first raster."""
    buffers = out if isinstance(out, Mapping) else {rasters[0].name: out}
    for name in buffers.keys() - {raster.name for raster in rasters}:
        raise ValueError(f"out: {name!r} is not an image or a mask of this call")
    return {name: buffer for name, buffer in buffers.items() if buffer is not None}


def check_apart(rasters: Sequence[Raster], outputs: Mapping[str, Pixels]) -> None:
    """Refuse an output that overlaps an input or another output, since a pass reads after it has written."""
    taken = [(raster.name, item) for raster in rasters for item in raster.items(raster.pixels)]
    for target, output in outputs.items():
        for name, pixels in taken:
            if _overlap(output, pixels):
                raise ValueError(f"out for {target}: the buffer shares memory with {name}")
        taken.append((f"out for {target}", output))


def _overlap(a: Pixels, b: Pixels) -> bool:
    """Return whether they share memory. Tensors count as overlapping if their spans of memory do."""
    if device_of(a) != device_of(b):
        return False
    if device_of(a) is None:
        return np.shares_memory(a, b)
    (start, end), (other_start, other_end) = map(_span, (a, b))
    return start < other_end and other_start < end


def _span(tensor: Tensor) -> tuple[int, int]:
    """Return the address of the tensor's first byte, and that after its last."""
    start, strides = place_of(tensor)
    last = start + sum((size - 1) * stride for size, stride in zip(tensor.shape, strides))
    return start, last + tensor.element_size()
