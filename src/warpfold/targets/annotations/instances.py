"""Instance masks: one mask for each box, which is dropped or repeated with it."""

import math
from collections.abc import Callable
from copy import copy

import numpy as np

from ...steps import Canvas, Erase, Map, Mix, Step, Steps, named
from ...steps.lazy import lazy
from ..aliases import Array, Given
from ..arrays.rasters import Raster, RasterPixels, TensorOutput
from ..arrays.stacks import Stack
from ..arrays.subsampling import spread_indices
from ..geometry.routes import Route
from .rows import Rows
from .sides import Pairs, swap

Mover = Callable[[Raster, Steps, RasterPixels], None]
"""`move(raster, steps, destination)` has a back end take the raster through the steps."""

_MOST_BYTES = 4 << 30
_SAMPLES, _SAMPLES_IF_BENT = 4096, 256
"""How many of a mask's pixels are followed to tell which share is visible: without a warp, and with one."""


class Instances:
    """The masks that belong to the boxes. `sided` has the pairs of ids that are swapped in a mirror."""

    def __init__(self, name: str, given: Given, canvas: Canvas, move: Mover, sided: Pairs) -> None:
        self.name = name
        self.stack = Stack(name, given, "masks", None, canvas)
        self._move = move
        self._sided = sided
        if self.stack.form.canvas != canvas:
            raise ValueError(f"{name}: its size is {self.stack.form.canvas[::-1]}, but the image's is {canvas[::-1]}")

    @lazy
    def boxes(self) -> list[tuple[int, int, int, int]]:
        """The box around each mask as it was given, or zeros if the mask is empty."""
        return [box_around(mask) for mask in self.stack.pixels]

    def allocated(self, count: int, canvas: Canvas, tensor_output: TensorOutput | None) -> tuple[Array, list[Array]]:
        """Return an unfilled result for `count` masks, and a channels-last view of each."""
        stack = copy(self.stack)
        size = count * math.prod(canvas) * stack.form.channels * stack.form.encoding.dtype.itemsize
        if count > len(stack.pixels) and size > _MOST_BYTES:
            raise ValueError(f"the {count} copies in {self.name} would take {size >> 30} GiB")
        stack.pixels = range(count)
        return stack.prepare(stack.layout(canvas, stack.form.channels, stack.form.encoding, tensor_output))

    def moved(
        self, rows: Rows, steps: Steps, canvas: Canvas, tensor_output: TensorOutput | None
    ) -> tuple[Array, list[Array]]:
        """Return a result with a mask for each row, and a channels-last view of each.

        Where an object appears several times, each row's mask shows only that row's copy.
        """
        stack = copy(self.stack)
        sources = rows.sources.tolist()
        result, masks = self.allocated(len(sources), canvas, tensor_output)
        moved = dict(zip(sources, masks))  # an object that has several rows is moved once
        stack.pixels = [self.stack.pixels[row] for row in moved]
        self._move(stack, [for_instance_masks(step) for step in steps], list(moved.values()))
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
        """Return whether at least the share `least` of a mask is left at the end of a route.

        `share_of_box` is how much is left of the box around it, which often decides the answer.
        """
        x0, y0, x1, y1 = self.boxes[row]
        covers = self.stack.pixels[row][y0:y1, x0:x1].any(axis=2)
        if (1 - share_of_box) * covers.size <= (1 - least + 1e-9) * np.count_nonzero(covers):
            return True
        pixels = np.flatnonzero(covers)
        most = _SAMPLES_IF_BENT if any(leg.warp for leg in route.legs()) else _SAMPLES
        if len(pixels) > most:
            pixels = pixels[spread_indices(len(pixels), most)]
        y, x = np.divmod(pixels, x1 - x0)
        return bool(route.carry(np.column_stack((x + x0, y + y0)) + 0.5).visible.mean() >= least - 1e-9)


def visible_box(mask: Array, route: Route) -> tuple[int, int, int, int]:
    """Return the box around the pixels of a moved mask that no hole hides, or zeros if there are none."""
    x0, y0, x1, y1 = box = box_around(mask)
    if not x1 or not any(leg.holes for leg in route.legs()):
        return box
    hidden = route.hides(_centres(*box))
    left, top, right, bottom = box_around((mask[y0:y1, x0:x1] != 0) & ~hidden[..., None])
    return (x0 + left, y0 + top, x0 + right, y0 + bottom) if right else (0, 0, 0, 0)


def box_around(mask: Array) -> tuple[int, int, int, int]:
    """Return (x0, y0, x1, y1) around the nonzero pixels of a channels-last mask, or zeros if there are none."""
    # Of unsigned values the maximum tells as much as `any`, and is several times quicker.
    values: Array
    if mask.dtype.itemsize == 1:
        values = mask.view(np.uint8)
    elif mask.dtype.kind == "u":
        values = mask
    else:
        values = mask != 0
    rows = np.flatnonzero(values.max(axis=(1, 2), initial=0))
    if not len(rows):
        return 0, 0, 0, 0
    columns = np.flatnonzero(values[rows[0] : rows[-1] + 1].max(axis=0).max(axis=1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _keep_only(route: Route, mask: Array) -> None:
    """Clear the pixels of a moved mask that came by another route."""
    x0, y0, x1, y1 = box = box_around(mask)
    mask[y0:y1, x0:x1][~route.shows(_centres(*box))] = 0


def _centres(x0: int, y0: int, x1: int, y1: int) -> list[Array]:
    return [np.arange(x0, x1) + 0.5, np.arange(y0, y1)[:, None] + 0.5]


def for_instance_masks(step: Step) -> Step:
    """Return the step as it applies to an instance mask, with 0 for its fill and without other samples.

    Padding, holes and other samples are no part of an object, whatever `fill_mask` says.
    """
    twin: Step
    if type(step) is Map and step.fill_mask:
        blank = copy(step)
        blank.fill_mask = 0
        twin = blank.restyled(step.kernel, step.mask_kernel, 0)
    elif type(step) is Erase and step.fill_mask:
        twin = Erase(step.corner, step.size, None, 0, step.region)
    elif type(step) is Mix:
        pieces = [piece for piece in step.pieces if piece.sample is None]
        twin = Mix(
            step.canvas,
            [piece._replace(steps=[*map(for_instance_masks, named(piece.steps, step.by))]) for piece in pieces],
        )
    else:
        return step
    twin.by = step.by
    return twin
