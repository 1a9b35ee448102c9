"""Noticing that another library's pipeline was edited after it was translated."""

from collections.abc import Collection
from enum import Enum
from typing import Any

import numpy as np

from ...targets.arrays.tensors import is_tensor
from .libraries import OWNERS
from .settings import library_of

_LONGEST = 1024
"""A longer list or array is taken for data, such as reference pictures. It counts as edited only when it is replaced.
"""
_FORWARD_HOOKS = "_forward_hooks", "_forward_pre_hooks"
_READ_OF_NATIVE = "p", "py_random"
"""The only attributes that a translation reads of a member that runs natively."""
_ABSENT = object()


class Watch:
    """Detects edits of a pipeline, by keeping a shallow copy of every dict and list within it.

    Comparing the copies takes about a microsecond for each member.

    natives: the members that run natively, and so may change their own attributes freely.
    results: the names of attributes in which the library records its last call.
    """

    def __init__(self, pipeline: object, natives: Collection[object], results: Collection[str]) -> None:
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
        """Start to watch the value and everything within it."""
        if id(value) in self._seen:
            return
        self._seen.add(id(value))
        if is_tensor(value):
            if not value.is_inference():  # such a tensor has no version
                self._buffers.append(value)
        elif isinstance(value, np.ndarray):
            if value.size <= _LONGEST:
                self._buffers.append(value)
        elif isinstance(value, list | tuple | dict):
            if len(value) <= _LONGEST:
                if not isinstance(value, tuple):
                    self._live.append(value)
                for item in value.values() if isinstance(value, dict) else value:
                    self._visit(item)
        elif id(value) in self._natives:
            if hasattr(value, "py_random"):
                self._live.append(vars(value))
                self._native_dicts.add(id(vars(value)))
        elif _is_library_object(value):
            self._live.append(vars(value))
            for name, item in vars(value).items():
                if name not in self._results and ("_hooks" not in name or name in _FORWARD_HOOKS):
                    self._visit(item)

    def edits(self) -> Collection[str]:
        """Name the attributes that changed since the last call. An edit of a list or array is named ""."""
        if self._buffers and (versions := list(map(_version, self._buffers))) != self._versions:
            self._versions = versions
            return ("",)
        try:
            if self._live == self._copies:
                return ()
        except (RuntimeError, ValueError):  # an array was replaced, and == compared the two element by element
            pass
        names: set[str] = set()
        for place, live in enumerate(self._live):
            if not _is_same(live, self._copies[place]):
                names.update(self._changed(live, self._copies[place]))
                self._copies[place] = live.copy()
        return names

    def _changed(self, live: Any, copy: Any) -> list[str]:
        """Return the keys whose values differ between a watched dict and its copy, or [""] for a list."""
        if isinstance(live, list):
            return [""]
        names = _READ_OF_NATIVE if id(live) in self._native_dicts else (*live, *copy)
        settings = [name for name in names if name not in self._results]
        return [str(name) for name in settings if live.get(name, _ABSENT) is not copy.get(name, _ABSENT)]


def _is_same(live: object, copy: object) -> bool:
    """Compare two containers. They differ if one holds a new array, whose comparison has no truth value."""
    try:
        return live == copy
    except (RuntimeError, ValueError):
        return False


def _version(buffer: Any) -> int | bytes:
    """Return a value that changes whenever the array or tensor is written to."""
    return buffer.tobytes() if isinstance(buffer, np.ndarray) else buffer._version


def _is_library_object(value: object) -> bool:
    """Whether the value is an object of torch or of a fusable library, whose attributes must be watched."""
    library = library_of(type(value))
    return library in (*OWNERS, "torch") and hasattr(value, "__dict__") and not isinstance(value, Enum | type)
