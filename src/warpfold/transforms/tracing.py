"""What users' formulas are given. It means the same on every back end, and so do its errors."""

import math
import operator
import traceback
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

from ..steps import Math, Value, noise


def _raw(value: Any) -> Value:
    if not isinstance(value, Varying | Real):
        raise TypeError(f"expected a number, not {type(value).__name__}")
    return value.raw if isinstance(value, Varying) else float(value)


def _arithmetic(function: Callable[[Value, Value], Value]) -> tuple[Any, Any]:
    return (
        lambda self, other: Varying(self.xp, function(self.raw, _raw(other))),
        lambda self, other: Varying(self.xp, function(_raw(other), self.raw)),
    )


def _comparison(function: Callable[[Value, Value], Value]) -> Any:
    return lambda self, other: self.xp._chosen(function(self.raw, _raw(other)), 1.0, 0.0)


class Varying:
    """A number that differs between pixels or draws. A comparison gives 1 or 0."""

    __array_ufunc__ = None  # so that NumPy's functions refuse it, and its scalars defer to it

    def __init__(self, xp: "Namespace", raw: Value) -> None:
        self.xp, self.raw = xp, raw

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __lt__, __le__, __gt__ = map(_comparison, (operator.lt, operator.le, operator.gt))
    __ge__, __eq__, __ne__ = map(_comparison, (operator.ge, operator.eq, operator.ne))

    def __neg__(self) -> "Varying":
        return Varying(self.xp, -self.raw)

    def __abs__(self) -> "Varying":
        return Varying(self.xp, abs(self.raw))

    def __and__(self, other: Any) -> "Varying":
        return self.xp.minimum(self, other)

    def __or__(self, other: Any) -> "Varying":
        return self.xp.maximum(self, other)

    def __invert__(self) -> "Varying":
        return 1 - self

    def __floordiv__(self, other: Any) -> "Varying":
        return self.xp.floor(self / other)

    def __mod__(self, other: Any) -> "Varying":
        return self - self // other * other

    def __pow__(self, exponent: Any) -> "Varying":
        """Any but a small whole power is of the absolute value, and keeps the sign."""
        if isinstance(exponent, int | float) and exponent in range(1, 9):
            return math.prod([self] * (int(exponent) - 1), start=self)
        size = self.xp.exp(self.xp.log(abs(self)) * exponent)
        return Varying(self.xp, self.xp._math.where(self.raw < 0.0, -size.raw, size.raw))

    def __rpow__(self, base: Any) -> "Varying":
        return self.xp.exp(self.xp.log(base) * self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula can't branch on a value: use xp.where, xp.minimum, xp.maximum, & and |")

    def __float__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a formula's values are not plain numbers or arrays: use the functions of xp")

    __index__ = __int__ = __array__ = __float__


class Namespace:
    """A formula's `xp`. It notes what the formula uses, which decides how it may fuse."""

    pi = math.pi

    def __init__(self, xp: Math, width: Value, height: Value, has_channel: bool) -> None:
        self._math, self._has_channel, self._draws = xp, has_channel, 0
        self._stepped = self._positional = False
        self.width, self.height = Varying(self, width), Varying(self, height)

    def _call(self, function: Callable[..., Value], *values: Any) -> Varying:
        return Varying(self, function(*map(_raw, values)))

    def _position(self, axis: int) -> Varying:
        self._positional = True
        return Varying(self, self._math.position[axis])

    @property
    def x(self) -> Varying:
        return self._position(0)

    @property
    def y(self) -> Varying:
        return self._position(1)

    def where(self, condition: Any, a: Any, b: Any) -> Varying:
        if not isinstance(condition, Varying):
            return self._call(lambda value: value, a if condition else b)
        return self._chosen(condition.raw != 0.0, a, b)

    def _chosen(self, condition: Value, a: Any, b: Any) -> Varying:
        self._stepped = True
        return Varying(self, self._math.where(condition, _raw(a), _raw(b)))

    def floor(self, a: Any) -> Varying:
        self._stepped = True
        return self._call(self._math.floor, a)

    def minimum(self, a: Any, b: Any) -> Varying:
        return self._call(self._math.minimum, a, b)

    def maximum(self, a: Any, b: Any) -> Varying:
        return self._call(self._math.maximum, a, b)

    def clip(self, a: Any, low: Any, high: Any) -> Varying:
        return self.minimum(self.maximum(a, low), high)

    def sqrt(self, a: Any) -> Varying:
        return self._call(self._math.sqrt, self.maximum(a, 0))

    def exp(self, a: Any) -> Varying:
        return self._call(self._math.exp, self.clip(a, -87, 88))

    def log(self, a: Any) -> Varying:
        return self._call(self._math.log, self.maximum(a, 1e-37))

    def sin(self, a: Any) -> Varying:
        return self._call(self._math.sin, a)

    def cos(self, a: Any) -> Varying:
        return self._call(self._math.cos, a)

    def _random(self, kind: Callable[..., Value]) -> Varying:
        self._draws += 1
        return Varying(self, kind(self._math, [self.x.raw, self.y.raw, float(self._draws)], not self._has_channel))

    def uniform(self) -> Varying:
        return self._random(noise.uniform)

    def normal(self) -> Varying:
        return self._random(noise.normal)


def unwrapped(result: Any) -> Value:
    return [_raw(value) for value in result] if isinstance(result, list | tuple) else _raw(result)


def located(error: Exception, function: Callable[..., Any]) -> TypeError:
    """The error, with the innermost line of the user's own file that led to it."""
    code = function.__code__
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == code.co_filename]
    line, text = (own[-1].lineno, f"\n    {own[-1].line}" if own[-1].line else "") if own else (code.co_firstlineno, "")
    return TypeError(f"{function.__name__}: can't trace {code.co_filename}, line {line}: {error}{text}")
