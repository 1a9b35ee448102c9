"""The cpu back end's phase, from passes to a program. It chooses a writer for each pass by the pass's `counts`."""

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
from .memory.surface import Location, Surface, dense, is_dense, location_of, size_of, strided, surface
from .pointwise import lookup
from .program import Program
from .reduce.tables import add_table
from .resample.places import Places
from .resample.samplers import select
from .resample.selection import Selection
from .tile import Tile


class PassWriter(Protocol):
    """Writes the records of one pass, as the pass's operations arrive."""

    def add(self, program: Program, operation: Operation) -> None: ...
    def end(self, program: Program) -> None: ...


def start(begin: Begin, needs: Needs) -> Phase:
    """Lay out the job's scratch memory, and return the phase's first state."""
    scratch, (source, *source_strides), (destination, *strides), shape = begin.memory
    result = needs.result
    last_buffer, other_buffer = needs.buffers
    assert not needs.stores or shape == (*result.canvas[::-1], result.channels), "the destination has another shape"
    reads = strided(source, begin.form.encoding.dtype, source_strides, begin.form.channels)
    output = strided(destination, result.encoding.dtype, strides, result.channels)
    program = Program(scratch + needs.kept, (0, 0))
    program.accumulators = program.reserve(needs.accumulators)
    program.slots = program.reserve(needs.slots * needs.slot_channels * 8), needs.slot_channels * 8
    # Passes take turns between two buffers, and the output is one of them where it fits.
    fits = not other_buffer or (needs.stores and other_buffer <= size_of(result) and is_dense(output, result))
    buffers = program.reserve(last_buffer), destination if fits else program.reserve(other_buffer)
    return Schedule(program, reads.place, output.place, buffers)


@dataclass
class Schedule:
    """The phase's state between two items.

    It holds only the locations of surfaces. If it held their layouts too, every operation's trace would depend on them.
    """

    program: Program
    source: Location
    """Where the next pass reads."""
    output: Location
    buffers: tuple[int, int]
    """The addresses of the two buffers in which passes hand their results on."""
    writer: "PassWriter | _SingleOperation | None" = None

    def take(self, item: Pass | Operation | End | Recall | Tabulation | Finish, lists: Lists) -> Phase:
        self.program.open(lists)
        if isinstance(item, Pass):
            source = _surface(self.source, item.source)
            destination = self._destination(item)
            self.writer = _writer_for(self.program, item, source, destination)
            self.source = (destination or source).place
        elif isinstance(item, Recall):
            self.source = location_of(*item.layer.view[:2])
        elif isinstance(item, Tabulation):
            add_table(self.program, item)
        elif isinstance(item, Finish):
            self.program.close()
        elif isinstance(item, End):
            if self.writer and not isinstance(self.writer, _SingleOperation):
                self.writer.end(self.program)
            self.writer = None
        elif isinstance(self.writer, _SingleOperation):
            self.writer = self.writer.decided(self.program, item)
        elif self.writer:
            self.writer.add(self.program, item)
        return self

    def _destination(self, pass_: Pass) -> Surface | None:
        """Return where a pass stores its result, or None if it only measures."""
        if pass_.kept_at:
            return _surface(location_of(pass_.kept_at[0], pass_.kept_at[1:]), pass_.result)
        if not pass_.handover:
            return _surface(self.output, pass_.result) if pass_.stores else None
        # Rows load fastest from planes. Scattered reads want a pixel's channels together, as does a plain copy to them.
        turn, resampled, selected = pass_.handover
        together = resampled or (selected and self.output[1] != pass_.result.encoding.dtype.itemsize)
        address = self.buffers[0] + (self.buffers[1] - self.buffers[0]) * turn
        return dense(address, pass_.result, pass_.result.channels > 4 or not together)


def _surface(place: Location, form: Form) -> Surface:
    return surface(place[0], form.encoding.dtype, *place[1:], form.channels)


def _writer_for(
    program: Program, pass_: Pass, source: Surface, destination: Surface | None
) -> "PassWriter | _SingleOperation | None":
    """Start writing a pass. Return the writer that takes its operations, or None if the pass is complete already."""
    if destination:
        if shortcuts.is_bytewise(pass_, source, destination):
            return _Translation.of(program, pass_, source, destination)
        if not pass_.kernel and not pass_.counts.operations and shortcuts.add_copy(program, pass_, source, destination):
            return None
        if blocks := Blocks.of(program, pass_, source, destination):
            return blocks
        if stores_rows(pass_, source, destination):
            rows = filter_into(program, pass_, source, destination)
            if rows is not destination:
                select(program, pass_._replace(corner=(0, 0)), Places.of(program, pass_), rows, destination)
            program.end_pass(pass_.result.canvas)
            return None
        if pass_.selects and not _only_rearranges_channels(source, destination):
            return Selection.of(program, pass_, source, destination)
    if not (pass_.kernel or pass_.filter) and pass_.counts.operations == 1:
        return _SingleOperation(pass_, source, destination)
    return Tile.storing(program, pass_, source, destination)


def _only_rearranges_channels(source: Surface, destination: Surface) -> bool:
    """Whether a pass of selected pixels should use the tile all the same.

    Between packed and planar, the tile is faster than moving single elements, and is exact for small integers.
    """
    return source.layout.arrangement != destination.layout.arrangement and source.layout.type in "BbHh"


@dataclass
class _SingleOperation:
    """A pass of whole pixels with one operation. Whether it needs the tile depends on that operation."""

    pass_: Pass
    source: Surface
    destination: Surface | None

    def decided(self, program: Program, operation: Operation) -> PassWriter | None:
        """Write the pass by a shortcut and return None, or else return the Tile that took the operation."""
        pass_ = self.pass_
        source = self.source
        destination = self.destination
        if isinstance(operation, Measurement) and shortcuts.add_counting(program, pass_, operation, source):
            return None
        for shortcut in (shortcuts.add_recolouring, shortcuts.add_stencil):
            if (
                destination
                and isinstance(operation, Colour)
                and shortcut(program, pass_, operation, source, destination)
            ):
                return None
        tile = Tile.storing(program, pass_, source, destination)
        tile.add(program, operation)
        return tile


@dataclass
class _Translation:
    """Writes a pass of bytes as two: the first runs the formulas on the 256 levels, the second looks bytes up."""

    tabulation: Tile
    pass_: Pass
    source: Surface
    destination: Surface
    tables: Surface

    @staticmethod
    def of(program: Program, pass_: Pass, source: Surface, destination: Surface) -> "_Translation":
        channels = pass_.source.channels
        encoding = pass_.source.encoding
        form = Form((LEVELS, 1), channels, encoding)
        tables = dense(program.reserve(LEVELS * channels), form, planar=True)
        levels = program.reserve(LEVELS)
        program.before.append(lookup.list_levels()(levels))
        of_levels = pass_._replace(source=form, corner=(0, 0), result=form, place=(0, IDENTITY[2]), border="constant")
        tile = Tile.storing(program, of_levels, surface(levels, encoding.dtype, 1, 0, 0, 0, channels), tables)
        return _Translation(tile, pass_, source, destination, tables)

    def add(self, program: Program, operation: Operation) -> None:
        self.tabulation.add(program, operation)

    def end(self, program: Program) -> None:
        self.tabulation.end(program)
        shortcuts.add_lookup(program, self.pass_, self.source, self.destination, self.tables)
