"""Tables that are computed where the image is, so that the host need not see what they are computed from."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from .formula import Math, Value
from .kinds import Step
from .parameters import Computed, Parameter, Statistic, numbers_and_kinds, renumbered
from .scalars import Numbers


class Variable(Protocol):
    """A number for each row, which a loop may change."""

    value: Value


class TableMath(Math, Protocol):
    """What a table function receives as `xp`. Its values are doubles, one for each row. It has no `position`.

    `exp` and `log` are only as exact as float32.
    """

    index: Value
    """The row's index."""
    level: Value
    """The row's index within its run of 256 rows."""
    following: Value
    """For a function of a Histogram: the count 256 rows further on. The last run gets its own counts."""

    def single(self, a: Value) -> Value:
        """Round to the nearest float32."""

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        """Return the running sum up to and including each row, and the total, both within each run of 256 rows.

        It must not be called inside a loop.
        """

    def variable(self, initial: Value) -> Variable: ...

    def times(self, count: Value) -> Iterator[Value]:
        """Loop from 0 to count - 1. The count must be the same for all rows."""

    def nonzero(self, function: Callable[[Value], Value], count: Value) -> Iterator[Value]:
        """Loop like `times`, but skip the numbers for which the function gives 0, which must not depend on the row."""


def sum_where(xp: TableMath, condition: Value, a: Value = 1.0) -> Value:
    """Return the sum of `a` over the rows that meet the condition, within each run of 256 rows."""
    return xp.accumulate(xp.where(condition, a, 0.0))[1]


def rounded(xp: TableMath, a: Value) -> Value:
    """Round to a whole number. Halves go to the even one."""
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
        *parameters: Parameter,
        seed: int = 0,
        last: Statistic | None = None,
    ) -> None:
        self.table = table
        self.function = function
        self.parameters = parameters
        self.seed = seed
        self.last = last
        numbers, self.kinds = numbers_and_kinds(parameters)
        self.numbers = seed, *numbers
        self.structure = Tabulate, table, function, self.kinds, last

    def given(self, parameters: Sequence[Parameter]) -> "Tabulate":
        """Return a copy that has these parameters."""
        clone = Tabulate(self.table, self.function, *parameters, seed=self.seed, last=self.last)
        clone.by = self.by
        return clone

    def _unpack(self, numbers: Numbers) -> None:
        self.seed = numbers[0]
        self.parameters = renumbered(self.parameters, iter(numbers[1:]))
