"""Functions of a voxel's value: lines and powers."""

from collections.abc import Sequence
from typing import Annotated

from ...arguments import dataclass, number, pair
from ...steps import Canvas, Math, Pixel, Steps, Value, clip, formula, line
from .. import reading
from ..fields import Flag, Pair, Probability, Symmetric, fixed
from ..frame import Frame
from ..layers import towards
from ..rng import Rng
from .base import ChannelTransform, are_left_alone, per_channel
from .statistics import GREATEST, LEAST, MEAN, keeping_statistics, measures

Each = Sequence[float | None]
"""A number for each channel, or None for one that is left alone."""
Factors = Annotated[Pair, pair(number(), fixed)]
Exponents = Annotated[Pair, pair(number(0, above=True), fixed)]


def factor_in(rng: Rng, limits: Pair, balanced: bool) -> float:
    """Draw a number within the limits. If `balanced` and they lie around 1, half of the draws are below 1."""
    low, high = limits
    if balanced and low < 1 < high:
        low, high = (low, 1) if rng.random() < 0.5 else (1, high)
    return rng.uniform(low, high)


def scale_steps(factors: Each) -> Steps:
    return [] if are_left_alone(factors) else [Pixel(line, per_channel(factors, 1.0), (0.0,) * len(factors))]


def shift_steps(offsets: Each) -> Steps:
    return [] if are_left_alone(offsets) else [Pixel(line, (1.0,) * len(offsets), per_channel(offsets, 0.0))]


@formula("linear", clamps=False)
def _contrast(xp: Math, value: Value, factor: Value, mean: Value) -> Value:
    """Scale the distance from the mean. In this form a factor of 1 changes no bit."""
    return towards.function(xp, value, mean, 1.0 - factor)


@formula(clamps=False)
def _contrast_within(xp: Math, value: Value, factor: Value, mean: Value, low: Value, high: Value) -> Value:
    return clip(xp, _contrast.function(xp, value, factor, mean), low, high)


def contrast_steps(factors: Each, preserve_range: bool) -> Steps:
    """Scale each value's distance from its channel's mean. `preserve_range` clips to the channel's old extremes."""
    if are_left_alone(factors):
        return []
    curve, statistics = (_contrast_within, (MEAN, LEAST, GREATEST)) if preserve_range else (_contrast, (MEAN,))
    return [*measures(*statistics), Pixel(curve, per_channel(factors, 1.0), *statistics)]


def unit_power(xp: Math, value: Value, exponent: Value) -> Value:
    """`value ** exponent`, for values in 0..1.

    Results stop at e ** -40, since products of smaller ones become denormal, which is slow.
    """
    power = xp.exp(xp.maximum(xp.log(xp.maximum(value, 1e-37)) * exponent, -40.0))
    return xp.where(value > 0.0, power, 0.0)


@formula(clamps=False)
def _gamma(xp: Math, value: Value, exponent: Value, inverted: Value, low: Value, high: Value) -> Value:
    """Raise to a power, with `low` taken as 0 and `high` as 1, or the other way round where `inverted`."""
    start = xp.where(inverted > 0.0, high, low)
    span = xp.where(inverted > 0.0, low - high, high - low)
    share = (value - start) * xp.where(high - low > 1e-30, 1.0 / span, 0.0)
    return xp.where(exponent == 1.0, value, unit_power(xp, share, exponent) * span + start)


def gamma_steps(gammas: Each, inverted: Sequence[bool], retained: Sequence[bool]) -> Steps:
    """Raise each channel to its power. A `retained` channel then gets its mean and standard deviation back."""
    if are_left_alone(gammas):
        return []
    curve = Pixel(_gamma, per_channel(gammas, 1.0), per_channel(inverted, 0.0), LEAST, GREATEST)
    steps = [*measures(LEAST, GREATEST), curve]
    chosen = [retains and gamma is not None for retains, gamma in zip(retained, gammas)]
    return keeping_statistics(steps, per_channel(chosen, 0.0)) if any(chosen) else steps


@dataclass
class ScaleIntensity(ChannelTransform):
    """Multiply by a random factor.

    Args:
        factor: The factor.
        balanced: Draw half of the factors below 1 and half above, as nnU-Net does.
    """

    factor: Factors = (0.75, 1.25)
    balanced: Flag = False
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return scale_steps(
            self._each(rng, frame, "factors", reading.REAL, lambda: factor_in(rng, self.factor, self.balanced))
        )


@dataclass
class ShiftIntensity(ChannelTransform):
    """Add a random offset.

    Args:
        offset: The offset, in the volume's own units.
    """

    offset: Symmetric = (-0.1, 0.1)
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return shift_steps(self._each(rng, frame, "offsets", reading.REAL, lambda: rng.uniform(*self.offset)))


@dataclass
class Contrast3D(ChannelTransform):
    """`out = mean + factor * (in - mean)`, with the mean of the channel's whole volume.

    Args:
        factor: The factor of each value's distance from the mean.
        preserve_range: Clip to the least and the greatest value that the channel had.
        balanced: Draw half of the factors below 1 and half above, as nnU-Net does.
    """

    factor: Factors = (0.75, 1.25)
    preserve_range: Flag = True
    balanced: Flag = False
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        factors = self._each(rng, frame, "factors", reading.REAL, lambda: factor_in(rng, self.factor, self.balanced))
        return contrast_steps(factors, self.preserve_range)


@dataclass
class Gamma3D(ChannelTransform):
    """Raise to a random power, with the channel's least value taken as 0 and its greatest as 1.

    Args:
        gamma: The exponent.
        p_invert: The probability that a channel's greatest value is taken as 0 instead.
        p_retain_stats: The probability that a channel gets its mean and standard deviation back.
        balanced: Draw half of the exponents below 1 and half above, as nnU-Net does.
    """

    gamma: Exponents = (0.7, 1.5)
    p_invert: Probability = 0.0
    p_retain_stats: Probability = 1.0
    balanced: Flag = False
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        gammas = self._each(rng, frame, "gammas", reading.POSITIVE, lambda: factor_in(rng, self.gamma, self.balanced))
        inverted, retained = ([rng.random() < p for _ in gammas] for p in (self.p_invert, self.p_retain_stats))
        return gamma_steps(gammas, rng.named("inverted", inverted), rng.named("retain_stats", retained))
