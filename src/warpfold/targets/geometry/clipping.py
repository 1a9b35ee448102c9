"""Plane geometry of polygons, concave ones included. Only the few objects that cross an edge are cut."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Matrix
from ...steps.matrix import IDENTITY, rows
from ..annotations.box_formats import Floats

HalfPlane = Sequence[float]
"""(a, b, c) holds the points with a x + b y + c >= 0."""
Polygon = Sequence[Sequence[float]]
Shape = list[Polygon]
"""The parts of one object."""

TOLERANCE = 1e-6
"""How far outside a half-plane, in pixels, rounding may leave a point that lies on its edge."""


def half_planes(matrix: Matrix, start: Sequence[float], end: Sequence[float]) -> list[HalfPlane]:
    """Return the half-planes that hold the points which the matrix takes into the box from `start` to `end`.

    They hold nothing that lies beyond the horizon of a perspective.
    """
    if len(matrix) == 9 and not any(start):
        a, b, c, d, e, f, g, h, i = matrix
        x, y = end
        return [(a, b, c), (x * g - a, x * h - b, x * i - c), (d, e, f), (y * g - d, y * h - e, y * i - f)]
    *axes, last = rows(matrix)
    planes: list[HalfPlane] = []
    for row, low, high in zip(axes, start, end):
        planes += [m - low * w for m, w in zip(row, last)], [high * w - m for m, w in zip(row, last)]
    return planes


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Polygon:
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def cut(shape: Shape, planes: Iterable[HalfPlane]) -> Shape:
    """Return the part of the shape that lies inside all the half-planes."""
    for plane in planes:
        shape = [piece for polygon in shape for piece in _halved(polygon, *plane)]
    return shape


def inside(shape: Shape, canvas: Canvas) -> Shape:
    """Return the part of the shape that lies on the canvas."""
    x0, y0, x1, y1 = extent(shape)
    if x0 >= 0 and y0 >= 0 and x1 <= canvas[0] and y1 <= canvas[1]:
        return shape
    return cut(shape, half_planes(IDENTITY[2], (0, 0), canvas))


def _halved(polygon: Polygon, a: float, b: float, c: float) -> Shape:
    """Return the pieces of a polygon that lie in the half-plane (a, b, c).

    Each chain of the outline that is inside is found first. The chains are then joined along the half-plane's edge.
    """
    sides = [a * x + b * y + c for x, y in polygon]
    before = min(sides)
    if before >= -TOLERANCE:
        return [polygon]
    if max(sides) <= TOLERANCE:
        return []
    start = sides.index(before)
    x0, y0 = polygon[start]
    chains = []
    for index in range(start + 1 - len(sides), start + 1):
        x, y = polygon[index]
        here = sides[index]
        if (here > 0) != (before > 0):
            if here > 0:
                chain: list[Sequence[float]] = []
                chains.append(chain)
            t = before / (before - here)
            chain.append((x0 + t * (x - x0), y0 + t * (y - y0)))
        if here > 0:
            chain.append((x, y))
        x0 = x
        y0 = y
        before = here
    if len(chains) == 1:
        return [chain]
    # Along the line, ways out and ways in alternate: the k-th way out leads to the k-th way in.
    ways_out, ways_in = (
        np.argsort([a * chain[end][1] - b * chain[end][0] for chain in chains]).tolist() for end in (-1, 0)
    )
    following = dict(zip(ways_out, ways_in))
    pieces = []
    while following:
        index = min(following)
        piece = []
        while index in following:
            piece += chains[index]
            index = following.pop(index)
        pieces.append(piece)
    return list(pieces)


def subtract(shape: Shape, hole: Sequence[HalfPlane]) -> Shape:
    """Return the pieces of the shape that remain around a convex hole."""
    remaining = []
    for plane in hole:
        remaining += cut(shape, [[-m for m in plane]])
        shape = cut(shape, [plane])
    return remaining


def signed_area(polygon: Polygon) -> float:
    """Return the area, which is positive if the polygon winds clockwise on the screen."""
    twice = 0.0
    x0, y0 = polygon[-1]
    for x, y in polygon:
        twice += (x0 - x) * (y0 + y)
        x0, y0 = x, y
    return twice / 2


def area(shape: Shape) -> float:
    return sum(map(abs, map(signed_area, shape)))


def extent(shape: Shape) -> tuple[float, float, float, float]:
    """Return the box around the shape as (x0, y0, x1, y1), or zeros if it is empty."""
    if not shape:
        return 0.0, 0.0, 0.0, 0.0
    xs, ys = zip(*[point for polygon in shape for point in polygon])
    return min(xs), min(ys), max(xs), max(ys)


def encloses(polygon: Polygon, x: Floats, y: Floats) -> NDArray[np.bool_]:
    """Return which points are inside the polygon."""
    within = np.zeros(np.broadcast(x, y).shape, bool)
    x0, y0 = polygon[-1]
    for x1, y1 in polygon:
        if y0 != y1:
            within ^= ((y < y0) != (y < y1)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
        x0, y0 = x1, y1
    return within


def covered(shape: Shape, xs: Floats, ys: Floats) -> NDArray[np.bool_]:
    """Return which points of an axis-aligned grid are inside the shape, as (rows, columns).

    Unlike that of `encloses`, its cost hardly grows with the number of edges.
    """
    within = np.zeros((len(ys), len(xs)), bool)
    for polygon in shape:
        ring = np.array([polygon[-1], *polygon])
        (x0, y0), (x1, y1) = ring[:-1].T, ring[1:].T
        row, edge = ((y0 <= ys[:, None]) != (y1 <= ys[:, None])).nonzero()
        crossings = x0[edge] + (ys[row] - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
        toggles = np.zeros((len(ys), len(xs) + 1), bool)
        np.logical_xor.at(toggles, (row, np.searchsorted(xs, crossings)), True)
        within |= np.logical_xor.accumulate(toggles, axis=1)[:, :-1]
    return within


def densified(polygon: Polygon, spacing: float, most: int) -> Floats:
    """Return the same outline with its edges divided to about `spacing`, by at most `most` further vertices."""
    ring = np.array([*polygon, polygon[0]])
    edges = ring[1:] - ring[:-1]
    lengths = np.hypot(*edges.T)
    counts = (lengths / max(spacing, lengths.sum() / most)).astype(np.intp) + 1
    edge = np.repeat(np.arange(len(edges)), counts)
    shares = (np.arange(len(edge)) - (counts.cumsum() - counts)[edge]) / counts[edge]
    return ring[edge] + edges[edge] * shares[:, None]
