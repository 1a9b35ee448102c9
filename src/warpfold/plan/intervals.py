"""Bounds on where a warp sends whole boxes of positions, found by running its formula in interval arithmetic."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..steps import Pixel, Table, Value
from ..steps.numpy_math import Array, argument

_ROUNDING = 2.0**-21
"""Back ends compute in float32, so they may round to another whole number than we do within this share of a value."""
_MOST_CASES = 1 << 14
"""How many cases, over all boxes, the whole numbers that `floor` may give are split into."""


class Interval:
    """The least and the greatest that a value can be, for each box. A condition lies between False and True."""

    __array_ufunc__ = None
    floor_of: "Interval | None" = None
    """The value that it is the whole part of."""

    def __init__(self, low: Value, high: Value) -> None:
        self.low = np.where(np.isnan(low), -np.inf, low)
        self.high = np.where(np.isnan(high), np.inf, high)

    def __add__(self, other: Value) -> "Interval":
        other = _interval(other)
        return Interval(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __sub__(self, other: Value) -> "Interval":
        difference = self + -_interval(other)
        if isinstance(other, Interval) and other.floor_of is self:
            return Interval(difference.low.clip(0, 1), difference.high.clip(0, 1))
        return difference

    def __rsub__(self, other: Value) -> "Interval":
        return -self + other

    def __mul__(self, other: Value) -> "Interval":
        if other is self:
            size = abs(self)
            return Interval(size.low**2, size.high**2)
        other = _interval(other)
        products = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval(reduce(np.minimum, products), reduce(np.maximum, products))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Value) -> "Interval":
        other = _interval(other)
        has_zero = (other.low <= 0) & (other.high >= 0)
        return self * Interval(np.where(has_zero, -np.inf, 1 / other.high), np.where(has_zero, np.inf, 1 / other.low))

    def __rtruediv__(self, other: Value) -> "Interval":
        return _interval(other) / self

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def __lt__(self, other: Value) -> "Interval":
        """Near equality leaves the condition open, so this serves for `<=` too."""
        mine, other = self.rounded(), _interval(other).rounded()
        return Interval(mine.high < other.low, mine.low <= other.high)

    def __gt__(self, other: Value) -> "Interval":
        return _interval(other) < self

    __le__ = __lt__
    __ge__ = __gt__

    def __eq__(self, other: Value) -> Value:
        return (self <= other) & (self >= other)

    def __ne__(self, other: Value) -> Value:
        return (self < other) | (self > other)

    def __and__(self, other: Value) -> "Interval":
        return _IntervalMath.minimum(self, other)

    def __or__(self, other: Value) -> "Interval":
        return _IntervalMath.maximum(self, other)

    __rand__ = __and__
    __ror__ = __or__

    def rounded(self) -> "Interval":
        """Return it widened by what rounding may change."""
        return Interval(self.low - abs(self.low) * _ROUNDING, self.high + abs(self.high) * _ROUNDING)


def _interval(value: Value) -> Interval:
    return value if isinstance(value, Interval) else Interval(*[np.asarray(value, float)] * 2)


def _rising(function: Callable[..., Array]) -> Callable[..., Interval]:
    """Return the interval form of a function that never falls as one of its arguments rises."""

    def bounded(*values: Value) -> Interval:
        given = list(map(_interval, values))
        return Interval(function(*[each.low for each in given]), function(*[each.high for each in given]))

    return bounded


class _IntervalMath:
    """The formulas' namespace, without the bits from which noise is made."""

    minimum = staticmethod(_rising(np.minimum))
    maximum = staticmethod(_rising(np.maximum))
    sqrt = staticmethod(_rising(np.sqrt))
    exp = staticmethod(_rising(np.exp))
    log = staticmethod(_rising(np.log))

    def __init__(self, position: Sequence[Interval]) -> None:
        self.position = position
        self._shape = np.broadcast_shapes(*[axis.low.shape for axis in position])

    def where(self, condition: Value, a: Value, b: Value) -> Interval:
        condition, a, b = map(_interval, (condition, a, b))
        ends = [
            (np.where(is_a, a.low, b.low), np.where(is_a, a.high, b.high)) for is_a in (condition.low, condition.high)
        ]
        return Interval(np.minimum(ends[0][0], ends[1][0]), np.maximum(ends[0][1], ends[1][1]))

    def floor(self, a: Value) -> Interval:
        """Make a case of each possible result, along a new first axis. Each case then reads single table entries."""
        wide = _interval(a).rounded()
        low, high = np.floor(wide.low), np.floor(wide.high)
        count = np.max(high - low) + 1
        if 1 < count <= _MOST_CASES / math.prod(self._shape) and len(self._shape) < 16:
            low = high = np.minimum(low + np.arange(count).reshape(-1, *[1] * len(self._shape)), high)
            self._shape = len(low), *self._shape
        whole = Interval(low, high)
        whole.floor_of = a
        return whole

    def sin(self, a: Value) -> Interval:
        """A sine changes by no more than its angle does."""
        a = _interval(a).rounded()
        middle, reach = np.sin((a.low + a.high) / 2), (a.high - a.low) / 2
        return Interval(np.fmax(middle - reach, -1), np.fmin(middle + reach, 1))

    def cos(self, a: Value) -> Interval:
        return self.sin(a + math.pi / 2)


class _Entries:
    """A table, which gives the extremes of all entries that an index may select."""

    def __init__(self, values: Array) -> None:
        self._values = values

    def __getitem__(self, index: Value) -> Interval:
        index = _interval(index)
        ends = np.broadcast_arrays(index.low, index.high)
        first, last = (np.clip(end, 0, len(self._values) - 1).astype(np.intp) for end in ends)
        if (first == last).all():
            return _interval(self._values[first])
        start = first.min()
        # `reduceat` takes each pair of neighbouring indices as a range, and needs an entry at the last range's end.
        values = np.append(self._values[start : last.max() + 1], 0)
        ranges, places = np.unique((first - start) * len(values) + (last + 1 - start), return_inverse=True)
        limits = np.stack(np.divmod(ranges, len(values)), axis=-1).ravel()
        low, high = (extreme.reduceat(values, limits)[::2][places] for extreme in (np.minimum, np.maximum))
        return Interval(low.reshape(first.shape), high.reshape(first.shape))


def warp_bounds(warp: Pixel, edges: Sequence[Array]) -> list[tuple[float, float]]:
    """Return, for each axis, bounds on where the warp sends any position in a grid of boxes. They may be infinite.

    `edges` has the boxes' edges along each axis. Smaller boxes give tighter bounds. The warp must not be noise.
    """
    starts = np.meshgrid(*[along[:-1] for along in edges], sparse=True)
    ends = np.meshgrid(*[along[1:] for along in edges], sparse=True)
    position = list(map(Interval, starts, ends))
    parameters: list[Any] = [
        _Entries(given.values) if isinstance(given, Table) else argument(given, as_list=True)
        for given in warp.parameters
    ]
    with np.errstate(all="ignore"):
        moved = warp.formula.function(_IntervalMath(position), list(position), *parameters)
        return [(float(axis.low.min()), float(axis.high.max())) for axis in (_interval(a).rounded() for a in moved)]
