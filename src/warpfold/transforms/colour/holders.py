"""Transforms whose arguments may be arrays."""

from typing import Any

import numpy as np

from ...arguments.checked import parsers_of
from ..base import Transform


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return a is b or (np.array_equal(a, b) if hasattr(a, "shape") or hasattr(b, "shape") else a == b)


class HoldsArrays(Transform):
    """Compares arrays as wholes, which a dataclass's own `==` can't. Declare subclasses with `eq=False`."""

    def __eq__(self, other: object) -> bool:
        kind: Any = self.__class__
        return type(other) is kind and all(
            _same(getattr(self, name), getattr(other, name)) for name in parsers_of(kind)
        )
