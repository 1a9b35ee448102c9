"""The core recipes against every peer."""

import os
from functools import partial

import numpy as np

import warpfold

from .entrants import OURS, PEERS, transforms_of
from .recipes import CORE
from .timing import cpu_times, geometric_mean, mean_times, print_table


def _touch(sources, outputs):
    for source in sources:
        source.max()
    return [np.full_like(output, 1) for output in outputs]


def floor_calls(recipe, samples):
    """Read as many source pixels as a draw needs, and fill fresh outputs."""
    height, width = recipe.size
    places = np.arange(1, height * width + 1, dtype=np.int32).reshape(recipe.size)
    pipeline = warpfold.Compose(transforms_of(warpfold, recipe.transforms), seed=0)
    calls = []
    for key, sample in enumerate(samples * 4):
        rasters = {name: sample[name] for name in ("image", "mask") if name in sample}
        # Moving a mask of places shows which part of the source the draw reads.
        seen = pipeline(image=sample["image"], mask=places, key=key)["mask"]
        rows, columns = np.divmod(seen[seen > 255] - 1, width)
        needed = (np.ptp(rows) + 1) * (np.ptp(columns) + 1)
        sources = [raster.reshape(height * width, -1)[:needed] for raster in rasters.values()]
        calls.append(partial(_touch, sources, list(pipeline(**rasters, key=key).values())))
    return calls


def measure(recipe, threads, rounds):
    samples = recipe.samples()
    entrants = {name: build(recipe, samples) for name, build in {**OURS, **PEERS, "floor": floor_calls}.items()}
    entrants = {name: calls for name, calls in entrants.items() if calls}
    return mean_times(entrants, rounds, threads=threads) if threads > 1 else cpu_times(entrants, rounds)


def report(threads=1, names=tuple(CORE), rounds=20):
    rows, ratios = [], []
    for name in names:
        times = measure(CORE[name], threads, rounds)
        best = min(times.keys() & PEERS.keys(), key=times.get)
        ratios.append([times[best] / times[layout] for layout in OURS])
        cells = {entrant: f"**{time:,.0f}**" if entrant == best else f"{time:,.0f}" for entrant, time in times.items()}
        rows.append([name, *(cells.get(e, "-") for e in ("floor", *OURS, *PEERS)), *(f"{r:.1f}x" for r in ratios[-1])])
    means = [f"**{geometric_mean(column):.1f}x**" for column in zip(*ratios)]
    rows.append(["geometric mean", *[""] * (1 + len(OURS) + len(PEERS)), *means])
    header = ["recipe", "floor", *(f"warpfold, {n}" for n in OURS), *PEERS, *(f"speed-up, {n}" for n in OURS)]
    print_table(f"Core recipes, {threads} thread{'s' * (threads > 1)}: microseconds per sample", header, rows)


def report_all_cores():
    report(os.cpu_count(), rounds=10)
