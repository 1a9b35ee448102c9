"""Stages that run a formula on the tile, and that measure it."""

import math
from collections.abc import Iterator
from typing import Any

from ...steps import Formula, Statistic, clip
from .machine import LANES
from .positions import Positions, Route
from .stage import Code, stage
from .traced import F32, F64, I32, POINTER, Traced

TALLY_BYTES = 2 * LANES * 8
"""What a measure keeps for each channel while its pass runs: two vectors of doubles."""


@stage
def colour(code: Code, formula: Formula, kinds: tuple[type, ...], clamp: bool, mixed: int, route: Route | None) -> None:
    """`kinds` are the parameters' types, and `mixed` is the number of channels if the formula mixes them.

    A tuple's values go in the tail. For a Statistic the parameter is an address, with a double for each channel.
    """
    positions = Positions(code, route) if route else None
    channels, code.seed = code.parameter(), code.parameter().to(I32)
    results = code.parameter()
    fixed = iter([code.parameter(POINTER if kind is Statistic else F32) for kind in kinds if kind is not tuple])
    sources = [code.tail(channels) if kind is tuple else next(fixed) for kind in kinds]

    def parameter(source: Traced, channel: Traced | int) -> Traced:
        return (source + channel * 8).load(F64).to(F32) if source.kind == POINTER else source

    def vectors() -> Iterator[Traced]:
        for index in code.vectors():
            code.position = [p.to(F32) for p in positions.at(index)] if positions else ()
            yield index

    def finished(value: Any) -> Traced:
        return code.constant(clip(code, value) if clamp else value).spread(LANES)

    if not mixed:
        for channel in code.range(0, channels):
            code.channel = channel.to(I32)
            parameters = [parameter(source, channel) for source in sources]
            for index in vectors():
                plane = code.plane(channel, index)
                plane.store(finished(formula.function(code, plane.load(F32, LANES), *parameters)))
        return

    shared = [
        [parameter(source, c) for c in range(mixed)] if kind is tuple else parameter(source, 0)
        for kind, source in zip(kinds, sources)
    ]
    for index in vectors():
        result = formula.function(code, [code.plane(c, index).load(F32, LANES) for c in range(mixed)], *shared)
        if isinstance(result, list):
            for c, value in enumerate(result):
                code.plane(c, index).store(finished(value))
        else:
            result = finished(result)
            for channel in code.range(0, results):
                code.plane(channel, index).store(result)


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
            if of:
                value = of.function(code, [code.plane(c, index).load(F32, LANES) for c in range(mixed)])
            else:
                value = code.plane(channel, index).load(F32, LANES)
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
