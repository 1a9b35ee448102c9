"""Statistics that need no pass over the image: those of a linear function of pixels that were measured already."""

from collections.abc import Sequence

from ..steps import Form, Map, Math, Measure, Pixel, Statistic, Step, Steps, Value, formula, named
from ..steps.matrix import IDENTITY
from .lower import lower
from .passes import Pass


def named_apart(steps: Steps) -> Steps:
    """Give a statistic a new tag each time that it is measured again.

    A pass that only measures leaves its formulas to be run once more, and they must then read the same values.
    """
    names: dict[Statistic, Statistic] = {}
    renamed: list[Step] = []
    for index, step in enumerate(steps):
        if type(step) is Measure and type(old := step.statistic) is Statistic and not step.numbers:
            names[old] = new = old._replace(tag=f"{old.tag}#{index}") if old in names else old
            if new is not old:
                (step,) = named([Measure(new)], step.by)
        elif type(step) is Pixel and any(type(kind) is Statistic and names[kind] != kind for kind in step.kinds):
            step = step.given([names[p] if type(p) is Statistic else p for p in step.parameters])
        renamed.append(step)
    return renamed


@formula("linear", clamps=False, positional=True)
def _extremes(xp: Math, _: Value, low: Value, high: Value) -> Value:
    return xp.where(xp.position[0] < 1.0, low, high)


@formula("linear", clamps=False, positional=True)
def _spread(xp: Math, _: Value, mean: Value, std: Value) -> Value:
    return xp.where(xp.position[0] < 1.0, mean - std, mean + std)


_STAND_INS = {("min", "max"): _extremes, ("mean", "std"): _spread}
"""Two pixels that have these statistics in common with the image, and still do after any linear formula."""


def can_derive(measures: Sequence[Measure], since: Steps, measured: Form) -> bool:
    """Whether the measures follow from those of an image of form `measured`, which then took the steps `since`."""
    encoding = measured.encoding
    if encoding.bounded or encoding.integer or encoding.dtype.itemsize < 4:
        return False  # storing may have changed what was measured
    for step in since:
        if type(step) is not Pixel or step.layered or step.channels or step.encoding:
            return False
        if step.formula.texture != "linear" or step.formula.mixes or step.formula.positional:
            return False
    return all(type(measure.statistic) is Statistic and not measure.statistic.of for measure in measures)


def derive(measures: Sequence[Measure], since: Steps, earlier: Pass, source: Form) -> list[Pass]:
    """Passes of two pixels that take the measures. `earlier` is made to measure what they start from."""
    passes, dims, by = [], len(source.canvas), measures[0].by
    for kinds, stand_in in _STAND_INS.items():
        if wanted := [measure for measure in measures if getattr(measure.statistic, "kind", "") in kinds]:
            pair = Map(IDENTITY[dims], (2, 1, 1)[:dims], border="replicate")
            first = named([pair, Pixel(stand_in, *(_taken(earlier, kind) for kind in kinds))], by)
            one = lower([*first, *since], source, None, False)
            one.measures, one.stores, one.derives = wanted, False, True
            passes.append(one)
    return passes


def _taken(one: Pass, kind: str) -> Statistic:
    """That statistic of each channel, among the pass's measures."""
    for measure in one.measures:
        if type(own := measure.statistic) is Statistic and own[:3] == (kind, None, True):
            return own
    first = one.measures[0]
    added = Statistic(kind, per_channel=True, tag=f"beside {first.statistic}")  # type: ignore[arg-type]
    (measure,) = named([Measure(added)], first.by)
    one.measures = [*one.measures, measure]
    return added
