"""Items of a dataset as the keys of a call, with the other samples that mosaics and mixes ask for."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..compose import Compose
from ..steps.lazy import lazy
from ..targets.files import SOURCES, ImageFile, ImageFileError
from ..targets.rasters import FILES
from ..transforms.base import Transform
from ..transforms.containers import leaves
from ..transforms.rng import Rng, mix
from .dataset import Dataset, Item

_MOST_TRIES = 100


class Feeder:
    """`pipelines` are copies that know the dataset's label formats. With `forgiving`, partners are readable ones."""

    def __init__(self, dataset: Any, pipeline: Any, reduced: bool = True, forgiving: bool = False) -> None:
        self.several = isinstance(pipeline, list | tuple)
        given = list(pipeline) if self.several else [pipeline]
        if not given or not all(isinstance(own, Transform) for own in given):
            raise TypeError(
                f"pipeline: expected a warpfold pipeline, or a list with one for each view, not {pipeline!r}"
            )
        self.pipelines = [copy.copy(own) if isinstance(own, Compose) else Compose([own]) for own in given]
        if isinstance(dataset, Dataset):
            if dataset.transform is not None:
                raise ValueError("dataset: it has a transform of its own; pass that as the pipeline instead")
            twins = [dataset.with_transform(own) for own in self.pipelines]
            if len({repr((own.bbox_params and own.bbox_params.format, own.keypoint_params)) for own in twins}) > 1:
                raise ValueError("pipeline: the views must have the same formats of boxes and keypoints")
            dataset, self.pipelines = twins[0], [own.transform for own in twins]  # type: ignore[misc]
        self.dataset, self.reduced, self.forgiving = dataset, reduced, forgiving
        self.wanted = wanted_by(leaf for own in self.pipelines for leaf in leaves(own))

    def item(self, index: int, key: Any, wanted: Mapping[str, Any] | None = None) -> Item:
        given = self.dataset.undecoded(index) if isinstance(self.dataset, Dataset) else self.dataset[index]
        return self._completed(given, key, self.wanted if wanted is None else wanted)

    def opened(self, index: int, key: Any, wanted: Mapping[str, Any]) -> Item:
        """An item whose file is read at once, since its labels and several steps ask for its size."""
        if getattr(type(self.dataset), "undecoded", None) is Dataset.undecoded:
            return self._completed(self.dataset._opened(index), key, wanted)
        item = self.item(index, key, wanted)
        if isinstance(image := item.get("image"), SOURCES):
            item["image"] = ImageFile(image)
        return item

    def _completed(self, given: Any, key: Any, wanted: Mapping[str, Any]) -> Item:
        if not isinstance(given, Mapping):
            raise TypeError(f"dataset: expected items that are dicts of targets, not {type(given).__name__}")
        item = dict(given)
        if not self.reduced and isinstance(image := item.get("image"), FILES):
            item["image"] = copy.copy(image) if isinstance(image, ImageFile) else ImageFile(image)
            item["image"].reduced = False
        for name, (count, inner) in wanted.items():
            item.setdefault(name, _Partners(self, (key, name), count, inner))
        return item

    def fault_of(self, index: int) -> ImageFileError | None:
        try:
            decoded(self.item(index, None, {}))
        except ImageFileError as error:
            return error
        return None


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
