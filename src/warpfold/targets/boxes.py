"""Bounding boxes: their formats, and their one fit after all maps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Checked, flag, number, one_of, optional
from ..steps import Canvas, Steps
from ..steps.matrix import apply, is_projective
from .box_formats import FORMATS, Floats, from_corners, to_corners
from .clipping import Polygon, area, cut, subtract
from .routes import TOLERANCE, Route, follow
from .tables import LabelFields, Table

OVERHANG = 0.01
"""A box may stick out of the image by this share of its side, as rounded annotations do. More is a wrong format."""

# Outlines, as shares of a box's width and height.
_RECTANGLE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
_ANGLES = np.arange(96) * (2 * np.pi / 96)
_ELLIPSE = (np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) + 1) / 2


@dataclass
class BboxParams(Checked):
    """How `bboxes` are written, and which survive. The limits apply once, to the output.

    Visibility is the share of the object that no canvas cut off and no hole erased, over the whole pipeline.
    With `check_each_transform=False` only the last canvas cuts boxes. `clip` accepts boxes that stick out of the
    input, and `filter_invalid_bboxes` drops those without area in it; otherwise both are errors.
    """

    format: Annotated[str, one_of(*FORMATS)]
    label_fields: LabelFields = None
    min_area: Annotated[float, number(0)] = 0.0
    min_visibility: Annotated[float, number(0, 1)] = 0.0
    min_width: Annotated[float, number(0)] = 0.0
    min_height: Annotated[float, number(0)] = 0.0
    check_each_transform: Annotated[bool, flag] = True
    clip: Annotated[bool, flag] = False
    filter_invalid_bboxes: Annotated[bool, flag] = False
    max_accept_ratio: Annotated[float | None, optional(number(1))] = None


class Boxes:
    def __init__(self, name: str, data: Mapping[str, Any], params: BboxParams, canvas: Canvas, labelled: bool) -> None:
        self.params, self.canvas = params, canvas
        self.table = Table(name, data, 4, params.label_fields if labelled else None)
        size = np.array(canvas * 2, np.float64)
        given = to_corners(self.table.numbers, params.format, canvas)
        corners = np.minimum(np.maximum(given, 0.0), size)
        has_area = (corners[:, 2] > corners[:, 0]) & (corners[:, 3] > corners[:, 1])
        self.sources = has_area.nonzero()[0]
        if not params.filter_invalid_bboxes:
            if not params.clip and (corners != given).any():
                cause = (
                    f"is outside the {canvas[1]}x{canvas[0]} image as {params.format!r}; fix `format`, or set clip=True"
                )
                self.table.refuse((abs(corners - given) > size * OVERHANG).any(axis=1), cause)
            if len(self.sources) < len(corners):
                cause = f"has no area in the image as {params.format!r}; filter_invalid_bboxes=True drops such boxes"
                self.table.refuse(~has_area, cause)
        self.corners = corners[self.sources]

    def after(self, steps: Steps) -> tuple[Floats, NDArray[np.intp], Canvas]:
        """The surviving boxes as (x0, y0, x1, y1), the row that each came from, and their canvas."""
        params = self.params
        routes, canvas = follow(steps, self.canvas, params.check_each_transform)
        found, sources = [], []
        for route in routes:
            boxes, visibility = _carry(self.corners, route)
            width, height = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
            keep = visibility >= max(params.min_visibility - 1e-9, 1e-9)
            if params.min_area or params.min_width or params.min_height:
                keep &= width * height >= params.min_area - TOLERANCE
                keep &= (width >= params.min_width - TOLERANCE) & (height >= params.min_height - TOLERANCE)
            if params.max_accept_ratio:
                keep &= np.maximum(width, height) <= np.minimum(width, height) * params.max_accept_ratio + TOLERANCE
            found.append(boxes[keep])
            sources.append(self.sources[keep])
        return np.minimum(np.maximum(np.concatenate(found), 0.0), canvas * 2), np.concatenate(sources), canvas

    def hand_back(self, steps: Steps) -> dict[str, Any]:
        boxes, sources, canvas = self.after(steps)
        return self.table.hand_back(from_corners(boxes, self.params.format, canvas), sources)


def _carry(corners: Floats, route: Route) -> tuple[Floats, Floats]:
    """The box around what is left of each object at the end of the route, and the share that is left."""
    shape = _ELLIPSE if route.ellipse else _RECTANGLE
    # Vertices come first, so that reducing over them is a few operations on long rows.
    outlines = corners[:, :2] + shape[:, None] * (corners[:, 2:] - corners[:, :2])
    planes = np.array([route.matrix[:3], route.matrix[3:6], route.matrix[6:], *route.bounds])
    values = outlines @ planes[:, :2].T + planes[:, 2]
    if projective := is_projective(route.matrix):
        values[..., :2] /= np.maximum(values[..., 2:3], 1e-12)
    least, greatest = values.min(axis=0), values.max(axis=0)
    boxes = np.concatenate((least[:, :2], greatest[:, :2]), axis=1)
    seen = (greatest[:, 3:] > TOLERANCE).all(axis=1)
    visibility = seen.astype(np.float64)
    crosses = least[:, 3:] < -TOLERANCE

    partial = crosses.any(axis=1)
    if route.holes:
        holes = np.array(route.holes)
        inside = np.einsum("vnc,hpc->vnhp", outlines, holes[..., :2]) + holes[..., 2]
        overlaps = (inside.max(axis=0) > 0).all(axis=2)
        partial |= overlaps.any(axis=1)
    for row in (seen & partial).nonzero()[0].tolist():
        outline = outlines[:, row].tolist()
        pieces = [cut(outline, [plane for plane, cuts in zip(route.bounds, crosses[row].tolist()) if cuts])]
        for hole in overlaps[row].nonzero()[0] if route.holes else ():
            pieces = subtract(pieces, route.holes[hole])
        mapped: list[Polygon] = [[apply(route.matrix, point) for point in piece] for piece in pieces]
        if projective and least[row, 2] > 0:  # an affine map keeps ratios of area; past a horizon there is none
            outline, pieces = values[:, row, :2].tolist(), mapped
        visibility[row] = sum(map(area, pieces)) / (area(outline) or 1.0)
        if visibility[row]:
            xs, ys = zip(*(point for piece in mapped for point in piece))
            boxes[row] = min(xs), min(ys), max(xs), max(ys)
    return boxes, visibility
