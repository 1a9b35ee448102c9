"""Phases, and running them in Python.

A phase takes items off one list, and writes to others. Between two items, all that it knows is its own state.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

INPUT, OUTPUT = 0, 1
"""A phase takes the last item of INPUT first. Its OUTPUT is the next phase's INPUT, so their directions alternate."""
LISTS = 12
"""How many lists there are. Those after OUTPUT are for a phase to collect things in, and it leaves them empty."""

Item = Any
"""What a phase takes or gives: a step, or any other value that `trees.flatten` can take apart."""

Record = tuple[str, tuple[Any, ...]]
"""Words of 8 bytes for native code: a letter for each ("q" integer, "d" double, "f" float32), and their values."""


class Lists:
    """The numbered lists of items or records that a phase writes to. It can't read one back, only copy it whole."""

    def __init__(self) -> None:
        self.contents: defaultdict[int, list[Item]] = defaultdict(list)

    def push(self, target: int, item: Item) -> None:
        self.contents[target].append(item)

    def write(self, target: int, records: Sequence[Record]) -> None:
        self.contents[target] += records

    def write_first(self, target: int, records: Sequence[Record]) -> None:
        """Put the records before all that the list holds."""
        self.contents[target][:0] = records

    def copy(self, source: int, target: int) -> None:
        """Append all of the source list to the target."""
        self.contents[target] += self.contents[source]

    def clear(self, target: int) -> None:
        self.contents[target] = []

    def move(self, source: int, target: int) -> None:
        self.copy(source, target)
        self.clear(source)


class Phase(Protocol):
    def take(self, item: Item, lists: Lists) -> "Phase":
        """Deal with one item, and return the state for the next item: this object, changed, or the next phase.

        It must be a pure function of the state and the item, whose numbers may be symbols.
        """


def transitions(state: Phase, items: Sequence[Item], phases: int, lists: Lists) -> Iterator[tuple[Phase, Item]]:
    """Run the phases in Python, and yield each state and item just before that state takes that item."""
    contents = lists.contents
    contents[OUTPUT] = list(items)
    for _ in range(phases):
        contents[INPUT] = contents[OUTPUT]
        contents[OUTPUT] = []
        while contents[INPUT]:
            item = contents[INPUT].pop()
            yield state, item
            state = state.take(item, lists)


def evaluate(state: Phase, items: Sequence[Item], phases: int) -> list[Item]:
    """Run the phases in Python, and return the last one's output."""
    lists = Lists()
    for _ in transitions(state, items, phases, lists):
        pass
    return lists.contents[OUTPUT]
