"""Items of a dataset as the keys of a call, with the other samples that mosaics and mixes ask for."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...compose import Compose
from ...interop.fusing.libraries import owner_of
from ...interop.fusing.rules import Untranslated
from ...interop.fusing.stand_ins import StandIn
from ...steps.lazy import lazy
from ...targets.arrays.rasters import FILES
from ...targets.io.files import SOURCES, ImageFile, ImageFileError
from ...transforms.base import Transform
from ...transforms.container_base import leaves
from ...transforms.rng import Rng
from ..cache.folder import Cache
from ..cache.starts import VOLUME_ROLES, Start
from ..dataset import Dataset, Item
from ..partners import add_partners, wanted_by
from ..scans.dataset import ScanDataset
from ..scans.voxels import in_memory, is_file
from .backgrounds import declared_keys, empty_tables
from .fused import FusedView
from .items import ItemReader

_MOST_TRIES = 100
"""How many items are tried in a search for a readable one, or for one with objects."""
_MODES = {"image": "rgb", "mask": "mask"}
"""The mode in which a file is read, by the role of its target."""

View = Transform | Callable[..., Any]
"""A pipeline of warpfold's, or one that `fuse` returned."""
Views = View | Sequence[View]
"""One pipeline, or a list with one for each view."""


class Feeder:
    """Reads a dataset's items as the keyword arguments of a pipeline's call.

    `pipelines` holds copies of the given pipelines that know the dataset's label formats. With a cache they lack
    their deterministic `start`, which `opened` has applied already.

    Args:
        dataset: One of ours, or any sequence of items.
        pipeline: One pipeline, or a list with one for each view.
        reduced: As for ImageFile. If it is None, an item's own ImageFile keeps its setting.
        forgiving: Whether an unreadable partner is replaced by another.
        cache: Where decoded files are kept, unless the dataset has a cache of its own.
        reader: What makes dicts of targets of the items.
    """

    start: Start | None = None

    def __init__(
        self,
        dataset: Any,
        pipeline: Views,
        reduced: bool | None = None,
        forgiving: bool = False,
        cache: Cache | None = None,
        reader: ItemReader | None = None,
    ) -> None:
        self.several = isinstance(pipeline, list | tuple)
        self._copied = _attributes(dataset, pipeline)
        self._fused: list[FusedView] = []
        self.pipelines = [self._composed(view) for view in _listed(pipeline) or [pipeline]]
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
        if reduced and isinstance(dataset, ScanDataset):
            raise ValueError("reduced: it is for JPEGs, not for scans")
        if cache:
            self._whole = self.pipelines
            self.start = Start(self._whole)
            self.pipelines = self.start.rests
        self.dataset = dataset
        self.cache = cache
        self.reader = reader or ItemReader()
        self.reduced = None if cache else reduced
        self.forgiving = forgiving
        self.wanted = wanted_by(self.transforms())
        self.roles = {name: role for view in self.pipelines for name, role in view._roles().items()}
        self._guesses_formats = any(view.is_list for view in self._fused) and not self.pipelines[0]._label_fields()
        is_complete = self._reads_our_dataset or (self._guesses_formats and not self.wanted)
        self._declared = [] if is_complete else declared_keys(self.pipelines)

    def _composed(self, view: object) -> Compose:
        """Return a Compose of its own for one of the given pipelines."""
        if isinstance(view, StandIn):
            self._fused.append(FusedView(view))
            return self._fused[-1].pipeline
        if not isinstance(view, Transform):
            hint = "; pass wf.fuse(pipeline) for another library's" if owner_of(view) else ""
            raise TypeError(
                f"pipeline: expected a warpfold pipeline, or a list with one for each view, not {view!r}{hint}"
            )
        return copy.copy(view) if isinstance(view, Compose) else Compose([view])

    def transforms(self) -> Iterator[Any]:
        """Yield the transforms of all views, without their containers."""
        return (leaf for view in self.pipelines for leaf in leaves(view))

    @property
    def runs_natively(self) -> bool:
        """Whether another library runs any of the transforms, and so may seed the global random generators."""
        return any(isinstance(leaf, Untranslated) for leaf in self.transforms())

    def is_current(self, dataset: object, pipeline: Views) -> bool:
        """Return whether this feeder was made of these, and nothing that it copied has been assigned since."""
        is_same = list(map(id, _attributes(dataset, pipeline))) == list(map(id, self._copied))
        if self.start and not self.start.is_of(self._whole):
            return False
        return is_same and self.wanted == wanted_by(self.transforms()) and all(map(FusedView.is_current, self._fused))

    def over(self, items: Sequence[Any]) -> "Feeder":
        """Return a feeder with the same settings for these items."""
        feeder = copy.copy(self)
        feeder.dataset = items
        return feeder

    @property
    def _reads_our_dataset(self) -> bool:
        """Whether the dataset is one of ours, and neither a subclass nor `fields` changes its items."""
        return isinstance(self.dataset, Dataset) and self.dataset._has_plain_items and self.reader.fields is None

    def item(self, index: int, key: object) -> Item:
        """Return an item with its partners. `key` fixes which they are."""
        return add_partners(self._completed(self.reader.read(self.dataset, index)), self.wanted, self._partner, key)

    def opened(self, index: int, keys: Sequence[object]) -> list[Item]:
        """Return what `item` does for each key. The image's file is read at once, since labels and steps ask its size.

        If several keys or views share the item, its image and its scans are decoded now, and so only once.
        """
        item = self._opened(index)
        if len(keys) * len(self.pipelines) > 1:
            item = with_decoded_image({**item, **{name: in_memory(item[name]) for name in self._scans(item)}})
        return [add_partners(dict(item), self.wanted, self._partner, key) for key in keys]

    def _scans(self, item: Item) -> list[str]:
        """Return the names of the item's volumes and 3D masks that are still files."""
        return [name for name, value in item.items() if self.roles.get(name) in VOLUME_ROLES and is_file(value)]

    def _opened(self, index: int) -> Item:
        if self._reads_our_dataset:
            position = self.dataset._position(index)
            if self.cache and self.start and isinstance(self.dataset, ScanDataset):
                return self._completed(self.dataset._started(position, self.start, self.cache))
            return self._completed(self.dataset._opened(position))
        item = self._completed(given := self.reader.read(self.dataset, index))
        if self.roles.keys().isdisjoint(given):
            raise ValueError(
                f"dataset: an item has no target among its keys {', '.join(map(repr, given))}; say which is the "
                'image, as in fields={"image": "img"}'
            )
        if self._guesses_formats and "bboxes" in given and "labels" in given:
            raise ValueError(
                "pipeline: it doesn't know that `labels` belong to the boxes; fuse a list of it and "
                'wf.Compose([], wf.BboxParams(format, ["labels"]))'
            )
        if self.cache:
            item = self._cached(item, self.cache)
        elif isinstance(image := item.get("image"), SOURCES):
            item["image"] = ImageFile(image)
        return item

    def _partner(self, rng: Rng) -> Item:
        for _ in range(_MOST_TRIES):
            index = rng.integer(0, len(self.dataset) - 1)
            if not (self.forgiving and self.fault_of(index)):
                break
        return self._opened(index)

    @lazy
    def _empty_tables(self) -> dict[str, Any]:
        """The empty values that complete a background item, modelled on an item with objects.

        A mosaic joins only the keys that its own item has, so without them it would lose its partners' objects.
        """
        count = len(self.dataset)
        for index in range(0, count, count // _MOST_TRIES + 1):
            with suppress(ImageFileError):
                if tables := empty_tables([self.reader.read(self.dataset, index)], self.pipelines):
                    return tables
        return {name: [] for name in self._declared}

    def _cached(self, item: Item, cache: Cache) -> Item:
        """Return the item with its images, scans and masks that are files as the cache has them."""
        found = {
            name: cache._image(value, _MODES[role])[0]
            for name, value in item.items()
            if (role := self.roles.get(name)) in _MODES and isinstance(value, FILES)
        }
        if self.start and self.start.applies_to(item):
            return {**self.start.after(item, cache), **found}
        if not found:
            raise ValueError("cache: an item's image is decoded already; give a path, or the bytes of a file")
        return {**item, **found}

    def _completed(self, given: Item) -> Item:
        """Return a copy of the item with the empty values that it lacks, and with the setting `reduced`."""
        item = dict(given)
        if self._declared and any(item.get(name) is None for name in self._declared):
            item.update({name: empty for name, empty in self._empty_tables.items() if item.get(name) is None})
        if self.reduced is not None:
            for name, file in self._files(item, "image"):
                item[name] = copy.copy(file)
                item[name].reduced = self.reduced
        return item

    def _files(self, item: Item, role: str) -> list[tuple[str, ImageFile]]:
        """Return the item's targets that are files and have this role, "image" or "mask", each with its name."""
        return [
            (name, value if isinstance(value, ImageFile) else ImageFile(value, _MODES[role]))
            for name, value in item.items()
            if self.roles.get(name) == role and isinstance(value, FILES)
        ]

    def fault_of(self, index: int) -> ImageFileError | None:
        """Return the error of the first of an item's images, scans and masks that can't be decoded, if there is one."""
        try:
            item = self._opened(index)
            if not self.cache:  # which has decoded them already
                for _, file in self._files(item, "image") + self._files(item, "mask"):
                    file.decode()
                for name in self._scans(item):
                    in_memory(item[name])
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
