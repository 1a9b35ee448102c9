"""Locks between processes. The system releases one when its file is closed, however its process ends."""

import os
import sys
import time
from pathlib import Path
from typing import BinaryIO

_PAUSE = 0.05

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def try_lock(path: Path) -> BinaryIO | None:
    """Return the open file, which holds the lock until it is closed, or None if the lock is taken."""
    file = path.open("ab")
    try:
        _take(file.fileno())
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError | PermissionError):
            return None
        raise OSError(error.errno, f"can't lock a file: {error.strerror}", os.fspath(path)) from None
    return file


def lock(path: Path) -> BinaryIO:
    """Wait for the lock, and return the open file that holds it."""
    while not (file := try_lock(path)):
        time.sleep(_PAUSE)
    return file
