"""From a scanner's values to a network's input."""

import math
from typing import Annotated, Literal

from ...arguments import dataclass, integer, number
from ...steps import Canvas, Layer, Math, Measure, Pixel, Statistic, Steps, Value, clip, formula, line
from ..fields import Flag, Probability
from ..frame import Frame
from ..rng import Rng
from .base import Channels, IntensityTransform, check_channels, labels_of
from .statistics import standardised, standardised_within

Level = Annotated[float, number()]


@formula(clamps=False)
def _window(xp: Math, value: Value, factor: Value, offset: Value, low: Value, high: Value) -> Value:
    return clip(xp, value * factor + offset, low, high)


def window_steps(factor: float, offset: float, limits: tuple[float, float] | None) -> Steps:
    """`value * factor + offset`, clipped to the `limits` if there are any."""
    return [Pixel(_window, factor, offset, *limits) if limits else Pixel(line, factor, offset)]


def _above(value: Value, guide: Value) -> Value:
    return value > guide


def _unlike(value: Value, guide: Value) -> Value:
    return value != guide


def _marked(value: Value, guide: Value) -> Value:
    return guide > 0.0


def mask_channel(labels: Layer, channel: int = 0) -> Layer:
    """One channel of the labels, as a layer."""
    if channel >= labels.form.channels:
        raise ValueError(f"mask3d has no channel {channel}")
    return Layer(labels.source, labels.steps, channel, labels.form.encoding)


def z_score_steps(over: str, by_channel: bool, labels: Layer | None = None, unbiased_for: int = 0) -> Steps:
    """The steps of ZNormalization, for its `over`. Under "mask" they need the `labels`.

    `unbiased_for` is the number of values in each statistic, if the variance is to divide by one less.
    """
    lost = 1 / unbiased_for if unbiased_for else 0.0
    if over == "all":
        return standardised(by_channel, math.sqrt(1 - lost))
    if over == "nonzero":
        return standardised_within(_unlike, 0.0, "zero", by_channel, lost)
    if over == "mask":
        return standardised_within(_marked, labels, "standardised", by_channel, lost)
    mean = Statistic("mean", per_channel=by_channel)
    return [Measure(mean), *standardised_within(_above, mean, "standardised", by_channel, lost)]


@formula("stepped", clamps=False, replaces=True)
def masked(xp: Math, value: Value, label: Value, limit: Value, fill: Value, chosen: Value) -> Value:
    """In the `chosen` channels, fill the voxels whose label is below the limit."""
    return xp.where((label < limit) & (chosen > 0.0), fill, value)


@dataclass
class ScaleIntensityRange(IntensityTransform):
    """Map one range of values linearly onto another, as float32.

    Args:
        a_min: The input value that becomes `b_min`.
        a_max: The input value that becomes `b_max`.
        b_min: What `a_min` becomes.
        b_max: What `a_max` becomes.
        clip: Stop the results at `b_min` and `b_max`, which makes a CT window.
    """

    a_min: Level
    a_max: Level
    b_min: Level = 0.0
    b_max: Level = 1.0
    clip: Flag = False
    p: Probability = 1.0

    _to_float = True

    def _check(self) -> None:
        if self.a_min == self.a_max:
            raise ValueError(f"a_min and a_max are both {self.a_min}")

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        factor = (self.b_max - self.b_min) / (self.a_max - self.a_min)
        limits = min(self.b_min, self.b_max), max(self.b_min, self.b_max)
        return window_steps(factor, self.b_min - self.a_min * factor, limits if self.clip else None)


@dataclass
class ZNormalization(IntensityTransform):
    """`out = (in - mean) / std`, as float32. Where there is no deviation, or no voxel to measure, the result is 0.

    Args:
        over: The voxels that are measured: all, those above the mean, those that are not 0 (zeros then stay 0), or
            those where `mask3d` is positive.
        per_channel: Measure each channel apart.
    """

    over: Literal["all", "above_mean", "nonzero", "mask"] = "all"
    per_channel: Flag = True
    p: Probability = 1.0

    _to_float = True

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        labels = mask_channel(labels_of(frame)) if self.over == "mask" else None
        return z_score_steps(self.over, self.per_channel, labels)


@dataclass
class MaskIntensity(IntensityTransform):
    """Fill the voxels whose label in `mask3d` is below a limit. nnU-Net marks what lies outside the body with -1.

    Args:
        below: The limit.
        fill: The value of those voxels, in the volume's own units.
        channels: The indices of the channels that are filled. None means all.
        mask_channel: The channel of `mask3d` that holds the labels.
    """

    below: Level = 0
    fill: Level = 0
    channels: Channels = None
    mask_channel: Annotated[int, integer(0)] = 0
    p: Probability = 1.0

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        allowed = check_channels(self.channels, frame.channels)
        chosen = tuple([float(channel in allowed) for channel in range(frame.channels)])
        return [Pixel(masked, mask_channel(labels_of(frame), self.mask_channel), self.below, self.fill, chosen)]
