"""Cutting the canvas into tiles."""

from itertools import accumulate

from .rng import Rng

MOST_TILES_PER_SIDE = 256
"""The limit on a grid's rows or columns, since each tile takes time in Python."""


def cuts(rng: Rng, size: int, parts: int) -> list[int]:
    """Cut a length of `size` pixels into `parts`, and return their edges, from 0 to `size`.

    The parts differ by a pixel at most, and come in random order. Parts that would be empty are left out.
    """
    length, longer = divmod(size, parts)
    lengths = [length + 1] * longer + [length] * (parts - longer if length else 0)
    return [0, *accumulate(rng.shuffled(lengths) if longer else lengths)]
