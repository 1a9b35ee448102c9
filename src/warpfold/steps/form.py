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

    @staticmethod
    @lru_cache(maxsize=256)
    def of_picture(
        dtype: np.dtype[Any], value_range: tuple[float, float] | None, is_volume: bool = False
    ) -> "Encoding":
        """Return the encoding of an image or a volume that a user passes in.

        A signed image of up to 16 bits has white at its greatest value, and keeps the values below black. Wider
        integers, bools and signed volumes have no white, and are `raw`.
        """
        if dtype.char in "BHefd":
            return Encoding.of(dtype, value_range)
        if dtype.char in "bh" and not is_volume:
            return Encoding(dtype, 0.0, float(np.iinfo(dtype).max), False, True)
        return Encoding.raw(dtype)

    @property
    def lacks_white(self) -> bool:
        """Whether it is of bools or of integers over 16 bits, whose type says nothing of a picture's range."""
        return self.integer and self.dtype.char not in "bBhH"


@lru_cache(maxsize=32)
def saturation(dtype: np.dtype[Any]) -> tuple[float, float]:
    """Return the least and the greatest value of an integer or bool type that float32 holds exactly."""
    if dtype.kind == "b":
        return 0, 1
    limits = np.iinfo(dtype)
    if dtype.itemsize <= 2:
        return limits.min, limits.max
    return float(limits.min), float(np.nextafter(np.float32(limits.max), np.float32(0)))


class Form(NamedTuple):
    """An image's size, number of channels and encoding."""

    canvas: Canvas
    channels: Fixed[int]
    encoding: Encoding
