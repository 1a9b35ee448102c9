"""A mask for each box."""

import math
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Erase, Map, Mix, Step, Steps, named
from ...steps.lazy import lazy
from ..arrays.rasters import Raster, TensorOutput
from ..arrays.stacks import Stack
from ..geometry.routes import Route
from .rows import Rows
from .sides import Pairs, swap

Array = NDArray[Any]
Mover = Callable[[Raster, Steps, Any], None]
"""`move(raster, steps, destination)`, which is the back end's work."""

_MOST_BYTES = 4 << 30
_SAMPLES, _SAMPLES_IF_BENT = 4096, 256
"""Of a mask's pixels, to tell which share of them is visible."""


class Instances:
    def __init__(self, name: str, given: Any, canvas: Canvas, move: Mover, sided: Pairs) -> None:
        self.name, self.stack, self._move, self._sided = name, Stack(name, given, "masks", None, canvas), move, sided
        if self.stack.form.canvas != canvas:
            raise ValueError(f"{name}: its size is {self.stack.form.canvas[::-1]}, but the image's is {canvas[::-1]}")

    @lazy
    def boxes(self) -> list[tuple[int, int, int, int]]:
        """Around each mask as it was given, or zeros."""
        return [box_around(mask) for mask in self.stack.pixels]

    def allocated(self, count: int, canvas: Canvas, tensor_output: TensorOutput | None) -> tuple[Array, list[Array]]:
        stack = copy(self.stack)
        size = count * math.prod(canvas) * stack.form.channels * stack.form.encoding.dtype.itemsize
        if count > len(stack.pixels) and size > _MOST_BYTES:
            raise ValueError(f"the {count} copies in {self.name} would take {size >> 30} GiB")
        stack.pixels = range(count)
        return stack.prepare(stack.layout(canvas, stack.form.channels, stack.form.encoding, tensor_output))

    def moved(
        self, rows: Rows, steps: Steps, canvas: Canvas, tensor_output: TensorOutput | None
    ) -> tuple[Array, list[Array]]:
        """A mask for each row, which shows only that row's copy, and channels-last views of them."""
        stack, sources = copy(self.stack), rows.sources.tolist()
        result, masks = self.allocated(len(sources), canvas, tensor_output)
        moved = dict(zip(sources, masks))  # an object that has several rows is moved once
        stack.pixels = [self.stack.pixels[row] for row in moved]
        self._move(stack, [on_a_blank(step) for step in steps], list(moved.values()))
        for row, mask in zip(sources, masks):
            if mask is not moved[row]:
                mask[...] = moved[row]
        for route, places in rows.by_route():
            for mask in (masks[place] for place in places):
                if len(rows.routes) > 1:
                    _keep_only(route, mask)
                if self._sided and route.mirrors:
                    swap(self.name, mask, self._sided)
        return result, masks

    def is_visible(self, row: int, route: Route, share_of_box: float, least: float) -> bool:
        """Whether the `least` share of a mask is left at the end of a route, given the share of its box that is."""
        x0, y0, x1, y1 = self.boxes[row]
        own = self.stack.pixels[row][y0:y1, x0:x1].any(axis=2)
        if (1 - share_of_box) * own.size <= (1 - least + 1e-9) * np.count_nonzero(own):
            return True
        pixels = np.flatnonzero(own)
        most = _SAMPLES_IF_BENT if any(leg.warp for leg in route.legs()) else _SAMPLES
        if len(pixels) > most:
            # Steps of the golden ratio fall in with no pattern of rows or columns.
            pixels = pixels[(np.arange(most) * 0.6180339887498949 % 1 * len(pixels)).astype(np.intp)]
        y, x = np.divmod(pixels, x1 - x0)
        return bool(route.carry(np.column_stack((x + x0, y + y0)) + 0.5).visible.mean() >= least - 1e-9)


def visible_box(mask: Array, route: Route) -> tuple[int, int, int, int]:
    """Around the pixels of a moved mask that no hole hides, or zeros."""
    x0, y0, x1, y1 = box = box_around(mask)
    if not x1 or not any(leg.holes for leg in route.legs()):
        return box
    hidden = route.hides(_centres(*box))
    left, top, right, bottom = box_around((mask[y0:y1, x0:x1] != 0) & ~hidden[..., None])
    return (x0 + left, y0 + top, x0 + right, y0 + bottom) if right else (0, 0, 0, 0)


def box_around(mask: Array) -> tuple[int, int, int, int]:
    # Of unsigned values the maximum tells as much as `any`, and is several times quicker.
    values = mask.view(np.uint8) if mask.dtype.itemsize == 1 else mask if mask.dtype.kind == "u" else mask != 0
    rows = np.flatnonzero(values.max(axis=(1, 2), initial=0))
    if not len(rows):
        return 0, 0, 0, 0
    columns = np.flatnonzero(values[rows[0] : rows[-1] + 1].max(axis=0).max(axis=1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _keep_only(route: Route, mask: Array) -> None:
    x0, y0, x1, y1 = box = box_around(mask)
    mask[y0:y1, x0:x1][~route.shows(_centres(*box))] = 0


def _centres(x0: int, y0: int, x1: int, y1: int) -> list[Array]:
    return [np.arange(x0, x1) + 0.5, np.arange(y0, y1)[:, None] + 0.5]


def on_a_blank(step: Step) -> Step:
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
            step.canvas, [piece._replace(steps=[*map(on_a_blank, named(piece.steps, step.by))]) for piece in own]
        )
    else:
        return step
    twin.by = step.by
    return twin
