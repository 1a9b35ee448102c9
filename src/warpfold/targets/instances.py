"""A mask for each box."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Canvas, Erase, Map, Mix, Step, Steps, named
from .box_formats import Floats
from .rasters import Delivery, Raster
from .routes import Route
from .rows import Rows
from .sides import Pairs, swap
from .stacks import Stack

Array = NDArray[Any]
Mover = Callable[[Raster, Steps, Any], None]
"""`move(raster, steps, destination)`, which is the back end's work."""

_MOST_SAMPLES = 4096
"""Of a mask's pixels, to tell which share of them is visible."""


class Instances:
    def __init__(self, name: str, given: Any, canvas: Canvas, move: Mover, sided: Pairs) -> None:
        self.name, self.stack, self._move, self._sided = name, Stack(name, given, "masks", None, canvas), move, sided
        if self.stack.form.canvas != canvas:
            raise ValueError(f"{name}: its size is {self.stack.form.canvas[::-1]}, but the image's is {canvas[::-1]}")

    def boxes(self) -> Floats:
        """Around each mask as it was given, or zeros."""
        return np.array([_box(mask) for mask in self.stack.pixels], np.float64).reshape(-1, 4)

    def moved(self, rows: Rows, steps: Steps, canvas: Canvas, delivery: Delivery | None) -> tuple[Array, list[Array]]:
        """A mask for each row, which shows only that row's copy, and channels-last views of them."""
        stack = copy(self.stack)
        stack.pixels = [stack.pixels[row] for row in rows.sources.tolist()]
        result, masks = stack.prepare(canvas, stack.form.channels, stack.form.encoding, delivery)
        self._move(stack, [_on_a_blank(step) for step in steps], masks)
        for route, places in rows.by_route():
            for mask in (masks[place] for place in places):
                if len(rows.routes) > 1:
                    _keep_only(route, mask)
                if self._sided and route.mirrors:
                    swap(self.name, mask, self._sided)
        return result, masks

    def share(self, row: int, route: Route) -> float:
        """How much of a mask is visible at the end of a route."""
        pixels = np.flatnonzero(self.stack.pixels[row].any(axis=2))
        if len(pixels) > _MOST_SAMPLES:
            # Steps of the golden ratio fall in with no pattern of rows or columns.
            pixels = pixels[(np.arange(_MOST_SAMPLES) * 0.6180339887498949 % 1 * len(pixels)).astype(np.intp)]
        y, x = np.divmod(pixels, self.stack.form.canvas[0])
        return float(route.carry(np.column_stack((x, y)) + 0.5).visible.mean())


def visible_box(mask: Array, route: Route) -> tuple[int, int, int, int]:
    """Around the pixels of a moved mask that no hole hides, or zeros."""
    x0, y0, x1, y1 = box = _box(mask)
    if not x1 or not any(leg.holes for leg in route.legs()):
        return box
    hidden = route.hides(_centres(*box))
    left, top, right, bottom = _box((mask[y0:y1, x0:x1] != 0) & ~hidden[..., None])
    return (x0 + left, y0 + top, x0 + right, y0 + bottom) if right else (0, 0, 0, 0)


def _box(mask: Array) -> tuple[int, int, int, int]:
    rows = np.flatnonzero(mask.any(axis=(1, 2)))
    if not len(rows):
        return 0, 0, 0, 0
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=(0, 2)))
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


def _keep_only(route: Route, mask: Array) -> None:
    x0, y0, x1, y1 = box = _box(mask)
    mask[y0:y1, x0:x1][~route.shows(_centres(*box))] = 0


def _centres(x0: int, y0: int, x1: int, y1: int) -> list[Array]:
    return [np.arange(x0, x1) + 0.5, np.arange(y0, y1)[:, None] + 0.5]


def _on_a_blank(step: Step) -> Step:
    """Padding, holes and other samples are no part of an object, whatever `fill_mask` says."""
    twin: Step
    if type(step) is Map and step.fill_mask:
        blank = copy(step)
        blank.fill_mask = 0
        twin = blank.restyled(step.kernel, step.mask_kernel, 0)
    elif type(step) is Erase and step.fill_mask:
        twin = Erase(step.corner, step.size, None, 0, step.region)
    elif type(step) is Mix:
        own = [piece for piece in step.pieces if piece.sample is None]
        twin = Mix(
            step.canvas, [piece._replace(steps=[*map(_on_a_blank, named(piece.steps, step.by))]) for piece in own]
        )
    else:
        return step
    twin.by = step.by
    return twin
