"""Homogeneous matrices as flat tuples, row by row: 9 numbers in 2D, 16 in 3D.

A draw composes a handful of them. At this size unrolled Python is several times faster than NumPy.
"""

import math
from collections.abc import Sequence

import numpy as np

Matrix = tuple[float, ...]

IDENTITY: dict[int, Matrix] = {dims: tuple(np.eye(dims + 1).ravel().tolist()) for dims in (2, 3)}


def rows(matrix: Matrix) -> list[Matrix]:
    if len(matrix) == 9:
        return [matrix[:3], matrix[3:6], matrix[6:]]
    return [matrix[:4], matrix[4:8], matrix[8:12], matrix[12:]]


def axis_aligned(scales: Sequence[float], shifts: Sequence[float]) -> Matrix:
    """`position * scale + shift` on each axis."""
    if len(scales) == 2:
        return (scales[0], 0.0, shifts[0], 0.0, scales[1], shifts[1], 0.0, 0.0, 1.0)
    (a, b, c), (x, y, z) = scales, shifts
    return (a, 0.0, 0.0, x, 0.0, b, 0.0, y, 0.0, 0.0, c, z, 0.0, 0.0, 0.0, 1.0)


def translation(shifts: Sequence[float]) -> Matrix:
    return axis_aligned((1.0,) * len(shifts), shifts)


def multiply(outer: Matrix, inner: Matrix) -> Matrix:
    """The matrix that applies `inner`, then `outer`."""
    if len(outer) != 9:
        return tuple((np.reshape(outer, (4, 4)) @ np.reshape(inner, (4, 4))).ravel().tolist())
    a, b, c, d, e, f, g, h, i = outer
    r, s, t, u, v, w, x, y, z = inner
    return (
        a * r + b * u + c * x, a * s + b * v + c * y, a * t + b * w + c * z,
        d * r + e * u + f * x, d * s + e * v + f * y, d * t + e * w + f * z,
        g * r + h * u + i * x, g * s + h * v + i * y, g * t + h * w + i * z,
    )  # fmt: skip


def determinant(matrix: Matrix) -> float:
    if len(matrix) != 9:
        return float(np.linalg.det(np.reshape(matrix, (4, 4))))
    a, b, c, d, e, f, g, h, i = matrix
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def invert(matrix: Matrix) -> Matrix:
    det = determinant(matrix)
    if det == 0 or not math.isfinite(det):
        raise ValueError("the matrix is singular: it flattens the picture to a line or a point")
    if len(matrix) != 9:
        return tuple(np.linalg.inv(np.reshape(matrix, (4, 4))).ravel().tolist())
    a, b, c, d, e, f, g, h, i = matrix
    return (
        (e * i - f * h) / det, (c * h - b * i) / det, (b * f - c * e) / det,
        (f * g - d * i) / det, (a * i - c * g) / det, (c * d - a * f) / det,
        (d * h - e * g) / det, (b * g - a * h) / det, (a * e - b * d) / det,
    )  # fmt: skip


def apply(matrix: Matrix, point: Sequence[float]) -> list[float]:
    if len(matrix) == 9:
        a, b, c, d, e, f, g, h, i = matrix
        x, y = point
        w = g * x + h * y + i or math.nan
        return [(a * x + b * y + c) / w, (d * x + e * y + f) / w]
    *position, w = (sum(m * p for m, p in zip(row, point)) + row[-1] for row in rows(matrix))
    return [p / (w or math.nan) for p in position]


def is_projective(matrix: Matrix) -> bool:
    return matrix[6:] != (0, 0, 1) if len(matrix) == 9 else matrix[12:] != (0, 0, 0, 1)


def scales_and_shifts(matrix: Matrix) -> tuple[Matrix, Matrix] | None:
    """The arguments of `axis_aligned` that give this matrix, if there are any."""
    if len(matrix) == 9:
        a, b, c, d, e, f, g, h, i = matrix
        return None if b or d or g or h or i != 1 else ((a, e), (c, f))
    parts = matrix[:11:5], matrix[3:12:4]
    return parts if axis_aligned(*parts) == matrix else None


def is_whole(matrix: Matrix) -> bool:
    """Whether pixel centres land on pixel centres, one to one: flips, quarter turns and whole shifts."""
    if matrix[0] % 1 or is_projective(matrix):
        return False
    return (
        not any(m % 1 for m in matrix)
        and all(sum(map(abs, row[:-1])) == 1 for row in rows(matrix)[:-1])
        and determinant(matrix) != 0
    )


def jacobian(matrix: Matrix, canvas: Sequence[int]) -> list[Matrix]:
    """The linear part, by rows. A projective map's is taken at the centre of the `canvas` that it maps from."""
    *upper, last = rows(matrix)
    if not is_projective(matrix):
        return [row[:-1] for row in upper]
    centre = [size / 2 for size in canvas]
    w = sum(m * c for m, c in zip(last, centre)) + last[-1] or math.nan
    return [tuple((m - p * k) / w for m, k in zip(row[:-1], last)) for row, p in zip(upper, apply(matrix, centre))]
