"""From torchvision's objects to transforms: our containers around the table's rules, and what runs as itself."""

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
from ...fusing.libraries import library, owner_of
from ...fusing.rules import Config, Params, Rule, Translated, Untranslated, customised, no_draw
from . import colour, conversions, labels, policies, sizes, warps
from .acts import recolour
from .keywords import call_by_keywords
from .pictures import Pillow
from .releases import RELEASES
from .scene import Scene

RULES: dict[str, Rule] = {
    name: rule for table in (sizes, warps, colour, policies, conversions, labels) for name, rule in table.RULES.items()
}
_CONTAINERS = "Compose", "RandomApply", "RandomChoice", "RandomOrder"
_PILLOWS = "nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"
"""The interpolations, in the order of Pillow's numbers for them."""
_REASONS = {
    **dict.fromkeys(["FiveCrop", "TenCrop"], "it has several outputs"),
    "Lambda": "it is an opaque function",
    "LinearTransformation": "each of its values depends on every pixel",
}


def own_name(native: Any) -> str | None:
    """The name of its class, if that is one of torchvision's own."""
    kind = type(native)
    name = kind.__name__
    return name if kind in (getattr(v2, name, None), getattr(v1, name, None)) else None


def chance_of(native: Any) -> float | None:
    """The probability that it fires, if it has one. RandomPhotometricDistort's `p` is that of each of its parts."""
    return None if type(native) is v2.RandomPhotometricDistort else getattr(native, "p", None)


def forced(native: Any) -> Any:
    """A copy that always fires."""
    twin = deepcopy(native)
    if chance_of(twin) is not None:
        twin.p = 1.0
    return twin


def as_v2(native: Any) -> Any:
    if isinstance(native, v2.Transform):
        return native
    kind = getattr(v2, type(native).__name__)
    if kind is v2.ToTensor:  # whose constructor warns
        twin = object.__new__(kind)
        v2.Transform.__init__(twin)
        return twin
    given = {name: getattr(native, name) for name in inspect.signature(kind).parameters if hasattr(native, name)}
    return kind(**given)


def _outdated(native: Any) -> str | None:
    """The argument that was edited without what the constructor works out from it, which the original goes by."""
    if hasattr(native, "_log_ratio") and not torch.allclose(
        native._log_ratio.exp(), torch.tensor(native.ratio).float()
    ):
        return "ratio"
    if hasattr(native, "_dist") and not math.isclose(native._dist.concentration0, native.alpha, rel_tol=1e-5):
        return "alpha"
    return None


def _settings(native: Any, rule: Rule) -> Config:
    if name := _outdated(native):
        raise ValueError(f"its {name} was changed after it was built")
    settings = forced(as_v2(native))
    if (mode := getattr(settings, "interpolation", None)) is not None and not isinstance(mode, str):
        settings.interpolation = _PILLOWS[mode] if isinstance(mode, int) else mode.value
    if getattr(settings, "interpolation", None) in ("box", "hamming"):
        raise ValueError(f"its interpolation={settings.interpolation!r} is not translated")
    if reason := rule.settings.refusal(settings):
        raise ValueError(reason)
    settings.is_v1 = not isinstance(native, v2.Transform)
    for name, value in rule.read(settings).items():
        setattr(settings, name, value)
    return settings


class Ported(Translated):
    """In a scene it acts on each of the call's targets, or else lets the original run."""

    def __init__(self, native: Any, params: Params | None = None, p: float | None = None) -> None:
        name, chance = type(native).__name__, chance_of(native) if p is None else p
        self.native, self.is_v1 = forced(native), not isinstance(native, v2.Transform)
        super().__init__("torchvision", name, _settings(native, RULES[name]), 1.0 if chance is None else chance, params)
        self.inplace = getattr(native, "inplace", False)
        self.generators = {"torch"} if params is None and self._rule.draw is not no_draw else set()
        """The global generators that the original draws its parameters from."""

    def __reduce__(self) -> Any:
        return type(self), (self.native, self.params, self.p)

    def _fire(self, rng: Rng, frame: Frame) -> None:
        rule, settings = self._rule, self.settings
        if type(frame) is not Scene:
            fire = settings.ours._fire if self._name in labels.HANDED_OVER else super()._fire
            fire(rng, frame)
            return
        try:
            if frame.route is None:
                frame.open()
            self._admit(frame)
            act = rule.act or recolour
            act(rule, settings, rule.draw(settings, rng, frame) if self.params is None else self.params, frame)
            return
        except ValueError as error:
            reason = str(error)
        frame.call(self.native, reason, rng)

    def _admit(self, scene: Scene) -> None:
        if self.is_v1:
            _take_as_v1(scene)
        if self.inplace and any(image.is_input for image in scene.images):
            raise ValueError("with inplace=True it writes into the caller's own tensor")


def _take_as_v1(scene: Scene) -> None:
    """v1 knows neither structures nor TVTensors."""
    if type(scene.route) is not int or scene.label_maps or scene.shapes:
        raise ValueError("it takes nothing but one image")
    for image in scene.images:
        if image.kind is not Pillow:
            image.become(torch.Tensor)


class Native(Untranslated):
    def _fire(self, rng: Rng, frame: Frame) -> None:
        if type(frame) is Scene:
            frame.call(self.native, self.reason, rng)
        else:
            call_by_keywords(self, rng, frame)


def generators(transform: Any, natives: bool = True) -> set[str]:
    """The global generators that the original draws from. Without `natives`, only for the draws that we make."""
    if type(transform) is Native:
        return {"torch"} if natives else set()
    by_chance = {"torch"} if transform.p not in (0, 1) else set()
    if isinstance(transform, Ported):
        return transform.generators | by_chance
    # The members of a choice are wrapped in their weights.
    members: Any = transform
    inside = [weighted[0] for weighted in members] if type(transform) is OneOf else members
    choosing = by_chance if type(transform) is Sequential else {transform._chooses_with}
    return choosing.union(*(generators(member, natives) for member in inside))


def members(native: Any) -> list[Any] | None:
    if RELEASES.refusal:
        return None
    if type(native) is torch.nn.Sequential:
        return list(native)
    return list(native.transforms) if own_name(native) in _CONTAINERS else None


def _container(native: Any, inside: list[Transform]) -> Transform:
    name = type(native).__name__
    if name not in ("RandomChoice", "RandomOrder"):
        return Sequential(inside, p=native.p if name == "RandomApply" else 1)
    chooser: Any
    if name == "RandomChoice":
        weights = native.p or [1.0] * len(inside)
        chooser = OneOf([Sequential([one], p=weight / sum(weights)) for one, weight in zip(inside, weights)], p=1)
    else:
        chooser = RandomOrder(inside, n=len(inside))
    chooser._chooses_with = "torch" if isinstance(native, v2.Transform) else "random"
    return chooser


def translate(native: Any) -> Transform:
    if owner_of(native) == "timm":
        return library("timm").translate(native)
    if reason := RELEASES.refusal or customised(native):
        return Native(native, reason)
    name = own_name(native)
    if (inside := members(native)) is not None:
        return _container(native, [translate(member) for member in inside])
    if name not in RULES:
        return Native(native, _REASONS.get(name or "", "it is not one of torchvision's own classes"))
    try:
        return Ported(native)
    except (TypeError, ValueError) as error:
        return Native(native, str(error))
