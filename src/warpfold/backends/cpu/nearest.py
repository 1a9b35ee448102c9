"""Stages that select the pixel under each position, without looking at its value."""

from ...steps.sampling import fold
from .machine import AVX2, LANES
from .positions import Positions, Route
from .separable import WINDOW, permute
from .stage import SPAN, Code, stage
from .traced import F32, F64, I8, I16, I32, I64, POINTER, Traced, total
from .transfer import Units

_WORDS = {1: I8, 2: I16, 4: I32}


@stage
def pick(code: Code, route: Route, border: str, unit: int | None, near: bool) -> None:
    """A `unit` of None takes the unit's size from the parameters. If the source is `near`, offsets have 32 bits."""
    positions = Positions(code, route)
    sizes = positions.sizes()
    source, destination, planes, size = Units(code), Units(code), code.parameter(), code.parameter()
    origin = code.parameter()  # 0 to write the span at the start of the destination's row, 1 to write it in place
    offsets, kind, width = code.stack(SPAN * 8), I32 if near else I64, 4 if near else 8

    def offset(index: Traced) -> Traced:
        return (offsets + index * width).load(kind).to(I64)

    for index in code.vectors():
        cells = [code.floor(fold(code, p, side, border)) for p, side in zip(positions.at(index), sizes)]
        (offsets + index * width).store(
            total(cell * stride.to(F64) for cell, stride in zip(cells, source.strides)).to(kind)
        )
    step, ahead = destination.strides[0], positions.ahead(source.strides)
    for plane in code.range(0, planes):
        reads, writes = source.at(plane), destination.at(plane, code.x * origin, code.y, code.z)
        for index, lanes in code.runs(0, code.count):
            for lane in range(0, lanes, 8):
                (reads + ahead + offset(index + lane)).prefetch()
            for lane in range(lanes):
                code.copy(writes + (index + lane) * step, reads + offset(index + lane), unit or size)


def _cell(code: Code, index: Traced, scale: Traced, shift: Traced, size: Traced) -> Traced:
    return code.floor(fold(code, (index + 0.5) * scale + shift, size, "replicate"))


@stage
def tabulate_columns(code: Code) -> None:
    """The source column of each output column. The table has room for a vector past its end."""
    length, axis, table = code.parameter(), code.parameters(3, F64), code.parameter(POINTER)
    for index in code.range(0, length, LANES):
        (table + index * 4).store(_cell(code, code.iota(F64) + index.to(F64), *axis).to(I32))


@stage
def pick_columns(code: Code, dims: int, unit: int) -> None:
    """`pick` along a source row, where both surfaces have their units side by side and the border doesn't repeat."""
    table, width = code.parameter(POINTER) + code.x * 4, code.parameter()
    cells = [_cell(code, index.to(F64), *code.parameters(3, F64)).to(I64) for index in (code.y, code.z)[: dims - 1]]
    source, destination, planes, origin = Units(code), Units(code), code.parameter(), code.parameter()

    def column(index: Traced) -> Traced:
        return (table + index * 4).load(I32).to(I64)

    for plane in code.range(0, planes):
        reads, writes = source.at(plane, code.x.like(0), *cells), destination.at(plane, code.x * origin, code.y, code.z)
        for index, lanes in code.runs(0, code.count):
            apart = code.count > 0
            if lanes > 1 and unit in _WORDS and AVX2:
                # Columns only rise or only fall, so the ends of a vector tell whether one window holds them all.
                first, last = column(index), column(index + (lanes - 1))
                start = code.minimum(code.minimum(first, last), width - WINDOW)
                apart = (start < 0) | (code.maximum(first, last) - start >= WINDOW)
                with code.when(~apart):
                    words = [(reads + (start + at) * unit).load(_WORDS[unit], LANES) for at in range(0, WINDOW, LANES)]
                    window = [part.to(I32, signed=False).view(F32) for part in words]
                    chosen = permute(window, (table + index * 4).load(I32, lanes) - start.to(I32))
                    (writes + index * unit).store(chosen.view(I32).to(_WORDS[unit]))
            with code.when(apart):
                for lane in range(lanes):
                    code.copy(writes + (index + lane) * unit, reads + column(index + lane) * unit, unit)
