"""Maps of two or three axes, from numbers that list the axes as arrays do."""

from collections.abc import Sequence

import numpy as np

from ....steps import Map, Math, Pixel, Steps, Table, Value, formula
from ....steps.matrix import IDENTITY, translation
from ....transforms.frame import Array
from ....transforms.volumes.maps import snapped

Shape = tuple[int, ...]

KERNELS = {"bilinear": "linear", "trilinear": "linear", "nearest": "nearest"}
"""Our kernel for each of MONAI's modes."""
BORDERS = {"border": "replicate", "zeros": "constant", "reflection": "reflect"}
"""Our border for each `padding_mode` of `grid_sample`."""
PAD_BORDERS = {"constant": "constant", "edge": "replicate", "replicate": "replicate", "reflect": "reflect_101"}
"""Our border for each `mode` of a pad."""


def shift(offsets: Sequence[float]) -> Array:
    """The homogeneous matrix that adds these to the indices."""
    matrix = np.eye(len(offsets) + 1)
    matrix[:-1, -1] = offsets
    return matrix


def about_centres(matrix: Array, old: Shape, new: Shape) -> Array:
    """Convert a matrix on indices that count from the middle of each shape to one on the arrays' own indices."""
    return shift([(side - 1) / 2 for side in old]) @ matrix @ shift([(1 - side) / 2 for side in new])


def resampling(indices: Array, shape: Shape, kernel: str, border: str, warp: Pixel | None = None) -> Map:
    """The map onto an array of this shape, whose voxel i is the old one's at `indices @ i`."""
    matrix: list[float] = []
    for *row, offset in indices[-2::-1].tolist():
        matrix += *row[::-1], offset + 0.5 - sum(row) / 2
    matrix += indices[-1].tolist()
    return Map(snapped(matrix), shape[::-1], kernel, kernel, border, warp=warp)


@formula(mixes=True)
def _listed(xp: Math, position: Value, indices: Value, starts: Value) -> Value:
    return [indices[xp.floor(at) + start] + 0.5 for at, start in zip(position, starts)]


def selection(indices: Sequence[Array], border: str = "replicate") -> Map:
    """The map that takes the voxels at these indices along each axis, such as those that torch's nearest modes take."""
    canvas = tuple(map(len, indices))[::-1]
    starts = tuple([float(sum(canvas[:axis])) for axis in range(len(canvas))])
    warp = Pixel(_listed, Table(np.concatenate(indices[::-1])), starts)
    return Map(IDENTITY[len(canvas)], canvas, "nearest", "nearest", border, warp=warp)


def box(shape: Shape, start: Sequence[int], stop: Sequence[int], border: str = "constant") -> Steps:
    """The map that cuts a box out of an array of this shape.

    The box may stick out, and the whole array needs no map.
    """
    size = tuple([b - a for a, b in zip(start, stop)])
    if size == shape and not any(start):
        return []
    is_inside = min(start) >= 0 and all(b <= side for b, side in zip(stop, shape))
    return [Map(translation([float(at) for at in start[::-1]]), size[::-1], border=None if is_inside else border)]


def cropped(shape: Shape, start: Sequence[int], stop: Sequence[int]) -> list[int]:
    """How many voxels a box cuts from the start and from the end of each axis."""
    return [max(count, 0) for side, a, b in zip(shape, start, stop) for count in (a, side - b)]
