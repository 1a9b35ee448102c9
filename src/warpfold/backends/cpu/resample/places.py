"""Turning a pass's places into the parameters of `Positions`, and adding the stages of its bends."""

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
from .positions import AXIS_BYTES, MapKind, Positions, bend

_map_kind = cache(MapKind)
_KEPT_BYTES = 3 * AXIS_BYTES


@stage
def _warp(code: Code, map_kind: MapKind, formula: Formula, kinds: Kinds) -> None:
    """Apply a warp's formula to the span's positions, and keep the results as a bend's."""
    positions = Positions(code, map_kind)
    kept = code.parameter(POINTER)
    code.seed = code.parameter().to(I32)
    values = Parameters(code, kinds, map_kind.dims).of_channel(0)
    for index in code.vectors():
        code.position = [position.to(F32) for position in positions.at(index)]
        for axis, moved in zip(range(map_kind.dims), formula.function(code, list(code.position), *values), strict=True):
            positions.kept_at(kept, axis, index).store(code.constant(moved).spread(LANES).to(positions.real))


def by_slices(pass_: Pass, source: Surface) -> tuple[Place, Canvas, Surface]:
    """Return the place at which a pass reads, the canvas there, and the source.

    If each slice of the result comes from a whole slice of the source, the place and the canvas are two-dimensional,
    and the source's slices are put in the result's order. A sampler of pictures then reads the slice at its own z, with
    half as many taps.
    """
    base, matrix = pass_.place
    canvas = pass_.source.canvas
    if len(canvas) == 3 and not base and takes_whole_slices(matrix):
        a, b, xz, x, c, d, yz, y, _, _, step, z = matrix[:12]
        if not (xz or yz):
            first, step = origin(step, z)
            if 0 <= first < canvas[2] and 0 <= first + step * (pass_.result.canvas[2] - 1) < canvas[2]:
                slices = source.moved((0, 0, first)).stepping(1, step)
                return (0, (a, b, x, c, d, y, 0.0, 0.0, 1.0)), canvas[:2], slices
    return pass_.place, canvas, source


@dataclass
class Places:
    """Where a pass keeps the positions that its bends give: for each span, or once for each axis."""

    exact: bool
    """Whether positions are doubles."""
    kept: int = 0
    """The address of the first bend's positions of a span."""
    by_spans: int = 1
    """Nonzero if any stage needs the bends' positions for each span."""
    by_axes: int = 0
    """1 if the sampler tabulates each axis, for which it takes the bends through `tables`."""
    tables: tuple[int, int] = (0, 0)
    """The address of the first table of a bend's positions along an axis, and the size of each."""

    @staticmethod
    def of(program: Program, pass_: Pass) -> "Places":
        return Places(pass_.kernel in SELECTING, program.reserve(pass_.counts.bends * _KEPT_BYTES))

    def find(self, place: Place) -> tuple[MapKind, int, Matrix]:
        """Return a place's MapKind, the address of the bend's positions that it starts from or 0, and its matrix."""
        base, matrix = place
        map_kind = _map_kind(2 if len(matrix) == 9 else 3, is_projective(matrix), base > 0, self.exact)
        return map_kind, self._kept(base) if map_kind.bent else 0, matrix

    def _kept(self, number: int) -> int:
        return self.kept + (number - 1) * _KEPT_BYTES

    def tabulate(self, program: Program, pass_: Pass) -> None:
        """Reserve the tables for a sampler that calls `along`. Paints and formulas may still need each span's
        positions.
        """
        size = round_up((reduce(greater, pass_.result.canvas) + LANES) * 8, 64)
        self.tables = program.reserve(size * 3 * pass_.counts.bends), size
        self.by_axes = 1
        self.by_spans = pass_.counts.bent

    def along(self, place: Place, canvas: Canvas, axis: int) -> tuple[float, ...]:
        """The parameters of `separable.Along`, for a place whose matrix keeps the axes."""
        base, matrix = place
        dims = len(canvas)
        table = self._table(base, axis) if base else 0
        return canvas[axis], table, matrix[axis * (dims + 2)], matrix[axis * (dims + 1) + dims]

    def _table(self, number: int, axis: int) -> int:
        return self.tables[0] + ((number - 1) * 3 + axis) * self.tables[1]

    def add(self, program: Program, step: Bend, canvas: Canvas) -> None:
        """Add a bend's stages. `canvas` is the result's.

        Bends arrive last first, so each goes before all the records that the pass has so far.
        """
        number = step.place[0] + 1
        if self.by_spans:
            map_kind, kept, matrix = self.find(step.place)
            if step.warp:
                kinds, words = packed(step.warp, map_kind.dims)
                record = _warp(map_kind, step.warp.formula, kinds)(
                    kept, *matrix, self._kept(number), step.warp.seed, *words
                )
            else:
                record = bend(map_kind, step.border)(kept, *matrix, *step.canvas, self._kept(number))
            program.lists.write_first(PLACED, [record])
        if not step.warp and self.by_axes:
            packer = separable.bend_axis(number > 1, step.border)
            for axis, side in enumerate(step.canvas):
                record = packer(*self.along(step.place, canvas, axis), side, self._table(number, axis))
                program.lists.write_first(BEFORE, [record])
