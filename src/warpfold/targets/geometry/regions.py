"""Which part of the source a route can still show. Routes that show nothing are dropped before they multiply."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ...steps.form import MAX_SIDE
from ...steps.matrix import apply, dot, is_projective
from ..annotations.box_formats import Floats
from .bending import bend
from .clipping import TOLERANCE, HalfPlane, Polygon, Shape, cut, extent, rectangle
from .routes import Route
from .warps import Warp

_MARGIN = 0.25
"""The pixels that a region adds around the objects, so that a point on an edge is never lost."""


def region_around(points: Floats) -> Polygon:
    """Return the corners of a box around all the finite points, whose coordinates are along the last axis."""
    points = points.reshape(-1, points.shape[-1])
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return []
    return _box((points.min(axis=0) - _MARGIN).tolist(), (points.max(axis=0) + _MARGIN).tolist())


def _box(start: Sequence[float], end: Sequence[float]) -> Polygon:
    return rectangle(*start, *end) if len(start) == 2 else list(itertools.product(*zip(start, end)))


def clipped(region: Polygon, planes: Iterable[HalfPlane]) -> Polygon:
    """Return what may be left of a convex region inside the planes. In 3D it stays whole or becomes empty."""
    if not region:
        return region
    if len(region[0]) == 2:
        return next(iter(cut([region], planes)), [])
    is_gone = any(all(dot(plane, point) + plane[-1] < -TOLERANCE for point in region) for plane in planes)
    return [] if is_gone else region


def region_of(route: Route) -> Polygon:
    """Return a convex region, at the start of the route's last leg, that holds all that the route shows."""
    if route.region is None:
        route.region = _at_start(route)
    route.region = clipped(route.region, route.bounds)
    return route.region


def _at_start(route: Route) -> Polygon:
    """Return the region that the earlier legs hand to the last one. If that is unknown, it is everything."""
    before = route.before
    warp = route.warp
    if before and isinstance(warp, Warp):
        if not (region := region_of(before)):
            return []
        if not is_projective(before.matrix):
            shapes: list[Shape] = [[[apply(before.matrix, point) for point in region]]]
            bend(shapes, [1.0], warp)
            return region_around(np.reshape(extent(shapes[0]), (2, 2))) if shapes[0] else []
    return _box((-MAX_SIDE,) * route.axes, (MAX_SIDE,) * route.axes)
