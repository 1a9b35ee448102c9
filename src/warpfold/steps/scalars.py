"""Arithmetic for code that is traced. It takes plain numbers and symbols, which `math` would refuse."""

import math
from collections.abc import Callable
from typing import Any


def _also_of_symbols(plain: Callable[[float], float]) -> Callable[[Any], float]:
    name = plain.__name__
    return lambda x: plain(x) if type(x) is float or not hasattr(x, "through") else x.through(name)


sqrt, exp, log, sin, cos, tan = map(_also_of_symbols, (math.sqrt, math.exp, math.log, math.sin, math.cos, math.tan))
DEGREE = math.pi / 180


def lesser(a: Any, b: Any) -> Any:
    """`min(a, b)`, which a trace records as one operation and not as a branch. It is `a` if either is NaN."""
    symbol = a if hasattr(a, "chosen") else b if hasattr(b, "chosen") else None
    return min(a, b) if symbol is None else symbol.chosen("min", a, b)


def greater(a: Any, b: Any) -> Any:
    """`max(a, b)`, which a trace records as one operation and not as a branch. It is `a` if either is NaN."""
    symbol = a if hasattr(a, "chosen") else b if hasattr(b, "chosen") else None
    return max(a, b) if symbol is None else symbol.chosen("max", a, b)


def clamped(value: Any, low: Any, high: Any) -> Any:
    """`value` kept within [low, high], without a branch. NaN becomes `low`."""
    return lesser(high, greater(low, value))


def ascending(numbers: list[Any]) -> list[Any]:
    """`sorted(numbers)`. Symbols are sorted without a branch."""
    if not any(hasattr(number, "chosen") for number in numbers):
        return sorted(numbers)
    order = list(numbers)
    for last in range(1, len(order)):
        for place in range(last, 0, -1):
            order[place - 1 : place + 1] = lesser(*order[place - 1 : place + 1]), greater(*order[place - 1 : place + 1])
    return order
