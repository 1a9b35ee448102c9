"""Resampling volumes. Lengths are in the units of the call's `spacing` or `affine`, and in voxels without either."""

import math
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import Parser, accepted_by, accepting, dataclass, integer, number, numbers, per_axis, sequence
from ...steps import Canvas, Steps
from .. import reading
from ..distortion.base import STRONGEST
from ..fields import Border, Fill, Flag, Interpolation, MaskFill, Probability, side
from ..frame import Frame
from ..geometry.affine import Ranges
from ..rng import Rng
from .base import VolumeTransform
from .maps import LabelInterpolation, Style, Triple, about_centres, bend, resize, rotation
from .splines import spline_warp
from .ties import balanced

ANISOTROPIC = 3.0
"""nnU-Net's limit: past this ratio of spacings, interpolating across slices does more harm than good."""

_PLANES = (1, 2), (0, 2), (0, 1)
"""The axes that a rotation about each axis moves."""


def each_axis(each: Parser) -> Parser:
    """A parser of one number for all three axes, or of (depth, height, width)."""

    @accepting(f"{accepted_by(each)} for all axes, or one for each of (depth, height, width)")
    def parse(value: Any) -> Any:
        value = numbers(each)(value)
        return sequence(each, 3)(value) if isinstance(value, tuple) else (value,) * 3

    return parse


def _scale(value: Any) -> float:
    if abs(scale := reading.REAL(value)) < 1 / reading.LARGEST:
        raise ValueError("a scale of 0 flattens the volume")
    return scale


@dataclass
class Resize3D(VolumeTransform):
    """Resample a volume to a size.

    Args:
        size: The (depth, height, width) of the result, in voxels.
    """

    size: Annotated[Triple, sequence(side, 3)]
    interpolation: Interpolation = "linear"
    mask_interpolation: LabelInterpolation = "nearest"
    p: Probability = 1.0

    _states_size = True

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return [balanced(resize(canvas, self.size, Style(str(self.interpolation), str(self.mask_interpolation))))]


@dataclass
class Spacing(VolumeTransform):
    """Resample a volume to voxels of a given size, keeping its centre. The call must have a `spacing` or an `affine`.

    Args:
        pixdim: The size of the new voxels, in the units of the spacing. Each side of the volume is rounded to whole
            voxels.
    """

    pixdim: Annotated[float | Any, each_axis(number(0, above=True))]
    interpolation: Interpolation = "linear"
    mask_interpolation: LabelInterpolation = "nearest"
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        if not frame.grid.sized:
            raise ValueError("needs the size of the volume's voxels; pass spacing= or affine=")
        steps = self.pixdim / frame.grid.spacing
        steps[abs(steps - 1) < 1e-6] = 1  # headers hold float32
        shape = [max(1, round(old / step)) for old, step in zip(canvas[::-1], steps.tolist())]
        style = Style(str(self.interpolation), str(self.mask_interpolation))
        return [balanced(about_centres(np.diag(steps), 0, canvas[::-1], shape, style))]


@dataclass
class Affine3D(VolumeTransform):
    """Scale, rotate and translate a volume about its centre, in physical space.

    The axis "x" is the width, "y" the height and "z" the depth.

    Args:
        scale: The factor by which the volume is enlarged.
        rotate: The angles in degrees about z, then y, then x, each in the direction of `np.rot90`.
        translate: The shift, in the units of the spacing. Without a spacing those are voxels.
        keep_ratio: Draw one scale for all axes.
        in_plane: Leave the axis with the largest spacing alone, and turn only about it. "auto" does so if that spacing
            is over three times the smallest.
    """

    scale: Annotated[Ranges, per_axis(1.0, "xyz")] = (1.0, 1.0)
    rotate: Annotated[Ranges, per_axis(0.0, "xyz")] = (0.0, 0.0)
    translate: Annotated[Ranges, per_axis(0.0, "xyz")] = (0.0, 0.0)
    keep_ratio: Flag = False
    in_plane: Literal[False, True, "auto"] = False
    interpolation: Interpolation = "linear"
    mask_interpolation: LabelInterpolation = "nearest"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def _check(self) -> None:
        if min(low for low, _ in self.scale.values()) <= 0:
            raise ValueError(f"scale must be above 0, not {self.scale}")
        if self.keep_ratio and len(set(self.scale.values())) > 1:
            raise ValueError(f"keep_ratio needs the same scale for x, y and z, not {self.scale}")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        scales, angles, shifts = (
            [rng.uniform(*ranges[name]) for name in "zyx"] for ranges in (self.scale, self.rotate, self.translate)
        )
        if self.keep_ratio:
            scales = scales[:1] * 3
        scales = list(rng.named("scale", scales, read=reading.each(_scale, 3)))
        angles, shifts = rng.named("rotate", angles), list(rng.named("translate", shifts))
        spacing = frame.grid.spacing
        in_plane = spacing.max() > ANISOTROPIC * spacing.min() if self.in_plane == "auto" else self.in_plane
        if in_plane:
            normal = int((spacing > spacing.max() * (1 - 1e-6)).argmax())
            scales[normal], shifts[normal] = 1.0, 0.0
            angles = [angle * (axis == normal) for axis, angle in enumerate(angles)]
        back = np.diag(1 / (spacing * scales))
        for plane, angle in zip(_PLANES, angles):
            back = back @ rotation(*plane, -math.radians(angle))
        return [balanced(about_centres(back * spacing, -back @ shifts, canvas[::-1], canvas[::-1], self))]


@dataclass
class ElasticTransform3D(VolumeTransform):
    """Bend a volume by a cubic B-spline, whose control points move at random.

    Args:
        num_control_points: The number of control points along an axis. The outermost lie beyond the volume.
        max_displacement: The furthest that a point moves along an axis, in the units of the spacing.
        locked_borders: The number of layers of points that stay still on each face.
    """

    num_control_points: Annotated[int | Any, each_axis(integer(4, 64))] = 7
    max_displacement: Annotated[float | Any, each_axis(number(0, STRONGEST))] = 7.5
    locked_borders: Annotated[int, integer(0, 3)] = 2
    interpolation: Interpolation = "linear"
    mask_interpolation: LabelInterpolation = "nearest"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def _check(self) -> None:
        if np.min(self.num_control_points) <= 2 * self.locked_borders:
            raise ValueError(f"locked_borders={self.locked_borders} locks all of {self.num_control_points} points")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        free = np.subtract(self.num_control_points, 2 * self.locked_borders)
        drawn = rng.numpy().uniform(-1, 1, (*free, 3)) * self.max_displacement
        moves = rng.named("moves", drawn, read=reading.array(drawn.shape, -STRONGEST, STRONGEST)) / frame.grid.spacing
        controls = np.pad(moves, [(self.locked_borders,) * 2] * 3 + [(0, 0)])
        return [bend(spline_warp(controls, canvas), canvas, self)] if controls.any() else []
