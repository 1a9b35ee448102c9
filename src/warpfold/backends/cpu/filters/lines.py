"""The lines that filters work on, and the stages that fill them.

A line is a row with margins, in a working type. Packed channels stay interleaved, so that a pixel's neighbour is a
fixed number of elements away and nothing is shuffled. Any other row becomes a plane for each channel.
Each source row is converted once, into a ring of lines. For each output row, a *window* lists the lines around it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I8, I16, I32, I64, POINTER, Traced, Type, pack
from ....steps import clip
from ....steps.sampling import fold
from ..memory.surface import Layout, Memory, Surface, surface
from ..stage import Code, stage


class Working(NamedTuple):
    """The element type in which lines are held."""

    type: str
    """NumPy's character for the type."""
    item: int

    @property
    def kind(self) -> Type:
        return {1: I8, 2: I16, 4: F32}[self.item]

    @property
    def lanes(self) -> int:
        return LANES * 4 // self.item


BYTES, WORDS, FLOATS = Working("B", 1), Working("H", 2), Working("f", 4)
FIXED = Working("h", 2)
"""Bytes with 7 binary places. A vector holds twice as many of these as of floats."""
_PLACES = 7

NO_ROW, STATE = -1, -2
"""The indices of the two words before a window's first line. NO_ROW holds 0, and STATE one of the values below."""
OUTSIDE, FIRST, LATER = range(3)
"""Where the output row lies: outside the source, first of the rows inside it, or later."""


def converted(code: Code, value: Traced, held: Working, wanted: Working) -> Traced:
    """Convert a value from one working type to another. Bytes are rounded and saturated."""
    if held == wanted:
        return value
    if wanted == FLOATS:
        return value.to(F32) * 2.0**-_PLACES
    if held == FIXED:
        return ((value + (1 << _PLACES - 1)) >> _PLACES).to(I8)
    return clip(code, value + 0.5, 0, 255).to(I32).to(I8)


@stage
def fold_axis(code: Code, border: str) -> None:
    """Tabulate the index that the border shows, and its slot in a ring, from -radius to size + radius."""
    shown, slot = code.parameters(2, POINTER)
    size, radius, slots = code.parameters(3)
    for index in code.range(-radius, size + radius, LANES):
        cell = code.floor(fold(code, code.iota(F64) + index.to(F64) + 0.5, size.to(F64), border))
        (shown + index * 4).store(cell.to(I32))
        (slot + index * 4).store((cell - code.floor(cell / slots.to(F64)) * slots.to(F64)).to(I32))


def _entry(table: Traced, index: Traced) -> Traced:
    return (table + index * 4).load(I32).to(I64)


class _Margins:
    """Fills the margins of lines with the columns that the border shows there.

    It declares a line's planes and their stride, its width, the columns that are needed, and their `fold_axis` table.
    """

    def __init__(self, code: Code, unit: int) -> None:
        self.code = code
        self.unit = unit
        self.planes, self.stride, self.width, self.left, self.right = code.parameters(5)
        self.shown = code.parameter(POINTER)

    def fill(self, plane: Traced) -> None:
        for margin in ((self.left, self.left.like(0)), (self.width, self.right)):
            for column in self.code.range(*margin):
                self.code.copy(plane + column * self.unit, plane + _entry(self.shown, column) * self.unit, self.unit)


@stage
def extend(code: Code, unit: int) -> None:
    """Fill the margins of a line whose pixels have `unit` bytes."""
    line = code.parameter(POINTER)
    margins = _Margins(code, unit)
    for plane in code.range(0, margins.planes):
        margins.fill(line + margins.stride * plane)


def interleaved(layout: Layout) -> int:
    """Return how many channels share a plane of a line."""
    return layout.group if layout.arrangement in ("packed", "backwards") else 1


def line_surface(line: int, source: Surface, held: str, plane_stride: int) -> Surface:
    """Return the surface in which every row is this line. Its elements have type `held`, in the source's order."""
    dtype = np.dtype(held)
    group = interleaved(source.layout)
    channel = plane_stride if group == 1 else dtype.itemsize
    if source.layout.arrangement == "backwards":
        line, channel = line + (group - 1) * channel, -channel
    return surface(line, dtype, dtype.itemsize * group, 0, 0, channel, source.channels)


class _Window:
    """Finds the source rows around the output row.

    It declares the window's address, and then for y and z the source's size, an `origin`, the filter's size and its
    `fold_axis` table. `entries` finishes the stage where the row is outside the source, or no column is `wanted`.
    """

    def __init__(self, code: Code, wanted: Traced) -> None:
        self.code = code
        self.address = code.parameter(POINTER)
        height, y, y_step, self.rows = code.parameters(4)
        self._y_shown = code.parameter(POINTER)
        self._depth, z, z_step, self.slices = code.parameters(4)
        self._z_shown = code.parameter(POINTER)
        self._y = y + y_step * code.y
        self._z = z + z_step * code.z
        state = self.address + STATE * 8
        with code.when(code.y == 0):
            state.store(y.like(OUTSIDE))
            (self.address + NO_ROW * 8).store(y.like(0))
        self.inside = (self._y >= 0) & (self._y < height) & (self._z >= 0) & (self._z < self._depth) & wanted
        state.store(code.where(self.inside, code.minimum(state.load(I64) + 1, LATER), OUTSIDE))

    def entries(self, source: Memory) -> Iterator[tuple[Traced, Traced, Traced, Traced]]:
        """Loop over the window's entries: each one's address, source row, slice, and y before the border folds it."""
        code = self.code
        code.finish_if(~self.inside)
        for layer in code.range(0, self.slices):
            shown_z = code.variable(0)
            with code.when(self._depth > 1):
                shown_z.value = _entry(self._z_shown, self._z + layer - (self.slices >> 1))
            for tap in code.range(0, self.rows):
                y = self._y + tap - (self.rows >> 1)
                row = source.at(0, _entry(self._y_shown, y), shown_z.value)
                yield self.address + (layer * self.rows + tap) * 8, row, layer, y


@stage
def fetch_in_place(code: Code, layout: Layout) -> None:
    """List the source's own rows in the window, where they need neither converting nor margins."""
    source = Memory(code, layout)
    start, stop = code.parameters(2)
    for entry, row, _, _ in _Window(code, start < stop).entries(source):
        entry.store(row)


@stage
def fetch(code: Code, layout: Layout, working: Working) -> None:
    """Bring columns [start, stop) of the rows around this one into the ring, and list them in the window.

    A slot's tag is the address of the row that it holds.
    """
    group = interleaved(layout)
    source = Memory(code, layout)
    margins = _Margins(code, group * working.item)
    ring, tags, slot_of = code.parameters(3, POINTER)
    slots, start, stop = code.parameters(3)
    window = _Window(code, start < stop)
    with code.when(code.y == 0):
        for slot in code.range(0, slots * window.slices):
            (tags + slot * 8).store(slot.like(0))
    for entry, row, layer, y in window.entries(source):
        slot = _entry(slot_of, y) + layer * slots
        line = ring + slot * margins.planes * margins.stride
        tag = tags + slot * 8
        entry.store(line)
        with code.when(tag.load(POINTER) != row):
            tag.store(row)
            for plane in code.range(0, margins.planes):
                written = line + margins.stride * plane
                _convert(source, row + source.channel_stride * plane, written, working, start * group, stop * group)
                margins.fill(written)


def _convert(source: Memory, row: Traced, line: Traced, working: Working, start: Traced, stop: Traced) -> None:
    """Convert the elements [start, stop) of a source row to the working type, and store them in the line."""
    _, item, arrangement, group = source.layout
    if arrangement == "backwards":
        row = row + (1 - group) * item
    for index, lanes in source.code.runs(start, stop, LANES if arrangement == "strided" else working.lanes):
        if arrangement == "strided":
            stored = pack([(row + source.strides[0] * (index + n)).load(source.kind) for n in range(lanes)])
        else:
            stored = (row + index * item).load(source.kind, lanes)
            (row + index * item + source.strides[1]).prefetch()
        if working == FIXED:
            stored = stored.to(I16, signed=False) << _PLACES
        (line + index * working.item).store(source.to_floats(stored) if working == FLOATS else stored)


class Sweep:
    """The work of a stage that makes a line out of others. It finishes the stage where the row is outside the source.

    It declares the window, the number of planes and their stride, the elements [start, stop) to make, and the result:
    its address, and its strides for y, z and the plane.
    """

    def __init__(self, code: Code) -> None:
        self.code = code
        self.window = code.parameter(POINTER)
        self.count, self.stride, self.start, self.stop = code.parameters(4)
        result = code.parameter(POINTER)
        y, z, self._result_stride = code.parameters(3)
        self._result = result + y * code.y + z * code.z
        self.state = (self.window + STATE * 8).load(I64)
        code.finish_if(self.state == OUTSIDE)

    def line(self, row: Traced | int) -> Traced:
        """Return the address of the line for this row of the window."""
        return (self.window + row * 8).load(POINTER)

    def planes(self) -> Iterator[tuple[Traced, Traced]]:
        """Loop over the planes: each one's distance from a line's start, and its address in the result."""
        for plane in self.code.range(0, self.count):
            yield self.stride * plane, self._result + self._result_stride * plane

    def blocks(self, lanes: int, *vectors: int) -> Iterator[tuple[Traced, int, int]]:
        """Loop over (index, lanes, vectors) that cover exactly the elements. Several vectors at once hide latency."""
        code = self.code
        start = self.start
        stop = self.stop
        whole = start
        for count in vectors:
            done = whole
            size = lanes * count
            whole = done + (stop - done) // size * size
            for index in code.range(done, whole, size):
                yield index, lanes, count
        with code.when(whole < stop):
            for index, width in code.runs(code.maximum(code.minimum(whole, stop - lanes), start), stop, lanes):
                yield index, width, 1
