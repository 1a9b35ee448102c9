"""What a user pays: whole jobs under torch's DataLoader, a new worker's start, and long recipes once warm."""

import compileall
import json
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import albumentations
import numpy as np

import warpfold

from .entrants import same_vocabulary
from .long_recipes import JOBS, LONG, RANDOM
from .timing import cpu_times, geometric_mean, print_table, turn

PEER, OURS = "albumentations", "warpfold"
LEAST_SECONDS = 10
"""A job is repeated until the peer has spent this long augmenting, since the idle job's time varies by a second."""
NAMED = [name for name in JOBS if name not in RANDOM]


def _jobs(names, method):
    """For each recipe, its name and `run(library, mode)`. Its runs share a cache, which starts empty."""
    compileall.compile_dir(warpfold.__path__[0], quiet=1)  # as installing does
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "samples")).write_bytes(pickle.dumps(JOBS[name].samples()))
            yield name, partial(_run, name, path, method)


def _run(name, path, method, library, mode, empties=False):
    if empties:
        shutil.rmtree(path.parent / "jit", ignore_errors=True)
    command = [sys.executable, "-m", "benchmarks.job", library, name, path, method, mode]
    return json.loads(subprocess.check_output(command, env={**os.environ, "WARPFOLD_CACHE": str(path.parent)}))


def _report(method, names):
    rows, ratios = [], []
    for name, run in _jobs(names, method):
        turns = []
        while sum(peer[1] for _, peer, *_ in turns) < LEAST_SECONDS:
            peers = [run(PEER, "idle"), run(PEER, "augment")]
            turns.append([*peers, run(OURS, "idle"), run(OURS, "augment", empties=True), run(OURS, "augment")])
        totals, inside = np.mean(turns, axis=0).T
        times = totals[1] - totals[0], *(totals[3:] - totals[2])
        speed_ups = {"first": times[0] / times[1], "again": times[0] / times[2], "inside": inside[1] / inside[4]}
        seconds = {"idle job": totals[2], "Albumentations": times[0], "first": times[1], "again": times[2]}
        if method == "spawn":  # its idle job varies by as much as a warm job adds to it
            del speed_ups["again"], seconds["again"]
        ratios.append(list(speed_ups.values()))
        rows.append(
            [name, *(f"{figure:.1f}" for figure in seconds.values()), *(f"{figure:.1f}x" for figure in ratios[-1])]
        )
    rows.append(
        ["geometric mean", *[""] * len(seconds), *(f"**{geometric_mean(column):.1f}x**" for column in zip(*ratios))]
    )
    header = ["recipe", *(f"{run}, s" for run in seconds), *speed_ups]
    print_table(f"Jobs with workers by {method}: CPU seconds, and speed-ups", header, rows)


def forked(*names):
    _report("fork", [name.lower() for name in names] or JOBS)


def spawned(*names):
    _report("spawn", [name.lower() for name in names] or NAMED)


def workers(*names):
    rows = {}
    for method in ("fork", "spawn"):
        for name, run in _jobs([name.lower() for name in names] or NAMED, method):
            run(OURS, "worker")  # fills the cache
            lost, size = map(statistics.median, zip(*[run(OURS, "worker") for _ in range(3)]))
            rows.setdefault(name, [name]).extend([f"{lost * 1e3:.0f}", f"{(size - run(PEER, 'worker')[1]) / 1e6:+.0f}"])
    header = [f"{method}: {what}" for method in ("fork", "spawn") for what in ("ms lost", "MB over Albumentations")]
    print_table("A new worker, with the cache filled", ["recipe", *header], rows.values())


def steady(*names):
    rows, ratios = [], []
    for name in [name.lower() for name in names] or LONG:
        samples = LONG[name].samples()
        entrants = {
            library.__name__: same_vocabulary(library, LONG[name], samples) for library in (albumentations, warpfold)
        }
        turn(entrants[OURS], 4)
        peer, ours = cpu_times(entrants, rounds=8, seconds=0.25, warm_up=0.2).values()
        ratios.append(peer / ours)
        rows.append([name, f"{peer:,.0f}", f"{ours:,.0f}", f"{peer / ours:.1f}x"])
    rows.append(["geometric mean", "", "", f"**{geometric_mean(ratios):.1f}x**"])
    print_table("Long recipes: microseconds per sample", ["recipe", "Albumentations", "warpfold", "speed-up"], rows)
