"""Mirrors and quarter turns. They move whole pixels, so they are lossless."""

from functools import cache
from itertools import combinations, permutations, product
from typing import Any

from ...arguments import dataclass, one_of
from ...steps import Canvas, Map, Steps
from .. import reading
from ..fields import Probability
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng


def reorder(canvas: Canvas, order: tuple[int, ...], flipped: tuple[int, ...]) -> Map:
    """Return the map that takes the axes in this order, and then reverses the `flipped` ones."""
    dims = len(canvas)
    axes = (*order, *range(len(order), dims))
    matrix = [0.0] * (dims * (dims + 2)) + [1.0]
    for new, old in enumerate(axes):
        row = old * (dims + 1)
        matrix[row + new], matrix[row + dims] = (-1.0, canvas[old]) if new in flipped else (1.0, 0.0)
    return Map(tuple(matrix), tuple([canvas[old] for old in axes]))


def reorient(canvas: Canvas, transposed: bool = False, flipped: tuple[int, ...] = ()) -> Map:
    """Return the map that swaps x and y if `transposed`, and then reverses the `flipped` axes."""
    return reorder(canvas, (1, 0) if transposed else (0, 1), flipped)


_ELEMENTS = "e", "h", "v", "r180", "t", "r270", "r90", "hvt"
"""Albumentations' names for the symmetries of a square, in the order of `_symmetries`."""


def _read_element(value: Any) -> int:
    return _ELEMENTS.index(one_of(*_ELEMENTS)(value))


def any_symmetry(rng: Rng, canvas: Canvas) -> Steps:
    """Draw one of the 8 symmetries of a square or the 48 of a cube: any order of the axes, each reversed or not."""
    symmetries = _symmetries(len(canvas))
    place = rng.integer(0, len(symmetries) - 1)
    if len(canvas) == 2:
        place = rng.named("group_element", place, _ELEMENTS.__getitem__, _read_element)
    else:
        place = rng.named("symmetry", place, read=reading.index(len(symmetries)))
    return [reorder(canvas, *symmetries[place])]


@cache
def _symmetries(dims: int) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    subsets = [subset for count in range(dims + 1) for subset in combinations(range(dims), count)]
    return list(product(permutations(range(dims)), subsets))


def quarter_turns(canvas: Canvas, turns: int) -> Steps:
    """Return the steps of 0 to 3 anticlockwise quarter turns."""
    if not turns:
        return []
    flipped = ((1,), (0, 1), (0,))[turns - 1]
    return [reorient(canvas, transposed=turns != 2, flipped=flipped)]


@dataclass
class HorizontalFlip(DualTransform):
    """Mirror left to right."""

    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = frame.canvas
        return [Map((-1.0, 0.0, canvas[0], 0.0, 1.0, 0.0, 0.0, 0.0, 1.0), canvas)]


@dataclass
class TimeReverse(HorizontalFlip):
    """Play a spectrogram backwards: another name for HorizontalFlip."""


@dataclass
class VerticalFlip(DualTransform):
    """Mirror top to bottom."""

    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = frame.canvas
        return [Map((1.0, 0.0, 0.0, 0.0, -1.0, canvas[1], 0.0, 0.0, 1.0), canvas)]


@dataclass
class Transpose(DualTransform):
    """Swap rows and columns."""

    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [reorient(frame.canvas, transposed=True)]


@dataclass
class RandomRotate90(DualTransform):
    """Turn by 0, 90, 180 or 270 degrees, each as likely as the others."""

    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        turns = rng.named("factor", rng.integer(0, 3), read=reading.index(4))
        return quarter_turns(frame.canvas, turns)


@dataclass
class D4(DualTransform):
    """Apply one of the eight symmetries of a square: a quarter turn or several, with or without a mirror."""

    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return any_symmetry(rng, frame.canvas)


@dataclass
class SquareSymmetry(D4):
    """Another name for D4."""
