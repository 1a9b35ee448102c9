"""Batches from a dataset, made ahead of time on threads."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import count, islice
from typing import Any

from ...arguments import flag, integer, one_of, optional, parsed
from ...backends import usable_cores
from ...backends.threads import MOST_THREADS
from ..cache.folder import Cache, cache_of
from ..dataset import Dataset
from ..disk import PathLike
from .feeding import Feeder, Views
from .items import Fields, ItemReader
from .making import LEFT_OUT, Maker
from .orders import Pick, Steps, order_for
from .progress import Position, Progress
from .samplers import EpochLink, SamplerView

STATE_VERSION = 1
_MOST_PATCHES = 10_000


class Loader:
    """Makes batches from a dataset, ahead of time and on threads. Each pass over it is an epoch.

    A batch is a dict, as `Compose.batch` returns it, with the items' indices in the dataset as "index". If the items
    are tuples, so are the batches.

    Args:
        dataset: One of warpfold's datasets, or any sequence or iterable of dicts of targets or of tuples. An image may
            be a path or encoded bytes, and a volume the path of a NIfTI file.
        pipeline: The augmentation, which may be one that `fuse` returned, or a list with one for each view. Each target
            is then a list of the views' results. `loader.pipeline`, or its arguments, may be assigned later, which
            counts for the batches that have not been begun.
        batch_size: The number of items in a batch, on each rank. It is needed unless there is a `batch_sampler`.
        shuffle: Whether each epoch takes the items in a new random order. By default it does, unless a sampler or an
            iterable decides the order.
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
            initialised. A sampler or an iterable must divide its items itself, and the rank then sets the draws apart.
        world_size: The number of processes that share each epoch. Give it together with `rank`, or give neither.
        cache: A folder, or a `Cache`, that keeps the decoded pixels for later epochs and runs. It keeps scans as the
            pipeline's deterministic start leaves them.
        sampler: An iterable of this rank's indices for an epoch, as in torch. An index that repeats gets a new draw.
        batch_sampler: An iterable of this rank's batches for an epoch, each a list of indices, as in torch.
        collate_fn: A function that makes the batch out of a list of the transformed items, as in torch.
        fields: What the parts of an item are: a name for each entry of a tuple, a dict from targets to the item's own
            keys, or a function from the item to a dict of targets. By default a pair is an "image" and its "label".
        pad: True pads a batch's pictures with zeros to one size, and a number also makes its sides multiples of that.
            The batch then has "valid", with a bool for each pixel that is False in the padding.
        group_by_aspect: Whether a batch takes images of about the same aspect ratio, which then need less padding.
        patches: How many samples each item gives, each with a draw of its own. The item is read once, and its samples
            follow each other in the batch, which so has `batch_size * patches` of them.
    """

    def __init__(
        self,
        dataset: Any,
        pipeline: Views,
        batch_size: int | None = None,
        *,
        shuffle: bool | None = None,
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
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        fields: Fields = None,
        pad: bool | int = False,
        group_by_aspect: bool = False,
        patches: int = 1,
    ) -> None:
        if (rank is None) != (world_size is None):
            raise ValueError("Loader: give both rank and world_size, or neither")
        if (batch_size is None) == (batch_sampler is None):
            raise TypeError("Loader: give either a batch_size or a batch_sampler")
        if collate_fn is not None and not callable(collate_fn):
            raise TypeError(f"Loader: collate_fn: expected a function of a list of samples, not {collate_fn!r}")
        world_size = parsed("Loader: world_size", integer(1), 1 if world_size is None else world_size)
        self._steps = Steps(
            size=parsed("Loader: batch_size", optional(integer(1)), batch_size) or 1,
            seed=parsed("Loader: seed", integer(), seed),
            drop_last=parsed("Loader: drop_last", flag, drop_last),
            rank=parsed("Loader: rank", integer(0, world_size - 1), 0 if rank is None else rank),
            world_size=world_size,
            follows_group=rank is None,
        )
        self._dataset = dataset
        self.pipeline = pipeline
        self.batch_sampler = batch_sampler
        self._feeder_for = partial(
            Feeder,
            reduced=parsed("Loader: reduced", optional(flag), reduced),
            forgiving=parsed("Loader: errors", one_of("raise", "skip"), errors) == "skip",
            cache=cache_of(cache, dataset.searched if isinstance(dataset, Dataset) else ()),
            reader=ItemReader(fields),
        )
        self._feeder = self._feeder_for(dataset, pipeline)
        shuffle = parsed("Loader: shuffle", optional(flag), shuffle)
        groups = parsed("Loader: group_by_aspect", flag, group_by_aspect)
        self._order = order_for(self._steps, dataset, shuffle, sampler, batch_sampler, groups)
        self._link = EpochLink(self._order.source)
        multiple = int(pad) if isinstance(pad, bool) else parsed("Loader: pad", integer(1), pad)
        patches = parsed("Loader: patches", integer(1, _MOST_PATCHES), patches)
        self._maker = Maker(dtype, channels_last, multiple, collate_fn, device, patches)
        self._threads = parsed("Loader: threads", optional(integer(1, MOST_THREADS)), threads)
        self._prefetch = parsed("Loader: prefetch", integer(1, 1000), prefetch)
        self._sampler = sampler
        self._progress = Progress()
        self._executors: dict[tuple[int, int], ThreadPoolExecutor] = {}
        """The thread pools, by process, since a fork copies no threads, and by how many batches they make at once."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_executors": {}}

    def __len__(self) -> int:
        self._steps.join_group()
        return self._order.count()

    @property
    def dataset(self) -> Any:
        """The dataset that was given."""
        return self._dataset

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of the next pass, which is otherwise the one after the last.

        If `load_state_dict` has set a step within that epoch, the step is kept.
        """
        self._progress.set_epoch(parsed("Loader: epoch", integer(0), epoch))
        self._link.tell(epoch)

    @property
    def sampler(self) -> SamplerView:
        """The sampler, with the loader's `set_epoch`, since Lightning and loops for torch's DataLoader call that."""
        return SamplerView(self._sampler, self.set_epoch)

    def _settings(self) -> dict[str, Any]:
        """Return the settings that decide which items each step gets."""
        steps = self._steps
        steps.join_group()
        settings = {"batch_size": steps.size, "world_size": steps.world_size, "drop_last": steps.drop_last}
        return {**self._order.settings(), **settings, "seed": steps.seed}

    def state_dict(self) -> dict[str, Any]:
        """Return how far training has come, and the settings, as plain values that are the same on every rank."""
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
        for name, value in {"order": None, **self._settings()}.items():
            if state.get(name) != value and (step or name == "seed"):
                raise ValueError(f"Loader: the state has {name}={state.get(name)!r}, but this loader has {value!r}")
        self._progress.go_to(Position(epoch, step))
        self._link.tell(epoch)

    def __iter__(self) -> Iterator[Any]:
        if (epoch := self._link.set_by_user()) is not None:
            self.set_epoch(epoch)
        self._progress.undo_peek()
        return self._progress.follow(self._batches_from, LEFT_OUT)

    def _batches_from(self, start: Position) -> Iterator[tuple[Any, Position]]:
        """Yield the rest of an epoch, as pairs of a batch or LEFT_OUT and the position after it."""
        self._steps.join_group()
        self._link.tell(start.epoch)
        stream = self._stream()
        coming = self._order.picks(start, self._current_feeder())
        pending = deque[list[Pick]]()
        ahead_by_process: dict[int, deque[_Job]] = {}  # a forked child can't wait for its parent's
        try:
            for step in count(start.step):
                ahead = ahead_by_process.setdefault(os.getpid(), deque())
                while len(ahead) <= self._prefetch:
                    if len(ahead) == len(pending):
                        pending.extend(islice(coming, 1))
                    if len(ahead) == len(pending):
                        break
                    ahead.append(self._submit(pending[len(ahead)], Position(start.epoch, step + len(ahead)), stream))
                if not pending:
                    return
                pending.popleft()
                after = Position(start.epoch, step + 1) if pending else Position(start.epoch + 1, 0)
                job = ahead.popleft()
                yield job.result() if isinstance(job, Future) else job(), after
        finally:
            for job in ahead_by_process.get(os.getpid(), ()):
                if isinstance(job, Future):
                    job.cancel()

    def _current_feeder(self) -> Feeder:
        if not self._feeder.is_current(self._dataset, self.pipeline):
            self._feeder = self._feeder_for(self._dataset, self.pipeline)
        return self._feeder

    def _submit(self, picks: list[Pick], position: Position, stream: Any) -> "_Job":
        """Start on a batch, with the pipeline as it is now."""
        feeder = self._current_feeder()
        threads = self._threads or usable_cores()
        # Two batches share the threads, so that one fills the other's pauses. A user's own code may keep state.
        is_opaque = self._maker.is_opaque or any(leaf._opaque for leaf in feeder.transforms())
        at_once = 1 if is_opaque else min(threads, 2)
        share = (threads + position.step % at_once) // at_once
        in_step = self._steps.world_size > 1
        make = partial(self._maker.batch, feeder, picks, position.epoch, share, in_step, stream is not None)
        if feeder.runs_natively:
            return make  # on another thread, it would seed the generators while the caller draws from them
        if (key := (os.getpid(), at_once)) not in self._executors:
            self._executors[key] = ThreadPoolExecutor(at_once, "warpfold-loader")
        return self._executors[key].submit(_on_stream, stream, make)

    def _stream(self) -> Any:
        """Return the caller's CUDA stream, on which the transfer must run for the caller's kernels to wait for it.

        Without a device there is a stream only if the caller uses CUDA already. Starting CUDA would break its later
        forks.
        """
        if (device := self._maker.device) is None:
            cuda = sys.modules.get("torch.cuda")
            return cuda.current_stream() if cuda and cuda.is_initialized() else None
        import torch

        return torch.cuda.current_stream(device) if torch.device(device).type == "cuda" else None


_Job = Future[Any] | Callable[[], Any]
"""A batch that a thread is making, or the function that makes it on the caller's thread."""


def _on_stream(stream: Any, make: Callable[[], Any]) -> Any:
    """Make a batch on a pool's thread, with the caller's CUDA stream if it has one."""
    if stream is not None:
        # Both are settings of this thread, which would otherwise make every rank start CUDA on the first GPU.
        sys.modules["torch"].cuda.set_device(stream.device)
        sys.modules["torch"].cuda.set_stream(stream)
    return make()
