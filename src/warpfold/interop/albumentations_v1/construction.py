"""Builds a transform from the old spellings of its arguments. A call that is valid in 2.0.8 never gets this far."""

import dataclasses
import enum
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from ...arguments import flag, suggestion
from ...arguments.registry import become
from .conversions import Arguments, put, take
from .spellings import JOINED, OLD, RENAMED, Old, Version


class Spelling:
    """The old and the present arguments of one built-in class."""

    def __init__(self, kind: Any) -> None:
        self.kind, self.old = kind, OLD.get(kind.__name__.removesuffix("V1"), Old())
        self.fields = {field.name: field for field in dataclasses.fields(kind) if field.init}
        order = [name for name in self.fields if name != "p"] if self.old.order is None else self.old.order.split()
        self.order = order if "p" in order else [*order, "always_apply", "p"]
        self.old_only = {*self.order, *self.old.also.split()} - self.fields.keys()

    def refuse_unknown(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.fields and name not in self.old_only:
                hint = suggestion(name, [*self.fields, *self.old_only])
                raise TypeError(f"{self.kind.__name__}: unknown argument {name!r}{hint}")

    def bound(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        if len(args) > len(self.order):
            raise TypeError(f"{self.kind.__name__}: {len(args)} positional arguments are too many")
        for name in kwargs.keys() & self.order[: len(args)]:
            raise TypeError(f"{self.kind.__name__}: {name} is given twice")
        return {**dict(zip(self.order, args)), **kwargs}

    def translated(self, given: Mapping[str, Any], saved_by: Version = (1,)) -> tuple[Any, Arguments]:
        """The class that has the old meaning, and its arguments."""
        arguments = {name: value.value if isinstance(value, enum.Enum) else value for name, value in given.items()}
        variant = None
        try:
            self._rename(arguments)
            if saved_by < self.old.until:
                variant = self.old.convert and self.old.convert(arguments)
                arguments = {**self.old.defaults, **arguments}
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self.kind.__name__}: {error}") from None
        # Releases that had dropped an argument still saved it, as None.
        kept = {name: value for name, value in arguments.items() if value is not None or name not in self.old_only}
        return variant or self.kind, kept

    def _rename(self, arguments: Arguments) -> None:
        if take(arguments, "always_apply", flag):
            arguments["p"] = 1.0
        for old in self.old_only & RENAMED.keys():
            if (value := arguments.pop(old, None)) is not None:
                put(arguments, RENAMED[old], value, old)
        for new, olds in JOINED.items():
            ends = [arguments.pop(old, None) for old in olds if old in self.old_only]
            if any(end is not None for end in ends):
                defaults: Any = self.fields[new].default
                put(arguments, new, [d if end is None else end for end, d in zip(ends, defaults)], " and ".join(olds))
        for name, value in arguments.items():
            if isinstance(value, Real) and name in f"{self.old.fixed} {self.old.from_zero}".split():
                arguments[name] = (value if name in self.old.fixed.split() else 0, value)


def _initialise(transform: Any, kind: Any, arguments: Arguments) -> None:
    become(transform, kind)
    kind.__init__.__wrapped__(transform, **arguments)  # the constructor that takes the fields alone


def as_saved(kind: Any, arguments: Arguments, version: Version) -> Any:
    """A built-in transform with the meaning that it had in this release of 1.x."""
    spelling = Spelling(kind)
    spelling.refuse_unknown(arguments)
    transform = object.__new__(kind)
    _initialise(transform, *spelling.translated(arguments, version))
    return transform


def takes_old_spellings(kind: Any) -> bool:
    return kind._takes_other_spellings


def initialise(
    transform: Any, kind: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], refusal: Exception | None
) -> None:
    """Finish a constructor's call that is not valid in 2.0.8. `refusal` is the error that it raised as such, if any."""
    spelling = Spelling(kind)
    spelling.refuse_unknown(kwargs)
    try:
        _initialise(transform, *spelling.translated(spelling.bound(args, kwargs)))
    except (TypeError, ValueError):
        # Valid in neither version. Without an old keyword, it was most likely meant for the present one.
        if refusal and len(args) <= sum(not field.kw_only for field in spelling.fields.values()):
            raise refusal from None
        raise
