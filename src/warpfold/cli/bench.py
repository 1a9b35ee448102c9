"""`warpfold bench`: images per second from files to batches, and the time of each stage."""

import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count, repeat

from ..backends import usable_cores
from ..data import Loader, ScanDataset
from ..data.loading.feeding import Feeder, with_decoded_image
from ..runtime.contents import layout_of
from ..runtime.moving import remaining
from ..runtime.sample import Sample
from .sources import fitted, open_dataset, pipelines_of

_WARM_UP = 200
"""How many images go untimed at the start, while most of what a pipeline needs is compiled. Scans take far
longer than that, so one batch of them is enough."""


def _rate(loader: Loader, seconds: float) -> float:
    """Return the loader's images per second."""
    batches = (len(batch["index"]) for batch in chain.from_iterable(repeat(loader)))
    warmed = 0
    while warmed < (1 if isinstance(loader.dataset, ScanDataset) else _WARM_UP):
        warmed += next(batches)
    images = 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        images += next(batches)
    return images / elapsed


def _stages(feeder: Feeder, seconds: float) -> dict[str, float]:
    """Return the seconds that an image spends in each stage on one thread, the slowest stage first."""
    spent = Counter[str]()
    end = time.perf_counter() + seconds

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        start = time.perf_counter_ns()
        yield
        spent[stage] += time.perf_counter_ns() - start

    for key in count():
        if key and time.perf_counter() > end:
            break
        if feeder.forgiving and feeder.fault_of(key % len(feeder.dataset)):
            continue
        with timed("reading"):
            item = feeder.item(key % len(feeder.dataset), key)
        with timed("decoding"):
            item = with_decoded_image(item) if len(feeder.pipelines) > 1 else item
        for pipeline in feeder.pipelines:
            with timed("reading"):
                sample = Sample(pipeline._pipeline().settings, {**item, "epoch": 0})
            with timed("drawing"):
                pipeline._pipeline().draw(key, sample)
            with timed("labels"):
                sample.objects_now()
            with timed("decoding"):
                jobs = [
                    (raster, frame, remaining(raster, frame)) for raster, frame in zip(sample.rasters, sample.frames)
                ]
            with timed("pixels"):
                for raster, frame, steps in jobs:
                    sample.move_into(raster, steps, raster.prepare(layout_of(raster, frame, frame.tensor_output))[1])
    return {stage: total / key / 1e9 for stage, total in spent.most_common()}


def bench(args: Namespace) -> str:
    pipelines = pipelines_of(args.recipe)
    threads = args.threads or usable_cores()
    items = fitted(open_dataset(args.dataset, args), pipelines)
    errors = "skip" if args.skip_bad else "raise"
    if not len(items):
        raise ValueError(f"{args.dataset}: nothing in it can be read")
    rate = _rate(Loader(items, pipelines, args.batch_size, threads=threads, errors=errors), args.seconds)
    stages = _stages(Feeder(items, pipelines, forgiving=args.skip_bad), args.seconds / 2)
    lines = [
        f"  {name:<9}{seconds * 1e3:8.2f} ms {seconds / sum(stages.values()):5.0%}" for name, seconds in stages.items()
    ]
    speed = f"{rate:,.{int(rate < 100)}f} {items.noun}s per second on {threads} threads"
    return "\n".join([speed, f"Each {items.noun}, on one thread:", *lines])
