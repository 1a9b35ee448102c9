"""The `dataset.json` of the Medical Segmentation Decathlon and of nnU-Net, and nnU-Net's `splits_final.json`."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..disk import Finder, read_text
from ..report import REFUSED, DatasetError, Refusal, Report, shown
from .cases import Case, cases_in, folders_of, is_nifti, stem_of

NAME = "dataset.json"
LISTS = {"train": "training", "val": "validation", "test": "test"}
"""The key of each split's list of cases."""
_MOST_CLASSES = 2**15
_PROBED_BYTES = 1 << 16
_OUR_KEYS = re.compile(rb'"(training|numTraining|file_ending|channel_names|modality)"\s*:')
_COCO_KEYS = re.compile(rb'"(annotations|categories|file_name)"\s*:')


def describes_scans(path: str) -> bool:
    """Return whether the start of a JSON file looks like a description of scans, and not like COCO's annotations."""
    with open(path, "rb") as file:
        start = file.read(_PROBED_BYTES).replace(b"\0", b"")  # which makes ASCII of the keys in UTF-16
    return bool(_OUR_KEYS.search(start)) and not _COCO_KEYS.search(start)


def _read_json(path: str) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise DatasetError(f"{path}: line {error.lineno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise DatasetError(f"{path}: it is nested too deeply") from None


def _whole(value: object) -> int | None:
    """Return a class id or a channel's number, which may be written as text, or None if the value is not one."""
    found = re.fullmatch(r"(\d{1,5})(\.0*)?", str(value).strip(), re.ASCII)
    return int(found[1]) if found and int(found[1]) < _MOST_CLASSES else None


class Description:
    """A `dataset.json`. `header` is its content, and `classes` and `modalities` are empty if it names none."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.header = header = _read_json(path)
        if not isinstance(header, dict) or not header.keys() & {"file_ending", "dataset", *LISTS.values()}:
            raise DatasetError(f'{path}: expected the Decathlon\'s key "training", or nnU-Net\'s "file_ending"')
        if not is_nifti(str(ending := header.get("file_ending", ".nii"))):
            raise DatasetError(f"{path}: its file_ending is {shown(ending)}, but only .nii and .nii.gz are read")
        self.modalities = self._modalities()
        self.classes = self._classes()
        self._root = os.path.dirname(path)
        self._finder = Finder()

    def _table(self, key: str) -> Mapping[str, Any]:
        """Return the object under a key. A list counts as one whose keys are its positions."""
        table = self.header.get(key) or {}
        if isinstance(table, list):
            return {str(position): entry for position, entry in enumerate(table)}
        if not isinstance(table, dict):
            raise DatasetError(f"{self.path}: {key}: expected an object, not {shown(table)}")
        return table

    def _modalities(self) -> tuple[str, ...]:
        key = "channel_names" if "channel_names" in self.header else "modality"
        if isinstance(self.header.get(key), str):  # MONAI's lists name the kind of scanner, and no channels
            return ()
        table = self._table(key)
        names = {_whole(number): str(name) for number, name in table.items()}
        if names.keys() != set(range(len(table))):
            raise DatasetError(f"{self.path}: {key}: expected keys that count from 0, not {shown(list(table))}")
        return tuple(names[number] for number in range(len(names)))

    def _classes(self) -> tuple[str, ...]:
        """Return a name for each id. In nnU-Net's regions, that is the name of the smallest region with the id."""
        table = self._table("labels")
        is_by_id = any(_whole(key) is not None and isinstance(name, str) for key, name in table.items())
        regions = []
        for name, given in ((name, key) for key, name in table.items()) if is_by_id else table.items():
            if not isinstance(name, str):
                raise DatasetError(f"{self.path}: labels: expected a name for {shown(given)}, not {shown(name)}")
            ids = [_whole(each) for each in (given if isinstance(given, list) else [given])]
            if None in ids:
                raise DatasetError(
                    f"{self.path}: labels: expected ids from 0 to {_MOST_CLASSES - 1} for {shown(name)}, not "
                    f"{shown(given)}"
                )
            regions.append(([each for each in ids if each is not None], name))
        names = {each: name for ids, name in sorted(regions, key=lambda region: -len(region[0])) for each in ids}
        return tuple(names.get(each, str(each)) for each in range(max(names, default=-1) + 1))

    def cases(self, split: str, report: Report) -> list[Case] | None:
        """Return a split's cases, or None if the dataset has no such split."""
        key = "dataset" if split == "train" and isinstance(self.header.get("dataset"), dict) else LISTS[split]
        if self.header.get(key):
            return list(self._listed(key, report))
        scans, masks = folders_of(self._root, split)
        if scans and not masks and split == "train":
            raise DatasetError(f"{self.path}: it has {os.path.basename(scans)} beside it, but no labelsTr")
        return cases_in(scans, masks, report, "file_ending" in self.header) if scans else None

    def _listed(self, key: str, report: Report) -> Iterator[Case]:
        table = self._table(key)
        is_labelled = key != "test" or any(isinstance(entry, dict) and entry.get("label") for entry in table.values())
        for place, entry in table.items():
            try:
                case = self._case(entry if isinstance(entry, dict) else {"image": entry}, is_labelled)
            except Refusal as refusal:
                report.note(REFUSED, refusal.oddity, f"{self.path}, {key}[{place}]", refusal.detail)
            else:
                yield case._replace(name=place) if key == "dataset" else case

    def _case(self, entry: Mapping[str, Any], is_labelled: bool) -> Case:
        given = entry.get("image", entry.get("images"))
        names = given if isinstance(given, list) and given else [given]
        if not all(isinstance(name, str) and name for name in [*names, *[entry.get("label")] * is_labelled]):
            raise Refusal('an entry without the paths "image" and "label"', shown(entry))
        scans = (len(names) == 1 and self._numbered(names[0])) or list(map(self._found, names))
        mask = self._found(entry["label"]) if is_labelled else None
        name = os.path.basename(stem_of(names[0].replace("\\", "/"))).removesuffix("_0000")
        return Case(name, scans, mask, entry.get("fold"))

    def _numbered(self, name: str) -> list[str]:
        """Return the files of each modality, if the name is only that of their case, as in nnU-Net's first version."""
        paths: list[str] = []
        if not self._find(name):
            stem = stem_of(name)
            while path := self._find(f"{stem}_{len(paths):04d}{name[len(stem) :]}"):
                paths.append(path)
        return paths

    def _find(self, name: str) -> str | None:
        path = self._finder.find(self._root, name)
        return path and os.path.normpath(path)

    def _found(self, name: str) -> str:
        if not is_nifti(name):
            raise Refusal("a file that is neither .nii nor .nii.gz", name)
        if not (path := self._find(name)):
            raise Refusal("a missing file", name)
        return path


def names_in_fold(path: str, fold: int, split: str) -> set[str]:
    """Return the cases that a `splits_final.json` lists for one split of one fold."""
    folds = _read_json(path)
    if not isinstance(folds, list) or fold >= len(folds):
        raise DatasetError(f"{path}: expected a list that has a fold {fold}")
    names = folds[fold].get(split) if isinstance(folds[fold], dict) else None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DatasetError(f'{path}: expected the names of cases under "{split}" in fold {fold}')
    return set(names)
