"""Matching the steps that read something by name with the earlier steps that make it.

The first phase goes backwards, so it meets a reader first, and then *awaits* the step that makes what is read.
Statistics get *slots*, in which back ends store them. Kept pictures, computed tables and counts get small numbers, by
which the next phase knows them.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import NamedTuple

from ..steps import Dense, Fixed, Keep, Map, Measure, Pixel, Statistic, Step, Tabulate
from ..steps.flattening import Scope
from ..steps.nesting import layers_of
from ..steps.scalars import greater
from .keeping import NAMED, Bindings
from .rules import Cause


class Readers(NamedTuple):
    """What the steps that read a kept picture do with it."""

    resample: int = 0
    """1 if any of them resamples it."""
    magnified: Cause = Cause()
    """Whether a step that `magnifies` follows a Recall of it."""

    def joined(self, other: "Readers") -> "Readers":
        return Readers(greater(self.resample, other.resample), self.magnified | other.magnified)


class _Name(NamedTuple):
    """An awaited picture, table or counts, and the number that it was given."""

    name: Hashable
    depth: int
    """How many scopes are open around its readers."""
    number: int


@dataclass
class Awaited:
    """What later steps read, and no step that was met so far has made."""

    statistics: Fixed[tuple[tuple[Hashable, int], ...]] = ()
    """Each awaited statistic, and how many scopes are open around its readers."""
    statistic_slots: tuple[int, ...] = ()
    slots: int = 0
    """How many slots have been given out."""
    names: Fixed[tuple[_Name, ...]] = ()
    readers: tuple[Readers, ...] = ()
    """The readers of each of the names."""
    depth: Fixed[int] = 0
    """How many scopes are open here."""

    def change_scope(self, scope: Scope) -> None:
        """Enter or leave a layer's steps, backwards. What they read and don't make is then awaited outside them."""
        self.depth += -1 if scope.opens else 1
        self.names = tuple([name._replace(depth=min(name.depth, self.depth)) for name in self.names])

    def new_slots(self, count: int) -> int:
        """Give out so many slots in a row, and return the first."""
        self.slots = self.slots + count
        return self.slots - count

    def slot_to_read(self, statistic: Statistic) -> int:
        """Return the slot from which a step reads the statistic, which is awaited from now on."""
        if (key := (statistic, self.depth)) not in self.statistics:
            self.statistics += (key,)
            self.statistic_slots += (self.new_slots(1),)
        return self.statistic_slots[self.statistics.index(key)]

    def slot_to_write(self, statistic: Hashable) -> int:
        """Return the slot into which a Measure writes the statistic, which is then no longer awaited."""
        if (key := (statistic, self.depth)) not in self.statistics:
            return self.new_slots(1)
        index = self.statistics.index(key)
        slot = self.statistic_slots[index]
        self.statistics = self.statistics[:index] + self.statistics[index + 1 :]
        self.statistic_slots = self.statistic_slots[:index] + self.statistic_slots[index + 1 :]
        return slot

    def bind(self, step: Step, reader: Readers | None = None) -> tuple[Bindings, Readers]:
        """Stop awaiting what the step makes, and start to await what it reads.

        Return its bindings, and the readers of what it makes. A `reader` overrides how the step itself reads.
        """
        made = _made_by(step), self.depth
        entries = list(zip(self.names, self.readers))
        found = [(name, readers) for name, readers in entries if name[:2] == made]
        entries = [(name, readers) for name, readers in entries if name[:2] != made]
        reads = []
        released = []
        for read, usage in _read_by(step):
            index = next((at for at, (name, _) in enumerate(entries) if name[:2] == (read, self.depth)), len(entries))
            if index == len(entries):  # no later step reads it
                taken = {name.number for name, _ in (*entries, *found)}
                released.append(next(number for number in count() if number not in taken))
                entries.append((_Name(read, self.depth, released[-1]), Readers()))
            name, readers = entries[index]
            entries[index] = name, readers.joined(reader or usage)
            reads.append(name.number)
        self.names = tuple([name for name, _ in entries])
        self.readers = tuple([readers for _, readers in entries])
        bindings = Bindings(tuple(reads), tuple([name.number for name, _ in found]), tuple(released))
        return bindings, reduce(Readers.joined, [readers for _, readers in found], Readers())


def _made_by(step: Step) -> Hashable:
    """Return the name of what the step makes for later steps, or None."""
    if type(step) is Measure:
        return step.statistic
    if type(step) is Tabulate:
        return step.table
    return step.structure if type(step) is Keep else None


def _read_by(step: Step) -> list[tuple[Hashable, Readers]]:
    """Return the names that the step reads, and how: kept pictures first, then the rest in the parameters' order."""
    names: list[tuple[Hashable, Readers]] = [
        (layer.source.structure, Readers(int(any(type(inner) is Map and bool(inner.kernel) for inner in layer.steps))))
        for layer in layers_of(step)
        if type(layer.source) is Keep
    ]
    if type(step) is Pixel or type(step) is Tabulate:
        names += [(kind, Readers()) for kind in step.kinds if type(kind) in NAMED]
    elif type(step) is Dense and step.table:
        names.append((step.table, Readers()))
    return names
