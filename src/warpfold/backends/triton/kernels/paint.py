"""The operations that paint constant borders and holes."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, mul

import numpy as np

from ....jit import Record
from ....plan import Paint
from ....steps import Encoding
from ....steps.sampling import coverage
from .operation import PIXELS, Code, operation
from .places import located, position, real
from .source import F32, I64
from .surface import in_registers


@operation(PIXELS)
def painting(code: Code, dims: int, precise: bool, count: int, hole: bool, size: int) -> None:
    """Paint a hole, or a border with hard edges. `size` is the result of `unit`."""
    place = position(code, dims, precise)
    box = code.parameters(dims, real(precise))
    inside = reduce(and_, [(value >= 0.0) & (value < side) for value, side in zip(place, box)])
    fills = [code.tail(code.first, channel, I64 if size else F32) for channel in range(count)]
    fills = [half for fill in fills for half in in_registers(fill, size)] if size else fills
    pairs = zip(fills, code.channels(len(fills)))
    code.put([code.where(inside, fill, value) if hole else code.where(inside, value, fill) for fill, value in pairs])


@operation(PIXELS)
def painting_softly(code: Code, dims: int, count: int) -> None:
    """Blend a border with soft edges."""
    place = position(code, dims)
    box = code.parameters(dims, F32)
    sharpness = code.parameters(dims, F32)
    kept = reduce(mul, [coverage(code, *axis) for axis in zip(place, box, sharpness)])
    pairs = zip([code.tail(code.first, channel) for channel in range(count)], code.channels(count))
    code.put([code.where(kept > 0.0, value * kept + fill * (1.0 - kept), fill) for fill, value in pairs])


def unit(encoding: Encoding, selects: bool) -> int:
    """Return the size of a stored value if the registers hold its bits, and otherwise 0."""
    return encoding.dtype.itemsize if selects else 0


def paint(planned: Paint, count: int, precise: bool, selects: bool) -> list[Record]:
    """Return the records of a paint, for blocks that have `count` of the channels."""
    encoding = planned.encoding
    dims = len(planned.size)
    size = unit(planned.encoding, selects)
    fills: Sequence[float]
    if selects and encoding.dtype == np.uint8:  # these may be symbols, which NumPy can't hold
        fills = planned.values
    elif selects:
        fills = np.array(planned.values, encoding.dtype).view(f"i{size}").tolist()
    else:
        stored = planned.values if encoding.integer else np.array(planned.values, encoding.dtype).tolist()
        fills = [(value - encoding.low) / encoding.span for value in stored]
    if selects or planned.edges is None:
        record = painting(dims, precise, count, planned.hole, size)(*planned.size, *fills)
    else:
        record = painting_softly(dims, count)(*planned.size, *(1 / edge for edge in planned.edges), *fills)
    return [located(planned.place, precise), record]
