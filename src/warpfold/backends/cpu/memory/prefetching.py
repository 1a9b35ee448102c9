"""Bringing the part of a source that a slanted pass will read into the cache, in the order of its memory.

A loader's pictures are not in the cache. Processors fetch rows ahead by themselves, but can't guess a slanted path.
"""

from ....jit.llvm.values import F64, I8, I64, POINTER, pack
from ....plan import Pass
from ....steps import Canvas, Matrix, clip
from ..program import Program
from ..stage import CACHE_LINE, Code, stage
from .surface import Surface

_MOST_BYTES = 1 << 20
"""A larger box would leave the second-level cache before it is read."""
_MOST_SHRINK = 16
"""The greatest ratio of the source's area to the result's. Beyond it, a pass skips most rows."""


def add_prefetch(program: Program, pass_: Pass, matrix: Matrix, canvas: Canvas, source: Surface) -> None:
    """Add `prefetch_box` before a picture's pass, if the source is packed or planar.

    `matrix` maps the result to the source's `canvas`. Any bends before it are assumed to move little.
    """
    if len(pass_.result.canvas) == 2 and source.layout.arrangement in ("packed", "planar"):
        planes = source.channels if source.layout.arrangement == "planar" else 1
        address, x, y, _, plane = source.place
        program.before.append(prefetch_box()(address, x, y, plane, planes, *matrix[:6], *pass_.result.canvas, *canvas))


@stage
def prefetch_box(code: Code) -> None:
    """Touch each cache line of the source's box that the result's corners enclose, unless that is too large."""
    address = code.parameter(POINTER)
    pixel, row, plane, planes = code.parameters(4)
    rows = [code.parameters(3, F64) for _ in range(2)]
    width, height = code.parameters(2, F64)
    canvas = code.parameters(2, F64)
    zero = width.like(0)
    box = []
    for (a, b, shift), side in zip(rows, canvas):
        ends = pack([a * width, b * height])
        low, high = (extreme(ends, zero) for extreme in (code.minimum, code.maximum))
        box.append([clip(code, terms[0] + terms[1] + shift, 0.0, side).to(I64) for terms in (low, high)])
    (left, right), (top, bottom) = box
    area = (right - left) * (bottom - top)
    code.finish_if((area * pixel * planes > _MOST_BYTES) | (area.to(F64) > width * height * _MOST_SHRINK))
    # These are loads, since a processor may drop so many prefetches. Their sum is stored so that LLVM keeps them.
    seen = code.variable(0, I8)
    for first in code.range(0, planes):
        for y in code.range(top, bottom):
            for offset in code.range(left * pixel, right * pixel, CACHE_LINE):
                seen.value = seen.value + (address + plane * first + row * y + offset).load(I8)
    code.tile.store(seen.value)
