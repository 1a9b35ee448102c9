"""Blurs."""

import math
from dataclasses import dataclass
from typing import Annotated

from ...arguments import integer, number, pair
from ...steps import Filter, Steps
from ..base import Transform
from ..fields import IntegerPair, Pair, Probability, from_zero
from ..frame import Frame
from ..rng import Rng

MOST_TAPS = 8191


def gaussian(sigma: float, radius: int) -> tuple[float, ...]:
    """Normalised weights. None is so small that products with it become denormal, which is slow."""
    half = [math.exp(-0.5 * min(tap / sigma, 8.0) ** 2) for tap in range(1, radius + 1)] if sigma else []
    centre = 1 / (1 + 2 * sum(half))
    half = [weight * centre for weight in half]
    return (*reversed(half), centre, *half)


@dataclass
class GaussianBlur(Transform):
    """Blur with a Gaussian. `blur_limit` is its size in taps, raised to odd; 0 reaches to 3.5 sigma."""

    blur_limit: Annotated[IntegerPair, pair(integer(0, MOST_TAPS), from_zero)] = 0
    sigma_limit: Annotated[Pair, pair(number(0, MOST_TAPS // 7), from_zero)] = (0.5, 3.0)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        sigma, taps = rng.uniform(*self.sigma_limit), rng.integer(*self.blur_limit)
        weights = gaussian(sigma, taps // 2 if taps else int(sigma * 3.5))
        return [Filter([weights] * len(frame.canvas))] if len(weights) > 1 else []
