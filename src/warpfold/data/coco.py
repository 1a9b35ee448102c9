"""COCO: boxes, polygons, run-length masks and keypoints, in one JSON file."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Canvas
from ..targets.files import FileInfo, ImageFileError, image_info
from ..targets.routes import Flags
from .annotated import AnnotatedDataset, Pairs, chosen_targets
from .coco_entries import Entry, identifier, sided_pairs
from .coco_file import CocoFile, Id, ListedImage
from .columns import Texts, numbers_in
from .dataset import Augmenter, Item
from .disk import Finder, PathLike
from .report import REFUSED, REPAIRED, SKIPPED, DatasetError, Refusal, shown

TARGETS = "bboxes", "labels", "polygons", "masks", "keypoints", "iscrowd", "rows", "image_id"


class CocoDataset(AnnotatedDataset):
    """The images of a COCO file, with their objects. Boxes are (x, y, width, height) in pixels.

    images: the folder that each `file_name` is in. By default it is looked for near the annotations.
    targets: any of "bboxes", "labels", "polygons", "masks", "keypoints", "iscrowd", "rows" and "image_id". The others
        are neither checked nor kept. Crowds come only with "iscrowd".
    category_ids: the id of each label, to share another split's. By default the file's categories, in order of id.
    pairs: the joints that are each other's left and right. By default those whose names say so.
    mode: "rgb", "grey", or "stored", which keeps depth and channels.
    errors: "skip" leaves out the images with refused entries, where "raise" stops.
    """

    _normalised, _origin = False, "center"

    def __init__(
        self,
        annotations: PathLike,
        images: PathLike | None = None,
        *,
        targets: Iterable[str] = ("bboxes", "labels"),
        transform: Augmenter | None = None,
        category_ids: Sequence[Id] | None = None,
        pairs: Pairs = None,
        mode: str = "rgb",
        errors: str = "raise",
    ) -> None:
        super().__init__(annotations, mode, errors)
        self.targets = chosen_targets(targets, TARGETS)
        file = CocoFile(self.source, self.targets, self.report)
        self.table, self.header = file.table, file.header
        self._number_categories(file, category_ids)
        listed = list(file.images.items())
        paths, sizes = self._locate(file, images)
        kept = np.array([bool(path) and id not in file.refused_images for (id, _), path in zip(listed, paths)], bool)
        self._join(file, sizes, kept)
        chosen = np.flatnonzero(kept).tolist()
        self._paths, self._sizes = Texts(paths[place] for place in chosen), sizes[kept]
        self._ids = Texts(json.dumps(listed[place][0]) for place in chosen)
        self.image_notes = Texts(listed[place][1].notes for place in chosen)
        self._declare("coco", self._pairs() if pairs is None else pairs)
        self._finish(errors, transform)

    def _drop_absent_targets(self) -> None:
        """Masks stay only for objects that have no polygon."""
        held = {"polygons": len(self.table.rings), "masks": self.table.runs.lengths().any(), "keypoints": self.joints}
        self.targets, self.keypoint_params = tuple(name for name in self.targets if held.get(name, True)), None
        self._declare("coco", self._pairs())

    def image_id(self, index: int) -> Id:
        return json.loads(self._ids[self._position(index)])

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        labels = super()._labels(position, path, info)
        return {**labels, "image_id": self.image_id(position)} if "image_id" in self.targets else labels

    def _size(self, position: int, path: str, info: FileInfo) -> Canvas:
        width, height = self._sizes[position].tolist()
        if info.size != (width, height):
            turned = info.size == (height, width) and info.orientation > 4
            cause = "; its EXIF tag turns it, and labels must be drawn on the upright picture" * turned
            raise ImageFileError(
                f"{path}: it is {info.size[0]}x{info.size[1]}, but {self.source} says {width}x{height}{cause}"
            )
        return info.size

    def _number_categories(self, file: CocoFile, given: Sequence[Id] | None) -> None:
        used = [id for id in file.category_ids if id is not None]
        if given is None:
            ids = sorted(file.categories or used, key=lambda id: (isinstance(id, str), id))
            if used and not file.categories:
                self.report.note(REPAIRED, "no categories, so the ids in use stand for them", self.source)
        else:
            try:
                ids = [identifier(id.item() if isinstance(id, np.generic) else id, "an id") for id in given]
            except Refusal as refusal:
                raise TypeError(f"category_ids: {refusal.oddity}: {refusal.detail}") from None
            if len(set(ids)) < len(ids):
                raise ValueError("category_ids: an id is given twice")
        self.category_ids = tuple(ids)
        """The file's id of each label."""
        self.categories: tuple[Entry, ...] = tuple(
            {"name": str(id), **file.categories.get(id, {}), "id": id} for id in ids
        )
        self.classes = tuple(str(category["name"]) for category in self.categories)

    def _joint_names(self) -> list[list[Any]]:
        return [names if isinstance(names := each.get("keypoints"), list) else [] for each in self.categories]

    def _pairs(self) -> Pairs:
        found = [sided_pairs(names) for names in self._joint_names() if names]
        return found[0] if found and all(pairs == found[0] for pairs in found) else None

    def _locate(self, file: CocoFile, folder: PathLike | None) -> tuple[list[str], NDArray[np.int64]]:
        """The path of each listed image, or "", and its size."""
        finder, listed = Finder(), list(file.images.values())
        if folder is None:
            folder = _nearby(self.source, [image.name for image in listed[:20]], finder)
        elif not os.path.isdir(folder):
            raise DatasetError(f"{os.fspath(folder)}: there is no such folder of images")
        root, paths, sizes = os.path.abspath(folder), [], np.ones((len(listed), 2), np.int64)
        for image, size in zip(listed, sizes):
            try:
                path, size[:] = self._found(file, image, root, finder)
            except Refusal as refusal:
                path = ""
                self.report.note(REFUSED, refusal.oddity, file.place_of_image(image), refusal.detail)
            paths.append(path)
        return paths, sizes

    def _found(self, file: CocoFile, image: ListedImage, root: str, finder: Finder) -> tuple[str, Canvas]:
        path = os.path.join(root, image.name)
        if not os.path.isfile(path):
            if not (found := _forgiven(root, image.name, finder)):
                raise Refusal("an image file that is missing", path)
            path = found
            self.report.note(REPAIRED, "a file_name that differs from the file's", file.place_of_image(image), path)
        if all(image.size):
            return path, image.size
        try:
            size = image_info(path).size
        except ImageFileError as error:
            raise Refusal("an image file that can't be read", str(error)) from None
        self.report.note(REPAIRED, "a missing size, read from the image", file.place_of_image(image))
        return path, size

    def _join(self, file: CocoFile, sizes: NDArray[np.int64], kept: Flags) -> None:
        """Point each row at its image and label, and check it against them. A refused row takes its image with it."""
        table, report = self.table, self.report
        images, labels = numbers_in(table.images), numbers_in(table.labels)
        for column, used, known in (
            (images, file.image_ids, file.images),
            (labels, file.category_ids, self.category_ids),
        ):
            places: dict[Id | None, int] = {id: place for place, id in enumerate(known)}
            column[:] = np.array([places.get(id, -1) for id in used], np.int32)[column]
        live = np.ones(len(table), bool)
        live[numbers_in(file.refused_rows)] = False

        def drop(outcome: str, oddity: str, rows: Flags) -> None:
            found = np.flatnonzero(rows & live)
            report.note_rows(outcome, oddity, found.tolist(), file.place)
            live[found] = False
            if outcome == REFUSED:
                kept[images[found]] = False

        if live.any() and (images < 0).all():
            raise DatasetError(f"{file.place(0)}: no annotation has the image_id of a listed image")
        drop(SKIPPED, "an annotation whose image is not listed", images < 0)
        live[live] = kept[images[live]]
        drop(REFUSED, "a category_id that is not among the categories", labels < 0)
        own_sizes = sizes[images] if len(sizes) else np.ones((len(table), 2), np.int64)
        masks, unlike = numbers_in(file.run_sizes).reshape(-1, 3), np.zeros(len(table), bool)
        unlike[masks[:, 0]] = (masks[:, 1:] != own_sizes[masks[:, 0]]).any(axis=1)
        drop(REFUSED, "run lengths of another size than their image", unlike)
        counts, named = table.joints.lengths() // 3, np.array([*map(len, self._joint_names()), 0])
        drop(
            REFUSED,
            "another count of keypoints than the category names",
            (counts * named[labels] > 0) & (counts != named[labels]),
        )
        self.joints = int(max(named.max(), counts[live].max(initial=0)))
        _check_format(file, table.boxes()[live], own_sizes[live], int(live.argmax()) if live.any() else 0)
        sound, refused = table.mend_boxes(own_sizes, live, report, file.place)
        kept[images[refused]] = False
        table.group(sound, kept)


def _check_format(file: CocoFile, corners: NDArray[Any], sizes: NDArray[Any], first: int) -> None:
    """Boxes in another format would each pass as a wrong box. All together they give themselves away."""
    starts, lengths = corners[:, :2], corners[:, 2:] - corners[:, :2]
    if (
        corners.any()
        and starts.min() >= 0
        and max(starts.max(), lengths.max()) <= 1
        and lengths.min(initial=1) < 1
        and sizes.min() > 4
    ):
        raise DatasetError(f"{file.place(first)}: every bbox is in shares of its image, where COCO has pixels")
    fit_as_corners = len(corners) > 3 and ((starts < lengths) & (lengths <= sizes + 1)).all()
    if fit_as_corners and (corners[:, 2:] > 1.05 * sizes).any(axis=1).mean() > 0.25:
        raise DatasetError(
            f"{file.place(first)}: the boxes fit their images as x0, y0, x1, y1, but not as COCO's x, y, width, height"
        )


def _forgiven(root: str, name: str, finder: Finder) -> str | None:
    """The path that another system meant. Of an absolute one that is not here, the longest end that is."""
    whole = PureWindowsPath(name.strip())
    ends = ["/".join(whole.parts[start:]) for start in range(1, len(whole.parts))] if whole.anchor else [name.strip()]
    return next((path for end in ends if (path := finder.find(root, end)) and os.path.isfile(path)), None)


def _nearby(annotations: str, names: Sequence[str], finder: Finder) -> str:
    """The folder of images, in the layouts that are common: annotations/instances_val2017.json has val2017/."""
    here = os.path.dirname(annotations)
    split = os.path.splitext(os.path.basename(annotations))[0].rpartition("_")[2]
    for base in (here, os.path.dirname(here)):
        for inner in ((split,), ("images", split), (), ("images",), ("data",)):
            folder = os.path.join(base, *inner)
            if any(_forgiven(folder, name, finder) for name in names):
                return folder
    if names:
        raise DatasetError(f"{annotations}: {shown(names[0])} is not nearby; name its folder with images= or --images")
    return here
