"""Where the time goes, by Linux's `perf`, which is told the stages' addresses."""

import itertools
import os
import subprocess
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from torchvision.transforms import v2

import warpfold as wf
from warpfold.backends import usable_cores
from warpfold.jit.llvm.target import Linker

from . import volume_recipes
from .batches import batch_of, pipeline_for
from .entrants import OURS
from .loading import BATCH, dataset_of
from .long_recipes import LONG
from .recipes import CORE, photographs
from .timing import print_table, turn

PARTS = {
    "labels": "carry_ move_ outline warp_tile bend_po hide_points subtract_holes",
    "sampling": "warp _warp resize tabulate _tabulate _gather pick vote list_rows blend_ resample regroup bend",
    "colour": "colour recolour translate classify apply_ramp accumulate count_ sum_ raise_bins make_table clear_cells",
    "filters": "combine fetch extend slide_ list_ fold_axis sort_columns merge_columns bisect _grey _coloured",
    "borders": "paint",
    "copying": "load store copy prefetch",
    "traces": "interpret _draw run_",
}
"""How the names of their stages begin."""
LIBRARIES = {"decoding": "_jpeg", "system": "[kernel"}
HERTZ, WARM_UP, SECONDS = 2000, 3, 3


def _part_of(line):
    stages = (part for part, words in PARTS.items() if any(f"stage:{word}" in line for word in words.split()))
    return next(stages, None) or next((part for part, word in LIBRARIES.items() if word in line), "the rest")


def _busy(calls):
    """How many cores are at work. It is measured apart, since `perf` can take one for itself."""
    used = time.process_time()
    elapsed = turn(calls, SECONDS)[1]
    return (time.process_time() - used) / elapsed


def _shares(calls, threads, stages):
    """Of the threads' time, for each part."""
    starts, names = sorted(stages), Path(f"/tmp/perf-{os.getpid()}.map")
    sizes = [min(end - start, 1 << 15) for start, end in zip(starts, [*starts[1:], 1 << 64])]
    names.write_text("".join(f"{start:x} {size:x} stage:{stages[start]}\n" for start, size in zip(starts, sizes)))
    with tempfile.NamedTemporaryFile() as data:
        record = ["perf", "record", "-q", "-e", "cpu-clock", "-F", str(HERTZ), "-o", data.name, "-p", str(os.getpid())]
        with subprocess.Popen([*record, "sleep", str(SECONDS)]) as recording:
            while recording.poll() is None:
                turn(calls, 0.05)
        lines = subprocess.check_output(["perf", "script", "-i", data.name, "-F", "ip,sym,dso"], text=True).splitlines()
    names.unlink()
    busy = _busy(calls) / threads if threads > 1 else 1
    shares = {part: count / len(lines) * busy for part, count in Counter(map(_part_of, lines)).items()}
    return {**shares, "waiting": 1 - busy}


def _cases(folder):
    """Names, calls and their threads."""
    for name, recipe in {**CORE, **LONG}.items():
        yield name, OURS["channels last"](recipe, recipe.samples()), 1
    shrink, cores = wf.Compose([wf.Resize(56, 56)], antialias=True), usable_cores()
    yield "antialiasing", [partial(shrink, image=photo) for photo in photographs(224, 224)], 1
    floats = torch.from_numpy(photographs(256, 256)[0]).permute(2, 0, 1).contiguous()[None] / 255
    yield "a lone flip", [partial(wf.fuse(v2.Compose([v2.RandomHorizontalFlip(1)])), floats)], 1
    for name in ("imagenet", "geom5"):
        yield f"{name}, threads", [partial(pipeline_for(CORE[name]).batch, **batch_of(CORE[name], 32))], cores
    for side in (64, 128):
        fused = wf.fuse(volume_recipes.nnunet(side, flat=True), strict=True, seed=0)
        yield f"nnU-Net in plane, {side}³", [partial(fused, **volume_recipes.nnunet_sample(side, flat=True))], 1
    loader = wf.Loader(dataset_of(folder, (480, 640))(), wf.recipes.yolo(), BATCH)
    yield "YOLO loading", [partial(next, itertools.chain.from_iterable(itertools.repeat(loader)))], cores


def report(*names):
    """It must run first, since a stage that was loaded earlier has no name."""
    stages, load, rows = {}, Linker.load, []
    columns = [*PARTS, *LIBRARIES, "the rest", "waiting"]

    def noting(linker, code, name):
        stages[address := load(linker, code, name)] = name
        return address

    with mock.patch.object(Linker, "load", noting), tempfile.TemporaryDirectory() as folder:
        for name, calls, threads in _cases(folder):
            if names and name.lower() not in map(str.lower, names):
                continue
            turn(calls, 0)
            turn(calls, WARM_UP)
            shares = _shares(calls, threads, stages)
            rows.append([name, *(f"{shares[part]:.0%}" if shares.get(part, 0) > 0.005 else "" for part in columns)])
    print_table("Where the time goes", ["case", *columns], rows)
