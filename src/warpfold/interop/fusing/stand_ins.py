"""Stand-ins, which `fuse` returns. A stand-in has the original's class and attributes, but an engine runs its calls."""

from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import Any, SupportsIndex

from ...compose.stream import Stream
from .edits import Watch
from .engine import Engine
from .libraries import Foreign, library, owner_of
from .lists import FusedList
from .releases import announce
from .rules import untranslated
from .unpatched import hooks, unpatched

_GENERATORS = {"py_random", "random_generator", "seed"}
"""The attributes that Albumentations replaces when it is seeded."""


def admit(engine: Engine, strict: bool) -> None:
    """Warn of each part of the engine's translation that runs natively. If `strict`, refuse it instead."""
    natives = untranslated(engine.transform)
    if strict and natives:
        raise ValueError(f"fuse: with strict=True, nothing may run natively, but {'; '.join(map(repr, natives))}")
    for member in natives:
        announce(member.native, member.reason)
    engine.strict = strict


class Fusion:
    """Holds the engine for an original, and makes a new one after an edit. The original is a pipeline or a list."""

    def __init__(self, original: Foreign, options: Mapping[str, Any], strict: bool) -> None:
        self.original = original
        self.options = options
        self.strict = strict
        self._translate()

    def _translate(self) -> None:
        engine: Any
        if owner := owner_of(self.original):
            engine = library(owner).fused(self.original, library(owner).translate(self.original), self.options)
        else:
            engine = FusedList(self.original, self.options)
        admit(engine, self.strict)
        natives = untranslated(engine.transform)
        for member in natives:
            member.seeded = self.options["seed"] is not None
        owners = filter(None, map(owner_of, [self.original] if owner else self.original))
        results = {name for owner in owners for name in getattr(library(owner), "RESULTS", ())}
        self._engine: Engine = engine
        self._watch = Watch(None if engine.follows_edits else self.original, [leaf.native for leaf in natives], results)
        self._is_stale = False

    def is_edited(self) -> bool:
        """Whether a setting changed since the last check. If one did, the caller must make a new Fusion."""
        return not _GENERATORS.issuperset(self._watch.edits())

    def engine(self) -> Any:
        """Return the engine for the original as it is now, translating it again if it was edited."""
        edits = self._watch.edits()
        if edits or self._is_stale:
            if "py_random" in edits:
                self._engine.reseed()
            if self._is_stale or not _GENERATORS.issuperset(edits):
                # The flag stays set if the translation raises, so that the next call is refused too.
                self._is_stale = True
                stream = self._engine._stream
                self._translate()
                self._engine.resume(stream)
        return self._engine


class StandIn:
    """The methods that a stand-in puts before those of the original's class. An adapter's subclass may add more."""

    __slots__ = ()
    _fusion: Fusion

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        engine = self._fusion.engine()
        return unpatched(engine, *args, **kwargs) if hooks else engine(*args, **kwargs)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Say what runs natively and why, and list the passes if given a call's arguments. This uses up no draw."""
        return unpatched(self._fusion.engine().explain, *args, **kwargs)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """Only the original is pickled, so it is translated anew for the release that opens it."""
        fusion = self._fusion
        return restored, (fusion.original, dict(fusion.options), fusion.strict, fusion.engine()._stream)

    def __copy__(self) -> Any:
        return self._around(copy(self._fusion.original))

    def _around(self, original: Foreign) -> Any:
        """Return a stand-in for a shallow copy of the original. The two stand-ins share one sequence of draws."""
        fusion = self._fusion
        return restored(original, fusion.options, fusion.strict, fusion.engine()._stream)


class ModuleStandIn(StandIn):
    """The stand-in for a `torch.nn.Module`."""

    __slots__ = ()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        forward = self._fusion.engine().forward
        return unpatched(forward, *args, **kwargs) if hooks else forward(*args, **kwargs)

    forward = __call__

    def _replicate_for_data_parallel(self) -> Any:
        return self._around(self._fusion.original._replicate_for_data_parallel())


class ListStandIn(StandIn):
    """The stand-in for a list. Called with one image it returns the image, and with targets by name a dict."""

    def __repr__(self) -> str:
        return repr(self._fusion.engine())

    def batch(self, **data: Any) -> dict[str, Any]:
        """Augment a batch, as `Compose.batch` does."""
        return unpatched(self._fusion.engine().batch, **data)


@cache
def _subclass(kind: type, methods: type[StandIn]) -> type:
    """Return the class of stand-ins for originals of the class `kind`. It has that class's name."""

    def plain(_: type, *args: Any, **kwargs: Any) -> Any:
        """Construct the original's class when the library calls `type(self)(...)`, as it does for a slice."""
        return kind(*args, **kwargs)

    namespace = {"__slots__": ("_fusion",), "__module__": __name__, "__doc__": kind.__doc__, "__new__": plain}
    return type(kind)(kind.__name__, (methods, kind), namespace)


def stand_in(original: Foreign, options: Mapping[str, Any], strict: bool) -> Any:
    """Make the stand-in for a pipeline or a list. It shares the `__dict__` of a pipeline, so edits reach both."""
    if owner := owner_of(original):
        methods = library(owner).stand_in_methods(original)  # type: ignore[attr-defined]
        kind: type = type(original)
        fused: Any = object.__new__(_subclass(kind, methods))
        object.__setattr__(fused, "__dict__", vars(original))
    else:
        fused = ListStandIn()
    object.__setattr__(fused, "_fusion", Fusion(original, options, strict))
    return fused


def restored(original: Foreign, options: Mapping[str, Any], strict: bool, stream: Stream | None) -> Any:
    """Make a stand-in that continues the draws of `stream`. Pickles store this function's name and arguments."""
    fused = stand_in(original, options, strict)
    fused._fusion.engine().resume(stream)
    return fused


def original_of(pipeline: Any) -> Any:
    """Return the original of a stand-in, and any other object as it is."""
    return pipeline._fusion.original if isinstance(pipeline, StandIn) else pipeline
