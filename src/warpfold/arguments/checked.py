"""The base of every dataclass that users configure."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from . import edits
from .parsers import Parser, PerAxis, one_of
from .registry import Named
from .spelling import suggestion


def hints_of(cls: Any) -> dict[str, Any]:
    """The annotation of each field of a dataclass."""
    declared = next(base for base in cls.__mro__ if "__dataclass_fields__" in vars(base))
    hints = get_type_hints(declared, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def _parser_in(hint: Any) -> Parser | None:
    """The last entry of an `Annotated` type that is no description. A `Literal` without one parses its choices."""
    parsers = [note for note in getattr(hint, "__metadata__", ()) if not isinstance(note, str)]
    if parsers:
        return parsers[-1]
    plain = hint.__origin__ if hasattr(hint, "__metadata__") else hint
    return one_of(*get_args(plain)) if get_origin(plain) is Literal else None


@cache
def parsers_of(cls: type) -> dict[str, Parser | None]:
    """The parser of each field, or None for a field that takes anything."""
    return {name: _parser_in(hint) for name, hint in hints_of(cls).items()} if dataclasses.is_dataclass(cls) else {}


class Checked(Named):
    """Parses each field when it is set, in the constructor or later.

    Rules that tie fields together go in `_check`. After a change it waits for the next use, so that two fields can
    be changed one after the other.
    """

    _changed = False

    if not TYPE_CHECKING:  # editors would show this signature in place of the fields

        def __new__(cls, *args: Any, **kwargs: Any) -> Any:
            cls._check_call(kwargs)
            return object.__new__(cls)

    @classmethod
    def _check_call(cls: Any, kwargs: Mapping[str, Any]) -> None:
        if "__dataclass_fields__" in vars(cls) and "_checks_names" not in vars(cls):  # else its constructor does
            for name in kwargs.keys() - parsers_of(cls).keys():
                raise TypeError(f"{cls.__name__}: unknown argument {name!r}{suggestion(name, parsers_of(cls))}")

    def __setattr__(self, name: str, value: Any) -> None:
        cls: Any = type(self)
        parsers = parsers_of(cls)
        if parse := parsers.get(name):
            try:
                value = parse(value)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{cls.__name__}: {name}: {error}") from None
            if isinstance(value, PerAxis):
                value.owner = f"{cls.__name__}: {name}"
        elif name not in parsers and name[0] != "_" and "__dataclass_fields__" in vars(cls):
            raise AttributeError(f"{cls.__name__} has no argument {name!r}{suggestion(name, parsers)}")
        super().__setattr__(name, value)
        if name in parsers:
            super().__setattr__("_changed", True)
        if name in parsers or name == "p":
            edits.note()

    def __post_init__(self) -> None:
        self._settle()

    def _settle(self) -> None:
        try:
            self._check()
        except (TypeError, ValueError) as error:
            raise type(error)(f"{type(self).__name__}: {error}") from None
        self._changed = False

    def _check(self) -> None:
        """Raise if the fields disagree with each other."""
