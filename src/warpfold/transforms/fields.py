"""The kinds of argument that many transforms share.

A parsed range is always a tuple. `| Any` lets type checkers accept the shorter spellings too.
"""

from collections.abc import Callable
from typing import Annotated, Any

from ..arguments import Parser, flag, integer, number, numbers, one_of, pair, string
from ..steps.form import MAX_SIDE

Pair = tuple[float, float] | Any
IntegerPair = tuple[int, int] | Any


def symmetric(limit: float) -> tuple[float, float]:
    return -limit, limit


def fixed(value: float) -> tuple[float, float]:
    return value, value


def from_zero(limit: float) -> tuple[float, float]:
    return 0, limit


def from_one(limit: float) -> tuple[float, float]:
    return 1, limit


def either_way(each: Parser, single: Callable[[Any], tuple[Any, Any]] | None = None) -> Parser:
    """A range whose ends Albumentations takes in either order."""

    def parse(value: Any) -> Any:
        ends = numbers(each)(value)
        return pair(each, single)(sorted(ends) if isinstance(ends, tuple) else ends)

    return parse


_KERNELS = "nearest", "linear", "cubic", "area", "lanczos4"
# OpenCV's constants, including its two bit-exact variants.
_OPENCV_KERNELS = {0: "nearest", 1: "linear", 2: "cubic", 3: "area", 4: "lanczos4", 5: "linear", 6: "nearest"}
interpolation = one_of(*_KERNELS, aliases=_OPENCV_KERNELS)
label_interpolation = one_of(*_KERNELS, "best_class", aliases=_OPENCV_KERNELS)
BORDERS = "constant", "replicate", "reflect", "wrap", "reflect_101"
border = one_of(*BORDERS, aliases=dict(enumerate(BORDERS)))
side = integer(1, MAX_SIDE)
fill = numbers(number())

Probability = Annotated[float, number(0, 1)]
Flag = Annotated[bool, flag]
Side = Annotated[int, side]
Key = Annotated[str, string]
"""The name of one of a call's keys."""
Symmetric = Annotated[Pair, pair(number(), symmetric)]
"""A range; one number n means (-n, n)."""
NonNegative = Annotated[Pair, pair(number(0), from_zero)]
"""A range; one number n means (0, n)."""
UnitRange = Annotated[Pair, pair(number(0, 1))]
Shares = Annotated[Pair, either_way(number(0, 1))]
Interpolation = Annotated[str | Any, interpolation]
Border = Annotated[str | Any, border]
Fill = Annotated[float | tuple[float, ...] | Any, fill]
