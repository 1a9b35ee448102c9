"""Importing what needs LLVM on first use, where generated code can run at all."""

import importlib
from functools import cache
from types import ModuleType

from .locking import compiling


@cache
def imported(name: str, package: str | None) -> ModuleType:
    with compiling:
        return importlib.import_module(name, package)


@cache
def obstacle() -> str | None:
    """Why generated code can't run here, if it can't."""
    try:
        with compiling:
            imported(".llvm.target", __package__).check()
    except (ImportError, OSError, RuntimeError) as error:
        return str(error) or type(error).__name__
    return None
