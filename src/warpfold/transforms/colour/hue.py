"""Changes of hue and saturation."""

from collections.abc import Callable
from typing import Annotated

from ...arguments import accepting, dataclass, number, pair
from ...steps import (
    Formula,
    Math,
    Measure,
    Pixel,
    Statistic,
    Step,
    Steps,
    Value,
    clip,
    factor_slope,
    formula,
    unit_slope,
)
from .. import reading
from ..fields import Pair, Probability, Symmetric, symmetric
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .spaces import LARGEST_NUDGE, hue_nudged, hue_turned, is_rgb, luma, ranked
from .tone import MEAN, gain, gain_about


@formula("linear", mixes=True, clamps=False)
def grey(xp: Math, rgb: Value) -> Value:
    return luma(rgb)


@formula("linear", mixes=True, slope=factor_slope)
def saturate(xp: Math, rgb: Value, factor: Value) -> Value:
    """Multiply each channel's distance from the pixel's luma by `factor`."""
    base = luma(rgb) * (1.0 - factor)
    return [channel * factor + base for channel in rgb]


@formula(mixes=True, clamps=False, slope=unit_slope)
def turn_hue(xp: Math, rgb: Value, turns: Value) -> Value:
    return hue_turned(xp, rgb, turns)


@formula(mixes=True, clamps=False, slope=unit_slope)
def _nudge_hue(xp: Math, rgb: Value, turns: Value) -> Value:
    return hue_nudged(xp, rgb, turns)


def hue_step(turns: float) -> Pixel:
    """Return the step that turns the hue by this share of the circle. A small turn gets a cheaper formula."""
    return Pixel(_nudge_hue if abs(turns) <= LARGEST_NUDGE else turn_hue, turns)


def _in_hsv(xp: Math, rgb: Value, turns: Value, change: Callable[[Value, Value, Value], tuple[Value, Value]]) -> Value:
    """Change a pixel's HSV saturation and value, and turn its hue, without converting it to HSV.

    `change(chroma, most, value)` returns the new chroma and value. The saturation is `chroma / most` before and after
    it. `turns` is at most LARGEST_NUDGE either way, or None for no turn.
    """
    low, _, top = ranked(xp, rgb)
    chroma = top - low
    most = xp.maximum(abs(top), 1e-12)
    changed, value = change(chroma, most, top)
    stretch = changed / (most * xp.maximum(chroma, 1e-12)) * abs(value)
    return [value - (top - channel) * stretch for channel in (rgb if turns is None else hue_nudged(xp, rgb, turns))]


def _after_turning(turns: float, change: Formula, *numbers: float) -> Steps:
    """Return the steps that turn the hue and then apply the formula `change` with these numbers.

    The formula makes a small turn itself, which it takes as its last parameter.
    """
    if abs(turns) > LARGEST_NUDGE:
        return [hue_step(turns), Pixel(change, *numbers)]
    return [Pixel(change, *numbers, turns) if turns else Pixel(change, *numbers)]


@formula(mixes=True, clamps=False, slope=unit_slope)
def shift_hsv(
    xp: Math, rgb: Value, saturation: Value, value: Value, low: Value, high: Value, turns: Value = None
) -> Value:
    """Add to the HSV saturation and value, and keep the value between `low` and `high`."""

    def shifted(chroma: Value, most: Value, top: Value) -> tuple[Value, Value]:
        # Grey has no hue to strengthen. The shift fades in over the first level, so that rounding can't set it off.
        faded = xp.minimum(chroma, 1 / 255) * (saturation * 255.0)
        return clip(xp, chroma + faded * most, 0.0, xp.maximum(chroma, most)), clip(xp, top + value, low, high)

    return _in_hsv(xp, rgb, turns, shifted)


MEAN_GREY = Statistic("mean", grey)


@accepting("(1 - n, 1 + n), but not below 0")
def _about_one(spread: float) -> tuple[float, float]:
    if spread < 0:
        raise ValueError(f"one number must be at least 0, not {spread}")
    return max(1 - spread, 0), 1 + spread


Factor = Annotated[Pair, pair(number(0), _about_one)]
"""A range of factors; one number n means (1 - n, 1 + n)."""


_TURNS = number(-0.5, 0.5)
_ORDER = reading.order(4)


def _all_four(order: list[int]) -> list[int]:
    """The order of ColorJitter's changes, followed by those that do nothing."""
    return order + [place for place in range(4) if place not in order]


@dataclass
class ColorJitter(ImageOnlyTransform):
    """Scale brightness, contrast and saturation, and turn the hue, in random order.

    Args:
        brightness: The factor of every value.
        contrast: The factor of each value's distance from the image's mean grey.
        saturation: The factor of each channel's distance from the pixel's grey.
        hue: The turn of the hue, as a share of the circle.
    """

    brightness: Factor = (0.8, 1.2)
    contrast: Factor = (0.8, 1.2)
    saturation: Factor = (0.8, 1.2)
    hue: Annotated[Pair, pair(number(-0.5, 0.5), symmetric)] = (-0.5, 0.5)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        brightness = rng.named("brightness", rng.uniform(*self.brightness), read=reading.AMOUNT)
        contrast = rng.named("contrast", rng.uniform(*self.contrast), read=reading.AMOUNT)
        saturation = rng.named("saturation", rng.uniform(*self.saturation), read=reading.AMOUNT)
        turns = rng.named("hue", rng.uniform(*self.hue), read=_TURNS)
        coloured = is_rgb(frame)
        changes: dict[int, list[Step]] = {}
        if brightness != 1:
            changes[0] = [Pixel(gain, brightness, 0.0)]
        if contrast != 1:
            mean = MEAN_GREY if coloured else MEAN
            changes[1] = [Measure(mean), Pixel(gain_about, contrast, 1 - contrast, mean)]
        if saturation != 1 and coloured:
            changes[2] = [Pixel(saturate, saturation)]
        if turns and coloured:
            changes[3] = [hue_step(turns)]
        order = rng.named("order", rng.shuffled(list(changes)), _all_four, _ORDER)
        return [step for place in order for step in changes.get(place, ())]


@dataclass
class HueSaturationValue(ImageOnlyTransform):
    """Add to hue, saturation and value, in OpenCV's 8-bit units.

    Args:
        hue_shift_limit: What is added to the hue, of which 180 is a whole turn.
        sat_shift_limit: What is added to the saturation, of which 255 is the whole range.
        val_shift_limit: What is added to the value, of which 255 is the whole range.
    """

    hue_shift_limit: Symmetric = (-20, 20)
    sat_shift_limit: Symmetric = (-30, 30)
    val_shift_limit: Symmetric = (-20, 20)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        turns = rng.named("hue_shift", rng.uniform(*self.hue_shift_limit)) / 180
        saturation = rng.named("sat_shift", rng.uniform(*self.sat_shift_limit)) / 255
        value = rng.named("val_shift", rng.uniform(*self.val_shift_limit)) / 255
        if not is_rgb(frame):
            return [Pixel(gain, 1.0, value)]
        if not saturation and not value:
            return [hue_step(turns)]
        limits = (0.0, 1.0) if frame.encoding.bounded else (-3e38, 3e38)
        return _after_turning(turns, shift_hsv, saturation, value, *limits)


@formula(mixes=True, slope=lambda saturation, value, *_: factor_slope(saturation) * factor_slope(value))
def _scale_hsv(xp: Math, rgb: Value, saturation: Value, value: Value, turns: Value = None) -> Value:
    """Multiply the HSV saturation and value by these factors."""

    def scaled(chroma: Value, most: Value, top: Value) -> tuple[Value, Value]:
        return xp.minimum(chroma * saturation, most), xp.minimum(top * value, xp.maximum(top, 1.0))

    return _in_hsv(xp, rgb, turns, scaled)


@dataclass
class HSVGains(ImageOnlyTransform):
    """YOLO's colour jitter: turn the hue, and scale saturation and value.

    Args:
        hue: The largest turn of the hue either way, as a share of the circle.
        saturation: The saturation's factor is drawn from 1 ± this.
        value: The value's factor is drawn from 1 ± this.
    """

    hue: Annotated[float, number(0, 0.5)] = 0.015
    saturation: Annotated[float, number(0, 1)] = 0.7
    value: Annotated[float, number(0, 1)] = 0.4
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        turns = rng.named("hue", rng.uniform(-self.hue, self.hue), read=_TURNS)
        saturation = rng.named("saturation", rng.uniform(-self.saturation, self.saturation))
        value = rng.named("value", rng.uniform(-self.value, self.value))
        if not is_rgb(frame):
            return [Pixel(gain, 1 + value, 0.0)]
        return _after_turning(turns, _scale_hsv, 1 + saturation, 1 + value)
