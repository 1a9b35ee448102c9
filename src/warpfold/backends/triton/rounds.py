"""Sorting the rounds of all jobs into launches. It is native, since NumPy would take some twenty calls."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...steps.parameters import address_of
from ..cpu.stage import Code, compile_stage
from ..cpu.traced import I64, Traced
from .kernel import ENTRY
from .programs import Words
from .schedule import HEAD


class Rounds(NamedTuple):
    table: Words
    """An ENTRY for each round, those of the first launch first."""
    launches: list[list[int]]
    """For each: how many rounds it has, the most blocks of one, and the end of its entries."""
    scratch: int
    """The bytes that all jobs need."""


def _sort(code: Code) -> None:
    """A counting sort. The jobs are columns of starts, places and tallies' offsets."""
    table, launches = code.x.as_pointer(), code.y.as_pointer()
    scratch, turn, last, end = (code.variable(0) for _ in range(4))

    def rounds() -> Iterator[tuple[Traced, list[Traced]]]:
        """Each one's launch and entry."""
        scratch.value, last.value = 0, -1
        for job in code.range(0, code.count):
            start, place, tally = ((code.tile + (code.count * column + job) * 8).load(I64) for column in range(3))
            turn.value, last.value = code.where(place == last.value, turn.value, 0), place
            program = code.record + start * 8
            for number in code.range(0, (program + 16).load(I64)):
                at, blocks = ((program + (number * 2 + HEAD + word) * 8).load(I64) for word in range(2))
                yield launches + turn.value * 24, [code.z + start + at, scratch.value, tally, blocks]
                turn.value = turn.value + 1
            scratch.value = scratch.value + (program + 8).load(I64)

    for launch, entry in rounds():
        launch.store(launch.load(I64) + 1)
        (launch + 8).store(code.maximum((launch + 8).load(I64), entry[-1]))
    cursor = code.variable(launches)
    with code.loop(lambda: cursor.value.load(I64) != 0):
        (cursor.value + 16).store(end.value)
        end.value, cursor.value = end.value + cursor.value.load(I64), cursor.value + 24
    for launch, entry in rounds():
        for word, number in enumerate(entry):
            (table + ((launch + 16).load(I64) * ENTRY + word) * 8).store(number)
        (launch + 16).store((launch + 16).load(I64) + 1)
    code.result = scratch.value.as_pointer()


@cache
def _sorter() -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 7)(compile_stage(_sort)[0])


def rounds_of(words: Words, base: int, starts: Words, places: Sequence[int], tallies: Sequence[int]) -> Rounds:
    """The programs' words will lie at `base` in the upload. Jobs of one place run one after another."""
    jobs, count = np.array([starts, places, tallies], np.int64), sum(words[starts + 2].tolist())
    table, launches = np.empty(count * ENTRY, np.int64), np.zeros((count + 1, 3), np.int64)
    scratch = _sorter()(*map(address_of, (words, jobs, table, launches)), base, len(starts))
    return Rounds(table, launches[: launches[:, 0].argmin()].tolist(), scratch)
