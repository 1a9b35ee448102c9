"""Sided ids: pairs of class ids, such as a left and a right hand, that are swapped where the picture is mirrored."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from ...arguments import integer, sequence
from ...steps import Canvas, Steps
from ...steps.memory import Pixels, torch_type, transferred, type_of
from ..aliases import Array, Given, Tensor
from ..arrays.tensors import is_tensor
from ..geometry.following import follow
from ..geometry.routes import Flags, Route
from .mixes import other_samples

Pairs = Sequence[tuple[Any, Any]]


def pairs_of(each: Callable[[Any], object]) -> Callable[[Any], Pairs]:
    """Return a parser of pairs, whose members `each` parses.

    No member may stand in two places, so swapping twice changes nothing.
    """

    def parse(value: Any) -> Pairs:
        pairs = sequence(sequence(each, 2))(value)
        members = [member for pair in pairs for member in pair]
        if len(set(members)) < len(members):
            raise ValueError(f"something stands in two places in {pairs}")
        return pairs

    return parse


def _id(value: Any) -> int | str:
    return value if isinstance(value, str) else integer()(value)


def joint_pairs(value: Any) -> Pairs | dict[int | str, Pairs]:
    """Parse pairs of joints, or a dict of them by label."""
    parse = pairs_of(integer(0))
    return {_id(label): parse(pairs) for label, pairs in value.items()} if isinstance(value, Mapping) else parse(value)


def pairs_by_name(value: Any) -> dict[str, Pairs]:
    """Parse `sided_ids`."""
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict from masks and label fields to pairs of ids, not {value!r}")
    parse = pairs_of(_id)
    return {name: parse(pairs) for name, pairs in value.items()}


def plain_label(label: Given) -> Given:
    """Return a NumPy or torch scalar as a Python one, and any other label as it is."""
    return label.item() if hasattr(label, "item") else label


def swapped_labels(name: str, labels: Given, pairs: Pairs, mirrored: Flags) -> Given:
    """Return the labels with the ids swapped in the `mirrored` rows. An array or a tensor may change in place."""
    twins = {**dict(pairs), **{right: left for left, right in pairs}}
    if isinstance(labels, list | tuple):
        plain = [plain_label(label) for label in labels]
        return type(labels)(twins.get(id, old) if flag else old for old, id, flag in zip(labels, plain, mirrored))
    if not is_tensor(labels) and labels.dtype.kind == "U":
        labels = labels.astype(np.result_type(labels, np.array([*twins], str)))  # "right" is longer than "left"
    values = np.asarray(labels)
    values[mirrored] = swap(name, values[mirrored], pairs)
    return labels


def _ids(name: str, pairs: Pairs, dtype: np.dtype[Any]) -> Array:
    """Return the pairs as an array of this type, with a row for each. An id that the type can't hold is an error."""
    found = np.empty((len(pairs), 2), dtype)
    for row, pair in zip(found, pairs):
        try:
            row[:] = ids = np.array(pair, dtype)
        except (OverflowError, ValueError):
            ids = np.array([])
        if tuple(ids.tolist()) != tuple(pair):
            raise ValueError(f"{name}: {dtype} can't hold the sided ids {pair}")
    return found


def swap(name: str, values: Array, pairs: Pairs) -> Array:
    """Swap the ids of each pair in place, and return the array."""
    for ids in _ids(name, pairs, values.dtype):
        left, right = values == ids[0], values == ids[1]
        np.copyto(values, ids[1], where=left)
        np.copyto(values, ids[0], where=right)
    return values


def _swap_on_device(name: str, mask: Tensor, pairs: Pairs, region: Flags | None) -> None:
    """Swap the ids in place, within the region if there is one. The host does not wait for the device."""
    torch = sys.modules["torch"]
    ids = _ids(name, pairs, type_of(mask))
    if ids.dtype.kind in "bu":  # torch can search few unsigned types
        ids = ids.view(f"i{ids.itemsize}")
        mask = mask.view(torch_type(ids.dtype))
    order = np.argsort(ids, axis=None)
    arrays = [ids.ravel()[order], ids[:, ::-1].ravel()[order], *([] if region is None else [region[..., None]])]
    old, new, *within = transferred([torch.from_numpy(array) for array in arrays], mask.device)
    places = torch.searchsorted(old, mask.to(old.dtype).contiguous()).clamp_(max=len(old) - 1)
    mask.copy_(torch.where(reduce(and_, within, old[places] == mask), new[places], mask))


def _routes(steps: Steps, canvas: Canvas) -> list[Route]:
    """Return the routes of this sample and of all that are mixed into it."""
    return [
        *follow(steps, canvas)[0],
        *(route for other in other_samples(steps) for route in follow(other.steps, other.canvas)[0]),
    ]


def mirrors(steps: Steps, canvas: Canvas) -> bool:
    """Return whether any part of the result is a mirror image."""
    return any(route.mirrors for route in _routes(steps, canvas))


def swap_in_masks(name: str, masks: Sequence[Pixels], pairs: Pairs, steps: Steps, canvas: Canvas) -> None:
    """Swap the ids in place, wherever the steps mirrored the masks.

    The masks are channels last, and have come from `canvas` through those steps.
    """
    routes = _routes(steps, canvas)
    mirroring = [route for route in routes if route.mirrors]

    def mirrored(indices: Sequence[Array]) -> Any:
        return np.any([route.shows([index + 0.5 for index in indices[::-1]]) for route in mirroring], axis=0)

    if not mirroring or not pairs:
        return
    is_whole = len(mirroring) == len(routes)
    for mask in masks:
        if not isinstance(mask, np.ndarray):
            _swap_on_device(name, mask, pairs, None if is_whole else mirrored(np.indices(mask.shape[:-1], sparse=True)))
        elif is_whole:
            swap(name, mask, pairs)
        else:
            indices = np.nonzero(np.isin(mask, pairs).any(axis=-1))
            chosen = mirrored(indices)
            indices = tuple(index[chosen] for index in indices)
            mask[indices] = swap(name, mask[indices], pairs)
