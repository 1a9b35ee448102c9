"""Curves that treat every channel alike."""

from dataclasses import dataclass
from typing import Annotated

from ...arguments import number, pair
from ...steps import Math, Measure, Pixel, Statistic, Steps, Value, formula
from ..base import Transform
from ..fields import Flag, Pair, Probability, Symmetric
from ..frame import Frame
from ..rng import Rng

MEAN = Statistic("mean")


@formula("linear")
def gain(xp: Math, value: Value, factor: Value, offset: Value) -> Value:
    return value * factor + offset


@formula("linear")
def gain_about(xp: Math, value: Value, factor: Value, share: Value, level: Value) -> Value:
    return value * factor + share * level


@formula("linear")
def _safe_gain(xp: Math, value: Value, factor: Value, share: Value, level: Value) -> Value:
    """The nearest line that keeps both black and white in range."""
    offset = xp.minimum(xp.where(factor > 0.0, xp.maximum(share * level, 0.0), share * level), 1.0)
    return value * xp.where(factor > 0.0, xp.minimum(factor, 1.0 - offset), xp.maximum(factor, -offset)) + offset


@formula(clamps=False)
def power(xp: Math, value: Value, exponent: Value) -> Value:
    """Odd about 0, so that negative values stay finite."""
    size = xp.exp(xp.minimum(xp.log(xp.maximum(abs(value), 1e-37)) * exponent, 88.0))
    return xp.where(value > 0.0, size, xp.where(value < 0.0, -size, value))


@dataclass
class RandomBrightnessContrast(Transform):
    """`out = in * (1 + contrast) + brightness`, with brightness a share of white, or of the image's mean."""

    brightness_limit: Symmetric = (-0.2, 0.2)
    contrast_limit: Symmetric = (-0.2, 0.2)
    brightness_by_max: Flag = True
    ensure_safe_range: Flag = False
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        factor, share = 1 + rng.uniform(*self.contrast_limit), rng.uniform(*self.brightness_limit)
        line = _safe_gain if self.ensure_safe_range else gain_about
        if self.brightness_by_max:
            return [Pixel(line, factor, share, 1.0)]
        return [Measure(MEAN), Pixel(line, factor, share, MEAN)]


@dataclass
class RandomGamma(Transform):
    """Raise each value to a random power, given in percent: `out = in ** (gamma / 100)`."""

    gamma_limit: Annotated[Pair, pair(number(1), lambda limit: (1, limit))] = (80, 120)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [Pixel(power, rng.uniform(*self.gamma_limit) / 100)]
