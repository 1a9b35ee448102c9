"""Computing, before a resampling, only the part of the canvas that the resampling reads."""

import math
from copy import copy

from ..steps import Canvas, Erase, Map, Pixel, Sieve, Steps, named
from ..steps.matrix import is_projective, multiply, rows, translation
from ..steps.sampling import KERNELS
from ..steps.scalars import greater, lesser

Span = tuple[float, float]
"""The start and the end of a range of positions on one axis."""

_WORTHWHILE = 0.75
"""A box that keeps more than this share of the canvas is not worth cropping to."""


def narrowed(steps: Steps, canvas: Canvas) -> tuple[Map, Map] | None:
    """Split the map `steps[0]` into a crop and a map of that crop, if the steps read much less than the canvas."""
    first = steps[0]
    assert type(first) is Map
    spans = _spans_read(steps, canvas)
    corner = [math.floor(start) for start, _ in spans]
    size = tuple([math.ceil(end) - start for start, (_, end) in zip(corner, spans)])
    if math.prod(size) > _WORTHWHILE * math.prod(canvas):
        return None
    rest = copy(first)
    rest.matrix = multiply(translation([-start for start in corner]), first.matrix)
    (crop,) = named([Map(translation(corner), size)], first.by)
    return crop, rest


def _spans_read(steps: Steps, canvas: Canvas) -> list[Span]:
    """Go backwards from the first step that needs its whole canvas, or else from the output."""
    maps: list[tuple[Map, Canvas]] = []
    for step in steps:
        if type(step) is Map:
            maps.append((step, canvas))
            canvas = step.canvas
        elif type(step) not in (Pixel, Erase, Sieve) or (type(step) is Pixel and step.formula.aside):
            break
    spans: list[Span] = [(0, side) for side in canvas]
    for step, source in reversed(maps):
        spans = _pulled_back(spans, step, source)
    return spans


def _pulled_back(spans: list[Span], step: Map, source: Canvas) -> list[Span]:
    """The part of `source` that the map reads for these spans of its own canvas. It is never empty."""
    if step.warp or is_projective(step.matrix):
        return [(0, side) for side in source]
    found: list[Span] = []
    for row, side in zip(rows(step.matrix), source):
        centre, half, scale = row[-1], 0.0, 0.0
        for entry, (start, end) in zip(row, spans):
            centre = centre + entry * (start + end) / 2
            half = half + abs(entry) * (end - start) / 2
            scale = scale + abs(entry)
        if step.kernel:
            # Antialiasing may widen the kernel by the map's scale.
            half = half + 1 + KERNELS.get(step.kernel, KERNELS["linear"]).reach(greater(scale, 1.0))
        start, end = centre - half, centre + half
        repeats = step.border not in (None, "constant", "replicate")
        if not half < math.inf or not abs(centre) < math.inf or (repeats and (start < 0 or end > side)):
            found.append((0, side))
        else:
            found.append((greater(lesser(start, side - 1), 0), lesser(greater(end, 1), side)))
    return found
