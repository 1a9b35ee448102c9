"""Learning a pipeline's script: a tape for each way in which each member has drawn so far."""

import threading
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from ..backends.cpu.script import GIVE_UP, Script, finished
from ..steps import Canvas, Form, Steps
from .taping import Kind, chance_of, record, steps_of

if TYPE_CHECKING:
    from .compose import Compose

MOST_TAPES = 96
"""For each member."""


class Scripted:
    """Kinds of pixel, and each member's outcomes, go by their numbers in the `script`."""

    def __init__(self, pipeline: "Compose") -> None:
        self._members = [(place, own) for place, own in enumerate(pipeline.transforms) if chance_of(own) != 0]
        self._value_range = pipeline.value_range
        self._tapes: list[list[bytes]] = [[] for _ in self._members]
        self._outcomes: list[dict[tuple[Hashable, ...], int]] = [{} for _ in self._members]
        self._most_numbers = [0] * len(self._members)
        self.kinds: list[Kind] = []
        self.script = Script([b""] * len(self._members), 0)
        self._learning = threading.Lock()

    def start(self, form: Form, depth: int | None) -> int | None:
        """The number of this image's kind."""
        kind = Kind(form.channels, form.encoding, None, depth)
        if kind not in self.kinds and len(self.kinds) < MOST_TAPES:
            self._learn(self._number_of, kind)
        return self.kinds.index(kind) if kind in self.kinds else None

    def structures(self, outcomes: bytes) -> tuple[Hashable, ...]:
        return tuple(one for table, index in zip(self._outcomes, outcomes) for one in list(table)[index][2:])

    def steps(self, seed: int, form: Form) -> Steps:
        """Of a draw that the script can make."""
        return steps_of(self._members, seed, form, self._value_range)

    def learn(self, member: int, seed: int, canvas: Canvas, kind: int) -> bool:
        """From a draw that none of the member's tapes fitted. Return whether the script can now make it."""
        return len(self._tapes[member]) < MOST_TAPES and bool(self._learn(self._record, member, seed, canvas, kind))

    def _learn(self, how: Any, *arguments: Any) -> Any:
        """No thread waits for another. So a fork can at worst leave a child that learns no more."""
        if not self._learning.acquire(blocking=False):
            return None
        try:
            return how(*arguments)
        finally:
            self._learning.release()

    def _number_of(self, kind: Kind) -> int:
        if kind not in self.kinds:
            self.kinds.append(kind)
        return self.kinds.index(kind)

    def _record(self, index: int, seed: int, canvas: Canvas, kind: int) -> bool:
        (place, member), outcomes = self._members[index], self._outcomes[index]
        tape, taped = record(member, place, seed, canvas, self.kinds[kind], kind, self._value_range)
        made = None
        if taped:
            after = self._number_of(taped.kind)
            outcome = outcomes.setdefault((after, taped.marks, *taped.structures), len(outcomes))
            if made := finished(tape, outcome, (*taped.canvas, after), taped.numbers):
                self._most_numbers[index] = max(self._most_numbers[index], len(taped.numbers))
        self._tapes[index].append(made or finished(tape, GIVE_UP, (0, 0, 0), ()) or b"")
        self.script = Script(list(map(b"".join, self._tapes)), sum(self._most_numbers))
        return bool(made)
