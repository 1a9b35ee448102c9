"""Which objects pass the BoxFilters on a route."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..geometry.clipping import TOLERANCE
from ..geometry.routes import Route


def passes_box_filters(route: Route, carry: Callable[[Route], Sequence[Any]]) -> Any:
    """Return for each object whether it passes all the route's box filters, or True if there are none.

    `carry(route)` takes the objects along a route. Its first two results are their boxes and their visible shares.
    """
    keep: Any = True
    for box_filter, so_far in route.box_filters:
        boxes, shares, *_ = carry(so_far)
        x0, y0, x1, y1 = boxes.T
        width, height = x1 - x0, y1 - y0
        keep &= (shares > 0) & (np.minimum(width, height) >= box_filter.least_side - TOLERANCE)
        keep &= width * height >= box_filter.least_area - TOLERANCE
        if box_filter.window:
            left, top, right, bottom = box_filter.window
            x = (x0 + x1) / 2
            y = (y0 + y1) / 2
            keep &= (left < x) & (x < right) & (top < y) & (y < bottom)
    return keep
