"""Linear interpolation of bytes in fixed point, on x86. One instruction weighs and adds a pixel and its neighbour.

Positions have 16 binary places. Weights have 15, and always sum to WHOLE, so an even picture stays even.
"""

from collections.abc import Sequence

from llvmlite import ir

from .....jit.llvm.target import AVX2, AVX512, LANES
from .....jit.llvm.values import F32, F64, I8, I16, I32, Traced, join, vector
from .....steps import clip
from .....steps.sampling import fold
from ...memory.packed_bytes import shuffled
from ...memory.surface import Layout, Memory
from ...stage import Code
from ..floats import FloatOutput, Floats
from ..warp import fetch_short, pair_bytes, sorted_words

AVAILABLE = AVX2
LARGEST = WHOLE = 2**15 - 1
"""LARGEST bounds the source's sides and the bytes from one row to the next."""
ONE = 65536.0
"""One pixel, as a position in fixed point."""
WINDOW, ZERO = 16, -128
"""How many bytes one shuffle chooses from, and an index that gives zero even with an offset in the window added."""

_MULTIPLY_ADD = "llvm.x86.avx512.pmaddw.d.512" if AVX512 else "llvm.x86.avx2.pmadd.wd"


def halves(words: Traced) -> Traced:
    return words.view(I16, 2 * LANES)


def dot(pairs: Traced, weights: Traced) -> Traced:
    """Multiply the 16-bit halves of each word by those of its weight, and add the two products."""
    return halves(pairs).call(_MULTIPLY_ADD, vector(I32, LANES), halves(weights))


def picked(words: Traced, picks: Traced) -> Traced:
    """Shuffle the bytes of these words within each window."""
    return shuffled(words.view(I8, 4 * LANES), picks.view(I8, 4 * LANES)).view(words.kind, words.lanes)


def rearranged(code: Code, words: Traced, order: Sequence[int]) -> Traced:
    """Put the bytes of each unit in this order, which is as long as a unit. ZERO gives zero."""
    picks = [byte + start for start in range(0, WINDOW, len(order)) for byte in order] * (LANES // 4)
    # LLVM would merge a constant order with the next shuffle, into more instructions than the two take.
    unknown = (code.count >> 63).to(I8)
    return picked(words, words.derive(ir.Constant(vector(I8, len(picks)), picks)) | unknown)


def fixed(code: Code, position: Traced, size: Traced, border: str) -> Traced:
    """Return a position in fixed point: the cell in a word's upper half, and the way to the next cell in its lower.

    The cell is never the last one, so it always has a neighbour.
    """
    if border not in ("constant", "replicate"):
        position = fold(code, position, size, border)
    return clip(code, position * ONE - ONE / 2, 0.0, (size - 1.0) * (ONE * (1 - 2.0**-23))).to(I32)


def shares(code: Code, position: Traced) -> Traced:
    """Return the weights of the cell and of the next one, in the halves of a word, from a `fixed` position."""
    return (halves(rearranged(code, position, [0, 1, 0, 1]) ^ 0xFFFF) >> 1).view(I32, LANES)


def group_of(layout: Layout) -> int:
    """Return how many channels each pixel of a pair has."""
    return pair_bytes(layout)[0] // 2


def byte_of(layout: Layout, channel: int) -> int:
    """Return which of a pixel's bytes holds this channel."""
    return group_of(layout) - 1 - channel if layout.arrangement == "backwards" else channel


def pair_order(layout: Layout) -> list[int]:
    """Return the order of a pair's bytes in which each word has two channels of the left pixel, then of the right."""
    group = group_of(layout)
    twos = range(0, pair_bytes(layout)[1] // 2, 2)
    return [
        side + byte_of(layout, c) if c < group else ZERO for two in twos for side in (0, group) for c in (two, two + 1)
    ]


def channel_pairs(ordered: Sequence[Traced], group: int) -> list[Traced]:
    """Turn vectors of pairs in `pair_order` into a vector for each channel, with a pair in each word's halves."""
    words = [halves(word) for word in sorted_words(ordered)]
    return [
        words[c // 2] >> 8 if c % 2 else words[c // 2] & 255 if c + 1 < group else words[c // 2] for c in range(group)
    ]


def scaling(target: FloatOutput, scale: float, offset: float) -> list[float]:
    """The tail that `Pairs.lines` declares, for a source that formulas see as `stored * scale + offset`."""
    return [factor * (scale / WHOLE) for factor in target.factors] + target.held([offset] * len(target.factors))


class Pairs:
    """Takes a vector's pairs from a source to a FloatOutput. It declares both.

    For a packed destination, the channels are never sorted: each 128 bits make the parts of their own four pixels.
    """

    def __init__(self, code: Code, layout: Layout, arrangement: str) -> None:
        self.code = code
        self.source = Memory(code, layout)
        self.group = group_of(layout)
        self.target = Floats(code, arrangement, self.group)
        pair, self._fetched = pair_bytes(layout)
        self._spare = self._fetched - pair

    def lines(self) -> list[Traced]:
        """Declare a tail of each channel's factor, and then each one's offset."""
        return [self.code.tail(self.target.channels) for _ in range(2)]

    def weighed(self, row: Traced, offsets: Sequence[Traced], lower: int, weights: Traced) -> list[Traced]:
        """Return the weighted sums of a row's pairs, given a word of weights for each pixel. They are yet to be
        `placed`.

        Loads stay inside the source for the reason that `warp_pairs` gives.
        """
        code = self.code
        layout = self.source.layout
        group = self.group
        early = self._spare * lower
        loaded = fetch_short(row + -early, offsets, self._fetched)
        if not self.target.packed:
            ordered = [rearranged(code, vector, [byte + early for byte in pair_order(layout)]) for vector in loaded]
            return [dot(pairs, weights) for pairs in channel_pairs(ordered, group)]
        sums = []
        held = WINDOW // self._fetched
        for start in range(0, 4 * group, 4):
            pixels, channels = zip(*(divmod(start + word, group) for word in range(4)))
            first, window = pixels[0] // held * held, loaded[pixels[0] // held]
            if pixels[-1] >= first + held:
                order = [place for lane in range(0, LANES // 2, 2) for place in (lane + 1, lane + LANES // 2)]
                a, b = (vector.view(F64, LANES // 2) for vector in loaded)
                first, window = pixels[0], a.shuffle(order, b)
            lefts = [(pixel - first) * self._fetched + early + byte_of(layout, c) for pixel, c in zip(pixels, channels)]
            pairs = rearranged(code, window, [byte for left in lefts for byte in (left, ZERO, left + group, ZERO)])
            sums.append(dot(pairs, weights.shuffle([four + pixel for four in range(0, LANES, 4) for pixel in pixels])))
        return sums

    def placed(self, sums: Sequence[Traced]) -> list[Traced]:
        """Turn the sums of `weighed` into the target's parts, as floats."""
        if self.target.packed:
            order = [
                part * LANES + four + n for four in range(0, LANES, 4) for part in range(self.group) for n in range(4)
            ]
            sums = [join(sums).shuffle(order[start : start + LANES]) for start in range(0, len(order), LANES)]
        return [part.to(F32) for part in sums]
