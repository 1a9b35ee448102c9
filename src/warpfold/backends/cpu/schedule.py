"""The cpu back end's phase, from passes to a program. It chooses each pass's way by its `counts`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ...jit import Lists, Phase
from ...plan import Begin, Colour, End, Finish, Measurement, Needs, Operation, Pass, Tabulation
from ...steps import Form, Recall
from ...steps.matrix import IDENTITY
from ...steps.parameters import LEVELS
from . import shortcuts
from .filters.choosing import filter_into, stores_rows
from .memory.blocks import Blocks
from .memory.surface import Surface, dense, is_dense, size_of, strided, surface
from .pointwise import lookup
from .program import Program
from .reduce.tables import add_table
from .resample.places import Places
from .resample.samplers import select
from .resample.selection import Selection
from .tile import Tile

Memory = tuple[int, int, int, int, int]
"""A surface's `place`. Its layout stays out of the state, on which every operation's trace would otherwise depend."""


class Way(Protocol):
    """How one pass is being written."""

    def add(self, program: Program, operation: Operation) -> None: ...
    def end(self, program: Program) -> None: ...


def start(begin: Begin, needs: Needs) -> Phase:
    scratch, (source, *source_strides), (destination, *strides), shape = begin.memory
    result, (last_buffer, other_buffer) = needs.result, needs.buffers
    assert not needs.stores or shape == (*result.canvas[::-1], result.channels), "the destination has another shape"
    reads = strided(source, begin.form.encoding.dtype, source_strides, begin.form.channels)
    output = strided(destination, result.encoding.dtype, strides, result.channels)
    program = Program(scratch + needs.kept, (0, 0))
    program.tallies = program.reserve(needs.tallies)
    program.slots = program.reserve(needs.slots * needs.slot_channels * 8), needs.slot_channels * 8
    # Passes take turns between two buffers, and the output is one of them where it fits.
    fits = not other_buffer or (needs.stores and other_buffer <= size_of(result) and is_dense(output, result))
    buffers = program.reserve(last_buffer), destination if fits else program.reserve(other_buffer)
    return Schedule(program, reads.place, output.place, buffers)


@dataclass
class Schedule:
    program: Program
    source: Memory
    """Of the next pass."""
    output: Memory
    buffers: tuple[int, int]
    way: "Way | _Single | None" = None

    def take(self, item: Pass | Operation | End | Recall | Tabulation | Finish, lists: Lists) -> Phase:
        self.program.open(lists)
        if isinstance(item, Pass):
            source, destination = _surface(self.source, item.source), self._destination(item)
            self.way = _way(self.program, item, source, destination)
            self.source = (destination or source).place
        elif isinstance(item, Recall):
            self.source = _memory(*item.layer.view[:2])
        elif isinstance(item, Tabulation):
            add_table(self.program, item)
        elif isinstance(item, Finish):
            self.program.close()
        elif isinstance(item, End):
            if self.way and not isinstance(self.way, _Single):
                self.way.end(self.program)
            self.way = None
        elif isinstance(self.way, _Single):
            self.way = self.way.decided(self.program, item)
        elif self.way:
            self.way.add(self.program, item)
        return self

    def _destination(self, one: Pass) -> Surface | None:
        if one.kept_at:
            return _surface(_memory(one.kept_at[0], one.kept_at[1:]), one.result)
        if not one.handover:
            return _surface(self.output, one.result) if one.stores else None
        # Rows load fastest from planes. Scattered reads want a pixel's channels together, as does a plain copy to them.
        turn, resampled, selected = one.handover
        together = resampled or (selected and self.output[1] != one.result.encoding.dtype.itemsize)
        address = self.buffers[0] + (self.buffers[1] - self.buffers[0]) * turn
        return dense(address, one.result, one.result.channels > 4 or not together)


def _memory(address: int, strides: Sequence[int]) -> Memory:
    """From the strides of a channels-last array."""
    return address, strides[-2], strides[-3], strides[0] if len(strides) == 4 else 0, strides[-1]


def _surface(place: Memory, form: Form) -> Surface:
    return surface(place[0], form.encoding.dtype, *place[1:], form.channels)


def _way(program: Program, one: Pass, source: Surface, destination: Surface | None) -> "Way | _Single | None":
    """None if the pass is written already."""
    if destination:
        if shortcuts.is_bytewise(one, source, destination):
            return _Translation.of(program, one, source, destination)
        if not one.kernel and not one.counts.operations and shortcuts.add_copy(program, one, source, destination):
            return None
        if blocks := Blocks.of(program, one, source, destination):
            return blocks
        if stores_rows(one, source, destination):
            rows = filter_into(program, one, source, destination)
            if rows is not destination:
                select(program, one._replace(corner=(0, 0)), Places.of(program, one), rows, destination)
            program.end_pass(one.result.canvas)
            return None
        if one.selects and not _only_rearranges_channels(source, destination):
            return Selection.of(program, one, source, destination)
    if not (one.kernel or one.filter) and one.counts.operations == 1:
        return _Single(one, source, destination)
    return Tile.storing(program, one, source, destination)


def _only_rearranges_channels(source: Surface, destination: Surface) -> bool:
    """Between packed and planar, the tile is faster than moving single elements, and exact for small integers."""
    return source.layout.arrangement != destination.layout.arrangement and source.layout.type in "BbHh"


@dataclass
class _Single:
    """A pass of whole pixels with one operation, which may need no tile. That depends on the operation."""

    one: Pass
    source: Surface
    destination: Surface | None

    def decided(self, program: Program, operation: Operation) -> Way | None:
        one, source, destination = self.one, self.source, self.destination
        if isinstance(operation, Measurement) and shortcuts.add_counting(program, one, operation, source):
            return None
        for shortcut in (shortcuts.add_recolouring, shortcuts.add_stencil):
            if destination and isinstance(operation, Colour) and shortcut(program, one, operation, source, destination):
                return None
        tile = Tile.storing(program, one, source, destination)
        tile.add(program, operation)
        return tile


@dataclass
class _Translation:
    """Run the formulas on each of the 256 levels, and then look the bytes up."""

    tabulation: Tile
    one: Pass
    source: Surface
    destination: Surface
    tables: Surface

    @staticmethod
    def of(program: Program, one: Pass, source: Surface, destination: Surface) -> "_Translation":
        channels, encoding = one.source.channels, one.source.encoding
        form = Form((LEVELS, 1), channels, encoding)
        tables, levels = dense(program.reserve(LEVELS * channels), form, planar=True), program.reserve(LEVELS)
        program.before.append(lookup.list_levels()(levels))
        of_levels = one._replace(source=form, corner=(0, 0), result=form, place=(0, IDENTITY[2]), border="constant")
        tile = Tile.storing(program, of_levels, surface(levels, encoding.dtype, 1, 0, 0, 0, channels), tables)
        return _Translation(tile, one, source, destination, tables)

    def add(self, program: Program, operation: Operation) -> None:
        self.tabulation.add(program, operation)

    def end(self, program: Program) -> None:
        self.tabulation.end(program)
        shortcuts.add_lookup(program, self.one, self.source, self.destination, self.tables)
