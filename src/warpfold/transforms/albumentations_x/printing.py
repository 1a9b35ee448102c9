"""Showing greys with few inks: by dots of several sizes, or by patterns of pixels."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, integer, number, pair
from ...steps import Formula, Keep, Layer, Map, Math, Pixel, Steps, Value, clip, formula
from ...steps.matrix import axis_aligned
from ...steps.noise import uniform
from ..colour.spaces import luma
from ..fields import Flag, IntegerPair, Pair, Probability, UnitRange
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import blend
from ..rng import Rng
from .scanning import diffused
from .shared import call_on_levels, mean_of, require_range

LARGEST_DOT = 255
_SLACK = 1e-3
"""Keeps a value that is a whole number but for rounding on one side of that number."""


@formula("stepped", mixes=True, positional=True)
def _dotted(xp: Math, channels: Value, means: Value, size: Value, canvas: Value, share: Value) -> Value:
    """Draw the dot of the pixel's cell, whose mean colour is `means`, on black. Keep this `share` of the picture."""
    square = 0.0
    for at, side in zip(xp.position, canvas):
        start = xp.floor(at / size) * size
        offset = xp.floor(at) - start - xp.floor(xp.minimum(size, side - start) * 0.5)
        square = offset * offset + square
    radius = xp.maximum(xp.floor(mean_of(means) * size * 0.5 + _SLACK), 1.0)
    inked = clip(xp, radius + 0.9 - xp.sqrt(square))
    return [blend(mean * inked, value, share) for mean, value in zip(means, channels)]


@dataclass
class Halftone(ImageOnlyTransform):
    """Redraw each cell of a grid as a dot of its mean colour on black. Brighter cells get larger dots.

    Args:
        dot_size_range: The side of a cell, in pixels.
        blend_range: The share of the original picture that shows through.
    """

    dot_size_range: Annotated[IntegerPair, pair(integer(2, LARGEST_DOT))] = (4, 10)
    blend_range: UnitRange = (0.0, 0.5)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = rng.named("dot_size", rng.integer(*self.dot_size_range))
        share = rng.named("blend", rng.uniform(*self.blend_range))
        cells = tuple([(side + size - 1) // size for side in frame.canvas])
        shrink = Map(axis_aligned((size + 0.0,) * 2, (0.0, 0.0)), cells, "area", None, "replicate")
        enlarge = Map(axis_aligned((1 / size,) * 2, (0.0, 0.0)), frame.canvas, "nearest", None, "replicate")
        kept = Keep("continuous tones")
        return [kept, Pixel(_dotted, Layer(kept, [shrink, enlarge]), size, frame.canvas, share)]


def _grey(channels: Value) -> Value:
    return luma(channels) if len(channels) == 3 else mean_of(channels)


def _bayer(xp: Math, size: int) -> Value:
    """Return the pixel's threshold in Bayer's matrix, from 0 to below 1. The lowest bits of x and y weigh most."""
    x, y = (xp.floor(at) for at in xp.position[:2])
    threshold = 0.0
    for place in range(1, size.bit_length()):
        half_x, half_y = xp.floor(x * 0.5), xp.floor(y * 0.5)
        right, down = x - half_x * 2.0, y - half_y * 2.0
        threshold = (abs(right - down) * 2.0 + down) * 0.25**place + threshold
        x, y = half_x, half_y
    return threshold


def _quantising(level_of: Callable[..., Value], grey: bool) -> Formula:
    """Make the formula that takes a value to `floor(level_of(xp, value, top, ...))` of the levels from 0 to `top`."""

    @formula("noise", mixes=grey)
    def quantised(xp: Math, value: Value, top: Value, *parameters: Value) -> Value:
        return clip(xp, xp.floor(level_of(xp, _grey(value) if grey else value, top, *parameters)), 0.0, top) / top

    return quantised


@cache
def _ordered(size: int, grey: bool) -> Formula:
    return _quantising(lambda xp, value, top: value * top + (1.0 - _SLACK) - _bayer(xp, size), grey)


@cache
def _random(grey: bool) -> Formula:
    def level_of(xp: Math, value: Value, top: Value, low: Value, high: Value) -> Value:
        return (value + blend(low, high, uniform(xp, xp.position, shared=grey))) * top + 0.5

    return _quantising(level_of, grey)


@dataclass
class Dithering(ImageOnlyTransform):
    """Reduce the image to a few levels, in a pattern that shows those between.

    Under error diffusion each pixel depends on the one before, so it runs as an opaque function on the host, from 8
    bits. The other two methods are formulas.

    Args:
        method: "error_diffusion" passes each pixel's error on to its neighbours. "ordered" takes thresholds from
            Bayer's matrix. "random" adds noise before it rounds.
        n_colors: The number of levels in a channel, evenly spaced from black to white.
        color_mode: "grayscale" dithers the pixel's grey, and gives that to all channels. "per_channel" dithers each.
        error_diffusion_algorithm: For "error_diffusion": the published weights by which an error is shared out.
        bayer_matrix_size: For "ordered": the side of the pattern, in pixels.
        serpentine: For "error_diffusion": whether every other row runs from right to left.
        noise_range: For "random": the uniform noise, in shares of white.
    """

    method: Literal["random", "ordered", "error_diffusion"] = "error_diffusion"
    n_colors: Annotated[int, integer(2, 256)] = 2
    color_mode: Literal["grayscale", "per_channel"] = "grayscale"
    error_diffusion_algorithm: Literal[
        "floyd_steinberg", "jarvis", "stucki", "atkinson", "burkes", "sierra", "sierra_2row", "sierra_lite"
    ] = "floyd_steinberg"
    bayer_matrix_size: Literal[2, 4, 8, 16] = 4
    serpentine: Flag = False
    noise_range: Annotated[Pair, pair(number(-1, 1))] = (-0.5, 0.5)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        require_range(frame)
        grey = self.color_mode == "grayscale"
        top = self.n_colors - 1.0
        if self.method == "ordered":
            return [Pixel(_ordered(int(self.bayer_matrix_size), grey), top)]
        if self.method == "random":
            return [Pixel(_random(grey), top, *self.noise_range, seed=rng.named("seed", rng.seed()))]
        algorithm = self.error_diffusion_algorithm
        serpentine = self.serpentine

        def diffuse(levels: Array) -> Array:
            planes = list(levels.transpose(2, 0, 1) * (top / 255))
            rounded = [diffused(plane, algorithm, serpentine) for plane in ([_grey(planes)] if grey else planes)]
            return np.broadcast_to(np.stack(rounded, axis=-1).clip(0, top) * (255 / top), levels.shape)

        return [call_on_levels(diffuse, frame.encoding)]
