"""The noise of a camera's sensor."""

from typing import Annotated

from ...arguments import dataclass, number, pair
from ...steps import Math, Measure, Pixel, Statistic, Steps, Value, formula
from ...steps.noise import normal, uniform
from .. import reading
from ..colour.hls import hls_lightness, relit
from ..colour.hue import turn_hue
from ..colour.spaces import is_rgb, raised
from ..fields import Pair, Probability, Shares, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .quantiles import poisson_quantile

_GAMMA = 2.2
_FAINTEST_PHOTON = 1e-14
"""Below this, shot noise is lost in the rounding of a float32."""

LIGHTNESS_SPREAD = Statistic("std", formula(mixes=True)(hls_lightness))


@formula("noise", mixes=True)
def _grain(xp: Math, channels: Value, intensity: Value, spread: Value) -> Value:
    """Move the lightness towards white, by `intensity` times a Poisson count. `spread` is the lightness's deviation."""
    hits = poisson_quantile(xp, uniform(xp, xp.position, shared=True), xp.minimum(spread * intensity, 1e30))
    old = hls_lightness(xp, channels)
    return relit(xp, channels, old, old + xp.minimum(hits * intensity, 1.0) * (1.0 - old))


@formula("noise", mixes=True, clamps=False)
def hue_noise(xp: Math, rgb: Value, turns: Value) -> Value:
    """Turn each pixel's hue by a normal number whose standard deviation is `turns`."""
    return turn_hue.function(xp, rgb, normal(xp, xp.position, shared=True) * turns)


@dataclass
class ISONoise(ImageOnlyTransform):
    """Lighten scattered pixels, more of them in an image of more contrast, and jitter each pixel's hue.

    Args:
        color_shift: The standard deviation of each pixel's hue is this times `intensity`, in degrees.
        intensity: Each pixel goes this share of the way to white a Poisson number of times. That number's mean is this
            times the standard deviation of the image's lightness.
    """

    color_shift: UnitRange = (0.01, 0.05)
    intensity: Annotated[Pair, pair(number(0, 1e6))] = (0.1, 0.5)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        shift = rng.named("color_shift", rng.uniform(*self.color_shift))
        intensity = rng.named("intensity", rng.uniform(*self.intensity), read=reading.AMOUNT)
        grain = Measure(LIGHTNESS_SPREAD), Pixel(_grain, intensity, LIGHTNESS_SPREAD, seed=rng.seed())
        return [*grain, Pixel(hue_noise, shift * intensity / 360, seed=rng.seed())] if is_rgb(frame) else grain


@formula("noise")
def _count_photons(xp: Math, value: Value, photon: Value) -> Value:
    """Convert the value to linear light, round that to a Poisson count of photons, and convert it back.

    A negative value gives the negative of the result for its size, as under a gamma curve.
    """
    expected = xp.minimum(raised(xp, abs(value), _GAMMA) * (1.0 / photon), 1e30) + 1e-6
    size = raised(xp, poisson_quantile(xp, uniform(xp, xp.position), expected) * photon, 1 / _GAMMA)
    return xp.where(value < 0.0, -size, size)


@dataclass
class ShotNoise(ImageOnlyTransform):
    """Count each value's light in photons, with Poisson noise.

    Args:
        scale_range: One photon's share of linear white. A larger one is noisier.
    """

    scale_range: Annotated[Pair, pair(number(0))] = (0.1, 0.3)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        photon = rng.named("scale", rng.uniform(*self.scale_range), read=reading.AMOUNT)
        return [Pixel(_count_photons, photon, seed=rng.seed())] if photon > _FAINTEST_PHOTON else []


@formula("noise", mixes=True, clamps=False)
def _sprinkle(xp: Math, channels: Value, amount: Value, salt: Value) -> Value:
    """Make a pixel white with the probability `salt`, and black with the probability `amount - salt`."""
    u = uniform(xp, xp.position, shared=True)
    level = xp.where(u < salt, 1.0, 0.0)
    return [xp.where(u < amount, level, channel) for channel in channels]


@dataclass
class SaltAndPepper(ImageOnlyTransform):
    """Turn random pixels white or black.

    Args:
        amount: The probability that a pixel changes.
        salt_vs_pepper: The share of the changed pixels that become white.
    """

    amount: Shares = (0.01, 0.06)
    salt_vs_pepper: Shares = (0.4, 0.6)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        amount = rng.named("amount", rng.uniform(*self.amount), read=reading.SHARE)
        salt = rng.named("salt_vs_pepper", rng.uniform(*self.salt_vs_pepper), read=reading.SHARE)
        return [Pixel(_sprinkle, amount, amount * salt, seed=rng.seed())]
