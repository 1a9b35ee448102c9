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
from ...transforms.container_base import leaves
from .journal import FOLDER, SUMMARY, files_in, json_lines
from .writers import stem_of

_RESULT = re.compile(r"(?P<stem>(?P<item>\d{6,})_.*)_\d+\.(jpg|png|tif|txt)")
_PARTIAL = re.compile(r"\.[0-9a-f]{16}\.part")


class Version2(NamedTuple):
    """What the journals of version 2 in an output folder tell."""

    journals: list[Path]
    files: dict[str, int]
    """The item of each file, by its path in the output folder."""
    is_same_command: bool


def _run_name(dataset: Dataset, pipelines: list[Compose], args: Namespace) -> str:
    """Return the name that version 2 gave the journals of this command."""
    pipelines = copy.deepcopy(pipelines)
    for pipeline in pipelines:
        for leaf in leaves(pipeline):
            if isinstance(leaf, Normalize | ToFloat | ToTensorV2):
                leaf.p = 0
    recipe = list(map(to_dict, pipelines))
    settings = [recipe, args.seed, args.copies, args.mode or "rgb", dataset.classes, dataset.targets]
    digest = hashlib.sha256(json.dumps(settings, default=repr).encode())
    for path in map(dataset.path, range(len(dataset))):
        size = os.path.getsize(path) if os.path.exists(path) else ""
        digest.update(os.fsencode(f"{os.path.basename(path)}\0{size}\0"))
    if table := getattr(dataset, "table", None):
        for column in (table.images, table.labels, table.corners):
            digest.update(column)
    return digest.hexdigest()[:16]


def _files(out: Path, journals: list[Path], dataset: Dataset) -> dict[str, int]:
    """Return the item of each file that version 2 wrote, by its path in the output folder.

    Besides the files that the journals list, a kill may have left partial files, and whole ones that have no line yet.
    """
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


def read_version_2(dataset: Dataset, items: Dataset, pipelines: list[Compose], args: Namespace) -> Version2:
    if not (journals := sorted((args.out / FOLDER).glob("*.jsonl"))):
        return Version2([], {}, True)
    name = _run_name(dataset, pipelines, args)
    return Version2(journals, _files(args.out, journals, items), all(path.name.startswith(name) for path in journals))
