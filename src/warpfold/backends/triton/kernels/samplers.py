"""Reading the source. An index that may lie outside the canvas goes through `fold`, which keeps even NaN on it."""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import mul

from ....jit import Record
from ....plan import Pass
from ....steps import Encoding, Value
from ....steps.filters import representative
from ....steps.matrix import stays_within
from ....steps.sampling import KERNELS, best_class, first_tap, fold, linear_taps, widens
from .operation import PIXELS, Code, Packer, operation
from .places import is_precise, located, position, real
from .source import F32, F64, I32, I64, Traced
from .surface import UNITS, Surface, Window, in_registers, scaled

_MOST_UNROLLED = 4
"""More taps at once would cost every other operation of the kernel its share of the registers."""


def _put(code: Code, window: Window, cell: Sequence[Traced], encoding: Encoding, selects: bool) -> None:
    offset = window.offset_of(cell)
    if selects:
        code.put(window.bits(offset, encoding.dtype.itemsize))
    else:
        code.put(scaled(window.values(offset, encoding), encoding))


@operation(PIXELS)
def loading(code: Code, dims: int, count: int, encoding: Encoding, selects: bool) -> None:
    """Load the block's pixels as they lie. Flips, turns and crops are in the source's strides."""
    _put(code, Window(code, dims, count), code.cell(dims), encoding, selects)


@operation(PIXELS)
def _pick(code: Code, dims: int, count: int, encoding: Encoding, border: str, precise: bool, how: str) -> None:
    """Load the pixel under each position. `how` is "bits", "values", or "coarse" for its block's representative."""
    window = Window(code, dims, count)
    canvas = code.parameters(dims, real(precise))
    cell = [fold(code, value, size, border).to(I32) for value, size in zip(position(code, dims, precise), canvas)]
    if how == "coarse":
        cell = [representative(index.to(I64), size.to(I64), code.parameter()) for index, size in zip(cell, canvas)]
    _put(code, window, cell, encoding, how == "bits")


@operation(PIXELS)
def _blend(code: Code, dims: int, count: int, encoding: Encoding, border: str, name: str, wide: bool) -> None:
    """Interpolate with the kernel of this name. If it is `wide`, its widths and numbers of taps are parameters."""
    window = Window(code, dims, count)
    place = position(code, dims)
    kernel = KERNELS[name]
    canvas = code.parameters(dims, F32)
    widths: Sequence[Value] = code.parameters(dims, F32) if wide else [1.0] * dims
    taps: Sequence[Value] = code.parameters(dims, I32) if wide else [kernel.taps(1.0)] * dims
    if not wide and taps[0] ** dims > _MOST_UNROLLED:
        taps = [taps[0], *(code.traced(number, I32) for number in taps[1:])]
    firsts = [first_tap(code, value, kernel.reach(width)) for value, width in zip(place, widths)]
    total = code.variable(0)
    sums = [code.variable(0) for _ in range(count)]

    def tap(axis: int, index: Value) -> tuple[Traced, Traced]:
        centre = firsts[axis] + index
        weight = kernel.weight(code, abs(centre - place[axis]), widths[axis])
        return window.offset(axis, fold(code, centre, canvas[axis], border)), weight

    columns = [] if wide else [tap(0, index) for index in range(taps[0])]

    def gather(axis: int, outer: tuple[Traced, Traced] | None) -> None:
        for index in code.times(taps[axis]):
            offset, weight = columns[index] if columns and not axis else tap(axis, index)
            offset, weight = (offset + outer[0], weight * outer[1]) if outer else (offset, weight)
            if axis:
                gather(axis - 1, (offset, weight))
                continue
            total.value += weight
            for running, value in zip(sums, window.values(offset, encoding)):
                running.value += value * weight

    gather(dims - 1, None)
    whole = total.value * encoding.span
    code.put([code.where(whole > 0.0, running.value / whole, 0.0) for running in sums])


@operation(PIXELS)
def _vote(code: Code, dims: int, count: int, encoding: Encoding, border: str, selects: bool) -> None:
    """Select, among the pixels around each position, the label with the most linear weight."""
    window = Window(code, dims, count)
    taps = [linear_taps(code, value, code.parameter(F64), border) for value in position(code, dims, precise=True)]
    corners = list(itertools.product(*([(near, 1.0 - share), (far, share)] for near, far, share in taps)))
    weights = [reduce(mul, [share.to(F32) for _, share in corner]) for corner in corners]
    offsets = [window.offset_of([index for index, _ in corner]) for corner in corners]
    size = encoding.dtype.itemsize
    labels = [window.load(offset, UNITS[size]) if selects else window.values(offset, encoding) for offset in offsets]
    best = [best_class(code, candidates, weights) for candidates in zip(*labels)]
    code.put([half for label in best for half in in_registers(label, size)] if selects else scaled(best, encoding))


def packer_of(
    dims: int, count: int, encoding: Encoding, border: str, kernel: str | None, selects: bool, antialias: bool
) -> Packer:
    variant = dims, count, encoding, border
    if kernel in (None, "nearest"):
        return _pick(*variant, bool(kernel), "bits" if selects else "values")
    return _vote(*variant, selects) if kernel == "best_class" else _blend(*variant, kernel, widens(kernel, antialias))


def in_place(pass_: Pass, source: Surface) -> Surface | None:
    """Return the source with strides that give each of the pass's pixels, or None if no strides can."""
    if pass_.kernel or pass_.filter or pass_.counts.bends:
        return None
    matrix = pass_.place[1]
    return source.through(matrix) if stays_within(matrix, pass_.result.canvas, pass_.source.canvas) else None


def sample(pass_: Pass, source: Surface, count: int, selects: bool, antialias: bool) -> list[Record]:
    """Return the records that read a pass's source, which must start at the pass's corner.

    The pass may have no filter but a Coarse one.
    """
    variant = (len(pass_.source.canvas), count, source.encoding)
    words = (*source.words(), *pass_.source.canvas)
    if surface := in_place(pass_, source):
        return [loading(*variant, selects)(*surface.words())]
    if pass_.filter:
        record = _pick(*variant, pass_.border, is_precise(pass_), "coarse")(*words, *pass_.filter.numbers)
    else:
        widths = []
        if widens(pass_.kernel, antialias):
            widths = [*pass_.widths, *map(KERNELS[pass_.kernel or ""].taps, pass_.widths)]
        record = packer_of(*variant, pass_.border, pass_.kernel, selects, antialias)(*words, *widths)
    return [located(pass_.place, is_precise(pass_)), record]
