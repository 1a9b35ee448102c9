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
from ..jit.llvm.target import CONVERTS_HALVES
from ..jit.llvm.values import F64, I8, I64, POINTER
from ..jit.trees import flatten
from ..jit.workspace import DONE, FULL, MISSED, STATE, workspaces
from ..steps import Encoding, Form, Packed
from ..steps.memory import Pixels, place_of
from ..targets import Raster
from ..transforms.base import offer
from ..transforms.container_base import Container, leaves
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from .drawing import Context, Drawing, Kind, Turn, chance_of, kind_of, labels_after, redrawn, size_of

pack_request = struct.Struct("=Q5qQ5q").pack
"""Packs the request for one sample's native draw.

Its fields are the seed, the state's fingerprint, the width, the height, the depth, the first member to draw for, the
batch's seed, and the `labels` of a Context.
"""
NO_LABELS = Context((0, 0)).labels
_DRAWN = struct.Struct("=16q")
RESULTS = 2
"""The index of the workspace's list in which each sample's Drawn is left."""
_NUMBERS = 15
"""How many numbers a Drawing has."""


class Drawn(NamedTuple):
    """How far one sample's native draw got."""

    status: int
    """DONE, or the reason why the interpreter stopped."""
    state: int
    """The fingerprint of the state in which it ended."""
    width: int
    height: int
    depth: int
    stop: int
    """The first member that it has not drawn for."""
    steps: int
    """How many steps it drew. The next two fields count those that set the flags of a Packed."""
    magnifying: int
    detailing: int
    start: int
    """The steps' words lie in the workspace from this offset to `end`."""
    end: int
    labels: tuple[int, ...]
    """Where the label map lies after the steps, as in a Context."""

    @staticmethod
    def of(fields: Sequence[int]) -> "Drawn":
        return Drawn._make((*fields[:11], tuple(fields[11:])))


class Labels(NamedTuple):
    """What native draws know of a volume's label map: the `labels` of a Kind, and those of a Context."""

    kind: tuple[int, Encoding] | tuple[()] | None = None
    place: tuple[int, ...] = NO_LABELS

    @staticmethod
    def of(rasters: Sequence[Raster]) -> "Labels":
        """Describe the label map among the rasters, for a back end that reads pixels by their address.

        Without CONVERTS_HALVES it stays unknown, since the `array` back end may then step in.
        """
        volumes = [raster for raster in rasters if raster.depth]
        masks = [raster for raster in volumes if raster.is_mask]
        if (
            not volumes
            or not CONVERTS_HALVES
            or any(len(raster.pixels) != 1 or raster.device != volumes[0].device for raster in volumes)
        ):
            return Labels()
        if not masks:
            return Labels(())
        _, channels, encoding = masks[0].form
        return Labels((channels, Encoding.raw(encoding.dtype)), place_in(masks[0].pixels[0]))


class Start(NamedTuple):
    """The state of a sample's draw just before the member `first`."""

    seed: int
    kind: Kind
    size: tuple[int, int, int]
    first: int
    batch_seed: int
    labels: tuple[int, ...]

    @property
    def context(self) -> Context:
        return Context(divmod(self.batch_seed, 1 << 32), self.labels)


def place_in(pixels: Pixels) -> tuple[int, ...]:
    """Return the address of the first pixel, followed by the strides."""
    address, strides = place_of(pixels)
    return address, *strides


def _draw(code: Function) -> None:
    """Emit `draw(members, workspace, requests, count)`, which leaves a Drawn for each request.

    It returns DONE, or FULL if the workspace must grow. `members` holds the address of the library's table, the number
    of members, and the fingerprint of each one's Turn. Both it and `requests` are only read.
    """
    members, workspace, requests, count, *_ = code.arguments
    machine = Machine(code, members.load(POINTER), workspace)
    registers = machine.registers
    origin = count.derive(code.builder.ptrtoint(workspace.raw, I64))
    machine.reset()
    for request in (requests.as_pointer() + index * 96 for index in code.range(0, count)):
        seed, state, width, height, depth, first, shared, *labels = (
            (request + field * 8).load(I64) for field in range(12)
        )
        halves = [half for wide in (seed, shared) for half in (wide >> 32, wide & 0xFFFFFFFF)]
        for place, number in enumerate((*halves[:2], width, height, depth, *halves[2:], *labels, 0, 0, 0)):
            (registers + place * 8).store(code.constant(number, I64).to(F64))
        start = machine.cursor(OUTPUT, 1).load(I64)
        member = code.variable(first)
        status = code.variable(DONE)
        current_state = code.variable(state)
        with code.loop(lambda: (member.value < (members + 8).load(I64)) & (status.value == DONE)):  # noqa: B023
            numbers = registers.load(I8, _NUMBERS * 8)
            end = machine.cursor(OUTPUT, 1).load(I64)
            machine.grown(INPUT, 8).store((members + 16 + member.value * 8).load(I64))
            status.value = machine.run(current_state.value, 1)
            code.return_if(status.value == FULL, FULL)
            with code.either(status.value == DONE) as (drew, stopped):
                with drew:
                    member.value, current_state.value = member.value + 1, (workspace + STATE).load(I64)
                with stopped:  # undo all that this member has drawn
                    registers.store(numbers)
                    machine.cursor(OUTPUT, 1).store(end)
                    machine.clear(INPUT)
        whole = [(registers + place * 8).load(F64).to(I64) for place in range(_NUMBERS)]
        size = whole[2:5]
        labels = whole[7:12]
        counts = whole[12:]
        offsets = start - origin, machine.cursor(OUTPUT, 1).load(I64) - origin
        result = machine.grown(RESULTS, _DRAWN.size)
        for place, word in enumerate(
            (status.value, current_state.value, *size, member.value, *counts, *offsets, *labels)
        ):
            (result + place * 8).store(word)


def _parts(members: Sequence[Any]) -> Iterator[object]:
    """Yield the objects that make up these transforms and their arguments. An edit replaces one of them."""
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
    """Draws natively for a list of members. It is valid while they stay the same and its library is current."""

    def __init__(self, members: list[Any]) -> None:
        renew()
        self.library = current()
        self._listed = members
        self._seen = edits.latest
        self._parts = list(_parts(members))
        self._lists: list[Any] = [members, *(part for part in self._parts if type(part) in (list, dict))]
        self._copies = [held.copy() for held in self._lists]
        self.members = [(place, member) for place, member in enumerate(members) if chance_of(member) != 0]
        """Each member that can apply, with its place in the pipeline."""
        self._turns = [Turn.of(member, (place,)) for place, member in self.members]
        names = [self.library.name(flatten(turn, [])) for turn in self._turns]
        arguments = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64
        # It keeps the GIL, since getting that back takes longer than a draw.
        entry = self.library.entry(_draw, *arguments, holds_gil=True)
        self.native = partial(entry, struct.pack(f"={len(names) + 2}q", self.library.address, len(names), *names))
        """`native(workspace, requests, count)` runs the function that `_draw` emits."""
        self.kinds: dict[int, Kind] = {}
        """The kind of picture that each known state stands for, by the state's fingerprint."""
        self._states: dict[Kind, int] = {}

    @property
    def is_outdated(self) -> bool:
        return self.library is not current()

    def holds(self) -> bool:
        """Return whether the members are still as they were."""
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
        """Return the fingerprint of the state in which a draw for this kind of picture starts."""
        if not (state := self._states.get(kind)):
            state = self.library.name(flatten(Drawing(kind, (0, 0), (0, 0, 0), Context((0, 0))), []))
            self.kinds[state] = kind
            self._states[kind] = state
        return state

    def run(self, requests: bytes, count: int) -> tuple[list[tuple[int, ...]], memoryview]:
        """Draw for packed requests. Return the fields of each one's Drawn, and the workspace's memory.

        The memory holds the steps' words until this thread's next native call.
        """
        while self.native((workspace := workspaces.current).address, requests, count) == FULL:
            workspaces.grow()
        start = workspace.start_of(RESULTS)
        results = _DRAWN.iter_unpack(workspace.memory[start : start + count * _DRAWN.size])
        return list(results), workspace.memory

    def draw(self, seed: int, frame: Frame, labels: Labels) -> None:
        """Add the steps of all members to the frame."""
        first = 0
        rng = Rng(seed)
        last_learnt = -1
        place = labels.place
        while first < len(self.members):
            stop = first
            status = DONE
            if not (frame.others or frame.mixes):  # the steps after a Mix are read in Python, so they are drawn there
                start = Start(seed, kind_of(frame, labels.kind), size_of(frame), first, frame.batch_seed, place)
                (fields,), memory = self.run(self._request(start), 1)
                drawn = Drawn.of(fields)
                stop = drawn.stop
                status = drawn.status
                place = drawn.labels
                kind = self.kinds.get(drawn.state)
                if not kind:  # traces from the disk have led to a kind that is new here
                    for index, member in self.members[first:stop]:
                        offer(member, index, rng, frame)
                    self.state_of(kind_of(frame, labels.kind))
                elif stop > first:
                    packed = self.packed(drawn, bytes(memory[drawn.start : drawn.end]), start)
                    frame.add_packed(packed, kind.tensor_output, kind.pyramid)
            if status == MISSED and stop != last_learnt:
                self._learn(Start(seed, kind_of(frame, labels.kind), size_of(frame), stop, frame.batch_seed, place))
                first = last_learnt = stop
                continue
            if stop < len(self.members):
                index, member = self.members[stop]
                before = frame.count
                offer(member, index, rng, frame)
                if place[0]:
                    is_opaque = any(leaf._opaque for leaf in leaves(member))
                    place = NO_LABELS if is_opaque else labels_after(frame.parts_after(before), place)
            first = stop + 1

    def _request(self, start: Start) -> bytes:
        seed, kind, size, first, batch_seed, labels = start
        return pack_request(seed, self.state_of(kind), *size, first, batch_seed, *labels)

    def packed(self, drawn: Drawn, words: bytes, start: Start) -> Packed:
        """Wrap a native draw's words as a Packed step, which draws again in Python if it must be expanded."""
        after = self.kinds[drawn.state]
        form = Form((drawn.width, drawn.height, drawn.depth)[: 2 + after.is_volume], after.channels, after.encoding)
        members = self.members[start.first : drawn.stop]
        expand = partial(redrawn, members, start.seed, start.kind, start.size, start.context)
        return Packed(words, drawn.steps, form, expand, drawn.magnifying > 0, drawn.detailing > 0)

    def _learn(self, start: Start) -> None:
        """Load or record the traces with which the member `start.first` draws, or declines to."""
        request = self._request(start)

        def attempt() -> int:
            drawn = Drawn.of(self.run(request, 1)[0][0])
            return drawn.status if drawn.stop == start.first else DONE

        state = Drawing(start.kind, divmod(start.seed, 1 << 32), start.size, start.context)
        with suppress(Exception):  # a draw in Python follows, which reports what is really wrong
            self.library.complete(attempt, lambda: (state, [self._turns[start.first]], 1), strict=True)
