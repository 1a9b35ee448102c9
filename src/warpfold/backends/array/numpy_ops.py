"""The array operations that this back end needs, for NumPy. `torch_ops` has the same ones for tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...steps import Value
from ...steps.memory import Pixels
from ...steps.numpy_math import XP, Array, NumPyMath, argument
from ...steps.parameters import Parameter


class NumPyOps:
    xp: Any = XP
    """The formulas' namespace, for those that read no position, channel or seed."""

    def math(self, position: Sequence[Pixels], channels: int, seed: int) -> Any:
        """Return the namespace for a formula that may read its position, its channel and its seed."""
        return NumPyMath(position, channels, seed)

    def argument(self, parameter: Parameter, as_list: bool) -> Value:
        return argument(parameter, as_list)

    def put(self, pixels: Pixels) -> Pixels:
        """Move values to where the image is. On a device, a NumPy array of float64 becomes float32."""
        return pixels

    def get(self, pixels: Pixels) -> Array:
        """Return the values as a NumPy array."""
        return pixels

    def cast(self, pixels: Pixels, dtype: DTypeLike) -> Pixels:
        return np.asarray(pixels).astype(dtype)

    def bits(self, pixels: Pixels) -> Pixels:
        """Return the same bits where the image is, in a type that supports indexing."""
        return pixels

    def broadcast(self, value: Value, shape: Sequence[int]) -> Pixels:
        return np.broadcast_to(value, shape)

    def concatenate(self, parts: Sequence[Pixels]) -> Pixels:
        """Join the parts along their last axis."""
        return np.concatenate(parts, -1)

    def median(self, parts: Sequence[Pixels]) -> Pixels:
        """Return the elementwise median of an odd number of arrays."""
        return np.partition(np.array(parts), len(parts) // 2, axis=0)[len(parts) // 2]

    def reduce(self, kind: str, rows: Pixels) -> Pixels:
        """Return the mean, std, min or max of each column's finite values."""
        finite = np.isfinite(rows)
        values = rows.astype(np.float64)
        if kind == "min":
            return values.min(axis=0, where=finite, initial=np.inf).astype(np.float32)
        if kind == "max":
            return values.max(axis=0, where=finite, initial=-np.inf).astype(np.float32)
        count = finite.sum(axis=0)
        mean = values.sum(axis=0, where=finite) / count
        result = mean if kind == "mean" else np.sqrt(((values - mean) ** 2).sum(axis=0, where=finite) / count)
        return result.astype(np.float32)


NUMPY = NumPyOps()
