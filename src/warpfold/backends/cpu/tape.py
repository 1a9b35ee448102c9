"""Recording the arithmetic between a draw's numbers and its program, to repeat it natively for later draws.

Planning in Python takes longer than many a pass. But it is a pure function, and for one structure of steps it nearly
always takes the same branches. So it is run once on `Symbol`s, which note each operation, and note each comparison
as a guard. Any later draw that passes the guards would have taken the same branches, so the tape gives its program.
"""

import ctypes
import math
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from .program import TAPE_BYTES, drive
from .stage import Code, compile_stage
from .traced import F32, F64, I8, I32, I64, POINTER, Traced

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "floor": lambda a, _: a.intrinsic("floor"),
    "abs": lambda a, _: abs(a),
    "**": lambda a, b: a.intrinsic("pow", b),
    "float": lambda a, _: a,
    "integer": lambda a, _: a.to(I64),
    "single": lambda a, _: a.to(F32),
}
_GUARDS: dict[tuple[str, bool], Callable[[Any, Any], Any]] = {
    ("<", True): operator.lt,
    ("<", False): lambda a, b: ~(a < b),
    ("<=", True): operator.le,
    ("<=", False): lambda a, b: ~(a <= b),
    ("==", True): operator.eq,
    ("==", False): operator.ne,
}
_CODES: dict[Any, int] = {name: code for code, name in enumerate([*_ARITHMETIC, *_GUARDS])}
_WORDS = {"d": "float", "q": "integer", "f": "single"}
"""The kinds of word in a program. A float32 takes the lower half of its word."""


def pack(layout: str, words: Sequence[Any]) -> bytes:
    words = [word * math.inf if kind == "f" and abs(word) > 3.4e38 else word for kind, word in zip(layout, words)]
    return struct.pack("=" + layout.replace("f", "f4x"), *words)


def _value(number: Any) -> Any:
    return number.value if type(number) is Symbol else number


class Symbol:
    """A number that depends on the draw. Whatever needs its plain value gets it, under a guard that it stays so."""

    __slots__ = ("register", "tape", "value")

    def __init__(self, tape: "Tape", register: int, value: Any) -> None:
        self.tape, self.register, self.value = tape, register, value

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.tape.note("+", self, other, self.value + _value(other))

    def __mul__(self, other: Any) -> Any:
        if _is(other, 0) or _is(other, 1):
            return self if other else other
        return self.tape.note("*", self, other, self.value * _value(other))

    def __sub__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.tape.note("-", self, other, self.value - _value(other))

    def __rsub__(self, other: Any) -> Any:
        return self.tape.note("-", other, self, other - self.value)

    def __truediv__(self, other: Any) -> Any:
        return self.tape.note("/", self, other, self.value / _value(other))

    def __rtruediv__(self, other: Any) -> Any:
        return self.tape.note("/", other, self, other / self.value)

    def __floordiv__(self, other: Any) -> Any:
        return math.floor(self / other)

    def __pow__(self, other: Any) -> Any:
        return self.tape.note("**", self, other, self.value ** _value(other))

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self.tape.note("abs", self, self, abs(self.value))

    def __floor__(self) -> Any:
        return self.tape.note("floor", self, self, math.floor(self.value))

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __lt__(self, other: Any) -> bool:
        return self.tape.guard("<", self, other, self.value < _value(other))

    def __le__(self, other: Any) -> bool:
        return self.tape.guard("<=", self, other, self.value <= _value(other))

    def __gt__(self, other: Any) -> bool:
        return self.tape.guard("<", other, self, self.value > _value(other))

    def __ge__(self, other: Any) -> bool:
        return self.tape.guard("<=", other, self, self.value >= _value(other))

    def __eq__(self, other: Any) -> bool:
        return self.tape.guard("==", self, other, self.value == _value(other))

    def __bool__(self) -> bool:
        return self != 0

    def pinned(self) -> Any:
        self.tape.guard("==", self, self.value, True)
        return self.value

    def __float__(self) -> float:
        return float(self.pinned())

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __hash__(self) -> int:
        return hash(self.pinned())

    __radd__, __rmul__ = __add__, __mul__


def _is(number: Any, constant: int) -> bool:
    return type(number) is not Symbol and number == constant


class Tape:
    """Its registers are doubles: the inputs first, then constants and results as they are met, then the program."""

    def __init__(self, numbers: Sequence[float]) -> None:
        self._count = len(numbers)
        self._registers: list[float] = [0.0] * len(numbers)
        self._constants: dict[float, int] = {}
        self._operations: dict[tuple[int, int, int], int] = {}
        symbols = [Symbol(self, register, number) for register, number in enumerate(numbers)]
        # Most entries of most matrices are always 0 or 1. Assuming so removes most of the arithmetic.
        self.inputs: Sequence[Any] = tuple(
            symbol.pinned() if symbol.value in (0, 1, -1) else symbol for symbol in symbols
        )

    def _register(self, number: Any) -> int:
        if type(number) is Symbol:
            return number.register
        if number not in self._constants:
            self._constants[number] = len(self._registers)
            self._registers.append(number)
        return self._constants[number]

    def note(self, name: str, a: Any, b: Any, result: Any) -> Symbol:
        operation = _CODES[name], self._register(a), self._register(b)
        if operation not in self._operations:
            self._operations[operation] = len(self._registers)
            self._registers.append(0.0)
        return Symbol(self, self._operations[operation], result)

    def guard(self, name: str, a: Any, b: Any, holds: Any) -> bool:
        self._operations[_CODES[name, bool(holds)], self._register(a), self._register(b)] = 0
        return bool(holds)

    def finish(self, layout: str, words: Sequence[Any]) -> bytes | None:
        """The tape that makes a program of these words, in `struct`'s layout. None if it is too long to run."""
        start = len(self._registers)
        if (start + len(words)) * 8 > TAPE_BYTES:
            return None
        operations = [(code, result, a, b) for (code, a, b), result in self._operations.items()]
        for index, (kind, word) in enumerate(zip(layout, words), start):
            if type(word) is Symbol:
                operations.append((_CODES[_WORDS[kind]], index, word.register, word.register))
        fixed = [0 if type(word) is Symbol else word for word in words]
        head = self._count, start, start + len(words), len(operations), *self._registers[self._count :]
        fields = [field for operation in operations for field in operation]
        return pack(f"qqqq{'d' * (start - self._count)}{layout}", [*head, *fixed]) + struct.pack(
            f"={len(fields)}i", *fields
        )


END = bytes(8)
"""Follows the last of several tapes."""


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
    registers = code.tile.derive(code.builder.inttoptr(code.x.raw, POINTER))
    _load_inputs(code, registers, code.tile, code.record.load(I64))
    for program in programs(code, code.record, registers):
        drive(code, program)
        code.builder.ret(code.record.raw)
    code.result = code.record.derive(POINTER(None))


def _replay_list(code: Code) -> None:
    """The same for pairs of tapes and inputs, which may be null. A byte for each notes that it ran."""
    registers = code.tile.derive(code.builder.inttoptr(code.x.raw, POINTER))
    for index in code.range(0, code.y):
        pair, done = code.record + index * 16, code.function.append_basic_block()
        with code.when(pair.load(I64) != 0):
            tapes = pair.load(POINTER)
            _load_inputs(code, registers, (pair + 8).load(POINTER), tapes.load(I64))
            for program in programs(code, tapes, registers):
                drive(code, program)
                (code.tile + index).store(code.constant(1, I8))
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
            for name in code.cases(kind, list(_CODES)):
                if name in _ARITHMETIC:
                    result.store(_ARITHMETIC[name](a.load(F64), b.load(F64)))
                else:
                    with code.when(~_GUARDS[name](a.load(F64), b.load(F64))):
                        code.builder.branch(failed)
        code.builder.branch(finished)
        code.builder.position_at_end(finished)
        yield registers + program * 8
        code.builder.position_at_end(failed)


@cache
def replayer() -> Callable[[bytes, bytes, int], int | None]:
    """`replay(tapes, inputs, scratch)`."""
    signature = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
    return signature(compile_stage(_replay)[0])


@cache
def list_replayer() -> Callable[[Any, Any, int, int], None]:
    """`replay(pairs, flags, scratch, count)`."""
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    return signature(compile_stage(_replay_list)[0])
