"""The course of `warpfold augment`: open the dataset, draw the copies that are missing, and complete the folder."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ...backends import spread, usable_cores
from ...data import Dataset, ScanDataset
from ..drawing import Drawer
from ..sources import fitted, open_dataset, pipelines_of
from .encoders import encoded_picture
from .fingerprints import Fingerprints
from .output import Output, Tasks
from .scans import ScanDrawer, ScanWriter
from .version_2 import read_version_2
from .writers import Files, Record, Writer, stem_of, writer_for


def _check_apart(dataset: Dataset, out: Path) -> None:
    """Raise if the output folder holds any part of the dataset, or lies in a folder that the dataset searches."""
    paths = list(map(dataset.path, range(len(dataset))))
    sources = {dataset.source, *dataset.searched, *map(os.path.dirname, paths), *filter(os.path.islink, paths)}
    real = out.resolve()
    holds = any(Path(path).resolve().is_relative_to(real) for path in sources)
    if holds or any(real.is_relative_to(Path(path).resolve()) for path in dataset.searched):
        raise ValueError(f"--out {out} and the dataset lie within each other; choose a folder apart from it")


def _make_copy(drawer: Drawer, writer: Writer, seed: int, index: int, copy: int) -> tuple[Files, Record]:
    """Draw one copy of an item. Return its files, the image first, and its record for the summary."""
    if isinstance(drawer, ScanDrawer) and isinstance(writer, ScanWriter):
        return writer.files(drawer.draw_scan(index, copy, (seed, index, copy)), index, copy)
    draw = drawer.draw(index, copy, (seed, index, copy))
    stem = f"{stem_of(drawer.dataset, index)}_{copy}"
    extension, picture = encoded_picture(draw)
    labels, record = writer.labels(stem, draw, index)
    return {f"{writer.folder(draw.targets)}/{stem}.{extension}": picture, **labels}, record


def augment(args: Namespace) -> str:
    """Write this shard's copies that the output folder still lacks, and return what to print."""
    pipelines = pipelines_of(args.recipe)
    dataset = open_dataset(args.dataset, args)
    _check_apart(dataset, args.out)
    items = fitted(dataset, pipelines)
    has_scans = isinstance(dataset, ScanDataset)
    drawer = (ScanDrawer if has_scans else Drawer)(items, pipelines, args.mode, args.skip_bad)
    writer = ScanWriter(dataset, items) if has_scans else writer_for(dataset, items)
    fingerprints = Fingerprints(pipelines, drawer, writer, args.seed, args.copies)
    tasks = Tasks(len(items), args.copies * len(pipelines))
    output = Output(args.out, fingerprints, tasks, args.skip_bad)
    shard, shards = args.shard
    shard_tasks = [task for index in range(shard, len(items), shards) for task in tasks.of(index)]
    skipped: list[int] = []

    def work(part: range) -> None:
        for task in (pending[position] for position in part):
            index, copy = divmod(task, tasks.per_item)
            inputs = fingerprints.of_item(index)  # first, so that a file that changes meanwhile is noticed next time
            try:
                files, record = _make_copy(drawer, writer, args.seed, index, copy)
            except (ValueError, TypeError) as error:
                if not args.skip_bad or drawer.is_readable(index):
                    path = items.path(index)
                    raise ValueError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
                progress.write(f"skipped {error}")
                skipped.append(task)
                files = {}
                record = {}
            output.add(task, files, record, inputs)
            progress.update()

    with output.opened(args.overwrite, partial(read_version_2, dataset, items, pipelines, args)) as finished:
        pending = [task for task in shard_tasks if task not in finished]
        with tqdm(
            total=len(shard_tasks), initial=len(shard_tasks) - len(pending), unit=items.noun, disable=None
        ) as progress:
            spread(work, len(pending), usable_cores())
        return f"Wrote {len(pending) - len(skipped):,} {items.noun}s. {output.finish(writer)}"
