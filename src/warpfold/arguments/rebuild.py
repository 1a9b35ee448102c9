"""From plain data back to a transform."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .checked import parsers_of
from .plain import CLASS, MAX_DEPTH, TOO_DEEP, VARIANT, takes
from .registry import become, class_named, is_built_in
from .spelling import suggestion
from .tags import READERS


class ParseError(ValueError):
    """Plain data that describes no transform."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Lined(dict[Any, Any]):
    """A mapping that was read from a file, with the line of each key."""

    lines: dict[Any, int]

    @classmethod
    def of(cls, pairs: Iterable[tuple[Any, Any]], lines: Iterable[int]) -> "Lined":
        mapping = cls()
        mapping.lines = {}
        for (key, value), line in zip(pairs, lines):
            if key in mapping:
                raise ParseError(f"the key {key!r} is given twice, first on line {mapping.lines[key]}", line)
            mapping[key], mapping.lines[key] = value, line
        return mapping


def check_depth(plain: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise ParseError(TOO_DEEP)
    if isinstance(plain, Mapping | list | tuple):
        for item in plain.values() if isinstance(plain, Mapping) else plain:
            check_depth(item, depth + 1)


def make(name: str, arguments: dict[str, Any]) -> Any:
    kind = class_named(name)
    if is_built_in(kind):
        return kind(**arguments)
    # A user's constructor may fix or rework what it hands to its base, so those values are set afterwards.
    names, takes_others = takes(kind)
    variant = class_named(str(arguments.pop(VARIANT))) if VARIANT in arguments else None
    later = {"p", *(key for key in parsers_of(variant or kind) if hasattr(variant or kind, key))}  # with defaults
    instance = kind(**{key: arguments[key] for key in arguments if key in names or (takes_others and key not in later)})
    if variant:
        become(instance, variant)
    cls: Any = type(instance)
    for key, value in arguments.items():
        if key == "p" or key in parsers_of(cls):
            setattr(instance, key, value)
        elif key not in names and not takes_others:
            raise TypeError(f"{kind.__name__}: unknown argument {key!r}{suggestion(key, [*names, *later])}")
    return instance


def from_plain(
    plain: Any, nonserializable: Mapping[str, Any] | None = None, make: Callable[[str, dict[str, Any]], Any] = make
) -> Any:
    """`nonserializable` gives the Lambdas and functions that were saved as names. `make` builds each transform."""
    return _Reader(nonserializable or {}, make).value(plain)


@dataclass
class _Reader:
    given: Mapping[str, Any]
    make: Callable[[str, dict[str, Any]], Any]

    def value(self, plain: Any) -> Any:
        if isinstance(plain, list | tuple):
            items = [self.value(item) for item in plain]
            return items if isinstance(plain, list) else tuple(items)
        if not isinstance(plain, Mapping):
            return plain
        try:
            return self._mapping({key: self.value(item) for key, item in plain.items()})
        except (TypeError, ValueError, OverflowError, OSError) as error:
            raise ParseError(str(error), getattr(error, "line", None) or _line(plain, str(error))) from error.__cause__

    def _mapping(self, entries: dict[Any, Any]) -> Any:
        if CLASS in entries:
            if "__name__" in entries:
                return self._brought(entries["__name__"])
            return self.make(str(entries.pop(CLASS)), {str(key): value for key, value in entries.items()})
        if "__unsaved__" in entries:
            raise ValueError(f"this was left out when it was saved: {entries['__unsaved__']}")
        if "__function__" in entries:
            return self._brought(entries["__function__"])
        tag = next(iter(entries), None)
        return READERS[tag](entries[tag]) if len(entries) == 1 and tag in READERS else entries

    def _brought(self, name: Any) -> Any:
        if name not in self.given:
            hint = suggestion(str(name), map(str, self.given))
            raise ValueError(f"{name!r} is code, which is never saved: pass nonserializable={{{name!r}: ...}}{hint}")
        return self.given[name]


def _line(plain: Mapping[Any, Any], message: str) -> int | None:
    """The line of the first key that the message names, or else the line of the class."""
    lines = getattr(plain, "lines", {})
    named = [(message.find(form), line) for key, line in lines.items() for form in (f": {key}: ", f"argument {key!r}")]
    found = [each for each in named if each[0] >= 0]
    return min(found)[1] if found else lines.get(CLASS) or min(lines.values(), default=None)
