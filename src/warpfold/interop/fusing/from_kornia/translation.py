"""Reading a live Kornia module."""

from collections.abc import Mapping
from typing import Any

import kornia.augmentation as K
import torch
from kornia.constants import DataKey

from ....transforms.base import Transform
from ..rules import has_hooks
from .natively import Native, extras
from .nodes import Augmentation, Series
from .table import REASONS, RULES

_OVERRIDES = {"resample", "align_corners"}


def children_of(native: Any) -> list[Any] | None:
    if type(native) is torch.nn.Sequential:
        return list(native)
    return list(native.children()) if type(native) in (K.AugmentationSequential, K.ImageSequential) else None


def translate(native: Any) -> Transform:
    for options in extras(native).values():
        for name in options.keys() - _OVERRIDES:
            return Native(native, f"its extra_args set {name}")
    return _translate(native, extras(native))


def _translate(native: Any, extra_args: Mapping[Any, Any]) -> Transform:
    held = children_of(native)
    if has_hooks(native):
        return Native(native, "it has hooks")
    if held is None:
        if reason := _unknown(native):
            return Native(native, reason)
        leaf = Augmentation(native, extra_args.get(DataKey.INPUT, {}), extra_args.get(DataKey.MASK, {}))
        return Native(native, reason) if (reason := leaf._rule.refusal(leaf.settings)) else leaf
    if type(native) is torch.nn.Sequential:
        return Series([_translate(member, extra_args) for member in held])
    if reason := _indivisible(native, held):
        return Native(native, reason)
    counts = (native.random_apply[0], native.random_apply[1] - 1) if native.random_apply else None
    return Series([_translate(member, extra_args) for member in held], counts, native.random_apply_weights.tolist())


def _unknown(native: Any) -> str | None:
    kind, name = type(native), type(native).__name__
    if not kind.__module__.startswith("kornia.augmentation."):
        return "it is not one of Kornia's own augmentations"
    if name not in RULES or getattr(K, name) is not kind:
        return REASONS.get(name, "it has no translation")
    return "it has learnable parameters" if next(native.parameters(), None) is not None else None


def _indivisible(native: Any, held: list[Any]) -> str | None:
    """Why a container can't be run one member at a time."""
    if any(isinstance(module, K.VideoSequential | K.AugmentationBase3D) for module in native.modules()):
        return "it works on videos or volumes"
    mixes = sum(isinstance(member, K.MixAugmentationBaseV2) for member in held)
    if mixes > (0 if native.random_apply else 1):
        return "it chooses among augmentations that mix samples"
    if native.random_apply and len(held) != len(native):
        return "it chooses among members of which one is listed twice"
    return (
        "its transformation_matrix_mode is 'rigid'"
        if vars(native).get("_transformation_matrix_arg") == "rigid"
        else None
    )
