"""Running jobs. Each is planned and run in one native call, which needs Python only where it lacks a trace.

Jobs, programs and lists of sizes are passed as `bytes`, which native code only reads. It writes only to the workspace,
the destination array and the `progress` array of a batch.
"""

import ctypes
import struct
from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...jit import Phase
from ...jit.library import Library, current, pointers_to, renew
from ...jit.llvm.target import Unsupported
from ...jit.loading import imported
from ...jit.locking import compiling
from ...jit.traces import packed
from ...jit.workspace import workspaces
from ...plan import PHASES, Begin, Needs, Options, Origins, Start, items_of
from ...steps import Boundary, Form, Mix, Pixel, Step, Steps
from ...steps.parameters import address_of
from ..columns import Columns
from ..driver import Job, drive, one_by_one
from ..encoding import Encoder
from ..threads import spread
from . import running

pack_arrays = struct.Struct("=2q").pack
"""Packs the ids of a job's source and destination. The job's `head` and its steps' words follow them."""


def _schedule(begin: Begin, needs: Needs) -> Phase:
    """Start the scheduling phase.

    The stages are imported only if a trace must be recorded, which a process with a filled cache may never do.
    """
    return imported(".schedule", __package__).start(begin, needs)


def _origins(begin: Begin) -> Origins:
    scratch, (address, *strides), *_ = begin.memory
    return Origins(scratch, address, tuple(strides))


def _begin(form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any]) -> Begin:
    """Return the planner's first item. Its numbers are in the order in which `running._push_job` lists them."""
    places = [(address_of(array), *array.strides) for array in (source, destination)]
    return Begin(form, options, _schedule, (workspaces.current.scratch_start, *places, destination.shape), _origins)


class Native:
    """The native entry points of one library, and the encoder of the jobs that they take."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.encoder = Encoder(library)
        self.run = library.entry(running.run_job, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        """`run(job, workspace, size, dry)` returns 0 once the job is done."""
        self._heads: dict[Hashable, bytes] = {}

    def head(self, form: Form, options: Options) -> bytes:
        """Return the part of an encoded job that depends on neither its arrays nor its steps."""
        key = options, form[1], form[2], len(form[0])
        if not (head := self._heads.get(key)):
            like = np.empty((0,) * (len(form.canvas) + 1))
            frame = self.encoder.frame(_begin(form, options, like, like))
            head = self._heads[key] = struct.pack("=4q", self.library.address, *frame)
        return head

    def job(
        self, steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any] | None
    ) -> bytes | None:
        """Encode a job for `run`. Return None if its steps need the driver, as a boundary does."""
        if (words := self.encoder.words(steps, options.mask)) is None:
            return None
        arrays = pack_arrays(id(source), id(source if destination is None else destination))
        return arrays + self.head(form, options) + words


def native() -> Native:
    """Return the entry points of the current library."""
    library = current()
    return library.derived.get(Native) or library.derived.setdefault(Native, Native(library))


def run(steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any] | None) -> None:
    """Take the source through the steps, and write the result to the destination, if there is one."""
    entries = native()
    if job := entries.job(steps, form, options, source, destination):
        if status := entries.run(job, workspaces.current.address, len(job), 0):
            _run_slowly(status, (steps, form, options, source, destination))
    elif options.mask and len(kept := [step for step in steps if not _only_colours(step)]) < len(steps):
        run(kept, form, options, source, destination)
    else:
        drive(run, steps, form, options, source, destination)


def _only_colours(step: Step) -> bool:
    return type(step) is Pixel or (isinstance(step, Boundary) and type(step) is not Mix)


def prepare(
    steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any] | None
) -> tuple[Native, bytes | None]:
    """Load or make all the traces and stages that a job needs. The job must not need the driver.

    Return the entry points, and the job's program if it had to be planned in Python, or else None.
    """
    written = source if destination is None else destination
    with compiling:
        renew()
        entries = native()
        job = entries.job(steps, form, options, source, destination)
        assert job
        outcome = entries.library.complete(
            lambda: entries.run(job, workspaces.current.address, len(job), 1),
            lambda: (Start(), items_of(_begin(form, options, source, written), steps), PHASES + 1),
        )
    return entries, packed(outcome) if isinstance(outcome, list) else None


def _run_slowly(status: int, job: Job) -> None:
    """Finish a job whose first attempt returned `status`, because it lacked a trace or scratch memory."""
    try:
        while status:
            if status == running.TOO_LARGE:
                workspaces.current.grow_scratch()
                entries = native()
                program = None
            else:
                entries, program = prepare(*job)
            if program:
                run_program = entries.library.entry(running.run_program, ctypes.c_char_p, ctypes.c_void_p)
                status = run_program(program, workspaces.current.address)
            elif words := entries.job(*job):
                status = entries.run(words, workspaces.current.address, len(words), 0)
    except Unsupported:
        imported("..array", __package__).run(*job)
    finally:
        workspaces.current.trim_scratch()


def run_all(jobs: Sequence[Job | Columns], threads: int = 1) -> None:
    """Run independent jobs, in one native call for each thread, so that threads seldom queue for the GIL.

    A job that the native call can't finish is then run by itself.
    """
    entries = native()
    listed: list[bytes | None] = []
    arrays: list[object] = [jobs]
    for job in jobs:
        if isinstance(job, Columns):
            sources, results = ([*map(column.__getitem__, job.samples)] for column in (job.sources, job.destinations))
            ids = map(pack_arrays, map(id, sources), map(id, results))
            heads = map(add, ids, repeat(entries.head(job.form, job.options)))
            words: Iterable[bytes] = job.words
            if job.last:
                words = map(add, words, repeat(entries.encoder.words(job.last, job.options.mask)))
            listed += map(add, heads, words)
            arrays += sources, results
        else:
            listed.append(entries.job(*job))
    left = _run_listed(entries, listed, arrays, threads) if len(listed) > 1 else range(len(listed))
    spread(lambda part: one_by_one(run, jobs, left[part.start : part.stop]), len(left), threads)


def _run_listed(entries: Native, listed: Sequence[bytes | None], owner: object, threads: int) -> Sequence[int]:
    """Run the encoded jobs, and return the indices of those that are left undone.

    `owner` holds every array that they name, and is kept alive for as long as any thread may still run one.
    """
    count = len(listed)
    size = workspaces.current.scratch_size
    run_jobs = entries.library.entry(running.run_jobs, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2, ctypes.c_char_p)
    run_job = entries.library.function(running.run_job)[0].value
    pointers = pointers_to(listed)
    progress = (ctypes.c_int64 * (count // 8 + 2))()
    sizes = struct.pack(f"={count}q", *[len(job or b"") for job in listed])

    def take_jobs(_: range, _owner: object = owner) -> None:
        if (workspace := workspaces.current).scratch_size < size:
            workspace.resize_scratch(size)
        run_jobs(pointers, workspace.address, progress, count, run_job, sizes)

    spread(take_jobs, min(threads, count), threads)
    return [place for place, flag in enumerate(bytes(progress)[8 : 8 + count]) if not flag]
