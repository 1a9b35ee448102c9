"""Homogeneous matrices as flat tuples, row by row: 9 numbers in 2D, 16 in 3D.

A draw composes a handful of them. At this size unrolled Python is several times faster than NumPy.
"""

import itertools
import math
from collections.abc import Sequence

from .scalars import greater, lesser

Matrix = tuple[float, ...]

IDENTITY: dict[int, Matrix] = {
    dims: tuple(float(i == j) for i in range(dims + 1) for j in range(dims + 1)) for dims in (2, 3)
}


_PERMUTATIONS = tuple(itertools.permutations([(1, 0, 0), (0, 1, 0), (0, 0, 1)]))


def rows(matrix: Matrix) -> list[Matrix]:
    if len(matrix) == 9:
        return [matrix[:3], matrix[3:6], matrix[6:]]
    return [matrix[:4], matrix[4:8], matrix[8:12], matrix[12:]]


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    """Return the dot product. It avoids `sum`, which from Python 3.12 rounds differently from plain additions."""
    total = 0.0
    for x, y in zip(a, b):
        total = total + x * y
    return total


def length(vector: Sequence[float]) -> float:
    return dot(vector, vector) ** 0.5


def axis_aligned(scales: Sequence[float], shifts: Sequence[float]) -> Matrix:
    """Return the matrix that computes `position * scale + shift` on each axis."""
    if len(scales) == 2:
        return (scales[0], 0.0, shifts[0], 0.0, scales[1], shifts[1], 0.0, 0.0, 1.0)
    a, b, c = scales
    x, y, z = shifts
    return (a, 0.0, 0.0, x, 0.0, b, 0.0, y, 0.0, 0.0, c, z, 0.0, 0.0, 0.0, 1.0)


def translation(shifts: Sequence[float]) -> Matrix:
    return axis_aligned((1.0,) * len(shifts), shifts)


def multiply(outer: Matrix, inner: Matrix) -> Matrix:
    """The matrix that applies `inner`, then `outer`."""
    if len(outer) != 9:
        columns = inner[::4], inner[1::4], inner[2::4], inner[3::4]
        return tuple([a * w + b * x + c * y + d * z for a, b, c, d in rows(outer) for w, x, y, z in columns])
    a, b, c, d, e, f, g, h, i = outer
    r, s, t, u, v, w, x, y, z = inner
    return (
        a * r + b * u + c * x, a * s + b * v + c * y, a * t + b * w + c * z,
        d * r + e * u + f * x, d * s + e * v + f * y, d * t + e * w + f * z,
        g * r + h * u + i * x, g * s + h * v + i * y, g * t + h * w + i * z,
    )  # fmt: skip


def _cofactor(matrix: Matrix, row: int, column: int) -> float:
    minor = tuple(m for index, m in enumerate(matrix) if index // 4 != row and index % 4 != column)
    return determinant(minor) * (-1) ** (row + column)


def determinant(matrix: Matrix) -> float:
    if len(matrix) != 9:
        return dot(matrix[:4], [_cofactor(matrix, 0, column) for column in range(4)])
    a, b, c, d, e, f, g, h, i = matrix
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def invert(matrix: Matrix) -> Matrix:
    det = determinant(matrix)
    if not 0 < abs(det) < math.inf:
        raise ValueError("the matrix is singular: it flattens the picture to a line or a point")
    if len(matrix) != 9:
        return tuple(_cofactor(matrix, column, row) / det for row in range(4) for column in range(4))
    a, b, c, d, e, f, g, h, i = matrix
    return (
        (e * i - f * h) / det, (c * h - b * i) / det, (b * f - c * e) / det,
        (f * g - d * i) / det, (a * i - c * g) / det, (c * d - a * f) / det,
        (d * h - e * g) / det, (b * g - a * h) / det, (a * e - b * d) / det,
    )  # fmt: skip


def apply(matrix: Matrix, point: Sequence[float]) -> list[float]:
    """Return where the matrix takes a point. A point on a projective map's horizon becomes NaN."""
    if len(matrix) == 9:
        a, b, c, d, e, f, g, h, i = matrix
        x, y = point
        w = g * x + h * y + i or math.nan
        return [(a * x + b * y + c) / w, (d * x + e * y + f) / w]
    x, y, z = point
    *position, w = [a * x + b * y + c * z + d for a, b, c, d in rows(matrix)]
    return [p / (w or math.nan) for p in position]


def is_projective(matrix: Matrix) -> bool:
    return matrix[6:] != (0, 0, 1) if len(matrix) == 9 else matrix[12:] != (0, 0, 0, 1)


def takes_whole_slices(matrix: Matrix) -> bool:
    """Whether a volume's matrix makes each slice from a single source slice, and the next from its neighbour."""
    zx, zy, step, z = matrix[8:12]
    return not (zx or zy or is_projective(matrix)) and abs(step) == 1 and not z % 1


def scales_and_shifts(matrix: Matrix) -> tuple[Matrix, Matrix] | None:
    """The arguments of `axis_aligned` that give this matrix, if there are any."""
    if len(matrix) == 9:
        a, b, c, d, e, f, g, h, i = matrix
        return None if b or d or g or h or i != 1 else ((a, e), (c, f))
    parts = matrix[:11:5], matrix[3:12:4]
    return parts if axis_aligned(*parts) == matrix else None


def origin(scale: float, shift: float) -> tuple[int, int]:
    """For one axis of a whole-pixel map, return the index that output index 0 reads, and a step of 1 or -1.

    No branch tells the directions apart, so one trace serves both.
    """
    if abs(scale) != 1:
        raise ValueError("a map without a kernel must move whole pixels")
    return math.floor(shift + scale / 2), math.floor(scale)


def _first_indices(matrix: Matrix) -> list[int]:
    """Return the indices of the source pixel that a map of whole pixels puts at the output's origin."""
    return [math.floor(sum(row[:-1]) * 0.5 + row[-1]) for row in rows(matrix)[:-1]]


def read_through(matrix: Matrix, strides: Sequence[int]) -> tuple[int, list[int]]:
    """Return the offset and strides of the view that equals a whole-pixel map of an array. Strides list x first."""
    columns = list(zip(*rows(matrix)[:-1]))[:-1]
    return math.floor(dot(_first_indices(matrix), strides)), [math.floor(dot(column, strides)) for column in columns]


def stays_within(matrix: Matrix, canvas: Sequence[int], source: Sequence[int]) -> bool:
    """Whether a map of whole pixels onto this canvas reads only pixels of the source. A trace needs one guard."""
    excess = 0.0
    for row, first, side in zip(rows(matrix), _first_indices(matrix), source):
        last = first + dot(row[:-1], [length - 1 for length in canvas])
        excess = greater(excess, greater(-lesser(first, last), greater(first, last) - (side - 1)))
    return excess <= 0


def is_whole(matrix: Matrix) -> bool:
    """Whether pixel centres land on pixel centres, one to one: flips, quarter turns and whole shifts."""
    if len(matrix) == 9:
        a, b, c, d, e, f, g, h, i = matrix
        return (abs(a), abs(b), abs(d), abs(e)) in ((1, 0, 0, 1), (0, 1, 1, 0)) and not (
            c % 1 or f % 1 or g or h or i != 1
        )
    a, b, c, x, d, e, f, y, g, h, i, z = matrix[:12]
    sizes = (abs(a), abs(b), abs(c)), (abs(d), abs(e), abs(f)), (abs(g), abs(h), abs(i))
    return sizes in _PERMUTATIONS and not (x % 1 or y % 1 or z % 1 or is_projective(matrix))


def jacobian(matrix: Matrix, canvas: Sequence[int]) -> list[Matrix]:
    """Return the rows of the linear part. For a projective map it is taken at the centre of the map's `canvas`."""
    *upper, last = rows(matrix)
    if not is_projective(matrix):
        return [row[:-1] for row in upper]
    centre = [size / 2 for size in canvas]
    w = dot(last, centre) + last[-1] or math.nan
    return [tuple((m - p * k) / w for m, k in zip(row[:-1], last)) for row, p in zip(upper, apply(matrix, centre))]
