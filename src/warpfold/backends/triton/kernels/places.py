"""Where an output pixel lies on some canvas.

One small operation finds that, and leaves it in registers for the next. So no sampler and no formula depends on the
maps around it, and a pipeline needs few variants of each.
"""

from collections.abc import Sequence

from ....jit import Record
from ....plan import Pass, Place
from ....steps import Canvas, Value
from ....steps.matrix import is_projective
from ....steps.sampling import SELECTING, fold
from .operation import PIXELS, Code, operation
from .source import F32, F64, Traced


def is_precise(pass_: Pass) -> bool:
    """Whether to work in float64, which is slow on many GPUs. Only ties between two nearest pixels need it."""
    return pass_.kernel is not None and pass_.kernel in SELECTING


def real(precise: bool) -> str:
    return F64 if precise else F32


def _name(precise: bool, base: int | str, axis: int) -> str:
    return f"{'precise' if precise else 'place'}{base}{'xyz'[axis]}"


def position(code: Code, dims: int, precise: bool = False, base: int | str = "") -> list[Traced]:
    """Return the position that was found last, or with a `base` the result of that bend."""
    return [code.register(_name(precise, base, axis), real(precise)).value for axis in range(dims)]


def put_position(code: Code, values: Sequence[Value], precise: bool = False, base: int | str = "") -> None:
    """Set the registers that `position` reads."""
    for axis, value in enumerate(values):
        code.register(_name(precise, base, axis), real(precise)).value = value


@operation(PIXELS)
def locating(code: Code, dims: int, precise: bool, base: int, projective: bool) -> None:
    """Apply a matrix to the pixel's centre, or to the result of bend `base`."""
    kind = real(precise)
    start = position(code, dims, precise, base) if base else [index.to(kind) + 0.5 for index in code.cell(dims)]
    found = []
    for _ in range(dims + projective):
        *factors, shift = code.parameters(dims + 1, kind)
        found.append(sum((factor * value for factor, value in zip(factors, start)), shift))
    if projective:
        *found, w = found
        found = [code.where(w > 0.0, value / w, float("-inf")) for value in found]
    put_position(code, found)
    if precise:
        put_position(code, found, precise)


@operation(PIXELS)
def folding(code: Code, dims: int, precise: bool, base: int, border: str) -> None:
    """Fold the position into a canvas by its border, and make that the result of the bend after `base`."""
    folded = [fold(code, value, code.parameter(real(precise)), border) for value in position(code, dims, precise)]
    put_position(code, folded, precise, base + 1)


@operation(PIXELS)
def keeping(code: Code, dims: int, precise: bool, base: int) -> None:
    """Make a warp's result that of the bend after `base`."""
    put_position(code, position(code, dims), precise, base + 1)


def located(place: Place, precise: bool) -> Record:
    """Return the record that finds the position at this place."""
    base, matrix = place
    dims = 2 if len(matrix) == 9 else 3
    projective = is_projective(matrix)
    return locating(dims, precise, int(base), projective)(*matrix[: (dims + 1) * (dims + projective)])


def folded(place: Place, precise: bool, canvas: Canvas, border: str) -> list[Record]:
    """Return the records of a bend whose border repeats its canvas."""
    return [located(place, precise), folding(len(canvas), precise, int(place[0]), border)(*canvas)]
