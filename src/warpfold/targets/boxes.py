"""Bounding boxes: their checks at the door, and their one fit after all maps."""

from typing import Any

import numpy as np

from ..steps import Canvas, Steps
from .box_formats import Floats, from_corners, to_corners
from .following import follow
from .params import BboxParams, within_limits
from .rasters import Delivery
from .rows import Rows
from .shapes import carry_boxes
from .tables import Table

OVERHANG = 0.01
"""A box may stick out of the image by this share of its side, as rounded annotations do. More is a wrong format."""


class Boxes:
    def __init__(self, name: str, given: Any, params: BboxParams, canvas: Canvas) -> None:
        self.name, self.params, self.canvas = name, params, canvas
        self.table = Table(name, given, 4)
        size = np.array(canvas * 2, np.float64)
        written = to_corners(self.table.numbers, params.format, canvas)
        corners = np.minimum(np.maximum(written, 0.0), size)
        has_area = (corners[:, 2] > corners[:, 0]) & (corners[:, 3] > corners[:, 1])
        self.sources = has_area.nonzero()[0]
        if not params.filter_invalid_bboxes:
            if not params.clip and (corners != written).any():
                cause = (
                    f"is outside the {canvas[1]}x{canvas[0]} image as {params.format!r}; fix `format`, or set clip=True"
                )
                self.table.refuse((abs(corners - written) > size * OVERHANG).any(axis=1), cause)
            if len(self.sources) < len(corners):
                cause = f"has no area in the image as {params.format!r}; filter_invalid_bboxes=True drops such boxes"
                self.table.refuse(~has_area, cause)
        self.corners = corners if len(self.sources) == len(corners) else corners[self.sources]

    def after(self, steps: Steps) -> tuple[Floats, Rows, Canvas]:
        """The surviving boxes as (x0, y0, x1, y1), their rows, and their canvas."""
        routes, canvas = follow(steps, self.canvas, self.params.check_each_transform)
        carried = [carry_boxes(self.corners, route) for route in routes]
        boxes, shares = carried[0] if len(routes) == 1 else map(np.concatenate, zip(*carried))
        keep = within_limits(self.params, boxes, shares)
        return boxes[keep], Rows.product(routes, self.sources).where(keep), canvas

    def hand_back(self, steps: Steps, delivery: Delivery | None) -> tuple[dict[str, Any], Rows]:
        boxes, rows, canvas = self.after(steps)
        return {self.name: self.written(boxes, rows, canvas)}, rows

    def written(self, boxes: Floats, rows: Rows, canvas: Canvas) -> Any:
        boxes = np.minimum(np.maximum(boxes, 0.0), canvas * 2)
        return self.table.hand_back(from_corners(boxes, self.params.format, canvas), rows.sources)
