"""Reading the source. An index that may lie outside the canvas goes through `fold`, which keeps even NaN on it."""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import Any

from ....jit import Record
from ....plan import Pass
from ....steps import Encoding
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
    code.put(
        window.bits(offset, encoding.dtype.itemsize) if selects else scaled(window.values(offset, encoding), encoding)
    )


@operation(PIXELS)
def loading(code: Code, dims: int, count: int, encoding: Encoding, selects: bool) -> None:
    """Flips, turns and crops are in the source's strides."""
    _put(code, Window(code, dims, count), code.cell(dims), encoding, selects)


@operation(PIXELS)
def _pick(code: Code, dims: int, count: int, encoding: Encoding, border: str, precise: bool, how: str) -> None:
    window, canvas = Window(code, dims, count), code.parameters(dims, real(precise))
    cell = [fold(code, value, size, border).to(I32) for value, size in zip(position(code, dims, precise), canvas)]
    if how == "coarse":
        cell = [representative(index.to(I64), size.to(I64), code.parameter()) for index, size in zip(cell, canvas)]
    _put(code, window, cell, encoding, how == "bits")


@operation(PIXELS)
def _blend(code: Code, dims: int, count: int, encoding: Encoding, border: str, name: str, wide: bool) -> None:
    window, place, kernel = Window(code, dims, count), position(code, dims), KERNELS[name]
    canvas = code.parameters(dims, F32)
    widths: Sequence[Any] = code.parameters(dims, F32) if wide else [1.0] * dims
    taps: Sequence[Any] = code.parameters(dims, I32) if wide else [kernel.taps(1.0)] * dims
    if not wide and taps[0] ** dims > _MOST_UNROLLED:
        taps = [taps[0], *(code.traced(number, I32) for number in taps[1:])]
    firsts = [first_tap(code, value, kernel.reach(width)) for value, width in zip(place, widths)]
    total, sums = code.variable(0), [code.variable(0) for _ in range(count)]

    def tap(axis: int, index: Any) -> tuple[Traced, Traced]:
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
            for own, value in zip(sums, window.values(offset, encoding)):
                own.value += value * weight

    gather(dims - 1, None)
    whole = total.value * encoding.span
    code.put([code.where(whole > 0.0, own.value / whole, 0.0) for own in sums])


@operation(PIXELS)
def _vote(code: Code, dims: int, count: int, encoding: Encoding, border: str, selects: bool) -> None:
    window = Window(code, dims, count)
    taps = [linear_taps(code, value, code.parameter(F64), border) for value in position(code, dims, precise=True)]
    corners = list(itertools.product(*([(near, 1.0 - share), (far, share)] for near, far, share in taps)))
    weights = [reduce(mul, [share.to(F32) for _, share in own]) for own in corners]
    offsets, size = [window.offset_of([index for index, _ in own]) for own in corners], encoding.dtype.itemsize
    labels = [window.load(own, UNITS[size]) if selects else window.values(own, encoding) for own in offsets]
    best = [best_class(code, own, weights) for own in zip(*labels)]
    code.put([half for own in best for half in in_registers(own, size)] if selects else scaled(best, encoding))


def packer_of(
    dims: int, count: int, encoding: Encoding, border: str, kernel: str | None, selects: bool, antialias: bool
) -> Packer:
    variant = dims, count, encoding, border
    if kernel in (None, "nearest"):
        return _pick(*variant, bool(kernel), "bits" if selects else "values")
    return _vote(*variant, selects) if kernel == "best_class" else _blend(*variant, kernel, widens(kernel, antialias))


def in_place(one: Pass, source: Surface) -> Surface | None:
    """The source with the strides that give each of the pass's pixels, if there are any."""
    if (
        one.kernel
        or one.filter
        or one.counts.bends
        or not stays_within(one.place[1], one.result.canvas, one.source.canvas)
    ):
        return None
    return source.through(one.place[1])


def sample(one: Pass, source: Surface, count: int, selects: bool, antialias: bool) -> list[Record]:
    """The source starts at the pass's corner. Any filter is a Coarse."""
    variant, words = (len(one.source.canvas), count, source.encoding), (*source.words(), *one.source.canvas)
    if surface := in_place(one, source):
        return [loading(*variant, selects)(*surface.words())]
    if one.filter:
        record = _pick(*variant, one.border, is_precise(one), "coarse")(*words, *one.filter.numbers)
    else:
        widths = (
            [*one.widths, *map(KERNELS[one.kernel or ""].taps, one.widths)] if widens(one.kernel, antialias) else []
        )
        record = packer_of(*variant, one.border, one.kernel, selects, antialias)(*words, *widths)
    return [located(one.place, is_precise(one)), record]
