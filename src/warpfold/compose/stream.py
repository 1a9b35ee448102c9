"""The draws of calls that bring no key."""

import itertools
import os
import sys
from typing import Any

import numpy as np

from ..steps.lazy import loaded
from ..transforms.rng import GOLDEN, mix, scramble

_MANY = 64
"""From this many seeds on, NumPy is faster, even when the last batch has pushed its code out of the cache."""
_forks = 0
"""How many forks lie between this process and the one that imported warpfold."""
_arrivals = itertools.count()


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


def _rank() -> int | None:
    distributed = loaded("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank()
    given = os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or ""
    return int(given) if given.isdigit() else None


def worker(arrival: int = 0) -> tuple[int, ...]:
    """What sets this process apart from its siblings, in a way that a rerun repeats where it can."""
    loading = loaded("torch.utils.data")
    if loading and (info := loading.get_worker_info()):
        return (info.seed,)  # new for each worker and epoch
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        # A pool sends the pipeline anew with each task, and each copy would start at the same draw.
        return *multiprocessing.current_process()._identity, arrival
    return (os.getpid(),) if _forks else ()


class Stream:
    """A count of calls, mixed with the seed, the rank and the worker. Threads share it, so each gets other draws."""

    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self.keyed = mix(0, () if seed is None else seed)
        """The state that keys are mixed into."""
        self._base = mix(1, os.urandom(8) if seed is None else seed)
        self._calls, self._last = itertools.count(), -1
        self._rank, self._arrival = _rank(), 0
        self._origin, self._forks = 0, -1

    def next(self) -> int:
        call = self._last = next(self._calls)
        return scramble(self._origin + call * GOLDEN) if self._forks == _forks else self._state(call)

    def take(self, count: int) -> list[int]:
        """What so many calls of `next` give."""
        if count < _MANY or self._forks != _forks:
            return [self.next() for _ in range(count)]
        calls = list(itertools.islice(self._calls, count))
        self._last = calls[-1]
        return scramble(np.array(calls, np.uint64) * np.uint64(GOLDEN) + np.uint64(self._origin)).tolist()

    def peek(self) -> int:
        return self._state(self._last + 1)

    def _state(self, call: int) -> int:
        if self._forks != _forks:
            self._rank = _rank() or self._rank
            self._origin, self._forks = mix(self._base, (self._rank or 0, *worker(self._arrival))), _forks
        return scramble(self._origin + call * GOLDEN)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker can't ask torch for its rank, so the rank travels with the pipeline.
        return {"version": 1, "seed": self.seed, "calls": self._last + 1, "rank": _rank() or self._rank}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Stream.__init__(self, state["seed"])
        self._calls, self._last = itertools.count(state["calls"]), state["calls"] - 1
        self._rank, self._arrival = state["rank"], next(_arrivals)
