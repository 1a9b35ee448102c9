"""A pipeline that is defined in the user's own code."""

import importlib
import inspect
import runpy
import sys
from functools import reduce
from pathlib import Path

from ..arguments import suggestion


def pipeline_at(address: str) -> object:
    """Return the pipeline that "module:name" names. If the name is a function's, call it for the pipeline.

    The module is a dotted name, looked for in the working directory first, or the path of a Python file.
    """
    source, _, name = address.rpartition(":")
    if not source or not name:
        raise ValueError(f"expected module:name, as in train:augment or train.py:augment, not {address!r}")
    is_file = source.endswith(".py")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        known = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    except Exception as error:
        raise ImportError(f"can't load {source}: {type(error).__name__}: {error}") from error
    first, *rest = name.split(".")
    if first not in known:
        raise ValueError(f"{source} has no {first!r}{suggestion(first, known)}")
    try:
        found = reduce(getattr, rest, known[first])
        return found() if inspect.isfunction(found) else found
    except Exception as error:
        raise ValueError(f"{address}: {type(error).__name__}: {error}") from error
