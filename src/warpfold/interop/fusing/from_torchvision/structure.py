"""Finding the tensors and images in a user's tuples, lists and dicts, and putting others in their places."""

from collections import OrderedDict, defaultdict, deque
from copy import copy
from typing import Any

import numpy as np
import PIL.Image
import torch
from torch.utils._pytree import SUPPORTED_NODES

Route = int | list[tuple[Any, "Route"]]
"""The place of a leaf among the leaves, or a container's keys that lead to some."""

LEAVES = torch.Tensor, PIL.Image.Image, np.ndarray
_SCALARS = frozenset([int, float, str, bool, type(None)])
_DICTS, _SEQUENCES = (dict, OrderedDict, defaultdict), (tuple, list, deque)
_MOST_PATHS = 4096


class Finder:
    """It remembers the lists of like items that held no leaf, such as COCO's polygons, and then searches one item."""

    def __init__(self) -> None:
        self._idle: set[tuple[Any, ...]] = set()

    def find(self, node: Any, leaves: list[Any], path: tuple[Any, ...] = ()) -> Route:
        """Append the leaves in torchvision's order."""
        kind = type(node)
        if kind is list and node and path in self._idle and self._holds_none(node[0], path):
            return []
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
            return []
        route: list[tuple[Any, Route]] = []
        for key, child in items:
            if type(child) not in _SCALARS and (found := self.find(child, leaves, (*path, key))) != []:
                route.append((key, found))
        if kind is list and not route and len(set(map(type, node))) == 1:
            if len(self._idle) >= _MOST_PATHS:
                self._idle.clear()
            self._idle.add(path)
        return route

    def _holds_none(self, item: Any, path: tuple[Any, ...]) -> bool:
        while type(item) is list and item:
            item = item[0]
        return type(item) in _SCALARS or (type(item) is not list and self.find(item, [], (*path, 0)) == [])


def rebuilt(node: Any, route: Route, leaves: list[Any]) -> Any:
    """The same structure around other leaves. Containers that hold none are shared with it."""
    if isinstance(route, int):
        return leaves[route]
    if not route:
        return node
    kind = type(node)
    twin = node.copy() if kind is dict else list(node) if isinstance(node, tuple) else copy(node)
    for key, onwards in route:
        twin[key] = leaves[onwards] if type(onwards) is int else rebuilt(node[key], onwards, leaves)
    return tuple(twin) if kind is tuple else kind(*twin) if isinstance(node, tuple) else twin
