"""What `help()` and the reference say about each argument of a class.

An argument's meaning stands under "Args:" in the docstring of its class or of a base. If many classes share it, it is
a string in the field's `Annotated` type instead. What the argument accepts is told by its parser.
"""

import dataclasses
import inspect
import re
import textwrap
from typing import Any, NamedTuple

from .checked import hints_of, parsers_of
from .parsers import accepted_by

_HEADING = "\n\nArgs:\n"
_WIDTH = 100


class Argument(NamedTuple):
    name: str
    default: Any
    """`inspect.Parameter.empty` if the argument is required."""
    meaning: str
    accepts: str
    """A sentence. It is empty if the meaning tells what the argument accepts."""


class Docstring:
    """A class's `__doc__`, with all its arguments listed. It is put together when it is read, which is seldom."""

    def __init__(self, written: str) -> None:
        self.written = written

    def __get__(self, instance: object, kind: type) -> str:
        entries = []
        for name, _, meaning, accepts in arguments_of(kind):
            entries += textwrap.wrap(f"{name}: {meaning}", _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)
            entries += textwrap.wrap(accepts, _WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8)
        return description_of(kind) + _HEADING + "\n".join(entries)


def _written(kind: type) -> tuple[str, str]:
    """The description and the "Args:" section of the class's own docstring, as the source has them."""
    doc = vars(kind).get("__doc__") or ""
    description, _, section = inspect.cleandoc(doc.written if isinstance(doc, Docstring) else doc).partition(_HEADING)
    return description, section


def description_of(kind: type) -> str:
    """The class's docstring without its arguments."""
    return _written(kind)[0]


def documented_in(kind: type) -> dict[str, str]:
    """The meanings that the class's own docstring gives, by argument."""
    entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", _written(kind)[1], re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def arguments_of(kind: Any) -> list[Argument]:
    """The arguments of the class's constructor, in its order."""
    meanings = {
        name: note
        for name, hint in (hints_of(kind) if dataclasses.is_dataclass(kind) else {}).items()
        for note in getattr(hint, "__metadata__", ())
        if isinstance(note, str)
    }
    for base in reversed(kind.__mro__):
        meanings.update(documented_in(base))
    arguments = []
    for name, parameter in list(inspect.signature(kind.__init__).parameters.items())[1:]:
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            accepted = accepted_by(parsers_of(kind).get(name))
            accepts = f"Takes {accepted}." if accepted else ""
            arguments.append(Argument(name, parameter.default, meanings.get(name, ""), accepts))
    return arguments
