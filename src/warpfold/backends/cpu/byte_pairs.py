"""Linear interpolation of bytes in fixed point, on x86. One instruction weighs and adds a pixel and its neighbour.

Positions have 16 binary places. The four weights have 15, and always sum to WHOLE, so an even picture stays even.
"""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir

from ...steps import clip
from ...steps.sampling import fold
from .machine import AVX2, AVX512, LANES
from .packed_bytes import shuffled
from .positions import ROWS_AHEAD, Positions, Route
from .separable import Along
from .stage import PLANE, Code, stage
from .surface import Layout, Memory
from .traced import F32, F64, I8, I16, I32, I64, POINTER, Traced, join, vector
from .warp import fetch_words, pair_bytes, planes_of, sampled_vectors, sorted_words

AVAILABLE = AVX2
LARGEST = WHOLE = 2**15 - 1
"""LARGEST bounds the source's sides and the bytes from one row to the next."""

_MULTIPLY_ADD = "llvm.x86.avx512.pmaddw.d.512" if AVX512 else "llvm.x86.avx2.pmadd.wd"
_MULTIPLY_HIGH = "llvm.x86.avx512.pmulhu.w.512" if AVX512 else "llvm.x86.avx2.pmulhu.w"
_ONE = 65536.0
_WINDOW, _ZERO = 16, -128
"""The bytes that one shuffle chooses from, and an index that gives zero even after it was moved along them."""


def _halves(words: Traced) -> Traced:
    return words.view(I16, 2 * LANES)


def _dot(pairs: Traced, weights: Traced) -> Traced:
    return _halves(pairs).call(_MULTIPLY_ADD, pairs.raw.type, _halves(weights))


def _picked(words: Traced, picks: Traced) -> Traced:
    return shuffled(words.view(I8, 4 * LANES), picks.view(I8, 4 * LANES)).view(words.kind, words.lanes)


def _rearranged(code: Code, words: Traced, order: Sequence[int]) -> Traced:
    """The bytes of each unit in this order, which is as long as a unit. _ZERO gives zero."""
    picks = [byte + start for start in range(0, _WINDOW, len(order)) for byte in order] * (LANES // 4)
    # LLVM would merge a constant order with the next shuffle, into more instructions than the two take.
    unknown = (code.count >> 63).to(I8)
    return _picked(words, words.derive(ir.Constant(vector(I8, len(picks)), picks)) | unknown)


def _pair_order(layout: Layout) -> list[int]:
    """Each word gets two channels of the left pixel, and then the same two of the right one."""
    pair, fetched = pair_bytes(layout)
    twos, sides = range(0, fetched // 2, 2), (0, pair // 2)
    return [side + c if c < pair // 2 else _ZERO for two in twos for side in sides for c in (two, two + 1)]


def _fixed(code: Code, position: Traced, size: Traced, border: str) -> Traced:
    """The cell in the upper half of a word, and the way to the next cell in the lower half. It is never the last."""
    if border not in ("constant", "replicate"):
        position = fold(code, position, size, border)
    return _clamped(code, position * _ONE - _ONE / 2, size)


def _clamped(code: Code, scaled: Traced, size: Traced) -> Traced:
    return clip(code, scaled, 0.0, (size - 1.0) * (_ONE * (1 - 2.0**-23))).to(I32)


def _shares(code: Code, fixed: Traced) -> Traced:
    """Of the cell and of the next, in the halves of a word."""
    return (_halves(_rearranged(code, fixed, [0, 1, 0, 1]) ^ 0xFFFF) >> 1).view(I32, LANES)


def _split(shares: Traced, down: Traced) -> list[Traced]:
    """The weights of the upper pair and of the lower pair. `down` has the lower row's share in each half."""
    lower = _halves(shares).call(_MULTIPLY_HIGH, _halves(shares).raw.type, _halves(down))
    return [(_halves(shares) - lower).view(I32, LANES), lower.view(I32, LANES)]


Reader = Callable[[Traced, int], list[Traced]]
"""From the address of a row, and whether it is the lower one, to the words of a vector's pairs in `_pair_order`."""


def _one_by_one(source: Memory, offsets: Traced, ahead: Traced) -> Reader:
    """Loads stay inside the source for the reason that `warp_pairs` gives."""
    code, (pair, fetched) = source.code, pair_bytes(source.layout)
    lanes = [(offsets + lane * 4).load(I32).to(I64) for lane in range(LANES)]

    def read(row: Traced, lower: int) -> list[Traced]:
        early = (fetched - pair) * lower
        for lane in lanes[::8]:
            (row + ahead + lane).prefetch()
        order = [byte + early for byte in _pair_order(source.layout)]
        return fetch_words(row + -early, lanes, fetched, lambda loaded: _rearranged(code, loaded, order))

    return read


class _Blender:
    """Declares the tile's scale and offset."""

    def __init__(self, source: Memory) -> None:
        self.source, (scale, self.offset) = source, source.code.parameters(2, F32)
        self.scale = scale * (1 / WHOLE)

    def blend(self, first: Traced, index: Traced, row: Traced, read: Reader, weights: Sequence[Traced]) -> None:
        source, group = self.source, pair_bytes(self.source.layout)[0] // 2
        rows = [read(row + source.strides[1] * lower, lower) for lower in (0, 1)]
        for c in range(group):
            words = [_halves(own[c // 2]) for own in rows]
            pairs = [word >> 8 if c % 2 else word & 255 if c + 1 < group else word for word in words]
            upper, lower = (_dot(own.view(I32, LANES), weight) for own, weight in zip(pairs, weights))
            channel = group - 1 - c if source.layout.arrangement == "backwards" else c
            source.code.plane(first + channel, index).store((upper + lower).to(F32) * self.scale + self.offset)


@stage
def warp_bytes(code: Code, route: Route, layout: Layout, border: str) -> None:
    positions = Positions(code, route)
    sizes, source = positions.sizes(), Memory(code, layout)
    blender, offsets, weights = _Blender(source), code.stack(PLANE), [code.stack(PLANE) for _ in range(2)]
    strides = (source.strides[0] | source.strides[1] << 16).to(I32).spread(LANES)
    scaled = positions.scaled(_ONE, -_ONE / 2) if route.is_affine and border in ("constant", "replicate") else None

    def locate(index: Traced, where: list[Traced]) -> None:
        if scaled:
            x, y = (_clamped(code, position, size) for position, size in zip(scaled.at(index), sizes))
        else:
            x, y = (_fixed(code, position, size, border) for position, size in zip(where, sizes))
        cells = _halves(x >> 16).shuffle([half + half % 2 * 2 * LANES for half in range(2 * LANES)], _halves(y))
        (offsets + index * 4).store(_dot(cells.view(I32, LANES), strides))
        for kept, own in zip(weights, _split(_shares(code, x), _rearranged(code, y, [0, 1, 0, 1]))):
            (kept + index * 4).store(own)

    start, stop = sampled_vectors(positions, sizes, source, border, locate)
    ahead = positions.ahead(source.strides)
    for first, base in planes_of(source):
        for index in code.range(start, stop, LANES):
            own = [(kept + index * 4).load(I32, LANES) for kept in weights]
            blender.blend(first, index, base, _one_by_one(source, offsets + index * 4, ahead), own)


_OFFSETS, _SHARES, _PICKS, _BLOCK = 0, LANES * 4, LANES * 8, LANES * 16
"""A table has a block for each vector of output indices, with a word for each, or two of picks."""


def table_bytes(length: int) -> int:
    return (length + LANES - 1) // LANES * _BLOCK


def fits_windows(layout: Layout, width: int, step: float) -> bool:
    """Whether a window holds the pairs of as many output pixels, this far apart, as it has room for when sorted."""
    pair, fetched = pair_bytes(layout)
    cells = (_WINDOW - pair) // (pair // 2)
    return width * (pair // 2) >= _WINDOW and abs(step) * (_WINDOW // fetched - 1) < cells - 1e-3


@stage
def tabulate_pairs(code: Code, bent: bool, border: str, windowed: Layout | None) -> None:
    """For each output index along an axis: the distance in bytes to its cell or its window, and the shares."""
    along, size = Along(code), code.parameter(F64)
    stride, table = code.parameter().to(I32), code.parameter(POINTER)
    for index, position in along.vectors(bent):
        block, fixed = table + index * (_BLOCK // LANES), _fixed(code, position, size, border)
        starts = cells = (fixed >> 16) * stride
        if windowed:
            order = _pair_order(windowed)
            for distance in (1, 2)[: 8 // len(order)]:
                starts = code.minimum(starts, starts.shuffle([lane ^ distance for lane in range(LANES)]))
            starts = code.minimum(starts, size.to(I32) * stride - _WINDOW)
            words = [(cells - starts) * 0x01010101 + word for word in np.array(order, np.int8).view(np.int32).tolist()]
            sharing = _WINDOW // len(order)
            lanes = [
                four + half + n for half in range(0, 4, sharing) for four in range(0, LANES, 4) for n in range(sharing)
            ]
            (block + _PICKS).store(join(words).shuffle([w * LANES + lane for lane in lanes for w in range(len(words))]))
        (block + _OFFSETS).store(starts)
        (block + _SHARES).store(_shares(code, fixed))


def _by_windows(source: Memory, block: Traced, ahead: Traced) -> Reader:
    parts = pair_bytes(source.layout)[1] // 4
    lanes = [[lane + 4 // parts * part for lane in range(0, LANES, 4)] for part in range(parts)]
    starts = [[(block + _OFFSETS + lane * 4).load(I32).to(I64) for lane in own] for own in lanes]
    picks = [(block + _PICKS + part * LANES * 4).load(I32, LANES) for part in range(parts)]

    def read(row: Traced, lower: int) -> list[Traced]:
        (row + ahead + starts[0][0]).prefetch()
        windows = (join([(row + start).load(F32, 4) for start in own]) for own in starts)
        return sorted_words([_picked(window, own) for window, own in zip(windows, picks)])

    return read


@stage
def resize_bytes(code: Code, layout: Layout, windowed: bool) -> None:
    """It declares the tables of x and of y, and the length of that."""
    source, (columns, rows) = Memory(code, layout), code.parameters(2, POINTER)
    later, blender = code.minimum(code.y + ROWS_AHEAD // 2, code.parameter() - 1), _Blender(source)
    entries = [rows + (y & -LANES) * (_BLOCK // LANES) + (y & LANES - 1) * 4 for y in (code.y, later)]
    row, next_row = ((entry + _OFFSETS).load(I32).to(I64) for entry in entries)
    down = (((entries[0] + _SHARES).load(I32) >> 16) * 0x20002).spread(LANES)
    for first, base in planes_of(source):
        for index in code.vectors():
            block = columns + (code.x + index) * (_BLOCK // LANES)
            read = (_by_windows if windowed else _one_by_one)(source, block, next_row - row)
            blender.blend(first, index, base + row, read, _split((block + _SHARES).load(I32, LANES), down))
