"""Refusing a float picture that the first colour step would whiten, because it is in other units than declared."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Encoding
from ..targets.arrays.subsampling import spread_indices
from ..transforms.base import Transform
from ..transforms.container_base import leaves

_GLANCE = 32
"""How many values every call reads."""
_LOOK = 1024
"""How many values decide, once one of the first is far outside the range."""
_LEAST_SHARE = 0.05
"""The share of all values that must be far outside the range. Fewer are only specks on a black ground."""

_places = lru_cache(maxsize=256)(spread_indices)


def check_range(name: str, pixels: NDArray[Any], encoding: Encoding, pipeline: Transform) -> None:
    """Raise ValueError if most values are far outside the range, and a transform relies on that range.

    A value is far outside if it misses the range by more than the range's own span.
    """
    low, high = encoding.low - encoding.span, encoding.low + 2 * encoding.span
    glance = pixels.flat[_places(pixels.size, _GLANCE)].tolist()
    if (low <= min(glance) and max(glance) <= high) or not (user := _first_to_assume_range(pipeline)):
        return
    values = pixels.flat[_places(pixels.size, _LOOK)]
    # A black ground is in range in any units, so it has no say.
    shown = values[np.isfinite(values) & (values != 0)]
    far = np.count_nonzero((shown < low) | (shown > high))
    if far * 2 > len(shown) and far >= _LEAST_SHARE * len(values):
        raise ValueError(
            f"{name}: its values run from about {shown.min():.4g} to {shown.max():.4g}, but {user} takes "
            f"{encoding.low:g} for black and {encoding.low + encoding.span:g} for white. Declare the range, as in "
            "Compose(..., value_range=(0, 255)), or pass value_range=None never to clamp"
        )


def check_needs_no_white(name: str, encoding: Encoding, pipeline: Transform) -> None:
    """Raise TypeError if a transform relies on a range, for a picture whose type has none."""
    if user := _first_to_assume_range(pipeline, until_float=True):
        raise TypeError(
            f"{name}: {user} needs to know the value of white, which {encoding.dtype} doesn't tell. Put "
            "ToFloat(max_value=...) before it, or pass integers of up to 16 bits"
        )


def _first_to_assume_range(pipeline: Transform, until_float: bool = False) -> str | None:
    """Return the name of the first transform that relies on the declared range, if there is one.

    The search ends at a transform that may change the picture's units, as a user's own function may. With
    `until_float`, it also ends at one that converts to floats.
    """
    for leaf in leaves(pipeline):
        if leaf._decides or leaf.p:
            if leaf._assumes_range:
                return leaf._name or type(leaf).__name__
            if leaf._opaque or leaf._changes_units or (until_float and getattr(leaf, "_to_float", False)):
                return None
    return None
