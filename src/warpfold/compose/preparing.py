"""Compiling ahead of time, by calling a pipeline until it needs nothing new."""

from collections.abc import Callable
from copy import copy
from itertools import count
from typing import Any

from ..transforms.containers import Container

_QUIET_CALLS, _MOST_CALLS = 200, 3000


def evened(transform: Any) -> Any:
    """A copy in which every member that may or may not fire does so in half of the draws, so that none is rare."""
    twin = copy(transform)
    if isinstance(twin, Container):
        twin.transforms = [evened(member) for member in twin.transforms]
    if 0 < vars(twin).get("p", 1) < 1:
        twin.p = 0.5
    return twin


def exercise(call: Callable[..., object], made: Callable[[], int]) -> None:
    """Make calls with new keys, until so many in a row have left the count of what was `made` as it was."""
    last, known = 0, made()
    for key in count():
        if key - last >= _QUIET_CALLS or key >= _MOST_CALLS:
            return
        call(key=key)
        if made() != known:
            last, known = key, made()
