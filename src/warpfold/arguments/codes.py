"""Modes that are stored by name, and read back as the numbers that OpenCV has for them."""

from collections.abc import Sequence
from typing import Any


class Code(int):
    """A mode's number, which OpenCV's functions take. It also equals the mode's name, and `str` gives that name."""

    name: str

    def __new__(cls, number: int, name: str) -> "Code":
        code = super().__new__(cls, number)
        code.name = name
        return code

    def __getnewargs__(self) -> tuple[int, str]:  # type: ignore[override]
        return int(self), self.name

    def __eq__(self, other: object) -> bool:
        return self.name == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    def __str__(self) -> str:
        return self.name


class ReadsAsCode:
    """Put in a field's `Annotated` type, it makes the field read back as a Code: the index of its value in `names`.

    The instance's `__dict__`, and so its pickle, holds the name.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.codes = {name: Code(number, name) for number, name in enumerate(names)}


class CodedField:
    """The descriptor of such a field."""

    def __init__(self, name: str, default: Any, marker: ReadsAsCode) -> None:
        self.name = name
        self.default = default
        self.codes = marker.codes

    def __get__(self, instance: object, kind: type) -> Any:
        if instance is None:
            return self.default
        value = vars(instance).get(self.name, self.default)
        return self.codes.get(value, value)

    def __set__(self, instance: object, value: Any) -> None:
        vars(instance)[self.name] = value
