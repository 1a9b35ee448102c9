"""The triton back end's phase, from passes to a program.

A program is a HEAD and then *rounds*, up to a zero. A round is what one launch does: a pass, or a layer or a filter's
axis that a pass needs first. It is its length and its number of blocks, then a header, and then records, up to a zero.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...jit import OUTPUT, Lists, Phase, Record
from ...plan import Begin, Bend, Colour, End, Finish, Measurement, Needs, Operation, Paint, Pass
from ...steps import Canvas, Coarse, Fixed, Form, Layer, Tabulate
from ...steps.matrix import IDENTITY
from ...steps.parameters import LEVELS
from ...steps.scalars import greater
from . import measures
from .curves import curves
from .filters import along_axes, filtered
from .formulas import colour, warped
from .kernel import ROWS, SIDE
from .operation import SCRATCH
from .paint import paint
from .places import folded, is_precise
from .samplers import sample
from .surface import SEEN, Surface, store, strided

HEAD = 3
"""The words before the rounds: the bytes of scratch memory and of the tally, and where Surveys' results start."""
_MOST_CHANNELS = 4
"""A block has this many at most, unless a formula mixes them."""
_MOST_ROWS = 2**31 - ROWS
_RECORDS, _STORE, _NEXT = 2, 3, 4
"""The lists in which a round collects, and one for a round that must follow it."""
_END: Record = "q", (0,)


def start(begin: Begin, needs: Needs) -> Phase:
    """Strides come in elements, and the last word of the memory says whether float32 is stored as bfloat16."""
    (source, *source_strides), (destination, *strides), is_brain = begin.memory
    reads, writes = begin.form.encoding, needs.result.encoding
    first, second = map(_aligned, needs.buffers)
    slot = needs.slot_channels * measures.CELL
    memory = _Memory(first + second, first + second, slot, needs.slots * slot, needs.slots * slot)
    return Schedule(
        memory,
        strided(source, [stride * reads.dtype.itemsize for stride in source_strides], reads),
        strided(destination, [stride * (writes.dtype.itemsize >> is_brain) for stride in strides], writes, is_brain),
        (first, first + second),
        begin.options.antialias,
    )


@dataclass
class _Memory:
    top: int
    """Of the scratch memory that the pass in hand uses. What it needs only while it runs follows the two buffers."""
    scratch: int
    slot: int
    """The bytes of each slot in the tally."""
    surveyed: int
    tally: int
    curves: tuple[int, int] = (0, 0)
    """The place in the tally and the length of the last table of curves."""

    def temporary(self, canvas: Canvas, channels: int) -> Surface:
        form, start = Form(canvas, channels, SEEN), self.top
        self.top = start + _aligned(math.prod(canvas) * (channels * 4))
        self.scratch = greater(self.scratch, self.top)
        return _planar(start, form)


@dataclass
class Schedule:
    memory: _Memory
    source: Surface
    output: Surface
    buffer_ends: tuple[int, int]
    antialias: bool
    round: "_Round | None" = None

    def take(self, item: Pass | Operation | End | Finish, lists: Lists) -> Phase:
        memory = self.memory
        if isinstance(item, Pass):
            target = self.output if item.stores else None
            if item.handover:
                target = _planar(self.buffer_ends[0] * item.handover.turn, item.result)
            memory.top, selects = self.buffer_ends[1], bool(target and not target.brain and item.selects)
            self.round = _Round.of(item, self.source, target, selects, self.antialias, memory, lists)
            self.source = (target or self.source)._replace(encoding=SEEN, brain=False)
        elif isinstance(item, Finish):
            lists.write_first(OUTPUT, [("qqq", (memory.scratch, memory.tally, memory.surveyed))])
            lists.write(OUTPUT, [_END])
        elif isinstance(item, End) and self.round:
            self.round.end(lists)
            lists.move(_NEXT, OUTPUT)
            self.round = None
        elif self.round and not isinstance(item, End):
            self.round.add(item, memory, lists)
        return self


@dataclass
class _Round:
    canvas: Canvas
    channels: Fixed[int]
    groups: Fixed[int]
    """Into how many equal groups the channels go."""
    precise: bool = False
    selects: bool = False
    length: int = 0
    """The words of its records."""

    @staticmethod
    def of(
        one: Pass,
        source: Surface,
        target: Surface | None,
        selects: bool,
        antialias: bool,
        memory: _Memory,
        lists: Lists,
    ) -> "_Round":
        canvas, channels, encoding = one.source
        halved = selects and encoding.dtype.itemsize == 8
        groups = _groups(channels, _MOST_CHANNELS >> halved)
        groups = 1 if groups == 1 or one.counts.mixing else groups
        made = _Round(one.result.canvas, one.result.channels, groups, is_precise(one), selects)
        source = source._replace(encoding=encoding)
        if one.filter and not isinstance(one.filter, Coarse):
            (*earlier, last), corner = along_axes(one.filter), one.corner
            for part in earlier:
                axis, between = _Round(canvas, channels, _groups(channels)), memory.temporary(canvas, channels)
                count = channels // axis.groups
                reading = filtered(part, source, corner, canvas, (0, IDENTITY[len(canvas)]), count)
                axis.write(lists, _RECORDS, [reading, store(between, count, False)])
                axis.end(lists)
                source, corner = between, ()
            made.write(lists, _RECORDS, [filtered(last, source, corner, canvas, one.place, channels // groups)])
        else:
            made.write(lists, _RECORDS, [sample(one, source, channels // groups, selects, antialias)])
        if target:
            made.write(lists, _STORE, [store(target, one.result.channels // groups, selects)])
        return made

    def write(self, lists: Lists, target: int, records: Sequence[Record]) -> None:
        lists.write(target, records)
        self.length = self.length + sum(len(words) for _, words in records)

    def add(self, operation: Operation, memory: _Memory, lists: Lists) -> None:
        if isinstance(operation, Bend):
            place, canvas, border, warp = operation
            record = warped(operation, warp, self.precise) if warp else folded(place, self.precise, canvas, border)
            lists.write_first(_RECORDS, [record])  # bends come the last first
            self.length = self.length + len(record[1])
            return
        if isinstance(operation, Paint):
            record = paint(operation, len(operation.values) // self.groups, self.precise, self.selects)
        elif isinstance(operation, Measurement):
            record = self._measure(operation, memory, lists)
        else:
            offsets, layers = [slot * memory.slot for slot in operation.slots], _layers(operation, memory, lists)
            record = colour(operation, operation.channels // self.groups, self.precise, offsets, layers, memory.curves)
        self.write(lists, _RECORDS, [record])

    def _measure(self, measurement: Measurement, memory: _Memory, lists: Lists) -> Record:
        step, slot, (canvas, channels, _), _ = measurement
        start = slot * memory.slot
        if step.numbers or type(step) is Tabulate:  # a Survey's results follow each other, where the host finds them
            start, memory.tally = memory.tally, memory.tally + measures.size_of(step.statistic, channels)
        if type(step) is Tabulate:
            rows = measures.size_of(step.statistic, channels) // (LEVELS * 8)
            memory.curves, later, inner = (memory.tally, rows * LEVELS), _Round((SIDE, ROWS * rows), 1, 1), Lists()
            memory.surveyed = memory.tally = memory.tally + rows * LEVELS * 4
            later.write(inner, _RECORDS, [curves(step, start, rows, memory.curves[0])])
            later.end(inner)
            lists.write(_NEXT, inner.contents[OUTPUT])
        return measures.measure(step.statistic, start, canvas, channels, channels // self.groups)

    def end(self, lists: Lists) -> None:
        canvas, groups = self.canvas, self.groups
        rows, columns = math.prod(canvas[1:]), (canvas[0] + (SIDE - 1)) // SIDE
        blocks = (rows + (ROWS - 1)) // ROWS * columns * groups
        if greater(rows, blocks) > _MOST_ROWS:
            raise ValueError(f"the canvas {canvas[::-1]} is too large for a GPU")
        header = self.length + 9, blocks, *canvas[:2], rows, columns, groups, self.channels // groups
        lists.write(OUTPUT, [("q" * 8, header)])
        lists.move(_RECORDS, OUTPUT)
        lists.move(_STORE, OUTPUT)
        lists.write(OUTPUT, [_END])


def _layers(own: Colour, memory: _Memory, lists: Lists) -> Iterator[tuple[Surface, int]]:
    """Each is a round of its own, which goes before the one that reads it."""
    for layer, one in zip((given for given in own.step.parameters if type(given) is Layer), own.layers):
        source = strided(layer.address, layer.strides, layer.form.encoding)
        target, inner = memory.temporary(*one.result[:2]), Lists()
        made = _Round.of(one, source, target, False, False, memory, inner)
        for operation in one.operations:
            made.add(operation, memory, inner)
        made.end(inner)
        lists.write(OUTPUT, inner.contents[OUTPUT])
        yield target, one.result.channels


def _groups(channels: int, most: int = _MOST_CHANNELS) -> int:
    return channels // max(count for count in range(1, most + 1) if not channels % count)


def _aligned(size: int) -> int:
    return (size + 255) // 256 * 256


def _planar(offset: int, form: Form) -> Surface:
    strides = [form.encoding.dtype.itemsize]
    for side in form.canvas:
        strides.append(strides[-1] * side)
    return Surface(offset + SCRATCH, tuple(strides), form.encoding)
