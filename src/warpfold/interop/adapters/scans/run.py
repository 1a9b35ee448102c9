"""The state of one call of a stand-in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ....backends import Runner
from ....compose.stream import Stream
from ....transforms.rng import Rng
from ...fusing.releases import announce
from ...fusing.seeding import call_seeded

T = TypeVar("T")
Original = Any
"""A transform or a container of the adapted library. Its attributes are those that its rule's Settings list."""


@dataclass
class Run:
    """What one call runs on, where its seeds come from, and how it reports the members that run natively."""

    runner: Runner
    stream: Stream | None
    """The stream of seeds, or None if the stand-in was made without `seed=`."""
    strict: bool = False
    """Whether a member that runs natively is an error."""
    injected: bool = False
    """For `check`: every draw is made by the library's own code, however slow that is."""
    notes: list[str] | None = None
    """The lines of `explain()`, if that made the call."""

    @cached_property
    def _rng(self) -> Rng | None:
        return None if self.stream is None else Rng(self.stream.next())

    def next_seed(self) -> int | None:
        """A new seed that follows from `seed=`, or None without it."""
        return None if self._rng is None else self._rng.integer(0, 2**32 - 1)

    @cached_property
    def random_state(self) -> np.random.RandomState:
        """A generator that follows from `seed=`. A Mersenne Twister would take longer to seed than many a transform."""
        return np.random.RandomState(np.random.SFC64(self.next_seed()))

    def natively(self, native: object, reason: str | None, call: Callable[[], T], seeded: bool = False) -> T:
        """Make a call of the library's own transform, and say so unless there is no `reason`.

        `seeded` says that the global generators follow `seed=` already.
        """
        if reason and self.strict:
            announce(native, reason, strict=True)
        result = call() if seeded else call_seeded(self.next_seed(), call)
        # Only now, since a sample that the library refuses too needs no other message than its error.
        if reason and self.notes is not None:
            self.notes.append(f"{type(native).__name__} runs natively: {reason}")
        elif reason:
            announce(native, reason)
        return result
