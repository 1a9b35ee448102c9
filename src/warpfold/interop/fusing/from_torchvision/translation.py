"""From torchvision's objects to transforms: our containers around rows of the table, and what runs as itself."""

import inspect
from copy import deepcopy
from typing import Any

import torch
from torchvision import transforms as v1
from torchvision.transforms import v2
from torchvision.transforms.functional import _interpolation_modes_from_int

from ....transforms.base import Transform
from ....transforms.containers import OneOf, RandomOrder, Sequential
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ..rules import Params, Settings, Translated, Untranslated, has_hooks
from . import colour, conversions, labels, policies, sizes, warps
from .keywords import call_by_keywords
from .pictures import Pillow
from .port import Port
from .scene import Scene

RULES: dict[str, Port] = {
    name: port for table in (sizes, warps, colour, policies, conversions, labels) for name, port in table.RULES.items()
}
_CONTAINERS = "Compose", "RandomApply", "RandomChoice", "RandomOrder"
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


def _settings(native: Any, port: Port) -> Settings:
    settings = forced(as_v2(native))
    if (mode := getattr(settings, "interpolation", None)) is not None and not isinstance(mode, str):
        settings.interpolation = (_interpolation_modes_from_int(mode) if isinstance(mode, int) else mode).value
    if getattr(settings, "interpolation", None) in ("box", "hamming"):
        raise ValueError(f"it interpolates with {settings.interpolation}")
    if reason := port.refusal(settings):
        raise ValueError(reason)
    if port.public:
        settings.ours = port.public(settings)
    return settings


class Ported(Translated):
    """In a scene it acts on each of the call's targets, or else lets the original run."""

    _rule: Port

    def __init__(self, native: Any, params: Params | None = None, p: float | None = None) -> None:
        name, chance = type(native).__name__, chance_of(native) if p is None else p
        self.native, self.is_v1 = forced(native), not isinstance(native, v2.Transform)
        super().__init__("torchvision", name, _settings(native, RULES[name]), 1.0 if chance is None else chance, params)

    def __reduce__(self) -> Any:
        return Ported, (self.native, self.params, self.p)

    def _fire(self, rng: Rng, frame: Frame) -> None:
        port, settings = self._rule, self.settings
        if type(frame) is not Scene:
            fire = settings.ours._fire if port.hands_over else super()._fire
            fire(rng, frame)
            return
        try:
            if frame.route is None:
                frame.open()
            if self.is_v1:
                _take_as_v1(frame)
            port.act(port, settings, port.draw(settings, rng, frame) if self.params is None else self.params, frame)
            return
        except ValueError as error:
            reason = str(error)
        frame.call(self.native, reason, rng)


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
            call_by_keywords(self.native, self._name, rng, frame)


def is_random(transform: Any) -> bool:
    """Whether it takes any draw of ours."""
    if transform.p not in (0, 1):
        return True
    if type(transform) is Sequential:
        return any(map(is_random, transform))
    if type(transform) is Ported:
        return transform.params is None and transform._rule.draw is not Port.draw
    return type(transform) is not Native


def members(native: Any) -> list[Any] | None:
    if type(native) is torch.nn.Sequential:
        return list(native)
    return list(native.transforms) if own_name(native) in _CONTAINERS else None


def _container(native: Any, inside: list[Transform]) -> Transform:
    name = type(native).__name__
    if name == "RandomChoice":
        weights = native.p or [1.0] * len(inside)
        return OneOf([Sequential([one], p=weight / sum(weights)) for one, weight in zip(inside, weights)], p=1)
    if name == "RandomOrder":
        return RandomOrder(inside, n=len(inside))
    return Sequential(inside, p=native.p if name == "RandomApply" else 1)


def translate(native: Any) -> Transform:
    if has_hooks(native):
        return Native(native, "it has hooks")
    name = own_name(native)
    if (inside := members(native)) is not None:
        return _container(native, [translate(member) for member in inside])
    if name not in RULES:
        return Native(native, _REASONS.get(name or "", "it is not one of torchvision's own classes"))
    try:
        return Ported(native)
    except (TypeError, ValueError) as error:
        return Native(native, str(error))
