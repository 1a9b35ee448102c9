"""The pipeline that a preview draws, and its results as pictures."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compose import Compose
from ..targets import BboxParams, KeypointParams
from ..transforms.base import Transform
from ..transforms.colour import ColorJitter
from ..transforms.dropout import CoarseDropout
from ..transforms.geometry import Affine, HorizontalFlip, RandomResizedCrop
from ..transforms.intensity import BiasField
from ..transforms.volumes import Affine3D, ElasticTransform3D, Flip3D
from .pictures import CELL
from .units import for_pictures


def photo_recipe() -> Compose:
    transforms = [
        RandomResizedCrop((CELL, CELL), scale=(0.35, 1.0)),
        HorizontalFlip(),
        Affine(rotate=(-15, 15), shear=(-5, 5), p=1),
        ColorJitter(0.3, 0.3, 0.4, 0.05, p=1),
        CoarseDropout(p=0.3),
    ]
    return Compose(transforms, antialias=True)


def scan_recipe() -> Compose:
    warp = Affine3D(scale=(0.85, 1.15), rotate=(-20, 20), in_plane="auto", border_mode="replicate", p=1)
    return Compose([Flip3D(["L"]), warp, ElasticTransform3D(border_mode="replicate"), BiasField(p=0.5)])


def _members(transform: Transform) -> Iterator[Transform]:
    """Yield the transforms and containers inside this one, at any depth."""
    for member in getattr(transform, "transforms", ()):
        yield member
        yield from _members(member)


def recipe_for(augment: Compose, labels: Mapping[str, Any]) -> Compose:
    """Return the pipeline, changed to take these labels in pixels and to give results for `picture_in`."""
    boxes = augment.bbox_params or BboxParams("pascal_voc")
    points = augment.keypoint_params or KeypointParams("xy")
    declared = () if isinstance(points.pairs, Mapping) else points.pairs or ()  # lone points have no label
    pairs = [pair for pair in declared if max(pair) < len(labels["keypoints"])]
    augment.bbox_params = dataclasses.replace(boxes, format="pascal_voc", label_fields=None)
    augment.keypoint_params = KeypointParams("xy", pairs=pairs or None)
    for member in _members(augment):
        if isinstance(member, Compose):
            member.bbox_params = member.keypoint_params = None
    return for_pictures(augment)


def viewable(image: np.ndarray, white: int | None = None) -> NDArray[np.uint8]:
    """Return the image as 8-bit RGB. Floats that do not lie between 0 and 1 are stretched to that range."""
    values = np.nan_to_num(np.atleast_3d(image).astype(np.float32))
    if image.dtype.kind in "ui":
        values /= white or np.iinfo(image.dtype).max
    elif values.min() < 0 or values.max() > 1:
        values = (values - values.min()) / (np.ptp(values) or 1)
    shown = values[..., :3] if values.shape[2] >= 3 else values[..., [0, 0, 0]]
    return np.rint(shown.clip(0, 1) * 255).astype(np.uint8)
