"""The stages that take labels through a warp.

A warp's formula maps the output to the input, so labels need its inverse. As in `targets`, Newton's method finds that.
"""

import math
from collections.abc import Iterator, Sequence

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I8, I32, I64, Traced, total
from ....steps import Formula, clip
from ..parameters import Kinds, Parameters
from ..stage import PLANE, Code, stage
from .polygons import FREE, MOST_POINTS, POINT, Polygon, doubles, put

LONGEST_SIDE = 4096
"""On a canvas with a longer side, float32 is too coarse for the derivatives."""
_DIFFERENCE, _SETTLED, _NEAR, _EXACT = 1 / 16, 0.005, 0.5, 0.05
"""In pixels: the step for derivatives, a step that ends the search, and the miss allowed to vertices and to points."""
_ROUNDING = 1e-3
_MOST_STEPS, _CELLS, _NEARLY_FLAT = 24, 32, 0.1
"""The most steps of Newton's method, the cells along a side in `_check`, and the share that counts as flat."""
_SPACING, _MOST_VERTICES = 3.0, 256
"""The distance in pixels between the vertices of a divided outline, unless that would give more than so many."""

Pair = Sequence[Traced]


@stage
def warp_tile(code: Code, formula: Formula, kinds: Kinds) -> None:
    """Replace the positions in the first two planes by those that they sample."""
    code.seed = code.parameter().to(I32)
    values = Parameters(code, kinds, 2).of_channel(0)
    for index in code.vectors():
        code.position = [code.plane(axis, index).load(F32, LANES) for axis in (0, 1)]
        for axis, moved in zip((0, 1), formula.function(code, list(code.position), *values), strict=True):
            code.plane(axis, index).store(code.constant(moved).spread(LANES))


def _cross(a: Pair, b: Pair) -> Traced:
    return a[0] * b[1] - a[1] * b[0]


class _Warp:
    """A warp and its inverse. It declares the warp's canvas, which the record of a `warp_tile` must follow."""

    def __init__(self, code: Code, polygon: Polygon) -> None:
        self.code = code
        self.polygon = polygon
        self.canvas = code.parameters(2, F32)
        self._record = code.tail(0)
        self._planes = code.tile + FREE
        code.result = self._run(0)
        with code.when(code.x == 0):
            self._check()

    def _run(self, count: int) -> Traced:
        return self.code.call(self._record.load(I64), self._record + 8, self._planes, 0, 0, 0, count)

    def backward(self, *positions: Pair) -> list[Pair]:
        """Map vectors of positions from the output to the input."""
        places = [[self._planes + (axis * PLANE + at * LANES * 4) for axis in (0, 1)] for at in range(len(positions))]
        for place, position in zip(places, positions):
            for address, coordinate in zip(place, position):
                address.store(coordinate.spread(LANES))
        self._run(len(positions) * LANES)
        return [[address.load(F32, LANES) for address in place] for place in places]

    def _check(self) -> None:
        """Refuse the sample if the warp mirrors the picture, or is near folding it anywhere."""
        code = self.code
        steps = [self.code.maximum(side - 1.0, 0.5) * (1 / _CELLS) for side in self.canvas]
        least = code.variable(math.inf, F32, LANES)
        areas = code.variable(0, F32, LANES)
        for row in code.range(1, _CELLS + 1):
            for column in code.range(1, _CELLS + 1, LANES):
                x, y = (code.iota(F32) + column.to(F32)) * steps[0] + 0.5, row.to(F32) * steps[1] + 0.5
                here, *others = self.backward((x, y), (x - steps[0], y), (x, y - steps[1]))
                area = _cross(*([a - b for a, b in zip(here, other)] for other in others))
                least.value, areas.value = code.minimum(area, least.value), areas.value + area
        mean = total(areas.value[lane] for lane in range(LANES)) * (1 / _CELLS**2)
        self.polygon.require((least.value > mean * _NEARLY_FLAT).all() & (mean > 0.0))

    def _linearised(self, place: Pair) -> tuple[Pair, Pair, Pair]:
        """Return the warp's value and both derivatives. Past the outermost pixels' centres it goes on straight."""
        code = self.code
        x, y = inside = [clip(code, coordinate, 0.5, side - 0.5) for coordinate, side in zip(place, self.canvas)]
        steps = [
            code.where(coordinate <= side * 0.5, _DIFFERENCE, -_DIFFERENCE)
            for coordinate, side in zip(inside, self.canvas)
        ]
        here, *others = self.backward(inside, (x + steps[0], y), (x, y + steps[1]))
        dx, dy = ([(a - b) / step for a, b in zip(other, here)] for other, step in zip(others, steps))
        # Where neighbouring pixels show one place, as at the edge of a band, it walks on across them.
        dx = [code.where(_length(code, dx) < _NEARLY_FLAT, least, slope) for slope, least in zip(dx, (0.25, 0.0))]
        dy = [code.where(_length(code, dy) < _NEARLY_FLAT, least, slope) for slope, least in zip(dy, (0.0, 0.25))]
        return [value + a * (place[0] - x) + b * (place[1] - y) for value, a, b in zip(here, dx, dy)], dx, dy

    def forward(self, target: Pair) -> tuple[Pair, Traced]:
        """Return the output positions that best map to the target, and by how much they miss it.

        A step that makes the miss worse is halved.
        """
        code = self.code
        longest = self.code.maximum(*self.canvas) * 0.5
        place = [code.variable(coordinate) for coordinate in target]
        step = [code.variable(0, F32, LANES) for _ in target]
        miss = code.variable(math.inf, F32, LANES)
        length = code.variable(1, F32, LANES)
        turn = code.variable(0)
        with code.loop(lambda: (length.value > _SETTLED).any() & (turn.value < _MOST_STEPS)):
            trial = [coordinate.value + ahead.value for coordinate, ahead in zip(place, step)]
            value, dx, dy = self._linearised(trial)
            error = [a - b for a, b in zip(target, value)]
            ahead = [numerator / _cross(dx, dy) for numerator in (_cross(error, dy), _cross(dx, error))]
            ahead = [code.where(_length(code, ahead) < math.inf, newton, plain) for newton, plain in zip(ahead, error)]
            better = (_length(code, error) < miss.value + _ROUNDING) & (length.value > _SETTLED)
            for axis in (0, 1):
                shortened = ahead[axis] / code.maximum(_length(code, ahead) / longest, 1.0)
                step[axis].value = code.where(better, shortened, step[axis].value * 0.5)
                place[axis].value = code.where(better, trial[axis], place[axis].value)
            miss.value = code.where(better, _length(code, error), miss.value)
            length.value, turn.value = _length(code, [part.value for part in step]), turn.value + 1
        return [coordinate.value for coordinate in place], miss.value


def _length(code: Code, vector: Pair) -> Traced:
    return code.sqrt(vector[0] * vector[0] + vector[1] * vector[1])


def _vectors(polygon: Polygon) -> Iterator[tuple[Traced, Pair, Traced]]:
    """Loop over vectors of the polygon's points: the first one's index, their coordinates, and the lanes in use."""
    code = polygon.code
    for index in code.range(0, polygon.count, LANES):
        both = (polygon.points + index * POINT).load(F64, LANES * 2).to(F32)
        live = code.iota(I32) < (polygon.count - index).to(I32)
        yield index, [code.where(live, both.shuffle(range(axis, LANES * 2, 2)), 0.5) for axis in (0, 1)], live


def _store(points: Traced, index: Traced, place: Pair) -> None:
    order = [lane + axis * LANES for lane in range(LANES) for axis in (0, 1)]
    (points + index * POINT).store(place[0].shuffle(order, place[1]).to(F64))


@stage
def bend_points(code: Code) -> None:
    """Take keypoints through a warp. Hidden ones are followed only if `z` is 1."""
    polygon = Polygon(code, code.tile)
    warp = _Warp(code, polygon)
    for index, target, live in _vectors(polygon):
        wanted = live & (((polygon.flags + index).load(I8, LANES) != 0) | (code.z != 0))
        place, miss = warp.forward([code.where(wanted, coordinate, 0.5) for coordinate in target])
        polygon.require((~wanted | (miss <= _EXACT)).all())
        for points in (polygon.points, polygon.spare):
            _store(points, index, place)


def _densify(polygon: Polygon) -> None:
    """Divide the polygon's edges into parts of about `_SPACING` pixels."""
    code = polygon.code
    points = polygon.points
    count = polygon.count
    spare = polygon.spare

    def edges() -> Iterator[tuple[Pair, Pair, Traced]]:
        for index in code.range(0, count):
            start, end = (
                doubles(points + at * POINT, 2) for at in (index, code.where(index + 1 < count, index + 1, 0))
            )
            edge = [b - a for a, b in zip(start, end)]
            yield start, edge, code.sqrt(edge[0] * edge[0] + edge[1] * edge[1])

    perimeter = code.variable(0, F64)
    written = code.variable(0)
    for *_, length in edges():
        perimeter.value = perimeter.value + length
    polygon.require((count < MOST_POINTS - _MOST_VERTICES) & (perimeter.value < math.inf))
    for start, edge, length in edges():
        parts = (length / code.maximum(perimeter.value / _MOST_VERTICES, _SPACING)).to(I64) + 1
        for part in code.range(0, parts):
            put(spare + written.value * POINT, [a + b * (part.to(F64) / parts.to(F64)) for a, b in zip(start, edge)])
            written.value = written.value + 1
    new_count = written.value
    polygon.points, polygon.spare = spare, points
    polygon.count = new_count


@stage
def bend_polygon(code: Code) -> None:
    """Take the polygon through a warp, and cut it to the warp's canvas.

    The share that is cut off is measured in the input, since the warp need not make sense outside its canvas.
    """
    polygon = Polygon(code, code.tile)
    warp = _Warp(code, polygon)
    whole = polygon.area()
    is_cut = code.variable(0)
    _densify(polygon)
    for index, target, live in _vectors(polygon):
        place, miss = warp.forward(target)
        polygon.require((~live | (miss < _NEAR)).all())
        _store(polygon.points, index, place)
    for plane in polygon.sides([whole.like(0)] * 2 + [side.to(F64) for side in warp.canvas]):
        is_cut.value = is_cut.value | polygon.cut(plane).to(I64, signed=False)
    with code.when(is_cut.value != 0):
        shown = code.tile + (FREE + 2 * PLANE)
        count = polygon.count
        code.copy(shown, polygon.points, count * POINT)
        _densify(polygon)
        for index, place, _ in _vectors(polygon):
            _store(polygon.points, index, warp.backward(place)[0])
        polygon.share = polygon.share * code.minimum(polygon.area() / code.where(whole != 0.0, whole, 1.0), 1.0)
        code.copy(polygon.points, shown, count * POINT)
        polygon.count = count
