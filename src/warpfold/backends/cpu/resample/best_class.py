"""The stage that selects, among the pixels around each position, the value with the most linear weight."""

import itertools
from collections.abc import Sequence

from llvmlite import ir

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I32, I64, Traced, every, pack, product, total
from ....steps.sampling import NEAREST_BONUS, best_class, linear_taps
from ..memory.transfer import Units
from ..stage import SPAN, Code, stage
from .nearest import is_short, offset_type, offsets_at, short_offsets
from .positions import MapKind, Positions

_TIE = 2.0**-31
"""A position midway between two sides counts as this much nearer to the first."""


def _neighbours(code: Code, row: Traced, offsets: Sequence[Traced], step: Traced, item: int) -> list[Traced]:
    """Load the labels at these offsets, and those a `step` further on. One load gets both where they adjoin."""
    kind = I64 if item == 8 else I32

    def loaded(start: Traced, size: int) -> Traced:
        return pack([(start + offset).load(ir.IntType(8 * size)) for offset in offsets])

    left, right = (code.variable(0, kind, LANES) for _ in range(2))
    with code.either((step == item) & (item < 8)) as (together, apart):
        with together:
            if item < 8:
                both = loaded(row, 2 * item).to(I64 if item == 4 else I32, signed=False)
                left.value, right.value = (both & (1 << 8 * item) - 1).to(kind), (both >> 8 * item).to(kind)
        with apart:
            left.value, right.value = (loaded(start, item).to(kind, signed=False) for start in (row, row + step))
    return [left.value, right.value]


def _weights(shares: Sequence[Traced]) -> list[Traced]:
    """Return the linear weights of a cell's corners, x changing fastest."""
    return [product(factors) for factors in itertools.product(*((1.0 - share, share) for share in shares[::-1]))]


def _majority(code: Code, labels: Sequence[Traced], shares: Sequence[Traced]) -> tuple[Traced, Traced]:
    """Return the heavier of two of the labels, and whether it has over half the weight by more than any bonus."""
    first = other = labels[0]
    for label in labels[1:]:
        other = code.where(label == first, other, label)
    weights = _weights(shares)
    a, b = (
        total(code.where(label == candidate, w, 0.0) for label, w in zip(labels, weights))
        for candidate in (first, other)
    )
    return code.where(a > b, first, other), code.maximum(a, b) > 0.5 + NEAREST_BONUS


@stage
def vote(code: Code, map_kind: MapKind, border: str, item: int, reach: str) -> None:
    """Select, for each position, the label with the most linear weight. Labels are compared as bits.

    There are three levels of effort. Mostly one label fills the nearer side of a cell. Failing that, one mostly has a
    majority. Only otherwise are all the labels weighed.
    """
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    source = Units(code)
    destination = Units(code)
    planes = code.parameter()
    origin = code.parameter()  # as for `pick`
    steps = [code.where(size > 1.0, stride, 0) for size, stride in zip(sizes, source.strides)]
    kind, width = offset_type(reach)
    stored = ir.IntType(8 * item)
    cell = code.stack(LANES * width)
    sides = code.stack(SPAN * width)
    winners = code.stack(SPAN * item)

    def corners(start: Traced, listed: Traced, dims: int) -> list[Traced]:
        """Load the labels at the cells' corners, over the first `dims` axes, x changing fastest."""
        offsets = offsets_at(listed, reach)
        rows = [start]
        for step in steps[1:dims]:
            rows += [row + step for row in rows]
        return [label for row in rows for label in _neighbours(code, row, offsets, steps[0], item)]

    def located(index: Traced) -> tuple[Traced, list[Traced]]:
        """Return the offsets of a vector's cells, and the positions within them."""
        taps = [linear_taps(code, position, size, border) for position, size in zip(positions.at(index), sizes)]
        return total(tap[0] * stride.to(F64) for tap, stride in zip(taps, source.strides)), [tap[2] for tap in taps]

    if is_short(map_kind, border, reach):
        *lines, (start, step) = positions.lines()
        axes = [(at - 0.5, by, code.maximum(size - 1.0, 1.0)) for (at, by), size in zip(lines, sizes)]
        axes.append((start - _TIE, step, sizes[-1]))
        strided = [(*axis, stride) for axis, stride in zip(axes, source.strides)]
        for index, found in short_offsets(code, strided, code.count.like(0), code.count):
            (sides + index * width).store(found)
    else:
        for index in code.vectors():
            distance, shares = located(index)
            (sides + index * width).store((distance + code.where(shares[-1] > 0.5, steps[-1].to(F64), 0.0)).to(kind))
    for plane in code.range(0, planes):
        reads = source.at(plane) + positions.slice_in(source.strides)
        writes = destination.at(plane, code.x * origin, code.y, code.z)
        for index in code.vectors():
            (reads + source.strides[2] * 2 + (sides + index * width).load(kind).to(I64)).prefetch()  # two slices on
            first, *others = corners(reads, sides + index * width, map_kind.dims - 1)
            (written := winners + index * item).store(first.to(stored))
            with code.when(~every(other == first for other in others).all()):
                distance, shares = located(index)
                cell.store(distance.to(kind))
                labels = corners(reads, cell, map_kind.dims)
                leader, wins = _majority(code, labels, [share.to(F32) for share in shares])
                written.store(leader.to(stored))
                with code.when(~wins.all()):
                    written.store(best_class(code, labels, _weights(shares)).to(stored))
        with code.either(destination.strides[0] == item) as (dense, apart):
            with dense:
                code.copy(writes, winners, code.count * item)
            with apart:
                for index in code.range(0, code.count):
                    code.copy(writes + index * destination.strides[0], winners + index * item, item)
