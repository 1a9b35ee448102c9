"""Checks on a replay record that comes back, perhaps from a file that was damaged or edited."""

import re
from collections.abc import Mapping
from typing import Any

from ..arguments import Parser, flag, integer, number, one_of, optional, parsed, sequence, string
from ..steps.form import MAX_SIDE
from ..steps.matrix import is_whole
from ..steps.sampling import KERNELS, SELECTING
from ..transforms.fields import BORDERS, fill, label_interpolation

_KERNEL, _SIZE = one_of(*KERNELS, *SELECTING), sequence(integer(0, MAX_SIDE))


def _entries(value: Any, needed: Mapping[str, Parser], further: Mapping[str, Parser], closed: bool = False) -> Any:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a mapping, not a {type(value).__name__}")
    for name in [*needed, *value]:
        if name not in value or (closed and name not in needed and name not in further):
            raise ValueError(f"{name!r} is {'unknown' if name in value else 'missing'}")
        if parse := needed.get(name) or further.get(name):
            parsed(name, parse, value[name])
    return value


def _size(value: Any) -> Any:
    if len(_SIZE(value)) not in (2, 3) or any(type(side) is not int for side in value):
        raise ValueError(f"expected 2 or 3 whole numbers, not {value!r}")
    return value


def _step(value: Any) -> Any:
    if isinstance(value, Mapping) and "matrix" in value:
        dims = len(_entries(value, {"canvas": _size}, {})["canvas"])
        shape = {"matrix": sequence(number(), (dims + 1) ** 2), "canvas": sequence(integer(1))}
        style = {"kernel": _KERNEL, "mask_kernel": _KERNEL, "border": optional(one_of(*BORDERS))}
        flags = dict.fromkeys(("ellipse", "leans", "reorients"), flag)
        _entries(value, shape, {**style, **flags, "fill": fill, "fill_mask": fill}, True)
        if None in (value.get("kernel"), value.get("mask_kernel")) and not is_whole(tuple(value["matrix"])):
            raise ValueError("a matrix that moves more than whole pixels needs kernels")
        return value
    corner = sequence(integer(-MAX_SIDE, MAX_SIDE), len(_entries(value, {"size": _size}, {})["size"]))
    needed = {"corner": corner, "size": _size, "fill": optional(fill), "fill_mask": optional(fill)}
    return _entries(value, needed, {"hides": flag}, True)


def _state(value: Any) -> Any:
    if not re.fullmatch("[0-9a-f]{1,32}-[0-9a-f]{1,32}", string(value)):
        raise ValueError(f"{value!r:.80} is no generator's state")
    return value


def _mapping(value: Any) -> Any:
    return _entries(value, {}, {})


def _node(value: Any) -> Any:
    return _entries(value, {}, {"transforms": sequence(_node)})


def check_record(record: Mapping[str, Any]) -> None:
    def place(value: Any) -> None:
        node = record
        for index in sequence(integer(0))(value):
            if index >= len(node.get("transforms", ())) or any(type(item) is not int for item in value):
                raise ValueError(f"the pipeline has no transform at {value}")
            node = node["transforms"][index]

    def draw(value: Any) -> None:
        needed = {"place": place, "state": _state, "size": _size, "moves": flag, "looked": flag}
        further = {"steps": sequence(_step), "mask_interpolation": label_interpolation}
        _entries(value, needed, {**further, "params": optional(_mapping), "checksums": _mapping})

    try:
        _entries(_node(record), {"draws": sequence(draw), "size": _size}, {})
    except (TypeError, ValueError) as error:
        raise ValueError(f"the record is damaged: {error}") from None
