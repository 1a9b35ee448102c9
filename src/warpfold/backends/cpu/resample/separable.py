"""Stages for resizing, which splits by axis.

Tables of taps are made once for each pass. For each output row, the source rows are then blended into a *line* of
planar floats, and the line is resampled along x.
"""

from collections.abc import Iterator

from ....jit.llvm.target import AVX2, AVX512, LANES
from ....jit.llvm.values import F32, F64, I32, I64, POINTER, Traced, pack
from ....steps.sampling import fold
from ..memory.surface import Layout, Memory
from ..stage import Code, stage
from .positions import ROWS_AHEAD
from .taps import TAP_BYTES, Axis, tap_indices, tap_weights

WINDOW = 32 if AVX512 else 8
"""How many neighbouring floats one permutation can choose from."""
MOST_WINDOWS = 8
"""Taps that lie further apart are fetched one by one."""


def table_bytes(length: int, taps: int) -> int:
    """Return the size of a table of taps.

    It has a block for each vector of output indices: their least and greatest source index, and then their taps.
    """
    return (length + LANES - 1) // LANES * (taps + 1) * TAP_BYTES


def block_of(table: Traced, taps: Traced, index: Traced) -> Traced:
    return table + (index >> LANES.bit_length() - 1) * (taps + 1) * TAP_BYTES


class Along:
    """Positions along one axis. Declares its length, the address of a bend's positions or 0, a scale and a shift."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.length = code.parameter()
        self._kept = code.parameter(POINTER)
        self._scale, self._shift = code.parameters(2, F64)

    def vectors(self, bent: bool) -> Iterator[tuple[Traced, Traced]]:
        code = self.code
        for index in code.range(0, self.length, LANES):
            if bent:
                position = (self._kept + index * 8).load(F64, LANES)
            else:
                position = code.minimum(code.iota(F64) + index.to(F64), (self.length - 1).to(F64)) + 0.5
            yield index, position * self._scale + self._shift


@stage
def bend_axis(code: Code, bent: bool, border: str) -> None:
    """Fold the positions along one axis into a canvas whose border repeats its content, and keep them."""
    along = Along(code)
    size = code.parameter(F64)
    kept = code.parameter(POINTER)
    for index, position in along.vectors(bent):
        (kept + index * 8).store(fold(code, position, size, border))


@stage
def tabulate(code: Code, bent: bool, kernel: str, border: str) -> None:
    """Write the table of taps for one axis."""
    along = Along(code)
    axis = Axis(code)
    table = code.parameter(POINTER)
    for index, position in along.vectors(bent):
        block = block_of(table, axis.count, index)
        axis.write_taps(block + TAP_BYTES, position, kernel, border)
        least, greatest = code.variable(2**31 - 1, I32, LANES), code.variable(0, I32, LANES)
        for tap in code.range(0, axis.count):
            indices = tap_indices(block + TAP_BYTES, tap).load(I32, LANES)
            least.value, greatest.value = code.minimum(least.value, indices), code.maximum(greatest.value, indices)
        block.store(least.value.call(f"llvm.vector.reduce.smin.v{LANES}i32", I32))
        (block + 4).store(greatest.value.call(f"llvm.vector.reduce.smax.v{LANES}i32", I32))


@stage
def blend_rows(code: Code, layout: Layout, dims: int, unrolled: int | None) -> None:
    """Fill columns [start, stop) of the line, in the source's stored units."""
    source = Memory(code, layout)
    line = code.parameter(POINTER)
    line_stride, start, stop = code.parameters(3)
    tables = [(code.parameter(POINTER), code.parameter()) for _ in range(dims - 1)]
    taps = [
        (block_of(table, count, index) + TAP_BYTES + (index & LANES - 1) * 4, count)
        for (table, count), index in zip(tables, (code.y, code.z))
    ]

    def tap_of(axis: int, tap: Traced | int) -> tuple[Traced, Traced]:
        row_taps = taps[axis - 1][0]
        return tap_weights(row_taps, tap).load(F32), tap_indices(row_taps, tap).load(I32).to(I64) * source.strides[axis]

    # Read here, unrolled taps stay in registers: LLVM can't tell that the line doesn't overwrite them.
    held = [tap_of(1, tap) for tap in range(unrolled or 0)]

    def rows(axis: int, weight: Traced, pixel: Traced) -> Iterator[tuple[Traced, Traced]]:
        if not axis:
            yield weight, pixel
            return
        looped = (tap_of(axis, tap) for tap in code.range(0, taps[axis - 1][1]))
        for share, distance in held if held and axis == 1 else looped:
            yield from rows(axis - 1, weight * share, pixel + distance)

    # Two taps are cheapest sorted as they are read. Many need several sums in flight to hide their latency.
    read, sort = (source.read, list) if unrolled == 2 else (source.read_unsorted, source.sort)
    for first in source.groups():
        for column, width in code.runs(start, stop, LANES if unrolled else 2 * LANES):
            lanes = min(width, LANES)
            sums = {at: [code.variable(0, F32, lanes) for _ in range(layout.group)] for at in range(0, width, lanes)}
            for weight, pixel in rows(dims - 1, code.constant(1), source.at(column)):
                if unrolled:
                    (pixel + source.strides[1] * ROWS_AHEAD).prefetch()
                for at, parts in sums.items():
                    for running, value in zip(parts, read(pixel + source.strides[0] * at, first, lanes)):
                        running.value = running.value + value * weight
            for at, parts in sums.items():
                for c, value in enumerate(sort([running.value for running in parts])):
                    (line + line_stride * (first + c) + (column + at) * 4).store(value)


def permute(window: list[Traced], indices: Traced) -> Traced:
    """Return the window's floats at these indices, modulo its length."""
    name = "llvm.x86.avx512.vpermi2var.ps.512" if AVX512 else "llvm.x86.avx2.permps"
    return window[0].call(name, window[0].raw.type, indices, *window[1:])


@stage
def resample_line(code: Code, group: int, unrolled: int | None) -> None:
    """Resample the line along x into the tile. The line needs room for a window past its end."""
    line = code.parameter(POINTER)
    line_stride = code.parameter()
    channels = code.parameter()
    table = code.parameter(POINTER)
    count = code.parameter()
    scale, offset = code.parameters(2, F32)

    def taps(block: Traced) -> Iterator[tuple[Traced, Traced]]:
        for tap in code.times(unrolled or count):
            yield tap_indices(block, tap + 1), tap_weights(block, tap + 1).load(F32, LANES)

    def windows(least: Traced, greatest: Traced) -> Iterator[tuple[Traced, bool]]:
        yield least, True
        for start in code.range(least + WINDOW, greatest + 1, WINDOW):
            yield start, False

    for first in [0] if group > 1 else code.range(0, channels):
        planes = [line + line_stride * (first + c) for c in range(group)]
        for index in code.vectors():
            block = block_of(table, count, code.x + index)
            least, greatest = block.load(I32).to(I64), (block + 4).load(I32).to(I64)
            sums = [code.variable(0, F32, LANES) for _ in planes]
            with code.either((greatest - least < WINDOW * MOST_WINDOWS) & AVX2) as (near, apart):
                with near:
                    for start, is_first in windows(least, greatest) if AVX2 else ():
                        floats = [
                            [(plane + start * 4 + at * 4).load(F32, LANES) for at in range(0, WINDOW, LANES)]
                            for plane in planes
                        ]
                        for indices, weight in taps(block):
                            within = indices.load(I32, LANES) - start.to(I32)
                            held = within < WINDOW if is_first else (within & -WINDOW) == 0
                            for running, window in zip(sums, floats):
                                added = running.value + permute(window, within) * weight
                                running.value = code.where(held, added, running.value)
                with apart:
                    for indices, weight in taps(block):
                        columns = [(indices + lane * 4).load(I32).to(I64) * 4 for lane in range(LANES)]
                        for running, plane in zip(sums, planes):
                            running.value = running.value + pack([(plane + c).load(F32) for c in columns]) * weight
            for c, running in enumerate(sums):
                code.plane(first + c, index).store(running.value * scale + offset)
