"""Giving the image the colour statistics of a reference."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from ...arguments import dataclass, one_of
from ...steps import Form, Pixel, Statistic, Steps, Survey
from ..fields import Key, Probability, UnitRange
from ..frame import Array, Frame
from ..layers import stretch
from ..rng import Rng
from .channels import mix_channels
from .covariance import DEVIATIONS, MEANS, principal_axes, with_covariance
from .histograms import look_up, with_counts
from .references import Adaptation, Reader, Sources, measured, read_rgb_image
from .tone import gain

_EXTREMES = Statistic("min", per_channel=True), Statistic("max", per_channel=True)


def _matched(counts: Array, wanted: Array) -> Array:
    """For each level, the reference's level of the same rank. Both count the same number of pixels."""
    (levels,) = wanted.nonzero()
    return np.interp(counts.cumsum(), wanted[levels].cumsum(), levels)


@dataclass(eq=False)
class HistogramMatching(Adaptation):
    """Move each channel's histogram `blend_ratio` of the way to that of a reference, stretched to the image's size."""

    reference_images: Sources = None
    blend_ratio: UnitRange = (0.5, 1.0)
    read_fn: Reader = read_rgb_image
    metadata_key: Key = "hm_metadata"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        reference, share = self._reference(rng, frame), rng.uniform(*self.blend_ratio)
        resized = [stretch(reference.form.canvas, frame.canvas)]
        (wanted,) = measured(frame, reference, lambda then: [with_counts(reference.form.encoding, then, resized)])
        return [with_counts(frame.encoding, lambda counts: [look_up(list(map(_matched, counts, wanted)), share)])]


def _summarise(kind: str, form: Form, then: Callable[[Array, Array], Steps]) -> Steps:
    """Go on with `then(origin, spread)`, of which the spread is a covariance or a number for each channel."""
    if kind == "pca":
        return with_covariance(form, then)
    if kind == "standard":
        return [Survey((MEANS, DEVIATIONS), then)]
    return [Survey(_EXTREMES, lambda low, high: then(low, high - low))]


def _rotation(covariance: Array, wanted: Array) -> Array:
    """From each principal axis to the nearer end of the wanted one."""
    axes, wanted_axes = principal_axes(covariance)[1], principal_axes(wanted)[1]
    return (wanted_axes * np.copysign(1, (axes * wanted_axes).sum(axis=0))) @ axes.T


@dataclass(eq=False)
class PixelDistributionAdaptation(Adaptation):
    """Move the colours `blend_ratio` of the way to a reference's mean and axes, mean and deviations, or extremes."""

    reference_images: Sources = None
    blend_ratio: UnitRange = (0.25, 1.0)
    read_fn: Reader = read_rgb_image
    transform_type: Annotated[str, one_of("pca", "standard", "minmax")] = "pca"
    metadata_key: Key = "pda_metadata"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        reference, share, encoding = self._reference(rng, frame), rng.uniform(*self.blend_ratio), frame.encoding
        target, wanted = measured(frame, reference, partial(_summarise, self.transform_type, reference.form))

        def adapt(origin: Array, spread: Array) -> Steps:
            if spread.ndim == 2:
                turn = _rotation(spread, wanted)
                matrix = turn * share + np.eye(len(origin)) * (1 - share)
                return [mix_channels(matrix, (target - turn @ origin) * share, encoding)]
            # A constant channel's spread is only rounding, and one without a finite pixel has no origin.
            origin = np.where(np.isfinite(origin), origin, 0)
            scale = wanted / np.where(spread > abs(origin) * 1e-5 + 1e-12, spread, np.inf)
            factors, offsets = scale * share + (1 - share), (target - scale * origin) * share
            return [Pixel(gain, tuple(factors.tolist()), tuple(offsets.tolist()))]

        return _summarise(self.transform_type, frame.form, adapt)
