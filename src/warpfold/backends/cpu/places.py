"""A pass's places as the parameters of `Positions`."""

from functools import cache

from ...plan import Pass, Place
from ...steps import Canvas, Formula, Matrix
from ...steps.matrix import is_projective, origin, takes_whole_slices
from ...steps.sampling import SELECTING
from .machine import LANES
from .parameters import Kinds, Parameters, packed
from .positions import AXIS_BYTES, Positions, Route, bend
from .program import Program
from .stage import Code, stage
from .surface import Surface
from .traced import F32, I32, POINTER

_route = cache(Route)


@stage
def _warp(code: Code, route: Route, formula: Formula, kinds: Kinds) -> None:
    positions = Positions(code, route)
    kept, code.seed = code.parameter(POINTER), code.parameter().to(I32)
    values = Parameters(code, kinds, route.dims).of_channel(0)
    for index in code.vectors():
        code.position = [position.to(F32) for position in positions.at(index)]
        for axis, moved in zip(range(route.dims), formula.function(code, list(code.position), *values), strict=True):
            positions.kept_at(kept, axis, index).store(code.constant(moved).spread(LANES).to(positions.real))


def by_slices(one: Pass, source: Surface) -> tuple[Place, Canvas, Surface]:
    """Where a pass reads, the canvas there, and the source.

    If each slice of the result comes from a whole slice of the source, they are a picture's, and the source's slices
    are in the result's order. A sampler of pictures reads the slice at its own z, and has half as many taps.
    """
    (base, matrix), canvas = one.place, one.source.canvas
    if len(canvas) == 3 and not base and takes_whole_slices(matrix):
        a, b, xz, x, c, d, yz, y, _, _, step, z = matrix[:12]
        if not (xz or yz):
            first, step = origin(step, z)
            if 0 <= first < canvas[2] and 0 <= first + step * (one.result.canvas[2] - 1) < canvas[2]:
                slices = source.moved((0, 0, first)).stepping(1, step)
                return (0, (a, b, x, c, d, y, 0.0, 0.0, 1.0)), canvas[:2], slices
    return one.place, canvas, source


class Places:
    """Adds a pass's bends to the program when a place first needs them."""

    __slots__ = ("exact", "kept", "one", "program")

    def __init__(self, program: Program, one: Pass) -> None:
        self.program, self.one = program, one
        self.exact = one.kernel in SELECTING
        self.kept = [0]

    def find(self, place: Place) -> tuple[Route, int, Matrix]:
        base, matrix = place
        while base >= len(self.kept):
            step = self.one.bends[len(self.kept) - 1]
            route, kept, own = self.find(step.place)
            self.kept.append(self.program.reserve(AXIS_BYTES * route.dims))
            if step.warp:
                kinds, words = packed(step.warp, route.dims, {})
                record = _warp(route, step.warp.formula, kinds)(kept, *own, self.kept[-1], step.warp.seed, *words)
            else:
                record = bend(route, step.border)(kept, *own, *step.canvas, self.kept[-1])
            self.program.spans.append(record)
        return (
            _route(2 if len(matrix) == 9 else 3, is_projective(matrix), base > 0, self.exact),
            self.kept[base],
            matrix,
        )
