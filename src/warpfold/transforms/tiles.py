"""Cutting the canvas into tiles."""

from functools import partial
from itertools import accumulate
from typing import Any

from ..arguments import integer
from . import reading
from .rng import Rng

MOST_TILES_PER_SIDE = 256
"""The limit on a grid's rows or columns, since each tile takes time in Python."""


def cuts(rng: Rng, size: int, parts: int) -> list[int]:
    """Cut a length of `size` pixels into `parts`, and return their edges, from 0 to `size`.

    The parts differ by a pixel at most, and come in random order. Parts that would be empty are left out.
    """
    length, longer = divmod(size, parts)
    lengths = [length + 1] * longer + [length] * (parts - longer if length else 0)
    shuffled = rng.shuffled(lengths) if longer else lengths
    return [0, *accumulate(rng.named("tile_sides", shuffled, read=partial(_read_lengths, lengths)))]


def _read_lengths(lengths: list[int], value: Any) -> list[int]:
    found = reading.each(integer())(value)
    if sorted(found, reverse=True) != lengths:
        raise ValueError(f"expected the lengths {lengths} in any order")
    return found
