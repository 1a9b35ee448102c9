"""Columns without a Python object for each row.

Reading an object writes its reference count, so a forked worker would come to copy a list's every page.
"""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def numbers_in(column: "array[Any]") -> np.ndarray:
    """Return a NumPy view of a column. The column can't grow while the view exists."""
    return np.frombuffer(column, column.typecode)


class Ragged:
    """Rows of numbers, each of its own length."""

    def __init__(self, typecode: str) -> None:
        self.values: array[Any] = array(typecode)
        self.bounds = array("q", [0])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def append(self, row: Iterable[Any]) -> None:
        self.values.extend(row)
        self.bounds.append(len(self.values))

    def __getitem__(self, index: int) -> np.ndarray:
        """Return a copy of a row."""
        return numbers_in(self.values[self.bounds[index] : self.bounds[index + 1]])

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(numbers_in(self.bounds))


class Texts:
    """A list of strings, stored in one buffer."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._bytes = Ragged("B")
        for text in texts:
            self.append(text)

    def __len__(self) -> int:
        return len(self._bytes)

    def append(self, text: str) -> None:
        # File names that are not UTF-8 reach Python as lone surrogates.
        self._bytes.append(array("B", text.encode(errors="surrogatepass")) if text else ())

    def __getitem__(self, index: int) -> str:
        bounds = self._bytes.bounds
        return self._bytes.values[bounds[index] : bounds[index + 1]].tobytes().decode(errors="surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))
