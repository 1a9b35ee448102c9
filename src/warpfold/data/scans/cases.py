"""Finding the files of each *case*, which is one subject's scans and their label map."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..disk import MASK_SUFFIXES, entries, files_under, folded, is_image
from ..report import REFUSED, SKIPPED, DatasetError, Report

_EXTENSION = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_NUMBERED = re.compile(r"(.+)_(\d{4})")
"""nnU-Net's name for one modality of a case."""
_PARTS = {
    "train": (("imagestr", "images"), ("labelstr", "labels", "masks")),
    "val": (("imagesva", "imagesval"), ("labelsva", "labelsval")),
    "test": (("imagests",), ("labelsts",)),
}
"""For each split, the folded names that its folders of scans and of label maps may have."""
_MOST_PROBED = 200
FOLDS = 5


class Case(NamedTuple):
    name: str
    scans: list[str]
    mask: str | None = None
    fold: object = None
    """The fold in which its entry in a list says that it validates."""


def is_nifti(path: str) -> bool:
    return bool(_EXTENSION.search(path))


def stem_of(path: str) -> str:
    return _EXTENSION.sub("", path)


def holds_scans(folder: str) -> bool:
    """Return whether a scan comes before any picture among the first files in or under a folder."""
    paths = islice(files_under(folder), _MOST_PROBED)
    return is_nifti(next((path for path in paths if is_nifti(path) or is_image(path)), ""))


def folders_of(root: str, split: str) -> tuple[str | None, str | None]:
    """Return a split's folder of scans and its folder of label maps within the root, each None if there is none."""
    found = {folded(entry.name): entry.path for entry in entries(root) if entry.is_dir()}
    scans, masks = (next((found[name] for name in names if name in found), None) for names in _PARTS[split])
    return scans, masks


def _by_name(folder: str, report: Report) -> dict[str, list[str]]:
    """Group the scans at any depth by their folded relative path without the extension."""
    names: dict[str, list[str]] = {}
    for path in files_under(folder):
        if is_nifti(path):
            names.setdefault(folded(stem_of(os.path.relpath(path, folder))), []).append(path)
        elif not path.lower().endswith(".json"):  # converters from DICOM put one beside each scan
            report.note(SKIPPED, "a file that is neither .nii nor .nii.gz", path)
    return names


def _by_case(names: Iterable[str]) -> dict[str, list[str]]:
    """Group the names of files by what comes before their modality's number."""
    cases: dict[str, list[str]] = {}
    for name in sorted(names):
        cases.setdefault(found[1] if (found := _NUMBERED.fullmatch(name)) else name, []).append(name)
    return cases


def _matches(names: Iterable[str], masks: Iterable[str]) -> tuple[int, str]:
    """Return how many of the names have a mask under the suffix that suits most, and that suffix."""
    known = set(masks)
    counts = [(sum(name + suffix in known for name in names), suffix) for suffix in MASK_SUFFIXES]
    return max(counts, key=lambda count: count[0])


def _numbers_modalities(scans: Iterable[str], masks: Iterable[str] | None) -> bool:
    """Return whether four digits at the end of a name count a case's modalities, and not the cases."""
    cases = _by_case(scans)
    if masks is not None:
        return _matches(cases, masks)[0] > _matches(scans, masks)[0]
    return len(cases) > 1 and all(names[0].endswith("_0000") for names in cases.values())


def cases_in(folder: str, masks_folder: str | None, report: Report, is_numbered: bool = False) -> list[Case]:
    """Match the scans in a folder with the label maps in another. `is_numbered` says that each modality has a file."""
    scans = _by_name(folder, report)
    masks = _by_name(masks_folder, report) if masks_folder else None
    if masks is None and (stray := next((name for name in scans if name.endswith(MASK_SUFFIXES[1:])), None)):
        raise DatasetError(f"{scans[stray][0]}: it is named as a label map; the scans and the masks need a folder each")
    is_numbered = is_numbered or _numbers_modalities(scans, masks)
    grouped = _by_case(scans) if is_numbered else {name: [name] for name in scans}
    suffix = _matches(grouped, masks or ())[1]
    cases = []
    for name, names in grouped.items():
        paths = [path for each in names for path in scans[each]]
        matches = masks.pop(name + suffix, []) if masks else []
        lacking = [number for number, each in enumerate(names) if not each.endswith(f"_{number:04d}")]
        if len(paths) > len(names) or len(matches) > 1:
            report.note(REFUSED, "files that differ only in extension or case", " and ".join(paths + matches))
        elif is_numbered and lacking:
            report.note(REFUSED, "a scan that lacks a modality", paths[0], f"no file ends in _{lacking[0]:04d}")
        elif masks is not None and not matches:
            report.note(REFUSED, "a scan without a label map", paths[0])
        else:
            stem = stem_of(os.path.relpath(paths[0], folder))
            cases.append(Case(stem[: -len("_0000")] if is_numbered else stem, paths, next(iter(matches), None)))
    for paths in (masks or {}).values():
        report.note(SKIPPED, "a label map without a scan", paths[0])
    return cases


def validation_names(names: Sequence[str], fold: int) -> set[str]:
    """Return the cases that validate in one of the five folds that nnU-Net makes by default."""
    order = np.random.RandomState(12345).permutation(len(names))
    ranked = sorted(names)
    return {ranked[place] for place in np.array_split(order, FOLDS)[fold]}
