"""Class ids that have a left and a right."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import integer, sequence
from ..steps import Canvas, Steps
from .following import follow
from .mixes import guests
from .routes import Flags, Route
from .tensors import is_tensor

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


def swap(name: str, values: NDArray[Any], pairs: Pairs) -> NDArray[Any]:
    """In place."""
    for pair in pairs:
        try:
            ids = np.array(pair, values.dtype)
        except (OverflowError, ValueError):
            ids = np.array([])
        if tuple(ids.tolist()) != tuple(pair):
            raise ValueError(f"{name}: {values.dtype} can't hold the sided ids {pair}")
        left, right = values == ids[0], values == ids[1]
        np.copyto(values, ids[1], where=left)
        np.copyto(values, ids[0], where=right)
    return values


def _routes(steps: Steps, canvas: Canvas) -> list[Route]:
    return [
        *follow(steps, canvas)[0],
        *(own for guest in guests(steps) for own in follow(guest.steps, guest.canvas)[0]),
    ]


def mirrors(steps: Steps, canvas: Canvas) -> bool:
    """Whether any part of the result is a mirror image."""
    return any(route.mirrors for route in _routes(steps, canvas))


def swap_in_masks(name: str, masks: Sequence[NDArray[Any]], pairs: Pairs, steps: Steps, canvas: Canvas) -> None:
    """Where the steps mirrored them. The masks are channels last, and have come from `canvas` through those steps."""
    routes = _routes(steps, canvas)
    mirrors = [route for route in routes if route.mirrors]
    for mask in masks if mirrors else ():
        if len(mirrors) == len(routes):
            swap(name, mask, pairs)
            continue
        indices = np.nonzero(np.isin(mask, pairs).any(axis=-1))
        centres: list[Any] = [index + 0.5 for index in indices[::-1]]
        mirrored = np.any([route.shows(centres) for route in mirrors], axis=0)
        indices = tuple(index[mirrored] for index in indices)
        mask[indices] = swap(name, mask[indices], pairs)
