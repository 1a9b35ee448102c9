"""Dropping the colour."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated

import numpy as np

from ...arguments import integer, one_of
from ...steps import Math, Pixel, Steps, Value, formula
from ..base import Transform
from ..fields import Probability
from ..frame import Frame
from ..rng import Rng
from .hue import grey
from .normalize import stretch_to_range
from .spaces import lightness


@formula(mixes=True)
def _lightness(xp: Math, rgb: Value) -> Value:
    return lightness(xp, rgb)


@formula(mixes=True, clamps=False)
def _midrange(xp: Math, channels: Value) -> Value:
    return (reduce(xp.maximum, channels) + reduce(xp.minimum, channels)) * 0.5


@formula("linear", mixes=True, clamps=False)
def _average(xp: Math, channels: Value) -> Value:
    return sum(channels) * (1 / len(channels))


@formula(mixes=True, clamps=False)
def _greatest(xp: Math, channels: Value) -> Value:
    return reduce(xp.maximum, channels)


@formula("linear", mixes=True, clamps=False)
def _weighted(xp: Math, channels: Value, weights: Value, offset: Value) -> Value:
    return sum((channel * weight for channel, weight in zip(channels, weights)), offset)


_METHODS = {
    "weighted_average": grey,
    "from_lab": _lightness,
    "desaturation": _midrange,
    "average": _average,
    "max": _greatest,
}


@dataclass
class ToGray(Transform):
    """Reduce the channels to one, repeated `num_output_channels` times. A grey image stays as it is."""

    num_output_channels: Annotated[int, integer(1, 4096)] = 3
    method: Annotated[str, one_of(*_METHODS, "pca")] = "weighted_average"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if frame.channels == 1:
            return []
        if self.method == "pca":
            return [Pixel(_weighted, *_principal_axis(frame), channels=self.num_output_channels), *stretch_to_range()]
        if frame.channels != 3 and self.method in ("weighted_average", "from_lab"):
            raise ValueError(f"the method {self.method!r} needs 3 channels, not {frame.channels}")
        return [Pixel(_METHODS[self.method], channels=self.num_output_channels)]


def _principal_axis(frame: Frame) -> tuple[tuple[float, ...], float]:
    """Weights along which the colours vary most, with bright positive, and an offset. The sum stays in 0..1."""
    covariance = np.cov(frame.pixels().reshape(-1, frame.channels), rowvar=False, bias=True)
    axis = np.linalg.eigh(covariance)[1][:, -1]
    axis /= np.copysign(abs(axis).sum(), axis.sum())
    return tuple(axis.tolist()), -float(axis[axis < 0].sum())
