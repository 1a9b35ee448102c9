"""The formulas of Kornia's colour changes. Kornia clamps to 0..1, whatever range the image has.

From 0.9 on it clamps before and after a change. Earlier releases clamp only afterwards, and some changes not at all.
"""

from collections.abc import Callable
from functools import reduce, wraps

from ....steps import Formula, Math, Value, clip, factor_slope, formula, unit_slope
from ....steps.formula import Slope, Texture
from ....transforms.colour import hue, tone
from ....transforms.colour.hls import hls_lightness
from ....transforms.colour.spaces import dot, luma
from .releases import BEFORE_0_9


def clamped(
    texture: Texture = "smooth",
    *,
    mixes: bool = False,
    positional: bool = False,
    slope: Slope | None = None,
    always: bool = True,
) -> Callable[[Callable[..., Value]], Formula]:
    """Declare a formula that Kornia clamps, as `formula` would. With `always=False`, releases before 0.9 don't clamp
    it.
    """

    def limited(xp: Math, value: Value) -> Value:
        return [clip(xp, channel) for channel in value] if isinstance(value, list | tuple) else clip(xp, value)

    def declare(function: Callable[..., Value]) -> Formula:
        @wraps(function)
        def inside(xp: Math, value: Value, *parameters: Value) -> Value:
            if BEFORE_0_9:
                result = function(xp, value, *parameters)
                return limited(xp, result) if always else result
            return limited(xp, function(xp, limited(xp, value), *parameters))

        return Formula(inside, texture, mixes, False, positional, slope=slope)

    return declare


gain = clamped(slope=factor_slope)(tone.gain.function)
gain_about = clamped(slope=factor_slope)(tone.gain_about.function)
grey = clamped(mixes=True, slope=unit_slope, always=False)(lambda xp, rgb: luma(rgb))
blend_with_grey = clamped(mixes=True, slope=factor_slope)(hue.saturate.function)
turn_hue = clamped(mixes=True, slope=unit_slope, always=False)(hue.turn_hue.function)


@clamped(mixes=True, slope=factor_slope, always=False)
def scale_saturation(xp: Math, rgb: Value, factor: Value) -> Value:
    """Scale the saturation of HSV, but no further than to where the least channel is black."""
    top = reduce(xp.maximum, rgb)
    most = top / xp.maximum(top - reduce(xp.minimum, rgb), 1e-12)
    factor = xp.maximum(xp.minimum(most, factor), 0.0)
    return [top - (top - channel) * factor for channel in rgb]


@clamped(slope=lambda exponent, factor: tone.power_slope(exponent) * factor_slope(factor))
def gamma(xp: Math, value: Value, exponent: Value, factor: Value) -> Value:
    return xp.where(exponent > 0.0, tone.power.function(xp, value, exponent), 1.0) * factor


@clamped("stepped")
def solarise(xp: Math, value: Value, threshold: Value, addition: Value) -> Value:
    value = clip(xp, value + addition)
    return xp.where(value < threshold, value, 1.0 - value)


@clamped("stepped")
def round_down(xp: Math, value: Value, step: Value) -> Value:
    """Round down to a multiple of `step` of the 255 levels. The 1e-4 keeps a whole level from falling by one."""
    return xp.floor((value * 255.0 + 1e-4) / step) * (step * (1 / 255))


@clamped("stepped", always=False)
def posterise(xp: Math, value: Value, step: Value) -> Value:
    """As `round_down`, but a value outside 0..1 wraps round, as in a cast to bytes."""
    level = xp.where(value < 0.0, -xp.floor(value * -255.0), xp.floor(value * 255.0 + 1e-4))
    return xp.floor((level - xp.floor(level * (1 / 256)) * 256.0) / step) * (step * (1 / 255))


@clamped(slope=factor_slope, always=False)
def tint(xp: Math, value: Value, factor: Value) -> Value:
    return xp.minimum(value * factor, 1.0)


@clamped("stepped", mixes=True, always=False)
def snow(xp: Math, rgb: Value, threshold: Value, factor: Value) -> Value:
    """Multiply the lightness of HLS by `factor` where it is below the threshold, keeping hue and saturation."""
    old = hls_lightness(xp, rgb)
    new = xp.where(old < threshold, clip(xp, old * factor), old)
    room = xp.minimum(old, 1.0 - old)
    ratio = xp.where(abs(room) > 1e-6, xp.minimum(new, 1.0 - new) / room, 1.0)
    return [(channel - old) * ratio + new for channel in rgb]


@formula("linear", clamps=False)
def stretch(xp: Math, value: Value, low: Value, high: Value) -> Value:
    """Map `low` to 0 and `high` to 1, with Kornia's guard against dividing by zero."""
    return (value - low) / (high - low + 1e-6)


@formula("linear", mixes=True, clamps=False)
def weigh(xp: Math, channels: Value, weights: Value) -> Value:
    """Set every channel to the weighted sum of all."""
    return [dot(channels, weights)] * len(channels)


@formula("linear", clamps=False)
def drop(xp: Math, value: Value, dropped: Value, fill: Value) -> Value:
    return xp.where(dropped > 0.0, fill, value)
