"""A YOLO dataset's data.yaml: its classes, its skeleton, and the images of a split. Nothing in it is run or fetched."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..coco.joint_names import Pairs, pairs_by_names
from ..disk import Finder, entries, images_under, is_image, read_text
from ..layouts import SPLITS, split_of
from ..report import REFUSED, REPAIRED, DatasetError, Report, shown
from .paths import elsewhere, under_root

TASKS = "detect", "segment", "pose", "obb"
MOST_CLASSES = 1_000_000
MOST_JOINTS = 10_000
_CLASS_LISTS = "classes.txt", "obj.names", "_darknet.labels"
_NAMES_KEY = re.compile(r"^names\s*:", re.MULTILINE)


def config_in(folder: str) -> str | None:
    """Return the folder's config: the file with a usual name, or else the only YAML file that has `names`."""
    found = {
        entry.name.lower(): entry.path for entry in entries(folder) if entry.name.lower().endswith((".yaml", ".yml"))
    }
    for name in ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml"):
        if name in found:
            return found[name]
    configs = [path for path in found.values() if _NAMES_KEY.search(read_text(path))]
    if len(configs) > 1:
        raise DatasetError(f"{folder}: it has {' and '.join(map(os.path.basename, configs))}; name one of them")
    return configs[0] if configs else None


def _whole(value: object) -> int | None:
    """Return the whole number that a value spells, or None."""
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


class YoloConfig:
    """A dataset's settings, from a data.yaml or from a folder. A folder without that file may have a classes.txt."""

    def __init__(self, source: str, report: Report) -> None:
        self._report = report
        self._finder = Finder()
        file = config_in(source) if os.path.isdir(source) else source
        self.path = file or source
        self.folder = os.path.dirname(file) if file else source
        self._entries: Mapping[Any, Any] = self._parsed() if file else {}
        self._has_file = bool(file)
        self.classes = self._classes()
        """The name of each label. It is None if nothing names or counts the classes."""
        self.joints, self.numbers_per_joint = self._skeleton()
        self.joint_names = self._joint_names()
        self.pairs = self._pairs()
        self.channels = self._channels()
        self.task: str | None = self._entries.get("task") or ("pose" if self.joints else None)
        if self.task not in (None, *TASKS):
            raise self.error("task", f"expected one of {', '.join(TASKS)}, not {shown(self.task)}")
        self.searched: list[str] = []
        """The folders that `images` has listed so far."""

    def _place(self, key: str) -> str:
        line = getattr(self._entries, "lines", {}).get(key)
        return f"{self.path}, line {line}" if line else self.path

    def error(self, key: str, message: str) -> DatasetError:
        return DatasetError(f"{self._place(key)}: {key}: {message}")

    def _parsed(self) -> Mapping[Any, Any]:
        from ...interop.serialization import yaml_text  # PyYAML is slow to import

        text = read_text(self.path)
        try:
            # YAML forbids tabs between words, and no name or path has one.
            parsed = yaml_text.parse(text.expandtabs(4), words_only=True)
        except ValueError as error:
            line = getattr(error, "line", None)
            raise DatasetError(f"{self.path}{f', line {line}' if line else ''}: {error}") from None
        if not isinstance(parsed, Mapping):
            raise DatasetError(f"{self.path}: expected keys such as 'train' and 'names'")
        return parsed

    def _classes(self) -> tuple[str, ...] | None:
        names = self._entries.get("names")
        count = self._entries.get("nc")
        if count is not None:
            count = _whole(count) or 0
            if not 0 < count <= MOST_CLASSES:
                raise self.error("nc", f"expected a count from 1 to {MOST_CLASSES:,}, not {shown(self._entries['nc'])}")
        if names is None:
            return tuple(map(str, range(count))) if count else self._listed_classes()
        if isinstance(names, Mapping):
            numbered = {_whole(key): name for key, name in names.items()}
            if set(numbered) != set(range(len(names))):
                raise self.error("names", f"expected the numbers 0 to {len(names) - 1}, each with a name")
            names = [numbered[label] for label in range(len(names))]
        if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
            raise self.error("names", f"expected a list of names, or numbers with names, not {shown(names)}")
        if count not in (None, len(names)):
            raise self.error("nc", f"it is {count}, but there are {len(names)} names")
        return tuple(names)

    def _listed_classes(self) -> tuple[str, ...] | None:
        """Return the names in a classes.txt or the like, if one of the usual folders has such a file."""
        for inner in ("", "labels", "labels/train", "train", "train/labels", "images"):
            for name in _CLASS_LISTS:
                if path := self._finder.find(self.folder, os.path.join(inner, name)):
                    if not (text := read_text(path).strip()):
                        raise DatasetError(f"{path}: it is empty; expected a class's name on each line")
                    return tuple(line.strip() for line in text.split("\n"))
        return None

    def _channels(self) -> int:
        given = self._entries.get("channels")
        count = 3 if given is None else _whole(given)
        if not count:
            raise self.error("channels", f"expected a count of 1 or more, not {shown(given)}")
        return count

    def _numbers(self, key: str) -> list[int] | None:
        """Return the list of whole numbers under a key, or None if the key is absent."""
        given = self._entries.get(key)
        numbers: list[Any] = list(map(_whole, given)) if isinstance(given, list) else [None]
        if given is not None and None in numbers:
            raise self.error(key, f"expected a list of whole numbers, not {shown(given)}")
        return None if given is None else numbers

    def _skeleton(self) -> tuple[int, int]:
        """Return the number of joints, and how many numbers each has."""
        shape = self._numbers("kpt_shape")
        if shape is not None and (len(shape) != 2 or not 0 < shape[0] <= MOST_JOINTS or shape[1] not in (2, 3)):
            raise self.error(
                "kpt_shape", f"expected [joints, 2 or 3], with at most {MOST_JOINTS:,}, not {shown(shape)}"
            )
        return (shape[0], shape[1]) if shape else (0, 3)

    def _pairs(self) -> Pairs:
        mirrors = self._numbers("flip_idx")
        if not mirrors:
            return pairs_by_names(self.joint_names)
        if sorted(mirrors) != list(range(self.joints)) or any(
            mirrors[mirror] != joint for joint, mirror in enumerate(mirrors)
        ):
            raise self.error("flip_idx", f"expected each of the {self.joints} joints once, so that two flips undo")
        return [(joint, mirror) for joint, mirror in enumerate(mirrors) if joint < mirror]

    def _joint_names(self) -> dict[int, list[object]]:
        """Return the names of the joints, by label."""
        given = self._entries.get("kpt_names") or {}
        names = {}
        for key, joint_names in given.items() if isinstance(given, Mapping) else [(None, given)]:
            label = _whole(key)
            if label is None or not isinstance(joint_names, list) or len(joint_names) > self.joints:
                expected = f"expected each class's number, with the names of up to {self.joints} joints"
                raise self.error("kpt_names", f"{expected}, not {shown(given)}")
            names[label] = joint_names
        return {label: names.get(label, []) for label in range(len(self.classes or names))} if names else {}

    def splits(self) -> list[str]:
        return [split for split in SPLITS if self._sources(split)]

    def _sources(self, split: str) -> list[tuple[str, Any]]:
        """Return the folders or lists of a split's images, each with the key that names it in messages."""
        meaning = split_of(split) if split.lower() in (name for names in SPLITS.values() for name in names) else None

        def is_meant(name: object) -> bool:
            return name == split or (meaning is not None and split_of(str(name)) == meaning)

        if self._has_file:
            keys = [key for key, given in self._entries.items() if given and is_meant(key)]
            key = split if split in keys or not keys else keys[0]
            given = self._entries.get(key) or []
            return [(key, source) for source in (given if isinstance(given, list) else [given])]
        images = self._finder.find(self.folder, "images")
        for home in filter(None, (images, self.folder)):
            if folders := [entry.path for entry in entries(home) if entry.is_dir() and is_meant(entry.name)]:
                return [(split, self._finder.find(folder, "images") or folder) for folder in folders]
        if split == "train" and not any(map(self._sources, ("val", "test"))):
            return [(split, images or self.folder)]
        return []

    def images(self, split: str) -> Iterator[str]:
        """Yield the path of each image of a split."""
        if not (sources := self._sources(split)):
            raise self.error(split, f"there is no such split; it has {', '.join(self.splits()) or 'none'}")
        for key, source in sources:
            if not isinstance(source, str):
                raise self.error(key, f"expected a folder, or a file that lists images, not {shown(source)}")
            path = self._resolved(key, source.strip())
            if os.path.isdir(path):
                self.searched.append(path)
                yield from images_under(path, self._report, (".txt", ".npy", ".cache", ".names", ".labels"))
            else:
                yield from [path] if is_image(path) else self._listed_images(path)

    def _resolved(self, key: str, source: str) -> str:
        """Return the folder or file that a split's entry leads to.

        If it is not where the entry says, the end of its path is looked for beside data.yaml. That finds it in a
        dataset that was moved, or exported with "../".
        """
        root = os.path.expanduser(str(self._entries.get("path") or "")).replace("\\", "/")
        source = os.path.expanduser(source).replace("\\", "/")
        found = under_root(self.folder, root, source, self._finder)
        if len(found) > 1:
            raise self.error("path", f"{shown(root)} may lead to {' or '.join(found)}; make it absolute")
        if found:
            return found[0]
        meant = os.path.join(root, source)
        if path := elsewhere(self.folder, meant, len(source.strip("./").split("/")), self._finder):
            self._report.note(REPAIRED, "a path that is not there, found elsewhere", self._place(key), path)
            return path
        others = ""
        if root.strip("./") and not os.path.isabs(root):
            others = f", and {shown(root)} is not in the working folder or a datasets folder"
        raise self.error(key, f"{os.path.normpath(os.path.join(self.folder, meant))} is missing{others}")

    def _listed_images(self, listing: str) -> Iterator[str]:
        folder = os.path.dirname(listing)
        for line, text in enumerate(read_text(listing).split("\n"), 1):
            if name := text.strip().strip('"'):
                path = self._finder.find(folder, name)
                if not path and (path := elsewhere(folder, name, 2, self._finder)):
                    self._report.note(
                        REPAIRED, "a path that is not there, found elsewhere", f"{listing}, line {line}", path
                    )
                if path and os.path.isfile(path):
                    yield os.path.abspath(path)
                else:
                    self._report.note(REFUSED, "an image file that is missing", f"{listing}, line {line}", shown(name))
