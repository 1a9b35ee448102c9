"""Blending many rows of bytes in fixed point, on x86. One instruction weighs and adds two rows."""

from collections.abc import Iterator

from .....jit.llvm.target import LANES, VBMI
from .....jit.llvm.values import F32, I8, I16, I32, I64, POINTER, Traced, join, vector
from .....steps import clip
from ...memory.packed_bytes import read_two
from ...memory.surface import Layout, Memory
from ...stage import Code, stage
from ..separable import block_of
from ..taps import TAP_BYTES, tap_indices, tap_weights
from .pairs import dot

WHOLE = 2**14
"""A weight of 1. Kernels that overshoot have greater ones."""
WORD_WHOLE = 2**6
"""A grey level in a line of words, which leaves them room for that overshoot."""
_HALF = WHOLE // WORD_WHOLE // 2
"""What a sum starts from, so that it is rounded when it becomes a word."""
MOST_TAPS = 64
"""Along an axis. Up to here, rounding the weights can cost a quarter of a grey level at worst."""
WIDTH = LANES * 4
"""The fewest columns that it can blend."""

_TWO = LANES * 20
"""Two taps in a list: a vector of distances for each, and a vector of words with both their weights."""
_PACK = "llvm.x86.avx2.packssdw"

Twos = Iterator[tuple[list[Traced], Traced]]
"""A loop over the rows in twos: their addresses, and words with both their weights."""


def list_bytes(length: int, taps: int) -> int:
    """A list has a block for each vector of rows: how many of its bytes each row needs, and then their taps in twos."""
    return (length + LANES - 1) // LANES * ((taps + 1) // 2 * _TWO + LANES * 4)


def _block(listed: Traced, taps: Traced, row: Traced) -> Traced:
    return listed + (row >> LANES.bit_length() - 1) * (((taps + 1) >> 1) * _TWO + LANES * 4)


class Rounding:
    """Takes weights to parts of WHOLE, one after another. Their running sum is rounded, so that no error builds up."""

    def __init__(self, code: Code) -> None:
        self._code, (self._total, self._rounded) = code, (code.variable(0, F32, LANES) for _ in range(2))

    def of(self, weight: Traced) -> Traced:
        self._total.value, before = self._total.value + weight, self._rounded.value
        self._rounded.value = self._code.floor(self._total.value * WHOLE + 0.5)
        return clip(self._code, self._rounded.value - before, -(2.0**15), 2.0**15 - 1)


@stage
def list_rows(code: Code) -> None:
    """Make the list from the table of `separable.tabulate`. An odd last tap is paired with itself, at no weight."""
    length, taps, stride = code.parameters(3)
    table, listed = code.parameters(2, POINTER)
    for row in code.range(0, length, LANES):
        given, block = block_of(table, taps, row) + TAP_BYTES, _block(listed, taps, row)
        rounding, needed = Rounding(code), code.variable(0, I32, LANES)
        for first in code.range(0, taps, 2):
            two, words = block + LANES * 4 + (first >> 1) * _TWO, []
            for which in (0, 1):
                tap = code.minimum(first + which, taps - 1)
                (two + which * LANES * 8).store(tap_indices(given, tap).load(I32, LANES).to(I64) * stride)
                weight = tap_weights(given, tap).load(F32, LANES) * (first + which < taps).to(I32, signed=False).to(F32)
                words.append((rounding.of(weight).to(I32) & 0xFFFF) << 16 * which)
            (two + LANES * 16).store(both := words[0] | words[1])
            needed.value = code.where(both != 0, (((first >> 1) + 1) * _TWO).to(I32), needed.value)
        block.store(needed.value)


def _unpacked(a: Traced, b: Traced) -> list[Traced]:
    """Their bytes in turn: those of the first half of each 128 bits, and those of the second."""
    orders = (
        [at + half + n + own for at in range(0, WIDTH, 16) for n in range(8) for own in (0, WIDTH)] for half in (0, 8)
    )
    return [a.shuffle(order, b) for order in orders]


@stage
def blend_byte_rows(code: Code, layout: Layout, words: bool) -> None:
    """`separable.blend_rows` of a picture's packed or planar bytes. The line gets them times WHOLE.

    A line of `words` gets them times WORD_WHOLE.
    """
    source, line, (line_stride, start, stop) = Memory(code, layout), code.parameter(POINTER), code.parameters(3)
    block, lane = _block(code.parameter(POINTER), code.parameter(), code.y), code.y & LANES - 1
    length, group = (block + lane * 4).load(I32).to(I64), layout.group if layout.arrangement == "packed" else 1
    distances, weights = block + LANES * 4 + lane * 8, block + LANES * 20 + lane * 4

    def twos(pixels: Traced) -> Twos:
        for at in code.range(0, length, _TWO):
            rows = [pixels + (distances + at + which * LANES * 8).load(I64) for which in (0, 1)]
            yield rows, (weights + at).load(I32).spread(LANES)

    for first in [0] if group > 1 else code.range(0, source.channels):
        for index in code.range(start, stop, WIDTH):
            column = code.minimum(index, stop - WIDTH)
            pixels = source.at(column) + source.channel_stride * first
            if words:
                vectors = _sorted_words([_sums(code, twos(pixels + part * WIDTH), _HALF) for part in range(group)])
            elif VBMI and group == 3:
                vectors = _sorted_first(code, twos(pixels), group)
            else:
                parts = [own for part in range(group) for own in _unsorted(_sums(code, twos(pixels + part * WIDTH)))]
                vectors = [source.sort(parts[n * group : (n + 1) * group]) for n in range(4)]
            for n, channels in enumerate(vectors):
                for c, value in enumerate(channels):
                    (line + line_stride * (first + c) + (column + n * value.lanes) * (2 if words else 4)).store(value)


def has_words(layout: Layout) -> bool:
    """Whether it can make a line of words, which are half the work to sort and to resample."""
    return LANES == 8 and (layout.arrangement == "planar" or layout.group == 3)


def _sums(code: Code, twos: Twos, start: int = 0) -> list[Traced]:
    """Of WIDTH bytes. Each vector has a quarter of each 16."""
    sums, zeros = [code.variable(start, I32, LANES) for _ in range(4)], code.listed([0] * WIDTH, I8)
    for rows, weights in twos:
        halves = _unpacked(*(row.load(I8, WIDTH) for row in rows))
        for running, pairs in zip(sums, (own for half in halves for own in _unpacked(half, zeros))):
            running.value = running.value + dot(pairs, weights)
    return [running.value for running in sums]


def _sorted_words(parts: list[list[Traced]]) -> list[list[Traced]]:
    """From the `_sums` of WIDTH pixels of 1 or 3 channels: for each half of them, a vector for each channel."""
    group, rounded = len(parts), [own.halved(_HALF.bit_length()) for part in parts for own in part]
    words = join([a.call(_PACK, vector(I16, 16), b) for a, b in zip(rounded[::2], rounded[1::2])])
    eights = [
        range(start, start + 8)
        for part in range(0, group * WIDTH, WIDTH)
        for start in (part, part + 16, part + 8, part + 24)
    ]
    halves = [
        [words.shuffle([*eights[first + n], *eights[first + group + n]]) for n in range(group)]
        for first in (0, 2 * group)
    ]
    return halves if group == 1 else [[_channel_of(own, c) for c in range(group)] for own in halves]


def _channel_of(triples: list[Traced], channel: int) -> Traced:
    """Each 128 bits of the three vectors hold 8 pixels. No two of a channel's words have the same place in theirs."""
    owners, places = zip(*(divmod(pixel * 3 + channel, 8) for pixel in range(8)))
    owner_at, words = dict(zip(places, owners)), triples[0]
    for other in (1, 2):
        words = words.shuffle([lane + 16 * (owner_at[lane % 8] == other) for lane in range(16)], triples[other])
    return words.shuffle([half + place for half in (0, 8) for place in places])


def _unsorted(sums: list[Traced]) -> list[Traced]:
    """As floats, in the order of their bytes."""
    joined = join(sums)
    in_order = [quarter * LANES + four + n for four in range(0, LANES, 4) for quarter in range(4) for n in range(4)]
    return [joined.shuffle(in_order[at : at + LANES]).to(F32) for at in range(0, WIDTH, LANES)]


def _sorted_first(code: Code, twos: Twos, group: int) -> list[list[Traced]]:
    """The sums of WIDTH pixels: for each vector, its channels. One permutation pairs, widens and sorts the bytes."""
    sums = [[code.variable(0, I32, LANES) for _ in range(group)] for _ in range(4)]
    for rows, weights in twos:
        for n, own in enumerate(sums):
            upper, lower = (row + n * LANES * group for row in rows)
            for running, pairs in zip(own, read_two(upper, lower, group)):
                running.value = running.value + dot(pairs, weights)
    return [[running.value.to(F32) for running in own] for own in sums]
