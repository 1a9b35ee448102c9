"""Functions of a voxel's value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from ...arguments import number
from ...steps import Bins, Canvas, Formula, Histogram, Math, Pixel, Steps, Survey, Table, Value, clip, formula
from ...steps.parameters import LEVELS
from ..fields import Flag, Probability, Symmetric
from ..frame import Array
from ..intensity.curves import Exponents, Factors, contrast_steps, gamma_steps, scale_steps
from ..intensity.normalising import window_steps
from ..intensity.scanner import Order, bias_steps, noise_steps, terms
from ..intensity.statistics import GREATEST, LEAST, MEAN, STD, measures, over
from ..rng import Rng
from .base import Gated, Known, Mixing, Retaining, Span, spanning

_FINE = 1 << 16
"""Quantiles are found to within one of so many steps of the range."""


def _of_share(function: Callable[[Math, Value], Value]) -> Formula:
    @formula(clamps=False)
    def curve(xp: Math, value: Value, low: Value, high: Value) -> Value:
        return function(xp, xp.maximum((value - low) * (1.0 / (high - low + 1e-5)), 0.0))

    return curve


@dataclass(kw_only=True)
class _Function(Retaining):
    _formula: ClassVar[Formula]

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return [*measures(LEAST, GREATEST), Pixel(self._formula, LEAST, GREATEST)]


@dataclass(kw_only=True)
class RandomLog1pGPU(_Function):
    """`log(1 + u)`, where u runs from 0 at the least value to 1 at the greatest."""

    _formula = _of_share(lambda xp, u: xp.log(u + 1.0))


@dataclass(kw_only=True)
class RandomSqrtGPU(_Function):
    """`sqrt(u)`, where u runs from 0 at the least value to 1 at the greatest."""

    _formula = _of_share(lambda xp, u: xp.sqrt(u))


@dataclass(kw_only=True)
class RandomSinGPU(_Function):
    """`sin(u)`, where u runs from 0 at the least value to 1 at the greatest."""

    _formula = _of_share(lambda xp, u: xp.sin(u))


@dataclass(kw_only=True)
class RandomExpGPU(_Function):
    """`exp(u)`, where u runs from 0 at the least value to 1 at the greatest."""

    _formula = _of_share(lambda xp, u: xp.exp(u))


@dataclass(kw_only=True)
class RandomSigmoidGPU(_Function):
    """`1 / (1 + exp(-u))`, where u runs from 0 at the least value to 1 at the greatest."""

    _formula = _of_share(lambda xp, u: 1.0 / (xp.exp(-u) + 1.0))


@formula("linear", clamps=False)
def _mirrored(xp: Math, value: Value, about: Value, factor: Value, share: Value) -> Value:
    return (about * factor - value) * (1.0 - share) + value * share


@dataclass(kw_only=True)
class RandomInverseGPU(Mixing):
    """`max - in`, or with `retain_stats` `2 * mean - in`. Any mixing comes after that."""

    def _finished(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        about, factor = (MEAN, 2.0) if self.retain_stats else (GREATEST, 1.0)
        return [*measures(about), Pixel(_mirrored, about, factor, own.random() * (own.random() < self.mix_prob))]


@formula("stepped", clamps=False)
def _bin(xp: Math, value: Value, low: Value, density: Value, last: Value, unit: Value) -> Value:
    return clip(xp, xp.floor((value - low) * density), 0.0, last) * unit


@formula("stepped", clamps=False)
def _by_bin(xp: Math, value: Value, low: Value, density: Value, table: Any) -> Value:
    return table[(value - low) * density]


def _equalised(known: Span) -> Steps:
    low, span = known.low, known.high - known.low

    def looked_up(counts: Array) -> Steps:
        above = counts.ravel().cumsum() - counts.flat[0]
        return [Pixel(_by_bin, low, LEVELS / span, Table(low + span * above / max(above[-1], 1)))]

    if not span > 0:
        return []
    return [Survey([Histogram()], looked_up, [Pixel(_bin, low, LEVELS / span, LEVELS - 1.0, 1 / (LEVELS - 1))])]


@dataclass(kw_only=True)
class RandomHistogramEqualizationGPU(Mixing):
    """Flatten the histogram of 256 bins between the least and the greatest value."""

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return spanning(_equalised)


def with_quantiles(known: Known | Span, shares: tuple[float, float], then: Callable[[float, float], Steps]) -> Steps:
    low, step = known.low, (known.high - known.low) / _FINE

    def found(rows: Array) -> Steps:
        totals = rows[:, 0].cumsum()
        ranks = np.multiply(shares, totals[-1] - 1)
        below, above = (np.searchsorted(totals, rank, "right") for rank in (np.floor(ranks), np.ceil(ranks)))
        return then(*(low + step * (below + (above - below) * (ranks % 1) + shares)).tolist())

    return (
        [Survey([Bins(_FINE)], found, [Pixel(_bin, low, 1 / step, _FINE - 1.0, 1.0)])] if step > 0 else then(low, low)
    )


@dataclass(kw_only=True)
class RandomClampGPU(Retaining):
    """Clip a random share of the voxels at each end, of up to `max_clamp_amount`."""

    max_clamp_amount: Probability = 0.0

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        shares = rng.random() * self.max_clamp_amount, 1 - rng.random() * self.max_clamp_amount
        return spanning(lambda known: with_quantiles(known, shares, lambda *limits: window_steps(1.0, 0.0, limits)))


@dataclass(kw_only=True)
class RandomGaussianNoiseGPU(Gated):
    """Add `mean`, and normal noise whose deviation is drawn from 0 to `std`."""

    mean: Annotated[float, number()] = 0.0
    std: Annotated[float, number(0)] = 1.0

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return noise_steps([self.mean], [rng.random() * self.std], own.seed())


@dataclass(kw_only=True)
class RandomBrightnessGPU(Gated):
    """Multiply by a random factor."""

    brightness_range: Factors = (0.5, 1.5)

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return scale_steps([rng.uniform(*self.brightness_range)])


@dataclass(kw_only=True)
class RandomContrastGPU(Retaining):
    """`mean + factor * (in - mean)`."""

    contrast_range: Factors = (0.75, 1.25)

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return contrast_steps([rng.uniform(*self.contrast_range)], False)


@dataclass(kw_only=True)
class RandomGammaGPU(Retaining):
    """Raise to a random power, with the least value taken as 0 and the greatest as 1."""

    gamma_range: Exponents = (0.7, 1.5)

    _inverts = False

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return gamma_steps([rng.uniform(*self.gamma_range)], [self._inverts], [False])


@dataclass(kw_only=True)
class RandomInvGammaGPU(RandomGammaGPU):
    """Raise to a random power, with the greatest value taken as 0 and the least as 1."""

    _inverts = True


@dataclass(kw_only=True)
class RandomBiasFieldGPU(Retaining):
    """Multiply by `exp(P)`, or with `invert` divide, where P is a random polynomial of the position."""

    coefficients: Symmetric = (-0.5, 0.5)
    order: Order = 3
    invert: Flag = False

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        drawn = [rng.uniform(*self.coefficients) * (-1 if self.invert else 1) for _ in range(terms(self.order))]
        return bias_steps(drawn, self.order, canvas)


@formula("linear", clamps=False)
def _scored(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    factor = over(xp, 1.0, std, mean)
    return xp.where(factor > 0.0, (value - mean) * factor, value)


@dataclass(kw_only=True)
class ZscoreNormalizationGPU(Gated):
    """`(in - mean) / std`. A constant volume stays as it is."""

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return [*measures(MEAN, STD), Pixel(_scored, MEAN, STD)]
