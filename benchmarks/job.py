"""One training job in a process of its own: `python -m benchmarks.job LIBRARY RECIPE SAMPLES START_METHOD MODE`.

It prints what it measured as JSON. The mode is "augment", "idle" for a job that augments nothing, or "worker".
A job gives the CPU time of all its processes, and the part of that inside the library's constructors and calls.
"""

import importlib
import json
import multiprocessing
import os
import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from torch.utils.data import DataLoader, Dataset

from .long_recipes import JOBS
from .timing import resident

EPOCHS, LENGTH, WORKERS, BATCH = 3, 2000, 2, 32

# A spawned worker imports this module again, with the same arguments.
library = importlib.import_module(sys.argv[1])
warnings.simplefilter("ignore")
IMPORTED, PID = time.process_time(), os.getpid()


class Idle:
    """It gives the same arrays each time, of the size that the recipe would make."""

    def __init__(self, recipe):
        size = recipe.transforms[0][1]["size"]
        self.arrays = {"image": np.ones((*size, 3), np.float32), "mask": np.ones(size, np.uint8)}

    def __call__(self, **sample):
        return {name: self.arrays.get(name, value) for name, value in sample.items()}


class Pictures(Dataset):
    def __init__(self, samples, augment, imports):
        self.samples, self.augment, self.imports = samples, augment, imports

    def __len__(self):
        return LENGTH

    def __getitem__(self, index):
        start = time.thread_time()
        sample = self.augment(**self.samples[index % len(self.samples)])
        seconds = time.thread_time() - start
        return seconds, {name: value if name in ("image", "mask") else len(value) for name, value in sample.items()}

    def note_imports(self, _):
        with self.imports.get_lock():
            self.imports.value += IMPORTED if os.getpid() == PID else 0


class Twice(Pictures):
    """Its only item is what a new worker loses on its share of an epoch, against the same draws again, and its size."""

    def __len__(self):
        return 1

    def __getitem__(self, _):
        times = []
        for _ in range(2):
            self.augment.set_random_seed(0)
            start = time.process_time()
            for index in range(LENGTH // WORKERS):
                super().__getitem__(index)
            times.append(time.process_time() - start)
        return times[0] - times[1], resident("VmRSS")


def _spent():
    return sum(os.times()[:4])


def main(_, name, path, method, mode):
    recipe, samples = JOBS[name], pickle.loads(Path(path).read_bytes())
    context = multiprocessing.get_context(method)
    imports = context.Value("d")
    if mode == "worker":
        dataset = Twice(samples, recipe.pipeline(library), imports)
        return next(iter(DataLoader(dataset, None, num_workers=1, multiprocessing_context=context)))
    start = _spent()
    dataset = Pictures(samples, Idle(recipe) if mode == "idle" else recipe.pipeline(library), imports)
    inside = _spent() - start
    loader = DataLoader(
        dataset, BATCH, True, num_workers=WORKERS, multiprocessing_context=context, worker_init_fn=dataset.note_imports
    )
    inside += sum(seconds.sum().item() for _ in range(EPOCHS) for seconds, _ in loader)
    return _spent() - start - imports.value, inside


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
