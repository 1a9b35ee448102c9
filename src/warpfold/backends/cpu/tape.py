"""Recording the arithmetic between a draw's numbers and its program, to repeat it natively for later draws.

Planning in Python takes longer than many a pass. But it is a pure function, and for one structure of steps it nearly
always takes the same branches. So it is run once on `Symbol`s, which note each operation, and note each comparison
as a guard. Any later draw that passes the guards would have taken the same branches, so the tape gives its program.
"""

import math
import operator
import struct
from collections.abc import Callable, Container, Sequence
from typing import Any

from .program import TAPE_BYTES

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "floor": math.floor,
    "trunc": math.trunc,
    "rint": round,
    "fabs": abs,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "sin", "cos", "tan")},
}
"""By LLVM's names. It calls the C library that Python does, so the two round alike."""
_GUARDS = [(sign, holds) for sign in ("<", "<=", "==") for holds in (True, False)]
_OTHERS = "+", "-", "*", "/", "%", "**", "min", "max", "float", "integer", "single", "scramble", "share", "below"
CODES: dict[Any, int] = {name: code for code, name in enumerate([*_OTHERS, *FUNCTIONS, *_GUARDS])}
_MOST_STRICT = 1000
_WORDS = {"d": "float", "q": "integer", "f": "single"}
"""The kinds of word in a program. A float32 takes the lower half of its word."""


def pack(layout: str, words: Sequence[Any]) -> bytes:
    words = [word * math.inf if kind == "f" and abs(word) > 3.4e38 else word for kind, word in zip(layout, words)]
    return struct.pack("=" + layout.replace("f", "f4x"), *words)


class Untapeable(Exception):
    """The code does something that a tape can't repeat."""


class TooLong(Untapeable):
    """Recording it would cost more than it saves."""


def value_of(number: Any) -> Any:
    return number.value if type(number) is Symbol else number


class Symbol:
    """A number that depends on the draw. Whatever needs its plain value gets it, under a guard that it stays so."""

    __slots__ = ("register", "tape", "value")

    def __init__(self, tape: "Tape", register: int, value: Any) -> None:
        self.tape, self.register, self.value = tape, register, value

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.tape.note("+", self, other, self.value + value_of(other))

    def __mul__(self, other: Any) -> Any:
        if _is(other, 0) or _is(other, 1):
            return self if other else other
        return self.tape.note("*", self, other, self.value * value_of(other))

    def __sub__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.tape.note("-", self, other, self.value - value_of(other))

    def __rsub__(self, other: Any) -> Any:
        return self.tape.note("-", other, self, other - self.value)

    def __truediv__(self, other: Any) -> Any:
        return self.tape.note("/", self, other, self.value / value_of(other))

    def __rtruediv__(self, other: Any) -> Any:
        return self.tape.note("/", other, self, other / self.value)

    def __floordiv__(self, other: Any) -> Any:
        return math.floor(self / other) if type(self.value + value_of(other)) is int else self._taken() // other

    def __pow__(self, other: Any) -> Any:
        return self.tape.note("**", self, other, self.value ** value_of(other))

    def __neg__(self) -> Any:
        return self * -1

    def __mod__(self, other: Any) -> Any:
        return self.tape.note("%", self, other, self.value % value_of(other))

    def __rmod__(self, other: Any) -> Any:
        return self.tape.note("%", other, self, other % self.value)

    def __rpow__(self, other: Any) -> Any:
        return self.tape.note("**", other, self, other**self.value)

    def through(self, function: str) -> Any:
        """One of FUNCTIONS."""
        return self.tape.note(function, self, self, FUNCTIONS[function](self.value))

    def chosen(self, name: str, a: Any, b: Any) -> Any:
        """The "min" or the "max" of two numbers."""
        return self.tape.note(name, a, b, (min if name == "min" else max)(value_of(a), value_of(b)))

    def __abs__(self) -> Any:
        return self.through("fabs")

    def __floor__(self) -> Any:
        return self.through("floor")

    def __trunc__(self) -> Any:
        return self.through("trunc")

    def __round__(self) -> Any:
        return self.through("rint")

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __lt__(self, other: Any) -> bool:
        return self.tape.guard("<", self, other, self.value < value_of(other))

    def __le__(self, other: Any) -> bool:
        return self.tape.guard("<=", self, other, self.value <= value_of(other))

    def __gt__(self, other: Any) -> bool:
        return self.tape.guard("<", other, self, self.value > value_of(other))

    def __ge__(self, other: Any) -> bool:
        return self.tape.guard("<=", other, self, self.value >= value_of(other))

    def __eq__(self, other: Any) -> bool:
        return self.tape.guard("==", self, other, self.value == value_of(other))

    def __bool__(self) -> bool:
        return self != 0

    def pinned(self) -> Any:
        self.tape.guard("==", self, self.value, True)
        return self.value

    def _taken(self) -> Any:
        if self.tape.strict:
            raise Untapeable
        return self.pinned()

    def __float__(self) -> float:
        return float(self._taken())

    def __int__(self) -> int:
        return int(math.trunc(self).pinned())

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __hash__(self) -> int:
        return hash(self._taken())

    __radd__, __rmul__ = __add__, __mul__


def _is(number: Any, constant: int) -> bool:
    return type(number) is not Symbol and number == constant


class Tape:
    """Its registers are doubles: the inputs first, then constants and results as they are met, then the program.

    A number of 128 bits takes two. If `strict`, only integers can be pinned, no symbol gets into a cache,
    and the tape stays short. The `loose` inputs stay symbols whatever their values.
    """

    def __init__(self, numbers: Sequence[float], strict: bool = False, loose: Container[int] = ()) -> None:
        self._count, self.strict = len(numbers), strict
        self._registers: list[float | bytes] = [0.0] * len(numbers)
        self._constants: dict[float | tuple[int, int], int] = {}
        self._operations: dict[tuple[int, int, int], int] = {}
        symbols = [Symbol(self, register, number) for register, number in enumerate(numbers)]
        # Most entries of most matrices are always 0 or 1. Assuming so removes most of the arithmetic.
        self.inputs: Sequence[Any] = tuple(
            own.pinned() if own.value in (0, 1, -1) and own.register not in loose else own for own in symbols
        )

    def _register(self, number: Any) -> int:
        if type(number) is Symbol:
            return number.register
        if number not in self._constants:
            self._constants[number] = len(self._registers)
            self._registers.append(number)
        return self._constants[number]

    def note(self, name: str, a: Any, b: Any, result: Any) -> Symbol:
        operation = CODES[name], self._register(a), self._register(b)
        if operation not in self._operations:
            if self.strict and len(self._operations) > _MOST_STRICT:
                raise TooLong
            self._operations[operation] = len(self._registers)
            self._registers += [0.0] * (1 + (name == "scramble"))
        return Symbol(self, self._operations[operation], result)

    def scrambled(self, wide: Symbol, times: int, plus: int) -> Symbol:
        """`(wide * times + plus) % 2 ** 128 | 1`."""
        if (times, plus) not in self._constants:
            self._constants[times, plus] = len(self._registers)
            raw = (times + (plus << 128)).to_bytes(32, "little")
            self._registers += (raw[at : at + 8] for at in range(0, 32, 8))
        both = Symbol(self, self._constants[times, plus], None)
        return self.note("scramble", wide, both, (wide.value * times + plus) % 2**128 | 1)

    def guard(self, name: str, a: Any, b: Any, holds: Any) -> bool:
        self._operations[CODES[name, bool(holds)], self._register(a), self._register(b)] = 0
        return bool(holds)

    def finish(self, layout: str, words: Sequence[Any]) -> bytes | None:
        """The tape that makes a program of these words, in `struct`'s layout. None if it is too long to run."""
        start = len(self._registers)
        if (start + len(words)) * 8 > TAPE_BYTES:
            return None
        operations = [(code, result, a, b) for (code, a, b), result in self._operations.items()]
        for index, (kind, word) in enumerate(zip(layout, words), start):
            if type(word) is Symbol:
                operations.append((CODES[_WORDS[kind]], index, word.register, word.register))
        fixed = [0 if type(word) is Symbol else word for word in words]
        head = pack("qqqq", (self._count, start, start + len(words), len(operations)))
        held = (own if type(own) is bytes else struct.pack("=d", own) for own in self._registers[self._count :])
        fields = [field for operation in operations for field in operation]
        return b"".join((head, *held, pack(layout, fixed), struct.pack(f"={len(fields)}i", *fields)))


def constant(inputs: int, layout: str, words: Sequence[Any]) -> bytes:
    """A tape that gives this program whatever its inputs. The layout has no float32."""
    return struct.pack("=4q" + layout, inputs, inputs, inputs + len(words), 0, *words)


END = bytes(8)
"""Follows the last of several tapes."""
