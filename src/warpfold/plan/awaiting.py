"""What later steps read by name, while the first phase looks backwards for the steps that make it.

Statistics get slots. Kept pictures, computed tables and counts get small numbers, by which the next phase knows them.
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
    magnified: Cause = Cause()

    def joined(self, other: "Readers") -> "Readers":
        return Readers(greater(self.resample, other.resample), self.magnified | other.magnified)


class _Name(NamedTuple):
    name: Hashable
    depth: int
    """How many scopes are open around its readers."""
    number: int


@dataclass
class Awaited:
    statistics: Fixed[tuple[tuple[Hashable, int], ...]] = ()
    """Each with its depth."""
    statistic_slots: tuple[int, ...] = ()
    slots: int = 0
    """How many have been given out."""
    names: Fixed[tuple[_Name, ...]] = ()
    readers: tuple[Readers, ...] = ()
    """For each of the names."""
    depth: Fixed[int] = 0

    def change_scope(self, scope: Scope) -> None:
        """What a layer's steps read and don't make is awaited outside them."""
        self.depth += -1 if scope.opens else 1
        self.names = tuple([own._replace(depth=min(own.depth, self.depth)) for own in self.names])

    def new_slots(self, count: int) -> int:
        self.slots = self.slots + count
        return self.slots - count

    def slot_for(self, statistic: Statistic) -> int:
        """For a step that reads it."""
        if (key := (statistic, self.depth)) not in self.statistics:
            self.statistics += (key,)
            self.statistic_slots += (self.new_slots(1),)
        return self.statistic_slots[self.statistics.index(key)]

    def slot_of(self, statistic: Hashable) -> int:
        """For the Measure that takes it."""
        if (key := (statistic, self.depth)) not in self.statistics:
            return self.new_slots(1)
        place = self.statistics.index(key)
        slot = self.statistic_slots[place]
        self.statistics = self.statistics[:place] + self.statistics[place + 1 :]
        self.statistic_slots = self.statistic_slots[:place] + self.statistic_slots[place + 1 :]
        return slot

    def bind(self, step: Step, reader: Readers | None = None) -> tuple[Bindings, Readers]:
        """Note what the step makes and reads. Also return the readers of what it makes."""
        made = _made_by(step), self.depth
        entries = list(zip(self.names, self.readers))
        found = [entry for entry in entries if entry[0][:2] == made]
        entries = [entry for entry in entries if entry[0][:2] != made]
        reads, released = [], []
        for name, own in _read_by(step):
            place = next((at for at, entry in enumerate(entries) if entry[0][:2] == (name, self.depth)), len(entries))
            if place == len(entries):
                taken = {entry[0].number for entry in (*entries, *found)}
                released.append(next(number for number in count() if number not in taken))
                entries.append((_Name(name, self.depth, released[-1]), Readers()))
            entries[place] = entries[place][0], entries[place][1].joined(reader or own)
            reads.append(entries[place][0].number)
        self.names, self.readers = tuple([name for name, _ in entries]), tuple([own for _, own in entries])
        bindings = Bindings(tuple(reads), tuple([name.number for name, _ in found]), tuple(released))
        return bindings, reduce(Readers.joined, [own for _, own in found], Readers())


def _made_by(step: Step) -> Hashable:
    if type(step) is Measure:
        return step.statistic
    return step.table if type(step) is Tabulate else step.structure if type(step) is Keep else None


def _read_by(step: Step) -> list[tuple[Hashable, Readers]]:
    """Kept pictures come first, and then the rest in the order of the parameters."""
    names: list[tuple[Hashable, Readers]] = [
        (layer.source.structure, Readers(int(any(type(own) is Map and bool(own.kernel) for own in layer.steps))))
        for layer in layers_of(step)
        if type(layer.source) is Keep
    ]
    if type(step) is Pixel or type(step) is Tabulate:
        names += [(kind, Readers()) for kind in step.kinds if type(kind) in NAMED]
    elif type(step) is Dense and step.table:
        names.append((step.table, Readers()))
    return names
