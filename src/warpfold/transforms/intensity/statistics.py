"""Statistics of a volume's channels, and the formulas that restore or remove them."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ...steps import Formula, Math, Measure, Pixel, Statistic, Step, Steps, Value, formula

MEAN, STD = Statistic("mean", per_channel=True), Statistic("std", per_channel=True)
LEAST, GREATEST = Statistic("min", per_channel=True), Statistic("max", per_channel=True)
_NEW_MEAN, _NEW_STD = MEAN._replace(tag="new"), STD._replace(tag="new")

Region = Callable[[Value, Value], Value]
"""Whether a voxel counts, from its value and from a guide: a number, a Statistic or a Layer."""


def measures(*statistics: Statistic) -> list[Step]:
    return [Measure(statistic) for statistic in statistics]


def over(xp: Math, amount: Value, spread: Value, level: Value) -> Value:
    """`amount / spread`, or 0 where the spread is no more than the rounding of values around `level`."""
    return xp.where(spread > abs(level) * 2e-6 + 1e-30, amount / spread, 0.0)


@formula("linear", clamps=False)
def _restore(xp: Math, value: Value, mean: Value, std: Value, old_mean: Value, old_std: Value, chosen: Value) -> Value:
    return xp.where(chosen > 0.0, (value - mean) * over(xp, old_std, std, mean) + old_mean, value)


def restored(mean: Any, std: Any, chosen: Any = 1.0) -> Steps:
    """Give the chosen channels this mean and deviation."""
    return [*measures(_NEW_MEAN, _NEW_STD), Pixel(_restore, _NEW_MEAN, _NEW_STD, mean, std, chosen)]


def keeping_statistics(steps: Steps, chosen: Any = 1.0) -> Steps:
    """The steps, after which the mean and deviation are as before. No boundary may be among them."""
    start = 0
    while type(steps[start]) is Measure:
        start += 1
    taken = [step.structure for step in steps[:start]]
    missing = [statistic for statistic in (MEAN, STD) if statistic not in taken]
    return [*measures(*missing), *steps, *restored(MEAN, STD, chosen)]


@formula("linear", clamps=False)
def _standardise(xp: Math, value: Value, mean: Value, std: Value, factor: Value) -> Value:
    return (value - mean) * over(xp, factor, std, mean)


def standardised(by_channel: bool = True, factor: float = 1.0) -> Steps:
    """Mean 0 and deviation `factor`."""
    mean, std = (Statistic(kind, per_channel=by_channel) for kind in ("mean", "std"))
    return [*measures(mean, std), Pixel(_standardise, mean, std, factor)]


@cache
def _regional(region: Region, outside: str) -> tuple[Formula, ...]:
    """Each of the first three is 0 outside the region, so its mean is the region's, times the region's share."""

    @formula("stepped", clamps=False, aside=True)
    def inside(xp: Math, value: Value, guide: Value) -> Value:
        return xp.where(region(value, guide), 1.0, value * 0.0)

    @formula("stepped", clamps=False, aside=True)
    def values(xp: Math, value: Value, guide: Value) -> Value:
        return xp.where(region(value, guide), value, 0.0)

    @formula("stepped", clamps=False, aside=True)
    def squares(xp: Math, value: Value, guide: Value, share: Value, total: Value) -> Value:
        distance = value - total / xp.maximum(share, 1e-30)
        return xp.where(region(value, guide), distance * distance, 0.0)

    @formula("linear" if outside == "standardised" else "stepped", clamps=False)
    def standardise(
        xp: Math, value: Value, share: Value, total: Value, square: Value, lost: Value, *guide: Value
    ) -> Value:
        mean = total / xp.maximum(share, 1e-30)
        result = (value - mean) * over(xp, 1.0, xp.sqrt(square / xp.maximum(share - lost, 1e-30)), mean)
        return xp.where(region(value, *guide), result, 0.0) if guide else result

    return inside, values, squares, standardise


def standardised_within(region: Region, guide: Any, outside: str, by_channel: bool = True, lost: float = 0.0) -> Steps:
    """Mean 0 and deviation 1 in the region. An empty or constant one gives zeros.

    Voxels `outside` it are "standardised" by the same line, or set to "zero". `lost` is the share of all voxels by
    which the variance's divisor is short.
    """
    inside, values, squares, standardise = _regional(region, outside)
    share, total, square = (Statistic("mean", None, by_channel, tag) for tag in ("share", "total", "square"))
    return [
        *(Pixel(inside, guide), Measure(share)),
        *(Pixel(values, guide), Measure(total)),
        *(Pixel(squares, guide, share, total), Measure(square)),
        Pixel(standardise, share, total, square, lost, *[guide] * (outside == "zero")),
    ]
