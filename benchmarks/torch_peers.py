"""A recipe as a pipeline of torchvision or of Kornia."""

import kornia.augmentation as kornia
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def jitter_ranges(name, a):
    """Brightness, contrast, saturation and hue, for libraries whose one colour transform is a jitter."""
    if name == "ColorJitter":
        return a["brightness"], a["contrast"], a["saturation"], a["hue"]
    brightness, contrast, hue = a.get("brightness_limit", 0), a.get("contrast_limit", 0), a.get("hue_shift_limit", 0)
    saturation = a.get("sat_shift_limit", 0) / 100
    return *((1 - x, 1 + x) for x in (brightness, contrast, saturation)), (-hue / 200, hue / 200)


def affine_ranges(name, a):
    """Degrees, translation, scale and shear."""
    shift = a.get("translate_percent", (0, 0))[1]
    return a.get("limit") or a.get("rotate", (0, 0)), (shift, shift), a.get("scale", (1, 1)), a.get("shear", (0, 0))


COLOUR, WARPS = ("ColorJitter", "RandomBrightnessContrast", "HueSaturationValue"), ("Rotate", "Affine")


def _torchvision_transforms(name, a):
    if name in COLOUR:
        return [v2.RandomApply([v2.ColorJitter(*jitter_ranges(name, a))], a["p"])]
    if name in WARPS:
        degrees, shift, scale, shear = affine_ranges(name, a)
        fill = {tv_tensors.Mask: a.get("fill_mask", 0), "others": 0}
        return [v2.RandomAffine(degrees, shift, scale, (*shear, *shear), v2.InterpolationMode.BILINEAR, fill)]
    return {
        "RandomResizedCrop": lambda: [v2.RandomResizedCrop(a["size"], a.get("scale", (0.08, 1)), antialias=False)],
        "SmallestMaxSize": lambda: [v2.Resize(a["max_size"], antialias=False)],
        "CenterCrop": lambda: [v2.CenterCrop((a["height"], a["width"]))],
        "RandomCrop": lambda: [v2.RandomCrop((a["height"], a["width"]))],
        "HorizontalFlip": lambda: [v2.RandomHorizontalFlip()],
        "VerticalFlip": lambda: [v2.RandomVerticalFlip()],
        "ToGray": lambda: [v2.RandomGrayscale(a["p"])],
        "GaussianBlur": lambda: [v2.RandomApply([v2.GaussianBlur(a["blur_limit"], a["sigma_limit"])], a["p"])],
        "Normalize": lambda: [
            v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, True),
            v2.Normalize(a.get("mean", MEAN), a.get("std", STD)),
        ],
    }[name]()


def torchvision_pipeline(recipe):
    transforms = [t for transform in recipe.transforms for t in _torchvision_transforms(*transform)]
    return v2.Compose(transforms + [v2.SanitizeBoundingBoxes()] * bool(recipe.boxes))


def _kornia_transform(name, a):
    if name in COLOUR:
        return kornia.ColorJitter(*jitter_ranges(name, a), p=a["p"])
    if name in WARPS:
        degrees, shift, scale, shear = affine_ranges(name, a)
        return kornia.RandomAffine(degrees, shift, scale, (*shear, *shear), p=1)
    return {
        "RandomResizedCrop": lambda: kornia.RandomResizedCrop(a["size"], a.get("scale", (0.08, 1.0))),
        "RandomCrop": lambda: kornia.RandomCrop((a["height"], a["width"])),
        "HorizontalFlip": kornia.RandomHorizontalFlip,
        "VerticalFlip": kornia.RandomVerticalFlip,
        "ToGray": lambda: kornia.RandomGrayscale(p=a["p"]),
        "GaussianBlur": lambda: kornia.RandomGaussianBlur(a["blur_limit"], a["sigma_limit"], p=a["p"]),
        "Normalize": lambda: kornia.Normalize(a.get("mean", MEAN), a.get("std", STD)),
    }[name]()


def kornia_pipeline(recipe):
    keys = ["input"] + ["mask"] * recipe.mask + ["bbox_xyxy"] * bool(recipe.boxes)
    return kornia.AugmentationSequential(*(_kornia_transform(*t) for t in recipe.transforms), data_keys=keys)
