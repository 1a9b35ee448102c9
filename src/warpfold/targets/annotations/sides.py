"""Class ids that have a left and a right."""

import sys
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import integer, sequence
from ...steps import Canvas, Steps
from ...steps.memory import Pixels, torch_type, transferred, type_of
from ..arrays.tensors import is_tensor
from ..geometry.following import follow
from ..geometry.routes import Flags, Route
from .mixes import guests

Pairs = Sequence[tuple[Any, Any]]


def pairs_of(each: Any) -> Any:
    """A parser of pairs. No member may stand in two places, so swapping twice changes nothing."""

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
    parse = pairs_of(integer(0))
    return {_id(label): parse(pairs) for label, pairs in value.items()} if isinstance(value, Mapping) else parse(value)


def pairs_by_name(value: Any) -> dict[str, Pairs]:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict from masks and label fields to pairs of ids, not {value!r}")
    parse = pairs_of(_id)
    return {name: parse(pairs) for name, pairs in value.items()}


def swapped_labels(name: str, labels: Any, pairs: Pairs, mirrored: Flags) -> Any:
    """`labels` is a fresh selection, with a label for each flag."""
    twins = {**dict(pairs), **{right: left for left, right in pairs}}
    if isinstance(labels, list | tuple):
        plain = [label.item() if hasattr(label, "item") else label for label in labels]
        return type(labels)(twins.get(id, old) if flag else old for old, id, flag in zip(labels, plain, mirrored))
    if not is_tensor(labels) and labels.dtype.kind == "U":
        labels = labels.astype(np.result_type(labels, np.array([*twins], str)))  # "right" is longer than "left"
    values = np.asarray(labels)
    values[mirrored] = swap(name, values[mirrored], pairs)
    return labels


def _ids(name: str, pairs: Pairs, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A row for each pair."""
    found = np.empty((len(pairs), 2), dtype)
    for row, pair in zip(found, pairs):
        try:
            row[:] = ids = np.array(pair, dtype)
        except (OverflowError, ValueError):
            ids = np.array([])
        if tuple(ids.tolist()) != tuple(pair):
            raise ValueError(f"{name}: {dtype} can't hold the sided ids {pair}")
    return found


def swap(name: str, values: NDArray[Any], pairs: Pairs) -> NDArray[Any]:
    """In place."""
    for ids in _ids(name, pairs, values.dtype):
        left, right = values == ids[0], values == ids[1]
        np.copyto(values, ids[1], where=left)
        np.copyto(values, ids[0], where=right)
    return values


def _swap_on_device(name: str, mask: Any, pairs: Pairs, region: Flags | None) -> None:
    """In place, within the region if there is one. The host does not wait."""
    torch, ids = sys.modules["torch"], _ids(name, pairs, type_of(mask))
    if ids.dtype.kind in "bu":  # torch can search few unsigned types
        ids = ids.view(f"i{ids.itemsize}")
        mask = mask.view(torch_type(ids.dtype))
    order = np.argsort(ids, axis=None)
    arrays = [ids.ravel()[order], ids[:, ::-1].ravel()[order], *([] if region is None else [region[..., None]])]
    old, new, *within = transferred([torch.from_numpy(own) for own in arrays], mask.device)
    places = torch.searchsorted(old, mask.to(old.dtype).contiguous()).clamp_(max=len(old) - 1)
    mask.copy_(torch.where(reduce(and_, within, old[places] == mask), new[places], mask))


def _routes(steps: Steps, canvas: Canvas) -> list[Route]:
    return [
        *follow(steps, canvas)[0],
        *(own for guest in guests(steps) for own in follow(guest.steps, guest.canvas)[0]),
    ]


def mirrors(steps: Steps, canvas: Canvas) -> bool:
    """Whether any part of the result is a mirror image."""
    return any(route.mirrors for route in _routes(steps, canvas))


def swap_in_masks(name: str, masks: Sequence[Pixels], pairs: Pairs, steps: Steps, canvas: Canvas) -> None:
    """Where the steps mirrored them. The masks are channels last, and have come from `canvas` through those steps."""
    routes = _routes(steps, canvas)
    mirrors = [route for route in routes if route.mirrors]

    def mirrored(indices: Sequence[NDArray[Any]]) -> Any:
        return np.any([route.shows([index + 0.5 for index in indices[::-1]]) for route in mirrors], axis=0)

    for mask in masks if mirrors and pairs else ():
        is_whole = len(mirrors) == len(routes)
        if not isinstance(mask, np.ndarray):
            _swap_on_device(name, mask, pairs, None if is_whole else mirrored(np.indices(mask.shape[:-1], sparse=True)))
        elif is_whole:
            swap(name, mask, pairs)
        else:
            indices = np.nonzero(np.isin(mask, pairs).any(axis=-1))
            chosen = mirrored(indices)
            indices = tuple(index[chosen] for index in indices)
            mask[indices] = swap(name, mask[indices], pairs)
