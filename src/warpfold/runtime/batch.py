"""A batch: a draw for each sample, written straight into one result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import spread, usable_cores
from ..jit.loading import imported
from ..steps.memory import axis_moved, device_of
from ..targets import OBJECTS, STACKS, Raster, Stack
from ..targets.arrays.grids import GRID_KEYS
from ..targets.arrays.rasters import FILES
from ..targets.arrays.tensors import is_bfloat16, is_tensor, to_pixels, to_tensor
from ..targets.arrays.transfers import devices_of, sent_back, to_host
from ..transforms.frame import Frame
from .moving import Moves, remaining
from .pipeline import Pipeline
from .results import OutputOptions, Results
from .sample import Sample
from .settings import Settings
from .volumes import beside_stacks

if TYPE_CHECKING:
    from .bound import Bound
    from .stacked import Stacked

_FLAT = False, False, False
_AT_ONCE = 16
"""A single thread finishes this many samples before it draws for more.

Each holds some thirty small objects. If a whole batch's lived on, they would bring on full garbage collections, which
in a process with torch take as long as the draws in between.
"""


class Member(Sample):
    """`ready` holds the rasters that were borrowed for the whole batch at once."""

    def __init__(self, pipeline: Settings, data: dict[str, Any], ready: dict[str, Raster]) -> None:
        self.pipeline, self.data, self._ready = pipeline, data, ready
        if len(data) == 1 and "image" in ready:
            image = ready.pop("image")
            self.rasters, self.frame = [image], Frame(image.form, self, pipeline)
            self.frames = [self.frame]
        else:
            self._admit()

    def borrow(self, name: str, role: str, given: Any) -> Raster:
        return self._ready.pop(name, None) or super().borrow(name, role, given)

    def _fetch_labels(self, tables: Mapping[str, str]) -> None:
        """The batch has fetched them."""

    def draw(self, compiled: Pipeline, seed: int, batch_seed: int) -> None:
        self.frame.batch_seed = batch_seed
        compiled.draw(seed, self)
        if self.objects:
            self.data.update(self.objects_now())


@contextmanager
def _blaming(index: list[int]) -> Iterator[None]:
    """`index` holds the sample being worked on."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"sample {index[0]}: {error}") from error


class Batch:
    def __init__(self, compiled: Pipeline, data: dict[str, Any]) -> None:
        self.compiled, self.data = compiled, data
        self.pipeline = pipeline = compiled.settings
        roles, fields = pipeline.roles(), pipeline.label_fields()
        keys, self._opaque = compiled.members()
        given = [name for name in dict.fromkeys([*roles, *fields, *keys]) if data.get(name) is not None]
        pictures = [name for name in given if name in roles and roles[name] not in OBJECTS and name not in fields]
        if not pictures:
            raise TypeError(
                f"image: missing; pass targets by name, as in augment.batch(image=images), not {list(data)}"
            )
        if any(STACKS.get(roles[name], _FLAT)[1] for name in pictures):
            given += [name for name in GRID_KEYS if data.get(name) is not None]
        self.count = _length(pictures[0], data[pictures[0]])
        if not self.count:
            raise ValueError(f"{pictures[0]}: the batch is empty")
        for name in given:
            if _length(name, data[name]) != self.count:
                raise ValueError(f"{name}: {len(data[name])} samples, but {pictures[0]} has {self.count}")
            if name in GRID_KEYS and len({own is None for own in data[name]}) > 1:
                raise ValueError(f"{name}: it is None for some samples; give it for all of them or for none")
        labels = {name: data[name] for name in given if name not in pictures and (name in roles or name in fields)}
        self._label_devices = devices_of(labels)
        self._columns = {name: data[name] for name in given}
        if self._label_devices:
            self._columns.update(to_host({name: labels[name] for name in self._label_devices}))
        self._shared = {name: value for name, value in data.items() if name not in given}
        self._stacked = {name: data[name] for name in pictures if not isinstance(data[name], list | tuple)}
        self._stacks: dict[str, tuple[Raster, Any]] = {}
        """The first sample's raster, and all samples' pixels."""
        for name in self._stacked:
            self._borrow(name, roles[name])

    def _borrow(self, name: str, role: str) -> None:
        """Once for the whole stack, since slicing and checking a tensor costs as much as a draw."""
        pipeline, column = self.pipeline, self.data[name]
        stays = pipeline.runner.wants_tensors
        whole = to_pixels(name, column, stays) if is_tensor(column) else column
        self._columns[name] = items = _indexable(to_tensor(whole) if is_tensor(column) else whole)
        if STACKS.get(role, _FLAT)[0] or (type(whole) is np.ndarray and not whole.dtype.isnative):
            return
        key: Any = name, role, type(column), type(whole), whole.shape[1:], whole.dtype, device_of(whole)
        if not (first := self.compiled.stacks.get(key)):
            first = self.compiled.remember(key, self._borrow_item(name, role, items[0]).emptied())
        pixels = (
            whole[..., None] if first.flat else axis_moved(whole, 1, -1) if is_tensor(column) else np.asarray(whole)
        )
        pixels = _indexable(pixels)
        self._stacks[name] = first.with_pixels(first.holding([pixels[0]])), pixels

    def _borrow_item(self, name: str, role: str, item: Any) -> Raster:
        ranges, stays = self.pipeline.value_ranges, self.pipeline.runner.wants_tensors
        with _blaming([0]):
            if role in STACKS:
                return Stack(name, item, role, ranges[1], (1, 1), stays)
            return Raster(name, item, role == "mask", ranges[0], stays)

    def _member(self, index: int) -> Member:
        data, ready = self._shared.copy(), {}
        for name, column in self._columns.items():
            data[name] = column[index]
        for name, (first, pixels) in self._stacks.items():
            ready[name] = first.with_pixels(first.holding([pixels[index]]))
        return Member(self.pipeline, data, ready)

    def run(
        self, seeds_for: Callable[[int], Sequence[int]], wishes: OutputOptions, wanted: int | None
    ) -> dict[str, Any]:
        """`wanted` is a number of threads. By default it takes all usable cores, unless a device does the work."""
        members: dict[int, Member] = {}
        seeds = seeds_for(self.count)
        # A user's own code may keep state, and nothing may be written to `out` before every draw has succeeded.
        careful = self._opaque or wishes.out is not None
        bound = self.compiled.warm(self.count)
        stacked = self._stacked_draws(bound, seeds) if bound and not careful else None
        with _blaming(at := [0]):
            first = stacked.outline if stacked else members.setdefault(0, self._member(0))
            on_device = any(raster.device is not None for raster in first.rasters)
            first.check_backend()
            threads = wanted or (1 if on_device and stacked else usable_cores())
            if stacked and on_device:
                self.compiled.declare(first.rasters)
            draws_first = on_device or careful
            for at[0] in self._left(stacked) if draws_first else ():
                members[at[0]] = members.get(at[0]) or self._member(at[0])
            present = list(members.values())
            for at[0], member in members.items():
                member.siblings = present if on_device else ()
                member.draw(self.compiled, seeds[at[0]], seeds[0])
                member.siblings = ()
        results = Results([first, *present] if stacked else present, self.count, wishes, self._likes())
        if stacked and not on_device:
            stacked.queue(results, moves := Moves(self.pipeline))
            moves.run(threads)
        left = self._left(stacked)
        has_volume = any(raster.depth for raster in first.rasters)
        drawn = {index: member.data for index, member in members.items()}

        def draw(index: int) -> Member:
            member = self._member(index)
            member.draw(self.compiled, seeds[index], seeds[0])
            drawn[index] = member.data
            if has_volume:
                members[index] = member
            return member

        def work(part: range, threads: int = 1) -> None:
            moves = Moves(self.pipeline)
            if stacked and on_device:
                stacked.queue(results, moves)
            indices = self._left(stacked) if on_device else left[part.start : part.stop]
            with _blaming(at := [0]):
                samples = []
                for at[0] in indices:
                    samples.append(members.get(at[0]) or draw(at[0]))
                for at[0], member in zip(indices, samples):
                    is_file = member.rasters[0].file is not None
                    results.place(at[0], member, moves)
                    if is_file and threads == 1 and wishes.out is None:
                        # While the decoded pixels are in cache, and so that a batch never holds them all.
                        moves.run()
                        moves, member.rasters[0].pixels = Moves(self.pipeline), None
            moves.run(threads)

        def decode(part: range) -> None:
            with _blaming(at := [0]):
                for at[0] in part:
                    remaining(members[at[0]].rasters[0], members[at[0]].frame)

        if draws_first:
            if threads > 1 and first.rasters[0].file and not first.frame.mixes:
                spread(decode, self.count, threads)
            work(range(self.count), threads)
        elif threads == 1:
            for start in range(0, len(left), _AT_ONCE):
                work(range(start, start + _AT_ONCE))
        else:
            spread(work, len(left), threads)
        with _blaming(at):
            for at[0] in stacked.move_labels() if stacked else ():
                draw(at[0])
        data = self._gathered(drawn, stacked, results.handed_back())
        if has_volume:
            data.update(beside_stacks([members.get(index, first) for index in range(self.count)], data))
        if self._label_devices:
            data.update(sent_back(data, self._label_devices))
        return data

    def _stacked_draws(self, bound: "Bound", seeds: Sequence[int]) -> "Stacked | None":
        """One that has drawn for some of the samples."""
        columns = self._columns
        names = bound.names_in(columns)
        if not names or (names[0] not in self._stacks and isinstance(columns[names[0]][0], FILES)):
            return None
        stacked = imported(".stacked", __package__).Stacked(bound, names, seeds, columns, self._stacks)
        return stacked if stacked.draw() else None

    def _left(self, stacked: "Stacked | None") -> Sequence[int]:
        """The samples that draw in Python."""
        if not stacked:
            return range(self.count)
        return sorted({*range(self.count)} - {*stacked.samples}) if len(stacked.samples) < self.count else ()

    def _likes(self) -> dict[str, tuple[Any, bool]]:
        """For each stacked target: what was given, and whether that is bfloat16."""
        return {name: (column, is_bfloat16(column)) for name, column in self._stacked.items()}

    def _gathered(
        self, drawn: Mapping[int, dict[str, Any]], stacked: "Stacked | None", pictures: dict[str, Any]
    ) -> dict[str, Any]:
        """What transforms added or replaced becomes a list too. `drawn` has the samples that drew in Python."""
        data, names = self.data, dict.fromkeys(self._columns)
        for own in drawn.values():
            if self._opaque or len(own) > len(data):
                names.update({name: None for name, value in own.items() if self._shared.get(name, names) is not value})
        for name in names:
            if name in pictures:
                data[name] = pictures[name]
                continue
            given = self._columns.get(name, [None] * self.count)
            changed = stacked.labels.get(name, {}) if stacked else {}
            changed.update({at: own.get(name) for at, own in drawn.items()})
            data[name] = [changed[at] if at in changed else given[at] for at in range(self.count)]
        return data


def _indexable(stack: Any) -> Any:
    """A gradient is taken apart once. Indexing would make the backward pass fill a whole stack for each sample."""
    return list(stack) if getattr(stack, "requires_grad", False) else stack


def _length(name: str, column: Any) -> int:
    if not isinstance(column, list | tuple) and not (
        (isinstance(column, np.ndarray) or is_tensor(column)) and column.ndim
    ):
        raise TypeError(f"{name}: expected a list, an array or a tensor of samples, not {type(column).__name__}")
    return len(column) if isinstance(column, list | tuple) else column.shape[0]
