"""Curves that are made from the image's histograms where the image is, so that the host need not see the counts."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Protocol

from .formula import Value
from .kinds import Step, Steps
from .parameters import Histogram


class CurveMath(Protocol):
    """What a curve function receives as `xp`. Its values are doubles, one for each of the 256 levels."""

    level: Value
    following: Value
    """The counts of the next histogram, or of the last one itself."""

    def where(self, condition: Value, a: Value, b: Value) -> Value: ...
    def floor(self, a: Value) -> Value: ...
    def minimum(self, a: Value, b: Value) -> Value: ...
    def maximum(self, a: Value, b: Value) -> Value: ...

    def single(self, a: Value) -> Value:
        """Rounded as float32 would."""

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        """The sums up to each level, itself included, and the sum of all levels."""


def sum_where(xp: CurveMath, condition: Value, a: Value = 1.0) -> Value:
    return xp.accumulate(xp.where(condition, a, 0.0))[1]


def rounded(xp: CurveMath, a: Value) -> Value:
    """Halves go to the even number."""
    above = xp.floor(a + 0.5)
    return xp.where(above - a == 0.5, xp.floor(above * 0.5) * 2.0, above)


class Tabulate(Step):
    """Take a histogram, and turn each run of 256 counts into `function(xp, counts, *parameters)`.

    The next step reads the results as the table CURVES, in the order of the counts. With `steps`, which need no
    statistic, what is counted is a copy taken through them.
    """

    __slots__ = ("function", "parameters", "statistic", "steps")

    reason = "computes its parameters from the whole image"
    into = None

    def __init__(
        self, statistic: Histogram, function: Callable[..., Value], *parameters: float, steps: Steps = ()
    ) -> None:
        self.statistic, self.function, self.parameters, self.steps = statistic, function, parameters, steps
        self.structure = statistic, function, len(parameters), *(step.structure for step in steps)
        self.numbers = sum((step.numbers for step in steps), parameters)

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        rest = iter(numbers)
        self.parameters = tuple(islice(rest, len(self.parameters)))
        self.steps = [step.renumbered(tuple(islice(rest, len(step.numbers)))) for step in self.steps]
