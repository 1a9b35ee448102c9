"""1.x's Lambda, whose `bbox` and `keypoint` functions took one row at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ...arguments import dataclass, suggestion
from .conversions import put

_ORDER = ("image", "mask", "keypoint", "bbox", "name", "always_apply", "p")
_ROWS = {"bbox": ("bboxes", (0, 1, 2, 3)), "keypoint": ("keypoints", (0, 1, 3, 4))}
"""The new name, and where the four numbers that a function saw now stand: keypoints have gained a z."""


@dataclass
class _EachRow:
    function: Callable[..., Any]
    columns: tuple[int, ...]

    def __call__(self, rows: Any, **params: Any) -> Any:
        rows, columns = np.array(rows), list(self.columns)
        for row in rows:
            row[columns] = self.function(tuple(row[columns].tolist()), **params)[:4]
        return rows


def accept_row_functions(kind: Any) -> None:
    present = kind.__init__

    @wraps(present)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        known = (*_ORDER, "bboxes", "keypoints")
        for name in kwargs.keys() - known:
            raise TypeError(f"Lambda: unknown argument {name!r}{suggestion(name, known)}")
        if len(args) == len(_ORDER) or (len(args) == len(_ORDER) - 1 and "p" in kwargs):
            args, kwargs = (), {**dict(zip(_ORDER, args)), **kwargs}
        for old, (new, columns) in _ROWS.items():
            if (function := kwargs.pop(old, None)) is not None:
                if not callable(function):
                    raise TypeError(f"Lambda: {old}: expected a function, not {function!r}")
                put(kwargs, new, _EachRow(function, columns), old)
        present(self, *args, **kwargs)

    kind.__init__ = __init__
