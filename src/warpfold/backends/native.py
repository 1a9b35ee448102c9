"""Loading the cpu back end on first use, where generated code can run at all."""

import importlib
import os
import threading
from functools import cache
from types import ModuleType

compiling = threading.RLock()
"""Held while LLVM is loaded or used. A child forked meanwhile would inherit locks from a thread that it lacks."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release)


@cache
def imported(name: str, package: str | None = __package__) -> ModuleType:
    with compiling:
        return importlib.import_module(name, package)


@cache
def obstacle() -> str | None:
    """Why generated code can't run here, if it can't."""
    try:
        with compiling:
            imported(".cpu.machine").check()
            imported(".cpu")
    except (ImportError, OSError, RuntimeError) as error:
        return str(error) or type(error).__name__
    return None
