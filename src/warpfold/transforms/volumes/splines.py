"""Smooth displacements of a volume, kept on a coarse grid and interpolated for each voxel."""

import math
from collections.abc import Sequence

import numpy as np

from ...steps import Canvas, Math, Pixel, Table, Value, formula
from ..distortion.displacement import TOLERANCE, locate
from ..layers import towards
from .maps import Floats

MOST_NODES = 160
"""The most nodes along each axis. A Table still holds a grid of that size."""


@formula(mixes=True)
def _displaced(xp: Math, position: Value, table: Value, last: Value, density: Value, strides: Value) -> Value:
    """Move a position by the displacement that is interpolated linearly between the nodes around it.

    The table has each node's three displacements side by side, and a spare node past the end of each axis.
    """
    nodes, shares = zip(*[locate(xp, (at - 0.5) * d, end) for at, d, end in zip(position, density, last)])

    def blended(index: Value, axis: int) -> Value:
        if axis < 0:
            return table[index]
        near, far = blended(index, axis - 1), blended(index + strides[axis], axis - 1)
        return towards.function(xp, near, far, shares[axis])

    first = nodes[0] * strides[0] + nodes[1] * strides[1] + nodes[2] * strides[2]
    return [at + blended(first + float(axis), 2) for axis, at in enumerate(position)]


def node_indices(side: int, count: int) -> Floats:
    """Where `count` nodes lie on an axis, in voxels: evenly from the first voxel's centre to the last one's."""
    return np.linspace(0, side - 1, count)


def field_warp(field: Floats, canvas: Canvas) -> Pixel:
    """The warp that reads each node from as many voxels away as `field` says.

    `field` has the shape (depth, height, width, axis).
    """
    counts = field.shape[2::-1]
    padded = np.zeros((*np.add(field.shape[:3], 1), 3), np.float32)
    padded[:-1, :-1, :-1] = field[..., ::-1]
    density = tuple([(count - 1) / max(side - 1, 1) for count, side in zip(counts, canvas)])
    strides = tuple([stride // padded.itemsize for stride in padded.strides[2::-1]])
    return Pixel(_displaced, Table(padded), tuple([count - 1 for count in counts]), density, strides)


def along_each_axis(matrices: Sequence[Floats], field: Floats) -> Floats:
    """Multiply each of the first three axes by its matrix."""
    for matrix in matrices[::-1]:
        field = np.tensordot(matrix, field, (1, 2))
    return field


def _basis(at: Floats, count: int) -> Floats:
    """The weight that each of `count` control points of a cubic B-spline has at each of these places."""
    distance = abs(at[:, None] - np.arange(count))
    return (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6


def spline_warp(controls: Floats, canvas: Canvas, margin: float = 0.5) -> Pixel:
    """The cubic B-spline of these displacements, which are laid out as for `field_warp`.

    The second control point of an axis lies `margin` voxels before the first voxel's centre, and likewise at the end.
    """
    bases = []
    for axis, (side, count) in enumerate(zip(canvas[::-1], controls.shape)):
        # A chord over a share s of a cell strays by s ** 2 / 8 of the second difference, at most.
        curvature = abs(np.diff(controls, 2, axis)).max()
        cells = math.ceil((count - 3) * max(math.sqrt(curvature / (8 * TOLERANCE)), 1))
        indices = node_indices(side, min(cells + 1, side, MOST_NODES))
        bases.append(_basis((indices + margin) / (side - 1 + 2 * margin) * (count - 3) + 1, count))
    return field_warp(along_each_axis(bases, controls), canvas)
