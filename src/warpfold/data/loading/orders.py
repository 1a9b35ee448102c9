"""Which items a loader takes in each step: in its own order, in a sampler's, or as an iterable yields them."""

import operator
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...steps.lazy import loaded
from .aspects import aspect_groups
from .feeding import Feeder
from .progress import Position
from .sharding import batch_indices, epoch_order, grouped, step_count

RECENT = 64
"""How many of an iterable's latest items are kept, for an item's partners to be chosen from."""
_Value = TypeVar("_Value")


class Pick(NamedTuple):
    """One item of a step."""

    number: int
    """Its index in the dataset, or how many items an iterable has yielded before it."""
    key: tuple[int, ...]
    """What fixes its draw."""
    recent: Sequence[Any] | None = None
    """An iterable's latest items, of which this is the last."""


@dataclass
class Steps:
    """The settings that cut any order into steps. `follows_group` takes the ranks from `torch.distributed`."""

    size: int
    seed: int
    drop_last: bool
    rank: int
    world_size: int
    follows_group: bool

    def join_group(self) -> None:
        """Take the rank and the world size from torch's process group, if there is one now and none were given.

        A trainer may initialise the group after the loader was made, and destroy it before saving.
        """
        group = loaded("torch.distributed")
        if self.follows_group and group and group.is_available() and group.is_initialized():
            self.rank = group.get_rank()
            self.world_size = group.get_world_size()

    def batched(self, values: Iterable[_Value]) -> Iterator[list[_Value]]:
        rest = iter(values)
        while (batch := list(islice(rest, self.size))) and (len(batch) == self.size or not self.drop_last):
            yield batch

    def key(self, epoch: int, number: int, repeat: int = 0) -> tuple[int, ...]:
        """Return the key of an item that other ranks may take too, after this one has taken it `repeat` times."""
        return (self.seed, epoch, number, repeat, self.rank) if repeat or self.rank else (self.seed, epoch, number)


class Order:
    """The base of the orders."""

    name: str | None = None
    """What a loader's state calls it."""
    source: Any = None
    """The user's object that decides the order, and may have a `set_epoch`."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps

    def count(self) -> int:
        """Return the steps of an epoch, or raise TypeError if that is not known."""
        if not isinstance(self.source, Sized):
            raise TypeError(f"Loader: it has no length, since its {self.name} has none")
        return step_count(len(self.source), self.steps.size, 1, self.steps.drop_last)

    def settings(self) -> dict[str, Any]:
        """Return what a loader's state notes of this order."""
        return {"order": self.name}

    def picks(self, start: Position, feeder: Feeder) -> Iterator[list[Pick]]:
        """Yield this rank's items for each step of an epoch, from `start` on."""
        raise NotImplementedError


class Shuffled(Order):
    """Each item once, divided among the ranks. With `groups`, a step has images of about one aspect ratio."""

    def __init__(self, steps: Steps, dataset: Sized, shuffle: bool, groups: bool) -> None:
        super().__init__(steps)
        self.name = "aspect groups" if groups else None
        self._dataset = dataset
        self._shuffle = shuffle
        self._groups = np.empty(0, np.int8)

    def settings(self) -> dict[str, Any]:
        return {**(super().settings() if self.name else {}), "items": len(self._dataset), "shuffle": self._shuffle}

    def count(self) -> int:
        return step_count(len(self._dataset), self.steps.size, self.steps.world_size, self.steps.drop_last)

    def picks(self, start: Position, feeder: Feeder) -> Iterator[list[Pick]]:
        steps = self.steps
        count = self.count()
        order = epoch_order(len(self._dataset), steps.seed, start.epoch, self._shuffle)
        if self.name:
            if len(self._groups) != len(order):
                self._groups = aspect_groups(feeder)
            order = grouped(order, self._groups, steps.size * steps.world_size)
        for step in range(start.step, count):
            indices = batch_indices(order, step, count, steps.size, steps.rank, steps.world_size)
            yield [Pick(index, (steps.seed, start.epoch, index)) for index in indices]


class Sampled(Order):
    """The indices that a sampler yields, or with `in_batches` the lists of them. It is not divided among ranks."""

    def __init__(self, steps: Steps, sampler: Iterable[Any], in_batches: bool) -> None:
        super().__init__(steps)
        self.name = "batch_sampler" if in_batches else "sampler"
        if not isinstance(sampler, Iterable):
            raise TypeError(f"Loader: {self.name}: expected an iterable, not {sampler!r}")
        self.source = sampler
        self._in_batches = in_batches
        self._passes = _Passes(self.name, sampler)

    def picks(self, start: Position, feeder: Feeder) -> Iterator[list[Pick]]:
        values = self._passes.next()
        repeats = Counter[int]()
        for step, batch in enumerate(values if self._in_batches else self.steps.batched(values)):
            try:
                indices = list(map(operator.index, batch))
            except TypeError:
                expected = "lists of indices" if self._in_batches else "indices"
                raise TypeError(f"Loader: {self.name}: expected it to yield {expected}, but got {batch!r}") from None
            if not indices:
                raise ValueError("Loader: batch_sampler: it has yielded an empty batch")
            picks = []
            for index in indices:
                picks.append(Pick(index, self.steps.key(start.epoch, index, repeats[index])))
                repeats[index] += 1
            if step >= start.step:
                yield picks


class Streamed(Order):
    """An iterable's items as they come, read on a thread. It is not divided among ranks."""

    name = "iterable"

    def __init__(self, steps: Steps, dataset: Iterable[Any]) -> None:
        super().__init__(steps)
        self.source = dataset
        self._passes = _Passes("dataset", dataset)

    def picks(self, start: Position, feeder: Feeder) -> Iterator[list[Pick]]:
        kept = RECENT if feeder.wanted or feeder.forgiving else 1
        batches = islice(self.steps.batched(self._items(start.epoch, kept)), start.step, None)
        process = os.getpid()
        with ThreadPoolExecutor(1, "warpfold-reader") as reader:
            coming: Future[list[Pick]] = reader.submit(next, batches, [])
            while picks := coming.result():
                coming = reader.submit(next, batches, [])
                yield picks
                if os.getpid() != process:
                    raise RuntimeError("Loader: a forked process can't go on with a pass over an iterable")

    def _items(self, epoch: int, kept: int) -> Iterator[Pick]:
        recent = deque[Any](maxlen=kept)
        for number, item in enumerate(self._passes.next()):
            recent.append(item)
            yield Pick(number, self.steps.key(epoch, number), tuple(recent))


class _Passes:
    """Starts passes over an iterable. A second one over an iterator is refused, since it would lack items."""

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        self._name = name
        self._values = values
        self._has_begun = False

    def next(self) -> Iterator[Any]:
        if self._has_begun and isinstance(self._values, Iterator):
            raise ValueError(
                f"Loader: {self._name}: it is an iterator, which lasts for one pass; give an object whose __iter__ "
                "starts again"
            )
        self._has_begun = True
        return iter(self._values)


def order_for(
    steps: Steps, dataset: Any, shuffle: bool | None, sampler: Any, batch_sampler: Any, groups: bool
) -> Order:
    """Return the order that a Loader's arguments ask for, and refuse those that contradict each other."""
    is_stream = _is_stream(dataset)
    if not is_stream and not (isinstance(dataset, Sized) and hasattr(dataset, "__getitem__")):
        raise TypeError(f"Loader: dataset: expected a sequence or an iterable of items, not {dataset!r}")
    if isinstance(dataset, str | bytes) or (isinstance(dataset, Mapping) and 0 not in dataset):
        raise TypeError("Loader: dataset: expected a dataset's items, not a path or a dict of splits")
    deciders = {
        "an iterable dataset": is_stream,
        "sampler": sampler is not None,
        "batch_sampler": batch_sampler is not None,
        "group_by_aspect": groups,
    }
    given = [name for name, is_given in deciders.items() if is_given]
    if shuffle and given and not groups:
        given.append("shuffle=True")
    if len(given) > 1:
        raise ValueError(f"Loader: {given[0]} and {given[1]} both decide the order of the items")
    if batch_sampler is not None:
        if steps.drop_last:
            raise ValueError("Loader: drop_last doesn't apply to a batch_sampler, which makes the batches itself")
        return Sampled(steps, batch_sampler, in_batches=True)
    if sampler is not None:
        return Sampled(steps, sampler, in_batches=False)
    return Streamed(steps, dataset) if is_stream else Shuffled(steps, dataset, shuffle is not False, groups)


def _is_stream(dataset: object) -> bool:
    """Return whether a dataset can only be iterated over."""
    loading = loaded("torch.utils.data")
    if loading and isinstance(dataset, loading.IterableDataset):
        return True
    return isinstance(dataset, Iterable) and not (isinstance(dataset, Sized) and hasattr(dataset, "__getitem__"))
