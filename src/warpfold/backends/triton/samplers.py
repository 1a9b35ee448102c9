"""Reading the source. Every index goes through `fold`, which keeps even NaN on the canvas."""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import Any

from ...jit import Record
from ...plan import Pass
from ...steps import Encoding
from ...steps.filters import representative
from ...steps.sampling import KERNELS, best_class, first_tap, fold, linear_taps, widens
from .operation import Code, operation
from .places import Locator, is_precise, located
from .source import F32, I32, I64, Traced
from .surface import UNITS, Surface, Window, in_registers, scaled

_MOST_UNROLLED = 16


def cell_under(code: Code, locator: Locator, border: str) -> tuple[list[Traced], list[Traced]]:
    """The nearest pixel's indices, and the canvas. Declares the words of the matrix and of the canvas."""
    position, canvas = locator.locate(code), code.parameters(locator.dims, locator.kind)
    return [fold(code, value, size, border).to(I32) for value, size in zip(position, canvas)], canvas


@operation
def _pick(code: Code, locator: Locator, count: int, encoding: Encoding, border: str, how: str) -> None:
    window, (cell, canvas) = Window(code, locator.dims, count), cell_under(code, locator, border)
    if how == "coarse":
        cell = [representative(index.to(I64), size.to(I64), code.parameter()) for index, size in zip(cell, canvas)]
    offset = window.offset_of(cell)
    if how == "bits":
        code.put(window.bits(offset, encoding.dtype.itemsize))
    else:
        code.put(scaled(window.values(offset, encoding), encoding))


@operation
def _blend(code: Code, locator: Locator, count: int, encoding: Encoding, border: str, name: str, wide: bool) -> None:
    window, position = Window(code, locator.dims, count), locator.locate(code)
    kernel, dims = KERNELS[name], locator.dims
    canvas = code.parameters(dims, F32)
    widths: Sequence[Any] = code.parameters(dims, F32) if wide else [1.0] * dims
    taps: Sequence[Any] = code.parameters(dims, I32) if wide else [kernel.taps(1.0)] * dims
    if not wide and taps[0] ** dims > _MOST_UNROLLED:
        taps = [taps[0], *(code.traced(number, I32) for number in taps[1:])]
    firsts = [first_tap(code, value, kernel.reach(width)) for value, width in zip(position, widths)]
    total, sums = code.variable(0), [code.variable(0) for _ in range(count)]

    def tap(axis: int, index: Any) -> tuple[Traced, Traced]:
        centre = firsts[axis] + index
        weight = kernel.weight(code, abs(centre - position[axis]), widths[axis])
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
            for own, value in zip(sums, window.values(offset, encoding)):
                own.value += value * weight

    gather(dims - 1, None)
    whole = total.value * encoding.span
    code.put([code.where(whole > 0.0, own.value / whole, 0.0) for own in sums])


@operation
def _vote(code: Code, locator: Locator, count: int, encoding: Encoding, border: str, selects: bool) -> None:
    window, position = Window(code, locator.dims, count), locator.locate(code)
    taps = [linear_taps(code, value, code.parameter(locator.kind), border) for value in position]
    corners = list(itertools.product(*([(near, 1.0 - share), (far, share)] for near, far, share in taps)))
    weights = [reduce(mul, [share.to(F32) for _, share in own]) for own in corners]
    offsets, size = [window.offset_of([index for index, _ in own]) for own in corners], encoding.dtype.itemsize
    labels = [window.load(own, UNITS[size]) if selects else window.values(own, encoding) for own in offsets]
    best = [best_class(code, own, weights) for own in zip(*labels)]
    code.put([half for own in best for half in in_registers(own, size)] if selects else scaled(best, encoding))


def sample(one: Pass, source: Surface, count: int, selects: bool, antialias: bool) -> Record:
    locator, matrix = located(one.place, is_precise(one))
    words = *source.words(one.corner), *matrix, *one.source.canvas
    variant = locator, count, source.encoding, one.border
    if one.filter:
        return _pick(*variant, "coarse")(*words, *one.filter.numbers)
    if one.kernel in (None, "nearest"):
        return _pick(*variant, "bits" if selects else "values")(*words)
    if one.kernel == "best_class":
        return _vote(*variant, selects)(*words)
    if not widens(one.kernel, antialias):
        return _blend(*variant, one.kernel, False)(*words)
    return _blend(*variant, one.kernel, True)(*words, *one.widths, *map(KERNELS[one.kernel or ""].taps, one.widths))
