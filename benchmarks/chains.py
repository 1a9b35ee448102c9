"""The chains that fuse-augmentations publishes, in three libraries: as they are, through it, and through `fuse`."""

import warnings
from functools import partial

import albumentations as A
import cv2
import fuse_augmentations
import kornia.augmentation as K
import numpy as np
import torch
from torchvision.transforms import v2

import warpfold

from .memory import peak_bytes
from .recipes import photographs
from .timing import cpu_times, geometric_mean, print_table

cv2.setNumThreads(0)
torch.set_num_threads(1)
warnings.filterwarnings("ignore", module="fuse_augmentations")

BATCHES = 1, 8, 32
_MIXED = "rotate:15 brightness hflip contrast vflip"
CHAINS = {
    "a01": "rotate:30",
    "a02": "hflip:1",
    "a03": "vflip:1",
    "a04": "scale",
    "a05": "shear:10",
    "b01": "rotate:30 hflip",
    "b02": "rotate:30 hflip scale",
    "b03": "rotate:10 hflip shear:5 vflip",
    "b04": "rotate:10 hflip shear:5 vflip rotate:5",
    "b05": "rotate:30 scale shear:10 translate rotate:15",
    "c01": "brightness contrast",
    "c02": "brightness contrast saturation",
    "c03": "brightness contrast saturation hue",
    "d01": _MIXED,
    "d02": f"{_MIXED} saturation",
    "d03": f"{_MIXED} saturation rotate:10",
    "d04": f"{_MIXED} saturation rotate:10 hue",
    "d05": f"{_MIXED} saturation rotate:10 hue shear:5",
    "e01": "rotate:20 crop",
}
FIFTH, TENTH = (0.8, 1.2), (-0.1, 0.1)


def albumentations_blocks(chain):
    p = 0.5 if chain in ("b02", "b03", "b04") else 1
    return {
        "rotate": lambda limit: A.Rotate(limit, p=p),
        "hflip": lambda p=0.5: A.HorizontalFlip(p=p),
        "vflip": lambda p=0.5: A.VerticalFlip(p=p),
        "scale": lambda: A.Affine(scale=FIFTH, p=p),
        "shear": lambda limit: A.Affine(shear=dict.fromkeys("xy", (-limit, limit)), p=p),
        "translate": lambda: A.Affine(translate_percent=dict.fromkeys("xy", TENTH), p=p),
        "brightness": lambda: A.RandomBrightnessContrast(0.2, 0, p=1),
        "contrast": lambda: A.RandomBrightnessContrast(0, 0.2, p=1),
        "saturation": lambda: A.HueSaturationValue(0, 20, 0, p=1),
        "hue": lambda: A.HueSaturationValue(10, 0, 0, p=1),
        "crop": lambda: A.RandomResizedCrop((192, 192), (0.6, 1)),
    }


def kornia_blocks(chain):
    p = 1 if chain in ("b05", "e01") else 0.5
    return {
        "rotate": lambda limit: K.RandomRotation(limit, p=p),
        "hflip": lambda p=0.5: K.RandomHorizontalFlip(p=p),
        "vflip": lambda p=0.5: K.RandomVerticalFlip(p=p),
        "scale": lambda: K.RandomAffine(0, scale=FIFTH, p=p),
        "shear": lambda limit: K.RandomAffine(0, shear=(-limit, limit), p=p),
        "translate": lambda: K.RandomAffine(0, translate=(0.1, 0.1), p=p),
        "brightness": lambda: K.RandomBrightness(FIFTH),
        "contrast": lambda: K.RandomContrast(FIFTH),
        "saturation": lambda: K.RandomSaturation(FIFTH),
        "hue": lambda: K.ColorJitter(hue=0.05),
        "crop": lambda: K.RandomResizedCrop((192, 192), (0.6, 1)),
    }


def torchvision_blocks(chain):
    return {
        "rotate": v2.RandomRotation,
        "hflip": v2.RandomHorizontalFlip,
        "vflip": v2.RandomVerticalFlip,
        "scale": lambda: v2.RandomAffine(0, scale=FIFTH),
        "shear": lambda limit: v2.RandomAffine(0, shear=limit),
        "translate": lambda: v2.RandomAffine(0, translate=(0.1, 0.1)),
        **{name: partial(v2.ColorJitter, **{name: 0.2}) for name in ("brightness", "contrast", "saturation")},
        "hue": lambda: v2.ColorJitter(hue=0.05),
        "crop": lambda: v2.RandomResizedCrop(192, (0.6, 1)),
    }


LIBRARIES = {
    "albumentations": (albumentations_blocks, A.Compose),
    "kornia": (kornia_blocks, lambda transforms: K.AugmentationSequential(*transforms)),
    "torchvision": (torchvision_blocks, v2.Compose),
}


def pipelines(library, chain):
    """Native, fuse-augmentations and ours."""
    blocks, container = LIBRARIES[library]

    def transforms():
        words = (word.split(":") for word in CHAINS[chain].split())
        return [blocks(chain)[name](*map(int, numbers)) for name, *numbers in words]

    native, theirs = container(transforms()), fuse_augmentations.Compose(transforms())
    return native, theirs, warpfold.fuse(container(transforms()), strict=True)


def _one_by_one(pipeline, images):
    return [pipeline(image=image)["image"] for image in images]


def calls(library, entrants, count):
    """Albumentations draws once for a call, so a batch is a call for each uint8 image. The others take floats."""
    images = (photographs(256, 256) * count)[:count]
    if library == "albumentations":
        return [partial(_one_by_one, pipeline, images) for pipeline in entrants]
    batch = torch.from_numpy(np.array(images)).permute(0, 3, 1, 2).contiguous() / 255
    return [partial(pipeline, batch) for pipeline in entrants]


def report(*names):
    for library in LIBRARIES:
        rows, over_native, over_theirs = [], [], []
        for chain in [name.lower() for name in names] or CHAINS:
            entrants, row = pipelines(library, chain), [chain]
            for count in BATCHES:
                each = calls(library, entrants, count)
                timed = {place: [call] for place, call in enumerate(each)}
                # One draw for each call makes calls differ widely, so each entrant needs many.
                native, theirs, ours = cpu_times(timed, 24, 0.01, warm_up=0.15, patience=1.5).values()
                over_native.append(native / ours)
                over_theirs.append(theirs / ours)
                row.append(f"{ours:,.0f}: {native / ours:.1f}x, {theirs / ours:.1f}x")
            rows.append([*row, " / ".join(f"{peak_bytes(call) / 1e6:.0f}" for call in each[::-1])])
        means = f"**{geometric_mean(over_native):.1f}x**, {geometric_mean(over_theirs):.1f}x"
        least = f"{min(over_native):.2f}x, {min(over_theirs):.2f}x"
        rows.append(["all", f"geometric mean {means}", f"least {least}", "", ""])
        header = ["chain", *(f"batch {count}" for count in BATCHES), "peak MB at 32: ours / theirs / native"]
        print_table(f"Chains of {library}: microseconds, and speed-up over native and fuse-augmentations", header, rows)
