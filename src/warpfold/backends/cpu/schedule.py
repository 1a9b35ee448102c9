"""From passes to a program."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...plan import Colour, Paint, Pass
from ...steps import Encoding, Measure
from .. import array
from . import colour, machine, paint, transfer
from .places import Places
from .program import Program
from .samplers import UNITS, doubles, sample, select, units
from .surface import Surface, dense, of_array, size_of

Measured = dict[Measure, int]
"""Where each statistic will be, once its pass has run."""


def run(passes: Sequence[Pass], source: NDArray[Any], destination: NDArray[Any]) -> None:
    if not machine.CONVERTS_HALVES and source.dtype == np.float16:
        array.run(passes, source, destination)
        return
    first, last = of_array(source), of_array(destination)
    while True:
        program = Program()
        measured: Measured = {}
        surfaces = _destinations(program, passes, last, destination) if len(passes) > 1 else (last,)
        reads = first
        for one, writes in zip(passes, surfaces):
            _add_pass(program, one, reads, writes, measured)
            reads = writes or reads
        if program.run():
            return


def _destinations(
    program: Program, passes: Sequence[Pass], last: Surface, output: NDArray[Any]
) -> list[Surface | None]:
    """Where each pass stores. Passes take turns between two blocks, and the output is one of them where it fits."""
    storing = [index for index, one in enumerate(passes[:-1]) if one.stores][::-1]
    sizes = [size_of(passes[index].result) for index in storing]
    blocks = [program.reserve(max(sizes[::2], default=0)), last.fields[0]]
    if len(sizes) > 1:
        is_dense = output.flags.c_contiguous or np.moveaxis(output, -1, 0).flags.c_contiguous
        if not is_dense or max(sizes[1::2]) > output.nbytes:
            blocks[1] = program.reserve(max(sizes[1::2]))
    surfaces: list[Surface | None] = [None] * (len(passes) - 1)
    for turn, index in enumerate(storing):
        # Rows load fastest from planes. Scattered reads want a pixel's channels together, as does a plain copy to them.
        reader = passes[index + 1]
        planar = reader.result.channels > 4 or not (
            reader.kernel or (reader.selects and last.layout.arrangement != "planar")
        )
        surfaces[index] = dense(blocks[turn % 2], passes[index].result, planar)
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
        for operation in one.operations:
            if type(operation) is Colour:
                _colour(program, operation, places, measured)
            elif type(operation) is Paint:
                _paint_tile(program, operation, places)
        for measure in one.measures:
            measured[measure] = _measure(program, measure, one)
        if destination:
            encoding = one.result.encoding
            program.spans.append(transfer.store(destination.layout)(*destination.fields, encoding.span, encoding.low))
    program.end_pass(one.result.canvas)


def _only_rearranges_channels(source: Surface, destination: Surface) -> bool:
    """Between packed and planar, the tile is faster than moving single elements, and exact for small integers."""
    return source.layout.arrangement != destination.layout.arrangement and source.layout.type in "BbHh"


def _colour(program: Program, operation: Colour, places: Places, measured: Measured) -> None:
    step, channels = operation.step, operation.channels
    formula, parameters = step.formula, step.parameters
    results = step.channels or channels
    if results > program.planes:
        program.planes = results
    kinds = tuple(map(type, parameters))
    tail = b""
    fixed: Sequence[Any] = parameters
    if tuple in kinds or Measure in kinds:
        fixed = []
        for parameter in parameters:
            if type(parameter) is tuple:
                if len(parameter) != channels:
                    raise ValueError(f"{step.by}: {len(parameter)} values for {channels} channels")
                tail += doubles(parameter)
            else:
                fixed.append(measured[parameter] if type(parameter) is Measure else parameter)
    route, place = None, ()
    if operation.place:
        route, kept, matrix = places.find(operation.place)
        place = (kept, *matrix)
    packer = colour.colour(formula, kinds, operation.clamp, channels if formula.mixes else 0, route)
    program.spans.append(packer(*place, channels, step.seed, results, *fixed) + tail)


def _measure(program: Program, measure: Measure, one: Pass) -> int:
    canvas, channels, _ = one.result
    statistic, count = measure.statistic, 1 if measure.of else channels
    tallies, results = program.reserve(count * colour.TALLY_BYTES), program.reserve(channels * 8)
    pooled, step = (1, 1) if measure.per_channel and not measure.of else (count, 0)
    pixels = canvas[0] * canvas[1] * (canvas[2] if len(canvas) == 3 else 1) * pooled
    program.before.append(colour.start_tally(statistic)(tallies, count))
    program.spans.append(colour.tally(statistic, measure.of, channels if measure.of else 0)(tallies, count))
    program.after.append(colour.finish_tally(statistic)(tallies, pooled, step, pixels, results, channels))
    return results


def _paint_tile(program: Program, operation: Paint, places: Places) -> None:
    route, kept, matrix = places.find(operation.place)
    edges, values = operation.edges, operation.values
    record = paint.paint_tile(route, operation.hole, edges is not None)(
        kept, *matrix, *operation.size, *edges or (), len(values)
    )
    program.spans.append(record + _seen(values, operation.encoding))


def _paint_stored(program: Program, operation: Paint, places: Places, destination: Surface) -> None:
    route, kept, matrix = places.find(operation.place)
    unit, planes = units(destination, destination)
    if unit not in UNITS:
        unit, planes = destination.layout.item, len(operation.values)
    record = paint.paint_stored(route, operation.hole, unit)(
        kept, *matrix, *operation.size, *destination.fields[:5], planes
    )
    program.spans.append(record + _stored(operation.values, operation.encoding))


@lru_cache(maxsize=1024)
def _seen(values: tuple[float, ...], encoding: Encoding) -> bytes:
    return doubles([(value - encoding.low) / encoding.span for value in values])


@lru_cache(maxsize=1024)
def _stored(values: tuple[float, ...], encoding: Encoding) -> bytes:
    raw = np.array(values, encoding.dtype).tobytes()
    return raw + bytes(-len(raw) % 8)
