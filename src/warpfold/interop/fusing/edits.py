"""Noticing that another library's pipeline was edited after it was translated."""

from collections.abc import Collection
from enum import Enum
from typing import Any

import numpy as np

from ...targets.arrays.tensors import is_tensor
from .libraries import OWNERS

_LONGEST = 1024
"""A longer list or array is data, such as reference pictures, and counts as edited only when it is replaced."""
_FORWARD_HOOKS = "_forward_hooks", "_forward_pre_hooks"
_READ_OF_NATIVE = "p", "py_random"
"""All that a translation reads of a member that runs as itself."""
_ABSENT = object()


class Watch:
    """Shallow copies of every dict and list within a pipeline. Comparing them takes about a microsecond a member.

    natives: the members that run as themselves, and so may change their own attributes freely.
    results: the names of attributes in which the library records its last call.
    """

    def __init__(self, pipeline: Any, natives: Collection[Any], results: Collection[str]) -> None:
        self._natives = set(map(id, natives))
        self._results = results
        self._seen: set[int] = set()
        self._live: list[Any] = []
        self._native_dicts: set[int] = set()
        self._buffers: list[Any] = []
        self._visit(pipeline)
        self._copies = [container.copy() for container in self._live]
        self._versions = list(map(_version, self._buffers))

    def _visit(self, value: Any) -> None:
        if id(value) in self._seen:
            return
        self._seen.add(id(value))
        if is_tensor(value):
            self._buffers += [] if value.is_inference() else [value]
        elif isinstance(value, np.ndarray):
            self._buffers += [value] if value.size <= _LONGEST else []
        elif isinstance(value, list | tuple | dict):
            if len(value) <= _LONGEST:
                self._live += [] if isinstance(value, tuple) else [value]
                for item in value.values() if isinstance(value, dict) else value:
                    self._visit(item)
        elif id(value) in self._natives:
            if hasattr(value, "py_random"):
                self._live.append(vars(value))
                self._native_dicts.add(id(vars(value)))
        elif _is_librarys(value):
            self._live.append(vars(value))
            for name, item in vars(value).items():
                if name not in self._results and ("_hooks" not in name or name in _FORWARD_HOOKS):
                    self._visit(item)

    def edits(self) -> Collection[str]:
        """The names of the attributes that changed since it was last asked. Any other edit has the name ""."""
        if self._buffers and (versions := list(map(_version, self._buffers))) != self._versions:
            self._versions = versions
            return ("",)
        try:
            if self._live == self._copies:
                return ()
        except (RuntimeError, ValueError):  # it compared a new array with the old one
            pass
        names: set[str] = set()
        for place, live in enumerate(self._live):
            if not _is_same(live, self._copies[place]):
                names.update(self._changed(live, self._copies[place]))
                self._copies[place] = live.copy()
        return names

    def _changed(self, live: Any, copy: Any) -> list[str]:
        if isinstance(live, list):
            return [""]
        names = _READ_OF_NATIVE if id(live) in self._native_dicts else (*live, *copy)
        settings = [name for name in names if name not in self._results]
        return [str(name) for name in settings if live.get(name, _ABSENT) is not copy.get(name, _ABSENT)]


def _is_same(live: Any, copy: Any) -> bool:
    try:
        return live == copy
    except (RuntimeError, ValueError):
        return False


def _version(buffer: Any) -> int | bytes:
    return buffer.tobytes() if isinstance(buffer, np.ndarray) else buffer._version


def _is_librarys(value: Any) -> bool:
    library = type(value).__module__.partition(".")[0]
    return library in (*OWNERS, "torch") and hasattr(value, "__dict__") and not isinstance(value, Enum | type)
