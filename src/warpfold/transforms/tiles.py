"""Cutting the canvas into tiles."""

from itertools import accumulate

from .rng import Rng

MOST_TILES_PER_SIDE = 256
"""Each tile costs some Python."""


def cuts(rng: Rng, size: int, parts: int) -> list[int]:
    """The edges of parts that differ by a pixel at most, in random order. Parts that would be empty are left out."""
    length, longer = divmod(size, parts)
    lengths = [length + 1] * longer + [length] * (parts - longer if length else 0)
    return [0, *accumulate(rng.shuffled(lengths) if longer else lengths)]
