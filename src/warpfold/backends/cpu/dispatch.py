"""Running a draw: from a tape if its structure has one that fits, and otherwise by planning it."""

import ctypes
import struct
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...plan import Colour, Options, Pass, plan
from ...steps import Form, Map, Steps
from ...steps.matrix import scales_and_shifts
from ...steps.parameters import address_of
from .. import array
from ..driver import Job, drive, needs_driver, one_by_one
from ..threads import spread
from . import machine
from .program import Program, scratch
from .replay import READS_ARRAYS, list_replayer, pointers_to, replayer
from .schedule import schedule
from .surface import strided
from .tape import END, Tape

PATIENCE = 3
"""A tape costs as much as planning five times, so a structure gets one only after this many draws without."""
MOST_TAPES = 32
MOST_STRUCTURES = 4096
_NONE = None, None


class Known:
    """The tapes of one structure. `replay(tapes, inputs, scratch)` is null if none of them fits."""

    __slots__ = ("count", "misses", "pack", "replay", "tapes")

    def __init__(self, inputs: int) -> None:
        self.pack = struct.Struct(f"=3q{inputs}d").pack
        self.tapes, self.count, self.misses = b"", 0, 0
        self.replay: Any = None


_known: dict[tuple[Hashable, ...], Known] = {}


def known_for(structures: Sequence[Hashable], form: Form, options: Options) -> Known | None:
    known = _known.get((options, form[1], form[2], len(form[0]) + 1, *structures))
    return known if known and known.tapes else None


def run(steps: Steps, form: Form, options: Options, source: NDArray[Any], destination: NDArray[Any] | None) -> None:
    _, start, size = scratch.block
    written = source if destination is None else destination
    key: tuple[Hashable, ...] = (options, form[1], form[2], source.ndim)
    numbers: tuple[float, ...] = ()
    for step in steps:
        key += (step.structure,)
        numbers += step.numbers
    known = _known.get(key)
    if known and known.tapes and known.replay(known.tapes, known.pack(id(source), id(written), size, *numbers), start):
        return

    if needs_driver(steps, options):
        drive(run, steps, form, options, source, destination)
        return
    passes = plan(steps, form, options)
    if not machine.CONVERTS_HALVES and _meet_halves(passes):
        array.run(steps, form, options, source, destination)
        return
    _run_passes(passes, source, written)
    if not known:
        if len(_known) >= MOST_STRUCTURES:
            _known.clear()
        known = _known[key] = Known(len(numbers))
    known.misses += 1
    if not known.misses % PATIENCE and known.count < MOST_TAPES and READS_ARRAYS:
        known.count += 1
        arrays = address_of(source), address_of(written), start, size, *source.strides, *written.strides, *form.canvas
        # Doubles must hold the addresses exactly.
        if max(*arrays, *numbers) < 2**52 and (tape := _record(steps, form, options, arrays + numbers)):
            known.replay, known.tapes = replayer(), tape + (known.tapes or END)


def run_all(jobs: Sequence[Job]) -> None:
    """Those that have tapes run in one native call, so that threads seldom queue for the GIL."""
    if len(jobs) == 1:
        return one_by_one(run, jobs, [0])
    size = scratch.block[2]
    listed: list[bytes | None] = []
    for steps, form, options, source, destination in jobs:
        key: tuple[Hashable, ...] = (options, form[1], form[2], source.ndim)
        numbers: tuple[float, ...] = ()
        for step in steps:
            key += (step.structure,)
            numbers += step.numbers
        known = _known.get(key)
        listed += (
            (known.tapes, known.pack(id(source), id(destination), size, *numbers)) if known and known.tapes else _NONE
        )
    one_by_one(run, jobs, replay_all(listed, jobs, size))


def replay_all(listed: Sequence[bytes | None], owner: object, size: int, threads: int = 1) -> Sequence[int]:
    """Run pairs of tapes and inputs, which name scratch memory of this size. Return the places of those left undone.

    `owner` holds every array whose address is among the inputs. Each thread keeps it alive while it works.
    """
    count = len(listed) // 2
    if not any(listed):
        return range(count)
    pairs, progress = pointers_to(listed), (ctypes.c_int64 * (count // 8 + 2))()

    def take_pairs(_: range, _owner: object = owner) -> None:
        if scratch.block[2] < size:
            scratch.resize(size)
        list_replayer()(pairs, progress, scratch.block[1], count)

    spread(take_pairs, min(threads, count), threads)
    return [place for place, flag in enumerate(bytes(progress)[8 : 8 + count]) if not flag]


def _meet_halves(passes: Sequence[Pass]) -> bool:
    return any(
        np.float16 in (one.source.encoding.dtype, one.result.encoding.dtype)
        or any(_meet_halves(own.layers) for own in one.operations if type(own) is Colour)
        for one in passes
    )


def _run_passes(passes: Sequence[Pass], source: NDArray[Any], destination: NDArray[Any]) -> None:
    result = passes[-1].result
    if passes[-1].stores:
        assert (*destination.shape, destination.dtype) == (*result.canvas[::-1], result.channels, result.encoding.dtype)
    reads, writes = (strided(address_of(a), a.dtype, a.strides, a.shape[-1]) for a in (source, destination))
    while True:
        memory, start, size = scratch.block
        program = Program(start, size)
        schedule(program, passes, reads, writes)
        if program.fits():
            break
        scratch.resize((program.top - start) * 9 // 8)
    program.run()
    scratch.trim(memory)


def _mirror_entries(steps: Steps, end: int) -> set[int]:
    """The places of the signs and shifts by which a volume may be mirrored. Pinned, they would need eight tapes."""
    places = set[int]()
    for step in reversed(steps):
        end -= len(step.numbers)
        if type(step) is Map and len(step.canvas) == 3 and not step.border and scales_and_shifts(step.matrix):
            places.update(end + entry for entry in (0, 3, 5, 7, 10, 11))
    return places


def _record(steps: Steps, form: Form, options: Options, numbers: Sequence[float]) -> bytes | None:
    """Plan again, on symbols in the order in which `run` and the replayer list the numbers."""
    tape = Tape(numbers, loose=_mirror_entries(steps, len(numbers)))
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
