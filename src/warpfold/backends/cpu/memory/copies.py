"""Stages that copy or mirror rows, straight from source to destination."""

import math

from ....jit.llvm.target import LANES, VBMI
from ....jit.llvm.values import I8, I64, Traced, join
from ..stage import Code, stage
from .transfer import Run, Units

_LINE, _LONG_RUN = 64, 1 << 16


@stage
def copy(code: Code, unit: int) -> None:
    """Both surfaces have their units side by side."""
    source, destination, planes, run = Units(code), Units(code), code.parameter(), Run(code)
    code.finish_if(run.start >= run.stop)
    for backwards in run.directions():
        for plane in code.range(0, planes):
            reads = source.at(plane, run.x.like(0), run.y, run.z) + run.column(run.start, 1, backwards) * unit
            writes, count = destination.at(plane, code.x, code.y, code.z) + run.start * unit, run.stop - run.start
            if backwards:
                _mirror_run(code, writes, reads, count, unit, source.strides[1])
            else:
                _copy_run(code, writes, reads, count * unit, source.strides[1])


@stage
def copy_box(code: Code, mirrored_unit: int | None) -> None:
    """`copy` of all rows at once, where none is left out. A short row costs less than a call.

    With a `mirrored_unit`, each row is read backwards from its address.
    """
    source, destination, (planes, width, height, depth) = Units(code), Units(code), code.parameters(4)
    for plane in code.range(0, planes):
        for z in code.range(0, depth):
            for y in code.range(0, height):
                writes, reads = (surface.at(plane, y.like(0), y, z) for surface in (destination, source))
                if mirrored_unit:
                    _mirror_run(code, writes, reads, width, mirrored_unit, source.strides[1])
                else:
                    _copy_run(code, writes, reads, width * source.strides[0], source.strides[1])


def whole_vectors(unit: int) -> int:
    """How many units fill a whole number of vectors."""
    return max(LANES * 4 // math.gcd(unit, LANES * 4), LANES // 2)


def _mirror_run(code: Code, writes: Traced, last: Traced, count: Traced, unit: int, ahead: Traced) -> None:
    """From the `last` unit backwards, which hides from the processor that the next row lies `ahead`."""
    least = whole_vectors(unit)
    widths = (least * 2, least) if least * unit < _LINE else (least,)
    for index, lanes in code.runs(0, count, *widths):
        for line in range(0, lanes * unit, _LINE):
            (last + ahead + (index - count + 1) * unit + line).prefetch()
        _reverse(writes + index * unit, last + (1 - lanes - index) * unit, lanes, unit)


def _reverse(writes: Traced, reads: Traced, count: int, unit: int) -> None:
    order = [lane * unit + byte for lane in reversed(range(count)) for byte in range(unit)]
    if VBMI or count == 1 or unit >= 8 or not 16 % unit:
        writes.store(reads.load(I8, len(order)).shuffle(order))
        return
    # Bytes move fast only within each 16. So each 16 are picked from two loads, which start where they are needed.
    size = LANES * 4
    for at in range(0, len(order), size):
        parts = [order[start : start + 16] for start in range(at, at + size, 16)]
        lows, highs = [min(part) for part in parts], [max(part) - 15 for part in parts]
        low, high = (join([(reads + start).load(I8, 16) for start in own]) for own in (lows, highs))
        picks = [
            place * 16 + (byte - lows[place] if byte < lows[place] + 16 else size + byte - highs[place])
            for place, part in enumerate(parts)
            for byte in part
        ]
        (writes + at).store(low.shuffle(picks, high))


def _copy_run(code: Code, writes: Traced, reads: Traced, size: Traced, ahead: Traced) -> None:
    """For a row's few kilobytes, the C library's copy starts a string instruction, which is slow to get going.

    The next row to read lies `ahead`, which the processor can't foresee in a crop or a flip.
    """
    with code.either((size >= _LINE) & (size < _LONG_RUN)) as (row, other):
        with row:
            aligned = _LINE - (writes.derive(code.builder.ptrtoint(writes.raw, I64)) & _LINE - 1)
            writes.store(reads.load(I8, _LINE))
            for at in code.range(aligned, size - _LINE, _LINE):
                (reads + ahead + at).prefetch()
                (writes + at).store((reads + at).load(I8, _LINE))
            (writes + (size - _LINE)).store((reads + (size - _LINE)).load(I8, _LINE))
        with other:
            code.copy(writes, reads, size)
