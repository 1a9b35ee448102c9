"""Sharing a batch among threads."""

import math
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, lru_cache
from pathlib import Path

_LONGEST_SHARE = 8
"""A thread takes up to this many items at a time, since each return from native code may have to wait for the GIL."""
MOST_THREADS = 1024


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, "warpfold")  # it starts a thread only when none is idle


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _quota() -> float:
    """A container's share of the machine, in cores."""
    try:
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return int(allowed) / int(period)
    except (OSError, ValueError):
        return math.inf


def usable_cores() -> int:
    """One inside a loader's worker, whose siblings have the others."""
    loading = sys.modules.get("torch.utils.data")
    if loading and loading.get_worker_info():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _quota()))


@lru_cache(maxsize=64)
def _parts(count: int, threads: int) -> list[range]:
    """They shrink towards the end, so that the threads finish together."""
    parts, start = [], 0
    while start < count:
        parts.append(range(start, start := start + max(min((count - start) // (threads * 3), _LONGEST_SHARE), 1)))
    return parts


def spread(work: Callable[[range], None], count: int, threads: int) -> None:
    """Call `work` on parts of `range(count)`, on this thread too. The earliest part's error is raised."""
    if count and 1 in (threads, count):
        work(range(count))
        return
    parts, errors = iter(_parts(count, threads)), dict[int, BaseException]()

    def take_parts() -> None:
        while not errors and (part := next(parts, None)):
            try:
                work(part)
            except BaseException as error:
                errors[part.start] = error

    helpers = [_pool().submit(take_parts) for _ in range(min(threads, count) - 1)]
    try:
        take_parts()
    finally:
        # No thread may still be writing when the caller goes on.
        if started := [helper for helper in helpers if not helper.cancel()]:
            wait(started)
    if errors:
        raise errors[min(errors)]
