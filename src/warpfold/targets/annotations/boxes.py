"""Bounding boxes: the checks of the input, and the one fit of each box after all maps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...steps import Canvas, Steps, expanded
from ...steps.lazy import lazy
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..geometry.clipping import TOLERANCE
from ..geometry.following import follow
from ..geometry.routes import Route
from ..geometry.shapes import carry_boxes
from .box_filters import passes_box_filters
from .box_formats import Floats, Indices, from_corners, to_corners
from .params import BboxParams, KeypointParams, within_limits
from .rows import Rows
from .tables import Table

OVERHANG = 0.01
"""A box may stick out of the image by this share of its side, as rounded annotations do. More is a wrong format."""

_SLACKS = np.array([[1.0, 0, 0, 0, -1, 0], [0, 1, 0, 0, 0, -1], [0, 0, -1, 0, 1, 0], [0, 0, 0, -1, 0, 1]])
"""Takes a box to x0, y0, -x1, -y1, its width and its height, so that one minimum tells whether all boxes are sound."""


Carrier = Callable[[Floats, BboxParams | KeypointParams, Canvas, Steps, str], tuple[Floats, Indices] | None]
"""`carrier(rows, params, canvas, steps, format)` moves boxes or keypoints natively, through steps that may be Packed.

It returns the survivors and the index of the row that each came from, or None if Python must move them.
"""


class Boxes:
    """A table of boxes."""

    def __init__(
        self, name: str, given: Given, params: BboxParams, canvas: Canvas, carrier: Carrier | None = None
    ) -> None:
        self.name = name
        self.params = params
        self.canvas = canvas
        self._carrier = carrier
        self.table = Table(name, given, 4)
        if not params.filter_invalid_bboxes:
            self._valid = self._checked()  # a box may be refused, which must happen before any draw

    @lazy
    def _valid(self) -> tuple[Floats, Indices]:
        """Found on first use, since a `Carrier` reads the rows as they were given."""
        return self._checked()

    @property
    def corners(self) -> Floats:
        """The valid boxes, as (x0, y0, x1, y1) in pixels."""
        return self._valid[0]

    @property
    def sources(self) -> Indices:
        """The row that each of `corners` was given in."""
        return self._valid[1]

    def _checked(self) -> tuple[Floats, Indices]:
        """Return `corners` and `sources`. Boxes are clipped, dropped or refused, as the parameters say."""
        params = self.params
        canvas = self.canvas
        given = to_corners(self.table.numbers, params.format, canvas)
        if (given @ _SLACKS + (0, 0, *canvas, -TOLERANCE, -TOLERANCE)).min(initial=0) >= 0:
            return given, np.arange(len(given))
        corners = np.clip(given, 0.0, canvas * 2)
        has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
        if not params.filter_invalid_bboxes:
            if not params.clip:
                cause = (
                    f"is outside the {canvas[1]}x{canvas[0]} image as {params.format!r}; fix `format`, or set clip=True"
                )
                self.table.refuse((abs(corners - given) > np.multiply(canvas * 2, OVERHANG)).any(axis=1), cause)
            cause = f"has no area in the image as {params.format!r}; filter_invalid_bboxes=True drops such boxes"
            self.table.refuse(~has_area, cause)
        return corners[has_area], np.flatnonzero(has_area)

    def after(self, steps: Steps) -> tuple[Floats, Rows, Canvas]:
        """Return the surviving boxes as (x0, y0, x1, y1), their rows, and their canvas."""
        return self._along(*self._followed(steps))

    def corners_after(self, steps: Steps) -> Floats:
        """Return the surviving boxes as (x0, y0, x1, y1), clipped to the canvas."""
        if self._carrier and (done := self._carrier(self.corners, self.params, self.canvas, steps, "pascal_voc")):
            return done[0]
        corners, _, canvas = self.after(expanded(steps))
        return np.clip(corners, 0, canvas * 2)

    def _followed(self, steps: Steps) -> tuple[list[Route], Canvas]:
        return follow(steps, self.canvas, self.params.check_each_transform, self.corners.reshape(-1, 2))

    def _along(self, routes: list[Route], canvas: Canvas) -> tuple[Floats, Rows, Canvas]:
        """Carry the boxes along all routes, and return what `after` does."""
        if len(routes) == 1:
            boxes, shares = self._carried_on(routes[0])
        else:
            boxes, shares = map(np.concatenate, zip(*map(self._carried_on, routes)))
        keep = within_limits(self.params, boxes, shares)
        rows = Rows.product(routes, self.sources)
        return (boxes, rows, canvas) if np.count_nonzero(keep) == len(keep) else (boxes[keep], rows.where(keep), canvas)

    def _carried_on(self, route: Route) -> tuple[Floats, Floats]:
        """Return each box at the end of the route, and its visible share, which is 0 if a filter drops it."""
        boxes, shares = carry_boxes(self.corners, route)
        if route.box_filters:
            shares = shares * passes_box_filters(route, partial(carry_boxes, self.corners))
        return boxes, shares

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        """Return the table after the steps, under its name and in the form that it was given, and its rows."""
        if self._carrier and (
            done := self._carrier(self.table.numbers, self.params, self.canvas, steps, self.params.format)
        ):
            return {self.name: self.table.hand_back(*done)}, Rows.unrouted(done[1])
        boxes, rows, canvas = self.after(expanded(steps))
        return {self.name: self.written(boxes, rows, canvas)}, rows

    def written(self, boxes: Floats, rows: Rows, canvas: Canvas) -> Given:
        """Return these corners in the caller's format and container."""
        boxes = np.minimum(np.maximum(boxes, 0.0), canvas * 2)
        return self.table.hand_back(from_corners(boxes, self.params.format, canvas), rows.sources)
