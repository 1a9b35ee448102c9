"""Functions of a voxel's value."""

from collections.abc import Callable
from typing import Annotated, ClassVar

from ...arguments import dataclass, number, sequence
from ...steps import (
    Canvas,
    Computed,
    Formula,
    Histogram,
    Math,
    Measure,
    Pixel,
    Steps,
    TableMath,
    Tabulate,
    Value,
    clip,
    formula,
)
from ...steps.parameters import LEVELS
from ...steps.tables import sum_where
from .. import reading
from ..fields import Flag, Probability, Symmetric
from ..frame import Frame
from ..intensity.curves import Exponents, Factors, contrast_steps, gamma_steps, scale_steps
from ..intensity.scanner import Order, bias_steps, noise_steps, terms
from ..intensity.statistics import GREATEST, LEAST, MEAN, STD, measures
from ..layers import towards
from ..rng import Rng
from ..z_scores import over_std, z_score
from .base import Gated, Mixing, Retaining
from .quantiles import QUANTILES, bin_of, finding_quantiles

_RANKS = Computed("ranks")


def _of_share(function: Callable[[Math, Value], Value]) -> Formula:
    """The formula that applies a function to each value's share of the range from `low` to `high`."""

    @formula(clamps=False)
    def curve(xp: Math, value: Value, low: Value, high: Value) -> Value:
        return function(xp, xp.maximum((value - low) * (1.0 / (high - low + 1e-5)), 0.0))

    return curve


_SHARES = sequence(reading.SHARE, 2)


@dataclass(kw_only=True)
class _Function(Retaining):
    _formula: ClassVar[Formula]

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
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
    """Subtract the value from `about * factor`, and blend this share of the original back in."""
    return towards.function(xp, about * factor - value, value, share)


@dataclass(kw_only=True)
class RandomInverseGPU(Mixing):
    """`max - in`, or with `retain_stats` `2 * mean - in`. Any mixing comes after that."""

    def _finished(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        about, factor = (MEAN, 2.0) if self.retain_stats else (GREATEST, 1.0)
        share = rng.named("mix_share", sample_rng.random() * (sample_rng.random() < self.mix_prob))
        return [*measures(about), Pixel(_mirrored, about, factor, share)]


@formula("stepped", clamps=False, aside=True)
def _level(xp: Math, value: Value, low: Value, high: Value) -> Value:
    """The value's bin among 256 from `low` to `high`, scaled to 0..1 for a Histogram."""
    return bin_of(xp, value, low, high, LEVELS) * (1 / (LEVELS - 1))


def _ranks(xp: TableMath, counts: Value) -> Value:
    """For each level, the share of the voxels that are at or below it. Those of the first level don't count."""
    totals, total = xp.accumulate(counts)
    first = sum_where(xp, xp.level == 0.0, counts)
    return (totals - first) / xp.maximum(total - first, 1.0)


@formula("stepped", clamps=False)
def _equalised(xp: Math, value: Value, low: Value, high: Value, ranks: Value) -> Value:
    return low + (high - low) * ranks[bin_of(xp, value, low, high, LEVELS)]


@dataclass(kw_only=True)
class RandomHistogramEqualizationGPU(Mixing):
    """Flatten the histogram of 256 bins between the least and the greatest value."""

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        counting = Pixel(_level, LEAST, GREATEST), Measure(Histogram()), Tabulate(_RANKS, _ranks, Histogram())
        return [*measures(LEAST, GREATEST), *counting, Pixel(_equalised, LEAST, GREATEST, _RANKS)]


@formula(clamps=False)
def _clamped(xp: Math, value: Value, limits: Value) -> Value:
    return clip(xp, value, limits[0.0], limits[1.0])


@dataclass(kw_only=True)
class RandomClampGPU(Retaining):
    """Clip a random share of the voxels at each end of the range.

    Args:
        max_clamp_amount: The largest share that is clipped at each end.
    """

    max_clamp_amount: Probability = 0.0

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        shares = rng.random() * self.max_clamp_amount, 1 - rng.random() * self.max_clamp_amount
        shares = rng.named("quantiles", shares, read=_SHARES)
        return [*finding_quantiles(shares), Pixel(_clamped, QUANTILES)]


@dataclass(kw_only=True)
class RandomGaussianNoiseGPU(Gated):
    """Add normal noise to each voxel.

    Args:
        mean: The mean, in the volume's own units.
        std: The standard deviation is drawn from 0 to this, in the volume's own units.
    """

    mean: Annotated[float, number()] = 0.0
    std: Annotated[float, number(0)] = 1.0

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return noise_steps([self.mean], [rng.named("std", rng.random() * self.std)], sample_rng.seed())


@dataclass(kw_only=True)
class RandomBrightnessGPU(Gated):
    """Multiply by a random factor.

    Args:
        brightness_range: The factor.
    """

    brightness_range: Factors = (0.5, 1.5)

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return scale_steps([rng.named("factor", rng.uniform(*self.brightness_range))])


@dataclass(kw_only=True)
class RandomContrastGPU(Retaining):
    """`mean + factor * (in - mean)`.

    Args:
        contrast_range: The factor.
    """

    contrast_range: Factors = (0.75, 1.25)

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return contrast_steps([rng.named("factor", rng.uniform(*self.contrast_range))], False)


@dataclass(kw_only=True)
class RandomGammaGPU(Retaining):
    """Raise to a random power, with the least value taken as 0 and the greatest as 1.

    Args:
        gamma_range: The exponent.
    """

    gamma_range: Exponents = (0.7, 1.5)

    _inverts = False

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return gamma_steps(
            [rng.named("gamma", rng.uniform(*self.gamma_range), read=reading.POSITIVE)], [self._inverts], [False]
        )


@dataclass(kw_only=True)
class RandomInvGammaGPU(RandomGammaGPU):
    """Raise to a random power, with the greatest value taken as 0 and the least as 1."""

    _inverts = True


@dataclass(kw_only=True)
class RandomBiasFieldGPU(Retaining):
    """Multiply by `exp(P)`, where P is a random polynomial of the position.

    Args:
        coefficients: The value of each coefficient of the polynomial.
        order: The degree of the polynomial.
        invert: Divide by it instead.
    """

    coefficients: Symmetric = (-0.5, 0.5)
    order: Order = 3
    invert: Flag = False

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        drawn = [rng.uniform(*self.coefficients) * (-1 if self.invert else 1) for _ in range(terms(self.order))]
        return bias_steps(rng.named("coefficients", drawn), self.order, canvas)


@formula("linear", clamps=False)
def _scored(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    """The z-score, or the value itself in a constant volume."""
    factor = over_std(xp, 1.0, std, mean)
    return xp.where(factor > 0.0, z_score.function(xp, value, mean, factor), value)


@dataclass(kw_only=True)
class ZscoreNormalizationGPU(Gated):
    """`(in - mean) / std`. A constant volume stays as it is."""

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return [*measures(MEAN, STD), Pixel(_scored, MEAN, STD)]
