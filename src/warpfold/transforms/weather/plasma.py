"""Light and shade in a fractal pattern."""

import math
from typing import Annotated

import numpy as np

from ...arguments import dataclass, integer, number
from ...steps import Canvas, Layer, Math, Measure, Pixel, Steps, Value, formula, line
from .. import reading
from ..colour.tone import MEAN
from ..fields import Pair, Probability, Shares, either_way
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import add_layer, stretched
from ..rng import Rng

Change = Annotated[Pair, either_way(number(-1, 1))]
Size = Annotated[int, "The most points that the pattern has along a side, before it is enlarged.", integer(1, 8193)]
Roughness = Annotated[
    float, "The factor of the pattern's noise from each scale to the next finer.", number(0, above=True)
]


def _midpoints(noise: Array, neighbours: Array) -> Array:
    """Return the mean of four neighbours plus noise, or 0 where that mean is not positive.

    `neighbours` is their sum, and is overwritten with the result.
    """
    raised = neighbours > 0
    neighbours *= 0.25
    neighbours += noise
    neighbours *= raised
    return neighbours


def refined(grid: Array, noise: Array) -> Array:
    """Make one step of the diamond-square algorithm, which puts a new point between each two.

    `noise` has a grid for each of the four kinds of point: corners, centres, and the middles of the two kinds of edge.
    """
    side = len(grid)
    corners = grid + noise[0]
    across = corners[:, :-1] + corners[:, 1:]
    down = corners[:-1] + corners[1:]
    centres = _midpoints(noise[1, :-1, :-1], across[:-1] + across[1:])
    across[:-1] += centres
    across[1:] += centres
    down[:, :-1] += centres
    down[:, 1:] += centres
    finer = np.empty((2 * side - 1, 2 * side - 1), np.float32)
    finer[::2, ::2] = corners
    finer[1::2, 1::2] = centres
    finer[::2, 1::2] = _midpoints(noise[2, :, :-1], across)
    finer[1::2, ::2] = _midpoints(noise[3, :-1], down)
    return finer


def _stretching(grid: Array) -> tuple[float, float]:
    """Return the factor and the offset that stretch the grid's values to 0..1."""
    low, high = float(grid.min()), float(grid.max())
    factor = 1 / (high - low) if high - low > 1e-30 else 0.0
    return factor, -low * factor


def plasma(rng: Rng, canvas: Canvas, size: int, roughness: float) -> Layer:
    """Draw a fractal pattern in 0..1, with at most `size` points along a side, as a layer enlarged to the canvas."""
    share = min(size / max(canvas), 1)
    width, height = coarse = tuple(max(round(side * share), 1) for side in canvas)
    bits = rng.bits()
    amplitude = 1.0

    def noise(*shape: int) -> Array:
        values = bits.singles(math.prod(shape)).reshape(shape)
        values -= 0.5
        return values

    # Heights are in units of twice the noise's amplitude, which saves scaling the noise.
    grid = noise(3, 3)
    while len(grid) < max(coarse):
        if len(grid) > 3:
            amplitude = min(max(amplitude * roughness, 1e-12), 1e12)
            factor, offset = _stretching(grid)
            grid *= factor / (2 * amplitude)
            grid += offset / (2 * amplitude)
        grid = refined(grid, noise(4, *grid.shape))
    grid = grid[:height, :width, None]
    return Layer(grid, [*stretched(coarse, canvas), Pixel(line, *_stretching(grid))])


@formula("linear")
def _spread(xp: Math, value: Value, pattern: Value, contrast: Value, mean: Value, white: Value) -> Value:
    """Scale the value's distance from `mean` by `1 + pattern * contrast`.

    The scaled value is cut off at `white` before the mean's part is subtracted.
    """
    change = pattern * contrast
    return xp.minimum(value + value * change, white) - mean * change


@dataclass
class PlasmaBrightnessContrast(ImageOnlyTransform):
    """Change brightness and contrast by amounts that follow a fractal pattern.

    Args:
        brightness_range: What is added where the pattern is strongest, as a share of white.
        contrast_range: Where the pattern is strongest, the contrast is multiplied by 1 plus this.
    """

    brightness_range: Change = (-0.3, 0.3)
    contrast_range: Change = (-0.3, 0.3)
    plasma_size: Size = 256
    roughness: Roughness = 3.0
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        brightness = rng.named("brightness_factor", rng.uniform(*self.brightness_range))
        contrast = rng.named("contrast_factor", rng.uniform(*self.contrast_range))
        pattern = plasma(rng, frame.canvas, self.plasma_size, self.roughness)
        brighten = [Pixel(add_layer, pattern, brightness)] if brightness else []
        if not contrast:
            return brighten
        white = 1.0 if frame.encoding.bounded else 3e38
        return [*brighten, Measure(MEAN), Pixel(_spread, pattern, contrast, MEAN, white)]


@formula("linear", clamps=False)
def _dim(xp: Math, value: Value, pattern: Value, intensity: Value) -> Value:
    return value * (1.0 - pattern * intensity)


@dataclass
class PlasmaShadow(ImageOnlyTransform):
    """Darken by a fractal pattern.

    Args:
        shadow_intensity_range: The share of the light that is lost where the pattern is strongest.
    """

    shadow_intensity_range: Shares = (0.3, 0.7)
    plasma_size: Size = 256
    roughness: Roughness = 3.0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        intensity = rng.named("intensity", rng.uniform(*self.shadow_intensity_range), read=reading.SHARE)
        return [Pixel(_dim, plasma(rng, frame.canvas, self.plasma_size, self.roughness), intensity)]
