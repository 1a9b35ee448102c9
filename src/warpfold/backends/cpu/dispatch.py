"""Running jobs: each is planned and run in one native call, which needs Python only where it lacks a trace."""

import ctypes
import struct
from collections.abc import Hashable, Sequence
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
from ...steps import Boundary, Form, Mix, Pixel, Steps
from ...steps.parameters import address_of
from ..columns import Columns
from ..driver import Job, drive, one_by_one
from ..encoding import Encoder
from ..threads import spread
from . import running

pack_arrays = struct.Struct("=2q").pack
"""A job is the objects of its source and its destination, its `head`, and its steps' words."""


def _schedule(begin: Begin, needs: Needs) -> Phase:
    """The stages are imported only if a trace must be recorded, which a process with a filled cache may never do."""
    return imported(".schedule", __package__).start(begin, needs)


def _origins(begin: Begin) -> Origins:
    scratch, (address, *strides), *_ = begin.memory
    return Origins(scratch, address, tuple(strides))


def _begin(form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any]) -> Begin:
    """Its numbers are in the order in which `running` lists them."""
    places = [(address_of(array), *array.strides) for array in (source, destination)]
    return Begin(form, options, _schedule, (workspaces.own.scratch_start, *places, destination.shape), _origins)


class Native:
    """A library's entry points."""

    def __init__(self, library: Library) -> None:
        self.library, self.encoder = library, Encoder(library)
        self.run = library.entry(running.run_job, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        """`run(job, workspace, size, dry)` returns 0 once the job is done."""
        self._heads: dict[Hashable, bytes] = {}

    def head(self, form: Form, options: Options) -> bytes:
        key = options, form[1], form[2], len(form[0])
        if not (head := self._heads.get(key)):
            like = np.empty((0,) * (len(form.canvas) + 1))
            frame = self.encoder.frame(_begin(form, options, like, like))
            head = self._heads[key] = struct.pack("=4q", self.library.address, *frame)
        return head

    def job(self, steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: Any) -> bytes | None:
        """None if it needs the driver."""
        if (words := self.encoder.words(steps, options.mask)) is None:
            return None
        arrays = pack_arrays(id(source), id(source if destination is None else destination))
        return arrays + self.head(form, options) + words


def native() -> Native:
    library = current()
    return library.derived.get(Native) or library.derived.setdefault(Native, Native(library))


def run(steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any] | None) -> None:
    own = native()
    if job := own.job(steps, form, options, source, destination):
        if status := own.run(job, workspaces.own.address, len(job), 0):
            _run_slowly(status, steps, form, options, source, destination)
    elif options.mask and len(kept := [step for step in steps if not _only_colours(step)]) < len(steps):
        run(kept, form, options, source, destination)
    else:
        drive(run, steps, form, options, source, destination)


def _only_colours(step: Any) -> bool:
    return type(step) is Pixel or (isinstance(step, Boundary) and type(step) is not Mix)


def prepare(steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: Any) -> tuple[Native, Any]:
    """Load or make all that a job without the driver needs. Return its program, if no trace makes that."""
    written = source if destination is None else destination
    with compiling:
        renew()
        own = native()
        job = own.job(steps, form, options, source, destination)
        assert job
        outcome = own.library.complete(
            lambda: own.run(job, workspaces.own.address, len(job), 1),
            lambda: (Start(), items_of(_begin(form, options, source, written), steps), PHASES + 1),
        )
    return own, packed(outcome) if isinstance(outcome, list) else None


def _run_slowly(status: int, *job: Any) -> None:
    """The first attempt lacked a trace, or scratch memory."""
    try:
        while status:
            if status == running.TOO_LARGE:
                workspaces.own.grow_scratch()
            own, program = prepare(*job) if status != running.TOO_LARGE else (native(), None)
            if program:
                run_program = own.library.entry(running.run_program, ctypes.c_char_p, ctypes.c_void_p)
                status = run_program(program, workspaces.own.address)
            elif words := own.job(*job):
                status = own.run(words, workspaces.own.address, len(words), 0)
    except Unsupported:
        imported("..array", __package__).run(*job)
    finally:
        workspaces.own.trim_scratch()


def run_all(jobs: Sequence[Job | Columns], threads: int = 1) -> None:
    """They run in one native call for each thread, so that threads seldom queue for the GIL."""
    own = native()
    listed: list[bytes | None] = []
    arrays: list[Any] = [jobs]
    for job in jobs:
        if isinstance(job, Columns):
            sources, results = ([*map(column.__getitem__, job.samples)] for column in (job.sources, job.destinations))
            heads = map(
                add, map(pack_arrays, map(id, sources), map(id, results)), repeat(own.head(job.form, job.options))
            )
            words = (
                map(add, job.words, repeat(own.encoder.words(job.last, job.options.mask))) if job.last else job.words
            )
            listed += map(add, heads, words)
            arrays += sources, results
        else:
            listed.append(own.job(*job))
    left = _run_listed(own, listed, arrays, threads) if len(listed) > 1 else range(len(listed))
    spread(lambda part: one_by_one(run, jobs, left[part.start : part.stop]), len(left), threads)


def _run_listed(own: Native, listed: Sequence[bytes | None], owner: object, threads: int) -> Sequence[int]:
    """Return the places of those left undone. `owner` holds every array that they name."""
    count, size = len(listed), workspaces.own.scratch_size
    run_jobs = own.library.entry(running.run_jobs, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2, ctypes.c_char_p)
    run_job = own.library.function(running.run_job)[0].value
    pointers, progress = pointers_to(listed), (ctypes.c_int64 * (count // 8 + 2))()
    sizes = struct.pack(f"={count}q", *[len(job or b"") for job in listed])

    def take_jobs(_: range, _owner: object = owner) -> None:
        if (workspace := workspaces.own).scratch_size < size:
            workspace.resize_scratch(size)
        run_jobs(pointers, workspace.address, progress, count, run_job, sizes)

    spread(take_jobs, min(threads, count), threads)
    return [place for place, flag in enumerate(bytes(progress)[8 : 8 + count]) if not flag]
