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
"""A weight of 1 in fixed point. Kernels that overshoot have greater weights."""
WORD_WHOLE = 2**6
"""A grey level in a line of words, which leaves them room for that overshoot."""
_HALF = WHOLE // WORD_WHOLE // 2
"""What a sum starts from, so that it is rounded when it becomes a word."""
MOST_TAPS = 64
"""The most taps along an axis. Up to here, rounding the weights can cost a quarter of a grey level at worst."""
WIDTH = LANES * 4
"""The bytes of a vector, and so the fewest columns that `blend_byte_rows` can blend."""

_TWO = LANES * 20
"""The size of two taps in a list: a vector of distances for each, and a vector of words with both their weights."""
_PACK = "llvm.x86.avx2.packssdw"

Twos = Iterator[tuple[list[Traced], Traced]]
"""A loop over the rows in twos: their addresses, and words with both their weights."""


def list_bytes(length: int, taps: int) -> int:
    """Return the size of a list of taps.

    It has a block for each vector of rows: how many of the block's bytes each row needs, and then their taps in twos.
    """
    return (length + LANES - 1) // LANES * ((taps + 1) // 2 * _TWO + LANES * 4)


def _block(listed: Traced, taps: Traced, row: Traced) -> Traced:
    return listed + (row >> LANES.bit_length() - 1) * (((taps + 1) >> 1) * _TWO + LANES * 4)


class Rounding:
    """Rounds successive weights to parts of WHOLE. It rounds their running sum, so that no error builds up."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._total = code.variable(0, F32, LANES)
        self._rounded = code.variable(0, F32, LANES)

    def of(self, weight: Traced) -> Traced:
        total = self._total.value + weight
        before = self._rounded.value
        self._total.value = total
        self._rounded.value = self._code.floor(self._total.value * WHOLE + 0.5)
        return clip(self._code, self._rounded.value - before, -(2.0**15), 2.0**15 - 1)


@stage
def list_rows(code: Code) -> None:
    """Make the list from the table of `separable.tabulate`. An odd last tap is paired with itself, at no weight."""
    length, taps, stride = code.parameters(3)
    table, listed = code.parameters(2, POINTER)
    for row in code.range(0, length, LANES):
        given = block_of(table, taps, row) + TAP_BYTES
        block = _block(listed, taps, row)
        rounding = Rounding(code)
        needed = code.variable(0, I32, LANES)
        for first in code.range(0, taps, 2):
            two = block + LANES * 4 + (first >> 1) * _TWO
            words = []
            for which in (0, 1):
                tap = code.minimum(first + which, taps - 1)
                (two + which * LANES * 8).store(tap_indices(given, tap).load(I32, LANES).to(I64) * stride)
                weight = tap_weights(given, tap).load(F32, LANES) * (first + which < taps).to(I32, signed=False).to(F32)
                words.append((rounding.of(weight).to(I32) & 0xFFFF) << 16 * which)
            (two + LANES * 16).store(both := words[0] | words[1])
            needed.value = code.where(both != 0, (((first >> 1) + 1) * _TWO).to(I32), needed.value)
        block.store(needed.value)


def _unpacked(a: Traced, b: Traced) -> list[Traced]:
    """Interleave two vectors' bytes. One result has those of each 128 bits' first half, the other the second half's."""
    orders = (
        [at + half + n + operand for at in range(0, WIDTH, 16) for n in range(8) for operand in (0, WIDTH)]
        for half in (0, 8)
    )
    return [a.shuffle(order, b) for order in orders]


@stage
def blend_byte_rows(code: Code, layout: Layout, words: bool) -> None:
    """`separable.blend_rows` of a picture's packed or planar bytes. The line gets them times WHOLE.

    A line of `words` gets them times WORD_WHOLE.
    """
    source = Memory(code, layout)
    line = code.parameter(POINTER)
    line_stride, start, stop = code.parameters(3)
    block = _block(code.parameter(POINTER), code.parameter(), code.y)
    lane = code.y & LANES - 1
    length = (block + lane * 4).load(I32).to(I64)
    group = layout.group if layout.arrangement == "packed" else 1
    distances = block + LANES * 4 + lane * 8
    weights = block + LANES * 20 + lane * 4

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
                parts = [
                    floats for part in range(group) for floats in _unsorted(_sums(code, twos(pixels + part * WIDTH)))
                ]
                vectors = [source.sort(parts[n * group : (n + 1) * group]) for n in range(4)]
            for n, channels in enumerate(vectors):
                for c, value in enumerate(channels):
                    (line + line_stride * (first + c) + (column + n * value.lanes) * (2 if words else 4)).store(value)


def has_words(layout: Layout) -> bool:
    """Whether `blend_byte_rows` can make a line of words, which are half the work to sort and to resample."""
    return LANES == 8 and (layout.arrangement == "planar" or layout.group == 3)


def _sums(code: Code, twos: Twos, start: int = 0) -> list[Traced]:
    """Return the weighted sums of WIDTH bytes over the rows, as four vectors. Each has a quarter of each 16 bytes."""
    sums = [code.variable(start, I32, LANES) for _ in range(4)]
    zeros = code.listed([0] * WIDTH, I8)
    for rows, weights in twos:
        halves = _unpacked(*(row.load(I8, WIDTH) for row in rows))
        for running, pairs in zip(sums, (quarter for half in halves for quarter in _unpacked(half, zeros))):
            running.value = running.value + dot(pairs, weights)
    return [running.value for running in sums]


def _sorted_words(parts: list[list[Traced]]) -> list[list[Traced]]:
    """Turn the `_sums` of WIDTH pixels of 1 or 3 channels into words: for each half, a vector for each channel."""
    group = len(parts)
    rounded = [sums.halved(_HALF.bit_length()) for part in parts for sums in part]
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
    return halves if group == 1 else [[_channel_of(triples, c) for c in range(group)] for triples in halves]


def _channel_of(triples: list[Traced], channel: int) -> Traced:
    """Gather one channel from three vectors of interleaved words, whose every 128 bits hold 8 pixels between them.

    No two of the channel's words have the same place in their 128 bits, so two blends and one shuffle do it.
    """
    owners, places = zip(*(divmod(pixel * 3 + channel, 8) for pixel in range(8)))
    owner_at = dict(zip(places, owners))
    words = triples[0]
    for other in (1, 2):
        words = words.shuffle([lane + 16 * (owner_at[lane % 8] == other) for lane in range(16)], triples[other])
    return words.shuffle([half + place for half in (0, 8) for place in places])


def _unsorted(sums: list[Traced]) -> list[Traced]:
    """Return `_sums` as floats, in the order of their bytes."""
    joined = join(sums)
    in_order = [quarter * LANES + four + n for four in range(0, LANES, 4) for quarter in range(4) for n in range(4)]
    return [joined.shuffle(in_order[at : at + LANES]).to(F32) for at in range(0, WIDTH, LANES)]


def _sorted_first(code: Code, twos: Twos, group: int) -> list[list[Traced]]:
    """Return the sums of WIDTH pixels, by vector and channel. One permutation pairs, widens and sorts the bytes."""
    sums = [[code.variable(0, I32, LANES) for _ in range(group)] for _ in range(4)]
    for rows, weights in twos:
        for n, channels in enumerate(sums):
            upper, lower = (row + n * LANES * group for row in rows)
            for running, pairs in zip(channels, read_two(upper, lower, group)):
                running.value = running.value + dot(pairs, weights)
    return [[running.value.to(F32) for running in channels] for channels in sums]
