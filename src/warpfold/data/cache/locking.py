"""Taking turns to write, among threads and processes. The system ends the turn of a process that is killed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, held: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if held else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(descriptor: int, held: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX if held else fcntl.LOCK_UN)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the lock on this file, and hold it during the block."""
    with open(path, "ab") as file:
        _set_lock(file.fileno(), True)
        try:
            yield
        finally:
            _set_lock(file.fileno(), False)  # closing is not enough if a fork has copied the descriptor
