"""A COCO file, read in one pass into flat columns. Its lists may come in any order, so nothing is joined yet."""

from array import array
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ..columns import numbers_in
from ..disk import read_text
from ..report import REFUSED, REPAIRED, DatasetError, Refusal, Report, shown
from ..table import Row, Table
from . import entries as fields
from . import rle
from .entries import Entry, identifier
from .json_stream import JsonStream

Id = int | str

_IMAGE_KEYS = frozenset(("id", "file_name", "width", "height", "coco_url"))
_OBJECT_KEYS = frozenset(
    ["id", "image_id", "category_id", "bbox", "segmentation", "area", "iscrowd", "keypoints", "num_keypoints"]
)
_NO_CORNERS = 0.0, 0.0, 0.0, 0.0


class ListedImage(NamedTuple):
    """An entry of the file's "images"."""

    name: str
    size: tuple[int, int]
    line: int
    index_in_file: int
    notes: str


class _Location(NamedTuple):
    """Where an entry stands: under which key of the file, at which index of that list, and on which line."""

    key: str
    index_in_list: int
    line: int


class CocoFile:
    """The content of a COCO file.

    The table has a row for every annotation, even a refused one. A row's image and label are the numbers that
    `image_ids` and `category_ids` give its ids, in order of first use. A refused row has the id None for both.
    """

    def __init__(self, path: str, targets: Collection[str], report: Report) -> None:
        self.path = path
        self._report = report
        self._wants_shapes = "polygons" in targets or "masks" in targets
        self._wants_joints = "keypoints" in targets
        self._wants_notes = "rows" in targets
        self.table = Table()
        self.header: dict[str, Any] = {}
        self.images: dict[Id, ListedImage] = {}
        self.categories: dict[Id, Entry] = {}
        self.image_ids: dict[Id | None, int] = {}
        self.category_ids: dict[Id | None, int] = {}
        self.refused_images: set[Id | None] = set()
        self.refused_rows = array("q")
        self.run_sizes = array("q")
        """Three numbers for each run-length mask: its row, its width and its height."""
        self.is_from_cvat = False
        """Whether some crowd has the attribute that CVAT gives every shape."""
        self._hashes = array("q")
        """The hash of each annotation's id, to find those that repeat."""
        self._read()

    def place(self, row: int) -> str:
        """Return where a row's annotation stands in the file, for a message."""
        return self._place("annotations", row, self.table.lines[row])

    def place_of_image(self, image: ListedImage) -> str:
        return self._place("images", image.index_in_file, image.line)

    def _place(self, key: str, index: int, line: int) -> str:
        return f"{self.path}, line {line}, {key}[{index}]"

    def _note(self, outcome: str, oddity: str, detail: str = "") -> None:
        self._report.note(outcome, oddity, self._place(*self._at), detail)

    def _read(self) -> None:
        readers = {"images": self._read_image, "annotations": self._read_annotation, "categories": self._read_category}
        counts = dict.fromkeys(readers, 0)
        stream = JsonStream(self.path, read_text(self.path))
        for key, entry in stream.pieces(readers):
            if key not in readers:
                self.header[key] = entry
                continue
            self._at = _Location(key, counts[key], stream.line)
            counts[key] += 1
            if type(entry) is not dict:
                raise DatasetError(f"{self._place(*self._at)}: expected an object, not {shown(entry)}")
            try:
                readers[key](entry)
            except Refusal as refusal:
                self._note(REFUSED, refusal.oddity, refusal.detail)
            except RecursionError:
                raise DatasetError(f"{self._place(*self._at)}: it is nested too deeply") from None
        if not counts["images"]:
            raise DatasetError(f"{self.path}: it lists no 'images', as a COCO file does")
        hashes = numbers_in(self._hashes)
        order = np.argsort(hashes, kind="stable")
        repeated = np.sort(order[1:][hashes[order][1:] == hashes[order][:-1]])
        self._report.note_rows(REPAIRED, "an annotation id that repeats, ignored", repeated.tolist(), self.place)

    def _read_category(self, entry: Entry) -> None:
        id = identifier(entry.get("id"), "a category's id")
        if self.categories.setdefault(id, entry).get("name") != entry.get("name"):
            raise DatasetError(f"{self._place(*self._at)}: two categories have the id {id!r}")

    def _read_image(self, entry: Entry) -> None:
        id = identifier(entry.get("id"), "an image's id")
        name = entry.get("file_name")
        url = entry.get("coco_url")
        if name is None and isinstance(url, str):  # as in LVIS
            name = "/".join(url.split("/")[-2:])
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            self.refused_images.add(id)
            raise Refusal("an image without a file_name", shown(name))
        size = fields.side(entry.get("width")), fields.side(entry.get("height"))
        notes = fields.notes_of(entry, _IMAGE_KEYS) if self._wants_notes else ""
        image = ListedImage(name, size, self._at.line, self._at.index_in_list, notes)
        first = self.images.setdefault(id, image)
        if (first.name, first.size) != (image.name, image.size):
            self.refused_images.add(id)
            raise Refusal("two images with one id", f"{shown(id)} is also {shown(first.name)}")
        if first is not image:
            self._note(REPAIRED, "an image that is listed twice")

    def _read_annotation(self, entry: Entry) -> None:
        image: Id | None = None
        self._hashes.append(hash(str(entry["id"]) if entry.get("id") is not None else (len(self.table),)))
        try:
            image = identifier(entry.get("image_id"), "an image_id")
            self.table.append(self._row(entry, self.image_ids.setdefault(image, len(self.image_ids))))
        except Refusal:
            self.refused_rows.append(len(self.table))
            self.refused_images.add(image)
            no_image = self.image_ids.setdefault(None, len(self.image_ids))
            no_label = self.category_ids.setdefault(None, len(self.category_ids))
            self.table.append(Row(no_image, no_label, self._at.line, _NO_CORNERS))
            raise

    def _row(self, entry: Entry, image: int) -> Row:
        if "segments_info" in entry:
            raise DatasetError(f"{self._place(*self._at)}: it is panoptic; read its PNG files with MaskFolders")
        note = self._note
        category = identifier(entry.get("category_id"), "a category_id")
        corners = fields.given_corners(entry, note)
        crowd = fields.is_crowd(entry, note)
        segmentation = entry.get("segmentation") if self._wants_shapes or not corners else None
        joints = fields.joints_of(entry, note) if self._wants_joints or not corners else ()
        rings = []
        runs = None
        if segmentation and type(segmentation) is dict:
            runs, size = fields.runs_of(segmentation, note)
            self.run_sizes.extend((len(self.table), *size))
        elif segmentation:
            rings = fields.rings_of(segmentation, note)
        if not corners:
            if runs is None and not (rings or any(joints) or entry.get("bbox")):
                raise Refusal("an annotation without a bbox, a segmentation or keypoints")
            corners = fields.fitted_corners(rings, joints) if runs is None else rle.corners(runs, size[1])
            if corners[2] > corners[0] and corners[3] > corners[1]:
                note(REPAIRED, "a missing or empty bbox, fitted to the object")
        elif rings and corners[2] > 2 and max(map(max, rings)) <= 1:
            raise Refusal("a polygon in shares of the image, where COCO has pixels")
        elif degrees := fields.rotation_of(entry):
            rings = [fields.turned_ring(corners, degrees)]
            corners = fields.fitted_corners(rings, ())
            entry = {**entry, "attributes": {**entry["attributes"], "rotation": 0.0}}  # it must not apply twice
            note(REPAIRED, "a rotated box, read as a polygon and the box around it")
        if crowd and "occluded" in fields.attributes_of(entry):
            self.is_from_cvat = True
        return Row(
            image,
            self.category_ids.setdefault(category, len(self.category_ids)),
            self._at.line,
            corners,
            rings if self._wants_shapes else (),
            joints if self._wants_joints else (),
            runs.tolist() if runs is not None and self._wants_shapes else (),
            crowd,
            fields.notes_of(entry, _OBJECT_KEYS) if self._wants_notes else "",
        )
