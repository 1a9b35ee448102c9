"""Each library's way to run a recipe. A builder returns one call for each sample, or None if it can't do the work.

Samples are converted to the library's own types and layout beforehand, outside the timing.
"""

import warnings
from functools import partial

import albumentations
import augrs
import cv2
import fuse_augmentations
import numpy as np
import torch
import variopinta
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold

from .recipes import built
from .torch_peers import COLOUR, WARPS, affine_ranges, jitter_ranges, kornia_pipeline, torchvision_pipeline

cv2.setNumThreads(0)
torch.set_num_threads(1)
warnings.filterwarnings("ignore", "Unknown Albumentations transform|ShiftScaleRotate is a special case")


def same_vocabulary(library, recipe, samples, last=()):
    pipeline = recipe.pipeline(library, last, seed=0)
    return [partial(pipeline, **sample) for sample in samples]


def with_fuse_augmentations(recipe, samples):
    """Around Albumentations' transforms, its fastest form. It doesn't filter the boxes, which is in its favour."""
    *transforms, normalize = built(albumentations, recipe.transforms)
    if not recipe.boxes and not recipe.mask:
        pipeline = fuse_augmentations.Compose([*transforms, normalize])
        return [partial(pipeline, image=sample["image"]) for sample in samples]
    if recipe.mask:
        return None  # it refuses to move a mask through RandomCrop
    pipeline = fuse_augmentations.Compose(transforms, data_keys=["input", "bbox_xyxy"])
    return [
        lambda s=sample: normalize(image=pipeline(image=s["image"], bboxes=s["bboxes"])["image"]) for sample in samples
    ]


def _variopinta_transform(name, a, size):
    if name in COLOUR:
        keys = "brightness_range", "contrast_range", "saturation_range", "hue_range"
        return variopinta.ColorJitter(**dict(zip(keys, jitter_ranges(name, a))), p=a["p"])
    if name in WARPS:
        degrees, shift, scale, shear = affine_ranges(name, a)
        return variopinta.Affine(
            degrees_range=degrees,
            translate_max_fraction=shift,
            scale_range=scale,
            shear_x_range=shear,
            shear_y_range=shear,
        )
    if name == "RandomResizedCrop":
        return variopinta.RandomResizedCrop(*a["size"], area_range=a.get("scale", (0.08, 1.0)))
    if name == "SmallestMaxSize":  # which it lacks; its user would work the size out
        return variopinta.Resize(*(round(side * a["max_size"] / min(size)) for side in size))
    if name == "GaussianBlur":
        return variopinta.GaussianBlur(kernel_size=a["blur_limit"][0], sigma_range=a["sigma_limit"], p=a["p"])
    return getattr(variopinta, {"ToGray": "Grayscale"}.get(name, name))(**a)


def with_variopinta(recipe, samples):
    if recipe.boxes:
        return None
    transforms = [_variopinta_transform(*transform, recipe.size) for transform in recipe.transforms]
    if not recipe.mask:
        pipeline = variopinta.Pipeline(transforms, seed=0).compile()
        return [partial(pipeline, sample["image"]) for sample in samples]
    image, mask = variopinta.Image(name="image"), variopinta.Mask(name="mask", fill=255)
    pipeline = variopinta.Pipeline(transforms, seed=0, targets=[image, mask]).compile()
    return [lambda s=sample: pipeline(image=image.bind(s["image"]), mask=mask.bind(s["mask"])) for sample in samples]


def with_torchvision(recipe, samples):
    pipeline, calls = torchvision_pipeline(recipe), []
    for sample in samples:
        wrapped = {"image": tv_tensors.Image(torch.from_numpy(np.atleast_3d(sample["image"])).permute(2, 0, 1))}
        if recipe.mask:
            wrapped["mask"] = tv_tensors.Mask(sample["mask"])
        if recipe.boxes:
            wrapped["boxes"] = tv_tensors.BoundingBoxes(sample["bboxes"], format="XYXY", canvas_size=recipe.size)
            wrapped["labels"] = torch.from_numpy(sample["labels"])
        calls.append(partial(pipeline, wrapped))
    return calls


def with_kornia(recipe, samples):
    pipeline, calls = kornia_pipeline(recipe), []
    for sample in samples:
        inputs = [v2.functional.to_dtype(v2.functional.to_image(sample["image"]), scale=True)[None].contiguous()]
        if recipe.mask:
            inputs.append(torch.from_numpy(sample["mask"])[None, None].float())
        if recipe.boxes:
            inputs.append(torch.from_numpy(sample["bboxes"])[None])
        calls.append(partial(pipeline, *inputs))
    return calls


OURS = {
    "channels last": partial(same_vocabulary, warpfold),
    "channels first": partial(same_vocabulary, warpfold, last=[warpfold.ToTensorV2()]),
}
PEERS = {
    "albumentations": partial(same_vocabulary, albumentations),
    "augrs": partial(same_vocabulary, augrs),
    "variopinta": with_variopinta,
    "fuse-augmentations": with_fuse_augmentations,
    "torchvision": with_torchvision,
    "kornia": with_kornia,
}
