"""Inverting the warp of a volume numerically, for the keypoints that follow it."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Pixel
from ...steps.lazy import lazy
from ...steps.numpy_math import warp_positions
from ..annotations.box_formats import Floats
from .warps import DIFFERENCE, NEAR, SETTLED

_MOST_STEPS = 32
_NODES = 9
"""The nodes along each side of the grid on which the whole warp is surveyed."""


class VolumeWarp:
    """A `Warp` in three dimensions. Where the volume is folded, a point is found at one of its places."""

    def __init__(self, formula: Pixel, canvas: Canvas) -> None:
        self.formula = formula
        self.canvas = canvas

    def backward(self, *axes: Floats) -> list[Floats]:
        return warp_positions(self.formula, np.broadcast_arrays(*axes))

    def forward(self, points: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Return where the input's points appear in the output, and whether they do.

        Unless the formula has an inverse, it uses Newton's method, and halves a step that makes things worse.
        """
        if inverse := self.formula.formula.inverse:
            exact = warp_positions(Pixel(inverse, *self.formula.parameters), list(points.T))
            return np.stack(exact, axis=1), np.ones(len(points), bool)
        places = points.copy()
        steps = np.zeros_like(points)
        misses = np.full(len(points), np.inf)
        active = np.arange(len(points))
        for _ in range(_MOST_STEPS):
            trials = places[active] + steps[active]
            values, slopes = self._linearised(trials)
            errors = points[active] - values
            distances = np.linalg.norm(errors, axis=1)
            better = distances < misses[active]
            ahead = np.linalg.solve(slopes, errors[..., None])[..., 0]
            steps[active] = np.where(better[:, None], ahead, steps[active] / 2)
            places[active[better]] = trials[better]
            misses[active[better]] = distances[better]
            if not len(active := active[abs(steps[active]).max(axis=1, initial=0) > SETTLED]):
                break
        return places, misses < NEAR

    def jacobians(self, places: Floats) -> Floats:
        """Return the derivatives of `forward` in x and y, where it gave these places."""
        return np.array(np.linalg.inv(self._linearised(places)[1])[:, :2, :2], float)

    @lazy
    def reach(self) -> tuple[Canvas, Canvas]:
        """The corners of a box that holds all of the input that the canvas shows."""
        margin = 2 * abs(self._linearised(self._nodes)[0] - self._nodes).max() + max(self.canvas) / _NODES
        return (-margin,) * 3, tuple(side + margin for side in self.canvas)

    @lazy
    def mirrors(self) -> bool:
        return bool(np.sign(np.linalg.det(self._linearised(self._nodes)[1])).sum() < 0)

    @lazy
    def _nodes(self) -> Floats:
        return np.array(list(itertools.product(*(np.linspace(0.5, side - 0.5, _NODES) for side in self.canvas))))

    def _linearised(self, places: Floats) -> tuple[Floats, Floats]:
        """Return the values and their derivatives, which are the identity where the warp flattens space."""
        probes = places[:, None] + np.eye(4, 3, -1) * DIFFERENCE
        values = np.stack(self.backward(*np.moveaxis(probes, -1, 0)), axis=1)
        slopes = (values[..., 1:] - values[..., :1]) / DIFFERENCE
        slopes[~(abs(np.linalg.det(slopes)) > 1e-6)] = np.eye(3)
        return values[..., 0], slopes
