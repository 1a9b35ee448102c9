"""Stages that find where a span's pixels lie on another canvas."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I64, POINTER, Traced, total
from ....steps import clip
from ....steps.sampling import fold
from ..stage import SPAN, Code, stage
from .span_clipping import Interval

ROWS_AHEAD = 4
"""How many rows ahead samplers prefetch."""
AXIS_BYTES = SPAN * 8
"""The bytes from one axis to the next among a bend's kept positions."""


class MapKind(NamedTuple):
    """The properties of a place's map that a stage is compiled for."""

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
    """The positions of a span's pixels at some place. It declares the address of a bend's positions, and a matrix."""

    def __init__(self, code: Code, map_kind: MapKind) -> None:
        self.code = code
        self.map_kind = map_kind
        self.real = F64 if map_kind.exact else F32
        self._kept = code.parameter(POINTER)
        rows = [code.parameters(map_kind.dims + 1, F64) for _ in range(map_kind.dims + 1)]
        self._rows = rows if map_kind.projective else rows[:-1]
        if not map_kind.bent:
            # The span's first pixel is placed in doubles, so that errors don't grow with the canvas.
            centre = [axis.to(F64) + 0.5 for axis in (code.x, code.y, code.z)]
            self._starts = [sum((m * p for m, p in zip(row[:-1], centre)), row[-1]) for row in self._rows]

    def sizes(self) -> list[Traced]:
        """Declare the canvas as the next parameters."""
        return self.code.parameters(self.map_kind.dims, self.real)

    def vectors(self, start: Traced, stop: Traced) -> Iterator[tuple[Traced, list[Traced]]]:
        """Loop over each vector's index and the positions `at` it. Floats count along, since converting is slow."""
        along = self.code.variable(self.code.iota(self.real) + start.to(self.real))
        for index in self.code.range(start, stop, LANES):
            yield index, self.at(index, along.value)
            along.value = along.value + LANES

    def at(self, index: Traced, along: Traced | None = None) -> list[Traced]:
        """Return, for each axis, the positions of the vector of pixels that starts at `index` in the span."""
        code = self.code
        real = self.real
        if self.map_kind.bent:
            kept = [self.kept_at(self._kept, axis, index).load(real, LANES) for axis in range(self.map_kind.dims)]
            values = [sum((m.to(real) * p for m, p in zip(row, kept)), row[-1].to(real)) for row in self._rows]
        else:
            along = code.iota(real) + index.to(real) if along is None else along
            values = [row[0].to(real) * along + start.to(real) for row, start in zip(self._rows, self._starts)]
        if not self.map_kind.projective:
            return values
        w = values.pop()
        scale = 1.0 / w
        return [code.where(w > 0.0, value * scale, float("-inf")) for value in values]

    def extent(self) -> list[tuple[Traced, Traced]] | None:
        """Return, for each axis, the least and greatest position in the span, or None unless the map is affine."""
        if not self.map_kind.is_affine:
            return None
        code = self.code
        last = (self.code.count - 1).to(F64)
        ends = [
            (start.to(self.real), (start + row[0] * last).to(self.real)) for row, start in zip(self._rows, self._starts)
        ]
        return [(code.minimum(a, b), code.maximum(a, b)) for a, b in ends]

    def lines(self) -> list[tuple[Traced, Traced]]:
        """Return, for each axis of an affine map, the position of the span's first pixel and the step to the next."""
        return [(start, row[0]) for row, start in zip(self._rows, self._starts)]

    def within(self, sizes: Sequence[Traced], margin: float) -> Interval:
        """Return the part of the span that an affine map puts on the canvas, widened by this margin on each side."""
        interval = Interval(self.code, self.code.count)
        for (start, step), size in zip(self.lines(), sizes):
            half = size.to(F64) * 0.5
            interval.narrow(start - half, step, half + margin)
        return interval

    def ahead(self, strides: Sequence[Traced]) -> Traced:
        """Return how many bytes further on the source is read a few rows later, for prefetching a slanted path."""
        steps = [clip(self.code, row[1] * ROWS_AHEAD, -1e3, 1e3).to(I64) for row in self._rows[: self.map_kind.dims]]
        return total(step * stride for step, stride in zip(steps, strides))

    def slice_in(self, strides: Sequence[Traced]) -> Traced | int:
        """Return the offset in bytes of the source's slice that a 2-D map reads. See `places.by_slices`."""
        return strides[2] * self.code.z if self.map_kind.dims == 2 else 0

    def kept_at(self, address: Traced, axis: int, index: Traced) -> Traced:
        return address + axis * AXIS_BYTES + index * (8 if self.map_kind.exact else 4)


@stage
def bend(code: Code, map_kind: MapKind, border: str) -> None:
    """Fold the span's positions into a canvas whose border repeats its content, and keep them."""
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    kept = code.parameter(POINTER)
    for index in code.vectors():
        for axis, (position, size) in enumerate(zip(positions.at(index), sizes)):
            positions.kept_at(kept, axis, index).store(fold(code, position, size, border))
