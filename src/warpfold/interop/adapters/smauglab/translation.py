"""Reading a live pipeline of SmaugLab's.

A member's arguments are those of its config, and of its attributes where it keeps them. They are believed only if a new
member that SmaugLab makes from them has the same state, so an edit is either followed or noticed.
"""

import inspect
import math
import sys
from collections.abc import Mapping
from copy import copy
from enum import Enum
from functools import cache
from typing import Any

import kornia
import numpy as np
import torch

from ....compose import Compose
from ....transforms.base import Transform
from ...fusing.releases import Releases
from ...fusing.rules import Untranslated, has_hooks
from ...fusing.seeding import globally_seeded
from ...serialization.smauglab import GPU_NAMES, gpu_bucket, gpu_transform
from ..kornia import stand_in as kornias

RESULTS = {*kornias.RESULTS, "training", "_warned_em"}
"""The attributes that change nothing about a later call."""
BUCKET = "RandomChooseXTransformsGPU"
_PIPELINES = "AugTransformsGPU", "AugTransformsGPURandomOrder", "AugTransformsGPURandomOrderTA"
_OF_TORCH = {*vars(torch.nn.Module())} - {"_modules", "_parameters", "_buffers"}
_CHANCES = {"p": "_p_gen", "p_batch": "_p_batch_gen"}
"""Each probability, and the distribution that Kornia makes of it."""
_UNCOMPARED = {*RESULTS, *_OF_TORCH, *_CHANCES.values(), "device", "dtype"}
_ANY_VALUE = {
    *("transform_params", "random_apply_weights", "_valid_ops_for_transform_computation", "contains_3d_augmentation"),
    *("_modules", "_same_on_batch"),
}
"""The attributes of a pipeline that may have any value."""
_AS_MADE = {
    "data_keys": ["IMAGE", "MASK"],
    "extra_args": {"MASK": {"resample": "NEAREST", "align_corners": None}},
    "random_apply": False,
    "if_unsupported_ops": "raise",
    "contains_video_sequential": False,
    "_keepdim": None,
    "_transformation_matrix_arg": "silent",
    "_parameters": {},
    "_buffers": {},
}
"""The values that a pipeline's other attributes must have, as `_state` gives them."""


class _NotUnderstood(Exception):
    """The whole pipeline must run natively, for the reason in the message."""


@cache
def _release_refusal() -> str | None:
    smauglab = Releases("SmaugLab", getattr(sys.modules["smauglab"], "__version__", "unknown"), "2.0.0", "2.0.0")
    return smauglab.refusal or Releases("SmaugLab on Kornia", kornia.__version__, "0.8.3", "0.8.3").refusal


def is_smauglabs(native: object, *names: str) -> bool:
    """Whether its class is SmaugLab's own of one of these names, and not a user's."""
    return type(native).__name__ in names and type(native).__module__.startswith("smauglab.")


def _state(value: Any) -> Any:
    """Plain data that is equal for two objects if they are set alike."""
    if isinstance(value, Enum):
        return "IMAGE" if value.name == "INPUT" else value.name
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_state, value))
    if isinstance(value, Mapping):
        return {_state(key): _state(item) for key, item in value.items()}
    if hasattr(value, "__dict__") and not inspect.isroutine(value):
        return type(value), _attributes(value)
    return value


def _is_method(value: object, native: object, name: str) -> bool:
    return inspect.ismethod(value) and value.__self__ is native and value.__func__ is getattr(type(native), name, None)


def _attributes(native: object) -> dict[str, Any]:
    """The `_state` of each attribute that is compared.

    A method that was replaced for a while is left behind as an attribute, and is no edit.
    """
    return {
        name: _state(value)
        for name, value in vars(native).items()
        if name not in _UNCOMPARED and not _is_method(value, native, name)
    }


def _first_difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """The name of an attribute, or of a submodule, that differs."""
    for name in sorted({*first, *second}):
        if name not in first or name not in second or first[name] != second[name]:
            return _first_difference(first[name], second[name]) if name == "_modules" else name
    return None


def _chance(member: Any, name: str) -> float:
    """The probability with which the member really draws.

    Kornia draws from the distribution that it made at first, whatever other fraction the attribute is given.
    """
    given = getattr(member, name)
    distribution: Any = getattr(member, _CHANCES[name], None)
    if given in (0, 1):
        return given
    if type(distribution) is not torch.distributions.Bernoulli:
        raise _NotUnderstood(f"the {name} of its {type(member).__name__} was edited")
    drawn = float(distribution.probs)
    return given if math.isclose(given, drawn, rel_tol=1e-6) else drawn


def _confirm(member: Any, arguments: Mapping[str, Any]) -> None:
    """Raise unless SmaugLab makes a member with the same state from these arguments."""
    name = type(member).__name__
    try:
        twin = type(member)(**arguments)
    except Exception as error:
        raise _NotUnderstood(f"SmaugLab refuses the attributes of its {name} as arguments: {error}") from None
    twin.same_on_batch = member.same_on_batch  # as a pipeline sets it
    if edited := _first_difference(_attributes(member), _attributes(twin)):
        raise _NotUnderstood(f"the {edited} of its {name} was edited")


def _kept_arguments(member: Any) -> dict[str, Any]:
    """The arguments that a member keeps as attributes of the same names."""
    return {name: vars(member)[name] for name in inspect.signature(type(member)).parameters if name in vars(member)}


def _transform(member: Any, config: Mapping[str, Any], in_bucket: bool) -> Transform:
    """Translate one member. A bucket reads its members' `p` itself, so there Kornia's distributions don't count."""
    name = type(member).__name__
    if not is_smauglabs(member, *GPU_NAMES):
        raise _NotUnderstood(f"its member {name} has no translation")
    given = {key: value for key, value in config.get(name, {}).items() if not key.startswith("_")}
    arguments = {**given, **_kept_arguments(member)}
    _confirm(member, arguments)
    chances = {} if in_bucket else {chance: _chance(member, chance) for chance in _CHANCES}
    try:
        return gpu_transform(name, {**arguments, **chances, "same_on_batch": member.same_on_batch})
    except ValueError as error:
        raise _NotUnderstood(str(error)) from None


def _bucket(bucket: Any, config: Mapping[str, Any]) -> Transform:
    inside = list(bucket.transforms_list)
    _confirm(bucket, {**_kept_arguments(bucket), "transforms_list": inside, "label": bucket.provenance_label})
    if bucket.num_transforms != len(inside) or bucket.p_batch != 1:
        raise _NotUnderstood(f"the num_transforms or p_batch of its {BUCKET} was edited")
    translated = [_transform(member, config, in_bucket=True) for member in inside]
    return gpu_bucket(translated, bucket.random_order, bucket.same_on_batch, _chance(bucket, "p"))


def _members(native: Any) -> list[Transform]:
    if not is_smauglabs(native, *_PIPELINES):
        raise _NotUnderstood("it has no translation")
    if reason := _release_refusal():
        raise _NotUnderstood(reason)
    if any(map(has_hooks, native.modules())):
        raise _NotUnderstood("it has hooks")
    attributes = {name: _state(value) for name, value in vars(native).items() if name not in _UNCOMPARED | _ANY_VALUE}
    if edited := _first_difference(attributes, _AS_MADE):
        raise _NotUnderstood(f"its {edited} was edited")
    config = native.transform_params
    members = [
        _bucket(member, config) if is_smauglabs(member, BUCKET) else _transform(member, config, False)
        for member in native
    ]
    if native.same_on_batch and not all(member.same_on_batch for member in native):
        raise _NotUnderstood("it has same_on_batch, and a member doesn't")
    return members


def translate(native: Any) -> Transform:
    """A Compose, or an `Untranslated` of the whole pipeline."""
    try:
        with globally_seeded(None):
            return Compose(_members(native))
    except _NotUnderstood as reason:
        # A stand-in doesn't watch the object that is named here. A copy lets it notice when an edit is undone.
        return Untranslated(copy(native) if is_smauglabs(native, *_PIPELINES) else native, str(reason))
