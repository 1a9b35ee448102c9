"""Boxes and keypoints as Albumentations' hooks take them: one array, with the labels as further columns."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Canvas
from ..targets import BboxParams, KeypointParams
from ..targets.aliases import Given
from ..targets.annotations.box_formats import Floats, from_corners, to_corners
from ..targets.arrays.tensors import is_tensor, to_tensor

_KEYPOINT_COLUMNS = "xyzas"


class _Column:
    """A column of labels as floats.

    A number stands for itself, and any other value is coded as the index of its row.
    """

    def __init__(self, values: Given) -> None:
        self.values = values
        self.numeric = all(isinstance(value, Real) or getattr(value, "ndim", None) == 0 for value in values)
        self.numeric &= not (isinstance(values, np.ndarray) and (values.ndim > 1 or values.dtype.kind not in "biuf"))
        self.codes = [float(value) for value in values] if self.numeric else list(range(len(values)))

    def decoded(self, codes: Floats) -> Given:
        """Return the labels that these codes stand for, in the kind of container that was given."""
        values = self.values
        if isinstance(values, np.ndarray) or is_tensor(values):
            if not self.numeric:
                return values[codes.astype(np.intp)]
            return codes.astype(values.dtype) if isinstance(values, np.ndarray) else values.new_tensor(codes)
        known = dict(zip(self.codes, values))
        are_integers = self.numeric and all(isinstance(value, int) for value in values)

        def label_of(code: float) -> object:
            if code in known or not self.numeric:
                return known[code]
            return int(code) if are_integers else code

        items = list(map(label_of, codes.tolist()))
        return tuple(items) if isinstance(values, tuple) else items


class InnerRows:
    """One table in Albumentations' inner format, as `array`.

    Boxes are corners in shares of the canvas, and keypoints are (x, y, z, angle in radians, size). The table's further
    columns and its label fields follow.
    """

    def __init__(self, name: str, data: Mapping[str, Any], params: Any, fields: Sequence[str], canvas: Canvas) -> None:
        self.name = name
        self.given = data[name]
        self.params = params
        self.fields = fields
        self.boxes = isinstance(params, BboxParams)
        rows = self.given.tolist() if hasattr(self.given, "tolist") else self.given
        width = 4 if self.boxes else len(params.format)
        self._further = [_Column(column) for column in list(zip(*rows))[width:]]
        labels = [_Column(data[field]) for field in fields]
        numbers = np.array([row[:width] for row in rows], float).reshape(-1, width)
        if self.boxes:
            inner = to_corners(numbers, params.format, canvas) / (canvas * 2)
        else:
            inner = _inner_points(numbers, params)
        self.array = np.column_stack([inner, *(column.codes for column in self._further + labels)])

    def restored(self, array: Any, data: Mapping[str, Any], canvas: Canvas) -> dict[str, Any]:
        """Return the table and its label fields in the caller's format, from the array that a hook returned.

        Rows that left the canvas are dropped. `data` has the label fields, among which the hooks may have moved masks.
        """
        array = np.array(array, float) if len(array) else self.array[:0]
        if array.ndim != 2 or array.shape[1] != self.array.shape[1]:
            raise ValueError(f"returned {self.name} of the shape {array.shape} for {self.array.shape}")
        numbers, keep = (_outer_boxes if self.boxes else _outer_points)(array, self.params, canvas)
        columns = self._further + [_Column(data[field]) for field in self.fields]
        decoded = [
            column.decoded(codes) for column, codes in zip(columns, array[keep, array.shape[1] - len(columns) :].T)
        ]
        further = decoded[: len(self._further)]
        labels = decoded[len(self._further) :]
        rows: Any = [[*row, *rest] for row, *rest in zip(numbers[keep].tolist(), *further)]
        if hasattr(self.given, "tolist"):
            like = np.asarray(self.given)
            rows = np.array(rows, like.dtype).reshape(-1, like.shape[1])
        return {self.name: to_tensor(rows) if is_tensor(self.given) else rows, **dict(zip(self.fields, labels))}


def _outer_boxes(array: Floats, params: BboxParams, canvas: Canvas) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the boxes in the caller's format, and a flag for each that says whether it survives."""
    clipped = np.clip(array[:, :4], 0, 1)
    area, left = (np.maximum(boxes[:, 2:4] - boxes[:, :2], 0).prod(axis=1) for boxes in (array, clipped))
    keep = (left > 0) & (left >= area * params.min_visibility)
    return from_corners(clipped * (canvas * 2), params.format, canvas), keep


def _inner_points(numbers: Floats, params: KeypointParams) -> Floats:
    inner = np.zeros((len(numbers), len(_KEYPOINT_COLUMNS)))
    inner[:, [_KEYPOINT_COLUMNS.index(letter) for letter in params.format]] = numbers
    inner[:, :2] -= 0.5 * (params.origin == "corner")
    inner[:, 3] *= np.pi / 180 if params.angle_in_degrees else 1
    return inner


def _outer_points(array: Floats, params: KeypointParams, canvas: Canvas) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the keypoints in the caller's format, and a flag for each that says whether it survives."""
    inner = array[:, : len(_KEYPOINT_COLUMNS)].copy()
    inside = ((inner[:, :2] >= -0.5) & (inner[:, :2] <= np.subtract(canvas, 0.5))).all(axis=1)
    inner[:, :2] += 0.5 * (params.origin == "corner")
    inner[:, 3] = inner[:, 3] % (2 * np.pi) * (180 / np.pi if params.angle_in_degrees else 1)
    keep = np.logical_or(inside, not params.remove_invisible)
    return inner[:, [_KEYPOINT_COLUMNS.index(letter) for letter in params.format]], keep
