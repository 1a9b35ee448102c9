"""Hiding boxes of the picture: at random, or on a grid."""

import math
from typing import Annotated

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Steps
from ...steps.form import MAX_SIDE
from ...steps.scalars import lesser, sqrt
from ..fields import Flag, IntegerPair, Pair, Probability, side
from ..frame import Array, Frame
from ..interface import DualTransform
from ..rng import Rng
from .holes import MOST_HOLES, MOST_STEPS, Hole, HoleFill, HoleMaskFill, erase, erase_boxes


@dataclass
class CoarseDropout(DualTransform):
    """Fill random boxes. Keypoints in a hole are hidden, and bounding boxes shrink to what is left of them.

    Args:
        num_holes_range: The number of holes.
        hole_height_range: A hole's height, as a share of the image's, or in pixels if the range reaches 1.
        hole_width_range: A hole's width, as a share of the image's, or in pixels if the range reaches 1.
    """

    num_holes_range: Annotated[IntegerPair, pair(integer(1, MOST_HOLES))] = (1, 2)
    hole_height_range: Annotated[Pair, pair(number(0))] = (0.1, 0.2)
    hole_width_range: Annotated[Pair, pair(number(0))] = (0.1, 0.2)
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        tall_in_pixels = self.hole_height_range[1] >= 1
        widest = self.hole_width_range[1]
        holes: list[Hole] = []
        for _ in range(rng.integer(*self.num_holes_range)):
            size = (
                _side(rng, width, self.hole_width_range, widest > 1 or (widest == 1 and tall_in_pixels)),
                _side(rng, height, self.hole_height_range, tall_in_pixels),
            )
            holes.append(((rng.integer(0, width - size[0]), rng.integer(0, height - size[1])), size))
        return erase(rng, frame, holes, self.fill, self.fill_mask)


def _side(rng: Rng, full: int, limits: Pair, in_pixels: bool) -> int:
    low, high = limits
    if in_pixels:
        return rng.integer(math.trunc(lesser(low, full)), math.trunc(lesser(high, full)))
    return math.trunc(full * rng.uniform(low, high))


@dataclass
class Erasing(DualTransform):
    """Fill one random box.

    Its area is limited to what fits the image at every ratio. If even the least area doesn't, nothing is erased.

    Args:
        scale: The box's area, as a share of the image's.
        ratio: The box's width over its height.
    """

    scale: Annotated[Pair, pair(number(0))] = (0.02, 0.33)
    ratio: Annotated[Pair, pair(number(0, above=True))] = (0.3, 3.3)
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        narrowest, widest = self.ratio
        least = width * height * self.scale[0]
        most = min(width * height * self.scale[1], height * height * narrowest, width * width / widest)
        if most < least:
            return []
        area = rng.uniform(least, most)
        ratio = rng.uniform(narrowest, widest)
        size = round(sqrt(area * ratio)), round(sqrt(area / ratio))
        corner = rng.integer(0, width - size[0]), rng.integer(0, height - size[1])
        return erase(rng, frame, [(corner, size)], self.fill, self.fill_mask)


@dataclass
class GridDropout(DualTransform):
    """Divide the image into a grid, by default of about 10 x 10 cells, and fill a box in each cell.

    Args:
        ratio: The sides of a box, as a share of its cell's.
        random_offset: Put each box anywhere in its cell. If False, it lies at `shift_xy`.
        unit_size_range: The side of a cell, in pixels. The upper end is never drawn.
        holes_number_xy: The number of cells, in place of `unit_size_range`. As in Albumentations, it is (rows,
            columns).
        shift_xy: The (x, y) of a box from its cell's corner, in pixels, without `random_offset`.
    """

    ratio: Annotated[float, number(0, 1, above=True)] = 0.5
    random_offset: Flag = True
    unit_size_range: Annotated[IntegerPair, optional(pair(integer(2, MAX_SIDE)))] = None
    holes_number_xy: Annotated[IntegerPair, optional(sequence(side, 2))] = None
    shift_xy: Annotated[IntegerPair, sequence(integer(0, MAX_SIDE), 2)] = (0, 0)
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        rows, columns = self._grid(rng, width, height)
        chances = rng.numpy().random((2, rows, columns))
        lefts, widths = self._spans(rng, width, chances[0], self.shift_xy[0])
        tops, heights = self._spans(rng, height, chances[1].T, self.shift_xy[1])
        starts = np.stack([lefts, tops.T], axis=-1)
        sizes = np.empty_like(starts)
        sizes[..., 0] = widths
        sizes[..., 1].T[:] = heights
        if min(*widths, *heights) > 0 and rows * columns > MOST_STEPS:
            boxes = np.concatenate([starts, starts + sizes], axis=-1).reshape(-1, 4)
            return erase_boxes(rng, frame, boxes, self.fill, self.fill_mask)
        holes = zip(*(map(tuple, pairs.reshape(-1, 2).tolist()) for pairs in (starts, sizes)))
        return erase(rng, frame, list(holes), self.fill, self.fill_mask)

    def _grid(self, rng: Rng, width: int, height: int) -> tuple[int, int]:
        """Return the number of rows and of columns of cells."""
        if self.holes_number_xy:
            rows, columns = self.holes_number_xy
            if rows > height or columns > width:
                raise ValueError(f"holes_number_xy {self.holes_number_xy} doesn't fit the {height}x{width} image")
            return rows, columns
        if not self.unit_size_range:
            return max(1, height // max(2, height // 10)), max(1, width // max(2, width // 10))
        low, high = self.unit_size_range
        if high > min(width, height):
            raise ValueError(f"unit_size_range {self.unit_size_range} doesn't fit the {height}x{width} image")
        unit = rng.integer(low, max(low, high - 1))
        return height // unit, width // unit

    def _spans(self, rng: Rng, full: int, chances: Array, shift: int) -> tuple[Array, list[int]]:
        """Place the holes along an axis of `full` pixels, which is the last axis of the uniform numbers `chances`.

        Return the start of every hole, and one length for each cell along this axis.
        """
        count = chances.shape[1]
        unit, spare = divmod(full, count)
        cells = rng.shuffled([unit + 1] * spare + [unit] * (count - spare))
        lengths = [min(max(int(cell * self.ratio), 1), cell - 1) for cell in cells]
        ends = np.cumsum(cells)
        room = np.subtract(cells, lengths)
        if self.random_offset:
            return ends - cells + (chances * (room + 1)).astype(int), lengths
        return np.broadcast_to(np.minimum(ends - cells + shift, np.subtract(full, lengths)), chances.shape), lengths
