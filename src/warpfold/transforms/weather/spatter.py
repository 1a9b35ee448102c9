"""Liquid on the lens."""

from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, number, optional
from ...arguments.codes import NoneReadsAs
from ...steps import Layer, Math, Measure, Pixel, Statistic, Steps, Value, blank, clip, formula
from ...steps.noise import uniform
from .. import reading
from ..colour.dtypes import BYTES
from ..extras import opencv
from ..fields import Pair, Probability, either_way, from_zero
from ..filters.sizes import MOST_TAPS
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import add_layer, blend, white_noise
from ..rng import Rng
from .shared import blur, paint, rgb

_COLOURS = {"rain": (238, 238, 175), "mud": (20, 42, 63)}
_EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]], np.float32)
_SIGMA = number(0, MOST_TAPS // 9)
_PEAK = Statistic("max")

Share = Annotated[Pair, either_way(number(0, 1), from_zero)]


@formula("stepped", clamps=False)
def _pooled(xp: Math, depth: Value, threshold: Value) -> Value:
    """Return the depth, cut to an 8-bit level, or 0 where it is below the threshold."""
    return xp.where(depth < threshold, 0.0, xp.floor(clip(xp, depth) * 255.0) * (1 / 255))


@formula("stepped", clamps=False)
def _wet(xp: Math, depth: Value, threshold: Value) -> Value:
    return xp.where(depth > threshold, 1.0, 0.0)


@formula("noise", clamps=False)
def _specks(xp: Math, value: Value) -> Value:
    return xp.where(uniform(xp, xp.position) < 0.1, 1.0, 0.0)


@formula("linear", clamps=False)
def _peaking_at(xp: Math, value: Value, wanted: Value, peak: Value) -> Value:
    """Scale a picture whose greatest value is `peak`, so that this becomes `wanted`."""
    return value * (wanted / xp.maximum(peak, 1e-12))


@formula("linear")
def _cover(xp: Math, value: Value, share: Value, colour: Value) -> Value:
    return blend(value, colour, share)


def _glints(pools: Array) -> Array:
    """Return each drop's depth times its relief, lit from one side, as uint16.

    The relief is the rank of the distance from a drop's edge, where distances over a pixel count as one.
    """
    cv2 = opencv('Spatter(mode="rain")')
    distance = cv2.distanceTransform(~cv2.Canny(pools, 50, 150), cv2.DIST_L2, 5)
    distance = cv2.GaussianBlur(distance, (3, 3), 1, borderType=cv2.BORDER_REPLICATE)
    relief = cv2.filter2D(cv2.equalizeHist(cv2.convertScaleAbs(distance, alpha=255)), -1, _EMBOSS)
    relief = cv2.GaussianBlur(relief, (5, 5), 1.5, borderType=cv2.BORDER_REPLICATE)
    return np.multiply(pools, relief[..., None], dtype=np.uint16)


@dataclass
class Spatter(ImageOnlyTransform):
    """Splash the lens with liquid, wherever blurred normal noise rises above a threshold.

    Args:
        mean: The mean of the noise.
        std: The standard deviation of the noise.
        gauss_sigma: The standard deviation of the blur, in pixels. A larger one makes larger drops.
        cutout_threshold: The threshold. Mud that rises nowhere above it is spread as fine specks.
        intensity: How strongly the liquid shows.
        mode: The liquid. "rain" needs the `opencv` extra.
        color: The liquid's (red, green, blue) in 8-bit levels. None means one that suits the mode.
    """

    mean: Share = (0.65, 0.65)
    std: Share = (0.3, 0.3)
    gauss_sigma: Annotated[Pair, either_way(number(0, MOST_TAPS // 9), from_zero)] = (2, 2)
    cutout_threshold: Share = (0.68, 0.68)
    intensity: Share = (0.6, 0.6)
    mode: Literal["rain", "mud"] = "rain"
    color: Annotated[
        tuple[float, float, float] | Any, NoneReadsAs(lambda spatter: _COLOURS[spatter.mode]), optional(rgb)
    ] = None
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        mean, std = rng.named("mean", rng.uniform(*self.mean)), rng.named("std", rng.uniform(*self.std))
        noise = Pixel(white_noise, mean, std, seed=rng.seed())
        return self._steps(rng, frame, blank(frame.canvas), [noise])

    def _steps(self, rng: Rng, frame: Frame, source: Array, noise: Steps) -> Steps:
        """Return the steps for a liquid whose depth, before it is blurred, is `source` taken through `noise`."""
        colour = paint(self.color, frame)
        sigma = rng.named("gauss_sigma", rng.uniform(*self.gauss_sigma), read=_SIGMA)
        threshold = rng.named("cutout_threshold", rng.uniform(*self.cutout_threshold), read=reading.SHARE)
        intensity = rng.named("intensity", rng.uniform(*self.intensity), read=reading.SHARE)
        depth = [*noise, *blur(sigma, round(3 * sigma), "replicate")]
        if self.mode == "rain":
            glints = _glints(frame.compute(source, [*depth, Pixel(_pooled, threshold, encoding=BYTES)]))
            strength = 0.9 * intensity * 65535 / max(int(glints.max()), 1)
            return [Pixel(add_layer, Layer(glints), tuple(level * strength for level in colour))]
        wet = frame.compute(source, [*depth, Pixel(_wet, threshold)])
        specks = [] if wet.max() else [Pixel(_specks, seed=rng.seed())]
        spread = blur(sigma, round(4 * sigma), "replicate")
        mud = Layer(wet, [*specks, *spread, Measure(_PEAK), Pixel(_peaking_at, intensity, _PEAK)])
        return [Pixel(_cover, mud, colour)]
