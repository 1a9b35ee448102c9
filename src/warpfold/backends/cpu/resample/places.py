"""A pass's places as the parameters of `Positions`."""

from dataclasses import dataclass
from functools import cache, reduce

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, I32, POINTER
from ....plan import Bend, Pass, Place
from ....steps import Canvas, Formula, Matrix
from ....steps.matrix import is_projective, origin, takes_whole_slices
from ....steps.sampling import SELECTING
from ....steps.scalars import greater
from ..memory.surface import Surface
from ..parameters import Kinds, Parameters, packed
from ..program import BEFORE, PLACED, Program, round_up
from ..stage import Code, stage
from . import separable
from .positions import AXIS_BYTES, Positions, Route, bend

_route = cache(Route)
_KEPT_BYTES = 3 * AXIS_BYTES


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


@dataclass
class Places:
    """Where a pass keeps the positions that its bends give: for each span, or once for each axis."""

    exact: bool
    kept: int = 0
    """The address of the first bend's positions of a span."""
    by_spans: int = 1
    by_axes: int = 0
    """1 if the sampler tabulates each axis, for which it takes the bends through `tables`."""
    tables: tuple[int, int] = (0, 0)
    """The address of the first, and the size of each."""

    @staticmethod
    def of(program: Program, one: Pass) -> "Places":
        return Places(one.kernel in SELECTING, program.reserve(one.counts.bends * _KEPT_BYTES))

    def find(self, place: Place) -> tuple[Route, int, Matrix]:
        base, matrix = place
        route = _route(2 if len(matrix) == 9 else 3, is_projective(matrix), base > 0, self.exact)
        return route, self._kept(base) if route.bent else 0, matrix

    def _kept(self, number: int) -> int:
        return self.kept + (number - 1) * _KEPT_BYTES

    def tabulate(self, program: Program, one: Pass) -> None:
        """The sampler will call `along`. Paints and formulas may still need the positions of each span."""
        size = round_up((reduce(greater, one.result.canvas) + LANES) * 8, 64)
        self.tables = program.reserve(size * 3 * one.counts.bends), size
        self.by_axes, self.by_spans = 1, one.counts.bent

    def along(self, place: Place, canvas: Canvas, axis: int) -> tuple[float, ...]:
        """The parameters of `separable.Along`, for a place whose matrix keeps the axes."""
        (base, matrix), dims = place, len(canvas)
        table = self._table(base, axis) if base else 0
        return canvas[axis], table, matrix[axis * (dims + 2)], matrix[axis * (dims + 1) + dims]

    def _table(self, number: int, axis: int) -> int:
        return self.tables[0] + ((number - 1) * 3 + axis) * self.tables[1]

    def add(self, program: Program, step: Bend, canvas: Canvas) -> None:
        """Bends come the last first, so each goes before all that the pass has so far. `canvas` is the result's."""
        number = step.place[0] + 1
        if self.by_spans:
            route, kept, own = self.find(step.place)
            if step.warp:
                kinds, words = packed(step.warp, route.dims)
                record = _warp(route, step.warp.formula, kinds)(kept, *own, self._kept(number), step.warp.seed, *words)
            else:
                record = bend(route, step.border)(kept, *own, *step.canvas, self._kept(number))
            program.lists.write_first(PLACED, [record])
        if not step.warp and self.by_axes:
            packer = separable.bend_axis(number > 1, step.border)
            for axis, side in enumerate(step.canvas):
                record = packer(*self.along(step.place, canvas, axis), side, self._table(number, axis))
                program.lists.write_first(BEFORE, [record])
