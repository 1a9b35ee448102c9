"""The arguments of a call: which is what, and whether we can take them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from kornia.constants import DataKey
from kornia.geometry.boxes import Boxes
from kornia.geometry.keypoints import Keypoints

from ....backends import Runner
from ..stacks import unreachable

Keys = tuple[str, ...]
"""For each argument, Kornia's name for its kind in lower case."""

BOX_MODES = {"bbox": "vertices_plus", "bbox_xyxy": "xyxy_plus", "bbox_xywh": "xywh"}
_KEYS = {key: {"image": "input", "label": "class"}.get(key.name.lower(), key.name.lower()) for key in DataKey}
_LONGEST_FIRST = sorted(DataKey.__members__, key=len, reverse=True)
_FLOATS = {torch.float16, torch.float32, torch.float64}
_LABELS = _FLOATS | {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16}


@lru_cache(maxsize=256)
def keys_of(data_keys: tuple[Any, ...]) -> Keys:
    return tuple(_KEYS[DataKey.get(key)] for key in data_keys)


@lru_cache(maxsize=256)
def targets_among(names: tuple[str, ...]) -> tuple[tuple[str, ...], Keys]:
    """A dict's keys that are a kind's name, alone or before a dash or underscore; and their kinds."""

    def kind(name: str) -> str | None:
        return next((key for key in _LONGEST_FIRST if f"{name.upper().replace('-', '_')}_".startswith(f"{key}_")), None)

    kinds = {name: key for name in names if (key := kind(name))}
    return tuple(kinds), keys_of(tuple(kinds.values()))


def _unreadable(value: Any, dtypes: set[Any], runner: Runner) -> str | None:
    if type(value) is not torch.Tensor:
        return f"is a {type(value).__name__}"
    if reason := unreachable(runner, value):
        return reason
    if value.dtype not in dtypes:
        return f"is {value.dtype}"
    return None if 2 <= value.ndim <= 4 and value.numel() else f"has the shape {tuple(value.shape)}"


def _odd_mask(mask: Any, count: int, size: tuple[int, ...], runner: Runner) -> str | None:
    if type(mask) is list:
        if len(mask) != count or list in map(type, mask):
            return "is a list without one tensor for each sample"
        return next(filter(None, (_odd_mask(entry, 1, size, runner) for entry in mask)), None)
    if reason := _unreadable(mask, _LABELS, runner):
        return reason
    fits = mask.shape[-2:] == size and (mask.ndim < 4 or len(mask) in (1, count))
    return None if fits else "doesn't match the image"


def _odd_objects(value: Any, key: str) -> str | None:
    for part in value if type(value) is list and key in BOX_MODES else [value]:
        if type(part) not in (torch.Tensor, Boxes if key in BOX_MODES else Keypoints):
            return f"is a {type(part).__name__}"
        if key == "keypoints" and not part.dtype.is_floating_point:
            return f"is {part.dtype}"
    return None


def obstacle(values: Sequence[Any], keys: Keys, runner: Runner) -> str | None:
    """Why Kornia must take these itself, if it must. It then also says what is wrong with them, if anything is."""
    if len(values) != len(keys) or "input" not in keys:
        return "the arguments are not an image and its targets, as data_keys lists them"
    image = values[first := keys.index("input")]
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
            reason = _odd_mask(value, len(image) if image.ndim == 4 else 1, image.shape[-2:], runner)
        else:
            reason = _odd_objects(value, key)
        if reason:
            return f"the {key} {reason}"
    return None


def opened(value: Any, key: str) -> Any:
    """Boxes go through a pipeline as four corners, and are fitted at its end."""
    return Boxes.from_tensor(value, BOX_MODES[key]) if key in BOX_MODES and type(value) is not Boxes else value


def closed(result: Any, given: Any, key: str) -> Any:
    return result.to_tensor(BOX_MODES[key]) if key in BOX_MODES and type(given) is not Boxes else result
