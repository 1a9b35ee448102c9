"""Parsers take what a user wrote and return its one canonical form, which they also accept.

A parser may say what it accepts, for `help()`. Those that are built from other parsers put their words together.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from . import edits

Parser = Callable[[Any], Any]

_Function = TypeVar("_Function", bound=Parser)

_LARGEST = 1e38  # formulas run in float32


def accepting(words: str) -> Callable[[_Function], _Function]:
    """A decorator that notes what a parser accepts, as the end of a sentence that starts with "Takes"."""

    def note(parse: _Function) -> _Function:
        vars(parse)["accepts"] = words
        return parse

    return note


def accepted_by(parse: Parser | None) -> str:
    return getattr(parse, "accepts", "")


def _worded(template: str, inner: Parser) -> Callable[[_Function], _Function]:
    """Like `accepting`, with the inner parser's words in place of {}. If that has none, neither has the outer one."""
    return accepting(accepted_by(inner) and template.format(accepted_by(inner)))


def _limits(low: float, high: float, above: bool = False) -> str:
    if low == -math.inf:
        return f" of at most {high:.10g}" if high < math.inf else ""
    if high == math.inf:
        return f" above {low:.10g}" if above else f" of at least {low:.10g}"
    return f" above {low:.10g} and at most {high:.10g}" if above else f" from {low:.10g} to {high:.10g}"


def _is_sequence(value: Any) -> bool:
    return (isinstance(value, Sequence) and not isinstance(value, str | bytes)) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def _bounded(value: Any, low: float, high: float, above: bool) -> Any:
    if not isinstance(value, Real):
        raise TypeError(f"expected a number, not {value!r}")
    value = int(value) if isinstance(value, Integral) else float(value)
    if not abs(value) <= _LARGEST:
        raise ValueError("is NaN" if value != value else f"{value} is not a finite float32")
    if not low <= value <= high or (above and value == low):
        ends = [f"{'above' if above else 'at least'} {low}"] if low > -math.inf else []
        if high < math.inf:
            ends.append(f"at most {high}")
        raise ValueError(f"must be {' and '.join(ends)}, not {value}")
    return value


def number(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Parser:
    """A finite number in [low, high]; with `above`, in (low, high]. Integers stay exact."""
    return accepting(f"a number{_limits(low, high, above)}")(lambda value: _bounded(value, low, high, above))


def integer(low: float = -math.inf, high: float = math.inf) -> Parser:
    @accepting(f"a whole number{_limits(low, high)}")
    def parse(value: Any) -> int:
        value = _bounded(value, low, high, False)
        if value % 1:
            raise ValueError(f"expected a whole number, not {value}")
        return int(value)

    return parse


@accepting("True or False")
def flag(value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"expected True or False, not {value!r}")
    return bool(value)


@accepting("a string")
def string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {value!r}")
    return value


def optional(parse: Parser) -> Parser:
    return _worded("None, or {}", parse)(lambda value: None if value is None else parse(value))


def one_of(*names: Any, aliases: Mapping[Any, Any] | None = None) -> Parser:
    choices = f"one of {', '.join(map(repr, names))}"

    @accepting(choices)
    def parse(value: Any) -> Any:
        if value is None or isinstance(value, str | Integral):
            value = (aliases or {}).get(value, value)
            if value in names:
                return value
        raise ValueError(f"expected {choices}, not {value!r}")

    return parse


def sequence(each: Parser, length: int | None = None) -> Parser:
    @_worded(f"a sequence{f' of {length}' if length else ''}, each item {{}}", each)
    def parse(value: Any) -> tuple[Any, ...]:
        if not _is_sequence(value):
            raise TypeError(f"expected a sequence{f' of {length}' if length else ''}, not {value!r}")
        if len(value) != (length or len(value)):
            raise ValueError(f"expected {length} values, not {value!r}")
        return tuple(map(each, value))

    return parse


def numbers(each: Parser) -> Parser:
    """One number, or a tuple of at least one."""

    @_worded("{}, or a sequence of them", each)
    def parse(value: Any) -> Any:
        if not _is_sequence(value):
            return each(value)
        if not len(value):
            raise ValueError("is empty")
        return tuple(map(each, value))

    return parse


def pair(each: Parser, single: Callable[[Any], tuple[Any, Any]] | None = None) -> Parser:
    """A range (low, high). `single` gives the range that one number stands for, where one may."""
    ends = "" if accepted_by(each) == "a number" else f", each end {accepted_by(each)}"
    shorthand = f". One number n means {accepted_by(single)}" if single else ""

    @accepting(f"a range (low, high){ends}{shorthand}")
    def parse(value: Any) -> tuple[Any, Any]:
        if single and not _is_sequence(value):
            value = sorted(single(number()(value)))
        low, high = sequence(each, 2)(value)
        if low > high:
            raise ValueError(f"the range {(low, high)} is reversed")
        return low, high

    return parse


class PerAxis(dict[str, Any]):
    """{"x": range, "y": range}, which parses what is put in it later."""

    parser: "per_axis"
    owner = ""

    def __setitem__(self, axis: str, value: Any) -> None:
        self.update({axis: value})

    def update(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().update(self.parser({**self, **dict(*args, **kwargs)}))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self.owner}: {error}") from None
        edits.note()

    def __reduce__(self) -> Any:
        return PerAxis, (dict(self),), vars(self)


@dataclass(frozen=True)
class per_axis:
    """One range for all axes, or a dict with any of their `names`. A number stands for itself."""

    neutral: float
    names: str = "xy"

    @property
    def accepts(self) -> str:
        keys = ", ".join(map(repr, self.names))
        return f"a fixed number, a range (low, high) that each axis draws from, or a dict of either by axis: {keys}"

    def __call__(self, value: Any) -> PerAxis:
        axes = value if isinstance(value, Mapping) else dict.fromkeys(self.names, value)
        if not axes or axes.keys() - set(self.names):
            raise ValueError(f"expected the keys {' and '.join(map(repr, self.names))}, not {list(axes)}")
        parse = pair(number(), lambda fixed: (fixed, fixed))
        parsed = PerAxis({axis: parse(axes.get(axis, self.neutral)) for axis in self.names})
        parsed.parser = self
        return parsed


def parsed(name: str, parse: Parser, value: Any) -> Any:
    """An argument that is no dataclass field. Errors start with `name`."""
    try:
        return parse(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
