"""Sorting interleaved bytes into channels and back, with AVX-512's byte permutations.

The instructions are named outright, since LLVM splits a shuffle of 48 bytes into a dozen.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from .stage import Code
from .traced import BIT, F32, I8, I16, I32, Traced, vector

PIXELS = 16


def _constant(like: Traced, kind: Any, values: Sequence[int]) -> Traced:
    return like.derive(ir.Constant(vector(kind, 64), [*values, *[0] * (64 - len(values))]))


def _permuted(values: Traced, order: Sequence[int]) -> Traced:
    return values.call("llvm.x86.avx512.permvar.qi.512", values.raw.type, _constant(values, I8, order))


def read(address: Traced, channels: int) -> list[Traced]:
    """Each pixel gets a word, from which its channels are shifted out."""
    zeros, mask = _constant(address, I8, []), _constant(address, BIT, [1] * (PIXELS * channels))
    loaded = address.call("llvm.masked.load.v64i8.p0", zeros.raw.type, address.derive(I32(1)), mask, zeros)
    order = [n * channels + min(byte, channels - 1) for n in range(PIXELS) for byte in range(4)]
    words = _permuted(loaded, order).view(I32, PIXELS)
    return [((words >> 8 * c) & 255).to(F32) for c in range(channels)]


def write(code: Code, address: Traced, values: Sequence[Traced]) -> None:
    """Truncate and saturate. NaN converts to the least integer, which packing takes to 0 like any negative number."""
    zeros, everywhere, rounding = code.constant(0, I32).spread(PIXELS), code.constant(-1, I16), code.constant(4, I32)
    words = [
        code.minimum(255.0, value).call(
            "llvm.x86.avx512.mask.cvttps2dq.512", zeros.raw.type, zeros, everywhere, rounding
        )
        for value in values
    ]
    a, b, c, d = (words * 4)[:4]
    low, high = (x.call("llvm.x86.avx512.packusdw.512", vector(I16, 32), y) for x, y in ((a, b), (c, d)))
    # Each 128 bits now hold four pixels of one channel after another.
    packed = low.call("llvm.x86.avx512.packuswb.512", vector(I8, 64), high)
    order = [n // 4 * 16 + channel * 4 + n % 4 for n in range(PIXELS) for channel in range(len(values))]
    mask = _constant(address, BIT, [1] * len(order))
    _permuted(packed, order).call("llvm.masked.store.v64i8.p0", ir.VoidType(), address, address.derive(I32(1)), mask)
