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
"""The key of the last slot, which all keys share once the other slots are taken."""


class _Counters:
    """One process's counts. Each key, a (label, outcome), has a slot in `counts`."""

    def __init__(self) -> None:
        self.slots: dict[tuple[str, str], int] = {}
        self.counts = memoryview(bytearray(8 * _SLOTS)).cast("Q")
        self._path: str | None = None
        self._lock = threading.RLock()

    def slot(self, key: tuple[str, str]) -> int:
        """Return the key's slot, and give it one if it is new."""
        with self._lock:
            key = key if key in self.slots or len(self.slots) < _SLOTS - 1 else _OVERFLOW
            if key not in self.slots:
                try:
                    self._publish(key)
                except OSError:  # the program goes on, and the summary lacks the rest of this process
                    self._path = None
                self.slots[key] = len(self.slots)
            return self.slots[key]

    def _publish(self, key: tuple[str, str]) -> None:
        """Append a new key to this process's .keys file. The first key moves the counts into a mapped .counts file."""
        if not self.slots and (folder := os.environ.get(FOLDER_VARIABLE)):
            handle, path = tempfile.mkstemp(".counts", dir=folder)
            with open(handle, "r+b") as file:
                file.write(self.counts)
                file.flush()
                self.counts = memoryview(mmap.mmap(handle, 0)).cast("Q")
            self._path = path.removesuffix(".counts") + ".keys"
        if self._path:
            with open(self._path, "a", encoding="utf-8", errors="backslashreplace") as keys:
                keys.write("\t".join(" ".join(text.split()) for text in key) + "\n")


_counters = _Counters()


def restart() -> None:
    """Start this process's counts from zero."""
    global _counters
    _counters = _Counters()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=restart)


def add(label: str, outcome: str) -> None:
    """Count one call of the container with this label."""
    counters = _counters
    slot = counters.slots.get((label, outcome))
    if slot is None:
        slot = counters.slot((label, outcome))
    counters.counts[slot] += 1


def counts() -> dict[tuple[str, str], int]:
    """Return this process's counts, by (label, outcome)."""
    return {key: _counters.counts[slot] for key, slot in _counters.slots.copy().items()}
