"""The torchvision pipelines that people train with, and their inputs.

`RECIPES[name]()` builds a pipeline, and `inputs(name)` lists the arguments of some calls to it.
"""

import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from .recipes import photographs

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MEAN_COLOUR = {tv_tensors.Image: (123, 117, 104), "others": 0}
SIDES = list(range(480, 801, 32))


def to_float():
    return v2.ToDtype(torch.float32, scale=True)


def normalised():
    return [v2.ToImage(), to_float(), v2.Normalize(MEAN, STD)]


def cropped(side, **arguments):
    return [v2.RandomResizedCrop(side, **arguments), v2.RandomHorizontalFlip()]


def classification(*transforms, erasing=()):
    return v2.Compose([*transforms, *normalised(), *erasing, v2.ToPureTensor()])


def mixing(mixup_alpha):
    return v2.RandomChoice([v2.MixUp(alpha=mixup_alpha, num_classes=1000), v2.CutMix(alpha=1.0, num_classes=1000)])


def detection(*transforms):
    ending = to_float(), v2.ConvertBoundingBoxFormat("XYXY"), v2.SanitizeBoundingBoxes(), v2.ToPureTensor()
    return v2.Compose([v2.ToImage(), *transforms, *ending])


def self_supervised(side, jitter, *last, **crop):
    colour = v2.RandomApply([v2.ColorJitter(*jitter)], 0.8), v2.RandomGrayscale(0.2)
    return [*cropped(side, **crop), *colour, *last]


def dino(side, scale, blur, solarize):
    last = v2.RandomApply([v2.GaussianBlur(9)], blur), v2.RandomSolarize(128, solarize)
    return classification(*self_supervised(side, (0.4, 0.4, 0.2, 0.1), *last, scale=scale, interpolation="bicubic"))


def three_augment():
    one = v2.RandomChoice([v2.Grayscale(3), v2.RandomSolarize(128, 1), v2.GaussianBlur(13)])
    return classification(*cropped(224, interpolation="bicubic"), one, v2.ColorJitter(0.3, 0.3, 0.3))


def detr(*last):
    """torchvision has no crop of a random size, so a choice among fixed sizes stands in."""
    resize = v2.RandomShortestSize(SIDES, 1333)
    crop = v2.RandomChoice([v2.RandomCrop(side, pad_if_needed=True) for side in (384, 448, 512)])
    either = v2.RandomChoice([resize, v2.Compose([v2.RandomShortestSize([400, 500, 600]), crop, resize])])
    ending = v2.SanitizeBoundingBoxes(), *normalised(), v2.ConvertBoundingBoxFormat("CXCYWH")
    return v2.Compose([v2.RandomHorizontalFlip(), either, *last, *ending])


def rt_detr():
    return v2.Compose(
        [
            v2.RandomPhotometricDistort(p=0.5),
            v2.RandomZoomOut(fill=0),
            v2.RandomApply([v2.RandomIoUCrop()], 0.8),
            v2.SanitizeBoundingBoxes(min_size=1),
            v2.RandomHorizontalFlip(),
            v2.Resize((640, 640)),
            v2.SanitizeBoundingBoxes(min_size=1),
            v2.ToImage(),
            to_float(),
            v2.ConvertBoundingBoxFormat("CXCYWH"),
        ]
    )


def segmentation():
    return v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResize(260, 1040),
            v2.RandomHorizontalFlip(),
            v2.RandomCrop(480, pad_if_needed=True, fill={tv_tensors.Mask: 255, "others": 0}),
            v2.ToDtype({tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}, scale=True),
            v2.Normalize(MEAN, STD),
            v2.ToPureTensor(),
        ]
    )


RECIPES = {
    "imagenet": lambda: classification(*cropped(224)),
    "C1": lambda: classification(
        *cropped(176), v2.TrivialAugmentWide(interpolation="bilinear"), erasing=[v2.RandomErasing(0.1)]
    ),
    "C1 batch": lambda: mixing(0.2),
    "C1 eval": lambda: classification(v2.Resize(232), v2.CenterCrop(224)),
    "C2": lambda: classification(*cropped(224), v2.RandAugment(interpolation="bilinear")),
    "C2 AutoAugment": lambda: classification(*cropped(224), v2.AutoAugment(interpolation="bilinear")),
    "C2 AugMix": lambda: classification(*cropped(224), v2.AugMix(severity=3)),
    "C3": lambda: classification(
        *cropped(224, interpolation="bicubic"),
        v2.RandAugment(interpolation="bilinear", fill=(124, 116, 104)),
        erasing=[v2.RandomErasing(0.25, value="random")],
    ),
    "C3 batch": lambda: mixing(0.8),
    "C4": three_augment,
    "C5": lambda: v2.Compose(
        [*self_supervised(224, (0.8, 0.8, 0.8, 0.2), v2.GaussianBlur(23)), v2.ToImage(), to_float()]
    ),
    "C6": lambda: dino(224, (0.32, 1), 0.9, 0.2),
    "C6 local": lambda: dino(96, (0.05, 0.32), 0.5, 0),
    "D1": lambda: detection(v2.RandomIoUCrop(), v2.RandomHorizontalFlip()),
    "D2": lambda: detection(
        v2.RandomPhotometricDistort(), v2.RandomZoomOut(MEAN_COLOUR), v2.RandomIoUCrop(), v2.RandomHorizontalFlip()
    ),
    "D3": lambda: detection(
        v2.ScaleJitter((1024, 1024)),
        v2.RandomCrop(1024, pad_if_needed=True, fill=MEAN_COLOUR),
        v2.RandomHorizontalFlip(),
    ),
    "D4": detr,
    "D5": lambda: detr(v2.RandomChoice([v2.Resize((side, side)) for side in range(392, 785, 56)])),
    "D6": rt_detr,
    "S1": segmentation,
}


def annotations(height, width, rng, masks, count=7):
    """Seven objects, as an average COCO picture has. Each mask is the ellipse in its box."""
    sides = rng.uniform(0.05, 0.5, (count, 2))
    starts = rng.uniform(0, 1 - sides)
    corners = np.hstack([starts, starts + sides]) * (width, height, width, height)
    target = {
        "image_id": 139,
        "boxes": tv_tensors.BoundingBoxes(corners.astype(np.float32), format="XYXY", canvas_size=(height, width)),
        "labels": torch.from_numpy(rng.integers(0, 80, count)),
    }
    if masks:
        y, x = np.ogrid[:height, :width]
        inside = [np.hypot((2 * x - a - c) / (c - a), (2 * y - b - d) / (d - b)) < 1 for a, b, c, d in corners]
        target["masks"] = tv_tensors.Mask(np.array(inside, np.uint8))
    return target


def unused_annotations(count=7):
    """The other keys of a COCO sample."""
    rng = np.random.default_rng(0)
    numbers = {key: rng.integers(0, 1000, count).tolist() for key in ("area", "iscrowd", "category_id", "id")}
    return {"segmentation": rng.random((count, 1, 80)).tolist(), "bbox": rng.random((count, 4)).tolist(), **numbers}


def inputs(name, pillow=True):
    """Photographs of ImageNet's or COCO's usual size: PIL images as a dataset gives them, or else uint8 Images."""
    if name.endswith("batch"):
        batch = torch.from_numpy(np.array(photographs(176, 176) * 8)).permute(0, 3, 1, 2).contiguous() / 255
        return [(batch, torch.arange(32))]
    rng, size = np.random.default_rng(0), (480, 640) if name[0] in "DS" else (375, 500)
    calls = []
    for photo in photographs(*size):
        image = Image.fromarray(photo) if pillow else v2.functional.to_image(photo)
        if name[0] == "D":
            calls.append((image, annotations(*size, rng, masks=name == "D3")))
        else:
            calls.append((image, tv_tensors.Mask(photo[..., 1] // 16)) if name[0] == "S" else (image,))
    return calls
