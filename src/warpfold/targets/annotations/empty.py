"""An empty list that still converts to an array of the right shape."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Empty(list[Any]):
    """What comes back for a list when no row is left. Unlike `[]` it knows the shape that its rows would have."""

    def __init__(self, *args: Any, row: tuple[int, ...] = (), dtype: DTypeLike = np.float64) -> None:
        super().__init__(*args)
        self._row = row
        self.dtype = np.dtype(dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self[:]) if self else (0, *self._row)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[:], dtype) if self else np.empty(self.shape, self.dtype if dtype is None else dtype)
