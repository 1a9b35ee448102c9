"""How a map changes what a pixel measures, as functions that formulas call.

A map takes each output position to the input position that it shows. Its *slopes* are the rows of its derivative there.
"""

from collections.abc import Callable, Sequence

from ..steps import Math, Value

Vector = Sequence[Value]
Slopes = Sequence[Vector]
Rule = Callable[[Math, Vector, Slopes, Vector], list[Value]]
"""`rule(xp, channels, slopes, units)` returns the new channels. `units` are numbers that only the rule understands."""

_FLAT = 1e-12
"""A determinant is taken to be at least this far from 0."""


def dot(a: Vector, b: Vector) -> Value:
    first, *others = [x * y for x, y in zip(a, b)]
    return sum(others, first)


def linear_part(matrix: Vector, dims: int) -> Slopes:
    """Return the slopes of an affine matrix."""
    return [matrix[row * (dims + 1) :][:dims] for row in range(dims)]


def _cross(a: Vector, b: Vector) -> list[Value]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def _inverse(xp: Math, slopes: Slopes) -> list[list[Value]]:
    """Return the rows of the inverse of a 2x2 or 3x3 matrix."""
    if len(slopes) == 2:
        (a, b), (c, d) = slopes
        cofactors = [[d, c * -1.0], [b * -1.0, a]]
    else:
        cofactors = [_cross(slopes[row - 2], slopes[row - 1]) for row in range(3)]
    determinant = dot(slopes[0], cofactors[0])
    determinant = xp.where(abs(determinant) < _FLAT, _FLAT, determinant)
    return [[entry / determinant for entry in column] for column in zip(*cofactors)]


def flow(xp: Math, channels: Vector, slopes: Slopes, units: Vector) -> list[Value]:
    """A displacement in pixels goes through the forward map. A further channel stays."""
    return [*[dot(row, channels[:2]) for row in _inverse(xp, slopes)], *channels[2:]]


def disparity(xp: Math, channels: Vector, slopes: Slopes, units: Vector) -> list[Value]:
    """A displacement along x, under a map that keeps rows."""
    return [channels[0] / slopes[0][0], *channels[1:]]


def depth(xp: Math, channels: Vector, slopes: Slopes, units: Vector) -> list[Value]:
    """What is shown larger is nearer, by the root of the change of area."""
    (a, b), (c, d) = slopes
    return [channels[0] * xp.sqrt(abs(a * d - b * c))]


def normals(xp: Math, channels: Vector, slopes: Slopes, units: Vector) -> list[Value]:
    """x and y go through the rotation or the mirror that is nearest to the map. `units[0]` is -1 if y points up."""
    (a, b), (c, d) = slopes
    handedness = xp.where(a * d - b * c < 0.0, -1.0, 1.0)
    cosine = a + d * handedness
    sine = c - b * handedness
    cosine = xp.where(cosine * cosine + sine * sine < _FLAT, 1.0, cosine)  # where a warp repeats one pixel
    length = xp.sqrt(cosine * cosine + sine * sine)
    cosine = cosine / length
    sine = sine / length * units[0]
    x, y, z = channels
    return [cosine * x + sine * y, (cosine * y - sine * x) * handedness, z]


def vectors3d(xp: Math, channels: Vector, slopes: Slopes, units: Vector) -> list[Value]:
    """Physical components along the array's axes. `units` are the spacing before the map and after it, x first."""
    in_voxels = [component / spacing for component, spacing in zip(channels[::-1], units[:3])]
    moved = [dot(row, in_voxels) for row in _inverse(xp, slopes)] + in_voxels[len(slopes) :]
    return [component * spacing for component, spacing in zip(moved, units[3:])][::-1]


RULES: dict[str, Rule] = {rule.__name__: rule for rule in (flow, disparity, depth, normals, vectors3d)}
