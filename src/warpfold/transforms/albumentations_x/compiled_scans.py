"""The algorithms of `scanning`, in generated code. Their arrays are contiguous, and padded by the caller."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from ...jit.library import current
from ...jit.llvm.builder import Function
from ...jit.llvm.values import F64, I8, I32, I64, Traced
from ...steps.parameters import LEVELS, address_of
from ..frame import Array
from .scanning import REACH, Taps

_ARGUMENTS = ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_int64] * 3
_DOUBLE, _SCORE = 8, 4
"""The bytes of a pixel under error diffusion, and of a level's score in the histogram."""


def diffuse(padded: Array, taps: Taps, serpentine: bool) -> None:
    height, width = padded.shape
    current().entry(_diffusion(taps), *_ARGUMENTS)(address_of(padded), None, width, height, int(serpentine))


@cache
def _diffusion(taps: Taps) -> Callable[[Function], None]:
    def write(code: Function) -> None:
        pixels, _, width, height, serpentine, _ = code.arguments
        count = width - 2 * REACH
        for y in code.range(0, height - REACH):
            backwards = y & serpentine
            step = (1 - backwards * 2) * _DOUBLE
            first = pixels + (y * width + backwards * (count - 1) + REACH) * _DOUBLE
            for x in code.range(0, count):
                here = first + x * step
                value = here.load(F64)
                level = (value + 0.5).intrinsic("floor")
                here.store(level)
                for down, onwards, share in taps:
                    there = here + (width * (down * _DOUBLE) + step * onwards)
                    there.store(there.load(F64) + (value - level) * share)

    return write


def modes(padded: Array, size: int) -> Array:
    height, width = (side - size + 1 for side in padded.shape)
    result = np.empty((height, width), np.uint8)
    current().entry(_modes, *_ARGUMENTS)(address_of(padded), address_of(result), width, height, size)
    return result


def _modes(code: Function) -> None:
    """Write the sliding mode. A level's score is its count, above a byte that is greater for lower levels."""
    source, result, width, height, size, _ = code.arguments
    stride = width + size - 1
    scores = code.stack(LEVELS * _SCORE)

    def count_column(top: Traced, change: int) -> None:
        for down in code.range(0, size):
            score = scores + (top + down * stride).load(I8).to(I64, signed=False) * _SCORE
            score.store(score.load(I32) + change * LEVELS)

    for y in code.range(0, height):
        row = source + y * stride
        scores.store(code.listed(range(LEVELS - 1, -1, -1), I32))
        for x in code.range(0, size - 1):
            count_column(row + x, 1)
        for x in code.range(0, width):
            count_column(row + (x + size - 1), 1)
            best = scores.load(I32, LEVELS).reduced("umax")
            (result + (y * width + x)).store(~best.to(I8))
            count_column(row + x, -1)
