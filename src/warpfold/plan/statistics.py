"""Statistics that need no pass over the image: those of a linear function of pixels that were measured already."""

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
"""Two pixels that have these statistics in common with the image, and still do after any linear formula."""


def derivable(step: Measure) -> tuple[str, str] | None:
    """The one of PAIRS that it follows from, if it is a plain statistic."""
    if type(statistic := step.statistic) is not Statistic or statistic.of:
        return None
    return next(pair for pair in PAIRS if statistic.kind in pair)


def keeps_statistics(step: Step) -> bool:
    """Whether the statistics after it follow from those before it."""
    if type(step) in (Keep, Tabulate):
        return True
    if type(step) is not Pixel or step.layered or step.channels or step.encoding or Computed in map(type, step.kinds):
        return False
    own = step.formula
    return own.texture == "linear" and not (own.mixes or own.positional or own.aside)


def stores_exactly(encoding: Encoding) -> bool:
    """Otherwise storing may change what was measured."""
    return not (encoding.bounded or encoding.integer) and encoding.dtype.itemsize >= 4


def of_each_channel(kind: str) -> Statistic:
    return Statistic(kind, per_channel=True)  # type: ignore[arg-type]


def stand_ins(pair: tuple[str, str], dims: int, by: str) -> tuple[Map, Pixel]:
    """The steps that make the two pixels, from any picture."""
    two, values = (
        Map(IDENTITY[dims], (2, 1, 1)[:dims], border="replicate"),
        Pixel(PAIRS[pair], *map(of_each_channel, pair)),
    )
    named([two, values], by)
    return two, values
