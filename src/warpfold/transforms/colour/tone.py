"""Curves that treat every channel alike."""

import math
from functools import partial
from typing import Annotated, Any

import numpy as np

from ...arguments import Parser, dataclass, integer, number, pair, sequence
from ...steps import Math, Measure, Pixel, Statistic, Steps, Value, clip, factor_slope, formula, line
from ...steps.scalars import clamped, greater
from .. import reading
from ..fields import Flag, Pair, Probability, Symmetric, UnitRange, fixed, from_one
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng

MEAN = Statistic("mean")


@formula("linear", slope=factor_slope)
def gain(xp: Math, value: Value, factor: Value, offset: Value) -> Value:
    """Return `value * factor + offset`. Unlike `steps.line`, it is clamped to the image's range."""
    return value * factor + offset


@formula("linear", slope=factor_slope)
def gain_about(xp: Math, value: Value, factor: Value, share: Value, level: Value) -> Value:
    """Multiply by `factor`, and add a `share` of `level`, which may be a statistic.

    With a share of `1 - factor`, this scales the contrast about that level.
    """
    return value * factor + share * level


@formula("linear", slope=factor_slope)
def _safe_gain(xp: Math, value: Value, factor: Value, share: Value, level: Value) -> Value:
    """Apply the line nearest to that of `gain_about` that keeps both black and white in range."""
    offset = xp.minimum(xp.where(factor > 0.0, xp.maximum(share * level, 0.0), share * level), 1.0)
    return value * xp.where(factor > 0.0, xp.minimum(factor, 1.0 - offset), xp.maximum(factor, -offset)) + offset


def power_slope(exponent: float) -> float:
    """Estimate the most by which `power` magnifies a difference.

    A root is steepest at black, but only over a few levels. So it counts as the power that undoes it.
    """
    return greater(exponent, 1 / greater(exponent, 1e-6))


def _bezier_slope(low: float | tuple[float, ...], high: float | tuple[float, ...]) -> float:
    """Return the steepest slope of `_bezier`, of those at its two ends and in its middle."""
    points = zip(*(point if isinstance(point, tuple) else (point,) for point in (low, high)))
    return factor_slope(tuple([slope for a, b in points for slope in (3 * a, 3 - 3 * b, 0.75 * (1 + b - a))]))


@formula(clamps=False, slope=power_slope)
def power(xp: Math, value: Value, exponent: Value) -> Value:
    """Raise the value's size to `exponent`, and keep its sign, so that negative values stay finite."""
    size = xp.exp(xp.minimum(xp.log(xp.maximum(abs(value), 1e-37)) * exponent, 88.0))
    return xp.where(value > 0.0, size, xp.where(value < 0.0, -size, value))


@formula(clamps=False, slope=_bezier_slope)
def _bezier(xp: Math, value: Value, low: Value, high: Value) -> Value:
    """Evaluate the cubic Bézier curve with the control points 0, `low`, `high` and 1."""
    t = clip(xp, value)
    return ((low + (high - low) * t) * (3.0 - t * 3.0) + t * t) * t


@formula("stepped", clamps=False)
def invert_from(xp: Math, value: Value, threshold: Value) -> Value:
    return xp.where(value >= threshold, 1.0 - value, value)


@formula("stepped", clamps=False)
def _round_down(xp: Math, value: Value, step: Value) -> Value:
    """Round the value's 8-bit level down to a multiple of `step`."""
    return xp.floor((clip(xp, value) * 255.0 + 0.5) * (1.0 / step)) * (step * (1 / 255))


def _read_heights(channels: int, value: Any) -> tuple[float, ...]:
    return sequence(reading.SHARE, channels)(value)


@dataclass
class RandomBrightnessContrast(ImageOnlyTransform):
    """Change brightness and contrast: `out = in * (1 + contrast) + brightness`.

    Args:
        brightness_limit: What is added, as a share of white.
        contrast_limit: Each value is multiplied by 1 plus this.
        brightness_by_max: If False, the brightness is a share of the image's mean.
        ensure_safe_range: Limit both so that black and white stay within the range, and nothing is clipped.
    """

    brightness_limit: Symmetric = (-0.2, 0.2)
    contrast_limit: Symmetric = (-0.2, 0.2)
    brightness_by_max: Flag = True
    ensure_safe_range: Flag = False
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        factor = rng.named("alpha", 1 + rng.uniform(*self.contrast_limit))
        share = rng.uniform(*self.brightness_limit)
        curve = _safe_gain if self.ensure_safe_range else gain_about
        if self.brightness_by_max:
            span = frame.encoding.span
            share = rng.named("beta", share, lambda share: share * span, lambda beta: reading.REAL(beta) / span)
            return [Pixel(curve, factor, share, 1.0)]
        return [Measure(MEAN), Pixel(curve, factor, rng.named("brightness", share), MEAN)]


@dataclass
class RandomGamma(ImageOnlyTransform):
    """Raise each value to a random power, given in percent: `out = in ** (gamma / 100)`.

    Args:
        gamma_limit: The exponent, in percent. Above 100 it darkens.
    """

    gamma_limit: Annotated[Pair, pair(number(1), from_one)] = (80, 120)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [Pixel(power, rng.named("gamma", rng.uniform(*self.gamma_limit) / 100, read=reading.POSITIVE))]


@dataclass
class RandomToneCurve(ImageOnlyTransform):
    """Apply a Bézier curve from black to white, whose two inner control points lie at random around 1/4 and 3/4.

    Args:
        scale: The standard deviation of the control points, as a share of white.
        per_channel: Whether each channel gets a curve of its own.
    """

    scale: Annotated[float, number(0, 1)] = 0.1
    per_channel: Flag = False
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        low: Any
        high: Any
        read: Parser

        def points() -> list[float]:
            return [clamped(rng.normal(mean, self.scale), 0.0, 1.0) for mean in (0.25, 0.75)]

        if self.per_channel:
            low, high = zip(*(points() for _ in range(frame.channels)))
            read = partial(_read_heights, frame.channels)
        else:
            low, high = points()
            read = reading.SHARE
        return [Pixel(_bezier, rng.named("low_y", low, read=read), rng.named("high_y", high, read=read))]


@dataclass
class InvertImg(ImageOnlyTransform):
    """The negative: `out = white - in`."""

    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [Pixel(line, -1.0, 1.0)]


@dataclass
class Solarize(ImageOnlyTransform):
    """Invert the values that reach a threshold.

    Args:
        threshold_range: The threshold, as a share of white.
    """

    threshold_range: UnitRange = (0.5, 0.5)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        threshold = rng.named("threshold", rng.uniform(*self.threshold_range), read=reading.SHARE)
        span = frame.encoding.span
        if frame.encoding.integer:
            # Half way between two levels, float32's rounding can't put either on the wrong side.
            threshold = (math.ceil(threshold * span) - 0.5) / span
        return [Pixel(invert_from, threshold)]


def _one_or_all(bits: list[int]) -> int | list[int]:
    return bits if len(bits) > 1 else bits[0]


def _read_bits(channels: int, value: Any) -> list[int]:
    return reading.each(integer(0, 8), channels)(value) if np.ndim(value) else [integer(0, 8)(value)]


def _bit_ranges(value: object) -> tuple[int, int] | tuple[tuple[int, int], ...]:
    """Parse `num_bits` into one range, or a tuple of ranges. Two plain numbers are one range."""
    parse = pair(integer(0, 8), fixed)
    if isinstance(value, list | tuple) and (len(value) > 2 or any(isinstance(each, list | tuple) for each in value)):
        return tuple(map(parse, value))
    return parse(value)


@dataclass
class Posterize(ImageOnlyTransform):
    """Keep only the highest bits of each 8-bit level.

    Args:
        num_bits: How many bits are kept, from 0 to 8: a number, a range, or a list of either with one for each channel.
    """

    num_bits: Annotated[Any, _bit_ranges] = 4
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        ranges = self.num_bits if isinstance(self.num_bits[0], tuple) else [self.num_bits]
        if len(ranges) not in (1, frame.channels):
            raise ValueError(f"num_bits has {len(ranges)} ranges, but the image has {frame.channels} channels")
        kept = rng.named(
            "num_bits", [rng.integer(*bits) for bits in ranges], _one_or_all, partial(_read_bits, frame.channels)
        )
        steps = tuple([2.0 ** (8 - bits) for bits in kept])
        return [Pixel(_round_down, steps if len(steps) > 1 else steps[0])]
