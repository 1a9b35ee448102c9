"""timm's DeiT recipe as a whole job: JPEG files, `ImageDataset` and `create_loader`, with and without `wf.fuse`.

A job is a process of its own: `python -m benchmarks.timm_jobs FOLDER MODE PREFETCHES`. It prints the CPU time of all
its processes after the imports, and the part of that inside the transform.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import Value
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from timm.data import ImageDataset, create_loader

import warpfold as wf

from .long_recipes import JOBS
from .timing import print_table

EPOCHS, LENGTH, WORKERS, BATCH = 3, 2000, 2, 32
DEIT = {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "re_prob": 0.25, "re_mode": "pixel"}
_posterize = ImageOps.posterize


def _posterize_to_any_bits(image, bits):
    """The recipe now and then asks for no bits, which recent releases of Pillow refuse. Earlier ones give black."""
    return _posterize(image, bits) if bits > 0 else image.point(lambda level: 0)


class Timed:
    def __init__(self, transform):
        self.transform, self.seconds = transform, Value("d")

    def __call__(self, image):
        start = time.thread_time()
        result = self.transform(image)
        with self.seconds.get_lock():
            self.seconds.value += time.thread_time() - start
        return result


def _spent():
    return sum(os.times()[:4])


def job(folder, mode, prefetches):
    """The mode is "timm", "fused", or "idle" for a job that reads and decodes its files but augments nothing."""
    ImageOps.posterize = _posterize_to_any_bits
    fuse, start = wf.fuse, _spent()
    dataset, options = ImageDataset(folder), {"device": torch.device("cpu"), "use_prefetcher": prefetches, **DEIT}
    loader = create_loader(dataset, (3, 224, 224), BATCH, True, num_workers=WORKERS, **options)
    if mode == "idle":
        result = dataset.transform(Image.new("RGB", (224, 224)))
        dataset.transform = lambda image: result
    elif mode == "fused":
        dataset.transform = fuse(dataset.transform, strict=True)
    timed = dataset.transform = Timed(dataset.transform)
    for _ in range(EPOCHS):
        for _ in loader:
            pass
    del loader  # a worker's time counts once it has ended
    return _spent() - start, timed.seconds.value


def _write_files(folder):
    folder.mkdir(parents=True)
    samples = JOBS["imagenet"].samples()
    for number in range(LENGTH):
        path = folder / f"{number}.jpg"
        if number < len(samples):
            Image.fromarray(samples[number]["image"]).save(path, quality=90)
        else:
            shutil.copy(folder / f"{number % len(samples)}.jpg", path)


def _run(root, prefetches, mode, empties=False):
    if empties:
        shutil.rmtree(root / "cache", ignore_errors=True)
    command = [sys.executable, "-m", "benchmarks.timm_jobs", root / "images", mode, str(prefetches)]
    return json.loads(subprocess.check_output(command, env={**os.environ, "WARPFOLD_CACHE": str(root / "cache")}))


def report(turns=2):
    """With timm's prefetcher, which is its default, normalising and erasing are the loader's and count as idle."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        _write_files((root := Path(name)) / "images" / "photographs")
        for prefetches in True, False:
            runs = [("idle",), ("timm",), ("fused", True), ("fused",)]
            times = [[_run(root, prefetches, *run) for run in runs] for _ in range(int(turns))]
            (idle, theirs, first, again), inside = np.mean(times, axis=0).T
            ratios = (theirs - idle) / (first - idle), (theirs - idle) / (again - idle), inside[1] / inside[3]
            seconds = (f"{total:.1f}" for total in (idle, theirs, first, again))
            rows.append([prefetches, *seconds, *(f"{ratio:.1f}x" for ratio in (*ratios, theirs / again))])
    seconds = [f"{name}, s" for name in ("idle job", "timm", "first", "again")]
    header = ["use_prefetcher", *seconds, "first", "again", "inside", "with the idle job's work"]
    print_table("timm's DeiT recipe: CPU seconds of whole jobs, and speed-ups", header, rows)


if __name__ == "__main__":
    print(json.dumps(job(sys.argv[1], sys.argv[2], sys.argv[3] == "True")))
