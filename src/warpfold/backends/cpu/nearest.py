"""The stage that selects the pixel under each position, without looking at its value."""

from ...steps.sampling import fold
from .positions import Positions, Route
from .stage import SPAN, Code, stage
from .traced import F64, I64, total
from .transfer import Units


@stage
def pick(code: Code, route: Route, border: str, unit: int | None) -> None:
    """A `unit` of None takes the unit's size from the parameters."""
    positions = Positions(code, route)
    sizes = positions.sizes()
    source, destination, planes, size = Units(code), Units(code), code.parameter(), code.parameter()
    origin = code.parameter()  # 0 to write the span at the start of the destination's row, 1 to write it in place
    offsets = code.stack(SPAN * 8)
    for index in code.vectors():
        cells = [code.floor(fold(code, p, side, border)) for p, side in zip(positions.at(index), sizes)]
        (offsets + index * 8).store(total(cell * stride.to(F64) for cell, stride in zip(cells, source.strides)).to(I64))
    step, ahead = destination.strides[0], positions.ahead(source.strides)
    for plane in code.range(0, planes):
        reads, writes = source.at(plane), destination.at(plane, code.x * origin, code.y, code.z)
        for index, lanes in code.runs(0, code.count):
            for lane in range(0, lanes, 8):
                (reads + ahead + (offsets + (index + lane) * 8).load(I64)).prefetch()
            for lane in range(lanes):
                code.copy(
                    writes + (index + lane) * step, reads + (offsets + (index + lane) * 8).load(I64), unit or size
                )
