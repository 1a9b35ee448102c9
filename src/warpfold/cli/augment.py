"""`warpfold augment`."""

import hashlib
import json
import os
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..backends import spread, usable_cores
from ..compose import Compose
from ..data import Dataset, MaskFolders
from ..data.feeding import Feeder
from ..interop import to_dict
from ..targets.files import image_info
from ..transforms.colour import Normalize, ToFloat, ToTensorV2
from ..transforms.containers import leaves
from .journal import Journal
from .sources import fitted, open_dataset, pipelines_of
from .writers import encoded, lossless_extension, writer_for


def for_files(pipelines: list[Compose]) -> list[Compose]:
    """A file holds a picture, not a network's input."""
    for leaf in (leaf for pipeline in pipelines for leaf in leaves(pipeline)):
        if isinstance(leaf, Normalize | ToFloat | ToTensorV2):
            leaf.p = 0
    return pipelines


def _check_apart(dataset: Dataset, out: Path) -> None:
    folders = {os.path.dirname(dataset.path(index)) for index in range(len(dataset))}
    holds = any(
        Path(own).resolve().is_relative_to(out.resolve()) for own in (dataset.source, *dataset.searched, *folders)
    )
    if holds or any(out.resolve().is_relative_to(Path(own).resolve()) for own in dataset.searched):
        raise ValueError(f"--out {out} and the dataset lie within each other; choose a folder apart from it")


def _named_and_sized(paths: Iterable[str]) -> Iterator[bytes]:
    for path in paths:
        yield os.fsencode(f"{os.path.basename(path)}\0{os.path.getsize(path) if os.path.exists(path) else ''}\0")


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def _fingerprints(dataset: Dataset, pipelines: list[Compose], given: Namespace) -> tuple[str, str]:
    """Of the settings, the images' names and sizes, and the boxes; and of the other labels."""
    settings = [list(map(to_dict, pipelines)), given.seed, given.copies, dataset.mode, dataset.classes, dataset.targets]
    places, details = range(len(dataset)), list[Any]()
    run = [json.dumps(settings, default=repr).encode(), *_named_and_sized(map(dataset.path, places))]
    if table := getattr(dataset, "table", None):
        run += table.images, table.labels, table.corners
        details += table.crowds, table.rings.values, table.joints.values, table.runs.values
    if isinstance(dataset, MaskFolders):
        details += _named_and_sized(map(dataset.mask_path, places))
    return _digest(run), _digest(details)


def augment(given: Namespace) -> str:
    pipelines, dataset = for_files(pipelines_of(given.recipe)), open_dataset(given.dataset, given)
    feeder = Feeder(items := fitted(dataset, pipelines), pipelines, reduced=False, forgiving=given.skip_bad)
    _check_apart(dataset, given.out)
    (shard, shards), each, writer = given.shard, given.copies * len(pipelines), writer_for(dataset)
    journal = Journal(given.out, *_fingerprints(dataset, pipelines, given), shard, given.overwrite)
    done = set(journal.finished())
    mine = [task for index in range(shard, len(items), shards) for task in range(index * each, (index + 1) * each)]
    left = [task for task in mine if task not in done]

    def produced(index: int, copy: int) -> tuple[dict[str, bytes], dict[str, Any]]:
        key, path = (given.seed, index, copy), items.path(index)
        result = feeder.pipelines[copy % len(pipelines)](**feeder.item(index, key), key=key, epoch=0)
        image, name = result["image"], re.sub(r"[^\w-]+", "_", Path(path).stem)[:50]
        is_jpeg = image_info(path).format == "JPEG" and image.dtype == np.uint8
        stem, extension = f"{index:06d}_{name}_{copy}", "jpg" if is_jpeg else lossless_extension(image)
        files, record = writer.labels(stem, result, getattr(items, "_images", range(len(items)))[index])
        return {f"{writer.folder(result)}/{stem}.{extension}": encoded(image, extension), **files}, record

    def work(part: range) -> None:
        for task in (left[place] for place in part):
            try:
                files, record = produced(*divmod(task, each))
            except (ValueError, TypeError) as error:
                if not (given.skip_bad and feeder.fault_of(task // each)):
                    raise ValueError(
                        f"{items.path(task // each)}: {str(error).removeprefix(items.path(task // each) + ': ')}"
                    ) from error
                progress.write(f"skipped {error}")
            else:
                journal.finish(task, files, record)
            progress.update()

    with tqdm(total=len(mine), initial=len(mine) - len(left), unit="image", disable=None) as progress:
        spread(work, len(left), usable_cores())
    summarised = -1
    while len(records := journal.finished()) != summarised:  # another shard may finish meanwhile
        journal.write(writer.summary(records.values()))
        summarised = len(records)
    return f"Wrote {len(records.keys() & set(left)):,} images. {given.out} has {summarised:,} of {len(items) * each:,}"
