"""The memory in which one thread's native calls keep their lists and registers, and say why they stopped."""

import struct
import threading

import numpy as np

from ..steps.memory import MOST_BYTES, TooLarge
from ..steps.parameters import address_of
from .phases import LISTS

DONE, MISSED, DECLINED, FULL = range(4)
"""The statuses that the interpreter returns.

MISSED means that no trace fitted, DECLINED that a trace left the item to Python, and FULL that the workspace is too
small.
"""

ROOM, STATE, COUNT, KEY, LINK = range(0, 40, 8)
"""The offsets of the header's words.

ROOM is how many bytes the registers have, and each list on either side of its start. STATE is the fingerprint of the
state. COUNT is how many items were taken. KEY is the key of the traces that were wanted next, and LINK the
fingerprint of a word that one of them could not look up, or 0.
"""
SCRATCH = 40
"""The offset of the start and the end of the scratch memory, in which programs keep their tiles and pictures."""
RESULTS = 64
"""The offset of a word in which an entry point may return something beside its status."""
CURSORS = 128
"""The offset of four addresses for each list: its start, its end, and the limits of each."""
REGISTERS = CURSORS + LISTS * 32
SLACK = 64
"""Words are copied a vector at a time, so every buffer that is read or written has this many bytes to spare."""

KEPT_SCRATCH = 1 << 28
"""A thread keeps up to this many bytes between calls, since fresh pages cost more than the pass that fills them."""
_LEAST_SCRATCH = 1 << 18
_MOST_ROOM = 1 << 30
_unpack_miss = struct.Struct("=3q").unpack_from


class Workspace:
    """A header, the registers and the lists in one block, and the scratch memory in another."""

    def __init__(self, room: int = 1 << 14) -> None:
        self.room = room
        self._array = np.empty((REGISTERS + (room + SLACK) * (1 + 2 * LISTS)) // 8, np.int64)
        self._array[ROOM // 8] = room
        self.address = address_of(self._array)
        self.memory = self._array.data.cast("B")
        self.resize_scratch(_LEAST_SCRATCH)

    def start_of(self, target: int) -> int:
        """Return the offset at which a list starts, as long as nothing was prepended and no phase has swapped it."""
        return REGISTERS + (self.room + SLACK) * (2 + 2 * target)

    def result(self) -> int:
        """Return the word at RESULTS."""
        return int(self._array[RESULTS // 8])

    def resize_scratch(self, size: int) -> None:
        """Replace the scratch memory with `size` new bytes, aligned to 64."""
        if size > MOST_BYTES:
            raise TooLarge("the pictures between its passes", size)
        scratch = np.empty(size + 64, np.uint8)
        start = (address_of(scratch) + 63) & -64
        self._array[SCRATCH // 8 : SCRATCH // 8 + 2] = 0  # until the new memory is held, whatever interrupts this
        self._scratch = scratch
        self.scratch_start = start
        self.scratch_size = size
        self._array[SCRATCH // 8 : SCRATCH // 8 + 2] = start, start + size

    def grow_scratch(self) -> None:
        """Enlarge the scratch memory to an eighth more than it needs to reach the address at RESULTS."""
        self.resize_scratch((self.result() - int(self._array[SCRATCH // 8])) * 9 // 8)

    def trim_scratch(self) -> None:
        """Give the scratch memory back, if it is more than a thread keeps between calls."""
        if self.scratch_size > KEPT_SCRATCH:
            self.resize_scratch(_LEAST_SCRATCH)

    def last_miss(self) -> tuple[int, int, int]:
        """Return COUNT, KEY and LINK, which say where the interpreter stopped."""
        return _unpack_miss(self.memory, COUNT)


class _Workspaces(threading.local):
    """Holds a Workspace for each thread."""

    def __init__(self) -> None:
        self.current = Workspace()

    def grow(self) -> None:
        """Replace this thread's workspace with a larger, empty one."""
        if self.current.room >= _MOST_ROOM:
            raise ValueError("the draw has too many steps")
        self.current = Workspace(self.current.room * 4)


workspaces = _Workspaces()
