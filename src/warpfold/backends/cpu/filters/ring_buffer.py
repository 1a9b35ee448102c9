"""Laying out a filter's lines in scratch memory, and adding the stages that make them."""

import math
from collections.abc import Sequence

from ....jit.llvm.target import LANES
from ....plan import Pass
from ....steps import Filter, Matrix
from ....steps.matrix import origin
from ....steps.scalars import clamped, greater, lesser
from ..memory.surface import Surface
from ..program import Program, round_up
from . import lines
from .combine import combine, list_bytes, list_taps
from .lines import BYTES, FIXED, FLOATS, Working

Tap = tuple[int, int, float]
"""A row of the window or NO_ROW, a distance in bytes or an address, and a weight."""
LineOutput = tuple[int, int, int, int]
"""Where a line goes: the address of its column 0, and the strides of y, z and the plane."""
Columns = tuple[int, int]
"""The start and the stop of a run of columns."""


class Ring:
    """The source rows around each output row, in a `working` type. Making one adds the stages that keep it filled.

    `columns` are those that the output shows, and `reached` those that their neighbourhoods cover. Without `margins`,
    the ring has only the columns that are `read` from the source, and is left out if those need no converting.
    """

    def __init__(
        self,
        program: Program,
        pass_: Pass,
        source: Surface,
        destination: Surface | None,
        aligned: tuple[Matrix, Matrix],
        working: Working,
        margins: bool = True,
    ) -> None:
        assert pass_.filter
        step = pass_.filter
        canvas = pass_.source.canvas
        scales, shifts = aligned
        assert len(step.sizes) == len(canvas) and all(size % 2 for size in step.sizes)
        self.program = program
        self.source = source
        self.destination = destination
        self.working = working
        self.bounds = pass_.source.encoding.low, pass_.source.encoding.low + pass_.source.encoding.span
        self.group = lines.interleaved(source.layout)
        self.planes = pass_.source.channels // self.group
        self.unit = self.group * working.item
        self.rows = math.prod(step.sizes[1:])
        self.entering = (self.rows - 1) * (1 + origin(scales[1], 0)[1]) // 2

        width = canvas[0]
        radius = step.sizes[0] // 2
        end = shifts[0] + scales[0] * pass_.result.canvas[0]
        start, stop = (
            clamped(math.floor(edge), 0, width) for edge in (lesser(shifts[0], end), greater(shifts[0], end))
        )
        self.columns, self.reached = (start, stop), (start - radius, stop + radius)
        wraps = step.border == "wrap"
        self.read = (0, width) if wraps else (greater(start - radius, 0), lesser(stop + radius, width))
        self.margin = round_up(radius * self.unit, 64)
        self.stride = round_up(width * self.unit, 64) + 2 * self.margin

        # A mirrored or replicated neighbourhood is a run of rows, so no two of its rows share a slot.
        slots = canvas[1] if wraps else lesser(step.sizes[1], canvas[1])
        slices = self.rows // step.sizes[1]
        tables = [self._fold(step, size, axis, slots) for axis, size in enumerate(canvas)]
        axes: list[int] = []
        for axis in range(1, len(canvas)):
            axes += canvas[axis], *origin(scales[axis], shifts[axis]), step.sizes[axis], tables[axis][0]
        if len(canvas) == 2:
            axes += 1, 0, 0, 1, 0
        self._margins = self.planes, self.stride, width, *self.reached, tables[0][0]
        self.window = program.reserve((self.rows - lines.STATE) * 8) - lines.STATE * 8
        stored, _, arrangement, _ = source.layout
        window = (*self.read, self.window, *axes)
        is_line = self.planes == 1 and arrangement in ("planar", "packed") and stored == working.type
        if is_line and working != FIXED and not margins:
            program.rows.append(lines.fetch_in_place(source.layout)(*source.fields, *window))
            return
        first_line = self.line(slots * slices)
        tags = program.reserve(slots * slices * 8)
        ring = first_line, tags, tables[1][1], slots
        filled = self._margins if margins else (self.planes, self.stride, width, 0, 0, 0)
        program.rows.append(lines.fetch(source.layout, working)(*source.fields, *filled, *ring, *window))

    def _fold(self, step: Filter, size: int, axis: int, slots: int) -> list[int]:
        """Add `fold_axis` for an axis, and return the addresses of index 0 in its two tables."""
        radius = step.sizes[axis] // 2
        tables = [self.program.reserve((size + 2 * radius + LANES) * 4) + radius * 4 for _ in range(2)]
        self.program.before.append(lines.fold_axis(step.border)(*tables, size, radius, slots))
        return tables

    def line(self, count: int = 1) -> int:
        """Reserve `count` new lines, and return the address of column 0 in the first."""
        return self.program.reserve(self.stride * self.planes * count) + self.margin

    def extend(self, line: int) -> None:
        """Add the stage that fills a line's margins."""
        self.program.rows.append(lines.extend(self.unit)(line, *self._margins))

    def sweep(self, columns: Columns, target: LineOutput) -> tuple[int, ...]:
        """The parameters of `lines.Sweep`."""
        return self.window, self.planes, self.stride, columns[0] * self.group, columns[1] * self.group, *target

    def listed(self, taps: Sequence[Tap]) -> int:
        """Add the stage that writes these taps as a list, and return the list's address."""
        address = self.program.reserve(list_bytes(len(taps)))
        words = [word for tap in taps for word in tap]
        self.program.before.append(list_taps(self.working)(address, len(taps), *words))
        return address

    def combined(self, operation: str, taps: Sequence[Tap], columns: Columns) -> int:
        """Add the stage that combines these taps into a new line, and return the line's address."""
        line = self.line()
        packer = combine(operation, self.working, self.working, False)
        sweep = self.sweep(columns, (line, 0, 0, self.stride))
        self.program.rows.append(packer(*sweep, self.listed(taps), *self.bounds))
        return line

    def result(self) -> tuple[Working, tuple[int, ...], Surface]:
        """Return, for the last stage: the type to write, its `sweep`, and the surface that shows its rows."""
        if self.destination:
            address, x, y, z, channel, _ = self.destination.fields
            sweep = self.sweep(self.columns, (address - self.columns[0] * x, y, z, channel))
            return BYTES if self.destination.layout.type == "B" else FLOATS, sweep, self.destination
        written = FLOATS if self.working == FIXED else self.working
        stride = self.stride * (written.item // self.working.item)
        line = self.program.reserve(stride * self.planes)
        rows = lines.line_surface(line, self.source, written.type, stride)
        return written, self.sweep(self.columns, (line, 0, 0, stride)), rows
