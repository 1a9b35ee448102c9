"""Counts of calls, by container and outcome.

Under `warpfold run` each process keeps them in a mapped file, since workers end without running their exit handlers.
"""

import mmap
import os
import tempfile
import threading

FOLDER_VARIABLE = "WARPFOLD_RUN"
_SLOTS = 512
_OVERFLOW = "further containers", "they are too many to count apart"


class _Tally:
    def __init__(self) -> None:
        self.places: dict[tuple[str, str], int] = {}
        self.counts = memoryview(bytearray(8 * _SLOTS)).cast("Q")
        self._path: str | None = None
        self._lock = threading.RLock()

    def place(self, key: tuple[str, str]) -> int:
        with self._lock:
            key = key if key in self.places or len(self.places) < _SLOTS - 1 else _OVERFLOW
            if key not in self.places:
                try:
                    self._publish(key)
                except OSError:  # the program goes on, and the summary lacks the rest of this process
                    self._path = None
                self.places[key] = len(self.places)
            return self.places[key]

    def _publish(self, key: tuple[str, str]) -> None:
        if not self.places and (folder := os.environ.get(FOLDER_VARIABLE)):
            handle, path = tempfile.mkstemp(".counts", dir=folder)
            with open(handle, "r+b") as file:
                file.write(self.counts)
                file.flush()
                self.counts = memoryview(mmap.mmap(handle, 0)).cast("Q")
            self._path = path.removesuffix(".counts") + ".keys"
        if self._path:
            with open(self._path, "a", encoding="utf-8", errors="backslashreplace") as keys:
                keys.write("\t".join(" ".join(text.split()) for text in key) + "\n")


_tally = _Tally()


def restart() -> None:
    global _tally
    _tally = _Tally()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=restart)


def add(label: str, outcome: str) -> None:
    tally = _tally
    place = tally.places.get((label, outcome))
    if place is None:
        place = tally.place((label, outcome))
    tally.counts[place] += 1


def counts() -> dict[tuple[str, str], int]:
    return {key: _tally.counts[place] for key, place in _tally.places.copy().items()}
