"""Conversions that formulas share."""

from collections.abc import Sequence
from functools import reduce
from operator import add, mul

from ...steps import Math, Value, clip
from ..frame import Frame


def require_grey_or_rgb(frame: Frame) -> None:
    if frame.channels not in (1, 3):
        raise ValueError(f"needs an image of 1 or 3 channels, not {frame.channels}")


def is_rgb(frame: Frame) -> bool:
    """Return True for 3 channels and False for 1. Any other number is an error."""
    require_grey_or_rgb(frame)
    return frame.channels == 3


def require_rgb(frame: Frame) -> None:
    if frame.channels != 3:
        raise ValueError(f"needs an image of 3 channels, not {frame.channels}")


def dot(values: Sequence[Value], weights: Sequence[Value]) -> Value:
    return reduce(add, map(mul, values, weights))


def luma(rgb: Sequence[Value]) -> Value:
    """Return the grey value of a colour, by ITU-R BT.601."""
    return rgb[0] * 0.299 + rgb[1] * 0.587 + rgb[2] * 0.114


def to_hue(xp: Math, rgb: Sequence[Value]) -> tuple[Value, Value, Value]:
    """Return the hue in sixths of a turn, the greatest channel, and the chroma (the greatest less the least)."""
    r, g, b = rgb
    top = xp.maximum(r, xp.maximum(g, b))
    chroma = top - xp.minimum(r, xp.minimum(g, b))
    turn = xp.where(top == r, g - b, xp.where(top == g, b - r + chroma * 2.0, r - g + chroma * 4.0))
    return turn / xp.maximum(chroma, 1e-12), top, chroma


def from_hue(xp: Math, hue: Value, top: Value, chroma: Value) -> list[Value]:
    """Return red, green and blue. This is the inverse of `to_hue`, and the hue may lie outside 0..6."""
    hue = hue - xp.floor(hue * (1 / 6)) * 6.0
    drops = 2.0 - abs(hue - 3.0), abs(hue - 2.0) - 1.0, abs(hue - 4.0) - 1.0
    return [top - chroma * clip(xp, drop) for drop in drops]


def ranked(xp: Math, rgb: Sequence[Value]) -> tuple[Value, Value, Value]:
    """Return the least, the middle and the greatest channel."""
    r, g, b = rgb
    low, high = xp.minimum(r, g), xp.maximum(r, g)
    return xp.minimum(low, b), xp.maximum(low, xp.minimum(high, b)), xp.maximum(high, b)


LARGEST_NUDGE = 1 / 6
"""The largest turn of the hue, as a share of the circle, that `hue_nudged` can make."""


def hue_nudged(xp: Math, rgb: Sequence[Value], turns: Value) -> list[Value]:
    """Turn the hue by at most LARGEST_NUDGE. The result is that of `from_hue`, but the hue is never computed.

    Round the hue circle, a channel is a triangle wave that is cut off at the least and the greatest channel. Uncut, its
    value would be `2 * channel - middle`. A turn slides it along that wave.
    """
    low, middle, top = ranked(xp, rgb)
    falling, rising = ((top - low) * (turns * sixths) + middle for sixths in (6.0, -6.0))
    return [clip(xp, rgb[c] * 2.0 - xp.where(rgb[c - 2] > rgb[c - 1], falling, rising), low, top) for c in range(3)]


def hue_turned(xp: Math, rgb: Sequence[Value], turns: Value) -> list[Value]:
    """Turn the hue by any share of the circle. Whole thirds of a turn rotate the channels, and the rest is a nudge."""
    thirds = xp.floor(turns * 3.0 + 0.5)
    slid = hue_nudged(xp, rgb, (turns * 3.0 - thirds) * (1 / 3))
    thirds = thirds - xp.floor((thirds + 0.5) * (1 / 3)) * 3.0
    return [xp.where(thirds < 0.5, slid[c], xp.where(thirds < 1.5, slid[c - 1], slid[c - 2])) for c in range(3)]


def raised(xp: Math, value: Value, exponent: float) -> Value:
    """Return `value ** exponent`, where a value below 1e-30 counts as that."""
    return xp.exp(xp.log(xp.maximum(value, 1e-30)) * exponent)


def lightness(xp: Math, rgb: Sequence[Value]) -> Value:
    """Return the CIE L* of an sRGB colour, divided by 100."""
    r, g, b = (xp.where(c > 0.04045, raised(xp, (c + 0.055) * (1 / 1.055), 2.4), c * (1 / 12.92)) for c in rgb)
    y = r * 0.212671 + g * 0.715160 + b * 0.072169
    return xp.where(y > 0.008856, raised(xp, y, 1 / 3) * 1.16 - 0.16, y * 9.033)
