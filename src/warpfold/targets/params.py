"""What users say about their objects."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np

from ..arguments import Checked, flag, number, one_of, optional
from .box_formats import FORMATS, Floats
from .clipping import TOLERANCE
from .routes import Flags
from .sides import joint_pairs
from .tables import LabelFields

_JointPairs = Sequence[tuple[int, int]]


@dataclass
class BboxParams(Checked):
    """How `bboxes` and `obboxes` are written, and which survive. The limits apply once, to the output.

    Visibility is the share of the object that no canvas cut off and no hole erased, over the whole pipeline.
    With `check_each_transform=False` only the last canvas cuts boxes. `clip` accepts boxes that stick out of the
    input, and `filter_invalid_bboxes` drops those without area in it; otherwise both are errors.

    `label_fields` may name `masks`, `polygons`, `obboxes` and (N, K, 3) `keypoints`, which then belong to the boxes.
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
    _: KW_ONLY
    obb_format: Annotated[str, one_of("cxcywha", "cxcywha_radians", "corners", "yolo")] = "cxcywha"


@dataclass
class KeypointParams(Checked):
    """How `keypoints` are written: x, y, an angle `a` (anticlockwise on the screen), a size `s`, a depth `z`.

    With `origin="center"` coordinates are pixel indices, so (0, 0) is the first pixel's centre. With "corner" they
    are continuous, like those of boxes. `pairs` lists the rows, or a skeleton's joints, that are each other's left
    and right: they trade coordinates when the picture is mirrored. Skeletons that differ by class take a dict from
    each label to its pairs. The labels are those of their first label field, or of their boxes'.
    """

    format: Annotated[str, one_of("xy", "yx", "xya", "xys", "xyas", "xysa", "xyz")]
    label_fields: LabelFields = None
    remove_invisible: Annotated[bool, flag] = True
    angle_in_degrees: Annotated[bool, flag] = True
    check_each_transform: Annotated[bool, flag] = True
    origin: Annotated[str, one_of("center", "corner")] = "center"
    pairs: Annotated[_JointPairs | Mapping[Any, _JointPairs] | None, optional(joint_pairs)] = None


def least_share(params: BboxParams) -> float:
    return max(params.min_visibility - 1e-9, 1e-9)


def within_limits(params: BboxParams, boxes: Floats, shares: Floats) -> Flags:
    """Which of these (x0, y0, x1, y1) survive."""
    keep = shares >= least_share(params)
    if params.min_area or params.min_width or params.min_height or params.max_accept_ratio:
        width, height = (boxes[:, 2:] - boxes[:, :2]).T
        keep &= width * height >= params.min_area - TOLERANCE
        keep &= (width >= params.min_width - TOLERANCE) & (height >= params.min_height - TOLERANCE)
        if params.max_accept_ratio:
            keep &= np.maximum(width, height) <= np.minimum(width, height) * params.max_accept_ratio + TOLERANCE
    return keep
