"""Stages that resize bytes, in the fixed point of `pairs`.

Each source row is resampled once, into one of two lines of floats, and an output row is a blend of the two. Where a
*window* of 16 bytes holds several pixels' pairs, one load and a tabulated shuffle fetch them.
"""

from collections.abc import Iterator

import numpy as np

from .....jit.llvm.target import LANES
from .....jit.llvm.values import F32, F64, I32, I64, POINTER, Traced, join
from ...memory.surface import Layout
from ...stage import Code, stage
from ..border_coverage import CoverageRow
from ..positions import ROWS_AHEAD
from ..separable import Along
from ..warp import clear_around, listed_offsets, pair_bytes, planes_of
from .pairs import WHOLE, WINDOW, ZERO, Pairs, byte_of, channel_pairs, dot, fixed, group_of, pair_order, picked, shares

_VECTOR = LANES * 4


class TableLayout:
    """The layout of a table of `tabulate_pairs`.

    A table has a block for each vector of output indices: a vector of offsets, then the shares, then any picks.

    With windows for a packed destination, the offsets are of each 128 bits, and each part has its shares and picks.
    """

    def __init__(self, windowed: Layout | None = None, packed: bool = False) -> None:
        self.packed = bool(windowed) and packed
        self.parts = group_of(windowed) if windowed and packed else 1
        self.picks = 0 if not windowed else self.parts if packed else pair_bytes(windowed)[1] // 4
        self._index_bytes = 4 * (1 + self.parts + self.picks)

    def size(self, length: int) -> int:
        return (length + LANES - 1) // LANES * LANES * self._index_bytes

    def at(self, table: Traced, index: Traced) -> Traced:
        return table + index * self._index_bytes

    def shares_at(self, block: Traced, part: int = 0) -> Traced:
        return block + (1 + part) * _VECTOR

    def picks_at(self, block: Traced, part: int) -> Traced:
        return block + (1 + self.parts + part) * _VECTOR


def fits_windows(layout: Layout, width: int, step: float) -> bool:
    """Whether a window holds the pairs of as many output pixels, this far apart, as it has room for when sorted."""
    pair, fetched = pair_bytes(layout)
    cells = (WINDOW - pair) // (pair // 2)
    return width * (pair // 2) >= WINDOW and abs(step) * (WINDOW // fetched - 1) < cells - 1e-3


def _window_starts(code: Code, cells: Traced, sharing: int, row_bytes: Traced) -> Traced:
    """Return the offset in the row of the window that each run of `sharing` lanes reads."""
    for distance in (1, 2)[: sharing // 2]:
        cells = code.minimum(cells, cells.shuffle([lane ^ distance for lane in range(LANES)]))
    return code.minimum(cells, row_bytes - WINDOW)


def _words(picks: list[int]) -> list[int]:
    return list(np.array(picks, np.int8).view(np.int32).tolist())


@stage
def tabulate_pairs(code: Code, bent: bool, border: str, windowed: Layout | None, packed: bool) -> None:
    """Tabulate, for each output index along an axis, the offset in bytes of its cell or window, and its weights."""
    along = Along(code)
    size = code.parameter(F64)
    stride = code.parameter().to(I32)
    table = code.parameter(POINTER)
    blocks = TableLayout(windowed, packed)
    for index, position in along.vectors(bent):
        block = blocks.at(table, index)
        place = fixed(code, position, size, border)
        cells = (place >> 16) * stride
        weights = shares(code, place)
        row_bytes = size.to(I32) * stride
        if windowed and packed:
            group = blocks.parts
            for part in range(group):
                pixels, channels = zip(*(divmod(part * LANES + lane, group) for lane in range(LANES)))
                starts = _window_starts(code, cells.shuffle(pixels), 4, row_bytes)
                lefts = [byte_of(windowed, c) for c in channels]
                order = code.listed(_words([byte for at in lefts for byte in (at, ZERO, at + group, ZERO)]), I32)
                (block + part * LANES).store(starts.shuffle(range(0, LANES, 4)))
                blocks.shares_at(block, part).store(weights.shuffle(pixels))
                blocks.picks_at(block, part).store((cells.shuffle(pixels) - starts) * 0x10001 + order)
            continue
        starts = cells
        if windowed:
            sharing = 4 // blocks.picks
            starts = _window_starts(code, cells, sharing, row_bytes)
            words = join([(cells - starts) * 0x01010101 + word for word in _words(pair_order(windowed))])
            for part in range(blocks.picks):
                lanes = [four + part * sharing + n for four in range(0, LANES, 4) for n in range(sharing)]
                order = words.shuffle([word * LANES + lane for lane in lanes for word in range(blocks.picks)])
                blocks.picks_at(block, part).store(order)
        block.store(starts)
        blocks.shares_at(block).store(weights)


def _resampled(
    pairs: Pairs, blocks: TableLayout, block: Traced, rows: list[tuple[Traced, int]], ahead: Traced
) -> list[list[Traced]]:
    """Return a vector's parts in each of the rows. A row is an address, and whether it is the lower one."""
    weights = [blocks.shares_at(block, part).load(I32, LANES) for part in range(blocks.parts)]
    picks = [blocks.picks_at(block, part).load(I32, LANES) for part in range(blocks.picks)]
    offsets = listed_offsets(block)
    if blocks.packed:
        windows = [offsets[part * LANES // 4 :][: LANES // 4] for part in range(blocks.parts)]
    else:
        windows = [offsets[4 // blocks.picks * part :: 4] for part in range(blocks.picks)]
    results = []
    for row, lower in rows:
        (row + ahead + offsets[0]).prefetch()
        if not picks:
            results.append(pairs.placed(pairs.weighed(row, offsets, lower, weights[0])))
            continue
        loaded = [
            picked(join([(row + at).load(F32, 4) for at in starts]), order) for starts, order in zip(windows, picks)
        ]
        if blocks.packed:
            results.append([dot(part, weight).to(F32) for part, weight in zip(loaded, weights)])
        else:
            results.append([dot(channel, weights[0]).to(F32) for channel in channel_pairs(loaded, pairs.group)])
    return results


@stage
def resize_bytes(code: Code, layout: Layout, windowed: bool, has_coverage: bool, arrangement: str) -> None:
    """Resize a span. Only the source rows that the last output row did not use are resampled.

    It declares the tables of x and of y, the result's height, the two lines, and the bytes of a line's plane.
    """
    row = CoverageRow(code) if has_coverage else None
    pairs = Pairs(code, layout, arrangement)
    columns, rows = code.parameters(2, POINTER)
    height = code.parameter()
    lines = code.parameters(2, POINTER)
    plane_bytes = code.parameter()
    tables = pairs.lines()
    source = pairs.source
    target = pairs.target
    blocks = TableLayout(layout if windowed else None, arrangement == "packed")
    before, later = code.maximum(code.y - 1, 0), code.minimum(code.y + ROWS_AHEAD // 2, height - 1)
    start, stop = row.touched() if row else (code.count.like(0), code.count)
    if row and arrangement == "tile":
        clear_around(code, source.channels, start, stop)

    entries = [TableLayout().at(rows, y & -LANES) + (y & LANES - 1) * 4 for y in (before, code.y, later)]
    last_top, top, next_top = (entry.load(I32).to(I64) for entry in entries)
    down = (TableLayout().shares_at(entries[1]).load(I32) >> 16).to(F32) * (1 / WHOLE)
    kept = code.y > 0
    if row:
        kept &= (row.touched(before)[0] == start) & (row.touched(before)[1] == stop)
    # A row's line is told by its parity, so a row that stays keeps it.
    odd = (top // source.strides[1]) & 1 != 0
    held = [code.where(odd, *lines[::-1]), code.where(odd, *lines)]
    moved = top - last_top
    missing = [~(kept & ((moved == 0) | (moved == source.strides[1] * step))) for step in (1, -1)]
    for first, base in planes_of(source):
        factors, shifts = (target.of_channels(table, first) for table in tables)
        weights = [[factor * share for factor in factors] for share in (1.0 - down, down)]
        for new in _new_rows(code, missing):
            addresses = [(base + top + source.strides[1] * lower, lower) for lower in new]
            for index in code.range(start, stop, LANES):
                x = code.x + index
                fresh = dict(zip(new, _resampled(pairs, blocks, blocks.at(columns, x), addresses, next_top - top)))
                totals = shifts
                for lower, line in enumerate(held):
                    places = [
                        line + plane_bytes * first + (x * pairs.group + n * LANES) * 4 for n in range(pairs.group)
                    ]
                    parts = fresh.get(lower) or [place.load(F32, LANES) for place in places]
                    for place, part in zip(places, fresh.get(lower, ())):
                        place.store(part)
                    totals = [part.fused(weight, total) for part, weight, total in zip(parts, weights[lower], totals)]
                target.store(index, first, totals)


def _new_rows(code: Code, missing: list[Traced]) -> Iterator[tuple[int, ...]]:
    """Emit the caller's code for each set of rows that may be missing from the lines."""
    upper, lower = (flag.to(I64, signed=False) for flag in missing)
    return code.cases(upper + lower * 2, [(), (0,), (1,), (0, 1)])
