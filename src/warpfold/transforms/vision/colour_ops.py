"""torchvision's colour operations, each a function from a frame and plain parameters to steps.

`pil` asks for the picture that torchvision gives for a PIL image, where that differs from a tensor's.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...steps import (
    Filter,
    Keep,
    Layer,
    Math,
    Measure,
    Pixel,
    Statistic,
    Step,
    Value,
    clip,
    factor_slope,
    formula,
    line,
    unit_slope,
)
from ..colour.channels import reordered
from ..colour.grey import first_channel
from ..colour.histograms import by_curves, by_steps
from ..colour.hue import MEAN_GREY, hue_step, saturate
from ..colour.spaces import from_hue, is_rgb, luma, to_hue
from ..colour.tone import MEAN, gain, gain_about, invert_from, power
from ..filters.blur import gaussian
from ..frame import Frame

_LEAST, _GREATEST = Statistic("min", per_channel=True), Statistic("max", per_channel=True)
_THIRDS = [(1 / 3,) * 3] * 2


def truncation(frame: Frame) -> float:
    """The offset that turns our rounding to integers into torchvision's truncation.

    Without it, the half levels between the two would add up over a chain of operations.
    """
    return -0.499 / frame.encoding.span if frame.encoding.integer else 0.0


def _blend_offset(frame: Frame, factor: float, pil: bool) -> float:
    """The `truncation` of a blend with the luma. On a colour tensor, torchvision truncates the luma too."""
    return truncation(frame) * (1.0 if pil or frame.channels == 1 else 2.0 - factor)


def brightness(frame: Frame, factor: float) -> list[Step]:
    return [] if factor == 1 else [Pixel(gain, factor, 0.0 if factor % 1 == 0 else truncation(frame))]


@formula("linear", slope=factor_slope)
def _contrast(xp: Math, value: Value, factor: Value, mean: Value, offset: Value) -> Value:
    return gain_about.function(xp, value, factor, 1.0 - factor, mean) + offset


def contrast(frame: Frame, factor: float, pil: bool = False) -> list[Step]:
    mean = MEAN_GREY if is_rgb(frame) else MEAN
    return [] if factor == 1 else [Measure(mean), Pixel(_contrast, factor, mean, _blend_offset(frame, factor, pil))]


@formula("linear", mixes=True, slope=factor_slope)
def _saturate(xp: Math, rgb: Value, factor: Value, offset: Value) -> Value:
    return [channel + offset for channel in saturate.function(xp, rgb, factor)]


def saturation(frame: Frame, factor: float, pil: bool = False) -> list[Step]:
    return [Pixel(_saturate, factor, _blend_offset(frame, factor, pil))] if is_rgb(frame) and factor != 1 else []


@formula(mixes=True, clamps=False, slope=unit_slope)
def _turn_byte_hue(xp: Math, rgb: Value, levels: Value) -> Value:
    """Turn the hue through Pillow's HSV, whose bytes are truncated. A turn is 255 levels, but they wrap at 256."""
    hue, top, chroma = to_hue(xp, rgb)
    level = xp.floor(xp.where(hue < 0.0, hue + 6.0, hue) * 42.5 + 1e-3) + levels
    share = xp.floor(chroma * 255.0 / xp.maximum(top, 1e-12) + 1e-3) * (1 / 255)
    return from_hue(xp, xp.where(level > 255.5, level - 256.0, level) * (1 / 42.5), top, top * share)


def hue(frame: Frame, turns: float, pil: bool = False) -> list[Step]:
    if not is_rgb(frame):
        return []
    return [Pixel(_turn_byte_hue, float(int(turns * 255) % 256)) if pil else hue_step(turns)]


@formula("linear", positional=True)
def _sharpen(xp: Math, value: Value, box: Value, share: Value, offset: Value, right: Value, bottom: Value) -> Value:
    """Add a share of each pixel's distance from the mean of its `box`, except on the outermost pixels."""
    x, y = xp.position[:2]
    inside = (x > 1.0) & (x < right) & (y > 1.0) & (y < bottom)
    return xp.where(inside, value + (value - box) * share + offset, value)


def sharpness(frame: Frame, factor: float) -> list[Step]:
    """Blend with a 3x3 blur whose centre weighs 5 of 13. The outermost pixels stay as they are."""
    width, height = frame.canvas
    if factor == 1 or min(width, height) <= 2:
        return []
    kept = Keep("unsharpened")
    offset = 0.0 if factor % 1 == 0 else truncation(frame)
    box = Layer(kept, [Filter(_THIRDS, "replicate")])
    return [kept, Pixel(_sharpen, box, (factor - 1) * 9 / 13, offset, width - 1.0, height - 1.0)]


def gamma(frame: Frame, exponent: float, factor: float = 1.0) -> list[Step]:
    if not exponent:
        return [Pixel(gain, 0.0, factor)]
    return [Pixel(power, exponent)] if factor == 1 else [Pixel(power, exponent), Pixel(gain, factor, 0.0)]


@formula("stepped", clamps=False)
def _posterize(xp: Math, value: Value, factor: Value, offset: Value, top: Value, step: Value) -> Value:
    return clip(xp, xp.floor(value * factor + offset), 0.0, top) * step


def posterize(frame: Frame, bits: int) -> list[Step]:
    count = 2.0**bits
    white = frame.encoding.span
    if not frame.encoding.integer:
        return [Pixel(_posterize, count, 0.0, count - 1, 1 / count)]
    step = (white + 1) / count
    return [Pixel(_posterize, white / step, 0.5 / step, count - 1, step / white)] if step > 1 else []


def solarize(frame: Frame, threshold: float) -> list[Step]:
    """Invert the values from `threshold` up, which is in the array's own units."""
    encoding = frame.encoding
    # Half way between two levels, float32's rounding can't put either on the wrong side.
    edge = math.ceil(threshold) - 0.5 if encoding.integer else threshold
    return [Pixel(invert_from, (edge - encoding.low) / encoding.span)]


@formula()
def _autocontrast(xp: Math, value: Value, low: Value, high: Value, offset: Value) -> Value:
    """Stretch `low` to black and `high` to white.

    It is not declared linear, since as `value * slope + base` a narrow range loses the digits that decide truncation.
    """
    return xp.where(high - low > abs(high) * 1e-6, (value - low) * (1.0 / (high - low)) + offset, value)


def autocontrast(frame: Frame) -> list[Step]:
    return [Measure(_LEAST), Measure(_GREATEST), Pixel(_autocontrast, _LEAST, _GREATEST, truncation(frame))]


def equalize(frame: Frame) -> list[Step]:
    return by_curves(frame.encoding, by_steps, 0.0)


def invert(frame: Frame) -> list[Step]:
    return [Pixel(line, -1.0, 1.0)]


@formula("linear", mixes=True, clamps=False)
def _grey(xp: Math, rgb: Value, offset: Value) -> Value:
    return luma(rgb) + offset


def grey(frame: Frame, channels: int = 1, pil: bool = False) -> list[Step]:
    if is_rgb(frame):
        return [Pixel(_grey, 0.0 if pil else truncation(frame), channels=channels)]
    return [] if channels == 1 else [Pixel(first_channel, channels=channels)]


def gaussian_blur(frame: Frame, sizes: Sequence[int], sigmas: Sequence[float]) -> list[Step]:
    """Blur with a Gaussian. `sizes` and `sigmas` list x first, and the sizes are odd."""
    weights = [gaussian(sigma, size // 2) for size, sigma in zip(sizes, sigmas)]
    return [Filter(weights)] if max(sizes) > 1 else []


def box_gaussian_blur(sigma: float) -> list[Step]:
    """Pillow's Gaussian blur: three box blurs, each with ends that weigh just enough for a third of the variance."""
    variance = sigma * sigma / 3
    radius = math.floor((math.sqrt(12 * variance + 1) - 1) / 2)
    end = (2 * radius + 1) * (variance - radius * (radius + 1) / 3) / (2 * ((radius + 1) ** 2 - variance))
    box = np.array([end, *[1.0] * (2 * radius + 1), end]) / (2 * (radius + end) + 1)
    return [Filter([tuple(np.convolve(np.convolve(box, box), box).tolist())] * 2, "reflect")]


def permute_channels(frame: Frame, order: Sequence[int]) -> list[Step]:
    """Channel i of the result is channel `order[i]`."""
    if len(order) != frame.channels:
        raise ValueError(f"the permutation has {len(order)} entries, but the image has {frame.channels} channels")
    return reordered(order)
