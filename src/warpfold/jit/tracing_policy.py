"""Deciding whether steps are worth tracing. Some have a structure that never recurs, as with a random fill."""

from collections import Counter
from collections.abc import Hashable, Iterable

from ..steps import Step

_USUAL_STRUCTURES = 16
"""So many of each transform's structures are traced at first sight."""
_REPEATS = 8
"""Any further structure must be seen this often. Recording takes about as long as planning so often in Python."""


class TracingPolicy:
    """Gives each transform a budget of structures, so that one with random structures doesn't slow the others down.

    Transforms are told apart by `step.by`. That decides only when a trace is recorded, and never a result.
    """

    def __init__(self) -> None:
        self._structures: Counter[str] = Counter()
        self._waits: dict[Hashable, int] = {}

    def allows(self, items: Iterable[object]) -> bool:
        """Note that these items lacked a trace, and return whether to record it."""
        names = {item.structure: getattr(item, "by", "") for item in items if isinstance(item, Step)}
        for structure, name in names.items():
            if structure not in self._waits:
                self._structures[name] += 1
                self._waits[structure] = _REPEATS if self._structures[name] > _USUAL_STRUCTURES else 0
            self._waits[structure] -= 1
        return all(self._waits[structure] <= 0 for structure in names)
