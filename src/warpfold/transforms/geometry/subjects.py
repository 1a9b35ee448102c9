"""Crops that frame a subject: one person for pose, or a mix of classes for segmentation."""

from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Steps
from ...steps.matrix import multiply, translation
from ..fields import Fill, Interpolation, MaskFill, MaskInterpolation, Pair, Probability, Side
from ..frame import Array, Frame
from ..interface import DualTransform
from ..rng import Rng
from .affine import named_matrix, warp
from .crops import crop, named_crop
from .resizes import Size

_LEAST_JOINTS = 9
"""The visible joints that a body needs before half of it may be chosen."""
_HALF_PADDING = 1.5
"""The factor by which the box of half a body is widened."""
_UPPER_CHANCE = 0.7
"""The probability of the upper half, if both halves have enough visible joints."""


def _within_one(rng: Rng) -> float:
    """Draw a standard normal number that lies in -1..1, by rejection."""
    while abs(value := rng.normal()) > 1:
        pass
    return value


@dataclass
class WarpAroundBox(DualTransform):
    """Warp the sample's one box to fill `size`, as top-down pose models expect. It keeps its aspect ratio.

    The scale, the shift and the angle are drawn from normal distributions that are cut at one sigma.

    Args:
        padding: The factor by which the box is widened.
        scale: A further, random factor of the box's sides.
        shift: The furthest that the box moves, as a share of its sides.
        p_shift: The probability that the box moves.
        rotate: The largest angle either way, in degrees.
        p_rotate: The probability that the box turns.
        p_half_body: The probability that the box is first fitted to the visible joints of the upper or the lower body.
        upper_joints: The indices of the upper body's joints.
    """

    size: Size
    padding: Annotated[float, number(0, above=True)] = 1.25
    scale: Annotated[Pair, pair(number(0, above=True))] = (1.0, 1.0)
    shift: Annotated[float, number(0)] = 0.0
    p_shift: Probability = 0.3
    rotate: Annotated[float, number(0)] = 0.0
    p_rotate: Probability = 0.6
    p_half_body: Probability = 0.0
    upper_joints: Annotated[Any, sequence(integer(0))] = tuple(range(11))
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    _states_size = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        boxes = frame.boxes()
        if boxes is None or len(boxes) != 1:
            raise ValueError(f"needs one box, not {0 if boxes is None else len(boxes)}; see a dataset's by_object()")
        corners = boxes[0].reshape(2, 2)
        padding = self.padding
        if rng.random() < self.p_half_body and (half := self._half_body(rng, frame)) is not None:
            corners = half
            padding = _HALF_PADDING
        centre = corners.mean(axis=0)
        sides = np.maximum(corners[1] - corners[0], 1) * padding
        if rng.random() < self.p_shift:
            centre = centre + sides * self.shift * [_within_one(rng), _within_one(rng)]
        low, high = self.scale
        step = float((sides / self.size[::-1]).max()) * ((high + low) + (high - low) * _within_one(rng)) / 2
        angle = np.radians(rng.named("angle", self.rotate * _within_one(rng) if rng.random() < self.p_rotate else 0.0))
        cos = step * float(np.cos(angle))
        sin = step * float(np.sin(angle))
        x, y = centre.tolist()
        back = multiply(
            (cos, -sin, x, sin, cos, y, 0.0, 0.0, 1.0), translation([-side / 2 for side in self.size[::-1]])
        )
        return [warp(named_matrix(rng, back), self.size[::-1], SimpleNamespace(**vars(self), border_mode="constant"))]

    def _half_body(self, rng: Rng, frame: Frame) -> Array | None:
        """Return the two corners of the box around the visible joints of half the body, or None if too few show."""
        skeletons = np.asarray(frame.contents.open().sample.objects_now().get("keypoints", ()), float)
        if skeletons.ndim != 3 or len(skeletons) != 1:
            raise ValueError("p_half_body needs the box's skeleton, as keypoints shaped (1, K, 3)")
        params = frame.pipeline.keypoint_params
        joints = skeletons[0]
        seen = joints[:, 2] > 0
        upper = np.isin(np.arange(len(joints)), self.upper_joints)
        halves = [half for half, least in ((seen & upper, 2), (seen & ~upper, 3)) if half.sum() >= least]
        if seen.sum() < _LEAST_JOINTS or not halves:
            return None
        chosen = halves[0] if rng.random() < _UPPER_CHANCE else halves[-1]
        points = joints[chosen, :2] + (0.0 if params.origin == "corner" else 0.5)
        corners = np.array([points.min(axis=0), points.max(axis=0)])
        return corners if params.format == "xy" else corners[:, ::-1]


@dataclass
class ClassBalancedCrop(DualTransform):
    """Cut out a random box, and try again while one class of the mask fills too much of it.

    Args:
        height: The height of the result in pixels, if the image has that many.
        width: The width of the result in pixels, if the image has that many.
        max_share: The largest share of the pixels that one class may have.
        ignore_index: The value of the mask whose pixels don't count.
        tries: The most boxes that are tried. The last one stands.
    """

    height: Side
    width: Side
    max_share: Probability = 0.75
    ignore_index: Annotated[int | None, optional(integer())] = 255
    tries: Annotated[int, integer(1, 1000)] = 10
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if (mask := frame.mask()) is None:
            raise ValueError("needs a mask")
        width = min(self.width, frame.canvas[0])
        height = min(self.height, frame.canvas[1])
        for _ in range(self.tries):
            x, y = rng.integer(0, frame.canvas[0] - width), rng.integer(0, frame.canvas[1] - height)
            if self._is_balanced(mask[y : y + height, x : x + width].ravel()):
                break
        return [named_crop(rng, frame.canvas, crop(x, y, width, height))]

    def _is_balanced(self, ids: Array) -> bool:
        # Masks have long runs, so counting those is many times quicker than counting pixels.
        starts = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
        classes, which = np.unique(ids[starts], return_inverse=True)
        counts = np.bincount(which, np.diff(starts, append=len(ids)))[classes != self.ignore_index]
        return len(counts) > 0 and bool(counts.max() <= self.max_share * counts.sum())
