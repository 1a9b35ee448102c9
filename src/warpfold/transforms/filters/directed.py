"""Blurs with a direction."""

import math
from functools import lru_cache
from typing import Annotated

import numpy as np

from ...arguments import dataclass, number, pair
from ...steps import Dense, Sparse, Steps, scalars
from .. import reading
from ..fields import Flag, IntegerPair, NonNegative, Pair, Probability, Symmetric
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .sizes import Sides, odd_size, odd_sizes, read_average

_DIRECTION = number(-1, 1)


@dataclass
class MotionBlur(ImageOnlyTransform):
    """Average along a line through each pixel.

    Args:
        blur_limit: The side of the square that holds the line, in pixels.
        allow_shifted: Move the line off the pixel, by up to a quarter of the side.
        angle_range: The line's angle, in degrees.
        direction_range: Above 0 it shortens the line behind the pixel, and below 0 ahead of it.
    """

    blur_limit: Annotated[IntegerPair, odd_sizes(1023)] = (3, 7)
    allow_shifted: Flag = True
    angle_range: Annotated[Pair, pair(number(0, 360))] = (0, 360)
    direction_range: Annotated[Pair, pair(number(-1, 1))] = (-1.0, 1.0)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = odd_size(rng, self.blur_limit)
        angle = rng.named("angle", rng.uniform(*self.angle_range)) * scalars.DEGREE
        direction = rng.named("direction", rng.uniform(*self.direction_range), read=_DIRECTION)
        radius = size // 2
        last = size - 1
        slack = radius / 2 if self.allow_shifted else 0.0
        right, down = rng.named("shift", (rng.uniform(-slack, slack), rng.uniform(-slack, slack)))
        x, y = radius + right, radius + down
        start = radius * (scalars.greater(direction, 0) - 1)
        step = radius * (2 - abs(direction)) / last
        cos = scalars.cos(angle)
        sin = scalars.sin(angle)
        distances = [start + step * point for point in range(size)]
        xs = [scalars.clamped(round(x + cos * along), 0, last) for along in distances]
        ys = [scalars.clamped(round(y + sin * along), 0, last) for along in distances]
        # A cell counts once, however many of the points fall into it.
        moves = [abs(xs[at] - xs[at - 1]) + abs(ys[at] - ys[at - 1]) for at in range(1, size)]
        fresh = [1, *(scalars.lesser(move, 1) for move in moves)]
        count = sum(fresh)
        taps = list(zip(xs, ys, [is_fresh / count for is_fresh in fresh]))
        if rng.names:
            drawn = np.zeros((size, size))
            np.add.at(drawn, (ys, xs), [weight for *_, weight in taps])
            if (kernel := rng.named("kernel", drawn, read=read_average)) is not drawn:
                return [Dense(kernel, averages=True)]
        return [Sparse((size, size), taps, averages=True)]


@lru_cache(maxsize=16)
def _products(size: int) -> Array:
    """Return x * x, x * y and y * y for each cell of a kernel, where x and y are offsets from its centre."""
    y, x = np.indices((size, size), float) - size // 2
    return np.stack([x * x, x * y, y * y], axis=-1)


@dataclass
class AdvancedBlur(ImageOnlyTransform):
    """Blur with a generalised Gaussian that is stretched, turned and made noisy.

    Its weights are exp(-d ** (2 beta) / 2) at a distance of d sigmas.

    Args:
        blur_limit: The side of the kernel, in pixels.
        sigma_x_limit: Sigma along the kernel's own x axis, in pixels.
        sigma_y_limit: Sigma along the kernel's own y axis, in pixels.
        rotate_limit: The angle by which the kernel is turned, in degrees.
        beta_limit: Beta, which is as likely to be below 1 as above. The range must have 1 inside it.
        noise_limit: The random factor of each weight.
    """

    blur_limit: Sides = (3, 7)
    sigma_x_limit: NonNegative = (0.2, 1.0)
    sigma_y_limit: NonNegative = (0.2, 1.0)
    rotate_limit: Symmetric = (-90, 90)
    beta_limit: NonNegative = (0.5, 8.0)
    noise_limit: NonNegative = (0.9, 1.1)
    p: Probability = 0.5

    def _check(self) -> None:
        if not self.beta_limit[0] < 1 < self.beta_limit[1]:
            raise ValueError(f"beta_limit: {self.beta_limit} must have 1 inside it")
        if not self.noise_limit[1]:
            raise ValueError("noise_limit: multiplies the weights, so it can't be only 0")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = odd_size(rng, self.blur_limit)
        a = max(rng.named("sigma_x", rng.uniform(*self.sigma_x_limit)), 1e-3) ** -2
        b = max(rng.named("sigma_y", rng.uniform(*self.sigma_y_limit)), 1e-3) ** -2
        angle = math.radians(rng.named("angle", rng.uniform(*self.rotate_limit)))
        beta = rng.uniform(self.beta_limit[0], 1) if rng.random() < 0.5 else rng.uniform(1, self.beta_limit[1])
        beta = rng.named("beta", beta, read=reading.AMOUNT)
        cos, sin = math.cos(angle), math.sin(angle)
        squares = abs(_products(size) @ (a * cos**2 + b * sin**2, 2 * (a - b) * cos * sin, a * sin**2 + b * cos**2))
        # Weights under e ** -10 of the centre's are dropped, since zeros cost nothing.
        seen = squares < 20 ** (1 / max(beta, 0.01))
        weights = np.exp(-0.5 * squares[seen] ** beta)
        weights *= [rng.uniform(*self.noise_limit) for _ in range(len(weights))]
        kernel = np.zeros((size, size))
        kernel[seen] = weights / weights.sum()
        return [Dense(rng.named("kernel", kernel, read=read_average), averages=True)]
