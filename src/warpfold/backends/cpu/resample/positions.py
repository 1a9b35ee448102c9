"""Stages that find where a span's pixels lie on another canvas."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I64, POINTER, Traced, total
from ....steps import clip
from ....steps.sampling import fold
from ..stage import SPAN, Code, stage
from .span_clipping import Stretch

ROWS_AHEAD = 4
AXIS_BYTES = SPAN * 8
"""From one axis to the next among a bend's kept positions."""


class Route(NamedTuple):
    """The kind of place that a stage is compiled for."""

    dims: int
    projective: bool
    bent: bool
    """Whether the matrix applies to a bend's kept positions, not to the pixels' own."""
    exact: bool
    """Whether positions are doubles. Selecting needs them, to break ties as the reference does."""

    @property
    def is_affine(self) -> bool:
        return not (self.projective or self.bent)


class Positions:
    """Declares a place as the stage's next parameters: the address of the bend's positions, and the matrix."""

    def __init__(self, code: Code, route: Route) -> None:
        self.code, self.route = code, route
        self.real = F64 if route.exact else F32
        self._kept = code.parameter(POINTER)
        rows = [code.parameters(route.dims + 1, F64) for _ in range(route.dims + 1)]
        self._rows = rows if route.projective else rows[:-1]
        if not route.bent:
            # The span's first pixel is placed in doubles, so that errors don't grow with the canvas.
            centre = [axis.to(F64) + 0.5 for axis in (code.x, code.y, code.z)]
            self._starts = [sum((m * p for m, p in zip(row[:-1], centre)), row[-1]) for row in self._rows]

    def sizes(self) -> list[Traced]:
        """Declare the canvas as the next parameters."""
        return self.code.parameters(self.route.dims, self.real)

    def vectors(self, start: Traced, stop: Traced) -> Iterator[tuple[Traced, list[Traced]]]:
        """Each vector's index and what is `at` it, counting in floats too since converting is slow."""
        along = self.code.variable(self.code.iota(self.real) + start.to(self.real))
        for index in self.code.range(start, stop, LANES):
            yield index, self.at(index, along.value)
            along.value = along.value + LANES

    def at(self, index: Traced, along: Traced | None = None) -> list[Traced]:
        """For each axis, the positions of the vector of pixels that starts at `index` in the span."""
        code, real = self.code, self.real
        if self.route.bent:
            kept = [self.kept_at(self._kept, axis, index).load(real, LANES) for axis in range(self.route.dims)]
            values = [sum((m.to(real) * p for m, p in zip(row, kept)), row[-1].to(real)) for row in self._rows]
        else:
            along = code.iota(real) + index.to(real) if along is None else along
            values = [row[0].to(real) * along + start.to(real) for row, start in zip(self._rows, self._starts)]
        if not self.route.projective:
            return values
        w = values.pop()
        scale = 1.0 / w
        return [code.where(w > 0.0, value * scale, float("-inf")) for value in values]

    def extent(self) -> list[tuple[Traced, Traced]] | None:
        """For each axis, the least and greatest position in the span, if its ends tell."""
        if not self.route.is_affine:
            return None
        code, last = self.code, (self.code.count - 1).to(F64)
        ends = [
            (start.to(self.real), (start + row[0] * last).to(self.real)) for row, start in zip(self._rows, self._starts)
        ]
        return [(code.minimum(a, b), code.maximum(a, b)) for a, b in ends]

    def lines(self) -> list[tuple[Traced, Traced]]:
        """On an affine route, for each axis: the position of the span's first pixel, and the step to the next."""
        return [(start, row[0]) for row, start in zip(self._rows, self._starts)]

    def within(self, sizes: Sequence[Traced], margin: float) -> Stretch:
        """On an affine route: where the span is on a canvas that is wider by this margin on each side."""
        stretch = Stretch(self.code, self.code.count)
        for (start, step), size in zip(self.lines(), sizes):
            half = size.to(F64) * 0.5
            stretch.narrow(start - half, step, half + margin)
        return stretch

    def ahead(self, strides: Sequence[Traced]) -> Traced:
        """How many bytes further on the source is read a few rows later. Processors can't guess a slanted path."""
        steps = [clip(self.code, row[1] * ROWS_AHEAD, -1e3, 1e3).to(I64) for row in self._rows[: self.route.dims]]
        return total(step * stride for step, stride in zip(steps, strides))

    def slice_in(self, strides: Sequence[Traced]) -> Traced | int:
        """How many bytes into the source the route's canvas lies. See `places.by_slices`."""
        return strides[2] * self.code.z if self.route.dims == 2 else 0

    def kept_at(self, address: Traced, axis: int, index: Traced) -> Traced:
        return address + axis * AXIS_BYTES + index * (8 if self.route.exact else 4)


@stage
def bend(code: Code, route: Route, border: str) -> None:
    positions = Positions(code, route)
    sizes, kept = positions.sizes(), code.parameter(POINTER)
    for index in code.vectors():
        for axis, (position, size) in enumerate(zip(positions.at(index), sizes)):
            positions.kept_at(kept, axis, index).store(fold(code, position, size, border))
