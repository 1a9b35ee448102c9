"""Datasets whose images hold objects: from rows of the table to targets."""

import copy
import dataclasses
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..arguments import suggestion
from ..compose import Compose
from ..steps import Canvas
from ..targets import BboxParams, KeypointParams
from ..targets.annotations.box_formats import Floats, from_corners
from ..targets.annotations.outlines import Outlines
from ..targets.io.files import FileInfo, image_info
from .coco import rle
from .coco.joint_names import Pairs
from .columns import numbers_in
from .dataset import Dataset, Item
from .report import SKIPPED
from .table import Table


def chosen_targets(asked: Iterable[str], offered: Sequence[str]) -> tuple[str, ...]:
    """Check the targets that are asked for, and return them in the order in which they are offered.

    Boxes come along with any target that has a row for each object, since a row is dropped when its box is.
    """
    names = {asked} if isinstance(asked, str) else set(asked)
    names.discard("image")
    for name in names - set(offered):
        hint = suggestion(str(name), offered) or f"; it has {', '.join(offered)}"
        raise ValueError(f"targets: this dataset has no {name!r}{hint}")
    if names - {"image_id"} and ("obboxes" not in names or names & {"polygons", "masks"}):
        names.add("bboxes")
    return tuple(name for name in offered if name in names)


class AnnotatedDataset(Dataset):
    """A dataset whose objects are the rows of a `Table`. A subclass fills the table from its files."""

    table: Table
    joints = 0
    """The number of joints in a skeleton."""
    _normalised: bool
    """Whether the table is in fractions of the image's sides, and not in pixels."""
    _origin: Literal["center", "corner"]
    """Which point of a pixel has whole coordinates, in the table's keypoints."""

    def _size(self, position: int, path: str, info: FileInfo) -> Canvas:
        """Return the image's (width, height). A subclass checks here that the file matches its annotations."""
        return info.size

    def _declare_params(self, box_format: Literal["coco", "yolo"], pairs: Pairs) -> None:
        """Set `bbox_params` and `keypoint_params` for the chosen targets."""
        if "keypoints" in self.targets and isinstance(pairs, Mapping):  # the first label field picks the pairs
            self.targets = tuple(dict.fromkeys(("bboxes", "labels", *self.targets)))
        if "bboxes" in self.targets or "obboxes" in self.targets:
            box_target = "bboxes" if "bboxes" in self.targets else "obboxes"
            fields = [name for name in self.targets if name not in (box_target, "image_id")]
            self.bbox_params = BboxParams(box_format, fields, clip=True, filter_invalid_bboxes=True, obb_format="yolo")
        if "keypoints" in self.targets:
            self.keypoint_params = KeypointParams("xy", origin=self._origin, pairs=pairs)

    def _share_params(self, pipeline: Compose) -> None:
        if boxes := self.bbox_params:
            self.bbox_params = pipeline.bbox_params = dataclasses.replace(
                pipeline.bbox_params or boxes, label_fields=boxes.label_fields, clip=True, filter_invalid_bboxes=True
            )
        if joints := self.keypoint_params:
            given = pipeline.keypoint_params or joints
            pairs = given.pairs if joints.pairs is None else joints.pairs
            if given.format not in ("xy", "yx"):
                raise ValueError(f"keypoint_params: this dataset's joints are 'xy' or 'yx', not {given.format!r}")
            self.keypoint_params = pipeline.keypoint_params = dataclasses.replace(given, label_fields=None, pairs=pairs)

    def by_object(self) -> Dataset:
        """Return a dataset with an item for each object that is no crowd and, if there are skeletons, shows a joint."""
        return _Objects(self)

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        rows = self.table.rows_of(position)
        return self._targets(rows, self._size(position, path, info or image_info(path)))

    def _targets(self, rows: NDArray[np.int64], size: Canvas) -> Item:
        scale = size if self._normalised else (1, 1)
        return {name: self._target(name, rows, size, scale) for name in self.targets if name != "image_id"}

    def _target(self, name: str, rows: NDArray[np.int64], size: Canvas, scale: Canvas) -> Any:
        """Return one target for these rows. `scale` turns the table's coordinates into pixels."""
        table = self.table
        params = self.bbox_params
        assert params
        if name == "bboxes":
            return from_corners(table.boxes()[rows] * (scale * 2), params.format, size).astype(np.float32)
        if name in ("labels", "iscrowd"):
            return numbers_in(table.labels if name == "labels" else table.crowds)[rows].astype(np.int64)
        if name == "rows":
            return rows
        if name == "keypoints":
            return self._skeletons(rows.tolist(), scale)
        factors = np.array(scale, np.float32)
        shapes = [[ring * factors for ring in table.rings_of(row)] for row in rows.tolist()]
        if name == "obboxes":
            return oriented_boxes(np.array(shapes, np.float64).reshape(-1, 4, 2), params.obb_format, size)
        if name == "polygons":
            return shapes
        runs = [table.runs[row] for row in rows.tolist()]
        return Outlines(
            [rle.to_mask(lengths, *size) if len(lengths) else shape for lengths, shape in zip(runs, shapes)], size
        )

    def _skeletons(self, rows: list[int], scale: Canvas) -> NDArray[np.float32]:
        """Return (objects, joints, 3), with the format and origin of `keypoint_params`. Absent joints are zeros."""
        params = self.keypoint_params
        skeletons = np.zeros((len(rows), self.joints, 3), np.float32)
        assert params
        for skeleton, row in zip(skeletons, rows):
            joints = self.table.joints[row].reshape(-1, 3)
            skeleton[: len(joints)] = joints
        skeletons[..., :2] *= scale
        if params.origin != self._origin:
            skeletons[skeletons[..., 2] > 0, :2] += 0.5 if params.origin == "corner" else -0.5
        return skeletons if params.format == "xy" else np.ascontiguousarray(skeletons[..., [1, 0, 2]])


class _Objects(Dataset):
    """A view of an annotated dataset in which each item is an image with just one of its objects."""

    def __init__(self, whole: AnnotatedDataset) -> None:
        super().__init__(whole.source, whole.mode, "raise")
        self._whole = whole
        self.report = copy.deepcopy(whole.report)
        self.classes = whole.classes
        self.cache = whole.cache
        table = whole.table
        self.targets = tuple(name for name in whole.targets if name != "image_id")
        self._images = array("q")
        self._rows = array("q")
        for image in range(len(whole)):
            for row in table.rows_of(image).tolist():
                if table.crowds[row]:
                    self.report.note(SKIPPED, "a crowd", whole.path(image))
                elif "keypoints" in self.targets and not table.joints[row][2::3].any():
                    self.report.note(SKIPPED, "an object without a visible joint", whole.path(image))
                else:
                    self._paths.append(whole.path(image))
                    self._images.append(image)
                    self._rows.append(row)
        self.bbox_params = whole.bbox_params
        self.keypoint_params = whole.keypoint_params
        vars(self)["transform"] = whole.transform

    def _share_params(self, pipeline: Compose) -> None:
        self._whole = copy.copy(self._whole)
        self._whole._share_params(pipeline)
        self.bbox_params = self._whole.bbox_params
        self.keypoint_params = self._whole.keypoint_params

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        size = self._whole._size(self._images[position], path, info or image_info(path))
        return self._whole._targets(np.array([self._rows[position]]), size)


def oriented_boxes(corners: Floats, format: str, size: Canvas) -> NDArray[np.float32]:
    """Convert oriented boxes from four corners in pixels to the format."""
    if format in ("yolo", "corners"):
        return (corners / (size if format == "yolo" else 1)).reshape(-1, 8).astype(np.float32)
    first, second, third, fourth = corners.swapaxes(0, 1)
    # The means of opposite sides: a runs along the width, and b along the height.
    (ax, ay) = (second - first + third - fourth).T / 2
    (bx, by) = (fourth - first + third - second).T / 2
    width = np.hypot(ax, ay)
    angle = (np.arctan2(ay, ax) + np.pi / 2) % np.pi - np.pi / 2
    height = abs(ax * by - ay * bx) / np.where(width > 0, width, 1)
    columns = corners.mean(axis=1), width, height, np.degrees(angle) if format == "cxcywha" else angle
    return np.column_stack(columns).astype(np.float32)
