"""Making one batch: from the items that were picked to what the training loop gets."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...backends import spread
from ...targets.arrays.tensors import is_tensor
from ...targets.arrays.transfers import to_device
from ...targets.io.files import ImageFileError
from ..collations import collate_detr, collate_ultralytics
from ..dataset import Item
from .collating import Samples, collated, columns_of, keys_taken_by
from .feeding import Feeder
from .orders import Pick
from .padding import padded

LEFT_OUT: Any = object()
"""Stands for a batch whose items were all skipped."""


@dataclass
class Maker:
    """Makes batches. The fields are the Loader's arguments, but `pad` is the multiple, or 0."""

    dtype: Any
    channels_last: bool
    pad: int
    collate_fn: Callable[[list[Any]], Any] | None
    device: Any
    patches: int = 1

    @property
    def is_opaque(self) -> bool:
        """Whether a function of the user's collates, which may keep state."""
        return self.collate_fn not in (None, collate_detr, collate_ultralytics)

    def batch(self, feeder: Feeder, picks: list[Pick], epoch: int, threads: int, in_step: bool, pins: bool) -> Any:
        """Return a batch on its device, or LEFT_OUT.

        `in_step` says that other ranks expect a batch. With `pins`, the tensors of one that stays here are pinned.
        """
        try:
            columns, views = self._transformed(feeder, picks, epoch, threads)
        except ValueError as error:
            faults = [_fault_of(feeder, pick) for pick in picks]
            if not any(faults):
                raise
            if not feeder.forgiving:
                raise next(filter(None, faults)) from error
            for fault in filter(None, faults):
                warnings.warn(f"skipped {fault}", stacklevel=1)
            kept = [pick for pick, fault in zip(picks, faults) if not fault]
            if not kept and not in_step:
                return LEFT_OUT
            picks = kept or _substitute(feeder, picks[-1]) or picks
            columns, views = self._transformed(feeder, picks, epoch, threads)
        columns = {"index": self._indices(picks), **columns}
        if self.collate_fn:
            batch = self.collate_fn(self._samples(feeder, columns, views))
            return batch if self.device is None else to_device(batch, self.device)
        batch = {name: collated(column) for name, column in columns.items()}
        for name in {name for view in views for name in view}:
            batch[name] = [view.get(name) for view in views] if feeder.several else views[0][name]
        batch = {"index": batch.pop("index"), **dict(sorted(batch.items()))}
        return self._shaped(feeder, self._moved(batch, pins))

    def _indices(self, picks: list[Pick]) -> list[int]:
        """Return the index of each sample's item."""
        return [pick.number for pick in picks for _ in range(self.patches)]

    def _transformed(
        self, feeder: Feeder, picks: list[Pick], epoch: int, threads: int
    ) -> tuple[dict[str, list[Any]], list[dict[str, Any]]]:
        """Return the columns that no pipeline takes, and each pipeline's results."""
        loads: list[list[Item]] = [[]] * len(picks)
        patch_keys = [[pick.key, *((pick.key, patch) for patch in range(1, self.patches))] for pick in picks]

        def read(part: range) -> None:
            for row in part:
                source, index = _located(feeder, picks[row])
                loads[row] = source.opened(index, patch_keys[row])

        spread(read, len(picks), threads)
        columns = columns_of([item for load in loads for item in load], self._indices(picks), feeder)
        if self.pad and "valid" in columns:
            raise ValueError('pad: the items have a key "valid" already; rename it with `fields`')
        taken = keys_taken_by(feeder.pipelines)
        targets: dict[str, Any] = {name: column for name, column in columns.items() if name in taken}
        views = []
        for view, pipeline in enumerate(feeder.pipelines):
            keys = [(*key, view) for item_keys in patch_keys for key in item_keys]
            results = pipeline.batch(
                **targets, epoch=epoch, keys=keys, threads=threads, dtype=self.dtype, channels_last=self.channels_last
            )
            results = {name: value for name, value in results.items() if name != "epoch" and name not in feeder.wanted}
            views.append(padded(results, pipeline, self.pad, self.channels_last) if self.pad else results)
        return {name: column for name, column in columns.items() if name not in taken}, views

    def _samples(self, feeder: Feeder, columns: dict[str, list[Any]], views: list[dict[str, Any]]) -> Samples:
        """Return the batch as a list of its samples, whose pictures are views of the stacks."""
        samples = [dict(zip(columns, values)) for values in zip(*columns.values())]
        for name in dict.fromkeys(name for view in views for name in view):
            absent = [None] * len(samples)
            entries = zip(*(absent if view.get(name) is None else view[name] for view in views))
            for sample, entry in zip(samples, entries):
                sample[name] = list(entry) if feeder.several else entry[0]
        return Samples([self._shaped(feeder, sample) for sample in samples], feeder.pipelines[0], views[0].get("image"))

    def _shaped(self, feeder: Feeder, values: dict[str, Any]) -> Any:
        """Return a batch or a sample as a tuple, if the dataset's items are tuples."""
        if not (names := feeder.reader.tuple_names):
            return values
        return tuple(values[name] for name in ([*names, "valid"] if self.pad else names))

    def _moved(self, batch: dict[str, Any], pins: bool) -> dict[str, Any]:
        """Return the batch on the device. Without one, its arrays become tensors if its pictures are tensors."""
        if self.device is not None:
            return to_device(batch, self.device)
        pictures = [first for value in batch.values() for first in (value[:1] if isinstance(value, list) else [value])]
        if not any(map(is_tensor, pictures)):
            return batch
        batch = to_device(batch, "cpu")
        return {name: value.pin_memory() if pins and is_tensor(value) else value for name, value in batch.items()}


def _located(feeder: Feeder, pick: Pick) -> tuple[Feeder, int]:
    """Return the feeder that reads a pick's item, and the item's index there."""
    return (feeder, pick.number) if pick.recent is None else (feeder.over(pick.recent), len(pick.recent) - 1)


def _fault_of(feeder: Feeder, pick: Pick) -> ImageFileError | None:
    """Return why an item's files can't be read, if so. Bytes have no name, so they get the item's."""
    source, index = _located(feeder, pick)
    if not (fault := source.fault_of(index)) or not str(fault).startswith("<"):
        return fault
    name = source.reader.read(source.dataset, index).get("__key__") or f"item {pick.number}"
    return ImageFileError(f"{name}: {fault}")


def _substitute(feeder: Feeder, pick: Pick) -> list[Pick]:
    """Return one readable item to stand in for a batch, if there is any."""
    if pick.recent is None:
        others = (Pick(index, (*pick.key[:2], index)) for index in range(len(feeder.dataset)))
    else:
        others = (Pick(pick.number - back, pick.key, pick.recent[:-back]) for back in range(1, len(pick.recent)))
    return next(([other] for other in others if not _fault_of(feeder, other)), [])
