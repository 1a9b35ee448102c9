"""A warp gives the input position of each output position. Labels need the way back, which is found numerically.

Positions are complex numbers here, x + iy, so that a list of them is one flat array.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Pixel
from ...steps.lazy import lazy
from ...steps.numpy_math import warp_positions
from ..annotations.box_formats import Floats, Indices

Positions = NDArray[Any]

_DIFFERENCE = 0.05
_SETTLED = 0.005
"""Newton's method stops at a step this short, in output pixels."""
_NEAR = 0.5
"""A position that samples this close to a point shows it."""
_EXACT = 0.05
_FEW_STEPS, _MOST_STEPS = 8, 24
_COARSE, _FINE = 32, 192
"""Cells along each side of the grids that give starting points."""
_STARTS = 6
_NEARLY_FLAT = 0.1
"""Of the mean area that a cell of the output samples."""


class Warp:
    def __init__(self, formula: Pixel, canvas: Canvas) -> None:
        self.formula, self.canvas = formula, canvas
        self._grids: dict[int, tuple[Positions, Positions, Floats]] = {}

    def backward(self, x: Floats, y: Floats) -> list[Floats]:
        """From the output to the input, as pixels go."""
        return warp_positions(self.formula, np.broadcast_arrays(x, y))

    def forward(self, points: Floats, thorough: bool = True) -> tuple[Floats, NDArray[np.bool_]]:
        """Where the input's points appear, and whether they do. If not `thorough`, it may overlook hard ones.

        Past its canvas the warp goes on in straight lines, so a point that left has a position there.
        """
        targets = points[:, 0] + 1j * points[:, 1]
        with np.errstate(all="ignore"):
            places, misses = self._newton(targets, targets, _MOST_STEPS if thorough else _FEW_STEPS)
            if thorough:
                # Where the picture is folded, a point that was found off the canvas may be on it as well.
                lost = (misses > _EXACT) | ~(self.gentle | self._on_canvas(places))
                near = self._search(_COARSE, lost.nonzero()[0], targets, places, misses)
                self._search(_FINE, near[misses[near] > _EXACT], targets, places, misses)
        return np.stack([places.real, places.imag], axis=1), misses < _NEAR

    def jacobians(self, places: Floats) -> Floats:
        """Of `forward`, where it gave these places. Each is the identity where there is none."""
        with np.errstate(all="ignore"):
            _, dx, dy = self._linearised(places[:, 0] + 1j * places[:, 1])
            inverses = np.array([[dy.imag, -dy.real], [-dx.imag, dx.real]]) / _cross(dx, dy)
        return np.where(np.isfinite(inverses).all(axis=(0, 1)), inverses, np.eye(2)[..., None]).transpose(2, 0, 1)

    @lazy
    def reach(self) -> tuple[Canvas, Canvas]:
        """The corners of a box that holds all of the input that the canvas shows."""
        _, values, radii = self._grid(_COARSE)
        known = np.isfinite(values) & np.isfinite(radii)
        x, y, margin = values.real[known], values.imag[known], radii[known] + 1
        if not len(x):
            return (0, 0), (0, 0)
        return ((x - margin).min(), (y - margin).min()), ((x + margin).max(), (y + margin).max())

    @lazy
    def mirrors(self) -> bool:
        """Whether it does so as a whole. A local fold doesn't make a left hand of a right one."""
        return bool(np.nansum(self._areas) < 0)

    @lazy
    def gentle(self) -> bool:
        """Whether it is nowhere near folding."""
        areas = -self._areas if self.mirrors else self._areas
        return bool(areas.min() > areas.mean() * _NEARLY_FLAT)

    def folds_within(self, box: Sequence[float]) -> bool:
        """Whether some of this box of the input, (x0, y0, x1, y1), may show twice."""
        return not self.gentle and bool((self._near(box)[1:, 1:] & ((self._areas < 0) != self.mirrors)).any())

    def window(self, box: Sequence[float]) -> list[tuple[float, float]]:
        """For x and y, the span of the output outside which nothing samples this box. Empty if nothing does at all."""
        rows, columns = np.nonzero(self._near(box))
        return [
            (max(index.min() - 1, 0) * side / _COARSE, min(index.max() + 1, _COARSE) * side / _COARSE)
            for index, side in zip((columns, rows), self.canvas)
            if len(index)
        ]

    def _near(self, box: Sequence[float]) -> NDArray[np.bool_]:
        (x0, y0, x1, y1), (_, values, radii) = box, self._grid(_COARSE)
        x, y = values.real, values.imag
        return (x > x0 - radii) & (x < x1 + radii) & (y > y0 - radii) & (y < y1 + radii)

    @lazy
    def _areas(self) -> Floats:
        values = self._grid(_COARSE)[1]
        with np.errstate(all="ignore"):
            return _cross(np.diff(values, axis=1)[1:], np.diff(values, axis=0)[:, 1:])

    def _values(self, places: Positions) -> Positions:
        x, y = warp_positions(self.formula, [places.real, places.imag])
        return x + 1j * y

    def _on_canvas(self, places: Positions) -> NDArray[np.bool_]:
        width, height = self.canvas
        return (abs(places.real - width / 2) <= width / 2) & (abs(places.imag - height / 2) <= height / 2)

    def _grid(self, cells: int) -> tuple[Positions, Positions, Floats]:
        """Its nodes, their values, and how far each value is from those of the neighbours."""
        if cells not in self._grids:
            x, y = (np.arange(cells + 1) * (max(side - 1, 0.5) / cells) + 0.5 for side in self.canvas)
            nodes = x + 1j * y[:, None]
            with np.errstate(all="ignore"):
                values, radii = self._values(nodes), np.zeros(nodes.shape)
                for near, far in ((values, radii), (values.T, radii.T)):
                    gaps = abs(near[1:] - near[:-1])
                    np.fmax(far[1:], gaps, out=far[1:])
                    np.fmax(far[:-1], gaps, out=far[:-1])
            self._grids[cells] = nodes, values, radii
        return self._grids[cells]

    def _linearised(self, places: Positions) -> tuple[Positions, Positions, Positions]:
        """The values and both derivatives. A formula need only make sense between the outermost pixels' centres."""
        width, height = self.canvas
        x = np.fmin(np.fmax(places.real, 0.5), width - 0.5)
        y = np.fmin(np.fmax(places.imag, 0.5), height - 0.5)
        right, down, inside = (
            np.copysign(_DIFFERENCE, width / 2 - x),
            np.copysign(_DIFFERENCE, height / 2 - y),
            x + 1j * y,
        )
        here, beside, below = self._values(np.concatenate([inside, inside + right, inside + 1j * down])).reshape(3, -1)
        dx, dy = (beside - here) / right, (below - here) / down
        return here + dx * (places.real - x) + dy * (places.imag - y), dx, dy

    def _newton(self, targets: Positions, starts: Positions, most: int = _MOST_STEPS) -> tuple[Positions, Floats]:
        """The best places found, and by how much their values miss. A step that makes things worse is halved."""
        places, misses, steps = starts.copy(), np.full(len(starts), np.inf), np.zeros_like(starts)
        active, longest = np.arange(len(starts)), max(self.canvas) / 2
        for _ in range(most):
            trials = places[active] + steps[active]
            values, dx, dy = self._linearised(trials)
            errors = targets[active] - values
            ahead = (_cross(errors, dy) + 1j * _cross(dx, errors)) / _cross(dx, dy)
            ahead = np.where(np.isfinite(ahead), ahead, errors)
            better = abs(errors) < misses[active]
            steps[active] = np.where(better, ahead / np.maximum(abs(ahead) / longest, 1), steps[active] / 2)
            improved = active[better]
            places[improved], misses[improved] = trials[better], abs(errors[better])
            if not len(active := active[abs(steps[active]) > _SETTLED]):
                break
        return places, misses

    def _search(self, cells: int, lost: Indices, targets: Positions, places: Positions, misses: Floats) -> Indices:
        """Try again from the nodes whose values are nearest, and keep what is better. Return the points near any."""
        owners: list[int] = []
        starts: list[Positions] = []
        for point in lost.tolist():
            nodes, values, radii = self._grid(cells)
            distances = abs(values - targets[point])
            near = distances <= radii * 1.5
            starts.extend(nodes[near][distances[near].argsort()[:_STARTS]])
            owners += [point] * (len(starts) - len(owners))
        if starts:
            found, errors = self._newton(targets[owners], np.array(starts))
            misses[owners] = np.maximum(misses[owners], _EXACT)
            for point, place, error, shown in zip(owners, found, errors, self._on_canvas(found)):
                if error < misses[point] and (shown or misses[point] >= _NEAR):
                    places[point], misses[point] = place, error
        return np.array(sorted(set(owners)), np.intp)


def _cross(a: Positions, b: Positions) -> Floats:
    return (a.conj() * b).imag
