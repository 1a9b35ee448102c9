"""Stages that take medians: by sorting networks for small boxes, by counting or by histograms for larger ones."""

from collections.abc import Sequence
from functools import partial, reduce

from ....jit.llvm.values import F32, I8, I16, I32, POINTER, Traced, total
from ....steps.parameters import LEVELS
from ..stage import Code, stage
from .combine import extreme
from .lines import FIRST, FLOATS, Sweep, Working, converted

Sorted = Sequence[Traced]
"""Vectors whose values rise in each lane."""

HISTOGRAM_BYTES = LEVELS + 64
"""The size of one column's histogram, followed by the value that will leave the histogram next."""


def _merged(code: Code, a: Sorted, b: Sorted) -> Sorted:
    """Merge two sorted runs by Batcher's odd-even network. LLVM drops the comparisons whose results are unused."""
    if not a or not b:
        return a or b
    if len(a) == len(b) == 1:
        return [extreme(code, operation, a[0], b[0]) for operation in ("minimum", "maximum")]
    least, *even = _merged(code, a[::2], b[::2])
    odd = _merged(code, a[1::2], b[1::2])
    pairs = [value for pair in zip(even, odd) for value in _merged(code, pair[:1], pair[1:])]
    return [least, *pairs, *even[len(odd) :], *odd[len(even) :]]


def _all_merged(code: Code, runs: Sequence[Sorted]) -> Sorted:
    half = len(runs) // 2
    return _merged(code, _all_merged(code, runs[:half]), _all_merged(code, runs[half:])) if half else runs[0]


def _middle(code: Code, a: Sorted, b: Sorted) -> Traced:
    """Return the median of two sorted runs, of which `a` is the longer.

    Each way to take just over half of the values from the runs' starts has a greatest value. The median is the least of
    those.
    """
    rank = (len(a) + len(b)) // 2
    tops = [extreme(code, "maximum", a[rank - taken], top) for taken, top in enumerate(b, 1)]
    return reduce(partial(extreme, code, "minimum"), tops, a[rank])


@stage
def sort_columns(code: Code, working: Working, size: int) -> None:
    """Make `size` lines, `apart` bytes from each other: each column's least value, its next, and so on."""
    sweep = Sweep(code)
    apart = code.parameter()
    lines = [sweep.line(row) for row in range(size)]
    for plane, written in sweep.planes():
        for index, lanes in code.runs(sweep.start, sweep.stop, working.lanes):
            column = [[(line + plane + index * working.item).load(working.kind, lanes)] for line in lines]
            for rank, value in enumerate(_all_merged(code, column)):
                (written + apart * rank + index * working.item).store(value)


@stage
def merge_columns(code: Code, working: Working, size: int) -> None:
    """Take the median of `size` neighbouring columns of `sort_columns`. `unit` is a pixel's bytes in a line."""
    sweep = Sweep(code)
    lines = code.parameter(POINTER)
    apart, unit = code.parameters(2)
    for plane, written in sweep.planes():
        for index, lanes in code.runs(sweep.start, sweep.stop, working.lanes):
            starts = [lines + plane + index * working.item + unit * (n - size // 2) for n in range(size)]
            columns = [[(start + apart * rank).load(working.kind, lanes) for rank in range(size)] for start in starts]
            most = 1 << size.bit_length() - 1
            median = _middle(code, _all_merged(code, columns[:most]), _all_merged(code, columns[most:]))
            (written + index * working.item).store(median)


@stage
def bisect(code: Code, working: Working, result: Working) -> None:
    """Find the median a bit at a time, by counting the values below each guess. An element must hold the count."""
    sweep = Sweep(code)
    rows, columns, unit = code.parameters(3)
    kind = I32 if working == FLOATS else working.kind
    bits = working.item * 8
    sign = -(1 << bits - 1)
    reach = (columns >> 1) * unit

    def value_of(key: Traced) -> Traced:
        """Return the value of a key. As unsigned integers, keys sort as values do. Past infinity they give NaN."""
        return code.where(key < 0, key ^ sign, ~key).view(F32) if working == FLOATS else key

    for plane, written in sweep.planes():
        for index, lanes, count in sweep.blocks(working.lanes, 4):
            keys = [code.variable(0, kind, lanes) for _ in range(count)]
            for place in code.range(0, bits):
                guesses = [key.value | code.constant(sign, kind) >> place.to(kind) for key in keys]
                spare = [code.variable(((rows * columns) >> 1).to(kind), lanes=lanes) for _ in keys]
                for row in code.range(0, rows):
                    centre = sweep.line(row) + plane + index * working.item
                    for distance in code.range(-reach, reach + 1, unit):
                        for n, (left, guess) in enumerate(zip(spare, map(value_of, guesses))):
                            value = (centre + distance + n * lanes * working.item).load(working.kind, lanes)
                            below = value < guess if working == FLOATS else value ^ sign < guess ^ sign
                            left.value = code.where(below, left.value - 1, left.value)
                for key, left, guess in zip(keys, spare, guesses):
                    beyond = (guess < 0) & (guess > -(1 << 23)) if working == FLOATS else guess != guess
                    key.value = code.where((left.value < 0) | beyond, key.value, guess)
            for n, key in enumerate(keys):
                median = converted(code, value_of(key.value), working, result)
                (written + (index + n * lanes) * result.item).store(median)


@stage
def slide_histograms(code: Code) -> None:
    """Take the median of bytes, in a time that doesn't depend on the box. The box's sides are at most 255.

    Each element keeps its column's cumulative histogram from row to row, and a sum of those slides along the row.
    `entering` is the row of the window that is new, and `group` is how many channels are interleaved.
    """
    sweep = Sweep(code)
    histograms = code.parameter(POINTER)
    rows, columns, group, entering = code.parameters(4)
    reach = (columns >> 1) * group
    levels = code.iota(I8, LEVELS) ^ -128

    def counts_of(line: Traced) -> Traced:
        return (levels >= line.load(I8) ^ -128).to(I8, signed=False)

    for plane, written in sweep.planes():
        new, old = sweep.line(entering) + plane, sweep.line(rows - 1 - entering) + plane
        for index in code.range(sweep.start - reach, sweep.stop + reach):
            histogram = histograms + (plane + index) * HISTOGRAM_BYTES
            with code.either(sweep.state == FIRST) as (first, later):
                with first:
                    histogram.store(levels.like(0).spread(LEVELS))
                    for row in code.range(0, rows):
                        histogram.store(histogram.load(I8, LEVELS) + counts_of(sweep.line(row) + plane + index))
                with later:
                    histogram.store(histogram.load(I8, LEVELS) + counts_of(new + index) - counts_of(histogram + LEVELS))
            (histogram + LEVELS).store((old + index).load(I8))
        for start in code.range(sweep.start, sweep.start + group):
            _slide(sweep, histograms + plane * HISTOGRAM_BYTES, written, start, group, reach, (rows * columns) >> 1)


def _slide(
    sweep: Sweep, histograms: Traced, written: Traced, start: Traced, group: Traced, reach: Traced, rank: Traced
) -> None:
    """Slide the sum of the columns' histograms along one channel of a row, and write each median.

    The sums start at -(rank + 1), so the median is the number of levels whose sums are negative.
    """
    code = sweep.code
    lanes = 32
    sums = [code.variable((~rank).to(I16), lanes=lanes) for _ in range(0, LEVELS, lanes)]

    def add(index: Traced, sign: int) -> None:
        for n, running in enumerate(sums):
            counts = (histograms + index * HISTOGRAM_BYTES + n * lanes).load(I8, lanes)
            running.value = running.value + counts.to(I16, signed=False) * sign

    for index in code.range(start - reach, start + reach, group):
        add(index, 1)
    for index in code.range(start, sweep.stop, group):
        add(index + reach, 1)
        (written + index).store(total((running.value < 0).view(I32, 0).intrinsic("ctpop") for running in sums).to(I8))
        add(index - reach, -1)
