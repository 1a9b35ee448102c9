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
from .floats import FloatOutput
from .places import Places
from .uint8 import resize as byte_resize
from .uint8 import rows as byte_rows

Aligned = tuple[Matrix, Matrix]
"""The scales and the shifts of an axis-aligned matrix."""
_WIDEST_PERMUTED = 3
"""With AVX-512, dot products are faster than permutations only past this shrink."""


def add_byte_resize(
    program: Program,
    pass_: Pass,
    source: Surface,
    places: Places,
    coverage: tuple[int, ...],
    target: FloatOutput,
    tail: list[float],
) -> None:
    """Add the stages of `uint8.resize`. `tail` is the result of `pairs.scaling`."""
    width, height = pass_.result.canvas
    layout = source.layout
    packed = target.arrangement == "packed"
    windowed = not pass_.counts.bends and byte_resize.fits_windows(layout, pass_.source.canvas[0], pass_.place[1][0])
    tables = []
    for axis, kind in enumerate([(layout, packed) if windowed else (None, False), (None, False)]):
        tables.append(program.reserve(byte_resize.TableLayout(*kind).size(pass_.result.canvas[axis])))
        along = places.along(pass_.place, pass_.result.canvas, axis)
        packer = byte_resize.tabulate_pairs(bool(pass_.counts.bends), pass_.border, *kind)
        program.before.append(packer(*along, pass_.source.canvas[axis], source.place[1 + axis], tables[-1]))
    plane = round_up(width, LANES) * 4
    lines = [program.reserve(plane * pass_.source.channels) for _ in range(2)]
    packer = byte_resize.resize_bytes(layout, windowed, bool(coverage), target.arrangement)
    program.spans.append(packer(*coverage, *source.fields, *target.fields, *tables, height, *lines, plane, *tail))


def add_resize(program: Program, pass_: Pass, source: Surface, places: Places, scale: float, offset: float) -> None:
    """Add the stages that blend source rows into a line, and resample that line into the tile.

    The tile gets `stored * scale + offset`.
    """
    name = pass_.kernel or ""
    canvas = pass_.source.canvas
    channels = pass_.source.channels
    kernel = KERNELS[name]
    _, _, step, shift = places.along(pass_.place, pass_.result.canvas, 0)
    tables: list[int] = []
    for axis, length in enumerate(pass_.result.canvas):
        along = places.along(pass_.place, pass_.result.canvas, axis)
        width = pass_.widths[axis]
        taps = kernel.taps(width)
        table = program.reserve(separable.table_bytes(length, taps))
        packer = separable.tabulate(bool(pass_.counts.bends), name, pass_.border)
        program.before.append(packer(*along, canvas[axis], width, taps, table))
        tables += table, taps

    unrolled = None if pass_.widened else kernel.taps(1)
    start, stop = 0, canvas[0]
    if not pass_.counts.bends and pass_.border in ("constant", "replicate"):
        end = shift + step * pass_.result.canvas[0]
        left, right = lesser(shift, end), greater(shift, end)
        reach = kernel.reach(pass_.widths[0]) + 1
        start, stop = math.floor(clamped(left - reach, 0, stop - 1)), math.ceil(clamped(right + reach, 1, stop))
    table, taps, row_table, row_taps, *_ = tables
    stride = round_up(canvas[0] + separable.WINDOW + taps, 16) * 4
    line = program.reserve(stride * channels)
    stored, item, arrangement, group = source.layout
    length = pass_.result.canvas[0]
    # A run of taps may have spare ones, which weigh nothing unless they are NaN.
    by_dot_products = not AVX2 or (pass_.widened and (not AVX512 or pass_.widths[0] > _WIDEST_PERMUTED))
    by_dot_products = by_dot_products and pass_.source.encoding.integer and pass_.border != "wrap"
    # Four channels fill four lanes, so a shrink can sort them into planes afterwards, when there are fewer pixels.
    if packed := by_dot_products and pass_.widened and (arrangement, group) == ("packed", 4):
        address, _, y, z, _, _ = source.fields
        source = surface(address, pass_.source.encoding.dtype, item, y, z, 0, 1)
        start, stop = start * group, stop * group
    blended = *source.fields, line, stride, start, stop
    are_bytes = AVX2 and stored == "B" and arrangement in ("packed", "planar") and len(canvas) == 2
    words = False
    if are_bytes and pass_.widened and stop - start >= byte_rows.WIDTH and row_taps <= byte_rows.MOST_TAPS:
        words = by_dot_products and not packed and taps <= byte_rows.MOST_TAPS and byte_rows.has_words(source.layout)
        scale /= byte_rows.WHOLE * (byte_rows.WORD_WHOLE if words else 1)
        height = pass_.result.canvas[1]
        listed = program.reserve(byte_rows.list_bytes(height, row_taps))
        program.before.append(byte_rows.list_rows()(height, row_taps, source.place[2], row_table, listed))
        program.rows.append(byte_rows.blend_byte_rows(source.layout, words)(*blended, listed, row_taps))
    else:
        program.rows.append(separable.blend_rows(source.layout, len(canvas), unrolled)(*blended, *tables[2:]))
    if by_dot_products:
        table = program.reserve(dot_product.table_bytes(length, taps))
        packer = dot_product.resample_by_dot_products(group, packed, words)
        program.before.append(dot_product.regroup(words)(length, taps, stride * channels, tables[0], table, line))
    else:
        packer = separable.resample_line(group, unrolled)
    program.spans.append(packer(line, stride, channels, table, taps, scale, offset))
