"""Passes that only copy or change colours, which are fastest without the tile."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...plan import Colour, Pass
from ...steps import Canvas, Histogram, stencil
from ...steps.form import MAX_SIDE
from ...steps.matrix import IDENTITY, origin, scales_and_shifts
from . import bytewise
from .colour import recolour
from .copies import copy_box
from .machine import LANES
from .measures import count_bytes
from .paint import paint_stencil
from .parameters import packed
from .places import Places
from .program import Program
from .samplers import UNITS, select, units
from .surface import Surface, stored_words, strided


def _plain_colours(one: Pass) -> list[Colour]:
    """The operations, if the pass has only formulas of the pixel's own channels, and moves only whole pixels."""
    colours = [op for op in one.operations if type(op) is Colour and not op.place and not op.layers]
    return [] if one.kernel or one.filter or one.measures or len(colours) < len(one.operations) else colours


def _stays_in_place(one: Pass) -> bool:
    return not one.bends and one.border == "constant" and one.place[1] == IDENTITY[len(one.source.canvas)]


def _rows(one: Pass, *surfaces: Surface) -> Canvas:
    """The canvas to run over, where the position doesn't matter: one long row if the rows follow without gaps."""
    width, height, *depth = one.result.canvas
    joined = all(surface.fields[2] == surface.fields[1] * width for surface in surfaces)
    return (width * height, 1, *depth) if joined else one.result.canvas


def add_copy(program: Program, one: Pass, source: Surface, destination: Surface) -> bool:
    """Add the pass, if it only copies a box. Its pixels, rows and slices may come in the opposite order."""
    if one.operations or one.kernel or one.filter or one.measures or one.bends or one.border != "constant":
        return False
    (unit, planes), aligned = units(source, destination), scales_and_shifts(one.place[1])
    if not aligned or not source.fields[1] == destination.fields[1] == unit:
        return False
    first, steps = zip(*map(origin, *aligned))
    if steps[0] < 0 and unit not in UNITS:
        return False
    for start, step, length, size in zip(first, steps, one.result.canvas, one.source.canvas):
        if not (0 <= start < size and 0 <= start + step * (length - 1) < size):
            return False
    source = source.moved(one.corner).moved(first).stepping(steps[1], steps[-1])
    program.begin_pass()
    mirrored, box = (None, _rows(one, source, destination)) if steps[0] > 0 else (unit, one.result.canvas)
    program.spans.append(copy_box(mirrored)(*source.fields[:5], *destination.fields[:5], planes, *(*box, 1)[:3]))
    program.end_pass((1, 1))
    return True


def is_bytewise(one: Pass, source: Surface, destination: Surface) -> bool:
    """Whether each output byte depends only on one source byte and its channel, so that a table can stand in."""
    colours, layout = _plain_colours(one), source.layout
    if not colours or any(colour.step.formula.mixes for colour in colours):
        return False
    if layout != destination.layout or layout.type != "B" or layout.arrangement not in ("planar", "packed"):
        return False
    return one.source.channels <= 4 and one.result.canvas[0] * one.result.canvas[1] >= bytewise.WORTHWHILE


def add_lookup(program: Program, one: Pass, source: Surface, destination: Surface, tables: Surface) -> None:
    program.begin_pass()
    canvas = one.result.canvas
    if _stays_in_place(one):
        source, program.span, canvas = source.moved(one.corner), MAX_SIDE, _rows(one, source, destination)
    else:
        select(program, one, Places(program, one), source, destination)
        source = destination
    channels = one.source.channels
    group = channels if destination.layout.arrangement == "packed" else 1
    surfaces = *source.fields[:5], *destination.fields[:5]
    kinds = program.reserve(channels * 8)
    program.before.append(bytewise.classify(group)(tables.fields[0], channels // group, kinds))
    program.spans.append(bytewise.translate(group)(*surfaces, channels // group, tables.fields[0], kinds))
    program.end_pass(canvas)


def add_recolouring(
    program: Program, one: Pass, source: Surface, destination: Surface, measured: Mapping[Any, int]
) -> bool:
    """Add the pass as one stage, if it is one mixing formula."""
    colours = _plain_colours(one)
    if len(colours) != 1 or not colours[0].step.formula.mixes or max(one.source.channels, one.result.channels) > 4:
        return False
    if not _stays_in_place(one) or one.result.canvas[0] < LANES:
        return False
    step, before, after = colours[0].step, one.source.encoding, one.result.encoding
    kinds, words = packed(step, one.source.channels, measured)
    scaling = 1 / before.span, -before.low / before.span, after.span, after.low
    alike = before is after and before.integer and source.layout.arrangement == "planar"
    packer = recolour(step.formula, kinds, colours[0].clamp, source.layout, destination.layout, alike)
    program.begin_pass()
    program.span = MAX_SIDE
    program.spans.append(packer(*source.moved(one.corner).fields, *destination.fields, *scaling, step.seed, *words))
    program.end_pass(_rows(one, source, destination))
    return True


def add_counting(program: Program, one: Pass, source: Surface) -> bool:
    """Add the pass as one stage, if it only takes a Survey's plain histogram of bytes."""
    if one.stores or one.operations or one.kernel or one.filter or not _stays_in_place(one):
        return False
    if [measure.statistic for measure in one.measures] != [Histogram()] or source.layout.type != "B":
        return False
    if source.layout.arrangement not in ("planar", "packed"):
        return False
    program.begin_pass()
    program.span = MAX_SIDE
    program.spans.append(count_bytes(source.layout)(*source.moved(one.corner).fields, *one.measures[0].numbers))
    program.end_pass(_rows(one, source))
    return True


def add_stencil(program: Program, one: Pass, source: Surface, destination: Surface) -> bool:
    """Add the pass as one stage, if it only paints the holes of a layer of bytes."""
    colour = one.operations[0] if len(one.operations) == 1 else None
    if type(colour) is not Colour or colour.step.formula is not stencil or one.kernel or one.filter or one.measures:
        return False
    (layer, seen), encoding, (unit, planes) = colour.step.parameters, one.source.encoding, units(source, destination)
    if layer.steps or layer.form.channels > 1 or layer.form.encoding.dtype != np.uint8 or layer.strides[-2] != 1:
        return False
    if planes > 1 or unit not in UNITS or not source.fields[1] == destination.fields[1] == unit:
        return False
    if not _stays_in_place(one) or one.corner or not encoding.integer or type(seen) is not tuple:
        return False
    words = stored_words(tuple(round(float(value) * encoding.span) for value in seen), encoding)
    holes = strided(layer.address, layer.form.encoding.dtype, layer.strides, 1)
    program.begin_pass()
    program.span = MAX_SIDE
    record = paint_stencil(unit)(*source.fields[:5], *holes.fields[:5], *destination.fields[:5])
    program.spans += record, ("q" * len(words), words)
    program.end_pass(one.result.canvas)
    return True
