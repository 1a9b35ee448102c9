"""Keeping Python's cycle collector out of a batch.

A batch holds some thirty small objects for each sample, none in a cycle. Outliving two young collections, they bring
on a full one every few batches, which in a process with torch takes longer than all the draws in between.
"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_paused = False


def _resume() -> None:
    global _paused
    if _paused:
        _paused = False
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume)  # the thread that would resume it is not in the child


@contextmanager
def paused() -> Iterator[None]:
    global _paused
    if not gc.isenabled():
        yield
        return
    _paused = True
    gc.disable()
    try:
        yield
    finally:
        _resume()
