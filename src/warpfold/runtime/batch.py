"""Running a batch: each sample gets a draw, and is written straight into its place in one result."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import spread, usable_cores
from ..jit.loading import imported
from ..steps.memory import Pixels, axis_moved, device_of
from ..targets import STACKS, Raster, Stack
from ..targets.aliases import Given
from ..targets.arrays.grids import GRID_KEYS
from ..targets.arrays.rasters import is_unread
from ..targets.arrays.tensors import is_bfloat16, is_tensor, to_pixels, to_tensor
from ..targets.arrays.transfers import devices_of, sent_back, to_host
from ..targets.io.lazy_arrays import LazyArray, is_sliceable
from ..transforms.frame import Frame
from .moving import Moves, remaining
from .pipeline import Pipeline
from .results import OutputOptions, Results
from .sample import Sample
from .settings import PICTURES, Settings
from .volumes import batch_volume_outputs

if TYPE_CHECKING:
    from .bound import Bound
    from .stacked import Stacked

_ABSENT = object()
_AT_ONCE = 16
"""A single thread finishes this many samples before it draws for more.

Each sample holds some thirty small objects. If those of a whole batch lived on, they would bring on full garbage
collections, which in a process with torch take as long as the draws in between.
"""


class Member(Sample):
    """One sample of a batch. `ready` holds, by name, the rasters that were borrowed for the whole batch at once."""

    def __init__(self, settings: Settings, data: dict[str, Any], ready: dict[str, Raster]) -> None:
        self.settings = settings
        self.data = data
        self._ready = ready
        if len(data) == 1 and "image" in ready and not settings.additional_targets:
            image = ready.pop("image")
            self.rasters = [image]
            self.frame = Frame(image.form, self, settings)
            self.frames = [self.frame]
        else:
            self._admit()

    def borrow(self, name: str, role: str, given: Given) -> Raster:
        return self._ready.pop(name, None) or super().borrow(name, role, given)

    def _fetch_labels(self, tables: Mapping[str, str]) -> None:
        """Do nothing, since the batch has already brought the labels of all its samples to the host."""

    def draw(self, compiled: Pipeline, seed: int, batch_seed: int) -> None:
        """Draw the sample's steps, and replace the objects in `data` by the transformed ones."""
        self.frame.batch_seed = batch_seed
        compiled.draw(seed, self)
        if self.objects:
            self.data.update(self.objects_now())


class _Blame:
    """A context that adds the index of the sample being worked on to the message of a TypeError or a ValueError."""

    _index = 0

    def each(self, indices: Iterable[int]) -> Iterator[int]:
        """Yield the indices, and blame any error on the latest."""
        for index in indices:
            self._index = index
            yield index

    def __enter__(self) -> "_Blame":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, TypeError | ValueError):
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"sample {self._index}: {error}") from error


class Batch:
    """The inputs of one call of `Compose.batch`, checked and split into samples.

    A *column* is the value of a key that has an entry for each sample: a list, or a *stack*, which is one array or
    tensor. All other keys are shared by the samples.
    """

    def __init__(self, compiled: Pipeline, data: dict[str, Any]) -> None:
        self.compiled = compiled
        self.data = data
        self.settings = settings = compiled.settings
        roles = settings.roles()
        fields = settings.label_fields()
        keys, self._opaque = compiled.members()
        given = [name for name in dict.fromkeys([*roles, *fields, *keys]) if data.get(name) is not None]
        pictures = [name for name in given if roles.get(name) in PICTURES and name not in fields]
        if not pictures:
            raise TypeError(
                f"image: missing; pass targets by name, as in augment.batch(image=images), not {list(data)}"
            )
        if any(roles[name] in STACKS and STACKS[roles[name]].has_depth for name in pictures):
            given += [name for name in GRID_KEYS if data.get(name) is not None]
        for name in pictures:
            if is_sliceable(stack := data[name]) and stack.shape:
                data[name] = [LazyArray(name, stack, (index,)) for index in range(stack.shape[0])]
        self.count = _length(pictures[0], data[pictures[0]])
        if not self.count:
            raise ValueError(f"{pictures[0]}: the batch is empty")
        for name in given:
            if _length(name, data[name]) != self.count:
                raise ValueError(f"{name}: {len(data[name])} samples, but {pictures[0]} has {self.count}")
            if name in GRID_KEYS and len({entry is None for entry in data[name]}) > 1:
                raise ValueError(f"{name}: it is None for some samples; give it for all of them or for none")
        labels = {name: data[name] for name in given if name not in pictures and (name in roles or name in fields)}
        self._label_devices = devices_of(labels)
        self._columns = {name: data[name] for name in given}
        if self._label_devices:
            self._columns.update(to_host({name: labels[name] for name in self._label_devices}))
        self._shared = {name: value for name, value in data.items() if name not in given}
        self._stacked = {name: data[name] for name in pictures if not isinstance(data[name], list | tuple)}
        self._stacks: dict[str, tuple[Raster, Pixels]] = {}
        """For each target that was given as a stack: the first sample's raster, and all samples' pixels."""
        for name in self._stacked:
            self._borrow(name, roles[name])

    def _borrow(self, name: str, role: str) -> None:
        """Borrow a whole stack at once, since slicing and checking a tensor costs as much as a draw."""
        settings = self.settings
        column = self.data[name]
        as_tensor = settings.runner.wants_tensors
        whole = to_pixels(name, column, as_tensor) if is_tensor(column) else column
        self._columns[name] = items = _indexable(to_tensor(whole) if is_tensor(column) else whole)
        if (role in STACKS and STACKS[role].several) or (type(whole) is np.ndarray and not whole.dtype.isnative):
            return
        if self._opaque and role not in STACKS and settings.starts_opaque:
            return  # its samples need not be pictures yet
        key: Any = name, role, type(column), type(whole), whole.shape[1:], whole.dtype, device_of(whole)
        if not (first := self.compiled.stacks.get(key)):
            first = self.compiled.remember(key, self._borrow_item(name, role, items[0]).emptied())
        if first.flat:
            pixels = whole[..., None]
        elif is_tensor(column):
            pixels = axis_moved(whole, 1, -1)
        else:
            pixels = np.asarray(whole)
        pixels = _indexable(pixels)
        self._stacks[name] = first.with_pixels(first.holding([pixels[0]])), pixels

    def _borrow_item(self, name: str, role: str, item: Pixels) -> Raster:
        ranges = self.settings.value_ranges
        as_tensor = self.settings.runner.wants_tensors
        with _Blame():
            if role in STACKS:
                return Stack(name, item, role, ranges[1], (1, 1), as_tensor)
            return Raster(name, item, role == "mask", ranges[0], as_tensor)

    def _member(self, index: int) -> Member:
        data = self._shared.copy()
        ready = {}
        for name, column in self._columns.items():
            data[name] = column[index]
        for name, (first, pixels) in self._stacks.items():
            ready[name] = first.with_pixels(first.holding([pixels[index]]))
        return Member(self.settings, data, ready)

    def run(
        self, seeds_for: Callable[[int], Sequence[int]], output_options: OutputOptions, wanted_threads: int | None
    ) -> dict[str, Any]:
        """Transform all samples, and return the call's keys with their results.

        `seeds_for(count)` gives a seed for each sample. Without `wanted_threads` it uses all usable cores, unless a
        device does the work. The samples that `Stacked` can draw for natively go together, and each of the others
        becomes a `Member`.
        """
        members: dict[int, Member] = {}
        seeds = seeds_for(self.count)
        # A user's own code may keep state, and nothing may be written to `out` before every draw has succeeded.
        must_draw_first = self._opaque or output_options.out is not None
        bound = self.compiled.warm(self.count)
        stacked = self._stacked_draws(bound, seeds) if bound and not must_draw_first else None
        with _Blame() as blame:
            first = stacked.outline if stacked else members.setdefault(0, self._member(0))
            on_device = any(raster.device is not None for raster in first.rasters)
            first.check_backend()
            threads = wanted_threads or (1 if on_device and stacked else usable_cores())
            if stacked and on_device:
                self.compiled.declare(first.rasters)
            draws_first = on_device or must_draw_first
            if draws_first:
                for index in blame.each(self._left(stacked)):
                    members[index] = members.get(index) or self._member(index)
            present = list(members.values())
            for index in blame.each(members):
                member = members[index]
                member.siblings = present if on_device else ()
                member.draw(self.compiled, seeds[index], seeds[0])
                member.siblings = ()
        results = Results([first, *present] if stacked else present, self.count, output_options, self._given_stacks())
        if stacked and not on_device:
            moves = Moves(self.settings)
            stacked.queue(results, moves)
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
            """Draw for these of the samples that are left, unless they have drawn, and write their results."""
            moves = Moves(self.settings)
            if stacked and on_device:
                stacked.queue(results, moves)
            indices = self._left(stacked) if on_device else left[part.start : part.stop]
            with _Blame() as blame:
                samples = [members.get(index) or draw(index) for index in blame.each(indices)]
                for index, member in zip(blame.each(indices), samples):
                    is_file = member.rasters[0].file is not None
                    results.place(index, member, moves)
                    if is_file and threads == 1 and output_options.out is None:
                        # Run now, while the decoded pixels are in cache, so that a batch never holds them all.
                        moves.run()
                        moves = Moves(self.settings)
                        for raster in member.rasters:
                            raster.pixels = raster.file = None
            moves.run(threads)

        def decode(part: range) -> None:
            with _Blame() as blame:
                for index in blame.each(part):
                    for raster, frame in zip(members[index].rasters, members[index].frames):
                        if raster.file:
                            remaining(raster, frame)

        if draws_first:
            if threads > 1 and first.rasters[0].file and not first.frame.mixes:
                spread(decode, self.count, threads)
            work(range(self.count), threads)
        elif threads == 1:
            for start in range(0, len(left), _AT_ONCE):
                work(range(start, start + _AT_ONCE))
        else:
            spread(work, len(left), threads)
        with _Blame() as blame:
            for index in blame.each(stacked.move_labels() if stacked else ()):
                draw(index)
        data = self._gathered(drawn, stacked, results.handed_back())
        if has_volume:
            everyone = [members.get(index, first) for index in range(self.count)]
            frames = [member.volume_frame for member in everyone]
            inputs = [drawn.get(index, {}) for index in range(self.count)]
            data.update(batch_volume_outputs(self.settings, everyone[0].rasters, frames, inputs, data))
        if self._label_devices:
            data.update(sent_back(data, self._label_devices))
        return data

    def _stacked_draws(self, bound: "Bound", seeds: Sequence[int]) -> "Stacked | None":
        """Draw natively for as many samples as possible. Return None if that is none of them."""
        columns = self._columns
        names = bound.names_in(columns)
        if not names or (names[0] not in self._stacks and is_unread(columns[names[0]][0])):
            return None
        stacked = imported(".stacked", __package__).Stacked(bound, names, seeds, columns, self._stacks)
        return stacked if stacked.draw() else None

    def _left(self, stacked: "Stacked | None") -> Sequence[int]:
        """Return the indices of the samples that must draw in Python."""
        if not stacked:
            return range(self.count)
        return sorted({*range(self.count)} - {*stacked.samples}) if len(stacked.samples) < self.count else ()

    def _given_stacks(self) -> dict[str, tuple[Any, bool]]:
        """Return, for each target that was given as a stack, that stack and whether it is bfloat16."""
        return {name: (column, is_bfloat16(column)) for name, column in self._stacked.items()}

    def _gathered(
        self, drawn: Mapping[int, dict[str, Any]], stacked: "Stacked | None", pictures: dict[str, Any]
    ) -> dict[str, Any]:
        """Put the results of all samples into the call's `data`, and return it.

        `drawn` has the data of the samples that drew in Python. Labels become lists with an entry for each sample, and
        so does any key that a transform added or replaced.
        """
        data = self.data
        names = dict.fromkeys(self._columns)
        for sample in drawn.values():
            if self._opaque or len(sample) > len(data):
                names.update(
                    {name: None for name, value in sample.items() if self._shared.get(name, _ABSENT) is not value}
                )
        for name in names:
            if name in pictures:
                data[name] = pictures[name]
                continue
            given = self._columns.get(name, [None] * self.count)
            changed = stacked.labels.get(name, {}) if stacked else {}
            changed.update({index: sample.get(name) for index, sample in drawn.items()})
            data[name] = [changed[index] if index in changed else given[index] for index in range(self.count)]
        for name, role in self.settings.roles().items() if self.settings.additional_targets else ():
            if role == "intrinsics" and name in self._columns:
                data[name] = _stacked_if_alike(data[name])
        return data


def _stacked_if_alike(column: list[Given]) -> Given:
    """Return arrays or tensors of one shape as a stack, and any other column as it is."""
    if len({(type(entry), getattr(entry, "shape", None)) for entry in column}) > 1 or not hasattr(column[0], "shape"):
        return column
    return (sys.modules["torch"] if is_tensor(column[0]) else np).stack(column)


def _indexable(stack: Pixels) -> Pixels:
    """Return the stack, or a list of its samples if it needs a gradient.

    Indexing such a stack would make the backward pass fill a whole stack for each sample.
    """
    return list(stack) if getattr(stack, "requires_grad", False) else stack


def _length(name: str, column: Given) -> int:
    if isinstance(column, list | tuple):
        return len(column)
    if (isinstance(column, np.ndarray) or is_tensor(column)) and column.ndim:
        return column.shape[0]
    raise TypeError(f"{name}: expected a list, an array or a tensor of samples, not {type(column).__name__}")
