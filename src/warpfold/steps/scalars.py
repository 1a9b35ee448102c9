"""`math`'s functions, for draws. These also take the symbols that tapes record, which `math` would refuse."""

import math
from collections.abc import Callable
from typing import Any


def _also_of_symbols(plain: Callable[[float], float]) -> Callable[[Any], float]:
    name = plain.__name__
    return lambda x: plain(x) if type(x) is float or not hasattr(x, "through") else x.through(name)


sqrt, exp, sin, cos, tan = map(_also_of_symbols, (math.sqrt, math.exp, math.sin, math.cos, math.tan))
DEGREE = math.pi / 180
