"""The state of `patch` that stand-ins and `check` need, so that they can run the libraries' own code while it is on."""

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
    """During a patched call, each object that ran natively and why. These go into the summary in place of warnings."""


thread = _Thread()


def unpatched(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call the function with `patch` suspended on this thread, so that no container fuses itself."""
    was_suspended = thread.is_suspended
    natives = thread.natives
    thread.is_suspended = True
    thread.natives = None
    try:
        return function(*args, **kwargs)
    finally:
        thread.is_suspended = was_suspended
        thread.natives = natives
