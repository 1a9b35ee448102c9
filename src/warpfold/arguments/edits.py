"""How often any argument was set. While that stands still, what was derived from arguments holds."""

from itertools import count

_numbers = count(1)
latest = 0


def note() -> None:
    global latest
    latest = next(_numbers)
