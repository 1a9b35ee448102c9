"""Tables that are computed where the image is, so that the host need not see what they are computed from."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from .formula import Math, Value
from .kinds import Step
from .parameters import Computed, Statistic, numbers_and_kinds, renumbered


class Variable(Protocol):
    """A number for each row, which a loop may change."""

    value: Value


class TableMath(Math, Protocol):
    """What a table function receives as `xp`. Its values are doubles, one for each row. It has no `position`.

    `exp` and `log` are only as exact as float32.
    """

    index: Value
    """The row."""
    level: Value
    """The row's place in its run of 256."""
    following: Value
    """For a function of a Histogram: the counts of the next run, or of the last run itself."""

    def single(self, a: Value) -> Value:
        """Rounded as float32 would."""

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        """The sums up to each row, itself included, and the sum of all, within its run of 256. No loop may use it."""

    def variable(self, initial: Value) -> Variable: ...

    def times(self, count: Value) -> Iterator[Value]:
        """A loop from 0 to count - 1. The count is the same for all rows."""

    def nonzero(self, function: Callable[[Value], Value], count: Value) -> Iterator[Value]:
        """The same loop, which skips the numbers for which the function gives 0. That must not depend on the row."""


def sum_where(xp: TableMath, condition: Value, a: Value = 1.0) -> Value:
    return xp.accumulate(xp.where(condition, a, 0.0))[1]


def rounded(xp: TableMath, a: Value) -> Value:
    """Halves go to the even number."""
    above = xp.floor(a + 0.5)
    return xp.where(above - a == 0.5, xp.floor(above * 0.5) * 2.0, above)


class Tabulate(Step):
    """Fill each row of a table with `function(xp, *parameters)`, which is a value, or a list with one for each column.

    A parameter is a number, a tuple of them, a Statistic, a Table, another Computed table, or what a Measure has
    counted. Bins are read as a flattened table. A Histogram arrives as the count that has the row's index.
    With `last`, the rows past that statistic may be left undefined.
    """

    __slots__ = ("function", "kinds", "last", "parameters", "seed", "table")

    def __init__(
        self,
        table: Computed,
        function: Callable[..., Value],
        *parameters: Any,
        seed: int = 0,
        last: Statistic | None = None,
    ) -> None:
        self.table, self.function, self.parameters, self.seed, self.last = table, function, parameters, seed, last
        numbers, self.kinds = numbers_and_kinds(parameters)
        self.numbers, self.structure = (seed, *numbers), (Tabulate, table, function, self.kinds, last)

    def given(self, parameters: Any) -> "Tabulate":
        twin = Tabulate(self.table, self.function, *parameters, seed=self.seed, last=self.last)
        twin.by = self.by
        return twin

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.seed, self.parameters = numbers[0], renumbered(self.parameters, iter(numbers[1:]))
