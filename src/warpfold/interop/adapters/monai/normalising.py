"""MONAI's changes of intensity that go by a volume's statistics."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch

from ....steps import Math, Pixel, Readback, Statistic, Steps, Value, formula, line
from ....transforms.frame import Array
from ....transforms.intensity.curves import unit_power
from ....transforms.intensity.statistics import MEAN, STD, measures
from ....transforms.z_scores import z_score
from ..scans import Original, Refusal, Rule
from .sample import RELEASES, Sample, Tracked, operation
from .settings import FLOAT32, array_form, fires, settings

_LEAST, _GREATEST, _MEAN, _STD = (Statistic(kind) for kind in ("min", "max", "mean", "std"))
_NEW_MEAN, _NEW_STD = _MEAN._replace(tag="new"), _STD._replace(tag="new")

Finish = Callable[[Array, Array], Steps]
"""A function from each channel's mean and standard deviation to the steps that normalise by them."""


@formula("linear", clamps=False)
def _rescaled(xp: Math, value: Value, low: Value, high: Value, start: Value, span: Value) -> Value:
    return xp.where(high == low, value * start, (value - low) / (high - low) * span + start)


def _rescale(native: Original, sample: Sample) -> None:
    scaler = array_form(native, "scaler")
    volumes = sample.volumes_of(native)
    if (scaler.minv is None) != (scaler.maxv is None):
        raise Refusal("only one of its minv and maxv is None")
    for volume in volumes:
        if scaler.minv is None:
            volume.change([Pixel(line, 1.0 + scaler.factor, 0.0)] if scaler.factor else [], native)
        else:
            limits = [statistic._replace(per_channel=bool(scaler.channel_wise)) for statistic in (_LEAST, _GREATEST)]
            curve = Pixel(_rescaled, *limits, float(scaler.minv), float(scaler.maxv - scaler.minv))
            volume.change([*measures(*limits), curve], native)


@formula("stepped", clamps=False)
def _nonzero_z_score(xp: Math, value: Value, mean: Value, factor: Value) -> Value:
    return xp.where(value == 0.0, 0.0, z_score.function(xp, value, mean, factor))


@formula("stepped", clamps=False)
def _is_nonzero(xp: Math, value: Value) -> Value:
    return xp.where(value == 0.0, 0.0, 1.0)


@formula("stepped", clamps=False)
def _nonzero_squares(xp: Math, value: Value, mean: Value) -> Value:
    return xp.where(value == 0.0, 0.0, (value - mean) * (value - mean))


def _pooled(values: Array, by_channel: bool) -> Array:
    """Each channel's value, or their mean for every channel."""
    return values if by_channel else np.full_like(values, values.mean())


def _measure_all(by_channel: bool, finish: Finish) -> Readback:
    """The readback that measures all voxels, and goes on with `finish`."""

    def measured(means: Array, stds: Array) -> Steps:
        mean = _pooled(means, by_channel)
        return finish(mean, np.sqrt(_pooled(stds**2 + (means - mean) ** 2, by_channel)))

    return Readback([MEAN, STD], measured)


def _measure_nonzero(by_channel: bool, finish: Finish) -> Readback:
    """The readbacks that measure the voxels that are not 0, and go on with `finish`.

    Zeros add nothing to a sum, so a mean of the other voxels is that of all, divided by their share.
    """

    def counted(shares: Array) -> Steps:
        share = np.maximum(_pooled(shares, by_channel), 1e-30)

        def summed(totals: Array) -> Steps:
            mean = _pooled(totals, by_channel) / share

            def squared(squares: Array) -> Steps:
                return finish(mean, np.sqrt(_pooled(squares, by_channel) / share))

            return [Readback([MEAN], squared, [Pixel(_nonzero_squares, tuple(mean.tolist()))])]

        return [Readback([MEAN], summed)]

    return Readback([MEAN], counted, [Pixel(_is_nonzero)])


def _turned_zero(voxels: Array, means: list[float], by_channel: bool) -> list[Any]:
    """The flat indices of the voxels that are not 0, and become so. The inverse must tell them from the background."""
    planes = np.moveaxis(voxels, -1, 0)
    found = [
        np.flatnonzero(plane == np.float32(mean)) if mean else np.empty(0, np.int64)
        for plane, mean in zip(planes if by_channel else [planes], means)
    ]
    return list(map(torch.from_numpy, found))


def _given(value: Any, volume: Tracked, by_channel: bool) -> list[Any]:
    """A subtrahend or a divisor, as one number or as one for each channel."""
    if not by_channel and isinstance(value, Real):
        return [value]
    is_list = isinstance(value, list | tuple | np.ndarray) and np.shape(value) == (volume.form.channels,)
    if not (by_channel and is_list and all(isinstance(number, Real) for number in value)):
        raise Refusal("its subtrahend and divisor are not both numbers, or both lists of them under channel_wise")
    return list(value)


def _normalising_steps(normalizer: Original, volume: Tracked, extra_info: dict[str, Any] | None) -> Steps:
    """The steps of a NormalizeIntensity. When they run, they put the statistics into `extra_info`."""
    by_channel = bool(normalizer.channel_wise)
    nonzero = bool(normalizer.nonzero)
    channels = volume.form.channels

    def removing(means: list[Any], stds: list[Any]) -> Steps:
        repeats = channels // len(means)
        numbers = tuple(map(float, means)) * repeats, tuple([1 / float(std) for std in stds]) * repeats
        steps = [Pixel(_nonzero_z_score if nonzero else z_score, *numbers)]
        if extra_info is None:
            return steps
        extra_info.update(sub=means, div=stds)

        def noted(voxels: Array) -> Steps:
            extra_info["zeroed_idx"] = _turned_zero(voxels, means, by_channel)
            return steps

        return [Readback([], noted)] if nonzero else steps

    def finish(mean: Array, std: Array) -> Steps:
        count = channels if by_channel else 1
        std = np.where(std <= abs(mean) * 2e-6, 1.0, std)  # that much is the rounding of a constant volume's mean
        return removing(mean[:count].astype(np.float32).tolist(), std[:count].astype(np.float32).tolist())

    if normalizer.subtrahend is None and normalizer.divisor is None:
        return [(_measure_nonzero if nonzero else _measure_all)(by_channel, finish)]
    divisors = [divisor or 1.0 for divisor in _given(normalizer.divisor, volume, by_channel)]
    return removing(_given(normalizer.subtrahend, volume, by_channel), divisors)


def _normalise(native: Original, sample: Sample) -> None:
    normalizer = array_form(native, "normalizer")
    plans = []
    for volume in sample.volumes_of(native):
        is_rounded = volume.dtype == np.float16 or (volume.dtype.kind != "f" and RELEASES.number < (1, 5))
        if normalizer.channel_wise and is_rounded:
            raise Refusal(f"it is channel_wise, and MONAI rounds the result to {volume.dtype}")
        if getattr(volume.source, "requires_grad", False):
            raise Refusal(f"{volume.name} requires a gradient")
        # From release 1.6.2 it can be inverted, and records what that takes.
        extra_info = (
            {"channel_wise": normalizer.channel_wise, "nonzero": normalizer.nonzero}
            if hasattr(normalizer, "inverse")
            else None
        )
        plans.append((volume, _normalising_steps(normalizer, volume, extra_info), extra_info))
    for volume, steps, extra_info in plans:
        volume.change(steps, native)
        if extra_info is not None:
            volume.record(operation(normalizer, volume.shape, extra_info))


@formula(clamps=False)
def _gamma(xp: Math, value: Value, exponent: Value, low: Value, high: Value) -> Value:
    return unit_power(xp, (value - low) * (1.0 / (high - low + 1e-7)), exponent) * (high - low) + low


@formula("linear", clamps=False)
def _restored(xp: Math, value: Value, mean: Value, std: Value, old_mean: Value, old_std: Value) -> Value:
    return z_score.function(xp, value, mean, old_std / (std + 1e-8)) + old_mean


def _contrast_steps(adjuster: Original, exponent: float) -> Steps:
    """The steps of an AdjustContrast, whose statistics are of all channels together."""
    steps = [*measures(_LEAST, _GREATEST), Pixel(_gamma, float(exponent), _LEAST, _GREATEST)]
    if adjuster.retain_stats:
        restoring = Pixel(_restored, _NEW_MEAN, _NEW_STD, _MEAN, _STD)
        steps = [*measures(_MEAN, _STD), *steps, *measures(_NEW_MEAN, _NEW_STD), restoring]
    return [Pixel(line, -1.0, 0.0), *steps, Pixel(line, -1.0, 0.0)] if adjuster.invert_image else steps


def _contrast(native: Original, sample: Sample) -> None:
    adjuster = array_form(native, "adjuster")
    volumes = sample.volumes_of(native)
    for volume in volumes:
        if volume.dtype != np.float32:
            raise Refusal(f"{volume.name} is {volume.dtype}")
    is_random = hasattr(adjuster, "adjust_contrast")
    if not is_random or fires(native, adjuster):
        arguments = (adjuster.adjust_contrast, adjuster.gamma_value) if is_random else (adjuster, adjuster.gamma)
        for volume in volumes:
            volume.change(_contrast_steps(*arguments), native)


def _is_number_or_none(value: object) -> bool:
    return value is None or isinstance(value, Real)


def _is_positive(exponents: Any) -> bool:
    return bool(np.min(exponents) > 0)


_RESCALE = settings("channel_wise", dtype=FLOAT32, **dict.fromkeys(["minv", "maxv", "factor"], _is_number_or_none))
_NORMALISE = settings("subtrahend divisor nonzero channel_wise", dtype=FLOAT32)
_CONTRAST = settings("invert_image retain_stats", gamma=_is_positive)
_RANDOM_CONTRAST = settings(
    "gamma_value invert_image retain_stats", gamma=_is_positive, adjust_contrast=("AdjustContrast", _CONTRAST)
)

RULES = {
    "ScaleIntensity": Rule(_rescale, _RESCALE),
    "ScaleIntensityd": Rule(_rescale, settings(scaler=("ScaleIntensity", _RESCALE))),
    "NormalizeIntensity": Rule(_normalise, _NORMALISE),
    "NormalizeIntensityd": Rule(_normalise, settings(normalizer=("NormalizeIntensity", _NORMALISE))),
    "AdjustContrast": Rule(_contrast, _CONTRAST),
    "AdjustContrastd": Rule(_contrast, settings(adjuster=("AdjustContrast", _CONTRAST))),
    "RandAdjustContrast": Rule(_contrast, _RANDOM_CONTRAST),
    "RandAdjustContrastd": Rule(_contrast, settings("invert_image", adjuster=("RandAdjustContrast", _RANDOM_CONTRAST))),
}
