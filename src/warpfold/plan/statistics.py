"""Statistics that need no pass over the image: those of a linear function of pixels that were measured already.

Two pixels can have the image's minimum and maximum, or its mean and standard deviation, and they still do after any
linear formula. So the formulas are run on two such pixels, and these are measured instead.
"""

from ..steps import (
    Computed,
    Encoding,
    Keep,
    Map,
    Math,
    Measure,
    Pixel,
    Statistic,
    Step,
    Tabulate,
    Value,
    formula,
    named,
)
from ..steps.matrix import IDENTITY


@formula("linear", clamps=False, positional=True)
def _extremes(xp: Math, _: Value, low: Value, high: Value) -> Value:
    return xp.where(xp.position[0] < 1.0, low, high)


@formula("linear", clamps=False, positional=True)
def _spread(xp: Math, _: Value, mean: Value, std: Value) -> Value:
    return xp.where(xp.position[0] < 1.0, mean - std, mean + std)


PAIRS = {("min", "max"): _extremes, ("mean", "std"): _spread}
"""For each pair of statistics, the formula that makes two pixels which have them."""


def derivable(step: Measure) -> tuple[str, str] | None:
    """Return the one of PAIRS from which the step's statistic follows, or None if it is not a plain statistic."""
    if type(statistic := step.statistic) is not Statistic or statistic.of:
        return None
    return next(pair for pair in PAIRS if statistic.kind in pair)


def keeps_statistics(step: Step) -> bool:
    """Whether the statistics after the step follow from those before it."""
    if type(step) in (Keep, Tabulate):
        return True
    if type(step) is not Pixel or step.layered or step.channels or step.encoding or Computed in map(type, step.kinds):
        return False
    applied = step.formula
    return applied.texture == "linear" and not (applied.mixes or applied.positional or applied.aside)


def stores_exactly(encoding: Encoding) -> bool:
    """Whether storing neither rounds nor clamps values, so that it can't change what was measured."""
    return not (encoding.bounded or encoding.integer) and encoding.dtype.itemsize >= 4


def of_each_channel(kind: str) -> Statistic:
    return Statistic(kind, per_channel=True)  # type: ignore[arg-type]


def stand_ins(pair: tuple[str, str], dims: int, by: str) -> tuple[Map, Pixel]:
    """Return the steps that make the two pixels for a pair of statistics, from any picture."""
    two_pixels = Map(IDENTITY[dims], (2, 1, 1)[:dims], border="replicate")
    values = Pixel(PAIRS[pair], *map(of_each_channel, pair))
    named([two_pixels, values], by)
    return two_pixels, values
