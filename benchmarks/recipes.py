"""The recipes, as (transform, arguments) in Albumentations' vocabulary, and their inputs."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from skimage import data


def photographs(height, width):
    photos = (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())
    return [np.array(Image.fromarray(photo).resize((width, height), Image.Resampling.BICUBIC)) for photo in photos]


def _with_channels(photo, count):
    """Further bands are the same photograph, moved along."""
    if count == 1:
        return photo[..., 1].copy()
    return np.stack([np.roll(photo[..., band % 3], band // 3 * 7, 1) for band in range(count)], -1)


def built(library, transforms):
    """In a library of Albumentations' vocabulary."""
    return [
        getattr(library, name)(**{k: built(library, v) if k == "transforms" else v for k, v in arguments.items()})
        for name, arguments in transforms
    ]


@dataclass
class Recipe:
    size: tuple[int, int]
    transforms: list[tuple[str, dict]]
    boxes: int = 0
    mask: bool = False
    channels: int = 3
    dtype: str = "uint8"
    keypoints: int = 0

    def samples(self):
        rng = np.random.default_rng(0)
        return [self.labelled(photo, rng) for photo in photographs(*self.size)]

    def labelled(self, photo, rng):
        white, size = {"uint8": 1, "uint16": 257, "float32": 1 / 255}[self.dtype], photo.shape[1::-1]
        sample = {"image": _with_channels(photo, self.channels).astype(self.dtype) * white}
        if self.mask:
            sample["mask"] = photo[..., 1] // 16
        if self.boxes:
            sides = rng.uniform(0.05, 0.4, (self.boxes, 2))
            starts = rng.uniform(0, 1 - sides)
            sample["bboxes"] = (np.hstack([starts, starts + sides]) * (size * 2)).astype(np.float32)
            sample["labels"] = rng.integers(0, 80, self.boxes)
        if self.keypoints:
            sample["keypoints"] = (rng.uniform(0.05, 0.95, (self.keypoints, 2)) * size).astype(np.float32)
        return sample

    def pipeline(self, library, last=(), **options):
        """In a library of Albumentations' vocabulary."""
        if self.boxes:
            options["bbox_params"] = library.BboxParams("pascal_voc", label_fields=["labels"], min_visibility=0.1)
        if self.keypoints:
            options["keypoint_params"] = library.KeypointParams("xy")
        return library.Compose([*built(library, self.transforms), *last], **options)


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


def one_of(p, *transforms):
    return "OneOf", {"transforms": list(transforms), "p": p}


def normalize(channels, white=255.0):
    return "Normalize", {"mean": (0.45,) * channels, "std": (0.25,) * channels, "max_pixel_value": white}


def shift_scale_rotate(shift, scale, degrees, p):
    return "ShiftScaleRotate", {"shift_limit": shift, "scale_limit": scale, "rotate_limit": degrees, "p": p}


def resize(side):
    return "Resize", {"height": side, "width": side}


def holes(count, side, p):
    sizes = {"hole_height_range": (side, side), "hole_width_range": (side, side)}
    return "CoarseDropout", {"num_holes_range": (count, count), **sizes, "p": p}


EVALUATION = [("SmallestMaxSize", {"max_size": 256}), ("CenterCrop", {"height": 224, "width": 224})]
LETTERBOX = [("LongestMaxSize", {"max_size": 640}), ("PadIfNeeded", {"min_height": 640, "min_width": 640, "fill": 114})]
MELANOMA = [
    *(("Transpose", {}), VFLIP, HFLIP, ("RandomBrightnessContrast", {"p": 0.75})),
    one_of(
        0.7,
        *((name, {"blur_limit": (3, 5)}) for name in ("MotionBlur", "MedianBlur", "GaussianBlur")),
        ("GaussNoise", {"std_range": (0.009, 0.021)}),
    ),
    one_of(0.7, ("OpticalDistortion", {}), ("GridDistortion", {}), ("ElasticTransform", {"alpha": 3})),
    ("CLAHE", {"p": 0.7}),
    ("HueSaturationValue", {"hue_shift_limit": 10, "sat_shift_limit": 20, "val_shift_limit": 10}),
    *(shift_scale_rotate(0.1, 0.1, 15, 0.85), resize(384), holes(1, 144, 0.7)),
]
WHEAT = [
    ("RandomSizedCrop", {"min_max_height": (800, 800), "size": (1024, 1024), "p": 0.5}),
    one_of(0.9, ("HueSaturationValue", {}), ("RandomBrightnessContrast", {})),
    *(("ToGray", {"p": 0.01}), HFLIP, VFLIP, resize(512), holes(8, 64, 0.5)),
]
ELASTIC = [HFLIP, shift_scale_rotate(0.0625, 0.05, 10, 0.5), ("ElasticTransform", {"alpha": 120, "sigma": 12, "p": 1})]
AERIAL = [("RandomResizedCrop", {"size": (224, 224), "scale": (0.6, 1)}), HFLIP, VFLIP, rotate(45)]

GENERAL = {
    "evaluation": Recipe((375, 500), [*EVALUATION, NORMALIZE]),
    "letterbox": Recipe((720, 1280), [*LETTERBOX, NORMALIZE]),
    "melanoma": Recipe((512, 512), [*MELANOMA, NORMALIZE]),
    "wheat": Recipe((1024, 1024), [*WHEAT, NORMALIZE]),
    "elastic": Recipe((384, 384), [*ELASTIC, NORMALIZE], mask=True),
    "odd": Recipe((333, 517), [("RandomResizedCrop", {"size": (197, 301)}), HFLIP, rotate(15), jitter(0.8), NORMALIZE]),
    "1 channel": Recipe((512, 512), [*DETR2, brightness_contrast(0.2, 0.2), normalize(1)], channels=1),
    "4 channels": Recipe((300, 300), [*AERIAL, brightness_contrast(0.2, 0.2), normalize(4)], channels=4),
    "13 channels": Recipe((256, 256), [*AERIAL, normalize(13, 65535.0)], mask=True, channels=13, dtype="uint16"),
    "uint16": Recipe((512, 512), [*DETR2, normalize(3, 65535.0)], dtype="uint16"),
    "float32": Recipe((375, 500), [*IMAGENET, rotate(15), jitter(0.8), normalize(3, 1.0)], dtype="float32"),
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
