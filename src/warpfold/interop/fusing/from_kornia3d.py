"""Kornia's augmentations of volumes. Beside a volume its own draws cost nothing, so they are used as they are."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch

from ...backends import Queue
from ...steps import Steps
from ...steps.memory import device_of, empty
from ...targets.tensors import to_tensor
from ...transforms.base import Transform
from ...transforms.containers import Sequential
from ...transforms.frame import Array
from ...transforms.volumes.maps import Style, rearrange, resample, window
from .from_kornia.calls import keys_of
from .from_kornia.natively import extras
from .libraries import Pinned, runner_and_stream
from .props import scan_of
from .rules import Untranslated, has_hooks, notes_on
from .scans import Case, Refusal, Volume
from .seeding import torch_seeded

_KERNELS = {"BILINEAR": "linear", "NEAREST": "nearest"}


def _flip(axis: int) -> Any:
    return lambda native, params, volume: [rearrange(volume.form.canvas, flipped=[axis])] * len(params["batch_prob"])


def _warp(native: Any, params: Mapping[str, Any], volume: Volume) -> list[Steps]:
    like = torch.empty(()).expand(len(params["batch_prob"]), 1, *volume.shape)
    backs = np.linalg.inv(native.compute_transformation(like, params, native.flags).double().numpy())
    style = Style(_KERNELS[native.flags["resample"].name], "nearest", "constant")
    return [[resample(back[2::-1, 2::-1], back[2::-1, 3], volume.shape, style)] for back in backs]


def _crop(native: Any, params: Mapping[str, Any], volume: Volume) -> list[Steps]:
    corners = params["src"][:, 0].long().tolist()
    return [window(volume.form.canvas, corner, tuple(native.flags["size"][::-1])) for corner in corners]


RULES = {
    **{f"Random{name}Flip3D": _flip(axis) for axis, name in enumerate(["Depthical", "Vertical", "Horizontal"])},
    **dict.fromkeys(["RandomAffine3D", "RandomRotation3D"], _warp),
    **dict.fromkeys(["RandomCrop3D", "CenterCrop3D"], _crop),
}


class _Member(Transform):
    p = 1.0

    def __init__(self, native: Any) -> None:
        self.native, self._name = native, type(native).__name__


def _leaves(native: Any) -> list[Any]:
    return list(native.children()) if type(native) is K.AugmentationSequential else [native]


def _refusal(native: Any) -> str | None:
    if vars(native).get("random_apply") or extras(native) not in ({}, extras(K.AugmentationSequential())):
        return "it has random_apply or extra_args"
    if any(map(has_hooks, [native, *_leaves(native)])):
        return "it has hooks"
    for leaf in _leaves(native):
        name, flags = type(leaf).__name__, getattr(leaf, "flags", {})
        if name not in RULES or type(leaf) is not getattr(K, name):
            return f"{name} has no translation"
        if flags.get("padding") or flags.get("pad_if_needed") or ("Crop" in name and leaf.p * leaf.p_batch != 1):
            return f"{name} pads, or may not fire"
        if "resample" in flags and flags["resample"].name not in _KERNELS:
            return f"{name} is bicubic"
    return None


def translate(native: Any) -> Transform:
    reason = _refusal(native)
    return Untranslated(native, reason) if reason else Sequential(list(map(_Member, _leaves(native))), 1)


class FusedModule(torch.nn.Module):  # type: ignore[misc]
    """Called as `native` is. It takes (batch, channels, depth, height, width) volumes."""

    def __init__(self, native: Any, transform: Transform, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.native, self.transform = native, transform
        self._runner, self._stream = runner_and_stream(options)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self._stream is None:
            return self._call(args, kwargs, None)
        with torch_seeded(self._stream.next()):
            return self._call(args, kwargs, None)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        notes = notes_on(self.transform)
        if args and not notes:
            with torch_seeded(None):
                self._call(args, kwargs, notes)
        return "\n".join(notes) or "nothing runs natively"

    def _call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], notes: list[str] | None) -> Any:
        keys = keys_of(tuple(kwargs.get("data_keys") or getattr(self.native, "data_keys", None) or ["input"]))
        try:
            if isinstance(self.transform, Untranslated) or kwargs.keys() - {"data_keys"} or len(keys) != len(args):
                raise Refusal("its arguments are not those of data_keys")
            results = self._run(args, keys, notes)
        except Refusal as refusal:
            if notes is not None:
                notes.append(f"this call runs natively: {refusal}")
            return self.native(*args, **kwargs)
        return results if len(results) > 1 else results[0]

    def _run(self, args: Sequence[Any], keys: Sequence[str], notes: list[str] | None) -> list[Any]:
        for given, key in zip(args, keys):
            if key != "input" or not torch.is_tensor(given) or given.ndim != 5 or not len(given):
                raise Refusal(f"the {key} is not a batch of volumes")
            if given.shape[2:] != args[0].shape[2:] or len(given) != len(args[0]) or not given.is_floating_point():
                raise Refusal(f"the {key} is not of floats, or doesn't match the input")
        dialect: Any = None
        case = Case(dialect, None, self._runner, False, notes)
        stacks = [[Volume(key, own, None, False, case) for own in given] for given, key in zip(args, keys)]
        for leaf in _leaves(self.native):
            params = leaf.forward_parameters(torch.Size((len(stacks[0]), 1, *stacks[0][0].shape)))
            for stack in stacks:
                drawn = RULES[name := type(leaf).__name__](leaf, params, stack[0])
                for volume, steps, chance in zip(stack, drawn, params["batch_prob"].tolist()):
                    volume.add(steps if chance > 0.5 else (), name)
        queue, results = Queue(self._runner), []
        for stack in stacks:
            _, channels, encoding = stack[0].form
            results.append(empty((len(stack), channels, *stack[0].shape), encoding.dtype, device_of(stack[0].source)))
            for place, volume in enumerate(stack):
                volume.started(queue, results[-1][place])
        queue.run(torch.get_num_threads())
        return list(map(to_tensor, results))


fused = FusedModule


def members(native: Any) -> list[Any] | None:
    if _refusal(native) or len(_leaves(native)) == 1:
        return None
    return [K.AugmentationSequential(deepcopy(leaf), data_keys=native.data_keys) for leaf in _leaves(native)]


class _Seeded:
    def __init__(self, seed: int, module: Any) -> None:
        self.seed, self.module, self.explain = seed, module, getattr(module, "explain", lambda *_, **__: "")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with torch_seeded(self.seed):
            return self.module(*args, **kwargs)


def pinned(native: Any, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Pinned:
    """Both sides take the same numbers from torch's generator."""
    twin = deepcopy(native)
    for leaf in _leaves(twin):
        leaf.p = leaf.p_batch = 1.0
    return Pinned(_Seeded(seed, twin), _Seeded(seed, FusedModule(twin, translate(twin), {})))


def call_for(native: Any, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return (torch.from_numpy(np.stack([scan_of(photo)[0]] * 2)) / 255,), {}
