"""From colour to grey, and back to three channels."""

from functools import partial, reduce
from typing import Annotated, Literal

from ...arguments import dataclass, integer
from ...steps import Math, Pixel, Steps, Value, formula, unit_slope
from ..fields import Probability
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .covariance import principal_axes, with_covariance
from .hls import hls_lightness
from .hue import grey
from .normalize import stretch_to_range
from .spaces import is_rgb, lightness


@formula(mixes=True, slope=unit_slope)
def _lightness(xp: Math, rgb: Value) -> Value:
    return lightness(xp, rgb)


@formula("linear", mixes=True, clamps=False)
def _average(xp: Math, channels: Value) -> Value:
    return sum(channels) * (1 / len(channels))


@formula(mixes=True, clamps=False, slope=unit_slope)
def _greatest(xp: Math, channels: Value) -> Value:
    return reduce(xp.maximum, channels)


@formula("linear", mixes=True, clamps=False)
def _weighted(xp: Math, channels: Value, weights: Value, offset: Value) -> Value:
    return sum((channel * weight for channel, weight in zip(channels, weights)), offset)


@formula("linear", mixes=True, clamps=False)
def first_channel(xp: Math, channels: Value) -> Value:
    return channels[0]


_METHODS = {
    "weighted_average": grey,
    "from_lab": _lightness,
    "desaturation": formula(mixes=True, clamps=False, slope=unit_slope)(hls_lightness),
    "average": _average,
    "max": _greatest,
}


@dataclass
class ToGray(ImageOnlyTransform):
    """Reduce the channels to one grey value. A grey image stays as it is.

    Args:
        num_output_channels: How many times the grey value is repeated.
        method: "weighted_average" is the luma, "from_lab" the Lab lightness, and "desaturation" the middle between the
            least and the greatest channel. "pca" projects onto the axis along which the colours vary most.
    """

    num_output_channels: Annotated[int, integer(1, 4096)] = 3
    method: Literal["weighted_average", "from_lab", "desaturation", "average", "max", "pca"] = "weighted_average"
    p: Probability = 0.5

    _assumes_range = property(lambda self: self.method in ("from_lab", "pca"))

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if frame.channels == 1:
            return []
        if self.method == "pca":
            return with_covariance(frame.form, partial(_project, self.num_output_channels), self.num_output_channels)
        if frame.channels != 3 and self.method in ("weighted_average", "from_lab"):
            raise ValueError(f"the method {self.method!r} needs 3 channels, not {frame.channels}")
        return [Pixel(_METHODS[self.method], channels=self.num_output_channels)]


def _project(channels: int, means: Array, covariance: Array) -> Steps:
    """Return the steps that project onto the first principal axis, and stretch the result from black to white.

    The axis is scaled and offset so that the projection stays in 0..1.
    """
    axis = principal_axes(covariance)[1][:, 0]
    axis /= abs(axis).sum()
    offset = -float(axis[axis < 0].sum())
    return [Pixel(_weighted, tuple(axis.tolist()), offset, channels=channels), *stretch_to_range()]


@dataclass
class ToRGB(ImageOnlyTransform):
    """Repeat a grey image's channel. An RGB image stays as it is.

    Args:
        num_output_channels: How many times the channel is repeated.
    """

    num_output_channels: Annotated[int, integer(1, 4096)] = 3
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [] if is_rgb(frame) else [Pixel(first_channel, channels=self.num_output_channels)]
