"""Compiling ahead of time, by calling a pipeline until it needs nothing new."""

from collections.abc import Callable
from itertools import count

_QUIET_CALLS, _MOST_CALLS = 200, 3000


def exercise(call: Callable[..., object], made: Callable[[], int]) -> None:
    """Make calls with new keys, until so many in a row have left the count of what was `made` as it was."""
    last, known = 0, made()
    for key in count():
        if key - last >= _QUIET_CALLS or key >= _MOST_CALLS:
            return
        call(key=key)
        if made() != known:
            last, known = key, made()
