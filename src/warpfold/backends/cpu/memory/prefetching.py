"""Bringing the part of a source that a slanted pass will read into the cache, in the order of its memory.

A loader's pictures are not in the cache. Processors fetch rows ahead by themselves, but can't guess a slanted path.
"""

from ....jit.llvm.values import F64, I8, I64, POINTER, pack
from ....plan import Pass
from ....steps import Canvas, Matrix, clip
from ..program import Program
from ..stage import Code, stage
from .surface import Surface

_MOST_BYTES = 1 << 20
"""More would leave the second-level cache before it is read."""
_MOST_SHRINK = 16
"""Of the area. Beyond it, a pass skips most rows."""
_LINE = 64


def add_prefetch(program: Program, one: Pass, matrix: Matrix, canvas: Canvas, source: Surface) -> None:
    """`matrix` is from the result to the source's `canvas`. Bends before it are taken to move little."""
    if len(one.result.canvas) == 2 and source.layout.arrangement in ("packed", "planar"):
        planes = source.channels if source.layout.arrangement == "planar" else 1
        address, x, y, _, plane = source.place
        program.before.append(prefetch_box()(address, x, y, plane, planes, *matrix[:6], *one.result.canvas, *canvas))


@stage
def prefetch_box(code: Code) -> None:
    address, (pixel, row, plane, planes) = code.parameter(POINTER), code.parameters(4)
    rows, (width, height), canvas = (
        [code.parameters(3, F64) for _ in range(2)],
        *(code.parameters(2, F64) for _ in "ab"),
    )
    zero, box = width.like(0), []
    for (a, b, shift), side in zip(rows, canvas):
        ends = pack([a * width, b * height])
        low, high = (own(ends, zero) for own in (code.minimum, code.maximum))
        box.append([clip(code, own[0] + own[1] + shift, 0.0, side).to(I64) for own in (low, high)])
    (left, right), (top, bottom) = box
    area = (right - left) * (bottom - top)
    code.finish_if((area * pixel * planes > _MOST_BYTES) | (area.to(F64) > width * height * _MOST_SHRINK))
    # It loads, since a processor may drop so many requests to prefetch. The sum is stored so that the loads stay.
    seen = code.variable(0, I8)
    for first in code.range(0, planes):
        for y in code.range(top, bottom):
            for offset in code.range(left * pixel, right * pixel, _LINE):
                seen.value = seen.value + (address + plane * first + row * y + offset).load(I8)
    code.tile.store(seen.value)
