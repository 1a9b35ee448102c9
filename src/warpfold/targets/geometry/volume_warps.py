"""The way back through a warp of a volume, for the points that follow it."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Pixel
from ...steps.lazy import lazy
from ...steps.numpy_math import warp_positions
from ..annotations.box_formats import Floats

_DIFFERENCE = 0.05
_SETTLED, _NEAR = 0.005, 0.5
_MOST_STEPS = 32
_NODES = 9


class VolumeWarp:
    """As `Warp`, in three dimensions. Where the volume is folded, a point is found at one of its places."""

    def __init__(self, formula: Pixel, canvas: Canvas) -> None:
        self.formula, self.canvas = formula, canvas

    def backward(self, *axes: Floats) -> list[Floats]:
        return warp_positions(self.formula, np.broadcast_arrays(*axes))

    def forward(self, points: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Where the input's points appear, and whether they do. Newton's method; a step that harms is halved."""
        places, steps, misses = points.copy(), np.zeros_like(points), np.full(len(points), np.inf)
        active = np.arange(len(points))
        for _ in range(_MOST_STEPS):
            trials = places[active] + steps[active]
            values, slopes = self._linearised(trials)
            errors = points[active] - values
            distances = np.linalg.norm(errors, axis=1)
            better = distances < misses[active]
            ahead = np.linalg.solve(slopes, errors[..., None])[..., 0]
            steps[active] = np.where(better[:, None], ahead, steps[active] / 2)
            places[active[better]], misses[active[better]] = trials[better], distances[better]
            if not len(active := active[abs(steps[active]).max(axis=1, initial=0) > _SETTLED]):
                break
        return places, misses < _NEAR

    def jacobians(self, places: Floats) -> Floats:
        """Of `forward`, in x and y."""
        return np.array(np.linalg.inv(self._linearised(places)[1])[:, :2, :2], float)

    @lazy
    def reach(self) -> tuple[Canvas, Canvas]:
        """The corners of a box that holds all of the input that the canvas shows."""
        margin = 2 * abs(self._linearised(self._nodes)[0] - self._nodes).max() + max(self.canvas) / _NODES
        return (-margin,) * 3, tuple(side + margin for side in self.canvas)

    @lazy
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self._linearised(self._nodes)[1]).sum() < 0)

    @lazy
    def _nodes(self) -> Floats:
        return np.array(list(itertools.product(*(np.linspace(0.5, side - 0.5, _NODES) for side in self.canvas))))

    def _linearised(self, places: Floats) -> tuple[Floats, Floats]:
        """The values and their derivatives, which are the identity where the warp flattens space."""
        probes = places[:, None] + np.eye(4, 3, -1) * _DIFFERENCE
        values = np.stack(self.backward(*np.moveaxis(probes, -1, 0)), axis=1)
        slopes = (values[..., 1:] - values[..., :1]) / _DIFFERENCE
        slopes[~(abs(np.linalg.det(slopes)) > 1e-6)] = np.eye(3)
        return values[..., 0], slopes
