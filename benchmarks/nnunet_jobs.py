"""nnU-Net's recipes as whole jobs: its own dataset of Blosc2 files, its data loader, and two of its workers.

`python -m benchmarks.nnunet_jobs NAME FOLDER` runs one recipe's jobs, and prints what they measured as JSON.
A job is forked after the imports. It gives the CPU time of all its processes, and the part inside the transforms.
"""

import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from batchgenerators.dataloading.nondet_multi_threaded_augmenter import NonDetMultiThreadedAugmenter
from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor
from nnunetv2.training.dataloading.data_loader import nnUNetDataLoader
from nnunetv2.training.dataloading.nnunet_dataset import comp_blosc2_params, nnUNetDatasetBlosc2
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.training.nnUNetTrainer.variants.data_augmentation.nnUNetTrainerDA5 import nnUNetTrainerDA5
from nnunetv2.utilities.label_handling.label_handling import LabelManager

import warpfold

from .timing import print_table
from tests.support.scans import phantom

WORKERS, CASES, LABELS = 2, 2, [1, 2, 3]


@dataclass
class Job:
    trainer: type
    patch: tuple
    scan: tuple
    batch: int
    batches: int
    channels: int = 1
    options: dict = field(default_factory=dict)

    def recipe(self):
        """The trainer's transforms, and the size of the patches that they are given."""
        plans = SimpleNamespace(patch_size=self.patch)
        trainer = SimpleNamespace(configuration_manager=plans, print_to_log_file=lambda *_: None)
        angles, flat, initial, mirrors = self.trainer.configure_rotation_dummyDA_mirroring_and_inital_patch_size(
            trainer
        )
        scales = [[0.5**level] * len(self.patch) for level in range(int(np.log2(min(self.patch))) - 2)]
        return self.trainer.get_training_transforms(self.patch, angles, scales, mirrors, flat, **self.options), initial


_REGIONS = {"regions": [(1, 2, 3), (2, 3), (3,)], "use_mask_for_norm": [True] * 4}
_CASCADE = {"is_cascaded": True, "foreground_labels": LABELS}
JOBS = {
    "Default-2D": Job(nnUNetTrainer, (512, 512), (12, 512, 512), 12, 250),
    "Default-2D-small": Job(nnUNetTrainer, (256, 224), (10, 256, 216), 56, 100),
    "DA5": Job(nnUNetTrainerDA5, (128, 128, 128), (140, 170, 140), 2, 40),
    "DA5-2D": Job(nnUNetTrainerDA5, (512, 512), (12, 512, 512), 12, 60),
    "Regions": Job(nnUNetTrainer, (128, 128, 128), (140, 170, 140), 2, 20, 4, _REGIONS),
    "Cascade": Job(nnUNetTrainer, (128, 128, 128), (140, 170, 140), 2, 20, 1, _CASCADE),
}


def _write_cases(job, folder):
    """As nnU-Net's preprocessing stores them. The labels also serve as those of a cascade's first stage."""
    for case in range(CASES):
        volume, labels = phantom(job.scan, job.channels, case)
        data = (np.moveaxis(volume, -1, 0) - 60) / 50
        seg = np.where(volume[..., 0] > 0, labels, -1).astype(np.int8)[None]
        properties = {"class_locations": DefaultPreprocessor._sample_foreground_locations(seg, LABELS)}
        blocks, chunks = comp_blosc2_params(data.shape, job.patch, data.itemsize)
        seg_blocks, seg_chunks = comp_blosc2_params(seg.shape, job.patch, seg.itemsize)
        path = str(folder / "cases" / f"case{case}")
        nnUNetDatasetBlosc2.save_case(data, seg, properties, path, chunks, blocks, seg_chunks, seg_blocks)
        nnUNetDatasetBlosc2.save_seg(seg[0].clip(0), str(folder / "previous" / f"case{case}"))


class Rationed(nnUNetDataLoader):
    """nnU-Net's workers run ahead for ever. These stop at their share, so that every job makes as many batches."""

    left = 0

    def generate_train_batch(self):
        if not self.left:
            time.sleep(0.2)
            return {}
        self.left -= 1
        self.transforms.seconds = 0
        return {**super().generate_train_batch(), "seconds": self.transforms.seconds}


class Timed:
    def __init__(self, transforms):
        self.transforms = transforms
        self.seconds = 0

    def __call__(self, **sample):
        start = time.thread_time()
        result = self.transforms(**sample)
        self.seconds += time.thread_time() - start
        return result


def _run(job, folder, make, seeds, results):
    start = sum(os.times()[:4])
    recipe, initial = job.recipe()
    previous = str(folder / "previous") if job.options.get("is_cascaded") else None
    dataset = nnUNetDatasetBlosc2(str(folder / "cases"), None, previous)
    labels = LabelManager({"background": 0, **{str(label): label for label in LABELS}}, None)
    loader = Rationed(dataset, job.batch, initial, job.patch, labels, 0.33, transforms=Timed(make(recipe)))
    loader.left = job.batches // WORKERS
    batches = NonDetMultiThreadedAugmenter(loader, None, WORKERS, 6, seeds, wait_time=0.002)
    seconds = []
    while len(seconds) < loader.left * WORKERS:
        if batch := next(batches):
            seconds.append(batch["seconds"])
    batches._finish()
    results.put([sum(os.times()[:4]) - start, sum(seconds)])


def _measure(name, folder):
    job, context = JOBS[name], multiprocessing.get_context("fork")
    torch.set_num_threads(1)
    for part in ("cases", "previous"):
        (folder / part).mkdir()
    _write_cases(job, folder)
    recipe, initial = job.recipe()
    image, seg = torch.rand(job.channels, *initial), torch.zeros(1 + ("is_cascaded" in job.options), *initial).short()
    constant, numbers = recipe(image=image, segmentation=seg), itertools.count()

    def run(make):
        seeds, results = [next(numbers) for _ in range(WORKERS)], context.SimpleQueue()
        process = context.Process(target=_run, args=(job, folder, make, seeds, results))
        process.start()
        process.join()
        assert not process.exitcode
        return results.get()

    makers = {"first": warpfold.fuse, "peer": lambda recipe: recipe, "idle": lambda _: lambda **_: constant}
    return {name: run(make) for name, make in {**makers, "again": warpfold.fuse}.items()}


def report(*names):
    rows = []
    for name in names or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "benchmarks.nnunet_jobs", name, folder]
            printed = subprocess.check_output(command, env={**os.environ, "WARPFOLD_CACHE": folder})
        measured, job = json.loads(printed.splitlines()[-1]), JOBS[name]
        idle = measured["idle"][0]
        peer, first, again = (measured[run][0] - idle for run in ("peer", "first", "again"))
        inside, whole = measured["peer"][1] / measured["again"][1], (peer + idle) / (again + idle)
        seconds = [f"{taken:.1f}" for taken in (idle, peer, first, again)]
        ratios = [f"{ratio:.1f}x" if ratio > 0 else "" for ratio in (peer / first, peer / again, inside, whole)]
        rows.append([name, "x".join(map(str, job.patch)), job.batch * job.batches, *seconds, *ratios])
    seconds = [f"{run}, s" for run in ("idle job", "nnU-Net", "first", "again")]
    header = ["recipe", "patch", "samples", *seconds, "first", "again", "inside", "with loading"]
    print_table("nnU-Net's loader: CPU seconds, and speed-ups", header, rows)


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], Path(sys.argv[2]))))
