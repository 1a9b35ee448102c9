"""The base class of engines. An engine runs the translation of a pipeline, as that was when it was translated."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...compose.stream import Stream
from ...transforms.base import Transform
from .libraries import Foreign
from .releases import announce
from .seeding import DRAW_FROM, call_seeded

NO_GAIN = "fusing would make it no faster"


def seed_from(generators: Iterable[str]) -> int:
    """Draw one seed from the named global generators, of "torch", "random" and "numpy". The others don't advance."""
    seed = 0
    for name in generators:
        seed ^= DRAW_FROM[name]()
    return seed


def may_defer(options: Mapping[str, Any]) -> bool:
    """Whether calls that fusing would not speed up may go to the original. A seed or a chosen back end forbids that."""
    return options.get("seed") is None and options.get("backend") == "auto"


class Engine:
    """Runs a translation, and takes the same arguments as the original. Each edit of that makes a new one."""

    native: Foreign
    """The original pipeline."""
    transform: Transform
    """Its translation."""
    follows_edits = False
    """Whether the engine reads the original anew at each call, so that it stays valid after an edit."""
    strict = False
    """Whether to refuse an input for which a translated transform would have to run natively."""
    _stream: Stream | None = None
    """Gives the seed of each call. It is None if the seeds come from a global generator."""

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Say what runs natively and why, and list the passes if given a call's arguments. This uses up no draw."""
        raise NotImplementedError

    def _next_seed(self) -> int | None:
        return None if self._stream is None else self._stream.next()

    def resume(self, stream: Stream | None) -> None:
        """Continue the sequence of draws of an earlier engine."""
        self._stream = stream

    def reseed(self) -> None:
        """Restart the draws, after the user has seeded an Albumentations object in the pipeline."""

    def hand_over(
        self,
        reason: str | None,
        seed: int | None,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        notes: list[str] | None = None,
    ) -> Any:
        """Run a call with the original, and warn with the `reason`. Given the `notes` of `explain()`, only add a line.

        `reason` is None if the call needs no warning, or if `fuse` has already given it.
        """
        if notes is not None:
            notes.append(f"this call runs natively: {reason or NO_GAIN}")
            return None
        if reason:
            announce(self.native, reason, self.strict)
        return call_seeded(seed, self.native, *args, **kwargs)
