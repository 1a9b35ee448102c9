"""Per-pixel random numbers: a hash of the seed, the channel and the position, so the same on every back end."""

from collections.abc import Sequence

from .formula import Math, Value

# Odd multipliers that send the axes and the channel far apart among the 32-bit numbers.
_AXES = (0x9E3779B1, 0x7FEB352D, 0x846CA68B)
_CHANNEL = 0x2C1B3C6D


def uniform(xp: Math, position: Sequence[Value], shared: bool = False) -> Value:
    """Return a number in (0, 1) for the pixel that holds `position`. If `shared`, all channels get the same one."""
    bits = xp.seed if shared else xp.seed + xp.channel * _CHANNEL
    for coordinate, multiplier in zip(position, _AXES):
        bits = bits + xp.to_bits(xp.floor(coordinate)) * multiplier
    # MurmurHash3's finaliser. Its last shift changes only low bits, which are dropped here.
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return (xp.to_float(bits >> 9) + 0.5) * 2.0**-23


def normal(xp: Math, position: Sequence[Value], shared: bool = False) -> Value:
    """A standard normal number."""
    return normal_quantile(xp, uniform(xp, position, shared))


def normal_quantile(xp: Math, u: Value) -> Value:
    """Invert the standard normal CDF, by Abramowitz and Stegun 26.2.23, which is right to 5e-4."""
    t = xp.sqrt(xp.log(xp.minimum(u, 1.0 - u)) * -2.0)
    tail = t - ((t * 0.010328 + 0.802853) * t + 2.515517) / (((t * 0.001308 + 0.189269) * t + 1.432788) * t + 1.0)
    return xp.where(u < 0.5, -tail, tail)
