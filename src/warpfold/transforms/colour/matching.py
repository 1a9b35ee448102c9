"""Giving the image the colour statistics of a reference."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from ...arguments import dataclass
from ...steps import Form, Math, Measure, Pixel, Readback, Statistic, Steps, Table, TableMath, Value, formula
from ...steps.parameters import LEVELS
from .. import reading
from ..fields import Key, Probability, UnitRange
from ..frame import Array, Frame
from ..layers import stretch
from ..rng import Rng
from .channels import mix_channels
from .covariance import DEVIATIONS, MEANS, principal_axes, with_covariance
from .histograms import by_curves, with_counts
from .references import Adaptation, Reader, Sources, measured, read_rgb_image

_EXTREMES = Statistic("min", per_channel=True), Statistic("max", per_channel=True)


def _ranks_and_levels(wanted: Array) -> tuple[Table, Table]:
    """Turn a reference's histograms into two tables: the cumulative counts at the levels in use, and those levels.

    Each has a row for each channel, which is padded to 256 by repeating its last entry.
    """
    present = [np.flatnonzero(counts) for counts in wanted]
    levels = np.array([np.pad(row, (0, LEVELS - len(row)), "edge") for row in present])
    return Table(np.take_along_axis(wanted.cumsum(axis=1), levels, axis=1)), Table(levels)


def _matched(xp: TableMath, counts: Value, ranks: Value, levels: Value) -> Value:
    """Compute the curve that takes each level to the reference's level of the same rank, by binary search.

    The image's and the reference's histograms must count the same number of pixels.
    """
    rank, _ = xp.accumulate(counts)
    start = xp.index - xp.level
    lower = xp.variable(start)
    half = xp.variable(LEVELS / 2)
    for _ in xp.times(math.log2(LEVELS)):
        lower.value = lower.value + xp.where(ranks[lower.value + half.value] <= rank, half.value, 0.0)
        half.value = half.value * 0.5
    upper = xp.minimum(lower.value + 1.0, start + (LEVELS - 1.0))
    share = xp.maximum(rank - ranks[lower.value], 0.0) / xp.maximum(ranks[upper] - ranks[lower.value], 1.0)
    return levels[lower.value] + (levels[upper] - levels[lower.value]) * share


@dataclass(eq=False)
class HistogramMatching(Adaptation):
    """Move each channel's histogram towards that of a reference, which is first stretched to the image's size.

    Args:
        blend_ratio: The share of the way that each value moves.
    """

    reference_images: Sources = None
    blend_ratio: UnitRange = (0.5, 1.0)
    read_fn: Reader = read_rgb_image
    metadata_key: Key = "hm_metadata"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        reference = self._reference(rng, frame)
        share = rng.named("blend_ratio", rng.uniform(*self.blend_ratio), read=reading.SHARE)
        resized = [stretch(reference.form.canvas, frame.canvas)]
        (wanted,) = measured(frame, reference, lambda then: [with_counts(reference.form.encoding, then, resized)])
        return by_curves(frame.encoding, _matched, *_ranks_and_levels(wanted), share=share)


def _summarise(kind: str, form: Form, then: Callable[[Array, Array], Steps]) -> Steps:
    """Return steps that measure an image for the `transform_type` `kind`, and go on with `then(origin, spread)`.

    The origin is each channel's mean or least value. The spread is the covariance, or each channel's deviation or
    range.
    """
    if kind == "pca":
        return with_covariance(form, then)
    if kind == "standard":
        return [Readback((MEANS, DEVIATIONS), then)]
    return [Readback(_EXTREMES, lambda low, high: then(low, high - low))]


@formula("linear")
def _adapted(
    xp: Math, value: Value, origin: Value, end: Value, is_range: Value, target: Value, wanted: Value, share: Value
) -> Value:
    """Move the value this `share` of the way from its distribution to one with origin `target` and spread `wanted`.

    `origin` and `end` are the mean and the deviation, or if `is_range` is 1 the least and the greatest value.
    """
    spread = xp.where(is_range > 0.0, end - origin, end)
    # A constant channel's spread is only rounding, and one without a finite pixel has no origin.
    origin = xp.where(abs(origin) < math.inf, origin, 0.0)
    scale = xp.where(spread > abs(origin) * 1e-5 + 1e-12, wanted / spread, 0.0)
    return value * (scale * share + (1.0 - share)) + (target - scale * origin) * share


def _rotation(covariance: Array, wanted: Array) -> Array:
    """Return the orthogonal matrix that takes each principal axis of `covariance` to the same one of `wanted`.

    Of that axis's two directions, it takes the nearer.
    """
    axes = principal_axes(covariance)[1]
    wanted_axes = principal_axes(wanted)[1]
    return (wanted_axes * np.copysign(1, (axes * wanted_axes).sum(axis=0))) @ axes.T


@dataclass(eq=False)
class PixelDistributionAdaptation(Adaptation):
    """Move the distribution of the colours towards that of a reference.

    Args:
        blend_ratio: The share of the way that each value moves.
        transform_type: What is matched: the mean and the principal axes ("pca"), each channel's mean and deviation
            ("standard"), or its extremes ("minmax").
    """

    reference_images: Sources = None
    blend_ratio: UnitRange = (0.25, 1.0)
    read_fn: Reader = read_rgb_image
    transform_type: Literal["pca", "standard", "minmax"] = "pca"
    metadata_key: Key = "pda_metadata"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        reference = self._reference(rng, frame)
        share = rng.named("blend_ratio", rng.uniform(*self.blend_ratio), read=reading.SHARE)
        encoding = frame.encoding
        target, wanted = measured(frame, reference, partial(_summarise, self.transform_type, reference.form))

        if self.transform_type != "pca":
            is_range = self.transform_type == "minmax"
            statistics = _EXTREMES if is_range else (MEANS, DEVIATIONS)
            goal = tuple(target.tolist()), tuple(wanted.tolist())
            return [*map(Measure, statistics), Pixel(_adapted, *statistics, float(is_range), *goal, share)]

        def adapt(origin: Array, covariance: Array) -> Steps:
            turn = _rotation(covariance, wanted)
            matrix = turn * share + np.eye(len(origin)) * (1 - share)
            return [mix_channels(matrix, (target - turn @ origin) * share, encoding)]

        return with_covariance(frame.form, adapt)
