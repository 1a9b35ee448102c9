"""Constant borders, and holes."""

from functools import reduce
from operator import and_, mul

import numpy as np

from ...jit import Record
from ...plan import Paint
from ...steps.sampling import coverage
from .operation import Code, operation
from .places import Locator, located
from .source import F32, I64
from .surface import in_registers


@operation
def _paint(code: Code, locator: Locator, count: int, hole: bool, size: int) -> None:
    """`size` is that of a stored value if the registers hold bits, and otherwise 0."""
    position, box = locator.locate(code), code.parameters(locator.dims, locator.kind)
    inside = reduce(and_, [(value >= 0.0) & (value < side) for value, side in zip(position, box)])
    fills = [code.tail(code.first, channel, I64 if size else F32) for channel in range(count)]
    fills = [half for fill in fills for half in in_registers(fill, size)] if size else fills
    pairs = zip(fills, code.channels(len(fills)))
    code.put([code.where(inside, fill, own) if hole else code.where(inside, own, fill) for fill, own in pairs])


@operation
def _paint_softly(code: Code, locator: Locator, count: int) -> None:
    position, box, sharpness = locator.locate(code), *(code.parameters(locator.dims, F32) for _ in range(2))
    kept = reduce(mul, [coverage(code, *axis) for axis in zip(position, box, sharpness)])
    pairs = zip([code.tail(code.first, channel) for channel in range(count)], code.channels(count))
    code.put([code.where(kept > 0.0, own * kept + fill * (1.0 - kept), fill) for fill, own in pairs])


def paint(own: Paint, count: int, precise: bool, selects: bool) -> Record:
    (locator, matrix), encoding = located(own.place, precise), own.encoding
    if selects:
        size, is_byte = encoding.dtype.itemsize, encoding.dtype == np.uint8  # bytes may be symbols
        stored = own.values if is_byte else np.array(own.values, encoding.dtype).view(f"i{size}").tolist()
        return _paint(locator, count, own.hole, size)(*matrix, *own.size, *stored)
    stored = own.values if encoding.integer else np.array(own.values, encoding.dtype).tolist()
    fills = [(value - encoding.low) / encoding.span for value in stored]
    if own.edges is None:
        return _paint(locator, count, own.hole, 0)(*matrix, *own.size, *fills)
    return _paint_softly(locator, count)(*matrix, *own.size, *(1 / edge for edge in own.edges), *fills)
