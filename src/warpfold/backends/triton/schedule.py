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
"""The number of words before a program's rounds.

They are the bytes of its scratch memory, the bytes of its accumulators, and where its Readbacks' results start.
"""
_MOST_CHANNELS = 4
"""The most channels that a block has, unless a formula mixes them."""
_MOST_ROWS = 2**31 - 128
_MOST_TABLE_BLOCKS, _EARLY_TABLE_BLOCKS = 256, 2
"""The most blocks for a table, and for one that stops early, as most do within a few hundred rows."""
_LEAST_STRIPED_PIXELS, _MOST_STRIPED_BYTES = 1 << 18, 16 * LEVELS * 8
"""Fewer pixels, or those of a larger histogram, don't queue for its cells long enough to be worth a second level."""
_RECORDS, _STORE, _COUNTS, _FOLDS = 2, 3, 4, 5
"""The lists in which a round collects, one for the rounds that count its result, and one for second levels."""
_END: Record = "q", (0,)


def origins(begin: Begin) -> Origins:
    address, *strides = begin.memory[0]
    item = begin.form.encoding.dtype.itemsize
    return Origins(SCRATCH, address, tuple([stride * item for stride in strides]))


def start(begin: Begin, needs: Needs) -> Phase:
    """Lay out the job's memory, and return the phase's first state.

    The Begin's strides are in elements. The last word of its `memory` says whether float32 is stored as bfloat16.
    """
    (destination, *strides), is_bfloat16 = begin.memory[1:]
    writes = needs.result.encoding
    first = needs.kept + _aligned(needs.buffers[0])
    second = first + _aligned(needs.buffers[1])
    counts_at = needs.slots * needs.slot_channels * measures.SLOT
    end = counts_at + needs.accumulators
    memory = _Memory(second, second, needs.slot_channels, counts_at, end, end)
    source = strided(*origins(begin)[1:], begin.form.encoding)
    item = writes.dtype.itemsize >> is_bfloat16
    output = strided(destination, [stride * item for stride in strides], writes, is_bfloat16)
    return Schedule(memory, source, output, (needs.kept, first, second), begin.options.antialias)


@dataclass
class _Memory:
    """The layout of a job's scratch memory and of its accumulators, both as offsets.

    The accumulators start as zeros. They hold the statistics' slots, the plan's Histograms and Bins, stripes of
    histograms, and what is read back.
    """

    top: int
    """The end of the scratch memory that the current pass uses. Its temporary pictures follow the two buffers."""
    scratch: int
    """The greatest `top` so far."""
    slot_channels: int
    counts_at: int
    """Where the plan's Histograms and Bins start."""
    readbacks_at: int
    """Where the Readbacks' results start."""
    accumulator_bytes: int
    """The end of the accumulators so far."""

    def slot(self, number: int) -> int:
        return number * self.slot_channels * measures.SLOT

    def counted(self, size: int) -> int:
        """Return the offset of `size` new bytes of the accumulators."""
        start = self.accumulator_bytes
        self.accumulator_bytes = self.accumulator_bytes + size
        return start

    def temporary(self, canvas: Canvas, channels: int) -> Surface:
        """Return a surface of floats that lasts until the next pass."""
        form = Form(canvas, channels, SEEN)
        start = self.top
        self.top = start + _aligned(math.prod(canvas) * (channels * 4))
        self.scratch = greater(self.scratch, self.top)
        return _planar(start, form)


@dataclass
class Schedule:
    """The phase's state between two items."""

    memory: _Memory
    source: Surface
    output: Surface
    buffers: tuple[int, int, int]
    """Where each of the two buffers between passes starts, and where the second ends."""
    antialias: bool
    round: "_Round | None" = None

    def take(self, item: Pass | Operation | End | Recall | Tabulation | Finish, lists: Lists) -> Phase:
        memory = self.memory
        if isinstance(item, Pass):
            target = self._target(item)
            memory.top = self.buffers[2]
            selects = bool(target and not target.bfloat16 and item.selects)
            self.round = _Round.of(item, self.source, target, selects, self.antialias, memory, lists)
            self.source = (target or self.source)._replace(encoding=SEEN, bfloat16=False)
        elif isinstance(item, Recall):
            self.source = viewed(item.layer.view)._replace(encoding=SEEN)
        elif isinstance(item, Tabulation):
            most = _EARLY_TABLE_BLOCKS if item.step.last else _MOST_TABLE_BLOCKS
            blocks = lesser((item.rows + (LEVELS - 1)) // LEVELS, most)
            record = table(item, list(map(memory.slot, item.slots)), memory.counts_at, blocks)
            lists.write(OUTPUT, [_table_header(blocks, len(record[1])), record, _END])
        elif isinstance(item, Finish):
            lists.write_first(OUTPUT, [("qqq", (memory.scratch, memory.accumulator_bytes, memory.readbacks_at))])
            lists.write(OUTPUT, [_END])
        elif isinstance(item, End) and self.round:
            self.round.end(lists)
            self.round = None
        elif self.round and not isinstance(item, End):
            self.round.add(item, memory, lists)
        return self

    def _target(self, pass_: Pass) -> Surface | None:
        if pass_.kept_at:
            return strided(pass_.kept_at[0], pass_.kept_at[1:], pass_.result.encoding)
        if pass_.handover:
            return _planar(self.buffers[0] + (self.buffers[1] - self.buffers[0]) * pass_.handover.turn, pass_.result)
        return self.output if pass_.stores else None


@dataclass
class _Round:
    """Writes a round of the family PIXELS, and the rounds of counts and of second levels that follow it."""

    canvas: Canvas
    channels: Fixed[int]
    groups: Fixed[int]
    """Into how many equal groups the channels go."""
    precise: bool = False
    selects: bool = False
    length: int = 0
    """The number of words in its records."""
    fold_length: int = 0
    """The number of words in the records of its second levels."""
    result: Surface | None = None
    """Where its result lies, if counts may read it there."""
    is_needed: int = 1
    """0 while it only loads pixels that counts read for themselves."""

    @staticmethod
    def of(
        pass_: Pass,
        source: Surface,
        target: Surface | None,
        selects: bool,
        antialias: bool,
        memory: _Memory,
        lists: Lists,
    ) -> "_Round | None":
        """Start a pass with its filter and its sampler. Return None if the filter's rounds are all that it needs."""
        _, channels, encoding = pass_.source
        source = source._replace(encoding=encoding).moved(pass_.corner)
        step = pass_.filter
        if step and not isinstance(step, Coarse):
            pass_ = pass_._replace(filter=None)
            is_last = target and target.is_as_seen and not pass_.counts.operations and _stays_in_place(pass_)
            source = _filter(step, pass_.source, source, target if is_last else None, memory, lists)
            if is_last:
                return None
        groups = channels // count_of(pass_.source, selects)
        groups = 1 if groups == 1 or pass_.counts.mixing else groups
        made = _Round(pass_.result.canvas, pass_.result.channels, groups, is_precise(pass_), selects)
        made.write(lists, _RECORDS, sample(pass_, source, channels // groups, selects, antialias))
        if target:
            made.write(lists, _STORE, [store(target, pass_.result.channels // groups, selects)])
        elif not pass_.counts.operations - pass_.counts.measurements:
            made.result = in_place(pass_, source)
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
            slots = list(map(memory.slot, operation.slots))
            layers = _layers(operation, memory, lists)
            records = colour(operation, operation.channels // self.groups, self.precise, slots, layers)
        self.write(lists, _RECORDS, records)

    def _measure(self, measurement: Measurement, memory: _Memory, lists: Lists) -> list[Record]:
        """Write a measurement's later rounds, and return the records that this round needs for it."""
        step, slot, form, _ = measurement
        statistic = step.statistic
        count = form.channels // self.groups
        results = memory.slot(slot) if isinstance(statistic, Statistic) else memory.counts_at + slot
        if step.into is not None:  # a Readback's results follow each other, where the host finds them
            results = memory.counted(measures.size_of(statistic, form.channels))
        if isinstance(statistic, Statistic):
            stripes = memory.slot(slot) + memory.slot_channels * 8
            blocks = _grid(PIXELS, form.canvas)[2] * self.groups
            record, folds = measures.statistic(statistic, results, stripes, form.channels, count, blocks)
            records = [record]
            self.is_needed = 1
        else:
            source = self.result or memory.temporary(form.canvas, form.channels)
            records = [] if self.result else [store(source, count, False)]
            self.result = source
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
    """Reserve the stripes of a histogram in the accumulators. Return their offset, or 0 if the count needs none."""
    size = measures.size_of(step.statistic, form.channels)
    if type(step.statistic) is not Histogram or step.into is not None or size > _MOST_STRIPED_BYTES:
        return 0
    if math.prod(form.canvas) < _LEAST_STRIPED_PIXELS:
        return 0
    start = memory.counted(size * counts.STRIPES)
    memory.readbacks_at = memory.accumulator_bytes
    return start


def _length(records: Sequence[Record]) -> int:
    return sum(len(words) for _, words in records)


def _grid(family: int, canvas: Canvas) -> tuple[int, int, int]:
    """Return the canvas's rows of pixels, its columns of tiles, and its number of tiles."""
    width, height = tile_of(family)
    rows, columns = math.prod(canvas[1:]), (canvas[0] + (width - 1)) // width
    return rows, columns, (rows + (height - 1)) // height * columns


def _header(family: int, canvas: Canvas, groups: int, count: int, length: int) -> Record:
    """Return the header of a round that has `length` words of records, and whose blocks have `count` channels."""
    rows, columns, tiles = _grid(family, canvas)
    if greater(rows, tiles * groups) > _MOST_ROWS:
        raise ValueError(f"the canvas {canvas[::-1]} is too large for a GPU")
    return "q" * 9, (length + 10, tiles * groups, family, *canvas[:2], rows, columns, groups, count)


def _table_header(blocks: int, length: int) -> Record:
    width, height = tile_of(TABLES)
    return _header(TABLES, (width, height * blocks), 1, 1, length)


def _stays_in_place(pass_: Pass) -> bool:
    canvas = pass_.source.canvas
    return pass_.result.canvas == canvas and pass_.place[1] == IDENTITY[len(canvas)]


def _filter(
    step: Filter, form: Form, source: Surface, target: Surface | None, memory: _Memory, lists: Lists
) -> Surface:
    """Write a filter's rounds, and return the surface of their result, which is the target if there is one."""
    parts = along_axes(step)
    for part in parts:
        result = target if target and part is parts[-1] else memory.temporary(form.canvas, form.channels)
        record, canvas = filtered(part, source, result, form.canvas)
        lists.write(OUTPUT, [_header(FILTERS, canvas, form.channels, 1, len(record[1])), record, _END])
        source = result
    return source


def _layers(colouring: Colour, memory: _Memory, lists: Lists) -> Iterator[tuple[Surface, int]]:
    """Yield the surface and the number of channels of each layer that a formula reads.

    A layer is read in place, or else gets rounds of its own, which go before the one that reads it.
    """
    for layer, pass_ in zip((given for given in colouring.step.parameters if type(given) is Layer), colouring.layers):
        source = viewed(layer.view)
        if pass_.operations or not (target := in_place(pass_, source.moved(pass_.corner))):
            target = memory.temporary(*pass_.result[:2])
            inner = Lists()
            if made := _Round.of(pass_, source, target, False, False, memory, inner):
                for operation in pass_.operations:
                    made.add(operation, memory, inner)
                made.end(inner)
            lists.write(OUTPUT, inner.contents[OUTPUT])
        yield target, pass_.result.channels


def count_of(form: Form, selects: bool) -> int:
    """Return how many of the channels a block has, unless a formula mixes them."""
    most = _MOST_CHANNELS >> (selects and form.encoding.dtype.itemsize == 8)
    return max(count for count in range(1, most + 1) if not form.channels % count)


def _aligned(size: int) -> int:
    return (size + 255) // 256 * 256


def _planar(offset: int, form: Form) -> Surface:
    strides = [form.encoding.dtype.itemsize]
    for side in form.canvas:
        strides.append(strides[-1] * side)
    return Surface(offset + SCRATCH, tuple(strides), form.encoding)
