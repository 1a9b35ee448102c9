"""Running a draw: from a tape if its structure has one that fits, and otherwise by planning it."""

import ctypes
import struct
from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...plan import Options, Pass, plan
from ...steps import Form, Steps
from .. import array
from ..calls import run_with_calls
from . import machine
from .program import Program, scratch
from .schedule import schedule
from .surface import strided
from .tape import END, Tape, replayer

PATIENCE = 3
"""A tape costs as much as planning five times, so a structure gets one only after this many draws without."""
MOST_TAPES = 32
MOST_STRUCTURES = 4096


class _Known:
    __slots__ = ("count", "misses", "pack", "tapes")

    def __init__(self, inputs: int) -> None:
        self.pack = struct.Struct(f"={inputs}d").pack
        self.tapes, self.count, self.misses = b"", 0, 0


_known: dict[tuple[Hashable, ...], _Known] = {}


def _address_reader() -> Callable[[NDArray[Any]], int]:
    """`array.ctypes.data` takes a microsecond. NumPy's C interface has the address right after the object header."""
    read, offset, probe = ctypes.c_size_t.from_address, object.__basicsize__, np.empty(1)
    if read(id(probe) + offset).value == probe.ctypes.data:
        return lambda array: read(id(array) + offset).value
    return lambda array: array.ctypes.data


_address = _address_reader()


def run(steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any]) -> None:
    canvas, channels, encoding = form
    _, start, size = scratch.block
    key: tuple[Hashable, ...] = (options, channels, encoding, len(canvas))
    numbers: list[float] = [_address(source), _address(destination), start, size]
    numbers += source.strides + destination.strides + canvas
    for step in steps:
        key += (step.structure,)
        numbers += step.numbers
    known = _known.get(key)
    if known and known.tapes and replayer()(known.tapes, known.pack(*numbers), start):
        return

    passes = plan(steps, form, options)
    if not machine.CONVERTS_HALVES and source.dtype == np.float16:
        run_with_calls(array.run_passes, passes, source, destination)
        return
    run_with_calls(_run_passes, passes, source, destination)
    if not known:
        if len(_known) >= MOST_STRUCTURES:
            _known.clear()
        known = _known[key] = _Known(len(numbers))
    known.misses += 1
    # Doubles must hold the addresses exactly.
    if not known.misses % PATIENCE and known.count < MOST_TAPES and max(numbers[:3]) < 2**52:
        known.count += 1
        if not any(one.call for one in passes) and (tape := _record(steps, form, options, numbers)):
            known.tapes = tape + (known.tapes or END)


def _run_passes(passes: Sequence[Pass], source: NDArray[Any], destination: NDArray[Any]) -> None:
    result = passes[-1].result
    assert destination.shape == (*result.canvas[::-1], result.channels) and destination.dtype == result.encoding.dtype
    reads, writes = (strided(_address(a), a.dtype, a.strides, a.shape[-1]) for a in (source, destination))
    while True:
        memory, start, size = scratch.block
        program = Program(start, size)
        schedule(program, passes, reads, writes)
        if program.fits():
            break
        scratch.resize((program.top - start) * 9 // 8)
    program.run()
    scratch.trim(memory)


def _record(steps: Steps, form: Form, options: Options, numbers: Sequence[float]) -> bytes | None:
    """Plan again, on symbols in the order in which `run` lists the numbers."""
    tape = Tape(numbers)
    inputs, dims = iter(tape.inputs), len(form.canvas)
    source, destination, start, size = islice(inputs, 4)
    source_strides, strides, canvas = (tuple(islice(inputs, count)) for count in (dims + 1, dims + 1, dims))
    steps = [step.renumbered(tuple(islice(inputs, len(step.numbers)))) for step in steps]
    passes = plan(steps, form._replace(canvas=canvas), options)
    _, channels, encoding = passes[-1].result
    program = Program(start, size)
    reads = strided(source, form.encoding.dtype, source_strides, form.channels)
    schedule(program, passes, reads, strided(destination, encoding.dtype, strides, channels))
    return tape.finish(*program.words()) if program.fits() else None
