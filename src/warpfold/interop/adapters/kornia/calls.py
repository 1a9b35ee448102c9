"""The arguments of a call to Kornia: what kind of target each is, and whether the translation can take it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import kornia.augmentation as K
import torch
from kornia.constants import DataKey
from kornia.geometry.boxes import Boxes
from kornia.geometry.keypoints import Keypoints

from ....backends import Runner
from ...fusing.stacks import unreachable
from .releases import BEFORE_0_9

Keys = tuple[str, ...]
"""The kind of each argument, as the name of Kornia's DataKey in lower case."""

_KEYS = {key: {"image": "input", "label": "class"}.get(key.name.lower(), key.name.lower()) for key in DataKey}
_FLOATS = {torch.float16, torch.float32, torch.float64}
_LABELS = _FLOATS | {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16}


def is_boxes(key: str) -> bool:
    return key.startswith("bbox")


def is_points(key: str) -> bool:
    return key.startswith("keypoints")


@lru_cache(maxsize=256)
def keys_of(data_keys: tuple[Any, ...]) -> Keys:
    return tuple(_KEYS[DataKey.get(key)] for key in data_keys)


@lru_cache(maxsize=256)
def targets_among(names: tuple[str, ...]) -> tuple[tuple[str, ...], Keys]:
    """Return those keys of a dict that Kornia takes for targets, and the kind of each."""
    kinds, others = K.AugmentationSequential(data_keys=None)._read_datakeys_from_dict(names)
    return tuple(name for name in names if name not in others), keys_of(tuple(kinds))


def _unreadable(value: Any, dtypes: set[torch.dtype], runner: Runner) -> str | None:
    """Say why the translation can't read this tensor, or return None. Each reason here continues "the mask ..."."""
    if type(value) is not torch.Tensor:
        return f"is a {type(value).__name__}"
    if reason := unreachable(runner, value):
        return reason
    if value.dtype not in dtypes:
        return f"is {value.dtype}"
    return None if 2 <= value.ndim <= 4 and value.numel() else f"has the shape {tuple(value.shape)}"


def _mask_obstacle(mask: Any, count: int, size: tuple[int, ...], runner: Runner) -> str | None:
    if type(mask) is list:
        if BEFORE_0_9:
            return "is a list"
        if len(mask) != count or list in map(type, mask):
            return "is a list without one tensor for each sample"
        return next(filter(None, (_mask_obstacle(entry, 1, size, runner) for entry in mask)), None)
    if reason := _unreadable(mask, _LABELS, runner):
        return reason
    fits = mask.shape[-2:] == size and (mask.ndim < 4 or len(mask) in (1, count))
    return None if fits else "doesn't match the image"


def _mask_obstacle_before_0_9(mask: torch.Tensor, image: torch.Tensor, first_mask: torch.Tensor) -> str | None:
    """Apply the limits of releases before 0.9, which share no mask among samples and give all masks one type."""
    if mask.dtype != first_mask.dtype:
        return "has two types"
    if mask.ndim == image.ndim - 1 == 3 or mask.ndim == image.ndim == 4:
        return None if len(mask) == len(image) else "has another number of samples than the image"
    return None if image.ndim == 3 and mask.shape[:-2] in ((), (1,)) else "has other axes than the image"


def _objects_obstacle(value: Any, key: str) -> str | None:
    for part in value if type(value) is list and is_boxes(key) else [value]:
        if type(part) not in (torch.Tensor, Boxes if is_boxes(key) else Keypoints):
            return f"is a {type(part).__name__}"
        if is_points(key) and not part.dtype.is_floating_point:
            return f"is {part.dtype}"
    return None


def obstacle(values: Sequence[Any], keys: Keys, runner: Runner) -> str | None:
    """Return the reason why Kornia must take these arguments, or None. If they are invalid, Kornia raises the error."""
    if len(values) != len(keys) or "input" not in keys:
        return "the arguments are not an image and its targets, as data_keys lists them"
    first = keys.index("input")
    image = values[first]
    if reason := _unreadable(image, _FLOATS, runner):
        return f"the image {reason}"
    for place, key in enumerate(keys):
        value = values[place]
        if place == first or key == "class":
            continue
        if key == "input":
            reason = _unreadable(value, {image.dtype}, runner)
            reason = reason or (None if value.shape == image.shape else "has two shapes")
        elif key == "mask":
            reason = _mask_obstacle(value, len(image) if image.ndim == 4 else 1, image.shape[-2:], runner)
            if BEFORE_0_9 and not reason:
                reason = _mask_obstacle_before_0_9(value, image, values[keys.index("mask")])
        else:
            reason = _objects_obstacle(value, key)
        if reason:
            return f"the {key} {reason}"
    return None


def opened(container: K.AugmentationSequential, value: Any, key: str) -> Any:
    """Convert boxes and keypoints to Kornia's objects, which know their release's conventions. Others pass through."""
    if is_boxes(key):
        return container._preproc_boxes(value, DataKey.get(key))
    return container._preproc_keypoints(value, DataKey.get(key)) if is_points(key) else value


def closed(container: K.AugmentationSequential, result: Any, given: Any, key: str) -> Any:
    """Undo `opened`: convert a result back to the form in which it was `given`."""
    if is_boxes(key):
        return container._postproc_boxes(given, result, DataKey.get(key))
    return container._postproc_keypoint(given, result, DataKey.get(key)) if is_points(key) else result
