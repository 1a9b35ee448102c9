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
from ..cache.folder import Cache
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

    Args:
        annotations: The path of the JSON file.
        images: The folder that each `file_name` is in. By default it is looked for near the annotations.
        targets: The keys of an item besides "image": any of "bboxes", "labels", "polygons", "masks", "keypoints",
            "iscrowd", "rows" and "image_id". The others are neither checked nor kept.
        transform: A pipeline, or a function of an item's keys, that is applied to each item. See `with_transform`.
        category_ids: The category id of each label, so that two splits number their labels alike. By default the file's
            categories, in order of id.
        pairs: The pairs of joints that are each other's left and right, or a dict of such pairs by label, which brings
            the target "labels". By default the joints whose names say so.
        crowds: What `iscrowd: 1` means. "objects" reads such annotations as ordinary ones, and "skip" leaves them out.
            By default they come only with the target "iscrowd", and a file that seems to flag ordinary masks is an
            error.
        mode: How images are read: "rgb", "grey", or "stored", which keeps their depth and channels.
        errors: "raise" stops at an entry that is refused. "skip" leaves out its image, with a warning.
        cache: A folder, or a `Cache`, that keeps the decoded pixels for later epochs and runs.
    """

    _normalised = False
    _origin = "center"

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
        cache: Cache | PathLike | None = None,
    ) -> None:
        super().__init__(annotations, mode, errors)
        check_choice("crowds", crowds, (None, "objects", "skip"))
        self.targets = chosen_targets(targets, TARGETS)
        file = CocoFile(self.source, self.targets, self.report)
        self.table = file.table
        self.header = file.header
        self._number_categories(file, category_ids)
        listed = list(file.images.items())
        paths, sizes = self._locate(file, images)
        kept = np.array([bool(path) and id not in file.refused_images for (id, _), path in zip(listed, paths)], bool)
        self._join(file, sizes, kept, crowds)
        chosen = np.flatnonzero(kept).tolist()
        self._paths = Texts(paths[index] for index in chosen)
        self._sizes = sizes[kept]
        self._ids = Texts(json.dumps(listed[index][0]) for index in chosen)
        self.image_notes = Texts(listed[index][1].notes for index in chosen)
        self._declare_params("coco", self._pairs() if pairs is None else pairs)
        self._finish(errors, transform, cache)

    def _drop_absent_targets(self) -> None:
        """Drop the targets for which the file has no data. "masks" stays only if an object has run lengths."""
        held = {"polygons": len(self.table.rings), "masks": self.table.runs.lengths().any(), "keypoints": self.joints}
        self.targets = tuple(name for name in self.targets if held.get(name, True))
        self.keypoint_params = None
        self._declare_params("coco", self._pairs())
        if "polygons" not in self.targets and "masks" not in self.targets:
            self.report.forget(REPAIRED, _NO_SHAPE)

    def image_id(self, index: int) -> Id:
        """Return the id that the file gives an item's image."""
        return json.loads(self._ids[self._position(index)])

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        labels = super()._labels(position, path, info)
        return {**labels, "image_id": self.image_id(position)} if "image_id" in self.targets else labels

    def _image_size(self, position: int) -> Canvas:
        return tuple(self._sizes[position].tolist())

    def _size(self, position: int, path: str, info: FileInfo) -> Canvas:
        width, height = self._sizes[position].tolist()
        if info.size != (width, height):
            turned = info.size == (height, width) and info.orientation > 4
            cause = "; its EXIF tag turns it, and labels must be drawn on the upright picture" if turned else ""
            raise ImageFileError(
                f"{path}: it is {info.size[0]}x{info.size[1]}, but {self.source} says {width}x{height}{cause}"
            )
        return info.size

    def _number_categories(self, file: CocoFile, given: Sequence[Id] | None) -> None:
        """Set `category_ids`, `categories` and `classes`, in the order of the given ids or else of the file's."""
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
        """Return the names of the joints of each label's skeleton."""
        return [names if isinstance(names := category.get("keypoints"), list) else [] for category in self.categories]

    def _pairs(self) -> Pairs:
        """Return the pairs of left and right joints, going by their names."""
        table = self.table
        names = self._joint_names()
        posed = set(numbers_in(table.labels)[table.kept[table.joints.lengths()[table.kept] > 0]].tolist())
        return pairs_by_names(
            {label: joint_names for label, joint_names in enumerate(names) if joint_names or label in posed}
        )

    def _locate(self, file: CocoFile, folder: PathLike | None) -> tuple[list[str], NDArray[np.int64]]:
        """Return the path of each listed image, or "" if it is refused, and the (width, height) of each."""
        finder = Finder()
        listed = list(file.images.values())
        if folder is None:
            folder = folder_near(self.source, [image.name for image in listed[:20]], finder)
        elif not os.path.isdir(folder):
            raise DatasetError(f"{os.fspath(folder)}: there is no such folder of images")
        root = os.path.abspath(folder)
        paths = []
        sizes = np.ones((len(listed), 2), np.int64)
        for image, size in zip(listed, sizes):
            try:
                path, size[:] = self._find_image(file, image, root, finder)
            except Refusal as refusal:
                path = ""
                self.report.note(REFUSED, refusal.oddity, file.place_of_image(image), refusal.detail)
            paths.append(path)
        self._refuse_shared(file, root, paths)
        return paths, sizes

    def _refuse_shared(self, file: CocoFile, root: str, paths: list[str]) -> None:
        """Blank the paths of images with different names that were traced to one file.

        An image may be listed twice. But if only the ends of two names were found, they may be two images' names.
        """
        names: dict[str, set[str]] = {}
        for image, path in zip(file.images.values(), paths):
            if path and path != os.path.join(root, image.name):
                names[path] = set()
        for image, path in zip(file.images.values(), paths):
            if path in names:
                names[path].add(folded(image.name.strip().replace("\\", "/")))
        for index, (image, path) in enumerate(zip(file.images.values(), paths)):
            if len(names.get(path, ())) > 1 and path != os.path.join(root, image.name):
                paths[index] = ""
                detail = f"{shown(image.name)} leads to {path}"
                self.report.note(
                    REFUSED, "a file_name that leads to another's file", file.place_of_image(image), detail
                )

    def _find_image(self, file: CocoFile, image: ListedImage, root: str, finder: Finder) -> tuple[str, Canvas]:
        """Return the path and the size of a listed image."""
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
        """Point each row at its image and its label, and check it against them.

        `kept` flags the listed images that stay in the dataset. A refused row clears the flag of its image.
        """
        table = self.table
        report = self.report
        images = numbers_in(table.images)
        labels = numbers_in(table.labels)
        for column, used, known in (
            (images, file.image_ids, file.images),
            (labels, file.category_ids, self.category_ids),
        ):
            indices: dict[Id | None, int] = {id: index for index, id in enumerate(known)}
            column[:] = np.array([indices.get(id, -1) for id in used], np.int32)[column]
        live = np.ones(len(table), bool)  # the rows that have been neither refused nor skipped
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
        row_sizes = sizes[images] if len(sizes) else np.ones((len(table), 2), np.int64)
        masks = numbers_in(file.run_sizes).reshape(-1, 3)
        has_other_size = np.zeros(len(table), bool)
        has_other_size[masks[:, 0]] = (masks[:, 1:] != row_sizes[masks[:, 0]]).any(axis=1)
        drop(REFUSED, "run lengths of another size than their image", has_other_size)
        counts = table.joints.lengths() // 3
        named_counts = np.array([*map(len, self._joint_names()), 0])
        drop(
            REFUSED,
            "another count of keypoints than the category names",
            (counts * named_counts[labels] > 0) & (counts != named_counts[labels]),
        )
        self.joints = int(max(named_counts.max(), counts[live].max(initial=0)))
        _check_format(file, table.boxes()[live], row_sizes[live], int(live.argmax()) if live.any() else 0)
        if self._leaves_out_crowds(file, live, crowds):
            drop(SKIPPED, "a crowd", numbers_in(table.crowds) > 0)
        self._count_missing_shapes(file, live)
        sound, refused = table.mend_boxes(row_sizes, live, report, file.place)
        kept[images[refused]] = False
        table.group(sound, kept)

    def _leaves_out_crowds(self, file: CocoFile, live: Flags, crowds: str | None) -> bool:
        """Apply the argument `crowds`, and return whether the rows that are flagged as crowds are to be dropped."""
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
        """Report the objects that lack the polygons or the masks that the targets ask for."""
        has_runs = self.table.runs.lengths() > 0
        has_rings = self.table.ring_counts() > 0
        if "polygons" in self.targets or "masks" in self.targets:
            rows = np.flatnonzero(live & ~has_runs & ~has_rings)
            self.report.note_rows(REPAIRED, _NO_SHAPE, rows.tolist(), file.place)
        if "polygons" in self.targets and "masks" not in self.targets:
            rows = np.flatnonzero(live & has_runs)
            self.report.note_rows(
                SKIPPED, 'run lengths, which only the target "masks" holds', rows.tolist(), file.place
            )


def _check_format(file: CocoFile, corners: np.ndarray, sizes: np.ndarray, first: int) -> None:
    """Raise if the boxes, taken together, are plainly in another format. Each alone would pass as a valid box.

    `first` is the row that the message names.
    """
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
