"""Taking each slice as one long row. A call of a stage costs as much as a few dozen pixels do."""

from dataclasses import replace

from ...plan import Colour, Pass
from ...steps import Canvas, Histogram, Layer
from ...steps.matrix import scales_and_shifts
from .program import Program
from .stage import SPAN
from .surface import Surface


def joined(one: Pass, source: Surface, destination: Surface | None) -> Pass:
    """The same pass, with rows that long if no formula reads a position and all rows follow without gaps."""
    return (_follow_on(one, source, destination) and _joined(one)) or one


def stacked(program: Program, one: Pass, destination: Surface | None, placed: int) -> Canvas:
    """Put short rows side by side in the tile, for all but the `placed` records. Return the canvas to run over."""
    width, height, *_ = canvas = one.result.canvas
    if width * 2 > SPAN or height < 2 or (program.band > 1 and width > program.span):
        return canvas
    if not _follow_on(one, destination):
        return canvas
    program.stack_rows(width, placed)
    return _long(canvas)


def _follow_on(one: Pass, *surfaces: Surface | None) -> bool:
    """Whether neither these surfaces nor the pass's measures tell where a row ends."""
    if any(own.fields[2] != own.fields[1] * one.result.canvas[0] for own in surfaces if own):
        return False
    return not any(type(own := measure.statistic) is Histogram and own.tiles != (1, 1) for measure in one.measures)


def _joined(one: Pass) -> Pass | None:
    if (
        one.kernel
        or one.filter
        or one.bends
        or one.border != "constant"
        or not (aligned := scales_and_shifts(one.place[1]))
    ):
        return None
    # Each scale is 1 or -1. Their sum makes one guard on a tape, whichever axis is mirrored.
    if aligned[0][0] + aligned[0][1] != 2 or aligned[1][:2] != (0, 0) or one.source.canvas[:2] != one.result.canvas[:2]:
        return None
    operations = []
    for colour in one.operations:
        if type(colour) is not Colour or colour.place:
            return None
        if colour.layers:
            strides = [own.strides for own in colour.step.parameters if type(own) is Layer]
            layers = list(filter(None, map(_joined, colour.layers)))
            if len(layers) < len(strides) or any(own[-3] != own[-2] * one.result.canvas[0] for own in strides):
                return None
            colour = replace(colour, layers=layers)
        operations.append(colour)
    source, result = (form._replace(canvas=_long(form.canvas)) for form in (one.source, one.result))
    return replace(one, source=source, result=result, operations=[*operations])


def _long(canvas: Canvas) -> Canvas:
    return canvas[0] * canvas[1], 1, *canvas[2:]
