"""The stage that computes a table, a vector of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from ....jit.llvm.builder import Variable
from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I32, I64, POINTER, Traced, Type, pack
from ....plan import Tabulation
from ....steps import Bins, Histogram, Statistic, Value, clip
from ....steps.parameters import LEVELS, ArrayParameter
from ...double_math import DoubleMath
from ...table_parameters import TableKinds, table_parameters
from ..program import Program
from ..stage import Code, stage

_ROW = LEVELS * 8
_LANES = LANES // 2


def add_table(program: Program, tabulation: Tabulation) -> None:
    """Add the stage that computes a table, as a pass of its own."""
    step = tabulation.step
    kinds, words = table_parameters(tabulation, map(program.slot, tabulation.slots), program.accumulators)
    packer = make_table(step.function, kinds, step.last is not None)
    program.before.append(packer(tabulation.address, tabulation.rows, step.seed, *words))
    program.end_pass((1, 1))


class _NewSum(Exception):
    """Raised when the table function needs a running sum that no earlier loop over the rows has taken."""


class _Lookup:
    """A table or a count as a table function sees it. It declares the address and the number of entries."""

    def __init__(self, code: Code, kind: Type) -> None:
        self.code = code
        self.kind = kind
        self.address = code.parameter(POINTER)
        self.size = code.parameter()

    def __getitem__(self, index: Value) -> Traced:
        cells = clip(self.code, self.code.constant(index, F64), 0.0, (self.size - 1).to(F64)).to(I32)
        item = 4 if self.kind == F32 else 8
        lanes = [cells[lane] for lane in range(cells.lanes)] or [cells]
        values = [(self.address + cell.to(I64) * item).load(self.kind) for cell in lanes]
        return (pack(values) if cells.lanes else values[0]).to(F64)

    def run_at(self, start: Traced) -> Traced:
        """Load the vector of entries from this one on."""
        return (self.address + start * 8).load(self.kind, _LANES).to(F64)


class _Rows(DoubleMath):
    """The TableMath of one vector of rows. `sums` are the addresses of the running sums that are known."""

    code: Code
    single_type = F32
    double_type = F64
    following: Traced

    def __init__(self, code: Code, run: Traced, level: Traced, sums: Sequence[Traced]) -> None:
        self.code = code
        self.seed = code.seed
        self._level = level
        self._sums = iter(sums)
        self.level = code.iota(F64, _LANES) + level.to(F64)
        self.index = self.level + run.to(F64)
        self.terms: Traced | None = None

    def _double(self, a: Value) -> Traced:
        return self.code.constant(a, F64)

    def minimum(self, a: Value, b: Value) -> Value:
        return self.code.minimum(self._double(a), self._double(b))

    def maximum(self, a: Value, b: Value) -> Value:
        return self.code.maximum(self._double(a), self._double(b))

    def to_bits(self, a: Value) -> Value:
        return self.code.to_bits(a)

    def accumulate(self, a: Value) -> tuple[Value, Value]:
        if (row := next(self._sums, None)) is None:
            self.terms = a.spread(_LANES)
            raise _NewSum
        return (row + self._level * 8).load(F64, _LANES), (row + (_ROW - 8)).load(F64).spread(_LANES)

    def variable(self, initial: Value) -> Variable:
        return self.code.variable(initial, F64, _LANES)

    def times(self, count: Value) -> Iterator[Value]:
        return (number.to(F64) for number in self.code.range(0, self.code.to_bits(count).to(I64)))

    def nonzero(self, function: Callable[[Value], Value], count: Value) -> Iterator[Value]:
        for number in self.times(count):
            with self.code.when(function(number) != 0.0):
                yield number


def _declared(code: Code, kind: type, length: int) -> Value:
    """Declare one parameter, and return what the table function gets for it."""
    if kind is Statistic:
        return code.parameter(POINTER).load(F64)
    if kind is tuple:
        return code.parameters(length, F64)
    return (
        code.parameter(F64) if kind is float else _Lookup(code, {ArrayParameter: F32, Bins: F64, Histogram: I64}[kind])
    )


@stage
def make_table(code: Code, function: Callable[..., Value], kinds: TableKinds, stops_early: bool) -> None:
    """Compute a table.

    Each run of 256 rows is looped over once for each running sum that the function takes, and once more for its result.
    """
    code.round_each_operation()
    table = code.parameter(POINTER)
    rows = code.parameter()
    code.seed = code.parameter().to(I32)
    parameters = [_declared(code, *kind) for kind in kinds]
    sums = list[Traced]()
    if stops_early:
        rows = code.minimum(rows, code.to_bits(_declared(code, Statistic, 0)).to(I64) + 1)
    for run in code.range(0, rows, LEVELS):
        is_done = False
        while not is_done:
            carry = code.variable(0, F64, _LANES)
            for level in code.range(0, code.minimum(rows - run, LEVELS), _LANES):
                xp = _Rows(code, run, level, sums)
                given = list(parameters)
                for place in (place for place, (kind, _) in enumerate(kinds) if kind is Histogram):
                    counts = parameters[place]
                    xp.following = counts.run_at(code.minimum(run + LEVELS, counts.size - LEVELS) + level)
                    given[place] = counts.run_at(code.minimum(run, counts.size - LEVELS) + level)
                with suppress(_NewSum):
                    _store(code, table, run + level, function(xp, *given))
                    is_done = True
                if xp.terms is not None:
                    sums.append(code.stack(_ROW))
                    (sums[-1] + level * 8).store(running := _running_sums(xp.terms) + carry.value)
                    carry.value = running.shuffle([_LANES - 1] * _LANES)


def _store(code: Code, table: Traced, row: Traced, result: Value) -> None:
    """Store a vector of rows as float32. A list of results gives each row several columns."""
    values = result if isinstance(result, list) else [result]
    columns = [code.constant(value).to(F32).spread(_LANES) for value in values]
    entries = pack([column[lane] for lane in range(_LANES) for column in columns]) if len(columns) > 1 else columns[0]
    (table + row * (len(columns) * 4)).store(entries)


def _running_sums(terms: Traced) -> Traced:
    zeros = terms.like(0).spread(_LANES)
    distance = 1
    while distance < _LANES:
        terms, distance = terms + zeros.shuffle(range(_LANES - distance, 2 * _LANES - distance), terms), distance * 2
    return terms
