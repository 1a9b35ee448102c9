"""Normal noise, for each pixel or on a coarser lattice."""

import itertools
from typing import Annotated

from ...arguments import dataclass, number, pair
from ...steps import Formula, Math, Pixel, Steps, Value, formula
from ...steps.noise import normal
from ..fields import Flag, Pair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng


def _coarse_normal(xp: Math, density: Value, shared: bool) -> Value:
    """Interpolate linearly between normal numbers on a lattice that has `density` points to a pixel."""
    points = [position * density - 0.5 for position in xp.position]
    total = 0.0
    for corner in itertools.product((0.0, 1.0), repeat=len(points)):
        cell = [xp.floor(point) + far for point, far in zip(points, corner)]
        value = normal(xp, cell, shared)
        for point, node in zip(points, cell):
            value = value * (1.0 - abs(point - node))
        total = value + total
    return total


def _gaussian_noise(shared: bool, coarse: bool) -> Formula:
    @formula("noise")
    def add_noise(xp: Math, value: Value, mean: Value, std: Value, density: Value) -> Value:
        return value + mean + std * (_coarse_normal(xp, density, shared) if coarse else normal(xp, xp.position, shared))

    return add_noise


_GAUSSIAN_NOISE = {kind: _gaussian_noise(*kind) for kind in itertools.product((False, True), repeat=2)}


@dataclass
class GaussNoise(ImageOnlyTransform):
    """Add normal noise.

    Args:
        std_range: The standard deviation, as a share of white.
        mean_range: The mean, as a share of white.
        per_channel: Whether each channel gets noise of its own.
        noise_scale_factor: Below 1, the noise is drawn at this share of the resolution and enlarged.
    """

    std_range: UnitRange = (0.2, 0.44)
    mean_range: Annotated[Pair, pair(number(-1, 1))] = (0.0, 0.0)
    per_channel: Flag = True
    noise_scale_factor: Annotated[float, number(0, 1, above=True)] = 1
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        add = _GAUSSIAN_NOISE[not self.per_channel, self.noise_scale_factor < 1]
        mean = rng.named("mean", rng.uniform(*self.mean_range))
        std = rng.named("std", rng.uniform(*self.std_range))
        return [Pixel(add, mean, std, self.noise_scale_factor, seed=rng.seed())]
