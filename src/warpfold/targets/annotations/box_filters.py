"""Which objects pass the BoxFilters on a route."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..geometry.clipping import TOLERANCE
from ..geometry.routes import Route


def sifted(route: Route, carry: Callable[[Route], Sequence[Any]]) -> Any:
    """A flag for each object, or one for all. `carry(route)` starts with their boxes and their visible shares."""
    keep: Any = True
    for sieve, so_far in route.sieves:
        boxes, shares, *_ = carry(so_far)
        x0, y0, x1, y1 = boxes.T
        width, height = x1 - x0, y1 - y0
        keep &= (shares > 0) & (np.minimum(width, height) >= sieve.least_side - TOLERANCE)
        keep &= width * height >= sieve.least_area - TOLERANCE
        if sieve.window:
            (left, top, right, bottom), x, y = sieve.window, (x0 + x1) / 2, (y0 + y1) / 2
            keep &= (left < x) & (x < right) & (top < y) & (y < bottom)
    return keep
