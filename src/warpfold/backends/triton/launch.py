"""Running a batch's jobs: one upload, and a launch for each round. Nothing waits, unless the driver asks to."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from ...jit.library import current, renew
from ...steps import Measure, form_after
from ...steps.memory import fetched, staging
from ..columns import Columns
from ..driver import Job, JobError, Orders, Wait, orders
from .declaring import Kernels
from .kernel import ENTRY, INTERPRETED, kernel_for
from .kernels.measures import size_of
from .kernels.operation import UPLOADED
from .programs import Programs
from .rounds import rounds_of

_MOST_JOBS = 65535
"""Of one launch. It is the limit of a grid's second axis."""


def run_all(jobs: Sequence[Job | Columns], device: Any, kernels: Kernels) -> None:
    """The jobs don't depend on each other. Their pipeline's `kernels` grow if they lack an operation."""
    if device.type != "cuda" and not (INTERPRETED and device.type == "cpu"):
        raise ValueError(f"backend='triton' needs CUDA tensors, not tensors on {device}")
    renew()
    stretch, driven, place = _Stretch(device, kernels), [], 0
    for job in jobs:
        if isinstance(job, Columns):
            stretch.programs.add_columns(job)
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
            stretch, driven = _Stretch(device, kernels), [(place, own) for place, own, _ in waiting]


class _Stretch:
    """The work between two round trips."""

    def __init__(self, device: Any, kernels: Kernels) -> None:
        self.device, self.kernels, self.library = device, kernels, current()
        self.programs = Programs(self.library)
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
        *offsets, tally = accumulate(words[starts + 1].tolist(), initial=0)
        self.surveyed = words[starts + 2] + offsets
        """Where each job's Readbacks have their results."""
        before = programs.upload.size // 8
        table, launches, scratch, codes = rounds_of(self.library, words, before, starts, self.places, offsets)
        if not self.kernels.codes.issuperset(codes):
            self.kernels.declare([programs.job(index)[:3] for index in range(len(starts))], codes)
        host = staging((before + len(words) + table.size) * 8, device)
        programs.upload.write(memory := host.numpy())
        np.concatenate([words, table], out=memory.view(np.int64)[before:])
        upload = torch.empty_like(host, device=device).copy_(host, non_blocking=True).view(torch.int64)
        assert upload.data_ptr() < UPLOADED
        scratches = torch.empty(scratch // 8, dtype=torch.int64, device=device) if scratch else upload
        self.tallies = torch.zeros(tally // 8, dtype=torch.int64, device=device) if tally else None

        kernels = {family: kernel_for(own, device) for family, own in enumerate(self.kernels.families) if own}
        buffers = upload, scratches, upload if self.tallies is None else self.tallies
        with np.errstate(all="ignore"):  # for the interpreter
            for count, widest, end, family in launches:
                for start in range(end - count, end, _MOST_JOBS):
                    grid = widest, min(_MOST_JOBS, end - start), 1
                    kernels[family][grid](*buffers, before + len(words) + start * ENTRY)

    def bring_back(self, waits: Sequence[Wait]) -> None:
        wanted = [wait for wait in waits if wait.pixels is not None]
        surveyed = self.tallies is not None and len(wanted) < len(waits)
        arrays = fetched([wait.pixels for wait in wanted] + [self.tallies] * surveyed)
        for wait, array in zip(wanted, arrays):
            wait.pixels = array
        for index, (steps, form, *_, destination) in self.programs.built.items() if surveyed else ():
            if destination is None:
                tally, channels = arrays[-1].view(np.uint8)[self.surveyed[index] :], form_after(steps, form).channels
                for measure in steps:
                    if type(measure) is Measure and measure.into is not None:
                        size = size_of(measure.statistic, channels)
                        measure.into.reshape(-1)[:] = tally[:size].view(measure.into.dtype)  # one may serve all
                        tally = tally[size:]
