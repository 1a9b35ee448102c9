"""Sorting the rounds of all jobs into launches. It is native, since NumPy would take some twenty calls."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...jit.library import Library
from ...jit.llvm.builder import Function
from ...jit.llvm.values import I32, I64, POINTER, Traced
from ...steps.parameters import address_of
from .kernel import ENTRY
from .kernels.operation import FAMILIES, operation_count
from .programs import Words
from .schedule import HEAD

_ROUND_HEAD = 9
"""The words before a round's records."""


class Rounds(NamedTuple):
    """The launches of a batch."""

    table: Words
    """An ENTRY for each round, those of the first launch first."""
    launches: list[list[int]]
    """For each: how many rounds it has, the most blocks of one, the end of its entries, and its family."""
    scratch: int
    """The bytes that all jobs need."""
    codes: list[int]
    """The codes of the operations that the jobs use."""


def _sort(code: Function) -> None:
    """`sort(words, jobs, buffers, set_size, base, count)` sorts the rounds by counting, and returns the scratch's size.

    `jobs` has three columns: each job's start, its place, and its offset in the accumulators. `buffers` has the
    addresses of the table, the launches, and a hash set of codes whose size is a power of two. Its fourth word receives
    the number of launches. The families take turns to launch, and a round takes its family's next turn.
    """
    words, jobs, buffers, set_size, base, count = code.arguments
    table, launches, codes = ((buffers.as_pointer() + field * 8).load(POINTER) for field in range(3))
    scratch, turn, last, end, turns, used = (code.variable(0) for _ in range(6))

    def rounds() -> Iterator[tuple[Traced, Traced, list[Traced]]]:
        """Loop over the rounds of all jobs: each one's address, that of its launch, and its entry."""
        scratch.value = 0
        last.value = -1
        for job in code.range(0, count):
            start, place, offset = ((jobs + (count * column + job) * 8).load(I64) for column in range(3))
            turn.value = code.where(place == last.value, turn.value, 0)
            last.value = place
            at = code.variable(start + HEAD)
            with code.loop(lambda at=at: (words + at.value * 8).load(I64) != 0):  # type: ignore[misc]
                header = words + at.value * 8
                family = (header + 16).load(I64)
                first = turn.value // len(FAMILIES) * len(FAMILIES)
                turn.value = first + family + code.where(first + family < turn.value, len(FAMILIES), family.like(0))
                yield (
                    header,
                    launches + turn.value * 32,
                    [base + at.value + 3, scratch.value, offset, (header + 8).load(I64)],
                )
                turn.value, at.value = turn.value + 1, at.value + header.load(I64)
            scratch.value = scratch.value + (words + start * 8).load(I64)

    for header, launch, entry in rounds():
        for new in code.range(turns.value, turn.value + 1):
            (launches + new * 32).store(code.constant(0, I64).spread(4))
        launch.store(launch.load(I64) + 1)
        (launch + 8).store(code.maximum((launch + 8).load(I64), entry[-1]))
        (launch + 24).store((header + 16).load(I64))
        turns.value = code.maximum(turns.value, turn.value + 1)
        _note_codes(code, header + _ROUND_HEAD * 8, codes, set_size)
    for launch in (launches + index * 32 for index in code.range(0, turns.value)):
        (launch + 16).store(end.value)
        end.value = end.value + launch.load(I64)
    for _, launch, entry in rounds():
        for word, number in enumerate(entry):
            (table + ((launch + 16).load(I64) * ENTRY + word) * 8).store(number)
        (launch + 16).store((launch + 16).load(I64) + 1)
    for launch in (launches + index * 32 for index in code.range(0, turns.value)):
        (launches + used.value * 32).store(launch.load(I64, 4))
        used.value = used.value + (launch.load(I64) != 0).to(I64, signed=False)
    (buffers.as_pointer() + 24).store(used.value)
    code.return_now(scratch.value)


def _note_codes(code: Function, records: Traced, codes: Traced, size: Traced) -> None:
    """Add the codes of a round's records to the hash set."""
    record = code.variable(records)
    with code.loop(lambda: record.value.load(I64) != 0):
        operation = record.value.load(I32)
        slot = code.variable(operation.to(I64) & size - 1)
        with code.loop(lambda: ((held := (codes + slot.value * 4).load(I32)) != 0) & (held != operation)):
            slot.value = (slot.value + 1) & size - 1
        (codes + slot.value * 4).store(operation)
        record.value = record.value + (record.value + 4).load(I32).to(I64) * 8


def rounds_of(
    library: Library, words: Words, base: int, starts: Words, places: Sequence[int], accumulator_offsets: Sequence[int]
) -> Rounds:
    """Sort the programs' rounds into launches.

    The programs' words will lie at `base` in the upload. Jobs with the same place run one after another.
    """
    jobs = np.array([starts, places, accumulator_offsets], np.int64)
    most = len(words) // _ROUND_HEAD
    table = np.empty(most * ENTRY, np.int64)
    launches = np.empty((most * len(FAMILIES), 4), np.int64)
    codes = np.zeros(2 << operation_count().bit_length(), np.int32)
    buffers = np.array([address_of(table), address_of(launches), address_of(codes), 0], np.int64)
    sort = library.entry(_sort, *[ctypes.c_int64] * 6, holds_gil=True)
    scratch = sort(*map(address_of, (words, jobs, buffers)), len(codes), base, len(starts))
    listed = launches[: buffers[3]].tolist()
    return Rounds(table[: listed[-1][2] * ENTRY], listed, scratch, codes[codes != 0].tolist())
