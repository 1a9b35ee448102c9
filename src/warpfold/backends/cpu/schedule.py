"""From passes to a program."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from ...plan import Colour, Options, Paint, Pass, plan
from ...steps import Form, Layer, line
from ...steps.matrix import is_projective, scales_and_shifts
from ...steps.parameters import LEVELS, Measurable, address_of
from . import bytewise, paint, shortcuts, transfer
from .blocks import add_blocks
from .colour import colour
from .fences import MOST_BORDERS, Fences, add_fences, add_painting
from .filters import filter_into, stores_rows
from .floats import Target
from .joining import joined, stacked
from .measures import add_measure
from .parameters import packed
from .places import Places
from .program import Program
from .ramps import add_ramp, apply_ramp, is_ramp
from .samplers import UNITS, interpolate, load, only_loads, reaches, select, units
from .stage import SPAN
from .surface import Surface, dense, is_dense, size_of, stored_words, strided, surface

Measured = dict[Measurable, int]
"""Where each statistic will be, once its pass has run."""


class _Borders(NamedTuple):
    fences: Fences
    fill: list[float]


class _Ramp(NamedTuple):
    address: int
    channels: int


def schedule(program: Program, passes: Sequence[Pass], source: Surface, destination: Surface) -> None:
    measured: Measured = {}
    for one, stores in zip(passes, _destinations(program, passes, destination)):
        _add_pass(program, one, source, stores, measured)
        source = stores or source
    program.close()


def _destinations(program: Program, passes: Sequence[Pass], last: Surface) -> list[Surface | None]:
    """Where each pass stores. Passes take turns between two blocks, and the output is one of them where it fits."""
    storing = [index for index, one in enumerate(passes[:-1]) if one.stores][::-1]
    sizes = [size_of(passes[index].result) for index in storing]
    result, output = passes[-1].result, last.fields[0]
    blocks = [program.reserve(max(sizes[::2], default=0)), output]
    if len(sizes) > 1 and (not passes[-1].stores or max(sizes[1::2]) > size_of(result) or not is_dense(last, result)):
        blocks[1] = program.reserve(max(sizes[1::2]))
    surfaces: list[Surface | None] = [None] * (len(passes) - 1)
    for turn, index in enumerate(storing):
        # Rows load fastest from planes. Scattered reads want a pixel's channels together, as does a plain copy to them.
        reader = passes[index + 1]
        together = reader.kernel or (reader.selects and last.layout.arrangement != "planar")
        surfaces[index] = dense(blocks[turn % 2], passes[index].result, reader.source.channels > 4 or not together)
    return [*surfaces, last if passes[-1].stores else None]


def _add_pass(program: Program, one: Pass, source: Surface, destination: Surface | None, measured: Measured) -> None:
    if destination and shortcuts.is_bytewise(one, source, destination):
        _add_translation(program, one, source, destination, measured)
        return
    if shortcuts.add_counting(program, one, source):
        return
    if destination and (
        shortcuts.add_copy(program, one, source, destination)
        or add_blocks(program, one, source, destination)
        or shortcuts.add_recolouring(program, one, source, destination, measured)
        or shortcuts.add_stencil(program, one, source, destination)
    ):
        return
    one = joined(one, source, destination)
    program.begin_pass()
    places, canvas = Places(program, one), one.result.canvas
    if destination and stores_rows(one, source, destination):
        rows = filter_into(program, one, source, destination)
        if rows is not destination:
            select(program, replace(one, corner=None), places, rows, destination)
    elif destination and one.selects and not _only_rearranges_channels(source, destination):
        select(program, one, places, source, destination)
        for operation in one.operations:
            assert type(operation) is Paint
            _paint_stored(program, operation, places, destination)
    else:
        merged = None if one.measures else _final_line(one)
        operations, channels, encoding = one.operations[: -1 if merged else None], *one.result[1:]
        factors, offsets = merged or ((1.0,) * channels, (0.0,) * channels)
        scaling = [factor * encoding.span for factor in factors], [x * encoding.span + encoding.low for x in offsets]
        if (
            destination
            and not one.measures
            and all(map(_fenced_fill, operations))
            and reaches(one, source, destination)
        ):
            _fill(program, one, places, source, operations, measured, Target(*scaling, destination))
        else:
            placed = _fill(program, one, places, source, operations, measured, Target.tile(one.source.channels))
            for measure in one.measures:
                measured[measure.statistic] = add_measure(program, measure, one)
            if destination:
                program.spans.append(transfer.store(destination.layout)(*destination.fields, *scaling[0], *scaling[1]))
            canvas = stacked(program, one, destination, placed)
    program.end_pass(canvas)


def _fill(
    program: Program,
    one: Pass,
    places: Places,
    source: Surface,
    operations: Sequence[Paint | Colour],
    measured: Measured,
    target: Target,
) -> int:
    """Return how many records there are up to the last that needs to know where its pixels are."""
    program.planes = max(program.planes, one.source.channels)
    work: list[Paint | Colour | _Borders | _Ramp] = []
    for fill, run in groupby(operations, _fenced_fill):
        if fill:
            borders = [operation for operation in run if type(operation) is Paint]
            for start in range(0, len(borders), MOST_BORDERS):
                work.append(
                    _Borders(add_fences(program, borders[start : start + MOST_BORDERS], one.result.canvas), fill)
                )
            continue
        # Integers are never NaN, which a ramp could take to the other end of the range.
        for merges, own in groupby(run, lambda operation: one.source.encoding.integer and is_ramp(operation)):
            if merges:
                colours = [operation for operation in own if type(operation) is Colour]
                work.append(_Ramp(add_ramp(program, colours, measured), colours[0].channels))
            else:
                work += own
    if only_loads(one):
        first = work[0] if work else None
        load(program, one, places, source, first.address if type(first) is _Ramp else 0)
        work = work[type(first) is _Ramp :]
    else:
        table = next((own.fences.table for own in work if type(own) is _Borders), ())
        interpolate(program, one, places, source, table, target)
    placed = len(program.spans)
    for operation in work:
        if isinstance(operation, Colour):
            _colour(program, operation, places, measured)
        elif isinstance(operation, Paint):
            _paint_tile(program, operation, places)
        elif isinstance(operation, _Ramp):
            program.spans.append(apply_ramp()(*operation))
        else:
            add_painting(program, *operation, target if target.destination else Target.tile(len(operation.fill)))
        if type(operation) is not _Ramp and (type(operation) is not Colour or operation.place or operation.layers):
            placed = len(program.spans)
    return placed


def _add_translation(program: Program, one: Pass, source: Surface, destination: Surface, measured: Measured) -> None:
    """Run the formulas on each of the 256 levels, and then look the bytes up."""
    channels, encoding = one.source.channels, one.source.encoding
    levels = Form((LEVELS, 1), channels, encoding)
    tables = dense(program.reserve(LEVELS * channels), levels, planar=True)
    ramp = surface(address_of(bytewise.RAMP), encoding.dtype, 1, 0, 0, 0, channels)
    (tabulation,) = plan([], levels, Options())
    _add_pass(program, replace(tabulation, operations=one.operations), ramp, tables, measured)
    shortcuts.add_lookup(program, one, source, destination, tables)


def _final_line(one: Pass) -> tuple[Any, ...] | None:
    """The factors and offsets of the last operation, if the store can apply them: Normalize then costs nothing."""
    last = one.operations[-1] if one.operations else None
    if type(last) is Colour and last.step.formula is line and last.step.kinds == (last.channels,) * 2:
        return last.step.parameters
    return None


def _only_rearranges_channels(source: Surface, destination: Surface) -> bool:
    """Between packed and planar, the tile is faster than moving single elements, and exact for small integers."""
    return source.layout.arrangement != destination.layout.arrangement and source.layout.type in "BbHh"


def _colour(program: Program, operation: Colour, places: Places, measured: Measured) -> None:
    step, channels = operation.step, operation.channels
    results = step.channels or channels
    first, layers = max(channels, results), []
    program.planes = max(program.planes, first)
    for layer, one in zip([p for p in step.parameters if type(p) is Layer], operation.layers):
        source = strided(layer.address, one.source.encoding.dtype, layer.strides, one.source.channels)
        with program.aside(first):
            _fill(
                program, one, Places(program, one), source, one.operations, measured, Target.tile(one.source.channels)
            )
        layers.append((first, one.result.channels))
        first += one.result.channels
    route = None
    place: tuple[float, ...] = ()
    if operation.place:
        route, kept, matrix = places.find(operation.place)
        place = (kept, *matrix)
    kinds, words = packed(step, channels, measured, layers)
    counts = (channels, results) if step.formula.mixes else (0, 0)
    program.spans.append(
        colour(step.formula, kinds, operation.clamp, *counts, route)(*place, channels, step.seed, *words)
    )


def _seen(operation: Paint) -> list[float]:
    return [(value - operation.encoding.low) / operation.encoding.span for value in operation.values]


def _fenced_fill(operation: Paint | Colour) -> list[float] | None:
    """What it paints, if it is a border with soft, straight edges."""
    if (
        type(operation) is Paint
        and operation.edges
        and not operation.place[0]
        and not is_projective(operation.place[1])
    ):
        return _seen(operation)
    return None


def _paint_tile(program: Program, operation: Paint, places: Places) -> None:
    route, kept, matrix = places.find(operation.place)
    edges, seen = operation.edges, _seen(operation)
    packer = paint.paint_tile(route, operation.hole, edges is not None)
    program.spans.append(packer(kept, *matrix, *operation.size, *edges or (), len(seen), *seen))


def _paint_stored(program: Program, operation: Paint, places: Places, destination: Surface) -> None:
    unit, planes = units(destination, destination)
    if unit not in UNITS:
        unit, planes = destination.layout.item, len(operation.values)
    base, matrix = operation.place
    aligned = None if base else scales_and_shifts(matrix)
    if aligned and places.one.kernel and any(abs(step) * 1e12 <= abs(shift) + 1e6 for step, shift in zip(*aligned)):
        aligned = None  # its edges might not fit an integer
    if aligned and destination.fields[1] == unit:
        edges: list[float] = []
        for size, step, shift in zip(operation.size, *aligned):
            edges += (-shift / step, (size - shift) / step)[:: 1 if step > 0 else -1]
        box = *(math.floor(edge + 0.5) for edge in edges), 0, 1
        record = paint.paint_runs(operation.hole, unit)(*box[:6], *destination.fields[:5], planes)
    else:
        route, kept, matrix = places.find(operation.place)
        packer = paint.paint_stored(route, operation.hole, unit)
        record = packer(kept, *matrix, *operation.size, *destination.fields[:5], planes)
        program.span = min(program.span, SPAN)
    words = stored_words(operation.values, operation.encoding)
    program.spans += record, ("q" * len(words), words)
