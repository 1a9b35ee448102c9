"""Warps that spread the random moves of a few control points over the whole picture.

Each is a sum over the points, of a weight times a function of the distance. The sum is taken at the nodes of a grid, a
few points in each step, so the number of points changes the list of steps and never the code.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

import numpy as np

from ...arguments import dataclass, integer, pair
from ...steps import Canvas, Formula, Math, Pixel, Steps, Value, blank, formula
from .. import reading
from ..fields import (
    Border,
    Fill,
    Flag,
    IntegerPair,
    Interpolation,
    MaskFill,
    MaskInterpolation,
    NonNegative,
    Probability,
    UnitRange,
    fixed,
)
from ..frame import Array, Frame
from ..interface import DualTransform
from ..rng import Rng
from .base import KeypointMethod, bend
from .displacement import TOLERANCE, Grid, displacement

_POINTS_PER_STEP = 8
_MOST_PER_SIDE = 32
"""The limit on a spline's control points along a side. Fitting takes time with the cube of their number."""

_POINTS = integer(2, 2 * _MOST_PER_SIDE)
PointCount = Annotated[IntegerPair, pair(_POINTS, fixed)]


def _place(xp: Math, spacing: Value) -> list[Value]:
    """Return the offset of the grid node at `xp.position` from the first node, in the units of `spacing`."""
    return [(at - 0.5) * step for at, step in zip(xp.position, spacing)]


def _summing(radial: Callable[[Math, Value], Value]) -> Formula:
    """Make a formula that adds, for each of some points, its weights times `radial(xp, squared distance)`."""

    @formula(mixes=True, positional=True)
    def add_points(xp: Math, sums: Value, spacing: Value, points: Value) -> Value:
        """Each channel holds one sum. `points` lists each point's x, its y, and its weight in each sum."""
        x, y = _place(xp, spacing)
        size = 2 + len(sums)
        for start in range(0, len(points), size):
            u, v, *weights = points[start : start + size]
            influence = radial(xp, (x - u) * (x - u) + (y - v) * (y - v))
            sums = [total + influence * weight for total, weight in zip(sums, weights)]
        return sums

    return add_points


_add_plates = _summing(lambda xp, square: square * xp.log(square + 1e-6))
_add_pulls = _summing(lambda xp, square: 1.0 / (square + 1e-8))


@formula(mixes=True, positional=True)
def _plane(xp: Math, _: Value, spacing: Value, terms: Value) -> Value:
    """Evaluate the affine part of a spline. `terms` are the (x, y) of its constant, its x term and its y term."""
    x, y = _place(xp, spacing)
    return [terms[axis] + x * terms[2 + axis] + y * terms[4 + axis] for axis in range(2)]


@formula(mixes=True, positional=True)
def _to_weighted_mean(xp: Math, sums: Value, spacing: Value) -> Value:
    """Divide the first two sums by the third, which gives a weighted mean position. Return its offset from the node."""
    return [total / sums[2] - at for total, at in zip(sums, _place(xp, spacing))]


def _sum_steps(adding: Formula, spacing: tuple[float, ...], points: Array, weights: Array) -> list[Pixel]:
    """Return the steps that sum over all the points with the formula `adding`. Points of no weight fill the last."""
    rows = np.zeros((len(points) + -len(points) % _POINTS_PER_STEP, 2 + weights.shape[1]))
    rows[: len(points), :2] = points
    rows[: len(points), 2:] = weights
    return [
        Pixel(adding, spacing, tuple(chunk)) for chunk in rows.reshape(-1, _POINTS_PER_STEP * rows.shape[1]).tolist()
    ]


@lru_cache(maxsize=64)
def _lattice(columns: int, rows: int) -> Array:
    """Return the (x, y) of a grid of points that spans the unit square, row by row."""
    return np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1).reshape(-1, 2)


@lru_cache(maxsize=8)
def _spline_system(per_side: int) -> tuple[Array, Array]:
    """Return the control points, and the matrix from their moves to their weights and the three terms of a plane.

    Albumentations fits with r ** 4 log r, and then evaluates with r ** 2 log r. The strength of its warps comes from
    that mismatch, so it is kept, although the spline then misses the moved points.
    """
    points = _lattice(per_side, per_side)
    if per_side == 2:
        points = np.vstack([points, (0.5, 0.5)])
    squares = np.square(points[:, None] - points).sum(axis=-1)
    plane = np.column_stack([np.ones(len(points)), points])
    system = np.block([[squares**2 * np.log(squares + 1e-6), plane], [plane.T, np.zeros((3, 3))]])
    return points, np.linalg.inv(system)[:, :-3].copy()


@dataclass
class ThinPlateSpline(DualTransform):
    """Bend the picture like a sheet of metal, held at a square grid of control points that move at random.

    Args:
        scale_range: Ten times the standard deviation of each point's move, as a share of the side.
        num_control_points: The number of control points along each side.
    """

    scale_range: UnitRange = (0.2, 0.4)
    num_control_points: Annotated[int, integer(2, _MOST_PER_SIDE)] = 4
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    keypoint_remapping_method: KeypointMethod = "mask"
    p: Probability = 0.5
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        deviation = rng.named("scale", rng.uniform(*self.scale_range), read=reading.SHARE) / 10
        return [bend(self._warp(frame, self._moves(rng, deviation)), frame.canvas, self)] if deviation else []

    def _moves(self, rng: Rng, deviation: float) -> Array:
        shape = _spline_system(self.num_control_points)[0].shape
        return rng.named("moves", rng.numpy().normal(0, deviation, shape), read=reading.array(shape, -10, 10))

    def _warp(self, frame: Frame, moves: Array) -> Pixel:
        points, solution = _spline_system(self.num_control_points)
        # Unlike a matrix product, this never starts threads.
        terms = np.einsum("ij,jk", solution, moves * frame.canvas)
        weights, plane = terms[:-3], terms[-3:]
        # The spline bends most at a control point, where interpolation strays by about 4 weight spacing ** 2.
        share = math.sqrt(TOLERANCE / (4 * np.abs(weights).max() + TOLERANCE))
        grid = Grid.over(frame.canvas, [share * side for side in frame.canvas])
        spacing = tuple(step / side for step, side in zip(grid.spacing, frame.canvas))
        steps = [
            Pixel(_plane, spacing, tuple(plane.ravel().tolist())),
            *_sum_steps(_add_plates, spacing, points, weights),
        ]
        field = frame.compute(blank(grid.nodes, 2), steps)
        return displacement(field[..., 0], field[..., 1], grid)


@dataclass
class PiecewiseAffine(DualTransform):
    """Move a grid of control points at random, and show at each pixel their mean, weighted by inverse squared distance.

    As in Albumentations 2, the picture swells around each control point, even one that stays put.

    Args:
        scale: Three times the standard deviation of each point's move, as a share of the shorter side.
        nb_rows: The number of rows of control points.
        nb_cols: The number of columns of control points.
        absolute_scale: Take `scale` in pixels.
    """

    scale: NonNegative = (0.03, 0.05)
    nb_rows: PointCount = (4, 4)
    nb_cols: PointCount = (4, 4)
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    absolute_scale: Flag = False
    keypoint_remapping_method: KeypointMethod = "mask"
    p: Probability = 0.5
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        rows, columns, scale = self._settings(rng)
        deviation = scale / 3 * (1 if self.absolute_scale else min(frame.canvas))
        if not deviation:
            return []
        return [bend(self._warp(frame, self._moves(rng, deviation, (columns, rows))), frame.canvas, self)]

    def _settings(self, rng: Rng) -> tuple[int, int, float]:
        """Draw the numbers of rows and columns, and the scale."""
        rows = rng.named("nb_rows", rng.integer(*self.nb_rows), read=_POINTS)
        columns = rng.named("nb_cols", rng.integer(*self.nb_cols), read=_POINTS)
        return rows, columns, rng.named("scale", rng.uniform(*self.scale), read=reading.AMOUNT)

    def _moves(self, rng: Rng, deviation: float, counts: Canvas) -> Array:
        return rng.named("moves", rng.numpy().normal(0, deviation, (counts[1], counts[0], 2)))

    def _warp(self, frame: Frame, moves: Array) -> Pixel:
        rows, columns, _ = moves.shape
        right, bottom = (side - 1 for side in frame.canvas)
        points = _lattice(columns, rows) * (right, bottom)
        weights = np.ones((len(points), 3))
        weights[:, :2] = np.clip(points + moves.reshape(-1, 2), 0, (right, bottom))
        # Between points that lie `gap` apart, interpolation strays by about 2 (gap + move) (spacing / gap) ** 2.
        gap = max(min(right / (columns - 1), bottom / (rows - 1)), 1)
        move = np.abs(weights[:, :2] - points).max()
        grid = Grid.over(frame.canvas, [gap * math.sqrt(TOLERANCE / (2 * (gap + move)))] * 2)
        steps = _sum_steps(_add_pulls, grid.spacing, points, weights)
        field = frame.compute(blank(grid.nodes, 3), [*steps, Pixel(_to_weighted_mean, grid.spacing, channels=2)])
        return displacement(field[..., 0], field[..., 1], grid)
