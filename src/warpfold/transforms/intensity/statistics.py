"""Statistics of a volume's channels, and the formulas that restore or remove them."""

from collections.abc import Callable
from functools import cache

from ...steps import Formula, Layer, Math, Measure, Pixel, Statistic, Step, Steps, Value, formula
from ..z_scores import standardise

MEAN, STD = Statistic("mean", per_channel=True), Statistic("std", per_channel=True)
LEAST, GREATEST = Statistic("min", per_channel=True), Statistic("max", per_channel=True)
_NEW_MEAN, _NEW_STD = MEAN._replace(tag="new"), STD._replace(tag="new")

Region = Callable[[Value, Value], Value]
"""Whether a voxel counts, from its value and from a guide: a number, a Statistic or a Layer."""


def measures(*statistics: Statistic) -> list[Step]:
    return [Measure(statistic) for statistic in statistics]


@formula("linear", clamps=False)
def _restore(xp: Math, value: Value, mean: Value, std: Value, old_mean: Value, old_std: Value, chosen: Value) -> Value:
    return xp.where(chosen > 0.0, standardise.function(xp, value, mean, std, old_std) + old_mean, value)


def restored(mean: Statistic, std: Statistic, chosen: float | tuple[float, ...] = 1.0) -> Steps:
    """The steps that give the channels this mean and standard deviation, where `chosen` is above 0."""
    return [*measures(_NEW_MEAN, _NEW_STD), Pixel(_restore, _NEW_MEAN, _NEW_STD, mean, std, chosen)]


def keeping_statistics(steps: Steps, chosen: float | tuple[float, ...] = 1.0) -> Steps:
    """Wrap steps so that the `chosen` channels get their mean and standard deviation back afterwards.

    The steps must hold no boundary.
    """
    start = 0
    while type(steps[start]) is Measure:
        start += 1
    taken = [step.structure for step in steps[:start]]
    missing = [statistic for statistic in (MEAN, STD) if statistic not in taken]
    return [*measures(*missing), *steps, *restored(MEAN, STD, chosen)]


def standardised(by_channel: bool = True, factor: float = 1.0) -> Steps:
    """The steps that give the volume, or each channel, the mean 0 and the standard deviation `factor`."""
    mean, std = (Statistic(kind, per_channel=by_channel) for kind in ("mean", "std"))
    return [*measures(mean, std), Pixel(standardise, mean, std, factor)]


@cache
def _regional(region: Region, outside: str) -> tuple[Formula, ...]:
    """The formulas of `standardised_within`: three whose means are measured, and the z-score that uses those.

    Each of the first three is 0 outside the region, so its mean is the region's, times the region's share of the
    voxels.
    """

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
    def scored(xp: Math, value: Value, share: Value, total: Value, square: Value, lost: Value, *guide: Value) -> Value:
        mean = total / xp.maximum(share, 1e-30)
        std = xp.sqrt(square / xp.maximum(share - lost, 1e-30))
        result = standardise.function(xp, value, mean, std, 1.0)
        return xp.where(region(value, *guide), result, 0.0) if guide else result

    return inside, values, squares, scored


def standardised_within(
    region: Region, guide: float | Statistic | Layer | None, outside: str, by_channel: bool = True, lost: float = 0.0
) -> Steps:
    """The steps that give a region the mean 0 and the standard deviation 1. An empty or constant one gives zeros.

    Voxels `outside` it are "standardised" by the same line, or set to "zero". `lost` is the share of all voxels by
    which the variance's divisor is short.
    """
    inside, values, squares, scored = _regional(region, outside)
    share, total, square = (Statistic("mean", None, by_channel, tag) for tag in ("share", "total", "square"))
    zeroing = [guide] if outside == "zero" else []
    return [
        Pixel(inside, guide),
        Measure(share),
        Pixel(values, guide),
        Measure(total),
        Pixel(squares, guide, share, total),
        Measure(square),
        Pixel(scored, share, total, square, lost, *zeroing),
    ]
