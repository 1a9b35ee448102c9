"""Batches from a dataset, made ahead of time on threads."""

import sys
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..arguments import flag, integer, one_of, optional, parsed
from ..backends import spread, usable_cores
from ..backends.threads import MOST_THREADS
from ..targets.grids import GRID_KEYS
from ..targets.tensors import is_tensor
from ..targets.transfers import to_device
from ..transforms.containers import keys_read_by, leaves
from .dataset import Item
from .feeding import Feeder, decoded
from .sharing import batch_indices, epoch_order, step_count

STATE_VERSION = 1


def _place_in_group() -> tuple[int, int]:
    group = sys.modules.get("torch.distributed")
    return (
        (group.get_rank(), group.get_world_size())
        if group and group.is_available() and group.is_initialized()
        else (0, 1)
    )


class Loader:
    """Each pass over it is an epoch of dicts, as `Compose.batch` returns them, with the items' places as "index".

    dataset: one of ours, or any sequence of dicts of targets. An image may be a path or encoded bytes.
    pipeline: or a list with one for each view. Each target is then a list of the views' results.
    seed: with the epoch and an item's place, it fixes the order and the draws.
    threads: by default all usable cores. No result depends on it.
    prefetch: how many batches may be made ahead.
    device: where the batches go, each in one transfer.
    errors: "skip" leaves an unreadable file out of its batch, with a warning, where "raise" stops.
    reduced: whether JPEGs may be decoded at a reduced size.
    dtype, channels_last: as for `Compose.batch`.
    rank, world_size: by default those of `torch.distributed`, if it is initialised by now.
    """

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
        reduced: bool = True,
        dtype: Any = None,
        channels_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if (rank is None) != (world_size is None):
            raise ValueError("Loader: give both rank and world_size, or neither")
        place = _place_in_group() if rank is None else (rank, world_size)
        self._world_size = parsed("Loader: world_size", integer(1), place[1])
        self._rank = parsed("Loader: rank", integer(0, self._world_size - 1), place[0])
        self._skips = parsed("Loader: errors", one_of("raise", "skip"), errors) == "skip"
        self._feeder = Feeder(dataset, pipeline, parsed("Loader: reduced", flag, reduced), self._skips)
        self._size, self._seed = (
            parsed("Loader: batch_size", integer(1), batch_size),
            parsed("Loader: seed", integer(), seed),
        )
        self._shuffle, self._drop_last = (
            parsed("Loader: shuffle", flag, shuffle),
            parsed("Loader: drop_last", flag, drop_last),
        )
        self._threads = parsed("Loader: threads", optional(integer(1, MOST_THREADS)), threads) or usable_cores()
        self._prefetch, self._device = parsed("Loader: prefetch", integer(1, 1000), prefetch), device
        self._options = {"dtype": dtype, "channels_last": channels_last}
        self._start = self._position = 0, 0
        """The (epoch, step) of the next pass's first batch, and of the batch after the last one handed over."""

    def __len__(self) -> int:
        return step_count(len(self._feeder.dataset), self._size, self._world_size, self._drop_last)

    def set_epoch(self, epoch: int) -> None:
        """Of the next pass, which is otherwise the one after the last. A loaded place within that epoch is kept."""
        if parsed("Loader: epoch", integer(0), epoch) != self._start[0]:
            self._start = self._position = epoch, 0

    def _settings(self) -> dict[str, Any]:
        sizes = {"items": len(self._feeder.dataset), "batch_size": self._size, "world_size": self._world_size}
        return {**sizes, "seed": self._seed, "shuffle": self._shuffle, "drop_last": self._drop_last}

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers, the same on every rank."""
        return {"version": STATE_VERSION, "epoch": self._position[0], "step": self._position[1], **self._settings()}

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
        self._start = self._position = epoch, step

    def __iter__(self) -> Iterator[dict[str, Any]]:
        (epoch, first), steps, stream = self._start, len(self), self._stream()
        self._position, self._start = self._start, (epoch + 1, 0)
        order = epoch_order(len(self._feeder.dataset), self._seed, epoch, self._shuffle)
        # Two batches share the threads, so that one fills the other's pauses. A user's own transform may keep state.
        opaque = any(leaf._opaque for own in self._feeder.pipelines for leaf in leaves(own))
        at_once = 1 if opaque else min(self._threads, 2)
        pool, ahead = ThreadPoolExecutor(at_once, "warpfold-loader"), deque[Future[dict[str, Any] | None]]()
        try:
            for step in range(first, steps):
                while len(ahead) <= self._prefetch and (later := step + len(ahead)) < steps:
                    indices = batch_indices(order, later, steps, self._size, self._rank, self._world_size)
                    threads = (self._threads + later % at_once) // at_once
                    ahead.append(pool.submit(self._delivered, indices, epoch, stream, threads))
                batch = ahead.popleft().result()
                self._position = (epoch, step + 1) if step + 1 < steps else (epoch + 1, 0)
                if batch is not None:
                    yield batch
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _stream(self) -> Any:
        """The caller's, so that its kernels wait for the transfer."""
        if self._device is None:
            return None
        import torch

        return torch.cuda.current_stream(self._device) if torch.device(self._device).type == "cuda" else None

    def _delivered(self, indices: list[int], epoch: int, stream: Any, threads: int) -> dict[str, Any] | None:
        try:
            batch = self._batch(indices, epoch, threads)
        except ValueError:
            if not self._skips or (readable := self._readable(indices)) == indices:
                raise
            if not readable:
                return None
            batch = self._batch(readable, epoch, threads)
        pictures = [own for value in batch.values() for own in (value[:1] if isinstance(value, list) else [value])]
        if self._device is None and not any(map(is_tensor, pictures)):
            return batch
        torch = sys.modules["torch"]
        with torch.cuda.stream(stream) if stream else nullcontext():
            batch = to_device(batch, "cpu" if self._device is None else self._device)
        if self._device is None and torch.cuda.is_available():
            batch = {name: own.pin_memory() if is_tensor(own) else own for name, own in batch.items()}
        return batch

    def _readable(self, indices: list[int]) -> list[int]:
        faults = list(map(self._feeder.fault_of, indices))
        for fault in filter(None, faults):
            warnings.warn(f"skipped {fault}", stacklevel=1)
        kept = [index for index, fault in zip(indices, faults) if not fault]
        if kept or self._world_size == 1:
            return kept
        # The other ranks expect a step, so another item stands in.
        return [next(index for index in range(len(self._feeder.dataset)) if not self._feeder.fault_of(index))]

    def _batch(self, indices: list[int], epoch: int, threads: int) -> dict[str, Any]:
        feeder, keys = self._feeder, [(self._seed, epoch, index) for index in indices]
        items: list[Item] = [{}] * len(indices)

        def read(part: range) -> None:
            for place in part:
                item = feeder.opened(indices[place], keys[place], feeder.wanted)
                items[place] = decoded(item) if len(feeder.pipelines) > 1 else item

        spread(read, len(indices), threads)
        columns = {name: [item.get(name) for item in items] for item in items[:1] for name in item}
        first = feeder.pipelines[0]
        read_keys = (name for own in feeder.pipelines for name in keys_read_by(own))
        taken = {*first._roles(), *first._label_fields(), *GRID_KEYS, *read_keys}
        targets: dict[str, Any] = {name: column for name, column in columns.items() if name in taken}
        views = [
            own.batch(**targets, epoch=epoch, keys=[(*key, view) for key in keys], threads=threads, **self._options)
            for view, own in enumerate(feeder.pipelines)
        ]
        batch = {name: _collated(column) for name, column in columns.items() if name not in taken}
        for name in views[0].keys() - {"epoch", *feeder.wanted}:
            batch[name] = [view[name] for view in views] if feeder.several else views[0][name]
        return {"index": np.array(indices), **dict(sorted(batch.items()))}


def _collated(column: Sequence[Any]) -> Any:
    return np.array(column) if all(isinstance(own, int | float | np.number) for own in column) else column
