"""The base of every dataclass that users configure."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args, get_origin, get_type_hints

from . import edits
from .omegaconf import without_configs
from .parsers import Parser, PerAxis, one_of
from .registry import Named
from .spelling import suggestion


def hints_of(cls: Any) -> dict[str, Any]:
    """The annotation of each field of a dataclass."""
    declared = next(base for base in cls.__mro__ if "__dataclass_fields__" in vars(base))
    hints = get_type_hints(declared, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def _parser_in(hint: Any) -> Parser | None:
    """The last function in an `Annotated` type. A `Literal` without one parses its choices."""
    parsers = [note for note in getattr(hint, "__metadata__", ()) if callable(note)]
    if parsers:
        return parsers[-1]
    plain = hint.__origin__ if hasattr(hint, "__metadata__") else hint
    return one_of(*get_args(plain)) if get_origin(plain) is Literal else None


@cache
def parsers_of(cls: type) -> dict[str, Parser | None]:
    """The parser of each field, or None for a field that takes anything."""
    return {name: _parser_in(hint) for name, hint in hints_of(cls).items()} if dataclasses.is_dataclass(cls) else {}


def _is_closed(cls: type, name: str) -> bool:
    """Whether the class refuses this attribute, which is no field. A user's plain subclass may have any."""
    return "__dataclass_fields__" in vars(cls) and not isinstance(getattr(cls, name, None), property)


def _is_default(value: Any, default: Any, parse: Parser | None) -> bool:
    if default is dataclasses.MISSING:
        return False
    return value is default or (default is not None and (value == (parse(default) if parse else default)) is True)


class Checked(Named):
    """Parses each field when it is set, in the constructor or later.

    Rules that tie fields together go in `_check`. After a change it waits for the next use, so that two fields can
    be changed one after the other.
    """

    _changed = False
    _is_declared: ClassVar[bool] = False
    """Whether this very class was made by our `dataclass`, which promises that its fields are all its state."""
    _takes_other_spellings: ClassVar[bool] = False
    """Whether this very class's constructor takes more than its fields, and itself refuses what it doesn't know."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._is_declared = cls._takes_other_spellings = False

    @classmethod
    def _constructor(cls, generated: Callable[..., None]) -> Callable[..., None]:
        """The `__init__` that `dataclass` gives the class, from the one that the standard library generated."""
        return generated

    if not TYPE_CHECKING:  # editors would show this signature in place of the fields

        def __new__(cls, *args: Any, **kwargs: Any) -> Any:
            cls._check_call(kwargs)
            return object.__new__(cls)

    @classmethod
    def _check_call(cls: Any, kwargs: Mapping[str, Any]) -> None:
        """Refuse a constructor's call before it starts, so that the error can suggest the right name."""
        if "__dataclass_fields__" in vars(cls) and not cls._takes_other_spellings:
            for name in kwargs.keys() - parsers_of(cls).keys():
                raise TypeError(f"{cls.__name__}: unknown argument {name!r}{suggestion(name, parsers_of(cls))}")

    def __setattr__(self, name: str, value: Any) -> None:
        cls: Any = type(self)
        parsers = parsers_of(cls)
        if name in parsers:
            value = without_configs(value)
        if parse := parsers.get(name):
            try:
                value = parse(value)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{cls.__name__}: {name}: {error}") from None
            if isinstance(value, PerAxis):
                value.owner = f"{cls.__name__}: {name}"
        elif name not in parsers and name[0] != "_" and _is_closed(cls, name):
            raise AttributeError(f"{cls.__name__} has no argument {name!r}{suggestion(name, parsers)}")
        super().__setattr__(name, value)
        if name in parsers:
            super().__setattr__("_changed", True)
        if name in parsers or name == "p":
            edits.note()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._shown_arguments().values())})"

    def _shown_arguments(self) -> dict[str, str]:
        """For each argument that differs from its default, the text "name=value"."""
        cls: Any = type(self)
        shown = {}
        for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
            value = vars(self).get(field.name, field.default)
            if field.repr and field.init and not _is_default(value, field.default, parsers_of(cls)[field.name]):
                shown[field.name] = f"{field.name}={value!r}"
        return shown

    def __post_init__(self) -> None:
        self._settle()

    def _settle(self) -> None:
        """Check the fields against each other, after they have changed."""
        try:
            self._check()
        except (TypeError, ValueError) as error:
            raise type(error)(f"{type(self).__name__}: {error}") from None
        self._changed = False

    def _check(self) -> None:
        """Raise if the fields disagree with each other."""
