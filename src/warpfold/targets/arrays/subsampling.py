"""Choosing a few of a picture's values to stand for all of them."""

import numpy as np
from numpy.typing import NDArray

_GOLDEN_RATIO = 0.6180339887498949


def spread_indices(size: int, count: int) -> NDArray[np.intp]:
    """Return `count` indices below `size`.

    They are multiples of the golden ratio, which spread evenly and fall in step with no length of row.
    """
    return (np.arange(count) * _GOLDEN_RATIO % 1 * size).astype(np.intp)
