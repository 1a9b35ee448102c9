"""What a subclass does about the arguments that it inherits."""

from copy import copy
from typing import Any, TypeVar

T = TypeVar("T")


def refuse_unread(transform: Any, names: str, instead: str) -> None:
    """Raise if one of these inherited arguments has been given a value, since `instead` has taken their place."""
    for name in transform._shown_arguments().keys() & names.split():
        raise ValueError(f"{name} has no meaning beside {instead}")


def with_values(transform: T, **values: Any) -> T:
    """Return a copy with other, already parsed values, for the base class to draw from."""
    twin = copy(transform)
    vars(twin).update(values)
    return twin
