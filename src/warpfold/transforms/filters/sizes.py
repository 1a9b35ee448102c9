"""The arguments that give a neighbourhood's size."""

from typing import Annotated, Any

from ...arguments import Parser, accepting, number, sequence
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
Sides = Annotated[IntegerPair, odd_sizes(LARGEST_SIDE)]


def odd_size(rng: Rng, sizes: IntegerPair) -> int:
    """Draw an odd size from a range whose ends are odd."""
    return int(rng.integer(sizes[0] // 2, sizes[1] // 2)) * 2 + 1
