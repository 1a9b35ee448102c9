"""Importing the code for native calls before a loader forks its workers, so that they need not each do so."""

from functools import cache

from ..backends.native import obstacle
from ..jit.loading import imported


@cache
def preload() -> None:
    """Import now what a pipeline's first calls would."""
    if not obstacle():
        for name in ("..backends.cpu.schedule", ".stacked", ".labels"):
            imported(name, __package__)
