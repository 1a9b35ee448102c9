"""The library's RandomScalar: a number, a range, or a function that draws one."""

import dis
from functools import lru_cache
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType
from typing import Any

from ....transforms.rng import Rng
from ...fusing.settings import library_of


def _is_balanced(setting: object) -> bool:
    """Whether the setting is the library's BGContrast, which draws half of its numbers below 1."""
    return type(setting).__name__ == "BGContrast" and library_of(type(setting)) == "batchgeneratorsv2"


def is_scalar(setting: Any) -> bool:
    """Whether `draw_scalar` understands the setting. It doesn't call a user's function, which may look at the image."""
    if _is_balanced(setting):
        return vars(setting).keys() == {"contrast_range"} and not callable(setting.contrast_range)
    if isinstance(setting, tuple | list):
        return len(setting) == 2 and setting[0] <= setting[1]
    return isinstance(setting, int | float)


def is_number(setting: object) -> bool:
    return isinstance(setting, int | float)


def ignores_arguments(setting: object) -> bool:
    """Whether it is a plain function whose code never names its parameters, so that it needs no image to be called."""
    return type(setting) is FunctionType and _ignores_arguments(setting.__code__)


@lru_cache(maxsize=64)
def _ignores_arguments(code: CodeType) -> bool:
    starred = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    parameters = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred])
    named = {*code.co_cellvars, *code.co_names}
    for instruction in dis.get_instructions(code):
        if "FAST" in instruction.opname:
            named.update(instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval])
    return named.isdisjoint(parameters | {"locals", "vars", "eval", "exec", "f_locals"})


def is_fixed(setting: Any) -> bool:
    """Whether the setting can give only one number."""
    return isinstance(setting, int | float) or (isinstance(setting, tuple | list) and setting[0] == setting[1])


def draw_scalar(rng: Rng, setting: Any, **context: object) -> float:
    """Draw a setting that `is_scalar`, with the library's distribution. The `context` is ignored."""
    if isinstance(setting, int | float):
        return setting
    if isinstance(setting, tuple | list):
        return rng.uniform(*setting)
    low, high = setting.contrast_range
    return rng.uniform(low, 1) if rng.random() < 0.5 and low < 1 else rng.uniform(max(low, 1), high)
