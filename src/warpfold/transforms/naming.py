"""A draw's values by name, which users read, and which hooks and replay records put back in."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .rng import Rng, T


class NamingRng(Rng):
    """Draws what another generator would, and notes each value that is `named`. A value in `given` takes its place."""

    __slots__ = ("given", "values")

    def __init__(self, rng: Rng, given: Mapping[str, Any] | None = None) -> None:
        self._seed, self._state, self._path = rng._seed, rng._state, rng._path
        self.given = given or {}
        self.values: dict[str, Any] = {}

    def named(
        self, name: str, value: T, show: Callable[[T], Any] | None = None, read: Callable[[Any], T] | None = None
    ) -> T:
        shown = show(value) if show else value
        # A value that comes back unchanged skips `read`, whose rounding could change the picture.
        if name in self.given and not is_same(self.given[name], shown):
            shown = self.given[name]
            value = read(shown) if read else shown
        self.values.setdefault(name, shown)
        return value

    def __copy__(self) -> "NamingRng":
        """The copy notes its values in the same dict, where the first of each name stays."""
        twin = NamingRng(self, self.given)
        twin.values = self.values
        return twin


def is_same(first: Any, second: Any) -> bool:
    """Whether two values hold the same numbers, be it in lists, tuples, arrays or dicts."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(is_same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    return np.array_equal(first, second)
