"""An item's *partners*: the other samples that a mosaic or a mix combines it with."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..steps.lazy import lazy
from ..transforms.container_base import leaves
from ..transforms.rng import Rng, mix

Wanted = Mapping[str, tuple[int, "Wanted"]]
"""By metadata key: how many partners a transform asks for, and what each of those needs in turn."""
Chooser = Callable[[Rng], dict[str, Any]]
"""Reads a random item into a new dict."""


def wanted_by(transforms: Iterable[Any]) -> Wanted:
    """Return the partners that these transforms ask for."""
    wanted: dict[str, tuple[int, Wanted]] = {}
    for transform in transforms:
        if count := getattr(transform, "_partners", 0):
            inner = wanted_by(leaf for member in getattr(transform, "pre_transforms", ()) for leaf in leaves(member))
            earlier, needs = wanted.get(transform.metadata_key, (0, {}))
            wanted[transform.metadata_key] = max(count, earlier), {**needs, **inner}
    return wanted


def add_partners(item: dict[str, Any], wanted: Wanted, choose: Chooser, key: object) -> dict[str, Any]:
    """Give the item the partners that are wanted and that it lacks, and return it. `key` fixes which they are."""
    for name, (count, inner) in wanted.items():
        item.setdefault(name, _Partners(choose, (key, name), count, inner))
    return item


class _Partners(Sequence[dict[str, Any]]):
    """Random other items for one transform. They are read only if the transform fires."""

    def __init__(self, choose: Chooser, key: object, count: int, wanted: Wanted) -> None:
        self._choose = choose
        self._key = key
        self._count = count
        self._wanted = wanted

    @lazy
    def _items(self) -> list[dict[str, Any]]:
        rng = Rng(mix(0, self._key))
        return [
            add_partners(self._choose(rng), self._wanted, self._choose, (self._key, number))
            for number in range(self._count)
        ]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]
