"""Uneven light."""

import math
from typing import Annotated, Literal

from ...arguments import dataclass, integer, number
from ...steps import Canvas, Math, Pixel, Steps, Value, formula, unit_slope
from .. import reading
from ..fields import Pair, Probability, Shares, either_way
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .shared import squared_distance


@formula(positional=True, slope=unit_slope)
def _ramp(xp: Math, value: Value, start: Value, across: Value, down: Value) -> Value:
    return value * (start + (xp.position[0] - 0.5) * across + (xp.position[1] - 0.5) * down)


@formula(mixes=True, positional=True, slope=unit_slope)
def _cone(xp: Math, channels: Value, x: Value, y: Value, slope: Value) -> Value:
    factor = xp.sqrt(squared_distance(xp, x, y)) * slope + 1.0
    return [channel * factor for channel in channels]


@formula(mixes=True, positional=True, slope=unit_slope)
def _spot(xp: Math, channels: Value, x: Value, y: Value, falloff: Value, peak: Value) -> Value:
    factor = xp.exp(squared_distance(xp, x, y) * falloff) * peak + 1.0
    return [channel * factor for channel in channels]


def _linear(canvas: Canvas, intensity: float, degrees: float) -> Pixel:
    """Return the step that multiplies by `1 + intensity * (2 * t - 1)`.

    t grows in the direction of the angle, from the top left corner.
    """
    across = math.cos(math.radians(degrees))
    down = math.sin(math.radians(degrees))
    start = 0.0
    if degrees % 45 == 0 and degrees < 360:  # only at these angles does Albumentations stretch t to 0..1
        span = abs(across) + abs(down)
        across, down = across / span, down / span
        start = -min(across, 0) - min(down, 0)
    slopes = (2 * intensity * part / max(side - 1, 1) for part, side in zip((across, down), canvas))
    return Pixel(_ramp, 1 + intensity * (2 * start - 1), *slopes)


_CORNERS = (0, 0), (1, 0), (1, 1), (0, 1)
"""Whether each is on the right and at the bottom, in the order in which Albumentations numbers them."""


@dataclass
class Illumination(ImageOnlyTransform):
    """Multiply by a smooth pattern of light.

    Args:
        mode: The pattern: a ramp at an angle, a slope away from a corner, or a Gaussian spot. The corner keeps its own
            brightness, and "brighten" dims the rest.
        intensity_range: About how far the factor strays from 1.
        effect_type: The sign of the change. "both" draws it.
        angle_range: The ramp's angle, in degrees.
        center_range: The spot's centre, as a share of each side.
        sigma_range: The spot's standard deviation, as a share of the longer side.
    """

    mode: Literal["linear", "corner", "gaussian"] = "linear"
    intensity_range: Annotated[Pair, either_way(number(0.01, 0.2))] = (0.01, 0.2)
    effect_type: Literal["brighten", "darken", "both"] = "both"
    angle_range: Annotated[Pair, either_way(number(0, 360))] = (0, 360)
    center_range: Shares = (0.1, 0.9)
    sigma_range: Annotated[Pair, either_way(number(0.2, 1))] = (0.2, 1.0)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        intensity = rng.uniform(*self.intensity_range)
        if self.effect_type == "darken" or (self.effect_type == "both" and rng.random() < 0.5):
            intensity = -intensity
        intensity = rng.named("intensity", intensity)
        if self.mode == "linear":
            degrees = rng.named("angle", rng.uniform(*self.angle_range))
            return [_linear(frame.canvas, intensity, degrees)]
        width, height = frame.canvas
        if self.mode == "corner":
            drawn = rng.integer(0, 1), rng.integer(0, 1)
            right, below = rng.named("corner", drawn, _CORNERS.index, lambda place: _CORNERS[integer(0, 3)(place)])
            corner = right * (width - 1), below * (height - 1)
            return [Pixel(_cone, *corner, -intensity / math.hypot(width, height))]
        x, y = rng.named("center", (rng.uniform(*self.center_range), rng.uniform(*self.center_range)))
        sigma = max(width, height) * rng.named("sigma", rng.uniform(*self.sigma_range), read=reading.POSITIVE)
        return [Pixel(_spot, width * x, height * y, -0.5 / sigma**2, intensity)]
