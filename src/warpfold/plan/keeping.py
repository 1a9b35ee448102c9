"""Where kept pictures, computed tables and counts lie, for as long as later steps read them.

Pictures and tables share the start of the job's scratch memory. Counts lie among the *tallies*, which start as zeros.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..steps import (
    Bins,
    Computed,
    Dense,
    Fixed,
    Form,
    Histogram,
    Keep,
    Layer,
    Measure,
    Pixel,
    Recall,
    Table,
    Tabulate,
    View,
    named,
)
from ..steps.nesting import layers_of
from ..steps.parameters import Curves, Stored, cells_of
from ..steps.scalars import clamped, greater, lesser
from .passes import Begin, Tabulation
from .rules import Cause

NAMED = Computed, Histogram, Bins
"""The parameters that stand for what an earlier step made."""
_ALIGNMENT = 256
_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class Bindings:
    """The numbers of what a step reads, of what it makes, and of what no later step reads."""

    reads: tuple[int, ...] = ()
    defines: tuple[int, ...] = ()
    released: tuple[int, ...] = ()


class _Extent(NamedTuple):
    """Offsets in the scratch memory. By default it is empty."""

    start: int = 1 << 52
    end: int = 0

    def joined(self, other: "_Extent") -> "_Extent":
        return _Extent(lesser(self.start, other.start), greater(self.end, other.end))


class _Picture(NamedTuple):
    view: View
    detailed: Cause
    extent: _Extent


class _Cells(NamedTuple):
    """A table by its address, or counts by their offset among the tallies."""

    place: int
    size: int
    extent: _Extent = _Extent()


@dataclass
class Store:
    scratch: int
    address: int
    strides: tuple[int, ...]
    """With the address, of the source of the pass being gathered. The address is 0 if only the back end knows it."""
    busy: _Extent = _Extent()  # noqa: RUF009
    """Holds all that the pass reads and that has no number any more."""
    numbers: Fixed[tuple[int, ...]] = ()
    entries: tuple[Any, ...] = ()
    """For each of the numbers."""
    size: int = 0
    tallies: int = 0
    """How many bytes of each kind the job needs."""

    @staticmethod
    def of(begin: Begin) -> "Store":
        return Store(*begin.origins(begin))

    def _entry(self, number: int, by: str) -> Any:
        if number not in self.numbers:
            raise ValueError(f"{by}: it reads a picture, a table or counts that no earlier step has made")
        return self.entries[self.numbers.index(number)]

    def _define(self, bindings: Bindings, entry: _Picture | _Cells) -> None:
        self.numbers += bindings.defines
        self.entries += (entry,) * len(bindings.defines)

    def release(self, bindings: Bindings) -> None:
        for place in sorted(map(self.numbers.index, bindings.released), reverse=True):
            self.busy = self.busy.joined(self.entries[place].extent)
            self.numbers = self.numbers[:place] + self.numbers[place + 1 :]
            self.entries = self.entries[:place] + self.entries[place + 1 :]

    def _allocate(self, size: int) -> _Extent:
        """In the first gap that fits. It takes no branch, so that one trace serves wherever that is."""
        size, start, used = _aligned(size), 0, [self.busy, *(entry.extent for entry in self.entries)]
        for other in used * len(used):
            overlaps = clamped(lesser(other.end - start, start + size - other.start), 0, 1)
            start = start + (other.end - start) * overlaps
        self.size = greater(self.size, start + size)
        return _Extent(start, start + size)

    def stored(self, form: Form, keeps: int) -> tuple[int, ...]:
        """A pass stores this result, which the next one reads. Return its `kept_at`. `keeps` is as in Later."""
        if not keeps:
            self.address, self.busy = 0, _Extent()
            return ()
        canvas, channels, encoding = form
        item = encoding.dtype.itemsize
        plane = math.prod(canvas) * item
        self.busy = self._allocate(plane * channels)
        # Rows load fastest from planes. Scattered reads want a pixel's channels together.
        together = keeps - 1 if channels <= 4 else 0
        strides = [item + together * (item * (channels - 1))]
        for side in canvas[:-1]:
            strides.append(strides[-1] * side)
        self.address = self.scratch + self.busy.start
        self.strides = *reversed(strides), plane + together * (item - plane)
        return self.address, *self.strides

    def keep(self, bindings: Bindings, form: Form, detailed: Cause) -> None:
        """Give the source of the next pass these numbers."""
        self._define(bindings, _Picture(View(self.address, self.strides, form), detailed, self.busy))

    def recall(self, step: Recall, bindings: Bindings) -> tuple[Recall, Cause]:
        """Make its picture the source. Return the step with the picture's place, and whether that has fine detail."""
        self.busy, detailed = _Extent(), Cause()
        if bindings.reads:
            _, detailed, self.busy = self._entry(bindings.reads[0], step.by)
        step = self.resolved(step, bindings)
        self.address, self.strides, _ = step.layer.view
        return step, detailed

    def tally(self, counted: Histogram | Bins, channels: int, bindings: Bindings) -> int:
        """Return its offset."""
        cells = _Cells(self.tallies, cells_of(counted, channels))
        self.tallies = self.tallies + _aligned(cells.size * 8)
        self._define(bindings, cells)
        return cells.place

    def tabulation(self, step: Tabulate, slots: tuple[int, ...], bindings: Bindings) -> Tabulation:
        kinds = [kind for kind in step.kinds if type(kind) in NAMED]
        counts = [
            self._entry(own, step.by)[:2] for kind, own in zip(kinds, bindings.reads) if type(kind) is not Computed
        ]
        rows, columns = step.table.rows or counts[0][1], step.table.columns
        extent = self._allocate(((rows + _ROWS_AT_ONCE) * columns + Table.SPARE) * 4)
        made = Tabulation(self.resolved(step, bindings), self.scratch + extent.start, rows, slots, tuple(counts))
        self._define(bindings, _Cells(made.address, rows * columns, extent))
        return made

    def resolved(self, step: Any, bindings: Bindings) -> Any:
        """The step, with places for the kept pictures and the computed tables that it reads."""
        if not bindings.reads:
            return step
        entries = [self._entry(number, step.by) for number in bindings.reads]
        kept = sum(type(layer.source) is Keep for layer in layers_of(step))
        pictures, others = iter(entries[:kept]), iter(entries[kept:])

        def placed(given: Any) -> Any:
            if type(given) is Layer and type(given.source) is Keep:
                return Layer(next(pictures).view, given.steps, given.channel)
            if type(given) not in NAMED:
                return given
            address, size, _ = next(others)
            return (Stored if given.rows else Curves)(address, size) if type(given) is Computed else given

        twin: Any = step
        if type(step) is Dense:
            twin = step.renumbered((entries[0].place,))
        elif type(step) is Recall:
            twin = Recall(placed(step.layer))
        elif type(step) is Measure:
            twin = Measure(step.statistic, around=placed(step.around), reach=step.reach)
        elif type(step) is Pixel or type(step) is Tabulate:
            twin = step.given(list(map(placed, step.parameters)))
        return named([twin], step.by)[0]


def _aligned(size: int) -> int:
    return (size + (_ALIGNMENT - 1)) // _ALIGNMENT * _ALIGNMENT
