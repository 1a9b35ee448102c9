"""Packages that are imported when one of their names is first needed, since most programs never use them."""

import copyreg
import importlib
import os
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

names: list[str] = []
"""In the order in which they are searched. The top package fills it in."""

importing = threading.RLock()
"""A child forked during an import would wait for a thread that it lacks, and other threads would see half a class."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release)


def imported(name: str, package: str | None = None) -> ModuleType:
    with importing:
        return importlib.import_module(name, package)


def packages() -> Iterator[ModuleType]:
    return map(imported, names)


def guarded(reduced: Any) -> Any:
    """What `__reduce_ex__` gave. Pickle would import by itself, and threads that do so at once break each other."""
    if reduced[0] is copyreg.__newobj__ and len(reduced[1]) == 1:  # type: ignore[attr-defined]
        (kind,) = reduced[1]
        module, name = kind.__module__, kind.__qualname__
        if module.startswith(tuple(names)) and getattr(sys.modules[module], name, None) is kind:
            return _blank, (module, name), *reduced[2:]
    return reduced


def _blank(module: str, name: str) -> Any:
    return object.__new__(getattr(imported(module), name))
