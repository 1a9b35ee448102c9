"""Importing the modules that need LLVM on first use, and finding out whether generated code can run at all."""

import importlib
from functools import cache
from types import ModuleType

from .locking import compiling


@cache
def imported(name: str, package: str | None) -> ModuleType:
    """Import a module under the lock that a fork waits for."""
    with compiling:
        return importlib.import_module(name, package)


@cache
def obstacle() -> str | None:
    """Return why generated code can't run here, or None if it can."""
    try:
        with compiling:
            imported(".llvm.target", __package__).check()
    except (ImportError, OSError, RuntimeError) as error:
        return str(error) or type(error).__name__
    return None
