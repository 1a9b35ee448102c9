"""A script draws for a whole pipeline natively: each member has tapes, of which the first that fits gives its steps.

A tape's inputs are the generator's seed, in two registers, and the *state*: a width, a height and the number of a kind
of pixel. It gives the new state, the number of an *outcome*, which tells the steps' structures, and their numbers.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from .program import TAPE_BYTES
from .replay import programs
from .stage import Code, compile_stage
from .tape import END, Tape
from .traced import F64, I8, I64

GIVE_UP = 255
"""The outcome of a draw that no tape can make."""
_MISSED, _STATE, _OUTCOMES = 0, 8, 32
"""Places in the result. The numbers follow the outcomes, which take a byte each."""


def finished(tape: Tape, outcome: int, state: Sequence[Any], numbers: Sequence[Any]) -> bytes | None:
    return tape.finish("qq" + "d" * (3 + len(numbers)), [outcome, len(numbers), *state, *numbers])


def _draw(code: Code) -> None:
    """The script is the number of members, and then the length and the bytes of each one's tapes."""
    result, count, registers = code.tile, code.record.load(I64), code.stack(TAPE_BYTES)
    code.copy(registers, result + _OUTCOMES, 16)
    code.copy(registers + 16, result + _STATE, 24)
    tapes, numbers = code.variable(code.record + 8), code.variable(result + (count + _OUTCOMES))
    for member in code.range(0, count):
        (result + _MISSED).store(member)
        done = code.function.append_basic_block()
        for program in programs(code, tapes.value + 8, registers):
            outcome, size = program.load(I64), (program + 8).load(I64) * 8
            (result + _OUTCOMES + member).store(outcome.to(I8))
            code.finish_if(outcome == GIVE_UP)
            code.copy(numbers.value, program + 40, size)
            numbers.value = numbers.value + size
            for field in range(0, 24, 8):
                (registers + 16 + field).store(number := (program + 16 + field).load(F64))
                (result + _STATE + field).store(number)
            code.builder.branch(done)
        (result + _OUTCOMES + member).store(code.constant(0, I8))
        code.finish()
        code.builder.position_at_end(done)
        tapes.value = tapes.value + 8 + tapes.value.load(I64)
    (result + _MISSED).store(count.like(-1))


@cache
def _drawer() -> Callable[[bytes, Any], None]:
    # It keeps the GIL, since getting that back takes longer than a draw.
    return ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)(compile_stage(_draw)[0])


class Script:
    def __init__(self, tapes: Sequence[bytes], most_numbers: int) -> None:
        """`tapes` has those of each member, joined."""
        lists = (struct.pack("=q", len(own) + len(END)) + own + END for own in tapes)
        self._script, self._native = struct.pack("=q", len(tapes)) + b"".join(lists), _drawer()
        result = struct.Struct(f"=q3d{len(tapes)}s{most_numbers * 8}s")
        self._buffer, self._unpack = ctypes.c_char * (result.size + 16), result.unpack_from
        self._pack = struct.Struct("=8x3dQ").pack_into

    def draw(self, seed: int, canvas: Sequence[int], kind: int) -> tuple[int, float, float, float, bytes, bytes]:
        """The member that no tape fitted or -1, the state there, the outcomes, and the numbers as doubles."""
        buffer = self._buffer()
        self._pack(buffer, 0, *canvas, kind, seed)
        self._native(self._script, buffer)
        return self._unpack(buffer)
