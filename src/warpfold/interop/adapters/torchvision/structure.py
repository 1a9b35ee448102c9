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

Structure = int | list[tuple[Any, "Structure"]] | Literal["table", "other"]
"""Where the leaves lie within a value.

For a leaf, this is its index among the leaves. For a container, it lists each key that holds more than a scalar, with
the structure there. "table" stands for nested lists of numbers, and "other" for anything else.
"""

LEAVES = torch.Tensor, PIL.Image.Image, np.ndarray
_SCALARS = frozenset([int, float, str, bool, type(None)])
_DICTS = dict, OrderedDict, defaultdict
_SEQUENCES = tuple, list, deque
_NUMBERS = frozenset([int, float])
_LISTS = frozenset([list])
_head = itemgetter(slice(8))


def _is_table(rows: list[Any]) -> bool:
    """Whether the list holds only numbers, all at one depth, as COCO's polygons do. Only each row's first few are
    tested.
    """
    rows = [rows]
    while not (kinds := set(map(type, chain.from_iterable(map(_head, rows))))) <= _NUMBERS:
        if kinds != _LISTS or not _LISTS.issuperset(map(type, rows := [*chain.from_iterable(rows)])):
            return False
    return True


def find(node: Any, leaves: list[Any]) -> Structure:
    """Append the node's leaves to `leaves` in torchvision's order, and return where they lie."""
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


def rebuilt(node: Any, structure: Structure, leaves: list[Any]) -> Any:
    """Return the node's structure with other leaves in it. Every container is new, as in torchvision's results."""
    if isinstance(structure, int):
        return leaves[structure]
    if isinstance(structure, str):
        return _copied(node) if structure == "table" else node
    kind = type(node)
    if kind is dict:
        twin = node.copy()
    elif isinstance(node, tuple):
        twin = list(node)
    else:
        twin = copy(node)
    for key, inner in structure:
        twin[key] = leaves[inner] if type(inner) is int else rebuilt(node[key], inner, leaves)
    if kind is tuple:
        return tuple(twin)
    return kind(*twin) if isinstance(node, tuple) else twin
