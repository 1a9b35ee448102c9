"""A warp gives the input position of each output position. Labels need its inverse, which is found numerically.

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

DIFFERENCE = 0.05
"""The step of the finite differences that give derivatives, in pixels."""
SETTLED = 0.005
"""Newton's method stops at a step this short, in output pixels."""
NEAR = 0.5
"""An output position shows a point if it samples within this many pixels of it."""
_EXACT = 0.05
"""A point that is missed by more pixels than this is searched for again, from other starts."""
_FEW_STEPS, _MOST_STEPS = 8, 24
_COARSE, _FINE = 32, 192
"""The cells along each side of the two grids that give starting points."""
_STARTS = 6
"""How many of a grid's nodes are tried for one point."""
_NEARLY_FLAT = 0.1
"""A warp is near folding if a cell of the output samples less than this share of the mean area."""


class Warp:
    """The formula of a non-linear map, on the canvas of its output."""

    def __init__(self, formula: Pixel, canvas: Canvas) -> None:
        self.formula = formula
        self.canvas = canvas
        self._grids: dict[int, tuple[Positions, Positions, Floats]] = {}

    def backward(self, x: Floats, y: Floats) -> list[Floats]:
        """Return the input positions that these output positions sample."""
        return warp_positions(self.formula, np.broadcast_arrays(x, y))

    def forward(self, points: Floats, thorough: bool = True) -> tuple[Floats, NDArray[np.bool_]]:
        """Return where the input's points appear, and whether they do. Unless `thorough`, it may overlook hard ones.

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
        return np.stack([places.real, places.imag], axis=1), misses < NEAR

    def jacobians(self, places: Floats) -> Floats:
        """Return the derivatives of `forward` where it gave these places, or the identity where it has none."""
        with np.errstate(all="ignore"):
            _, dx, dy = self._linearised(places[:, 0] + 1j * places[:, 1])
            inverses = np.array([[dy.imag, -dy.real], [-dx.imag, dx.real]]) / _cross(dx, dy)
        return np.where(np.isfinite(inverses).all(axis=(0, 1)), inverses, np.eye(2)[..., None]).transpose(2, 0, 1)

    @lazy
    def reach(self) -> tuple[Canvas, Canvas]:
        """The corners of a box that holds all of the input that the canvas shows."""
        _, values, radii = self._grid(_COARSE)
        known = np.isfinite(values) & np.isfinite(radii)
        x = values.real[known]
        y = values.imag[known]
        margin = radii[known] + 1
        if not len(x):
            return (0, 0), (0, 0)
        return ((x - margin).min(), (y - margin).min()), ((x + margin).max(), (y + margin).max())

    @lazy
    def mirrors(self) -> bool:
        """Whether it mirrors the picture as a whole. A local fold doesn't make a left hand of a right one."""
        return bool(np.nansum(self._areas) < 0)

    @lazy
    def gentle(self) -> bool:
        """Whether it is nowhere near folding."""
        areas = -self._areas if self.mirrors else self._areas
        return bool(areas.min() > areas.mean() * _NEARLY_FLAT)

    def folds_within(self, box: Sequence[float]) -> bool:
        """Return whether some of this box of the input, (x0, y0, x1, y1), may show twice."""
        return not self.gentle and bool((self._near(box)[1:, 1:] & ((self._areas < 0) != self.mirrors)).any())

    def window(self, box: Sequence[float]) -> list[tuple[float, float]]:
        """Return the spans of the output's x and y outside which nothing samples this box, or [] if nothing does."""
        rows, columns = np.nonzero(self._near(box))
        return [
            (max(index.min() - 1, 0) * side / _COARSE, min(index.max() + 1, _COARSE) * side / _COARSE)
            for index, side in zip((columns, rows), self.canvas)
            if len(index)
        ]

    def _near(self, box: Sequence[float]) -> NDArray[np.bool_]:
        """Return which nodes of the coarse grid sample the input in or near this box."""
        x0, y0, x1, y1 = box
        _, values, radii = self._grid(_COARSE)
        x, y = values.real, values.imag
        return (x > x0 - radii) & (x < x1 + radii) & (y > y0 - radii) & (y < y1 + radii)

    @lazy
    def _areas(self) -> Floats:
        """The signed area of the input that each cell of the coarse grid samples."""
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
        """Return a grid's nodes, the positions that they sample, and how far each of those is from its neighbours."""
        if cells not in self._grids:
            x, y = (np.arange(cells + 1) * (max(side - 1, 0.5) / cells) + 0.5 for side in self.canvas)
            nodes = x + 1j * y[:, None]
            with np.errstate(all="ignore"):
                values = self._values(nodes)
                radii = np.zeros(nodes.shape)
                for near, far in ((values, radii), (values.T, radii.T)):
                    gaps = abs(near[1:] - near[:-1])
                    np.fmax(far[1:], gaps, out=far[1:])
                    np.fmax(far[:-1], gaps, out=far[:-1])
            self._grids[cells] = nodes, values, radii
        return self._grids[cells]

    def _linearised(self, places: Positions) -> tuple[Positions, Positions, Positions]:
        """Return the positions that these places sample, and the derivatives by x and by y.

        A formula need only make sense between the centres of the outermost pixels, so beyond them it is extended
        linearly.
        """
        width, height = self.canvas
        x = np.fmin(np.fmax(places.real, 0.5), width - 0.5)
        y = np.fmin(np.fmax(places.imag, 0.5), height - 0.5)
        right = np.copysign(DIFFERENCE, width / 2 - x)
        down = np.copysign(DIFFERENCE, height / 2 - y)
        inside = x + 1j * y
        here, beside, below = self._values(np.concatenate([inside, inside + right, inside + 1j * down])).reshape(3, -1)
        dx, dy = (beside - here) / right, (below - here) / down
        return here + dx * (places.real - x) + dy * (places.imag - y), dx, dy

    def _newton(self, targets: Positions, starts: Positions, most: int = _MOST_STEPS) -> tuple[Positions, Floats]:
        """Return the best places found for the targets, and by how much each misses. A harmful step is halved."""
        places = starts.copy()
        misses = np.full(len(starts), np.inf)
        steps = np.zeros_like(starts)
        active = np.arange(len(starts))
        longest = max(self.canvas) / 2
        for _ in range(most):
            trials = places[active] + steps[active]
            values, dx, dy = self._linearised(trials)
            errors = targets[active] - values
            ahead = (_cross(errors, dy) + 1j * _cross(dx, errors)) / _cross(dx, dy)
            ahead = np.where(np.isfinite(ahead), ahead, errors)
            better = abs(errors) < misses[active]
            steps[active] = np.where(better, ahead / np.maximum(abs(ahead) / longest, 1), steps[active] / 2)
            improved = active[better]
            places[improved] = trials[better]
            misses[improved] = abs(errors[better])
            if not len(active := active[abs(steps[active]) > SETTLED]):
                break
        return places, misses

    def _search(self, cells: int, lost: Indices, targets: Positions, places: Positions, misses: Floats) -> Indices:
        """Try the `lost` points again from the grid's nodes that sample nearest to them.

        `places` and `misses` are improved in place. Return the points that had any node near them.
        """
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
                if error < misses[point] and (shown or misses[point] >= NEAR):
                    places[point] = place
                    misses[point] = error
        return np.array(sorted(set(owners)), np.intp)


def _cross(a: Positions, b: Positions) -> Floats:
    return (a.conj() * b).imag
