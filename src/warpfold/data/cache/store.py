"""Named arrays by key, in a file that only grows. It knows nothing of images.

An entry is its arrays, each at a multiple of 64 bytes, and then a trailer: the fields of `_TRAILER`, and JSON that
describes the arrays. The index points at the trailer and is written last, so an unfinished entry is never found.
A trailer repeats its key, so an index that is damaged can only lose entries.
"""

import errno
import json
import math
import mmap
import os
import shutil
import struct
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .index import RECORD, Index
from .locking import locked

STEM = "warpfold-cache"
"""The name of each file of a cache, before its extension."""
KEY_BYTES = 16
_TRAILER = struct.Struct(f"<{KEY_BYTES}sIII")
"""The key, the CRC-32 of the arrays, the CRC-32 of the JSON, and the length of the JSON."""
_ALIGNMENT = 64
_MOST_RESERVED = 4 * 10**9
"""A twentieth of the disk stays free for checkpoints and logs, but no more than this many bytes."""


class Entry(NamedTuple):
    """What is kept under one key."""

    arrays: Mapping[str, np.ndarray]
    """Arrays of numbers or bools, of any shape. Those from a store are read-only views of its file."""
    notes: Any = None
    """Anything that JSON can hold. Entries may share theirs, so it must not be changed."""


class Store:
    """The entries in one folder. Any number of threads and processes may read and add at once.

    Args:
        folder: A folder that exists.
        limit: The most bytes that the entries and their index may take.
    """

    def __init__(self, folder: str, limit: int | None) -> None:
        self.folder = folder
        self.limit = limit
        self.is_full = False
        """Whether this process has had to leave an entry out."""
        self.fault: OSError | None = None
        """The error after which this process has stopped adding entries."""
        self._stem = os.path.join(folder, STEM)
        self._path = f"{self._stem}.arrays"
        self._index = Index(f"{self._stem}.index")
        self._memory: mmap.mmap | bytes = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder, self.limit)

    def size(self) -> int:
        """Return the bytes that the entries and their index take."""
        return sum(os.path.getsize(path) for path in (self._path, self._index.path) if os.path.exists(path))

    def get(self, key: bytes, verify: bool = False) -> Entry | None:
        """Return the entry with this key, if there is one. `verify` reads all of it, and takes damage for absence."""
        if entry := self._known(key, verify):
            return entry
        self._index.refresh()
        return self._known(key, verify)

    def _known(self, key: bytes, verify: bool) -> Entry | None:
        if (position := self._index.find(key)) is None or position < 0:
            return None
        start = position + _TRAILER.size
        if len(memory := self._mapped(start)) < start:
            return None
        found_key, arrays_crc, text_crc, length = _TRAILER.unpack_from(memory, position)
        if found_key != key:
            return None
        memory = self._mapped(start + length)
        try:
            layouts, notes = _description(memory[start : start + length], text_crc)
            arrays = {name: np.ndarray(shape, dtype, memory, position - back) for name, dtype, shape, back in layouts}
        except (TypeError, ValueError, LookupError, OverflowError):
            return None
        return None if verify and _crc(arrays) != arrays_crc else Entry(arrays, notes)

    def _mapped(self, end: int) -> mmap.mmap | bytes:
        """Return the file's memory, mapped again if it ends before `end`. Earlier views keep their own map alive."""
        memory = self._memory
        if len(memory) < end:
            with suppress(FileNotFoundError, ValueError), open(self._path, "rb") as file:  # ValueError: it is empty
                memory = self._memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return memory

    def put(self, key: bytes, entry: Entry) -> None:
        """Add an entry, unless a sound one is there already.

        An entry that would pass the limit is left out. So are all from the first failed write on, with one warning.
        """
        arrays = {name: np.asarray(array, order="C") for name, array in entry.arrays.items()}
        if self.fault or not self._fits(sum(array.nbytes for array in arrays.values())):
            return
        parts, trailer = _encoded(key, arrays, entry.notes)
        try:
            with locked(f"{self._stem}.lock"):
                if not self.get(key, verify=True):
                    self._append(key, parts, trailer)
        except OSError as error:
            self.is_full = True
            self.fault = error
            message = f"cache: {self.folder} takes no more ({error.strerror}), so the rest is read from the files"
            warnings.warn(message, stacklevel=1)

    def _fits(self, count: int) -> bool:
        """Return whether so many more bytes stay within the limit, and note it if they don't."""
        fits = self.limit is None or self.size() + count <= self.limit
        if not fits:
            self.is_full = True
        return fits

    def _append(self, key: bytes, parts: list[np.ndarray], trailer: bytes) -> None:
        """Write an entry and its record, if they fit. The caller holds the lock."""
        count = sum(map(len, parts)) + len(trailer) + _ALIGNMENT + RECORD.itemsize
        if not self._fits(count):
            return
        disk = shutil.disk_usage(self.folder)
        if disk.free - count < min(disk.total // 20, _MOST_RESERVED):
            raise OSError(errno.ENOSPC, "its disk is nearly full")
        end = os.path.getsize(self._path) if os.path.exists(self._path) else 0
        try:
            with open(self._path, "ab") as file:
                file.write(bytes(-end % _ALIGNMENT))
                for part in parts:
                    file.write(part.data)
                position = file.tell()
                file.write(trailer)
        except OSError:
            with suppress(OSError):
                os.truncate(self._path, end)
            raise
        self._index.add(key, position)


def _encoded(key: bytes, arrays: Mapping[str, np.ndarray], notes: Any) -> tuple[list[np.ndarray], bytes]:
    """Return the bytes of each array and of the gap after it, and the trailer."""
    parts: list[np.ndarray] = []
    layouts = []
    back = sum(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays.values())
    for name, array in arrays.items():
        layouts.append([name, _numeric(array.dtype).str, array.shape, back])
        gap = np.zeros(-array.nbytes % _ALIGNMENT, np.uint8)
        parts += array.reshape(-1).view(np.uint8), gap
        back -= array.nbytes + gap.nbytes
    text = json.dumps({"arrays": layouts, "notes": notes}).encode()
    return parts, _TRAILER.pack(key, _crc(arrays), zlib.crc32(text), len(text)) + text


@lru_cache(maxsize=4096)
def _description(text: bytes, crc: int) -> tuple[list[tuple[str, np.dtype[Any], tuple[int, ...], int]], Any]:
    """Return the notes, after each array's name, type and shape and how many bytes before the trailer it starts."""
    if zlib.crc32(text) != crc:
        raise ValueError("the trailer is damaged")
    found = json.loads(text)
    layouts = [(name, _numeric(np.dtype(dtype)), tuple(shape), back) for name, dtype, shape, back in found["arrays"]]
    if any(math.prod(shape) * dtype.itemsize > back for _, dtype, shape, back in layouts):
        raise ValueError("an array reaches past its entry")
    return layouts, found["notes"]


def _numeric(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type if it is one of numbers. An array of objects would take a file's bytes for addresses."""
    if dtype.kind not in "biuf":
        raise TypeError(f"cache: it holds arrays of numbers, not of {dtype}")
    return dtype


def _crc(arrays: Mapping[str, np.ndarray]) -> int:
    crc = 0
    for array in arrays.values():
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return crc
