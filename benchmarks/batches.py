"""Batches: how they scale with cores, and what they cost the host of a GPU."""

from collections import defaultdict
from functools import partial
from unittest import mock

import numpy as np
import torch

import warpfold
from warpfold.backends import spread, usable_cores
from warpfold.backends.triton import launch

from .recipes import CORE, built
from .timing import cpu_times, mean_times, print_table


def pipeline_for(recipe, **options):
    boxes = warpfold.BboxParams("pascal_voc", ["labels"], min_visibility=0.1) if recipe.boxes else None
    return warpfold.Compose(built(warpfold, recipe.transforms), boxes, seed=0, **options)


def batch_of(recipe, count):
    """Stacks of images and masks, and lists of labels."""
    samples = (recipe.samples() * count)[:count]
    columns = {name: [sample[name] for sample in samples] for name in samples[0]}
    return {name: np.array(own) if name in ("image", "mask") else own for name, own in columns.items()}


def as_tensors(batch, device):
    pictures = {"image": batch["image"].transpose(0, 3, 1, 2), **({"mask": batch["mask"]} if "mask" in batch else {})}
    return {**batch, **{name: torch.from_numpy(own).contiguous().to(device) for name, own in pictures.items()}}


def _read_and_fill(sources, results, threads):
    """How memory itself scales. Each thread makes two calls, which release the GIL."""

    def work(part):
        np.array_split(sources, threads)[part.start].max()
        np.array_split(results, threads)[part.start].fill(0)

    spread(work, threads, threads)


def threads(*names):
    rows, cores = [], usable_cores()
    for name in [name.lower() for name in names] or CORE:
        pipeline, batch = pipeline_for(CORE[name]), batch_of(CORE[name], 32)
        entrants = {count: [partial(pipeline.batch, **batch, threads=count)] for count in (1, cores)}
        sizes = batch["image"][0].nbytes, pipeline.batch(**batch)["image"][0].nbytes
        sources, results = (np.ones((32, size), np.uint8) for size in sizes)
        entrants.update({-count: [partial(_read_and_fill, sources, results, count)] for count in (1, cores)})
        one, every, *floors = (time / 32 for time in mean_times(entrants, rounds=20, seconds=0.1).values())
        shares = one / every / cores, floors[0] / floors[1] / cores
        rows.append([name, f"{one:,.0f}", f"{every:,.0f}", *(f"{share:.2f}x" for share in shares)])
    header = ["recipe", "1 thread", f"{cores} threads", "per core", "reading and filling, per core"]
    print_table("Batches of 32: microseconds per sample", header, rows)


def host_time(*names):
    """All that the triton back end does but the launch itself, which is one call for the batch."""
    idle, rows = defaultdict(lambda: lambda *args, **kwargs: None), []
    with mock.patch.multiple(launch, kernel_for=lambda operations: idle, INTERPRETED=True):
        for name in [name.lower() for name in names] or CORE:
            recipe, batch = CORE[name], batch_of(CORE[name], 256)
            entrants = {
                "host": [partial(pipeline_for(recipe, backend="triton").batch, **as_tensors(batch, "cpu"))],
                "cpu": [partial(pipeline_for(recipe).batch, **batch, threads=1)],
            }
            host, cpu = (time / 256 for time in cpu_times(entrants, rounds=8).values())
            rows.append([name, f"{host:.1f}", f"{cpu:,.0f}", f"{host / cpu:.2f}"])
    header = ["recipe", "a GPU's host", "the cpu back end", "share"]
    print_table("Batches of 256: microseconds per sample", header, rows)
