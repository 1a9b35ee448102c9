"""Helpers for boxes, which are rows of four numbers and any further columns.

Unless a format is named, the numbers are (x_min, y_min, x_max, y_max) in shares of the image. 2.x passes an array and a
`shape`. 1.x passes one row or a list of them, with `rows` and `cols`, and gets tuples.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...targets.annotations.box_formats import FORMATS, Floats, from_corners, to_corners
from .calling import Row, Shape, canvas_of, or_older

__all__ = [
    "bbox_crop",
    "bbox_hflip",
    "bbox_rot90",
    "bbox_vflip",
    "bboxes_hflip",
    "bboxes_rot90",
    "bboxes_transpose",
    "bboxes_vflip",
    "calculate_bbox_area",
    "calculate_bbox_areas_in_pixels",
    "check_bbox",
    "check_bboxes",
    "clip_bboxes",
    "convert_bbox_from_albumentations",
    "convert_bbox_to_albumentations",
    "convert_bboxes_from_albumentations",
    "convert_bboxes_to_albumentations",
    "crop_bboxes_by_coords",
    "denormalize_bbox",
    "denormalize_bboxes",
    "filter_bboxes",
    "normalize_bbox",
    "normalize_bboxes",
    "union_of_bboxes",
]

_TOLERANCE = 1e-5
"""How far a box may lie outside the image through rounding, as a share of the image."""


def _table(bboxes: ArrayLike) -> Floats:
    """Return a copy as floats, with two axes even if it is empty."""
    table = np.array(bboxes, float)
    if not table.size and table.ndim < 2:
        return table.reshape(0, 4)
    if table.ndim != 2 or table.shape[1] < 4:
        raise ValueError(f"bboxes: expected rows of four numbers or more, not the shape {table.shape}")
    return table


def _changed(bboxes: ArrayLike, change: Callable[[Floats], ArrayLike]) -> Floats:
    table = _table(bboxes)
    table[:, :4] = change(table[:, :4])
    return table


def _row_by_row(bboxes: Sequence[Row], change: Callable[[Floats], Floats]) -> list[Row]:
    """Change 1.x's rows, whose further entries may be of any type."""
    changed = change(_table([bbox[:4] for bbox in bboxes])).tolist()
    return [(*numbers, *bbox[4:]) for numbers, bbox in zip(changed, bboxes)]


def _converted(bboxes: ArrayLike, source: str, target: str, shape: Shape) -> Floats:
    for name in {source, target} - FORMATS.keys():
        raise ValueError(f"expected one of the formats {', '.join(FORMATS)}, not {name!r}")
    canvas = canvas_of(shape)
    if min(canvas) <= 0:
        raise ValueError(f"the image's sides must be above 0, not {canvas[::-1]}")
    return _changed(bboxes, lambda rows: from_corners(to_corners(rows, source, canvas), target, canvas))


def check_bboxes(bboxes: Sequence[Row] | Floats) -> None:
    """Raise ValueError for a box that is empty or leaves the image."""
    table = _table([bbox[:4] for bbox in bboxes])
    for bbox in table[~((table >= -_TOLERANCE) & (table <= 1 + _TOLERANCE)).all(axis=1)]:
        raise ValueError(f"the box {bbox.tolist()} is not in the range [0.0, 1.0]")
    for bbox in table[(table[:, 2:] <= table[:, :2]).any(axis=1)]:
        raise ValueError(f"the box {bbox.tolist()} is empty: x_max and y_max must be above x_min and y_min")


def check_bbox(bbox: Row) -> None:
    """Do what `check_bboxes` does, for one box."""
    check_bboxes([bbox])


def _to_1x(bboxes: Sequence[Row], source_format: str, rows: int, cols: int, check_validity: bool = False) -> list[Row]:
    return _row_by_row(
        bboxes, lambda table: convert_bboxes_to_albumentations(table, source_format, (rows, cols), check_validity)
    )


@or_older(_to_1x, "shape")
def convert_bboxes_to_albumentations(
    bboxes: ArrayLike, source_format: str, shape: Shape, check_validity: bool = False
) -> Floats:
    """Convert from "coco", "pascal_voc" or "yolo"."""
    table = _converted(bboxes, source_format, "albumentations", shape)
    if check_validity:
        check_bboxes(table)
    return table


def _from_1x(
    bboxes: Sequence[Row], target_format: str, rows: int, cols: int, check_validity: bool = False
) -> list[Row]:
    return _row_by_row(
        bboxes, lambda table: convert_bboxes_from_albumentations(table, target_format, (rows, cols), check_validity)
    )


@or_older(_from_1x, "shape")
def convert_bboxes_from_albumentations(
    bboxes: ArrayLike, target_format: str, shape: Shape, check_validity: bool = False
) -> Floats:
    """Convert to "coco", "pascal_voc" or "yolo"."""
    if check_validity:
        check_bboxes(_table(bboxes))
    return _converted(bboxes, "albumentations", target_format, shape)


def convert_bbox_to_albumentations(
    bbox: Row, source_format: str, rows: int, cols: int, check_validity: bool = False
) -> Row:
    """Convert one box from "coco", "pascal_voc" or "yolo"."""
    return _to_1x([bbox], source_format, rows, cols, check_validity)[0]


def convert_bbox_from_albumentations(
    bbox: Row, target_format: str, rows: int, cols: int, check_validity: bool = False
) -> Row:
    """Convert one box to "coco", "pascal_voc" or "yolo"."""
    return _from_1x([bbox], target_format, rows, cols, check_validity)[0]


@or_older(lambda bboxes, rows, cols: _to_1x(bboxes, "pascal_voc", rows, cols), "shape")
def normalize_bboxes(bboxes: ArrayLike, shape: Shape) -> Floats:
    """Convert corners from pixels to shares of the image."""
    return _converted(bboxes, "pascal_voc", "albumentations", shape)


@or_older(lambda bboxes, rows, cols: _from_1x(bboxes, "pascal_voc", rows, cols), "shape")
def denormalize_bboxes(bboxes: ArrayLike, shape: Shape) -> Floats:
    """Convert corners from shares of the image to pixels."""
    return _converted(bboxes, "albumentations", "pascal_voc", shape)


def normalize_bbox(bbox: Row, rows: int, cols: int) -> Row:
    """Convert one box from pixels to shares of the image."""
    return normalize_bboxes([bbox], rows, cols)[0]


def denormalize_bbox(bbox: Row, rows: int, cols: int) -> Row:
    """Convert one box from shares of the image to pixels."""
    return denormalize_bboxes([bbox], rows, cols)[0]


def _sides(bboxes: ArrayLike, shape: Shape) -> Floats:
    """Return each box's width and height in pixels."""
    return _converted(bboxes, "albumentations", "coco", shape)[:, 2:4]


def calculate_bbox_areas_in_pixels(bboxes: ArrayLike, shape: Shape) -> Floats:
    """Return each box's area."""
    return _sides(bboxes, shape).prod(axis=1)


def calculate_bbox_area(bbox: Row, rows: int, cols: int) -> float:
    """Return one box's area in pixels."""
    return float(calculate_bbox_areas_in_pixels([bbox[:4]], (rows, cols))[0])


def clip_bboxes(bboxes: ArrayLike, shape: Shape) -> Floats:
    """Cut the boxes to the image. In shares of it, that is the same for any `shape`."""
    return _changed(bboxes, lambda corners: corners.clip(0, 1))


def _filter_1x(
    bboxes: Sequence[Row],
    rows: int,
    cols: int,
    min_area: float = 0.0,
    min_visibility: float = 0.0,
    min_width: float = 0.0,
    min_height: float = 0.0,
) -> list[Row]:
    numbered = [(*bbox[:4], place) for place, bbox in enumerate(bboxes)]
    kept = filter_bboxes(numbered, (rows, cols), max(min_area, 1e-6), min_visibility, min_width, min_height)
    return [(*numbers, *bboxes[int(place)][4:]) for *numbers, place in kept.tolist()]


@or_older(_filter_1x, "shape")
def filter_bboxes(
    bboxes: ArrayLike,
    shape: Shape,
    min_area: float = 0.0,
    min_visibility: float = 0.0,
    min_width: float = 1.0,
    min_height: float = 1.0,
    max_accept_ratio: float | None = None,
) -> Floats:
    """Cut the boxes to the image, and keep those that meet these limits, which are as in `BboxParams`."""
    clipped = clip_bboxes(bboxes, shape)
    sides = _sides(clipped, shape)
    area = sides.prod(axis=1)
    whole_area = calculate_bbox_areas_in_pixels(bboxes, shape)
    least_area = np.maximum(min_area, min_visibility * whole_area)
    kept = (whole_area > 0) & (sides + 1e-7 >= (min_width, min_height)).all(axis=1) & (area + 1e-7 >= least_area)
    if max_accept_ratio is not None:
        kept &= sides.max(axis=1) <= max_accept_ratio * sides.min(axis=1)
    return clipped[kept]


def _eroded(corners: Floats, share: float) -> Floats:
    """Move each side of each box inwards by this share of the box."""
    inwards = (corners[:, 2:] - corners[:, :2]) * share
    return corners + np.hstack([inwards, -inwards])


def _union_1x(height: int, width: int, bboxes: Sequence[Row], erosion_rate: float = 0.0) -> Row:
    corners = np.vstack([_eroded(_table([bbox[:4] for bbox in bboxes]), erosion_rate), (width, height, 0, 0)])
    return (*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())


@or_older(_union_1x, "bboxes")
def union_of_bboxes(bboxes: ArrayLike, erosion_rate: float) -> Floats | None:
    """Return the box around all, with its sides shortened by a share unless there is only one. None if it is empty."""
    corners = _table(bboxes)[:, :4]
    if not len(corners) or erosion_rate == 1:
        return None
    around = np.hstack([corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)])
    if len(corners) == 1:
        return around
    (around,) = _eroded(around[None], erosion_rate / 2)
    return around if np.abs(around[2:] - around[:2]).min() >= 1e-6 else None


def bboxes_hflip(bboxes: ArrayLike) -> Floats:
    """Mirror left and right."""
    return _changed(bboxes, lambda corners: corners[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0))


def bboxes_vflip(bboxes: ArrayLike) -> Floats:
    """Mirror top and bottom."""
    return _changed(bboxes, lambda corners: corners[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, 1, 0, 1))


def bboxes_transpose(bboxes: ArrayLike) -> Floats:
    """Swap x and y."""
    return _changed(bboxes, lambda corners: corners[:, [1, 0, 3, 2]])


def bboxes_rot90(bboxes: ArrayLike, factor: int) -> Floats:
    """Turn anticlockwise by `factor` right angles."""
    table = _table(bboxes)
    for _ in range(factor % 4):
        table = bboxes_vflip(bboxes_transpose(table))
    return table


def bbox_hflip(bbox: Row, rows: int, cols: int) -> Row:
    """Return one box's four numbers, with left and right mirrored."""
    return _row_by_row([bbox[:4]], bboxes_hflip)[0]


def bbox_vflip(bbox: Row, rows: int, cols: int) -> Row:
    """Return one box's four numbers, with top and bottom mirrored."""
    return _row_by_row([bbox[:4]], bboxes_vflip)[0]


def bbox_rot90(bbox: Row, factor: int, rows: int, cols: int) -> Row:
    """Return one box's four numbers, turned anticlockwise by `factor` right angles."""
    return _row_by_row([bbox[:4]], lambda table: bboxes_rot90(table, factor))[0]


def crop_bboxes_by_coords(
    bboxes: ArrayLike, crop_coords: Sequence[int], image_shape: Shape, normalized_input: bool = True
) -> Floats:
    """Measure the boxes from a crop, without clipping them. Without `normalized_input` they are in pixels."""
    left, top, right, bottom = crop_coords
    in_pixels = denormalize_bboxes(bboxes, image_shape) if normalized_input else bboxes
    moved = _changed(in_pixels, lambda corners: corners - (left, top, left, top))
    return normalize_bboxes(moved, (bottom - top, right - left)) if normalized_input else moved


def bbox_crop(bbox: Row, x_min: int, y_min: int, x_max: int, y_max: int, rows: int, cols: int) -> Row:
    """Return one box's four numbers, measured from a crop."""
    return tuple(crop_bboxes_by_coords([bbox[:4]], (x_min, y_min, x_max, y_max), (rows, cols))[0].tolist())
