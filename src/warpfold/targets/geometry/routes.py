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
    points: Floats
    visible: Flags
    jacobians: Floats | None
    """Of x and y."""


@dataclass(slots=True, eq=False)
class Route:
    """One appearance of the source in the output. Borders that repeat the picture, and mixes, give several.

    It is the last of a chain of legs, each of which is a matrix on two axes or on three. A warp starts a new leg.
    """

    matrix: Matrix
    bounds: list[HalfPlane]
    """What is outside any of these, at the start of this leg, was cut off."""
    holes: list[tuple[Matrix, Holes]]
    """Each with the matrix from the start of this leg to their canvas."""
    ellipse: bool = False
    copy: bool = False
    """Whether a border made it."""
    before: "Route | None" = None
    warp: Warp | VolumeWarp | None = None
    """Between `before` and this leg."""
    sieves: tuple[tuple[BoxFilter, "Route"], ...] = ()
    """Those on all legs so far, each with the route that ends where it stands."""
    region: Polygon | None = None
    """At the start of this leg, a convex region outside which it carries nothing, if that is known."""

    @property
    def axes(self) -> int:
        return 2 if len(self.matrix) == 9 else 3

    @property
    def mirrors(self) -> bool:
        earlier = bool(self.before and self.before.mirrors) != bool(self.warp and self.warp.mirrors)
        return earlier != (determinant(self.matrix) < 0)

    def legs(self) -> list["Route"]:
        """From the last to the first."""
        return [self, *self.before.legs()] if self.before else [self]

    def branch(self, matrix: Matrix | None = None) -> "Route":
        """A route that goes on by itself from here, through the matrix if there is one."""
        matrix = multiply(matrix, self.matrix) if matrix else self.matrix
        bounds, holes = self.bounds[:], self.holes[:]
        return Route(matrix, bounds, holes, self.ellipse, self.copy, self.before, self.warp, self.sieves, self.region)

    def carry(self, points: Floats, probes: Floats | None = None, jacobians: bool = False) -> Arrival:
        """Take rows of (x, y) or (x, y, z) to the output. Each is as visible as its probe, which lies next to it."""
        probes = points if probes is None else probes
        visible, local = np.ones(len(points), bool), np.eye(2) if jacobians else None
        for leg in reversed(self.legs()):
            if leg.warp:
                places, found = leg.warp.forward(points[:, : leg.axes])
                points = probes = np.hstack((places, points[:, leg.axes :]))
                visible, local = visible & found, None if local is None else leg.warp.jacobians(places) @ local
            axes = leg.axes
            planes, square = np.array(leg.bounds).reshape(-1, axes + 1), np.array(leg.matrix).reshape(-1, axes + 1)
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
        """Which points of the output came this way. There is an array for each axis, and they broadcast."""
        shown = np.ones(np.broadcast(*axes).shape, bool)
        for leg, start in self._pulled(axes):
            for plane in leg.bounds:
                shown &= _combined(plane, start) >= -TOLERANCE
        return shown

    def hides(self, axes: Sequence[Floats]) -> Flags:
        """Which points of the output lie in a hole."""
        hidden, left = np.zeros(np.broadcast(*axes).shape, bool), sum(len(leg.holes) for leg in self.legs())
        for leg, start in self._pulled(axes):
            for matrix, holes in leg.holes:
                hidden |= holes.contain(mapped(matrix, start))
            if not (left := left - len(leg.holes)):
                break
        return hidden

    def _pulled(self, axes: Sequence[Floats]) -> Iterator[tuple["Route", list[Floats]]]:
        """Each leg, with the output's points at its start."""
        points = list(axes)
        for leg in self.legs():
            points[: leg.axes] = mapped(invert(leg.matrix), points[: leg.axes])
            yield leg, points[: leg.axes]
            if leg.warp:
                points[: leg.axes] = leg.warp.backward(*points[: leg.axes])


def mapped(matrix: Matrix, axes: Sequence[Floats]) -> list[Floats]:
    """Points, as an array for each axis, through a matrix."""
    *upper, last = rows(matrix)
    moved = [_combined(row, axes) for row in upper]
    if not is_projective(matrix):
        return moved
    w = np.maximum(_combined(last, axes), 1e-12)
    return [axis / w for axis in moved]


def _combined(row: Sequence[float], axes: Sequence[Floats]) -> Any:
    """Skipping zeros keeps the axes of a grid apart, as long as nothing turns it."""
    return sum([axis * m for m, axis in zip(row, axes) if m], row[-1])


def _projected(square: Floats, points: Floats) -> tuple[Floats, Floats]:
    """The points after the matrix, which leaves a further axis alone, and what they were divided by."""
    axes = len(square) - 1
    homogeneous = points[:, :axes] @ square[:, :axes].T + square[:, axes]
    w, moved = np.maximum(homogeneous[:, axes:], 1e-12), points.copy()
    moved[:, :axes] = homogeneous[:, :axes] / w
    return moved, w
