"""The stages of a Coarse filter. A row is gathered once, for all the output rows that show it."""

from ....jit.llvm.values import I64, POINTER
from ....plan import Pass
from ....steps import Coarse, Matrix
from ....steps.filters import representative
from ....steps.matrix import origin
from ..memory.surface import Layout, Memory, Surface
from ..program import Program
from ..stage import Code, stage
from .lines import interleaved, line_surface


@stage
def _tabulate(code: Code) -> None:
    """Tabulate how many bytes along a row each column's value lies.

    The word before the table holds the address of the row that was last gathered, and is cleared here.
    """
    table = code.parameter(POINTER)
    width, count, stride = code.parameters(3)
    (table + -8).store(width.like(0))
    for column in code.range(0, width):
        (table + column * 8).store(representative(column, width, count) * stride)


@stage
def _gather(code: Code, layout: Layout) -> None:
    """Gather the source row that this output row shows into the line, unless it is there already.

    For y and z it declares the source's size, its number of blocks, and an `origin`.
    """
    source = Memory(code, layout)
    table, line = code.parameters(2, POINTER)
    width, planes = code.parameters(2)
    indices = []
    unit = layout.item * interleaved(layout)
    for output in (code.y, code.z):
        size, count, first, step = code.parameters(4)
        indices.append(representative(code.minimum(code.maximum(first + step * output, 0), size - 1), size, count))
    row = source.at(0, *indices) + (layout.item - unit) * (layout.arrangement == "backwards")
    code.finish_if((table + -8).load(POINTER) == row)
    (table + -8).store(row)
    for plane in code.range(0, planes):
        reads, writes = row + source.channel_stride * plane, line + width * unit * plane
        for start, lanes in code.runs(0, width, 4):
            for column in (start + lane for lane in range(lanes)):
                code.copy(writes + column * unit, reads + (table + column * 8).load(I64), unit)


def coarse_rows(
    program: Program, pass_: Pass, step: Coarse, source: Surface, aligned: tuple[Matrix, Matrix]
) -> Surface:
    """Add the stages of a Coarse filter, and return the surface in which every row is the gathered line."""
    width, *sizes = pass_.source.canvas
    channels = pass_.source.channels
    layout = source.layout
    group = interleaved(layout)
    table = program.reserve((width + 1) * 8) + 8
    line = program.reserve(width * channels * layout.item)
    axes: list[int] = []
    for size, count, scale, shift in zip(sizes, step.counts[1:], aligned[0][1:], aligned[1][1:]):
        axes += size, count, *origin(scale, shift)
    if len(sizes) == 1:
        axes += 1, 1, 0, 0
    program.before.append(_tabulate()(table, width, step.counts[0], source.place[1]))
    program.rows.append(_gather(layout)(*source.fields, table, line, width, channels // group, *axes))
    return line_surface(line, source, layout.type, width * layout.item)
