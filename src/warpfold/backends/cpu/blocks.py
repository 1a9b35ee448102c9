"""A volume that is only padded or given holes, as a few copies of boxes. Its rows are too short for a call each."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ...plan import Paint, Pass
from ...steps import Matrix
from ...steps.matrix import scales_and_shifts, translation
from .copies import copy_box
from .paint import paint_runs
from .program import Program
from .samplers import UNITS, units
from .shortcuts import add_copy
from .surface import Surface, stored_words

Box = list[tuple[int, int]]
"""Where it starts and stops on each axis."""


def _box(matrix: Matrix, size: Sequence[int], canvas: Sequence[int]) -> Box | None:
    """The part of the canvas that a shift takes to within this size."""
    aligned = scales_and_shifts(matrix)
    if not aligned or aligned[0] != (1, 1, 1):
        return None
    ends = zip(map(math.floor, aligned[1]), size, canvas)
    return [(min(max(-shift, 0), full), min(max(side - shift, 0), full)) for shift, side, full in ends]


def _around(box: Box, canvas: Sequence[int]) -> list[Box]:
    whole = [(0, side) for side in canvas]
    return [
        [*whole[:axis], part, *box[axis + 1 :]]
        for axis, (start, stop) in enumerate(box)
        for part in ((0, start), (stop, canvas[axis]))
    ]


def add_blocks(program: Program, one: Pass, source: Surface, destination: Surface) -> bool:
    canvas, (unit, planes) = one.result.canvas, units(source, destination)
    paints = [own for own in one.operations if type(own) is Paint]
    if len(canvas) != 3 or not one.selects or not paints or one.kernel or one.bends:
        return False
    if planes > 1 or unit not in UNITS:
        return False
    seen = _box(one.place[1], one.source.canvas, canvas)
    boxes = list(filter(None, (_box(own.place[1], own.size, canvas) for own in paints)))
    if not seen or len(boxes) < len(paints) or any(start >= stop for start, stop in seen):
        return False
    corner, size = tuple([start for start, _ in seen]), tuple([stop - start for start, stop in seen])
    shift = translation([start + own for start, own in zip(corner, one.place[1][3:12:4])])
    copy = replace(one, operations=[], place=(0, shift), result=one.result._replace(canvas=size))
    if not add_copy(program, copy, source, destination.moved(corner)):
        return False
    for paint, box in zip(paints, boxes):
        row, words = program.reserve(canvas[0] * unit), stored_words(paint.values, paint.encoding)
        filled = row, unit, 0, 0, 0
        program.begin_pass()
        program.spans += paint_runs(True, unit)(0, canvas[0], 0, 1, 0, 1, *filled, 1), ("q" * len(words), words)
        program.end_pass((canvas[0], 1))
        program.begin_pass()
        for part in [box] if paint.hole else _around(box, canvas):
            written, sides = destination.moved(tuple([start for start, _ in part])), [b - a for a, b in part]
            program.spans.append(copy_box(None)(*filled, *written.fields[:5], 1, *sides))
        program.end_pass((1, 1))
    return True
