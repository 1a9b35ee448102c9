"""Helpers for keypoints.

Unless a format is named, 2.x passes an array with rows of (x, y, z, angle, size, ...), and 1.x passes one (x, y, angle,
size). Angles are in radians.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...targets.annotations.box_formats import Floats
from .calling import Row, Shape, canvas_of

__all__ = [
    "angle_to_2pi_range",
    "check_keypoints",
    "convert_keypoints_from_albumentations",
    "convert_keypoints_to_albumentations",
    "crop_keypoint_by_coords",
    "crop_keypoints_by_coords",
    "filter_keypoints",
    "keypoint_hflip",
    "keypoint_scale",
    "keypoint_vflip",
    "keypoints_hflip",
    "keypoints_scale",
    "keypoints_vflip",
]

_COLUMNS = "xyzas"
_FORMATS = "xy", "yx", "xya", "xys", "xyas", "xysa", "xyz"
_ANGLE = _COLUMNS.index("a")


def _table(keypoints: ArrayLike, least: int = len(_COLUMNS)) -> Floats:
    """Return a copy as floats, which has at least this many columns."""
    table = np.array(keypoints, float)
    if not table.size and table.ndim < 2:
        return table.reshape(0, least)
    if table.ndim != 2 or table.shape[1] < least:
        raise ValueError(f"keypoints: expected rows of {least} numbers or more, not the shape {table.shape}")
    return table


def _columns_of(format: str) -> list[int]:
    if format not in _FORMATS:
        raise ValueError(f"expected one of the formats {', '.join(_FORMATS)}, not {format!r}")
    return [_COLUMNS.index(letter) for letter in format]


def angle_to_2pi_range(angles: ArrayLike) -> Floats:
    """Bring angles into [0, 2π)."""
    return np.mod(np.asarray(angles, float), math.tau)


def _is_inside(table: Floats, shape: Shape) -> NDArray[np.bool_]:
    has_depth = isinstance(shape, Mapping) and shape.get("depth") is not None and table.shape[1] > 2
    sides = (*canvas_of(shape), shape["depth"]) if isinstance(shape, Mapping) and has_depth else canvas_of(shape)
    positions = table[:, : len(sides)]
    return np.all((positions >= 0) & (positions < sides), axis=1)


def check_keypoints(keypoints: ArrayLike, shape: Shape) -> None:
    """Raise ValueError for a keypoint outside the image, or with an angle outside [0, 2π)."""
    table = _table(keypoints, 2)
    for keypoint in table[~_is_inside(table, shape)]:
        raise ValueError(f"the keypoint {keypoint.tolist()} is outside the image of {shape}")
    for keypoint in table:
        if len(keypoint) > _ANGLE and not 0 <= keypoint[_ANGLE] < math.tau:
            raise ValueError(f"the keypoint {keypoint.tolist()} has an angle outside [0, 2π)")


def filter_keypoints(keypoints: ArrayLike, shape: Shape, remove_invisible: bool) -> Floats:
    """With `remove_invisible`, keep only the keypoints inside the image."""
    table = _table(keypoints, 2)
    return table[_is_inside(table, shape)] if remove_invisible else table


def convert_keypoints_to_albumentations(
    keypoints: ArrayLike, source_format: str, shape: Shape, check_validity: bool = False, angle_in_degrees: bool = True
) -> Floats:
    """Convert from a format of `KeypointParams`. What that lacks becomes 0."""
    columns = _columns_of(source_format)
    given = _table(keypoints, len(columns))
    table = np.hstack([np.zeros((len(given), len(_COLUMNS))), given[:, len(columns) :]])
    table[:, columns] = given[:, : len(columns)]
    table[:, _ANGLE] = angle_to_2pi_range(np.radians(table[:, _ANGLE]) if angle_in_degrees else table[:, _ANGLE])
    if check_validity:
        check_keypoints(table, shape)
    return table


def convert_keypoints_from_albumentations(
    keypoints: ArrayLike, target_format: str, shape: Shape, check_validity: bool = False, angle_in_degrees: bool = True
) -> Floats:
    """Convert to a format of `KeypointParams`."""
    table = _table(keypoints)
    table[:, _ANGLE] = angle_to_2pi_range(table[:, _ANGLE])
    if check_validity:
        check_keypoints(table, shape)
    if angle_in_degrees:
        table[:, _ANGLE] = np.degrees(table[:, _ANGLE])
    return table[:, [*_columns_of(target_format), *range(len(_COLUMNS), table.shape[1])]]


def keypoints_scale(keypoints: ArrayLike, scale_x: float, scale_y: float) -> Floats:
    """Multiply x and y by their scales, and the size by the larger."""
    table = _table(keypoints)
    table[:, : len(_COLUMNS)] *= scale_x, scale_y, 1, 1, max(scale_x, scale_y)
    return table


def _mirrored(keypoints: ArrayLike, axis: int, side: int, turn: float) -> Floats:
    table = _table(keypoints, _ANGLE + 1)
    table[:, axis] = side - 1 - table[:, axis]
    table[:, _ANGLE] = angle_to_2pi_range(turn - table[:, _ANGLE])
    return table


def keypoints_hflip(keypoints: ArrayLike, cols: int) -> Floats:
    """Mirror left and right, in an image of this width."""
    return _mirrored(keypoints, 0, cols, math.pi)


def keypoints_vflip(keypoints: ArrayLike, rows: int) -> Floats:
    """Mirror top and bottom, in an image of this height."""
    return _mirrored(keypoints, 1, rows, 0)


def crop_keypoints_by_coords(keypoints: ArrayLike, crop_coords: Sequence[int]) -> Floats:
    """Measure the keypoints from the corner of a crop, which is (x_min, y_min, x_max, y_max)."""
    table = _table(keypoints, 2)
    table[:, :2] -= crop_coords[:2]
    return table


def _with_z(keypoint: Row) -> list[Row]:
    return [(*keypoint[:2], 0, *keypoint[2:4])]


def _without_z(table: Floats) -> Row:
    return tuple(np.delete(table[0], 2).tolist())


def keypoint_scale(keypoint: Row, scale_x: float, scale_y: float) -> Row:
    """Do what `keypoints_scale` does, for one keypoint of 1.x."""
    return _without_z(keypoints_scale(_with_z(keypoint), scale_x, scale_y))


def keypoint_hflip(keypoint: Row, rows: int, cols: int) -> Row:
    """Do what `keypoints_hflip` does, for one keypoint of 1.x."""
    return _without_z(keypoints_hflip(_with_z(keypoint), cols))


def keypoint_vflip(keypoint: Row, rows: int, cols: int) -> Row:
    """Do what `keypoints_vflip` does, for one keypoint of 1.x."""
    return _without_z(keypoints_vflip(_with_z(keypoint), rows))


def crop_keypoint_by_coords(keypoint: Row, crop_coords: Sequence[int]) -> Row:
    """Do what `crop_keypoints_by_coords` does, for one keypoint of 1.x."""
    return _without_z(crop_keypoints_by_coords(_with_z(keypoint), crop_coords))
