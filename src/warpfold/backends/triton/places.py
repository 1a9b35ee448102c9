"""Where an output pixel lies on some canvas."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...jit import Record
from ...plan import Pass, Place
from ...steps import Canvas
from ...steps.matrix import is_projective
from ...steps.sampling import SELECTING, fold
from .operation import Code, operation
from .source import F32, F64, Traced


class Locator(NamedTuple):
    """What the code for a Place depends on."""

    dims: int
    base: int
    projective: bool
    precise: bool
    """Whether to work in float64, which is slow on many GPUs. Only ties between two nearest pixels need it."""

    @property
    def kind(self) -> str:
        return F64 if self.precise else F32

    def locate(self, code: Code) -> list[Traced]:
        """Declares the words of the matrix."""
        if self.base:
            start = [code.register(self._name(self.base, axis), self.kind).value for axis in range(self.dims)]
        else:
            start = [index.to(self.kind) + 0.5 for index in code.cell(self.dims)]
        position = []
        for _ in range(self.dims + self.projective):
            *factors, shift = code.parameters(self.dims + 1, self.kind)
            position.append(sum((factor * value for factor, value in zip(factors, start)), shift))
        if not self.projective:
            return position
        *position, w = position
        return [code.where(w > 0.0, value / w, float("-inf")) for value in position]

    def keep(self, code: Code, position: Sequence[Any]) -> None:
        """As the result of the next bend."""
        for axis, value in enumerate(position):
            code.register(self._name(self.base + 1, axis), self.kind).value = value

    def _name(self, base: int, axis: int) -> str:
        return f"{'precise' if self.precise else 'bent'}{base}{'xyz'[axis]}"


def is_precise(one: Pass) -> bool:
    return one.kernel is not None and one.kernel in SELECTING


def located(place: Place, precise: bool) -> tuple[Locator, tuple[float, ...]]:
    base, matrix = place
    dims, projective = 2 if len(matrix) == 9 else 3, is_projective(matrix)
    return Locator(dims, int(base), projective, precise), matrix[: (dims + 1) * (dims + projective)]


@operation
def _fold(code: Code, locator: Locator, border: str) -> None:
    position = locator.locate(code)
    locator.keep(code, [fold(code, value, code.parameter(locator.kind), border) for value in position])


def folded(place: Place, precise: bool, canvas: Canvas, border: str) -> Record:
    locator, matrix = located(place, precise)
    return _fold(locator, border)(*matrix, *canvas)
