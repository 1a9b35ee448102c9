"""A script draws for a whole pipeline natively: each member has tapes, of which the first that fits gives its steps.

A tape's inputs are the generator's seed, in two registers, and the *state*: a width, a height and the number of a kind
of pixel. It gives the new state, the number of an *outcome*, which tells the steps' structures, and their numbers.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from .program import TAPE_BYTES
from .replay import programs
from .stage import Code, compile_stage
from .tape import END, Tape
from .traced import F64, I8, I64, Traced

GIVE_UP = 255
"""The outcome of a draw that no tape can make."""
_MISSED, _STATE, _OUTCOMES = 0, 8, 32
"""Places in the result. The numbers follow the outcomes, which take a byte each."""

Drawn = tuple[int, int, int, int, bytes, bytes]
"""The member that no tape fitted or -1, the state there, the outcomes, and the numbers as doubles."""


def finished(tape: Tape, outcome: int, state: Sequence[Any], numbers: Sequence[Any]) -> bytes | None:
    return tape.finish("q" * 5 + "d" * len(numbers), [outcome, len(numbers), *state, *numbers])


def _draw_one(code: Code, result: Traced, registers: Traced) -> None:
    count, over = code.record.load(I64), code.function.append_basic_block()
    code.copy(registers, result + _OUTCOMES, 16)
    (registers + 16).store((result + _STATE).load(I64, 3).to(F64))
    tapes, numbers = code.variable(code.record + 16), code.variable(result + (count + _OUTCOMES))
    for member in code.range(0, count):
        (result + _MISSED).store(member)
        done = code.function.append_basic_block()
        for program in programs(code, tapes.value + 8, registers):
            outcome, size = program.load(I64), (program + 8).load(I64) * 8
            (result + _OUTCOMES + member).store(outcome.to(I8))
            with code.when(outcome == GIVE_UP):
                code.builder.branch(over)
            code.copy(numbers.value, program + 40, size)
            numbers.value = numbers.value + size
            (result + _STATE).store(state := (program + 16).load(I64, 3))
            (registers + 16).store(state.to(F64))
            code.builder.branch(done)
        (result + _OUTCOMES + member).store(code.constant(0, I8))
        code.builder.branch(over)
        code.builder.position_at_end(done)
        tapes.value = tapes.value + 8 + tapes.value.load(I64)
    (result + _MISSED).store(count.like(-1))
    code.builder.branch(over)
    code.builder.position_at_end(over)


def _draw(code: Code) -> None:
    """The script is the number of members, the size of a result, and the length and the bytes of each one's tapes."""
    registers, size = code.stack(TAPE_BYTES), (code.record + 8).load(I64)
    for index in code.range(0, code.x):
        _draw_one(code, code.tile + index * size, registers)


@cache
def _drawer() -> Callable[[bytes, bytes, int], None]:
    # It keeps the GIL, since getting that back takes longer than a draw.
    return ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64)(compile_stage(_draw)[0])


class Script:
    def __init__(self, tapes: Sequence[bytes], most_numbers: int) -> None:
        """`tapes` has those of each member, joined."""
        lists = (struct.pack("=q", len(own) + len(END)) + own + END for own in tapes)
        result = struct.Struct(f"=4q{len(tapes)}s{most_numbers * 8}s16x")
        self._script, self._native = struct.pack("=2q", len(tapes), result.size) + b"".join(lists), _drawer()
        self._unpack, self._unpack_all = result.unpack, struct.Struct(result.format.replace("4q", "32s")).iter_unpack
        self._pack = struct.Struct(f"=8x3qQ{result.size - 40}x").pack

    def draw(self, seed: int, width: int, height: int, kind: int) -> Drawn:
        buffer = self._pack(width, height, kind, seed)  # which nothing else has seen, so it may still be written
        self._native(self._script, buffer, 1)
        return self._unpack(buffer)

    def draw_all(self, seeds: Sequence[int], *states: Iterable[int]) -> list[list[bytes]]:
        """From columns of widths, heights and kinds. It gives columns too, with all before the outcomes in one."""
        buffer = b"".join(map(self._pack, *states, seeds))
        self._native(self._script, buffer, len(seeds))
        return list(map(list, zip(*self._unpack_all(buffer))))
