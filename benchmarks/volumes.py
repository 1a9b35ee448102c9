"""The recipes of nnU-Net, MONAI and TorchIO on one thread, and patches from large scans."""

import copy
import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import warpfold as wf

from . import volume_recipes as recipes
from .memory import peak_bytes
from .timing import mean_times, print_table

DRAWS = {64: 200, 128: 40}
"""By side. A rare draw can cost many times a common one, so each entrant makes at least this many."""
WARM_UP, SECONDS = 5, 20
"""The least time for our first draws, which compile and are not counted, and for the turns of all entrants."""


def _turns(least, seconds):
    end = time.perf_counter() + seconds
    return itertools.takewhile(lambda turn: turn <= least or time.perf_counter() < end, itertools.count(1))


def mean_of_draws(entrants, side):
    """Milliseconds. `entrants` are functions that return a call, so that copying its input is not timed."""
    for name, prepare in entrants.items():
        for _ in _turns(200, WARM_UP) if name == "warpfold" else range(1):  # a rare transform compiles when it fires
            prepare()()
    times = {name: [] for name in entrants}
    for _ in _turns(DRAWS[side], SECONDS):
        for name, prepare in entrants.items():
            call, start = prepare(), time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return [np.mean(taken) * 1e3 for taken in times.values()]


def _on_a_copy(pipeline, sample, by_name):
    """Some peers write to their input."""
    copied = copy.deepcopy(sample)
    return partial(pipeline, **copied) if by_name else partial(pipeline, copied)


def megabytes(prepare):
    return f"{max(peak_bytes(prepare(), 1) for _ in range(8)) / 1e6:.0f}"


def report(*names):
    torch.set_num_threads(1)
    cases = {
        "nnU-Net": (recipes.nnunet, recipes.nnunet_sample),
        "nnU-Net, in plane": (partial(recipes.nnunet, flat=True), partial(recipes.nnunet_sample, flat=True)),
        "MONAI": (recipes.btcv, recipes.ct),
        "MONAI, lazy": (partial(recipes.btcv, lazy=True), recipes.ct),
        "TorchIO": (recipes.tutorial, recipes.mri),
    }
    rows = []
    for (name, (recipe, sample)), side in itertools.product(cases.items(), DRAWS):
        if names and name.split(",")[0].lower() not in map(str.lower, names):
            continue
        pipelines = {"warpfold": wf.fuse(recipe(side), strict=True, seed=0), "native": recipe(side)}
        entrants = {
            who: partial(_on_a_copy, pipeline, sample(side), "nnU" in name) for who, pipeline in pipelines.items()
        }
        ours, theirs = mean_of_draws(entrants, side)
        rows.append([name, f"{side}³", f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x"])
        rows[-1] += map(megabytes, entrants.values())
    header = ["recipe", "patch", "warpfold, ms", "native, ms", "speed-up", "warpfold, MB", "native, MB"]
    print_table("Recipes for volumes, fused", header, rows)


def patches():
    warp = wf.Affine3D(scale=(0.8, 1.2), rotate=(-30, 30), p=1)
    calls = {}
    with tempfile.TemporaryDirectory() as folder:
        for side in (256, 512):
            scan = {}
            for name, dtype in (("volume", np.int16), ("mask3d", np.uint8)):
                path = Path(folder, f"{name}{side}.npy")
                np.save(path, np.random.default_rng(0).integers(0, 3, (side,) * 3, dtype))
                scan[name] = np.load(path, mmap_mode="r")
            scan["locations"] = wf.foreground_locations(scan["mask3d"])
            for share in (0, 1):
                patch = wf.RandomPatch3D((128,) * 3, foreground=share, margin=32)
                calls[share, side] = [partial(wf.Compose([patch, warp, wf.CenterCrop3D((128,) * 3)]), **scan)]
        times = mean_times(calls, seconds=0.2)
    rows = [
        [name, *(f"{times[share, side] / 1e3:.1f}" for side in (256, 512))]
        for share, name in enumerate(("anywhere", "at given locations"))
    ]
    print_table(
        "A rotated 128³ patch and its labels from memory maps: milliseconds", ["patch", "of 256³", "of 512³"], rows
    )
