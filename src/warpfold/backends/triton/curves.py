"""The operation that turns histograms into curves, a block for each."""

from collections.abc import Callable

from ...jit import Record
from ...steps import Tabulate, Value
from ...steps.parameters import LEVELS
from .operation import Code, operation
from .source import F32, F64, I32, I64, Traced


class _Block:
    """The CurveMath of a block, whose first lanes are the levels."""

    def __init__(self, code: Code, following: Traced) -> None:
        self.code, self.lane = code, code.let("tl.arange(0, BLOCK)", I32, True)
        self.index = code.minimum(self.lane, LEVELS - 1)
        self.level, self.following = self.index.to(F64), self.counts(following)
        self.floor, self.minimum, self.maximum = code.floor, code.minimum, code.maximum

    def counts(self, row: Traced) -> Traced:
        return (row + self.index * 8).load(I64).to(F64)

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        return self.code.where(condition, self.code.traced(a, F64), self.code.traced(b, F64))

    def single(self, a: Value) -> Value:
        return a.to(F32).to(F64)

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        terms = self.where(self.lane < LEVELS, a, 0.0)
        return self.code.let(f"tl.cumsum({terms.name}, 0)", F64, True), self.code.reduce("sum", terms).spread()


@operation
def _curves(code: Code, function: Callable[..., Value], count: int) -> None:
    counts, rows, table = code.tally + code.parameter(), code.parameter(), code.tally + code.parameter()
    parameters, row = [own.spread() for own in code.parameters(count, F64)], code.let("band.to(tl.int64)", I64, False)
    xp = _Block(code, counts + code.minimum(row + 1, rows - 1) * (LEVELS * 8))
    curve = function(xp, xp.counts(counts + row * (LEVELS * 8)), *parameters).to(F32)
    place = table + (row * LEVELS + xp.index) * 4
    code.emit(f"tl.store({place.pointer(F32)}, {curve.name}, mask={(xp.lane < LEVELS).name})")


def curves(step: Tabulate, counts: int, rows: int, table: int) -> Record:
    """`counts` and `table` are places in the job's tally."""
    return _curves(step.function, len(step.parameters))(counts, rows, table, *step.parameters)
