"""What JPEG does to a picture, in generated code. It skips the entropy coding, which is lossless and takes longest.

The arithmetic is that of libjpeg-turbo's defaults, to the bit: chroma at half the resolution, the exact integer DCT,
and chroma enlarged by a triangle filter. Three channels are blue, green and red.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from ...jit.library import current
from ...jit.llvm.builder import Function
from ...jit.llvm.target import LANES
from ...jit.llvm.values import F32, I8, I16, I32, I64, Traced, join
from ...steps import clip
from ...steps.memory import empty
from ...steps.parameters import address_of
from ..frame import Array

# The quantisation steps of ITU-T T.81, annex K.
# fmt: off
_LUMA = (
    16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55, 14, 13, 16, 24, 40, 57, 69, 56,
    14, 17, 22, 29, 51, 87, 80, 62, 18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
    49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
)
_CHROMA = (
    17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99, 24, 26, 56, 99, 99, 99, 99, 99, 47, 66, *[99] * 38,
)
# fmt: on
_WIDE = 2 * LANES
"""The number of pixels that one vector of chroma covers. Rows are padded to a multiple of it."""
_PLACES = 13
"""The binary places of the DCT's factors."""
_KEPT_PLACES = 2
"""The binary places that the DCT's values keep between its two axes."""

Lines = Sequence[Traced]
"""Eight vectors, which hold the rows or the columns of some 8x8 blocks that lie side by side."""


@cache
def _steps(quality: int) -> bytes:
    """Return the quantisation steps of luma and of chroma at this quality, as 2 x 64 int32."""
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return ((np.array([_LUMA, _CHROMA]) * percent + 50) // 100).clip(1, 255).astype(np.int32).tobytes()


def round_trip(quality: int, pixels: Array) -> Array:
    """Return the pixels as they are after JPEG at this quality. They must be contiguous uint8, of 1 or 3 channels."""
    height, width, channels = pixels.shape
    stride = -(-width // _WIDE) * _WIDE
    rows = -(-height // 16) * 16
    result = empty(pixels.shape, pixels.dtype)
    scratch = empty(((rows * 3 // 2 + 12) * stride,), pixels.dtype)
    write = _grey if channels == 1 else _coloured
    entry = current().entry(write, ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_int64] * 4)
    entry(address_of(scratch), _steps(quality), address_of(pixels), address_of(result), width, height)
    return result


def _rounded(value: Traced, places: int) -> Traced:
    """Divide by `2 ** places`, and round to the nearest integer."""
    return (value + (1 << places - 1)).halved(places)


def _rotation(a: Traced, b: Traced) -> tuple[Traced, Traced]:
    """Apply the rotation in the even part of the DCT. It is its own transpose."""
    shared = (a + b) * 4433
    return shared + a * 6270, shared - b * 15137


def _odd_part(a: Traced, b: Traced, c: Traced, d: Traced) -> list[Traced]:
    """Apply the odd part of Loeffler, Ligtenberg and Moschytz's DCT. It is its own transpose."""
    shared = (a + b + c + d) * 9633
    ad = (a + d) * -7373
    bc = (b + c) * -20995
    ac = shared - (a + c) * 16069
    bd = shared - (b + d) * 3196
    return [a * 2446 + ad + ac, b * 16819 + bc + bd, c * 25172 + bc + ac, d * 12299 + ad + bd]


def _forward(x: Lines, places: int) -> Lines:
    """Apply the 8-point DCT across the lines, and round `places` binary places off."""
    sums = [x[at] + x[7 - at] for at in range(4)]
    result = list(x)
    outer, inner = sums[0] + sums[3], sums[1] + sums[2]
    result[0] = (outer + inner) << _PLACES
    result[4] = (outer - inner) << _PLACES
    result[2], result[6] = _rotation(sums[0] - sums[3], sums[1] - sums[2])
    result[7::-2] = _odd_part(*(x[at] - x[7 - at] for at in (3, 2, 1, 0)))
    return [_rounded(coefficient, places) for coefficient in result]


def _inverse(x: Lines, places: int) -> Lines:
    """Apply the inverse 8-point DCT across the lines, and round `places` binary places off."""
    first, second = _rotation(x[2], x[6])
    outer, inner = (x[0] + x[4]) << _PLACES, (x[0] - x[4]) << _PLACES
    even = [outer + first, inner + second, inner - second, outer - first]
    odd = _odd_part(*x[7::-2])[::-1]
    halves = [a + b for a, b in zip(even, odd)], [a - b for a, b in zip(even, odd)][::-1]
    return [_rounded(sample, places) for half in halves for sample in half]


def _transposed(lines: Lines) -> Lines:
    """Transpose each 8x8 block. Each round swaps one bit of the line's number with that bit of the lane's."""
    lines = list(lines)
    for bit in (1, 2, 4):
        for low in (at for at in range(8) if not at & bit):
            a, b = lines[low], lines[low | bit]
            lines[low] = a.shuffle([lane - bit + LANES if lane & bit else lane for lane in range(LANES)], b)
            lines[low | bit] = a.shuffle([lane + LANES if lane & bit else lane + bit for lane in range(LANES)], b)
    return lines


def _quantise(code: Function, plane: Traced, stride: Traced, rows: Traced, table: Traced) -> None:
    """Take each block of a plane of bytes to its rounded frequencies and back, in place."""
    steps = [(table + row * 32).load(I32, 8).shuffle([lane % 8 for lane in range(LANES)]) for row in range(8)]
    shares = [0.125 / step.to(F32) for step in steps]  # the frequencies come out eight times too large
    for top in code.range(0, rows, 8):
        for left in code.range(0, stride, LANES):
            places = [plane + (top + row) * stride + left for row in range(8)]
            lines: Lines = [_widened(place, LANES) - 128 for place in places]
            for shift in (_PLACES - _KEPT_PLACES, _PLACES + _KEPT_PLACES):
                lines = _forward(_transposed(lines), shift)
            # Rounding is away from zero. The added half keeps float32's own rounding from deciding.
            sizes = [((abs(line.to(F32)) + 0.5) * share + 0.5).to(I32) for line, share in zip(lines, shares)]
            lines = [code.where(line < 0, -size, size) * step for line, size, step in zip(lines, sizes, steps)]
            for shift in (_PLACES - _KEPT_PLACES, _PLACES + _KEPT_PLACES + 3):
                lines = _transposed(_inverse(lines, shift))
            for place, line in zip(places, lines):
                place.store(clip(code, line + 128, 0, 255).to(I8))


def _widened(address: Traced, lanes: int) -> Traced:
    """Load `lanes` unsigned bytes as int32."""
    return address.load(I8, lanes).to(I32, signed=False)


class _Picture:
    """The arguments of the generated function, and the layout of its scratch memory.

    That holds the plane of luma, the two planes of chroma, and some spare rows.
    """

    def __init__(self, code: Function, channels: int) -> None:
        self.code = code
        self.channels = channels
        self.luma, self.tables, source, result, self.width, self.height = code.arguments
        self._source = source.as_pointer()
        self._result = result.as_pointer()
        self._length = self.width * channels
        self.stride = self.width + (_WIDE - 1) & -_WIDE
        self.rows = self.height + 15 & -16
        self.chroma = self.luma + self.stride * self.rows
        self.spare = self.chroma + (self.stride * self.rows >> 1)

    def read(self, y: Traced, row: Traced) -> None:
        """Copy row `y` of the source to the address `row`. Past the picture's edges, its last row and column repeat."""
        code = self.code
        channels = self.channels
        code.copy(row, self._source + code.minimum(y, self.height - 1) * self._length, self._length)
        for at in code.range(self._length, self.stride * channels):
            (row + at).store((row + (at - channels)).load(I8))

    def write(self, y: Traced, row: Traced) -> None:
        """Copy the pixels at the address `row` to row `y` of the result."""
        self.code.copy(self._result + y * self._length, row, self._length)


def _grey(code: Function) -> None:
    """Write the code of the round trip for one channel."""
    picture = _Picture(code, 1)

    def each_row(count: Traced, move: Callable[[Traced, Traced], None]) -> None:
        for y in code.range(0, count):
            move(y, picture.luma + y * picture.stride)

    each_row(picture.rows, picture.read)
    _quantise(code, picture.luma, picture.stride, picture.rows, picture.tables)
    each_row(picture.height, picture.write)


def _coloured(code: Function) -> None:
    """Write the code of the round trip for three channels."""
    picture = _Picture(code, 3)
    _split(picture)
    for part in code.range(0, 2):  # the planes of chroma follow each other, and so make one of half the width
        plane = picture.luma + part * picture.stride * picture.rows
        _quantise(code, plane, picture.stride >> part, picture.rows, picture.tables + part * 256)
    _merge(picture)


def _chroma_rows(picture: _Picture, y: Traced) -> Iterator[Traced]:
    """Yield the address of row `y` in each of the two planes of chroma."""
    return (picture.chroma + (y + (picture.rows >> 1) * plane) * (picture.stride >> 1) for plane in (0, 1))


def _split(picture: _Picture) -> None:
    """Convert the source to a plane of luma and two planes of chroma at half the resolution."""
    code = picture.code
    stride = picture.stride
    last = picture.height - 1 >> 1
    rows = [picture.spare, picture.spare + stride * 3]
    for y in code.range(0, picture.rows >> 1):
        for lower, row in enumerate(rows):
            picture.read(code.minimum(y, last) * 2 + lower, row)
        for x in code.range(0, stride, _WIDE):
            chroma = []
            for lower, row in enumerate(rows):
                packed = (row + x * 3).load(I8, _WIDE * 3)
                b, g, r = (packed.shuffle(range(c, _WIDE * 3, 3)).to(I32, signed=False) for c in range(3))
                luma = _rounded(r * 19595 + g * 38470 + b * 7471, 16).to(I8)
                for target in range(lower + 1):  # below the picture both rows are the last one
                    (picture.luma + (y * 2 + code.where(y > last, y.like(target), lower)) * stride + x).store(luma)
                differences = (b << 15) - r * 11059 - g * 21709, (r << 15) - g * 27439 - b * 5329
                chroma.append([(difference + ((128 << 16) + 32767)) >> 16 for difference in differences])
            for row, upper, below in zip(_chroma_rows(picture, y), *chroma):
                left, right = ((upper + below).shuffle(range(side, _WIDE, 2)) for side in (0, 1))
                (row + (x >> 1)).store((left + right + code.listed([1, 2] * (LANES // 2), I32) >> 2).to(I8))


def _merge(picture: _Picture) -> None:
    """Enlarge the chroma, and convert it and the luma to the result's blue, green and red."""
    code = picture.code
    stride = picture.stride
    half = picture.width + 1 >> 1
    row = picture.spare
    lines = [picture.spare + stride * (3 + plane * 2) + 2 for plane in (0, 1)]
    is_smooth = (half > 2).to(I64, signed=False)  # narrower chroma is only repeated
    for y in code.range(0, picture.height):
        far = clip(code, (y >> 1) + ((y & 1) * 2 - 1) * is_smooth, 0, picture.height - 1 >> 1)
        for line, nearer, farther in zip(lines, _chroma_rows(picture, y >> 1), _chroma_rows(picture, far)):
            for x in code.range(0, stride >> 1, LANES):
                (line + x * 2).store((_widened(nearer + x, LANES) * 3 + _widened(farther + x, LANES)).to(I16))
            (line + -2).store(line.load(I16))
            (line + half * 2).store((line + (half - 1) * 2).load(I16))
        for x in code.range(0, stride, _WIDE):
            blue, red = (_enlarged(line + x, is_smooth * 2) - 128 for line in lines)
            luma = _widened(picture.luma + y * stride + x, _WIDE)
            shifts = blue * 116130, blue * -22554 - red * 46802, red * 91881
            channels = join([clip(code, luma + _rounded(shift, 16), 0, 255).to(I8) for shift in shifts])
            (row + x * 3).store(channels.shuffle([c * _WIDE + lane for lane in range(_WIDE) for c in range(3)]))
        picture.write(y, row)


def _enlarged(line: Traced, reach: Traced) -> Traced:
    """Enlarge a vector of chroma to twice its width, with a triangle filter.

    `line` points to int16 sums of two rows, weighted 3 to 1. `reach` is the offset of a neighbour in bytes, or 0 to
    repeat each value.
    """
    centre, before, after = ((line + reach * side).load(I16, LANES) for side in (0, -1, 1))
    left, right = centre * 3 + before + 8 >> 4, centre * 3 + after + 7 >> 4
    return left.shuffle([lane + side * LANES for lane in range(LANES) for side in (0, 1)], right).to(I32)
