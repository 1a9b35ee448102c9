"""The operation that computes a table. A block takes a run of 256 rows at a time."""

from collections.abc import Callable, Iterator, Sequence

from ....jit import Record
from ....plan import Tabulation
from ....steps import Bins, Histogram, Statistic, Value, clip
from ....steps.parameters import LEVELS, ArrayParameter
from ...double_math import DoubleMath
from ...table_parameters import TableKinds, table_parameters
from .operation import TABLES, Code, operation
from .source import F32, F64, I32, I64, U32, Traced, Variable


class _Lookup:
    """A table or a count as a table function sees it. It declares the address and the number of entries."""

    def __init__(self, code: Code, kind: str) -> None:
        self.code = code
        self.kind = kind
        self.address = code.address() if kind == F32 else code.accumulators + code.parameter()
        self.size = code.parameter(I32)

    def __getitem__(self, index: Value) -> Traced:
        cell = clip(self.code, self.code.traced(index, F64), 0.0, self.size - 1).to(I32)
        return (self.address + cell * (4 if self.kind == F32 else 8)).load(self.kind).to(F64)


class _Rows(DoubleMath):
    """The TableMath of a block."""

    code: Code
    single_type = F32
    double_type = F64
    following: Traced

    def __init__(self, code: Code, first: Traced) -> None:
        self.code = code
        self.seed = code.seed
        self._lane = code.lane()
        self.level = self._lane.to(F64)
        self.index = (self._lane + first).to(F64)
        self.to_bits = code.to_bits

    def _double(self, a: Value) -> Traced:
        return self.code.traced(a, F64)

    def minimum(self, a: Value, b: Value) -> Value:
        return self.code.minimum(self._double(a), b)

    def maximum(self, a: Value, b: Value) -> Value:
        return self.code.maximum(self._double(a), b)

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        terms = self._double(a).spread()
        return self.code.let(f"tl.cumsum({terms.name}, 0)", F64, True), self.code.reduce("sum", terms).spread()

    def variable(self, initial: Value) -> Variable:
        return self.code.variable(initial, F64)

    def times(self, count: Value) -> Iterator[Value]:
        return (number.to(F64) for number in self.code.times(self.maximum(count, 0.0).to(I32)))

    def nonzero(self, function: Callable[[Value], Value], count: Value) -> Iterator[Value]:
        """Loop over the numbers at which the function is not 0. The block tries 256 numbers at once."""
        code = self.code
        for run in self.times(self.floor((self._double(count) + (LEVELS - 1.0)) / LEVELS)):
            numbers = self.level + run * LEVELS
            left = code.variable(code.where((numbers < count) & (function(numbers) != 0.0), self._lane, LEVELS), I32)
            least = code.variable(code.reduce("min", left.value), I32, wide=False)
            with code.below(least, LEVELS):
                yield run * LEVELS + least.value
                left.value = code.where(self._lane == least.value, LEVELS, left.value)
                least.value = code.reduce("min", left.value)


def _declared(code: Code, kind: type, length: int) -> Value:
    """Declare one parameter, and return what the table function gets for it."""
    if kind is Statistic:
        return (code.accumulators + code.parameter()).load(F64)
    if kind is tuple:
        return code.parameters(length, F64)
    return (
        code.parameter(F64) if kind is float else _Lookup(code, {ArrayParameter: F32, Bins: F64, Histogram: I64}[kind])
    )


@operation(TABLES)
def _table(code: Code, function: Callable[..., Value], kinds: TableKinds, stops_early: bool) -> None:
    """Compute a table. The round's blocks take its runs of rows in turn."""
    table = code.address()
    rows, blocks = code.parameters(2, I32)
    code.seed = code.parameter(U32)
    parameters = [_declared(code, *kind) for kind in kinds]
    if stops_early:
        rows = clip(code, _declared(code, Statistic, 0) + 1.0, 0.0, rows).to(I32)
    first = code.variable(code.block.to(I32) * LEVELS, I32, wide=False)
    with code.below(first, rows):
        xp = _Rows(code, first.value)
        given = list(parameters)
        for place in (place for place, (kind, _) in enumerate(kinds) if kind is Histogram):
            counts = parameters[place]
            given[place] = counts[xp.index]
            xp.following = counts[xp.level + code.minimum(first.value + LEVELS, counts.size - LEVELS)]
        result = function(xp, *given)
        row = xp.index.to(I32)
        for column, value in enumerate(columns := result if isinstance(result, list) else [result]):
            code.store(table + (row * len(columns) + column) * 4, code.traced(value, F32).spread(), row < rows)
        first.value += blocks * LEVELS


def table(tabulation: Tabulation, slots: Sequence[int], counts_at: int, blocks: int) -> Record:
    """Return the record that computes a table. `slots` and `counts_at` are offsets in the job's accumulators."""
    step = tabulation.step
    kinds, words = table_parameters(tabulation, slots, counts_at)
    packer = _table(step.function, kinds, step.last is not None)
    return packer(tabulation.address, tabulation.rows, blocks, step.seed, *words)
