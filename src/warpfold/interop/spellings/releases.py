"""Translates the arguments that another release gives one of our classes."""

import dataclasses
import enum
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ...arguments import deferred, flag, number
from ...arguments.registry import is_built_in
from ...transforms.interface import BasicTransform
from ..albumentations_v1.conversions import Arguments, put, take
from .table_v1 import JOINED, OLD, RENAMED, Old, Version


class Spelling:
    """The arguments of one built-in class in another release."""

    order: list[str]
    """The names of the positional arguments."""
    foreign: set[str]
    """The names that are none of the class's fields."""
    renamed: Mapping[str, str]
    """From a foreign name to the field that takes its value."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.fields = {field.name: field for field in dataclasses.fields(kind) if field.init}

    def bound(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        if len(args) > len(self.order):
            raise TypeError(f"{self.kind.__name__}: {len(args)} positional arguments are too many")
        for name in kwargs.keys() & self.order[: len(args)]:
            raise TypeError(f"{self.kind.__name__}: {name} is given twice")
        return {**dict(zip(self.order, args)), **kwargs}

    def translated(self, given: Mapping[str, Any], saved_by: Version | None = None) -> tuple[Any, Arguments]:
        """Return the class that has the release's meaning, and its arguments. `saved_by` is the version of a file."""
        arguments = {name: value.value if isinstance(value, enum.Enum) else value for name, value in given.items()}
        try:
            variant = self._rewrite(arguments, saved_by)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self.kind.__name__}: {error}") from None
        # A release saves None for an argument that was left out, and for one that it had dropped.
        kept = {name: value for name, value in arguments.items() if value is not None or name not in self.foreign}
        return variant or self.kind, kept

    def _rewrite(self, arguments: Arguments, saved_by: Version | None) -> type | None:
        """Change the arguments in place. Return a subclass if their meaning needs one."""
        raise NotImplementedError


class SpellingV1(Spelling):
    """The arguments of a class in Albumentations 1.x."""

    def __init__(self, kind: Any) -> None:
        super().__init__(kind)
        self.old = OLD.get(kind.__name__.removesuffix("V1"), Old())
        order = [name for name in self.fields if name != "p"] if self.old.order is None else self.old.order.split()
        self.order = order if "p" in order else [*order, "always_apply", "p"]
        self.foreign = {*self.order, *self.old.also.split()} - self.fields.keys()
        self.renamed = {name: RENAMED[name] for name in self.foreign & RENAMED.keys()}

    @staticmethod
    def differs(kind: type) -> bool:
        """Whether 1.x spelt this class otherwise. It did so for every transform, and for no container."""
        return issubclass(kind, BasicTransform) and kind._takes_other_spellings

    def _rewrite(self, arguments: Arguments, saved_by: Version | None) -> type | None:
        self._rename(arguments)
        if saved_by and saved_by >= self.old.until:
            return None
        variant = self.old.convert(arguments) if self.old.convert else None
        arguments.update({**self.old.defaults, **arguments})
        return variant

    def _rename(self, arguments: Arguments) -> None:
        if take(arguments, "always_apply", flag):
            take(arguments, "p", number())  # anything else in its place shows that the call is not one of 1.x
            arguments["p"] = 1.0
        for old, new in self.renamed.items():
            if (value := arguments.pop(old, None)) is not None:
                put(arguments, new, value, old)
        for new, olds in JOINED.items():
            ends = [arguments.pop(old, None) for old in olds if old in self.foreign]
            if any(end is not None for end in ends):
                defaults: Any = self.fields[new].default
                put(arguments, new, [d if end is None else end for end, d in zip(ends, defaults)], " and ".join(olds))
        for name, value in arguments.items():
            if isinstance(value, Real) and name in f"{self.old.fixed} {self.old.from_zero}".split():
                arguments[name] = (value if name in self.old.fixed.split() else 0, value)


def _table_x() -> Mapping[str, Any]:
    """Import AlbumentationsX's table, which brings its variants with it, on first use."""
    table: Mapping[str, Any] = deferred.imported(".table_x", __package__).IN_X
    return table


class SpellingX(Spelling):
    """The arguments of a class in AlbumentationsX."""

    def __init__(self, kind: Any) -> None:
        super().__init__(kind)
        self.row = row = _table_x()[kind.__name__]
        self.renamed = row.renamed
        theirs = {field: name for name, field in row.renamed.items()}
        positional = [theirs.get(name, name) for name, field in self.fields.items() if not field.kw_only]
        self.order = [*positional, *row.refused] if row.order is None else row.order.split()
        self.names = {*self.order, *row.also.split(), *row.refused}
        """All the arguments that it has."""
        self.foreign = self.names - self.fields.keys()

    @staticmethod
    def differs(kind: Any) -> bool:
        """Whether AlbumentationsX spells this class otherwise, or gives it another meaning."""
        return is_built_in(kind) and kind.__name__ in _table_x()

    def _rewrite(self, arguments: Arguments, saved_by: Version | None) -> type | None:
        row = self.row
        for name, (harmless, reason) in row.refused.items():
            value = arguments.pop(name, None)
            if value is not None and not harmless(value):
                raise ValueError(f"{name}: {value!r} is not supported: {reason}")
        for name, field in self.renamed.items():
            if (value := arguments.pop(name, None)) is None:
                continue
            if field in arguments:
                raise TypeError(f"give {name} or {field}, not both")
            if "_range" in name and isinstance(value, Real):
                raise TypeError(f"{name}: expected a range (low, high), not {value!r}")
            arguments[field] = value
        if saved_by and saved_by < row.since:
            return None
        arguments.update({**row.defaults, **arguments})
        variant: type | None = row.convert(arguments) if row.convert else None
        return variant
