"""Output folders whose journals have version 2.

Those journals don't say which pixels and labels their results came from, so no result is kept. They only tell which
files are ours, and whether the command is the one that made them, which may then replace them without --overwrite.
"""

import copy
import hashlib
import json
import os
import re
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from ...compose import Compose
from ...data import Dataset
from ...interop import to_dict
from ...transforms.colour import Normalize, ToFloat, ToTensorV2
from ...transforms.containers import leaves
from .journal import FOLDER, SUMMARY, files_in, json_lines
from .writers import stem_of

_RESULT = re.compile(r"(?P<stem>(?P<item>\d{6,})_.*)_\d+\.(jpg|png|tif|txt)")
_PARTIAL = re.compile(r"\.[0-9a-f]{16}\.part")


class Version2(NamedTuple):
    journals: list[Path]
    files: dict[str, int]
    """The item of each, by its path in the output folder."""
    is_same_command: bool


def _run_name(dataset: Dataset, pipelines: list[Compose], given: Namespace) -> str:
    """What version 2 called the journals of this command."""
    pipelines = copy.deepcopy(pipelines)
    for pipeline in pipelines:
        for leaf in leaves(pipeline):
            if isinstance(leaf, Normalize | ToFloat | ToTensorV2):
                leaf.p = 0
    recipe = list(map(to_dict, pipelines))
    settings = [recipe, given.seed, given.copies, given.mode or "rgb", dataset.classes, dataset.targets]
    digest = hashlib.sha256(json.dumps(settings, default=repr).encode())
    for path in map(dataset.path, range(len(dataset))):
        size = os.path.getsize(path) if os.path.exists(path) else ""
        digest.update(os.fsencode(f"{os.path.basename(path)}\0{size}\0"))
    if table := getattr(dataset, "table", None):
        for column in (table.images, table.labels, table.corners):
            digest.update(column)
    return digest.hexdigest()[:16]


def _files(out: Path, journals: list[Path], dataset: Dataset) -> dict[str, int]:
    """Besides those that the journals list, a kill left partial files, and whole ones that have no line yet."""
    records = [line for path in journals for line in json_lines(path) if line.get("version") == 2]
    listed = [name for record in records for name in record["files"]]
    stems = {stem_of(dataset, index) for index in range(len(dataset))}
    stems.update(os.path.basename(name).rpartition("_")[0] for name in listed)
    files = {}
    for name in files_in(out):
        result = _RESULT.fullmatch(os.path.basename(name))
        if result and result["stem"] in stems:
            files[name] = int(result["item"])
        elif _PARTIAL.fullmatch(os.path.basename(name)):
            files[name] = SUMMARY
    if any("objects" in record for record in records):
        files["annotations.json"] = SUMMARY
    if any(name.startswith("labels/train/") for name in listed):
        files["data.yaml"] = SUMMARY
    return files


def read_version_2(dataset: Dataset, items: Dataset, pipelines: list[Compose], given: Namespace) -> Version2:
    if not (journals := sorted((given.out / FOLDER).glob("*.jsonl"))):
        return Version2([], {}, True)
    name = _run_name(dataset, pipelines, given)
    return Version2(journals, _files(given.out, journals, items), all(own.name.startswith(name) for own in journals))
