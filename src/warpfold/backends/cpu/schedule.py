"""From passes to a program."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...plan import Colour, Paint, Pass
from ...steps import Encoding, Statistic, line
from . import colour, paint, transfer
from .places import Places
from .program import Program
from .samplers import UNITS, sample, select, units
from .surface import Surface, dense, is_dense, size_of

Measured = dict[Statistic, int]
"""Where each statistic will be, once its pass has run."""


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
    if len(sizes) > 1 and (max(sizes[1::2]) > size_of(result) or not is_dense(last, result)):
        blocks[1] = program.reserve(max(sizes[1::2]))
    surfaces: list[Surface | None] = [None] * (len(passes) - 1)
    for turn, index in enumerate(storing):
        # Rows load fastest from planes. Scattered reads want a pixel's channels together, as does a plain copy to them.
        reader = passes[index + 1]
        packed = reader.kernel or (reader.selects and last.layout.arrangement != "planar")
        surfaces[index] = dense(blocks[turn % 2], passes[index].result, reader.source.channels > 4 or not packed)
    return [*surfaces, last]


def _add_pass(program: Program, one: Pass, source: Surface, destination: Surface | None, measured: Measured) -> None:
    program.begin_pass()
    places = Places(program, one)
    if one.corner:
        source = source.moved(one.corner)
    if destination and one.selects and not _only_rearranges_channels(source, destination):
        select(program, one, places, source, destination)
        for operation in one.operations:
            assert type(operation) is Paint
            _paint_stored(program, operation, places, destination)
    else:
        program.planes = max(program.planes, one.source.channels)
        sample(program, one, places, source)
        merged = None if one.measures else _final_line(one)
        for operation in one.operations[: -1 if merged else None]:
            if type(operation) is Colour:
                _colour(program, operation, places, measured)
            elif type(operation) is Paint:
                _paint_tile(program, operation, places)
        for measure in one.measures:
            measured[measure.statistic] = _measure(program, measure.statistic, one)
        if destination:
            _, channels, encoding = one.result
            factors, offsets = merged or ((1.0,) * channels, (0.0,) * channels)
            tail = [factor * encoding.span for factor in factors] + [x * encoding.span + encoding.low for x in offsets]
            program.spans.append(transfer.store(destination.layout)(*destination.fields, *tail))
    program.end_pass(one.result.canvas)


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
    formula, parameters = step.formula, step.parameters
    results = step.channels or channels
    if results > program.planes:
        program.planes = results
    kinds = tuple(type(parameter) if isinstance(parameter, tuple) else float for parameter in parameters)
    fixed: list[Any] = []
    tail: list[float] = []
    for parameter in parameters:
        if type(parameter) is not tuple:
            fixed.append(measured[parameter] if type(parameter) is Statistic else parameter)
        elif len(parameter) == channels:
            tail += parameter
        else:
            raise ValueError(f"{step.by}: {len(parameter)} values for {channels} channels")
    route = None
    place: tuple[float, ...] = ()
    if operation.place:
        route, kept, matrix = places.find(operation.place)
        place = (kept, *matrix)
    packer = colour.colour(formula, kinds, operation.clamp, channels if formula.mixes else 0, route)
    program.spans.append(packer(*place, channels, step.seed, results, *fixed, *tail))


def _measure(program: Program, measure: Statistic, one: Pass) -> int:
    canvas, channels, _ = one.result
    statistic, count = measure.kind, 1 if measure.of else channels
    tallies, results = program.reserve(count * colour.TALLY_BYTES), program.reserve(channels * 8)
    pooled, step = (1, 1) if measure.per_channel and not measure.of else (count, 0)
    pixels = canvas[0] * canvas[1] * (canvas[2] if len(canvas) == 3 else 1) * pooled
    program.before.append(colour.start_tally(statistic)(tallies, count))
    program.spans.append(colour.tally(statistic, measure.of, channels if measure.of else 0)(tallies, count))
    program.after.append(colour.finish_tally(statistic)(tallies, pooled, step, pixels, results, channels))
    return results


def _paint_tile(program: Program, operation: Paint, places: Places) -> None:
    route, kept, matrix = places.find(operation.place)
    edges, encoding = operation.edges, operation.encoding
    seen = [(value - encoding.low) / encoding.span for value in operation.values]
    packer = paint.paint_tile(route, operation.hole, edges is not None)
    program.spans.append(packer(kept, *matrix, *operation.size, *edges or (), len(seen), *seen))


def _paint_stored(program: Program, operation: Paint, places: Places, destination: Surface) -> None:
    route, kept, matrix = places.find(operation.place)
    unit, planes = units(destination, destination)
    if unit not in UNITS:
        unit, planes = destination.layout.item, len(operation.values)
    packer = paint.paint_stored(route, operation.hole, unit)
    words = _stored(operation.values, operation.encoding)
    program.spans += packer(kept, *matrix, *operation.size, *destination.fields[:5], planes), ("q" * len(words), words)


@lru_cache(maxsize=1024)
def _stored(values: tuple[float, ...], encoding: Encoding) -> tuple[int, ...]:
    """The values' own bytes, as 8-byte words."""
    raw = np.array(values, encoding.dtype).tobytes()
    count = (len(raw) + 7) // 8
    return struct.unpack(f"={count}q", raw.ljust(count * 8))
