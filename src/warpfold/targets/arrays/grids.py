"""Where a volume's voxels lie in space.

The matrices here are those of NIfTI: 4x4 arrays that take a voxel's indices, in the array's own order.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...steps import Map, Matrix, Steps
from ...steps.matrix import apply, is_projective, jacobian
from ..aliases import Given
from ..annotations.box_formats import Floats
from .tensors import is_tensor

GRID_KEYS = "affine", "spacing"
_TO_POSITIONS = np.array([[0, 0, 1, 0.5], [0, 1, 0, 0.5], [1, 0, 0, 0.5], [0, 0, 0, 1]])
_TO_INDICES = np.array([[0, 0, 1, -0.5], [0, 1, 0, -0.5], [1, 0, 0, -0.5], [0, 0, 0, 1]])
_SAME = np.eye(4)


def on_positions(linear: Sequence[Sequence[float]], shift: Sequence[float]) -> Matrix:
    """Return the matrix of a Map in which the new voxel i is the old one at the indices `linear @ i + shift`."""
    matrix: Matrix = 0.0, 0.0, 0.0, 1.0
    for (z, y, x), offset in zip(linear, shift):
        matrix = x, y, z, offset + 0.5 - (x + y + z) / 2, *matrix
    return matrix


def on_indices(steps: Steps) -> Floats:
    """Return the matrix from a voxel's indices after the steps to its indices before them.

    Warps are left out, and perspective is replaced by its linear approximation at the centre.
    """
    total = _TO_INDICES
    for step in steps:
        if type(step) is Map:
            total = total @ (np.array(step.matrix).reshape(4, 4) if len(step.canvas) == 3 else _in_depth(step))
    return total @ _TO_POSITIONS


def _in_depth(step: Map) -> Floats:
    """Return a 2D map as a 4x4 affine matrix that leaves z alone."""
    square = np.eye(4)
    centre = np.divide(step.canvas, 2) * is_projective(step.matrix)
    square[:2, :2] = jacobian(step.matrix, step.canvas)
    square[:2, 3] = apply(step.matrix, centre.tolist()) - square[:2, :2] @ centre
    return square


def spacing_of(affine: Floats) -> Floats:
    return np.sqrt((affine[:3, :3] ** 2).sum(axis=0))


def is_same_grid(affine: Floats, other: Floats, shape: Sequence[int]) -> bool:
    """Whether two affines put every voxel of this shape in the same place, to a tenth of the finest spacing."""
    corners = np.array([(*corner, 1) for corner in itertools.product(*[(0, side) for side in shape])])
    distances = np.linalg.norm(corners @ (affine - other).T, axis=1)
    return bool(distances.max() <= 0.1 * spacing_of(affine).min())


class Grid(NamedTuple):
    """The grid of a call's volumes."""

    given: Floats = _SAME
    """The matrix from the input's indices to the world."""
    sized: bool = False
    """Whether the call gave an affine or a spacing. Otherwise the world is measured in the input's voxels."""
    oriented: bool = False
    """Whether the call gave an affine. A spacing says nothing of left and right."""
    travelled: Floats = _SAME
    """The matrix from a voxel's present indices to those in the input."""

    @property
    def affine(self) -> Floats:
        return self.given @ self.travelled

    @property
    def spacing(self) -> Floats:
        return spacing_of(self.affine)

    def finer(self, scale: float) -> "Grid":
        """Return the grid of a volume that covers the same space with `scale` times the voxels along each axis."""
        return self._replace(travelled=self.travelled @ _TO_INDICES @ np.diag([*[1 / scale] * 3, 1]) @ _TO_POSITIONS)

    def after(self, steps: Steps) -> "Grid":
        return self._replace(travelled=self.travelled @ on_indices(steps))


def _numbers(name: str, given: Given, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.array(given.tolist() if is_tensor(given) else given, float)
    except (TypeError, ValueError):
        raise TypeError(f"{name}: expected numbers in the shape {shape}, not {given!r}") from None
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{name}: expected finite numbers in the shape {shape}, not {given!r}")
    return values


def read_grid(data: Mapping[str, Any]) -> Grid | None:
    """Check the call's `affine` and `spacing`, and return their grid, or None if it has neither."""
    affine = data.get("affine")
    spacing = data.get("spacing")
    if spacing is not None and (spacing := _numbers("spacing", spacing, (3,))).min() <= 0:
        raise ValueError(f"spacing: must be above 0, not {spacing.tolist()}")
    if affine is None:
        return None if spacing is None else Grid(np.diag([*spacing, 1.0]), sized=True)
    affine = _numbers("affine", affine, (4, 4))
    if (affine[3] != (0, 0, 0, 1)).any() or abs(np.linalg.det(affine)) <= 1e-9 * spacing_of(affine).prod():
        raise ValueError(f"affine: must be invertible and end in the row (0, 0, 0, 1), but is {affine.tolist()}")
    if spacing is not None and not np.allclose(spacing, spacing_of(affine), rtol=1e-3):
        raise ValueError(f"spacing: it is {spacing.tolist()}, but the affine's is {spacing_of(affine).tolist()}")
    return Grid(affine, sized=True, oriented=True)


def grid_keys(grid: Grid, data: Mapping[str, Any]) -> dict[str, Any]:
    """Return this grid's `affine` and `spacing`: those that `data` has, in the form that it has them."""
    return {name: _like(getattr(grid, name), data[name]) for name in GRID_KEYS if data.get(name) is not None}


def _like(values: Floats, given: Given) -> Given:
    if is_tensor(given):
        return (given if given.is_floating_point() else given.float()).new_tensor(values)
    if isinstance(given, np.ndarray):
        return values.astype(given.dtype if given.dtype.kind == "f" else float)
    return values.tolist() if isinstance(given, list) else tuple(values.tolist())
