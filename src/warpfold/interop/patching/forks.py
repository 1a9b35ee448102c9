"""Importing once, before a fork, what each worker of each epoch would otherwise import at its first fused call."""

import os
from contextlib import suppress
from functools import cache

from ...steps.lazy import loaded
from ..fusing.libraries import OWNERS, library, runner_and_stream
from ..fusing.unpatched import hooks

_tried: set[str] = set()


def _load_adapters() -> None:
    for name in filter(loaded, set(OWNERS) - _tried) if hooks else ():
        _tried.add(name)
        with suppress(Exception):  # the worker meets the same error, and the summary reports it
            library(name)
            runner, _ = runner_and_stream({})
            _ = runner.run  # which loads LLVM


@cache
def load_adapters_before_forks() -> None:
    """Register the handler, once. It can't be removed again, so it does nothing while there is no patch."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_load_adapters)
