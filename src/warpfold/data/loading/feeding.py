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
from ..cache.folder import Cache
from ..dataset import Dataset, Item
from .backgrounds import declared_keys, empty_tables

_MOST_TRIES = 100
"""How many items are tried in a search for a readable one, or for one with objects."""
_MODES = {"image": "rgb", "mask": "mask"}
"""The mode in which a file is read, by the role of its target."""

Views = Transform | Sequence[Transform]
"""One pipeline, or a list with one for each view."""
Wanted = Mapping[str, tuple[int, "Wanted"]]
"""By metadata key: how many partners a transform asks for, and what each of those needs in turn."""


class Feeder:
    """Reads a dataset's items as the keyword arguments of a pipeline's call.

    An item's *partners* are the other samples that a mosaic or a mix combines it with. `pipelines` holds copies of the
    given pipelines that know the dataset's label formats.

    Args:
        dataset: One of ours, or any sequence of dicts of targets.
        pipeline: One pipeline, or a list with one for each view.
        reduced: As for ImageFile. If it is None, an item's own ImageFile keeps its setting.
        forgiving: Whether an unreadable partner is replaced by another.
        cache: Where decoded files are kept, unless the dataset has a cache of its own.
    """

    def __init__(
        self,
        dataset: Any,
        pipeline: Views,
        reduced: bool | None = None,
        forgiving: bool = False,
        cache: Cache | None = None,
    ) -> None:
        self.several = isinstance(pipeline, list | tuple)
        given = _listed(pipeline)
        if not given or not all(isinstance(view, Transform) for view in given):
            raise TypeError(
                f"pipeline: expected a warpfold pipeline, or a list with one for each view, not {pipeline!r}"
            )
        self._copied = _attributes(dataset, pipeline)
        self.pipelines = [copy.copy(view) if isinstance(view, Compose) else Compose([view]) for view in given]
        if isinstance(dataset, Dataset):
            if dataset.transform is not None:
                raise ValueError("dataset: it has a transform of its own; pass that as the pipeline instead")
            copies = [dataset.with_transform(view) for view in self.pipelines]
            if len({repr((view.bbox_params and view.bbox_params.format, view.keypoint_params)) for view in copies}) > 1:
                raise ValueError("pipeline: the views must have the same formats of boxes and keypoints")
            if cache and dataset.cache and cache.folder != dataset.cache.folder:
                raise ValueError(f"cache: the dataset has another one already, in {dataset.cache.folder}")
            dataset = copies[0]
            dataset.cache = cache = cache or dataset.cache
            self.pipelines = [view.transform for view in copies]  # type: ignore[misc]
        if cache and reduced:
            raise ValueError("reduced: a cache decodes at full size; give it a longest_side instead")
        self.dataset = dataset
        self.cache = cache
        self.reduced = None if cache else reduced
        self.forgiving = forgiving
        self.wanted = wanted_by(self.transforms())
        self.roles = {name: role for view in self.pipelines for name, role in view._roles().items()}
        self._declared = [] if self._reads_our_dataset else declared_keys(self.pipelines)

    def transforms(self) -> Iterator[Any]:
        """Yield the transforms of all views, without their containers."""
        return (leaf for view in self.pipelines for leaf in leaves(view))

    def is_current(self, dataset: object, pipeline: Views) -> bool:
        """Return whether this feeder was made of these, and nothing that it copied has been assigned since."""
        is_same = list(map(id, _attributes(dataset, pipeline))) == list(map(id, self._copied))
        return is_same and self.wanted == wanted_by(self.transforms())

    @property
    def _reads_our_dataset(self) -> bool:
        """Whether the dataset is one of ours. A subclass that overrides `undecoded` doesn't count."""
        return isinstance(self.dataset, Dataset) and self.dataset._has_plain_items

    def item(self, index: int, key: object, wanted: Wanted | None = None) -> Item:
        """Return an item with its partners. `key` fixes which they are, and `wanted` overrides what is asked for."""
        return self._completed(self._given(index), key, self.wanted if wanted is None else wanted)

    def _given(self, index: int) -> Mapping[str, Any]:
        given = self.dataset.undecoded(index) if isinstance(self.dataset, Dataset) else self.dataset[index]
        if not isinstance(given, Mapping):
            raise TypeError(f"dataset: expected items that are dicts of targets, not {type(given).__name__}")
        return given

    @lazy
    def _empty_tables(self) -> dict[str, Any]:
        """The empty values that complete a background item, modelled on an item with objects.

        A mosaic joins only the keys that its own item has, so without them it would lose its partners' objects.
        """
        count = len(self.dataset)
        for index in range(0, count, count // _MOST_TRIES + 1):
            with suppress(ImageFileError):
                if tables := empty_tables([self._given(index)], self.pipelines):
                    return tables
        return {name: [] for name in self._declared}

    def opened(self, index: int, key: object, wanted: Wanted) -> Item:
        """Return what `item` does, with the image's file read at once, since labels and steps ask for its size."""
        if self._reads_our_dataset:
            return self._completed(self.dataset._opened(index), key, wanted)
        item = self.item(index, key, wanted)
        if self.cache:
            item.update(self._cached(item, self.cache))
        elif isinstance(image := item.get("image"), SOURCES):
            item["image"] = ImageFile(image)
        return item

    def _cached(self, item: Item, cache: Cache) -> Item:
        """Return the item's images and masks that are files, as the cache has them."""
        found = {
            name: cache._image(value, _MODES[role])[0]
            for name, value in item.items()
            if (role := self.roles.get(name)) in _MODES and isinstance(value, FILES)
        }
        if not found:
            raise ValueError("cache: an item's image is decoded already; give a path, or the bytes of a file")
        return found

    def _completed(self, given: Mapping[str, Any], key: object, wanted: Wanted) -> Item:
        """Return a copy of the item with the empty values that it lacks, the setting `reduced`, and its partners."""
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
        """Return the item's targets that are files and have this role, "image" or "mask", each with its name."""
        return [
            (name, value if isinstance(value, ImageFile) else ImageFile(value, _MODES[role]))
            for name, value in item.items()
            if self.roles.get(name) == role and isinstance(value, FILES)
        ]

    def fault_of(self, index: int) -> ImageFileError | None:
        """Return the error of the first of an item's images and masks that can't be decoded, if there is one."""
        try:
            item = self.opened(index, None, {}) if self.cache else self.item(index, None, {})
            for _, file in self._files(item, "image") + self._files(item, "mask"):
                if not self.cache:
                    file.decode()
        except ImageFileError as error:
            return error
        return None


def _listed(pipeline: Views) -> list[Any]:
    return list(pipeline) if isinstance(pipeline, list | tuple) else [pipeline]


def _attributes(dataset: object, pipeline: Views) -> list[Any]:
    """Return the pipelines, and the values of the public attributes of all that a Feeder copies."""
    views = _listed(pipeline)
    composed = [part for part in views if isinstance(part, Compose)]
    copied = [part for view in composed for part in (view, view.bbox_params, view.keypoint_params) if part is not None]
    if isinstance(dataset, Dataset):
        copied.append(dataset)
    return [pipeline, *views, *(value for part in copied for name, value in vars(part).items() if name[0] != "_")]


def with_decoded_image(item: Item) -> Item:
    """Decode the item's image in place if it is a file, so that several views share the work. Return the item."""
    if isinstance(image := item.get("image"), FILES):
        item["image"] = (image if isinstance(image, ImageFile) else ImageFile(image)).decode()
    return item


def wanted_by(transforms: Iterable[Any]) -> Wanted:
    """Return the partners that these transforms ask for."""
    wanted: dict[str, tuple[int, Wanted]] = {}
    for transform in transforms:
        if count := getattr(transform, "_partners", 0):
            inner = wanted_by(leaf for member in getattr(transform, "pre_transforms", ()) for leaf in leaves(member))
            earlier, needs = wanted.get(transform.metadata_key, (0, {}))
            wanted[transform.metadata_key] = max(count, earlier), {**needs, **inner}
    return wanted


class _Partners(Sequence[Item]):
    """Random other items for one transform. They are read only if the transform fires."""

    def __init__(self, feeder: Feeder, key: object, count: int, wanted: Wanted) -> None:
        self._feeder = feeder
        self._key = key
        self._count = count
        self._wanted = wanted

    @lazy
    def _items(self) -> list[Item]:
        feeder = self._feeder
        rng = Rng(mix(0, self._key))
        items = []
        for number in range(self._count):
            for _ in range(_MOST_TRIES):
                index = rng.integer(0, len(feeder.dataset) - 1)
                if not (feeder.forgiving and feeder.fault_of(index)):
                    break
            items.append(feeder.opened(index, (self._key, number), self._wanted))
        return items

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]
