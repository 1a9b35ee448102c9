"""Translating torchvision's objects: containers become ours, and any other follows a rule or runs natively."""

import inspect
import math
from copy import deepcopy
from typing import Any

import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

from ....transforms.base import Transform
from ....transforms.containers import OneOf, RandomOrder, Sequential
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign, library, owner_of
from ...fusing.rules import Config, Params, Rule, Translated, Untranslated, customised, no_draw
from . import colour, conversions, labels, policies, sizes, warps
from .appliers import recolour
from .keywords import call_by_keywords
from .pictures import Pillow
from .releases import RELEASES
from .sample import Sample

RULES: dict[str, Rule] = {
    name: rule for table in (sizes, warps, colour, policies, conversions, labels) for name, rule in table.RULES.items()
}
_CONTAINERS = "Compose", "RandomApply", "RandomChoice", "RandomOrder"
_PILLOW_KERNELS = "nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"
"""The interpolations, in the order of Pillow's numbers for them."""
_REASONS = {
    **dict.fromkeys(["FiveCrop", "TenCrop"], "it has several outputs"),
    "Lambda": "it is an opaque function",
    "LinearTransformation": "each of its values depends on every pixel",
}


def _torchvision_name(native: Foreign) -> str | None:
    """Return the name of the object's class, or None if that is not one of torchvision's own."""
    kind = type(native)
    name = kind.__name__
    return name if kind in (getattr(v2, name, None), getattr(v1, name, None)) else None


def chance_of(native: Foreign) -> float | None:
    """Return the transform's probability, if it has one. RandomPhotometricDistort's `p` is for each of its parts."""
    return None if type(native) is v2.RandomPhotometricDistort else getattr(native, "p", None)


def forced(native: Foreign) -> Any:
    """Return a copy of the transform that always fires."""
    twin = deepcopy(native)
    if chance_of(twin) is not None:
        twin.p = 1.0
    return twin


def as_v2(native: Foreign) -> Any:
    """Return the v2 transform with the same arguments as a v1 transform. A v2 transform is returned as it is."""
    if isinstance(native, v2.Transform):
        return native
    kind = getattr(v2, type(native).__name__)
    if kind is v2.ToTensor:  # whose constructor warns
        twin = object.__new__(kind)
        v2.Transform.__init__(twin)
        return twin
    given = {name: getattr(native, name) for name in inspect.signature(kind).parameters if hasattr(native, name)}
    return kind(**given)


def _outdated(native: Foreign) -> str | None:
    """Name an argument that was edited, if the original still uses a value that its constructor derived from the old
    one.
    """
    if hasattr(native, "_log_ratio") and not torch.allclose(
        native._log_ratio.exp(), torch.tensor(native.ratio).float()
    ):
        return "ratio"
    if hasattr(native, "_dist") and not math.isclose(native._dist.concentration0, native.alpha, rel_tol=1e-5):
        return "alpha"
    return None


def _settings(native: Foreign, rule: Rule) -> Config:
    """Return a v2 copy of the transform, with what the rule reads. Raise a ValueError if the rule refuses it."""
    if name := _outdated(native):
        raise ValueError(f"its {name} was changed after it was built")
    settings = forced(as_v2(native))
    if (mode := getattr(settings, "interpolation", None)) is not None and not isinstance(mode, str):
        settings.interpolation = _PILLOW_KERNELS[mode] if isinstance(mode, int) else mode.value
    if getattr(settings, "interpolation", None) in ("box", "hamming"):
        raise ValueError(f"its interpolation={settings.interpolation!r} is not translated")
    if reason := rule.settings.refusal(settings):
        raise ValueError(reason)
    settings.is_v1 = not isinstance(native, v2.Transform)
    for name, value in rule.read(settings).items():
        setattr(settings, name, value)
    return settings


class TorchvisionTransform(Translated):
    """A translated transform. In a Sample it applies its rule to every target, and runs the original if the rule
    refuses.
    """

    def __init__(self, native: Foreign, params: Params | None = None, p: float | None = None) -> None:
        name = type(native).__name__
        chance = chance_of(native) if p is None else p
        self.native = forced(native)
        self.is_v1 = not isinstance(native, v2.Transform)
        super().__init__("torchvision", name, _settings(native, RULES[name]), 1.0 if chance is None else chance, params)
        self.inplace = getattr(native, "inplace", False)
        self.generators = {"torch"} if params is None and self._rule.draw is not no_draw else set()
        """The global generators that the original draws its parameters from."""

    def __reduce__(self) -> Any:
        return type(self), (self.native, self.params, self.p)

    def _fire(self, rng: Rng, frame: Frame) -> None:
        rule = self._rule
        settings = self.settings
        if type(frame) is not Sample:
            fire = settings.ours._fire if self._name in labels.HANDED_OVER else super()._fire
            fire(rng, frame)
            return
        try:
            if frame.structure is None:
                frame.open()
            self._admit(frame)
            applier = rule.applier or recolour
            applier(rule, settings, rule.draw(settings, rng, frame) if self.params is None else self.params, frame)
            return
        except ValueError as error:
            reason = str(error)
        frame.call(self.native, reason, rng)

    def _admit(self, sample: Sample) -> None:
        """Raise a ValueError if the original must take this sample."""
        if self.is_v1:
            _take_as_v1(sample)
        if self.inplace and any(image.is_input for image in sample.images):
            raise ValueError("with inplace=True it writes into the caller's own tensor")


Ported = TorchvisionTransform
"""Pickles of version 1 name the class so."""


def _take_as_v1(sample: Sample) -> None:
    """Treat the sample as v1 does, which takes one image and knows neither structures nor TVTensors."""
    if type(sample.structure) is not int or sample.label_maps or sample.shapes:
        raise ValueError("it takes nothing but one image")
    for image in sample.images:
        if image.kind is not Pillow:
            image.become(torch.Tensor)


class Native(Untranslated):
    """A transform that torchvision runs."""

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if type(frame) is Sample:
            frame.call(self.native, self.reason, rng)
        else:
            call_by_keywords(self, rng, frame)


def generators(transform: Any, natives: bool = True) -> set[str]:
    """Name the global generators that the original draws from. Without `natives`, leave out those of native members."""
    if type(transform) is Native:
        return {"torch"} if natives else set()
    by_chance = {"torch"} if transform.p not in (0, 1) else set()
    if isinstance(transform, TorchvisionTransform):
        return transform.generators | by_chance
    # The members of a choice are wrapped in their weights.
    members: Any = transform
    inside = [weighted[0] for weighted in members] if type(transform) is OneOf else members
    choosing = by_chance if type(transform) is Sequential else {transform._chooses_with}
    return choosing.union(*(generators(member, natives) for member in inside))


def members(native: Foreign) -> list[Any] | None:
    if RELEASES.refusal:
        return None
    if type(native) is torch.nn.Sequential:
        return list(native)
    return list(native.transforms) if _torchvision_name(native) in _CONTAINERS else None


def _container(native: Foreign, inside: list[Transform]) -> Transform:
    name = type(native).__name__
    if name not in ("RandomChoice", "RandomOrder"):
        return Sequential(inside, p=native.p if name == "RandomApply" else 1)
    chooser: Any
    if name == "RandomChoice":
        weights = native.p or [1.0] * len(inside)
        chooser = OneOf([Sequential([member], p=weight / sum(weights)) for member, weight in zip(inside, weights)], p=1)
    else:
        chooser = RandomOrder(inside, n=len(inside))
    chooser._chooses_with = "torch" if isinstance(native, v2.Transform) else "random"
    return chooser


def translate(native: Foreign) -> Transform:
    if owner_of(native) == "timm":
        return library("timm").translate(native)
    if reason := RELEASES.refusal or customised(native):
        return Native(native, reason)
    name = _torchvision_name(native)
    if (inside := members(native)) is not None:
        return _container(native, [translate(member) for member in inside])
    if name not in RULES:
        return Native(native, _REASONS.get(name or "", "it is not one of torchvision's own classes"))
    try:
        return TorchvisionTransform(native)
    except (TypeError, ValueError) as error:
        return Native(native, str(error))
