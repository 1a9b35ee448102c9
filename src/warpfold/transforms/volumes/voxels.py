"""Turning volumes, hiding parts of them, and handing them to torch."""

import math
from functools import partial
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, pair
from ...steps import Canvas, Erase, Steps
from ...targets import TensorOutput
from .. import reading
from ..dropout.holes import Hole, HoleMaskFill
from ..fields import Fill, IntegerPair, Probability, UnitRange
from ..frame import Array, Frame
from ..geometry.flips import any_symmetry
from ..interface import BasicTransform
from ..rng import Rng
from .base import VolumeTransform, is_for_volume


def _boxes(holes: list[Hole]) -> Array:
    """Rows of (z0, y0, x0, z1, y1, x1)."""
    return np.array(holes, int).reshape(-1, 2, 3).cumsum(axis=1)[..., ::-1].reshape(-1, 6)


def _read_holes(canvas: Canvas, value: Any) -> list[Hole]:
    boxes = reading.array((-1, 6), dtype=int)(value).reshape(-1, 2, 3)[..., ::-1].clip(0, canvas)
    return [(tuple(start.tolist()), tuple((end - start).tolist())) for start, end in boxes if (end > start).all()]


@dataclass
class CubicSymmetry(VolumeTransform):
    """Apply one of the 48 symmetries of a cube: its axes in any order, each reversed or not."""

    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return any_symmetry(rng, canvas)


@dataclass
class CoarseDropout3D(VolumeTransform):
    """Fill random boxes of a volume. Keypoints in them are hidden.

    Args:
        num_holes_range: The number of holes.
        hole_depth_range: A hole's depth, as a share of the volume's.
        hole_height_range: A hole's height, as a share of the volume's.
        hole_width_range: A hole's width, as a share of the volume's.
        fill: The value of the holes, in the volume's own units: one for all channels, or one for each.
    """

    num_holes_range: Annotated[IntegerPair, pair(integer(0, 10_000))] = (1, 1)
    hole_depth_range: UnitRange = (0.1, 0.2)
    hole_height_range: UnitRange = (0.1, 0.2)
    hole_width_range: UnitRange = (0.1, 0.2)
    fill: Fill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        shares = self.hole_width_range, self.hole_height_range, self.hole_depth_range
        holes = []
        for _ in range(rng.integer(*self.num_holes_range)):
            size = tuple([max(1, math.ceil(full * rng.uniform(*share))) for full, share in zip(canvas, shares)])
            corner = tuple([rng.integer(0, full - length) for full, length in zip(canvas, size)])
            holes.append((corner, size))
        holes = rng.named("holes", holes, _boxes, partial(_read_holes, canvas))
        return [Erase(corner, size, self.fill, self.fill_mask) for corner, size in holes]


@dataclass
class ToTensor3D(BasicTransform):
    """Hand back volumes and their masks as torch tensors of (channels, depth, height, width). It costs no pass."""

    p: Probability = 1.0

    _target_names = "volume", "volumes", "mask3d", "masks3d"

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if is_for_volume(frame):
            frame.tensor_output = TensorOutput(transpose_mask=True)
        return []
