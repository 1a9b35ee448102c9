"""A translation is a rule of a table: which settings it understands, how they draw, and the steps of a draw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from inspect import isfunction
from typing import Any

from ...steps import Steps
from ...transforms.base import Transform
from ...transforms.containers import leaves
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from .libraries import library
from .settings import ANY, Check, Settings

Config = Any
"""A copy of the foreign transform's attributes, as they were when it was fused."""
Params = Mapping[str, Any]
"""One draw, under the names that its own library gives the parameters, so that a draw of theirs can stand in."""


def no_draw(settings: Config, rng: Rng, frame: Frame) -> Params:
    return {}


@dataclass(frozen=True)
class Rule:
    """How one class of a library is translated."""

    apply: Callable[..., Any]
    """For pictures, `apply(settings, params, frame)` returns the steps of a draw. For volumes, it draws and adds the
    steps to a sample. Either refuses before it has changed anything."""
    settings: Settings | Check = ANY
    """Those that it has understood. With any others the transform runs natively."""
    members: Callable[[Any], Sequence[Any]] | None = None
    """What the transform holds, if it is a container."""
    noisy: bool = False
    """Whether it adds other noise than the original does for the same draw."""
    _: KW_ONLY
    read: Callable[[Any], Mapping[str, Any]] = lambda native: {}
    """Further settings, which are worked out from the original once."""
    draw: Callable[[Config, Rng, Frame], Params] = no_draw
    per_batch: Callable[[Config, Rng], Params] | None = None
    """Draws the parameters that all the samples of a batch share."""
    unfit: Callable[[Config, Frame], str | None] = lambda settings, frame: None
    """Why the original must take pictures of this size or these channels, if it must."""
    act: Callable[..., None] | None = None
    """How a draw reaches the targets of the library's sample, unless it changes only the images."""


class Outline(Transform):
    """Names a translated transform in a report, where the engine reads the library's own object at each call."""

    p = 1.0

    def __init__(self, native: object) -> None:
        self._name = type(native).__name__


class Translated(Transform):
    """The rule `RULES[name]` of a library, with one transform's settings. With `params` it draws nothing."""

    def __init__(self, owner: str, name: str, settings: Config, p: float = 1.0, params: Params | None = None) -> None:
        self.owner, self._name, self.settings, self.p, self.params = owner, name, settings, p, params
        self._rule: Rule = library(owner).RULES[name]

    def __repr__(self) -> str:
        return f"{self.owner}.{self._name}"

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        params = self._rule.draw(self.settings, rng, frame) if self.params is None else self.params
        return self._rule.apply(self.settings, params, frame)


class Untranslated(Transform):
    """A foreign transform that runs as itself, between passes. Each library's subclass knows how to call it."""

    p = 1.0
    seeded = False
    """Whether `fuse` was given a seed, which must then fix what this draws from any global generator."""
    _opaque = True

    def __init__(self, native: Any, reason: str) -> None:
        self.native, self.reason, self._name = native, reason, type(native).__name__

    def __repr__(self) -> str:
        return f"{self._name} runs natively: {self.reason}"

    def seed_from(self, rng: Rng) -> int | None:
        """The seed for `call_seeded`."""
        return rng.seed() if self.seeded else None


def has_hooks(native: Any) -> bool:
    """Whether it is a torch module with forward hooks, which only a call of the module itself runs."""
    return bool(getattr(native, "_forward_hooks", None) or getattr(native, "_forward_pre_hooks", None))


def customised(native: Any) -> str | None:
    """Why an object does something else than its class does, if it does."""
    if has_hooks(native):
        return "it has hooks"
    kind = type(native)
    for name, value in getattr(native, "__dict__", {}).items():
        if callable(value) and isfunction(getattr(kind, name, None)):
            return f"its {name} was replaced"
    return None


def untranslated(transform: Transform) -> list[Untranslated]:
    return [leaf for leaf in leaves(transform) if isinstance(leaf, Untranslated)]


def translated_names(transform: Transform) -> list[str]:
    return [leaf._name or type(leaf).__name__ for leaf in leaves(transform) if not isinstance(leaf, Untranslated)]


def notes_on(transform: Transform) -> list[str]:
    """A line of `explain()` for each part that runs natively."""
    return [*map(repr, untranslated(transform))]
