"""Watched draws of a dataset's items, in which each object can be followed from the input to the result."""

import dataclasses
import itertools
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compose import Compose
from ..data import Dataset
from ..data.dataset import Item
from .drawing import Draw, Drawer, Items
from .overlays import in_pixels, overlaid
from .recipes import viewable
from .units import picture_in
from .watching import HISTORY, STOP_AFTER, History, global_generators_keyed, watched

OBJECT_IDS = "object_ids"
"""The label field that numbers the objects. An item that a mosaic takes twice gets other numbers each time."""
_CANT_MOVE = re.compile("can't (carry|move) (polygons|masks|keypoints)")


class DrawKey(NamedTuple):
    """All that picks one draw of a recipe on a dataset."""

    item: int
    key: int
    """The call's key. Its remainder by the number of the recipe's views also picks the view."""


class _Numbered:
    """The items with `OBJECT_IDS`. A visible joint's visibility is its number from 1, which follows it in a mirror."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._ids = itertools.count()

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Item:
        item = self._items[index]
        if (boxes := item.get("bboxes", item.get("obboxes"))) is not None:
            item[OBJECT_IDS] = np.fromiter(self._ids, np.int64, len(boxes))
        if (skeletons := item.get("keypoints")) is not None:
            item["keypoints"] = numbered = skeletons.copy()
            numbered[..., 2] = (skeletons[..., 2] > 0) * np.arange(1, skeletons.shape[1] + 1)
        return item


class Watcher(Drawer):
    """Augments a dataset's items as a Drawer does, without their alpha. Each result holds its `History`."""

    def __init__(
        self, dataset: Dataset, pipelines: list[Compose], mode: str | None, skip_bad: bool, epoch: int = 0
    ) -> None:
        super().__init__(dataset, pipelines, mode, skip_bad, epoch)
        self.recipes = pipelines
        self._source = dataset
        self._skip_bad = skip_bad
        self.pipelines = list(map(watched, self.pipelines, pipelines))
        for pipeline in self.pipelines:
            if boxes := pipeline.bbox_params:
                fields = [*(boxes.label_fields or ()), OBJECT_IDS]
                pipeline.bbox_params = dataclasses.replace(boxes, label_fields=fields)

    def with_recipe(self, recipe: Compose) -> "Watcher":
        """Return a watcher of the same items for another pipeline."""
        return Watcher(self._source, [recipe], self.reading.flag, self._skip_bad, self.epoch)

    def watch(self, index: int, key: int, stop_after: int | None = None) -> Draw:
        """Augment an item, up to so many applied transforms. The key also picks the view."""
        view = key % len(self.pipelines)
        try:
            with global_generators_keyed(self.pipelines[view], key):
                items, result = self._fitting_draw(index, view, key, **{STOP_AFTER: stop_after})
        except (ValueError, TypeError, NotImplementedError) as error:
            path = self.dataset.path(index)
            cause = str(error).removeprefix(f"{path}: ")
            hint = "; --boxes-only leaves them out" if _CANT_MOVE.search(cause) else ""
            raise ValueError(f"{path} (item {index}, key {key}): {cause}{hint}") from error
        colours = np.atleast_3d(picture_in(result))
        colours = colours[..., :3] if items.layout.with_alpha else colours
        return items.in_declared_depth(Draw(colours, None, result, items.main.info))

    def cell(self, draw: Draw) -> NDArray[np.uint8]:
        """Return the draw as a small picture with its labels."""
        labels = in_pixels(draw.targets, self.dataset.bbox_params, draw.targets.get(OBJECT_IDS, ()))
        return overlaid(viewable(draw.colours, draw.white), labels)

    def _call(self, items: Items, index: int, key: object) -> Item:
        return super()._call(_Numbered(items), index, key)  # type: ignore[arg-type]


def history_of(draw: Draw) -> History:
    return draw.targets[HISTORY]
