"""Stages that make a line from taps on other lines: their weighted sum, their least or their greatest.

A tap is a row of the window, a distance in bytes from that row's line, and a weight. With NO_ROW, the distance is an
address. Each pass first turns its taps into a *list*: their number and their total weight, and then an entry for each.
"""

from ....jit.llvm.target import AVX512, LANES
from ....jit.llvm.values import F32, F64, I16, I32, I64, POINTER, Traced
from ....steps import clamp, clip
from ..stage import Code, stage
from .lines import FIRST, FIXED, FLOATS, Sweep, Working, converted

_ENTRY = 32
_START, _WEIGHT, _ROW, _DISTANCE = range(0, _ENTRY, 8)
_VECTORS = 8, 3
"""How many vectors are combined at once: for most of a row, and then for most of what is left."""
_MULTIPLY_FIXED = "llvm.x86.avx512.pmul.hr.sw.512" if AVX512 else "llvm.x86.avx2.pmul.hr.sw"


def list_bytes(taps: int) -> int:
    return (taps + 1) * _ENTRY


class _List:
    """A list of taps that a stage is writing. It declares the list's address."""

    def __init__(self, code: Code, working: Working) -> None:
        self.code = code
        self.working = working
        self.address = code.parameter(POINTER)
        self.address.store(code.count.like(0))
        (self.address + _WEIGHT).store(code.constant(0, F64))
        self._owed = code.variable(0, F64)

    def append(self, row: Traced, distance: Traced, weight: Traced) -> None:
        code = self.code
        (self.address + _WEIGHT).store((self.address + _WEIGHT).load(F64) + weight)
        if self.working == FIXED:
            # Each weight makes up for the rounding of the last, so that their sum stays 1.
            exact = weight * 2.0**15 + self._owed.value
            weight = clip(code, code.floor(exact + 0.5), 0, 2**15 - 1)
            self._owed.value = exact - weight
        with code.when(weight != 0.0):
            count = self.address.load(I64) + 1
            self.address.store(count)
            entry = self.address + count * _ENTRY
            (entry + _ROW).store(row)
            (entry + _DISTANCE).store(distance)
            (entry + _WEIGHT).store(weight.to(I32) * 0x10001 if self.working == FIXED else weight.to(F32))


@stage
def list_taps(code: Code, working: Working) -> None:
    """Write a list of taps. The tail holds each tap's row, distance and weight."""
    taps = _List(code, working)
    count = code.parameter()
    words = code.tail(count * 3)
    for tap in code.range(0, count):
        row, distance, weight = ((words + (tap * 3 + word) * 8).load(F64) for word in range(3))
        taps.append(row.to(I64), distance.to(I64), weight)


@stage
def list_kernel(code: Code, working: Working) -> None:
    """Write a list of taps from a dense kernel of float32, which has a row for each of the window's.

    `unit` is a pixel's bytes in a line.
    """
    taps = _List(code, working)
    kernel = code.parameter(POINTER)
    rows, columns, unit = code.parameters(3)
    for row in code.range(0, rows):
        for column in code.range(0, columns):
            taps.append(
                row, (column - (columns >> 1)) * unit, (kernel + (row * columns + column) * 4).load(F32).to(F64)
            )


def extreme(code: Code, operation: str, a: Traced, b: Traced) -> Traced:
    """Return the "minimum", "maximum" or "union" of two values. Integers count as unsigned."""
    if operation == "union":
        return a | b
    return getattr(code, operation)(a, b) if a.is_float else a.intrinsic("u" + operation[:3], b)


@stage
def combine(code: Code, operation: str, working: Working, result: Working, clamps: bool) -> None:
    """Make a line from a list of taps. `operation` is "sum", or one that `extreme` takes.

    It declares a `Sweep`, the list, and the stored values of black and white.
    """
    sweep = Sweep(code)
    taps = code.parameter(POINTER)
    black, white = code.parameters(2, F32)
    # Weights apply to the distance from black, which matters where they don't sum to 1.
    base = black * (1.0 - (taps + _WEIGHT).load(F64)).to(F32) if working == FLOATS else 0
    end = (taps.load(I64) + 1) * _ENTRY
    for entry in (taps + at for at in code.range(_ENTRY, end, _ENTRY)):
        line = (sweep.window + (entry + _ROW).load(I64) * 8).load(I64)
        (entry + _START).store(line + (entry + _DISTANCE).load(I64))

    def vectors_of(entry: Traced, distance: Traced, lanes: int, count: int) -> list[Traced]:
        start = (entry + _START).load(POINTER) + distance
        return [(start + n * lanes * working.item).load(working.kind, lanes) for n in range(count)]

    for plane, written in sweep.planes():
        for index, lanes, count in sweep.blocks(working.lanes, *_VECTORS):
            distance = plane + index * working.item
            skipped = operation != "sum"  # an extreme starts from the first tap, which the loop then skips
            initial = vectors_of(taps + _ENTRY, distance, lanes, count) if skipped else [base] * count
            totals = [code.variable(value, working.kind, lanes) for value in initial]
            for entry in (taps + at for at in code.range(_ENTRY * (1 + skipped), end, _ENTRY)):
                for running, value in zip(totals, vectors_of(entry, distance, lanes, count)):
                    if operation == "sum":
                        running.value = running.value + _weighted(value, entry + _WEIGHT)
                    else:
                        running.value = extreme(code, operation, running.value, value)
            for n, running in enumerate(totals):
                value = clamp(code, running.value, black, white) if clamps else running.value
                (written + (index + n * lanes) * result.item).store(converted(code, value, working, result))


def _weighted(value: Traced, weight: Traced) -> Traced:
    if value.is_float:
        return value * weight.load(F32)
    if value.lanes == 1:
        return ((value.to(I32) * weight.load(I16).to(I32) + (1 << 14)) >> 15).to(I16)
    return value.call(_MULTIPLY_FIXED, value.raw.type, weight.load(I32).spread(value.lanes // 2).view(I16, value.lanes))


@stage
def slide_sums(code: Code) -> None:
    """Sum the window's rows of floats, given the sum of those that it shares with the last window.

    The floats must be small whole numbers, so that no error builds up. `entering` is the row that is new.
    """
    sweep = Sweep(code)
    shared = code.parameter(POINTER)
    rows, entering = code.parameters(2)
    for plane, written in sweep.planes():
        new = sweep.line(entering) + plane
        old = sweep.line(rows - 1 - entering) + plane
        kept = shared + plane
        for at in code.range(sweep.start * 4, sweep.stop * 4, LANES * 4):
            total = code.variable((kept + at).load(F32, LANES) + (new + at).load(F32, LANES))
            with code.when(sweep.state == FIRST):
                total.value = 0
                for row in code.range(0, rows):
                    total.value = total.value + (sweep.line(row) + plane + at).load(F32, LANES)
            (written + at).store(total.value)
            (kept + at).store(total.value - (old + at).load(F32, LANES))
