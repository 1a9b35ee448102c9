"""A translation is a row of a table: how a foreign transform draws, and what steps its draw comes to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import isfunction
from typing import Any

from ...steps import Steps
from ...transforms.base import Transform
from ...transforms.containers import leaves
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from .libraries import library

Settings = Any
"""A copy of the foreign transform's attributes, as they were when it was fused."""
Params = Mapping[str, Any]
"""One draw, under the names that its own library gives the parameters, so that a draw of theirs can stand in."""


@dataclass(frozen=True)
class Rule:
    steps: Callable[[Settings, Params, Frame], Steps]
    draw: Callable[[Settings, Rng, Frame], Params] = lambda settings, rng, frame: {}
    refusal: Callable[[Settings], str | None] = lambda settings: None
    """Why a transform with these settings can't be translated, if it can't."""


class Translated(Transform):
    """The rule `RULES[name]` of a library, with one transform's settings. With `params` it draws nothing."""

    def __init__(self, owner: str, name: str, settings: Settings, p: float = 1.0, params: Params | None = None) -> None:
        self.owner, self._name, self.settings, self.p, self.params = owner, name, settings, p, params
        self._rule: Rule = library(owner).RULES[name]

    def __repr__(self) -> str:
        return f"{self.owner}.{self._name}"

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        params = self._rule.draw(self.settings, rng, frame) if self.params is None else self.params
        return self._rule.steps(self.settings, params, frame)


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


def notes_on(transform: Transform) -> list[str]:
    """A line of `explain()` for each part that runs natively."""
    return [*map(repr, untranslated(transform))]
