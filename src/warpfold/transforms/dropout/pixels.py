"""Hiding single pixels, or whole channels."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Canvas, Erase, Formula, Math, Pixel, Steps, Value, formula
from ...steps.noise import uniform
from ...steps.numpy_math import NumPyMath
from .. import reading
from ..fields import Flag, IntegerPair, Probability, fill
from ..frame import Frame
from ..interface import DualTransform, ImageOnlyTransform
from ..rng import Rng
from .holes import HoleMaskFill, colour_of


@formula("linear", clamps=False)
def _replace_channel(xp: Math, value: Value, dropped: Value, colour: Value) -> Value:
    return xp.where(dropped > 0.0, colour, value)


def _places_of(dropped: list[float]) -> list[int]:
    return [channel for channel, is_dropped in enumerate(dropped) if is_dropped]


def _read_channels(count: int, value: Any) -> list[float]:
    chosen = sequence(reading.index(count))(value)
    return [float(channel in chosen) for channel in range(count)]


@dataclass
class ChannelDropout(ImageOnlyTransform):
    """Set random channels to one value. At least one channel must be left.

    Args:
        channel_drop_range: The number of channels that are dropped.
        fill: The value of those channels, in the image's own units.
    """

    channel_drop_range: Annotated[IntegerPair, pair(integer(1))] = (1, 1)
    fill: Annotated[float, number()] = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        channels = frame.channels
        most = self.channel_drop_range[1]
        if most >= channels:
            raise ValueError(f"dropping up to {most} needs more channels than that, and the image has {channels}")
        count = int(rng.integer(*self.channel_drop_range))
        dropped = rng.shuffled([1.0] * count + [0.0] * (channels - count))
        dropped = rng.named("channels_to_drop", dropped, _places_of, partial(_read_channels, channels))
        return [Pixel(_replace_channel, tuple(dropped), colour_of(self.fill, channels, frame.encoding))]


def _dropout(shared: bool) -> Formula:
    @formula("noise", clamps=False, replaces=True)
    def drop_pixels(xp: Math, value: Value, chance: Value, colour: Value) -> Value:
        return xp.where(uniform(xp, xp.position, shared) < chance, colour, value)

    return drop_pixels


_DROPOUT = {shared: _dropout(shared) for shared in (False, True)}


def _dropped(canvas: Canvas, channels: int, chance: float, seed: int) -> NDArray[np.bool_]:
    """Return a picture of where `drop_pixels` drops any of the first `channels` channels.

    Noise that the channels share equals that of channel 0.
    """
    xp = NumPyMath(seed=seed)
    rows, columns = np.ogrid[: canvas[1], : canvas[0]]
    dropped = np.zeros(canvas[::-1], bool)
    for channel in range(channels):
        xp.channel = np.array([channel], np.uint32)
        dropped |= uniform(xp, (columns, rows)) < np.float32(chance)
    return dropped


@dataclass
class PixelDropout(DualTransform):
    """Set random pixels to one colour. Boxes and keypoints stay.

    Args:
        dropout_prob: The probability that a pixel is dropped.
        per_channel: Drop each channel of a pixel apart.
        drop_value: The colour, in the image's own units: one value for all channels, or one for each. None draws a
            random colour.
        mask_drop_value: The mask's value at each pixel of which the image loses a channel. None leaves the mask alone.
    """

    dropout_prob: Probability = 0.01
    per_channel: Flag = False
    drop_value: Annotated[Any, optional(fill)] = 0
    mask_drop_value: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        seed = rng.seed()
        channels = frame.channels
        if self.drop_value is None:
            colour = rng.named("color", tuple(rng.random() for _ in range(channels)))
        else:
            colour = colour_of(self.drop_value, channels, frame.encoding)
        drop = Pixel(_DROPOUT[not self.per_channel], self.dropout_prob, colour, seed=seed)
        if self.mask_drop_value is None:
            return [drop]
        region = partial(_dropped, frame.canvas, channels if self.per_channel else 1, self.dropout_prob, seed)
        return [drop, Erase((0, 0), frame.canvas, None, self.mask_drop_value, region, hides=False)]
