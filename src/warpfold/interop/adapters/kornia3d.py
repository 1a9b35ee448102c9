"""The adapter for Kornia's augmentations of volumes. Kornia makes the draws, whose cost is small beside a volume's.

A rule's `apply(native, params, volume)` returns the steps of each sample that Kornia drew for.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import compress
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch

from ...backends import Queue
from ...steps import Steps
from ...steps.memory import device_of, empty
from ...targets.arrays.tensors import to_tensor
from ...transforms.base import Transform
from ...transforms.containers import Sequential
from ...transforms.frame import Array
from ...transforms.volumes.maps import Style, rearrange, resample, window
from ..fusing.engine import Engine
from ..fusing.libraries import Foreign, Injected, runner_and_stream
from ..fusing.rules import Outline, Rule, Untranslated, customised, notes_on
from ..fusing.seeding import call_seeded, torch_seeded
from ..fusing.settings import Check
from ..verify.synthetic_labels import scan_of
from .kornia.calls import keys_of
from .kornia.natively import extras
from .kornia.releases import BEFORE_0_9, BEFORE_0_10, RELEASES
from .kornia.stand_in import RESULTS as RESULTS
from .kornia.stand_in import forget_last_draw
from .kornia.stand_in import stand_in_methods as stand_in_methods
from .scans import Refusal, Volume
from .scans.adapter import SameDraw

_KERNELS = {"BILINEAR": "linear", "NEAREST": "nearest"}


def _flip(axis: int) -> Callable[..., list[Steps]]:
    return lambda native, params, volume: [rearrange(volume.form.canvas, flipped=[axis])] * len(params["batch_prob"])


def _warp(native: Foreign, params: Mapping[str, Any], volume: Volume) -> list[Steps]:
    like = torch.empty(()).expand(len(params["angles" if "angles" in params else "yaw"]), 1, *volume.shape)
    inverses = np.linalg.inv(native.compute_transformation(like, params, native.flags).double().numpy())
    if BEFORE_0_10 and not native.flags["align_corners"]:
        # The grid's ends are put at the corner voxels' centres, and then read as their edges.
        scales = np.array([max(side - 1, 1) / side for side in volume.shape[::-1]])
        inwards = np.diag([*scales, 1.0])
        inwards[:3, 3] = scales / 2
        inverses = np.linalg.inv(inwards) @ inverses @ inwards
    style = Style(_KERNELS[native.flags["resample"].name], "nearest", "constant")
    return [[resample(inverse[2::-1, 2::-1], inverse[2::-1, 3], volume.shape, style)] for inverse in inverses]


def _crop(native: Foreign, params: Mapping[str, Any], volume: Volume) -> list[Steps]:
    corners = params["src"][:, 0].long().tolist()
    canvas = tuple((native.size if type(native) is K.CenterCrop3D else native.flags["size"])[::-1])
    return [window(volume.form.canvas, corner, canvas) for corner in corners]


def _warp_refusal(native: Foreign) -> str | None:
    mode = native.flags["resample"].name
    return None if mode in _KERNELS else f"resample={mode.lower()!r}"


def _crop_refusal(native: Foreign) -> str | None:
    if name := next(filter(native.flags.get, ["padding", "pad_if_needed"]), None):
        return name
    if native.p * native.p_batch != 1:
        return "a p below 1"
    if BEFORE_0_10 and not native.flags["align_corners"]:
        return "align_corners=False, with which this release interpolates"
    return _warp_refusal(native)


RULES = {
    **{f"Random{name}Flip3D": Rule(_flip(axis)) for axis, name in enumerate(["Depthical", "Vertical", "Horizontal"])},
    **dict.fromkeys(["RandomAffine3D", "RandomRotation3D"], Rule(_warp, Check(_warp_refusal))),
    **dict.fromkeys(["RandomCrop3D", "CenterCrop3D"], Rule(_crop, Check(_crop_refusal))),
}


_Member = Outline
"""Pickles of version 1 name this class."""


def _leaves(native: Foreign) -> list[Any]:
    return list(native.children()) if type(native) is K.AugmentationSequential else [native]


def _refusal(native: Foreign) -> str | None:
    """Return the reason why the whole module must run natively, or None."""
    if RELEASES.refusal:
        return RELEASES.refusal
    if vars(native).get("random_apply"):
        return "it has random_apply"
    if extras(native) not in ({}, extras(K.AugmentationSequential())):
        return "it has extra_args"
    if reason := next(filter(None, map(customised, [native, *_leaves(native)])), None):
        return reason
    if type(native) is K.AugmentationSequential and len(_leaves(native)) != len(native):
        return "one of its members is listed twice"
    if next(native.parameters(), None) is not None:
        return "it has learnable parameters"
    sized = [type(leaf).__name__ for leaf in _leaves(native) if "Flip" not in type(leaf).__name__]
    if BEFORE_0_9 and any("Crop" in name for name in sized[:-1]):
        return "after a crop, this release draws for the size that the volume had before it"
    for leaf in _leaves(native):
        name = type(leaf).__name__
        if name not in RULES or type(leaf) is not getattr(K, name):
            return f"{name} has no translation"
        if option := RULES[name].settings.refusal(leaf):
            return f"{name} has {option}"
    return None


def translate(native: Foreign) -> Transform:
    reason = _refusal(native)
    return Untranslated(native, reason) if reason else Sequential(list(map(Outline, _leaves(native))), 1)


class FusedModule(Engine, torch.nn.Module):  # type: ignore[misc]
    """The engine for batches of volumes, shaped (batch, channels, depth, height, width)."""

    def __init__(self, native: Foreign, transform: Transform, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.native = native
        self.transform = transform
        self._runner, self._stream = runner_and_stream(options)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return call_seeded(self._next_seed(), self._call, args, kwargs, None)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        notes = notes_on(self.transform)
        if args and not notes:
            with torch_seeded(None):
                self._call(args, kwargs, notes)
        return "\n".join(notes) or "nothing runs natively"

    def _call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], notes: list[str] | None) -> Any:
        if isinstance(self.transform, Untranslated):
            return self.hand_over(None, None, args, kwargs)
        keys = keys_of(tuple(kwargs.get("data_keys") or getattr(self.native, "data_keys", None) or ["input"]))
        try:
            if kwargs.keys() - {"data_keys"} or len(keys) != len(args):
                raise Refusal("its arguments are not those of data_keys")
            results = self._run(args, keys, notes)
        except Refusal as refusal:
            return self.hand_over(str(refusal), None, args, kwargs, notes)
        if notes is None:
            forget_last_draw([self.native, *_leaves(self.native)])
        return results if len(results) > 1 else results[0]

    def _draws(self, shape: tuple[int, ...]) -> list[Any]:
        """Let Kornia draw each member's parameters. A container draws for the size that it expects at each member."""
        params = self.native.forward_parameters(torch.Size(shape))
        return [item.data for item in params] if isinstance(params, list) else [params]

    def _run(self, args: Sequence[Any], keys: Sequence[str], notes: list[str] | None) -> list[Any]:
        for given, key in zip(args, keys):
            if key != "input" or not torch.is_tensor(given) or given.ndim != 5 or not len(given):
                raise Refusal(f"the {key} is not a batch of volumes")
            if given.shape[2:] != args[0].shape[2:] or len(given) != len(args[0]) or not given.is_floating_point():
                raise Refusal(f"the {key} is not of floats, or doesn't match the input")
        stacks = [[Volume(key, voxels, self._runner, notes) for voxels in given] for given, key in zip(args, keys)]
        for leaf, params in zip(_leaves(self.native), self._draws(args[0].shape)):
            name = type(leaf).__name__
            applies = (params["batch_prob"] > 0.5).tolist()
            for stack in stacks if any(applies) else ():
                drawn = RULES[name].apply(leaf, params, stack[0])
                # Before 0.9, Kornia draws only for the samples that it changes.
                for volume, steps in zip(compress(stack, applies), drawn if BEFORE_0_9 else compress(drawn, applies)):
                    volume.add(steps, name)
        queue = Queue(self._runner)
        results = []
        for stack in stacks:
            _, channels, encoding = stack[0].form
            results.append(empty((len(stack), channels, *stack[0].shape), encoding.dtype, device_of(stack[0].source)))
            for place, volume in enumerate(stack):
                volume.started(queue, results[-1][place])
        queue.run(torch.get_num_threads())
        return list(map(to_tensor, results))


fused = FusedModule


def members(native: Foreign) -> list[Any] | None:
    if _refusal(native) or len(_leaves(native)) == 1:
        return None
    return [K.AugmentationSequential(deepcopy(leaf), data_keys=native.data_keys) for leaf in _leaves(native)]


def injected(native: Foreign, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
    """Seed both versions alike, so that they take the same numbers from torch's generator."""
    twin = deepcopy(native)
    for leaf in _leaves(twin):
        leaf.p = leaf.p_batch = 1.0
    return Injected(SameDraw(lambda: twin, seed), SameDraw(lambda: FusedModule(twin, translate(twin), {}), seed))


def call_for(native: Foreign, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return (torch.from_numpy(np.stack([scan_of(photo)[0]] * 2)) / 255,), {}
