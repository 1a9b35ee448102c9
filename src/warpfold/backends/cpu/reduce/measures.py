"""Stages that measure the tile, and their place in a program."""

import math
from collections.abc import Sequence

from ....jit.llvm.builder import Variable
from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I8, I32, I64, POINTER, Traced, total
from ....plan import Measurement
from ....steps import Bins, Formula, Histogram, Statistic
from ....steps.parameters import LEVELS, cells_of
from ..memory.surface import Layout, Memory
from ..program import Program
from ..stage import PLANE, Code, stage
from .neighbour_bins import sum_rings

TALLY_BYTES = 3 * LANES * 8
"""What a measure keeps for each channel while its pass runs: a vector of doubles for the values, one for their squares,
and one that counts the values that were skipped because they are not finite."""
_SKIPPED = 2 * LANES * 8
_TURNS, _BYTE_TURNS = 16, 4


def results_of(program: Program, measurement: Measurement) -> int:
    """The address at which its pass must leave them."""
    step, slot, form, _ = measurement
    if step.into is not None:
        return step.numbers[0]
    if isinstance(step.statistic, Statistic):
        return program.slot(slot)
    program.before.append(clear_cells()(program.tallies + slot, cells_of(step.statistic, form.channels)))
    return program.tallies + slot


@stage
def clear_cells(code: Code) -> None:
    """It clears whole vectors, for which each tally has room."""
    cells, count = code.parameter(POINTER), code.parameter()
    for offset in code.range(0, count * 8, LANES * 4):
        (cells + offset).store(code.constant(0, I32).spread(LANES))


def add_measure(program: Program, measurement: Measurement) -> None:
    """The result is a double for each channel, or a histogram's counts."""
    measure, _, (canvas, channels, _), finite = measurement
    statistic, results = measure.statistic, results_of(program, measurement)
    if isinstance(statistic, Bins) and measure.around:
        address, strides, _ = measure.around.view
        neighbours = address, *(0, *strides)[-4:-2], *(*canvas, 1)[:3], measure.reach
        program.spans.append(sum_rings(channels)(results, statistic.size, *neighbours))
        return
    if isinstance(statistic, Bins):
        program.spans.append((sum_bins if statistic.kind == "sum" else raise_bins)(channels)(results, statistic.size))
        return
    count, mixed = (1, channels) if statistic.of else (channels, 0)
    if isinstance(statistic, Histogram):
        packer = count_levels(statistic.of, mixed, statistic.tiles != (1, 1))
        program.spans.append(packer(results, count, *canvas[:2], *statistic.tiles))
        return
    kind, tallies = statistic.kind, program.reserve(count * TALLY_BYTES)
    pooled, step = (1, 1) if statistic.per_channel and not statistic.of else (count, 0)
    pixels = canvas[0] * canvas[1] * (canvas[2] if len(canvas) == 3 else 1) * pooled
    program.before.append(start_tally(kind)(tallies, count))
    program.spans.append(tally(kind, statistic.of, mixed, not finite)(tallies, count))
    program.after.append(finish_tally(kind)(tallies, pooled, step, pixels, results, channels))


def _measured(code: Code, of: Formula | None, mixed: int, channel: Traced, index: Traced) -> Traced:
    if of:
        return of.function(code, [code.plane(c, index).load(F32, LANES) for c in range(mixed)])
    return code.plane(channel, index).load(F32, LANES)


@stage
def count_levels(code: Code, of: Formula | None, mixed: int, tiled: bool) -> None:
    counts, channels = code.parameter(POINTER), code.parameter()
    width, height, columns, rows = code.parameters(4)
    if tiled:
        counts += code.y * rows // height * columns * channels * (LEVELS * 8)
    bins = code.stack(PLANE)

    def add(own: Traced, index: Traced, amount: int) -> None:
        count = own + (bins + index * 4).load(I32).to(I64) * 8
        count.store(count.load(I64) + amount)

    for channel in code.range(0, channels):
        own = counts + channel * (LEVELS * 8)
        for index in code.vectors():
            level = _measured(code, of, mixed, channel, index) * (LEVELS - 1.0) + 0.5
            counted = (level >= 0.0) & (level < LEVELS)
            found = code.where(counted, level, 0.0).to(I32)
            if tiled:
                x = code.iota(F64) + (code.x + index).to(F64)
                column = (x * columns.to(F64) + 0.5) * (1.0 / width.to(F64))
                found += column.to(I32) * (channels * LEVELS).to(I32)
            (bins + index * 4).store(found)
            # Values out of range are rare: they count as black below, and are taken off here.
            for lane in code.lanes_of(~counted & (code.iota(I32) < (code.count - index).to(I32))):
                add(own, index + lane, -1)
        # Neighbours often share a level, and each would wait for the other's store. So distant pixels take turns.
        part = code.count // _TURNS
        for index in code.range(0, part):
            for turn in range(_TURNS):
                add(own, index + part * turn, 1)
        for index in code.range(part * _TURNS, code.count):
            add(own, index, 1)


@stage
def count_bytes(code: Code, layout: Layout) -> None:
    source, counts = Memory(code, layout), code.parameter(POINTER)
    start, part = source.at(code.x, code.y, code.z), code.count // _BYTE_TURNS
    step = 1 if layout.arrangement == "packed" else source.channel_stride

    def add(pixel: Traced, first: Traced | int) -> None:
        for channel in (first + c for c in range(layout.group)):
            level = (start + pixel * source.strides[0] + step * channel).load(I8).to(I64, signed=False)
            count = counts + (level + channel * LEVELS) * 8
            count.store(count.load(I64) + 1)

    for first in source.groups():
        for index in code.range(0, part):
            for turn in range(_BYTE_TURNS):
                add(index + part * turn, first)
        for index in code.range(part * _BYTE_TURNS, code.count):
            add(index, first)


@stage
def sum_bins(code: Code, channels: int) -> None:
    """Neighbours mostly share a bin, so whole vectors add up in registers until that changes."""
    rows, size = code.parameter(POINTER), code.parameter(F32)
    current, sums = code.variable(0, F32), [code.variable(0, F32, LANES) for _ in range(channels)]

    def add(place: Traced, values: list[Traced]) -> None:
        with code.when((place >= 0.0) & (place < size)):
            for column, value in enumerate(values):
                cell = rows + (place.to(I64) * channels + column) * 8
                cell.store(cell.load(F64) + value.to(F64))

    def flush() -> None:
        vectors = [own.value for own in sums]
        add(current.value, [total(vector[lane] for lane in range(LANES)) for vector in vectors])
        for own in sums:
            own.value = 0

    for index in code.vectors():
        places, *values = (code.plane(channel, index).load(F32, LANES) for channel in range(channels))
        with code.either((places == places[0]).all() & (index + LANES <= code.count)) as (alike, mixed):
            with alike:
                with code.when(places[0] != current.value):
                    flush()
                    current.value = places[0]
                for own, value in zip(sums, [1.0, *values]):
                    own.value = own.value + value
            with mixed:
                for at in code.range(index, code.minimum(index + LANES, code.count)):
                    place, *others = (code.plane(channel, at).load(F32) for channel in range(channels))
                    add(place, [place.like(1), *others])
    flush()


@stage
def raise_bins(code: Code, channels: int) -> None:
    """Each bin counts its pixels, and keeps their greatest values."""
    rows, size = code.parameter(POINTER), code.parameter(F32)
    for index in code.range(0, code.count):
        place, *values = (code.plane(channel, index).load(F32) for channel in range(channels))
        with code.when((place >= 0.0) & (place < size)):
            row = rows + place.to(I64) * (channels * 8)
            row.store(row.load(F64) + 1.0)
            for column, value in enumerate(values, 1):
                (row + column * 8).store(code.maximum(value.to(F64), (row + column * 8).load(F64)))


_NEUTRAL = {"mean": 0.0, "std": 0.0, "min": math.inf, "max": -math.inf}


def _combine(code: Code, statistic: str, new: Traced, old: Traced) -> Traced:
    return code.minimum(new, old) if statistic == "min" else code.maximum(new, old) if statistic == "max" else new + old


@stage
def start_tally(code: Code, statistic: str) -> None:
    tallies, channels = code.parameter(POINTER), code.parameter()
    for channel in code.range(0, channels):
        for part, start in enumerate((_NEUTRAL[statistic], _NEUTRAL[statistic], 0.0)):
            (tallies + channel * TALLY_BYTES + part * LANES * 8).store(code.constant(start, F64).spread(LANES))


def _gather(code: Code, statistic: str, partial: Sequence[Variable], values: Sequence[Traced]) -> None:
    """Into the results for each power. They are combined among themselves first, which waits for no earlier one."""
    for running, terms in zip(partial, (values, [value * value for value in values])):
        found = values[0].like(_NEUTRAL[statistic])  # so that an extreme passes over NaN
        for term in terms:
            found = _combine(code, statistic, term, found)
        running.value = _combine(code, statistic, found, running.value)


@stage
def tally(code: Code, statistic: str, of: Formula | None, mixed: int, skips: bool) -> None:
    """With `skips`, the values may be NaN or infinite."""
    tallies, channels = code.parameter(POINTER), code.parameter()
    # Floats can sum one span. A variance is a difference of sums, so it takes doubles throughout.
    real, powers = (F64, 2) if statistic == "std" else (F32, 1)
    for channel in code.range(0, channels):
        partial = [code.variable(_NEUTRAL[statistic], real, LANES) for _ in range(powers)]
        skipped = code.variable(0, F32, LANES)
        for index, lanes in code.wide_vectors():
            values = [_measured(code, of, mixed, channel, index + at) for at in range(0, lanes, LANES)]
            if lanes == LANES:
                values = [code.where(code.iota(I32) < (code.count - index).to(I32), values[0], _NEUTRAL[statistic])]
            if skips:
                finite = [abs(value) < math.inf for value in values]
                values = [code.where(own, value, _NEUTRAL[statistic]) for own, value in zip(finite, values)]
                skipped.value = skipped.value + total(code.where(own, 0.0, 1.0) for own in finite)
            _gather(code, statistic, partial, [value.to(real) for value in values])
        for power, running in enumerate(partial):
            kept = tallies + channel * TALLY_BYTES + power * LANES * 8
            kept.overwrite(_combine(code, statistic, running.value.to(F64), kept.load(F64, LANES)))
        if skips and statistic in ("mean", "std"):
            kept = tallies + channel * TALLY_BYTES + _SKIPPED
            kept.store(kept.load(F64, LANES) + skipped.value.to(F64))


@stage
def finish_tally(code: Code, statistic: str) -> None:
    """Write the statistic for each of `count` channels. With a `step` of 0 each gets that of all `pooled` tallies."""
    tallies, pooled, step, pixels = code.parameter(POINTER), code.parameter(), code.parameter(), code.parameter(F64)
    results, count = code.parameter(POINTER), code.parameter()
    for channel in code.range(0, count):
        running = [code.variable(_NEUTRAL[statistic], F64) for _ in range(2)]
        counted = code.variable(pixels)
        for member in code.range(channel * step, channel * step + pooled):
            for lane in code.range(0, LANES):
                counted.value = counted.value - (tallies + member * TALLY_BYTES + _SKIPPED + lane * 8).load(F64)
                for power, variable in enumerate(running):
                    value = (tallies + member * TALLY_BYTES + lane * 8 + power * LANES * 8).load(F64)
                    variable.value = _combine(code, statistic, value, variable.value)
        result, squares = (variable.value for variable in running)
        if statistic in ("mean", "std"):
            result = result / counted.value
        if statistic == "std":
            result = code.sqrt(code.maximum(squares / counted.value - result * result, 0.0))
        (results + channel * 8).store(result)
