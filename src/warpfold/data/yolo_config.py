"""A YOLO dataset's data.yaml: its classes, its skeleton, and the images of a split. Nothing in it is run or fetched."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from .disk import Finder, entries, images_under, is_image, read_text
from .report import REFUSED, REPAIRED, DatasetError, Report, shown

TASKS = "detect", "segment", "pose", "obb"
SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test", "testing")}
MOST_CLASSES, MOST_JOINTS = 1_000_000, 10_000


def config_in(folder: str) -> str | None:
    found = {
        entry.name.lower(): entry.path for entry in entries(folder) if entry.name.lower().endswith((".yaml", ".yml"))
    }
    return next(
        (found[name] for name in ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml") if name in found), None
    )


def _whole(value: Any) -> int | None:
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


class YoloConfig:
    """From the file, or from a folder that has one. A folder that has none may have a classes.txt."""

    def __init__(self, source: str, report: Report) -> None:
        self._report, self._finder = report, Finder()
        file = config_in(source) if os.path.isdir(source) else source
        self.path, self.folder = file or source, os.path.dirname(file) if file else source
        self._entries: Mapping[Any, Any] = self._parsed() if file else {}
        self._has_file = bool(file)
        self.classes = self._classes()
        """None if nothing names or counts them."""
        self.joints, self.numbers_per_joint = self._skeleton()
        self.pairs = self._pairs()
        self.task: str | None = self._entries.get("task") or ("pose" if self.joints else None)
        if self.task not in (None, *TASKS):
            raise self.error("task", f"expected one of {', '.join(TASKS)}, not {shown(self.task)}")
        self.searched: list[str] = []

    def _place(self, key: str) -> str:
        line = getattr(self._entries, "lines", {}).get(key)
        return f"{self.path}, line {line}" if line else self.path

    def error(self, key: str, message: str) -> DatasetError:
        return DatasetError(f"{self._place(key)}: {key}: {message}")

    def _parsed(self) -> Mapping[Any, Any]:
        from ..interop import yaml_text  # PyYAML is slow to import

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
        names, count = self._entries.get("names"), self._entries.get("nc")
        if count is not None and not 0 < (count := _whole(count) or 0) <= MOST_CLASSES:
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
        for name in ("classes.txt", "labels/classes.txt", "obj.names"):
            if path := self._finder.find(self.folder, name):
                return tuple(line.strip() for line in read_text(path).strip().split("\n"))
        return None

    def _numbers(self, key: str) -> list[int] | None:
        given = self._entries.get(key)
        numbers: list[Any] = list(map(_whole, given)) if isinstance(given, list) else [None]
        if given is not None and None in numbers:
            raise self.error(key, f"expected a list of whole numbers, not {shown(given)}")
        return None if given is None else numbers

    def _skeleton(self) -> tuple[int, int]:
        shape = self._numbers("kpt_shape")
        if shape is not None and (len(shape) != 2 or not 0 < shape[0] <= MOST_JOINTS or shape[1] not in (2, 3)):
            raise self.error(
                "kpt_shape", f"expected [joints, 2 or 3], with at most {MOST_JOINTS:,}, not {shown(shape)}"
            )
        return (shape[0], shape[1]) if shape else (0, 3)

    def _pairs(self) -> list[tuple[int, int]] | None:
        twins = self._numbers("flip_idx")
        if not twins:
            return None
        if sorted(twins) != list(range(self.joints)) or any(twins[twin] != own for own, twin in enumerate(twins)):
            raise self.error("flip_idx", f"expected each of the {self.joints} joints once, so that two flips undo")
        return [(own, twin) for own, twin in enumerate(twins) if own < twin]

    def splits(self) -> list[str]:
        return [split for split in SPLITS if self._sources(split)]

    def _sources(self, split: str) -> list[tuple[str, Any]]:
        """The keys and values that list the split."""
        names = SPLITS.get(split, (split,))
        if self._has_file:
            key = next((name for name in names if self._entries.get(name)), split)
            given = self._entries.get(key) or []
            return [(key, each) for each in (given if isinstance(given, list) else [given])]
        layouts = [layout for name in names for layout in (f"images/{name}", f"{name}/images")]
        layouts += ["images", "."] * (split == "train" and not any(map(self._sources, ("val", "test"))))
        return [(split, layout) for layout in layouts if self._finder.find(self.folder, layout)][:1]

    def images(self, split: str) -> Iterator[str]:
        if not (sources := self._sources(split)):
            raise self.error(split, f"there is no such split; it has {', '.join(self.splits()) or 'none'}")
        for key, source in sources:
            if not isinstance(source, str):
                raise self.error(key, f"expected a folder, or a file that lists images, not {shown(source)}")
            path = self._resolved(key, source.strip())
            if os.path.isdir(path):
                self.searched.append(path)
                yield from images_under(path, self._report, (".txt", ".npy", ".cache", ".names"))
            else:
                yield from [path] if is_image(path) else self._listed_images(path)

    def _resolved(self, key: str, source: str) -> str:
        """Where the file says. A dataset that was moved, or exported with "../", has the path's end beside the file."""
        root = os.path.expanduser(str(self._entries.get("path") or "")).replace("\\", "/")
        meant = os.path.join(root, os.path.expanduser(source).replace("\\", "/"))
        if path := self._finder.find(self.folder, meant):
            return os.path.abspath(path)
        if path := self._by_its_end(self.folder, meant, len(source.replace("\\", "/").strip("./").split("/"))):
            self._report.note(REPAIRED, "a path that is not there, found beside data.yaml", self._place(key), path)
            return path
        raise self.error(key, f"{os.path.normpath(os.path.join(self.folder, meant))} is missing")

    def _by_its_end(self, folder: str, path: str, least: int) -> str | None:
        """The longest end of the path that is in the folder. Under two parts, it might be another split's."""
        parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        ends = ("/".join(parts[start:]) for start in range(len(parts) + 1 - min(least, 2, len(parts) or 1)))
        return next((os.path.abspath(found) for end in ends if (found := self._finder.find(folder, end))), None)

    def _listed_images(self, listing: str) -> Iterator[str]:
        folder = os.path.dirname(listing)
        for line, text in enumerate(read_text(listing).split("\n"), 1):
            if name := text.strip().strip('"'):
                path = self._finder.find(folder, name)
                if not path and (path := self._by_its_end(folder, name, 2)):
                    self._report.note(
                        REPAIRED, "a path that is not there, found beside its list", f"{listing}, line {line}", path
                    )
                if path and os.path.isfile(path):
                    yield os.path.abspath(path)
                else:
                    self._report.note(REFUSED, "an image file that is missing", f"{listing}, line {line}", shown(name))
