"""Recording what a phase does with one item, as a trace for the native interpreter.

A trace works on registers of 8 bytes: the state's numbers, then the item's, then its constants, and then its results.
It is a HEADER, its constants, and its instructions. All guards come before the first instruction that changes anything.
"""

import math
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ..steps.scalars import Scalar
from .phases import Item, Lists, Phase, Record
from .symbols import FUNCTIONS, GUARDS, Recorder, Symbol, TooLong
from .trees import flatten, rebuild

ARITHMETIC = "+", "-", "*", "/", "%", "**", "min", "max", *FUNCTIONS
RANDOM = "seed", "scramble", "share", "below"
"""The instructions of the random generator, whose state of 128 bits takes two registers."""
WORDS = {"d": "double", "q": "integer", "f": "single"}
"""The instructions that make each kind of word from a number. A float32 takes the lower half of its word."""
EFFECTS = "append", "prepend", "extend", "clear"
"""The instructions that change a list."""
OTHERS = "link", "move", "become", "decline"
""""link" looks up a Link, "move" copies registers, "become" sets the next state and ends the trace.

"decline" stops the interpreter, and leaves the item to Python.
"""
INSTRUCTIONS: list[Any] = [*ARITHMETIC, *RANDOM, *WORDS.values(), *GUARDS, *EFFECTS, *OTHERS]
_CODES = {name: code for code, name in enumerate(INSTRUCTIONS)}

HEADER = struct.Struct("=q6i")
"""The address of the next trace to try, and then in bytes: where the item's numbers go, their size, the size of the
constants, that of all registers, and that of the whole trace."""
INSTRUCTION_BYTES = 16
"""Four numbers of 32 bits: the code, and three operands. Registers are given by their offsets in bytes."""
_MOST_INPUTS = 4096
"""The most numbers of a state and an item. More, as of a very long filter, cost more to record than they save."""
_LONG_RUN = 3
"""When this many registers in a row are copied, one "move" instruction copies them all."""

Namer = Callable[[Hashable], int]
"""Gives a structure's fingerprint."""
_Effect = tuple[str, int, Any]
"""One of EFFECTS, the list that it changes, and the records that it adds or the list that it copies."""
_Copy = tuple[str, int, int]
"""An instruction that makes one word: its name, and the registers of its result and its operand."""


class Link(NamedTuple):
    """A word that differs between processes, such as a stage's address. A trace looks it up by its fingerprint."""

    fingerprint: int
    value: int


def packed(records: Sequence[Record]) -> bytes:
    """Return the records as bytes. None of their values may be a symbol."""
    layout = "".join([letters for letters, _ in records])
    words = [word.value if type(word) is Link else word for _, values in records for word in values]
    words = [word * math.inf if kind == "f" and abs(word) > 3.4e38 else word for kind, word in zip(layout, words)]
    try:
        words = [int(word) if kind == "q" else word for kind, word in zip(layout, words)]
        return struct.pack("=" + layout.replace("f", "f4x"), *words)
    except (struct.error, OverflowError, ValueError):
        raise ValueError("a shift or a size is beyond 64 bits") from None


class _Effects(Lists):
    """Stands in for the lists while a trace is recorded, and notes what is done to them."""

    def __init__(self, name: Namer) -> None:
        self.noted: list[_Effect] = []
        self._name = name

    def push(self, target: int, item: Item) -> None:
        numbers: list[Scalar] = []
        fingerprint = self._name(flatten(item, numbers))
        self.write(target, [("d" * len(numbers) + "q", (*numbers, fingerprint))])

    def write(self, target: int, records: Sequence[Record]) -> None:
        if records and self.noted and self.noted[-1][:2] == ("append", target):
            self.noted[-1][2].extend(records)
        elif records:
            self.noted.append(("append", target, list(records)))

    def write_first(self, target: int, records: Sequence[Record]) -> None:
        if records:
            self.noted.append(("prepend", target, list(records)))

    def copy(self, source: int, target: int) -> None:
        self.noted.append(("extend", target, source))

    def clear(self, target: int) -> None:
        self.noted.append(("clear", target, 0))


def record(state: Phase, item: Item, name: Namer, strict: bool = False) -> bytes | None:
    """Return the trace of `state.take(item)`, or None if that fails on symbols. The state and the item don't change.

    With `strict`, the Recorder is strict, and a failure gives a trace too. That trace declines every draw that takes
    the same branches, so that recording is not tried again for them.
    """
    numbers, state_count = _inputs(state, item)
    if len(numbers) > _MOST_INPUTS:
        return declining(state, item) if strict else None
    recorder = Recorder(numbers, strict)
    effects = _Effects(name)
    after: list[Scalar] = []
    inputs = iter(recorder.inputs)
    try:
        fingerprint = name(flatten(rebuild(state, inputs).take(rebuild(item, inputs), effects), after))
        return _Assembler(recorder, state_count, len(after)).finished(effects.noted, after, fingerprint)
    except Exception as error:  # anything may fail on symbols, and a run on plain numbers reports what is really wrong
        if not strict:
            return None
        if isinstance(error, TooLong):
            return declining(state, item)
        return _Assembler(recorder, state_count, 0).declining()


def declining(state: Phase, item: Item) -> bytes:
    """Return a trace that declines every state and item of these structures."""
    numbers, state_count = _inputs(state, item)
    return _Assembler(Recorder(numbers), state_count, 0).declining()


def declines(trace: bytes) -> bool:
    """Whether the trace ends by declining."""
    return struct.unpack_from("=i", trace, len(trace) - INSTRUCTION_BYTES)[0] == _CODES["decline"]


def _inputs(state: Phase, item: Item) -> tuple[list[Scalar], int]:
    """Return the numbers of the state and the item, and how many of them are the state's."""
    numbers: list[Scalar] = []
    flatten(state, numbers)
    count = len(numbers)
    flatten(item, numbers)
    return numbers, count


class _Assembler:
    """Lays a recording out as a trace. `next_count` is how many numbers the next state has."""

    def __init__(self, recorder: Recorder, state_count: int, next_count: int) -> None:
        self.recorder = recorder
        self.state_count = state_count
        self.item_start = max(state_count, next_count)
        self.item_count = len(recorder.inputs) - state_count
        self.pool_start = self.item_start + self.item_count
        self.pool: list[bytes] = []
        """The trace's constants, and the words that it adds to lists, with blanks for those that vary."""
        self.places = {
            register: register if register < state_count else register - state_count + self.item_start
            for register in range(len(recorder.inputs))
        }
        """For each of the recorder's registers, the trace's register that holds it."""
        self.instructions: list[tuple[Any, int, int, int]] = []
        self.end = 0
        """The first register that is not in use."""

    def declining(self) -> bytes:
        """Return a trace that checks the guards recorded so far, and then declines."""
        self._compute(set())
        self.instructions.append(("decline", 0, 0, 0))
        return self._bytes()

    def finished(self, effects: Sequence[_Effect], state: Sequence[Scalar], fingerprint: int) -> bytes:
        """Return a trace that has these effects, and leads to the state that has these numbers and this fingerprint."""
        fills: list[_Copy] = []
        changes: list[tuple[Any, int, int, int]] = []
        for name, target, contents in effects:
            if name in ("append", "prepend"):
                start = self._pooled(contents, fills)
                changes.append((name, target, start * 8, (self.pool_start + len(self.pool) - start) * 8))
            else:
                changes.append((name, target, contents, 0))
        # A number of the next state that is already in its register needs no copy.
        sources = {place: self.recorder.register(number) for place, number in enumerate(state)}
        sources = {place: source for place, source in sources.items() if place >= self.state_count or source != place}
        becomes = self._pooled([("q", (fingerprint,))], fills)
        self._compute({source for name, _, source in fills if name != "link"} | set(sources.values()))
        self._fill([(name, place, source if name == "link" else self.places[source]) for name, place, source in fills])
        moves = []
        for place, source in sources.items():
            if source < self.state_count and source in sources:  # it may be overwritten first
                self.instructions.append(("double", self.end * 8, source * 8, 0))
                self.end += 1
                moves.append(("double", place, self.end - 1))
            else:
                moves.append(("double", place, self.places[source]))
        self.instructions += changes
        self._fill(moves)
        self.instructions.append(("become", 0, becomes * 8, 0))
        return self._bytes()

    def _pooled(self, records: Sequence[Record], fills: list[_Copy]) -> int:
        """Add the records' words to the pool, and return the register of the first.

        For each word that varies, the instruction that computes it is added to `fills`.
        """
        start = self.pool_start + len(self.pool)
        for layout, words in records:
            for kind, word in zip(layout, words, strict=True):
                place = self.pool_start + len(self.pool)
                if type(word) is Symbol:
                    fills.append((WORDS[kind], place, self.recorder.register(word)))
                    value = 0
                elif type(word) is Link:
                    fills.append(("link", place, place))
                    value = word.fingerprint
                else:
                    value = word
                self.pool.append(packed([(kind, (value,))]))
        return start

    def _compute(self, wanted: set[int]) -> None:
        """Add the guards, and the operations that they or the `wanted` registers depend on."""
        kept = []
        for (name, a, b), result in reversed(self.recorder.operations.items()):
            if result is None or result in wanted:
                wanted.update((a, b))
                kept.append((name, result, a, b))
        for constant, register in self.recorder.constants.items():
            if register in wanted:
                self.places[register] = self.pool_start + len(self.pool)
                raw = constant if isinstance(constant, bytes) else struct.pack("=d", constant)
                self.pool += (raw[at : at + 8] for at in range(0, len(raw), 8))
        self.end = self.pool_start + len(self.pool)
        for name, result, a, b in reversed(kept):
            self.instructions.append((name, self.end * 8, self.places[a] * 8, self.places[b] * 8))
            if result is not None:
                self.places[result] = self.end
                self.end += 2 if name in ("seed", "scramble") else 1

    def _fill(self, fills: Sequence[_Copy]) -> None:
        """Add the instructions. A long run of plain copies becomes one "move"."""
        start = 0
        while start < len(fills):
            name, place, source = fills[start]
            run = 1
            while start + run < len(fills) and fills[start + run] == ("double", place + run, source + run):
                run += 1
            if name == "double" and run >= _LONG_RUN:
                self.instructions.append(("move", place * 8, source * 8, run * 8))
                start += run
            else:
                self.instructions.append((name, place * 8, source * 8, 0))
                start += 1

    def _bytes(self) -> bytes:
        fields = [field for name, *operands in self.instructions for field in (_CODES[name], *operands)]
        body = b"".join(self.pool) + struct.pack(f"={len(fields)}i", *fields)
        sizes = self.item_start * 8, self.item_count * 8, len(self.pool) * 8, self.end * 8, HEADER.size + len(body)
        return HEADER.pack(0, *sizes, 0) + body


def split(joined: bytes) -> list[bytes]:
    """Return the traces that lie end to end in these bytes."""
    traces = []
    start = 0
    while start < len(joined):
        size = HEADER.unpack_from(joined, start)[5]
        traces.append(joined[start : start + size])
        start += size
    return traces
