"""The stages that take labels through a matrix, and cut off what the canvases on the way did."""

from ....jit.llvm.values import BIT, F64, pack
from ....steps import clip
from ..stage import Code, stage
from .polygons import POINT, TOLERANCE, Polygon, doubles, mapped, put, side_of


@stage
def move_upright(code: Code) -> None:
    """Take a box along its whole route, where the matrix keeps the axes and the canvases leave one window."""
    polygon = Polygon(code, code.tile)
    shares = []
    window, scales, shifts = (code.parameters(count, F64) for count in (4, 2, 2))
    box = doubles(polygon.box, 4)
    for axis, (scale, shift) in enumerate(zip(scales, shifts)):
        low, high = (clip(code, end, *window[axis::2]) for end in box[axis::2])
        whole = code.maximum(box[axis + 2] - box[axis], TOLERANCE)
        shares.append(code.where(high - low > TOLERANCE, high - low, 0.0) / whole)
        for place, (ahead, mirrored) in zip((axis, axis + 2), ((low, high), (high, low))):
            (polygon.box + place * 8).store(code.where(scale < 0.0, mirrored, ahead) * scale + shift)
    polygon.share = shares[0] * shares[1]


@stage
def outline(code: Code) -> None:
    """Start the polygon that a box stands for. The tail holds its vertices, as shares of the box's sides."""
    polygon = Polygon(code, code.tile)
    count = code.parameter()
    shares = code.tail(count * 2)
    box = doubles(polygon.box, 4)
    polygon.count = count
    polygon.share = 1.0
    for offset in code.range(0, count * POINT, POINT):
        vertex = zip(doubles(shares + offset, 2), box[:2], box[2:])
        put(polygon.points + offset, [low + share * (high - low) for share, low, high in vertex])


@stage
def move_polygon(code: Code, projective: bool) -> None:
    """Cut the polygon by the half-planes in the tail, and then take it through the matrix."""
    polygon = Polygon(code, code.tile)
    matrix = code.parameters(9, F64)
    count = code.parameter()
    planes = code.tail(count * 3)
    x0, y0, x1, y1 = polygon.extent()
    seen = None
    if projective:  # an affine map keeps ratios of area, and past a horizon there is no area
        before_horizon = code.variable(1, BIT)
        for _, point in polygon.each():
            before_horizon.value = before_horizon.value & (side_of(matrix[6:], *point) > 0.0)
        seen = [code.where(before_horizon.value, entry, float(place % 4 == 0)) for place, entry in enumerate(matrix)]
    whole = polygon.area(seen)
    is_cut = code.variable(0, BIT)
    for offset in code.range(0, count * 24, 24):
        plane = doubles(planes + offset, 3)
        with code.when(~(side_of(plane, pack([x0, x1, x1, x0]), pack([y0, y0, y1, y1])) > TOLERANCE).all()):
            polygon.require(abs(plane[0] + plane[1] + plane[2]) < float("inf"))
            is_cut.value = polygon.cut(plane) | is_cut.value
    with code.when(is_cut.value):
        polygon.share = polygon.share * (polygon.area(seen) / code.where(whole != 0.0, whole, 1.0))
    polygon.move(matrix, projective)
    put(polygon.box, polygon.extent())


@stage
def move_points(code: Code, projective: bool) -> None:
    """Like `move_polygon`, for keypoints. A point is hidden where its probe is cut off."""
    polygon = Polygon(code, code.tile)
    matrix = code.parameters(9, F64)
    count = code.parameter()
    planes = code.tail(count * 3)
    for index in code.range(0, polygon.count):
        probe = doubles(polygon.spare + index * POINT, 2)
        for offset in code.range(0, count * 24, 24):
            polygon.hide(index, ~(side_of(doubles(planes + offset, 3), *probe) >= -TOLERANCE))
        put(polygon.spare + index * POINT, mapped(code, matrix, probe, projective))
    polygon.move(matrix, projective)
