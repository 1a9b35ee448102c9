"""The programs of a batch's jobs: from tapes, in one native call, and planned in Python where no tape fits."""

import ctypes
import struct
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...plan import plan
from ...steps import Steps
from ...steps.parameters import address_of
from ..cpu.dispatch import MOST_STRUCTURES, MOST_TAPES, PATIENCE
from ..cpu.program import TAPE_BYTES
from ..cpu.replay import programs
from ..cpu.stage import Code, compile_stage
from ..cpu.tape import END, Tape, pack
from ..cpu.traced import I64, POINTER
from ..driver import Job, needs_driver
from ..unbuilt import Unbuilt
from .operation import Operation
from .schedule import Program
from .surface import strided
from .upload import Upload, held_by

Words = NDArray[np.int64]
_pack_arrays = struct.Struct("=10d").pack
"""Of two pictures."""


class Structure:
    """What is known about the jobs whose steps have one structure."""

    def __init__(self, steps: Steps, inputs: int) -> None:
        self.pack, self.size, self.holds = struct.Struct(f"={inputs}d").pack, inputs * 8, any(held_by(steps))
        self.operations: frozenset[Operation] = frozenset()
        self.tally, self.tallied = 0, list[slice]()
        self.count = self.misses = 0
        self.tapes: tuple[Words, int] = np.frombuffer(END, np.int64), 0
        """With the most words that one of their programs has."""


_known: dict[tuple[Hashable, ...], Structure] = {}


def _emit(code: Code) -> None:
    """For each job, the list holds its tapes, the bytes of its inputs, and where its program goes."""
    registers = code.tile.derive(code.builder.inttoptr(code.x.raw, POINTER))
    inputs = code.variable(code.tile)
    for index in code.range(0, code.y):
        entry, done = code.record + index * 24, code.function.append_basic_block()
        code.copy(registers, inputs.value, size := (entry + 8).load(I64))
        inputs.value = inputs.value + size
        for program in programs(code, entry.load(POINTER), registers):
            code.copy((entry + 16).load(POINTER), program, program.load(I64) * 8)
            code.builder.branch(done)
        code.builder.branch(done)
        code.builder.position_at_end(done)


@cache
def _emitter() -> Callable[[int, bytes, int, int], None]:
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64)
    return signature(compile_stage(_emit)[0])


def _from_tapes(structures: Sequence[Structure], inputs: Sequence[bytes]) -> tuple[Words, Words]:
    """The programs, and where each starts. One whose first word is zero found no tape."""
    tapes = {own: own.tapes for own in set(structures)}  # which another thread may replace meanwhile
    rows = {own: (address_of(words), own.size, most + 1) for own, (words, most) in tapes.items()}
    entries = np.array([rows[own] for own in structures], np.int64)
    ends = entries[:, 2].cumsum()
    words, starts = np.zeros(ends[-1], np.int64), ends - entries[:, 2]
    registers = np.empty(max(TAPE_BYTES, *(own.size for own in tapes)), np.uint8)
    entries[:, 2] = starts * 8 + address_of(words)
    _emitter()(address_of(entries), b"".join(inputs), address_of(registers), len(entries))
    return words, starts


def _planned(job: Job, numbers: Sequence[Any]) -> Program:
    """`numbers` are in the order in which `Programs.add` lists them."""
    steps, form, options, _, destination = job
    inputs, dims = iter(numbers), len(form.canvas)
    source, target = islice(inputs, 2)
    source_strides, strides, canvas = (tuple(islice(inputs, count)) for count in (dims + 1, dims + 1, dims))
    steps = [step.renumbered(tuple(islice(inputs, len(step.numbers)))) for step in steps]
    passes = plan(steps, form._replace(canvas=canvas), options)
    brain = destination is not None and destination.dtype == torch.bfloat16
    reads, writes = form.encoding, passes[-1].result.encoding
    return Program(
        passes,
        strided(source, [stride * reads.dtype.itemsize for stride in source_strides], reads),
        strided(target, [stride * (writes.dtype.itemsize >> brain) for stride in strides], writes, brain),
        options.antialias,
    )


class Programs:
    def __init__(self) -> None:
        self.upload = Upload()
        self.jobs: list[Job] = []
        self.structures: list[Structure] = []
        self._inputs: list[bytes] = []
        self._numbers: dict[int, tuple[Any, ...]] = {}
        """Those of the jobs whose steps are built."""

    def add(self, job: Job) -> bool:
        """False for a job that needs the driver. Its steps may be Unbuilt."""
        steps, form, options, source, destination = job
        key: tuple[Hashable, ...] = (options, form[1], form[2], len(form[0]), getattr(destination, "dtype", None))
        if isinstance(steps, Unbuilt):
            if not (structure := _known.get(key + steps.structures)):
                return self.add((steps.build(), form, options, source, destination))
            self._append(job, structure, (_pack_arrays(*self._arrays(job)) + steps.numbers)[: structure.size])
            return True
        numbers: tuple[Any, ...] = ()
        for step in steps:
            key += (step.structure,)
            numbers += step.numbers
        structure = _known.get(key)
        if not structure:
            if needs_driver(steps, options):
                return False
            if len(_known) >= MOST_STRUCTURES:
                _known.clear()
            structure = _known[key] = Structure(steps, 4 + 3 * len(form[0]) + len(numbers))
        if structure.holds:
            changed = list(numbers)
            for place, held in held_by(steps):
                changed[place] = self.upload.add(held) if isinstance(held, np.ndarray) else changed[place]
            numbers = tuple(changed)
        self._numbers[len(self.jobs)] = numbers
        self._append(job, structure, structure.pack(*self._arrays(job), *numbers))
        return True

    def _arrays(self, job: Job) -> tuple[int, ...]:
        """The inputs before the steps' numbers."""
        _, form, _, source, destination = job
        if isinstance(source, np.ndarray):
            address, strides = self.upload.add(source), tuple([stride // source.itemsize for stride in source.strides])
        else:
            address, strides = source.data_ptr(), source.stride()
        target = (address, strides) if destination is None else (destination.data_ptr(), destination.stride())
        return address, target[0], *strides, *target[1], *form[0]

    def _append(self, job: Job, structure: Structure, inputs: bytes) -> None:
        self.jobs.append(job)
        self.structures.append(structure)
        self._inputs.append(inputs)

    def written(self, failing: Callable[[int, ValueError], Exception]) -> tuple[Words, Words]:
        """All the programs' words, and where each starts."""
        inputs = self._inputs
        words, starts = _from_tapes(self.structures, inputs)
        parts, end = [words], len(words)
        for index in np.flatnonzero(words[starts] == 0).tolist():
            own = _from_tapes([self.structures[index]], [inputs[index]])[0]  # a tape may have been recorded since
            try:
                parts.append(own if own[0] else self._plan(index))
            except ValueError as error:
                raise failing(index, error) from error
            starts[index], end = end, end + len(parts[-1])
        return np.concatenate(parts) if len(parts) > 1 else words, starts

    def _plan(self, index: int) -> Words:
        job, structure, numbers = self.jobs[index], self.structures[index], self._numbers.get(index, ())
        if isinstance(job[0], Unbuilt):
            job = (job[0].build(), *job[1:])
            numbers = tuple(number for step in job[0] for number in step.numbers)
        numbers = self._arrays(job) + numbers
        program = _planned(job, numbers)
        structure.operations |= program.operations()
        structure.tally, structure.tallied = program.tally, program.tallied
        structure.misses += 1
        if not structure.misses % PATIENCE and structure.count < MOST_TAPES:
            structure.count += 1
            layout, symbols = _planned(job, (tape := Tape(numbers)).inputs).words()
            if recorded := tape.finish(layout, symbols):
                earlier, most = structure.tapes
                structure.tapes = np.frombuffer(recorded + earlier.tobytes(), np.int64), max(most, len(symbols))
        return np.frombuffer(pack(*program.words()), np.int64)
