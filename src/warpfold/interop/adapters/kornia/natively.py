"""Letting Kornia run an untranslated module."""

from collections.abc import Mapping, Sequence
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch
from kornia.geometry.boxes import Boxes

from ....steps import Encoding
from ....transforms.frame import Array, Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from ...fusing.rules import Untranslated
from ...fusing.seeding import globally_seeded, torch_seeded
from .releases import BEFORE_0_10

_KEYS = {"image": "input", "mask": "mask", "bboxes": "bbox" if BEFORE_0_10 else "bbox_index", "keypoints": "keypoints"}
_FIRST_EDGE = -0.5 if BEFORE_0_10 else 0.0
"""The coordinate that a `Boxes` gives the left and top edges of the picture."""
_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


def run_alone(native: Foreign, values: Sequence[Any], keys: Sequence[Any], extra_args: Any = None) -> list[Any]:
    """Run a module as the only member of a container, which knows how to give it each kind of target."""
    options = {"extra_args": extra_args} if extra_args else {}
    results = K.AugmentationSequential(native, **options)(*values, data_keys=list(keys))
    return results if len(values) > 1 else [results]


def _only_colours(native: Foreign) -> bool:
    """Whether the module leaves masks, boxes and keypoints as they are."""
    kinds = K.AugmentationBase2D, K.MixAugmentationBaseV2, K.container.ImageSequentialBase
    return not isinstance(native, kinds) or (
        isinstance(native, K.IntensityAugmentationBase2D) and not isinstance(native, K.RandomErasing)
    )


class Native(Untranslated):
    """A module that Kornia runs. In a Compose, it gets the sample as a batch of one, in floats whose white is 1."""

    def _fire(self, rng: Rng, frame: Frame) -> None:
        data: Any = frame.contents.open()
        moves = not _only_colours(self.native)
        roles = {name: role for name, role in data.roles.items() if moves or role.startswith(("image", "volume"))}
        for name, role in roles.items():
            if role not in _KEYS:
                raise ValueError(f"{self._name}: Kornia runs it, and can't be given {name}")
        if "image" not in roles.values():
            raise ValueError(f"{self._name}: Kornia runs it, and needs an image")
        given = {name: np.asarray(data[name]) for name in roles}
        values = [_to_kornia(role, given[name], frame) for name, role in roles.items()]
        with (globally_seeded if self.seeded else torch_seeded)(rng.seed()), torch.no_grad():
            results = dict(zip(roles, run_alone(self.native, values, [_KEYS[role] for role in roles.values()])))
        canvas = next(iter(results.values())).shape[:-3:-1]
        taken = {
            name: _from_kornia(role, results[name], given[name], canvas, frame.encoding) for name, role in roles.items()
        }
        data.commit(self._name, taken, moves)


def _to_kornia(role: str, given: Array, frame: Frame) -> Any:
    """Convert a target to Kornia's form. Boxes come as shares of the canvas, and become four corners in pixels."""
    if role == "bboxes":
        corners = (given[:, :4] * (frame.canvas * 2) + _FIRST_EDGE)[:, _CORNERS]
        return Boxes(torch.from_numpy(corners).float().contiguous()[None])
    if role == "keypoints":
        return torch.from_numpy(given[None, :, :2]).float()
    planes = np.atleast_3d(given).transpose(2, 0, 1)[None]
    if role == "image":
        span = Encoding.of(given.dtype).span if given.dtype.kind == "u" else frame.encoding.span
        planes = (planes.astype(np.float32) - frame.encoding.low) / np.float32(span)
    return torch.from_numpy(planes)


def _from_kornia(role: str, result: Any, given: Array, canvas: Sequence[int], encoding: Encoding) -> Array:
    """Undo `_to_kornia`: convert Kornia's result to the type and layout of the target that was `given`."""
    if role == "bboxes":
        corners = (result.data[0].numpy() - _FIRST_EDGE) / canvas
        return np.hstack([corners.min(axis=1), corners.max(axis=1), given[:, 4:]])
    if role == "keypoints":
        return np.hstack([result[0].numpy(), given[:, 2:]])
    pixels: Array = result[0].numpy().transpose(1, 2, 0)
    if role == "image" and given.dtype.kind == "u":
        pixels = np.rint(pixels.clip(0, 1) * Encoding.of(given.dtype).span)
    elif role == "image":
        pixels = pixels * encoding.span + encoding.low
    return (pixels[..., 0] if given.ndim == 2 and pixels.shape[-1] == 1 else pixels).astype(given.dtype, copy=False)


def extras(native: Foreign) -> Mapping[Any, Mapping[str, Any]]:
    """Return a container's `extra_args`. Kornia heeds only those of the outermost container."""
    return getattr(native, "extra_args", None) or {}
