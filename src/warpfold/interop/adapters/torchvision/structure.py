"""Finding the tensors and images in a user's tuples, lists and dicts, and putting others in their places."""

from collections import OrderedDict, defaultdict, deque
from copy import copy
from itertools import chain
from operator import itemgetter
from typing import Any, Literal

import numpy as np
import PIL.Image
import torch
from torch.utils._pytree import SUPPORTED_NODES

Route = int | list[tuple[Any, "Route"]] | Literal["table", "other"]
"""The place of a leaf among the leaves; a container's keys that hold more than a scalar; or what else it is."""

LEAVES = torch.Tensor, PIL.Image.Image, np.ndarray
_SCALARS = frozenset([int, float, str, bool, type(None)])
_DICTS, _SEQUENCES = (dict, OrderedDict, defaultdict), (tuple, list, deque)
_NUMBERS, _LISTS = frozenset([int, float]), frozenset([list])
_head = itemgetter(slice(8))


def _is_table(rows: list[Any]) -> bool:
    """Whether the list holds only numbers, at any one depth, as COCO's polygons do. A row is known by its first few."""
    rows = [rows]
    while not (kinds := set(map(type, chain.from_iterable(map(_head, rows))))) <= _NUMBERS:
        if kinds != _LISTS or not _LISTS.issuperset(map(type, rows := [*chain.from_iterable(rows)])):
            return False
    return True


def find(node: Any, leaves: list[Any]) -> Route:
    """Append the leaves in torchvision's order."""
    kind = type(node)
    if kind is list and _is_table(node):
        return "table"
    if kind in _DICTS:
        items = node.items()
    elif kind in _SEQUENCES or (isinstance(node, tuple) and hasattr(node, "_fields")):
        items = enumerate(node)
    elif isinstance(node, LEAVES):
        leaves.append(node)
        return len(leaves) - 1
    elif kind in SUPPORTED_NODES:
        raise ValueError(f"a {kind.__name__} is a container that only torch can take apart")
    else:
        return "other"
    return [(key, find(child, leaves)) for key, child in items if type(child) not in _SCALARS]


def _copied(table: list[Any]) -> list[Any]:
    return list(map(_copied, table)) if table and type(table[0]) is list else table[:]


def rebuilt(node: Any, route: Route, leaves: list[Any]) -> Any:
    """The same structure around other leaves. Every container is new, as in torchvision's results."""
    if isinstance(route, int):
        return leaves[route]
    if isinstance(route, str):
        return _copied(node) if route == "table" else node
    kind = type(node)
    twin = node.copy() if kind is dict else list(node) if isinstance(node, tuple) else copy(node)
    for key, onwards in route:
        twin[key] = leaves[onwards] if type(onwards) is int else rebuilt(node[key], onwards, leaves)
    return tuple(twin) if kind is tuple else kind(*twin) if isinstance(node, tuple) else twin
