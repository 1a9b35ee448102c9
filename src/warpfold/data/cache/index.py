"""The index of a store: a file of pairs of numbers, each the start of a key and the position of its entry."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RECORD = np.dtype([("key", "<i8"), ("position", "<i8")])
_MOST_RECENT = 1 << 15


class _Snapshot(NamedTuple):
    """The first `size` bytes of the file. Most records are in sorted arrays, which forked workers share."""

    size: int
    keys: NDArray[np.int64]
    positions: NDArray[np.int64]
    recent: dict[int, int]


class Index:
    """Finds entries, also those that other processes add. Of two records with one key, the later counts.

    Threads share it without a lock, since each replaces the whole snapshot by another that is true.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self._snapshot = _Snapshot(0, np.empty(0, np.int64), np.empty(0, np.int64), {})

    def find(self, key: bytes) -> int | None:
        """Return the position that the records read so far give for the key, if any."""
        number = _number(key)
        _, keys, positions, recent = self._snapshot
        if number in recent:
            return recent[number]
        place = int(keys.searchsorted(number, "right")) - 1
        return positions.item(place) if place >= 0 and keys.item(place) == number else None

    def refresh(self) -> None:
        """Read the records that have been added."""
        size, keys, positions, recent = self._snapshot
        try:
            with open(self.path, "rb") as file:
                file.seek(size)
                added = file.read()
        except FileNotFoundError:
            return
        records = np.frombuffer(added, RECORD, len(added) // RECORD.itemsize)
        if len(recent) + len(records) <= _MOST_RECENT:
            recent.update(records.tolist())
        else:
            joined = np.concatenate([np.array(list(recent.copy().items()), RECORD), records])
            keys = np.concatenate([keys, joined["key"]])
            order = keys.argsort(kind="stable")
            keys = keys[order]
            positions = np.concatenate([positions, joined["position"]])[order]
            recent = {}
        self._snapshot = _Snapshot(size + records.nbytes, keys, positions, recent)

    def add(self, key: bytes, position: int) -> None:
        """Append a record, in place of any part of one that a killed writer left. The caller holds the lock."""
        with open(self.path, "ab") as file:
            size = file.seek(0, os.SEEK_END)
            if torn := size % RECORD.itemsize:
                file.truncate(size - torn)
            file.write(np.array((_number(key), position), RECORD).tobytes())


def _number(key: bytes) -> int:
    return int.from_bytes(key[:8], "little", signed=True)
