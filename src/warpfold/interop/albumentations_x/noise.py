"""Noise in patches, and a bias field that is made from noise."""

import math
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, integer, number, pair
from ...steps import Layer, Math, Pixel, Steps, Value, blank, formula, volumetric
from ...transforms.dropout.holes import MOST_HOLES
from ...transforms.fields import Flag, IntegerPair, Pair, UnitRange
from ...transforms.frame import Frame
from ...transforms.intensity import BiasField
from ...transforms.interface import ImageOnlyTransform
from ...transforms.layers import stretched
from ...transforms.noise import AdditiveNoise
from ...transforms.rng import Rng
from ...transforms.volumes import maps
from .inheriting import refuse_unread, with_values

Shares = Annotated[Pair, pair(number(0, 1, above=True))]


@formula("linear")
def _add_within(xp: Math, value: Value, noise: Value, inside: Value) -> Value:
    return xp.where(inside > 0.0, value + noise, value)


@dataclass
class AdditiveNoiseX(AdditiveNoise):
    """Add noise to each pixel of some random rectangles. Where they overlap, it is added once.

    Args:
        spatial_mode: It is always "patch".
        patch_count_range: The number of rectangles.
        patch_height_range: A rectangle's height, as a share of the image's.
        patch_width_range: A rectangle's width, as a share of the image's.
        per_channel: Whether each channel gets noise of its own.
    """

    spatial_mode: Literal["patch"] = "patch"  # type: ignore[assignment]
    patch_count_range: Annotated[IntegerPair, pair(integer(1, MOST_HOLES))] = (1, 1)
    patch_height_range: Shares = (0.1, 1.0)
    patch_width_range: Shares = (0.1, 1.0)
    per_channel: Flag = False

    def _check(self) -> None:
        refuse_unread(self, "approximation", "spatial_mode='patch'")
        super()._check()

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        patches = [self._patch(rng, *frame.canvas) for _ in range(rng.integer(*self.patch_count_range))]
        inside = np.zeros((*frame.canvas[::-1], 1), np.uint8)
        for left, top, right, bottom in rng.named("patches", patches):
            inside[top:bottom, left:right] = 1
        everywhere = with_values(self, spatial_mode="per_pixel" if self.per_channel else "shared")
        noise = Layer(blank(frame.canvas, frame.channels), AdditiveNoise.draw(everywhere, rng, frame))
        return [Pixel(_add_within, noise, Layer(inside))]

    def _patch(self, rng: Rng, full_width: int, full_height: int) -> tuple[int, int, int, int]:
        width = math.ceil(full_width * rng.uniform(*self.patch_width_range))
        height = math.ceil(full_height * rng.uniform(*self.patch_height_range))
        x, y = rng.integer(0, full_width - width), rng.integer(0, full_height - height)
        return x, y, x + width, y + height


@formula("linear")
def _times_exp(xp: Math, value: Value, exponent: Value) -> Value:
    return value * xp.exp(exponent)


@dataclass
class BiasFieldX(BiasField):
    """Multiply an image or a volume by `exp(F)`, where F is coarse normal noise that is enlarged linearly.

    Args:
        std_range: The standard deviation of the noise.
        scale_range: The size of the noise, as a share of each side. It has at least two points along each.
        per_channel: Whether each channel gets a field of its own.
    """

    std_range: UnitRange = (0.0, 0.5)
    scale_range: Shares = (0.025, 0.025)
    per_channel: Flag = False

    _assumes_range = True
    _target_names = ImageOnlyTransform._target_names  # type: ignore[assignment]

    def _check(self) -> None:
        refuse_unread(self, "coefficients order", "std_range, scale_range or per_channel")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        std = rng.named("std", rng.uniform(*self.std_range))
        scale = rng.named("scale", rng.uniform(*self.scale_range))
        canvas = frame.canvas if frame.depth is None else (*frame.canvas, frame.depth)
        coarse = tuple(min(side, max(2, math.trunc(side * scale))) for side in canvas)
        shape = *coarse[::-1], frame.channels if self.per_channel else 1
        noise = rng.numpy().normal(0, std, shape).astype(np.float32)
        if frame.depth is None:
            return [Pixel(_times_exp, Layer(noise, stretched(coarse, canvas)))]
        return volumetric([Pixel(_times_exp, Layer(noise, [maps.resize(coarse, canvas[::-1], maps.Style())]))])
