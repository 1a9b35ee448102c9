"""A volume that is only padded or given holes, as a few copies of boxes. Its rows are too short for a call each."""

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
"""Where it starts and stops on each axis."""


def _box(matrix: Matrix, size: Sequence[int], canvas: Sequence[int]) -> Box:
    """The part of the canvas that a shift or a mirror takes to within this size."""
    box = []
    for step, shift, side, full in zip(matrix[:11:5], matrix[3:12:4], size, canvas):
        ends = -shift * step, (side - shift) * step
        box.append((clamped(lesser(*ends), 0, full), clamped(greater(*ends), 0, full)))
    return box


def _around(box: Box, canvas: Sequence[int]) -> list[Box]:
    whole = [(0, side) for side in canvas]
    return [
        [*whole[:axis], part, *box[axis + 1 :]]
        for axis, (start, stop) in enumerate(box)
        for part in ((0, start), (stop, canvas[axis]))
    ]


@dataclass
class Blocks:
    canvas: Canvas
    destination: Surface

    @staticmethod
    def of(program: Program, one: Pass, source: Surface, destination: Surface) -> "Blocks | None":
        """Add the copy of what is seen, if the pass suits."""
        canvas, counts, matrix = one.result.canvas, one.counts, one.place[1]
        if len(canvas) != 3 or one.kernel or not one.selects or counts.bends + counts.slanted_paints:
            return None
        unit, planes = units(source, destination)
        if planes > 1 or unit not in UNITS or not counts.paints or not scales_and_shifts(matrix):
            return None
        seen = _box(matrix, one.source.canvas, canvas)
        corner, size = tuple([start for start, _ in seen]), tuple([stop - start for start, stop in seen])
        if not math.prod(size):
            return None
        copy = one._replace(place=(0, multiply(matrix, translation(corner))), result=one.result._replace(canvas=size))
        return Blocks(canvas, destination) if add_copy(program, copy, source, destination.moved(corner)) else None

    def add(self, program: Program, paint: Operation) -> None:
        assert isinstance(paint, Paint)
        canvas, destination = self.canvas, self.destination
        box, unit = _box(paint.place[1], paint.size, canvas), units(destination, destination)[0]
        row, words = program.reserve(canvas[0] * unit), stored_words(paint.values, paint.encoding)
        filled = row, unit, 0, 0, 0
        program.spans += paint_runs(True, unit)(0, canvas[0], 0, 1, 0, 1, *filled, 1), ("q" * len(words), words)
        program.end_pass((canvas[0], 1))
        for part in [box] if paint.hole else _around(box, canvas):
            written, sides = destination.moved(tuple([start for start, _ in part])), [b - a for a, b in part]
            program.spans.append(copy_box(None)(*filled, *written.place, 1, *sides))
        program.end_pass((1, 1))

    def end(self, program: Program) -> None:
        pass
