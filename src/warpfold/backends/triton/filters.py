"""Reading the source through a neighbourhood."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...jit import Record
from ...plan import Place
from ...steps import Canvas, Dense, Encoding, Filter, Median, Shaped, Sparse, clamp
from ...steps.filters import joined
from ...steps.sampling import fold
from .operation import Code, operation
from .places import Locator, located
from .samplers import cell_under
from .source import F32, F64, I32, U32, Traced
from .surface import Surface, Window, kind_of, scaled

_SIGN = 1 << 31


def ordered(code: Code, value: Traced) -> Traced:
    """A float's bits, changed so that they sort as the floats do."""
    bits = value.view(U32)
    return code.where(bits >= _SIGN, bits ^ 0xFFFFFFFF, bits | _SIGN)


def unordered(code: Code, key: Traced) -> Traced:
    return code.where(key >= _SIGN, key ^ _SIGN, key ^ 0xFFFFFFFF).view(F32)


class _Neighbourhood:
    def __init__(self, code: Code, locator: Locator, count: int, border: str) -> None:
        self.code, self.border, self.window = code, border, Window(code, locator.dims, count)
        cell, canvas = cell_under(code, locator, "constant")
        self.sizes, self.canvas = code.parameters(locator.dims, I32), [side.to(F32) for side in canvas]
        self.starts = [(index - (size >> 1)).to(F32) + 0.5 for index, size in zip(cell, self.sizes)]

    def offset(self, axis: int, index: Traced) -> Traced:
        """In the window, of the cells with this index on one axis."""
        return self.window.offset(axis, fold(self.code, self.starts[axis] + index, self.canvas[axis], self.border))

    def cells(self, axis: int = -1, number: Any = 0, offset: Any = 0) -> Iterator[tuple[Traced, Traced]]:
        """Each one's number, counted along rows, and its offset in the window."""
        axis %= len(self.sizes)
        for index in self.code.times(self.sizes[axis]):
            own = self.sizes[axis] * number + index, self.offset(axis, index) + offset
            yield from self.cells(axis - 1, *own) if axis else [own]


@operation
def _combine(code: Code, locator: Locator, count: int, encoding: Encoding, border: str, how: str) -> None:
    """The weights end the record, or for a "dense" or "clamped" filter lie at an address."""
    around = _Neighbourhood(code, locator, count, border)
    kernel = code.address() if how in ("dense", "clamped") else None
    extreme = {"minimum": math.inf, "maximum": -math.inf, "union": 0.0}.get(how)
    results = [code.variable(extreme or 0) for _ in range(count)]
    for number, offset in around.cells():
        weight = code.tail(number) if kernel is None else (kernel + number * 8).load(F64).to(F32)
        with code.when(weight != 0.0):
            for result, value in zip(results, around.window.values(offset, encoding)):
                result.value = (
                    result.value + value * weight if extreme is None else joined(code, how, value, result.value)
                )
    values = scaled([result.value for result in results], encoding)
    code.put([clamp(code, value) for value in values] if how == "clamped" else values)


@operation
def _sparse(code: Code, locator: Locator, count: int, encoding: Encoding, border: str, clamps: bool) -> None:
    """The taps end the record."""
    around, taps = _Neighbourhood(code, locator, count, border), code.parameter(I32)
    results = [code.variable(0) for _ in range(count)]
    for tap in code.times(taps):
        *cell, weight = (code.tail(tap * 3, word) for word in range(3))
        with code.when(weight != 0.0):
            offset = around.offset(0, cell[0]) + around.offset(1, cell[1])
            for result, value in zip(results, around.window.values(offset, encoding)):
                result.value = result.value + value * weight
    values = scaled([result.value for result in results], encoding)
    code.put([clamp(code, value) for value in values] if clamps else values)


@operation
def _median(code: Code, locator: Locator, count: int, encoding: Encoding, border: str) -> None:
    """Bit by bit, find the greatest key that at most half of the cells are below. No cell needs a register."""
    around, half = _Neighbourhood(code, locator, count, border), code.parameter(I32)
    is_key = encoding.dtype.kind == "u"
    bits = encoding.dtype.itemsize * 8 if is_key else 32
    found = [code.variable(0, U32) for _ in range(count)]
    for turn in code.times(code.traced(bits, I32)):
        trials = [key.value | code.traced(1 << bits - 1, U32) >> turn for key in found]
        below = [code.variable(0, I32) for _ in range(count)]
        for _, offset in around.cells():
            for number, trial, value in zip(below, trials, around.window.load(offset, kind_of(encoding))):
                number.value += (value.to(U32) if is_key else ordered(code, value.to(F32))) < trial
        for key, number, trial in zip(found, below, trials):
            key.value = code.where(number.value <= half, trial, key.value)
    values = [key.value.to(F32) if is_key else unordered(code, key.value) for key in found]
    code.put(scaled([value - encoding.low for value in values], encoding))


def along_axes(step: Filter) -> list[Filter]:
    """A separable filter as one for each axis that it changes, and any other as it is."""
    if isinstance(step, Dense | Sparse | Median | Shaped):
        return [step]
    parts = []
    for axis in [axis for axis, size in enumerate(step.sizes) if size > 1 or not step.averages] or [0]:
        part = Filter([(1.0,)] * len(step.sizes), step.border)
        part.sizes = tuple(size if other == axis else 1 for other, size in enumerate(step.sizes))
        part.numbers = step.weights[axis]
        parts.append(part)
    return parts


def filtered(step: Filter, source: Surface, corner: Canvas | None, canvas: Canvas, place: Place, count: int) -> Record:
    locator, matrix = located(place, False)
    variant = locator, count, source.encoding, step.border
    words = *source.words(corner), *matrix, *canvas, *step.sizes
    if isinstance(step, Median):
        return _median(*variant)(*words, math.prod(step.sizes) // 2)
    if isinstance(step, Dense):
        return _combine(*variant, "clamped" if step.clamps else "dense")(*words, step.address)
    if isinstance(step, Sparse):
        return _sparse(*variant, step.clamps)(*words, len(step.taps), *step.numbers)
    if isinstance(step, Shaped):
        weights: Sequence[float] = (step.footprint / step.footprint.sum()).ravel().tolist()
        return _combine(*variant, step.operation)(*words, *weights)
    return _combine(*variant, "mean")(*words, *step.numbers)
