"""Snow."""

import math
from typing import Annotated, Literal

from ...arguments import dataclass, number
from ...steps import Layer, Math, Pixel, Steps, Value, blank, clip, formula
from ...steps.noise import uniform
from .. import reading
from ..colour.hls import hls_lightness, relit
from ..colour.spaces import from_hue, luma, require_grey_or_rgb, to_hue
from ..fields import Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import white_noise
from ..rng import Rng
from .shared import blur

_GRAIN = blur(math.sqrt(2), 5)
_KEPT = 0.85
"""The factor of the hue, the saturation and the value under the method "texture"."""


@formula("stepped", mixes=True)
def _bleach(xp: Math, channels: Value, threshold: Value, factor: Value) -> Value:
    """Multiply the lightness by `factor`, where it is below `threshold`."""
    old = hls_lightness(xp, channels)
    bleached = relit(xp, channels, old, xp.minimum(old * factor, 1.0))
    return [xp.where(old < threshold, after, before) for after, before in zip(bleached, channels)]


@formula("noise", mixes=True)
def _frost(
    xp: Math, channels: Value, grain: Value, amount: Value, thinning: Value, factor: Value, sparkle: Value
) -> Value:
    """Brighten by `factor`, add snow from the layer `grain`, and turn the share `sparkle` of the pixels white.

    The snow adds the same number of 8-bit levels to the hue (180 to a turn), the saturation and the value. It falls off
    by `thinning` with each row.
    """
    snow = grain[0] * (1.0 - (xp.position[1] - 0.5) * thinning) * amount
    hue, top, chroma = to_hue(xp, channels if len(channels) == 3 else channels * 3)
    hue = xp.where(hue < 0.0, hue + 6.0, hue) + snow * (255 / 30)
    saturation = chroma / xp.maximum(top, 1e-12) + snow
    top = clip(xp, (clip(xp, top * factor) + snow) * _KEPT)
    rgb = from_hue(xp, hue * _KEPT, top, clip(xp, saturation * _KEPT) * top)
    sparkles = uniform(xp, xp.position, shared=True) < sparkle
    return [xp.where(sparkles, 1.0, channel) for channel in (rgb if len(channels) == 3 else [luma(rgb)])]


@dataclass
class RandomSnow(ImageOnlyTransform):
    """Make the image look snowed over.

    Args:
        brightness_coeff: Under "bleach", the factor of the lightness. Under "texture", the brightness is multiplied by
            1 plus this times the snow point.
        snow_point_range: The amount of snow. "bleach" changes the pixels whose lightness is below `1/3 + snow_point /
            2`.
        method: "bleach" lightens the dark parts. "texture" brightens the image under a sparkling grain that thins
            towards the bottom.
    """

    brightness_coeff: Annotated[float, number(0, above=True)] = 2.5
    snow_point_range: UnitRange = (0.1, 0.3)
    method: Literal["bleach", "texture"] = "bleach"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        amount = rng.named("snow_point", rng.uniform(*self.snow_point_range), read=reading.SHARE)
        require_grey_or_rgb(frame)
        if self.method == "bleach":
            # Between two 8-bit lightnesses, which come in half levels, so that every type bleaches the same pixels.
            threshold = (math.ceil(amount * 127.5 + 85) - 0.75) / 255
            return [Pixel(_bleach, threshold, self.brightness_coeff)]
        grain = Layer(blank(frame.canvas), [Pixel(white_noise, 0.5, 0.3, seed=rng.seed()), *_GRAIN])
        return [self._frosted(frame, amount, grain, 0.01, rng.seed())]

    def _frosted(self, frame: Frame, amount: float, grain: Layer, sparkle: float, seed: int) -> Pixel:
        thinning = 0.8 / max(frame.canvas[1] - 1, 1)
        return Pixel(_frost, grain, amount, thinning, 1 + self.brightness_coeff * amount, sparkle, seed=seed)
