"""Taking the outlines of objects along a route: what is left of each, and which share of it that is."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ...steps import Matrix
from ...steps.matrix import apply, invert, is_projective, multiply, scales_and_shifts
from ..annotations.box_formats import Floats
from .bending import bend
from .clipping import TOLERANCE, Shape, area, covered, cut, extent, half_planes, rectangle, subtract
from .routes import Route, mapped
from .warps import Warp

_FEW_HOLES = 6
"""Up to this many holes are cut out of an outline exactly. More are looked up pixel by pixel."""
_MOST_CELLS = 512
"""The most cells along each side of an object, for that look-up."""

# Outlines, as shares of a box's width and height.
RECTANGLE = np.array(rectangle(0.0, 0.0, 1.0, 1.0))[:, None]
_ANGLES = np.arange(96) * (2 * np.pi / 96)
ELLIPSE = (np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)[:, None] + 1) / 2


class Remains(NamedTuple):
    """For each object: the box around what is visible, the share that is, and its outline, which holes leave whole."""

    boxes: Floats
    shares: Floats
    shapes: list[Shape]


def outlines(corners: Floats, ellipse: bool = False) -> list[Shape]:
    """Return the shape that each box stands for: its rectangle, or the ellipse inside it."""
    return [[outline] for outline in _vertices(corners, ellipse).transpose(1, 0, 2).tolist()]


def carry_shapes(shapes: Sequence[Shape], route: Route) -> Remains:
    """Take the shapes along the route, and return what is left of each."""
    carried = list(shapes)
    shares = [1.0] * len(shapes)
    for leg in reversed(route.legs()):
        if leg.warp:
            bend(carried, shares, cast(Warp, leg.warp))
        _carry_along_leg(carried, shares, leg)
    remains = Remains(np.array([*map(extent, carried)]).reshape(-1, 4), np.array(shares), carried)
    _subtract_holes(remains, route)
    return remains


def carry_boxes(corners: Floats, route: Route) -> tuple[Floats, Floats]:
    """Return the boxes and shares that `carry_shapes` gives for the boxes' outlines, all at once on a single leg.

    `backends.cpu.labels` repeats its arithmetic.
    """
    if route.before:
        return carry_shapes(outlines(corners, route.ellipse), route)[:2]
    if not (route.ellipse or route.holes) and (window := upright_window(route)):
        return _carry_upright(corners, window, route.matrix[:5:4], route.matrix[2:6:3])
    vertices = _vertices(corners, route.ellipse)
    matrix = route.matrix
    a, b, c = np.array([matrix[:3], matrix[3:6], matrix[6:], *route.bounds]).T
    values = vertices[..., :1] * a + vertices[..., 1:] * b + c  # a matrix product would round as the library likes
    if is_projective(matrix):
        values[..., :2] /= np.maximum(values[..., 2:3], 1e-12)
    least, greatest = np.minimum.reduce(values), np.maximum.reduce(values)
    boxes = np.concatenate((least[:, :2], greatest[:, :2]), axis=1)
    shares = np.ones(len(corners))
    shapes = [[outline] for outline in values[..., :2].transpose(1, 0, 2).tolist()] if route.holes else None
    crossing = (np.minimum.reduce(least[:, 3:], axis=1) < -TOLERANCE).nonzero()[0]
    if len(crossing):
        gone = np.minimum.reduce(greatest[crossing, 3:], axis=1) <= TOLERANCE
        shares[crossing[gone]] = 0
        crossing = crossing[~gone]
    for row in crossing.tolist():
        cutting = [plane for plane, side in zip(route.bounds, least[row, 3:].tolist()) if side < -TOLERANCE]
        shape, shares[row] = _cut_and_mapped([vertices[:, row].tolist()], cutting, matrix)
        boxes[row] = extent(shape)
        if shapes:
            shapes[row] = shape
    if shapes:
        _subtract_holes(Remains(boxes, shares, shapes), route)
    return boxes, shares


def upright_window(route: Route) -> list[float] | None:
    """Return the box that the route's bounds leave, or None unless they and its matrix are axis-aligned."""
    if not scales_and_shifts(route.matrix):
        return None
    edges: list[list[float]] = [[-math.inf], [-math.inf], [math.inf], [math.inf]]
    for a, b, c in route.bounds:
        if a and not b:
            edges[2 if a < 0 else 0].append(-c / a)
        elif b and not a:
            edges[3 if b < 0 else 1].append(-c / b)
        else:
            return None
    return [max(edges[0]), max(edges[1]), min(edges[2]), min(edges[3])]


def _carry_upright(corners: Floats, window: list[float], scales: Matrix, shifts: Matrix) -> tuple[Floats, Floats]:
    """Clip boxes to the window, and scale and shift them. Return them and the share of each that is left."""
    left = np.minimum(np.maximum(corners, window[:2] * 2), window[2:] * 2)
    sides, whole = left[:, 2:] - left[:, :2], corners[:, 2:] - corners[:, :2]
    shares = sides * (sides > TOLERANCE) / np.maximum(whole, TOLERANCE)
    x, y = (2 * (scale < 0) for scale in scales)
    return (left * (scales * 2) + shifts * 2)[:, [x, 1 + y, 2 - x, 3 - y]], shares[:, 0] * shares[:, 1]


def _vertices(corners: Floats, ellipse: bool = False) -> Floats:
    """Return the boxes' outlines as (vertices, boxes, 2), so that reducing over vertices works on long rows."""
    return corners[:, :2] + (ELLIPSE if ellipse else RECTANGLE) * (corners[:, 2:] - corners[:, :2])


def _mapped(shape: Shape, matrix: Matrix) -> Shape:
    a, b, c, d, e, f, g, h, i = matrix
    if g or h or i != 1:
        return [[apply(matrix, point) for point in polygon] for polygon in shape]
    return [[(a * x + b * y + c, d * x + e * y + f) for x, y in polygon] for polygon in shape]


def _cut_and_mapped(shape: Shape, planes: Sequence[Sequence[float]], matrix: Matrix) -> tuple[Shape, float]:
    """Return what the planes leave of the shape, after the matrix, and the share of its area that this is."""
    pieces = cut(shape, planes)
    moved = _mapped(pieces, matrix)
    g, h, i = matrix[6:]
    # An affine map keeps ratios of area. Past a horizon there is no area.
    if (g or h) and all(g * x + h * y + i > 0 for polygon in shape for x, y in polygon):
        shape = _mapped(shape, matrix)
        pieces = moved
    return moved, area(pieces) / (area(shape) or 1.0)


def _carry_along_leg(shapes: list[Shape], shares: list[float], leg: Route) -> None:
    """Take the shapes through one leg's bounds and matrix, and update them and their shares in place."""
    planes = np.array(leg.bounds).reshape(-1, 3)
    corners = _vertices(np.array([*map(extent, shapes)]).reshape(-1, 4))
    sides = corners @ planes[:, :2].T + planes[:, 2]
    gone = (sides.max(axis=0) <= TOLERANCE).any(axis=1)
    crosses = sides.min(axis=0) < -TOLERANCE
    for row, (shape, lost, cuts) in enumerate(zip(shapes, gone.tolist(), crosses.tolist())):
        if lost or not shape:
            shapes[row] = []
            shares[row] = 0.0
        elif any(cuts):
            shapes[row], share = _cut_and_mapped(shape, list(compress(leg.bounds, cuts)), leg.matrix)
            shares[row] *= share
        else:
            shapes[row] = _mapped(shape, leg.matrix)


def _subtract_holes(remains: Remains, route: Route) -> None:
    """Take the route's holes out of the boxes and the shares, in place."""
    boxes, shares, shapes = remains
    bent = any(leg.holes for leg in route.legs()[1:])
    if not shapes or not (route.holes or bent):
        return
    corners = list(_vertices(boxes).transpose(2, 0, 1))
    backward = invert(route.matrix)
    groups = []
    counts = np.zeros(len(boxes), np.intp) + bent * (_FEW_HOLES + 1)
    for matrix, holes in route.holes:
        matrix = multiply(matrix, backward)
        axes = np.array(mapped(matrix, corners))[..., None]
        low, high = holes.boxes[:, :, None]
        meets = ((axes.max(axis=1) > low) & (axes.min(axis=1) < high)).all(axis=0)
        counts += meets.sum(axis=1) * (1 if holes.are_boxes else _FEW_HOLES + 1)
        groups.append((matrix, holes.boxes, meets))
    for row in ((counts > 0) & (shares > 0)).nonzero()[0].tolist():
        shape = left = shapes[row]
        if counts[row] > _FEW_HOLES:
            shares[row] *= _shrink_by_cells(boxes[row], shape, route)
            continue
        for matrix, ends, meets in groups:
            for start, end in ends[:, :, meets[row]].transpose(2, 0, 1).tolist():
                left = subtract(left, half_planes(matrix, start, end))
        boxes[row] = extent(left)
        shares[row] = shares[row] * area(left) / (area(shape) or 1.0)


def _shrink_by_cells(box: Floats, shape: Shape, route: Route) -> float:
    """Shrink the box, in place, to the cells of the shape that no hole hides, and return their share.

    The cells are the output's pixels, cut to the box.
    """
    edges = [_edges(*box[axis::2].tolist()) for axis in (0, 1)]
    x, y = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    within = np.ones((len(y), len(x)), bool)
    if area(shape) < (box[2] - box[0]) * (box[3] - box[1]) - TOLERANCE and (in_shape := covered(shape, x, y)).any():
        within = in_shape
    left = within & ~route.hides([x, y[:, None]])
    if not left.any():
        return 0.0
    for axis, edge in enumerate(edges):
        (first, last), (first_left, last_left) = _span(within, axis), _span(left, axis)
        if first_left > first:
            box[axis] = edge[first_left]
        if last_left < last:
            box[axis + 2] = edge[last_left + 1]
    widths, heights = map(np.diff, edges)
    return float(heights @ (left @ widths) / (heights @ (within @ widths) or 1.0))


def _edges(low: float, high: float) -> Floats:
    """Return the edges of the cells from `low` to `high` along one axis."""
    inner = np.arange(np.floor(low + TOLERANCE) + 1, high - TOLERANCE, (high - low) // _MOST_CELLS + 1)
    return np.concatenate(([low], inner, [high]))


def _span(cells: NDArray[np.bool_], axis: int) -> NDArray[np.intp]:
    """Return the first and the last index of a true cell, along x (axis 0) or y (axis 1)."""
    return np.flatnonzero(cells.any(axis=axis))[[0, -1]]
