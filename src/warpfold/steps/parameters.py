"""What a formula can be given besides numbers."""

import ctypes
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .formula import Formula
from .scalars import Numbers, Scalar

Parameter = Any
"""A formula's parameter: a number, a tuple of numbers, a Measurable, or an array such as a Table or a Layer."""

LEVELS = 256
"""The number of bins in a Histogram, which is that of the levels of uint8."""


_word_at = ctypes.c_size_t.from_address
_DATA_OFFSET = object.__basicsize__


def address_of(array: np.ndarray) -> int:
    """Return `array.ctypes.data`, without the microsecond that this attribute takes.

    In NumPy's C interface, the address of the data comes right after the object's header.
    """
    return _word_at(id(array) + _DATA_OFFSET).value


class Statistic(NamedTuple):
    """A statistic of the image, or of a formula `of` its channels.

    As a Pixel's parameter it has the value that was last measured. A `tag` tells apart two that are needed at the same
    time.
    """

    kind: Literal["mean", "std", "min", "max"]
    of: Formula | None = None
    per_channel: bool = False
    tag: str = ""


class Histogram(NamedTuple):
    """Counts of the 256 levels nearest to the values, shaped (rows, columns, channels, 256).

    `tiles` are the (columns, rows) of a grid that divides the canvas evenly. Values outside 0..1 by more than half a
    level are not counted. A formula `of` the channels gives one channel.
    """

    of: Formula | None = None
    tiles: tuple[int, int] = (1, 1)


class Bins(NamedTuple):
    """Sums or maxima of groups of pixels. The first channel holds the number of each pixel's bin.

    A pixel whose number is outside 0..`size` is left out. The result has a row for each bin: its number of pixels, and
    their "sum" in each of the other channels, or their "max", which is at least 0. A `tag` tells apart two that are
    needed at the same time.
    """

    size: int
    kind: Literal["sum", "max"] = "sum"
    tag: str = ""


Measurable = Statistic | Histogram | Bins
MEASURABLE = Statistic, Histogram, Bins


def cells_of(counted: Histogram | Bins, channels: int) -> int:
    """Return how many numbers the result has, for a picture of so many channels."""
    if isinstance(counted, Bins):
        return counted.size * channels
    return counted.tiles[0] * counted.tiles[1] * (1 if counted.of else channels) * LEVELS


class ArrayParameter:
    """A parameter that is an array. Its address counts among the numbers of the step that reads it."""

    structure: Hashable
    numbers: Numbers
    is_picture = False

    def renumbered(self, numbers: Iterator[Scalar]) -> "ArrayParameter":
        """Return a copy that takes its numbers from the iterator."""
        clone = copy(self)
        clone.numbers = tuple(next(numbers) for _ in self.numbers)
        return clone


class Table(ArrayParameter):
    """Numbers that a formula reads as `table[index]`, flattened. The index is truncated, and clamped to the table."""

    LONGEST = 1 << 24
    """The most entries of a table. Up to this size a float32 index is exact."""
    SPARE = 32
    """The number of entries allocated past the end, so that a back end may load a whole vector from any entry."""

    structure = "table"

    def __init__(self, values: ArrayLike) -> None:
        values = np.asarray(values)
        if not 0 < values.size <= self.LONGEST:
            raise ValueError(f"a table holds from 1 to {self.LONGEST} numbers, not {values.size}")
        self.values = np.zeros(values.size + self.SPARE, np.float32)[: values.size]
        self.values.reshape(values.shape)[...] = values
        self.numbers = address_of(self.values), values.size


@dataclass(frozen=True)
class Computed(ArrayParameter):
    """The name of a table that an earlier Tabulate fills. A formula reads it as it does a Table, row after row.

    Without `rows`, it has a row for each count of the Histogram that it is made from.
    """

    name: str
    rows: int = 0
    columns: int = 1

    numbers = ()

    @property
    def structure(self) -> Hashable:  # type: ignore[override]
        return self

    def renumbered(self, numbers: Iterator[Scalar]) -> "Computed":
        return self


class Stored(ArrayParameter):
    """A Computed table, once the planner has given it an address. Its numbers are those of a Table."""

    structure = Table.structure

    def __init__(self, address: int, size: int) -> None:
        self.numbers = address, size


class Curves(Stored):
    """A Stored table made from a Histogram. Neighbouring pixels read only one or two of its runs of 256 entries."""

    structure = "curves"


def numbers_and_kinds(parameters: Sequence[Parameter]) -> tuple[Numbers, tuple[Hashable, ...]]:
    """Split a step's parameters into the numbers of one draw, and the structure, or *kind*, of each parameter.

    The kind of a number is None, that of a tuple is its length, and a Measurable is its own kind.
    """
    numbers: Numbers = ()
    kinds: tuple[Hashable, ...] = ()
    for parameter in parameters:
        if type(parameter) is float or not isinstance(parameter, (tuple, ArrayParameter)):
            numbers = *numbers, parameter
            kinds = *kinds, None
        elif type(parameter) in MEASURABLE:
            kinds += (parameter,)
        elif isinstance(parameter, tuple):
            numbers = numbers + parameter
            kinds = *kinds, len(parameter)
        else:
            numbers = numbers + parameter.numbers
            kinds = *kinds, parameter.structure
    return numbers, kinds


def renumbered(parameters: Sequence[Parameter], numbers: Iterator[Scalar]) -> tuple[Parameter, ...]:
    """Return parameters of the same kinds, which take their numbers from the iterator."""

    def replaced(old: Parameter) -> Parameter:
        if isinstance(old, tuple):
            return old if type(old) in MEASURABLE else tuple(islice(numbers, len(old)))
        return old.renumbered(numbers) if isinstance(old, ArrayParameter) else next(numbers)

    return tuple(map(replaced, parameters))
