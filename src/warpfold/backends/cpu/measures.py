"""Stages that measure the tile, and their place in a program."""

import math

from ...plan import Pass
from ...steps import Formula, Histogram, Measure
from ...steps.parameters import LEVELS
from .machine import LANES
from .program import Program
from .stage import PLANE, Code, stage
from .traced import F32, F64, I32, I64, POINTER, Traced

TALLY_BYTES = 2 * LANES * 8
"""What a measure keeps for each channel while its pass runs: two vectors of doubles."""


def add_measure(program: Program, measure: Measure, one: Pass) -> int:
    """Return where the result will be: a double for each channel, or a histogram's counts."""
    canvas, channels, _ = one.result
    statistic = measure.statistic
    count, mixed = (1, channels) if statistic.of else (channels, 0)
    results = measure.numbers[0] if measure.numbers else program.reserve(channels * 8)
    if isinstance(statistic, Histogram):
        program.spans.append(count_levels(statistic.of, mixed)(results, count, *canvas[:2], *statistic.tiles))
        return results
    kind, tallies = statistic.kind, program.reserve(count * TALLY_BYTES)
    pooled, step = (1, 1) if statistic.per_channel and not statistic.of else (count, 0)
    pixels = canvas[0] * canvas[1] * (canvas[2] if len(canvas) == 3 else 1) * pooled
    program.before.append(start_tally(kind)(tallies, count))
    program.spans.append(tally(kind, statistic.of, mixed)(tallies, count))
    program.after.append(finish_tally(kind)(tallies, pooled, step, pixels, results, channels))
    return results


def _measured(code: Code, of: Formula | None, mixed: int, channel: Traced, index: Traced) -> Traced:
    if of:
        return of.function(code, [code.plane(c, index).load(F32, LANES) for c in range(mixed)])
    return code.plane(channel, index).load(F32, LANES)


@stage
def count_levels(code: Code, of: Formula | None, mixed: int) -> None:
    counts, channels = code.parameter(POINTER), code.parameter()
    width, height, columns, rows = code.parameters(4)
    # Each lane's bin and what it adds: 0 for a value that is not counted.
    bins, ones = code.stack(PLANE), code.stack(PLANE)
    for channel in code.range(0, channels):
        for index in code.vectors():
            level = _measured(code, of, mixed, channel, index) * (LEVELS - 1.0) + 0.5
            counted = (level >= 0.0) & (level < LEVELS)
            (bins + index * 4).store(code.where(counted, level, 0.0).to(I32) * 8)
            (ones + index * 4).store(counted.to(I32, signed=False))
        start = code.variable(0)
        with code.loop(lambda: start.value < code.count):  # noqa: B023
            column = (code.x + start.value) * columns // width
            stop = code.minimum(((column + 1) * width + columns - 1) // columns - code.x, code.count)
            own = counts + ((code.y * rows // height * columns + column) * channels + channel) * (LEVELS * 8)
            for index in code.range(start.value, stop):
                count = own + (bins + index * 4).load(I32).to(I64)
                count.store(count.load(I64) + (ones + index * 4).load(I32).to(I64))
            start.value = stop


_NEUTRAL = {"mean": 0.0, "std": 0.0, "min": math.inf, "max": -math.inf}


def _combine(code: Code, statistic: str, new: Traced, old: Traced) -> Traced:
    return code.minimum(new, old) if statistic == "min" else code.maximum(new, old) if statistic == "max" else new + old


@stage
def start_tally(code: Code, statistic: str) -> None:
    tallies, channels = code.parameter(POINTER), code.parameter()
    for index in code.range(0, channels * 2):
        (tallies + index * (LANES * 8)).store(code.constant(_NEUTRAL[statistic], F64).spread(LANES))


@stage
def tally(code: Code, statistic: str, of: Formula | None, mixed: int) -> None:
    tallies, channels = code.parameter(POINTER), code.parameter()
    # Floats can sum one span. A variance is a difference of sums, so it takes doubles throughout.
    real, powers = (F64, 2) if statistic == "std" else (F32, 1)
    for channel in code.range(0, channels):
        partial = [code.variable(_NEUTRAL[statistic], real, LANES) for _ in range(powers)]
        for index in code.vectors():
            value = _measured(code, of, mixed, channel, index)
            value = code.where(code.iota(I32) < (code.count - index).to(I32), value, _NEUTRAL[statistic]).to(real)
            for running, term in zip(partial, (value, value * value)):
                running.value = _combine(code, statistic, term, running.value)
        for power, running in enumerate(partial):
            kept = tallies + channel * TALLY_BYTES + power * LANES * 8
            kept.store(_combine(code, statistic, running.value.to(F64), kept.load(F64, LANES)))


@stage
def finish_tally(code: Code, statistic: str) -> None:
    """Write the statistic for each of `count` channels. With a `step` of 0 each gets that of all `pooled` tallies."""
    tallies, pooled, step, pixels = code.parameter(POINTER), code.parameter(), code.parameter(), code.parameter(F64)
    results, count = code.parameter(POINTER), code.parameter()
    for channel in code.range(0, count):
        running = [code.variable(_NEUTRAL[statistic], F64) for _ in range(2)]
        for member in code.range(channel * step, channel * step + pooled):
            for lane in code.range(0, LANES):
                for power, variable in enumerate(running):
                    value = (tallies + member * TALLY_BYTES + lane * 8 + power * LANES * 8).load(F64)
                    variable.value = _combine(code, statistic, value, variable.value)
        result, squares = (variable.value for variable in running)
        if statistic in ("mean", "std"):
            result = result / pixels
        if statistic == "std":
            result = code.sqrt(code.maximum(squares / pixels - result * result, 0.0))
        (results + channel * 8).store(result)
