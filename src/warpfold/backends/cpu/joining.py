"""Taking each slice as one long row. A call of a stage costs as much as a few dozen pixels do."""

from dataclasses import replace

from ...plan import Colour, Pass
from ...steps import Canvas, Histogram, Layer
from ...steps.matrix import scales_and_shifts
from .surface import Surface


def joined(one: Pass, source: Surface, destination: Surface | None) -> Pass:
    """The same pass, with rows that long if no formula reads a position and all rows follow without gaps."""
    width = one.result.canvas[0]
    if any(own.fields[2] != own.fields[1] * width for own in (source, destination) if own):
        return one
    if any(type(own := measure.statistic) is Histogram and own.tiles != (1, 1) for measure in one.measures):
        return one
    return _joined(one) or one


def _joined(one: Pass) -> Pass | None:
    if (
        one.kernel
        or one.filter
        or one.bends
        or one.border != "constant"
        or not (aligned := scales_and_shifts(one.place[1]))
    ):
        return None
    if aligned[0][:2] != (1, 1) or aligned[1][:2] != (0, 0) or one.source.canvas[:2] != one.result.canvas[:2]:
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
