"""The holes that were erased from one canvas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Erase
from ...steps.lazy import lazy
from ..annotations.box_formats import Floats

_MOST_COMPARISONS = 20_000
"""Beyond this many comparisons of points with boxes, it is cheaper to paint the holes and look points up."""


class Holes:
    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.steps: list[Erase] = []

    @lazy
    def boxes(self) -> Floats:
        """The first corner and the last of each hole, shaped (2, axes, holes)."""
        numbers = np.array([step.corner + step.size for step in self.steps], np.float64).T
        corners, sizes = numbers[: len(self.canvas)], numbers[len(self.canvas) :]
        return np.array([corners, corners + sizes])

    @lazy
    def are_boxes(self) -> bool:
        return not any(step.region for step in self.steps)

    def contain(self, axes: Sequence[Floats]) -> NDArray[np.bool_]:
        """Return which points lie in a hole. `axes` has an array of coordinates for each axis, and they broadcast."""
        if self.are_boxes and np.broadcast(*axes).size * len(self.steps) <= _MOST_COMPARISONS:
            inside: Any = True
            for axis, low, high in zip(axes, *self.boxes):
                inside = inside & ((axis[..., None] >= low) & (axis[..., None] < high))
            return inside.any(axis=-1)
        indices = [np.fmin(np.fmax(axis + 1, 0), side + 1).astype(np.intp) for axis, side in zip(axes, self.canvas)]
        if len(axes) == 2 and axes[0].ndim == 1 and axes[1].shape[1:] == (1,):  # an upright grid
            return self._painted[indices[1][:, 0]].take(indices[0], axis=1)
        return self._painted[tuple(indices[::-1])]

    @lazy
    def _painted(self) -> NDArray[np.bool_]:
        """A mask of the holes, with a clear margin of one pixel for the points that lie outside the canvas."""
        painted = np.zeros([side + 2 for side in self.canvas[::-1]], bool)
        canvas = painted[(slice(1, -1),) * painted.ndim]
        for step in self.steps:
            box = tuple([slice(max(start, 0), start + side) for start, side in zip(step.corner, step.size)][::-1])
            if step.region:
                canvas[box] |= np.asarray(step.region(), bool)
            else:
                canvas[box] = True
        return painted
