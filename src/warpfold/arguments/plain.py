"""A transform as plain data: dicts, lists, strings, numbers and None. It all derives from the fields."""

import dataclasses
import enum
import inspect
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .checked import Checked, parsers_of
from .codes import Code
from .registry import name_of
from .tags import tagged

CLASS = "__class_fullname__"
VARIANT = "__variant__"
MAX_DEPTH = 100
TOO_DEEP = f"it holds itself, or is nested over {MAX_DEPTH} deep"


def takes(kind: Any) -> tuple[list[str], bool]:
    """The names in the constructor's signature, and whether it takes any others."""
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    return names, any(each.kind is each.VAR_KEYWORD for each in parameters)


def _arguments(instance: Any, as_read: bool) -> dict[str, Any]:
    kind = type(instance)
    if not dataclasses.is_dataclass(kind) and hasattr(instance, "get_transform_init_args"):
        return {"p": instance.p, **instance.get_transform_init_args()}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    code = {field.name: field.default for field in fields if inspect.isroutine(field.default)}
    # A subclass's own constructor may take more than the fields. `p` has taken in `always_apply`.
    names = [name for name in takes(kind)[0] if name != "always_apply"] + [f.name for f in fields if f.init]
    for name in names:
        if not hasattr(instance, name):
            raise NotImplementedError(f"can't save {kind.__name__}: keep its argument {name!r} as self.{name}")
    stored = {
        field.name: vars(instance)[field.name] for field in fields if field.name in vars(instance) and not as_read
    }
    values = {name: stored.get(name, getattr(instance, name)) for name in names}
    return {name: value for name, value in values.items() if name not in code or value is not code[name]}


def to_plain(instance: Any, strict: bool = True, as_read: bool = False) -> dict[str, Any]:
    """What can't be saved raises NotImplementedError. If not `strict`, it warns and leaves a mark that won't load.

    With `as_read`, arguments are written as they read back, so that modes are OpenCV's numbers.
    """
    return _Writer(strict, as_read).value(instance, "", False, 0)


@dataclasses.dataclass
class _Writer:
    strict: bool
    as_read: bool = False

    def value(self, value: Any, place: str, exact: bool, depth: int) -> Any:
        """A parser makes a tuple of a list again. Where there is none, `exact` keeps the two apart."""
        if depth >= MAX_DEPTH - 2:  # a file adds its own levels
            raise ValueError(f"can't save {place}: {TOO_DEEP}")
        if isinstance(value, Code):
            return int(value) if self.as_read else value.name
        if isinstance(value, enum.Enum | np.generic):
            value = value.value if isinstance(value, enum.Enum) else value.item()
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
            return next(kind(value) for kind in (int, float, str) if isinstance(value, kind))
        if isinstance(value, list | range) or (isinstance(value, tuple) and not exact):
            return [self.value(item, place, exact, depth + 1) for item in value]
        try:
            if isinstance(value, Checked):
                return self._instance(value, depth + 1)
            entries = self._entries(value, place)
        except NotImplementedError as error:
            if self.strict:
                raise
            warnings.warn(f"{error}; what is saved won't load", stacklevel=1)
            return {"__unsaved__": str(error)}
        exact = exact or not isinstance(value, Mapping) or "__items__" in entries
        return {key: self.value(item, place, exact, depth + 1) for key, item in entries.items()}

    def _entries(self, value: Any, place: str) -> Mapping[str, Any]:
        if isinstance(value, Mapping):
            if all(type(key) is str and not key.startswith("__") for key in value):
                return value
            return {"__items__": [list(item) for item in value.items()]}
        if entries := tagged(value):
            return entries
        if callable(value) and getattr(value, "__name__", "").isidentifier():
            return {"__function__": value.__name__}
        raise NotImplementedError(f"can't save {place}: a {type(value).__name__} is not plain data or a named function")

    def _instance(self, instance: Any, depth: int) -> dict[str, Any]:
        kind: Any = type(instance)
        if hasattr(kind, "is_serializable") and not kind.is_serializable():
            if getattr(instance, "name", None) is None:
                raise ValueError(f"to be saved, a {kind.__name__} needs a name, as in {kind.__name__}(name='mine')")
            return {CLASS: name_of(kind), "__name__": instance.name}
        if instance._changed:
            instance._settle()
        plain = {CLASS: name_of(kind)}
        if "_variant" in vars(kind):
            plain[VARIANT] = name_of(kind._variant)
        for name, value in _arguments(instance, self.as_read).items():
            plain[name] = self.value(value, f"{kind.__name__}: {name}", not parsers_of(kind).get(name), depth)
        return plain
