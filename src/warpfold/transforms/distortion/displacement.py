"""Smooth displacements, kept on a coarse grid and interpolated for each pixel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...steps import Canvas, Math, Pixel, Table, Value, clip, formula
from ..frame import Array
from ..layers import blend

TOLERANCE = 0.05
"""How far, in pixels, interpolation may stray from the field that a grid stands for."""


class Grid(NamedTuple):
    """Evenly spaced nodes: how many, how far apart, and where the first lies. Each lists x first."""

    nodes: Canvas
    spacing: tuple[float, ...]
    origin: tuple[float, ...]

    @staticmethod
    def over(canvas: Canvas, spacing: Sequence[float]) -> "Grid":
        """Return the grid from the first pixel's centre to the last one's, with about this spacing."""
        least = finest_spacing(canvas)
        cells = [math.ceil((side - 1) / max(step, least)) for side, step in zip(canvas, spacing)]
        steps = [(side - 1) / count if count else 1.0 for side, count in zip(canvas, cells)]
        return Grid(tuple(count + 1 for count in cells), tuple(steps), (0.5, 0.5))


def finest_spacing(canvas: Canvas) -> float:
    """Return the least spacing of nodes, which is one pixel unless a Table could not hold so many."""
    return max(1.0, math.sqrt((canvas[0] + 8) * (canvas[1] + 8) / Table.LONGEST))


def locate(xp: Math, at: Value, last: Value) -> tuple[Value, Value]:
    """Return the node before `at`, and the share of the way to the next. `at` is first clipped to 0..`last`."""
    at = clip(xp, at, 0.0, last)
    node = xp.floor(at)
    return node, at - node


def between(table: Value, node: Value, share: Value) -> Value:
    """Interpolate a table, this `share` of the way from entry `node` to the next."""
    return blend(table[node], table[node + 1.0], share)


@formula(mixes=True)
def _displaced(xp: Math, position: Value, dx: Value, dy: Value, nodes: Value, density: Value, origin: Value) -> Value:
    """Add to a position the displacements in the tables `dx` and `dy`, interpolated bilinearly.

    `density` is nodes per pixel. `origin` is the first node's x, its y in `dx`, and its y in `dy`.
    """
    x, y = position
    column, right = locate(xp, (x - origin[0]) * density[0], nodes[0] - 1.0)

    def shift(table: Value, top: Value) -> Value:
        row, down = locate(xp, (y - top) * density[1], nodes[1] - 1.0)
        node = row * nodes[0] + column
        return blend(between(table, node, right), between(table, node + nodes[0], right), down)

    return [x + shift(dx, origin[1]), y + shift(dy, origin[2])]


def displacement(dx: Array, dy: Array, grid: Grid, dy_offset: float = 0.0) -> Pixel:
    """Return the warp under which the output at each node reads the input (dx, dy) pixels away.

    The nodes of `dy` lie `dy_offset` pixels below those of the grid.
    """
    x, y = grid.origin
    across, down = grid.spacing
    return Pixel(_displaced, Table(dx), Table(dy), grid.nodes, (1 / across, 1 / down), (x, y, y + dy_offset))
