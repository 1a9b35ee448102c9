"""Declaring which attributes of a transform, and which of their values, a translation rule understands."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

Test = Callable[[object], bool]


class Settings:
    """The attributes that a rule knows. A transform that has any other, or a value that fails its test, runs natively.

    any_value: the names, separated by spaces, of those that the rule follows or that can't affect the result.
    limited: for each other attribute, a test of its value, or the class name and Settings of the object that it holds.
    """

    def __init__(self, any_value: str = "", **limited: "Callable[..., bool] | tuple[str, Settings]") -> None:
        self._known = frozenset([*any_value.split(), *limited])
        self._limited = limited

    def refusal(self, native: object) -> str | None:
        """Return the reason why the transform can't be translated with its present attributes, or None."""
        attributes = vars(native)
        if not self._known.issuperset(attributes):
            return f"its translation doesn't know the attribute {min(attributes.keys() - self._known)}"
        for name, limit in self._limited.items():
            if name not in attributes:
                continue
            value = attributes[name]
            if not (limit(value) if callable(limit) else _is_of_class(value, limit[0], native)):
                shown = f"={value!r}" if isinstance(value, str | int | float | None) else ""
                return f"its {name}{shown} is not translated"
            if not callable(limit) and (reason := limit[1].refusal(value)):
                return reason
        return None


class Check(NamedTuple):
    """An alternative to Settings: a function that returns why a transform can't be translated, naming the option."""

    refusal: Callable[[Any], str | None]


ANY = Check(lambda native: None)


def library_of(kind: type) -> str:
    """Name the top-level package that defines the class."""
    return kind.__module__.partition(".")[0]


def _is_of_class(part: object, name: str, holder: object) -> bool:
    """Whether `part` is of the class with this name in the library that `holder` comes from."""
    return type(part).__name__ == name and library_of(type(part)) == library_of(type(holder))


def among(*allowed: object) -> Test:
    """Return a test of whether a value, or an enum's value, is one of these."""

    def test(value: object) -> bool:
        value = value.value if isinstance(value, Enum) else value
        return any(value is choice or (isinstance(value, str | int | float) and value == choice) for choice in allowed)

    return test
