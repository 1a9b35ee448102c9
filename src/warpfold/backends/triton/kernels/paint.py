"""Constant borders, and holes."""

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
    """`size` is a `unit`."""
    place, box = position(code, dims, precise), code.parameters(dims, real(precise))
    inside = reduce(and_, [(value >= 0.0) & (value < side) for value, side in zip(place, box)])
    fills = [code.tail(code.first, channel, I64 if size else F32) for channel in range(count)]
    fills = [half for fill in fills for half in in_registers(fill, size)] if size else fills
    pairs = zip(fills, code.channels(len(fills)))
    code.put([code.where(inside, fill, own) if hole else code.where(inside, own, fill) for fill, own in pairs])


@operation(PIXELS)
def painting_softly(code: Code, dims: int, count: int) -> None:
    place, box, sharpness = position(code, dims), *(code.parameters(dims, F32) for _ in range(2))
    kept = reduce(mul, [coverage(code, *axis) for axis in zip(place, box, sharpness)])
    pairs = zip([code.tail(code.first, channel) for channel in range(count)], code.channels(count))
    code.put([code.where(kept > 0.0, own * kept + fill * (1.0 - kept), fill) for fill, own in pairs])


def unit(encoding: Encoding, selects: bool) -> int:
    """The size of a stored value if the registers hold bits, and otherwise 0."""
    return encoding.dtype.itemsize if selects else 0


def paint(own: Paint, count: int, precise: bool, selects: bool) -> list[Record]:
    encoding, dims, size = own.encoding, len(own.size), unit(own.encoding, selects)
    if selects:  # bytes may be symbols
        fills = (
            own.values if encoding.dtype == np.uint8 else np.array(own.values, encoding.dtype).view(f"i{size}").tolist()
        )
    else:
        stored = own.values if encoding.integer else np.array(own.values, encoding.dtype).tolist()
        fills = [(value - encoding.low) / encoding.span for value in stored]
    if selects or own.edges is None:
        record = painting(dims, precise, count, own.hole, size)(*own.size, *fills)
    else:
        record = painting_softly(dims, count)(*own.size, *(1 / edge for edge in own.edges), *fills)
    return [located(own.place, precise), record]
