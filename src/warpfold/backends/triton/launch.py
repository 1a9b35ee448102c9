"""Running a batch's jobs: one upload, and a launch for each round. Nothing waits, unless the driver asks to."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import NDArray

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
"""The most jobs of one launch, which is the limit of a grid's second axis."""


def run_all(jobs: Sequence[Job | Columns], device: torch.device, kernels: Kernels) -> None:
    """Run independent jobs on the device. Their pipeline's `kernels` grow if they lack an operation."""
    if device.type != "cuda" and not (INTERPRETED and device.type == "cpu"):
        raise ValueError(f"backend='triton' needs CUDA tensors, not tensors on {device}")
    renew()
    submission = _Submission(device, kernels)
    driven = []
    place = 0
    for job in jobs:
        if isinstance(job, Columns):
            submission.programs.add_columns(job)
            submission.places += range(place, place + len(job.samples))
            place += len(job.samples)
        else:
            if not submission.add(place, job):
                driven.append((place, orders(*job)))
            place += 1
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        while True:
            waiting = [
                (place, pending, wait) for place, pending in driven if (wait := submission.follow(place, pending))
            ]
            submission.launch()
            if not waiting:
                return
            submission.bring_back([wait for _, _, wait in waiting])
            submission = _Submission(device, kernels)
            driven = [(place, pending) for place, pending, _ in waiting]


class _Submission:
    """The jobs that are launched together, between two round trips to the host."""

    def __init__(self, device: torch.device, kernels: Kernels) -> None:
        self.device = device
        self.kernels = kernels
        self.library = current()
        self.programs = Programs(self.library)
        self.places: list[int] = []
        """For each job, the index of the caller's job that it is part of. Parts of one job run one after another."""
        self.accumulators: torch.Tensor | None = None

    def add(self, place: int, job: Job) -> bool:
        """Add a job, or return False if it needs the driver."""
        added = self.programs.add(job)
        if added:
            self.places.append(place)
        return added

    def follow(self, place: int, pending: Orders) -> Wait | None:
        """Add the driver's jobs up to its next Wait, and return that Wait. Return None once the driver has finished."""
        try:
            for order in pending:
                if isinstance(order, Wait):
                    return order
                added = self.add(place, order)
                assert added, "the driver's jobs have no boundaries"
        except ValueError as error:
            raise JobError(place, error) from error
        return None

    def launch(self) -> None:
        """Plan the jobs, upload their programs, and launch each round."""
        if not self.places:
            return
        programs = self.programs
        device = self.device
        words, starts = programs.written(lambda index, error: JobError(self.places[index], error))
        *offsets, accumulator_bytes = accumulate(words[starts + 1].tolist(), initial=0)
        self.readbacks_at = words[starts + 2] + offsets
        """For each job, the offset in the accumulators of its Readbacks' results."""
        before = programs.upload.size // 8
        table, launches, scratch, codes = rounds_of(self.library, words, before, starts, self.places, offsets)
        if not self.kernels.codes.issuperset(codes):
            self.kernels.declare([(*programs.job(index)[:3], ()) for index in range(len(starts))], codes)
        host = staging((before + len(words) + table.size) * 8, device)
        programs.upload.write(memory := host.numpy())
        np.concatenate([words, table], out=memory.view(np.int64)[before:])
        upload = torch.empty_like(host, device=device).copy_(host, non_blocking=True).view(torch.int64)
        assert upload.data_ptr() < UPLOADED
        scratches = torch.empty(scratch // 8, dtype=torch.int64, device=device) if scratch else upload

        if accumulator_bytes:
            self.accumulators = torch.zeros(accumulator_bytes // 8, dtype=torch.int64, device=device)

        kernels = {
            family: kernel_for(operations, device)
            for family, operations in enumerate(self.kernels.families)
            if operations
        }
        buffers = upload, scratches, upload if self.accumulators is None else self.accumulators
        with np.errstate(all="ignore"):  # for the interpreter
            for count, widest, end, family in launches:
                for start in range(end - count, end, _MOST_JOBS):
                    grid = widest, min(_MOST_JOBS, end - start), 1
                    kernels[family][grid](*buffers, before + len(words) + start * ENTRY)

    def bring_back(self, waits: Sequence[Wait]) -> None:
        """Fetch, in one wait, the pixels that the Waits ask for and the results of all readbacks."""
        wanted = [wait for wait in waits if wait.pixels is not None]
        tensors = [wait.pixels for wait in wanted]
        has_readbacks = self.accumulators is not None and len(wanted) < len(waits)
        arrays = fetched([*tensors, self.accumulators] if has_readbacks else tensors)
        for wait, array in zip(wanted, arrays):
            wait.pixels = array
        if has_readbacks:
            self._deliver(arrays[-1].view(np.uint8))

    def _deliver(self, accumulators: NDArray[np.uint8]) -> None:
        """Copy the readbacks' results to the arrays that they were measured `into`. One value may fill all channels."""
        for index, (steps, form, *_, destination) in self.programs.built.items():
            if destination is None:
                results = accumulators[self.readbacks_at[index] :]
                channels = form_after(steps, form).channels
                for measure in steps:
                    if type(measure) is Measure and measure.into is not None:
                        size = size_of(measure.statistic, channels)
                        measure.into.reshape(-1)[:] = results[:size].view(measure.into.dtype)
                        results = results[size:]
