"""Large arrays reuse the memory of earlier ones that nothing refers to any more.

A loader's worker holds a batch of results and then drops them all, at which the C library hands their pages back to the
system. Faulting them in again for the next batch takes several times as long as most pipelines do.
"""

import ctypes
import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

LEAST_BYTES = 1 << 16
"""The size from which an array's memory is worth recycling."""
MOST_BYTES = 1 << 28
"""The limit for all blocks together, free or in use. Beyond it, arrays get their memory from NumPy."""

_ALIGNMENT = 64
_Block = tuple[Any, int]
"""The memory as a ctypes array, and the offset of its first aligned byte. A view of a NumPy array on it keeps that
array alive, as it would not if the memory were another NumPy array's."""

_Reference = weakref.ref[np.ndarray]

_free: defaultdict[int, list[_Block]] = defaultdict(list)
"""The blocks that no array uses, by size."""
_lent: dict[int, tuple[_Reference, int, _Block]] = {}
"""The blocks in use, by the id of a weak reference to their array: that reference, the size and the block."""


def recycled(shape: Sequence[int], dtype: np.dtype[Any], size: int) -> np.ndarray:
    """Return an array of `size` bytes that holds whatever was last in its memory."""
    # Round up to one of eight sizes between two powers of two, so that arrays of similar sizes share blocks.
    step = 1 << (size.bit_length() - 4)
    size = (size + step - 1) & -step
    try:
        block = _free[size].pop()
    except IndexError:
        if not (found := _larger(size) or _new(size)):
            return np.empty(shape, dtype)
        size, block = found
    array: np.ndarray = np.ndarray(shape, dtype, *block)
    reference = weakref.ref(array, _returned)
    _lent[id(reference)] = reference, size, block
    return array


def _returned(reference: _Reference) -> None:
    """Free the block of an array that has been collected."""
    _, size, block = _lent.pop(id(reference))
    _free[size].append(block)


def _larger(size: int) -> tuple[int, _Block] | None:
    """Take a free block up to twice as large, so that results of many sizes share a few blocks."""
    for larger in sorted(free for free in _free.copy() if size < free <= 2 * size):
        with suppress(IndexError):
            return larger, _free[larger].pop()
    return None


def _new(size: int) -> tuple[int, _Block] | None:
    """Allocate a block, after releasing the free ones if the limit requires. Return None if it still doesn't fit."""
    room = MOST_BYTES - size - sum([lent for _, lent, _ in _lent.copy().values()])
    if room < sum([free * len(blocks) for free, blocks in _free.copy().items()]):
        release()
    if room < 0:
        return None
    memory = np.empty(size + _ALIGNMENT, np.uint8)  # NumPy asks for huge pages, and touches none
    return size, ((ctypes.c_char * len(memory)).from_buffer(memory.data), -memory.ctypes.data % _ALIGNMENT)


def release() -> None:
    """Give back the blocks that no array uses."""
    _free.clear()
