"""The core recipes against every peer."""

import os
import sys
from functools import partial

import numpy as np

import warpfold

from .entrants import OURS, PEERS
from .recipes import CORE, GENERAL, built
from .timing import cpu_times, geometric_mean, mean_times, print_table


def _touch(sources, outputs):
    for source in sources:
        source.max()
    return [np.full_like(output, 1) for output in outputs]


def floor_calls(recipe, samples):
    """Read as many source pixels as a draw needs, and fill fresh outputs."""
    height, width = recipe.size
    places = np.arange(1, height * width + 1, dtype=np.int32).reshape(recipe.size)
    pipeline = warpfold.Compose(built(warpfold, recipe.transforms), seed=0)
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


def _entered(name, recipe, samples):
    """A peer's calls, if it has all the transforms and takes such images."""
    try:
        calls = PEERS[name](recipe, samples)
        for call in (calls or []) * 3:
            call()
    except Exception as error:
        print(f"{name} is left out: {error!r:.150}", file=sys.stderr)
        return None
    return calls


def measure(recipe, threads, rounds):
    samples = recipe.samples()
    entrants = {name: build(recipe, samples) for name, build in {**OURS, "floor": floor_calls}.items()}
    # With an empty cache, the traces of rare draws take a while to record.
    mean_times({name: entrants[name] for name in OURS}, rounds=1, warm_up=3)
    entrants.update({name: calls for name in PEERS if (calls := _entered(name, recipe, samples))})
    timer = partial(mean_times, threads=threads) if threads > 1 else cpu_times
    return timer(entrants, rounds, warm_up=0.3, patience=2)


def _report(title, recipes, names, threads=1, rounds=20):
    rows, ratios = [], []
    for name in [name.lower() for name in names] or recipes:
        times = measure(recipes[name], threads, rounds)
        best = min(times.keys() & PEERS.keys(), key=times.get)
        ratios.append([times[best] / times[layout] for layout in OURS])
        cells = {entrant: f"**{time:,.0f}**" if entrant == best else f"{time:,.0f}" for entrant, time in times.items()}
        figures = *ratios[-1], times[next(iter(OURS))] / times["floor"]
        rows.append([name, *(cells.get(e, "-") for e in ("floor", *OURS, *PEERS)), *(f"{r:.1f}x" for r in figures)])
    means = [f"**{geometric_mean(column):.1f}x**" for column in zip(*ratios)]
    rows.append(["geometric mean", *[""] * (1 + len(OURS) + len(PEERS)), *means, ""])
    ours, speed_ups = ([f"{word}, {layout}" for layout in OURS] for word in ("warpfold", "speed-up"))
    header = ["recipe", "floor", *ours, *PEERS, *speed_ups, "over the floor"]
    print_table(f"{title}, {threads} thread{'s' * (threads > 1)}: microseconds per sample", header, rows)


def report(*names):
    _report("Core recipes", CORE, names)


def report_all_cores(*names):
    _report("Core recipes", CORE, names, os.cpu_count(), rounds=10)


def report_general(*names):
    _report("Other recipes", GENERAL, names)
