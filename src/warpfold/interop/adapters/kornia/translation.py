"""Translating a Kornia module, or finding the reason why it must run natively."""

from collections.abc import Mapping
from typing import Any

import kornia.augmentation as K
import torch
from kornia.constants import DataKey
from torch.distributions import Bernoulli, Distribution, Uniform

from ....transforms.base import Transform
from ...fusing.libraries import Foreign
from ...fusing.rules import customised
from .natively import Native, extras
from .nodes import Augmentation, Series
from .reading import plain
from .releases import BEFORE_0_9, RELEASES
from .table import REASONS, RULES

_OVERRIDES = {"resample", "align_corners"}
_FLAGS = {
    *("resample", "align_corners", "padding_mode", "fill_value", "size", "side", "antialias", "cropping_mode"),
    *("padding", "pad_if_needed", "fill", "pad_mode", "pad_value", "crop_if_exceeds", "mean", "std", "max_val"),
    *("kernel_size", "border_type", "separable", "normalized"),
}
"""The flags that the rules read. The last two are not read, since they only choose between ways to the same result."""


def children_of(native: Foreign) -> list[Any] | None:
    """Return the members of a container that can be translated, and None for anything else."""
    if type(native) is torch.nn.Sequential:
        return list(native)
    return list(native.children()) if type(native) in (K.AugmentationSequential, K.ImageSequential) else None


def generators(transform: Transform) -> set[str]:
    return {"torch"}


def translate(native: Foreign) -> Transform:
    if RELEASES.refusal:
        return Native(native, RELEASES.refusal)
    if BEFORE_0_9 and any(type(module) is K.PadTo for module in _size_dependent(native)[:-1]):
        return Native(native, "after a PadTo, this release draws for the size that the image had before it")
    for options in extras(native).values():
        for name in options.keys() - _OVERRIDES:
            return Native(native, f"its extra_args set {name}")
    return _translate(native, extras(native))


def _size_dependent(native: Foreign) -> list[Any]:
    """Return the augmentations whose draws may depend on the image's size."""
    found = [module for module in native.modules() if isinstance(module, K.AugmentationBase2D)]
    return [module for module in found if type(module) not in (K.Normalize, K.Denormalize)]


def _translate(native: Foreign, extra_args: Mapping[Any, Any]) -> Transform:
    held = children_of(native)
    if reason := customised(native):
        return Native(native, reason)
    if held is None:
        if reason := _unknown(native) or _unread(native):
            return Native(native, reason)
        leaf = Augmentation(native, extra_args.get(DataKey.INPUT, {}), extra_args.get(DataKey.MASK, {}))
        return Native(native, reason) if (reason := leaf.refusal()) else leaf
    if type(native) is torch.nn.Sequential:
        return Series([_translate(member, extra_args) for member in held])
    if reason := _indivisible(native, held):
        return Native(native, reason)
    counts = (native.random_apply[0], native.random_apply[1] - 1) if native.random_apply else None
    members = [
        Native(member, "Kornia gives a torch.nn.Sequential only the image")
        if type(member) is torch.nn.Sequential
        else _translate(member, extra_args)
        for member in held
    ]
    return Series(members, counts, native.random_apply_weights.tolist())


def _unknown(native: Foreign) -> str | None:
    """Return the reason why the object's class has no rule, or None if it has one."""
    kind = type(native)
    name = type(native).__name__
    if not kind.__module__.startswith("kornia.augmentation."):
        return "it is not one of Kornia's own augmentations"
    if name not in RULES or getattr(K, name) is not kind:
        return REASONS.get(name, "it has no translation")
    return None


def _unread(native: Foreign) -> str | None:
    """Return a reason to run the augmentation natively if it has a setting that no rule would heed."""
    if next(native.parameters(), None) is not None:
        return "it has learnable parameters"
    for name in native.flags.keys() - _FLAGS:
        return f"its flag {name} is not translated"
    for name in "p", "p_batch":
        # Before 0.9, a chance is drawn from a distribution that the constructor makes.
        chance = getattr(native, name)
        distribution = vars(native).get(f"_{name}_gen")
        if (
            distribution
            and chance not in (0, 1)
            and (type(distribution) is not Bernoulli or abs(distribution.probs - chance) > 1e-6)
        ):
            return f"its {name} was changed after it was built"
    sizes = [getattr(native, "size", None), getattr(native._param_generator, "output_size", None)]
    if type(native) is K.RandomCrop:
        sizes.append(native._param_generator.size)
    if any(size is not None and plain(size) != plain(native.flags.get("size")) for size in sizes):
        return "its size was changed after it was built"
    return _unread_draws(native._param_generator)


def _unread_draws(generator: Any) -> str | None:
    """Return a reason to run natively if the parameter generator draws otherwise than from fixed uniform ranges."""
    if generator is None:
        return None
    if not type(generator).__module__.startswith("kornia.") or customised(generator):
        return "its _param_generator is not Kornia's own"
    for name, sampler in {**vars(generator), **vars(generator).get("sampler_dict", {})}.items():
        if isinstance(sampler, Distribution) and (not isinstance(sampler, Uniform) or sampler.low.requires_grad):
            return f"its {name} is not a fixed uniform range"
    return None


def _indivisible(native: Foreign, held: list[Any]) -> str | None:
    """Return the reason why a container can't be run one member at a time, or None."""
    if any(isinstance(module, K.VideoSequential | K.AugmentationBase3D) for module in native.modules()):
        return "it works on videos or volumes"
    mixes = sum(isinstance(member, K.MixAugmentationBaseV2) for member in held)
    if mixes > (0 if native.random_apply else 1):
        return "it chooses among augmentations that mix samples"
    choices = native.random_apply_weights.count_nonzero()
    if BEFORE_0_9 and native.random_apply and choices < min(len(held), native.random_apply[1] - 1):
        return "this release may choose a member whose random_apply_weights is 0"
    if len(held) != len(native):
        return "one of its members is listed twice"
    if vars(native).get("_transformation_matrix_arg") == "rigid":
        return "its transformation_matrix_mode is 'rigid'"
    return None
