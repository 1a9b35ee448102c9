"""What the air and the lens do to light."""

import math
from typing import Annotated, Any, Literal

from ...arguments import dataclass, integer, number, numbers, pair
from ...steps import Canvas, Math, Pixel, Step, Steps, Value, formula, unit_slope
from ...steps.scalars import cos, greater, lesser, sin, sqrt
from ..fields import IntegerPair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import blend
from ..rng import Rng
from ..weather.shared import Region, squared_distance
from .shared import Amounts

MOST_FLARES = 64
"""The most rays, and the most ghosts. Each is a step."""
_FAINTEST = 40.0
"""Exponents are kept within this of 0, since denormal numbers are slow."""


def _fogged(xp: Math, channels: Value, colour: Value, thickness: Value) -> Value:
    clear = xp.exp(-xp.minimum(thickness, _FAINTEST))
    return [blend(fog, value, clear) for fog, value in zip(colour, channels)]


@formula(mixes=True, positional=True)
def _sloped_fog(xp: Math, channels: Value, colour: Value, density: Value, across: Value, down: Value) -> Value:
    """The depth is 1 at the first pixel, and falls by `across` and `down` with each column and row."""
    depth = 1.0 - (xp.position[0] - 0.5) * across - (xp.position[1] - 0.5) * down
    return _fogged(xp, channels, colour, depth * density)


@formula(mixes=True, positional=True)
def _radial_fog(xp: Math, channels: Value, colour: Value, density: Value, x: Value, y: Value) -> Value:
    """`density` is for each pixel of distance from the pixel (x, y)."""
    return _fogged(xp, channels, colour, xp.sqrt(squared_distance(xp, x, y)) * density)


@dataclass
class AtmosphericFog(ImageOnlyTransform):
    """Fade towards the colour of fog with distance: the share `exp(-density * depth)` of the picture is left.

    The depth runs from 0 to 1, and follows from a pixel's position alone.

    Args:
        density_range: The fog's density.
        fog_color: The fog's colour from 0 to 255, whatever the image's type: one level for all channels, or one for
            each.
        depth_mode: What is furthest away: the top ("linear"), the top left ("diagonal") or the corners ("radial").
    """

    density_range: Amounts = (1.0, 3.0)
    fog_color: Annotated[tuple[float, ...] | Any, numbers(number(0, 255))] = (200, 200, 200)
    depth_mode: Literal["linear", "diagonal", "radial"] = "linear"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        levels = self.fog_color if isinstance(self.fog_color, tuple) else (self.fog_color,)
        if len(levels) != frame.channels and len(set(levels)) > 1:
            raise ValueError(f"fog_color {levels} has {len(levels)} values for {frame.channels} channels")
        colour = tuple([level / 255 for level in (levels * frame.channels)[: frame.channels]])
        density = rng.named("density", rng.uniform(*self.density_range))
        width, height = frame.canvas
        if self.depth_mode == "radial":
            corner = sqrt(width * width + height * height) / 2
            return [Pixel(_radial_fog, colour, density / corner, width / 2, height / 2)]
        across, down = (1 / greater(side - 1, 1) for side in frame.canvas)
        slopes = (0.0, down) if self.depth_mode == "linear" else (across / 2, down / 2)
        return [Pixel(_sloped_fog, colour, density, *slopes)]


@formula(mixes=True, positional=True, slope=unit_slope)
def _vignetted(xp: Math, channels: Value, centre: Value, weights: Value) -> Value:
    across, down = xp.position[0] - centre[0], xp.position[1] - centre[1]
    light = 1.0 - across * across * weights[0] - down * down * weights[1]
    return [value * light for value in channels]


@dataclass
class Vignetting(ImageOnlyTransform):
    """Darken by the square of the distance from a centre, where distances are in shares of each side.

    Args:
        intensity_range: The share of the light that the furthest corner loses.
        center_range: The centre's x and y, as shares of the width and the height.
    """

    intensity_range: UnitRange = (0.2, 0.5)
    center_range: UnitRange = (0.3, 0.7)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        intensity = rng.named("intensity", rng.uniform(*self.intensity_range))
        x = rng.named("center_x", rng.uniform(*self.center_range))
        y = rng.named("center_y", rng.uniform(*self.center_range))
        width, height = frame.canvas
        across = greater(x, 1 - 1 / width - x)
        down = greater(y, 1 - 1 / height - y)
        strength = intensity / greater(across * across + down * down, 1e-12)
        centre = x * width + 0.5, y * height + 0.5
        return [Pixel(_vignetted, centre, (strength / (width * width), strength / (height * height)))]


@formula("stepped", mixes=True, positional=True)
def _streak(xp: Math, channels: Value, source: Value, way: Value, reach: Value, sigma: Value, peak: Value) -> Value:
    """Add a line through `source` in the direction `way`, which has a Gaussian profile and ends after `reach`."""
    x, y = xp.position[0] - source[0], xp.position[1] - source[1]
    aside = (x * way[1] - y * way[0]) / sigma
    light = xp.exp(xp.minimum(aside * aside, _FAINTEST) * -0.5) * peak
    light = xp.where(abs(x * way[0] + y * way[1]) < reach, light, 0.0)
    return [value + light for value in channels]


@formula("stepped", mixes=True, positional=True)
def _ghost(xp: Math, channels: Value, x: Value, y: Value, radius: Value, peak: Value) -> Value:
    """Add a disc around the pixel (x, y). The larger it is, the softer is its edge."""
    outside = (xp.sqrt(squared_distance(xp, x, y)) - radius + 0.25) / (radius * 0.13)
    light = peak / (xp.exp(xp.minimum(outside, _FAINTEST)) + 1.0)
    return [value + light for value in channels]


@dataclass
class LensFlare(ImageOnlyTransform):
    """Add the rays of a bright light, and its ghosts on the line from there through the picture's centre.

    Args:
        flare_roi: The region in which the light lies.
        num_ghosts_range: The number of ghosts.
        intensity_range: The brightness of the rays before they are blurred, as a share of white. Ghosts are fainter.
        num_rays_range: The number of lines through the light, each of which makes a ray on both sides.
        bloom_range: The radius of the blur of the rays, as a share of the image's diagonal.
    """

    flare_roi: Region = (0, 0, 1, 0.5)
    num_ghosts_range: Annotated[IntegerPair, pair(integer(0, MOST_FLARES))] = (3, 7)
    intensity_range: UnitRange = (0.3, 0.7)
    num_rays_range: Annotated[IntegerPair, pair(integer(0, MOST_FLARES))] = (4, 8)
    bloom_range: UnitRange = (0.01, 0.05)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        left, top, right, bottom = self.flare_roi
        source = math.floor(rng.uniform(left, right) * width), math.floor(rng.uniform(top, bottom) * height)
        source = rng.named("flare_center", source)
        intensity = rng.named("starburst_intensity", rng.uniform(*self.intensity_range))
        return self._rays(rng, frame.canvas, source, intensity) + self._ghosts(rng, frame.canvas, source, intensity)

    def _rays(self, rng: Rng, canvas: Canvas, source: Canvas, intensity: float) -> list[Step]:
        width, height = canvas
        count = int(rng.integer(*self.num_rays_range))
        first = rng.random()
        angles = rng.named("starburst_angles", [(first + ray) * math.pi / count for ray in range(2 * count)])
        radius = greater(math.floor(rng.uniform(*self.bloom_range) * sqrt(width * width + height * height)), 1)
        sigma = 0.3 * rng.named("bloom_radius", radius) + 0.5  # OpenCV's, for a kernel of this radius
        centre = source[0] + 0.5, source[1] + 0.5
        steps: list[Step] = []
        for angle in angles[: len(angles) // 2]:
            way = cos(angle), sin(angle)
            # Before the blur, a ray has one pixel in each row, or in each column.
            peak = intensity * greater(abs(way[0]), abs(way[1])) / (sigma * math.sqrt(math.tau))
            steps.append(Pixel(_streak, centre, way, greater(width, height), sigma, peak))
        return steps

    def _ghosts(self, rng: Rng, canvas: Canvas, source: Canvas, intensity: float) -> list[Step]:
        count = int(rng.integer(*self.num_ghosts_range))
        ghosts = []
        for place in range(1, count + 1):
            share = place / (count + 1)
            x, y = (math.floor(blend(start, side - start, share)) for start, side in zip(source, canvas))
            radius = greater(math.floor(lesser(*canvas) * (0.02 - 0.01 * share)), 2)
            ghosts.append((x, y, radius, intensity * (1 - 0.6 * share)))
        return [Pixel(_ghost, *ghost) for ghost in rng.named("ghosts", ghosts)]
