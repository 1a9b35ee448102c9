"""The triton back end's phase, from passes to a program.

A program is a HEAD and then *rounds*, up to a zero. A round is what one launch does: a pass, a filter or a layer that a
pass needs first, or a table. It is its length, its number of blocks and its family, then a header, and then records, up
to a zero.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...jit import OUTPUT, Lists, Phase, Record
from ...plan import Begin, Bend, Colour, End, Finish, Measurement, Needs, Operation, Origins, Paint, Pass, Tabulation
from ...steps import Canvas, Coarse, Filter, Fixed, Form, Histogram, Layer, Measure, Recall, Statistic
from ...steps.matrix import IDENTITY
from ...steps.parameters import LEVELS
from ...steps.scalars import greater, lesser
from .kernel import tile_of
from .kernels import counts, measures
from .kernels.filters import along_axes, filtered
from .kernels.formulas import colour, warped
from .kernels.operation import COUNTS, FILTERS, PIXELS, SCRATCH, TABLES
from .kernels.paint import paint
from .kernels.places import folded, is_precise
from .kernels.samplers import in_place, sample
from .kernels.surface import SEEN, Surface, store, strided, viewed
from .kernels.tables import table

HEAD = 3
"""The words before the rounds: the bytes of scratch memory and of the tally, and where Readbacks' results start."""
_MOST_CHANNELS = 4
"""A block has this many at most, unless a formula mixes them."""
_MOST_ROWS = 2**31 - 128
_MOST_TABLE_BLOCKS, _EARLY_TABLE_BLOCKS = 256, 2
"""For a table, and for one that stops early, as most do within a few hundred rows."""
_LEAST_STRIPED_PIXELS, _MOST_STRIPED_BYTES = 1 << 18, 16 * LEVELS * 8
"""Fewer pixels, or those of a larger histogram, don't queue for its cells long enough to be worth a second level."""
_RECORDS, _STORE, _COUNTS, _FOLDS = 2, 3, 4, 5
"""The lists in which a round collects, one for the rounds that count its result, and one for second levels."""
_END: Record = "q", (0,)


def origins(begin: Begin) -> Origins:
    (address, *strides), item = begin.memory[0], begin.form.encoding.dtype.itemsize
    return Origins(SCRATCH, address, tuple([stride * item for stride in strides]))


def start(begin: Begin, needs: Needs) -> Phase:
    """Strides come in elements, and the last word of the memory says whether float32 is stored as bfloat16."""
    (destination, *strides), is_bfloat16, writes = *begin.memory[1:], needs.result.encoding
    first = needs.kept + _aligned(needs.buffers[0])
    second, tallies = first + _aligned(needs.buffers[1]), needs.slots * needs.slot_channels * measures.SLOT
    end = tallies + needs.tallies
    return Schedule(
        _Memory(second, second, needs.slot_channels, tallies, end, end),
        strided(*origins(begin)[1:], begin.form.encoding),
        strided(
            destination, [stride * (writes.dtype.itemsize >> is_bfloat16) for stride in strides], writes, is_bfloat16
        ),
        (needs.kept, first, second),
        begin.options.antialias,
    )


@dataclass
class _Memory:
    top: int
    """Of the scratch memory that the pass in hand uses. What it needs only while it runs follows the two buffers."""
    scratch: int
    slot_channels: int
    tallies: int
    surveyed: int
    tally: int
    """The tally holds the statistics' slots, the plan's tallies, stripes of histograms, and what is read back."""

    def slot(self, number: int) -> int:
        return number * self.slot_channels * measures.SLOT

    def counted(self, size: int) -> int:
        start, self.tally = self.tally, self.tally + size
        return start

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
    buffers: tuple[int, int, int]
    """Where each of the two starts, and where they end."""
    antialias: bool
    round: "_Round | None" = None

    def take(self, item: Pass | Operation | End | Recall | Tabulation | Finish, lists: Lists) -> Phase:
        memory = self.memory
        if isinstance(item, Pass):
            target = self._target(item)
            memory.top, selects = self.buffers[2], bool(target and not target.bfloat16 and item.selects)
            self.round = _Round.of(item, self.source, target, selects, self.antialias, memory, lists)
            self.source = (target or self.source)._replace(encoding=SEEN, bfloat16=False)
        elif isinstance(item, Recall):
            self.source = viewed(item.layer.view)._replace(encoding=SEEN)
        elif isinstance(item, Tabulation):
            blocks = lesser(
                (item.rows + (LEVELS - 1)) // LEVELS, _EARLY_TABLE_BLOCKS if item.step.last else _MOST_TABLE_BLOCKS
            )
            record = table(item, list(map(memory.slot, item.slots)), memory.tallies, blocks)
            lists.write(OUTPUT, [_table_header(blocks, len(record[1])), record, _END])
        elif isinstance(item, Finish):
            lists.write_first(OUTPUT, [("qqq", (memory.scratch, memory.tally, memory.surveyed))])
            lists.write(OUTPUT, [_END])
        elif isinstance(item, End) and self.round:
            self.round.end(lists)
            self.round = None
        elif self.round and not isinstance(item, End):
            self.round.add(item, memory, lists)
        return self

    def _target(self, one: Pass) -> Surface | None:
        if one.kept_at:
            return strided(one.kept_at[0], one.kept_at[1:], one.result.encoding)
        if one.handover:
            return _planar(self.buffers[0] + (self.buffers[1] - self.buffers[0]) * one.handover.turn, one.result)
        return self.output if one.stores else None


@dataclass
class _Round:
    """One of the family PIXELS."""

    canvas: Canvas
    channels: Fixed[int]
    groups: Fixed[int]
    """Into how many equal groups the channels go."""
    precise: bool = False
    selects: bool = False
    length: int = 0
    fold_length: int = 0
    """The words of its records, and of those in _FOLDS."""
    result: Surface | None = None
    """Where its result lies, if counts may read it there."""
    is_needed: int = 1
    """0 while it only loads pixels that counts read for themselves."""

    @staticmethod
    def of(
        one: Pass,
        source: Surface,
        target: Surface | None,
        selects: bool,
        antialias: bool,
        memory: _Memory,
        lists: Lists,
    ) -> "_Round | None":
        """None if a filter's rounds are all that the pass needs."""
        _, channels, encoding = one.source
        source, step = source._replace(encoding=encoding).moved(one.corner), one.filter
        if step and not isinstance(step, Coarse):
            one = one._replace(filter=None)
            is_last = target and target.is_as_seen and not one.counts.operations and _stays_in_place(one)
            source = _filter(step, one.source, source, target if is_last else None, memory, lists)
            if is_last:
                return None
        groups = channels // count_of(one.source, selects)
        groups = 1 if groups == 1 or one.counts.mixing else groups
        made = _Round(one.result.canvas, one.result.channels, groups, is_precise(one), selects)
        made.write(lists, _RECORDS, sample(one, source, channels // groups, selects, antialias))
        if target:
            made.write(lists, _STORE, [store(target, one.result.channels // groups, selects)])
        elif not one.counts.operations - one.counts.measurements:
            made.result = in_place(one, source)
            made.is_needed = int(not made.result)
        return made

    def write(self, lists: Lists, target: int, records: Sequence[Record]) -> None:
        lists.write(target, records)
        self.length = self.length + _length(records)

    def add(self, operation: Operation, memory: _Memory, lists: Lists) -> None:
        if isinstance(operation, Bend):
            place, canvas, border, warp = operation
            records = warped(operation, warp, self.precise) if warp else folded(place, self.precise, canvas, border)
            lists.write_first(_RECORDS, records)  # bends come the last first
            self.length = self.length + _length(records)
            return
        if isinstance(operation, Paint):
            records = paint(operation, len(operation.values) // self.groups, self.precise, self.selects)
        elif isinstance(operation, Measurement):
            records = self._measure(operation, memory, lists)
        else:
            slots, layers = list(map(memory.slot, operation.slots)), _layers(operation, memory, lists)
            records = colour(operation, operation.channels // self.groups, self.precise, slots, layers)
        self.write(lists, _RECORDS, records)

    def _measure(self, measurement: Measurement, memory: _Memory, lists: Lists) -> list[Record]:
        """Return the records that this round needs for it."""
        step, slot, form, _ = measurement
        statistic, count = step.statistic, form.channels // self.groups
        results = memory.slot(slot) if isinstance(statistic, Statistic) else memory.tallies + slot
        if step.into is not None:  # a Readback's results follow each other, where the host finds them
            results = memory.counted(measures.size_of(statistic, form.channels))
        if isinstance(statistic, Statistic):
            stripes, blocks = memory.slot(slot) + memory.slot_channels * 8, _grid(PIXELS, form.canvas)[2] * self.groups
            record, folds = measures.statistic(statistic, results, stripes, form.channels, count, blocks)
            records, self.is_needed = [record], 1
        else:
            source = self.result or memory.temporary(form.canvas, form.channels)
            records, self.result = [] if self.result else [store(source, count, False)], source
            record, *folds = counts.counted(step, source, form, count, results, _stripes(step, form, memory))
            lists.write(_COUNTS, [_header(COUNTS, form.canvas, self.groups, count, len(record[1])), record, _END])
        lists.write(_FOLDS, folds)
        self.fold_length = self.fold_length + _length(folds)
        return records

    def end(self, lists: Lists) -> None:
        if self.is_needed:
            lists.write(OUTPUT, [_header(PIXELS, self.canvas, self.groups, self.channels // self.groups, self.length)])
            lists.copy(_RECORDS, OUTPUT)
            lists.move(_STORE, OUTPUT)
            lists.write(OUTPUT, [_END])
        lists.clear(_RECORDS)
        lists.move(_COUNTS, OUTPUT)
        if self.fold_length:
            lists.write(OUTPUT, [_table_header(1, self.fold_length)])
            lists.move(_FOLDS, OUTPUT)
            lists.write(OUTPUT, [_END])


def _stripes(step: Measure, form: Form, memory: _Memory) -> int:
    """Their place in the tally, or 0 if the count needs none."""
    size = measures.size_of(step.statistic, form.channels)
    if type(step.statistic) is not Histogram or step.into is not None or size > _MOST_STRIPED_BYTES:
        return 0
    if math.prod(form.canvas) < _LEAST_STRIPED_PIXELS:
        return 0
    start, memory.surveyed = memory.counted(size * counts.STRIPES), memory.tally
    return start


def _length(records: Sequence[Record]) -> int:
    return sum(len(words) for _, words in records)


def _grid(family: int, canvas: Canvas) -> tuple[int, int, int]:
    """The canvas's rows of pixels, its columns of tiles, and its number of tiles."""
    width, height = tile_of(family)
    rows, columns = math.prod(canvas[1:]), (canvas[0] + (width - 1)) // width
    return rows, columns, (rows + (height - 1)) // height * columns


def _header(family: int, canvas: Canvas, groups: int, count: int, length: int) -> Record:
    """Of a round with so many words of records, whose blocks have `count` channels."""
    rows, columns, tiles = _grid(family, canvas)
    if greater(rows, tiles * groups) > _MOST_ROWS:
        raise ValueError(f"the canvas {canvas[::-1]} is too large for a GPU")
    return "q" * 9, (length + 10, tiles * groups, family, *canvas[:2], rows, columns, groups, count)


def _table_header(blocks: int, length: int) -> Record:
    width, height = tile_of(TABLES)
    return _header(TABLES, (width, height * blocks), 1, 1, length)


def _stays_in_place(one: Pass) -> bool:
    canvas = one.source.canvas
    return one.result.canvas == canvas and one.place[1] == IDENTITY[len(canvas)]


def _filter(
    step: Filter, form: Form, source: Surface, target: Surface | None, memory: _Memory, lists: Lists
) -> Surface:
    """Write its rounds, and return their result, which is the target if there is one."""
    parts = along_axes(step)
    for part in parts:
        result = target if target and part is parts[-1] else memory.temporary(form.canvas, form.channels)
        record, canvas = filtered(part, source, result, form.canvas)
        lists.write(OUTPUT, [_header(FILTERS, canvas, form.channels, 1, len(record[1])), record, _END])
        source = result
    return source


def _layers(own: Colour, memory: _Memory, lists: Lists) -> Iterator[tuple[Surface, int]]:
    """Each is read in place, or else has rounds of its own, which go before the one that reads it."""
    for layer, one in zip((given for given in own.step.parameters if type(given) is Layer), own.layers):
        source = viewed(layer.view)
        if one.operations or not (target := in_place(one, source.moved(one.corner))):
            target, inner = memory.temporary(*one.result[:2]), Lists()
            if made := _Round.of(one, source, target, False, False, memory, inner):
                for operation in one.operations:
                    made.add(operation, memory, inner)
                made.end(inner)
            lists.write(OUTPUT, inner.contents[OUTPUT])
        yield target, one.result.channels


def count_of(form: Form, selects: bool) -> int:
    """How many of the channels a block has, unless a formula mixes them."""
    most = _MOST_CHANNELS >> (selects and form.encoding.dtype.itemsize == 8)
    return max(count for count in range(1, most + 1) if not form.channels % count)


def _aligned(size: int) -> int:
    return (size + 255) // 256 * 256


def _planar(offset: int, form: Form) -> Surface:
    strides = [form.encoding.dtype.itemsize]
    for side in form.canvas:
        strides.append(strides[-1] * side)
    return Surface(offset + SCRATCH, tuple(strides), form.encoding)
