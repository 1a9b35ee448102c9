"""Running a batch's jobs: one upload, and a launch for each round. Nothing waits, unless the driver asks to."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from ...steps import Measure
from ...steps.memory import fetched, staging
from ..driver import Job, JobError, Orders, Wait, orders
from ..unbuilt import Unbuilt
from .kernel import BLOCK, ENTRY, INTERPRETED, OPTIONS, kernel_for
from .measures import read_on_host
from .operation import UPLOADED, Operation
from .programs import Programs
from .rounds import rounds_of

_MOST_JOBS = 65535
"""Of one launch. It is the limit of a grid's second axis."""


def run_all(jobs: Sequence[Job | Unbuilt], device: Any, repertoire: set[Operation]) -> None:
    """The jobs don't depend on each other. `repertoire` grows to hold all operations that their pipeline has needed."""
    if device.type != "cuda" and not (INTERPRETED and device.type == "cpu"):
        raise ValueError(f"backend='triton' needs CUDA tensors, not tensors on {device}")
    stretch, driven, place = _Stretch(device, repertoire), [], 0
    for job in jobs:
        if isinstance(job, Unbuilt):
            stretch.programs.add_unbuilt(job)
            stretch.places += range(place, place + len(job.samples))
            place += len(job.samples)
        else:
            if not stretch.add(place, job):
                driven.append((place, orders(*job)))
            place += 1
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        while True:
            waiting = [(place, own, wait) for place, own in driven if (wait := stretch.follow(place, own))]
            stretch.launch()
            if not waiting:
                return
            stretch.bring_back([wait for _, _, wait in waiting])
            stretch, driven = _Stretch(device, repertoire), [(place, own) for place, own, _ in waiting]


class _Stretch:
    """The work between two round trips."""

    def __init__(self, device: Any, repertoire: set[Operation]) -> None:
        self.device, self.repertoire, self.programs = device, repertoire, Programs()
        self.places: list[int] = []
        """For each job, which of the caller's it is part of. Those of one place run one after another."""
        self.tallies: Any = None

    def add(self, place: int, job: Job) -> bool:
        added = self.programs.add(job)
        if added:
            self.places.append(place)
        return added

    def follow(self, place: int, own: Orders) -> Wait | None:
        try:
            for order in own:
                if isinstance(order, Wait):
                    return order
                added = self.add(place, order)
                assert added, "the driver's jobs have no boundaries"
        except ValueError as error:
            raise JobError(place, error) from error
        return None

    def launch(self) -> None:
        if not self.places:
            return
        programs, device = self.programs, self.device
        words, starts = programs.written(lambda index, error: JobError(self.places[index], error))
        self.repertoire.update(*{own.operations for own in programs.structures})
        *self.offsets, tally = accumulate([own.tally for own in programs.structures], initial=0)
        before = programs.upload.size // 8
        table, launches, scratch = rounds_of(words, before, starts, self.places, self.offsets)
        host = staging((before + len(words) + table.size) * 8, device)
        programs.upload.write(memory := host.numpy())
        np.concatenate([words, table], out=memory.view(np.int64)[before:])
        upload = torch.empty_like(host, device=device).copy_(host, non_blocking=True).view(torch.int64)
        assert upload.data_ptr() < UPLOADED
        scratches = torch.empty(scratch // 8, dtype=torch.int64, device=device) if scratch else upload
        self.tallies = torch.zeros(tally // 8, dtype=torch.int64, device=device) if tally else None

        kernel = kernel_for(frozenset(self.repertoire))
        buffers = upload, scratches, upload if self.tallies is None else self.tallies
        with np.errstate(all="ignore"):  # for the interpreter
            for count, widest, end in launches:
                for start in range(end - count, end, _MOST_JOBS):
                    grid = widest, min(_MOST_JOBS, end - start)
                    kernel[grid](*buffers, before + len(words) + start * ENTRY, BLOCK=BLOCK, **OPTIONS)

    def bring_back(self, waits: Sequence[Wait]) -> None:
        wanted = [wait for wait in waits if wait.pixels is not None]
        surveyed = self.tallies is not None and len(wanted) < len(waits)
        arrays = fetched([wait.pixels for wait in wanted] + [self.tallies] * surveyed)
        for wait, array in zip(wanted, arrays):
            wait.pixels = array
        for index, (steps, *_, destination) in self.programs.built.items() if surveyed else ():
            if destination is None:
                tally = arrays[-1].view(np.uint8)[self.offsets[index] :]
                taken = [step for step in steps if type(step) is Measure]
                for measure, part in zip(taken, self.programs.structures[index].tallied):
                    if measure.into is not None:
                        read_on_host(measure.statistic, tally[part], measure.into)
