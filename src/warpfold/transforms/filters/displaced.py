"""Faults of lenses and glass. They displace the picture's pixels, and leave its labels alone."""

import math
from functools import cache, partial
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, integer, number, pair
from ...steps import Call, Canvas, Filter, Formula, Keep, Layer, Map, Math, Pixel, Step, Steps, Value, formula
from ...steps.matrix import IDENTITY, axis_aligned
from ...steps.noise import uniform
from ...steps.scalars import greater
from .. import reading
from ..bits import Bits
from ..colour.spaces import require_rgb
from ..fields import Interpolation, NonNegative, Pair, Probability, Symmetric, from_one
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import towards, unlabelled
from ..rng import Rng
from .blur import gaussian
from .sizes import MOST_TAPS

_ZOOM = number(1, 1e6)
MOST_ZOOMS = 256


def _zoom(canvas: Canvas, factor: float) -> Map:
    """Return the map that crops the middle, enlarges it by `factor` and trims it, each to whole pixels."""
    scales, shifts = [], []
    for side in canvas:
        cropped = math.ceil(side / factor)
        enlarged = greater(math.floor(cropped * factor), side)
        scales.append(cropped / enlarged)
        shifts.append((side - cropped) // 2 + (enlarged - side) // 2 * scales[-1])
    return Map(axis_aligned(scales, shifts), canvas, "linear", border="replicate")


@dataclass
class ZoomBlur(ImageOnlyTransform):
    """Average the image with its enlargements about the centre.

    Args:
        max_factor: The factor at which the enlargements stop.
        step_factor: The difference between the factors of two enlargements.
    """

    max_factor: Annotated[Pair, pair(number(1, 1e6), from_one)] = (1, 1.31)
    step_factor: NonNegative = (0.01, 0.03)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        step = rng.named("step_factor", rng.uniform(*self.step_factor), read=reading.AMOUNT)
        reach = rng.named("max_factor", rng.uniform(*self.max_factor), read=_ZOOM) - 1
        step = greater(step, reach / MOST_ZOOMS)
        if reach <= step:
            return []
        kept = Keep("unzoomed")
        steps: list[Step] = [kept]
        # A running mean stays in range wherever it is stored. The image itself counts twice.
        for n in range(1, math.ceil(reach / step)):
            steps.append(Pixel(towards, Layer(kept, [_zoom(frame.canvas, 1 + n * step)]), 1 / (n + 2)))
        return steps


@cache
def _scatter(iterations: int) -> Formula:
    @formula("noise", mixes=True)
    def scatter(xp: Math, position: Value, delta: Value) -> Value:
        """Move the position by a random whole offset in each round.

        A swap moves one pixel by -delta to delta - 1, and the other as far back. So the offsets run from -delta to
        delta, and those two are half as likely as the rest.
        """
        x, y = position
        for turn in range(iterations):
            x, y = (
                along + xp.floor(uniform(xp, [x, y, 2.0 * turn + axis], True) * 2.0 * delta - delta + 0.5)
                for axis, along in enumerate((x, y))
            )
        return [x, y]

    return scatter


def _swapped(delta: int, iterations: int, seed: int, pixels: Array) -> Array:
    """From the last pixel to the first, swap each that is `delta` inside the border with a random neighbour."""
    height, width, channels = pixels.shape
    cells = np.arange(height * width).reshape(height, width)
    inner = cells[delta:-delta, delta:-delta].ravel()[::-1]
    order = cells.ravel().tolist()
    bits = Bits(np.random.PCG64(seed))
    for _ in range(iterations):
        down, right = bits.below(2 * delta, 2 * len(inner)).reshape(2, -1) - delta
        for a, b in zip(inner.tolist(), (inner + down * width + right).tolist()):
            order[a], order[b] = order[b], order[a]
    return pixels.reshape(-1, channels).take(order, axis=0).reshape(pixels.shape)


@dataclass
class GlassBlur(ImageOnlyTransform):
    """Blur, scatter the pixels, and blur again, as frosted glass does.

    Args:
        sigma: The standard deviation of both blurs, in pixels.
        max_delta: The furthest that a pixel moves along each axis in one round, in pixels.
        iterations: The number of rounds of scattering.
        mode: "fast" gives each pixel a random neighbour's value. "exact" swaps pixels one by one, so none is lost or
            doubled.
    """

    sigma: Annotated[float, number(0, MOST_TAPS // 7)] = 0.7
    max_delta: Annotated[int, integer(1, MOST_TAPS)] = 4
    iterations: Annotated[int, integer(1, 100)] = 2
    mode: Literal["fast", "exact"] = "fast"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        blur = Filter([gaussian(self.sigma, round(self.sigma * 6 + 1) // 2)] * 2)
        if self.mode == "exact":
            return [blur, Call(partial(_swapped, self.max_delta, self.iterations, rng.seed())), blur]
        warp = Pixel(_scatter(self.iterations), self.max_delta, seed=rng.seed())
        scatter = Map(IDENTITY[2], frame.canvas, "nearest", border="reflect", warp=warp)
        return [blur, *unlabelled([scatter, blur], frame.encoding)]


@formula(mixes=True)
def _radial(xp: Math, position: Value, centre: Value, per_pixel: Value, primary: Value, secondary: Value) -> Value:
    """Scale the offset from `centre` by 1 + primary r ** 2 + secondary r ** 4. `per_pixel` turns pixels into r."""
    offsets = [along - middle for along, middle in zip(position, centre)]
    x, y = (offset * scale for offset, scale in zip(offsets, per_pixel))
    square = x * x + y * y
    return [along + offset * square * (primary + secondary * square) for along, offset in zip(position, offsets)]


@formula("linear", mixes=True)
def _with_red_and_blue(xp: Math, rgb: Value, red: Value, blue: Value) -> Value:
    return [red[0], rgb[1], blue[0]]


@dataclass
class ChromaticAberration(ImageOnlyTransform):
    """Distort red and blue radially, by primary r ** 2 + secondary r ** 4, where r is in units of the image's size.

    Args:
        primary_distortion_limit: The coefficient of r ** 2.
        secondary_distortion_limit: The coefficient of r ** 4. It takes the sign of the primary one.
        mode: Red and blue move the same way in "green_purple", opposite ways in "red_blue", and independently in
            "random".
    """

    primary_distortion_limit: Symmetric = (-0.02, 0.02)
    secondary_distortion_limit: Symmetric = (-0.05, 0.05)
    mode: Literal["green_purple", "red_blue", "random"] = "green_purple"
    interpolation: Interpolation = "linear"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        red, blue = (self._coefficients(rng) for _ in range(2))
        if self.mode != "random":
            way = 1 if self.mode == "green_purple" else -1
            blue = [_signed_as(of_blue, of_red * way) for of_blue, of_red in zip(blue, red)]
        red = [rng.named("primary_distortion_red", red[0]), rng.named("secondary_distortion_red", red[1])]
        blue = [rng.named("primary_distortion_blue", blue[0]), rng.named("secondary_distortion_blue", blue[1])]
        require_rgb(frame)
        kept = Keep("achromatic")
        canvas = frame.canvas
        centre = tuple(side / 2 + 0.5 for side in canvas)
        per_pixel = tuple(1 / side for side in canvas)
        layers = []
        for channel, coefficients in ((0, red), (2, blue)):
            warp = Pixel(_radial, centre, per_pixel, *coefficients)
            # The first map stores the channel as a plane, which is much faster to interpolate.
            maps = (
                Map(IDENTITY[2], canvas),
                Map(IDENTITY[2], canvas, str(self.interpolation), None, "replicate", warp=warp),
            )
            layers.append(Layer(kept, maps, channel))
        return [kept, Pixel(_with_red_and_blue, *layers)]

    def _coefficients(self, rng: Rng) -> list[float]:
        primary = rng.uniform(*self.primary_distortion_limit)
        return [primary, _signed_as(rng.uniform(*self.secondary_distortion_limit), primary)]


def _signed_as(value: float, other: float) -> float:
    """Return `value` with the sign of `other`, or as it is if that is 0."""
    return -value if value * other < 0 else value
