"""Lightness as HLS has it, for a grey or a colour pixel."""

from collections.abc import Sequence
from functools import reduce

from ...steps import Math, Value


def hls_lightness(xp: Math, channels: Sequence[Value]) -> Value:
    return (reduce(xp.maximum, channels) + reduce(xp.minimum, channels)) * 0.5


def relit(xp: Math, channels: Sequence[Value], old: Value, new: Value) -> list[Value]:
    """Take a colour from the lightness `old` to `new`, at the same hue and saturation.

    If `old` is black or white or beyond them, there is no saturation to keep, and the chroma stays.
    """
    room = xp.minimum(old, 1.0 - old)
    ratio = xp.where(room > 1e-6, xp.maximum(xp.minimum(new, 1.0 - new), 0.0) / room, 1.0)
    return [(channel - old) * ratio + new for channel in channels]
