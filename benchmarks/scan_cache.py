"""Patches from NIfTI files for each second of CPU time, with our cache, without it, and with MONAI's cache on disk."""

import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from monai import data, transforms

import warpfold as wf

from .timing import print_table
from tests.support.scans import phantom

SHAPE = 256, 256, 96
SCANS = 2
PATCH = 96, 96, 96
PATCHES = 4
EPOCHS = 3
KEYS = "image", "label"


def write_scans(root):
    volume, labels = phantom(SHAPE)
    for folder, voxels in (
        ("images", (volume[..., 0] * 2 - 200).astype(np.int16)),
        ("labels", labels.astype(np.uint8)),
    ):
        (root / folder).mkdir()
        for index in range(SCANS):
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1.2, -1.2, 3, 1])), root / folder / f"{index}.nii.gz")


def ours(root, cache):
    start = [wf.ScaleIntensityRange(-175, 250, clip=True), wf.Orientation("RAS"), wf.Spacing((1.5, 1.5, 2))]
    rest = [wf.CropForeground(), wf.RandomPatch3D(PATCH, foreground=0.5), wf.Flip3D(), wf.ToTensor3D()]
    return wf.Loader(wf.ScanDataset(root), wf.Compose(start + rest), 1, patches=PATCHES, threads=1, cache=cache)


def monai(root, keeps_indices):
    """With `keeps_indices`, its cache lists the foreground and the background, which spares it a search."""
    indices = {"fg_indices_key": "label_fg_indices", "bg_indices_key": "label_bg_indices"} if keeps_indices else {}
    steps = [
        transforms.LoadImaged(KEYS, ensure_channel_first=True),
        transforms.ScaleIntensityRanged("image", -175, 250, 0, 1, clip=True),
        transforms.Orientationd(KEYS, "RAS"),
        transforms.Spacingd(KEYS, (1.5, 1.5, 2), mode=("bilinear", "nearest")),
        transforms.CropForegroundd(KEYS, "image"),
        *[transforms.FgBgToIndicesd("label")] * keeps_indices,
        transforms.RandCropByPosNegLabeld(KEYS, "label", PATCH, num_samples=PATCHES, **indices),
        *(transforms.RandFlipd(KEYS, 0.5, axis) for axis in range(3)),
    ]
    items = [{key: root / f"{key}s/{index}.nii.gz" for key in KEYS} for index in range(SCANS)]
    return data.DataLoader(
        data.PersistentDataset(items, transforms.Compose(steps), root / f"monai-{keeps_indices}"), batch_size=1
    )


def _epoch(loader):
    start = time.process_time()
    for _ in loader:
        pass
    return time.process_time() - start


def report():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_scans(root)
        loaders = {
            "warpfold, cache": ours(root, root / "cache"),
            "warpfold, files": ours(root, None),
            "MONAI, PersistentDataset": monai(root, False),
            "MONAI, PersistentDataset with indices": monai(root, True),
        }
        _epoch(loaders["warpfold, files"])  # which compiles
        first, *later = [list(map(_epoch, loaders.values())) for _ in range(1 + EPOCHS)]
    rates = SCANS * PATCHES / np.mean(later, axis=0)
    rows = [
        [name, f"{SCANS * PATCHES / seconds:,.1f}", f"{rate:,.1f}", f"{rates[0] / rate:.1f}x"]
        for name, seconds, rate in zip(loaders, first, rates)
    ]
    title = f"Patches of {PATCH[0]}³ for each CPU second, {PATCHES} from each .nii.gz of {'x'.join(map(str, SHAPE))}"
    print_table(title, ["loader", "first epoch", "later epochs", "the first row's speed-up"], rows)
