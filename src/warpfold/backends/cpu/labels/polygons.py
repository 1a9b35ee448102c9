"""The polygon or the points that a route's stages work on, in the scratch memory that they get as their tile."""

import math
from collections.abc import Iterator, Sequence

from ....jit.llvm.builder import Function
from ....jit.llvm.values import F64, I8, I64, POINTER, Traced

TOLERANCE = 1e-6
"""As in `targets.clipping`."""
MOST_POINTS = 1024
POINT = 16
"""The bytes of its x and y."""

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
    """It is positive inside the half-plane."""
    return plane[0] * x + plane[1] * y + plane[2]


def mapped(code: Function, matrix: Numbers, point: Numbers, projective: bool = True) -> list[Traced]:
    moved = [side_of(matrix[:3], *point), side_of(matrix[3:6], *point)]
    return [own / code.maximum(side_of(matrix[6:], *point), 1e-12) for own in moved] if projective else moved


class _Word:
    def __init__(self, offset: int, kind: object) -> None:
        self.offset, self.kind = offset, kind

    def __get__(self, owner: "Polygon", _: type) -> Traced:
        return (owner.tile + self.offset).load(self.kind)

    def __set__(self, owner: "Polygon", value: Traced | float) -> None:
        (owner.tile + self.offset).store(owner.code.constant(value, self.kind))


class Polygon:
    """Keypoints have their probes in `spare`, and a byte each in `flags` for whether they are visible."""

    count = _Word(_COUNT, I64)
    points = _Word(_POINTS, POINTER)
    spare = _Word(_SPARE, POINTER)
    share = _Word(_SHARE, F64)
    """Of the object that is still visible."""
    refused = _Word(_REFUSED, I64)

    def __init__(self, code: Function, tile: Traced) -> None:
        code.round_each_operation()
        self.code, self.tile, self.box, self.flags = code, tile, tile + _BOX, tile + _FLAGS

    def start(self) -> None:
        self.points = self.flags + MOST_POINTS
        self.spare = self.points + _BUFFER
        self.refused = 0

    def require(self, condition: Traced) -> None:
        """Otherwise the stage ends, and the later ones find no points."""
        with self.code.when(~condition):
            self.refused, self.count = 1, 0
        self.code.finish_if(~condition)

    def hide(self, index: Traced, condition: Traced) -> None:
        with self.code.when(condition):
            (self.flags + index).store(self.code.constant(0, I8))

    def each(self) -> Iterator[tuple[Traced, list[Traced]]]:
        """Each point's address and coordinates."""
        points = self.points
        for offset in self.code.range(0, self.count * POINT, POINT):
            yield points + offset, doubles(points + offset, 2)

    def move(self, matrix: Numbers, projective: bool = True) -> None:
        for address, point in self.each():
            put(address, mapped(self.code, matrix, point, projective))

    def extent(self) -> list[Traced]:
        """(x0, y0, x1, y1). Without points it is inside out."""
        code = self.code
        box = [code.variable(start, F64) for start in (math.inf, math.inf, -math.inf, -math.inf)]
        for _, point in self.each():
            self.require(abs(point[0] + point[1]) < math.inf)
            for own, low, high in zip(point, box[:2], box[2:]):
                low.value, high.value = code.minimum(own, low.value), code.maximum(own, high.value)
        return [own.value for own in box]

    def area(self, matrix: Numbers | None = None) -> Traced:
        """That which it would have after the matrix."""
        code, points, count, twice = self.code, self.points, self.count, self.code.variable(0, F64)
        for index in code.range(0, count):
            ends = (doubles(points + own * POINT, 2) for own in (code.where(index > 0, index, count) - 1, index))
            (x0, y0), (x, y) = (mapped(code, matrix, end) if matrix else end for end in ends)
            twice.value = twice.value + (x0 - x) * (y0 + y)
        return abs(twice.value / 2.0)

    def write_inside(self, plane: Numbers, target: Traced) -> tuple[Traced, Traced]:
        """Write the part inside the plane, which has at most MOST_POINTS. Return their number, and whether it was cut.

        It goes round from the vertex that is furthest outside. The pieces of a concave polygon stay joined along the
        plane's edge, which adds no area.
        """
        code, points, count = self.code, self.points, self.count
        self.require(count <= MOST_POINTS // 2)
        least, most, start = code.variable(math.inf, F64), code.variable(-math.inf, F64), code.variable(0)
        for index in code.range(0, count):
            side = side_of(plane, *doubles(points + index * POINT, 2))
            start.value = code.where(side < least.value, index, start.value)
            least.value, most.value = code.minimum(side, least.value), code.maximum(side, most.value)
        written, is_cut = code.variable(0), least.value < -TOLERANCE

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
        """The half-planes of a box, one after another."""
        code, (x0, y0, x1, y1) = self.code, box
        planes = code.stack(4 * 24)
        put(planes, [code.constant(own, F64) for own in (1, 0, -x0, -1, 0, x1, 0, 1, -y0, 0, -1, y1)])
        for offset in code.range(0, 4 * 24, 24):
            yield doubles(planes + offset, 3)
