"""`math`'s functions, for draws. These also take the symbols that tapes record, which `math` would refuse."""

import math
from collections.abc import Callable
from typing import Any


def _also_of_symbols(plain: Callable[[float], float]) -> Callable[[Any], float]:
    name = plain.__name__
    return lambda x: plain(x) if type(x) is float or not hasattr(x, "through") else x.through(name)


sqrt, exp, sin, cos, tan = map(_also_of_symbols, (math.sqrt, math.exp, math.sin, math.cos, math.tan))
DEGREE = math.pi / 180


def lesser(a: Any, b: Any) -> Any:
    """`min(a, b)`, which a tape records as one operation and not as a branch."""
    if hasattr(a, "tape") or hasattr(b, "tape"):
        return (a if hasattr(a, "tape") else b).chosen("min", a, b)
    return min(a, b)


def greater(a: Any, b: Any) -> Any:
    """`max(a, b)`, which a tape records as one operation and not as a branch."""
    if hasattr(a, "tape") or hasattr(b, "tape"):
        return (a if hasattr(a, "tape") else b).chosen("max", a, b)
    return max(a, b)
