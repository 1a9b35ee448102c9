"""Allocating memory for kept pictures, computed tables and counts, for as long as later steps read them.

Pictures and tables share the start of the job's scratch memory. *Counts*, the results of Histograms and Bins, lie in
the job's *accumulators*, a block of memory that starts as zeros.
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
    Step,
    Table,
    Tabulate,
    View,
    named,
)
from ..steps.nesting import layers_of
from ..steps.parameters import Curves, Parameter, Stored, cells_of
from ..steps.scalars import clamped, greater, lesser
from .passes import Begin, Tabulation
from .rules import Cause

NAMED = Computed, Histogram, Bins
"""The types of parameter that stand for what an earlier step has made."""
_ALIGNMENT = 256
_ROWS_AT_ONCE = 16
"""A table has room for so many further rows, so that a back end may write whole vectors of rows."""


@dataclass(frozen=True)
class Bindings:
    """What a step reads and makes, by the numbers that `awaiting` has given out."""

    reads: tuple[int, ...] = ()
    defines: tuple[int, ...] = ()
    released: tuple[int, ...] = ()
    """Those of its `reads` that no later step reads."""


class _Extent(NamedTuple):
    """A range of offsets in the scratch memory. By default it is empty."""

    start: int = 1 << 52
    end: int = 0

    def joined(self, other: "_Extent") -> "_Extent":
        return _Extent(lesser(self.start, other.start), greater(self.end, other.end))


class _Picture(NamedTuple):
    """A kept picture. `detailed` says whether a step that `adds_detail` came before it."""

    view: View
    detailed: Cause
    extent: _Extent


class _Cells(NamedTuple):
    """A table by its address, or counts by their offset in the accumulators."""

    place: int
    size: int
    extent: _Extent = _Extent()


@dataclass
class Store:
    """The allocator of one job. It knows where each picture, table or counts lies that is still to be read."""

    scratch: int
    """The address of the scratch memory."""
    address: int
    """The address of the source of the pass being gathered. It is 0 if only the back end knows it."""
    strides: tuple[int, ...]
    """The strides of that source."""
    busy: _Extent = _Extent()  # noqa: RUF009
    """Covers all that this pass reads and that has no number any more, so that nothing overwrites it yet."""
    numbers: Fixed[tuple[int, ...]] = ()
    entries: tuple[Any, ...] = ()
    """The _Picture or _Cells for each of the numbers."""
    size: int = 0
    """How many bytes of scratch memory the job needs for pictures and tables."""
    accumulator_size: int = 0
    """How many bytes of accumulators it needs."""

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
        """Forget what no later step reads. Its memory stays busy until the present pass has stored its result."""
        for index in sorted(map(self.numbers.index, bindings.released), reverse=True):
            self.busy = self.busy.joined(self.entries[index].extent)
            self.numbers = self.numbers[:index] + self.numbers[index + 1 :]
            self.entries = self.entries[:index] + self.entries[index + 1 :]

    def _allocate(self, size: int) -> _Extent:
        """Allocate in the first gap that fits. This takes no branch, so that one trace serves wherever that gap is."""
        size = _aligned(size)
        start = 0
        used = [self.busy, *(entry.extent for entry in self.entries)]
        for other in used * len(used):
            overlaps = clamped(lesser(other.end - start, start + size - other.start), 0, 1)
            start = start + (other.end - start) * overlaps
        self.size = greater(self.size, start + size)
        return _Extent(start, start + size)

    def stored(self, form: Form, keeps: int) -> tuple[int, ...]:
        """Note that a pass stores a result of this form, which the next pass reads. Return the pass's `kept_at`.

        `keeps` is as in Later. If it is 0, the back end chooses where the result goes.
        """
        if not keeps:
            self.address = 0
            self.busy = _Extent()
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
        """Keep the source of the next pass under the numbers that the bindings define."""
        self._define(bindings, _Picture(View(self.address, self.strides, form), detailed, self.busy))

    def recall(self, step: Recall, bindings: Bindings) -> tuple[Recall, Cause]:
        """Make the step's picture the source. Return the resolved step, and whether the picture has fine detail."""
        self.busy = _Extent()
        detailed = Cause()
        if bindings.reads:
            _, detailed, self.busy = self._entry(bindings.reads[0], step.by)
        step = self.resolved(step, bindings)
        self.address, self.strides, _ = step.layer.view
        return step, detailed

    def allocate_counts(self, counted: Histogram | Bins, channels: int, bindings: Bindings) -> int:
        """Allocate the accumulators of a Histogram or of Bins, and return their offset."""
        cells = _Cells(self.accumulator_size, cells_of(counted, channels))
        self.accumulator_size = self.accumulator_size + _aligned(cells.size * 8)
        self._define(bindings, cells)
        return cells.place

    def tabulation(self, step: Tabulate, slots: tuple[int, ...], bindings: Bindings) -> Tabulation:
        """Allocate the step's table, and return the step in the form that a back end gets."""
        kinds = [kind for kind in step.kinds if type(kind) in NAMED]
        counts = [
            self._entry(number, step.by)[:2]
            for kind, number in zip(kinds, bindings.reads)
            if type(kind) is not Computed
        ]
        rows, columns = step.table.rows or counts[0][1], step.table.columns
        extent = self._allocate(((rows + _ROWS_AT_ONCE) * columns + Table.SPARE) * 4)
        made = Tabulation(self.resolved(step, bindings), self.scratch + extent.start, rows, slots, tuple(counts))
        self._define(bindings, _Cells(made.address, rows * columns, extent))
        return made

    def resolved(self, step: Step, bindings: Bindings) -> Any:
        """Return the step with addresses in place of the names of the kept pictures and computed tables it reads."""
        if not bindings.reads:
            return step
        entries = [self._entry(number, step.by) for number in bindings.reads]
        kept = sum(type(layer.source) is Keep for layer in layers_of(step))
        pictures = iter(entries[:kept])
        others = iter(entries[kept:])

        def placed(given: Parameter) -> Parameter:
            if type(given) is Layer and type(given.source) is Keep:
                return Layer(next(pictures).view, given.steps, given.channel)
            if type(given) not in NAMED:
                return given
            address, size, _ = next(others)
            return (Stored if given.rows else Curves)(address, size) if type(given) is Computed else given

        clone = step
        if type(step) is Dense:
            clone = step.renumbered((entries[0].place,))
        elif type(step) is Recall:
            clone = Recall(placed(step.layer))
        elif type(step) is Measure:
            clone = Measure(step.statistic, around=placed(step.around), reach=step.reach)
        elif type(step) is Pixel or type(step) is Tabulate:
            clone = step.given(list(map(placed, step.parameters)))
        return named([clone], step.by)[0]


def _aligned(size: int) -> int:
    return (size + (_ALIGNMENT - 1)) // _ALIGNMENT * _ALIGNMENT
