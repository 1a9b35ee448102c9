"""Two quantiles of a volume, found on its own device, to within one of 65,536 bins of its range."""

from ...steps import Bins, Computed, Math, Measure, Pixel, Steps, TableMath, Tabulate, Value, clip, formula
from ...steps.parameters import LEVELS
from ..intensity.statistics import GREATEST, LEAST, measures

QUANTILES = Computed("quantiles", 2)
_FINE = Bins(LEVELS * LEVELS)
_COARSE = Computed("coarse counts", LEVELS, 2)
_UNIT = 4096.0
"""A count is stored as its multiples of this and the rest, each of which float32 holds exactly."""


def bin_of(xp: Math, value: Value, low: Value, high: Value, count: int) -> Value:
    """The value's bin, among `count` bins of equal width from `low` to `high`."""
    return clip(xp, xp.floor((value - low) * xp.where(high > low, float(count) / (high - low), 0.0)), 0.0, count - 1.0)


@formula("stepped", clamps=False, aside=True)
def _fine_bin(xp: Math, value: Value, low: Value, high: Value) -> Value:
    return bin_of(xp, value, low, high, _FINE.size)


def _running_counts(xp: TableMath, fine: Value) -> list[Value]:
    """The number of voxels up to the end of each run of 256 fine bins, in two parts as `_UNIT` says."""
    count = xp.variable(0.0)
    for step in xp.times(float(LEVELS)):
        count.value = count.value + fine[xp.index * LEVELS + step]
    running, _ = xp.accumulate(count.value)
    return [xp.floor(running * (1 / _UNIT)), running - xp.floor(running * (1 / _UNIT)) * _UNIT]


def _quantile(xp: TableMath, fine: Value, coarse: Value, low: Value, high: Value, shares: Value) -> Value:
    """The quantile for this row's entry of `shares`, interpolated between the two nearest ranks."""

    def counted_through(run: Value) -> Value:
        return xp.where(run < 0.0, 0.0, coarse[run * 2.0] * _UNIT + coarse[run * 2.0 + 1.0])

    def bin_with(rank: Value) -> Value:
        """The fine bin that holds the voxel of this rank: a binary search for its run, and then a scan of that."""
        run = xp.variable(0.0)
        for halving in range(7, -1, -1):
            run.value = run.value + xp.where(counted_through(run.value + (2.0**halving - 1)) <= rank, 2.0**halving, 0.0)
        count = xp.variable(counted_through(run.value - 1.0))
        found = xp.variable(run.value * LEVELS)
        for step in xp.times(float(LEVELS)):
            count.value = count.value + fine[run.value * LEVELS + step]
            found.value = found.value + xp.where(count.value <= rank, 1.0, 0.0)
        return found.value

    share = xp.where(xp.index == 0.0, *shares)
    rank = share * (counted_through(xp.index * 0.0 + (LEVELS - 1.0)) - 1.0)
    below, above = bin_with(xp.floor(rank)), bin_with(-xp.floor(-rank))
    return low + (high - low) * (1 / _FINE.size) * (below + (above - below) * (rank - xp.floor(rank)) + share)


def finding_quantiles(shares: tuple[float, float]) -> Steps:
    """The steps that measure LEAST and GREATEST, and put the quantiles for these two shares into QUANTILES."""
    return [
        *measures(LEAST, GREATEST),
        Pixel(_fine_bin, LEAST, GREATEST),
        Measure(_FINE),
        Tabulate(_COARSE, _running_counts, _FINE),
        Tabulate(QUANTILES, _quantile, _FINE, _COARSE, LEAST, GREATEST, shares),
    ]
