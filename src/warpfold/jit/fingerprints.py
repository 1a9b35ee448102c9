"""Naming a structure by 64 bits that are the same in every process, so that traces and code can be kept on disk."""

import os
from collections.abc import Hashable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from hashlib import blake2b
from types import CodeType, FunctionType, MethodType

import numpy as np

from .symbols import Symbol, Untraceable

_PACKAGE = __name__.partition(".")[0]
_releases: dict[tuple[str, str], str] = {}


def depends_on(package: str, library: str, release: str) -> None:
    """Declare that the code in a package of ours may differ with another library's release."""
    _releases[package, library] = release


def origin_of(module: str) -> str:
    """Return the module's name, with the releases of the other libraries that its code `depends_on`."""
    releases = [
        f"{library} {release}"
        for (package, library), release in sorted(_releases.items())
        if module.startswith(package)
    ]
    return " ".join([module, *releases])


class _Unnamed(Exception):
    """The value holds code or data that our own source does not determine."""


def is_lasting(fingerprint: int) -> bool:
    """Whether the fingerprint means the same in another process. Its lowest bit is set if it does not."""
    return not fingerprint & 1


def fingerprint_of(structure: Hashable) -> int:
    """Return a signed number of 64 bits that names the structure, and is never 0.

    A structure that has no lasting name, such as one with a user's function, gets a new random number each time.
    """
    try:
        digest = blake2b(_text(structure).encode(), digest_size=8).digest()
        lasting = True
    except _Unnamed:
        digest = os.urandom(8)
        lasting = False
    return int.from_bytes(digest, "little", signed=True) & ~1 | 2 | (not lasting)  # bit 1 keeps it from being 0


def _text(value: object, within: tuple[FunctionType, ...] = ()) -> str:
    """Return a text that identifies the value in any process. `within` are the functions in whose closures it lies."""
    if value is None or isinstance(value, bool | int | float | str | bytes | np.generic | np.dtype | range):
        return ascii(value)
    if isinstance(value, tuple):
        return f"{type(value).__name__}({','.join([_text(part, within) for part in value])})"
    if isinstance(value, Symbol):
        raise Untraceable("a number that differs between draws is part of a structure")
    if isinstance(value, type) and value.__module__.partition(".")[0] in (_PACKAGE, "builtins"):
        return f"{origin_of(value.__module__)}.{value.__qualname__}"
    if isinstance(value, FunctionType) and value.__globals__["__name__"].partition(".")[0] == _PACKAGE:
        if value in within:  # it calls itself
            return f"function {within.index(value)}"
        cells = tuple([cell.cell_contents for cell in value.__closure__ or ()])
        origin = origin_of(value.__globals__["__name__"])
        return _text((origin, value.__code__, cells, value.__defaults__), (*within, value))
    if isinstance(value, CodeType):  # its line alone would not tell two lambdas apart
        return _text((value.co_name, value.co_firstlineno, value.co_code, value.co_names, value.co_consts))
    if isinstance(value, MethodType):
        return _text((value.__func__, value.__self__), within)
    if isinstance(value, partial):
        return _text((value.func, value.args, tuple(value.keywords.items())), within)
    if isinstance(value, Enum):
        return _text((type(value), value.name))
    if is_dataclass(value) and not isinstance(value, type) and value.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        return _text((type(value), *[getattr(value, field.name) for field in fields(value)]), within)
    raise _Unnamed
