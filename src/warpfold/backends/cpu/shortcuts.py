"""Passes that only copy or change colours, which are fastest without the tile.

Each `add_` function that returns a bool adds nothing, and returns False, if the pass does not suit it.
"""

import numpy as np

from ...jit.llvm.target import LANES
from ...plan import Colour, Measurement, Pass
from ...steps import Canvas, Histogram, stencil
from ...steps.form import MAX_SIDE
from ...steps.matrix import IDENTITY, origin, scales_and_shifts
from .memory.copies import copy_box
from .memory.surface import Surface, stored_words, strided
from .parameters import packed
from .pointwise import lookup
from .pointwise.colour import recolour
from .pointwise.paint import paint_stencil
from .program import Program
from .reduce.measures import count_bytes, results_of
from .resample.places import Places
from .resample.samplers import UNITS, select, units
from .tile import follows_on


def _has_only_colours(pass_: Pass) -> bool:
    """Whether the pass has only formulas of the pixel's own channels, and moves only whole pixels."""
    counts = pass_.counts
    return not (pass_.kernel or pass_.filter or counts.placed + counts.bends + counts.measurements) and bool(
        counts.colours
    )


def _stays_in_place(pass_: Pass) -> bool:
    """Whether each output pixel reads the source pixel of the same index, counted from the pass's corner."""
    return (
        not pass_.counts.bends and pass_.border == "constant" and pass_.place[1] == IDENTITY[len(pass_.source.canvas)]
    )


def _rows(pass_: Pass, *surfaces: Surface) -> Canvas:
    """Return the canvas to run over where positions don't matter: one long row if the rows follow without gaps."""
    width, height, *depth = pass_.result.canvas
    return (width * height, 1, *depth) if follows_on(pass_, *surfaces) else pass_.result.canvas


def add_copy(program: Program, pass_: Pass, source: Surface, destination: Surface) -> bool:
    """Add the pass without its operations, if that copies a box. Any of its axes may be mirrored."""
    if pass_.kernel or pass_.filter or pass_.border != "constant":
        return False
    unit, planes = units(source, destination)
    aligned = scales_and_shifts(pass_.place[1])
    if not aligned or not source.place[1] == destination.place[1] == unit:
        return False
    first, steps = zip(*map(origin, *aligned))
    if steps[0] < 0 and unit not in UNITS:
        return False
    for start, step, length, size in zip(first, steps, pass_.result.canvas, pass_.source.canvas):
        if not (0 <= start < size and 0 <= start + step * (length - 1) < size):
            return False
    source = source.moved(pass_.corner).moved(first).stepping(steps[1], steps[-1])
    mirrored, box = (None, _rows(pass_, source, destination)) if steps[0] > 0 else (unit, pass_.result.canvas)
    program.spans.append(copy_box(mirrored)(*source.place, *destination.place, planes, *(*box, 1)[:3]))
    program.end_pass((1, 1))
    return True


def is_bytewise(pass_: Pass, source: Surface, destination: Surface) -> bool:
    """Whether each output byte depends only on one source byte and its channel, so that a table can stand in."""
    layout = source.layout
    if layout != destination.layout or layout.type != "B" or layout.arrangement not in ("planar", "packed"):
        return False
    if not _has_only_colours(pass_) or pass_.counts.mixing:
        return False
    return pass_.source.channels <= 4 and pass_.result.canvas[0] * pass_.result.canvas[1] >= lookup.WORTHWHILE


def add_lookup(program: Program, pass_: Pass, source: Surface, destination: Surface, tables: Surface) -> None:
    """Add a pass that replaces each byte by its entry in the `tables`, which have a plane for each channel."""
    canvas = pass_.result.canvas
    if _stays_in_place(pass_):
        source = source.moved(pass_.corner)
        canvas = _rows(pass_, source, destination)
        program.span = MAX_SIDE
    else:
        select(program, pass_, Places.of(program, pass_), source, destination)
        source = destination
    channels = pass_.source.channels
    group = channels if destination.layout.arrangement == "packed" else 1
    surfaces = *source.place, *destination.place
    kinds = program.reserve(channels * 8)
    program.before.append(lookup.classify(group)(tables.place[0], channels // group, kinds))
    program.spans.append(lookup.translate(group)(*surfaces, channels // group, tables.place[0], kinds))
    program.end_pass(canvas)


def add_recolouring(program: Program, pass_: Pass, colour: Colour, source: Surface, destination: Surface) -> bool:
    """Add the pass as one stage, if its one operation is a mixing formula."""
    if (
        not colour.step.formula.mixes
        or not _has_only_colours(pass_)
        or max(pass_.source.channels, pass_.result.channels) > 4
    ):
        return False
    if not _stays_in_place(pass_) or pass_.result.canvas[0] < LANES:
        return False
    step = colour.step
    before = pass_.source.encoding
    after = pass_.result.encoding
    kinds, words = packed(step, pass_.source.channels, list(map(program.slot, colour.slots)))
    scaling = 1 / before.span, -before.low / before.span, after.span, after.low
    alike = before is after and before.integer and source.layout.arrangement == "planar"
    packer = recolour(step.formula, kinds, colour.clamp, source.layout, destination.layout, alike)
    program.span = MAX_SIDE
    program.spans.append(packer(*source.moved(pass_.corner).fields, *destination.fields, *scaling, step.seed, *words))
    program.end_pass(_rows(pass_, source, destination))
    return True


def add_counting(program: Program, pass_: Pass, measurement: Measurement, source: Surface) -> bool:
    """Add the pass as one stage, if its one operation takes a plain histogram of bytes."""
    if (
        pass_.stores
        or measurement.step.statistic != Histogram()
        or source.layout.type != "B"
        or not _stays_in_place(pass_)
    ):
        return False
    if source.layout.arrangement not in ("planar", "packed"):
        return False
    program.span = MAX_SIDE
    counts = results_of(program, measurement)
    program.spans.append(count_bytes(source.layout)(*source.moved(pass_.corner).fields, counts))
    program.end_pass(_rows(pass_, source))
    return True


def add_stencil(program: Program, pass_: Pass, colour: Colour, source: Surface, destination: Surface) -> bool:
    """Add the pass as one stage, if its one operation paints the holes of a layer of bytes."""
    if colour.step.formula is not stencil:
        return False
    layer, seen = colour.step.parameters
    encoding = pass_.source.encoding
    unit, planes = units(source, destination)
    if layer.steps or layer.form.channels > 1 or layer.form.encoding.dtype != np.uint8 or layer.view.strides[-2] != 1:
        return False
    if planes > 1 or unit not in UNITS or not source.place[1] == destination.place[1] == unit:
        return False
    if not (_stays_in_place(pass_) and _stays_in_place(colour.layers[0]) and encoding.integer and type(seen) is tuple):
        return False
    words = stored_words(tuple(round(float(value) * encoding.span) for value in seen), encoding)
    holes = strided(layer.view.address, layer.form.encoding.dtype, layer.view.strides, 1).moved(colour.layers[0].corner)
    program.span = MAX_SIDE
    record = paint_stencil(unit)(*source.moved(pass_.corner).place, *holes.place, *destination.place)
    program.spans += record, ("q" * len(words), words)
    program.end_pass(pass_.result.canvas)
    return True
