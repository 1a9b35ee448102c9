"""Batches: how they scale with cores, and what they cost the host of a GPU."""

import copy
import multiprocessing
from functools import partial

import numpy as np
import torch

import warpfold
from warpfold.backends import usable_cores

from .launches import skipped
from .recipes import CORE, built
from .timing import cpu_times, print_table, turn


def pipeline_for(recipe, **options):
    boxes = warpfold.BboxParams("pascal_voc", ["labels"], min_visibility=0.1) if recipe.boxes else None
    return warpfold.Compose(built(warpfold, recipe.transforms), boxes, seed=0, **options)


def batch_of(recipe, count):
    """Stacks of images and masks, and lists of labels."""
    samples = (recipe.samples() * count)[:count]
    columns = {name: [sample[name] for sample in samples] for name in samples[0]}
    return {name: np.array(column) if name in ("image", "mask") else column for name, column in columns.items()}


def as_tensors(batch, device):
    pictures = {"image": batch["image"].transpose(0, 3, 1, 2), **({"mask": batch["mask"]} if "mask" in batch else {})}
    return {**batch, **{name: torch.from_numpy(stack).contiguous().to(device) for name, stack in pictures.items()}}


_TURN = 0.2
"""Seconds."""


def _rate(call):
    count, seconds = turn([call], _TURN)
    return count / seconds


def _serve(connection, pipeline, batch):
    """Take a turn when asked, on a batch of its own."""
    call = partial(pipeline.batch, **copy.deepcopy(batch), threads=1)
    while connection.recv():
        connection.send(_rate(call))


def _rates(pipeline, batch, cores):
    """Batches per second: on one thread, on all, and of a process for each core."""
    one, every = (partial(pipeline.batch, **batch, threads=count) for count in (1, cores))
    turn([one, every], 2)
    context, rates = multiprocessing.get_context("fork"), []
    pipes = [context.Pipe() for _ in range(cores - 1)]
    for _, theirs in pipes:
        context.Process(target=_serve, args=(theirs, pipeline, batch), daemon=True).start()
    for _ in range(21):
        threaded = _rate(one), _rate(every)
        for ours, _ in pipes:
            ours.send(True)
        rates.append([*threaded, _rate(one) + sum(ours.recv() for ours, _ in pipes)])
    for ours, _ in pipes:
        ours.send(False)
    return np.mean(rates[1:], axis=0)


def threads(*names):
    rows, cores = [], usable_cores()
    for name in [name.lower() for name in names] or CORE:
        one, every, apart = _rates(pipeline_for(CORE[name]), batch_of(CORE[name], 32), cores)
        times = (f"{1e6 / 32 / rate:,.0f}" for rate in (one, every))
        rows.append([name, *times, *(f"{rate / one / cores:.2f}x" for rate in (every, apart))])
    header = ["recipe", "1 thread", f"{cores} threads", "per core", f"{cores} processes, per core"]
    print_table("Batches of 32: microseconds per sample", header, rows)


def host_time(*names):
    """All that the triton back end does but the launches themselves, which are a few calls for the batch."""
    rows = []
    with skipped():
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
