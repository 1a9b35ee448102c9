"""What stand-ins and `check` need to know of `patch`: how to reach the libraries' own code while it is on."""

import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

hooks: list[Any] = []
"""The attributes of the libraries' classes that `patch` has replaced."""


class _Thread(threading.local):
    is_suspended = False
    """Whether patched containers run as they do without the patch."""
    running: tuple[int, ...] = ()
    """For each patched container whose call is under way, the id of its `__dict__`."""
    natives: list[tuple[object, str]] | None = None
    """During a patched call, what has run natively and why. That goes into the summary, and gives no warning."""


thread = _Thread()


def unpatched(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call the function. No container fuses itself on this thread until it returns."""
    before = thread.is_suspended, thread.natives
    thread.is_suspended, thread.natives = True, None
    try:
        return function(*args, **kwargs)
    finally:
        thread.is_suspended, thread.natives = before
