"""The library's changes to a part of the image: under a Gaussian bump, or in rectangles.

A bump is the product of a profile along each axis, so no array of the image's size is made for it. Its numbers are
drawn from NumPy's global generator in the library's order, since a setting may be a function that draws from it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from ....steps import Canvas, Math, Measure, Pixel, Statistic, Step, Table, Value, clamp, formula
from ....transforms.frame import Array
from ....transforms.intensity.base import per_channel
from ....transforms.intensity.curves import unit_power
from ....transforms.intensity.statistics import GREATEST, LEAST, measures
from ..scans import Original, Rule, Settings
from .sample import RELEASES, Sample
from .scalars import ignores_arguments, is_scalar

T = TypeVar("T")

_CLIPS = RELEASES.number >= (0, 3, 4)
"""Whether `clip_intensities` has an effect. Earlier releases clip to the range of the result."""
_NEGLIGIBLE = 1e-12
"""A share of a profile's peak below this counts as 0. Products of such numbers become denormal, which is slow."""
_LOWEST, _HIGHEST = Statistic("min"), Statistic("max")


class _Bump(NamedTuple):
    """A voxel's weight is `factor` times the product of its entries in the `profiles`, plus `offset`."""

    profiles: list[Array]
    factor: float
    offset: float

    def mapped(self, factor: float, offset: float) -> "_Bump":
        """The bump whose weights are this one's times `factor`, plus `offset`."""
        return _Bump(self.profiles, self.factor * factor, self.offset * factor + offset)

    @property
    def mean(self) -> float:
        return self.factor * math.prod(float(profile.mean()) for profile in self.profiles) + self.offset


def _drawn(setting: Any, *arguments: Any) -> Any:
    """Draw a setting with the library's own code."""
    from batchgeneratorsv2.helpers.scalar_type import sample_scalar

    return sample_scalar(setting, *arguments)


def _draw_bump(native: Original, shape: list[int]) -> _Bump:
    """Draw a bump with weights from 0 to 1. They are all 0 if it is flat, or so far outside that float32 loses it."""
    from scipy.special import ndtr  # type: ignore[import-untyped, unused-ignore]

    profiles = []
    for axis, side in enumerate(shape):
        centre = _drawn(native.loc, shape, axis) * side
        width = _drawn(native.scale, shape, axis)
        profiles.append(np.diff(ndtr((np.arange(-0.5, side) - centre) / width)).astype(np.float32))
    peaks = [profile.max() for profile in profiles]
    if not math.prod(peaks, start=np.float32(1)) > 0:
        return _Bump(profiles, 0.0, 0.0)
    profiles = [profile / peak for profile, peak in zip(profiles, peaks)]
    least = math.prod(float(profile.min()) for profile in profiles)
    factor = 1 / (1 - least) if least < 1 else 0.0
    return _Bump(profiles, factor, -least * factor)


def _for_channels(native: Original, sample: Sample, draw: Callable[[list[int]], T]) -> list[T | None]:
    """A draw for each channel of the image, or None for one that is left alone."""
    image = sample.volume("image")
    shape = list(image.shape[-sample.dims :])

    def draw_all() -> list[T | None]:
        chosen = [np.random.random() < native.p_per_channel for _ in range(image.form.channels)]
        if native.same_for_all_channels and any(chosen):
            shared = draw(shape)
            return [shared if is_chosen else None for is_chosen in chosen]
        return [draw(shape) if is_chosen else None for is_chosen in chosen]

    return sample.seeded(draw_all)


def _parameters(bumps: Sequence[_Bump | None], canvas: Canvas) -> tuple[Any, ...]:
    """The parameters of `_weight`. The table has a row for each channel, with the profiles along x, y and z."""
    table = np.ones((len(bumps), sum(canvas)), np.float32)
    for row, bump in zip(table, bumps):
        if bump:
            listed = np.concatenate(bump.profiles[::-1])
            row[: len(listed)] = np.where(listed < _NEGLIGIBLE, 0, listed)
    starts = tuple([float(channel * sum(canvas)) for channel in range(len(bumps))])
    factors = per_channel([bump and bump.factor for bump in bumps], 0.0)
    offsets = per_channel([bump and bump.offset for bump in bumps], 0.0)
    return Table(table), starts, float(canvas[0]), float(canvas[1]), factors, offsets


def _weight(xp: Math, table: Value, start: Value, width: Value, height: Value, factor: Value, offset: Value) -> Value:
    """The bump's weight at each voxel."""
    x, y, z = xp.position
    return table[start + x] * table[start + width + y] * table[start + width + height + z] * factor + offset


@formula(clamps=False, positional=True)
def _with_bump(xp: Math, value: Value, *bump: Value) -> Value:
    return value + _weight(xp, *bump)


@formula(clamps=False)
def _clipped(xp: Math, value: Value, low: Value, high: Value) -> Value:
    return clamp(xp, value, low, high)


def _gradient(native: Original, sample: Sample) -> None:
    def draw(shape: list[int]) -> _Bump | None:
        bump = _draw_bump(native, shape)
        if not bump.factor:
            return None
        mean = bump.mean if native.mean_centered else 0.0
        factor = float(_drawn(native.max_strength, None, None)) / max(mean, 1 - mean)
        return bump.mapped(factor, -mean * factor)

    image = sample.volume("image")
    bumps = _for_channels(native, sample, draw)
    if any(bumps):
        steps: list[Step] = [Pixel(_with_bump, *_parameters(bumps, image.form.canvas))]
        if native.clip_intensities and _CLIPS:
            steps = [Measure(_LOWEST), Measure(_HIGHEST), *steps, Pixel(_clipped, _LOWEST, _HIGHEST)]
        image.add(steps, type(native).__name__)


@formula(clamps=False, positional=True)
def _gamma_under_bump(xp: Math, value: Value, exponent: Value, low: Value, high: Value, *bump: Value) -> Value:
    span = xp.maximum(high - low, 1e-8)
    share = (value - low) * (1.0 / span)
    power = xp.where(exponent == 0.0, 1.0, unit_power(xp, share, exponent))
    return value + (power - share) * span * _weight(xp, *bump)


def _local_gamma(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    drawn = _for_channels(native, sample, lambda shape: (_draw_bump(native, shape), float(_drawn(native.gamma))))
    if any(drawn):
        bumps, gammas = zip(*[bump_and_gamma or (None, None) for bump_and_gamma in drawn])
        parameters = per_channel(gammas, 1.0), LEAST, GREATEST, *_parameters(bumps, image.form.canvas)
        image.add([*measures(LEAST, GREATEST), Pixel(_gamma_under_bump, *parameters)], type(native).__name__)


def _rectangles(native: Original, sample: Sample) -> None:
    """Paint on the host, since a rectangle's value may depend on its voxels, which an earlier one may have painted."""

    def paint() -> None:
        for channel, rectangles in zip(voxels, each_channel):
            for starts, stops in rectangles:
                box = channel[tuple(map(slice, starts, stops))]
                box[...] = native.color_fn(torch.from_numpy(box))

    sample.host_volume("image")
    each_channel = sample.drawn_by(native)["rectangles"]
    if any(each_channel):
        voxels = sample.writable("image")
        sample.seeded(paint)


def _is_drawn_blindly(setting: object) -> bool:
    """Whether the setting, to which the library passes the image, can be drawn without it."""
    return is_scalar(setting) or ignores_arguments(setting)


def _is_positive(setting: Any) -> bool:
    """Whether the setting only gives numbers above 0. A function can't be checked, and is trusted to."""
    if callable(setting):
        return True
    return is_scalar(setting) and (min(setting) if isinstance(setting, tuple | list) else setting) > 0


_BUMP = "loc same_for_all_channels p_per_channel"

RULES = {
    "BrightnessGradientAdditiveTransform": Rule(
        _gradient,
        Settings(f"{_BUMP} mean_centered clip_intensities", scale=_is_positive, max_strength=_is_drawn_blindly),
    ),
    "LocalGammaTransform": Rule(_local_gamma, Settings(_BUMP, scale=_is_positive, gamma=_is_positive)),
    "BlankRectangleTransform": Rule(
        _rectangles, Settings("rectangle_size num_rectangles force_square p_per_channel color_fn")
    ),
}
