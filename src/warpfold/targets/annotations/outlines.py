"""Instance masks that travel as polygons, and are drawn once, at the size of the output."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...steps import Canvas, Erase, Mix, Steps
from ...steps.lazy import lazy
from ..aliases import Array
from ..arrays.rasters import TensorOutput
from ..geometry.clipping import Shape, covered, extent
from .instances import Instances, Mover, box_around, for_instance_masks
from .polygons import Polygons
from .rows import Rows


class Outlines:
    """Masks of 0 and 1 that are not drawn yet. Each object is a list of rings in pixels, or else its mask.

    Pass it as `masks` among the boxes' label fields. Indexing, or `np.asarray`, draws at the size of the input.
    """

    def __init__(self, objects: Sequence[Any], canvas: Canvas) -> None:
        self.objects = objects
        self.canvas = canvas
        self.shape = len(objects), canvas[1], canvas[0]

    def __len__(self) -> int:
        return len(self.objects)

    def __repr__(self) -> str:
        return f"<Outlines of shape {self.shape}>"

    def __getitem__(self, index: Any) -> Array:
        rows = np.arange(len(self))[index]
        chosen = Outlines([self.objects[row] for row in np.ravel(rows)], self.canvas)
        return np.asarray(chosen).reshape(np.shape(rows) + self.shape[1:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        masks = np.zeros(self.shape, np.uint8 if dtype is None else dtype)
        for mask, given, shape in zip(masks, self.objects, self.polygons("masks").shapes):
            if isinstance(given, np.ndarray):
                mask[...] = given
            _fill(mask, shape)
        return masks

    def polygons(self, name: str) -> Polygons:
        return Polygons(name, [[] if isinstance(given, np.ndarray) else given for given in self.objects], self.canvas)


def _fill(mask: Array, shape: Shape) -> None:
    """Set the pixels whose centres are inside the shape."""
    x0, y0, x1, y1 = extent(shape)
    left, top = max(math.floor(x0), 0), max(math.floor(y0), 0)
    window = mask[top : max(math.ceil(y1), 0), left : max(math.ceil(x1), 0)]
    if window.size:
        xs, ys = (np.arange(count, dtype=np.float64) + 0.5 for count in window.shape[::-1])
        window[...] = covered(shape, xs + left, ys + top)


class OutlinedInstances(Instances):
    """Instance masks that were given as `Outlines`. Objects that came with pixels are moved as masks."""

    def __init__(self, name: str, given: Outlines, canvas: Canvas, move: Mover) -> None:
        super().__init__(name, np.empty((0, *given.shape[1:]), np.uint8), canvas, move, ())
        self.polygons = given.polygons(name)
        self._has_pixels = np.array([isinstance(each, np.ndarray) for each in given.objects], bool)
        self.stack.pixels = [each[..., None] if has else None for each, has in zip(given.objects, self._has_pixels)]

    @lazy
    def boxes(self) -> list[tuple[int, int, int, int]]:
        return [(0, 0, 0, 0) if mask is None else box_around(mask) for mask in self.stack.pixels]

    def moved(
        self,
        rows: Rows,
        steps: Steps,
        canvas: Canvas,
        tensor_output: TensorOutput | None,
        shapes: list[Shape] | None = None,
    ) -> tuple[Array, list[Array]]:
        """Draw each row's polygons at the output's size. `shapes` are those polygons, if already carried."""
        result, masks = self.allocated(len(rows.sources), canvas, tensor_output)
        result[...] = 0
        for mask, shape in zip(masks, rows.carry(self.polygons.shapes).shapes if shapes is None else shapes):
            _fill(mask[..., 0], shape)
        if masks and any(type(step) is Mix or (type(step) is Erase and step.fill_mask is not None) for step in steps):
            left = self._left_of_the_picture(steps, canvas)
            for mask in masks:
                mask &= left
        if len(places := np.flatnonzero(self._has_pixels[rows.sources])):
            for place, mask in zip(places, super().moved(rows.where(places), steps, canvas, tensor_output)[1]):
                masks[place][...] = mask
        return result, masks

    def _left_of_the_picture(self, steps: Steps, canvas: Canvas) -> Array:
        """Return a mask that is 1 where the output still shows this sample's picture.

        It is needed because holes and other samples write over masks, but leave polygons whole.
        """
        stack = copy(self.stack)
        left = np.empty((*canvas[::-1], 1), np.uint8)
        stack.pixels = [np.ones((*stack.form.canvas[::-1], 1), np.uint8)]
        self._move(stack, [for_instance_masks(step) for step in steps], [left])
        return left
