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
from ..dataset import Item
from .collating import collated, columns_of, keys_taken_by
from .feeding import Feeder, decoded
from .progress import Place, Progress
from .sharding import batch_indices, epoch_order, step_count

STATE_VERSION = 1
Batch = dict[str, Any]


class Loader:
    """Each pass over it is an epoch of dicts, as `Compose.batch` returns them, with the items' places as "index".

    dataset: one of ours, or any sequence of dicts of targets. An image may be a path or encoded bytes.
    pipeline: or a list with one for each view. Each target is then a list of the views' results. It, or its
        arguments, may be assigned later, which counts for the batches that have not been begun.
    seed: with the epoch and an item's place, it fixes the order and the draws.
    threads: by default all usable cores. No result depends on it.
    prefetch: how many batches may be made ahead.
    device: where the batches go, each in one transfer.
    errors: "skip" leaves out an item whose image or mask is unreadable, with a warning, where "raise" stops.
    reduced: whether JPEGs may be decoded at a reduced size, as for `ImageFile`.
    dtype, channels_last: as for `Compose.batch`.
    rank, world_size: by default those of `torch.distributed`, once it is initialised.
    """

    batch_sampler = None
    """Lightning reads this of any loader that has a `sampler`."""

    def __init__(
        self,
        dataset: Any,
        pipeline: Any,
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
    ) -> None:
        if (rank is None) != (world_size is None):
            raise ValueError("Loader: give both rank and world_size, or neither")
        self._follows_group = rank is None
        self._world_size = parsed("Loader: world_size", integer(1), 1 if world_size is None else world_size)
        self._rank = parsed("Loader: rank", integer(0, self._world_size - 1), 0 if rank is None else rank)
        self._skips = parsed("Loader: errors", one_of("raise", "skip"), errors) == "skip"
        self._dataset = dataset
        self.pipeline = pipeline
        self._feeder = Feeder(dataset, pipeline, parsed("Loader: reduced", optional(flag), reduced), self._skips)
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
        """By process, since a fork copies no threads, and by how many batches they make at once."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_executors": {}}

    def __len__(self) -> int:
        self._join_group()
        return step_count(len(self._dataset), self._size, self._world_size, self._drop_last)

    def _join_group(self) -> None:
        """A trainer may initialise the process group after the loader was made, and destroy it before saving."""
        group = sys.modules.get("torch.distributed")
        if self._follows_group and group and group.is_available() and group.is_initialized():
            self._rank = group.get_rank()
            self._world_size = group.get_world_size()

    def set_epoch(self, epoch: int) -> None:
        """Of the next pass, which is otherwise the one after the last. A loaded place within that epoch is kept."""
        self._progress.set_epoch(parsed("Loader: epoch", integer(0), epoch))

    @property
    def sampler(self) -> SimpleNamespace:
        """It has only `set_epoch`, since Lightning and loops for torch's DataLoader call `loader.sampler.set_epoch`."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def _settings(self) -> dict[str, Any]:
        self._join_group()
        sizes = {"items": len(self._dataset), "batch_size": self._size, "world_size": self._world_size}
        return {**sizes, "seed": self._seed, "shuffle": self._shuffle, "drop_last": self._drop_last}

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers, the same on every rank."""
        return {"version": STATE_VERSION, **self._progress.position._asdict(), **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass goes on from there. Within an epoch, the settings must be those that were saved."""
        if state.get("version") != STATE_VERSION:
            raise ValueError(
                f"Loader: the state has version {state.get('version')!r}; this release reads {STATE_VERSION}"
            )
        epoch, step = (parsed(f"Loader: {name}", integer(0), state.get(name)) for name in ("epoch", "step"))
        for name, own in self._settings().items():
            if state.get(name) != own and (step or name == "seed"):
                raise ValueError(f"Loader: the state has {name}={state.get(name)!r}, but this loader has {own!r}")
        self._progress.go_to(Place(epoch, step))

    def __iter__(self) -> Iterator[Batch]:
        self._progress.undo_look()
        return self._progress.follow(self._batches_from)

    def _batches_from(self, start: Place) -> Iterator[tuple[Batch | None, Place]]:
        """The rest of an epoch: each batch, or None if all its items were skipped, with the place after it."""
        epoch, steps, stream = start.epoch, len(self), self._stream()
        order = epoch_order(len(self._dataset), self._seed, epoch, self._shuffle)
        ahead_by_process: dict[int, deque[Future[Batch | None]]] = {}  # a forked child can't wait for its parent's
        try:
            for step in range(start.step, steps):
                ahead = ahead_by_process.setdefault(os.getpid(), deque())
                for later in range(step + len(ahead), min(step + self._prefetch + 1, steps)):
                    indices = batch_indices(order, later, steps, self._size, self._rank, self._world_size)
                    ahead.append(self._submit(indices, Place(epoch, later), stream))
                after = Place(epoch, step + 1) if step + 1 < steps else Place(epoch + 1, 0)
                yield ahead.popleft().result(), after
        finally:
            for future in ahead_by_process.get(os.getpid(), ()):
                future.cancel()

    def _submit(self, indices: list[int], place: Place, stream: Any) -> Future[Batch | None]:
        """Start on a batch, with the pipeline as it is now."""
        if not self._feeder.is_current(self._dataset, self.pipeline):
            self._feeder = Feeder(self._dataset, self.pipeline, self._feeder.reduced, self._skips)
        threads = self._threads or usable_cores()
        # Two batches share the threads, so that one fills the other's pauses. A user's own transform may keep state.
        at_once = 1 if any(leaf._opaque for leaf in self._feeder.transforms()) else min(threads, 2)
        share = (threads + place.step % at_once) // at_once
        if (key := (os.getpid(), at_once)) not in self._executors:
            self._executors[key] = ThreadPoolExecutor(at_once, "warpfold-loader")
        return self._executors[key].submit(self._delivered, self._feeder, indices, place.epoch, stream, share)

    def _stream(self) -> Any:
        """The caller's CUDA stream, so that its kernels wait for the transfer.

        Without a device there is one only if the caller uses CUDA already. Starting that would break its later forks.
        """
        if self._device is None:
            cuda = sys.modules.get("torch.cuda")
            return cuda.current_stream() if cuda and cuda.is_initialized() else None
        import torch

        return torch.cuda.current_stream(self._device) if torch.device(self._device).type == "cuda" else None

    def _delivered(self, feeder: Feeder, indices: list[int], epoch: int, stream: Any, threads: int) -> Batch | None:
        if stream is not None:
            # Both are settings of this thread, which would otherwise make every rank start CUDA on the first GPU.
            sys.modules["torch"].cuda.set_device(stream.device)
            sys.modules["torch"].cuda.set_stream(stream)
        try:
            batch = self._batch(feeder, indices, epoch, threads)
        except ValueError:
            if not self._skips or (readable := self._readable(feeder, indices)) == indices:
                raise
            if not readable:
                return None
            batch = self._batch(feeder, readable, epoch, threads)
        if self._device is not None:
            return to_device(batch, self._device)
        pictures = [own for value in batch.values() for own in (value[:1] if isinstance(value, list) else [value])]
        if not any(map(is_tensor, pictures)):
            return batch
        batch = to_device(batch, "cpu")
        if stream is None:
            return batch
        return {name: own.pin_memory() if is_tensor(own) else own for name, own in batch.items()}

    def _readable(self, feeder: Feeder, indices: list[int]) -> list[int]:
        faults = list(map(feeder.fault_of, indices))
        for fault in filter(None, faults):
            warnings.warn(f"skipped {fault}", stacklevel=1)
        kept = [index for index, fault in zip(indices, faults) if not fault]
        if kept or self._world_size == 1:
            return kept
        # The other ranks expect a step, so another item stands in. If none can, the batch's own error is raised.
        return next(([index] for index in range(len(feeder.dataset)) if not feeder.fault_of(index)), indices)

    def _batch(self, feeder: Feeder, indices: list[int], epoch: int, threads: int) -> Batch:
        keys = [(self._seed, epoch, index) for index in indices]
        items: list[Item] = [{}] * len(indices)

        def read(part: range) -> None:
            for place in part:
                item = feeder.opened(indices[place], keys[place], feeder.wanted)
                items[place] = decoded(item) if len(feeder.pipelines) > 1 else item

        spread(read, len(indices), threads)
        columns, taken = columns_of(items, indices, feeder), keys_taken_by(feeder.pipelines)
        targets: dict[str, Any] = {name: column for name, column in columns.items() if name in taken}
        views = [
            own.batch(**targets, epoch=epoch, keys=[(*key, view) for key in keys], threads=threads, **self._options)
            for view, own in enumerate(feeder.pipelines)
        ]
        batch = {name: collated(column) for name, column in columns.items() if name not in taken}
        for name in {name for view in views for name in view} - {"epoch", *feeder.wanted}:
            batch[name] = [view.get(name) for view in views] if feeder.several else views[0][name]
        return {"index": np.array(indices), **dict(sorted(batch.items()))}
