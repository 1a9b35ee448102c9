"""What the back end asks of an array library, and NumPy's answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...steps.memory import Pixels
from ...steps.numpy_math import XP, Array, NumPyMath, argument


class NumPyLibrary:
    xp: Any = XP
    """The formulas' namespace, for those that read no position, channel or seed."""

    def math(self, position: Sequence[Pixels], channels: int, seed: int) -> Any:
        return NumPyMath(position, channels, seed)

    def argument(self, parameter: Any, as_list: bool) -> Any:
        return argument(parameter, as_list)

    def put(self, pixels: Pixels) -> Pixels:
        """Values that were made on the host, beside the image. A device gets no float64."""
        return pixels

    def get(self, pixels: Pixels) -> Array:
        return pixels

    def cast(self, pixels: Pixels, dtype: Any) -> Pixels:
        return np.asarray(pixels).astype(dtype)

    def bits(self, pixels: Pixels) -> Pixels:
        """The same memory, in a type that can be selected from."""
        return pixels

    def broadcast(self, value: Any, shape: Sequence[int]) -> Pixels:
        return np.broadcast_to(value, shape)

    def concatenate(self, parts: Sequence[Pixels]) -> Pixels:
        """Along the last axis."""
        return np.concatenate(parts, -1)

    def median(self, parts: Sequence[Pixels]) -> Pixels:
        return np.partition(np.array(parts), len(parts) // 2, axis=0)[len(parts) // 2]

    def reduce(self, kind: str, rows: Pixels) -> Pixels:
        """The mean, std, min or max of each column's finite values."""
        finite, values = np.isfinite(rows), rows.astype(np.float64)
        if kind == "min":
            return values.min(axis=0, where=finite, initial=np.inf).astype(np.float32)
        if kind == "max":
            return values.max(axis=0, where=finite, initial=-np.inf).astype(np.float32)
        count = finite.sum(axis=0)
        mean = values.sum(axis=0, where=finite) / count
        result = mean if kind == "mean" else np.sqrt(((values - mean) ** 2).sum(axis=0, where=finite) / count)
        return result.astype(np.float32)


NUMPY = NumPyLibrary()
