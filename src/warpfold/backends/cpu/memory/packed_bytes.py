"""Sorting a vector of pixels' interleaved bytes into channels and back, on x86.

The instructions are named outright, since LLVM splits such a shuffle into a dozen.
"""

from collections.abc import Sequence

from llvmlite import ir

from ....jit.llvm.target import AVX2, AVX512, VBMI
from ....jit.llvm.values import BIT, F32, F64, I8, I16, I32, Traced, Type, vector
from ..stage import Code

AVAILABLE = VBMI or (AVX2 and not AVX512)
PIXELS = 16
"""The pixels of a vector with AVX-512."""


def read(address: Traced, channels: int) -> list[Traced]:
    """Load a vector of packed pixels, and return a vector of floats for each channel."""
    return (_read_16 if VBMI else _read_8)(address, channels)


def write(code: Code, address: Traced, values: Sequence[Traced]) -> None:
    """Store a vector of floats for each channel as packed bytes, truncated and saturated.

    NaN converts to the least integer, which packing takes to 0 like any negative number.
    """
    (_write_16 if VBMI else _write_8)(code, address, [code.minimum(255.0, value) for value in values])


def shuffled(values: Traced, order: Traced | Sequence[int]) -> Traced:
    """Shuffle bytes within each group of 16. A negative index gives 0."""
    picks = order if isinstance(order, Traced) else values.derive(ir.Constant(values.raw.type, list(order)))
    name = "llvm.x86.avx512.pshuf.b.512" if values.lanes == 64 else "llvm.x86.avx2.pshuf.b"
    return values.call(name, values.raw.type, picks)


def _read_8(address: Traced, channels: int) -> list[Traced]:
    """`read` for 8 pixels. The first and the last 16 bytes each hold four of them."""
    late = 8 * channels - 16
    loaded = address.load(I8, 16).shuffle(range(32), (address + late).load(I8, 16))
    starts = [pixel * channels - late * (pixel >= 4) for pixel in range(8)]
    orders = ([byte for start in starts for byte in (start + c, -1, -1, -1)] for c in range(channels))
    return [shuffled(loaded, order).view(I32, 8).to(F32) for order in orders]


def _narrowed_8(values: Sequence[Traced]) -> Traced:
    """Narrow up to four vectors to bytes. Each 128 bits then hold four pixels of one channel after another."""
    a, b, c, d = ([value.call("llvm.x86.avx.cvtt.ps2dq.256", vector(I32, 8)) for value in values] * 4)[:4]
    low, high = (x.call("llvm.x86.avx2.packusdw", vector(I16, 16), y) for x, y in ((a, b), (c, d)))
    return low.call("llvm.x86.avx2.packuswb", vector(I8, 32), high)


def _planes_8(code: Code, values: Sequence[Traced]) -> Traced:
    """Return the bytes of up to four vectors, end to end."""
    return _narrowed_8([code.minimum(255.0, value) for value in values]).view(I32, 8).shuffle([0, 4, 1, 5, 2, 6, 3, 7])


def write_planes(code: Code, addresses: Sequence[Traced], values: Sequence[Traced]) -> None:
    """Like `write`, but to an address for each channel. A vector must have 8 lanes."""
    rows = _planes_8(code, values).view(F64, 4)
    for channel, address in enumerate(addresses):
        address.store(rows[channel])


def write_run(code: Code, address: Traced, values: Traced) -> None:
    """Like `write`, for 32 values of one channel."""
    address.store(_planes_8(code, [values.shuffle(range(start, start + 8)) for start in range(0, 32, 8)]))


def _write_8(code: Code, address: Traced, values: Sequence[Traced]) -> None:
    packed = _narrowed_8(values)
    count = len(values)
    order = [channel * 4 + pixel for pixel in range(4) for channel in range(count)]
    words = shuffled(packed, (order + [-1] * (16 - len(order))) * 2).view(I32, 8)
    address.store(words.shuffle([*range(count), *range(4, 4 + count)]))


def _constant(like: Traced, kind: Type, values: Sequence[int]) -> Traced:
    return like.derive(ir.Constant(vector(kind, 64), [*values, *[0] * (64 - len(values))]))


def _permuted(values: Traced, order: Sequence[int]) -> Traced:
    return values.call("llvm.x86.avx512.permvar.qi.512", values.raw.type, _constant(values, I8, order))


def _first_bytes(address: Traced, count: int) -> Traced:
    """Load `count` bytes and touch no others. The rest of the 64 lanes are zero."""
    zeros = _constant(address, I8, [])
    mask = _constant(address, BIT, [1] * count)
    return address.call("llvm.masked.load.v64i8.p0", zeros.raw.type, address.derive(I32(1)), mask, zeros)


def read_two(first: Traced, second: Traced, channels: int) -> list[Traced]:
    """Load a vector of pixels from each address. It needs VBMI, and takes up to 3 channels.

    Return, for each channel, words whose two halves hold the bytes from the two addresses.
    """
    a, b = (_first_bytes(address, PIXELS * channels) for address in (first, second))
    starts = range(0, PIXELS * channels, channels)
    zero = 63
    orders = ([at for start in starts for at in (start + c, zero, 64 + start + c, zero)] for c in range(channels))
    name = "llvm.x86.avx512.vpermi2var.qi.512"
    return [a.call(name, a.raw.type, _constant(a, I8, order), b).view(I32, PIXELS) for order in orders]


def _read_16(address: Traced, channels: int) -> list[Traced]:
    """`read` for 16 pixels. Each pixel gets a word, from which its channels are shifted out."""
    order = [n * channels + min(byte, channels - 1) for n in range(PIXELS) for byte in range(4)]
    words = _permuted(_first_bytes(address, PIXELS * channels), order).view(I32, PIXELS)
    return [((words >> 8 * c) & 255).to(F32) for c in range(channels)]


def _write_16(code: Code, address: Traced, values: Sequence[Traced]) -> None:
    zeros = code.constant(0, I32).spread(PIXELS)
    everywhere = code.constant(-1, I16)
    rounding = code.constant(4, I32)
    words = [
        value.call("llvm.x86.avx512.mask.cvttps2dq.512", zeros.raw.type, zeros, everywhere, rounding)
        for value in values
    ]
    a, b, c, d = (words * 4)[:4]
    low, high = (x.call("llvm.x86.avx512.packusdw.512", vector(I16, 32), y) for x, y in ((a, b), (c, d)))
    # Each 128 bits now hold four pixels of one channel after another.
    packed = low.call("llvm.x86.avx512.packuswb.512", vector(I8, 64), high)
    order = [n // 4 * 16 + channel * 4 + n % 4 for n in range(PIXELS) for channel in range(len(values))]
    mask = _constant(address, BIT, [1] * len(order))
    _permuted(packed, order).call("llvm.masked.store.v64i8.p0", ir.VoidType(), address, address.derive(I32(1)), mask)
