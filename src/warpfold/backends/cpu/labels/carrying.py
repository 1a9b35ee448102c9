"""The native functions that find a sample's route by its traces, and take each row of a table along it.

A route is the output's canvas, a number that is negative if it mirrors, and then records up to a zero.
"""

import math
from collections.abc import Sequence

from ....jit import INPUT, OUTPUT
from ....jit.interpreter import Machine
from ....jit.llvm.builder import Function
from ....jit.llvm.values import I8, I64, POINTER, Traced, every, total
from ....jit.workspace import DECLINED, FULL, ROOM, SCRATCH
from ....steps import clip
from ..running import address_in, run_list
from .polygons import MOST_POINTS, POINT, TOLERANCE, Polygon, doubles, put

MISSED, REFUSED = -1, -2
"""MISSED says that a trace or room was lacking, and REFUSED that Python must move this sample's objects."""
PHASES = 2

TABLE = "=7q"
"""The format of a call's `table`.

It starts with the Python objects of three dense arrays: the rows, room for the results, and room for the index of each
result's row. Then come the library's table, and the fingerprints of the first state and of the items that go before and
after the steps. BOX_RULES or POINT_RULES follow.
"""
BOX_RULES = "=7d256s"
"""The rules for boxes: the overhang allowed, whether the format is in shares of the canvas, the least visible share,
area, width and height, the greatest aspect ratio, and the format's two matrices.
"""
POINT_RULES = "=2d3q"
"""The rules for keypoints: what is added to a coordinate to make it continuous, the nudge from a point to its probe,
the column of x, whether hidden points are kept, and the object of an array with each point's twin in a mirror, or 0. A
point's *probe* is the nearby position that decides whether it is visible.
"""
SAMPLE = "=3q2d"
"""The head of a sample: the size of its steps' words, its first row, the row after its last, and its canvas.

The words follow.
"""


class _Call:
    """What `carry_boxes` and `carry_points` share. Both are `carry(sample, workspace, table, place, dry, route)`.

    That writes its results from row `place` on, and returns the row after them, MISSED or REFUSED. If `dry`, it only
    finds the route, and returns the interpreter's status. A `route` that is not 0 was made in Python.
    """

    def __init__(self, code: Function) -> None:
        sample, workspace, table, place, dry, given = code.arguments
        table = table.as_pointer()
        self.code = code
        self.rules = table + 56
        self._kept = code.variable(place)
        self.rows, self._results, self._sources = (address_in((table + at).load(POINTER)) for at in (0, 8, 16))
        self.first = (sample + 8).load(I64)
        self.stop = (sample + 16).load(I64)
        self.source = doubles(sample + 24, 2)
        route = code.variable(given.as_pointer())
        with code.when(given == 0):
            route.value = self._found(sample, workspace, table + 24, dry)
        *self.canvas, self.sign = doubles(route.value, 3)
        self._records = route.value + 24
        self.polygon = Polygon(code, (workspace + SCRATCH).load(POINTER))
        self.polygon.start()

    def _found(self, sample: Traced, workspace: Traced, names: Traced, dry: Traced) -> Traced:
        """Run the sample's steps through the traces, and return the address of its route."""
        code = self.code
        size = sample.load(I64)
        table, state, entering, leaving = ((names + field * 8).load(I64) for field in range(4))
        machine = Machine(code, table.as_pointer(), workspace)
        machine.reset()
        code.return_if(size + 32 > (workspace + ROOM).load(I64), code.where(dry != 0, dry.like(FULL), MISSED))
        machine.append(INPUT, sample + 24, 16)
        machine.grown(INPUT, 8).store(entering)
        machine.append(INPUT, sample + 40, size)
        machine.grown(INPUT, 8).store(leaving)
        status = machine.run(state, PHASES)
        code.return_if(dry != 0, status)
        code.return_if(status != 0, code.where(status == DECLINED, status.like(REFUSED), MISSED))
        return machine.bounds(OUTPUT)[0]

    def require(self, condition: Traced) -> None:
        self.code.return_if(~condition, REFUSED)

    def follow(self, row: Traced, keeps_hidden: Traced | int = 0) -> None:
        """Run the route's stages. They get the row's index in the sample as x, and `keeps_hidden` as z."""
        run_list(self.code, self._records, self.polygon.tile, row - self.first, 0, keeps_hidden)
        self.require(self.polygon.refused == 0)

    def keep(self, row: Traced, numbers: Sequence[Traced]) -> None:
        """Append a result, and note the row that it came from."""
        put(self._results + self._kept.value * (len(numbers) * 8), numbers)
        (self._sources + self._kept.value * 8).store(row)
        self._kept.value = self._kept.value + 1

    def finish(self) -> None:
        self.code.return_now(self._kept.value)


def _times(box: Sequence[Traced], matrix: Traced) -> list[Traced]:
    """Multiply four numbers, as a row vector, by the 4 x 4 matrix at this address."""
    entries = doubles(matrix, 16)
    return [total(number * entry for number, entry in zip(box, entries[column::4])) for column in range(4)]


def carry_boxes(code: Function) -> None:
    """Take a sample's boxes along its route, and keep those that pass the BOX_RULES. See `_Call`."""
    call = _Call(code)
    overhang, relative, least_share, *least, ratio = doubles(call.rules, 7)
    matrices = call.rules + 56
    source = call.source * 2
    canvas = call.canvas * 2
    polygon = call.polygon
    units = [[code.where(relative != 0.0, side, 1.0) for side in sides] for sides in (source, canvas)]
    for row in code.range(call.first, call.stop):
        read = [end * unit for end, unit in zip(_times(doubles(call.rows + row * 32, 4), matrices), units[0])]
        box = [clip(code, end, 0.0, side) for end, side in zip(read, source)]
        call.require(every(abs(a - b) < side * overhang for a, b, side in zip(box, read, source)))
        call.require((box[2] - box[0] > TOLERANCE) & (box[3] - box[1] > TOLERANCE))
        put(polygon.box, box)
        call.follow(row)
        box = doubles(polygon.box, 4)
        width, height = box[2] - box[0], box[3] - box[1]
        fits = every(size >= limit - TOLERANCE for size, limit in zip((width * height, width, height), least))
        slim = code.maximum(width, height) > code.minimum(width, height) * ratio + TOLERANCE
        with code.when((polygon.share >= least_share) & fits & ~(slim & (ratio != 0.0))):
            box = [clip(code, end, 0.0, side) / unit for end, side, unit in zip(box, canvas, units[1])]
            call.keep(row, _times(box, matrices + 128))
    call.finish()


def carry_points(code: Function) -> None:
    """Take a sample's keypoints along its route, up to MOST_POINTS at a time. See `_Call`."""
    call = _Call(code)
    shift, nudge = doubles(call.rules, 2)
    polygon = call.polygon
    column, keeps_hidden, twins = ((call.rules + at).load(I64) for at in (16, 24, 32))
    for start in code.range(call.first, call.stop, MOST_POINTS):
        polygon.count = count = code.minimum(call.stop - start, MOST_POINTS)
        for index in code.range(0, count):
            row = code.variable(start + index)
            with code.when((twins != 0) & (call.sign < 0.0)):
                row.value = (address_in(twins.as_pointer()) + row.value * 8).load(I64)
            given = [doubles(call.rows + row.value * POINT + (column ^ axis) * 8, 1)[0] for axis in (0, 1)]
            inside = every(
                (coordinate + shift >= 0.0) & (coordinate <= side) for coordinate, side in zip(given, call.source)
            )
            call.require(inside | ((keeps_hidden != 0) & (abs(given[0]) + abs(given[1]) < math.inf)))
            put(polygon.points + index * POINT, [coordinate + shift for coordinate in given])
            probe = [
                code.minimum(coordinate + shift + nudge, side - nudge) for coordinate, side in zip(given, call.source)
            ]
            put(polygon.spare + index * POINT, probe)
            (polygon.flags + index).store(inside.to(I8, signed=False))
        call.follow(start, keeps_hidden)
        for index in code.range(0, count):
            with code.when(((polygon.flags + index).load(I8) != 0) | (keeps_hidden != 0)):
                moved = (doubles(polygon.points + index * POINT + (column ^ axis) * 8, 1)[0] for axis in (0, 1))
                call.keep(start + index, [coordinate - shift for coordinate in moved])
    call.finish()


def carry_list(code: Function) -> None:
    """`carry_list(samples, workspace, table, count, carry, ends)` calls `carry` for each sample.

    Each sample's results follow the last one's, and `ends` gets what each call returned.
    """
    samples, workspace, table, count, carry, ends = code.arguments
    place = code.variable(0)
    for index in code.range(0, count):
        result = code.call(carry, (samples + index * 8).load(POINTER), workspace, table, place.value)
        (ends.as_pointer() + index * 8).store(end := index.derive(code.builder.ptrtoint(result.raw, I64)))
        place.value = code.maximum(place.value, end)
