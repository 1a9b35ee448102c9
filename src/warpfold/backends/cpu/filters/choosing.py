"""Choosing the stages of a filter."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ....jit.llvm.target import AVX2
from ....plan import Pass
from ....steps import Box, Coarse, Dense, Filter, Matrix, Median, Shaped, Sparse
from ....steps.matrix import scales_and_shifts
from ....steps.scalars import clamped
from ..memory.surface import Surface
from ..program import Program
from . import medians
from .coarse import coarse_rows
from .combine import combine, list_bytes, list_kernel, slide_sums
from .lines import BYTES, FIXED, FLOATS, NO_ROW, WORDS, Working
from .ring_buffer import Ring, Tap

MOST_FIXED_TAPS = 81
"""The most taps that are summed in fixed point, where each product is rounded to 1/128 of a level.

Up to here the sum is nearly always within 1/20 of a level, and can't overflow.
"""
NETWORKS = (3, 3), (5, 5), (7, 7)
"""The sizes of median that are taken by sorting networks."""
MOST_DIRECT_CELLS = 13
"""A footprint with more cells is cheaper by columns."""
SLIDING_SIDE = 15
"""From here on, a box of bytes is cheaper by running sums."""

RingOf = Callable[..., Ring]
"""`Ring`, with its first arguments given."""


def stores_rows(pass_: Pass, source: Surface, destination: Surface) -> bool:
    """Whether the pass is only a filter, whose last stage can write the destination without going through the tile."""
    if not pass_.filter or pass_.counts.operations or source.layout != destination.layout:
        return False
    stored, _, arrangement, _ = source.layout
    return stored in "Bf" and arrangement in ("planar", "packed") and pass_.place[1][0] > 0


def filter_into(program: Program, pass_: Pass, source: Surface, destination: Surface) -> Surface:
    """Add a filter that `stores_rows`. Return the destination, or a surface of rows still to be copied to it."""
    aligned = scales_and_shifts(pass_.place[1])
    assert pass_.filter and aligned
    return filter_rows(program, pass_, pass_.filter, source.moved(pass_.corner), aligned, destination)


def filter_rows(
    program: Program,
    pass_: Pass,
    step: Filter,
    source: Surface,
    aligned: tuple[Matrix, Matrix],
    destination: Surface | None = None,
) -> Surface:
    """Add the stages that filter one row at a time, and return the surface in which every row is that one."""
    if isinstance(step, Coarse):
        return coarse_rows(program, pass_, step, source, aligned)
    ring_of = partial(Ring, program, pass_, source, destination, aligned)
    stored = source.layout.type
    if isinstance(step, Median):
        return _median(ring_of, step, stored)
    if isinstance(step, Shaped):
        return _shaped(partial(ring_of, FLOATS if step.operation == "mean" else _for_ranks(stored)), step)
    if isinstance(step, Dense):
        return _dense(ring_of(_for_sums(step, stored, math.prod(step.sizes))), step)
    if isinstance(step, Sparse):
        return _sparse(ring_of(_for_sums(step, stored, len(step.taps))), step)
    if isinstance(step, Box) and stored == "B" and len(step.sizes) == 2 and min(step.sizes) >= SLIDING_SIDE:
        return _box(ring_of(FLOATS, margins=False), *step.sizes)
    taps = step.sizes[0] + math.prod(step.sizes[1:])
    return _separable(ring_of(_for_sums(step, stored, taps), margins=False), step)


def _for_sums(step: Filter, stored: str, taps: int) -> Working:
    return FIXED if AVX2 and stored == "B" and step.averages and taps <= MOST_FIXED_TAPS else FLOATS


def _for_ranks(stored: str) -> Working:
    return {"B": BYTES, "H": WORDS}.get(stored, FLOATS)


def _finish(ring: Ring, operation: str, listed: int, clamps: bool = False) -> Surface:
    """Add the last stage, which combines the taps that are `listed`. Return the surface of its result."""
    written, sweep, result = ring.result()
    ring.program.rows.append(combine(operation, ring.working, written, clamps)(*sweep, listed, *ring.bounds))
    return result


def _separable(ring: Ring, step: Filter) -> Surface:
    along, *across = step.weights
    return _across_then_along(ring, "sum", list(map(math.prod, itertools.product(*reversed(across)))), along)


def _across_then_along(ring: Ring, operation: str, shares: Sequence[float], along: Sequence[float]) -> Surface:
    """Combine the window's rows into a line, and then each run of that. The ring needs no margins."""
    if len(along) == 1:
        return _finish(ring, operation, ring.listed([(row, 0, share * along[0]) for row, share in enumerate(shares)]))
    line = ring.combined(operation, [(row, 0, share) for row, share in enumerate(shares)], ring.read)
    ring.extend(line)
    taps = [(NO_ROW, line + (tap - len(along) // 2) * ring.unit, weight) for tap, weight in enumerate(along)]
    return _finish(ring, operation, ring.listed(taps))


def _box(ring: Ring, width: int, height: int) -> Surface:
    """Add a large box blur. Sums slide down the columns, and along the row they are taken in runs, then in runs of
    those.
    """
    line = ring.line()
    run = math.isqrt(width)
    unit = ring.unit
    sweep = ring.sweep(ring.read, (line, 0, 0, ring.stride))
    ring.program.rows.append(slide_sums()(*sweep, ring.line(), height, ring.entering))
    ring.extend(line)
    left, right = ring.reached
    runs = ring.combined("sum", [(NO_ROW, line + n * unit, 1.0) for n in range(run)], (left, right - run + 1))
    whole = width // run * run
    starts = [runs + n * unit for n in range(0, whole, run)] + [line + n * unit for n in range(whole, width)]
    taps = [(NO_ROW, start - width // 2 * unit, 1 / (width * height)) for start in starts]
    return _finish(ring, "sum", ring.listed(taps))


def _dense(ring: Ring, step: Dense) -> Surface:
    listed = ring.program.reserve(list_bytes(math.prod(step.sizes)))
    ring.program.before.append(list_kernel(ring.working)(listed, step.address, ring.rows, step.sizes[0], ring.unit))
    return _finish(ring, "sum", listed, step.clamps and ring.working == FLOATS)


def _sparse(ring: Ring, step: Sparse) -> Surface:
    width, height = step.sizes
    taps = [
        (clamped(row, 0, height - 1), (clamped(column, 0, width - 1) - width // 2) * ring.unit, weight)
        for column, row, weight in step.taps
    ]
    return _finish(ring, "sum", ring.listed(taps), step.clamps and ring.working == FLOATS)


def _shaped(ring_of: RingOf, step: Shaped) -> Surface:
    """Add the mean or an extreme over a footprint.

    Each distinct column of the footprint becomes a line, which builds on the last line if that is part of it.
    """
    operation = "sum" if step.operation == "mean" else step.operation
    area = int(step.footprint.sum())
    if area == step.footprint.size:
        ring = ring_of(margins=False)
        width = step.sizes[0]
        return _across_then_along(ring, operation, [1.0] * ring.rows, [1 / area] * width)
    ring = ring_of()
    columns = [frozenset(np.flatnonzero(cells).tolist()) for cells in step.footprint.reshape(ring.rows, -1).T]
    parts: dict[frozenset[int], list[Tap]] = {}
    last: frozenset[int] = frozenset()
    for rows in sorted(dict.fromkeys(columns), key=len):
        known = last if last < rows else frozenset()
        parts[rows] = parts.get(known, []) + [(row, 0, 1.0) for row in sorted(rows - known)]
        if area > MOST_DIRECT_CELLS and len(parts[rows]) > 1:
            parts[rows] = [(NO_ROW, ring.combined(operation, parts[rows], ring.reached), 1.0)]
        last = rows
    taps = [
        (row, distance + (column - len(columns) // 2) * ring.unit, 1 / area)
        for column, rows in enumerate(columns)
        for row, distance, _ in parts[rows]
    ]
    return _finish(ring, operation, ring.listed(taps))


def _median(ring_of: RingOf, step: Median, stored: str) -> Surface:
    """Add a median: by a sorting network, by sliding histograms, or else by bisection."""
    working = _for_ranks(stored)
    width = step.sizes[0]
    cells = math.prod(step.sizes)
    counts_fit = cells < 1 << 8 * working.item
    slides = not counts_fit and working == BYTES and len(step.sizes) == 2 and max(step.sizes) < 256
    ring = ring_of(working if counts_fit or slides else FLOATS)
    program = ring.program
    written, sweep, result = ring.result()
    size = ring.stride * ring.planes
    if step.sizes in NETWORKS:
        ranked = ring.line(width)
        columns = ring.sweep(ring.reached, (ranked, 0, 0, ring.stride))
        program.rows.append(medians.sort_columns(working, width)(*columns, size))
        program.rows.append(medians.merge_columns(working, width)(*sweep, ranked, size, ring.unit))
    elif slides:
        histograms = program.reserve(size * medians.HISTOGRAM_BYTES) + ring.margin * medians.HISTOGRAM_BYTES
        packer = medians.slide_histograms()
        program.rows.append(packer(*sweep, histograms, ring.rows, width, ring.group, ring.entering))
    else:
        program.rows.append(medians.bisect(ring.working, written)(*sweep, ring.rows, width, ring.unit))
    return result
