"""From pixel values to a network's input."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, number, numbers, optional
from ...steps import Encoding, Math, Measure, Pixel, Statistic, Steps, Value, clip, formula, line
from ...targets import TensorOutput
from ..fields import Flag, Probability
from ..frame import Array, Frame
from ..interface import BasicTransform, ImageOnlyTransform
from ..rng import Rng
from ..z_scores import z_score

UNBOUNDED = Encoding.of(np.dtype(np.float32), None)
"""The encoding of float32 without a value range, which no step clamps."""
PerChannel = float | tuple[float, ...]


@formula(clamps=False)
def _clipped_z_score(xp: Math, value: Value, mean: Value, std: Value, epsilon: Value) -> Value:
    """Return `(value - mean) / (std + epsilon)`, clipped to ±20. A constant image gives 0."""
    # Rounding in the mean, over an epsilon, would turn a constant image into anything but zeros.
    factor = xp.where(std > abs(mean) * 1e-6, 1.0 / (std + epsilon), 0.0)
    return clip(xp, z_score.function(xp, value, mean, factor), -20.0, 20.0)


@formula("linear", clamps=False)
def _stretch(xp: Math, value: Value, low: Value, high: Value) -> Value:
    """Take `low` to 0 and `high` to 1, linearly. If they are equal but for rounding, return 0."""
    return (value - low) * xp.where(high - low > abs(high) * 1e-6, 1.0 / (high - low), 0.0)


def stretch_to_range(per_channel: bool = False, encoding: Encoding | None = None) -> Steps:
    """Take the least value to 0 and the greatest to 1. A constant image becomes 0."""
    low = Statistic("min", per_channel=per_channel)
    high = Statistic("max", per_channel=per_channel)
    return [Measure(low), Measure(high), Pixel(_stretch, low, high, encoding=encoding)]


@lru_cache(maxsize=256)
def _standardise(mean: PerChannel, std: PerChannel, white: float, encoding: Encoding, channels: int) -> Steps:
    """Return the step of Normalize's "standard" mode, whose `max_pixel_value` is `white`."""
    if channels == 1:
        mean, std = float(np.ravel(mean)[0]), float(np.ravel(std)[0])
    for name, values in (("mean", mean), ("std", std)):
        if np.size(values) not in (1, channels):
            raise ValueError(f"{name} has {np.size(values)} values, but the image has {channels} channels")
    spread = np.broadcast_to(std, channels) * white
    factors = encoding.span / spread
    offsets = (encoding.low - np.multiply(mean, white)) / spread
    return (Pixel(line, tuple(factors.tolist()), tuple(offsets.tolist()), encoding=UNBOUNDED),)


@dataclass
class Normalize(ImageOnlyTransform):
    """`out = (in - mean * max_pixel_value) / (std * max_pixel_value)`, as float32 that no later step clamps.

    Args:
        mean: The mean as a share of `max_pixel_value`: one for all channels, or one for each. A grey image takes the
            first of several, here and in `std`.
        std: The standard deviation as a share of `max_pixel_value`: one for all channels, or one for each.
        max_pixel_value: The value of white in the input.
        normalization: "standard" uses the arguments above. "image" takes the image's own mean and deviation in their
            place, and "min_max" takes its extremes to 0 and 1. Both can work on each channel apart.
    """

    mean: Annotated[PerChannel | Any, optional(numbers(number()))] = (0.485, 0.456, 0.406)
    std: Annotated[PerChannel | Any, optional(numbers(number(0, above=True)))] = (0.229, 0.224, 0.225)
    max_pixel_value: Annotated[float | Any, optional(number(0, above=True))] = 255.0
    normalization: Literal["standard", "image", "image_per_channel", "min_max", "min_max_per_channel"] = "standard"
    p: Probability = 1.0

    _changes_units = True

    @property
    def mean_np(self) -> Array:
        """The mean in the image's own units, for a subclass's `apply`."""
        return np.array(self.mean, np.float32) * self.max_pixel_value

    @property
    def denominator(self) -> Array:
        """The factor that follows the subtraction of `mean_np`."""
        return np.reciprocal(np.array(self.std, np.float32) * self.max_pixel_value)

    def _check(self) -> None:
        if self.normalization == "standard" and None in (self.mean, self.std, self.max_pixel_value):
            raise ValueError("the standard normalization needs mean, std and max_pixel_value")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if self.normalization == "standard":
            return _standardise(self.mean, self.std, self.max_pixel_value, frame.encoding, frame.channels)
        per_channel = self.normalization.endswith("per_channel")
        if self.normalization.startswith("min_max"):
            return stretch_to_range(per_channel, UNBOUNDED)
        mean = Statistic("mean", per_channel=per_channel)
        std = Statistic("std", per_channel=per_channel)
        return [
            Measure(mean),
            Measure(std),
            Pixel(_clipped_z_score, mean, std, 1e-4 / frame.encoding.span, encoding=UNBOUNDED),
        ]


@dataclass
class ToTensorV2(BasicTransform):
    """Hand back torch tensors, with the image's channels first. It costs no pass.

    Args:
        transpose_mask: Put the channels of masks first too.
    """

    transpose_mask: Flag = False
    p: Probability = 1.0

    _target_names = "image", "images", "mask", "masks"

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if frame.depth is None:
            frame.tensor_output = TensorOutput(self.transpose_mask)
        return []
