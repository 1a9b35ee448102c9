"""From the command's arguments to its results."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ...backends import spread, usable_cores
from ...data import Dataset
from ..drawing import Drawer
from ..sources import fitted, open_dataset, pipelines_of
from .encoders import encoded_picture
from .fingerprints import Fingerprints
from .output import Output, Tasks
from .version_2 import read_version_2
from .writers import Files, Record, Writer, stem_of, writer_for


def _check_apart(dataset: Dataset, out: Path) -> None:
    paths = list(map(dataset.path, range(len(dataset))))
    sources = {dataset.source, *dataset.searched, *map(os.path.dirname, paths), *filter(os.path.islink, paths)}
    real = out.resolve()
    holds = any(Path(own).resolve().is_relative_to(real) for own in sources)
    if holds or any(real.is_relative_to(Path(own).resolve()) for own in dataset.searched):
        raise ValueError(f"--out {out} and the dataset lie within each other; choose a folder apart from it")


def _produced(drawer: Drawer, writer: Writer, seed: int, index: int, copy: int) -> tuple[Files, Record]:
    draw = drawer.draw(index, copy, (seed, index, copy))
    stem = f"{stem_of(drawer.dataset, index)}_{copy}"
    extension, picture = encoded_picture(draw)
    labels, record = writer.labels(stem, draw, index)
    return {f"{writer.folder(draw.targets)}/{stem}.{extension}": picture, **labels}, record


def augment(given: Namespace) -> str:
    pipelines = pipelines_of(given.recipe)
    dataset = open_dataset(given.dataset, given)
    _check_apart(dataset, given.out)
    items = fitted(dataset, pipelines)
    drawer = Drawer(items, pipelines, given.mode, given.skip_bad)
    writer = writer_for(dataset, items)
    fingerprints = Fingerprints(pipelines, drawer, writer, given.seed, given.copies)
    tasks = Tasks(len(items), given.copies * len(pipelines))
    output = Output(given.out, fingerprints, tasks, given.skip_bad)
    shard, shards = given.shard
    share = [task for index in range(shard, len(items), shards) for task in tasks.of(index)]
    skipped: list[int] = []

    def work(part: range) -> None:
        for task in (left[place] for place in part):
            index, copy = divmod(task, tasks.per_item)
            inputs = fingerprints.of_item(index)  # first, so that a file that changes meanwhile is noticed next time
            try:
                files, record = _produced(drawer, writer, given.seed, index, copy)
            except (ValueError, TypeError) as error:
                if not given.skip_bad or drawer.is_readable(index):
                    path = items.path(index)
                    raise ValueError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
                progress.write(f"skipped {error}")
                skipped.append(task)
                files, record = {}, {}
            output.add(task, files, record, inputs)
            progress.update()

    with output.opened(given.overwrite, partial(read_version_2, dataset, items, pipelines, given)) as finished:
        left = [task for task in share if task not in finished]
        with tqdm(total=len(share), initial=len(share) - len(left), unit="image", disable=None) as progress:
            spread(work, len(left), usable_cores())
        return f"Wrote {len(left) - len(skipped):,} images. {output.finish(writer)}"
