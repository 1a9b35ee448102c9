"""The polygon or the points that a route's stages work on, in the scratch memory that they get as their tile."""

import math
from collections.abc import Iterator, Sequence

from ....jit.llvm.builder import Function
from ....jit.llvm.values import F64, I8, I64, POINTER, Traced

TOLERANCE = 1e-6
"""In pixels. It equals the tolerance with which `targets` clips polygons."""
MOST_POINTS = 1024
POINT = 16
"""The bytes of a point's x and y."""

_COUNT, _SHARE, _REFUSED, _POINTS, _SPARE, _BOX, _FLAGS = 0, 8, 16, 24, 32, 64, 128
_BUFFER = (MOST_POINTS + 64) * POINT
FREE = _FLAGS + MOST_POINTS + 2 * _BUFFER
"""From this offset on, a stage may use the scratch memory, of which there are at least 256 KiB."""

Numbers = Sequence[Traced]


def doubles(address: Traced, count: int) -> list[Traced]:
    return [(address + 8 * n).load(F64) for n in range(count)]


def put(address: Traced, numbers: Numbers) -> None:
    for n, number in enumerate(numbers):
        (address + 8 * n).store(number)


def side_of(plane: Numbers, x: Traced, y: Traced) -> Traced:
    """Return `a * x + b * y + c`, which is positive inside the half-plane (a, b, c)."""
    return plane[0] * x + plane[1] * y + plane[2]


def mapped(code: Function, matrix: Numbers, point: Numbers, projective: bool = True) -> list[Traced]:
    moved = [side_of(matrix[:3], *point), side_of(matrix[3:6], *point)]
    return (
        [coordinate / code.maximum(side_of(matrix[6:], *point), 1e-12) for coordinate in moved] if projective else moved
    )


class _Word:
    """An attribute of a Polygon that lives in its scratch memory. Reading emits a load, and setting a store."""

    def __init__(self, offset: int, kind: object) -> None:
        self.offset = offset
        self.kind = kind

    def __get__(self, owner: "Polygon", _: type) -> Traced:
        return (owner.tile + self.offset).load(self.kind)

    def __set__(self, owner: "Polygon", value: Traced | float) -> None:
        (owner.tile + self.offset).store(owner.code.constant(value, self.kind))


class Polygon:
    """The object that is being moved: a polygon's vertices, or a run of keypoints.

    Keypoints have their probes in `spare`, and a byte each in `flags` for whether they are visible.
    """

    count = _Word(_COUNT, I64)
    points = _Word(_POINTS, POINTER)
    spare = _Word(_SPARE, POINTER)
    share = _Word(_SHARE, F64)
    """The share of the object's area that is still visible."""
    refused = _Word(_REFUSED, I64)

    def __init__(self, code: Function, tile: Traced) -> None:
        code.round_each_operation()
        self.code = code
        self.tile = tile
        self.box = tile + _BOX
        self.flags = tile + _FLAGS

    def start(self) -> None:
        self.points = self.flags + MOST_POINTS
        self.spare = self.points + _BUFFER
        self.refused = 0

    def require(self, condition: Traced) -> None:
        """Refuse the sample unless the condition holds. The stage then ends, and the later ones find no points."""
        with self.code.when(~condition):
            self.refused = 1
            self.count = 0
        self.code.finish_if(~condition)

    def hide(self, index: Traced, condition: Traced) -> None:
        with self.code.when(condition):
            (self.flags + index).store(self.code.constant(0, I8))

    def each(self) -> Iterator[tuple[Traced, list[Traced]]]:
        """Loop over each point's address and coordinates."""
        points = self.points
        for offset in self.code.range(0, self.count * POINT, POINT):
            yield points + offset, doubles(points + offset, 2)

    def move(self, matrix: Numbers, projective: bool = True) -> None:
        for address, point in self.each():
            put(address, mapped(self.code, matrix, point, projective))

    def extent(self) -> list[Traced]:
        """Return the bounding box (x0, y0, x1, y1). Without points, it runs from infinity to minus infinity."""
        code = self.code
        box = [code.variable(start, F64) for start in (math.inf, math.inf, -math.inf, -math.inf)]
        for _, point in self.each():
            self.require(abs(point[0] + point[1]) < math.inf)
            for coordinate, low, high in zip(point, box[:2], box[2:]):
                low.value, high.value = code.minimum(coordinate, low.value), code.maximum(coordinate, high.value)
        return [end.value for end in box]

    def area(self, matrix: Numbers | None = None) -> Traced:
        """Return the polygon's area, or the area that it would have after the matrix."""
        code = self.code
        points = self.points
        count = self.count
        twice = self.code.variable(0, F64)
        for index in code.range(0, count):
            ends = (doubles(points + vertex * POINT, 2) for vertex in (code.where(index > 0, index, count) - 1, index))
            (x0, y0), (x, y) = (mapped(code, matrix, end) if matrix else end for end in ends)
            twice.value = twice.value + (x0 - x) * (y0 + y)
        return abs(twice.value / 2.0)

    def write_inside(self, plane: Numbers, target: Traced) -> tuple[Traced, Traced]:
        """Write the part inside the half-plane to `target`. Return its number of points, and whether it was cut.

        That part has at most MOST_POINTS. The walk starts at the vertex that is furthest outside. The pieces of a
        concave polygon stay joined along the plane's edge, which adds no area.
        """
        code = self.code
        points = self.points
        count = self.count
        self.require(count <= MOST_POINTS // 2)
        least = code.variable(math.inf, F64)
        most = code.variable(-math.inf, F64)
        start = code.variable(0)
        for index in code.range(0, count):
            side = side_of(plane, *doubles(points + index * POINT, 2))
            start.value = code.where(side < least.value, index, start.value)
            least.value, most.value = code.minimum(side, least.value), code.maximum(side, most.value)
        written = code.variable(0)
        is_cut = least.value < -TOLERANCE

        def add(point: Numbers) -> None:
            put(target + written.value * POINT, point)
            written.value = written.value + 1

        with code.when(~is_cut):
            code.copy(target, points, count * POINT)
            written.value = count
        for turn in code.range(start.value, code.where(is_cut & (most.value > TOLERANCE), start.value + count, 0)):
            ends = (code.where(index < count, index, index - count) for index in (turn, turn + 1))
            last, point = (doubles(points + index * POINT, 2) for index in ends)
            before, here = side_of(plane, *last), side_of(plane, *point)
            with code.when((here > 0.0) ^ (before > 0.0)):
                add([a + before / (before - here) * (b - a) for a, b in zip(last, point)])
            with code.when(here > 0.0):
                add(point)
        return written.value, is_cut

    def cut(self, plane: Numbers) -> Traced:
        """Keep the part inside the plane. Return whether anything was cut off."""
        self.count, is_cut = self.write_inside(plane, self.spare)
        self.points, self.spare = self.spare, self.points
        return is_cut

    def sides(self, box: Numbers) -> Iterator[list[Traced]]:
        """Loop over the four half-planes that enclose a box."""
        code = self.code
        x0, y0, x1, y1 = box
        planes = code.stack(4 * 24)
        put(planes, [code.constant(number, F64) for number in (1, 0, -x0, -1, 0, x1, 0, 1, -y0, 0, -1, y1)])
        for offset in code.range(0, 4 * 24, 24):
            yield doubles(planes + offset, 3)
