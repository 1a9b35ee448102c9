"""The dot-product resampler, which suits many taps, and processors that can't permute a whole vector.

An output pixel's taps are neighbours in the line. They are read in *runs* of 16 bytes, for several pixels side by side.
The line and the weights are floats, or else `words` of 16 bits in fixed point.
"""

import operator
from collections.abc import Iterator, Sequence

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, I16, I32, I64, POINTER, Traced, join
from ..stage import Code, stage
from .separable import block_of
from .taps import tap_indices, tap_weights
from .uint8.pairs import dot
from .uint8.rows import Rounding

_RUN = 4
_STEP = _RUN * LANES * 4
"""A table has a block for each vector: where each pixel's taps start, and this many bytes of weights for each run."""


def table_bytes(length: int, taps: int) -> int:
    return (length + LANES - 1) // LANES * ((taps + _RUN - 1) // _RUN * _STEP + LANES * 4)


def _runs(taps: Traced, words: bool) -> Traced:
    """Return how many runs hold this many taps."""
    length = _RUN * (1 + words)
    return (taps + length - 1) // length


def _block(table: Traced, runs: Traced, index: Traced) -> Traced:
    return table + (index >> LANES.bit_length() - 1) * (runs * _STEP + LANES * 4)


@stage
def regroup(code: Code, words: bool) -> None:
    """Make this resampler's table from that of `separable.tabulate`.

    It also clears the line, since a run may read past its taps.
    """
    length, taps, size = code.parameters(3)
    given, table, line = code.parameters(3, POINTER)
    runs = _runs(taps, words)
    zeros = code.constant(0).spread(LANES)
    item = 2 if words else 4
    for at in code.range(0, size, LANES * 4):
        (line + at).store(zeros)
    for index in code.range(0, length, LANES):
        old = block_of(given, taps, index)
        block = _block(table, runs, index)
        least = code.variable(2**31 - 1, I32, LANES)
        for tap in code.range(1, taps + 1):
            least.value = code.minimum(least.value, tap_indices(old, tap).load(I32, LANES))
        block.store(least.value * item)
        for at in code.range(0, runs * _STEP, LANES * 4):
            (block + LANES * 4 + at).store(zeros)
        rounding = Rounding(code)
        for tap in code.range(1, taps + 1):
            places = (tap_indices(old, tap).load(I32, LANES) - least.value) * item
            places = code.minimum(places, (runs * 16 - item).to(I32))
            places = (places >> 4) * _STEP + (places & 15)
            weights = tap_weights(old, tap).load(F32, LANES)
            weights = rounding.of(weights).to(I16) if words else weights
            for lane in range(LANES):
                weight = block + LANES * 4 * (1 + lane % _RUN) + lane // _RUN * 16 + places[lane].to(I64)
                weight.store(weight.load(weights.kind) + weights[lane])


def _added_in_pairs(a: Traced, b: Traced) -> Traced:
    """Return, within each four lanes, the sums of a's two pairs and then those of b's."""
    first, second = (
        a.shuffle([four + operand + lane for four in range(0, LANES, 4) for operand in (0, LANES) for lane in lanes], b)
        for lanes in ((0, 2), (1, 3))
    )
    return first + second


@stage
def resample_by_dot_products(code: Code, group: int, packed: bool, words: bool) -> None:
    """Like `separable.resample_line`, from a table of `regroup`. A `packed` line has a pixel's 4 channels together."""
    line = code.parameter(POINTER)
    line_stride = code.parameter()
    channels = code.parameter()
    table = code.parameter(POINTER)
    runs = _runs(code.parameter(), words)
    scale, offset = code.parameters(2, F32)
    for first in [0] if group > 1 else code.range(0, channels):
        planes = [line + line_stride * (first + c) for c in range(group)]
        # The commonest counts are unrolled: a loop would need a register for each pixel of each plane.
        for count in code.cases(code.minimum(runs - 1, 2), (1, 2, runs)):
            for index in code.vectors():
                block = _block(table, runs, code.x + index)
                values = (
                    _packed_dot_products(code, line, block, count)
                    if packed
                    else _dot_products(code, planes, block, count, words)
                )
                for c, value in enumerate(values):
                    code.plane(first + c, index).store(value * scale + offset)


def _dot_products(
    code: Code, planes: Sequence[Traced], block: Traced, runs: Traced | int, words: bool
) -> Iterator[Traced]:
    """Yield a vector of output pixels for each plane."""
    kind, product = (I32, dot) if words else (F32, operator.mul)
    starts = [(block + lane * 4).load(I32).to(I64) for lane in range(LANES)]
    for plane in planes:
        sums = [code.variable(0, kind, LANES) for _ in range(_RUN)]
        for run in code.times(runs):
            for turn, running in enumerate(sums):
                values = join([(plane + run * 16 + start).load(kind, _RUN) for start in starts[turn::_RUN]])
                weights = (block + LANES * 4 * (1 + turn) + run * _STEP).load(kind, LANES)
                running.value = running.value + product(values, weights)
        yield _added_in_pairs(*(_added_in_pairs(a.value, b.value) for a, b in (sums[:2], sums[2:]))).to(F32)


def _packed_dot_products(code: Code, line: Traced, block: Traced, runs: Traced | int) -> list[Traced]:
    """Return a vector of output pixels for each of four channels. Each four lanes hold the channels of one tap."""
    starts = [line + (block + lane * 4).load(I32).to(I64) * 4 for lane in range(LANES)]
    sums = [code.variable(0, F32, LANES) for _ in range(_RUN)]
    fours = range(0, LANES, 4)
    for run in code.times(runs):
        for turn, running in enumerate(sums):
            weights = (block + LANES * 4 * (1 + turn) + run * _STEP).load(F32, LANES)
            for tap in range(_RUN):
                values = join([(start + (run * _RUN + tap) * 16).load(F32, 4) for start in starts[turn::_RUN]])
                running.value = running.value + values * weights.shuffle(sorted([four + tap for four in fours] * 4))
    pixels = join([running.value for running in sums])
    return [pixels.shuffle([turn * LANES + four + c for four in fours for turn in range(_RUN)]) for c in range(4)]
