"""Tracing a user's function into a formula, which means the same on every back end, as do its errors.

The function is traced at every draw, and each plain number that it uses becomes a parameter. So a change to a global or
a closure takes effect at once, and functions that do the same arithmetic share one compiled formula.
"""

import math
import operator
import traceback
from collections.abc import Callable, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, NoReturn, Union

from ..steps import Formula, Math, Value, noise
from ..steps.formula import Texture

Instruction = tuple[Any, ...]
"""The name of an operation, and then the places of its operands among the earlier instructions."""
Operand = Union["Varying", float]

_OPERATORS: dict[str, Callable[..., Value]] = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "neg", "abs")
}
_COMPARISONS: dict[str, Callable[..., Value]] = {
    name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")
}
_NOISES = {"uniform": noise.uniform, "normal": noise.normal}


def _binary(name: str) -> Any:
    """Make the method of a binary operator, such as `__add__`."""
    return lambda self, other: self.xp._apply(name, self, other)


def _reflected(name: str) -> Any:
    """Make the method of a binary operator with swapped operands, such as `__radd__`."""
    return lambda self, other: self.xp._apply(name, other, self)


class Varying:
    """A number that differs between pixels or draws. A comparison gives 1 or 0."""

    __array_ufunc__ = None  # so that NumPy's functions refuse it, and its scalars defer to it

    def __init__(self, xp: "Namespace", place: int) -> None:
        self.xp = xp
        self.place = place

    __add__, __sub__, __mul__, __truediv__ = map(_binary, ("add", "sub", "mul", "truediv"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(_reflected, ("add", "sub", "mul", "truediv"))
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_binary, _COMPARISONS)

    def __neg__(self) -> "Varying":
        return self.xp._apply("neg", self)

    def __abs__(self) -> "Varying":
        return self.xp._apply("abs", self)

    def __and__(self, other: Operand) -> "Varying":
        return self.xp.minimum(self, other)

    def __or__(self, other: Operand) -> "Varying":
        return self.xp.maximum(self, other)

    def __invert__(self) -> "Varying":
        return 1 - self

    def __floordiv__(self, other: Operand) -> "Varying":
        return self.xp.floor(self / other)

    def __mod__(self, other: Operand) -> "Varying":
        return self - self // other * other

    def __pow__(self, exponent: Operand) -> "Varying":
        """Multiply out a whole power from 1 to 8. Any other is taken of the absolute value, and keeps the sign."""
        if isinstance(exponent, int | float) and exponent in range(1, 9):
            return math.prod([self] * (int(exponent) - 1), start=self)
        return self.xp._apply("signed_like", self.xp.exp(self.xp.log(abs(self)) * exponent), self)

    def __rpow__(self, base: Operand) -> "Varying":
        return self.xp.exp(self.xp.log(base) * self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula can't branch on a value: use xp.where, xp.minimum, xp.maximum, & and |")

    def __float__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a formula's values are not plain numbers or arrays: use the functions of xp")

    __index__ = __int__ = __array__ = __float__


class Namespace:
    """The `xp` that a user's function gets. It records the function's instructions, and the numbers they use."""

    pi = math.pi

    def __init__(self, width: float, height: float) -> None:
        self._instructions: list[Instruction] = []
        self._numbers: list[float] = []
        self.width, self.height = self._varying(width), self._varying(height)

    def _append(self, *instruction: str | int) -> Varying:
        self._instructions.append(instruction)
        return Varying(self, len(self._instructions) - 1)

    def _varying(self, value: object) -> Varying:
        """Return a Varying of this trace as it is, and record a plain number as a parameter."""
        if type(value) is Varying and value.xp is self:
            return value
        if not isinstance(value, Real):
            found = "a value from an earlier call" if type(value) is Varying else type(value).__name__
            raise TypeError(f"expected a number, not {found}")
        self._numbers.append(float(value))
        return self._append("number")

    def _apply(self, name: str, *operands: Operand) -> Varying:
        return self._append(name, *[self._varying(operand).place for operand in operands])

    @property
    def x(self) -> Varying:
        return self._append("x")

    @property
    def y(self) -> Varying:
        return self._append("y")

    def where(self, condition: Operand, a: Operand, b: Operand) -> Varying:
        if not isinstance(condition, Varying):
            return self._varying(a if condition else b)
        return self._apply("where", condition, a, b)

    def floor(self, a: Operand) -> Varying:
        return self._apply("floor", a)

    def minimum(self, a: Operand, b: Operand) -> Varying:
        return self._apply("minimum", a, b)

    def maximum(self, a: Operand, b: Operand) -> Varying:
        return self._apply("maximum", a, b)

    def clip(self, a: Operand, low: Operand, high: Operand) -> Varying:
        return self.minimum(self.maximum(a, low), high)

    def sqrt(self, a: Operand) -> Varying:
        return self._apply("sqrt", self.maximum(a, 0))

    def exp(self, a: Operand) -> Varying:
        return self._apply("exp", self.clip(a, -87, 88))

    def log(self, a: Operand) -> Varying:
        return self._apply("log", self.maximum(a, 1e-37))

    def sin(self, a: Operand) -> Varying:
        return self._apply("sin", a)

    def cos(self, a: Operand) -> Varying:
        return self._apply("cos", a)

    def uniform(self) -> Varying:
        return self._append("uniform")

    def normal(self) -> Varying:
        return self._append("normal")


class Program(NamedTuple):
    """The recorded instructions of a function. It holds no number, so it is the same from draw to draw."""

    instructions: tuple[Instruction, ...]
    results: int | tuple[int, ...]
    """The place of the result, or of each of a list of results."""
    mixes: bool
    """Whether the function takes all the channels of a pixel together."""

    def evaluate(self, xp: Math, value: Value, *numbers: Value) -> Value:
        """Run the instructions on a back end's `xp`. This is the function of the program's formula."""
        inputs = {"value": iter(value if self.mixes else [value]), "number": iter(numbers)}
        values: list[Value] = []
        noises = 0
        for name, *places in self.instructions:
            if name in inputs:
                values.append(next(inputs[name]))
            elif name in ("x", "y"):
                values.append(xp.position["xy".index(name)])
            elif name in _NOISES:
                noises += 1
                values.append(_NOISES[name](xp, [*xp.position[:2], float(noises)], self.mixes))
            else:
                values.append(_evaluated(xp, name, [values[place] for place in places]))
        return values[self.results] if isinstance(self.results, int) else [values[place] for place in self.results]


def _evaluated(xp: Math, name: str, operands: Sequence[Value]) -> Value:
    if name in _OPERATORS:
        return _OPERATORS[name](*operands)
    if name in _COMPARISONS:
        return xp.where(_COMPARISONS[name](*operands), 1.0, 0.0)
    if name == "where":
        return xp.where(operands[0] != 0.0, *operands[1:])
    if name == "signed_like":
        size, sign = operands
        return xp.where(sign < 0.0, -size, size)
    return getattr(xp, name)(*operands)


def trace(
    function: Callable[..., Any], canvas: Sequence[int], values: int | None, spread: bool, numbers: Sequence[float]
) -> tuple[Program, list[float]]:
    """Trace `function`, and return its program and the numbers to run that with.

    The function gets `xp`, the pixel, and then `numbers`. The pixel is one value if `values` is None. Otherwise it is a
    list of that many, which with `spread` is passed as separate arguments.
    """
    xp = Namespace(*canvas)
    inputs = [xp._append("value") for _ in range(values or 1)]
    arguments = [inputs] if values and not spread else inputs
    try:
        result = function(xp, *arguments, *map(xp._varying, numbers))
        listed = isinstance(result, list | tuple)
        results = tuple([xp._varying(value).place for value in result]) if listed else xp._varying(result).place
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise located(error, function) from error
    return Program(tuple(xp._instructions), results, bool(values)), xp._numbers


@lru_cache(maxsize=256)
def formula_of(program: Program, clamps: bool) -> Formula:
    """Make the formula of a program. The operations that it uses decide how the planner may fuse it."""
    used = {instruction[0] for instruction in program.instructions}
    noisy = not used.isdisjoint(_NOISES)
    stepped = not used.isdisjoint(("where", "floor", *_COMPARISONS))
    texture: Texture = "smooth"
    if noisy:
        texture = "noise"
    elif stepped:
        texture = "stepped"
    positional = noisy or "x" in used or "y" in used
    # A value differs from itself only if it is NaN, so such a formula means to replace those.
    tests_for_nan = any(name in ("eq", "ne") and places[0] == places[1] for name, *places in program.instructions)
    return Formula(program.evaluate, texture, program.mixes, clamps, positional, replaces=tests_for_nan)


def located(error: Exception, function: Callable[..., Any]) -> TypeError:
    """Return a TypeError that repeats `error`, and quotes the innermost line of the user's file that led to it."""
    code = function.__code__
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == code.co_filename]
    line = frames[-1].lineno if frames else code.co_firstlineno
    text = f"\n    {frames[-1].line}" if frames and frames[-1].line else ""
    return TypeError(f"{function.__name__}: can't trace {code.co_filename}, line {line}: {error}{text}")
