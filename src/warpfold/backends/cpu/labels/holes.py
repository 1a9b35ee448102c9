"""The stages that take holes out of labels. They come last, and all holes lie on one canvas."""

import math
from collections.abc import Iterator

from ....jit.llvm.values import F64, I64, Traced, every
from ..stage import Code, stage
from .polygons import FREE, MOST_POINTS, POINT, TOLERANCE, Numbers, Polygon, doubles, mapped, put

GROUP = "qqdddd"
"""The format of a group of holes: their number, the address of their (x0, y0, x1, y1), and room for one hole.

An address of 0 means that one hole.
"""
_MOST_MET = 1024
"""The most holes that one polygon may overlap."""
_STACK_BYTES = 1 << 17


class _Holes:
    """The holes of a route. It declares the matrix from the output to their canvas, its inverse, and the groups."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.there = code.parameters(9, F64)
        self.back = code.parameters(9, F64)
        self._count = code.parameter()
        self._groups = code.tail(self._count * len(GROUP))

    def __iter__(self) -> Iterator[list[Traced]]:
        code = self.code
        for group in (self._groups + index * (len(GROUP) * 8) for index in code.range(0, self._count)):
            address = (group + 8).load(I64)
            first = code.where(address != 0, address.as_pointer(), group + 16)
            for index in code.range(0, group.load(I64)):
                yield doubles(first + index * 32, 4)


def _overlap(a: Numbers, b: Numbers) -> Traced:
    return every((a[axis + 2] > b[axis] + TOLERANCE) & (a[axis] < b[axis + 2] - TOLERANCE) for axis in (0, 1))


@stage
def hide_points(code: Code) -> None:
    """Hide each keypoint whose probe lies in a hole."""
    polygon = Polygon(code, code.tile)
    holes = _Holes(code)
    for index in code.range(0, polygon.count):
        x, y = mapped(code, holes.there, doubles(polygon.spare + index * POINT, 2))
        for x0, y0, x1, y1 in holes:
            polygon.hide(index, (x >= x0) & (x < x1) & (y >= y0) & (y < y1))


@stage
def subtract_holes(code: Code) -> None:
    """Cut the holes out of the polygon, and update its box and its visible share.

    A hole leaves up to four pieces. They wait on a stack, each followed by its number of points and its next hole.
    """
    polygon = Polygon(code, code.tile)
    holes = _Holes(code)
    met = code.tile + FREE
    count = code.variable(0)
    whole = polygon.area()
    polygon.move(holes.there)
    extent = polygon.extent()
    for hole in holes:
        with code.when(_overlap(extent, hole)):
            polygon.require(count.value < _MOST_MET)
            put(met + count.value * 32, hole)
            count.value = count.value + 1
    code.finish_if(count.value == 0)
    stack = met + _MOST_MET * 32
    top = code.variable(0)
    area = code.variable(0, F64)
    put(polygon.box, [area.value.like(end * math.inf) for end in (1, 1, -1, -1)])

    def push(size: Traced, following: Traced) -> None:
        top.value = top.value + (size + 1) * POINT
        put(stack + (top.value - POINT), [size, following])

    code.copy(stack, polygon.points, polygon.count * POINT)
    push(polygon.count, count.value.like(0))
    with code.loop(lambda: top.value > 0):
        points = (stack + (top.value - 16)).load(I64)
        index = code.variable((stack + (top.value - 8)).load(I64))
        polygon.count = points
        top.value = top.value - (polygon.count + 1) * POINT
        code.copy(polygon.points, stack + top.value, polygon.count * POINT)
        extent = polygon.extent()
        with code.loop(lambda: (index.value < count.value) & ~_overlap(extent, doubles(met + index.value * 32, 4))):
            index.value = index.value + 1
        with code.either(index.value < count.value) as (meets, is_clear):
            with meets:
                for plane in polygon.sides(doubles(met + index.value * 32, 4)):
                    polygon.require(top.value < _STACK_BYTES - (MOST_POINTS + 1) * POINT)
                    size, _ = polygon.write_inside([-factor for factor in plane], stack + top.value)
                    with code.when(size > 0):
                        push(size, index.value + 1)
                    polygon.cut(plane)
            with is_clear:
                polygon.move(holes.back)
                area_so_far = area.value + polygon.area()
                piece = polygon.extent()
                box = doubles(polygon.box, 4)
                area.value = area_so_far
                put(polygon.box, [*map(code.minimum, piece[:2], box[:2]), *map(code.maximum, piece[2:], box[2:])])
    polygon.share = polygon.share * area.value / code.where(whole != 0.0, whole, 1.0)
