"""Taking states and items apart into a *structure*, which many draws share, and the *numbers* of one draw.

Integers and floats are numbers. Tuples, and dataclasses that are not frozen, are taken apart, but for their `Fixed`
fields. A step brings its own `structure` and `numbers`. Anything else is part of the structure.
"""

from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from ..steps import Step
from ..steps.scalars import Scalar
from .symbols import Symbol

T = TypeVar("T")

_NUMBERS = int, float, Symbol, np.integer, np.floating


@dataclass(frozen=True)
class Note(Generic[T]):
    """Something for people to read, such as a name in `explain()`. Traces leave it out, so nothing may depend on it."""

    value: T


@cache
def _fields_of(kind: Any) -> tuple[tuple[str, bool], ...] | None:
    """Return each field's name, and whether it is Fixed. Return None for a class that is not taken apart."""
    if is_dataclass(kind) and not kind.__dataclass_params__.frozen:  # type: ignore[union-attr]
        types = {field.name: field.type for field in fields(kind)}
    elif hasattr(kind, "_fields"):
        types = kind.__annotations__
    else:
        return None
    return tuple([(name, "fixed" in getattr(annotation, "__metadata__", ())) for name, annotation in types.items()])


def flatten(value: Any, numbers: list[Scalar]) -> Hashable:
    """Return the value's structure, and append its numbers to the list."""
    kind: Any = type(value)
    if isinstance(value, _NUMBERS) and kind is not bool:
        numbers.append(value)
        return float
    if isinstance(value, Step):
        numbers += value.numbers
        return Step, value.structure
    if kind is tuple or kind is list:
        return tuple([flatten(part, numbers) for part in value])
    if (names := _fields_of(kind)) is None:
        return Note if kind is Note else value
    return kind, *[getattr(value, name) if fixed else flatten(getattr(value, name), numbers) for name, fixed in names]


def rebuild(value: Any, numbers: Iterator[Scalar]) -> Any:
    """Return a copy of the value that takes its numbers from the iterator."""
    kind: Any = type(value)
    if isinstance(value, _NUMBERS) and kind is not bool:
        return next(numbers)
    if isinstance(value, Step):
        return value.renumbered(tuple(islice(numbers, len(value.numbers))))
    if kind is tuple or kind is list:
        return kind([rebuild(part, numbers) for part in value])
    if (names := _fields_of(kind)) is None:
        return value
    changes = {name: rebuild(getattr(value, name), numbers) for name, fixed in names if not fixed}
    if isinstance(value, tuple):
        return value._replace(**changes)  # type: ignore[attr-defined]
    clone = copy(value)
    vars(clone).update(changes)
    return clone
