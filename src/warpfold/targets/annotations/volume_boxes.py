"""Boxes in a volume. Each is carried as a lattice of points, which serves matrices, warps and holes alike."""

from typing import Any

import numpy as np

from ...steps import Canvas, Steps, expanded
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..geometry.following import follow
from ..geometry.routes import Flags, Route
from .box_formats import Floats
from .params import BboxParams, least_share
from .rows import Rows
from .tables import Table

_NODES = 13
"""The lattice's points along each side of a box."""
_HALVINGS = 24
"""Where a line of the lattice leaves the volume, that place is found by halving the line this often."""
_THIN = 1e-3
"""A box with a side under this many voxels only touches the volume."""

_SHARES = np.stack(np.meshgrid(*[np.linspace(0, 1, _NODES)] * 3, indexing="ij"), axis=-1)
_WEIGHTS = np.where((_SHARES == 0) | (_SHARES == 1), 0.5, 1.0).prod(axis=-1) / (_NODES - 1) ** 3


class VolumeBoxes:
    """A table with the rows (x0, y0, z0, x1, y1, z1), in continuous voxels along width, height and depth."""

    def __init__(self, name: str, given: Given, params: BboxParams | None, canvas: Canvas | None) -> None:
        if canvas is None:
            raise ValueError(f"{name}: boxes in three dimensions need a volume or a mask3d")
        self.name = name
        self.canvas = canvas
        self._params = params or BboxParams("pascal_voc")
        self.table = Table(name, given, 6)
        corners = np.clip(self.table.numbers, 0, canvas * 2)
        is_solid = (corners[:, 3:] > corners[:, :3]).all(axis=1)
        if not self._params.filter_invalid_bboxes:
            size = "x".join(map(str, canvas[::-1]))
            self.table.refuse(~is_solid, f"holds nothing of the {size} volume as (x0, y0, z0, x1, y1, z1)")
        self._corners = corners[is_solid]
        self._sources = np.flatnonzero(is_solid)

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        """Return the table after the steps, under its name and in the form that it was given, and its rows."""
        points = self._corners.reshape(-1, 3)
        routes, canvas = follow(expanded(steps), self.canvas, self._params.check_each_transform, points)
        carried = np.reshape([_carried(box, route) for route in routes for box in self._corners], (-1, 7))
        boxes = np.clip(carried[:, :6].round(5), 0, canvas * 2)
        keep = (carried[:, 6] >= least_share(self._params) - 1e-5) & (boxes[:, 3:] - boxes[:, :3] > _THIN).all(axis=1)
        rows = Rows.product(routes, self._sources).where(keep)
        return {self.name: self.table.hand_back(boxes[keep], rows.sources)}, rows


def _carried(box: Floats, route: Route) -> list[float]:
    """Return the box around what is left of this one at the end of the route, followed by its visible share."""
    sides = box[3:] - box[:3]
    lattice = box[:3] + _SHARES * sides
    arrival = route.carry(lattice.reshape(-1, 3))
    visible = arrival.visible.reshape(lattice.shape[:3])
    if not visible.any():
        return [0.0] * 7
    points = arrival.points[arrival.visible]
    share = 1.0
    if not visible.all():
        edge = _edge(lattice, visible, route)
        points = np.vstack([points, route.carry(edge).points])
        indices = np.argwhere(visible)
        is_cut_straight = len(indices) == np.prod(np.ptp(indices, axis=0) + 1)
        extent = np.ptp(np.vstack([lattice[visible], edge]), axis=0)
        share = float(np.prod(extent / sides) if is_cut_straight else _WEIGHTS[visible].sum())
    return [*points.min(axis=0), *points.max(axis=0), share]


def _edge(lattice: Floats, visible: Flags, route: Route) -> Floats:
    """Return the last visible point on each line between a visible point of the lattice and a hidden neighbour."""
    shown, hidden = [], []
    for axis in range(3):
        points, flags = np.moveaxis(lattice, axis, 0), np.moveaxis(visible, axis, 0)
        for near, far in ((slice(1, None), slice(-1)), (slice(-1), slice(1, None))):
            leaves = flags[near] & ~flags[far]
            shown.append(points[near][leaves])
            hidden.append(points[far][leaves])
    inside, outside = np.vstack(shown), np.vstack(hidden)
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        is_visible = route.carry(middle).visible[:, None]
        inside, outside = np.where(is_visible, middle, inside), np.where(is_visible, outside, middle)
    return inside
