"""The operations that take one channel through a neighbourhood, and store it as float32."""

import math
from collections.abc import Iterator, Sequence

from ....jit import Record
from ....steps import Canvas, Dense, Encoding, Filter, Median, Shaped, Sparse, clamp
from ....steps.filters import joined
from ....steps.sampling import fold
from .operation import FILTERS, Code, Packer, operation
from .source import F32, I32, U32, Traced
from .surface import Surface, Window, kind_of, scaled

_SIGN = 1 << 31
_TILE = 4
"""Each lane makes this many results along the last axis, which share the values that it loads."""
_MOST_TAPS = 49
"""A separable filter with more takes a round for each axis."""


def ordered(code: Code, value: Traced) -> Traced:
    """Return a float's bits, changed so that as unsigned integers they sort as the floats do."""
    bits = value.view(U32)
    return code.where(bits >= _SIGN, bits ^ 0xFFFFFFFF, bits | _SIGN)


def unordered(code: Code, key: Traced) -> Traced:
    """Return the float of a key from `ordered`."""
    key = key.to(U32)
    return code.where(key >= _SIGN, key ^ _SIGN, key ^ 0xFFFFFFFF).view(F32)


class _Neighbourhood:
    """Declares a filter's source, target, canvas and sizes. Each lane makes `tile` results along the last axis."""

    def __init__(self, code: Code, dims: int, border: str, tile: int = 1) -> None:
        self.code = code
        self.border = border
        self.source = Window(code, dims, 1)
        self.target = Window(code, dims, 1)
        self.canvas = code.parameters(dims, I32)
        self.sizes = code.parameters(dims, I32)
        *across, along = code.cell(dims)
        self.cell = [*across, along * tile]
        self.starts = [index - (size >> 1) for index, size in zip(self.cell, self.sizes)]

    def folded(self, axis: int, index: Traced) -> Traced:
        """Return the source's index on one axis for this index in the neighbourhood, after the border folds it."""
        position = (self.starts[axis] + index).to(F32) + 0.5
        return fold(self.code, position, self.canvas[axis].to(F32), self.border).to(I32)

    def cells(self, axes: int) -> Iterator[tuple[list[Traced], Traced]]:
        """Loop over the neighbourhood's first so many axes: each cell's indices, and its offset in the source."""
        for indices, offset in self.cells(axes - 1) if axes > 1 else [([], 0)]:
            for index in self.code.times(self.sizes[axes - 1]):
                yield [*indices, index], self.source.offset(axes - 1, self.folded(axes - 1, index)) + offset

    def store(self, results: Sequence[Traced]) -> None:
        *across, along = self.cell
        for step, result in enumerate(results):
            self.target.store([result], [*across, along + step], self.code.live & (along + step < self.canvas[-1]))


@operation(FILTERS)
def _combine(code: Code, dims: int, encoding: Encoding, border: str, how: str) -> None:
    """Take the weighted sum, or an extreme, of each neighbourhood.

    The weights end the record. Those of a "dense" or "clamped" filter lie at an address, and those of a "separable" one
    come axis by axis.

    It slides along the last axis. The other axes' borders are folded once for each slide, and that axis's only in the
    blocks that reach it.
    """
    around = _Neighbourhood(code, dims, border, _TILE)
    kernel = code.address() if how in ("dense", "clamped") else None
    *sizes, size = around.sizes
    extreme = {"minimum": math.inf, "maximum": -math.inf, "union": 0.0}.get(how)
    results = [code.variable(extreme or 0) for _ in range(_TILE)]
    start = around.starts[-1]
    margin = code.reduce("min", code.minimum(start, around.canvas[-1] - start - size - (_TILE - 1)))

    def weight(indices: Sequence[Traced]) -> Traced:
        if how == "separable":
            return math.prod(code.tail(sum(sizes[:axis], index)) for axis, index in enumerate(indices))  # type: ignore
        number = indices[-1]
        for index, side in zip(indices[-2::-1], sizes[::-1]):
            number = number * side + index
        return code.tail(number) if kernel is None else (kernel + number * 4).load(F32)

    for indices, offset in around.cells(dims - 1):
        weights = [code.variable(0, wide=False) for _ in results]
        for tap in code.times(size + (_TILE - 1)):
            for later, earlier in zip(weights[:0:-1], weights[-2::-1]):
                later.value = earlier.value
            weights[0].value = code.where(tap < size, weight([*indices, code.minimum(tap, size - 1)]), 0.0)
            index = code.variable(start + tap, I32)
            with code.when(margin < 0):
                index.value = around.folded(dims - 1, tap)
            (value,) = around.source.values(offset + around.source.offset(dims - 1, index.value), encoding)
            for result, tap_weight in zip(results, weights):
                new = (
                    result.value + value * tap_weight.value
                    if extreme is None
                    else joined(code, how, value, result.value)
                )
                result.value = code.where(tap_weight.value != 0.0, new, result.value)
    values = scaled([result.value for result in results], encoding)
    around.store([clamp(code, value) for value in values] if how == "clamped" else values)


@operation(FILTERS)
def _sparse(code: Code, dims: int, encoding: Encoding, border: str, clamps: bool) -> None:
    """Take the weighted sum of a few taps. They end the record, each as its x, y and weight."""
    around = _Neighbourhood(code, dims, border)
    taps = code.parameter(I32)
    result = code.variable(0)
    for tap in code.times(taps):
        *cell, weight = (code.tail(tap * 3, word) for word in range(3))
        with code.when(weight != 0.0):
            offset = around.source.offset_of([around.folded(axis, index.to(I32)) for axis, index in enumerate(cell)])
            result.value = result.value + around.source.values(offset, encoding)[0] * weight
    (value,) = scaled([result.value], encoding)
    around.store([clamp(code, value) if clamps else value])


@operation(FILTERS)
def _median(code: Code, dims: int, encoding: Encoding, border: str) -> None:
    """Bit by bit, find the greatest key that at most half of the cells are below. No cell needs a register."""
    around = _Neighbourhood(code, dims, border)
    half = code.parameter(I32)
    is_key = encoding.dtype.char in "BH"
    bits = encoding.dtype.itemsize * 8 if is_key else 32
    key = code.variable(0, U32)
    for turn in code.times(code.traced(bits, I32)):
        trial = key.value | code.traced(1 << bits - 1, U32) >> turn
        below = code.variable(0, I32)
        for _, offset in around.cells(dims):
            (value,) = around.source.load(offset, kind_of(encoding))
            below.value += (value.to(U32) if is_key else ordered(code, value.to(F32))) < trial
        key.value = code.where(below.value <= half, trial, key.value)
    around.store(scaled([(key.value.to(F32) if is_key else unordered(code, key.value)) - encoding.low], encoding))


def is_separable(step: Filter) -> bool:
    return not isinstance(step, Dense | Sparse | Median | Shaped)


def along_axes(step: Filter) -> list[Filter]:
    """Split a large separable filter into one for each axis that it changes. Any other filter stays whole."""
    if not is_separable(step) or math.prod(step.sizes) <= _MOST_TAPS:
        return [step]
    axes = [axis for axis, size in enumerate(step.sizes) if size > 1 or not step.averages]
    return [
        Filter([weights if other == axis else (1.0,) for other, weights in enumerate(step.weights)], step.border)
        for axis in axes
    ]


def packer_of(step: Filter, encoding: Encoding) -> Packer:
    """Return the operation that applies this filter to a source with this encoding."""
    variant = len(step.sizes), encoding, step.border
    if isinstance(step, Median):
        return _median(*variant)
    if isinstance(step, Sparse):
        return _sparse(*variant, step.clamps)
    if isinstance(step, Dense):
        return _combine(*variant, "clamped" if step.clamps else "dense")
    return _combine(*variant, step.operation if isinstance(step, Shaped) else "separable")


def filtered(step: Filter, source: Surface, target: Surface, canvas: Canvas) -> tuple[Record, Canvas]:
    """Return the filter's record, and the canvas of its round."""
    packer = packer_of(step, source.encoding)
    words = (*source.words(), *target.words(), *canvas, *step.sizes)
    if isinstance(step, Median):
        return packer(*words, math.prod(step.sizes) // 2), canvas
    if isinstance(step, Sparse):
        return packer(*words, len(step.taps), *step.numbers), canvas
    weights: Sequence[float]
    if isinstance(step, Dense):
        weights = step.numbers
    elif isinstance(step, Shaped):
        weights = (step.footprint / step.footprint.sum()).ravel().tolist()
    else:
        weights = sum(step.weights, ())
    return packer(*words, *weights), (*canvas[:-1], (canvas[-1] + (_TILE - 1)) // _TILE)
