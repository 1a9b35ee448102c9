"""Stages that copy or mirror rows, straight from source to destination."""

import math

from ....jit.llvm.target import LANES, VBMI
from ....jit.llvm.values import I8, I64, Traced, join
from ..stage import CACHE_LINE, Code, stage
from .transfer import Run, Units

_LONG_RUN = 1 << 16
"""From this many bytes on, the C library copies a row."""


@stage
def copy(code: Code, unit: int) -> None:
    """Copy the span's part of a source row, forwards or mirrored. Both surfaces have their units side by side."""
    source = Units(code)
    destination = Units(code)
    planes = code.parameter()
    run = Run(code)
    code.finish_if(run.start >= run.stop)
    for backwards in run.directions():
        for plane in code.range(0, planes):
            reads = source.at(plane, run.x.like(0), run.y, run.z) + run.column(run.start, 1, backwards) * unit
            writes = destination.at(plane, code.x, code.y, code.z) + run.start * unit
            count = run.stop - run.start
            if backwards:
                _mirror_run(code, writes, reads, count, unit, source.strides[1])
            else:
                _copy_run(code, writes, reads, count * unit, source.strides[1])


@stage
def copy_box(code: Code, mirrored_unit: int | None) -> None:
    """Copy all rows of a box in one call, since a short row costs less than a call.

    With a `mirrored_unit`, each row is read backwards from its address, in units of that size.
    """
    source = Units(code)
    destination = Units(code)
    planes, width, height, depth = code.parameters(4)
    for plane in code.range(0, planes):
        for z in code.range(0, depth):
            for y in code.range(0, height):
                writes, reads = (surface.at(plane, y.like(0), y, z) for surface in (destination, source))
                if mirrored_unit:
                    _mirror_run(code, writes, reads, width, mirrored_unit, source.strides[1])
                else:
                    _copy_run(code, writes, reads, width * source.strides[0], source.strides[1])


def whole_vectors(unit: int) -> int:
    """Return a small number of units that fills a whole number of vectors."""
    return max(LANES * 4 // math.gcd(unit, LANES * 4), LANES // 2)


def _mirror_run(code: Code, writes: Traced, last: Traced, count: Traced, unit: int, ahead: Traced) -> None:
    """Copy `count` units, reading backwards from the one at `last`.

    The processor can't foresee the next row from backward reads, so that row, `ahead` bytes on, is prefetched.
    """
    least = whole_vectors(unit)
    widths = (least * 2, least) if least * unit < CACHE_LINE else (least,)
    for index, lanes in code.runs(0, count, *widths):
        for line in range(0, lanes * unit, CACHE_LINE):
            (last + ahead + (index - count + 1) * unit + line).prefetch()
        _reverse(writes + index * unit, last + (1 - lanes - index) * unit, lanes, unit)


def _reverse(writes: Traced, reads: Traced, count: int, unit: int) -> None:
    """Copy `count` units in reverse order."""
    order = [lane * unit + byte for lane in reversed(range(count)) for byte in range(unit)]
    if VBMI or count == 1 or unit >= 8 or not 16 % unit:
        writes.store(reads.load(I8, len(order)).shuffle(order))
        return
    # Bytes move fast only within each 16. So each 16 are picked from two loads, which start where they are needed.
    size = LANES * 4
    for at in range(0, len(order), size):
        parts = [order[start : start + 16] for start in range(at, at + size, 16)]
        lows, highs = [min(part) for part in parts], [max(part) - 15 for part in parts]
        low, high = (join([(reads + start).load(I8, 16) for start in starts]) for starts in (lows, highs))
        picks = [
            place * 16 + (byte - lows[place] if byte < lows[place] + 16 else size + byte - highs[place])
            for place, part in enumerate(parts)
            for byte in part
        ]
        (writes + at).store(low.shuffle(picks, high))


def _copy_run(code: Code, writes: Traced, reads: Traced, size: Traced, ahead: Traced) -> None:
    """Copy `size` bytes, and prefetch the next row, `ahead` bytes on, which a crop or a flip hides.

    For a row's few kilobytes, the C library's copy starts a string instruction, which is slow to get going.
    """
    with code.either((size >= CACHE_LINE) & (size < _LONG_RUN)) as (row, other):
        with row:
            aligned = CACHE_LINE - (writes.derive(code.builder.ptrtoint(writes.raw, I64)) & CACHE_LINE - 1)
            writes.store(reads.load(I8, CACHE_LINE))
            for at in code.range(aligned, size - CACHE_LINE, CACHE_LINE):
                (reads + ahead + at).prefetch()
                (writes + at).store((reads + at).load(I8, CACHE_LINE))
            (writes + (size - CACHE_LINE)).store((reads + (size - CACHE_LINE)).load(I8, CACHE_LINE))
        with other:
            code.copy(writes, reads, size)
