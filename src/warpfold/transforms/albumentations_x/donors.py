"""Reading the objects that CopyAndPaste is offered, and placing each on the canvas."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...steps import Canvas
from ...targets.annotations.box_formats import from_corners, to_corners
from ...targets.annotations.instances import box_around
from ...targets.annotations.tables import Table
from ..frame import Array, Frame
from ..layers import stretched
from ..mixing.metadata import Item, raster

_LABEL_KEYS = {"bboxes": "bbox_labels", "keypoints": "keypoint_labels"}


class Paste(NamedTuple):
    """An object at its place. Its arrays have the size of `box`."""

    item: Item
    box: tuple[slice, slice]
    shape: Array
    """Which pixels of the box belong to the object."""
    image: Array
    classes: Array | None
    rows: Mapping[str, list[list[Any]]]
    """Its rows of "bboxes" and of "keypoints", in the pipeline's formats."""

    def stamp(self, canvas: Array, values: Array) -> None:
        """Write the values into a channels-last picture, within the object's shape."""
        np.copyto(canvas[self.box], values, "unsafe", self.shape[..., None])

    def labels(self, table: str, field: str) -> list[Any]:
        """Return the entry in a label field for each of its rows of the table."""
        key = _LABEL_KEYS[table]
        if not (count := len(self.rows[table])):
            return []
        given = self.item.get(key)
        if not isinstance(given, Mapping) or field not in given:
            raise ValueError(f"an object needs {key}={{{field!r}: ...}}, since that is a label field")
        labels = list(given[field]) if table == "keypoints" and np.ndim(given[field]) else [given[field]] * count
        if len(labels) != count:
            raise ValueError(f"an object has {len(labels)} {field} for {count} {table}")
        return labels


class Donor:
    """One offered object, on its own image. `start` and `size` are those of the box that holds all of it."""

    def __init__(self, item: Item, frame: Frame) -> None:
        self._item = item
        self._frame = frame
        self._boxes = frame.pipeline.bbox_params
        self._points = frame.pipeline.keypoint_params
        image = raster(item, "image")
        self._canvas, channels, encoding = image.form
        if (channels, encoding.dtype) != (frame.channels, frame.encoding.dtype):
            raise ValueError(
                f"image: it is {encoding.dtype} with {channels} channels, but the picture is {frame.encoding.dtype} "
                f"with {frame.channels} here"
            )
        self._image = image.on_host()
        self._classes = self._mask("semantic_mask")
        self._corners = self._given_box()
        self._shape = self._footprint()
        extent = np.array(box_around(self._shape[..., None]), float).reshape(2, 2)
        self._keypoints = self._given_keypoints()
        if self._corners is None:
            self._corners = extent
        if extent.any() and len(self._keypoints):
            pixels = np.floor(self._positions()).clip(0, np.subtract(self._canvas, 1))
            extent = np.array([np.minimum(extent[0], pixels.min(0)), np.maximum(extent[1], pixels.max(0) + 1)])
        self.start: Canvas = tuple(extent[0].astype(int).tolist())
        self.size: Canvas = tuple((extent[1] - extent[0]).astype(int).tolist())

    def _mask(self, name: str) -> Array | None:
        if self._item.get(name) is None:
            return None
        mask = raster({"mask": self._item[name]}, "mask")
        if mask.form.canvas != self._canvas:
            raise ValueError(f"{name}: its size is {mask.form.canvas[::-1]}, but image's is {self._canvas[::-1]}")
        return mask.on_host()

    def _given_box(self) -> Array | None:
        """Return the first corner of its "bbox" and the last, in pixels."""
        if (given := self._item.get("bbox")) is None:
            return None
        written = self._boxes.format if self._boxes else "pascal_voc"
        corners = to_corners(Table("bbox", [given], 4).numbers, written, self._canvas).reshape(2, 2)
        return corners.clip(0, self._canvas)

    def _footprint(self) -> Array:
        if (mask := self._mask("mask")) is not None:
            return mask.max(axis=2) > 0
        if self._corners is None:
            raise ValueError("needs a mask or a bbox")
        (left, top), (right, bottom) = np.rint(self._corners).astype(int)
        shape = np.zeros(self._canvas[::-1], bool)
        shape[top:bottom, left:right] = True
        return shape

    def _given_keypoints(self) -> Array:
        if not self._points or self._item.get("keypoints") is None:
            return np.empty((0, 2))
        return Table("keypoints", self._item["keypoints"], len(self._points.format)).numbers

    def _columns(self) -> list[int]:
        return [self._points.format.index(axis) for axis in "xy"]

    def _offset(self) -> float:
        """What is added to a keypoint's coordinates to make them continuous."""
        return 0.5 if self._points.origin == "center" else 0.0

    def _positions(self) -> Array:
        return self._keypoints[:, self._columns()] + self._offset()

    def at(self, corner: Canvas, size: Canvas) -> Paste:
        """Return the object, stretched to fill the box that has this corner and size."""
        (left, top), (width, height) = self.start, self.size
        image = self._image[top : top + height, left : left + width]
        if steps := stretched(self.size, size, "area" if size[0] < width else "linear"):
            image = self._frame.compute(image, steps)
        scales = np.divide(size, self.size)
        x, y = (((np.arange(new) + 0.5) / scale).astype(int) + at for new, scale, at in zip(size, scales, self.start))
        classes = None if self._classes is None else self._classes[np.ix_(y, x)]
        box = slice(corner[1], corner[1] + size[1]), slice(corner[0], corner[0] + size[0])
        shift = corner - scales * self.start
        rows = {"bboxes": self._box_rows(scales, shift), "keypoints": self._keypoint_rows(scales, shift)}
        return Paste(self._item, box, self._shape[np.ix_(y, x)], image, classes, rows)

    def _box_rows(self, scales: Array, shift: Array) -> list[list[Any]]:
        if not self._boxes:
            return []
        canvas = self._frame.canvas
        corners = (self._corners * scales + shift).clip(0, canvas).ravel()
        further = [] if self._item.get("bbox") is None else self._item["bbox"][4:]
        return [[*from_corners(corners, self._boxes.format, canvas).tolist(), *further]]

    def _keypoint_rows(self, scales: Array, shift: Array) -> list[list[Any]]:
        if not len(self._keypoints):
            return []
        moved = self._keypoints.copy()
        moved[:, self._columns()] = self._positions() * scales + shift - self._offset()
        if "s" in self._points.format:
            moved[:, self._points.format.index("s")] *= scales.max()
        return [[*row, *given[len(row) :]] for row, given in zip(moved.tolist(), self._item["keypoints"])]
