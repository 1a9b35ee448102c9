"""YOLO: a text file of objects for each image, and a data.yaml."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ...steps import Canvas
from ...targets.geometry.routes import Flags
from ...targets.io.files import FileInfo, ImageFileError
from ..annotated import AnnotatedDataset, chosen_targets
from ..coco.joint_names import Pairs
from ..columns import Texts, numbers_in
from ..dataset import Augmenter, check_choice
from ..disk import Finder, PathLike, files_under, read_text
from ..layouts import SPLITS
from ..report import REFUSED, REPAIRED, SKIPPED, DatasetError, Refusal
from ..table import Table
from .config import TASKS, YoloConfig
from .rows import RowReader, words_in

_USUAL = {
    "detect": ("bboxes", "labels"),
    "segment": ("bboxes", "labels", "polygons"),
    "pose": ("bboxes", "labels", "keypoints"),
    "obb": ("obboxes", "labels"),
}
_FURTHER = {"detect": (), "segment": ("masks",), "pose": (), "obb": ("bboxes", "polygons", "masks")}
_SPLIT_LISTS = {name for names in SPLITS.values() for name in names}


def _beside_images(path: str) -> str | None:
    """The path with its last folder called "images" replaced by "labels"."""
    parts = path.split(os.sep)
    places = [place for place, part in enumerate(parts) if part.lower() == "images"]
    return os.sep.join([*parts[: places[-1]], "labels", *parts[places[-1] + 1 :]]) if places else None


def _is_label_file(path: str) -> bool:
    """Other text files list the classes or a split's images, or describe the dataset."""
    stem, extension = os.path.splitext(os.path.basename(path).lower())
    return extension == ".txt" and not stem.startswith(("classes", "readme", "license")) and stem not in _SPLIT_LISTS


class YoloDataset(AnnotatedDataset):
    """One split of a YOLO dataset. Boxes are in shares of the image, as in its files; polygons and joints in pixels.

    config: data.yaml, or the dataset's folder.
    task: "detect", "segment", "pose" or "obb". By default data.yaml's `task`, or else what the rows show.
    targets: by default the task's own. "segment" and "obb" can also give "masks".
    pairs: the joints that are each other's left and right. By default data.yaml's `flip_idx`, or those whose
        `kpt_names` say so.
    mode: "rgb", "grey", or "stored", which keeps depth and channels. By default "rgb", unless data.yaml has
        `channels`: then "grey" for 1, and "stored" for any other count than 3.
    errors: "skip" leaves out the images with refused rows, where "raise" stops.
    """

    _normalised, _origin = True, "corner"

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
    ) -> None:
        super().__init__(config, "rgb" if mode is None else mode, errors)
        check_choice("task", task, (None, *TASKS))
        settings = YoloConfig(self.source, self.report)
        self.source, self.split, self.splits, self.joints = settings.path, split, settings.splits(), settings.joints
        self.joint_names = settings.joint_names
        """By label."""
        self.channels = settings.channels if mode is None else None
        """How many each image has, unless `mode` overrides data.yaml."""
        if self.channels:
            self.mode = {1: "grey", 3: "rgb"}.get(self.channels, "stored")
        self.table, reader = Table(), RowReader(settings, task or settings.task)
        paths = list(settings.images(split))
        files = self._label_files(paths, settings.searched)
        kept = np.array([self._read(reader, file, image) for image, file in enumerate(files)], bool)
        self._refuse_shared(paths, files, kept)
        self.task = reader.settled_task()
        usual = _USUAL[self.task]
        self.targets = chosen_targets(usual if targets is None else targets, (*usual, *_FURTHER[self.task], "rows"))
        table, images = self.table, numbers_in(self.table.images)
        self.classes = settings.classes or tuple(map(str, range(max(table.labels, default=-1) + 1)))
        sound, refused = table.mend_boxes(
            1.0, kept[images], self.report, lambda row: f"{files[images[row]]}, line {table.lines[row]}"
        )
        kept[images[refused]] = False
        table.group(sound, kept)
        self._paths = Texts(path for path, keep in zip(paths, kept) if keep)
        self._declare("yolo", settings.pairs if pairs is None else pairs)
        self._finish(errors, transform)

    def _size(self, position: int, path: str, info: FileInfo) -> Canvas:
        if self.mode == "stored" and self.channels not in (None, info.bands):
            raise ImageFileError(f"{path}: it has {info.bands} channels, but {self.source} says {self.channels}")
        return info.size

    def _label_files(self, paths: Sequence[str], folders: Sequence[str]) -> list[str | None]:
        """Under "labels" where the image is under "images", or else beside the image."""
        finder, files = Finder(), []
        for path in paths:
            name = os.path.splitext(path)[0] + ".txt"
            files.append(finder.find("", _beside_images(name) or name) or finder.find("", name))
            if not files[-1]:
                self.report.note(REPAIRED, "an image without a label file, taken as background", path)
        if paths and not any(files):
            name = os.path.splitext(paths[0])[0] + ".txt"
            raise DatasetError(f"{self.source}: no image has a label file, such as {_beside_images(name) or name}")
        homes = [found for folder in folders if (own := _beside_images(folder)) and (found := finder.find("", own))]
        self.searched, used = (*folders, *homes), set(files)
        for home in self.searched:
            for file in files_under(home):
                if file not in used and _is_label_file(file):
                    self.report.note(SKIPPED, "a label file without an image", file)
        return files

    def _refuse_shared(self, paths: Sequence[str], files: Sequence[str | None], kept: Flags) -> None:
        """A list may name one image twice, to weigh it. Two images can't have one file."""
        owners = Counter(dict(zip(paths, files)).values())
        for image, (path, file) in enumerate(zip(paths, files)):
            if file and owners[file] > 1:
                kept[image] = False
                self.report.note(REFUSED, "an image that shares its label file with another", path)

    def _read(self, reader: RowReader, file: str | None, image: int) -> bool:
        """Whether nothing in it was refused."""
        try:
            lines = read_text(file).split("\n") if file else []
        except DatasetError as error:
            self.report.note(REFUSED, "a label file that can't be read", str(error))
            return False

        def note(outcome: str, oddity: str, detail: str = "") -> None:
            self.report.note(outcome, oddity, f"{file}, line {line}", detail)

        is_sound, seen = True, set()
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
