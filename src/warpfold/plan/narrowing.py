"""Computing, before a resampling, only the part of the canvas that the resampling reads."""

import math
from typing import NamedTuple

from ..steps import Canvas, Map, named
from ..steps.matrix import is_projective, multiply, rows, translation
from ..steps.sampling import KERNELS
from ..steps.scalars import clamped, greater, lesser

Span = tuple[float, float]
"""The start and the end of a range of positions on one axis."""

_WORTHWHILE = 0.75
"""A box that keeps more than this share of the canvas is not worth cropping to."""
_FAR = 1e15
"""Stands for infinity, which would give NaN in a product with 0."""


class Reading(NamedTuple):
    """The part of a canvas that later steps read. It may reach past the canvas, whose size is not known yet."""

    spans: tuple[Span, ...]
    repeats: int
    """1 if what lies outside the canvas shows other parts of it."""

    def within(self, canvas: Canvas) -> list[Span]:
        """Return the spans, cut to a canvas of this size. None is empty, and one with NaN takes its whole axis."""
        found = []
        for (start, end), side in zip(self.spans, canvas):
            widening = clamped(greater(-start, end - side) * _FAR, 0, _FAR) * self.repeats
            found.append((clamped(start - widening, 0, side - 1), greater(1, lesser(side, end + widening))))
        return found


def whole(dims: int) -> Reading:
    """Return the Reading of all of a canvas."""
    return Reading(((-_FAR, _FAR),) * dims, 0)


def read_before(step: Map, reading: Reading) -> Reading:
    """Return what the map reads of its source, given what is read of the map's own canvas."""
    if step.warp or is_projective(step.matrix):
        return whole(len(step.canvas))
    middles = [((start + end) * 0.5, (end - start) * 0.5) for start, end in reading.within(step.canvas)]
    spans = []
    for *entries, shift in rows(step.matrix)[:-1]:
        centre = sum((entry * middle for entry, (middle, _) in zip(entries, middles)), shift)
        half = sum(abs(entry) * radius for entry, (_, radius) in zip(entries, middles))
        if step.kernel:  # antialiasing may widen it by the map's scale
            half = half + KERNELS.get(step.kernel, KERNELS["linear"]).reach(greater(sum(map(abs, entries)), 1.0)) + 1
        spans.append((centre - half, centre + half))
    return Reading(tuple(spans), int(step.border not in (None, "constant", "replicate")))


def narrowed(step: Map, reading: Reading, canvas: Canvas) -> tuple[Map, Map] | None:
    """Split the map into a crop and a map of that crop. Return None if it reads most of the `canvas` before it."""
    spans = reading.within(canvas)
    corner = [math.floor(start) for start, _ in spans]
    size = tuple([math.ceil(end) - start for start, (_, end) in zip(corner, spans)])
    if math.prod(size) > _WORTHWHILE * math.prod(canvas):
        return None
    matrix = multiply(translation([-start for start in corner]), step.matrix)
    (crop,) = named([Map(translation(corner), size)], step.by)
    return crop, step.renumbered((*matrix, *step.numbers[len(matrix) :]))
