"""Carrying boxes along one affine route, which a tape gives.

It repeats the arithmetic of `targets.Boxes` operation for operation, so that both give the same bits. Whatever is
unusual there, such as a box that deserves an error, is REFUSED here.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any

from ...steps import Canvas, Matrix, clip
from .program import TAPE_BYTES
from .replay import address_in, pointers_to, programs
from .stage import SIGNATURE, Code, Variable, compile_stage
from .traced import BIT, F64, I64, POINTER, Traced, every, pack, total

MISSED, REFUSED = -1, -2
MOST_PLANES = 60
_POLYGON_BYTES = (MOST_PLANES + 8) * 16
"""Each cut adds at most one vertex."""
_FAR = 1e300
"""Four numbers below this have a finite sum."""

TABLE = "=3q8d256s"
"""The objects of three dense arrays: the rows, and room for the results and for their rows' indices.

Then the tolerance, the overhang allowed, whether the format is in shares of the canvas, the least share, area, width
and height, the greatest ratio, and the format's two matrices.
"""
SAMPLE = "=2q2d"
"""Its first row, the row after its last, and its canvas. That and the steps' numbers are the tape's inputs."""

Box = Sequence[Traced]


def program(
    canvas: Canvas, matrix: Matrix, window: Sequence[Any] | None, planes: Sequence[Any]
) -> tuple[str, list[Any]]:
    """What a tape must give, as a layout and words. An upright route has a window in place of its planes."""
    numbers = [*canvas, *matrix[:6], *(window or chain.from_iterable(planes))]
    assert len(planes) <= MOST_PLANES
    return "q" + "d" * len(numbers), [-1 if window else len(planes), *numbers]


def _doubles(address: Traced, count: int) -> list[Traced]:
    return [(address + 8 * n).load(F64) for n in range(count)]


def _put(address: Traced, numbers: Sequence[Traced]) -> None:
    for n, number in enumerate(numbers):
        (address + 8 * n).store(number)


def _times(box: Box, matrix: Traced) -> list[Traced]:
    entries = _doubles(matrix, 16)
    return [total(number * entry for number, entry in zip(box, entries[column::4])) for column in range(4)]


def _at(plane: Sequence[Traced], x: Traced, y: Traced) -> Traced:
    return plane[0] * x + plane[1] * y + plane[2]


class _Carrier:
    def __init__(self, code: Code, route: Traced, tolerance: Traced) -> None:
        self.code, self.tolerance, self.count = code, tolerance, route.load(I64)
        self.canvas, self.matrix, self.planes = _doubles(route + 8, 2), _doubles(route + 24, 6), route + 72
        self.box, self.share = [code.variable(0, F64) for _ in range(4)], code.variable(0, F64)

    def require(self, condition: Traced) -> None:
        with self.code.when(~condition):
            self.code.builder.ret(I64(REFUSED).inttoptr(POINTER))

    def carry(self, box: Box) -> tuple[list[Traced], Traced]:
        with self.code.either(self.count < 0) as (upright, slanted):
            with upright:
                self._upright(box)
            with slanted:
                self._slanted(box)
        return [own.value for own in self.box], self.share.value

    def _upright(self, box: Box) -> None:
        code, window, shares = self.code, _doubles(self.planes, 4), []
        for axis, (scale, shift) in enumerate((self.matrix[0:3:2], self.matrix[4:6])):
            low, high = (clip(code, end, *window[axis::2]) for end in box[axis::2])
            whole = code.maximum(box[axis + 2] - box[axis], self.tolerance)
            shares.append(code.where(high - low > self.tolerance, high - low, 0.0) / whole)
            for own, (ahead, mirrored) in zip(self.box[axis::2], ((low, high), (high, low))):
                own.value = code.where(scale < 0.0, mirrored, ahead) * scale + shift
        self.share.value = shares[0] * shares[1]

    def _slanted(self, box: Box) -> None:
        code, (x0, y0, x1, y1) = self.code, box
        x1, y1 = x0 + (x1 - x0), y0 + (y1 - y0)
        corners, blocks = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)], [code.stack(_POLYGON_BYTES) for _ in range(2)]
        _put(blocks[0], [number for corner in corners for number in corner])
        polygon, spare, size = code.variable(blocks[0]), code.variable(blocks[1]), code.variable(4)
        crosses, gone, (xs, ys) = code.variable(0, BIT), code.variable(0, BIT), map(pack, zip(*corners))
        for number in code.range(0, self.count):
            plane = _doubles(self.planes + number * 24, 3)
            sides = _at(plane, xs, ys)
            with code.when(~((sides > self.tolerance) & (sides < _FAR)).all()):
                self.require(abs(total(sides[corner] for corner in range(4))) < math.inf)
                gone.value = gone.value | (sides <= self.tolerance).all()
                with code.when((sides < -self.tolerance).any()):
                    crosses.value = 1
                    self._halve(polygon, spare, size, plane)
        self.share.value = 1.0
        with code.when(crosses.value):
            _put(spare.value, [number for corner in corners for number in corner])
            whole, left = self._area(spare.value, code.constant(4, I64)), self._area(polygon.value, size.value)
            self.share.value = code.where(gone.value, 0.0, left / code.where(whole != 0.0, whole, 1.0))
        for own, start in zip(self.box, (math.inf, math.inf, -math.inf, -math.inf)):
            own.value = start
        for index in code.range(0, size.value):
            point = _doubles(polygon.value + index * 16, 2)
            for axis, (low, high) in enumerate((self.box[::2], self.box[1::2])):
                moved = _at(self.matrix[axis * 3 :], *point)
                self.require(abs(moved) < math.inf)
                low.value, high.value = code.minimum(moved, low.value), code.maximum(moved, high.value)

    def _area(self, polygon: Traced, size: Traced) -> Traced:
        code, twice = self.code, self.code.variable(0, F64)
        for index in code.range(0, size):
            x0, y0 = _doubles(polygon + (code.where(index > 0, index, size) - 1) * 16, 2)
            x, y = _doubles(polygon + index * 16, 2)
            twice.value = twice.value + (x0 - x) * (y0 + y)
        return abs(twice.value / 2.0)

    def _halve(self, polygon: Variable, spare: Variable, size: Variable, plane: Sequence[Traced]) -> None:
        """Keep the part inside the plane, going round from the vertex that is furthest outside."""
        code, points, kept, count = self.code, polygon.value, spare.value, size.value
        least, most, start = code.variable(math.inf, F64), code.variable(-math.inf, F64), code.variable(0)
        for index in code.range(0, count):
            side = _at(plane, *_doubles(points + index * 16, 2))
            start.value = code.where(side < least.value, index, start.value)
            least.value, most.value = code.minimum(side, least.value), code.maximum(side, most.value)
        with code.when(least.value < -self.tolerance):
            polygon.value, spare.value, size.value = kept, points, 0
            for turn in code.range(start.value, code.where(most.value > self.tolerance, start.value + count, 0)):
                ends = (code.where(index < count, index, index - count) for index in (turn, turn + 1))
                last, point = (_doubles(points + index * 16, 2) for index in ends)
                before, here = _at(plane, *last), _at(plane, *point)
                with code.when((here > 0.0) ^ (before > 0.0)):
                    self.require((before > 0.0) | (size.value == 0))  # or rounding has made it concave
                    _put(kept + size.value * 16, [a + before / (before - here) * (b - a) for a, b in zip(last, point)])
                    size.value = size.value + 1
                with code.when(here > 0.0):
                    _put(kept + size.value * 16, point)
                    size.value = size.value + 1


def _carry_boxes(code: Code) -> None:
    code.round_each_operation()
    sample, registers = code.tile, code.stack(TAPE_BYTES)
    given = code.x.as_pointer()
    rows, results, sources = (address_in((given + at).load(POINTER)) for at in (0, 8, 16))
    tolerance, overhang, relative, least_share, *least, ratio = _doubles(given + 24, 8)
    matrices, kept, (first, stop) = given + 88, code.variable(code.y), ((sample + at).load(I64) for at in (0, 8))
    code.copy(registers, sample + 16, code.record.load(I64) * 8)
    for route in programs(code, code.record, registers):
        carrier, source = _Carrier(code, route, tolerance), _doubles(registers, 2) * 2
        units = [[code.where(relative != 0.0, side, 1.0) for side in own] for own in (source, carrier.canvas * 2)]
        for row in code.range(first, stop):
            read = [end * unit for end, unit in zip(_times(_doubles(rows + row * 32, 4), matrices), units[0])]
            box = [clip(code, end, 0.0, side) for end, side in zip(read, source)]
            carrier.require(every(abs(a - b) < side * overhang for a, b, side in zip(box, read, source)))
            carrier.require((box[2] - box[0] > tolerance) & (box[3] - box[1] > tolerance))
            box, share = carrier.carry(box)
            width, height = box[2] - box[0], box[3] - box[1]
            fits = every(own >= limit - tolerance for own, limit in zip((width * height, width, height), least))
            slim = code.maximum(width, height) > code.minimum(width, height) * ratio + tolerance
            with code.when((share >= least_share) & fits & ~(slim & (ratio != 0.0))):
                box = [clip(code, end, 0.0, side) / unit for end, side, unit in zip(box, carrier.canvas * 2, units[1])]
                _put(results + kept.value * 32, _times(box, matrices + 128))
                (sources + kept.value * 8).store(row)
                kept.value = kept.value + 1
        code.builder.ret(kept.value.as_pointer().raw)
    code.result = given.derive(I64(MISSED).inttoptr(POINTER))


def _carry_list(code: Code) -> None:
    """It lists all tapes, then all samples. A sample's results follow those of the last one that was carried."""
    carry, place = code.builder.inttoptr(code.z.raw, SIGNATURE.as_pointer()), code.variable(0)
    for index in code.range(0, code.y):
        tapes, sample = ((code.record + at * 8).load(POINTER) for at in (index, index + code.y))
        result = code.builder.call(carry, [own.raw for own in (tapes, sample, code.x, place.value, index, index)])
        (code.tile + index * 8).store(end := index.derive(code.builder.ptrtoint(result, I64)))
        place.value = code.maximum(place.value, end)


@cache
def _address() -> int:
    return compile_stage(_carry_boxes)[0]


@cache
def carrier() -> Callable[[bytes, bytes, bytes, int], int]:
    """`carry(tapes, sample, table, place)` returns the place after its results, MISSED if no tape fits, or REFUSED."""
    return ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_char_p] * 3, ctypes.c_int64)(_address())


@cache
def _list_carrier() -> Callable[[Any, Any, bytes, int, int], None]:
    signature = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_int64] * 2)
    return signature(compile_stage(_carry_list)[0])


def carry_all(tapes: list[bytes], samples: list[bytes], table: bytes) -> list[int]:
    """What `carrier` returns for each sample."""
    ends = (ctypes.c_int64 * len(samples))()
    _list_carrier()(pointers_to(tapes + samples), ends, table, len(ends), _address())
    return ends[:]
