"""The programs of a batch's jobs: from tapes, in one native call, and planned in Python where no tape fits."""

import ctypes
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from itertools import islice, repeat
from operator import add
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...plan import Options, plan
from ...steps import Form, Steps
from ...steps.parameters import address_of
from ..cpu.dispatch import MOST_STRUCTURES, MOST_TAPES, PATIENCE
from ..cpu.program import TAPE_BYTES
from ..cpu.replay import pointers_to, programs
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
_pack_entry = struct.Struct("=3q").pack


class Structure:
    """What is known about the jobs whose steps have one structure."""

    def __init__(self, steps: Steps, inputs: int) -> None:
        self.pack, self.size, self.holds = struct.Struct(f"={inputs}d").pack, inputs * 8, any(held_by(steps))
        self.operations: frozenset[Operation] = frozenset()
        self.tally, self.tallied = 0, list[slice]()
        self.count = self.misses = 0
        self.hold(END, 0)

    def hold(self, tapes: bytes, most: int) -> None:
        """`most` is the most words that one of their programs has."""
        self.tapes = tapes, most, _pack_entry(address_of(np.frombuffer(tapes, np.uint8)), self.size, most + 1)


_known: dict[tuple[Hashable, ...], Structure] = {}


def _emit(code: Code) -> None:
    """For each job, one list holds its tapes, the size of its inputs and where its program goes; another its inputs."""
    registers = code.x.as_pointer()
    for index in code.range(0, code.y):
        entry, done = code.record + index * 24, code.function.append_basic_block()
        code.copy(registers, (code.tile + index * 8).load(POINTER), (entry + 8).load(I64))
        for program in programs(code, entry.load(POINTER), registers):
            code.copy((entry + 16).load(POINTER), program, program.load(I64) * 8)
            code.builder.branch(done)
        code.builder.branch(done)
        code.builder.position_at_end(done)


@cache
def _emitter() -> Callable[[int, Any, int, int], None]:
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64)
    return signature(compile_stage(_emit)[0])


def _from_tapes(structures: Sequence[Structure], inputs: Sequence[bytes]) -> tuple[Words, Words]:
    """The programs, and where each starts. One whose first word is zero found no tape."""
    held = [own.tapes for own in structures]  # which another thread may replace meanwhile
    entries = np.frombuffer(bytearray().join([entry for _, _, entry in held]), np.int64).reshape(-1, 3)
    ends = entries[:, 2].cumsum()
    words, starts = np.zeros(ends[-1], np.int64), ends - entries[:, 2]
    registers = np.empty(TAPE_BYTES + max(map(len, inputs)), np.uint8)
    entries[:, 2] = starts * 8 + address_of(words)
    _emitter()(address_of(entries), pointers_to(inputs), address_of(registers), len(entries))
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


def _key(form: Form, options: Options, destination: Any) -> tuple[Hashable, ...]:
    """The steps' structures follow."""
    return options, form[1], form[2], len(form[0]), getattr(destination, "dtype", None)


@cache
def _interned(*key: Hashable) -> object:
    """It stands for the key, and is quicker to hash."""
    return object()


def _structure_of(job: Job) -> tuple[Any, tuple[Any, ...]]:
    """It is None for a job that needs the driver. The steps' numbers come with it."""
    steps, form, options, _, destination = job
    key = _key(form, options, destination)
    numbers: tuple[Any, ...] = ()
    for step in steps:
        key += (step.structure,)
        numbers += step.numbers
    if not (structure := _known.get(key)) and not needs_driver(steps, options):
        if len(_known) >= MOST_STRUCTURES:
            _known.clear()
        structure = _known[key] = Structure(steps, 4 + 3 * len(form[0]) + len(numbers))
    return structure, numbers


def _packed_arrays(many: Unbuilt) -> list[bytes]:
    """What `Programs._arrays` gives, for each sample. A tensor for each would cost more than its draw."""
    sources, target, (gap, *writes) = many.sources, many.destinations.data_ptr(), many.destinations.stride()
    gap *= many.destinations.element_size()
    if isinstance(sources, Mapping):
        return [
            _pack_arrays(own.data_ptr(), target + at * gap, *own.stride(), *writes, *own.shape[1::-1])
            for at, own in zip(many.samples, map(sources.__getitem__, many.samples))
        ]
    source, (step, *reads) = sources.data_ptr(), sources.stride()
    step *= sources.element_size()
    rows = np.multiply.outer(many.samples, [step, gap, *[0.0] * 8])
    rows += np.array([source, target, *reads, *writes, *many.form.canvas])
    return rows.view("V80").ravel().tolist()


class Programs:
    def __init__(self) -> None:
        self.upload = Upload()
        self.structures: list[Structure] = []
        self.built: dict[int, Job] = {}
        """By their places among the structures."""
        self._inputs: list[bytes] = []
        """Junk may follow them."""
        self._numbers: dict[int, tuple[Any, ...]] = {}
        self._unbuilt: list[tuple[int, Unbuilt]] = []
        """Each with the place of its first sample."""

    def add(self, job: Job) -> bool:
        """False for a job that needs the driver."""
        structure, numbers = _structure_of(job)
        if not structure:
            return False
        if structure.holds:
            changed = list(numbers)
            for place, held in held_by(job[0]):
                changed[place] = self.upload.add(held) if isinstance(held, np.ndarray) else changed[place]
            numbers = tuple(changed)
        self.built[len(self.structures)], self._numbers[len(self.structures)] = job, numbers
        self.structures.append(structure)
        self._inputs.append(structure.pack(*self._arrays(job), *numbers))
        return True

    def add_unbuilt(self, many: Unbuilt) -> None:
        key = _interned(_key(many.form, many.options, many.destinations), *[step.structure for step in many.last])
        listed: list[Any] = list(map(dict.get, many.patterns, repeat(key)))
        for place, pattern in enumerate(many.patterns) if None in listed else ():
            if key not in pattern:
                pattern[key] = _structure_of(many.job(many.samples[place]))[0]
            listed[place] = pattern[key]
        inputs = list(map(add, _packed_arrays(many), many.numbers))
        if ending := np.array([number for step in many.last for number in step.numbers], np.float64).tobytes():
            inputs = [own[: structure.size - len(ending)] + ending for own, structure in zip(inputs, listed)]
        self._unbuilt.append((len(self.structures), many))
        self.structures += listed
        self._inputs += inputs

    def _arrays(self, job: Job) -> tuple[int, ...]:
        """The inputs before the steps' numbers."""
        _, form, _, source, destination = job
        if isinstance(source, np.ndarray):
            address, strides = self.upload.add(source), tuple([stride // source.itemsize for stride in source.strides])
        else:
            address, strides = source.data_ptr(), source.stride()
        target = (address, strides) if destination is None else (destination.data_ptr(), destination.stride())
        return address, target[0], *strides, *target[1], *form[0]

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
        if index in self.built:
            job, numbers = self.built[index], self._numbers[index]
        else:
            start, many = next(own for own in reversed(self._unbuilt) if own[0] <= index)
            job = many.job(many.samples[index - start])
            numbers = tuple(number for step in job[0] for number in step.numbers)
        structure, numbers = self.structures[index], self._arrays(job) + numbers
        program = _planned(job, numbers)
        structure.operations |= program.operations()
        structure.tally, structure.tallied = program.tally, program.tallied
        structure.misses += 1
        if not structure.misses % PATIENCE and structure.count < MOST_TAPES:
            structure.count += 1
            layout, symbols = _planned(job, (tape := Tape(numbers)).inputs).words()
            if recorded := tape.finish(layout, symbols):
                earlier, most, _ = structure.tapes
                structure.hold(recorded + earlier, max(most, len(symbols)))
        return np.frombuffer(pack(*program.words()), np.int64)
