"""Turning a sample's steps into the routes that its objects take."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ...steps import BoxFilter, Canvas, Erase, Map, Mix, Steps
from ...steps.form import MAX_SIDE
from ...steps.matrix import (
    IDENTITY,
    apply,
    axis_aligned,
    determinant,
    invert,
    is_projective,
    multiply,
    scales_and_shifts,
    translation,
)
from ..annotations.box_formats import Floats
from ..annotations.mixes import pieces_of_this_sample
from .clipping import cut, half_planes, rectangle
from .holes import Holes
from .regions import clipped, region_around, region_of
from .routes import Route
from .volume_warps import VolumeWarp
from .warps import Warp

MOST_COPIES = 10_000
_REPEATING = "reflect", "reflect_101", "wrap"
_EVERYTHING = [rectangle(-MAX_SIDE, -MAX_SIDE, MAX_SIDE, MAX_SIDE)]


def follow(
    steps: Steps, canvas: Canvas, cut_on_the_way: bool = True, points: Floats | None = None
) -> tuple[list[Route], Canvas]:
    """Return the routes of this sample, with those of a border's copies last, and the output's canvas.

    Unless `cut_on_the_way`, only the last canvas and those of warps and mixes cut objects.

    If all objects lie among the `points`, copies of the picture that show none of them may be left out.
    """
    route = Route(IDENTITY[len(canvas)], [], [])
    if any(type(step) is Map and step.border in _REPEATING for step in steps):
        route.region = region_around(np.array([[0] * len(canvas), canvas]) if points is None else points)
    routes, canvas = _walk([route], steps, canvas, cut_on_the_way)
    if not cut_on_the_way or not routes[0].bounds:
        routes = _on_axes(routes, len(canvas))
        _cut(routes, canvas)
    return routes, canvas


def _walk(routes: list[Route], steps: Steps, canvas: Canvas, cuts: bool) -> tuple[list[Route], Canvas]:
    """Extend the routes through the steps, and return them with the last canvas."""
    holes = None
    for step in steps:
        if type(step) is Map and not step.scatters:
            axes = len(step.canvas)
            holes = None
            routes = _mapped(_entering(routes, step, axes, canvas), step, canvas[:axes])
            canvas = step.canvas + canvas[axes:]
            if cuts or step.warp:
                _cut(routes, step.canvas)
        elif type(step) is Erase and step.hides:
            axes = len(step.size)
            if not holes or len(holes.canvas) != axes:
                holes = Holes(canvas[:axes])
                routes = _entering(routes, step, axes, canvas)
                for route in routes:
                    route.holes.append((route.matrix, holes))
            holes.steps.append(step)
        elif type(step) is Mix:
            routes = _mixed(_on_axes(routes, 2), step, canvas[:2])
            holes = None
            canvas = step.canvas + canvas[2:]
        elif type(step) is BoxFilter:
            routes = _on_axes(routes, 2)
            holes = None
            for route in routes:
                so_far = route.branch()
                _cut([so_far], canvas[:2])
                route.box_filters += ((step, so_far),)
    return routes, canvas


def _entering(routes: list[Route], step: Map | Erase, axes: int, canvas: Canvas) -> list[Route]:
    """Return the routes ready for a step on this many axes, which the objects must have."""
    if axes > len(canvas):
        raise ValueError(f"{step.by} works in three dimensions, where only keypoints in the format 'xyz' can follow")
    return routes if routes[0].axes == axes else _on_axes(routes, axes)


def _on_axes(routes: list[Route], axes: int) -> list[Route]:
    """Return the routes, with a new leg on each whose last has another number of axes."""
    return [route if route.axes == axes else _new_leg(route, axes) for route in routes]


def _new_leg(route: Route, axes: int, warp: Warp | VolumeWarp | None = None) -> Route:
    return Route(IDENTITY[axes], [], [], route.ellipse, route.copy, route, warp, route.box_filters)


def _cut(routes: list[Route], canvas: Canvas) -> None:
    """Add the edges of the canvas to each route's bounds."""
    for route in routes:
        route.bounds += half_planes(route.matrix, (0, 0, 0), canvas)


def _mapped(routes: list[Route], step: Map, canvas: Canvas) -> list[Route]:
    """Return the routes after a map whose input is `canvas`."""
    warp = (Warp if len(canvas) == 2 else VolumeWarp)(step.warp, step.canvas) if step.warp else None
    if step.border in _REPEATING:
        routes = _repeated(routes, step, canvas, warp)
    forward = invert(step.matrix)
    is_ellipse = step.ellipse and step.kernel is not None and not scales_and_shifts(forward)
    for route in routes:
        route.matrix = multiply(forward, route.matrix)
        route.ellipse = route.ellipse or is_ellipse
        route.is_reoriented ^= step.reorients and determinant(forward) < 0
        if warp:
            route.bounds += half_planes(route.matrix, *warp.reach)  # spares the search for what is far away
    return [_new_leg(route, len(canvas), warp) for route in routes] if warp else routes


def _mixed(routes: list[Route], mix: Mix, canvas: Canvas) -> list[Route]:
    """Return the routes after a Mix: each route once for each piece of this sample."""
    mixed = []
    pieces = pieces_of_this_sample(mix)
    routes = routes[:1] + [route for route in routes[1:] if cut(_EVERYTHING, route.bounds)]
    if len(routes) * len(pieces) > MOST_COPIES:
        raise ValueError(f"{mix.by}: labels can't follow over {MOST_COPIES} pieces")
    for corner, steps, *_ in pieces:
        branches, size = _walk([route.branch() for route in routes], steps, canvas, True)
        _cut(branches, size)
        mixed += [route.branch(translation(corner)) for route in branches]
    if not mixed:
        mixed = [routes[0].branch()]
        mixed[0].bounds.append((0.0, 0.0, -1.0))  # this sample is nowhere, but its keypoints keep their slots
    return sorted(mixed, key=lambda route: route.copy)


def _repeated(routes: list[Route], step: Map, canvas: Canvas, warp: Warp | VolumeWarp | None) -> list[Route]:
    """Return the routes, and their copies in each tile of the repeated canvas that the map can see."""
    view = zip(*warp.reach) if warp else ((0, size) for size in step.canvas)
    corners = [apply(step.matrix, corner) for corner in itertools.product(*view)]
    axes = []
    for size, seen in zip(canvas, zip(*corners)):
        low, high = min(seen), max(seen)
        if warp or is_projective(step.matrix):
            # Towards a horizon the copies never end, and are soon too small to label.
            low, high = max(-4.0 * size, low), min(5.0 * size, high)
        axes.append(list(itertools.islice(_tiles(size, step.border, low, high), MOST_COPIES + 1)))
    too_many = ValueError(f"{step.by}: the border repeats each object over {MOST_COPIES} times; use a constant border")
    if math.prod(map(len, axes)) > MOST_COPIES:
        raise too_many
    forward = invert(step.matrix)
    regions = list(map(region_of, routes))
    start, end = warp.reach if warp else ((0, 0, 0), step.canvas)
    copies = []
    for number, tile in enumerate(itertools.product(*axes)):
        scales, shifts, starts, ends = zip(*tile)
        for route, region in zip(routes, regions):
            if not region and (number or route.copy):
                continue
            copy = route.branch(axis_aligned(scales, shifts))
            within = half_planes(copy.matrix, starts, ends)
            copy.bounds += within
            copy.copy |= number > 0
            if copy.copy:
                copy.region = clipped(region, [*half_planes(multiply(forward, copy.matrix), start, end), *within])
            if not copy.copy or copy.region:
                copies.append(copy)
        if len(copies) > MOST_COPIES:
            raise too_many
    return copies


def _tiles(size: int, border: str | None, low: float, high: float) -> Iterator[tuple[float, float, float, float]]:
    """Yield (scale, shift, start, end) along one axis: for the canvas, then for each copy that overlaps [low, high]."""
    yield 1.0, 0.0, 0.0, size
    shared = border == "reflect_101"  # neighbours share their edge pixel
    period = size - shared
    if not period:
        return
    for k in range(math.floor((low - shared) / period), math.ceil(high / period)):
        start = k * period + (shared and k > 0)
        if k and start < high and start + period > low:
            if k % 2 and border != "wrap":  # a mirror image
                yield -1.0, k * period + size, start, start + period
            else:
                yield 1.0, k * period, start, start + period
