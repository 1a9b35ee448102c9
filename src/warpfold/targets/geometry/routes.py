"""How points get from the source to the output: the maps run forwards, and every canvas and hole on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...steps import BoxFilter, Matrix
from ...steps.matrix import determinant, invert, is_projective, multiply, rows
from ..annotations.box_formats import Floats
from .clipping import TOLERANCE, HalfPlane, Polygon
from .holes import Holes
from .volume_warps import VolumeWarp
from .warps import Warp

Flags = NDArray[np.bool_]


class Arrival(NamedTuple):
    """Points at the end of a route, and whether each is visible there."""

    points: Floats
    visible: Flags
    jacobians: Floats | None
    """For each point, the 2x2 derivative of its new x and y by its old ones, if that was asked for."""


@dataclass(slots=True, eq=False)
class Route:
    """The way by which the source appears once in the output. Mixes, and borders that repeat the picture, give several.

    A route is a chain of *legs*, each of which is a matrix on two axes or on three. A warp starts a new leg. This
    object is the last leg, and `before` leads to the others.
    """

    matrix: Matrix
    bounds: list[HalfPlane]
    """Half-planes at the start of this leg. Whatever is outside any of them was cut off."""
    holes: list[tuple[Matrix, Holes]]
    """The holes on this leg, each group with the matrix from the start of the leg to its canvas."""
    ellipse: bool = False
    """Whether a box is carried as the ellipse inside it, and not as a rectangle."""
    copy: bool = False
    """Whether it is a copy that a repeating border made."""
    before: "Route | None" = None
    warp: Warp | VolumeWarp | None = None
    """The warp between `before` and this leg."""
    box_filters: tuple[tuple[BoxFilter, "Route"], ...] = ()
    """The box filters on all legs so far, each with the route that ends where it stands."""
    region: Polygon | None = None
    """At the start of this leg, a convex region outside which it carries nothing, if that is known."""
    is_reoriented: bool = False
    """Whether the maps on this leg that only reorient a scan have, together, changed its handedness."""

    @property
    def axes(self) -> int:
        return 2 if len(self.matrix) == 9 else 3

    @property
    def mirrors(self) -> bool:
        """Whether it swaps left and right."""
        earlier = bool(self.before and self.before.mirrors) != bool(self.warp and self.warp.mirrors)
        return earlier ^ (determinant(self.matrix) < 0) ^ self.is_reoriented

    def legs(self) -> list["Route"]:
        """Return the legs, from the last to the first."""
        return [self, *self.before.legs()] if self.before else [self]

    def branch(self, matrix: Matrix | None = None) -> "Route":
        """Return a copy that can be extended by itself, after the matrix if there is one."""
        matrix = multiply(matrix, self.matrix) if matrix else self.matrix
        bounds = self.bounds[:]
        holes = self.holes[:]
        return Route(
            matrix,
            bounds,
            holes,
            self.ellipse,
            self.copy,
            self.before,
            self.warp,
            self.box_filters,
            self.region,
            self.is_reoriented,
        )

    def carry(self, points: Floats, probes: Floats | None = None, jacobians: bool = False) -> Arrival:
        """Take rows of (x, y) or (x, y, z) to the output. Each is visible if its probe, a point beside it, is."""
        probes = points if probes is None else probes
        visible = np.ones(len(points), bool)
        local = np.eye(2) if jacobians else None
        for leg in reversed(self.legs()):
            if leg.warp:
                places, found = leg.warp.forward(points[:, : leg.axes])
                points = probes = np.hstack((places, points[:, leg.axes :]))
                visible = visible & found
                local = None if local is None else leg.warp.jacobians(places) @ local
            axes = leg.axes
            planes = np.array(leg.bounds).reshape(-1, axes + 1)
            square = np.array(leg.matrix).reshape(-1, axes + 1)
            visible &= (probes[:, :axes] @ planes[:, :axes].T + planes[:, axes] >= -TOLERANCE).all(axis=1)
            for matrix, holes in leg.holes:
                visible &= ~holes.contain(mapped(matrix, list(probes.T[:axes])))
            points, w = _projected(square, points)
            if leg is not self:
                probes, _ = _projected(square, probes)
            if local is not None:
                local = (square[:2, :2] - points[:, :2, None] * square[axes, :2]) / w[:, :, None] @ local
        return Arrival(points, visible, local)

    def shows(self, axes: Sequence[Floats]) -> Flags:
        """Return which points of the output came by this route.

        `axes` has an array for each axis, and they broadcast.
        """
        shown = np.ones(np.broadcast(*axes).shape, bool)
        for leg, start in self._pulled(axes):
            for plane in leg.bounds:
                shown &= _combined(plane, start) >= -TOLERANCE
        return shown

    def hides(self, axes: Sequence[Floats]) -> Flags:
        """Return which points of the output lie in a hole."""
        hidden = np.zeros(np.broadcast(*axes).shape, bool)
        left = sum(len(leg.holes) for leg in self.legs())
        for leg, start in self._pulled(axes):
            for matrix, holes in leg.holes:
                hidden |= holes.contain(mapped(matrix, start))
            if not (left := left - len(leg.holes)):
                break
        return hidden

    def _pulled(self, axes: Sequence[Floats]) -> Iterator[tuple["Route", list[Floats]]]:
        """Yield each leg, last first, with the output's points taken back to its start."""
        points = list(axes)
        for leg in self.legs():
            points[: leg.axes] = mapped(invert(leg.matrix), points[: leg.axes])
            yield leg, points[: leg.axes]
            if leg.warp:
                points[: leg.axes] = leg.warp.backward(*points[: leg.axes])


def mapped(matrix: Matrix, axes: Sequence[Floats]) -> list[Floats]:
    """Return points, given as an array for each axis, after a matrix."""
    *upper, last = rows(matrix)
    moved = [_combined(row, axes) for row in upper]
    if not is_projective(matrix):
        return moved
    w = np.maximum(_combined(last, axes), 1e-12)
    return [axis / w for axis in moved]


def _combined(row: Sequence[float], axes: Sequence[Floats]) -> Any:
    """Return one row of a matrix applied to points. Skipping zeros keeps the axes of an unturned grid apart."""
    return sum([axis * m for m, axis in zip(row, axes) if m], row[-1])


def _projected(square: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Return the points after the matrix, and the homogeneous coordinate that they were divided by.

    A z that the matrix has no axis for is left alone.
    """
    axes = len(square) - 1
    homogeneous = points[:, :axes] @ square[:, :axes].T + square[:, axes]
    w = np.maximum(homogeneous[:, axes:], 1e-12)
    moved = points.copy()
    moved[:, :axes] = homogeneous[:, :axes] / w
    return moved, w
