"""Seeing the picture from another angle."""

import math
from collections.abc import Sequence

from ...arguments import dataclass
from ...steps import Canvas, Matrix, Steps
from ...steps.matrix import apply, axis_aligned, invert, multiply, translation
from ...steps.scalars import greater, sqrt
from .. import reading
from ..fields import Border, Fill, Flag, Interpolation, MaskFill, MaskInterpolation, NonNegative, Probability
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .affine import warp

Quad = Sequence[Sequence[float]]
"""Corners, clockwise from the top left."""

_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))
_FURTHEST = 0.32
"""How far in a corner may move, as a share of the side. Beyond a third, the shape could fold over."""


def rectangle_to_quad(canvas: Canvas, quad: Quad) -> Matrix:
    """Return the projective matrix that takes the canvas's corners to those of `quad` (Heckbert's closed form)."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad
    sum_x, sum_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    det = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    g = (sum_x * (y3 - y2) - sum_y * (x3 - x2)) / det
    h = (sum_y * (x1 - x2) - sum_x * (y1 - y2)) / det
    from_square = (x1 - x0 + g * x1, x3 - x0 + h * x3, x0, y1 - y0 + g * y1, y3 - y0 + h * y3, y0, g, h, 1.0)
    return multiply(from_square, axis_aligned((1 / canvas[0], 1 / canvas[1]), (0.0, 0.0)))


@dataclass
class Perspective(DualTransform):
    """Move each corner inwards at random, and stretch that shape flat.

    Args:
        scale: The standard deviation of each corner's move, as a share of the side.
        keep_size: Scale the result back to the input's size.
        fit_output: Grow the canvas to hold the whole picture.
    """

    scale: NonNegative = (0.05, 0.1)
    keep_size: Flag = True
    fit_output: Flag = False
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        spread = rng.named("spread", rng.uniform(*self.scale), read=reading.AMOUNT)
        quad = [
            [abs(far - abs(rng.normal(0, spread)) % _FURTHEST) * side for far, side in zip(corner, frame.canvas)]
            for corner in _SQUARE
        ]
        return self._flatten(frame.canvas, rng.named("corners", quad))

    def _flatten(self, source: Canvas, quad: Quad) -> Steps:
        """Return the step that stretches the part `quad` of the source to a rectangle."""
        matrix = rectangle_to_quad(source, quad)
        canvas = flat_size(quad)
        if self.fit_output:
            matrix, canvas = _fitted(matrix, source) or (matrix, canvas)
        if self.keep_size:
            stretch = axis_aligned((canvas[0] / source[0], canvas[1] / source[1]), (0.0, 0.0))
            matrix = multiply(matrix, stretch)
            canvas = source
        # Albumentations takes all these coordinates as pixel indices.
        return [warp(multiply(translation((0.5, 0.5)), multiply(matrix, translation((-0.5, -0.5)))), canvas, self)]


def flat_size(quad: Quad) -> Canvas:
    """Return the size of the rectangle that has the longer of each two opposite sides of `quad`."""
    a, b, c, d = quad
    return _longer((a, b), (d, c)), _longer((a, d), (b, c))


def _longer(*sides: Quad) -> int:
    """Return the length of the longer of two sides, in whole pixels and at least 2."""
    first, second = (sqrt((x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0)) for (x0, y0), (x1, y1) in sides)
    return math.trunc(greater(2, greater(first, second)))


def _fitted(matrix: Matrix, source: Canvas) -> tuple[Matrix, Canvas] | None:
    """Return the matrix and the canvas that show the whole source under this perspective.

    Return None if a corner lies near the horizon or past it, where no canvas of a sane size would hold it.
    """
    forward = invert(matrix)
    corners = [(x * source[0], y * source[1]) for x, y in _SQUARE]
    if min(forward[6] * x + forward[7] * y + forward[8] for x, y in corners) <= 0:
        return None
    xs, ys = zip(*(apply(forward, corner) for corner in corners))
    quad = [(x - min(xs), y - min(ys)) for x, y in zip(xs, ys)]
    canvas = round(max(xs) - min(xs)), round(max(ys) - min(ys))
    if canvas[0] > 16 * source[0] or canvas[1] > 16 * source[1]:
        return None
    if min(source) > 8:  # rounding could flatten a smaller picture
        quad = [(round(x), round(y)) for x, y in quad]
    return invert(rectangle_to_quad(source, quad)), canvas
