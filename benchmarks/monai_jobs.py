"""MONAI's tutorials as whole jobs: `CacheDataset` under MONAI's `DataLoader`, each job in a process of its own.

The mode of a job is "monai", "warpfold", or "idle" for one whose items are ready, and so cost only their collation and
transfer.
"""

import multiprocessing
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import torch
from monai import data
from monai import transforms as t
from PIL import Image

import warpfold as wf

from .timing import geometric_mean, print_table

BOTH = ["image", "label"]
WORKERS, EPOCHS = 2, 3


def _scaled(sides, scale):
    return tuple(round(side * scale) for side in sides)


def _body(shape):
    """A textured ellipsoid with values up to 1, and three organs that fill about a hundredth of the volume."""
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in shape), indexing="ij", sparse=True)
    labels = np.zeros(shape, np.uint8)
    for label, at in enumerate((-0.3, 0.0, 0.3), 1):
        labels[(x - at) ** 2 + (y + at) ** 2 + z**2 < 0.19**2] = label
    texture = np.random.default_rng(0).random(shape, np.float32)
    return (0.4 + 0.1 * labels + 0.3 * texture) * (x**2 + y**2 + (z / 2) ** 2 < 0.9), labels


def _scans(folder, image, labels, spacing):
    paths = {key: str(Path(folder, f"{key}.nii")) for key in BOTH}
    for path, voxels in zip(paths.values(), (image, labels)):
        nibabel.save(nibabel.Nifti1Image(voxels, np.diag([*spacing, 1])), path)
    return [paths] * 2


def ct_files(folder, scale):
    body, labels = _body(_scaled((512, 512, 60), scale))
    return _scans(folder, np.where(body > 0, body * 400 - 200, -1000).astype(np.int16), labels, (-0.8, -0.8, 5))


def mri_files(folder, scale):
    body, labels = _body(_scaled((240, 240, 155), scale))
    return _scans(folder, np.stack([body * np.float32(gain) for gain in (500, 700, 900, 400)], -1), labels, (1, 1, 1))


def picture_files(folder, scale):
    path = str(Path(folder, "slice.jpeg"))
    Image.fromarray((_body((64, 64, 3))[0][..., 1] * 255).astype(np.uint8)).save(path)
    return [path] * 60


def _loading():
    return [t.LoadImaged(BOTH), t.EnsureChannelFirstd(BOTH)]


def _respacing(pixdim):
    return [t.Orientationd(BOTH, "RAS"), t.Spacingd(BOTH, pixdim, mode=("bilinear", "nearest"))]


def _ct_patches(scale, low, high):
    window = t.ScaleIntensityRanged("image", low, high, 0.0, 1.0, clip=True)
    patches = t.RandCropByPosNegLabeld(BOTH, "label", _scaled((96,) * 3, scale), num_samples=4, image_key="image")
    return [
        *_loading(),
        window,
        t.CropForegroundd(BOTH, "image", allow_smaller=True),
        *_respacing((1.5, 1.5, 2)),
        patches,
    ]


def spleen(scale):
    return t.Compose(_ct_patches(scale, -57, 164))


def spleen_with_affine(scale):
    ranges = {"rotate_range": (0, 0, np.pi / 15), "scale_range": (0.1, 0.1, 0.1)}
    affine = t.RandAffined(BOTH, _scaled((96,) * 3, scale), 1.0, mode=("bilinear", "nearest"), **ranges)
    return t.Compose([*_ct_patches(scale, -57, 164), affine])


def btcv(scale):
    turns = [*(t.RandFlipd(BOTH, 0.1, axis) for axis in range(3)), t.RandRotate90d(BOTH, 0.1)]
    return t.Compose([*_ct_patches(scale, -175, 250), *turns, t.RandShiftIntensityd("image", 0.1, prob=0.5)])


def brats(scale):
    steps = [
        t.LoadImaged(BOTH),
        t.EnsureChannelFirstd("image"),
        t.EnsureTyped(BOTH),
        t.ConvertToMultiChannelBasedOnBratsClassesd("label"),
        *_respacing((1, 1, 1)),
        t.RandSpatialCropd(BOTH, _scaled((224, 224, 144), scale)),
        *(t.RandFlipd(BOTH, 0.5, axis) for axis in range(3)),
        t.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
        t.RandScaleIntensityd("image", 0.1, prob=1.0),
        t.RandShiftIntensityd("image", 0.1, prob=1.0),
    ]
    return t.Compose(steps)


def dynunet(scale):
    """MONAI's own transforms take the place of the tutorial's class for preprocessing."""
    size, sigmas = _scaled((160, 192, 64), scale), [(0.5, 1.15)] * 3
    steps = [
        *_loading(),
        *_respacing((1.6, 1.6, 2.5)),
        t.NormalizeIntensityd("image", 99.3, 39.5),
        t.SpatialPadd(BOTH, size),
        t.RandCropByPosNegLabeld(BOTH, "label", size, image_key="image"),
        t.RandZoomd(BOTH, 0.15, 0.9, 1.2, ("trilinear", "nearest"), align_corners=(True, None)),
        t.RandGaussianNoised("image", 0.15, std=0.01),
        t.RandGaussianSmoothd("image", *sigmas, prob=0.15),
        t.RandScaleIntensityd("image", 0.3, prob=0.15),
        *(t.RandFlipd(BOTH, 0.5, axis) for axis in range(3)),
        t.CastToTyped(BOTH, (np.float32, np.uint8)),
        t.EnsureTyped(BOTH),
    ]
    return t.Compose(steps)


def mednist(scale):
    loading = [t.LoadImage(image_only=True), t.EnsureChannelFirst(), t.ScaleIntensity()]
    return t.Compose([*loading, t.RandRotate(np.pi / 12, prob=0.5), t.RandFlip(0.5, 0), t.RandZoom(0.5, 0.9, 1.1)])


class Job(NamedTuple):
    """The files and the pipeline take a scale, which is 1 for the tutorial's own sizes."""

    files: Callable
    pipeline: Callable
    batch: int
    length: int
    """The items of an epoch, which visits the cached ones in turn."""


JOBS = {
    "spleen": Job(ct_files, spleen, 2, 8),
    "spleen with RandAffine": Job(ct_files, spleen_with_affine, 2, 4),
    "BTCV": Job(ct_files, btcv, 1, 8),
    "BraTS": Job(mri_files, brats, 1, 6),
    "DynUNet": Job(ct_files, dynunet, 2, 16),
    "MedNIST": Job(picture_files, mednist, 300, 600),
}


def _spent():
    return sum(os.times()[:4])


def run_job(job, files, mode):
    """The CPU seconds of all processes: to fill the cache, and for the epochs."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    start = _spent()
    pipeline = job.pipeline(1) if mode == "monai" else wf.fuse(job.pipeline(1))
    dataset = data.CacheDataset(files, pipeline, progress=False)
    dataset = list(dataset) if mode == "idle" else dataset
    filled = _spent()
    order = [index % len(files) for index in range(job.length)]
    loader = data.DataLoader(dataset, WORKERS, batch_size=job.batch, sampler=order)
    for _ in range(EPOCHS):
        for _ in loader:
            pass
    return filled - start, _spent() - filled


def _in_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(run_job, *arguments).result()


def report(*names):
    rows, ratios = [], []
    for name, job in JOBS.items():
        if names and name.lower() not in map(str.lower, names):
            continue
        with tempfile.TemporaryDirectory() as folder:
            files = job.files(folder, 1)
            _in_process(job, files, "warpfold")  # fills the cache of compiled code
            theirs, ours, idle = (_in_process(job, files, mode) for mode in ("monai", "warpfold", "idle"))
        ratios.append([sum(theirs) / sum(ours), theirs[1] / ours[1], (theirs[1] - idle[1]) / (ours[1] - idle[1])])
        each = [f"{seconds / (EPOCHS * job.length) * 1e3:.3g}" for _, seconds in (theirs, ours, idle)]
        rows.append([name, *each, *(f"{ratio:.1f}x" for ratio in ratios[-1])])
    rows.append(["geometric mean", "", "", "", *(f"**{geometric_mean(column):.1f}x**" for column in zip(*ratios))])
    header = ["tutorial", "MONAI, ms", "warpfold, ms", "idle, ms", "everything", "epochs", "epochs less idle"]
    print_table("MONAI's tutorials under CacheDataset: CPU time for an item, and speed-ups", header, rows)


if __name__ == "__main__":
    report(*sys.argv[1:])
