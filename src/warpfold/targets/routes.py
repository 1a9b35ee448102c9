"""How points get from the source to the output: the maps run forwards, and every canvas and hole on the way."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..steps import Canvas, Erase, Map, Matrix, Steps
from ..steps.matrix import IDENTITY, apply, axis_aligned, invert, is_projective, multiply, rows, scales_and_shifts

HalfPlane = Sequence[float]
"""(a, b, c) holds the source's points with a x + b y + c >= 0."""

MOST_COPIES = 10_000
TOLERANCE = 1e-6
"""How far outside a half-plane, in pixels, rounding may leave a point that lies on its edge."""


class Route(NamedTuple):
    """One appearance of the source in the output. Borders that repeat the picture give several."""

    matrix: Matrix
    bounds: list[HalfPlane]
    """What is outside any of these was cut off."""
    holes: list[list[HalfPlane]]
    """What is inside all of one of these was erased."""
    ellipse: bool


def follow(steps: Steps, canvas: Canvas, cut_on_the_way: bool = True) -> tuple[list[Route], Canvas]:
    """The routes, with the source's own first, and the output's canvas."""
    origin = (0.0,) * len(canvas)
    routes = [Route(IDENTITY[len(canvas)], [], [], False)]
    for step in steps:
        if type(step) is Erase:
            for route in routes:
                route.holes.append(_box(route.matrix, step.corner, [a + b for a, b in zip(step.corner, step.size)]))
        elif type(step) is Map:
            if step.border in ("reflect", "reflect_101", "wrap"):
                routes = _repeated(routes, step, canvas)
            forward, canvas = invert(step.matrix), step.canvas
            rounds = step.ellipse and step.kernel is not None and not scales_and_shifts(forward)
            routes = [Route(multiply(forward, r.matrix), r.bounds, r.holes, r.ellipse or rounds) for r in routes]
            if cut_on_the_way:
                for route in routes:
                    route.bounds.extend(_box(route.matrix, origin, canvas))
    if not cut_on_the_way or not routes[0].bounds:
        for route in routes:
            route.bounds.extend(_box(route.matrix, origin, canvas))
    return routes, canvas


def _box(matrix: Matrix, start: Sequence[float], end: Sequence[float]) -> list[HalfPlane]:
    """The half-planes that hold what the matrix takes into a box. Beyond a horizon they hold nothing."""
    *axes, last = rows(matrix)
    planes: list[HalfPlane] = []
    for row, low, high in zip(axes, start, end):
        planes += [m - low * w for m, w in zip(row, last)] if low else row, [high * w - m for m, w in zip(row, last)]
    return planes


def _repeated(routes: list[Route], step: Map, canvas: Canvas) -> list[Route]:
    """The routes, and their copies in each tile of the repeated canvas that the map can see."""
    corners = [apply(step.matrix, corner) for corner in itertools.product(*((0, size) for size in step.canvas))]
    axes = []
    for size, seen in zip(canvas, zip(*corners)):
        low, high = min(seen), max(seen)
        if is_projective(step.matrix):
            # Towards a horizon the copies never end, and are soon too small to label.
            low, high = max(-4.0 * size, low), min(5.0 * size, high)
        axes.append(list(itertools.islice(_tiles(size, step.border, low, high), MOST_COPIES + 1)))
    if len(routes) * math.prod(map(len, axes)) > MOST_COPIES:
        raise ValueError(f"{step.by}: the border repeats each object over {MOST_COPIES} times; use a constant border")
    copies = list(routes)
    for tile in itertools.islice(itertools.product(*axes), 1, None):
        scales, shifts, starts, ends = zip(*tile)
        for route in routes:
            matrix = multiply(axis_aligned(scales, shifts), route.matrix)
            copies.append(Route(matrix, route.bounds + _box(matrix, starts, ends), route.holes[:], route.ellipse))
    return copies


def _tiles(size: int, border: str | None, low: float, high: float) -> Iterator[tuple[float, float, float, float]]:
    """(scale, shift, start, end) of the canvas itself, and then of each copy that overlaps [low, high]."""
    yield 1.0, 0.0, 0.0, size
    shared = border == "reflect_101"  # neighbours share their edge pixel
    period = size - shared
    if not period:
        return
    for k in range(math.floor((low - shared) / period), math.ceil(high / period)):
        start = k * period + (shared and k > 0)
        if k and start < high and start + period > low:
            mirrored = k % 2 and border != "wrap"
            yield (
                (-1.0, k * period + size, start, start + period)
                if mirrored
                else (1.0, k * period, start, start + period)
            )
