"""A job's program while it is being written: its records, and its scratch memory.

A program is the tile's address, the end of the scratch memory that it needs, and then passes up to a zero. A pass is a
header and four lists of records: to run before it, for each row, for each span, and after it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...jit import OUTPUT, Lists, Record
from ...steps import Canvas
from ...steps.scalars import greater
from .running import run_list
from .stage import PLANE, SPAN, Code, stage

BEFORE, ROWS, PLACED, UNPLACED, STORE, AFTER, SLABS = range(2, 9)
"""The lists in which a pass's records collect.

BEFORE and AFTER run once, and ROWS once for each row. The records for each span are in three lists: PLACED up to the
last that needs to know where its pixels are, UNPLACED for the rest, and STORE. SLABS has the numbers of the borders
that are yet to be painted.
"""

_END: Record = "q", (0,)


@stage
def _aside(code: Code) -> None:
    """Run a nested list on later planes of the tile."""
    first = code.parameter()
    code.result = run_list(code, code.tail(0), code.plane(first, 0), code.x, code.y, code.z, code.count)


@stage
def _row_by_row(code: Code) -> None:
    """Run a nested list for each of the short rows that make up the span, on its part of the tile."""
    width = code.parameter()
    listed = code.tail(0)
    y = code.variable(code.x // width)
    following = code.variable(listed)
    for index in code.range(0, code.count, width):
        following.value = run_list(code, listed, code.plane(0, index), 0, y.value, code.z, width)
        y.value = y.value + 1
    code.result = following.value


def round_up(size: int, step: int) -> int:
    return (size + (step - 1)) // step * step


@dataclass
class Program:
    """A program under construction. It also hands out the job's scratch memory.

    Records are added to `before`, `rows`, `spans` and `after`, from where `flush` takes them to the phase's lists.
    """

    top: int
    """The start of the scratch memory that is still free."""
    slots: tuple[int, int]
    """The address of the first slot for a statistic's result, and the size of each slot."""
    accumulators: int = 0
    """The address of the accumulators, where Histograms and Bins are counted."""
    planes: int = 1
    """How many planes the tile needs."""
    span: int = SPAN
    """The most pixels in a span of the current pass."""
    band: int = 1
    """Rows go in bands, and each band a span's width at a time. Stages for each row need bands of 1."""
    has_rows: int = 0

    def open(self, lists: Lists) -> None:
        """Start collecting records, which `flush` will write to these lists."""
        self.lists = lists
        self.before: list[Record] = []
        self.rows: list[Record] = []
        self.spans: list[Record] = []
        self.after: list[Record] = []

    def flush(self, spans: int = PLACED) -> None:
        """Move the collected records to their lists. Those for each span go to the list `spans`."""
        if self.rows:
            self.has_rows = 1
        for target, records in ((BEFORE, self.before), (ROWS, self.rows), (spans, self.spans), (AFTER, self.after)):
            self.lists.write(target, records)
        self.open(self.lists)

    def reserve(self, size: int) -> int:
        """Return the address of `size` new bytes of scratch memory."""
        address = self.top
        self.top = address + round_up(size, 64)
        return address

    def slot(self, number: int) -> int:
        return self.slots[0] + number * self.slots[1]

    def use_planes(self, count: int) -> None:
        self.planes = greater(self.planes, count)

    def aside(self) -> "Program":
        """Return a nested program for a layer, which `adopt` takes in when it is written."""
        inner = Program(self.top, self.slots, self.accumulators, 1, self.span, self.band)
        inner.open(Lists())
        return inner

    def adopt(self, inner: "Program", first: int) -> None:
        """Add the records of a nested program, whose stages will take plane `first` for their plane 0."""
        written = inner.lists.contents
        self.top = inner.top
        self.span = inner.span
        self.band = inner.band
        self.use_planes(first + inner.planes)
        self.before += written[BEFORE]
        self.rows += written[ROWS]
        self.spans += _aside()(first), *written[PLACED], *written[UNPLACED], _END

    def end_pass(self, canvas: Canvas) -> None:
        """Write out the collected records as a pass over this canvas."""
        self.flush()
        if self.has_rows:
            self.span, self.band = SPAN, 1
        self._write_pass(canvas, [BEFORE, _END, ROWS, _END, PLACED, UNPLACED, STORE, _END, AFTER, _END])

    def end_stacked_pass(self, canvas: Canvas) -> None:
        """Like `end_pass`, but a span holds several of a slice's rows, laid end to end.

        The PLACED records take those rows one by one.
        """
        self.flush()
        width, height, *depth = canvas
        self.span, self.band = math.floor(SPAN / width) * width, 1
        spans: list[int | Record] = [_row_by_row()(width), ROWS, PLACED, _END, UNPLACED, STORE]
        self._write_pass((width * height, 1, *depth), [BEFORE, _END, _END, *spans, _END, AFTER, _END])

    def _write_pass(self, canvas: Canvas, parts: Sequence[int | Record]) -> None:
        """Write a pass's header, and then its parts. Each is a record, or the number of a list of records."""
        self.lists.write(OUTPUT, [("qqqqq", (*(*canvas, 1)[:3], self.span, self.band))])
        for part in parts:
            if isinstance(part, int):
                self.lists.move(part, OUTPUT)
            else:
                self.lists.write(OUTPUT, [part])
        self.span = SPAN
        self.band = 1
        self.has_rows = 0

    def close(self) -> None:
        """Finish the program: place the tile, and write the first words and the final zero."""
        tile = self.reserve(self.planes * PLANE)
        self.lists.write_first(OUTPUT, [("qq", (tile, self.top))])
        self.lists.write(OUTPUT, [_END])
