"""Numbers that record the arithmetic done on them, so that it can be repeated natively on other numbers.

Each comparison is recorded as a *guard*. Any numbers that pass the guards would have taken the same branches.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..steps.scalars import Scalar

FUNCTIONS: dict[str, Callable[[Any], float]] = {
    "floor": math.floor,
    "trunc": math.trunc,
    "rint": round,
    "fabs": abs,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan")},
}
"""The functions of one number, by LLVM's names. LLVM calls the same C library as Python, so the two round alike."""
GUARDS = [(sign, holds) for sign in ("<", "<=", "==") for holds in (True, False)]
"""The kinds of guard: a comparison, and whether it must hold or fail."""
_MOST_STRICT = 2000
"""The most operations that a strict Recorder takes."""

Operation = tuple[str | tuple[str, bool], int, int]
"""A name or one of GUARDS, and the registers of two operands."""


class Untraceable(Exception):
    """The code does something that a trace can't repeat."""


class TooLong(Untraceable):
    """The trace has so many operations that recording it would cost more than it saves."""


def plain(number: Scalar) -> Scalar:
    """Return a number's value in the draw at hand. This records nothing, so no trace may depend on the result."""
    return number.value if type(number) is Symbol else number


class Symbol:
    """A number that depends on the draw: its `value` in the draw being recorded, and the `register` that will hold it.

    Code that needs a plain number gets the value, and so *specialises* the trace, which then fits only draws that have
    the same value.
    """

    __slots__ = ("recorder", "register", "value")

    def __init__(self, recorder: "Recorder", register: int, value: Scalar) -> None:
        self.recorder = recorder
        self.register = register
        self.value = value

    def __add__(self, other: Scalar) -> Scalar:
        return self if _is(other, 0) else self.recorder.note("+", self, other, self.value + plain(other))

    def __mul__(self, other: Scalar) -> Scalar:
        if _is(other, 0) or _is(other, 1):
            return self if other else other + 0  # False would count as structure
        return self.recorder.note("*", self, other, self.value * plain(other))

    def __sub__(self, other: Scalar) -> Scalar:
        return self if _is(other, 0) else self.recorder.note("-", self, other, self.value - plain(other))

    def __rsub__(self, other: Scalar) -> Scalar:
        return self.recorder.note("-", other, self, other - self.value)

    def __truediv__(self, other: Scalar) -> Scalar:
        return self.recorder.note("/", self, other, self.value / plain(other))

    def __rtruediv__(self, other: Scalar) -> Scalar:
        return self.recorder.note("/", other, self, other / self.value)

    def __floordiv__(self, other: Scalar) -> Scalar:
        if type(self.value + plain(other)) is int:
            return math.floor(self / other)
        return self._specialised_unless_strict() // other

    def __rfloordiv__(self, other: Scalar) -> Scalar:
        if type(self.value + other) is int:
            return math.floor(other / self)
        return other // self._specialised_unless_strict()

    def __pow__(self, other: Scalar) -> Scalar:
        return self.recorder.note("**", self, other, self.value ** plain(other))

    def __neg__(self) -> Scalar:
        return self * -1

    def __mod__(self, other: Scalar) -> Scalar:
        return self.recorder.note("%", self, other, self.value % plain(other))

    def __rmod__(self, other: Scalar) -> Scalar:
        return self.recorder.note("%", other, self, other % self.value)

    def __rpow__(self, other: Scalar) -> Scalar:
        return self.recorder.note("**", other, self, other**self.value)

    def through(self, function: str) -> Scalar:
        """Apply one of FUNCTIONS."""
        return self.recorder.note(function, self, self, FUNCTIONS[function](self.value))

    def chosen(self, name: str, a: Scalar, b: Scalar) -> Scalar:
        """Return the "min" or the "max" of two numbers, without a guard."""
        return self.recorder.note(name, a, b, (min if name == "min" else max)(plain(a), plain(b)))

    def __abs__(self) -> Scalar:
        return self.through("fabs")

    def __floor__(self) -> Scalar:
        return self.through("floor")

    def __trunc__(self) -> Scalar:
        return self.through("trunc")

    def __round__(self) -> Scalar:
        return self.through("rint")

    def __ceil__(self) -> Scalar:
        return -math.floor(-self)

    def __lt__(self, other: Scalar) -> bool:
        return self.recorder.guard("<", self, other, self.value < plain(other))

    def __le__(self, other: Scalar) -> bool:
        return self.recorder.guard("<=", self, other, self.value <= plain(other))

    def __gt__(self, other: Scalar) -> bool:
        return self.recorder.guard("<", other, self, self.value > plain(other))

    def __ge__(self, other: Scalar) -> bool:
        return self.recorder.guard("<=", other, self, self.value >= plain(other))

    def __eq__(self, other: Scalar) -> bool:
        return self.recorder.guard("==", self, other, self.value == plain(other))

    def __bool__(self) -> bool:
        return self != 0

    def specialised(self) -> Scalar:
        """Return the plain value, under a guard that it is the same in other draws."""
        self.recorder.guard("==", self, self.value, True)
        return self.value

    def _specialised_unless_strict(self) -> Scalar:
        if self.recorder.strict:
            raise Untraceable
        return self.specialised()

    def __float__(self) -> float:
        return float(self._specialised_unless_strict())

    def __int__(self) -> int:
        return int(math.trunc(self).specialised())

    def __index__(self) -> int:
        return operator.index(self.specialised())

    def __hash__(self) -> int:
        return hash(self._specialised_unless_strict())

    __radd__ = __add__
    __rmul__ = __mul__


def _is(number: Scalar, constant: int) -> bool:
    return type(number) is not Symbol and number == constant


class Recorder:
    """Lists the operations on its `inputs`. Registers are numbered as they are met, the inputs first.

    A `strict` one raises Untraceable if a symbol is converted to a float or is hashed, as for a cache, or if the trace
    grows long. So its traces are specialised only to integers.
    """

    def __init__(self, numbers: Sequence[float], strict: bool = False) -> None:
        self.strict = strict
        self.count = len(numbers)
        self.inputs = [Symbol(self, register, number) for register, number in enumerate(numbers)]
        self.constants: dict[float | bytes, int] = {}
        self.operations: dict[Operation, int | None] = {}
        """Each operation, with the register of its result. A guard has none."""

    def register(self, number: Scalar) -> int:
        """Return the register of a symbol or a constant. A constant of more than 64 bits is given as bytes."""
        if type(number) is Symbol:
            if number.recorder is not self:
                raise Untraceable("a cache has kept a symbol")
            return number.register
        if number not in self.constants:
            self.constants[number] = self.count
            self.count += 1
        return self.constants[number]

    def note(self, name: str, a: Scalar, b: Scalar, result: Scalar) -> Symbol:
        """Record an operation, unless the same one has been recorded before, and return a symbol for its `result`."""
        operation = name, self.register(a), self.register(b)
        if (register := self.operations.get(operation)) is None:
            if self.strict and len(self.operations) > _MOST_STRICT:
                raise TooLong
            register = self.operations[operation] = self.count
            self.count += 1
        return Symbol(self, register, result)

    def guard(self, name: str, a: Scalar, b: Scalar, holds: object) -> bool:
        """Record how a comparison came out, and return that."""
        self.operations[(name, bool(holds)), self.register(a), self.register(b)] = None
        return bool(holds)
