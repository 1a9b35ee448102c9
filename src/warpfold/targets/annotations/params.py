"""The parameters with which users describe their boxes and keypoints."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, flag, number, optional
from ...arguments.respelt import Respelt
from ..geometry.clipping import TOLERANCE
from ..geometry.routes import Flags
from .box_formats import Floats
from .sides import joint_pairs
from .tables import LabelFields

_JointPairs = Sequence[tuple[int, int]]


@dataclass
class BboxParams(Respelt):
    """How `bboxes` and `obboxes` are written, and which of them survive. The limits apply once, to the output.

    Args:
        format: "pascal_voc" is (x_min, y_min, x_max, y_max) in pixels, and "albumentations" the same in shares of the
            sides. "coco" is (x_min, y_min, width, height) in pixels. "yolo" is the centre and the size, in shares of
            the sides, and "cxcywh" the same in pixels.
        label_fields: A list of the call's keys that hold one entry for each box, and lose it with the box. It may name
            `masks`, `polygons`, `obboxes` and (N, K, 3) `keypoints`.
        min_area: Drop the boxes that end with a smaller area, in square pixels.
        min_visibility: Drop the boxes of which a smaller share is left. What a canvas cut off or a hole erased anywhere
            in the pipeline counts as lost.
        min_width: Drop the boxes that end narrower, in pixels.
        min_height: Drop the boxes that end lower, in pixels.
        check_each_transform: If False, only the last canvas cuts boxes.
        clip: Cut boxes that stick out of the input image to it. Otherwise they are an error.
        filter_invalid_bboxes: Drop boxes that have no area in the input image. Otherwise they are an error.
        max_accept_ratio: Drop the boxes whose longer side is more than this many times their shorter one.
        obb_format: How `obboxes` are written: as the centre, the size and an angle in degrees or in radians, or as four
            corners in pixels ("corners") or in shares of the sides ("yolo").
    """

    format: Literal["pascal_voc", "albumentations", "coco", "yolo", "cxcywh"]
    label_fields: LabelFields = None
    min_area: Annotated[float, number(0)] = 0.0
    min_visibility: Annotated[float, number(0, 1)] = 0.0
    min_width: Annotated[float, number(0)] = 0.0
    min_height: Annotated[float, number(0)] = 0.0
    check_each_transform: Annotated[bool, flag] = True
    clip: Annotated[bool, flag] = False
    filter_invalid_bboxes: Annotated[bool, flag] = False
    max_accept_ratio: Annotated[float | None, optional(number(1))] = None
    _: KW_ONLY
    obb_format: Literal["cxcywha", "cxcywha_radians", "corners", "yolo"] = "cxcywha"

    @property
    def coord_format(self) -> str:
        """AlbumentationsX's name for `format`."""
        return self.format


@dataclass
class KeypointParams(Respelt):
    """How `keypoints` are written, and which of them survive.

    Args:
        format: The columns: x, y, an angle `a` (anticlockwise on the screen), a size `s` and a depth `z`.
        label_fields: A list of the call's keys that hold one entry for each keypoint, and lose it with the keypoint.
        remove_invisible: Drop the keypoints that leave the picture or fall into a hole.
        angle_in_degrees: If False, angles are in radians.
        check_each_transform: If False, only the last canvas decides which keypoints have left the picture.
        origin: With "center", coordinates are pixel indices, so (0, 0) is the first pixel's centre. With "corner" they
            are continuous, like those of boxes.
        pairs: A list of the (left, right) rows, or joints of a skeleton, that trade coordinates in a mirror. Skeletons
            that differ by class take a dict from each label to its pairs. The labels are those of their first label
            field, or of their boxes'.
    """

    format: Literal["xy", "yx", "xya", "xys", "xyas", "xysa", "xyz"]
    label_fields: LabelFields = None
    remove_invisible: Annotated[bool, flag] = True
    angle_in_degrees: Annotated[bool, flag] = True
    check_each_transform: Annotated[bool, flag] = True
    origin: Literal["center", "corner"] = "center"
    pairs: Annotated[_JointPairs | Mapping[Any, _JointPairs] | None, optional(joint_pairs)] = None

    @property
    def coord_format(self) -> str:
        """AlbumentationsX's name for `format`."""
        return self.format


def least_share(params: BboxParams) -> float:
    """Return the smallest visible share with which a box survives. It allows for rounding, and is above 0."""
    return max(params.min_visibility - 1e-9, 1e-9)


def within_limits(params: BboxParams, boxes: Floats, shares: Floats) -> Flags:
    """Return which boxes survive, given their (x0, y0, x1, y1) and their visible shares."""
    keep = shares >= least_share(params)
    if params.min_area or params.min_width or params.min_height or params.max_accept_ratio:
        width, height = (boxes[:, 2:] - boxes[:, :2]).T
        keep &= width * height >= params.min_area - TOLERANCE
        keep &= (width >= params.min_width - TOLERANCE) & (height >= params.min_height - TOLERANCE)
        if params.max_accept_ratio:
            keep &= np.maximum(width, height) <= np.minimum(width, height) * params.max_accept_ratio + TOLERANCE
    return keep
