"""The base of the three adapters: which transforms are translated, and what `fuse` and `check` ask of a library."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from ....transforms.base import Transform
from ....transforms.containers import Sequential
from ....transforms.rng import Rng
from ...fusing.libraries import Injected
from ...fusing.releases import Releases
from ...fusing.rules import Outline, Rule, Untranslated
from ...fusing.seeding import call_seeded
from ...fusing.settings import library_of
from ...fusing.stand_ins import StandIn, original_of
from .engine import VolumeEngine
from .run import Original, Run
from .volume import Refusal


@cache
def _release_refusal(releases: Releases) -> str | None:
    """Why the installed release is not translated, if it isn't. It is cached, since each member asks at each call."""
    return releases.refusal


class Adapter:
    """A `Library` whose calls hold volumes."""

    owner: str
    """The library's top-level module."""
    RELEASES: Releases
    RULES: Mapping[str, Rule]
    """The translation rules, by the name of the library's class."""

    def run(self, native: Original, run: Run, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        """For `call`: run a transform that has no `refusal`. A Refusal hands the whole call to the library."""
        raise NotImplementedError

    def in_turn(self, members: list[Any]) -> Any:
        """The library's container that applies each of these."""
        raise NotImplementedError

    def certain(self, native: Original, seed: int) -> Any:
        """A copy that always fires. If it has a generator of its own, that is seeded."""
        return deepcopy(native)

    def stand_in_methods(self, native: Original) -> type[StandIn]:
        return StandIn

    def reseed(self, native: Original, run: Run) -> None:
        """Under `seed=`, seed a transform that has a generator of its own."""

    def refusal(self, native: object) -> str | None:
        """Why the transform runs natively whatever it is given, if it does."""
        kind = type(native)
        if reason := _release_refusal(self.RELEASES):
            return reason
        if kind.__name__ not in self.RULES or library_of(kind) != self.owner:
            return "it has no translation"
        return self.rule(native).settings.refusal(native)

    def rule(self, native: object) -> Rule:
        return self.RULES[type(native).__name__]

    def call(self, native: Original, run: Run, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        """Run one call of a stand-in: translated if possible, and otherwise by the library's own transform."""
        reason = self.refusal(native)
        if not reason:
            try:
                return self.run(native, run, args, kwargs)
            except Refusal as refusal:
                reason = str(refusal)
        self.reseed(native, run)
        return run.natively(native, reason, lambda: native(*args, **kwargs))

    def members(self, native: Original) -> list[Any] | None:
        listed = None if self.refusal(native) else self.rule(native).members
        return list(listed(native)) if listed else None

    def translate(self, native: Original) -> Transform:
        """An outline for reports. It is never run, since a stand-in reads the library's own objects at each call."""
        native = original_of(native)
        if reason := self.refusal(native):
            return Untranslated(native, reason)
        members = self.members(native)
        return Outline(native) if members is None else Sequential(list(map(self.translate, members)), 1)

    def fused(self, native: Original, transform: Transform, options: Mapping[str, Any]) -> VolumeEngine:
        return VolumeEngine(self, native, transform, options)

    def injected(self, native: Original, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
        """Both sides run the members on one way through the containers, and draw with the library's own code."""
        rng = Rng(seed)
        members = [self.certain(member, rng.seed()) for member in self._one_way(native, rng)]
        chain = self.in_turn(members)
        theirs = SameDraw(lambda: deepcopy(chain), seed)
        ours = SameDraw(lambda: VolumeEngine(self, deepcopy(chain), self.translate(chain), {}, injected=True), seed)
        noisy = any(self.rule(member).noisy for member in members if not self.refusal(member))
        return Injected(theirs, ours, not noisy)

    def _one_way(self, native: Original, rng: Rng) -> Iterator[Any]:
        """The transforms on one random way through the containers, on which each OneOf gives one member."""
        members = self.members(native)
        if members is None:
            yield native
            return
        for member in [rng.choice(members)] if members and "OneOf" in type(native).__name__ else members:
            yield from self._one_way(member, rng)


class SameDraw:
    """Calls a fresh copy of a pipeline each time, so that it makes the same draw."""

    def __init__(self, fresh: Callable[[], Any], seed: int) -> None:
        self._fresh = fresh
        self._seed = seed

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = deepcopy((args, kwargs))
        return call_seeded(self._seed, self._fresh(), *args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return self._fresh().explain(*args, **kwargs)
