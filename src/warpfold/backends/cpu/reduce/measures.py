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

ACCUMULATOR_BYTES = 3 * LANES * 8
"""The size of an accumulator, which a statistic keeps for each channel while its pass runs.

It has three vectors of doubles: for the values, for their squares, and for the count of values that were skipped
because they are not finite.
"""
_SKIPPED = 2 * LANES * 8
_TURNS, _BYTE_TURNS = 16, 4
"""How many distant parts of a span take turns in counting, for floats and for bytes."""


def results_of(program: Program, measurement: Measurement) -> int:
    """Return the address at which the pass must leave a measurement's results. Counts are cleared first."""
    step, slot, form, _ = measurement
    if step.into is not None:
        return step.numbers[0]
    if isinstance(step.statistic, Statistic):
        return program.slot(slot)
    program.before.append(clear_cells()(program.accumulators + slot, cells_of(step.statistic, form.channels)))
    return program.accumulators + slot


@stage
def clear_cells(code: Code) -> None:
    """Zero the cells of a histogram or of bins. It clears whole vectors, for which each has room."""
    cells = code.parameter(POINTER)
    count = code.parameter()
    for offset in code.range(0, count * 8, LANES * 4):
        (cells + offset).store(code.constant(0, I32).spread(LANES))


def add_measure(program: Program, measurement: Measurement) -> None:
    """Add the stages of a measurement. Its result is a double for each channel, or the cells of a count."""
    measure, _, (canvas, channels, _), finite = measurement
    statistic = measure.statistic
    results = results_of(program, measurement)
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
    kind = statistic.kind
    accumulators = program.reserve(count * ACCUMULATOR_BYTES)
    pooled, step = (1, 1) if statistic.per_channel and not statistic.of else (count, 0)
    pixels = canvas[0] * canvas[1] * (canvas[2] if len(canvas) == 3 else 1) * pooled
    program.before.append(start_accumulators(kind)(accumulators, count))
    program.spans.append(accumulate(kind, statistic.of, mixed, not finite)(accumulators, count))
    program.after.append(finish_accumulators(kind)(accumulators, pooled, step, pixels, results, channels))


def _measured(code: Code, of: Formula | None, mixed: int, channel: Traced, index: Traced) -> Traced:
    """Return a vector of the values to measure: a channel of the tile, or the formula `of` its `mixed` channels."""
    if of:
        return of.function(code, [code.plane(c, index).load(F32, LANES) for c in range(mixed)])
    return code.plane(channel, index).load(F32, LANES)


@stage
def count_levels(code: Code, of: Formula | None, mixed: int, tiled: bool) -> None:
    """Count the tile's values into a histogram of 256 levels for each channel, or for each of a grid's cells."""
    counts = code.parameter(POINTER)
    channels = code.parameter()
    width, height, columns, rows = code.parameters(4)
    if tiled:
        counts += code.y * rows // height * columns * channels * (LEVELS * 8)
    bins = code.stack(PLANE)

    def add(histogram: Traced, index: Traced, amount: int) -> None:
        count = histogram + (bins + index * 4).load(I32).to(I64) * 8
        count.store(count.load(I64) + amount)

    for channel in code.range(0, channels):
        histogram = counts + channel * (LEVELS * 8)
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
            for lane in code.lanes_of(~counted & code.live_lanes(index)):
                add(histogram, index + lane, -1)
        # Neighbours often share a level, and each would wait for the other's store. So distant pixels take turns.
        part = code.count // _TURNS
        for index in code.range(0, part):
            for turn in range(_TURNS):
                add(histogram, index + part * turn, 1)
        for index in code.range(part * _TURNS, code.count):
            add(histogram, index, 1)


@stage
def count_bytes(code: Code, layout: Layout) -> None:
    """Count a span of stored bytes into a histogram for each channel, without the tile."""
    source = Memory(code, layout)
    counts = code.parameter(POINTER)
    start = source.at(code.x, code.y, code.z)
    part = code.count // _BYTE_TURNS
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
    """Count each pixel into the bin that its first channel names, and add its other channels to that bin's sums.

    Neighbours mostly share a bin, so whole vectors add up in registers until the bin changes.
    """
    rows = code.parameter(POINTER)
    size = code.parameter(F32)
    current = code.variable(0, F32)
    sums = [code.variable(0, F32, LANES) for _ in range(channels)]

    def add(place: Traced, values: list[Traced]) -> None:
        with code.when((place >= 0.0) & (place < size)):
            for column, value in enumerate(values):
                cell = rows + (place.to(I64) * channels + column) * 8
                cell.store(cell.load(F64) + value.to(F64))

    def flush() -> None:
        vectors = [running.value for running in sums]
        add(current.value, [total(vector[lane] for lane in range(LANES)) for vector in vectors])
        for running in sums:
            running.value = 0

    for index in code.vectors():
        places, *values = (code.plane(channel, index).load(F32, LANES) for channel in range(channels))
        with code.either((places == places[0]).all() & (index + LANES <= code.count)) as (alike, mixed):
            with alike:
                with code.when(places[0] != current.value):
                    flush()
                    current.value = places[0]
                for running, value in zip(sums, [1.0, *values]):
                    running.value = running.value + value
            with mixed:
                for at in code.range(index, code.minimum(index + LANES, code.count)):
                    place, *others = (code.plane(channel, at).load(F32) for channel in range(channels))
                    add(place, [place.like(1), *others])
    flush()


@stage
def raise_bins(code: Code, channels: int) -> None:
    """Like `sum_bins`, but each bin keeps the greatest of its pixels' values."""
    rows = code.parameter(POINTER)
    size = code.parameter(F32)
    for index in code.range(0, code.count):
        place, *values = (code.plane(channel, index).load(F32) for channel in range(channels))
        with code.when((place >= 0.0) & (place < size)):
            row = rows + place.to(I64) * (channels * 8)
            row.store(row.load(F64) + 1.0)
            for column, value in enumerate(values, 1):
                (row + column * 8).store(code.maximum(value.to(F64), (row + column * 8).load(F64)))


_NEUTRAL = {"mean": 0.0, "std": 0.0, "min": math.inf, "max": -math.inf}


def _combine(code: Code, statistic: str, new: Traced, old: Traced) -> Traced:
    if statistic == "min":
        return code.minimum(new, old)
    return code.maximum(new, old) if statistic == "max" else new + old


@stage
def start_accumulators(code: Code, statistic: str) -> None:
    accumulators = code.parameter(POINTER)
    channels = code.parameter()
    for channel in code.range(0, channels):
        for part, start in enumerate((_NEUTRAL[statistic], _NEUTRAL[statistic], 0.0)):
            (accumulators + channel * ACCUMULATOR_BYTES + part * LANES * 8).store(
                code.constant(start, F64).spread(LANES)
            )


def _gather(code: Code, statistic: str, partial: Sequence[Variable], values: Sequence[Traced]) -> None:
    """Combine the values into the first partial result, and their squares into the second, if there is one.

    They are combined among themselves first, which need not wait for any earlier vector.
    """
    for running, terms in zip(partial, (values, [value * value for value in values])):
        found = values[0].like(_NEUTRAL[statistic])  # so that an extreme passes over NaN
        for term in terms:
            found = _combine(code, statistic, term, found)
        running.value = _combine(code, statistic, found, running.value)


@stage
def accumulate(code: Code, statistic: str, of: Formula | None, mixed: int, skips: bool) -> None:
    """Add the span to each channel's accumulator. With `skips`, values that are NaN or infinite are left out."""
    accumulators = code.parameter(POINTER)
    channels = code.parameter()
    # Floats can sum one span. A variance is a difference of sums, so it takes doubles throughout.
    real, powers = (F64, 2) if statistic == "std" else (F32, 1)
    for channel in code.range(0, channels):
        partial = [code.variable(_NEUTRAL[statistic], real, LANES) for _ in range(powers)]
        skipped = code.variable(0, F32, LANES)
        for index, lanes in code.wide_vectors():
            values = [_measured(code, of, mixed, channel, index + at) for at in range(0, lanes, LANES)]
            if lanes == LANES:
                values = [code.where(code.live_lanes(index), values[0], _NEUTRAL[statistic])]
            if skips:
                finite = [abs(value) < math.inf for value in values]
                values = [code.where(is_finite, value, _NEUTRAL[statistic]) for is_finite, value in zip(finite, values)]
                skipped.value = skipped.value + total(code.where(is_finite, 0.0, 1.0) for is_finite in finite)
            _gather(code, statistic, partial, [value.to(real) for value in values])
        for power, running in enumerate(partial):
            kept = accumulators + channel * ACCUMULATOR_BYTES + power * LANES * 8
            kept.overwrite(_combine(code, statistic, running.value.to(F64), kept.load(F64, LANES)))
        if skips and statistic in ("mean", "std"):
            kept = accumulators + channel * ACCUMULATOR_BYTES + _SKIPPED
            kept.store(kept.load(F64, LANES) + skipped.value.to(F64))


@stage
def finish_accumulators(code: Code, statistic: str) -> None:
    """Write the statistic for each of `count` channels.

    With a `step` of 1 each channel has its own accumulator. With 0, each gets the statistic of all `pooled` ones.
    """
    accumulators = code.parameter(POINTER)
    pooled = code.parameter()
    step = code.parameter()
    pixels = code.parameter(F64)
    results = code.parameter(POINTER)
    count = code.parameter()
    for channel in code.range(0, count):
        running = [code.variable(_NEUTRAL[statistic], F64) for _ in range(2)]
        counted = code.variable(pixels)
        for member in code.range(channel * step, channel * step + pooled):
            for lane in code.range(0, LANES):
                counted.value = counted.value - (accumulators + member * ACCUMULATOR_BYTES + _SKIPPED + lane * 8).load(
                    F64
                )
                for power, variable in enumerate(running):
                    value = (accumulators + member * ACCUMULATOR_BYTES + lane * 8 + power * LANES * 8).load(F64)
                    variable.value = _combine(code, statistic, value, variable.value)
        result, squares = (variable.value for variable in running)
        if statistic in ("mean", "std"):
            result = result / counted.value
        if statistic == "std":
            result = code.sqrt(code.maximum(squares / counted.value - result * result, 0.0))
        (results + channel * 8).store(result)
