"""Translating Albumentations' objects to ours. Arguments are read from the attributes that the original itself uses."""

import inspect
import warnings
from collections.abc import Callable
from copy import deepcopy
from numbers import Real
from typing import Any

import albumentations
import numpy as np

from ....arguments.registry import is_built_in
from ....compose import Compose
from ....steps import Map, Steps
from ....transforms import colour, containers, distortion, dropout, filters, geometry, mixing, noise, volumes, weather
from ....transforms.base import Transform
from ....transforms.frame import Frame
from ....transforms.functions import NoOp
from ....transforms.rng import Rng
from ....transforms.selective import SelectiveChannelTransform
from ...fusing.libraries import Foreign
from ...fusing.releases import Releases
from ...fusing.rules import customised, untranslated
from ...fusing.settings import among
from .native import Native, OtherRelease
from .ranges import after_normalize
from .seeds import walk

RELEASES = Releases("Albumentations", albumentations.__version__, "2.0.8", "2.0.8")
Arguments = dict[str, Any]

RULES: dict[str, Any] = {
    name: getattr(family, name)
    for family in (colour, distortion, dropout, filters, geometry, mixing, noise, volumes, weather)
    for name in family.__all__
    if hasattr(albumentations, name) or name in ("ToTensorV2", "ToTensor3D")
} | {"NoOp": NoOp}
"""Our class for each of Albumentations' classes, by name."""

_REREAD: dict[str, Callable[[Any], Arguments]] = {
    "AdditiveNoise": lambda native: {
        "noise_params": {k: v for k, v in native.noise_params.items() if k != "noise_type"}
    },
    "ShiftScaleRotate": lambda native: {
        "scale_limit": tuple(factor - 1 for factor in native.scale["x"]),
        "rotate_limit": native.rotate,
        "shift_limit_x": native.translate_percent["x"],
        "shift_limit_y": native.translate_percent["y"],
    },
}
"""Readers for the arguments whose attribute of the same name holds something else, or is not the one that is used."""

_COMMON = {"seed", "py_random", "random_generator", "processors", "params", "invalid_args", "deterministic", "save_key"}
"""The public attributes that every transform has, and that are not settings."""

_FAULTY: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "GlassBlur": ("mode", among("exact")),
    "HEStain": ("method", among("macenko")),
    "PixelDistributionAdaptation": ("transform_type", lambda kind: True),
    "Sharpen": ("method", among("gaussian")),
    "Downscale": ("interpolation_pair", lambda pair: 0 in pair.values()),
}
"""An argument, and a test for the values with which our transform deliberately makes another picture than theirs."""

_RESIZING = {"Resize", "RandomScale", "LongestMaxSize", "SmallestMaxSize", "CropAndPad"}
_RESIZING |= {"RandomResizedCrop", "RandomSizedCrop", "RandomSizedBBoxSafeCrop"}
_NEAREST_EXACT = 6


OwnName = str
"""Pickles of version 1 store the name of each transform as an instance of this class."""


class Leaning(Transform):
    """Wraps one of our resizes to use legacy nearest sampling, which is shifted to the top left as OpenCV's is."""

    def __init__(self, resize: Any) -> None:
        self.resize = resize
        self.p = resize.p
        self._name = resize._name

    _restyles = property(lambda self: self.resize)

    def __repr__(self) -> str:
        return repr(self.resize)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps = list(self.resize.draw(rng, frame))
        if steps and (last := steps[-1]).kernel:
            style = last.kernel, last.mask_kernel, last.border, last.fill, last.fill_mask
            steps[-1] = Map(last.matrix, last.canvas, *style, legacy_nearest=True)
        return steps


def refusal(native: Foreign) -> str | None:
    """Return the reason why this object can't be translated whatever its arguments, or None."""
    if RELEASES.refusal:
        return RELEASES.refusal
    if is_built_in(type(native)):
        return "it is warpfold's, which fuses only in warpfold's containers"
    if not type(native).__module__.startswith("albumentations."):
        return "it is a class of your own"
    return "it is replaying a record" if native.replay_mode else customised(native)


def translate(native: Foreign) -> Transform:
    if RELEASES.refusal:
        return OtherRelease(native, RELEASES.refusal)
    records = any(getattr(each, "deterministic", False) for each in walk(native))
    if records and not isinstance(native, albumentations.ReplayCompose):
        return Native(native, "it is deterministic, and records its draws for a ReplayCompose around it")
    if isinstance(native, albumentations.Compose) and native.processors and not native.main_compose:
        return Native(native, "it is inside another Compose, which gives it labels in its inner formats")
    return _translate(native, set(map(id, after_normalize(native))))


def _translate(native: Foreign, normalized: set[int]) -> Transform:
    """Translate any part of a pipeline. `normalized` has the ids of the members that get floats outside 0..1."""
    try:
        if reason := refusal(native):
            raise ValueError(reason)
        if id(native) in normalized:
            raise ValueError("it follows Normalize, and so gets floats outside 0..1")
        return _container(native, normalized) if isinstance(native, albumentations.BaseCompose) else _leaf(native)
    except (TypeError, ValueError) as error:
        return Native(native, str(error).removeprefix(f"{type(native).__name__}: "))


def _leaf(native: Foreign) -> Transform:
    """Build our transform with the original's arguments. A ValueError gives the reason why it must run natively."""
    name = type(native).__name__
    if name not in RULES:
        raise ValueError("it calls functions of your own" if name == "Lambda" else "it has no translation")
    if name in _FAULTY:
        option, is_faulty = _FAULTY[name]
        if is_faulty(value := getattr(native, option)):
            raise ValueError(f"with {option}={value!r}, warpfold's own {name} draws another picture, on purpose")
    names = [each for each in inspect.signature(type(native).__init__).parameters if hasattr(native, each)]
    arguments = {each: getattr(native, each) for each in names} | (_REREAD[name](native) if name in _REREAD else {})
    if derived := [each for each in vars(native) if each[0] != "_" and each not in _COMMON and each not in arguments]:
        _check_derived(native, arguments, derived)
    ours = RULES[name](**{each: value if callable(value) else deepcopy(value) for each, value in arguments.items()})
    ours._name = name
    if name not in _RESIZING:
        return ours
    kernels = {native.interpolation, native.mask_interpolation}
    if kernels == {0, _NEAREST_EXACT}:
        raise ValueError("its interpolation and mask_interpolation are different kinds of nearest pixel")
    return ours if _NEAREST_EXACT in kernels else Leaning(ours)


def _check_derived(native: Foreign, arguments: Arguments, names: list[str]) -> None:
    """Refuse a transform if the named attributes, which its constructor derives, no longer match its arguments."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rebuilt = type(native)(**arguments)
    for name in names:
        if name in vars(rebuilt) and _comparable(getattr(rebuilt, name)) != _comparable(getattr(native, name)):
            raise ValueError(f"it was changed after it was built, and its {name} no longer matches its arguments")


def _comparable(value: object) -> object:
    """Reduce a value to plain containers and rounded numbers, which can be compared with ==."""
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_comparable, value))
    if isinstance(value, Real):
        return round(float(value), 6)
    return value if value is None or isinstance(value, str) or callable(value) else type(value)


def _container(native: Foreign, normalized: set[int]) -> Transform:
    name = type(native).__name__
    if not all(hasattr(member, "p") for member in native.transforms):
        raise ValueError("it holds something that is not a transform")
    if name == "ReplayCompose" and not native.main_compose:
        raise ValueError("it records its draws inside another pipeline")
    members = [_translate(member, normalized) for member in native.transforms]
    if name == "OneOf":
        return containers.OneOf(list(map(forced, members, native.transforms_ps)), native.p)
    if name == "OneOrOther":
        return containers.OneOrOther(forced(members[0], 1.0), forced(members[-1], 1.0), p=native.p)
    if name in ("SomeOf", "RandomOrder"):
        return getattr(containers, name)(members, native.n, native.replace, native.p)
    if name == "SelectiveChannelTransform":
        if native.additional_targets or any(map(untranslated, members)):
            raise ValueError("it holds a transform that runs natively, or must leave additional targets alone")
        return SelectiveChannelTransform(members, native.channels, native.p)
    inner = [each for each in walk(native) if isinstance(each, albumentations.Compose)]
    if any(each.additional_targets.keys() - native.additional_targets.keys() for each in inner):
        raise ValueError("a Compose inside it has additional targets of its own")
    return (containers.Sequential if name == "Sequential" else Compose)(members, p=native.p)


def forced(member: Any, weight: float) -> Transform:
    """Give a member of a choice its weight as `p`.

    Albumentations fires a chosen member whatever its `p`, except for a SomeOf, a OneOrOther or a transform whose `p` is
    0. Those keep their `p`, inside a Sequential that takes the weight.
    """
    if isinstance(member, containers.SomeOf | containers.OneOrOther) or not (member.p or hasattr(member, "transforms")):
        return containers.Sequential([member], weight)
    member.p = weight
    return member
