"""What runs the translation of one state of a pipeline."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...compose.stream import Stream
from ...transforms.base import Transform
from .releases import announce
from .seeding import DRAW_FROM, call_seeded

NO_GAIN = "fusing would make it no faster"


def seed_from(generators: Iterable[str]) -> int:
    """A seed from each of these global generators: "torch", "random" or "numpy". The others stay where they are."""
    seed = 0
    for name in generators:
        seed ^= DRAW_FROM[name]()
    return seed


def may_defer(options: Mapping[str, Any]) -> bool:
    """Whether the original may take the calls that gain nothing. A seed or a back end asks for the translation."""
    return options.get("seed") is None and options.get("backend") == "auto"


class Engine:
    """It is called as the original is. The stand-in makes another after each edit."""

    native: Any
    transform: Transform
    follows_edits = False
    """Whether it reads the original anew at each call, and so serves after an edit too."""
    strict = False
    """Whether to refuse an input for which a translated transform would have to run natively."""
    _stream: Stream | None = None
    """The seeds of calls, unless they come from a global generator."""

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What runs natively and why; and, given a call's arguments, its passes. It uses up no draw."""
        raise NotImplementedError

    def _next_seed(self) -> int | None:
        return None if self._stream is None else self._stream.next()

    def resume(self, stream: Stream | None) -> None:
        """Go on with the draws of an earlier engine."""
        self._stream = stream

    def reseed(self) -> None:
        """Follow the generators that a member of Albumentations has just been given."""

    def hand_over(
        self,
        reason: str | None,
        seed: int | None,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        notes: list[str] | None = None,
    ) -> Any:
        """Let the original take a call, or only say so in the `notes` of `explain()`.

        There is no `reason` if it needs no warning, or if `fuse` has given that.
        """
        if notes is not None:
            notes.append(f"this call runs natively: {reason or NO_GAIN}")
            return None
        if reason:
            announce(self.native, reason, self.strict)
        return call_seeded(seed, self.native, *args, **kwargs)
