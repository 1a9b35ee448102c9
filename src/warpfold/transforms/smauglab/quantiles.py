"""Two quantiles of a volume, found where it is, to within one of 65,536 steps of its range."""

from typing import Any

from ...steps import Bins, Computed, Math, Measure, Pixel, Steps, TableMath, Tabulate, Value, clip, formula
from ...steps.parameters import LEVELS
from ..intensity.statistics import GREATEST, LEAST, measures

QUANTILES = Computed("quantiles", 2)
_FINE, _COARSE = Bins(LEVELS * LEVELS), Computed("coarse counts", LEVELS, 2)
_UNIT = 4096.0
"""A count is stored as its multiples of this and the rest, each of which float32 holds exactly."""


def bin_of(xp: Math, value: Value, low: Value, high: Value, count: int) -> Value:
    """Among so many of equal width."""
    return clip(xp, xp.floor((value - low) * xp.where(high > low, float(count) / (high - low), 0.0)), 0.0, count - 1.0)


@formula("stepped", clamps=False, aside=True)
def _fine_bin(xp: Math, value: Value, low: Value, high: Value) -> Value:
    return bin_of(xp, value, low, high, _FINE.size)


def _running_counts(xp: TableMath, fine: Any) -> list[Value]:
    """Up to the end of each run of 256 fine bins."""
    count = xp.variable(0.0)
    for step in xp.times(float(LEVELS)):
        count.value = count.value + fine[xp.index * LEVELS + step]
    running, _ = xp.accumulate(count.value)
    return [xp.floor(running * (1 / _UNIT)), running - xp.floor(running * (1 / _UNIT)) * _UNIT]


def _quantile(xp: TableMath, fine: Any, coarse: Any, low: Value, high: Value, shares: Value) -> Value:
    def counted_through(run: Value) -> Value:
        return xp.where(run < 0.0, 0.0, coarse[run * 2.0] * _UNIT + coarse[run * 2.0 + 1.0])

    def bin_with(rank: Value) -> Value:
        run = xp.variable(0.0)
        for halving in range(7, -1, -1):
            run.value = run.value + xp.where(counted_through(run.value + (2.0**halving - 1)) <= rank, 2.0**halving, 0.0)
        count, found = xp.variable(counted_through(run.value - 1.0)), xp.variable(run.value * LEVELS)
        for step in xp.times(float(LEVELS)):
            count.value = count.value + fine[run.value * LEVELS + step]
            found.value = found.value + xp.where(count.value <= rank, 1.0, 0.0)
        return found.value

    share = xp.where(xp.index == 0.0, *shares)
    rank = share * (counted_through(xp.index * 0.0 + (LEVELS - 1.0)) - 1.0)
    below, above = bin_with(xp.floor(rank)), bin_with(-xp.floor(-rank))
    return low + (high - low) * (1 / _FINE.size) * (below + (above - below) * (rank - xp.floor(rank)) + share)


def finding_quantiles(shares: tuple[float, float]) -> Steps:
    """The steps that measure LEAST and GREATEST, and make QUANTILES."""
    return [
        *measures(LEAST, GREATEST),
        *(Pixel(_fine_bin, LEAST, GREATEST), Measure(_FINE), Tabulate(_COARSE, _running_counts, _FINE)),
        Tabulate(QUANTILES, _quantile, _FINE, _COARSE, LEAST, GREATEST, shares),
    ]
