"""What a formula can be given besides numbers."""

import ctypes
from collections.abc import Callable, Hashable, Iterator
from copy import copy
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
    """For a Survey: the first channel numbers each pixel's bin, and a pixel outside 0..`size` is left out.

    The result has a row for each bin: its number of pixels, and their sum in each of the other channels.
    """

    size: int


Measurable = Statistic | Histogram | Bins


class Held:
    """An array that a formula reads. Its place in memory counts among the step's numbers."""

    structure: Hashable
    numbers: tuple[Any, ...]
    ready = True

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


class Curves(Held):
    """As a Pixel's parameter, the Table that the Tabulate just before it made."""

    structure, numbers = "curves", ()


CURVES = Curves()
