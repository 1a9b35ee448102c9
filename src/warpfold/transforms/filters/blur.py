"""Blurs that treat every direction alike."""

from functools import lru_cache, reduce
from operator import add
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, number, pair
from ...steps import Box, Filter, Median, Shaped, Steps
from ...steps.scalars import exp, lesser
from .. import reading
from ..fields import IntegerPair, NonNegative, Pair, Probability, from_one, from_zero
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..nan import restoring_nan
from ..rng import Rng
from .sizes import LARGEST_SIDE, MOST_TAPS, SIGMA, Sides, Taps, odd_size

_BELLS = {3: (1, 2, 1), 5: (1, 4, 6, 4, 1), 7: (2, 7, 14, 18, 14, 7, 2), 9: (4, 13, 30, 51, 60, 51, 30, 13, 4)}
"""OpenCV's fixed weights for small Gaussian kernels, by size."""


def gaussian(sigma: float, radius: int) -> tuple[float, ...]:
    """Return the `2 * radius + 1` weights of a Gaussian, which sum to 1. A `sigma` of 0 gives a single weight.

    No weight is so small that products with it become denormal, which is slow.
    """
    half = [exp(-0.5 * lesser(tap / sigma, 8.0) ** 2) for tap in range(1, radius + 1)] if sigma else []
    centre = 1 / (1 + 2 * reduce(add, half, 0.0))  # `sum` rounds differently from Python 3.12 on
    half = [weight * centre for weight in half]
    return (*reversed(half), centre, *half)


def sized_gaussian(sigma: float, size: int) -> Filter:
    """Return OpenCV's Gaussian filter of this size, for which a `sigma` of 0 means one that suits the size."""
    if sigma or size not in _BELLS:
        return Filter([gaussian(sigma or 0.15 * size + 0.35, size // 2)] * 2)
    total = sum(_BELLS[size])
    return Filter([tuple(weight / total for weight in _BELLS[size])] * 2)


_RADIUS = integer(1, LARGEST_SIDE)


def _read_weights(value: Any) -> tuple[float, ...]:
    weights = reading.array((-1,), 0, 1)(value)
    if not len(weights) % 2 or len(weights) > MOST_TAPS or abs(weights.sum() - 1) > 1e-3:
        raise ValueError(f"expected an odd number of up to {MOST_TAPS} weights that add up to 1")
    return tuple((weights / weights.sum()).tolist())


@dataclass
class Blur(ImageOnlyTransform):
    """Average the square around each pixel.

    Args:
        blur_limit: The side of the square, in pixels.
    """

    blur_limit: Taps = (3, 7)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [Box((odd_size(rng, self.blur_limit, "kernel", MOST_TAPS),) * 2)]


@dataclass
class GaussianBlur(ImageOnlyTransform):
    """Blur with a Gaussian.

    Args:
        blur_limit: The side of the kernel in pixels, raised to an odd number. With 0 it reaches 3.5 sigma each way.
        sigma_limit: The standard deviation, in pixels.
    """

    blur_limit: Annotated[IntegerPair, pair(integer(0, MOST_TAPS), from_zero)] = 0
    sigma_limit: Annotated[Pair, pair(number(0, MOST_TAPS // 7), from_zero)] = (0.5, 3.0)
    p: Probability = 0.5

    def _has_only_old_meaning(self) -> bool:
        """With a size and a sigma of 0, 2.0.8 does not blur at all."""
        return self.blur_limit[1] > 0 == self.sigma_limit[1]

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        sigma = rng.named("sigma", rng.uniform(*self.sigma_limit), read=SIGMA)
        taps = rng.named("ksize", rng.integer(*self.blur_limit), read=reading.index(MOST_TAPS + 1))
        weights = rng.named("kernel", gaussian(sigma, taps // 2 if taps else int(sigma * 3.5)), np.array, _read_weights)
        return [Filter([weights] * len(frame.canvas))] if len(weights) > 1 else []


@dataclass
class MedianBlur(ImageOnlyTransform):
    """Take the median of the square around each pixel.

    Args:
        blur_limit: The side of the square, in pixels.
    """

    blur_limit: Sides = (3, 7)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return restoring_nan([Median((odd_size(rng, self.blur_limit, "kernel"),) * 2)], frame)


@lru_cache(maxsize=64)
def _disc(radius: int) -> NDArray[np.bool_]:
    squares = np.arange(-radius, radius + 1) ** 2
    return squares[:, None] + squares <= radius**2


@dataclass
class Defocus(ImageOnlyTransform):
    """Average a disc around each pixel, as a lens out of focus does.

    Args:
        radius: The disc's radius, in pixels.
        alias_blur: The standard deviation of the Gaussian that softens the disc's edge, in pixels.
    """

    radius: Annotated[IntegerPair, pair(integer(1, LARGEST_SIDE), from_one)] = (3, 10)
    alias_blur: NonNegative = (0.1, 0.5)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        radius = rng.named("radius", rng.integer(*self.radius), read=_RADIUS)
        sigma = rng.named("alias_blur", rng.uniform(*self.alias_blur), read=reading.AMOUNT)
        disc = Shaped(_disc(radius), "mean", "reflect_101")
        # Below this sigma, a neighbour's weight is under 1/500.
        return [disc] if 0 < sigma < 0.28 else [disc, sized_gaussian(sigma, 3 if radius <= 8 else 5)]
