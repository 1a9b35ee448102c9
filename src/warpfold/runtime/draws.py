"""Drawing for a pipeline's members natively. One that has no trace draws in Python, between the others."""

import ctypes
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ..arguments import PerAxis, edits, parsers_of
from ..jit import INPUT, OUTPUT
from ..jit.interpreter import Machine
from ..jit.library import current, renew
from ..jit.llvm.builder import Function
from ..jit.llvm.values import F64, I8, I64, POINTER
from ..jit.trees import flatten
from ..jit.workspace import DONE, FULL, MISSED, STATE, workspaces
from ..steps import Form, Packed
from ..transforms.base import offer
from ..transforms.containers import Container
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from .drawing import Drawing, Kind, Turn, chance_of, kind_of, redrawn, size_of

pack_request = struct.Struct("=Q5q").pack
"""The seed, the state's fingerprint, the width, the height, the depth, and the first member to draw for."""
_DRAWN = struct.Struct("=11q")
RESULTS = 2
"""The list in which they collect."""
_NUMBERS = 8
"""Of a Drawing."""


class Drawn(NamedTuple):
    """How far one sample's native draw got."""

    status: int
    state: int
    width: int
    height: int
    depth: int
    stop: int
    """The first member that it has not drawn for."""
    steps: int
    magnifying: int
    detailing: int
    start: int
    """The offsets of the steps' words in the workspace."""
    end: int


def _draw(code: Function) -> None:
    """`draw(members, workspace, requests, count)` leaves a Drawn for each request, and returns DONE or FULL.

    `members` is the library's table, their number, and the fingerprint of each one's Turn.
    """
    members, workspace, requests, count, *_ = code.arguments
    machine = Machine(code, members.load(POINTER), workspace)
    registers, origin = machine.registers, count.derive(code.builder.ptrtoint(workspace.raw, I64))
    machine.reset()
    for request in (requests.as_pointer() + index * 48 for index in code.range(0, count)):
        seed, state, width, height, depth, first = ((request + field * 8).load(I64) for field in range(6))
        for place, number in enumerate((seed >> 32, seed & 0xFFFFFFFF, width, height, depth, 0, 0, 0)):
            (registers + place * 8).store(code.constant(number, I64).to(F64))
        start = machine.cursor(OUTPUT, 1).load(I64)
        member, status, current_state = code.variable(first), code.variable(DONE), code.variable(state)
        with code.loop(lambda: (member.value < (members + 8).load(I64)) & (status.value == DONE)):  # noqa: B023
            numbers, end = registers.load(I8, _NUMBERS * 8), machine.cursor(OUTPUT, 1).load(I64)
            machine.grown(INPUT, 8).store((members + 16 + member.value * 8).load(I64))
            status.value = machine.run(current_state.value, 1)
            code.return_if(status.value == FULL, FULL)
            with code.either(status.value == DONE) as (drew, stopped):
                with drew:
                    member.value, current_state.value = member.value + 1, (workspace + STATE).load(I64)
                with stopped:  # it forgets the whole member
                    registers.store(numbers)
                    machine.cursor(OUTPUT, 1).store(end)
                    machine.clear(INPUT)
        size, counts = ([(registers + place * 8).load(F64).to(I64) for place in own] for own in ((2, 3, 4), (5, 6, 7)))
        offsets = start - origin, machine.cursor(OUTPUT, 1).load(I64) - origin
        result = machine.grown(RESULTS, _DRAWN.size)
        for place, word in enumerate((status.value, current_state.value, *size, member.value, *counts, *offsets)):
            (result + place * 8).store(word)


def _parts(members: Sequence[Any]) -> Iterator[Any]:
    """The objects that make up these transforms and their arguments."""
    for member in members:
        yield from (member, isinstance(member, NoOp) and member._idle)
        for name in ("p", *parsers_of(member.__class__)):
            value = vars(member).get(name)
            yield from value.values() if isinstance(value, PerAxis) else (value,)
        if isinstance(member, Container):
            yield from _parts(member.transforms)
        elif inner := member._restyles:
            yield from _parts([inner])


class Draws:
    """For one state of a list of members, and one library."""

    def __init__(self, members: list[Any]) -> None:
        renew()
        self.library, self._listed = current(), members
        self._seen, self._parts = edits.latest, list(_parts(members))
        self._lists = [members, *(own for own in self._parts if type(own) in (list, dict))]
        self._copies = [own.copy() for own in self._lists]
        self.members = [(place, own) for place, own in enumerate(members) if chance_of(own) != 0]
        self._turns = [Turn.of(own, (place,)) for place, own in self.members]
        names = [self.library.name(flatten(turn, [])) for turn in self._turns]
        arguments = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64
        # It keeps the GIL, since getting that back takes longer than a draw.
        entry = self.library.entry(_draw, *arguments, holds_gil=True)
        self.native = partial(entry, struct.pack(f"={len(names) + 2}q", self.library.address, len(names), *names))
        """`native(workspace, requests, count)`."""
        self.kinds: dict[int, Kind] = {}
        self._states: dict[Kind, int] = {}

    @property
    def is_outdated(self) -> bool:
        return self.library is not current()

    def holds(self) -> bool:
        """Whether the members are still as they were."""
        try:
            if self._lists != self._copies:
                return False
        except ValueError:  # it compared a new member, of which an argument is an array
            return False
        if (latest := edits.latest) != self._seen:
            if list(map(id, _parts(self._listed))) != list(map(id, self._parts)):
                return False
            self._seen = latest
        return True

    def state_of(self, kind: Kind) -> int:
        if not (state := self._states.get(kind)):
            state = self.library.name(flatten(Drawing(kind, (0, 0), (0, 0, 0)), []))
            self.kinds[state], self._states[kind] = kind, state
        return state

    def run(self, requests: bytes, count: int) -> tuple[list[tuple[int, ...]], memoryview]:
        """The fields of each one's Drawn. The memory holds the steps' words until this thread's next native call."""
        while self.native((workspace := workspaces.own).address, requests, count) == FULL:
            workspaces.grow()
        start = workspace.start_of(RESULTS)
        results = _DRAWN.iter_unpack(workspace.memory[start : start + count * _DRAWN.size])
        return list(results), workspace.memory

    def draw(self, seed: int, frame: Frame) -> None:
        """Add the steps of all members to the frame."""
        first, rng, learnt = 0, Rng(seed), -1
        while first < len(self.members):
            stop, status = first, DONE
            if not frame.others and frame.pyramid == ():
                kind, size = kind_of(frame), size_of(frame)
                (fields,), memory = self.run(pack_request(seed, self.state_of(kind), *size, first), 1)
                drawn = Drawn._make(fields)
                stop, status = drawn.stop, drawn.status
                if drawn.state not in self.kinds:  # traces from the disk have led to a kind that is new here
                    for place, member in self.members[first:stop]:
                        offer(member, place, rng, frame)
                    self.state_of(kind_of(frame))
                elif stop > first:
                    words = bytes(memory[drawn.start : drawn.end])
                    frame.add_packed(
                        self.packed(drawn, words, first, seed, kind, size), self.kinds[drawn.state].delivery
                    )
            if status == MISSED and stop != learnt:
                self._learn(stop, seed, frame)
                first = learnt = stop
                continue
            if stop < len(self.members):
                place, member = self.members[stop]
                offer(member, place, rng, frame)
            first = stop + 1

    def packed(self, drawn: Drawn, words: bytes, first: int, seed: int, kind: Kind, size: Sequence[int]) -> Packed:
        """`kind` and `size` are those before member `first`."""
        after = self.kinds[drawn.state]
        form = Form(drawn[2 : 4 + after.is_volume], after.channels, after.encoding)
        expand = partial(redrawn, self.members[first : drawn.stop], seed, kind, size)
        return Packed(words, drawn.steps, form, expand, drawn.magnifying > 0, drawn.detailing > 0)

    def _learn(self, member: int, seed: int, frame: Frame) -> None:
        """Load or record the traces with which the member draws, or declines to."""
        kind, size = kind_of(frame), size_of(frame)
        request = pack_request(seed, self.state_of(kind), *size, member)

        def attempt() -> int:
            drawn = Drawn._make(self.run(request, 1)[0][0])
            return drawn.status if drawn.stop == member else DONE

        state = Drawing(kind, divmod(seed, 1 << 32), size)
        with suppress(Exception):  # a draw in Python follows, which reports what is really wrong
            self.library.complete(attempt, lambda: (state, [self._turns[member]], 1), strict=True)
