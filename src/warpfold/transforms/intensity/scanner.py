"""What a poorer scan would show: noise, blur, coarse voxels and an uneven field."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, Literal

from ...arguments import dataclass, integer, number, pair, sequence
from ...steps import Canvas, Filter, Formula, Math, Pixel, Resampled, Steps, Value, formula
from ...steps.noise import normal
from ...steps.scalars import greater
from .. import reading
from ..fields import Flag, NonNegative, Pair, Probability, Symmetric, fixed
from ..filters.blur import gaussian
from ..frame import Frame
from ..rng import Rng
from .base import ChannelTransform, IntensityTransform, are_left_alone, channel_by_channel, per_channel

Axes = Annotated[tuple[int, ...] | Any, sequence(integer(0, 2))]
"""Axes in the order of the array, of which 0 is the depth."""
Scales = Annotated[Pair, pair(number(0, 1, above=True), fixed)]
Sigmas = Annotated[Pair, pair(number(0, 100), fixed)]
Order = Annotated[int, integer(0, 6)]
EachAxis = Sequence[Sequence[float] | None]
"""For each channel: numbers for x, y and z, or None if it is left alone."""

SIGMAS = reading.each(number(0, 100), 3)
SCALES = reading.each(reading.SHARE, 3)
_MEAN_AND_STD = sequence(reading.REAL, 2)
MOST_ROWS = 9
"""A separable filter reads each row around a voxel. With more than these, the depth is cheaper in a pass of its own."""


@formula("noise", clamps=False)
def _noise(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    return value + (normal(xp, xp.position) * std + mean)


def noise_steps(means: Sequence[float | None], stds: Sequence[float | None], seed: int) -> Steps:
    """Add normal noise, with a mean and a standard deviation for each channel. None leaves a channel alone."""
    return [] if are_left_alone(stds) else [Pixel(_noise, per_channel(means, 0.0), per_channel(stds, 0.0), seed=seed)]


def separable(x: tuple[float, ...], y: tuple[float, ...], z: tuple[float, ...], border: str = "reflect_101") -> Steps:
    """The filters that apply these weights along each axis. There are none if each axis has one weight."""
    if len(y) * len(z) > MOST_ROWS and min(len(y), len(z)) > 1:
        return [Filter([(1.0,), (1.0,), z], border), Filter([x, y, (1.0,)], border)]
    return [Filter([x, y, z], border)] if len(x + y + z) > 3 else []


def blur_steps(sigmas: EachAxis) -> Steps:
    """Blur each channel with a Gaussian, whose sigmas are in voxels."""

    def blur(each_axis: Sequence[float]) -> Steps:
        x, y, z = (gaussian(sigma, math.floor(3 * sigma + 0.25)) for sigma in each_axis)
        return separable(x, y, z)

    return _on_channels(sigmas, blur)


def low_resolution_steps(scales: EachAxis, canvas: Canvas, kernel: str = "nearest") -> Steps:
    """Shrink each channel by its scales with `kernel`, and enlarge it again linearly."""

    def coarsen(each_axis: Sequence[float]) -> Steps:
        counts = tuple([greater(1, round(side * scale)) for side, scale in zip(canvas, each_axis)])
        return [] if counts == canvas else [Resampled(counts, kernel)]

    return _on_channels(scales, coarsen)


def _on_channels(numbers: EachAxis, steps_of: Callable[[Sequence[float]], Steps]) -> Steps:
    """Give each channel the steps for its numbers. If all have the same numbers, they go through them together."""
    if numbers[0] and all(each_axis == numbers[0] for each_axis in numbers):
        return steps_of(numbers[0])
    return channel_by_channel([steps_of(each_axis) if each_axis else None for each_axis in numbers])


def _for_axes(rng: Rng, limits: Pair, axes: Sequence[int], per_axis: bool, neutral: float) -> list[float]:
    """Draw numbers for x, y and z. An axis that is not among `axes`, of which 0 is the depth, gets `neutral`."""
    drawn = [rng.uniform(*limits) for _ in range(3)] if per_axis else [rng.uniform(*limits)] * 3
    return [drawn[axis] if axis in axes else neutral for axis in (2, 1, 0)]


def terms(order: int) -> int:
    """The number of coefficients in a polynomial of this degree in three variables."""
    return math.comb(order + 3, 3)


@cache
def _bias(order: int) -> Formula:
    """The formula that multiplies by the exponential of a polynomial of this degree in the position."""

    def polynomial(coordinates: Sequence[Value], degree: int, coefficients: Iterator[Value]) -> Value:
        """Horner's rule in the first coordinate. The coefficients come lowest powers first."""
        if not coordinates:
            return next(coefficients)
        parts = [polynomial(coordinates[1:], degree - power, coefficients) for power in range(degree + 1)]
        total = parts.pop()
        for part in reversed(parts):
            total = total * coordinates[0] + part
        return total

    @formula(mixes=True, clamps=False, positional=True)
    def biased(xp: Math, channels: Value, coefficients: Value, centre: Value, scale: Value) -> Value:
        coordinates = [(at - middle) * factor for at, middle, factor in zip(xp.position, centre, scale)]
        field = xp.exp(polynomial(coordinates[::-1], order, iter(coefficients)))
        return [value * field for value in channels]

    return biased


def bias_steps(coefficients: Sequence[float], order: int, canvas: Canvas) -> Steps:
    """Multiply by `exp(P)`, where P is a polynomial in coordinates that run from -1 to 1.

    The coefficients are in TorchIO's order: the power of the array's first axis changes slowest.
    """
    centre, scale = zip(*[(side / 2, 2 / (side - 1) if side > 1 else 0.0) for side in canvas])
    return [Pixel(_bias(order), tuple(coefficients), centre, scale)]


@dataclass
class GaussNoise3D(ChannelTransform):
    """Add normal noise to each voxel.

    Args:
        std: The standard deviation, in the volume's own units.
        mean: The mean, in the volume's own units.
    """

    std: NonNegative = (0.0, 0.1)
    mean: Symmetric = (0.0, 0.0)
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        drawn = self._each(
            rng, frame, "means_and_stds", _MEAN_AND_STD, lambda: (rng.uniform(*self.mean), rng.uniform(*self.std))
        )
        means, stds = zip(*[mean_and_std or (None, None) for mean_and_std in drawn])
        return noise_steps(means, stds, rng.seed())


@dataclass
class GaussianBlur3D(ChannelTransform):
    """Blur a volume with a Gaussian.

    Args:
        sigma: The standard deviation, in voxels.
        axes: The axes to blur along, of which 0 is the depth.
        per_axis: Whether each axis gets a sigma of its own.
    """

    sigma: Sigmas = (0.5, 1.0)
    axes: Axes = (0, 1, 2)
    per_axis: Flag = True
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return blur_steps(
            self._each(rng, frame, "sigmas", SIGMAS, lambda: _for_axes(rng, self.sigma, self.axes, self.per_axis, 0.0))
        )


@dataclass
class SimulateLowResolution(ChannelTransform):
    """Shrink a volume, and enlarge it again linearly. Labels keep their resolution.

    Args:
        scale: The factor by which an axis shrinks.
        axes: The axes that shrink, of which 0 is the depth.
        per_axis: Whether each axis gets a factor of its own.
        downscale: The interpolation that shrinks it.
    """

    scale: Scales = (0.5, 1.0)
    axes: Axes = (0, 1, 2)
    per_axis: Flag = False
    downscale: Literal["nearest", "linear"] = "nearest"
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        scales = self._each(
            rng, frame, "scales", SCALES, lambda: _for_axes(rng, self.scale, self.axes, self.per_axis, 1.0)
        )
        return low_resolution_steps(scales, canvas, self.downscale)


@dataclass
class BiasField(IntensityTransform):
    """Multiply by `exp(P)`, where P is a random polynomial in coordinates that run from -1 to 1.

    Args:
        coefficients: The value of each coefficient of the polynomial.
        order: The degree of the polynomial.
    """

    coefficients: Symmetric = (-0.5, 0.5)
    order: Order = 3
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        drawn = [rng.uniform(*self.coefficients) for _ in range(terms(self.order))]
        return bias_steps(rng.named("coefficients", drawn), self.order, canvas)
