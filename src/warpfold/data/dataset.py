"""What every kind of dataset does."""

import copy
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from ..arguments import integer, parsed
from ..compose import Compose
from ..steps import Canvas
from ..targets import BboxParams, KeypointParams
from ..targets.io.files import FileInfo, ImageFile, image_info
from ..transforms.base import Transform
from ..transforms.container_base import leaves
from ..transforms.rng import Rng
from .cache.folder import Cache, cache_of
from .columns import Texts
from .disk import PathLike
from .epochs import SharedEpoch
from .partners import add_partners, wanted_by
from .report import REFUSED, DatasetError, Report

Item = dict[str, Any]
"""A sample's targets, by name."""
Augmenter = Callable[..., Any]
"""A pipeline, or any function that takes an item's keys."""
_Self = TypeVar("_Self", bound="Dataset")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in (choices := tuple(choices)):
        raise ValueError(f"{name}: expected one of {', '.join(map(repr, choices))}, not {value!r}")


def writable(item: Item) -> Item:
    """Return the item with a copy of each read-only array, for code that may write to it."""
    locked = [name for name, value in item.items() if isinstance(value, np.ndarray) and not value.flags.writeable]
    return {**item, **{name: item[name].copy() for name in locked}}


class Dataset:
    """The base of the map-style datasets. An item is a dict of targets, to be passed as `pipeline(**item)`.

    Args:
        source: The file or folder that the dataset is read from.
        mode: How images are read: "rgb", "grey", or "stored", which keeps their depth and channels.
        errors: "raise" stops at an entry that is refused. "skip" leaves out its image, with a warning.
    """

    noun = "image"
    """What messages call an item."""
    targets: tuple[str, ...]
    """The keys of an item, besides "image" or "volume"."""
    classes: tuple[str, ...] = ()
    """The name of each label."""
    bbox_params: BboxParams | None = None
    keypoint_params: KeypointParams | None = None
    """How the items' objects are written, and so what a pipeline needs to be told."""
    transform: Augmenter | None = None
    cache: Cache | None = None
    searched: tuple[str, ...] = ()
    """The folders whose every file counts as part of the dataset."""

    def __init__(self, source: PathLike, mode: str, errors: str) -> None:
        check_choice("mode", mode, ("rgb", "grey", "stored"))
        check_choice("errors", errors, ("raise", "skip"))
        # Absolute, since a training script may change its directory.
        self.source = os.path.abspath(source)
        self.mode = mode
        self.report = Report()
        self._paths = Texts()
        self._epoch = SharedEpoch()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _epoch=state.get("_epoch") or SharedEpoch())

    def __setattr__(self, name: str, value: Any) -> None:
        # A pipeline that did not share the dataset's params could read its boxes in another format.
        if name == "transform" and (self.bbox_params or self.keypoint_params):
            self._set_transform(value)
        elif name == "cache":
            super().__setattr__(name, cache_of(value, self.searched))
        else:
            super().__setattr__(name, value)

    def _finish(self, errors: str, transform: Augmenter | None, cache: Cache | PathLike | None = None) -> None:
        """End a subclass's constructor: raise or warn about what was left out, and set the transform and the cache."""
        self.report.settle(errors)
        if not len(self) and not self.report.total(REFUSED):
            raise DatasetError(f"{self.source}: it holds no {self.noun}s")
        self._set_transform(transform)
        self.cache = cache_of(cache, self.searched)

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} {self.noun}s with {', '.join(self.targets) or 'no labels'}>"

    def __getitem__(self, index: SupportsIndex) -> Any:
        item, pipeline = self._prepared(self._position(index))
        if not isinstance(pipeline, Compose):
            return pipeline(**writable(item)) if pipeline else writable(item)
        supplied: Item = {"epoch": self._epoch.read(pipeline, len(self))}
        if wanted := wanted_by(leaves(pipeline)):
            add_partners(supplied, wanted, self._partner, pipeline._stream.next())
        result = pipeline(**{**supplied, **item})
        return {name: value for name, value in result.items() if name in item or name not in supplied}

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch that `transform` is told, which is 0 until then. It reaches a DataLoader's running workers too.

        Args:
            epoch: The number of the epoch that is about to start, counted from 0.
        """
        self._epoch.set(parsed("set_epoch: epoch", integer(0, 2**63 - 1), epoch))

    def _prepared(self, position: int) -> tuple[Item, Augmenter | None]:
        """Return an item, and the transform that it has yet to go through."""
        return self._decoded(position), self.transform

    def _partner(self, rng: Rng) -> Item:
        return self._decoded(rng.integer(0, len(self) - 1))

    def _decoded(self, position: int) -> Item:
        """Return the item before any transform, with its image as an array. Arrays from a cache are read-only."""
        if self._has_plain_items:
            item = self._opened(position)
            image = item["image"]
        else:
            item = self.undecoded(position)
            path = self.path(position)
            image = self.cache._image(path, self.mode)[0] if self.cache else ImageFile(path, self.mode)
        return {**item, "image": image.decode() if isinstance(image, ImageFile) else image}

    @property
    def _has_plain_items(self) -> bool:
        """Whether `_opened` gives the same items as `undecoded`, which a subclass may have overridden."""
        return type(self).undecoded is Dataset.undecoded

    def path(self, index: SupportsIndex) -> str:
        """Return the path of an item's image."""
        return self._paths[self._position(index)]

    def undecoded(self, index: SupportsIndex) -> Item:
        """Return the item before any transform. Its image is a path, or an ImageFile in a mode other than "rgb"."""
        position = self._position(index)
        path = self._paths[position]
        file = None if self.mode == "rgb" else ImageFile(path, self.mode)
        return writable({"image": file or path, **self._labels(position, path, file.info if file else None)})

    def _opened(self, position: int) -> Item:
        """Return the item before any transform, with an ImageFile or the cache's image. Either has the labels' size."""
        path = self._paths[position]
        if self.cache:
            image, info = self.cache._image(path, self.mode)
        else:
            image = ImageFile(path, self.mode)
            info = image.info
        return {"image": image, **self._labels(position, path, info)}

    def _image_size(self, position: int) -> Canvas:
        """Return the (width, height) of an item's image, without decoding it."""
        return image_info(self._paths[position]).size

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        """Return an item's targets other than its image. `info` is the image's header, if that has been read."""
        raise NotImplementedError

    def _position(self, index: SupportsIndex) -> int:
        """Check an index, and return it counted from the start."""
        position = operator.index(index)
        count = len(self)
        if not -count <= position < count:
            raise IndexError(f"no item {position} among {count}")
        return position % count

    def with_transform(self: _Self, transform: Augmenter | None) -> _Self:
        """Return a dataset of the same items with another transform. No file is read again.

        A pipeline becomes `.transform` as a shallow copy that knows this dataset's label fields and its left and right
        joints. It keeps its limits and any formats that it declares, and the items are then given in those formats.
        """
        copied = copy.copy(self)
        copied._epoch = copy.copy(self._epoch)
        copied._set_transform(transform)
        return copied

    def _set_transform(self, transform: Augmenter | None) -> None:
        if isinstance(transform, Transform):
            pipeline = copy.copy(transform) if isinstance(transform, Compose) else Compose([transform])
            pipeline.strict = False  # an item's keys are not typed by hand
            self._share_params(pipeline)
            transform = pipeline
        elif transform is not None and not callable(transform):
            raise TypeError(f"transform: expected a pipeline, or a function of an item's keys, not {transform!r}")
        vars(self)["transform"] = transform

    def _share_params(self, pipeline: Compose) -> None:
        """Give this dataset and the pipeline the same `bbox_params` and `keypoint_params`."""
