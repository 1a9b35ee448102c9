"""Running tapes natively."""

import ctypes
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from .program import drive
from .stage import Code, compile_stage
from .tape import CODES, FUNCTIONS
from .traced import F32, F64, I8, I32, I64, POINTER, Traced

_I128, _I192 = ir.IntType(128), ir.IntType(192)


def _remainder(a: Traced, b: Traced) -> Traced:
    """Python's, which has the sign of `b`."""
    rest = a.derive(a.builder.frem(a.raw, b.raw))
    return a.derive(a.builder.select(((rest != 0) & ((rest < 0) ^ (b < 0))).raw, (rest + b).raw, rest.raw))


_ARITHMETIC: dict[str, Callable[[Traced, Traced], Traced]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
    "**": lambda a, b: a.intrinsic("pow", b),
    "min": lambda a, b: a.derive(a.builder.select((b < a).raw, b.raw, a.raw)),
    "max": lambda a, b: a.derive(a.builder.select((b > a).raw, b.raw, a.raw)),
    "float": lambda a, _: a,
    "integer": lambda a, _: a.to(I64),
    "single": lambda a, _: a.to(F32),
    **{name: lambda a, _, name=name: a.intrinsic(name) for name in FUNCTIONS},
}
_WIDE: dict[str, Callable[[Traced, Traced], Traced]] = {
    "scramble": lambda a, b: (a * b.load(_I128) + (b + 16).load(_I128)) | 1,
    "share": lambda a, _: (a >> 75).to(I64).to(F64),
    "below": lambda a, b: (a.to(_I192, signed=False) * b.load(F64).to(I64).to(_I192) >> 128).to(I64).to(F64),
}
"""Of a number of 128 bits, and an address."""
_GUARDS: dict[tuple[str, bool], Callable[[Any, Any], Any]] = {
    ("<", True): operator.lt,
    ("<", False): lambda a, b: ~(a < b),
    ("<=", True): operator.le,
    ("<=", False): lambda a, b: ~(a <= b),
    ("==", True): operator.eq,
    ("==", False): operator.ne,
}


_DATA, _AXES, _SHAPE, _STRIDES = (object.__basicsize__ + 8 * field for field in range(4))
"""Where NumPy's C interface has an array's fields. Reading them in Python would take as long as a small pass."""


def _reads_arrays() -> bool:
    probe = np.empty((3, 5, 7), np.uint16)

    def words(address: int, count: int = 1) -> list[int]:
        return list((ctypes.c_int64 * count).from_address(address))

    if words(id(probe) + _DATA) != [probe.ctypes.data] or ctypes.c_int.from_address(id(probe) + _AXES).value != 3:
        return False
    return [words(words(id(probe) + field)[0], 3) for field in (_SHAPE, _STRIDES)] == [[3, 5, 7], [70, 14, 2]]


READS_ARRAYS = _reads_arrays()


def address_in(array: Traced) -> Traced:
    """Of the first element, given the array's object."""
    return (array + _DATA).load(POINTER)


def _load_inputs(code: Code, registers: Traced, given: Traced, count: Traced) -> None:
    """`given` holds the source's and the destination's objects, the scratch's size, and then the steps' numbers."""
    arrays = [(given + at).load(POINTER) for at in (0, 8)]
    axes, filled = (arrays[0] + _AXES).load(I32).to(I64), code.variable(0)

    def put(number: Traced) -> None:
        (registers + filled.value * 8).store(number.to(F64))
        filled.value = filled.value + 1

    for number in (*((array + _DATA).load(I64) for array in arrays), code.x, (given + 16).load(I64)):
        put(number)
    for array in arrays:
        for axis in code.range(0, axes):
            put(((array + _STRIDES).load(POINTER) + axis * 8).load(I64))
    for axis in code.range(2, axes + 1):
        put(((arrays[0] + _SHAPE).load(POINTER) + (axes - axis) * 8).load(I64))
    code.copy(registers + filled.value * 8, given + 24, (count - filled.value) * 8)


def _replay(code: Code) -> None:
    """Try each tape in turn on the inputs, and run the first program that results. Return null if none does."""
    registers = code.x.as_pointer()
    _load_inputs(code, registers, code.tile, code.record.load(I64))
    for program in programs(code, code.record, registers):
        drive(code, program)
        code.builder.ret(code.record.raw)
    code.result = code.record.derive(POINTER(None))


def _replay_list(code: Code) -> None:
    """The same for pairs of tapes and inputs, which may be null.

    Threads may share the list, since they take its items by a count. After that, a byte for each notes that it ran.
    """
    registers, taken = code.x.as_pointer(), code.variable(0)

    def takes_one() -> Traced:
        taken.value = code.y.derive(code.builder.atomic_rmw("add", code.tile.raw, I64(1), "monotonic"))
        return taken.value < code.y

    with code.loop(takes_one):
        index = taken.value
        pair, done = code.record + index * 16, code.function.append_basic_block()
        with code.when(pair.load(I64) != 0):
            tapes = pair.load(POINTER)
            _load_inputs(code, registers, (pair + 8).load(POINTER), tapes.load(I64))
            for program in programs(code, tapes, registers):
                drive(code, program)
                (code.tile + 8 + index).store(code.constant(1, I8))
                code.builder.branch(done)
        code.builder.branch(done)
        code.builder.position_at_end(done)


def programs(code: Code, tapes: Traced, registers: Traced) -> Iterator[Traced]:
    """Emit the caller's code, which must leave, for the first of the tapes that fits the inputs in the registers."""
    cursor = code.variable(tapes)
    with code.loop(lambda: cursor.value.load(I64) != 0):
        inputs, program, size, count = ((cursor.value + 8 * field).load(I64) for field in range(4))
        code.copy(registers + inputs * 8, cursor.value + 32, (size - inputs) * 8)
        operations = cursor.value + 32 + (size - inputs) * 8
        cursor.value = operations + count * 16
        failed, finished = code.function.append_basic_block(), code.function.append_basic_block()
        for index in code.range(0, count):
            kind, *fields = ((operations + index * 16 + 4 * field).load(I32).to(I64) for field in range(4))
            result, a, b = (registers + field * 8 for field in fields)
            for name in code.cases(kind, list(CODES)):
                if name == "integer":
                    with code.when(~(abs(a.load(F64)) < 2.0**62)):  # or NaN
                        code.builder.branch(failed)
                if name in _ARITHMETIC:
                    result.store(_ARITHMETIC[name](a.load(F64), b.load(F64)))
                elif name in _WIDE:
                    result.store(_WIDE[name](a.load(_I128), b))
                else:
                    with code.when(~_GUARDS[name](a.load(F64), b.load(F64))):
                        code.builder.branch(failed)
        code.builder.branch(finished)
        code.builder.position_at_end(finished)
        yield registers + program * 8
        code.builder.position_at_end(failed)


def pointers_to(blocks: Sequence[bytes | None]) -> Any:
    """A C array of their addresses, which keeps them alive."""
    pointers = (ctypes.c_char_p * len(blocks))()
    pointers[:] = [*blocks]  # quicker than passing them to the constructor
    return pointers


@cache
def replayer() -> Callable[[bytes, bytes, int], int | None]:
    """`replay(tapes, inputs, scratch)`."""
    signature = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
    return signature(compile_stage(_replay)[0])


@cache
def list_replayer() -> Callable[[Any, Any, int, int], None]:
    """`replay(pairs, count and flags, scratch, length)`."""
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    return signature(compile_stage(_replay_list)[0])
