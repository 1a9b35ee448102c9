"""The stages that take labels through a warp, against its direction, by Newton's method as in `targets.warps`."""

import math
from collections.abc import Iterator, Sequence

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I8, I32, I64, Traced, total
from ....steps import Formula, clip
from ..parameters import Kinds, Parameters
from ..stage import PLANE, Code, stage
from .polygons import FREE, MOST_POINTS, POINT, Polygon, doubles, put

LONGEST_SIDE = 4096
"""Beyond it, float32 is too coarse for the derivatives."""
_DIFFERENCE, _SETTLED, _NEAR, _EXACT = 1 / 16, 0.005, 0.5, 0.05
_ROUNDING = 1e-3
_MOST_STEPS, _CELLS, _NEARLY_FLAT = 24, 32, 0.1
_SPACING, _MOST_VERTICES = 3.0, 256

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
    """Declares its canvas, which the record of a `warp_tile` follows."""

    def __init__(self, code: Code, polygon: Polygon) -> None:
        self.code, self.polygon, self.canvas = code, polygon, code.parameters(2, F32)
        self._record, self._planes = code.tail(0), code.tile + FREE
        code.result = self._run(0)
        with code.when(code.x == 0):
            self._check()

    def _run(self, count: int) -> Traced:
        return self.code.call(self._record.load(I64), self._record + 8, self._planes, 0, 0, 0, count)

    def backward(self, *positions: Pair) -> list[Pair]:
        """From the output to the input, for vectors of positions."""
        places = [[self._planes + (axis * PLANE + at * LANES * 4) for axis in (0, 1)] for at in range(len(positions))]
        for place, position in zip(places, positions):
            for address, own in zip(place, position):
                address.store(own.spread(LANES))
        self._run(len(positions) * LANES)
        return [[address.load(F32, LANES) for address in place] for place in places]

    def _check(self) -> None:
        """Refuse it if it mirrors the picture, or is near folding it anywhere."""
        code, steps = self.code, [self.code.maximum(side - 1.0, 0.5) * (1 / _CELLS) for side in self.canvas]
        least, areas = code.variable(math.inf, F32, LANES), code.variable(0, F32, LANES)
        for row in code.range(1, _CELLS + 1):
            for column in code.range(1, _CELLS + 1, LANES):
                x, y = (code.iota(F32) + column.to(F32)) * steps[0] + 0.5, row.to(F32) * steps[1] + 0.5
                here, *others = self.backward((x, y), (x - steps[0], y), (x, y - steps[1]))
                area = _cross(*([a - b for a, b in zip(here, other)] for other in others))
                least.value, areas.value = code.minimum(area, least.value), areas.value + area
        mean = total(areas.value[lane] for lane in range(LANES)) * (1 / _CELLS**2)
        self.polygon.require((least.value > mean * _NEARLY_FLAT).all() & (mean > 0.0))

    def _linearised(self, place: Pair) -> tuple[Pair, Pair, Pair]:
        """The value and both derivatives. Past the outermost pixels' centres the warp goes on in straight lines."""
        code = self.code
        x, y = inside = [clip(code, own, 0.5, side - 0.5) for own, side in zip(place, self.canvas)]
        steps = [code.where(own <= side * 0.5, _DIFFERENCE, -_DIFFERENCE) for own, side in zip(inside, self.canvas)]
        here, *others = self.backward(inside, (x + steps[0], y), (x, y + steps[1]))
        dx, dy = ([(a - b) / step for a, b in zip(other, here)] for other, step in zip(others, steps))
        # Where neighbouring pixels show one place, as at the edge of a band, it walks on across them.
        dx = [code.where(_length(code, dx) < _NEARLY_FLAT, least, own) for own, least in zip(dx, (0.25, 0.0))]
        dy = [code.where(_length(code, dy) < _NEARLY_FLAT, least, own) for own, least in zip(dy, (0.0, 0.25))]
        return [own + a * (place[0] - x) + b * (place[1] - y) for own, a, b in zip(here, dx, dy)], dx, dy

    def forward(self, target: Pair) -> tuple[Pair, Traced]:
        """The best places found, and by how much their values miss. A step that makes things worse is halved."""
        code, longest = self.code, self.code.maximum(*self.canvas) * 0.5
        place, step = [code.variable(own) for own in target], [code.variable(0, F32, LANES) for _ in target]
        miss, length, turn = code.variable(math.inf, F32, LANES), code.variable(1, F32, LANES), code.variable(0)
        with code.loop(lambda: (length.value > _SETTLED).any() & (turn.value < _MOST_STEPS)):
            trial = [own.value + ahead.value for own, ahead in zip(place, step)]
            value, dx, dy = self._linearised(trial)
            error = [a - b for a, b in zip(target, value)]
            ahead = [own / _cross(dx, dy) for own in (_cross(error, dy), _cross(dx, error))]
            ahead = [code.where(_length(code, ahead) < math.inf, own, plain) for own, plain in zip(ahead, error)]
            better = (_length(code, error) < miss.value + _ROUNDING) & (length.value > _SETTLED)
            for axis in (0, 1):
                shortened = ahead[axis] / code.maximum(_length(code, ahead) / longest, 1.0)
                step[axis].value = code.where(better, shortened, step[axis].value * 0.5)
                place[axis].value = code.where(better, trial[axis], place[axis].value)
            miss.value = code.where(better, _length(code, error), miss.value)
            length.value, turn.value = _length(code, [own.value for own in step]), turn.value + 1
        return [own.value for own in place], miss.value


def _length(code: Code, vector: Pair) -> Traced:
    return code.sqrt(vector[0] * vector[0] + vector[1] * vector[1])


def _vectors(polygon: Polygon) -> Iterator[tuple[Traced, Pair, Traced]]:
    """For each vector of its points: the first one's index, their coordinates, and which lanes hold a point."""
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
    """Hidden points matter only if `z` is 1."""
    polygon = Polygon(code, code.tile)
    warp = _Warp(code, polygon)
    for index, target, live in _vectors(polygon):
        wanted = live & (((polygon.flags + index).load(I8, LANES) != 0) | (code.z != 0))
        place, miss = warp.forward([code.where(wanted, own, 0.5) for own in target])
        polygon.require((~wanted | (miss <= _EXACT)).all())
        for points in (polygon.points, polygon.spare):
            _store(points, index, place)


def _densify(polygon: Polygon) -> None:
    """Divide its edges to about the spacing."""
    code, points, count, spare = polygon.code, polygon.points, polygon.count, polygon.spare

    def edges() -> Iterator[tuple[Pair, Pair, Traced]]:
        for index in code.range(0, count):
            start, end = (
                doubles(points + at * POINT, 2) for at in (index, code.where(index + 1 < count, index + 1, 0))
            )
            edge = [b - a for a, b in zip(start, end)]
            yield start, edge, code.sqrt(edge[0] * edge[0] + edge[1] * edge[1])

    perimeter, written = code.variable(0, F64), code.variable(0)
    for *_, length in edges():
        perimeter.value = perimeter.value + length
    polygon.require((count < MOST_POINTS - _MOST_VERTICES) & (perimeter.value < math.inf))
    for start, edge, length in edges():
        parts = (length / code.maximum(perimeter.value / _MOST_VERTICES, _SPACING)).to(I64) + 1
        for part in code.range(0, parts):
            put(spare + written.value * POINT, [a + b * (part.to(F64) / parts.to(F64)) for a, b in zip(start, edge)])
            written.value = written.value + 1
    polygon.points, polygon.spare, polygon.count = spare, points, written.value


@stage
def bend_polygon(code: Code) -> None:
    """What the canvas cuts off is measured in the input, since the warp need not make sense outside it."""
    polygon = Polygon(code, code.tile)
    warp, whole, is_cut = _Warp(code, polygon), polygon.area(), code.variable(0)
    _densify(polygon)
    for index, target, live in _vectors(polygon):
        place, miss = warp.forward(target)
        polygon.require((~live | (miss < _NEAR)).all())
        _store(polygon.points, index, place)
    for plane in polygon.sides([whole.like(0)] * 2 + [side.to(F64) for side in warp.canvas]):
        is_cut.value = is_cut.value | polygon.cut(plane).to(I64, signed=False)
    with code.when(is_cut.value != 0):
        shown, count = code.tile + (FREE + 2 * PLANE), polygon.count
        code.copy(shown, polygon.points, count * POINT)
        _densify(polygon)
        for index, place, _ in _vectors(polygon):
            _store(polygon.points, index, warp.backward(place)[0])
        polygon.share = polygon.share * code.minimum(polygon.area() / code.where(whole != 0.0, whole, 1.0), 1.0)
        code.copy(polygon.points, shown, count * POINT)
        polygon.count = count
