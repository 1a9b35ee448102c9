"""Choosing the stages of a map that keeps the axes, whose taps are tabulated once for each axis."""

import math

from ....jit.llvm.target import AVX2, AVX512, LANES
from ....plan import Pass
from ....steps import Matrix
from ....steps.sampling import KERNELS
from ....steps.scalars import clamped, greater, lesser
from ..memory.surface import Surface, surface
from ..program import Program, round_up
from . import dot_product, separable
from .floats import Target
from .places import Places
from .uint8 import resize as byte_resize
from .uint8 import rows as byte_rows

Aligned = tuple[Matrix, Matrix]
"""The scales and the shifts of an axis-aligned matrix."""
_WIDEST_PERMUTED = 3
"""With AVX-512, dot products are faster than permutations only past this shrink."""


def add_byte_resize(
    program: Program,
    one: Pass,
    source: Surface,
    places: Places,
    fences: tuple[int, ...],
    target: Target,
    tail: list[float],
) -> None:
    (width, height), layout, packed = one.result.canvas, source.layout, target.arrangement == "packed"
    windowed = not one.counts.bends and byte_resize.fits_windows(layout, one.source.canvas[0], one.place[1][0])
    tables = []
    for axis, kind in enumerate([(layout, packed) if windowed else (None, False), (None, False)]):
        tables.append(program.reserve(byte_resize.Blocks(*kind).size(one.result.canvas[axis])))
        along, packer = (
            places.along(one.place, one.result.canvas, axis),
            byte_resize.tabulate_pairs(bool(one.counts.bends), one.border, *kind),
        )
        program.before.append(packer(*along, one.source.canvas[axis], source.place[1 + axis], tables[-1]))
    plane = round_up(width, LANES) * 4
    lines = [program.reserve(plane * one.source.channels) for _ in range(2)]
    packer = byte_resize.resize_bytes(layout, windowed, bool(fences), target.arrangement)
    program.spans.append(packer(*fences, *source.fields, *target.fields, *tables, height, *lines, plane, *tail))


def add_resize(program: Program, one: Pass, source: Surface, places: Places, scale: float, offset: float) -> None:
    name, canvas, channels = one.kernel or "", one.source.canvas, one.source.channels
    kernel = KERNELS[name]
    _, _, step, shift = places.along(one.place, one.result.canvas, 0)
    tables: list[int] = []
    for axis, length in enumerate(one.result.canvas):
        along, width = places.along(one.place, one.result.canvas, axis), one.widths[axis]
        taps = kernel.taps(width)
        table = program.reserve(separable.table_bytes(length, taps))
        packer = separable.tabulate(bool(one.counts.bends), name, one.border)
        program.before.append(packer(*along, canvas[axis], width, taps, table))
        tables += table, taps

    unrolled = None if one.widened else kernel.taps(1)
    start, stop = 0, canvas[0]
    if not one.counts.bends and one.border in ("constant", "replicate"):
        end = shift + step * one.result.canvas[0]
        left, right = lesser(shift, end), greater(shift, end)
        reach = kernel.reach(one.widths[0]) + 1
        start, stop = math.floor(clamped(left - reach, 0, stop - 1)), math.ceil(clamped(right + reach, 1, stop))
    stride = round_up(canvas[0] + separable.WINDOW + tables[1], 16) * 4
    line = program.reserve(stride * channels)
    (stored, item, arrangement, group), (table, taps), length = source.layout, tables[:2], one.result.canvas[0]
    # A run of taps may have spare ones, which weigh nothing unless they are NaN.
    by_dots = not AVX2 or (one.widened and (not AVX512 or one.widths[0] > _WIDEST_PERMUTED))
    by_dots = by_dots and one.source.encoding.integer and one.border != "wrap"
    # Four channels fill four lanes, so a shrink can sort them into planes afterwards, when there are fewer pixels.
    if packed := by_dots and one.widened and (arrangement, group) == ("packed", 4):
        address, _, y, z, _, _ = source.fields
        source = surface(address, one.source.encoding.dtype, item, y, z, 0, 1)
        start, stop = start * group, stop * group
    blended = *source.fields, line, stride, start, stop
    are_bytes = AVX2 and stored == "B" and arrangement in ("packed", "planar") and len(canvas) == 2
    words = False
    if are_bytes and one.widened and stop - start >= byte_rows.WIDTH and tables[3] <= byte_rows.MOST_TAPS:
        words = by_dots and not packed and taps <= byte_rows.MOST_TAPS and byte_rows.has_words(source.layout)
        scale /= byte_rows.WHOLE * (byte_rows.WORD_WHOLE if words else 1)
        height, (down, count) = one.result.canvas[1], tables[2:]
        listed = program.reserve(byte_rows.list_bytes(height, count))
        program.before.append(byte_rows.list_rows()(height, count, source.place[2], down, listed))
        program.rows.append(byte_rows.blend_byte_rows(source.layout, words)(*blended, listed, count))
    else:
        program.rows.append(separable.blend_rows(source.layout, len(canvas), unrolled)(*blended, *tables[2:]))
    if by_dots:
        table, packer = (
            program.reserve(dot_product.table_bytes(length, taps)),
            dot_product.dot_line(group, packed, words),
        )
        program.before.append(dot_product.regroup(words)(length, taps, stride * channels, tables[0], table, line))
    else:
        packer = separable.resample_line(group, unrolled)
    program.spans.append(packer(line, stride, channels, table, taps, scale, offset))
