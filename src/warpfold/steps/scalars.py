"""Arithmetic for code that is traced. It takes plain numbers, and also the symbols that `math` would refuse.

A symbol is recognised by its methods `through` and `chosen`, because this package can't import `jit`.
"""

import math
from collections.abc import Callable
from typing import Any

Scalar = Any
"""A plain number, or the `jit.symbols.Symbol` that stands for one while a trace is recorded."""

Numbers = tuple[Scalar, ...]
"""The part of a step that differs between draws."""


def _also_of_symbols(plain: Callable[[float], float]) -> Callable[[Scalar], float]:
    """Wrap a function of `math`, so that a symbol records the call."""
    name = plain.__name__
    return lambda x: plain(x) if type(x) is float or not hasattr(x, "through") else x.through(name)


sqrt, exp, log, sin, cos, tan = map(_also_of_symbols, (math.sqrt, math.exp, math.log, math.sin, math.cos, math.tan))
DEGREE = math.pi / 180


def lesser(a: Scalar, b: Scalar) -> Scalar:
    """`min(a, b)`, which a trace records as one operation and not as a branch. It is `a` if either is NaN."""
    symbol = a if hasattr(a, "chosen") else b if hasattr(b, "chosen") else None
    return min(a, b) if symbol is None else symbol.chosen("min", a, b)


def greater(a: Scalar, b: Scalar) -> Scalar:
    """`max(a, b)`, which a trace records as one operation and not as a branch. It is `a` if either is NaN."""
    symbol = a if hasattr(a, "chosen") else b if hasattr(b, "chosen") else None
    return max(a, b) if symbol is None else symbol.chosen("max", a, b)


def clamped(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    """`value` kept within [low, high], without a branch. NaN becomes `low`."""
    return lesser(high, greater(low, value))


def ascending(numbers: list[Scalar]) -> list[Scalar]:
    """`sorted(numbers)`. Symbols are sorted without a branch."""
    if not any(hasattr(number, "chosen") for number in numbers):
        return sorted(numbers)
    order = list(numbers)
    for last in range(1, len(order)):
        for index in range(last, 0, -1):
            a, b = order[index - 1], order[index]
            order[index - 1], order[index] = lesser(a, b), greater(a, b)
    return order
