"""Oriented boxes: their formats, and the rectangle that is fitted to what a map leaves of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...steps import Canvas, Steps
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..geometry.clipping import TOLERANCE, Shape, area, inside, rectangle
from ..geometry.following import follow
from .box_formats import Floats
from .params import BboxParams, within_limits
from .rows import Rows
from .tables import Table

_HALF_TURNS = {"cxcywha": 180.0, "cxcywha_radians": np.pi}
_CORNERS = np.array(rectangle(-0.5, -0.5, 0.5, 0.5))


class OrientedBoxes:
    """A table of oriented boxes. Each is held as its four corners, and its first edge is its width."""

    def __init__(self, name: str, given: Given, params: BboxParams, canvas: Canvas) -> None:
        self.name = name
        self.params = params
        self.canvas = canvas
        format = params.obb_format
        self.table = Table(name, given, 5 if format in _HALF_TURNS else 8)
        numbers = self.table.numbers
        valid = np.ones(len(self.table), bool)
        if format in _HALF_TURNS:
            valid &= (numbers[:, 2:4] > 0).all(axis=1)
            angles = numbers[:, 4] * (np.pi / _HALF_TURNS[format])
            cos, sin = np.cos(angles), np.sin(angles)
            self._corners = _corners(numbers[:, :2], numbers[:, 2:4], np.array([[cos, -sin], [sin, cos]]).T)
        else:
            self._corners = numbers.reshape(-1, 4, 2) * (canvas if format == "yolo" else 1)
        shapes = [inside([corners], canvas) for corners in self._corners.tolist()]
        valid &= np.array([area(shape) > 0 for shape in shapes], bool)
        if not params.filter_invalid_bboxes:
            cause = f"has no area in the image as {format!r}; fix `obb_format`, or set filter_invalid_bboxes=True"
            self.table.refuse(~valid, cause)
        self.shapes: list[Shape] = [shape if has_area else [] for shape, has_area in zip(shapes, valid)]

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        routes, canvas = follow(steps, self.canvas, self.params.check_each_transform)
        rows = Rows.product(routes, np.arange(len(self.shapes))).filtered(self.shapes)
        _, shares, shapes = rows.carry(self.shapes)
        seen = (shares > 0).nonzero()[0]
        rows = rows.where(seen)
        centres, sizes, axes = self._fit([shapes[place] for place in seen], rows)
        keep = within_limits(self.params, np.hstack((sizes * 0, sizes)), shares[seen])
        rows = rows.where(keep)
        return {self.name: self._written(centres[keep], sizes[keep], axes[keep], rows, canvas)}, rows

    def written(self, shapes: Sequence[Shape], rows: Rows, canvas: Canvas) -> Given:
        """Return the boxes that fit these carried shapes, in the caller's format and container."""
        return self._written(*self._fit(shapes, rows), rows, canvas)

    def _fit(self, shapes: Sequence[Shape], rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Fit a rectangle to each shape. Return the centres, the sizes, and the unit vectors of width and height.

        The longer of the mapped box's two midlines keeps its direction and length, and the other side keeps the area.
        Each side then moves in to what is left of the shape. After a warp, the sides enclose the shape.
        """
        middles = (self._corners + np.roll(self._corners, -1, axis=1))[rows.sources] / 2
        bent = np.zeros(len(middles), bool)
        for route, places in rows.by_route():
            middles[places] = route.carry(middles[places].reshape(-1, 2)).points.reshape(-1, 4, 2)
            bent[places] = any(leg.warp for leg in route.legs())
        midlines = np.stack((middles[:, 1] - middles[:, 3], middles[:, 2] - middles[:, 0]), axis=1)
        lengths = np.linalg.norm(midlines, axis=2)
        longer = np.arange(len(middles)), (lengths[:, 1] > lengths[:, 0] + TOLERANCE).astype(np.intp)
        along = np.where(lengths[longer][:, None] > 0, midlines[longer], (1, 0))
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        axes = np.stack((along[:, ::-1] * (-1, 1),) * 2, axis=1)
        axes[longer] = along
        reaches = (axes * midlines).sum(axis=2)
        axes *= np.where(reaches < 0, -1, 1)[..., None]
        centres = np.einsum("nij,nj->ni", axes, middles.mean(axis=1))
        lows, highs = centres - abs(reaches) / 2, centres + abs(reaches) / 2
        for place, shape in enumerate(shapes):
            if shape:
                spread = np.concatenate(shape) @ axes[place].T
                least, greatest = spread.min(axis=0), spread.max(axis=0)
                low, high = np.maximum(lows[place], least), np.minimum(highs[place], greatest)
                lows[place], highs[place] = (least, greatest) if bent[place] or (high <= low).any() else (low, high)
        return np.einsum("ni,nij->nj", (lows + highs) / 2, axes), highs - lows, axes

    def _written(self, centres: Floats, sizes: Floats, axes: Floats, rows: Rows, canvas: Canvas) -> Given:
        format = self.params.obb_format
        if format in _HALF_TURNS:
            half_turns = np.round(np.arctan2(axes[:, 0, 1], axes[:, 0, 0]) / np.pi, 12)
            numbers = np.column_stack((centres, sizes, ((half_turns + 0.5) % 1 - 0.5) * _HALF_TURNS[format]))
        else:
            numbers = (_corners(centres, sizes, axes) / (canvas if format == "yolo" else 1)).reshape(-1, 8)
        return self.table.hand_back(numbers, rows.sources)


def _corners(centres: Floats, sizes: Floats, axes: Floats) -> Floats:
    return centres[:, None] + (_CORNERS * sizes[:, None]) @ axes
