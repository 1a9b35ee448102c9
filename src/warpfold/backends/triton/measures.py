"""Statistics and histograms. Every block adds its share to the job's tally, where later passes read it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...jit import Record
from ...steps import Bins, Canvas, Formula, Histogram, Statistic
from ...steps.parameters import LEVELS, Measurable
from .filters import ordered, unordered
from .operation import Code, operation
from .source import F32, F64, I32, I64, U32, Traced

CELL = 24
"""A statistic's bytes for one channel: the sum, the sum of squares and the count, or an extreme's `ordered` key.

A minimum is kept as the maximum of the negatives, so that every cell starts as zeros.
"""


def is_by_channel(statistic: Statistic | Histogram) -> bool:
    return not statistic.of and (isinstance(statistic, Histogram) or statistic.per_channel)


def size_of(statistic: Measurable, channels: int) -> int:
    if isinstance(statistic, Bins):
        return statistic.size * channels * 8
    each = math.prod(statistic.tiles) * LEVELS * 8 if isinstance(statistic, Histogram) else CELL
    return each * (channels if is_by_channel(statistic) else 1)


def _values(code: Code, count: int, of: Formula | None) -> list[Traced]:
    return [code.traced(of.function(code, code.channels(count)), F32)] if of else code.channels(count)


def _atomic(code: Code, function: str, address: Traced, value: Traced, mask: Traced | None = None) -> None:
    masked = f", mask={mask.name}" if mask is not None else ""
    code.emit(f"tl.atomic_{function}({address.pointer(value.kind)}, {value.name}{masked}, sem='relaxed')")


@operation
def _statistic(code: Code, count: int, kind: str, of: Formula | None, by_channel: bool) -> None:
    start = code.tally + code.parameter()
    for channel, value in enumerate(_values(code, count, of)):
        cell = start + (code.first + channel) * CELL if by_channel else start
        counted = code.live & (abs(value) < math.inf)

        def total(values: Any, counted: Traced = counted) -> Traced:
            return code.reduce("sum", code.where(counted, values, 0.0))

        if kind in ("min", "max"):
            known = code.where(counted, value if kind == "max" else -value, -math.inf)
            _atomic(code, "max", cell, ordered(code, code.reduce("max", known)).to(I64))
            continue
        pixels = total(1.0)
        _atomic(code, "add", cell + 16, pixels.to(F64))
        if kind == "mean":
            _atomic(code, "add", cell, total(value).to(F64))
        else:
            # Sums about the block's own mean lose nothing in float32, however far from zero the values are.
            mean = total(value) / code.maximum(pixels, 1.0)
            first, second = total(value - mean).to(F64), total((value - mean) * (value - mean)).to(F64)
            mean, pixels = mean.to(F64), pixels.to(F64)
            _atomic(code, "add", cell, first + pixels * mean)
            _atomic(code, "add", cell + 8, second + mean * (first * 2.0 + pixels * mean))


@operation
def _histogram(code: Code, count: int, of: Formula | None) -> None:
    """Additions to one address queue. So a block adds up its lowest level first, which a plain background fills."""
    start, (width, height, columns, rows, channels) = code.tally + code.parameter(), code.parameters(5)
    x, y, _ = code.cell(3)
    tile = y * rows // height * columns + x * columns // width
    for channel, value in enumerate(_values(code, count, of)):
        level = code.floor(value * (LEVELS - 1.0) + 0.5)
        counted = code.live & (level >= 0.0) & (level < LEVELS)
        place = (tile * channels + code.first + channel) * LEVELS + code.where(counted, level, 0.0).to(I32)
        lowest = code.reduce("min", place)
        together = code.reduce("sum", (counted & (place == lowest)).to(I32))
        _atomic(code, "add", start + lowest * 8, together.to(I64))
        _atomic(code, "add", start + place * 8, code.traced(1, I64).spread(), counted & (place != lowest))


@operation
def _bins(code: Code, count: int) -> None:
    """Most blocks lie within one bin, and add up before they queue for it."""
    start, size = code.tally + code.parameter(), code.parameter(F32)
    place, *values = code.channels(count)
    counted = code.live & (place >= 0.0) & (place < size)
    place, values = code.where(counted, place, 0.0).to(I32), [code.traced(1.0, F32).spread(), *values]
    last = code.reduce("max", place)
    for column, value in enumerate(values):
        together = code.reduce("sum", code.where(counted & (place == last), value, 0.0).to(F64))
        _atomic(code, "add", start + (last * count + column) * 8, together)
        _atomic(code, "add", start + (place * count + column) * 8, value.to(F64), counted & (place != last))


def measure(statistic: Measurable, offset: int, canvas: Canvas, channels: int, count: int) -> Record:
    """`offset` is its place in the job's tally, and `count` how many of the channels a block has."""
    if isinstance(statistic, Bins):
        return _bins(count)(offset, statistic.size)
    channels = 1 if statistic.of else channels
    if isinstance(statistic, Histogram):
        return _histogram(count, statistic.of)(offset, *canvas[:2], *statistic.tiles, channels)
    return _statistic(count, statistic.kind, statistic.of, is_by_channel(statistic))(offset)


def read(code: Code, kind: str, start: Traced, channel: Traced | int) -> Traced:
    cell = start + channel * CELL
    if kind in ("min", "max"):
        return unordered(code, cell.load(U32)) * (1.0 if kind == "max" else -1.0)
    count = (cell + 16).load(F64)
    mean = cell.load(F64) / count
    if kind == "mean":
        return mean.to(F32)
    return code.sqrt(code.maximum((cell + 8).load(F64) / count - mean * mean, 0.0).to(F32))


def read_on_host(statistic: Measurable, tally: NDArray[np.uint8], into: NDArray[Any]) -> None:
    if not isinstance(statistic, Statistic):
        into[...] = tally.view(into.dtype).reshape(into.shape)
    elif statistic.kind in ("min", "max"):
        keys = tally.view(np.uint32)[:: CELL // 4]
        extremes = np.where(keys >> 31, keys ^ np.uint32(1 << 31), ~keys).view(np.float32)
        into[...] = extremes if statistic.kind == "max" else -extremes
    else:
        sums = tally.view(np.float64).reshape(-1, 3)
        means, squares = sums[:, :2].T / np.maximum(sums[:, 2], 1)
        into[...] = means if statistic.kind == "mean" else np.sqrt(np.maximum(squares - means * means, 0))
