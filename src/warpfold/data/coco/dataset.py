"""COCO: boxes, polygons, run-length masks and keypoints, in one JSON file."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas
from ...targets.geometry.routes import Flags
from ...targets.io.files import FileInfo, ImageFileError, image_info
from ..annotated import AnnotatedDataset, chosen_targets
from ..columns import Texts, numbers_in
from ..dataset import Augmenter, Item, check_choice
from ..disk import Finder, PathLike, folded
from ..report import REFUSED, REPAIRED, SKIPPED, DatasetError, Refusal, shown
from .entries import Entry, identifier
from .file import CocoFile, Id, ListedImage
from .joint_names import Pairs, pairs_by_names
from .paths import folder_near, image_in

TARGETS = "bboxes", "labels", "polygons", "masks", "keypoints", "iscrowd", "rows", "image_id"
_NO_SHAPE = "an object without a segmentation, given an empty one"


class CocoDataset(AnnotatedDataset):
    """The images of a COCO file, with their objects. Boxes are (x, y, width, height) in pixels.

    images: the folder that each `file_name` is in. By default it is looked for near the annotations.
    targets: any of "bboxes", "labels", "polygons", "masks", "keypoints", "iscrowd", "rows" and "image_id". The others
        are neither checked nor kept.
    crowds: what `iscrowd: 1` means. "objects" reads such annotations as ordinary ones, and "skip" leaves them out. By
        default they come only with the target "iscrowd", and a file that seems to flag ordinary masks is an error.
    category_ids: the id of each label, to share another split's. By default the file's categories, in order of id.
    pairs: the joints that are each other's left and right, or a dict of them by label, which brings the target
        "labels". By default those whose names say so.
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
        crowds: str | None = None,
        mode: str = "rgb",
        errors: str = "raise",
    ) -> None:
        super().__init__(annotations, mode, errors)
        check_choice("crowds", crowds, (None, "objects", "skip"))
        self.targets = chosen_targets(targets, TARGETS)
        file = CocoFile(self.source, self.targets, self.report)
        self.table, self.header = file.table, file.header
        self._number_categories(file, category_ids)
        listed = list(file.images.items())
        paths, sizes = self._locate(file, images)
        kept = np.array([bool(path) and id not in file.refused_images for (id, _), path in zip(listed, paths)], bool)
        self._join(file, sizes, kept, crowds)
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
        if "polygons" not in self.targets and "masks" not in self.targets:
            self.report.forget(REPAIRED, _NO_SHAPE)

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
        table, names = self.table, self._joint_names()
        posed = set(numbers_in(table.labels)[table.kept[table.joints.lengths()[table.kept] > 0]].tolist())
        return pairs_by_names({label: own for label, own in enumerate(names) if own or label in posed})

    def _locate(self, file: CocoFile, folder: PathLike | None) -> tuple[list[str], NDArray[np.int64]]:
        """The path of each listed image, or "", and its size."""
        finder, listed = Finder(), list(file.images.values())
        if folder is None:
            folder = folder_near(self.source, [image.name for image in listed[:20]], finder)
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
        self._refuse_shared(file, root, paths)
        return paths, sizes

    def _refuse_shared(self, file: CocoFile, root: str, paths: list[str]) -> None:
        """An image may be listed twice. But if only the ends of two names were found, they may be two images'."""
        names: dict[str, set[str]] = {}
        for image, path in zip(file.images.values(), paths):
            if path and path != os.path.join(root, image.name):
                names[path] = set()
        for image, path in zip(file.images.values(), paths):
            if path in names:
                names[path].add(folded(image.name.strip().replace("\\", "/")))
        for place, (image, path) in enumerate(zip(file.images.values(), paths)):
            if len(names.get(path, ())) > 1 and path != os.path.join(root, image.name):
                paths[place] = ""
                detail = f"{shown(image.name)} leads to {path}"
                self.report.note(
                    REFUSED, "a file_name that leads to another's file", file.place_of_image(image), detail
                )

    def _found(self, file: CocoFile, image: ListedImage, root: str, finder: Finder) -> tuple[str, Canvas]:
        path = os.path.join(root, image.name)
        if not os.path.isfile(path):
            if not (found := image_in(root, image.name, finder)):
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

    def _join(self, file: CocoFile, sizes: NDArray[np.int64], kept: Flags, crowds: str | None) -> None:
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
        if self._leaves_out_crowds(file, live, crowds):
            drop(SKIPPED, "a crowd", numbers_in(table.crowds) > 0)
        self._count_missing_shapes(file, live)
        sound, refused = table.mend_boxes(own_sizes, live, report, file.place)
        kept[images[refused]] = False
        table.group(sound, kept)

    def _leaves_out_crowds(self, file: CocoFile, live: Flags, crowds: str | None) -> bool:
        flags = numbers_in(self.table.crowds)
        if crowds == "objects":
            flags[:] = 0
        if crowds or "iscrowd" in self.targets:
            return crowds == "skip"
        flagged = np.flatnonzero(live & (flags > 0))
        if len(flagged) and (file.is_from_cvat or len(flagged) == live.sum()):
            raise DatasetError(
                f"{file.place(int(flagged[0]))}: {len(flagged):,} of {live.sum():,} annotations are marked as crowds, "
                'but CVAT and other tools mark every brush mask so; pass crowds="objects" to read them as ordinary '
                'objects, or crowds="skip" to leave them out'
            )
        return True

    def _count_missing_shapes(self, file: CocoFile, live: Flags) -> None:
        has_runs, has_rings = self.table.runs.lengths() > 0, self.table.ring_counts() > 0
        if "polygons" in self.targets or "masks" in self.targets:
            rows = np.flatnonzero(live & ~has_runs & ~has_rings)
            self.report.note_rows(REPAIRED, _NO_SHAPE, rows.tolist(), file.place)
        if "polygons" in self.targets and "masks" not in self.targets:
            rows = np.flatnonzero(live & has_runs)
            self.report.note_rows(
                SKIPPED, 'run lengths, which only the target "masks" holds', rows.tolist(), file.place
            )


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
