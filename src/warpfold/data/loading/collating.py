"""From a batch's items, whose keys may differ, to a column for each key."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compose import Compose
from ...targets.arrays.grids import GRID_KEYS
from ...transforms.container_base import keys_read_by
from ..dataset import Item
from .backgrounds import empty_tables
from .feeding import Feeder


def columns_of(items: Sequence[Item], indices: Sequence[int], feeder: Feeder) -> dict[str, list[Any]]:
    """Return a column for each key of any item.

    Where an item lacks the key, a column of objects has a value with no rows, and any other column has None. An image
    or a mask that only some items have is an error, which names one of the items by its index in `indices`.
    """
    names = dict.fromkeys(name for item in items for name in item)
    columns = {name: [item.get(name) for item in items] for name in names}
    gapped = [name for name, column in columns.items() if any(value is None for value in column)]
    empty = empty_tables(items, feeder.pipelines) if gapped else {}
    for name in gapped:
        lacking = [index for index, value in zip(indices, columns[name]) if value is None]
        if name in empty:
            columns[name] = [empty[name] if value is None else value for value in columns[name]]
        elif name in feeder.roles and len(lacking) < len(items):
            raise ValueError(f"dataset: item {lacking[0]} has no {name!r}, but other items of its batch have one")
    return columns


def keys_taken_by(pipelines: Sequence[Compose]) -> set[str]:
    """Return the keys that are passed to the pipelines. An item's other keys are only collated."""
    keys = set(GRID_KEYS)
    for pipeline in pipelines:
        keys.update(pipeline._roles(), pipeline._label_fields(), keys_read_by(pipeline))
    return keys


def collated(column: Sequence[object]) -> np.ndarray | Sequence[object]:
    """Return a column of numbers as an array, and any other column as it is."""
    if all(isinstance(value, int | float | np.number) for value in column):
        return np.array(column)
    return np.array(column) if all(getattr(value, "ndim", None) == 0 for value in column) else column


class Samples(list[Any]):
    """What a Loader gives to `collate_fn`: a list of the transformed items, which also knows their label formats.

    Args:
        items: A dict or a tuple for each sample.
        pipeline: The pipeline that made them.
        images: The batch's images, of which the items have views.
    """

    def __init__(self, items: Sequence[Any], pipeline: Compose, images: Any) -> None:
        super().__init__(items)
        self.bbox_params = pipeline.bbox_params
        self.keypoint_params = pipeline.keypoint_params
        self._images = images
        self._views = [item.get("image") if isinstance(item, dict) else None for item in items]

    def joined(self, images: Sequence[Any]) -> Any:
        """Return the batch's own stack if these are still its images, which spares a copy. Otherwise return them."""
        return self._images if list(map(id, images)) == list(map(id, self._views)) else images
