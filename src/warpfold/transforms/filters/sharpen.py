"""Filters that bring out edges. They overshoot, so they clamp where the image has a range."""

import math
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, integer, number, pair
from ...steps import Dense, Keep, Layer, Math, Pixel, Sparse, Steps, Value, clip, formula
from .. import reading
from ..fields import NonNegative, Pair, Probability, UnitRange, from_zero
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import blend
from ..rng import Rng
from .blur import sized_gaussian
from .sizes import MOST_TAPS, Sides, Taps, odd_size, read_kernel

Strength = Annotated[Pair, pair(number(0, 1e6))]


@formula("linear")
def _push_away(xp: Math, value: Value, blurred: Value, alpha: Value) -> Value:
    """Add `alpha` times the value's difference from the blurred one."""
    return value + (value - blurred) * alpha


_CUTOFF = number(0, math.pi)


@dataclass
class Sharpen(ImageOnlyTransform):
    """Sharpen edges.

    Args:
        alpha: The strength, as the share of the sharpened image or of the difference from the blur.
        lightness: The weight of the pixel itself beside the Laplacian, under the method "kernel".
        method: "kernel" blends in a 3x3 Laplacian. "gaussian" adds the difference from a Gaussian blur.
        kernel_size: The side of that blur in pixels, raised to an odd number.
        sigma: The standard deviation of that blur, in pixels.
    """

    alpha: UnitRange = (0.2, 0.5)
    lightness: Strength = (0.5, 1.0)
    method: Literal["kernel", "gaussian"] = "kernel"
    kernel_size: Annotated[int, integer(3, MOST_TAPS)] = 5
    sigma: Annotated[float, number(0, above=True)] = 1.0
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        alpha = rng.named("alpha", rng.uniform(*self.alpha))
        if self.method == "gaussian":
            kept = Keep("unsharpened")
            return [kept, Pixel(_push_away, Layer(kept, [sized_gaussian(self.sigma, self.kernel_size | 1)]), alpha)]
        centre = 1 + alpha * (7 + rng.named("lightness", rng.uniform(*self.lightness)))
        edge = (-alpha,) * 3
        kernel = rng.named("sharpening_matrix", (edge, (-alpha, centre, -alpha), edge), np.array)
        return [Sparse.of_rows(*kernel, clamps=frame.encoding.bounded)]


@dataclass
class Emboss(ImageOnlyTransform):
    """Blend in a relief, made from the difference along the diagonal.

    Args:
        alpha: The share of the relief.
        strength: The weight of the neighbours beside the diagonal, which widens the relief.
    """

    alpha: UnitRange = (0.2, 0.5)
    strength: Strength = (0.2, 0.7)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        alpha = rng.named("alpha", rng.uniform(*self.alpha))
        side = alpha * rng.named("strength", rng.uniform(*self.strength))
        kernel = (-alpha - side, -side, 0.0), (-side, 1.0, side), (0.0, side, alpha + side)
        kernel = rng.named("emboss_matrix", kernel, np.array)
        return [Sparse.of_rows(*kernel, clamps=frame.encoding.bounded)]


@formula("stepped")
def _stands_out(xp: Math, value: Value, blurred: Value, threshold: Value) -> Value:
    return xp.where(abs(value - blurred) > threshold, 1.0, 0.0)


@formula("linear")
def _push_away_at(xp: Math, value: Value, blurred: Value, share: Value, alpha: Value, low: Value, high: Value) -> Value:
    """Move the value this `share` of the way to its sharpened one, which is clipped to `low`..`high`."""
    return blend(value, clip(xp, _push_away.function(xp, value, blurred, alpha), low, high), share)


@dataclass
class UnsharpMask(ImageOnlyTransform):
    """Add the difference from a Gaussian blur, near the places where that difference is large.

    Args:
        blur_limit: The side of the blur, in pixels.
        sigma_limit: The standard deviation of the blur, in pixels. 0 means one that suits the side.
        alpha: The factor of the difference.
        threshold: The difference that counts as large, in 8-bit levels.
    """

    blur_limit: Taps = (3, 7)
    sigma_limit: NonNegative = 0.0
    alpha: Annotated[Pair, pair(number(0, 1), from_zero)] = (0.2, 0.5)
    threshold: Annotated[int, integer(0, 255)] = 10
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = odd_size(rng, self.blur_limit)
        sigma = rng.named("sigma", rng.uniform(*self.sigma_limit), read=reading.AMOUNT)
        alpha = rng.named("alpha", rng.uniform(*self.alpha))
        kept = Keep("unsharpened")
        blur = sized_gaussian(sigma, size)
        blurred = Layer(kept, [blur])
        edges = Layer(kept, [Pixel(_stands_out, blurred, self.threshold / 255), blur])
        bounds = (0.0, 1.0) if frame.encoding.bounded else (-math.inf, math.inf)
        return [kept, Pixel(_push_away_at, blurred, edges, alpha, *bounds)]


@lru_cache(maxsize=16)
def _rings(size: int) -> tuple[Array, Array, Array]:
    """Return what all the ringing kernels of a size share.

    That is r cos t, with a row for each distinct radius r and a column for each angle t; then sin(t) ** 2; and then the
    row of each cell's radius.
    """
    squares = (np.arange(size) - size // 2) ** 2
    distinct, cells = np.unique(squares[:, None] + squares, return_inverse=True)
    count = size + 8
    angles = (np.arange(count) + 0.5) * (math.pi / 2 / count)
    return np.outer(np.sqrt(distinct), np.cos(angles)), np.sin(angles) ** 2, cells.reshape(size, size)


@dataclass
class RingingOvershoot(ImageOnlyTransform):
    """Cut off the high frequencies, which leaves ripples beside edges.

    Args:
        blur_limit: The side of the kernel, in pixels.
        cutoff: The highest frequency that is kept, in radians a pixel.
    """

    blur_limit: Sides = (7, 15)
    cutoff: Annotated[Pair, pair(number(0, math.pi))] = (math.pi / 4, math.pi / 2)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        phases, shares, cells = _rings(odd_size(rng, self.blur_limit))
        # J1(x) / x is proportional to the integral of cos(x cos t) sin(t) ** 2. That is periodic in t, so the
        # midpoint rule is exact to rounding once it has more points than the integrand has waves.
        kernel = (np.cos(phases * rng.named("cutoff", rng.uniform(*self.cutoff), read=_CUTOFF)) * shares).sum(axis=1)[
            cells
        ]
        return [Dense(rng.named("kernel", kernel / kernel.sum(), read=read_kernel), clamps=frame.encoding.bounded)]
