"""Boxes and keypoints as Albumentations' hooks take them: one array, with the labels as further columns."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Canvas
from ..targets import BboxParams, KeypointParams
from ..targets.annotations.box_formats import from_corners, to_corners
from ..targets.arrays.tensors import is_tensor, to_tensor

Floats = NDArray[np.float64]

_KEYPOINT_COLUMNS = "xyzas"


class _Column:
    """Numbers stand for themselves. Anything else is stood for by the index of its row."""

    def __init__(self, values: Any) -> None:
        self.values = values
        self.numeric = all(isinstance(value, Real) or getattr(value, "ndim", None) == 0 for value in values)
        self.numeric &= not (isinstance(values, np.ndarray) and (values.ndim > 1 or values.dtype.kind not in "biuf"))
        self.codes = [float(value) for value in values] if self.numeric else list(range(len(values)))

    def decoded(self, codes: Floats) -> Any:
        values = self.values
        if isinstance(values, np.ndarray) or is_tensor(values):
            if not self.numeric:
                return values[codes.astype(np.intp)]
            return codes.astype(values.dtype) if isinstance(values, np.ndarray) else values.new_tensor(codes)
        known = dict(zip(self.codes, values))
        whole = self.numeric and all(isinstance(value, int) for value in values)
        items = [
            known[code] if code in known or not self.numeric else int(code) if whole else code
            for code in codes.tolist()
        ]
        return tuple(items) if isinstance(values, tuple) else items


class InnerRows:
    def __init__(self, name: str, data: Mapping[str, Any], params: Any, fields: Sequence[str], canvas: Canvas) -> None:
        self.name, self.given, self.params, self.fields = name, data[name], params, fields
        self.boxes = isinstance(params, BboxParams)
        rows = self.given.tolist() if hasattr(self.given, "tolist") else self.given
        width = 4 if self.boxes else len(params.format)
        self._further = [_Column(column) for column in list(zip(*rows))[width:]]
        labels = [_Column(data[field]) for field in fields]
        numbers = np.array([row[:width] for row in rows], float).reshape(-1, width)
        inner = (
            to_corners(numbers, params.format, canvas) / (canvas * 2) if self.boxes else _inner_points(numbers, params)
        )
        self.array = np.column_stack([inner, *(column.codes for column in self._further + labels)])

    def restored(self, array: Any, data: Mapping[str, Any], canvas: Canvas) -> dict[str, Any]:
        """The rows that a hook returned, without those that left the canvas, as the caller wrote them.

        `data` has the label fields, of which the hooks may have moved the masks.
        """
        array = np.array(array, float) if len(array) else self.array[:0]
        if array.ndim != 2 or array.shape[1] != self.array.shape[1]:
            raise ValueError(f"returned {self.name} of the shape {array.shape} for {self.array.shape}")
        numbers, keep = (_outer_boxes if self.boxes else _outer_points)(array, self.params, canvas)
        columns = self._further + [_Column(data[field]) for field in self.fields]
        decoded = [
            column.decoded(codes) for column, codes in zip(columns, array[keep, array.shape[1] - len(columns) :].T)
        ]
        further, labels = decoded[: len(self._further)], decoded[len(self._further) :]
        rows: Any = [[*row, *rest] for row, *rest in zip(numbers[keep].tolist(), *further)]
        if hasattr(self.given, "tolist"):
            like = np.asarray(self.given)
            rows = np.array(rows, like.dtype).reshape(-1, like.shape[1])
        return {self.name: to_tensor(rows) if is_tensor(self.given) else rows, **dict(zip(self.fields, labels))}


def _outer_boxes(array: Floats, params: BboxParams, canvas: Canvas) -> tuple[Floats, NDArray[np.bool_]]:
    clipped = np.clip(array[:, :4], 0, 1)
    area, left = (np.maximum(boxes[:, 2:4] - boxes[:, :2], 0).prod(axis=1) for boxes in (array, clipped))
    return from_corners(clipped * (canvas * 2), params.format, canvas), (left > 0) & (
        left >= area * params.min_visibility
    )


def _inner_points(numbers: Floats, params: KeypointParams) -> Floats:
    inner = np.zeros((len(numbers), len(_KEYPOINT_COLUMNS)))
    inner[:, [_KEYPOINT_COLUMNS.index(letter) for letter in params.format]] = numbers
    inner[:, :2] -= 0.5 * (params.origin == "corner")
    inner[:, 3] *= np.pi / 180 if params.angle_in_degrees else 1
    return inner


def _outer_points(array: Floats, params: KeypointParams, canvas: Canvas) -> tuple[Floats, Any]:
    inner = array[:, : len(_KEYPOINT_COLUMNS)].copy()
    inside = ((inner[:, :2] >= -0.5) & (inner[:, :2] <= np.subtract(canvas, 0.5))).all(axis=1)
    inner[:, :2] += 0.5 * (params.origin == "corner")
    inner[:, 3] = inner[:, 3] % (2 * np.pi) * (180 / np.pi if params.angle_in_degrees else 1)
    return inner[:, [_KEYPOINT_COLUMNS.index(letter) for letter in params.format]], inside | (
        not params.remove_invisible
    )
