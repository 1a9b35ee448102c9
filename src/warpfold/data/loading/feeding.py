"""Items of a dataset as the keys of a call, with the other samples that mosaics and mixes ask for."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...compose import Compose
from ...steps.lazy import lazy
from ...targets.arrays.rasters import FILES
from ...targets.io.files import SOURCES, ImageFile, ImageFileError
from ...transforms.base import Transform
from ...transforms.containers import leaves
from ...transforms.rng import Rng, mix
from ..dataset import Dataset, Item
from .backgrounds import declared_keys, empty_tables

_MOST_TRIES = 100
"""Of finding a readable item, or one with objects."""


class Feeder:
    """`pipelines` are copies that know the dataset's label formats. With `forgiving`, partners are readable ones.

    `reduced` is as for ImageFile. If it is None, an item's own ImageFile keeps its setting.
    """

    def __init__(self, dataset: Any, pipeline: Any, reduced: bool | None = None, forgiving: bool = False) -> None:
        self.several = isinstance(pipeline, list | tuple)
        given = list(pipeline) if self.several else [pipeline]
        if not given or not all(isinstance(own, Transform) for own in given):
            raise TypeError(
                f"pipeline: expected a warpfold pipeline, or a list with one for each view, not {pipeline!r}"
            )
        self._copied = _attributes(dataset, pipeline)
        self.pipelines = [copy.copy(own) if isinstance(own, Compose) else Compose([own]) for own in given]
        if isinstance(dataset, Dataset):
            if dataset.transform is not None:
                raise ValueError("dataset: it has a transform of its own; pass that as the pipeline instead")
            twins = [dataset.with_transform(own) for own in self.pipelines]
            if len({repr((own.bbox_params and own.bbox_params.format, own.keypoint_params)) for own in twins}) > 1:
                raise ValueError("pipeline: the views must have the same formats of boxes and keypoints")
            dataset, self.pipelines = twins[0], [own.transform for own in twins]  # type: ignore[misc]
        self.dataset, self.reduced, self.forgiving = dataset, reduced, forgiving
        self.wanted = wanted_by(self.transforms())
        self.roles = {name: role for own in self.pipelines for name, role in own._roles().items()}
        self._declared = [] if self._reads_our_dataset else declared_keys(self.pipelines)

    def transforms(self) -> Iterator[Any]:
        """Those of all views, without their containers."""
        return (leaf for own in self.pipelines for leaf in leaves(own))

    def is_current(self, dataset: Any, pipeline: Any) -> bool:
        """Whether its copies are of these, and nothing that it took from them has been assigned since."""
        is_same = list(map(id, _attributes(dataset, pipeline))) == list(map(id, self._copied))
        return is_same and self.wanted == wanted_by(self.transforms())

    @property
    def _reads_our_dataset(self) -> bool:
        """A subclass that overrides `undecoded` doesn't count."""
        return getattr(type(self.dataset), "undecoded", None) is Dataset.undecoded

    def item(self, index: int, key: Any, wanted: Mapping[str, Any] | None = None) -> Item:
        return self._completed(self._given(index), key, self.wanted if wanted is None else wanted)

    def _given(self, index: int) -> Mapping[str, Any]:
        given = self.dataset.undecoded(index) if isinstance(self.dataset, Dataset) else self.dataset[index]
        if not isinstance(given, Mapping):
            raise TypeError(f"dataset: expected items that are dicts of targets, not {type(given).__name__}")
        return given

    @lazy
    def _empty_tables(self) -> dict[str, Any]:
        """What a background item lacks, going by one with objects. A mosaic joins only the keys that its item has."""
        count = len(self.dataset)
        for index in range(0, count, count // _MOST_TRIES + 1):
            with suppress(ImageFileError):
                if tables := empty_tables([self._given(index)], self.pipelines):
                    return tables
        return {name: [] for name in self._declared}

    def opened(self, index: int, key: Any, wanted: Mapping[str, Any]) -> Item:
        """An item whose file is read at once, since its labels and several steps ask for its size."""
        if self._reads_our_dataset:
            return self._completed(self.dataset._opened(index), key, wanted)
        item = self.item(index, key, wanted)
        if isinstance(image := item.get("image"), SOURCES):
            item["image"] = ImageFile(image)
        return item

    def _completed(self, given: Mapping[str, Any], key: Any, wanted: Mapping[str, Any]) -> Item:
        item = dict(given)
        if any(item.get(name) is None for name in self._declared):
            item.update({name: empty for name, empty in self._empty_tables.items() if item.get(name) is None})
        if self.reduced is not None:
            for name, file in self._files(item, "image"):
                item[name] = copy.copy(file)
                item[name].reduced = self.reduced
        for name, (count, inner) in wanted.items():
            item.setdefault(name, _Partners(self, (key, name), count, inner))
        return item

    def _files(self, item: Item, role: str) -> list[tuple[str, ImageFile]]:
        """The item's targets that are files, by name. The role is "image" or "mask"."""
        mode = "mask" if role == "mask" else "rgb"
        return [
            (name, value if isinstance(value, ImageFile) else ImageFile(value, mode))
            for name, value in item.items()
            if self.roles.get(name) == role and isinstance(value, FILES)
        ]

    def fault_of(self, index: int) -> ImageFileError | None:
        """The error of the first of an item's images and masks that can't be decoded."""
        try:
            item = self.item(index, None, {})
            for _, file in self._files(item, "image") + self._files(item, "mask"):
                file.decode()
        except ImageFileError as error:
            return error
        return None


def _attributes(dataset: Any, pipeline: Any) -> list[Any]:
    """The objects that a Feeder copies, and the values of their public attributes."""
    owners = list(pipeline) if isinstance(pipeline, list | tuple) else [pipeline]
    composed = [own for own in owners if isinstance(own, Compose)]
    copied = [own for one in composed for own in (one, one.bbox_params, one.keypoint_params) if own is not None]
    if isinstance(dataset, Dataset):
        copied.append(dataset)
    return [pipeline, *owners, *(value for own in copied for name, value in vars(own).items() if name[0] != "_")]


def decoded(item: Item) -> Item:
    if isinstance(image := item.get("image"), FILES):
        item["image"] = (image if isinstance(image, ImageFile) else ImageFile(image)).decode()
    return item


def wanted_by(transforms: Iterable[Any]) -> dict[str, tuple[int, Any]]:
    """By metadata key: how many other samples, and what each of them needs in turn."""
    wanted: dict[str, tuple[int, Any]] = {}
    for transform in transforms:
        if count := getattr(transform, "_partners", 0):
            inner = wanted_by(leaf for own in getattr(transform, "pre_transforms", ()) for leaf in leaves(own))
            earlier, needs = wanted.get(transform.metadata_key, (0, {}))
            wanted[transform.metadata_key] = max(count, earlier), {**needs, **inner}
    return wanted


class _Partners(Sequence[Item]):
    """They are read only if the transform fires."""

    def __init__(self, feeder: Feeder, key: Any, count: int, wanted: Mapping[str, Any]) -> None:
        self._feeder, self._key, self._count, self._wanted = feeder, key, count, wanted

    @lazy
    def _items(self) -> list[Item]:
        feeder, rng, items = self._feeder, Rng(mix(0, self._key)), []
        for place in range(self._count):
            for _ in range(_MOST_TRIES):
                index = rng.integer(0, len(feeder.dataset) - 1)
                if not (feeder.forgiving and feeder.fault_of(index)):
                    break
            items.append(feeder.opened(index, (self._key, place), self._wanted))
        return items

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]
