"""What a formula can be given besides numbers."""

import ctypes
from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .formula import Formula

LEVELS = 256


def _address_reader() -> Callable[[NDArray[Any]], int]:
    """`array.ctypes.data` takes a microsecond. NumPy's C interface has the address right after the object header."""
    read, offset, probe = ctypes.c_size_t.from_address, object.__basicsize__, np.empty(1)
    if read(id(probe) + offset).value == probe.ctypes.data:
        return lambda array: read(id(array) + offset).value
    return lambda array: array.ctypes.data


address_of = _address_reader()


class Statistic(NamedTuple):
    """Of the image, or of a formula `of` its channels. As a Pixel's parameter it has the value last measured.

    A `tag` tells apart two that are needed at the same time.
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
    """The first channel numbers each pixel's bin, and a pixel outside 0..`size` is left out.

    The result has a row for each bin: its number of pixels, and their "sum" in each of the other channels, or their
    "max", which is at least 0. A `tag` tells apart two that are needed at the same time.
    """

    size: int
    kind: Literal["sum", "max"] = "sum"
    tag: str = ""


Measurable = Statistic | Histogram | Bins
MEASURABLE = Statistic, Histogram, Bins


def cells_of(counted: Histogram | Bins, channels: int) -> int:
    """How many numbers the result has, for a picture of so many channels."""
    if isinstance(counted, Bins):
        return counted.size * channels
    return counted.tiles[0] * counted.tiles[1] * (1 if counted.of else channels) * LEVELS


class Held:
    """An array that a formula reads. Its place in memory counts among the step's numbers."""

    structure: Hashable
    numbers: tuple[Any, ...]
    is_picture = False

    def renumbered(self, numbers: Iterator[Any]) -> Any:
        twin = copy(self)
        twin.numbers = tuple(next(numbers) for _ in self.numbers)
        return twin


class Table(Held):
    """Numbers that a formula reads as `table[index]`, flattened. The index is truncated, and clamped to the table."""

    LONGEST = 1 << 24
    """Up to here a float32 index is exact."""
    SPARE = 32
    """Room past the end, so that a back end may load a whole vector from any entry."""

    structure = "table"

    def __init__(self, values: ArrayLike) -> None:
        values = np.asarray(values)
        if not 0 < values.size <= self.LONGEST:
            raise ValueError(f"a table holds from 1 to {self.LONGEST} numbers, not {values.size}")
        self.values = np.zeros(values.size + self.SPARE, np.float32)[: values.size]
        self.values.reshape(values.shape)[...] = values
        self.numbers = address_of(self.values), values.size


@dataclass(frozen=True)
class Computed(Held):
    """The table that the last Tabulate of it made, which is read as a Table is, row after row.

    Without `rows`, it has one for each count of the Histogram that it is made from.
    """

    name: str
    rows: int = 0
    columns: int = 1

    numbers = ()

    @property
    def structure(self) -> Hashable:  # type: ignore[override]
        return self

    def renumbered(self, numbers: Iterator[Any]) -> "Computed":
        return self


class Stored(Held):
    """A Computed table, once the planner has given it a place. Its numbers are those of a Table."""

    structure = Table.structure

    def __init__(self, address: int, size: int) -> None:
        self.numbers = address, size


class Curves(Stored):
    """One that was made from a Histogram. Neighbouring pixels read only one or two of its runs of 256 entries."""

    structure = "curves"


def numbers_and_kinds(parameters: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Hashable, ...]]:
    """A step's parameters, taken apart into the numbers of one draw and the structure of each."""
    numbers: tuple[Any, ...] = ()
    kinds: tuple[Hashable, ...] = ()
    for parameter in parameters:
        if type(parameter) is float or not isinstance(parameter, (tuple, Held)):
            numbers, kinds = (*numbers, parameter), (*kinds, None)
        elif type(parameter) in MEASURABLE:
            kinds += (parameter,)
        elif isinstance(parameter, tuple):
            numbers, kinds = numbers + parameter, (*kinds, len(parameter))
        else:
            numbers, kinds = numbers + parameter.numbers, (*kinds, parameter.structure)
    return numbers, kinds


def renumbered(parameters: Sequence[Any], numbers: Iterator[Any]) -> tuple[Any, ...]:
    def one(old: Any) -> Any:
        if isinstance(old, tuple):
            return old if type(old) in MEASURABLE else tuple(islice(numbers, len(old)))
        return old.renumbered(numbers) if isinstance(old, Held) else next(numbers)

    return tuple(map(one, parameters))
