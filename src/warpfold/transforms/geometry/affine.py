"""Turning, scaling, shearing and shifting about the centre."""

import math
from typing import Annotated, Any, Literal, Protocol

import numpy as np

from ...arguments import dataclass, number, optional, pair, per_axis, sequence
from ...arguments.codes import NoneReadsAs
from ...steps import Canvas, Map, Matrix, Steps, scalars
from ...steps.matrix import IDENTITY, apply, axis_aligned, invert, multiply, translation
from ...steps.scalars import DEGREE
from .. import reading
from ..fields import (
    Border,
    Fill,
    Flag,
    Interpolation,
    MaskFill,
    MaskInterpolation,
    Pair,
    Probability,
    Symmetric,
    fixed,
    symmetric,
)
from ..fields import side as parse_side
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .crops import corners_of, crop, crop_between
from .pads import Bordered

RotateMethod = Annotated[
    Literal["largest_box", "ellipse"],
    "Whether a turned bounding box is fitted around its four corners, or around the ellipse inside it.",
]
Ranges = dict[str, tuple[float, float]] | Any
Vector = tuple[float, float]
_SHAPE = sequence(parse_side, 2)

_NO_SHIFT = NoneReadsAs(lambda affine: None if affine.translate_percent else {"x": (0, 0), "y": (0, 0)})
_COMMON_SHIFT = NoneReadsAs(lambda transform: transform.shift_limit)


def by_axis(vector: Vector) -> dict[str, float]:
    return dict(zip("xy", vector))


def read_axes(value: Any) -> Vector:
    return reading.REAL(value["x"]), reading.REAL(value["y"])


def _shown_matrix(back: Matrix) -> Any:
    """Albumentations' form of a matrix, which takes the input's pixel indices to the output's."""
    return np.reshape(multiply(translation((-0.5, -0.5)), multiply(invert(back), translation((0.5, 0.5)))), (3, 3))


def _read_matrix(value: Any) -> Matrix:
    rows = reading.array((-1, 3))(value)
    if len(rows) not in (2, 3) or not np.allclose(rows[2:], (0, 0, 1)):
        raise ValueError("expected two rows, or three of which the last is (0, 0, 1)")
    forward = (*rows[:2].ravel().tolist(), 0.0, 0.0, 1.0)
    return invert(multiply(translation((0.5, 0.5)), multiply(forward, translation((-0.5, -0.5)))))


def named_matrix(rng: Rng, back: Matrix) -> Matrix:
    """Name an affine matrix from output to input positions. One that is given outranks the angle and the like."""
    return rng.named("matrix", back, _shown_matrix, _read_matrix)


def named_output(rng: Rng, canvas: Canvas) -> Canvas:
    return rng.named("output_shape", canvas[::-1], read=_SHAPE)[::-1]


class Warped(Bordered, Protocol):
    """A transform's arguments that say how a warp samples, and what lies outside the picture."""

    interpolation: Interpolation
    mask_interpolation: MaskInterpolation


def warp_kernels(kernel: str, mask_kernel: str) -> tuple[str, str]:
    """Return the kernels that a warp uses. As in OpenCV, "area" means "linear" there; `antialias=True` averages."""
    return "linear" if kernel == "area" else kernel, "linear" if mask_kernel == "area" else mask_kernel


def warp(matrix: Matrix, canvas: Canvas, style: Warped, rotate_method: str = "largest_box") -> Map:
    """Return the map with this matrix from output to source positions, and the kernels and border of `style`."""
    kernel, mask_kernel = warp_kernels(str(style.interpolation), str(style.mask_interpolation))
    ellipse = rotate_method == "ellipse"
    return Map(matrix, canvas, kernel, mask_kernel, str(style.border_mode), style.fill, style.fill_mask, ellipse)


def about_centre(
    canvas: Canvas, degrees: float, scale: Vector = (1.0, 1.0), shear: Vector = (0.0, 0.0), shift: Vector = (0, 0)
) -> Matrix:
    """Return the matrix from source to output positions that scales, turns, shears and shifts, in that order.

    All but the shift are about the canvas's centre. The turn is anticlockwise, and the shear's angles are in degrees.
    """
    cos, sin = scalars.cos(degrees * DEGREE), scalars.sin(degrees * DEGREE)
    if not degrees % 90:
        cos, sin = round(cos), round(sin)  # so that a quarter turn moves whole pixels
    a, b, c, d = cos * scale[0], sin * scale[1], -sin * scale[0], cos * scale[1]
    if shear[0] or shear[1]:
        x, y = -scalars.tan(shear[0] * DEGREE), -scalars.tan(shear[1] * DEGREE)
        if abs(1 - x * y) < 1e-12 or max(abs(x), abs(y)) > 1e12:
            raise ValueError(f"the matrix is singular: the shear {shear} flattens the picture to a line")
        a, b, c, d = a + x * c, b + x * d, y * a + c, y * b + d
    u, v = canvas[0] / 2, canvas[1] / 2
    return (a, b, u + shift[0] - a * u - b * v, c, d, v + shift[1] - c * u - d * v, 0.0, 0.0, 1.0)


def _shift_by_share(rng: Rng, canvas: Canvas, x: Vector, y: Vector) -> Vector:
    shift: Vector = math.trunc(rng.uniform(*x) * canvas[0]), math.trunc(rng.uniform(*y) * canvas[1])
    return rng.named("translate", shift, by_axis, read_axes)


@dataclass
class Affine(DualTransform):
    """Scale, rotate, shear and translate about the centre.

    Args:
        scale: The factor by which the picture is enlarged.
        translate_percent: The shift, as a share of each side. It is cut to whole pixels.
        translate_px: The shift in pixels, in place of `translate_percent`.
        rotate: The anticlockwise angle, in degrees.
        shear: The angle of the shear, in degrees.
        fit_output: Grow the canvas to hold the whole picture.
        keep_ratio: Draw one scale for both axes.
        balanced_scale: Enlarge as often as shrink, wherever 1 lies in the range of `scale`.
    """

    scale: Annotated[Ranges, per_axis(1.0)] = (1.0, 1.0)
    translate_percent: Annotated[Ranges, optional(per_axis(0.0))] = None
    translate_px: Annotated[Ranges, _NO_SHIFT, optional(per_axis(0))] = None
    rotate: Annotated[Pair, pair(number(), fixed)] = 0.0
    shear: Annotated[Ranges, per_axis(0.0)] = (0.0, 0.0)
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    fit_output: Flag = False
    keep_ratio: Flag = False
    rotate_method: RotateMethod = "largest_box"
    balanced_scale: Flag = False
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def _check(self) -> None:
        if self.translate_percent and self.translate_px:
            raise ValueError("give translate_percent or translate_px, not both")
        if self.keep_ratio and self.scale["x"] != self.scale["y"]:
            raise ValueError(f"keep_ratio needs the same scale for x and y, not {self.scale}")
        if (0, 0) in self.scale.values():
            raise ValueError("a scale of 0 makes the matrix singular")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale, shear, degrees = self._angles_and_scale(rng)
        canvas = frame.canvas
        forward = about_centre(canvas, degrees, scale, shear, self._shift(rng, canvas))
        if self.fit_output and forward != IDENTITY[2]:
            forward, canvas = fitted_output(forward, canvas)
        return [warp(named_matrix(rng, invert(forward)), named_output(rng, canvas), self, self.rotate_method)]

    def _angles_and_scale(self, rng: Rng) -> tuple[Vector, Vector, float]:
        """Draw the scale, the shear and the angle of the turn."""
        x = self._scale(rng, *self.scale["x"])
        scale = x, x if self.keep_ratio else self._scale(rng, *self.scale["y"])
        shear = rng.uniform(*self.shear["x"]), rng.uniform(*self.shear["y"])
        scale, shear = rng.named("scale", scale, by_axis, read_axes), rng.named("shear", shear, by_axis, read_axes)
        return scale, shear, rng.named("rotate", rng.uniform(*self.rotate))

    def _scale(self, rng: Rng, low: float, high: float) -> float:
        if not self.balanced_scale:
            return rng.uniform(low, high)
        halves = [(start, end) for start, end in ((low, 1.0), (1.0, high)) if start < end]
        return rng.uniform(*rng.choice(halves)) if halves else 1.0

    def _shift(self, rng: Rng, canvas: Canvas) -> Vector:
        if self.translate_percent:
            return _shift_by_share(rng, canvas, self.translate_percent["x"], self.translate_percent["y"])
        if vars(self).get("translate_px"):  # None reads back as no shift, but must use up no random numbers
            shift: Vector = (
                rng.integer(*map(int, self.translate_px["x"])),
                rng.integer(*map(int, self.translate_px["y"])),
            )
            return rng.named("translate", shift, by_axis, read_axes)
        return 0, 0


def fitted_output(forward: Matrix, canvas: Canvas) -> tuple[Matrix, Canvas]:
    """Return a canvas that holds the whole warped picture, after the `forward` matrix that is shifted onto it.

    As in Albumentations, it has the whole pixels around the picture's corners, which are taken as pixel indices.
    """
    xs, ys = zip(*(apply(forward, (x + 0.5, y + 0.5)) for x in (0, canvas[0]) for y in (0, canvas[1])))
    left, top = math.floor(min(xs) - 0.5), math.floor(min(ys) - 0.5)
    right, bottom = math.ceil(max(xs) - 0.5), math.ceil(max(ys) - 0.5)
    return multiply(translation((-left, -top)), forward), (right - left + 1, bottom - top + 1)


_shift_limit = pair(number(-1, 1), symmetric)


@dataclass
class ShiftScaleRotate(DualTransform):
    """Shift, scale each axis, and rotate about the centre.

    Args:
        shift_limit: The shift, as a share of each side.
        scale_limit: Each axis is scaled by 1 plus this.
        rotate_limit: The anticlockwise angle, in degrees.
        shift_limit_x: Replaces `shift_limit` for the horizontal shift.
        shift_limit_y: Replaces `shift_limit` for the vertical shift.
    """

    shift_limit: Annotated[Pair, _shift_limit] = (-0.0625, 0.0625)
    scale_limit: Annotated[Pair, pair(number(-1), symmetric)] = (-0.1, 0.1)
    rotate_limit: Symmetric = (-45, 45)
    interpolation: Interpolation = "linear"
    border_mode: Border = "constant"
    shift_limit_x: Annotated[Pair, _COMMON_SHIFT, optional(_shift_limit)] = None
    shift_limit_y: Annotated[Pair, _COMMON_SHIFT, optional(_shift_limit)] = None
    rotate_method: RotateMethod = "largest_box"
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale = 1 + rng.uniform(*self.scale_limit), 1 + rng.uniform(*self.scale_limit)
        scale = rng.named("scale", scale, by_axis, read_axes)
        canvas = frame.canvas
        shift = _shift_by_share(rng, canvas, self.shift_limit_x, self.shift_limit_y)
        forward = about_centre(canvas, rng.named("rotate", rng.uniform(*self.rotate_limit)), scale, shift=shift)
        return [warp(named_matrix(rng, invert(forward)), named_output(rng, canvas), self, self.rotate_method)]


@dataclass
class Rotate(DualTransform):
    """Turn about the centre.

    Args:
        limit: The anticlockwise angle, in degrees.
        crop_border: Keep only the largest upright box that shows no border.
    """

    limit: Symmetric = (-90, 90)
    interpolation: Interpolation = "linear"
    border_mode: Border = "constant"
    rotate_method: RotateMethod = "largest_box"
    crop_border: Flag = False
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        degrees = rng.named("angle", rng.uniform(*self.limit))
        turn = warp(named_matrix(rng, about_centre(frame.canvas, -degrees)), frame.canvas, self, self.rotate_method)
        if not self.crop_border:
            return [turn]
        corners = corners_of(_largest_upright_box(frame.canvas, degrees))
        names = "x_min", "y_min", "x_max", "y_max"
        return [turn, crop_between(frame.canvas, *map(rng.named, names, corners))]


def _largest_upright_box(canvas: Canvas, degrees: float) -> Map:
    """Return the crop to the largest upright box that lies inside the picture after this turn."""
    width, height = canvas
    sin, cos = abs(math.sin(math.radians(degrees))), abs(math.cos(math.radians(degrees)))
    if min(canvas) <= 2 * sin * cos * max(canvas) or abs(sin - cos) < 1e-10:
        # Two of its corners touch the long sides, and the other two touch nothing.
        half = min(canvas) / 2
        inner = (half / sin, half / cos) if width >= height else (half / cos, half / sin)
    else:
        inner = (width * cos - height * sin) / (cos**2 - sin**2), (height * cos - width * sin) / (cos**2 - sin**2)
    left, top = (max(0, int(side / 2 - kept / 2)) for side, kept in zip(canvas, inner))
    right, bottom = (min(side, int(side / 2 + kept / 2)) for side, kept in zip(canvas, inner))
    return crop(left, top, max(right - left, 1), max(bottom - top, 1))


@dataclass
class SafeRotate(DualTransform):
    """Turn about the centre, and squeeze each axis so that the whole picture stays on the canvas.

    Args:
        limit: The anticlockwise angle, in degrees.
    """

    limit: Symmetric = (-90, 90)
    interpolation: Interpolation = "linear"
    border_mode: Border = "constant"
    rotate_method: RotateMethod = "largest_box"
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        degrees = rng.named("rotate", rng.uniform(*self.limit))
        width, height = canvas = frame.canvas
        back = about_centre(canvas, -degrees)
        cos, sin = abs(back[0]), abs(back[1])
        # Albumentations' fit: whole pixels, with the centre taken as an index, so half a pixel right and down.
        x, y = (max(math.trunc(along * cos + across * sin), 1) / along for along, across in (canvas, canvas[::-1]))
        stretch = axis_aligned((x, y), ((width - x * (width + 1)) / 2, (height - y * (height + 1)) / 2))
        return [warp(named_matrix(rng, multiply(back, stretch)), named_output(rng, canvas), self, self.rotate_method)]
