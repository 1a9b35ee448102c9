"""The arrays on the host that a batch's jobs read. They go up together with its programs."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...steps import Steps
from ...steps.nesting import arrays_in
from ...steps.parameters import address_of
from .kernels.operation import UPLOADED

Array = NDArray[Any]


class Upload:
    """Lays out arrays in one buffer. An array that several jobs read goes up once."""

    def __init__(self) -> None:
        self.size = 0
        self._parts: dict[Hashable, tuple[int, Array]] = {}

    def add(self, array: Array) -> int:
        """Add an array, and return the address that it will have. It keeps its strides, so a broadcast view stays
        small.
        """
        key = address_of(array), array.shape, array.strides, array.itemsize
        reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides)]
        below = -sum(reach for reach in reaches if reach < 0)
        if key not in self._parts:
            if any(stride % array.itemsize for stride in array.strides):
                raise ValueError("an array whose strides split its elements can't be read on a GPU")
            self._parts[key] = self.size + below, array
            self.size += (sum(map(abs, reaches)) + array.itemsize + 15) // 16 * 16
        return UPLOADED + self._parts[key][0]

    def placed(self, steps: Steps) -> Steps:
        """Add the steps' arrays, and return steps that have their new addresses. If there are none, return `steps`
        itself.
        """
        changed = list(steps)
        for index, step in enumerate(steps):
            if arrays := [(place, held) for place, held in arrays_in(step) if isinstance(held, np.ndarray)]:
                numbers = list(step.numbers)
                for place, array in arrays:
                    numbers[place] = self.add(array)
                changed[index] = step.renumbered(tuple(numbers))
        return changed if changed != list(steps) else steps

    def write(self, memory: NDArray[np.uint8]) -> None:
        """Copy the arrays to the start of this memory."""
        for offset, array in self._parts.values():
            once = array[tuple(slice(None if stride else 1) for stride in array.strides)]
            np.ndarray(once.shape, once.dtype, memory, offset, once.strides)[...] = once
