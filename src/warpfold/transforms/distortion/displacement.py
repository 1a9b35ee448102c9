"""Smooth displacements, kept on a coarse grid and interpolated for each pixel."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...steps import Canvas, Math, Pixel, Table, Value, clip, formula

TOLERANCE = 0.05
"""How far, in pixels, interpolation may stray from the field that a grid stands for."""


class Grid(NamedTuple):
    """Evenly spaced nodes: how many, how far apart, and where the first lies. Each lists x first."""

    nodes: Canvas
    spacing: tuple[float, ...]
    origin: tuple[float, ...]

    @staticmethod
    def over(canvas: Canvas, spacing: Sequence[float]) -> "Grid":
        """From the first pixel's centre to the last one's, with about this spacing."""
        least = finest_spacing(canvas)
        cells = [math.ceil((side - 1) / max(step, least)) for side, step in zip(canvas, spacing)]
        steps = [(side - 1) / count if count else 1.0 for side, count in zip(canvas, cells)]
        return Grid(tuple(count + 1 for count in cells), tuple(steps), (0.5, 0.5))


def finest_spacing(canvas: Canvas) -> float:
    """One pixel, unless a Table could not hold so many nodes."""
    return max(1.0, math.sqrt((canvas[0] + 8) * (canvas[1] + 8) / Table.LONGEST))


def locate(xp: Math, at: Value, last: Value) -> tuple[Value, Value]:
    """The node before `at`, and the share of the way to the next. Past either end, the outermost node."""
    at = clip(xp, at, 0.0, last)
    node = xp.floor(at)
    return node, at - node


def between(table: Any, node: Value, share: Value) -> Value:
    first = table[node]
    return first + (table[node + 1.0] - first) * share


@formula(mixes=True)
def _displaced(xp: Math, position: Value, dx: Any, dy: Any, nodes: Value, density: Value, origin: Value) -> Value:
    x, y = position
    column, right = locate(xp, (x - origin[0]) * density[0], nodes[0] - 1.0)

    def shift(table: Any, top: Value) -> Value:
        row, down = locate(xp, (y - top) * density[1], nodes[1] - 1.0)
        node = row * nodes[0] + column
        upper = between(table, node, right)
        return upper + (between(table, node + nodes[0], right) - upper) * down

    return [x + shift(dx, origin[1]), y + shift(dy, origin[2])]


def displacement(dx: NDArray[Any], dy: NDArray[Any], grid: Grid, dy_offset: float = 0.0) -> Pixel:
    """The warp that looks this far from each node. The nodes of `dy` may lie `dy_offset` pixels below the grid's."""
    (x, y), (across, down) = grid.origin, grid.spacing
    return Pixel(_displaced, Table(dx), Table(dy), grid.nodes, (1 / across, 1 / down), (x, y, y + dy_offset))
