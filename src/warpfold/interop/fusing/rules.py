"""Translation rules, and the transforms that stand for translated and untranslated parts of a pipeline.

Each adapter has a table of rules, one for each class. A rule says which settings it understands, how to draw the
parameters, and which steps a draw becomes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from inspect import isfunction
from typing import Any

from ...steps import Steps
from ...transforms.base import Transform
from ...transforms.container_base import leaves
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from .libraries import Foreign, library
from .settings import ANY, Check, Settings

Config = Any
"""A copy of the foreign transform's attributes, as they were when it was fused."""
Params = Mapping[str, Any]
"""The parameters of one draw. They have the names that the library gives them, so that its draw can be injected."""


def no_draw(settings: Config, rng: Rng, frame: Frame) -> Params:
    return {}


@dataclass(frozen=True)
class Rule:
    """How one class of a library is translated."""

    apply: Callable[..., Any]
    """For pictures, `apply(settings, params, frame)` returns the steps of a draw. For volumes, it draws and adds the
    steps to a sample. If it refuses, it must do so before it has changed anything.
    """
    settings: Settings | Check = ANY
    """The settings that the rule understands. With any others the transform runs natively."""
    members: Callable[[Any], Sequence[Any]] | None = None
    """For a container, returns the transforms that it holds."""
    noisy: bool = False
    """Whether the translation adds other noise than the original does for the same parameters."""
    _: KW_ONLY
    read: Callable[[Any], Mapping[str, Any]] = lambda native: {}
    """Works out further settings from the original, once, when it is translated."""
    draw: Callable[[Config, Rng, Frame], Params] = no_draw
    """Draws the parameters of one sample."""
    per_batch: Callable[[Config, Rng], Params] | None = None
    """Draws the parameters that all the samples of a batch share."""
    unfit: Callable[[Config, Frame], str | None] = lambda settings, frame: None
    """Returns the reason why the original must take pictures of this size or these channels, or None."""
    applier: Callable[..., None] | None = None
    """`applier(rule, settings, params, sample)` applies a draw to all the targets of one of torchvision's calls.
    Without one, only the images change.
    """


class Outline(Transform):
    """A placeholder that names a translated transform in reports, for engines that read the original at each call."""

    p = 1.0

    def __init__(self, native: object) -> None:
        self._name = type(native).__name__


class Translated(Transform):
    """A transform that follows the rule `RULES[name]` of an adapter. Given `params`, it uses them and draws nothing."""

    def __init__(self, owner: str, name: str, settings: Config, p: float = 1.0, params: Params | None = None) -> None:
        self.owner = owner
        self._name = name
        self.settings = settings
        self.p = p
        self.params = params
        self._rule: Rule = library(owner).RULES[name]

    def __repr__(self) -> str:
        return f"{self.owner}.{self._name}"

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        params = self._rule.draw(self.settings, rng, frame) if self.params is None else self.params
        return self._rule.apply(self.settings, params, frame)


class Untranslated(Transform):
    """A foreign transform that runs natively, between passes. Each adapter's subclass knows how to call it."""

    p = 1.0
    seeded = False
    """Whether `fuse` was given a seed, which must then also fix the transform's draws from global generators."""
    _opaque = True

    def __init__(self, native: Foreign, reason: str) -> None:
        self.native = native
        self.reason = reason
        self._name = type(native).__name__

    def __repr__(self) -> str:
        return f"{self._name} runs natively: {self.reason}"

    def seed_from(self, rng: Rng) -> int | None:
        """Return the seed for `call_seeded`, or None to leave the global generators as they are."""
        return rng.seed() if self.seeded else None


def has_hooks(native: object) -> bool:
    """Whether the object is a torch module with forward hooks, which run only when the module itself is called."""
    return bool(getattr(native, "_forward_hooks", None) or getattr(native, "_forward_pre_hooks", None))


def customised(native: object) -> str | None:
    """Return the reason why the object behaves differently from its class, or None if it doesn't."""
    if has_hooks(native):
        return "it has hooks"
    kind = type(native)
    for name, value in getattr(native, "__dict__", {}).items():
        if callable(value) and isfunction(getattr(kind, name, None)):
            return f"its {name} was replaced"
    return None


def untranslated(transform: Transform) -> list[Untranslated]:
    """Return the leaves of a translation that run natively."""
    return [leaf for leaf in leaves(transform) if isinstance(leaf, Untranslated)]


def translated_names(transform: Transform) -> list[str]:
    """Name the leaves of a translation that don't run natively."""
    return [leaf._name or type(leaf).__name__ for leaf in leaves(transform) if not isinstance(leaf, Untranslated)]


def notes_on(transform: Transform) -> list[str]:
    """Return a line of `explain()` for each part that runs natively."""
    return [*map(repr, untranslated(transform))]
