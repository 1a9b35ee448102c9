"""Sharing a batch among threads.

Ctrl-C can raise KeyboardInterrupt between any two bytecodes of the main thread. That can leave a lock of
`concurrent.futures` or `threading.Condition` taken for good, so this module uses only primitives that are written in C.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from queue import SimpleQueue

from ..steps.lazy import loaded
from .cgroups import cpu_quota

_LONGEST_SHARE = 8
"""A thread takes up to this many items at a time, since each return from native code may have to wait for the GIL."""
MOST_THREADS = 1024


def usable_cores() -> int:
    """Return how many cores this process may use. In a torch loader's worker it is 1, as its siblings use the rest."""
    loading = loaded("torch.utils.data")
    if loading and loading.get_worker_info():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


class Task:
    """A function that a thread of the pool will call, unless it is cancelled first. It must not raise."""

    def __init__(self, function: Callable[[], None]) -> None:
        self.function: Callable[[], None] | None = function
        self.running = threading.RLock()

    def cancel_or_wait(self) -> None:
        """On return, the function has finished or will never start. After an interrupt, this may be called again."""
        self.running.acquire()  # and never released, which keeps the pool's threads out
        self.function = None


class _Pool:
    """A pool of threads, which starts another only when none is idle."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._tasks = SimpleQueue[Task]()
        self._idle = deque[None]()

    def submit(self, task: Task) -> None:
        try:
            self._idle.pop()
        except IndexError:
            threading.Thread(target=self._serve, name="warpfold", daemon=True).start()
        self._tasks.put(task)

    def _serve(self) -> None:
        while True:
            task = self._tasks.get()
            claimed = task.running.acquire(blocking=False)
            if claimed and task.function:
                task.function()
            task.function = None  # so that an idle thread holds no pixels
            self._idle.append(None)  # before the caller goes on, whose next batch would otherwise start a thread
            if claimed:
                task.running.release()


_pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


@lru_cache(maxsize=64)
def _parts(count: int, threads: int) -> list[range]:
    """Cut `range(count)` into parts, which shrink towards the end so that the threads finish together."""
    parts = []
    start = 0
    while start < count:
        size = max(min((count - start) // (threads * 3), _LONGEST_SHARE), 1)
        parts.append(range(start, start + size))
        start += size
    return parts


def spread(work: Callable[[range], None], count: int, threads: int) -> None:
    """Call `work` on parts of `range(count)`, on this thread too. The earliest part's error is raised.

    It waits for the other threads even if it is interrupted, but a second interrupt ends the wait. So `work` must hold
    a reference to every object whose address it gives to native code.
    """
    if count and 1 in (threads, count):
        work(range(count))
        return
    parts = deque(_parts(count, threads))
    errors: dict[int, BaseException] = {}

    def take_parts() -> None:
        while not errors:
            try:
                part = parts.popleft()  # unlike a shared iterator, this is atomic without the GIL too
            except IndexError:
                return
            try:
                work(part)
            except BaseException as error:
                errors[part.start] = error

    helpers = [Task(take_parts) for _ in range(min(threads, count) - 1)]
    try:
        for helper in helpers:
            _pool.submit(helper)
        take_parts()
        for helper in helpers:
            helper.cancel_or_wait()
    except BaseException:
        parts.clear()
        for helper in helpers:
            helper.cancel_or_wait()
        raise
    if errors:
        # An interrupt goes before the errors of other parts, which the caller may catch and ignore.
        raise errors[min(errors, key=lambda start: (isinstance(errors[start], Exception), start))]
