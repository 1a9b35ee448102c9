"""What every kind of dataset does."""

import copy
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, SupportsIndex, TypeVar

from ..compose import Compose
from ..targets import BboxParams, KeypointParams
from ..targets.io.files import FileInfo, ImageFile, read_image
from ..transforms.base import Transform
from .columns import Texts
from .disk import PathLike
from .report import REFUSED, DatasetError, Report

Item = dict[str, Any]
Augmenter = Callable[..., Any]
_Self = TypeVar("_Self", bound="Dataset")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    if value not in (choices := tuple(choices)):
        raise ValueError(f"{name}: expected one of {', '.join(map(repr, choices))}, not {value!r}")


class Dataset:
    """A map-style dataset. An item is a dict of targets, to be passed as `pipeline(**item)`."""

    targets: tuple[str, ...]
    """The keys of an item, besides "image"."""
    classes: tuple[str, ...] = ()
    """The name of each label."""
    bbox_params: BboxParams | None = None
    keypoint_params: KeypointParams | None = None
    """How the items' objects are written, and so what a pipeline needs to be told."""
    transform: Augmenter | None = None
    searched: tuple[str, ...] = ()
    """The folders whose every file counts as part of the dataset."""

    def __init__(self, source: PathLike, mode: str, errors: str) -> None:
        check_choice("mode", mode, ("rgb", "grey", "stored"))
        check_choice("errors", errors, ("raise", "skip"))
        # Absolute, since a training script may change its directory.
        self.source, self.mode, self.report = os.path.abspath(source), mode, Report()
        self._paths = Texts()

    def __setattr__(self, name: str, value: Any) -> None:
        # A pipeline that had not agreed with the dataset could read its boxes in another format.
        if name == "transform" and (self.bbox_params or self.keypoint_params):
            self._take(value)
        else:
            super().__setattr__(name, value)

    def _finish(self, errors: str, transform: Augmenter | None) -> None:
        self.report.settle(errors)
        if not len(self) and not self.report.total(REFUSED):
            raise DatasetError(f"{self.source}: it holds no images")
        self._take(transform)

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} images with {', '.join(self.targets) or 'no labels'}>"

    def __getitem__(self, index: SupportsIndex) -> Any:
        item = self.undecoded(index)
        item["image"] = read_image(self.path(index), self.mode)
        return self.transform(**item) if self.transform else item

    def path(self, index: SupportsIndex) -> str:
        """Of an item's image."""
        return self._paths[self._position(index)]

    def undecoded(self, index: SupportsIndex) -> Item:
        """The item before any transform, with its image as a path. In a mode other than "rgb" it is an ImageFile."""
        position = self._position(index)
        if self.mode != "rgb":
            return self._opened(position)
        path = self._paths[position]
        return {"image": path, **self._labels(position, path, None)}

    def _opened(self, position: int) -> Item:
        """The same with an ImageFile, whose header serves the labels too."""
        file = ImageFile(self._paths[position], self.mode)
        return {"image": file, **self._labels(position, file.name, file.info)}

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        """`info` is the image's, if that has been read."""
        raise NotImplementedError

    def _position(self, index: SupportsIndex) -> int:
        position, count = operator.index(index), len(self)
        if not -count <= position < count:
            raise IndexError(f"no item {position} among {count}")
        return position % count

    def with_transform(self: _Self, transform: Augmenter | None) -> _Self:
        """The same index, with another transform.

        A pipeline becomes `.transform` as a shallow copy that knows this dataset's label fields and sided joints. It
        keeps its limits and any formats that it declares, and the items are then written in those.
        """
        twin = copy.copy(self)
        twin._take(transform)
        return twin

    def _take(self, transform: Augmenter | None) -> None:
        if isinstance(transform, Transform):
            pipeline = copy.copy(transform) if isinstance(transform, Compose) else Compose([transform])
            pipeline.strict = False  # an item's keys are not typed by hand
            self._agree(pipeline)
            transform = pipeline
        elif transform is not None and not callable(transform):
            raise TypeError(f"transform: expected a pipeline, or a function of an item's keys, not {transform!r}")
        vars(self)["transform"] = transform

    def _agree(self, pipeline: Compose) -> None:
        """Give this dataset and the pipeline the same params."""
