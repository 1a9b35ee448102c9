"""YOLO: a text file of objects for each image, and a data.yaml."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ...steps import Canvas
from ...targets.geometry.routes import Flags
from ...targets.io.files import FileInfo, ImageFileError
from ..annotated import AnnotatedDataset, chosen_targets
from ..cache.folder import Cache
from ..coco.joint_names import Pairs
from ..columns import Texts, numbers_in
from ..dataset import Augmenter, check_choice
from ..disk import Finder, PathLike, files_under, read_text
from ..layouts import SPLITS
from ..report import REFUSED, REPAIRED, SKIPPED, DatasetError, Refusal
from ..table import Table
from .config import TASKS, YoloConfig
from .rows import RowReader, words_in

_DEFAULT_TARGETS = {
    "detect": ("bboxes", "labels"),
    "segment": ("bboxes", "labels", "polygons"),
    "pose": ("bboxes", "labels", "keypoints"),
    "obb": ("obboxes", "labels"),
}
_OPTIONAL_TARGETS = {"detect": (), "segment": ("masks",), "pose": (), "obb": ("bboxes", "polygons", "masks")}
_SPLIT_LISTS = {name for names in SPLITS.values() for name in names}


def _under_labels(path: str) -> str | None:
    """Return the path with its last folder called "images" replaced by "labels", or None if it has no such folder."""
    parts = path.split(os.sep)
    indices = [index for index, part in enumerate(parts) if part.lower() == "images"]
    return os.sep.join([*parts[: indices[-1]], "labels", *parts[indices[-1] + 1 :]]) if indices else None


def _is_label_file(path: str) -> bool:
    """Return whether a file may hold labels. Other text files list classes or a split's images, or are notes."""
    stem, extension = os.path.splitext(os.path.basename(path).lower())
    return extension == ".txt" and not stem.startswith(("classes", "readme", "license")) and stem not in _SPLIT_LISTS


class YoloDataset(AnnotatedDataset):
    """One split of a YOLO dataset.

    Boxes are in fractions of the image's sides, as in the label files. Polygons and joints are in pixels.

    Args:
        config: The path of data.yaml, or of the dataset's folder.
        split: Which images to read: "train", "val", "test", or another key of data.yaml.
        task: What the rows of the label files are: "detect", "segment", "pose" or "obb". By default data.yaml's `task`,
            or else what the rows show.
        targets: The keys of an item besides "image". By default "labels" and the task's own. "segment" and "obb" can
            also give "masks".
        transform: A pipeline, or a function of an item's keys, that is applied to each item. See `with_transform`.
        pairs: The pairs of joints that are each other's left and right, or a dict of such pairs by label. By default
            data.yaml's `flip_idx`, or the joints whose `kpt_names` say so.
        mode: How images are read: "rgb", "grey", or "stored", which keeps their depth and channels. By default "rgb",
            unless data.yaml has `channels`: then "grey" for 1, and "stored" for any other count than 3.
        errors: "raise" stops at a row that is refused. "skip" leaves out its image, with a warning.
        cache: A folder, or a `Cache`, that keeps the decoded pixels for later epochs and runs.
    """

    _normalised = True
    _origin = "corner"

    def __init__(
        self,
        config: PathLike,
        split: str = "train",
        *,
        task: str | None = None,
        targets: Iterable[str] | None = None,
        transform: Augmenter | None = None,
        pairs: Pairs = None,
        mode: str | None = None,
        errors: str = "raise",
        cache: Cache | PathLike | None = None,
    ) -> None:
        super().__init__(config, "rgb" if mode is None else mode, errors)
        check_choice("task", task, (None, *TASKS))
        settings = YoloConfig(self.source, self.report)
        self.source = settings.path
        self.split = split
        self.splits = settings.splits()
        self.joints = settings.joints
        self.joint_names = settings.joint_names
        """The names of the joints, by label."""
        self.channels = settings.channels if mode is None else None
        """How many channels data.yaml says that each image has. It is None if `mode` overrides that."""
        if self.channels:
            self.mode = {1: "grey", 3: "rgb"}.get(self.channels, "stored")
        self.table = Table()
        reader = RowReader(settings, task or settings.task)
        paths = list(settings.images(split))
        files = self._label_files(paths, settings.searched)
        kept = np.array([self._read(reader, file, image) for image, file in enumerate(files)], bool)
        self._refuse_shared(paths, files, kept)
        self.task = reader.settled_task()
        usual = _DEFAULT_TARGETS[self.task]
        self.targets = chosen_targets(
            usual if targets is None else targets, (*usual, *_OPTIONAL_TARGETS[self.task], "rows")
        )
        table = self.table
        images = numbers_in(self.table.images)
        self.classes = settings.classes or tuple(map(str, range(max(table.labels, default=-1) + 1)))
        sound, refused = table.mend_boxes(
            1.0, kept[images], self.report, lambda row: f"{files[images[row]]}, line {table.lines[row]}"
        )
        kept[images[refused]] = False
        table.group(sound, kept)
        self._paths = Texts(path for path, keep in zip(paths, kept) if keep)
        self._declare_params("yolo", settings.pairs if pairs is None else pairs)
        self._finish(errors, transform, cache)

    def _size(self, position: int, path: str, info: FileInfo) -> Canvas:
        if self.mode == "stored" and self.channels not in (None, info.bands):
            raise ImageFileError(f"{path}: it has {info.bands} channels, but {self.source} says {self.channels}")
        return info.size

    def _label_files(self, paths: Sequence[str], folders: Sequence[str]) -> list[str | None]:
        """Return each image's label file or None, and report the label files that no image uses.

        The file is under "labels" where the image is under "images", or else beside the image.
        """
        finder = Finder()
        files = []
        for path in paths:
            name = os.path.splitext(path)[0] + ".txt"
            files.append(finder.find("", _under_labels(name) or name) or finder.find("", name))
            if not files[-1]:
                self.report.note(REPAIRED, "an image without a label file, taken as background", path)
        if paths and not any(files):
            name = os.path.splitext(paths[0])[0] + ".txt"
            raise DatasetError(f"{self.source}: no image has a label file, such as {_under_labels(name) or name}")
        expected = filter(None, map(_under_labels, folders))
        homes = [found for folder in expected if (found := finder.find("", folder))]
        self.searched = (*folders, *homes)
        used = set(files)
        for home in self.searched:
            for file in files_under(home):
                if file not in used and _is_label_file(file):
                    self.report.note(SKIPPED, "a label file without an image", file)
        return files

    def _refuse_shared(self, paths: Sequence[str], files: Sequence[str | None], kept: Flags) -> None:
        """Refuse different images that share a label file. A list may still name one image twice, to weigh it."""
        owners = Counter(dict(zip(paths, files)).values())
        for image, (path, file) in enumerate(zip(paths, files)):
            if file and owners[file] > 1:
                kept[image] = False
                self.report.note(REFUSED, "an image that shares its label file with another", path)

    def _read(self, reader: RowReader, file: str | None, image: int) -> bool:
        """Add the rows of one image's label file to the table, and return whether none was refused."""
        try:
            lines = read_text(file).split("\n") if file else []
        except DatasetError as error:
            self.report.note(REFUSED, "a label file that can't be read", str(error))
            return False

        def note(outcome: str, oddity: str, detail: str = "") -> None:
            self.report.note(outcome, oddity, f"{file}, line {line}", detail)

        is_sound = True
        seen = set()
        for line, text in enumerate(lines, 1):
            try:
                words = tuple(words_in(text, note))
                if words in seen:
                    note(REPAIRED, "a row that repeats, read once")
                elif words:
                    seen.add(words)
                    self.table.append(reader.row(words, image, file or "", line, note))
            except Refusal as refusal:
                is_sound = False
                note(REFUSED, refusal.oddity, refusal.detail)
        return is_sound
