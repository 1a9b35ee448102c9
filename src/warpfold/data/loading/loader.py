"""Batches from a dataset, made ahead of time on threads."""

import os
import sys
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...arguments import flag, integer, one_of, optional, parsed
from ...backends import spread, usable_cores
from ...backends.threads import MOST_THREADS
from ...targets.arrays.tensors import is_tensor
from ...targets.arrays.transfers import to_device
from ..cache.folder import Cache, cache_of
from ..dataset import Dataset, Item
from ..disk import PathLike
from .collating import collated, columns_of, keys_taken_by
from .feeding import Feeder, Views, with_decoded_image
from .progress import Position, Progress
from .sharding import batch_indices, epoch_order, step_count

STATE_VERSION = 1
Batch = dict[str, Any]


class Loader:
    """Makes batches from a dataset, ahead of time and on threads. Each pass over it is an epoch.

    A batch is a dict, as `Compose.batch` returns it, with the items' indices in the dataset as "index".

    Args:
        dataset: One of warpfold's datasets, or any sequence of dicts of targets. An image may be a path or encoded
            bytes.
        pipeline: The augmentation, or a list with one for each view. Each target is then a list of the views' results.
            `loader.pipeline`, or its arguments, may be assigned later, which counts for the batches that have not been
            begun.
        batch_size: The number of items in a batch, on each rank.
        shuffle: Whether each epoch takes the items in a new random order.
        seed: With the epoch and an item's index, it fixes the order and the draws.
        drop_last: Whether to leave out an epoch's last step if it can't fill the batch of every rank.
        threads: How many threads do the work. By default one for each usable core. No result depends on it.
        prefetch: How many batches may be made ahead.
        device: The torch device that the batches go to, each in one transfer. By default they are not moved.
        errors: "raise" stops at an item whose image or mask is unreadable. "skip" leaves it out, with a warning.
        reduced: Whether JPEGs may be decoded at a reduced size, as for `ImageFile`. By default an item's own ImageFile
            keeps its setting.
        dtype: The type of the batch's images, as for `Compose.batch`.
        channels_last: Whether tensors get torch's channels-last memory format, as for `Compose.batch`.
        rank: This process's number in distributed training. By default that of `torch.distributed`, once it is
            initialised.
        world_size: The number of processes that share each epoch. Give it together with `rank`, or give neither.
        cache: A folder, or a `Cache`, that keeps the decoded pixels for later epochs and runs.
    """

    batch_sampler = None
    """Lightning reads this of any loader that has a `sampler`."""

    def __init__(
        self,
        dataset: Any,
        pipeline: Views,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
        threads: int | None = None,
        prefetch: int = 2,
        device: Any = None,
        errors: str = "raise",
        reduced: bool | None = None,
        dtype: Any = None,
        channels_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        cache: Cache | PathLike | None = None,
    ) -> None:
        if (rank is None) != (world_size is None):
            raise ValueError("Loader: give both rank and world_size, or neither")
        self._follows_group = rank is None
        self._world_size = parsed("Loader: world_size", integer(1), 1 if world_size is None else world_size)
        self._rank = parsed("Loader: rank", integer(0, self._world_size - 1), 0 if rank is None else rank)
        self._skips = parsed("Loader: errors", one_of("raise", "skip"), errors) == "skip"
        self._dataset = dataset
        self.pipeline = pipeline
        self._reduced = parsed("Loader: reduced", optional(flag), reduced)
        self._cache = cache_of(cache, dataset.searched if isinstance(dataset, Dataset) else ())
        self._feeder = Feeder(dataset, pipeline, self._reduced, self._skips, self._cache)
        self._size = parsed("Loader: batch_size", integer(1), batch_size)
        self._seed = parsed("Loader: seed", integer(), seed)
        self._shuffle = parsed("Loader: shuffle", flag, shuffle)
        self._drop_last = parsed("Loader: drop_last", flag, drop_last)
        self._threads = parsed("Loader: threads", optional(integer(1, MOST_THREADS)), threads)
        self._prefetch = parsed("Loader: prefetch", integer(1, 1000), prefetch)
        self._device = device
        self._options = {"dtype": dtype, "channels_last": channels_last}
        self._progress = Progress()
        self._executors: dict[tuple[int, int], ThreadPoolExecutor] = {}
        """The thread pools, by process, since a fork copies no threads, and by how many batches they make at once."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_executors": {}}

    def __len__(self) -> int:
        self._join_group()
        return step_count(len(self._dataset), self._size, self._world_size, self._drop_last)

    def _join_group(self) -> None:
        """Take the rank and the world size from torch's process group, if there is one now and none were given.

        A trainer may initialise the group after the loader was made, and destroy it before saving.
        """
        group = sys.modules.get("torch.distributed")
        if self._follows_group and group and group.is_available() and group.is_initialized():
            self._rank = group.get_rank()
            self._world_size = group.get_world_size()

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of the next pass, which is otherwise the one after the last.

        If `load_state_dict` has set a step within that epoch, the step is kept.
        """
        self._progress.set_epoch(parsed("Loader: epoch", integer(0), epoch))

    @property
    def sampler(self) -> SimpleNamespace:
        """An object with only `set_epoch`, since Lightning and loops for torch's DataLoader call that of `sampler`."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def _settings(self) -> dict[str, Any]:
        """Return the settings that decide which items each step gets."""
        self._join_group()
        sizes = {"items": len(self._dataset), "batch_size": self._size, "world_size": self._world_size}
        return {**sizes, "seed": self._seed, "shuffle": self._shuffle, "drop_last": self._drop_last}

    def state_dict(self) -> dict[str, Any]:
        """Return how far training has come, and the settings, as plain numbers that are the same on every rank."""
        return {"version": STATE_VERSION, **self._progress.position._asdict(), **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Let the next pass go on from a saved state.

        The seed must be the one that was saved. Within an epoch, so must the other settings.
        """
        if state.get("version") != STATE_VERSION:
            raise ValueError(
                f"Loader: the state has version {state.get('version')!r}; this release reads {STATE_VERSION}"
            )
        epoch, step = (parsed(f"Loader: {name}", integer(0), state.get(name)) for name in ("epoch", "step"))
        for name, value in self._settings().items():
            if state.get(name) != value and (step or name == "seed"):
                raise ValueError(f"Loader: the state has {name}={state.get(name)!r}, but this loader has {value!r}")
        self._progress.go_to(Position(epoch, step))

    def __iter__(self) -> Iterator[Batch]:
        self._progress.undo_peek()
        return self._progress.follow(self._batches_from)

    def _batches_from(self, start: Position) -> Iterator[tuple[Batch | None, Position]]:
        """Yield the rest of an epoch, as pairs of a batch and the position after it.

        The batch is None if all its items were skipped.
        """
        epoch = start.epoch
        steps = len(self)
        stream = self._stream()
        order = epoch_order(len(self._dataset), self._seed, epoch, self._shuffle)
        ahead_by_process: dict[int, deque[Future[Batch | None]]] = {}  # a forked child can't wait for its parent's
        try:
            for step in range(start.step, steps):
                ahead = ahead_by_process.setdefault(os.getpid(), deque())
                for later in range(step + len(ahead), min(step + self._prefetch + 1, steps)):
                    indices = batch_indices(order, later, steps, self._size, self._rank, self._world_size)
                    ahead.append(self._submit(indices, Position(epoch, later), stream))
                after = Position(epoch, step + 1) if step + 1 < steps else Position(epoch + 1, 0)
                yield ahead.popleft().result(), after
        finally:
            for future in ahead_by_process.get(os.getpid(), ()):
                future.cancel()

    def _submit(self, indices: list[int], position: Position, stream: Any) -> Future[Batch | None]:
        """Start on a batch, with the pipeline as it is now."""
        if not self._feeder.is_current(self._dataset, self.pipeline):
            self._feeder = Feeder(self._dataset, self.pipeline, self._reduced, self._skips, self._cache)
        threads = self._threads or usable_cores()
        # Two batches share the threads, so that one fills the other's pauses. A user's own transform may keep state.
        at_once = 1 if any(leaf._opaque for leaf in self._feeder.transforms()) else min(threads, 2)
        share = (threads + position.step % at_once) // at_once
        if (key := (os.getpid(), at_once)) not in self._executors:
            self._executors[key] = ThreadPoolExecutor(at_once, "warpfold-loader")
        return self._executors[key].submit(
            self._make_batch_on_device, self._feeder, indices, position.epoch, stream, share
        )

    def _stream(self) -> Any:
        """Return the caller's CUDA stream, on which the transfer must run for the caller's kernels to wait for it.

        Without a device there is a stream only if the caller uses CUDA already. Starting CUDA would break its later
        forks.
        """
        if self._device is None:
            cuda = sys.modules.get("torch.cuda")
            return cuda.current_stream() if cuda and cuda.is_initialized() else None
        import torch

        return torch.cuda.current_stream(self._device) if torch.device(self._device).type == "cuda" else None

    def _make_batch_on_device(
        self, feeder: Feeder, indices: list[int], epoch: int, stream: Any, threads: int
    ) -> Batch | None:
        """Make a batch on a pool's thread, and move it to the device. Return None if all its items were skipped.

        Without a device, a batch that holds tensors is pinned if the caller uses CUDA.
        """
        if stream is not None:
            # Both are settings of this thread, which would otherwise make every rank start CUDA on the first GPU.
            sys.modules["torch"].cuda.set_device(stream.device)
            sys.modules["torch"].cuda.set_stream(stream)
        try:
            batch = self._make_batch(feeder, indices, epoch, threads)
        except ValueError:
            if not self._skips or (readable := self._readable(feeder, indices)) == indices:
                raise
            if not readable:
                return None
            batch = self._make_batch(feeder, readable, epoch, threads)
        if self._device is not None:
            return to_device(batch, self._device)
        pictures = [first for value in batch.values() for first in (value[:1] if isinstance(value, list) else [value])]
        if not any(map(is_tensor, pictures)):
            return batch
        batch = to_device(batch, "cpu")
        if stream is None:
            return batch
        return {name: value.pin_memory() if is_tensor(value) else value for name, value in batch.items()}

    def _readable(self, feeder: Feeder, indices: list[int]) -> list[int]:
        """Return the indices of the items that can be read, with a warning for each other one."""
        faults = list(map(feeder.fault_of, indices))
        for fault in filter(None, faults):
            warnings.warn(f"skipped {fault}", stacklevel=1)
        kept = [index for index, fault in zip(indices, faults) if not fault]
        if kept or self._world_size == 1:
            return kept
        # The other ranks expect a step, so another item stands in. If none can, the batch's own error is raised.
        return next(([index] for index in range(len(feeder.dataset)) if not feeder.fault_of(index)), indices)

    def _make_batch(self, feeder: Feeder, indices: list[int], epoch: int, threads: int) -> Batch:
        keys = [(self._seed, epoch, index) for index in indices]
        items: list[Item] = [{}] * len(indices)

        def read(part: range) -> None:
            for row in part:
                item = feeder.opened(indices[row], keys[row], feeder.wanted)
                items[row] = with_decoded_image(item) if len(feeder.pipelines) > 1 else item

        spread(read, len(indices), threads)
        columns = columns_of(items, indices, feeder)
        taken = keys_taken_by(feeder.pipelines)
        targets: dict[str, Any] = {name: column for name, column in columns.items() if name in taken}
        views = [
            pipeline.batch(
                **targets, epoch=epoch, keys=[(*key, view) for key in keys], threads=threads, **self._options
            )
            for view, pipeline in enumerate(feeder.pipelines)
        ]
        batch = {name: collated(column) for name, column in columns.items() if name not in taken}
        for name in {name for view in views for name in view} - {"epoch", *feeder.wanted}:
            batch[name] = [view.get(name) for view in views] if feeder.several else views[0][name]
        return {"index": np.array(indices), **dict(sorted(batch.items()))}
