"""Other libraries' items as dicts of targets: tuples, WebDataset's samples and Hugging Face's undecoded images."""

import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any

from ..dataset import Dataset, Item
from ..disk import is_image

Fields = Sequence[str] | Mapping[str, Any] | Callable[[Any], Mapping[str, Any]] | None
"""The argument `fields` of a Loader."""


class ItemReader:
    """Reads the items of any dataset as dicts of targets, with their images undecoded where that is possible."""

    def __init__(self, fields: Fields = None) -> None:
        is_names = isinstance(fields, list | tuple | Mapping) and all(isinstance(name, str) for name in fields)
        if not (fields is None or callable(fields) or is_names):
            raise TypeError(
                "Loader: fields: expected the names of a tuple's entries, a dict from targets to the items' keys, or a "
                f"function, not {fields!r}"
            )
        if isinstance(fields, list | tuple) and len(set(fields)) < len(fields):
            raise ValueError("Loader: fields: a name is given twice")
        self.fields = fields
        self.tuple_names: Sequence[str] | None = None
        """The names of the entries, once an item has turned out to be a tuple."""

    def read(self, dataset: Any, index: int) -> Item:
        """Return an item as a new dict."""
        given: Any
        if isinstance(dataset, Dataset):
            given = dataset.undecoded(index)
        else:
            given = dataset.samples[index] if _is_plain_image_folder(dataset) else dataset[index]
        fields = self.fields
        if callable(fields):
            if not isinstance(given := fields(given), Mapping):
                raise TypeError(f"fields: expected it to return a dict of targets, not {type(given).__name__}")
        elif isinstance(given, tuple | list):
            self.tuple_names = _names_of(given, fields)
            given = dict(zip(self.tuple_names, given))
        elif not isinstance(given, Mapping):
            raise TypeError(f"dataset: expected items that are dicts of targets or tuples, not {type(given).__name__}")
        elif fields is not None:
            given = _renamed(_with_class_number(given), fields)
        elif "__key__" in given and "image" not in given:
            given = _renamed(_with_class_number(given), _webdataset_fields(given))
        return {name: _file_in(value) if type(value) is dict else value for name, value in given.items()}


def _is_plain_image_folder(dataset: Any) -> bool:
    """Return whether it is torchvision's ImageFolder, and would only decode the paths in its `samples`."""
    folder = sys.modules.get("torchvision.datasets.folder")
    if not folder or getattr(type(dataset), "__getitem__", None) is not folder.DatasetFolder.__getitem__:
        return False
    return dataset.loader is folder.default_loader and dataset.transform is None and dataset.target_transform is None


def _names_of(entries: Sequence[Any], fields: Fields) -> Sequence[str]:
    """Return the name of each entry of a tuple. Only a class is guessed, since a mask or boxes must be transformed."""
    if isinstance(fields, list | tuple):
        if len(fields) != len(entries):
            raise ValueError(f"fields: it has {len(fields)} names, but an item has {len(entries)} entries")
        return fields
    if fields is not None:
        raise TypeError(f"fields: the items are tuples, so give a name for each entry, not {fields!r}")
    if len(entries) == 1 or (len(entries) == 2 and _is_class(entries[1])):
        return ("image", "label")[: len(entries)]
    kinds = ", ".join(type(entry).__name__ for entry in entries)
    raise TypeError(
        f'dataset: an item is a tuple of {kinds}; name its entries, as in fields=("image", "mask"), or pass as fields '
        "a function that makes a dict of targets"
    )


def _is_class(value: Any) -> bool:
    return isinstance(value, Number | str) or getattr(value, "ndim", None) == 0


def _renamed(item: Mapping[str, Any], fields: Fields) -> Item:
    """Return the item with the keys that `fields` maps to under their new names. Its other keys stay."""
    if not isinstance(fields, Mapping):
        raise TypeError(f'fields: the items are dicts, so give a dict such as {{"image": "img"}}, not {fields!r}')
    if lacking := [key for key in fields.values() if key not in item]:
        raise ValueError(f"fields: an item has no {lacking[0]!r}, only {', '.join(map(repr, item))}")
    kept = {key: value for key, value in item.items() if key not in fields.values()}
    return {**kept, **{name: item[key] for name, key in fields.items()}}


def _with_class_number(item: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the item with the number in WebDataset's "cls" file, if that is undecoded."""
    if "__key__" not in item or not isinstance(item.get("cls"), bytes):
        return item
    try:
        return {**item, "cls": int(item["cls"])}
    except ValueError:
        raise ValueError(f"{item['__key__']}.cls: expected a whole number, not {item['cls'][:40]!r}") from None


def _webdataset_fields(sample: Mapping[str, Any]) -> dict[str, str]:
    """Return the `fields` of a WebDataset sample, whose keys are its files' extensions."""
    images = [key for key, value in sample.items() if is_image(f".{key}") and value is not None]
    if len(images) != 1:
        raise ValueError(
            f"{sample['__key__']}: expected one image among {', '.join(sample)}; name the targets, as in "
            'fields={"image": "jpg", "mask": "png"}'
        )
    return {"image": images[0], **({"label": "cls"} if "cls" in sample else {})}


def _file_in(value: dict[Any, Any]) -> Any:
    """Return the bytes or the path of an image that Hugging Face left undecoded, and any other dict as it is."""
    return (value["bytes"] or value["path"]) if value.keys() == {"bytes", "path"} else value
