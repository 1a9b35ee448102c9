"""Numbers that record the arithmetic done on them, so that it can be repeated natively on other numbers.

Each comparison is recorded as a *guard*. Any numbers that pass the guards would have taken the same branches.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "floor": math.floor,
    "trunc": math.trunc,
    "rint": round,
    "fabs": abs,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan")},
}
"""By LLVM's names. It calls the C library that Python does, so the two round alike."""
GUARDS = [(sign, holds) for sign in ("<", "<=", "==") for holds in (True, False)]
_MOST_STRICT = 2000

Operation = tuple[Any, int, int]
"""A name or one of GUARDS, and the registers of two operands."""


class Untraceable(Exception):
    """The code does something that a trace can't repeat."""


class TooLong(Untraceable):
    """Recording it would cost more than it saves."""


def plain(number: Any) -> Any:
    """A number's value in the draw at hand. It records nothing, so no trace may depend on it."""
    return number.value if type(number) is Symbol else number


class Symbol:
    """A number that depends on the draw. Whatever needs its plain value gets it, under a guard that it stays so."""

    __slots__ = ("recorder", "register", "value")

    def __init__(self, recorder: "Recorder", register: int, value: Any) -> None:
        self.recorder, self.register, self.value = recorder, register, value

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.recorder.note("+", self, other, self.value + plain(other))

    def __mul__(self, other: Any) -> Any:
        if _is(other, 0) or _is(other, 1):
            return self if other else other + 0  # False would count as structure
        return self.recorder.note("*", self, other, self.value * plain(other))

    def __sub__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.recorder.note("-", self, other, self.value - plain(other))

    def __rsub__(self, other: Any) -> Any:
        return self.recorder.note("-", other, self, other - self.value)

    def __truediv__(self, other: Any) -> Any:
        return self.recorder.note("/", self, other, self.value / plain(other))

    def __rtruediv__(self, other: Any) -> Any:
        return self.recorder.note("/", other, self, other / self.value)

    def __floordiv__(self, other: Any) -> Any:
        return math.floor(self / other) if type(self.value + plain(other)) is int else self._taken() // other

    def __rfloordiv__(self, other: Any) -> Any:
        return math.floor(other / self) if type(self.value + other) is int else other // self._taken()

    def __pow__(self, other: Any) -> Any:
        return self.recorder.note("**", self, other, self.value ** plain(other))

    def __neg__(self) -> Any:
        return self * -1

    def __mod__(self, other: Any) -> Any:
        return self.recorder.note("%", self, other, self.value % plain(other))

    def __rmod__(self, other: Any) -> Any:
        return self.recorder.note("%", other, self, other % self.value)

    def __rpow__(self, other: Any) -> Any:
        return self.recorder.note("**", other, self, other**self.value)

    def through(self, function: str) -> Any:
        """One of FUNCTIONS."""
        return self.recorder.note(function, self, self, FUNCTIONS[function](self.value))

    def chosen(self, name: str, a: Any, b: Any) -> Any:
        """The "min" or the "max" of two numbers."""
        return self.recorder.note(name, a, b, (min if name == "min" else max)(plain(a), plain(b)))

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
        return self.recorder.guard("<", self, other, self.value < plain(other))

    def __le__(self, other: Any) -> bool:
        return self.recorder.guard("<=", self, other, self.value <= plain(other))

    def __gt__(self, other: Any) -> bool:
        return self.recorder.guard("<", other, self, self.value > plain(other))

    def __ge__(self, other: Any) -> bool:
        return self.recorder.guard("<=", other, self, self.value >= plain(other))

    def __eq__(self, other: Any) -> bool:
        return self.recorder.guard("==", self, other, self.value == plain(other))

    def __bool__(self) -> bool:
        return self != 0

    def specialised(self) -> Any:
        self.recorder.guard("==", self, self.value, True)
        return self.value

    def _taken(self) -> Any:
        if self.recorder.strict:
            raise Untraceable
        return self.specialised()

    def __float__(self) -> float:
        return float(self._taken())

    def __int__(self) -> int:
        return int(math.trunc(self).specialised())

    def __index__(self) -> int:
        return operator.index(self.specialised())

    def __hash__(self) -> int:
        return hash(self._taken())

    __radd__, __rmul__ = __add__, __mul__


def _is(number: Any, constant: int) -> bool:
    return type(number) is not Symbol and number == constant


class Recorder:
    """Lists the operations on its `inputs`. Registers are numbered as they are met, the inputs first.

    If `strict`, only integers can be specialised, no symbol gets into a cache, and the trace stays short.
    """

    def __init__(self, numbers: Sequence[float], strict: bool = False) -> None:
        self.strict, self.count = strict, len(numbers)
        self.inputs = [Symbol(self, register, number) for register, number in enumerate(numbers)]
        self.constants: dict[float | bytes, int] = {}
        self.operations: dict[Operation, int | None] = {}
        """With the register of each one's result. A guard has none."""

    def register(self, number: Any) -> int:
        """A constant may also be bytes, for an operation on more than 64 bits."""
        if type(number) is Symbol:
            if number.recorder is not self:
                raise Untraceable("a cache has kept a symbol")
            return number.register
        if number not in self.constants:
            self.constants[number] = self.count
            self.count += 1
        return self.constants[number]

    def note(self, name: str, a: Any, b: Any, result: Any) -> Symbol:
        operation = name, self.register(a), self.register(b)
        if (register := self.operations.get(operation)) is None:
            if self.strict and len(self.operations) > _MOST_STRICT:
                raise TooLong
            register = self.operations[operation] = self.count
            self.count += 1
        return Symbol(self, register, result)

    def guard(self, name: str, a: Any, b: Any, holds: Any) -> bool:
        self.operations[(name, bool(holds)), self.register(a), self.register(b)] = None
        return bool(holds)
