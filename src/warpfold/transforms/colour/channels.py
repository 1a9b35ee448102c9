"""Shifting, reordering and mixing the channels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...arguments import dataclass
from ...steps import Call, Encoding, Math, Pixel, Step, Steps, Value, factor_slope, formula
from .. import reading
from ..fields import Probability, Symmetric
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .spaces import dot, is_rgb
from .tone import gain

MOST_MIXED_CHANNELS = 8
"""The most channels for a formula whose code grows with the square of their number. NumPy handles any more."""

_SEPIA = (0.393, 0.769, 0.189, 0.349, 0.686, 0.168, 0.272, 0.534, 0.131)


@formula("linear", mixes=True, slope=factor_slope)
def _transform(xp: Math, channels: Value, matrix: Value, offsets: Value) -> Value:
    """Multiply the channels by a square matrix, which is given row after row, and add the offsets."""
    count = len(channels)
    return [dot(channels, matrix[row * count :]) + offsets[row] for row in range(count)]


@formula("linear", mixes=True, slope=lambda: sum(_SEPIA[:3]))
def _sepia(xp: Math, rgb: Value) -> Value:
    return [dot(rgb, _SEPIA[row:]) for row in (0, 3, 6)]


@formula("linear", mixes=True, clamps=False)
def _reorder(xp: Math, channels: Value, order: Value) -> Value:
    """Give channel i the value of channel `order[i]`. The order is a parameter, so one compiled formula serves all."""

    def chosen(wanted: Value) -> Value:
        value = channels[0]
        for index in range(1, len(channels)):
            value = xp.where(wanted == index, channels[index], value)
        return value

    return [chosen(wanted) for wanted in order]


def stored(values: Array, encoding: Encoding) -> Array:
    """Clamp, round and cast floats to the encoding's type, as the result of a Call.

    The values are in the image's own units, and may be overwritten.
    """
    if encoding.bounded:
        np.clip(values, encoding.low, encoding.low + encoding.span, out=values)
    return (np.rint(values, out=values) if encoding.integer else values).astype(encoding.dtype, copy=False)


def mix_channels(matrix: Array, offsets: Array, encoding: Encoding) -> Step:
    """Return the step `out = matrix @ in + offsets`, where black is 0 and white is 1."""
    if len(offsets) <= MOST_MIXED_CHANNELS:
        return Pixel(_transform, tuple(matrix.ravel().tolist()), tuple(offsets.tolist()))
    shifts = offsets * encoding.span + encoding.low * (1 - matrix.sum(axis=1))
    return Call(lambda pixels: stored(pixels @ matrix.T + shifts, encoding))


def reordered(order: Sequence[int]) -> list[Step]:
    """Return the steps after which channel i holds what channel `order[i]` held."""
    if list(order) == sorted(order):
        return []
    return [
        Pixel(_reorder, tuple(order))
        if len(order) <= MOST_MIXED_CHANNELS
        else Call(partial(np.take, indices=order, axis=-1))
    ]


@dataclass
class ChannelShuffle(ImageOnlyTransform):
    """Put the channels in a random order."""

    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return reordered(
            rng.named("channels_shuffled", rng.shuffled(range(frame.channels)), read=reading.order(frame.channels))
        )


@dataclass
class RGBShift(ImageOnlyTransform):
    """Add to each channel. A range within -1..1 is in shares of white, and any other in 8-bit levels.

    Args:
        r_shift_limit: What is added to the first channel.
        g_shift_limit: What is added to the second channel.
        b_shift_limit: What is added to the third channel.
    """

    r_shift_limit: Symmetric = (-20, 20)
    g_shift_limit: Symmetric = (-20, 20)
    b_shift_limit: Symmetric = (-20, 20)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if frame.channels > 3:
            raise ValueError(f"needs an image of up to 3 channels, not {frame.channels}")
        limits = self.r_shift_limit, self.g_shift_limit, self.b_shift_limit
        shifts = [rng.uniform(low, high) / (1 if low >= -1 and high <= 1 else 255) for low, high in limits]
        return [Pixel(gain, 1.0, tuple(rng.named("shifts", shifts)[: frame.channels]))]


@dataclass
class ToSepia(ImageOnlyTransform):
    """Tint brown, like an old photograph. A grey image stays as it is."""

    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [Pixel(_sepia)] if is_rgb(frame) else []
