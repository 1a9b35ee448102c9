"""The stages that turn histograms into curves."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from ...jit.llvm.target import LANES
from ...jit.llvm.values import F32, F64, I64, POINTER, Traced
from ...steps import Tabulate, Value
from ...steps.parameters import LEVELS
from .program import Program
from .stage import Code, stage

_ROW = LEVELS * 8
_LANES = LANES // 2


def add_curves(program: Program, step: Tabulate, channels: int) -> int:
    """Return the address of the counts, which the pass must fill. `program.curves` is their table from then on."""
    rows = step.statistic.tiles[0] * step.statistic.tiles[1] * (1 if step.statistic.of else channels)
    counts, table = program.reserve(rows * _ROW), program.reserve(rows * LEVELS * 4)
    program.before.append(clear_counts()(counts, rows))
    program.after.append(make_curves(step.function, len(step.parameters))(counts, rows, table, *step.parameters))
    program.curves = table, rows * LEVELS
    return counts


@stage
def clear_counts(code: Code) -> None:
    counts, rows = code.parameter(POINTER), code.parameter()
    for offset in code.range(0, rows * _ROW, _LANES * 8):
        (counts + offset).store(code.constant(0, I64).spread(_LANES))


class _NewSum(Exception):
    """The function needs sums over all levels that no earlier loop has taken."""


class _Vector:
    """The CurveMath of one vector of levels. `sums` are the addresses of the running sums that are known."""

    def __init__(self, code: Code, index: Traced, sums: Sequence[Traced], following: Traced) -> None:
        self.code, self.index, self._sums = code, index, iter(sums)
        self.level, self.following = code.iota(F64, _LANES) + index.to(F64), self.counts(following)
        self.floor, self.minimum, self.maximum = code.floor, code.minimum, code.maximum
        self.terms: Traced | None = None

    def counts(self, row: Traced) -> Traced:
        return (row + self.index * 8).load(I64, _LANES).to(F64)

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        return self.code.where(condition, self.level.like(a), self.level.like(b))

    def single(self, a: Value) -> Value:
        return a.to(F32).to(F64)

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        if (row := next(self._sums, None)) is None:
            self.terms = a.spread(_LANES)
            raise _NewSum
        return (row + self.index * 8).load(F64, _LANES), (row + (_ROW - 8)).load(F64).spread(_LANES)


@stage
def make_curves(code: Code, function: Callable[..., Value], count: int) -> None:
    """It loops over the levels once for each sum that the function takes, and then once for its result."""
    code.round_each_operation()
    counts, rows, table = code.parameter(POINTER), code.parameter(), code.parameter(POINTER)
    parameters, sums = code.parameters(count, F64), list[Traced]()
    for row in code.range(0, rows):
        own, following = counts + row * _ROW, counts + code.minimum(row + 1, rows - 1) * _ROW
        is_done = False
        while not is_done:
            carry = code.variable(0, F64, _LANES)
            for index in code.range(0, LEVELS, _LANES):
                xp = _Vector(code, index, sums, following)
                with suppress(_NewSum):
                    curve, is_done = function(xp, xp.counts(own), *parameters), True
                    (table + (row * LEVELS + index) * 4).store(curve.to(F32))
                if xp.terms is not None:
                    sums.append(code.stack(_ROW))
                    (sums[-1] + index * 8).store(running := _running_sums(xp.terms) + carry.value)
                    carry.value = running.shuffle([_LANES - 1] * _LANES)


def _running_sums(terms: Traced) -> Traced:
    zeros, distance = terms.like(0).spread(_LANES), 1
    while distance < _LANES:
        terms, distance = terms + zeros.shuffle(range(_LANES - distance, 2 * _LANES - distance), terms), distance * 2
    return terms
