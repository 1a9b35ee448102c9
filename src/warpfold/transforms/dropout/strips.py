"""Hiding whole columns and rows, as SpecAugment does in spectrograms."""

from typing import Annotated

from ...arguments import dataclass, integer, pair
from ...steps import Canvas, Steps
from ...steps.form import MAX_SIDE
from ..fields import IntegerPair, Probability, Side, from_zero
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .holes import MOST_HOLES, Hole, HoleFill, HoleMaskFill, erase

Counts = Annotated[IntegerPair, pair(integer(0, MOST_HOLES), from_zero)]
Lengths = Annotated[IntegerPair, pair(integer(0, MAX_SIDE), from_zero)]


def _strips(rng: Rng, canvas: Canvas, axis: int, count: int, lengths: IntegerPair, name: str) -> list[Hole]:
    """Draw `count` strips that cross the canvas, and have one of the `lengths` along `axis`.

    `name` is the argument that gave the lengths, for the error.
    """
    width, height = canvas
    if lengths[1] > canvas[axis]:
        raise ValueError(f"{name} reaches {lengths[1]}, but the image's {('width', 'height')[axis]} is {canvas[axis]}")
    holes: list[Hole] = []
    for _ in range(count):
        length = rng.integer(*lengths)
        start = rng.integer(0, canvas[axis] - length)
        holes.append(((0, start), (width, length)) if axis else ((start, 0), (length, height)))
    return holes


@dataclass
class XYMasking(DualTransform):
    """Fill random strips of whole columns and of whole rows.

    Args:
        num_masks_x: The number of strips of columns.
        num_masks_y: The number of strips of rows.
        mask_x_length: The width of a strip of columns, in pixels.
        mask_y_length: The height of a strip of rows, in pixels.
    """

    num_masks_x: Counts = 0
    num_masks_y: Counts = 0
    mask_x_length: Lengths = 0
    mask_y_length: Lengths = 0
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        holes = _strips(rng, frame.canvas, 0, rng.integer(*self.num_masks_x), self.mask_x_length, "mask_x_length")
        holes += _strips(rng, frame.canvas, 1, rng.integer(*self.num_masks_y), self.mask_y_length, "mask_y_length")
        return erase(rng, frame, holes, self.fill, self.fill_mask)


@dataclass
class TimeMasking(DualTransform):
    """Half of the time, set a run of up to `time_mask_param` columns to 0, in the mask too.

    That half, on top of `p`, is Albumentations': its one mask means from 0 to 1 of them.

    Args:
        time_mask_param: The most columns that the run may have.
    """

    time_mask_param: Side = 40
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        holes = _strips(rng, frame.canvas, 0, rng.integer(0, 1), (0, self.time_mask_param), "time_mask_param")
        return erase(rng, frame, holes, 0, 0)


@dataclass
class FrequencyMasking(DualTransform):
    """Half of the time, set a run of up to `freq_mask_param` rows to 0, in the mask too.

    That half, on top of `p`, is Albumentations': its one mask means from 0 to 1 of them.

    Args:
        freq_mask_param: The most rows that the run may have.
    """

    freq_mask_param: Side = 30
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        holes = _strips(rng, frame.canvas, 1, rng.integer(0, 1), (0, self.freq_mask_param), "freq_mask_param")
        return erase(rng, frame, holes, 0, 0)
