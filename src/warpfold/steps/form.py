"""What an image is, apart from its pixels and their place in memory."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np

_T = TypeVar("_T")
Fixed = Annotated[_T, "fixed"]
"""Marks a field as part of the structure, though it holds numbers. Each value of it gets traces of its own."""

Canvas = tuple[int, ...]
"""Sizes in pixels, x first: (width, height) or (width, height, depth)."""

MAX_SIDE = 1 << 23
"""The longest side of a canvas. Up to this size, float32 holds every pixel's centre exactly."""


@dataclass(frozen=True, eq=False, slots=True)
class Encoding:
    """How stored values relate to those that formulas see: `stored = low + span * seen`."""

    dtype: np.dtype[Any]
    low: float
    span: float
    bounded: bool
    """Whether colour steps clamp their results to 0..1."""
    integer: bool

    @staticmethod
    @lru_cache(maxsize=256)
    def of(dtype: np.dtype[Any], value_range: tuple[float, float] | None = (0.0, 1.0)) -> "Encoding":
        """Return the usual encoding of a type. Integers span 0 to their maximum, and floats span `value_range`.

        Without a `value_range`, floats are unbounded.
        """
        if dtype.kind in "iu":
            return Encoding(dtype, 0.0, float(np.iinfo(dtype).max), True, True)
        low, high = value_range or (0.0, 1.0)
        return Encoding(dtype, low, high - low, value_range is not None, dtype.kind == "b")

    @staticmethod
    @lru_cache(maxsize=32)
    def raw(dtype: np.dtype[Any]) -> "Encoding":
        """Return the encoding in which formulas see the stored numbers, as suits Hounsfield units and label ids."""
        return Encoding(dtype, 0.0, 1.0, False, True) if dtype.kind in "biu" else Encoding.of(dtype, None)


class Form(NamedTuple):
    """An image's size, number of channels and encoding."""

    canvas: Canvas
    channels: Fixed[int]
    encoding: Encoding
