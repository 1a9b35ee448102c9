"""A pass that only moves values, straight from its source to its destination, and paints there."""

import math
from dataclasses import dataclass

from ....plan import Bend, Operation, Paint, Pass
from ....steps import Canvas
from ....steps.matrix import scales_and_shifts
from ....steps.scalars import greater, lesser
from ..memory.surface import Surface, stored_words
from ..pointwise import paint
from ..program import Program
from ..stage import SPAN
from .places import Places
from .samplers import UNITS, select, units


@dataclass
class Selection:
    """Writes such a pass. It needs no tile and converts nothing, so values of any type survive."""

    places: Places
    canvas: Canvas
    destination: Surface
    resamples: bool

    @staticmethod
    def of(program: Program, pass_: Pass, source: Surface, destination: Surface) -> "Selection":
        places = Places.of(program, pass_)
        select(program, pass_, places, source, destination)
        program.flush()
        return Selection(places, pass_.result.canvas, destination, bool(pass_.kernel))

    def add(self, program: Program, operation: Operation) -> None:
        if isinstance(operation, Bend):
            self.places.add(program, operation, self.canvas)
        elif isinstance(operation, Paint):
            self._paint(program, operation)
            program.flush()

    def end(self, program: Program) -> None:
        program.end_pass(self.canvas)

    def _paint(self, program: Program, operation: Paint) -> None:
        places = self.places
        destination = self.destination
        unit, planes = units(destination, destination)
        if unit not in UNITS:
            unit, planes = destination.layout.item, len(operation.values)
        base, matrix = operation.place
        aligned = None if base else scales_and_shifts(matrix)
        if aligned and self.resamples and any(abs(step) * 1e12 <= abs(shift) + 1e6 for step, shift in zip(*aligned)):
            aligned = None  # its edges might not fit an integer
        if aligned and destination.place[1] == unit:
            edges: list[float] = []
            for size, step, shift in zip(operation.size, *aligned):
                ends = -shift / step, (size - shift) / step
                edges += lesser(*ends), greater(*ends)
            box = *(math.floor(edge + 0.5) for edge in edges), 0, 1
            record = paint.paint_runs(operation.hole, unit)(*box[:6], *destination.place, planes)
        else:
            map_kind, kept, matrix = places.find(operation.place)
            packer = paint.paint_stored(map_kind, operation.hole, unit)
            record = packer(kept, *matrix, *operation.size, *destination.place, planes)
            program.span = lesser(program.span, SPAN)
        words = stored_words(operation.values, operation.encoding)
        program.spans += record, ("q" * len(words), words)
