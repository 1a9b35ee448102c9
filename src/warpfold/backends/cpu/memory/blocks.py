"""Writing a volume that is only padded or given holes, as a few copies of boxes.

Its rows are too short to repay a stage's call for each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....plan import Operation, Paint, Pass
from ....steps import Canvas, Matrix
from ....steps.matrix import multiply, scales_and_shifts, translation
from ....steps.scalars import clamped, greater, lesser
from ..pointwise.paint import paint_runs
from ..program import Program
from ..resample.samplers import UNITS, units
from ..shortcuts import add_copy
from .copies import copy_box
from .surface import Surface, stored_words

Box = list[tuple[int, int]]
"""The start and the stop of a box on each axis."""


def _box(matrix: Matrix, size: Sequence[int], canvas: Sequence[int]) -> Box:
    """Return the part of the canvas that a matrix of shifts and mirrors takes to within this size."""
    box = []
    for step, shift, side, full in zip(matrix[:11:5], matrix[3:12:4], size, canvas):
        ends = -shift * step, (side - shift) * step
        box.append((clamped(lesser(*ends), 0, full), clamped(greater(*ends), 0, full)))
    return box


def _around(box: Box, canvas: Sequence[int]) -> list[Box]:
    """Return boxes that together cover the canvas outside this box."""
    whole = [(0, side) for side in canvas]
    return [
        [*whole[:axis], part, *box[axis + 1 :]]
        for axis, (start, stop) in enumerate(box)
        for part in ((0, start), (stop, canvas[axis]))
    ]


@dataclass
class Blocks:
    """Writes such a pass: one copy of the source's visible part, and then a fill of boxes for each paint."""

    canvas: Canvas
    destination: Surface

    @staticmethod
    def of(program: Program, pass_: Pass, source: Surface, destination: Surface) -> "Blocks | None":
        """Add the copy of the source's visible part and return the writer, or return None if the pass doesn't suit."""
        canvas = pass_.result.canvas
        counts = pass_.counts
        matrix = pass_.place[1]
        if len(canvas) != 3 or pass_.kernel or not pass_.selects or counts.bends + counts.slanted_paints:
            return None
        unit, planes = units(source, destination)
        if planes > 1 or unit not in UNITS or not counts.paints or not scales_and_shifts(matrix):
            return None
        seen = _box(matrix, pass_.source.canvas, canvas)
        corner = tuple([start for start, _ in seen])
        size = tuple([stop - start for start, stop in seen])
        if not math.prod(size):
            return None
        copy = pass_._replace(
            place=(0, multiply(matrix, translation(corner))), result=pass_.result._replace(canvas=size)
        )
        return Blocks(canvas, destination) if add_copy(program, copy, source, destination.moved(corner)) else None

    def add(self, program: Program, paint: Operation) -> None:
        assert isinstance(paint, Paint)
        canvas = self.canvas
        destination = self.destination
        box = _box(paint.place[1], paint.size, canvas)
        unit = units(destination, destination)[0]
        row = program.reserve(canvas[0] * unit)
        words = stored_words(paint.values, paint.encoding)
        filled = row, unit, 0, 0, 0
        program.spans += paint_runs(True, unit)(0, canvas[0], 0, 1, 0, 1, *filled, 1), ("q" * len(words), words)
        program.end_pass((canvas[0], 1))
        for part in [box] if paint.hole else _around(box, canvas):
            written = destination.moved(tuple([start for start, _ in part]))
            sides = [b - a for a, b in part]
            program.spans.append(copy_box(None)(*filled, *written.place, 1, *sides))
        program.end_pass((1, 1))

    def end(self, program: Program) -> None:
        pass
