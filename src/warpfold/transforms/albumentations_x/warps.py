"""Displacing pixels by waves, at random, or in blocks."""

import math
from collections import defaultdict
from functools import cache
from itertools import pairwise, product
from typing import Annotated

import numpy as np

from ...arguments import dataclass, integer, number, pair, sequence
from ...steps import Canvas, Formula, Math, Pixel, Steps, Table, Value, clip, formula
from ...steps.noise import uniform
from ...steps.numpy_math import warp_positions
from ...steps.scalars import cos, greater, lesser, sin
from ..distortion.base import STRONGEST, KeypointMethod, bend
from ..distortion.displacement import Grid, displacement
from ..fields import Border, Fill, IntegerPair, Interpolation, MaskFill, MaskInterpolation, Pair, Probability, UnitRange
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from ..tiles import cuts
from ..volumes import maps
from ..volumes.base import VolumeTransform
from .windows import PositiveShares

MOST_WAVES = 64
MOST_CELLS_PER_SIDE = 32


@formula("noise", mixes=True)
def _spread(xp: Math, position: Value, radius: Value, resolution: Value) -> Value:
    """Move the position by a random whole offset, which the pixels of one cell share."""
    cell = [at * resolution for at in position]
    shares = [uniform(xp, [*cell, axis], shared=True) for axis in (0.0, 1.0)]
    return [at + xp.floor(share * (radius * 2.0 + 1.0)) - radius for at, share in zip(position, shares)]


@dataclass
class PixelSpread(DualTransform):
    """Give each pixel the value of a random one nearby, in the image and its masks alike.

    On average nothing moves, so boxes and keypoints stay where they are.

    Args:
        radius: The furthest that a value comes from along each axis, in pixels.
        map_resolution_range: The number of random offsets for each pixel of a side. Below 1, blocks share one.
    """

    radius: Annotated[int, integer(1, STRONGEST)] = 2
    interpolation: Interpolation = "nearest"
    mask_interpolation: MaskInterpolation = "nearest"
    keypoint_remapping_method: Annotated[KeypointMethod, "It has no effect, since keypoints stay."] = "mask"
    border_mode: Border = "reflect_101"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    map_resolution_range: PositiveShares = (1.0, 1.0)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        resolution = rng.named("map_resolution", rng.uniform(*self.map_resolution_range))
        return [bend(Pixel(_spread, self.radius, resolution, seed=rng.named("seed", rng.seed())), frame.canvas, self)]


@formula(mixes=True)
def _rippled(xp: Math, position: Value, waves: Value) -> Value:
    """Add sine waves. Each has five numbers: radians per pixel in x and y, a phase, and its swing in x and y."""
    x, y = position
    for start in range(0, len(waves), 5):
        across, down, phase, swing_x, swing_y = waves[start : start + 5]
        height = xp.sin(position[0] * across + position[1] * down + phase)
        x, y = x + height * swing_x, y + height * swing_y
    return [x, y]


@dataclass
class WaterRefraction(DualTransform):
    """Ripple the picture by a sum of sine waves in random directions, each of which moves pixels along its crests.

    Args:
        amplitude_range: The height of the waves, as a share of the shorter side. Each has from half to all of it.
        wavelength_range: The length of the waves, as a share of the shorter side. Each one's frequency is within 30% of
            that.
        num_waves_range: The number of waves.
        map_resolution_range: Below 1, the waves are computed at this share of each side's pixels, and interpolated.
    """

    amplitude_range: UnitRange = (0.01, 0.05)
    wavelength_range: Annotated[Pair, pair(number(0, above=True))] = (0.05, 0.2)
    num_waves_range: Annotated[IntegerPair, pair(integer(1, MOST_WAVES))] = (3, 7)
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    keypoint_remapping_method: KeypointMethod = "mask"
    border_mode: Border = "reflect_101"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    map_resolution_range: PositiveShares = (1.0, 1.0)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        shorter = lesser(*frame.canvas)
        amplitude = rng.uniform(*self.amplitude_range) * shorter
        rate = math.tau / greater(rng.uniform(*self.wavelength_range) * shorter, 1.0)
        waves = [
            (
                amplitude * rng.uniform(0.5, 1),
                rate * rng.uniform(0.7, 1.3),
                rng.uniform(0, math.tau),
                rng.uniform(0, math.tau),
            )
            for _ in range(int(rng.integer(*self.num_waves_range)))
        ]
        numbers: list[float] = []
        for height, frequency, angle, phase in rng.named("waves", waves):
            numbers += frequency * cos(angle), frequency * sin(angle), phase, -height * sin(angle), height * cos(angle)
        warp = Pixel(_rippled, tuple(numbers))
        if (resolution := rng.named("map_resolution", rng.uniform(*self.map_resolution_range))) < 1:
            warp = _interpolated(warp, Grid.over(frame.canvas, [1 / resolution] * 2))
        return [bend(warp, frame.canvas, self)]


def _interpolated(warp: Pixel, grid: Grid) -> Pixel:
    """Return the warp that agrees with this one at the nodes of a grid."""
    x, y = np.meshgrid(*(np.arange(count) * step + first for count, step, first in zip(*grid)))
    moved_x, moved_y = warp_positions(warp, [x, y])
    return displacement(moved_x - x, moved_y - y, grid)


def _shifted(xp: Math, position: Value, canvas: Value, cells: Value, shifts: Value) -> Value:
    """Add the shift of the position's cell.

    `cells` has an entry for each x, then each y, then each z. Those of a voxel add up to its cell's place in `shifts`.
    """
    place = 0.0
    start = 0.0
    for at, size in zip(position, canvas):
        place = cells[clip(xp, xp.floor(at), 0.0, size - 1.0) + start] + place
        start = size + start
    return [at + shifts[place + float(axis)] for axis, at in enumerate(position)]


@cache
def _shuffling() -> Formula:
    @formula("stepped", mixes=True)
    def to_output(xp: Math, position: Value, canvas: Value, cells: Value, back: Value, forth: Value) -> Value:
        return _shifted(xp, position, canvas, cells, forth)

    @formula("stepped", mixes=True, inverse=to_output)
    def to_source(xp: Math, position: Value, canvas: Value, cells: Value, back: Value, forth: Value) -> Value:
        return _shifted(xp, position, canvas, cells, back)

    return to_source


@dataclass
class GridShuffle3D(VolumeTransform):
    """Cut a volume into a grid, and shuffle the cells that have the same size. Keypoints go with their cells.

    Args:
        grid_zyx: The number of cells along the depth, the height and the width.
    """

    grid_zyx: Annotated[maps.Triple, sequence(integer(1, MOST_CELLS_PER_SIDE), 3)] = (2, 2, 2)
    p: Probability = 0.5

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        edges = [cuts(rng, size, count) for size, count in zip(canvas[::-1], self.grid_zyx)]
        boxes = np.array([np.transpose(spans).ravel() for spans in product(*map(pairwise, edges))])
        tiles = np.asarray(rng.named("tiles", boxes))
        alike = defaultdict(list)
        for place, size in enumerate((tiles[:, 3:] - tiles[:, :3]).tolist()):
            alike[tuple(size)].append(place)
        drawn = np.arange(len(tiles))
        for places in alike.values():
            drawn[places] = rng.shuffled(places)
        sources = np.asarray(rng.named("mapping", drawn.tolist()))
        corners = tiles[:, 2::-1]
        back = corners[sources] - corners
        if not back.any():
            return []
        cells = []
        stride = 3
        for starts, size in zip(map(np.unique, corners.T), canvas):
            cells.append((np.searchsorted(starts, np.arange(size), "right") - 1) * stride)
            stride *= len(starts)
        forth = corners[sources.argsort()] - corners
        warp = Pixel(_shuffling(), canvas, Table(np.concatenate(cells)), Table(back), Table(forth))
        return [maps.bend(warp, canvas, maps.Style("nearest"))]
