"""The arguments that give a neighbourhood's size."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import Parser, accepting, integer, number, sequence
from .. import reading
from ..fields import IntegerPair
from ..rng import Rng

MOST_TAPS = 8191
"""The most weights along one axis of a separable filter."""
LARGEST_SIDE = 255
"""The largest side of a neighbourhood whose cost grows with its area."""


def odd_sizes(most: int) -> Parser:
    """Make a parser of a range of sizes, whose ends are raised to be odd and at least 3. One number n means (3, n)."""
    size = number(high=most)

    @accepting(
        f"a range (low, high) of at most {most}, whose ends are raised to be odd and at least 3. "
        "One number n means (3, n)"
    )
    def parse(value: Any) -> tuple[int, int]:
        ends = sequence(size, 2)(value) if hasattr(value, "__len__") else (3, size(value))
        low, high = (max(int(end), 3) | 1 for end in ends)
        return min(low, high), high

    return parse


Taps = Annotated[IntegerPair, odd_sizes(MOST_TAPS)]
SIGMA = number(0, MOST_TAPS // 7)
Sides = Annotated[IntegerPair, odd_sizes(LARGEST_SIDE)]


def odd_size(rng: Rng, sizes: IntegerPair, name: str = "ksize", most: int = LARGEST_SIDE) -> int:
    """Draw an odd size from a range whose ends are odd."""
    size = int(rng.integer(sizes[0] // 2, sizes[1] // 2)) * 2 + 1
    return rng.named(name, size, read=lambda value: _odd(integer(3, max(most, sizes[1]))(value)))


def _odd(size: int) -> int:
    if not size % 2:
        raise ValueError(f"expected an odd size, not {size}")
    return size


def read_kernel(value: Any) -> NDArray[np.float64]:
    """A square of weights that a user gives in place of a drawn one."""
    side = _odd(integer(1, 1023)(len(value)))
    return reading.array((side, side))(value)


def read_average(value: Any) -> NDArray[np.float64]:
    """As `read_kernel`, for a kernel that averages."""
    kernel = read_kernel(value)
    if kernel.min() < 0 or abs(kernel.sum() - 1) > 1e-3:
        raise ValueError("expected weights of at least 0 that add up to 1")
    return kernel / kernel.sum()
