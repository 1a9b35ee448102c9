"""Blending many rows of bytes in fixed point, on x86. One instruction weighs and adds two rows."""

from collections.abc import Iterator

from ...steps import clip
from .byte_pairs import dot
from .machine import LANES, VBMI
from .packed_bytes import read_two
from .separable import block_of
from .stage import Code, stage
from .surface import Layout, Memory
from .taps import TAP_BYTES, tap_indices, tap_weights
from .traced import F32, I8, I16, I32, I64, POINTER, Traced, join

WHOLE = 2**14
"""A weight of 1. Kernels that overshoot have greater ones."""
WIDTH = LANES * 4
"""The fewest columns that it can blend."""

Twos = Iterator[tuple[list[Traced], Traced]]
"""A loop over the rows in twos: their addresses, and words with both their weights."""


def list_bytes(taps: int) -> int:
    """A row's taps are listed in twos: both their distances, and a word with both their weights."""
    return (taps // 2 + 1) * 24


def _listed(code: Code, taps: Traced, count: Traced, stride: Traced, listed: Traced) -> Traced:
    """Return the length of the list. The weights' running sum is rounded, so that no error builds up."""
    kept, total, rounded = code.variable(0), code.variable(0, F32), code.variable(0, F32)

    def append(distance: Traced, weight: Traced) -> None:
        two, which = listed + (kept.value >> 1) * 24, kept.value & 1
        (two + which * 8).store(distance)
        (two + 16 + which * 2).store(weight.to(I16))
        kept.value = kept.value + 1

    for tap in code.range(0, count):
        total.value, before = total.value + tap_weights(taps, tap).load(F32), rounded.value
        rounded.value = code.floor(total.value * WHOLE + 0.5)
        weight = clip(code, rounded.value - before, -(2.0**15), 2.0**15 - 1)
        with code.when(weight != 0.0):
            append(tap_indices(taps, tap).load(I32).to(I64) * stride, weight)
    append(stride.like(0), code.constant(0))
    return (kept.value >> 1) * 24


def _unpacked(a: Traced, b: Traced) -> list[Traced]:
    """Their bytes in turn: those of the first half of each 128 bits, and those of the second."""
    orders = (
        [at + half + n + own for at in range(0, WIDTH, 16) for n in range(8) for own in (0, WIDTH)] for half in (0, 8)
    )
    return [a.shuffle(order, b) for order in orders]


@stage
def blend_byte_rows(code: Code, layout: Layout) -> None:
    """`separable.blend_rows` of a picture's packed or planar bytes. The line gets them times WHOLE."""
    source, line, (line_stride, start, stop) = Memory(code, layout), code.parameter(POINTER), code.parameters(3)
    table, count, listed = code.parameter(POINTER), code.parameter(), code.parameter(POINTER)
    taps = block_of(table, count, code.y) + TAP_BYTES + (code.y & LANES - 1) * 4
    length = _listed(code, taps, count, source.strides[1], listed)
    group = layout.group if layout.arrangement == "packed" else 1

    def twos(pixels: Traced) -> Iterator[tuple[list[Traced], Traced]]:
        for two in (listed + at for at in code.range(0, length, 24)):
            yield [pixels + (two + at).load(I64) for at in (0, 8)], (two + 16).load(I32).spread(LANES)

    for first in [0] if group > 1 else code.range(0, source.channels):
        for index in code.range(start, stop, WIDTH):
            column = code.minimum(index, stop - WIDTH)
            pixels = source.at(column) + source.channel_stride * first
            if VBMI and group == 3:
                vectors = _sorted_first(code, twos(pixels), group)
            else:
                parts = [own for part in range(group) for own in _unsorted(code, twos(pixels + part * WIDTH))]
                vectors = [source.sort(parts[vector * group : (vector + 1) * group]) for vector in range(4)]
            for vector, channels in enumerate(vectors):
                for c, value in enumerate(channels):
                    (line + line_stride * (first + c) + (column + vector * LANES) * 4).store(value)


def _unsorted(code: Code, twos: Twos) -> list[Traced]:
    """The sums of WIDTH bytes, as they lie."""
    sums, zeros = [code.variable(0, I32, LANES) for _ in range(4)], code.listed([0] * WIDTH, I8)
    for rows, weights in twos:
        halves = _unpacked(*(row.load(I8, WIDTH) for row in rows))
        for running, pairs in zip(sums, (own for half in halves for own in _unpacked(half, zeros))):
            running.value = running.value + dot(pairs, weights)
    joined = join([running.value for running in sums])
    in_order = [quarter * LANES + four + n for four in range(0, LANES, 4) for quarter in range(4) for n in range(4)]
    return [joined.shuffle(in_order[at : at + LANES]).to(F32) for at in range(0, WIDTH, LANES)]


def _sorted_first(code: Code, twos: Twos, group: int) -> list[list[Traced]]:
    """The sums of WIDTH pixels: for each vector, its channels. One permutation pairs, widens and sorts the bytes."""
    sums = [[code.variable(0, I32, LANES) for _ in range(group)] for _ in range(4)]
    for rows, weights in twos:
        for vector, own in enumerate(sums):
            upper, lower = (row + vector * LANES * group for row in rows)
            for running, pairs in zip(own, read_two(upper, lower, group)):
                running.value = running.value + dot(pairs, weights)
    return [[running.value.to(F32) for running in own] for own in sums]
