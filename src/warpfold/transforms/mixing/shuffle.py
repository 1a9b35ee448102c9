"""Rearranging the picture's own tiles."""

from collections import defaultdict
from itertools import pairwise, product
from typing import Annotated

from ...arguments import dataclass, integer, sequence
from ...steps import Canvas, Mix, Piece, Steps
from .. import reading
from ..fields import IntegerPair, Probability
from ..frame import Frame
from ..geometry.crops import crop
from ..interface import DualTransform
from ..rng import Rng
from ..tiles import MOST_TILES_PER_SIDE, cuts


@dataclass
class RandomGridShuffle(DualTransform):
    """Cut the picture into a `grid` of (rows, columns), and shuffle the tiles that have the same size.

    A box that spans several tiles becomes one box for each.

    Args:
        grid: The number of tiles, as (rows, columns).
    """

    grid: Annotated[IntegerPair, sequence(integer(1, MOST_TILES_PER_SIDE), 2)] = (3, 3)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        xs, ys = (cuts(rng, side, count) for side, count in zip(frame.canvas, reversed(self.grid)))
        alike: dict[Canvas, list[Canvas]] = defaultdict(list)
        for (top, bottom), (left, right) in product(pairwise(ys), pairwise(xs)):
            alike[right - left, bottom - top].append((left, top))
        pieces = []
        for size, corners in alike.items():
            order = rng.named("destinations", rng.permutation(len(corners)), read=reading.order(len(corners)))
            pieces += [Piece(corners[place], [crop(*source, *size)]) for source, place in zip(corners, order)]
        return [Mix(frame.canvas, pieces)]
