"""Packages that are imported when one of their names is first needed, since most programs never use them."""

import importlib
import os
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


def _blank(module: str, name: str) -> Any:
    """Pickles of version 1 call this to make an instance of a class of these packages."""
    return object.__new__(getattr(imported(module), name))
