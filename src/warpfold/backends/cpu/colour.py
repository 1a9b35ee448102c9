"""The stage that runs a formula on the tile."""

from collections.abc import Iterator
from typing import Any

from ...steps import Formula, clip
from .machine import LANES
from .parameters import Kinds, Parameters
from .positions import Positions, Route
from .stage import Code, stage
from .traced import F32, I32, Traced


@stage
def colour(
    code: Code, formula: Formula, kinds: Kinds, clamp: bool, mixed: int, produced: int, route: Route | None
) -> None:
    """If the formula mixes channels, `mixed` is how many it gets and `produced` how many it gives."""
    positions = Positions(code, route) if route else None
    channels, code.seed = code.parameter(), code.parameter().to(I32)
    parameters = Parameters(code, kinds, channels)

    def vectors() -> Iterator[Traced]:
        for index in code.vectors():
            code.position = [p.to(F32) for p in positions.at(index)] if positions else ()
            yield index

    def finished(value: Any) -> Traced:
        return code.constant(clip(code, value) if clamp else value).spread(LANES)

    if not mixed:
        for channel in code.range(0, channels):
            code.channel, values = channel.to(I32), parameters.of_channel(channel)
            for index in vectors():
                plane = code.plane(channel, index)
                plane.store(finished(formula.function(code, plane.load(F32, LANES), *parameters.at(values, index))))
        return

    values = parameters.of_channel(0)
    for index in vectors():
        pixel = [code.plane(c, index).load(F32, LANES) for c in range(mixed)]
        result = formula.function(code, pixel, *parameters.at(values, index))
        if isinstance(result, list):
            if len(result) != produced:
                raise ValueError(f"{formula.function.__name__} returns {len(result)} channels, not {produced}")
            for c, value in enumerate(result):
                code.plane(c, index).store(finished(value))
        else:
            result = finished(result)
            for channel in code.range(0, produced):
                code.plane(channel, index).store(result)
