"""Displacing pixels by blurred noise.

The field is white noise for each pixel, blurred with its outermost pixels repeated. Those then weigh far more than the
others, so the edges move most. A wide blur can't tell the pixels of a small cell from their mean, so the noise is drawn
for such cells, and only the outermost pixels keep cells of their own.
"""

import math
from functools import lru_cache
from typing import Annotated, Literal

from ...arguments import dataclass, number
from ...steps import Canvas, Filter, Math, Pixel, Steps, Value, blank, clip, formula
from ...steps.noise import normal, uniform
from ..fields import Border, Fill, Flag, Interpolation, MaskFill, MaskInterpolation, Probability
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .base import STRONGEST, KeypointMethod, bend
from .displacement import TOLERANCE, Grid, displacement, finest_spacing

_PEAK = number(1e-3, 100)
_APPROXIMATE_WIDTH = 17


def _gain(xp: Math, nodes: Value, inner: Value) -> Value:
    """Return the standard deviation of a cell's mean noise, where that of one pixel is 1.

    `inner` has the factor along each axis for all but the outermost cells, which are one pixel wide.
    """
    x, y = (xp.where((at > 1.0) & (at < count - 1.0), g, 1.0) for at, count, g in zip(xp.position, nodes, inner))
    return x * y


@formula("noise", mixes=True)
def _gaussian_cells(xp: Math, _: Value, alpha: Value, nodes: Value, inner: Value, deviation: Value) -> Value:
    return clip(xp, normal(xp, xp.position, shared=True) * deviation, -1.0, 1.0) * _gain(xp, nodes, inner) * alpha


@formula("noise", mixes=True)
def _uniform_cells(xp: Math, _: Value, alpha: Value, nodes: Value, inner: Value) -> Value:
    return (uniform(xp, xp.position, shared=True) * 2.0 - 1.0) * _gain(xp, nodes, inner) * alpha


def _largest_normal(rng: Rng, count: int) -> float:
    """Draw the largest magnitude among `count` standard normal numbers, without drawing them all."""
    from statistics import NormalDist

    beyond = -math.expm1(math.log(1 - rng.random()) / count)
    return -NormalDist().inv_cdf(min(max(beyond / 2, 1e-300), 0.499))


@lru_cache(maxsize=256)
def _cells(canvas: Canvas, spacing: float) -> Grid:
    """Return the grid of cells. Each axis has a cell for each outermost pixel, and equal cells between those.

    The nodes lie as if all the cells were equal.
    """
    inner = [max(math.ceil((side - 2) / spacing), 0) for side in canvas]
    steps = tuple((side - 2) / count if count else 1.0 for side, count in zip(canvas, inner))
    nodes = tuple(min(count + 2, side) for side, count in zip(canvas, inner))
    return Grid(nodes, steps, tuple(1 - step / 2 for step in steps))


@lru_cache(maxsize=256)
def _blur(sigma: float, approximate: bool, spacing: float, nodes: int) -> tuple[float, ...]:
    """Return the Gaussian's weights along an axis of `nodes` cells that lie `spacing` pixels apart."""
    sigma /= spacing
    reach = _APPROXIMATE_WIDTH / 2 / spacing if approximate else 4 * sigma + 0.5
    radius = math.ceil(reach - 0.5) if approximate else min(int(reach), nodes)
    weights = [math.exp(-0.5 * (k / sigma) ** 2) * min(reach + 0.5 - abs(k), 1) for k in range(-radius, radius + 1)]
    total = sum(weights)
    if not approximate and radius == nodes:
        # The rest of each tail falls on the repeated edge, as the outermost weight does.
        whole = sigma * math.sqrt(math.tau)
        weights[0] = weights[-1] = weights[0] + (whole - total) / 2
        total = whole
    return tuple(weight / total for weight in weights)


@dataclass
class ElasticTransform(DualTransform):
    """Displace pixels by a field of blurred noise.

    Args:
        alpha: The factor, in pixels, of noise that lies in -1..1 before it is blurred.
        sigma: The standard deviation of the Gaussian blur, in pixels. A larger one makes the field smoother and weaker.
        approximate: Cut the blur off at a width of 17 pixels, which makes the field rougher.
        same_dxdy: Use one field for the moves in x and in y.
        noise_distribution: The distribution of the noise before it is blurred.
    """

    alpha: Annotated[float, number(0, STRONGEST)] = 1
    sigma: Annotated[float, number(1)] = 50
    interpolation: Interpolation = "linear"
    approximate: Flag = False
    same_dxdy: Flag = False
    mask_interpolation: MaskInterpolation = "nearest"
    noise_distribution: Literal["gaussian", "uniform"] = "gaussian"
    keypoint_remapping_method: KeypointMethod = "mask"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [bend(self._warp(rng, frame), frame.canvas, self)] if self.alpha else []

    def _warp(self, rng: Rng, frame: Frame) -> Pixel:
        # Albumentations blurs dx and dy as one tall picture, so where they meet neither has an edge.
        width, height = frame.canvas
        tall = height if self.same_dxdy else 2 * height
        spacing = max(self._spacing(), finest_spacing(frame.canvas))
        grid = _cells((width, tall), spacing)
        blur = Filter(
            [_blur(self.sigma, self.approximate, *axis) for axis in zip(grid.spacing, grid.nodes)], "replicate"
        )
        field = frame.compute(blank(grid.nodes), [self._noise(rng, grid, width * tall), blur])

        rows = min(math.ceil(height / grid.spacing[1]) + 2, len(field))
        dy_offset = (len(field) - rows) * grid.spacing[1] - (tall - height)
        return displacement(field[:rows], field[-rows:], grid._replace(nodes=(grid.nodes[0], rows)), dy_offset)

    def _spacing(self) -> float:
        """Return the size of the cells, in pixels, at which interpolation stays within about TOLERANCE."""
        if self.approximate:
            return 1.0  # a blur that is cut off leaves detail in every pixel
        # The field bends most in a corner, where interpolation strays by about 0.02 alpha (spacing / sigma) ** 2.
        return self.sigma / min(max(math.sqrt(0.02 * self.alpha / TOLERANCE), 3), 32)

    def _noise(self, rng: Rng, grid: Grid, pixels: int) -> Pixel:
        """Return the step that draws each cell's noise. Normal noise is divided by the largest of `pixels` values."""
        shape = self.alpha, grid.nodes, tuple(step**-0.5 for step in grid.spacing)
        if self.noise_distribution == "uniform":
            return Pixel(_uniform_cells, *shape, seed=rng.seed())
        peak = rng.named("noise_peak", _largest_normal(rng, pixels), read=_PEAK)
        return Pixel(_gaussian_cells, *shape, 1 / peak, seed=rng.seed())
