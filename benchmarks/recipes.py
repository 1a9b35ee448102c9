"""The recipes, as (transform, arguments) in Albumentations' vocabulary, and their inputs."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from skimage import data


def photographs(height, width):
    photos = (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())
    return [np.array(Image.fromarray(photo).resize((width, height), Image.Resampling.BICUBIC)) for photo in photos]


@dataclass
class Recipe:
    size: tuple[int, int]
    transforms: list[tuple[str, dict]]
    boxes: int = 0
    mask: bool = False

    def samples(self):
        rng = np.random.default_rng(0)
        samples = [{"image": photo} for photo in photographs(*self.size)]
        for sample in samples:
            if self.mask:
                sample["mask"] = sample["image"][..., 1] // 16
            if self.boxes:
                sides = rng.uniform(0.05, 0.4, (self.boxes, 2))
                starts = rng.uniform(0, 1 - sides)
                sample["bboxes"] = (np.hstack([starts, starts + sides]) * (self.size[::-1] * 2)).astype(np.float32)
                sample["labels"] = rng.integers(0, 80, self.boxes)
        return samples


def rotate(degrees):
    return "Rotate", {"limit": (-degrees, degrees), "p": 1}


def affine(**arguments):
    return "Affine", {**arguments, "p": 1}


def jitter(p):
    spread = (0.6, 1.4)
    return "ColorJitter", {"brightness": spread, "contrast": spread, "saturation": spread, "hue": (-0.1, 0.1), "p": p}


def brightness_contrast(brightness, contrast):
    return "RandomBrightnessContrast", {"brightness_limit": brightness, "contrast_limit": contrast, "p": 1}


def hue_saturation(hue, saturation):
    return "HueSaturationValue", {"hue_shift_limit": hue, "sat_shift_limit": saturation, "val_shift_limit": 0, "p": 1}


HFLIP, VFLIP, NORMALIZE = ("HorizontalFlip", {"p": 0.5}), ("VerticalFlip", {"p": 0.5}), ("Normalize", {})
IMAGENET = [("RandomResizedCrop", {"size": (224, 224)}), HFLIP]
DETR2 = [HFLIP, affine(rotate=(-10, 10), scale=(0.9, 1.1))]
BLUR = "GaussianBlur", {"blur_limit": (9, 9), "sigma_limit": (0.1, 2.0), "p": 0.5}
GEOM5 = [
    rotate(30),
    affine(scale=(0.8, 1.2)),
    affine(shear=(-10, 10)),
    affine(translate_percent=(-0.1, 0.1)),
    rotate(15),
]
MIXED = [
    *(rotate(15), brightness_contrast(0.2, 0), HFLIP, brightness_contrast(0, 0.2), VFLIP),
    *(hue_saturation(0, 20), rotate(10), hue_saturation(10, 0), affine(shear=(-5, 5))),
]
SEGMENT = [
    affine(scale=(0.5, 2), rotate=(-10, 10), fill_mask=255),
    ("RandomCrop", {"height": 512, "width": 512}),
    HFLIP,
]

CORE = {
    "imagenet": Recipe((375, 500), [*IMAGENET, NORMALIZE]),
    "jitter": Recipe((375, 500), [*IMAGENET, jitter(1), NORMALIZE]),
    "ssl": Recipe((375, 500), [*IMAGENET, jitter(0.8), ("ToGray", {"p": 0.2}), BLUR, NORMALIZE]),
    "detr2": Recipe((640, 640), [*DETR2, NORMALIZE], boxes=12),
    "detr4": Recipe(
        (640, 640), [*DETR2, affine(translate_percent=(-0.05, 0.05)), affine(shear=(-5, 5)), NORMALIZE], boxes=12
    ),
    "geom5": Recipe((256, 256), [*GEOM5, NORMALIZE]),
    "mixed": Recipe((256, 256), [*MIXED, NORMALIZE]),
    "segment": Recipe((1024, 2048), [*SEGMENT, jitter(0.5), NORMALIZE], mask=True),
}

TINY = Recipe(
    (32, 32),
    [
        ("PadIfNeeded", {"min_height": 40, "min_width": 40}),
        ("RandomCrop", {"height": 32, "width": 32}),
        HFLIP,
        brightness_contrast(0.2, 0.2),
    ],
)
