"""The programs of a batch's jobs, all planned by their traces in one native call."""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from operator import add

import numpy as np
import torch
from numpy.typing import NDArray

from ...jit import INPUT, OUTPUT
from ...jit.interpreter import Machine
from ...jit.library import Library, pointers_to
from ...jit.llvm.builder import Function
from ...jit.llvm.values import I64, POINTER
from ...jit.traces import packed
from ...jit.workspace import RESULTS, workspaces
from ...plan import PHASES, Begin, Start, items_of
from ...steps.parameters import address_of
from ..columns import Columns
from ..driver import Job
from ..encoding import Encoder
from .schedule import origins, start
from .upload import Upload

Words = NDArray[np.int64]
_pack_word = struct.Struct("=q").pack
_NO_ROOM = -1
_GUESS, _SPARE = 256, 1 << 13
"""The words that are first allotted to each program, and the further ones for a few long programs.

If a job finds no room, the buffer grows and that job is planned again.
"""


def _emit(code: Function) -> None:
    """`emit(jobs, context, first, stop, room, dry)` plans jobs. Each is its size, the first state, and its items.

    The context is only read. It holds the addresses of the library's table, the workspace, the array of words, and the
    array of where each program starts among them. The result is the status of the first job that could not be planned,
    whose index is left in RESULTS.
    """
    jobs, context, first, stop, room, dry = code.arguments
    table, workspace, words, starts = ((context + field * 8).load(POINTER) for field in range(4))
    machine = Machine(code, table, workspace)
    for index in code.range(first, stop):
        (workspace + RESULTS).store(index)
        job = (jobs + index * 8).load(POINTER)
        machine.reset()
        machine.append(INPUT, job + 16, job.load(I64))
        status = machine.run((job + 8).load(I64), PHASES + 1)
        code.return_if((status | dry) != 0, status)
        program, size = machine.bounds(OUTPUT)
        used = (starts + index * 8).load(I64)
        code.return_if(used + size // 8 > room, _NO_ROOM)
        code.copy(words + used * 8, program, size)
        (starts + index * 8 + 8).store(used + size // 8)


class Programs:
    """Collects a batch's jobs, encoded for the planner's traces, and then has their programs `written`."""

    def __init__(self, library: Library) -> None:
        self.upload = Upload()
        self._library = library
        self._encoder = library.derived.get(Encoder) or library.derived.setdefault(Encoder, Encoder(library))
        self.built: dict[int, Job] = {}
        """The jobs that were added singly, by their indices among all the jobs."""
        self._jobs: list[bytes] = []
        self._columns: list[tuple[int, Columns]] = []
        """The Columns that were added, each with the index of its first sample's job."""

    def _begin(self, job: Job) -> Begin:
        """Return the planner's first item for a job. A source on the host is added to the upload."""
        _, form, options, source, destination = job
        if isinstance(source, np.ndarray):
            reads = self.upload.add(source), *[stride // source.itemsize for stride in source.strides]
        else:
            reads = source.data_ptr(), *source.stride()
        writes = reads if destination is None else (destination.data_ptr(), *destination.stride())
        is_bfloat16 = getattr(destination, "dtype", None) == torch.bfloat16
        return Begin(form, options, start, (reads, writes, is_bfloat16), origins)

    def _frame(self, begin: Begin) -> tuple[bytes, bytes, bytes]:
        """Return `Encoder.frame` as packed words, which the library keeps for the next time."""
        key = Begin, begin.options, *begin.form[1:], len(begin.form.canvas), begin.memory[2]
        if key not in (known := self._library.derived):
            known[key] = tuple(map(_pack_word, self._encoder.frame(begin)))
        return known[key]

    def add(self, job: Job) -> bool:
        """Add a job, or return False if it needs the driver."""
        steps, form, options, source, destination = job
        if (words := self._encoder.words(steps, options.mask)) is None:
            return False
        if (placed := self.upload.placed(steps)) is not steps:
            words = self._encoder.words(placed, options.mask) or b""
        self.built[len(self._jobs)] = job = placed, form, options, source, destination
        begin = self._begin(job)
        state, fingerprint, finish = self._frame(begin)
        numbers = (*form.canvas, *begin.memory[0], *begin.memory[1])
        items = struct.pack(f"={len(numbers)}d", *numbers) + fingerprint + words + finish
        self._jobs.append(_pack_word(len(items)) + state + items)
        return True

    def add_columns(self, many: Columns) -> None:
        """Add a job for each sample. Their addresses are computed, since a tensor for each would cost more than its
        draw.
        """
        sources = many.sources
        results = many.destinations
        dims = len(many.form.canvas)
        like = (0,) * (dims + 2)
        memory = like, like, results.dtype == torch.bfloat16
        state, fingerprint, finish = self._frame(Begin(many.form, many.options, start, memory, origins))
        ending = (self._encoder.words(many.last, many.options.mask) or b"") + finish
        if isinstance(sources, Mapping):
            pictures = map(sources.__getitem__, many.samples)
            pack = _doubles(2 * dims + 2).pack
            reads: Iterable[bytes] = [
                pack(*picture.shape[-2::-1], picture.data_ptr(), *picture.stride()) for picture in pictures
            ]
        else:
            reads = map(add, repeat(_doubles(dims).pack(*many.form.canvas)), _places(sources, many.samples))
        fixed = (3 * dims + 5) * 8 + len(ending)
        sizes = map(_pack_word, [len(words) + fixed for words in many.words])
        parts = sizes, repeat(state), reads, _places(results, many.samples), repeat(fingerprint), many.words
        self._columns.append((len(self._jobs), many))
        self._jobs += map(b"".join, zip(*parts, repeat(ending)))

    def job(self, index: int) -> Job:
        if index in self.built:
            return self.built[index]
        first, many = next(entry for entry in reversed(self._columns) if entry[0] <= index)
        return many.job(many.samples[index - first])

    def written(self, failing: Callable[[int, ValueError], Exception]) -> tuple[Words, Words]:
        """Plan all the jobs. Return the words of their programs, and the index at which each starts.

        If a job's planning raises a ValueError, `failing(index, error)` makes the exception to raise instead.
        """
        library = self._library
        count = len(self._jobs)
        pointers = pointers_to(self._jobs)
        entry = library.entry(_emit, ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_int64] * 4)
        words = np.empty(count * _GUESS + _SPARE, np.int64)
        starts = np.zeros(count + 1, np.int64)
        index = 0

        def emit(stop: int, dry: int) -> int:
            places = library.address, workspaces.current.address, address_of(words), address_of(starts)
            return entry(pointers, struct.pack("=4q", *places), index, stop, len(words), dry)

        def items() -> tuple[Start, Sequence[object], int]:
            job = self.job(index)
            return Start(), items_of(self._begin(job), job[0]), PHASES + 1

        while status := emit(count, 0):
            index = workspaces.current.result()
            if status == _NO_ROOM:
                words = np.resize(words, len(words) * 2)
                continue
            try:
                outcome = library.complete(lambda: emit(index + 1, 1), items)  # noqa: B023
                program = np.frombuffer(packed(outcome), np.int64) if isinstance(outcome, list) else None
            except ValueError as error:
                raise failing(index, error) from error
            if program is not None:
                words = np.concatenate([words[: starts[index]], program, words[starts[index] :]])
                starts[index + 1] = starts[index] + len(program)
                index += 1
        return words[: starts[-1]], starts[:-1]


@cache
def _doubles(count: int) -> struct.Struct:
    return struct.Struct(f"={count}d")


def _places(stack: torch.Tensor, samples: Sequence[int]) -> Iterator[bytes]:
    """Yield the address and the strides of each of these samples in the stack, packed as numbers of a Begin."""
    first = stack.data_ptr()
    gap, *strides = stack.stride()
    gap *= stack.element_size()
    addresses = map(_doubles(1).pack, [first + sample * gap for sample in samples])
    return map(add, addresses, repeat(_doubles(len(strides)).pack(*strides)))
