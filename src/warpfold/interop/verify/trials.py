"""Putting one transform or one chain to the test."""

import random
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from ..fusing.entry import fuse
from ..fusing.libraries import Library
from . import fixed, spread
from .outcomes import Outcome, Reader
from .report import Finding, State, Verdict, differs, worst

_FIXED_DRAWS = 4
"""How many draws are injected into both sides, to compare their results directly."""
_TURNS = 4
_SECONDS = 0.01
"""Each side is timed for this long, `_TURNS` times."""
_BY_CHANCE = Finding(State.ABSENT, "random")


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def to(self, function: Callable[..., Any]) -> Any:
        """Call the function with copies of these arguments, since some transforms write to their input."""
        args, kwargs = deepcopy(self)
        return function(*args, **kwargs)

    def continued(self, result: Any) -> "Call":
        """Return the call that hands a result of this one to the next transform."""
        if not self.args:
            return Call((), result)
        if type(result) is list and isinstance(self.args[0], Mapping):  # it made several samples
            result = result[0]
        return Call((result,) if len(self.args) == 1 else tuple(result), self.kwargs)


def independent(native: Any, seed: int) -> Any:
    """Return a copy whose transforms draw independently of each other.

    Albumentations gives each transform the pipeline's own seed, so that all of them would fire together.
    """
    copied = deepcopy(native)
    if hasattr(copied, "set_random_state"):
        copied.set_random_state(np.random.default_rng(seed), random.Random(seed))
    return copied


class FusedFailed(Exception):
    """The fused pipeline raised an error where the original did not."""


class NotFused(Exception):
    """The fused pipeline hands this call to the original, which would agree with itself."""


def _guarded(fused: Callable[..., Any], call: Call) -> Any:
    try:
        return call.to(fused)
    except Exception as error:
        raise FusedFailed(f"the fused one raised {type(error).__name__}: {error}") from error


class Trial:
    """Compares a transform, or a whole `chain`, with its fused form on one call. An error of the original is raised."""

    def __init__(self, library: Library, native: Any, call: Call, seed: int, chain: bool) -> None:
        self.library = library
        self.call = call
        self.seed = seed
        self.chain = chain
        self.native = independent(native, seed)
        self.reader = Reader(native, *call)
        self.fused = fuse(self.native, seed=seed)
        self.shown: tuple[Outcome, Outcome] | None = None
        """The first pair of results."""
        self._excuses: dict[str, str] = {}

    def verdict(self, name: str, draws: int) -> Verdict:
        try:
            picture, labels = self._fixed()
            return Verdict(name, picture, labels, self._distribution(draws), self._speed())
        except FusedFailed as error:
            return Verdict(name, differs(str(error)))
        except NotFused as reason:
            return Verdict(name, native=str(reason))

    def _require_fused(self, fused: Any) -> None:
        """Raise NotFused if the call runs natively. A chain's members may, since they have verdicts of their own."""
        for line in _guarded(fused.explain, self.call).splitlines() if hasattr(fused, "explain") else ():
            subject, found, reason = line.partition(" runs natively: ")
            if found and (not self.chain or subject.lower() == "this call"):
                raise NotFused(reason)

    def _both(self, native: Callable[..., Any], fused: Callable[..., Any]) -> tuple[Outcome, Outcome]:
        """Call both sides, and return the original's outcome and the fused one."""
        pair = self.reader.read(self.call.to(native)), self.reader.read(_guarded(fused, self.call))
        self.shown = self.shown or pair
        return pair

    def _fixed(self) -> tuple[Finding, Finding]:
        """Compare a few injected draws, and return the worst finding about pictures and the worst about labels."""
        found = []
        for number in range(_FIXED_DRAWS):
            seed = (self.seed * _FIXED_DRAWS + number) % 2**32  # NumPy's global generator takes no more
            injected = self.library.injected(self.native, seed, *deepcopy(self.call))
            theirs, ours = self._both(injected.native, injected.fused)
            self._require_fused(injected.fused)
            self._excuses.update(injected.differences)
            if not injected.exact:
                # Chance is left, but the types must agree, and so must the labels that nothing moved.
                steady = [path for path in theirs if self._untouched(path, theirs) and self._untouched(path, ours)]
                retyped = [path for path in theirs if path not in ours or theirs[path].form != ours[path].form]
                moved = any(target.kind != "image" and path not in steady for path, target in theirs.items())
                theirs, ours = ({path: one[path] for path in steady + retyped if path in one} for one in (theirs, ours))
            picture, labels = fixed.compare(theirs, ours, injected.differences, self.chain)
            if not injected.exact:
                if picture:
                    picture = _BY_CHANCE
                if labels and moved:
                    labels = _BY_CHANCE
            if labels.summary == "tighter" or any("tighter" in detail for detail in labels.details):
                self._excuses.setdefault("boxes", "boxes are tighter, since they are not refitted after each turn")
            found.append((picture, labels))
        return worst(picture for picture, _ in found), worst(labels for _, labels in found)

    def _untouched(self, path: str, outcome: Outcome) -> bool:
        """Return whether this target is a label that came back as it was given."""
        given = self.reader.given.get(path)
        now = outcome.get(path)
        return bool(given and now and now.kind != "image" and fixed.close(given.values, now.values))

    def _distribution(self, draws: int) -> Finding:
        theirs, ours = [], []
        for _ in range(draws):
            original, fused = self._both(self.native, self.fused)
            theirs.append(spread.measures(original, self.reader.given))
            ours.append(spread.measures(fused, self.reader.given))
        return spread.compare(theirs, ours, self._excuses, self.chain)

    def _speed(self) -> float:
        """Return the original's time for a call over the fused one's.

        By now every branch has compiled. The two take turns, so that a slow spell of the machine hits both.
        """
        args, kwargs = deepcopy(self.call)
        seconds = [0.0, 0.0]
        calls = [0, 0]
        for _ in range(_TURNS):
            for side, function in enumerate((self.native, self.fused)):
                start = time.perf_counter()
                while (elapsed := time.perf_counter() - start) < _SECONDS:
                    function(*args, **kwargs)
                    calls[side] += 1
                seconds[side] += elapsed
        return (seconds[0] / calls[0]) / (seconds[1] / calls[1])
