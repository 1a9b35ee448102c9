"""Transforms whose arguments may be arrays."""

from typing import Any

import numpy as np

from ..interface import ImageOnlyTransform


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return a is b or (np.array_equal(a, b) if hasattr(a, "shape") or hasattr(b, "shape") else a == b)


class HoldsArrays(ImageOnlyTransform):
    """Compares arrays as wholes, which a dataclass's own `==` can't. Declare subclasses with `eq=False`."""

    def __eq__(self, other: object) -> bool:
        names = [name for name in vars(self) if name[0] != "_"]
        return type(other) is type(self) and all(_same(getattr(self, name), getattr(other, name)) for name in names)
