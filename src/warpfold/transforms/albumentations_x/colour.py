"""Changes of exposure and colour."""

import warnings
from typing import Annotated, Any

from ...arguments import accepting, dataclass, integer, number, optional, pair, sequence
from ...steps import Math, Measure, Pixel, Step, Steps, Value, clip, formula
from ..colour.channels import reordered
from ..colour.hue import MEAN_GREY, hue_step, saturate
from ..colour.spaces import is_rgb
from ..colour.tone import MEAN, gain, gain_about
from ..fields import IntegerPair, Pair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import blend
from ..rng import Rng
from .shared import Amounts

Colour = tuple[int, ...]
_LARGEST_GAIN = 1e6


@accepting("a sequence that holds each of 0, 1, ..., n - 1 once")
def _permutation(value: object) -> tuple[int, ...]:
    order = sequence(integer(0))(value)
    if not order or sorted(order) != list(range(len(order))):
        raise ValueError(f"expected each of 0, 1, ..., n - 1 once, not {order}")
    return order


@dataclass
class ChannelSwap(ImageOnlyTransform):
    """Put the channels in a given order. The default turns RGB into BGR.

    Args:
        channel_order: For each channel of the result, the index of the channel that it is taken from.
    """

    channel_order: Annotated[tuple[int, ...] | Any, _permutation] = (2, 1, 0)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if len(self.channel_order) != frame.channels:
            raise ValueError(f"channel_order {self.channel_order} doesn't suit an image of {frame.channels} channels")
        return reordered(rng.named("channels_shuffled", self.channel_order))


@accepting("(lowest, highest), each as (red, green, blue) from 0 to 255")
def _colour_range(value: object) -> tuple[Colour, ...]:
    lowest, highest = ends = sequence(sequence(integer(0, 255), 3), 2)(value)
    if any(low > high for low, high in zip(lowest, highest)):
        raise ValueError(f"the range {ends} is reversed in a channel")
    return ends


def _colour(rng: Rng, name: str, limits: tuple[Colour, Colour]) -> tuple[float, ...]:
    """Draw a colour between two, and return it in shares of white."""
    levels = rng.named(name, tuple([rng.integer(low, high) for low, high in zip(*limits)]))
    return tuple([level / 255 for level in levels])


@formula("linear", mixes=True)
def _two_tones(xp: Math, channels: Value, black: Value, white: Value) -> Value:
    return [blend(start, end, channels[0]) for start, end in zip(black, white)]


@formula(mixes=True)
def _three_tones(xp: Math, channels: Value, black: Value, middle: Value, white: Value, knee: Value) -> Value:
    lower = xp.minimum(channels[0], knee) / knee
    upper = xp.maximum(channels[0] - knee, 0.0) / (1.0 - knee)
    return [blend(start, mid, lower) + (end - mid) * upper for start, mid, end in zip(black, middle, white)]


@dataclass
class Colorize(ImageOnlyTransform):
    """Turn a grey image into RGB, along a gradient through two or three random colours.

    An image of several channels stays as it is, with a warning.

    Args:
        black_range: The colour that black becomes.
        white_range: The colour that white becomes.
        mid_range: The colour that the grey of `mid_value_range` becomes. With None, the gradient is straight.
        mid_value_range: The 8-bit level at which the gradient passes through the colour of `mid_range`.
    """

    black_range: Annotated[Any, _colour_range] = ((0, 0, 0), (0, 0, 0))
    white_range: Annotated[Any, _colour_range] = ((255, 255, 255), (255, 255, 255))
    mid_range: Annotated[Any, optional(_colour_range)] = None
    mid_value_range: Annotated[IntegerPair, pair(integer(1, 254))] = (127, 127)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if frame.channels != 1:
            warnings.warn(f"Colorize needs one channel, and leaves an image of {frame.channels} alone", stacklevel=2)
            return []
        black = _colour(rng, "black_color", self.black_range)
        white = _colour(rng, "white_color", self.white_range)
        if self.mid_range is None:
            return [Pixel(_two_tones, black, white, channels=3)]
        middle = _colour(rng, "mid_color", self.mid_range)
        knee = rng.named("mid_value", rng.integer(*self.mid_value_range)) / 255
        return [Pixel(_three_tones, black, middle, white, knee, channels=3)]


@formula("linear")
def _exposed(xp: Math, value: Value, target: Value, mean: Value, least: Value, most: Value) -> Value:
    return value * clip(xp, target / xp.maximum(mean, 1 / _LARGEST_GAIN), least, most)


@dataclass
class ExposureMatching(ImageOnlyTransform):
    """Multiply the image by the gain that takes its mean to a random target.

    Each frame of a clip and each slice of a volume has its own gain. Values that pass white are clamped, which leaves
    the mean below its target.

    Args:
        target_mean_range: The mean of all pixels and channels that is aimed at, as a share of white.
        gain_range: The least and the greatest gain. None sets no limit.
    """

    target_mean_range: UnitRange = (0.3, 0.5)
    gain_range: Annotated[Pair, optional(pair(number(0)))] = None
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        target = rng.named("target_mean", rng.uniform(*self.target_mean_range))
        return [Measure(MEAN), Pixel(_exposed, target, MEAN, *self.gain_range or (0.0, _LARGEST_GAIN))]


@dataclass
class PhotoMetricDistort(ImageOnlyTransform):
    """SSD's colour changes: brightness, contrast, saturation, hue and channel order, each with the chance `distort_p`.

    The contrast comes before the saturation and the hue in half of the draws, and after them in the others.

    Args:
        brightness_range: The factor of every value.
        contrast_range: The factor of each value's distance from the image's mean grey.
        saturation_range: The factor of each channel's distance from the pixel's grey.
        hue_range: The turn of the hue, as a share of the circle.
        distort_p: The probability of each of the five changes.
    """

    brightness_range: Amounts = (0.875, 1.125)
    contrast_range: Amounts = (0.5, 1.5)
    saturation_range: Amounts = (0.5, 1.5)
    hue_range: Annotated[Pair, pair(number(-0.5, 0.5))] = (-0.05, 0.05)
    distort_p: Probability = 0.5
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        def drawn(name: str, limits: Pair) -> float | None:
            return rng.named(name, rng.uniform(*limits) if rng.random() < self.distort_p else None)

        coloured = is_rgb(frame)
        brightness: list[Step] = []
        contrast: list[Step] = []
        colour: list[Step] = []
        if (factor := drawn("brightness_factor", self.brightness_range)) is not None:
            brightness = [Pixel(gain, factor, 0.0)]
        if (factor := drawn("contrast_factor", self.contrast_range)) is not None:
            mean = MEAN_GREY if coloured else MEAN
            contrast = [Measure(mean), Pixel(gain_about, factor, 1 - factor, mean)]
        if (factor := drawn("saturation_factor", self.saturation_range)) is not None and coloured:
            colour.append(Pixel(saturate, factor))
        if (turns := drawn("hue_factor", self.hue_range)) is not None and coloured:
            colour.append(hue_step(turns))
        is_before = rng.named("contrast_before", rng.random() < 0.5)
        # Each branch costs a trace, so the order is looked at only where it matters.
        middle = contrast + colour if contrast and colour and is_before else colour + contrast
        drawn_order = rng.shuffled(range(frame.channels)) if rng.random() < self.distort_p else None
        order = rng.named("channel_permutation", drawn_order)
        return brightness + middle + reordered(order or ())
