"""Statistics, in two levels.

Each block reduces its own pixels, and adds the result to one of several *stripes* among the job's accumulators, so
that few blocks queue for one address. One block of the next round then folds the stripes together.
"""

import math
from collections.abc import Sequence

from ....jit import Record
from ....steps import Formula, Statistic
from ....steps.parameters import Measurable, cells_of
from .filters import ordered, unordered
from .operation import PIXELS, TABLES, Code, Packer, operation
from .source import F32, F64, I32, I64, Traced

_STRIPES = 64
SLOT = 8 + _STRIPES * 24
"""A statistic's bytes for each channel: its value, and in each stripe the count, the sum and the sum of squares.

An extreme has its `ordered` key in place of the count. A minimum is kept as the maximum of the negatives, so that
everything starts as zeros.
"""


def is_by_channel(statistic: Statistic) -> bool:
    return statistic.per_channel and not statistic.of


def size_of(statistic: Measurable, channels: int) -> int:
    """Return the bytes of a measure's result."""
    if isinstance(statistic, Statistic):
        return 8 * (channels if is_by_channel(statistic) else 1)
    return 8 * cells_of(statistic, channels)


def measured(code: Code, channels: list[Traced], of: Formula | None) -> list[Traced]:
    return [code.traced(of.function(code, channels), F32)] if of else channels


def _partial(code: Code, kind: str, value: Traced) -> list[Traced]:
    """Return the block's contribution to a stripe. Values that are not finite are left out."""
    counted = code.live & (abs(value) < math.inf)

    def total(values: Traced | float) -> Traced:
        return code.reduce("sum", code.where(counted, values, 0.0))

    if kind in ("min", "max"):
        known = code.where(counted, value if kind == "max" else -value, -math.inf)
        return [ordered(code, code.reduce("max", known)).to(I64)]
    pixels = total(1.0)
    if kind == "mean":
        return [pixels.to(F64), total(value).to(F64)]
    # Sums about the block's own mean lose nothing in float32, however far from zero the values are.
    mean = total(value) / code.maximum(pixels, 1.0)
    first, second = total(value - mean).to(F64), total((value - mean) * (value - mean)).to(F64)
    mean, pixels = mean.to(F64), pixels.to(F64)
    return [pixels, first + pixels * mean, second + mean * (first * 2.0 + pixels * mean)]


def _finished(code: Code, kind: str, totals: Sequence[Traced]) -> Traced:
    """Return the statistic, given the totals of `_partial` over all blocks."""
    if kind in ("min", "max"):
        return (unordered(code, totals[0]) * (1.0 if kind == "max" else -1.0)).to(F64)
    mean = totals[1] / totals[0]
    return mean if kind == "mean" else code.sqrt(code.maximum(totals[2] / totals[0] - mean * mean, 0.0))


@operation(PIXELS)
def _statistic(code: Code, count: int, kind: str, of: Formula | None, by_channel: bool) -> None:
    """Take the first level of a statistic. A block that `is_alone` in its round writes the result itself."""
    results = code.accumulators + code.parameter()
    stripes = code.accumulators + code.parameter()
    is_alone = code.parameter(I32)
    stripes += (code.block & _STRIPES - 1).to(I32) * 8
    for index, value in enumerate(measured(code, code.channels(count), of)):
        channel = code.first + index if by_channel else 0
        totals = _partial(code, kind, value)
        with code.when(is_alone != 0):
            code.store(results + channel * 8, _finished(code, kind, totals))
        with code.when(is_alone == 0):
            for power, total in enumerate(totals):
                code.atomic(
                    "max" if total.kind == I64 else "add", stripes + (channel * 3 + power) * _STRIPES * 8, total
                )


@operation(TABLES)
def _fold_statistic(code: Code, kind: str) -> None:
    """Take the second level of a statistic: fold its stripes together."""
    results = code.accumulators + code.parameter()
    stripes = code.accumulators + code.parameter()
    lane = code.lane()
    for channel in code.times(code.parameter(I32)):
        totals = []
        for power in range({"mean": 2, "std": 3}.get(kind, 1)):
            cells = stripes + ((channel * 3 + power) * _STRIPES + (lane & _STRIPES - 1)) * 8
            if kind in ("min", "max"):
                totals.append(code.reduce("max", cells.load(I64)))
            else:
                totals.append(code.reduce("sum", code.where(lane < _STRIPES, cells.load(F64), 0.0)))
        code.store(results + channel * 8, _finished(code, kind, totals))


def statistic(
    measure: Statistic, results: int, stripes: int, channels: int, count: int, blocks: int
) -> tuple[Record, list[Record]]:
    """Return a statistic's record, and any for its second level. Blocks have `count` of the channels."""
    by_channel = is_by_channel(measure)
    is_alone = blocks == 1 and (by_channel or count == 1)
    record = _statistic(count, measure.kind, measure.of, by_channel)(results, stripes, int(is_alone))
    return record, [] if is_alone else [_fold_statistic(measure.kind)(results, stripes, channels if by_channel else 1)]


def folding(measure: Statistic) -> Packer:
    """Return the operation of a statistic's second level."""
    return _fold_statistic(measure.kind)
