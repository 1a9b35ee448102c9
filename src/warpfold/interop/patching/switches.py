"""Deciding, for each call of a patched container, whether it is fused or runs as before.

Decisions follow counts of calls, never a clock, so that a seeded program repeats.
"""

import sys
import weakref
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, wraps
from typing import Any

from ...arguments import deferred
from ..fusing.unpatched import thread, unpatched
from . import counts, records
from .hooks import Hook
from .owners import Owner
from .summary import FUSED, PART, WARMING_UP
from .tracing import is_traced, observer
from .translation import REVIEW, Declined, Translation

_WORTHWHILE = 64
"""A translation that serves fewer calls may have cost more than it saved."""
_REPEATS = 3
"""How often a program must do something, such as repeating a draw, for that to count as its habit."""
_PAIRED = "the program repeats draws by seeding, as for an image and then its mask"
_NO_GAIN = "there is nothing to gain"
"""Why an engine hands a call back to the original, unless it announces another reason."""
_AS_BEFORE = object()
"""Returned in place of a result when the original must take the call."""

_switches: dict[int, "Switch"] = {}
"""The switch of each container, by the container's id."""
_wasted: Counter[str] = Counter()
"""By label, how many containers were dropped soon after they had been translated."""
_recent: deque[tuple[Hashable, "Switch"]] = deque(maxlen=8)
"""The generator's state before each of the last calls that drew from it during a warm-up."""


class Switch:
    """Decides whether one container's calls are fused, and holds its translation."""

    translation: Translation | None = None
    reason = WARMING_UP
    """Why the last call was not fused."""
    served: int | None = None
    """How many calls were fused since the container was last translated for new settings."""
    repeats = 0
    """How often a call of the warm-up has shared its generator's state with another call."""
    _seeding: object = None

    def __init__(self, container: Any, owner: Owner, is_library_class: bool) -> None:
        self.owner = owner
        kind: type = type(container)
        self.label = _label(owner.title, kind, tuple(map(type, _members(container))))
        self.wait: float = owner.warm_up if _wasted.get(self.label, 0) < _REPEATS else REVIEW
        """How many more calls run as before in any case."""
        self.parts: set[str] = set()
        """The names of the members that have been reported as running natively."""
        if not is_library_class:
            self.wait = float("inf")
            self.reason = "it is a subclass of the library's container"
        key = id(container)
        is_ending = sys.is_finalizing  # by then, this module's names may be gone
        self._reference = weakref.ref(container, lambda _: None if is_ending() else _dropped(key))

    def fused(self, container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Return the result of a fused call, or `_AS_BEFORE` with the cause in `reason`."""
        outer = thread.natives
        natives = thread.natives = []
        try:
            translation = self._translation(container)
            if translation is None:
                return _AS_BEFORE
            try:
                result = translation.call(container, args, kwargs)
            except Declined as declined:
                self.reason = str(declined)
                return _AS_BEFORE
            except Exception as error:
                # Members that run as themselves may have had effects, which must not happen twice.
                if translation.has_natives:
                    raise
                self.reason = f"the fused call raised {type(error).__name__}"
                return _AS_BEFORE
        finally:
            thread.natives = outer
        self.served = (self.served or 0) + 1
        self._count(container, natives)
        return result

    def _translation(self, container: Any) -> Translation | None:
        """Return a translation that fits the container as it is now, or None if this call must run as before."""
        if self.repeats >= _REPEATS:
            return self._pause(float("inf"), _PAIRED)
        if reason := observer():
            return self._pause(0, reason)
        translation = self.translation
        if translation is not None and not translation.is_current(container):
            was_brief = not translation.refusal and (self.served or 0) < _WORTHWHILE
            translation = self.translation = self.served = None
            if was_brief:
                return self._pause(REVIEW, "it is edited every few calls")
        if translation is None:
            try:
                with deferred.importing:
                    translation = self.translation = self.owner.translated(container)
            except Exception as error:
                return self._pause(float("inf"), f"translating it raised {type(error).__name__}: {error}")
        return self._pause(REVIEW, translation.refusal) if translation.refusal else translation

    def _pause(self, calls: float, reason: str) -> Translation | None:
        """Let this call and so many further ones run as before, for this reason."""
        self.wait = calls
        self.reason = reason
        return None

    def _count(self, container: Any, natives: list[tuple[object, str]]) -> None:
        """Count a call that the engine took. `natives` has what it left to the library, each with its reason."""
        outcome = FUSED
        for native, reason in natives:
            if getattr(native, "__dict__", None) is vars(container):
                outcome = reason if outcome in (FUSED, _NO_GAIN) else outcome
            elif (name := getattr(native, "__name__", type(native).__name__)) not in self.parts:
                self.parts.add(name)
                counts.add(self.label, PART + name)
        counts.add(self.label, outcome)

    def watch_seeding(self, container: Any) -> None:
        """Start the warm-up again if the program has seeded the generator since the last call.

        It may be giving the same numbers to a transform whose calls are not seen here. A program that seeds for every
        sample is thus never fused.
        """
        seeding = self.owner.last_seeding(container)
        if seeding != self._seeding:
            self._seeding = seeding
            if self.wait <= self.owner.warm_up:
                self.wait = self.owner.warm_up
                self.reason = WARMING_UP

    def watch_draw(self, container: Any) -> Hashable:
        """Before a call of the warm-up, count a repeat if a recent call had the generator's state, and return that.

        Where two calls share a draw, fusing only one of them would tear labels from their images.
        """
        state = self.owner.generator_state(container)
        if partners := {switch for earlier, switch in tuple(_recent) if earlier == state}:
            for switch in {self, *partners}:
                switch.repeats += 1
        return state

    def note_draw(self, container: Any, before: Hashable) -> None:
        """After a call of the warm-up, remember the generator's state before it, if the call drew any number."""
        if self.owner.generator_state(container) != before:
            _recent.append((before, self))


def _members(container: object) -> Iterable[object]:
    state = vars(container)
    held = state.get("transforms") or state.get("transforms_dict")
    return held if isinstance(held, list | tuple | dict) else state.get("_modules", {}).values()


@lru_cache(maxsize=1024)
def _label(title: str, kind: type, members: tuple[type, ...]) -> str:
    """Return how a summary names a container, such as "torchvision Compose(Resize, ToTensor)"."""
    names = [member.__name__ for member in members]
    shown = names if len(names) <= 3 else [*names[:2], f"and {len(names) - 2} more"]
    return f"{title} {kind.__name__}({', '.join(shown)})"


def _dropped(key: int) -> None:
    """Forget a container that has been freed, and note it if its translation was wasted."""
    switch = _switches.pop(key, None)
    if switch is not None and switch.translation is not None:
        if switch.served is not None and switch.served < _WORTHWHILE and switch.owner.warm_up:
            _wasted[switch.label] += 1
        switch.translation = None


def entry_point(owner: Owner, kinds: tuple[type, ...], hook: Hook) -> Callable[..., Any]:
    """Return the method that takes the place of a container's own. `kinds` are the classes that it fuses."""

    @wraps(getattr(hook.kind, hook.name))
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        original = hook.original(self)
        if is_traced():
            return original(*args, **kwargs)
        outer = thread.running
        try:
            if thread.is_suspended or not hook.is_on or not isinstance(self, kinds):
                return original(*args, **kwargs)
            if id(self.__dict__) in outer:  # its engine has handed it the call
                if thread.natives is not None and type(self) in kinds:
                    thread.natives.append((self, _NO_GAIN))
                return original(*args, **kwargs)
            thread.running = *outer, id(self.__dict__)
            switch = _switches.get(id(self))
            if switch is None:
                switch = _switches.setdefault(id(self), Switch(self, owner, type(self) in kinds))
            switch.watch_seeding(self)
            if switch.wait > 0:
                switch.wait -= 1
            elif (result := switch.fused(self, args, kwargs)) is not _AS_BEFORE:
                return result
            if translation := switch.translation:
                translation.forget_call()
            if not outer:
                counts.add(switch.label, switch.reason)
            if switch.reason is _PAIRED:
                return unpatched(original, *args, **kwargs)
            if switch.reason is not WARMING_UP:
                return original(*args, **kwargs)
            state = switch.watch_draw(self)
            result = original(*args, **kwargs)
            switch.note_draw(self, state)
            return result
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # without this frame
            raise
        finally:
            thread.running = outer

    return call


def release_before_collecting(phase: str, info: dict[str, int]) -> None:
    """Before a full garbage collection, drop the translations that hold members which run natively.

    Such a member may refer to its container, which the translation would then keep alive for good. The next call
    translates again, and draws the same.
    """
    if phase == "start" and info["generation"] == 2:
        for switch in _switches.copy().values():
            if switch.translation is not None and switch.translation.has_natives:
                switch.translation = None


def clear() -> None:
    """Forget every container."""
    records.settle_all()
    _switches.clear()
    _wasted.clear()
    _recent.clear()
