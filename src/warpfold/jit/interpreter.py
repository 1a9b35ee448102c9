"""The interpreter: a generated native loop that runs phases by their traces, and what entry points need to start it."""

import operator
from collections.abc import Callable

from llvmlite import ir

from .llvm.builder import Function
from .llvm.values import F32, F64, I8, I32, I64, Traced
from .phases import INPUT, LISTS, OUTPUT
from .symbols import FUNCTIONS
from .traces import HEADER, INSTRUCTION_BYTES, INSTRUCTIONS
from .workspace import COUNT, CURSORS, DECLINED, FULL, KEY, LINK, MISSED, REGISTERS, ROOM, SLACK, STATE

SLOTS = 1 << 15
"""The number of slots in a library's hash table, each a key and a value. The interpreter's address follows them."""
KEY_FACTOR = 0x2545F4914F6CDD1D
"""The table has traces under the key `state * KEY_FACTOR + item`, where both are fingerprints."""

_I128 = ir.IntType(128)
_I192 = ir.IntType(192)


def _select(condition: Traced, a: Traced, b: Traced) -> Traced:
    return a.derive(a.builder.select(condition.raw, a.raw, b.raw))


def _remainder(a: Traced, b: Traced) -> Traced:
    """Compute Python's `a % b`, which has the sign of `b`. The common remainder by 1 needs no call of the C library."""
    builder = a.builder
    with builder.if_else(((b == 1) & (a >= 0)).raw) as (unit, other):
        with unit:
            fraction = a - a.intrinsic("floor")
            unit_block = builder.block
        with other:
            rest = a.derive(builder.frem(a.raw, b.raw))
            rest = _select((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)
            other_block = builder.block
    result = builder.phi(F64)
    result.add_incoming(fraction.raw, unit_block)
    result.add_incoming(rest.raw, other_block)
    return a.derive(result)


_ARITHMETIC: dict[str, Callable[[Traced, Traced], Traced]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
    "**": lambda a, b: a.intrinsic("pow", b),
    "min": lambda a, b: _select(b < a, b, a),
    "max": lambda a, b: _select(b > a, b, a),
    "double": lambda a, _: a,
    "integer": lambda a, _: a.to(I64),
    "single": lambda a, _: a.to(F32).view(I32).to(I64, signed=False),
    "seed": lambda high, low: (high.to(I64) << 32 | low.to(I64)).to(_I128, signed=False),
    **{name: lambda a, _, name=name: a.intrinsic(name) for name in FUNCTIONS},
}
_RANDOM: dict[str, Callable[[Traced, Traced], Traced]] = {
    "scramble": lambda a, b: (a * b.load(_I128) + (b + 16).load(_I128)) | 1,
    "share": lambda a, _: (a >> 75).to(I64).to(F64),
    "below": lambda a, b: (a.to(_I192, signed=False) * b.load(F64).to(I64).to(_I192) >> 128).to(I64).to(F64),
}
"""The instructions of the random generator. Each takes its state of 128 bits, and the address of the other operand."""
_GUARDS: dict[tuple[str, bool], Callable[[Traced, Traced], Traced]] = {
    ("<", True): operator.lt,
    ("<", False): lambda a, b: ~(a < b),
    ("<=", True): operator.le,
    ("<=", False): lambda a, b: ~(a <= b),
    ("==", True): operator.eq,
    ("==", False): operator.ne,
}


class Machine:
    """A library's table and a workspace, as generated code sees them."""

    def __init__(self, code: Function, table: Traced, workspace: Traced) -> None:
        self.code = code
        self.table = table
        self.workspace = workspace
        self.registers = workspace + REGISTERS

    def cursor(self, target: Traced | int, field: int) -> Traced:
        """Return the address of a list's start (field 0), its end (1), or the limit of either (2 and 3)."""
        return self.workspace + (target * 32 + (CURSORS + field * 8))

    def bounds(self, target: Traced | int) -> tuple[Traced, Traced]:
        """Return a list's address, and its size in bytes."""
        start, end = (self.cursor(target, field).load(I64) for field in (0, 1))
        return start.as_pointer(), end - start

    def reset(self) -> None:
        """Empty all lists. Each starts in the middle of its memory, so that it can grow at both ends."""
        span = (self.workspace + ROOM).load(I64) + SLACK
        first = span.derive(self.code.builder.ptrtoint(self.registers.raw, I64)) + span
        for target in range(LISTS):
            lowest = first + span * (2 * target)
            for field, address in enumerate((lowest + span, lowest + span, lowest, lowest + span * 2 - SLACK)):
                self.cursor(target, field).store(address)

    def clear(self, target: Traced | int) -> None:
        middle = self.cursor(target, 2).load(I64) + (self.workspace + ROOM).load(I64) + SLACK
        for field in (0, 1):
            self.cursor(target, field).store(middle)

    def grown(self, target: Traced | int, size: Traced | int) -> Traced:
        """Add so many bytes to a list's end, and return their address. Without room, the code returns FULL."""
        end = self.cursor(target, 1).load(I64)
        self.code.return_if(end + size > self.cursor(target, 3).load(I64), FULL)
        self.cursor(target, 1).store(end + size)
        return end.as_pointer()

    def append(self, target: int, source: Traced, size: Traced | int) -> None:
        """Append bytes to a list. It reads exactly `size` of them, so the source needs no SLACK."""
        self.code.copy(self.grown(target, size), source, size)

    def run(self, state: Traced | int, phases: Traced | int) -> Traced:
        """Take the items in INPUT through the phases, and return the interpreter's status.

        `state` is the fingerprint of the first state, whose numbers must be in the registers.
        """
        (self.workspace + STATE).store(self.code.constant(state, I64))
        result = self.code.call((self.table + SLOTS * 16).load(I64), self.table, self.workspace, phases)
        return result.derive(self.code.builder.ptrtoint(result.raw, I64))

    def look_up(self, key: Traced) -> Traced:
        """Return the key's value in the library's table, or 0. The search ends because the table is never full."""
        slot = self.code.variable(key >> 49)
        with self.code.loop(lambda: ((found := (self.table + slot.value * 16).load(I64)) != key) & (found != 0)):
            slot.value = (slot.value + 1) & SLOTS - 1
        entry = self.table + slot.value * 16
        return self.code.where(entry.load_acquiring() == key, (entry + 8).load(I64), 0)


def _copy_words(code: Function, target: Traced, source: Traced, size: Traced) -> None:
    """Copy in blocks of 32 bytes, and so up to 24 bytes too many. Calling memcpy takes longer than most such copies."""
    for at in code.range(0, size, 32):
        (target + at).store((source + at).load(I8, 32))


def interpret(code: Function) -> None:
    """Write `interpret(table, workspace, phases)`, which returns DONE or another status from `workspace`."""
    code.round_each_operation()
    table, workspace, phases, *_ = code.arguments
    machine = Machine(code, table, workspace)
    count = code.variable(0)
    for phase in code.range(0, phases):
        with code.when(phase > 0):  # the last phase's output becomes the input
            for field in range(4):
                cursors = machine.cursor(INPUT, field), machine.cursor(OUTPUT, field)
                for target, address in zip(cursors, [cursor.load(I64) for cursor in reversed(cursors)]):
                    target.store(address)
        with code.loop(lambda: machine.bounds(INPUT)[1] > 0):
            (workspace + COUNT).store(count.value)
            _take_item(code, machine)
            count.value = count.value + 1


def _take_item(code: Function, machine: Machine) -> None:
    """Write the code that takes the last item of INPUT, by trying each of its traces until one passes its guards.

    In a list, an item is its numbers and then its fingerprint.
    """
    workspace = machine.workspace
    registers = machine.registers
    last = machine.cursor(INPUT, 1).load(I64) - 8
    key = (workspace + STATE).load(I64) * KEY_FACTOR + last.as_pointer().load(I64)
    (workspace + KEY).store(key)
    (workspace + LINK).store(key.like(0))
    address = code.variable(machine.look_up(key))
    attempt, dispatch, failed, taken = (code.function.append_basic_block() for _ in range(4))
    code.builder.branch(attempt)

    code.builder.position_at_end(attempt)
    code.return_if(address.value == 0, MISSED)
    trace = address.value.as_pointer()
    item_start, item_size, pool_size, size = ((trace + 8 + field * 4).load(I32).to(I64) for field in range(4))
    code.return_if(size > (workspace + ROOM).load(I64), FULL)
    machine.cursor(INPUT, 1).store(last - item_size)
    _copy_words(code, registers + item_start, (last - item_size).as_pointer(), item_size)
    _copy_words(code, registers + (item_start + item_size), trace + HEADER.size, pool_size)
    following = code.variable(trace + (pool_size + HEADER.size))
    code.builder.branch(dispatch)

    def fail_if(condition: Traced) -> None:
        with code.builder.if_then(condition.raw, likely=False):
            code.builder.branch(failed)

    code.builder.position_at_end(dispatch)
    kind, *fields = ((following.value + 4 * field).load(I32).to(I64) for field in range(4))
    following.value = following.value + INSTRUCTION_BYTES
    result, a, b = (registers + field for field in fields)
    for name in code.cases(kind, INSTRUCTIONS):
        if name == "integer":
            fail_if(~(abs(a.load(F64)) < 2.0**62))  # or NaN
        if name in _ARITHMETIC:
            result.store(_ARITHMETIC[name](a.load(F64), b.load(F64)))
        elif name in _RANDOM:
            result.store(_RANDOM[name](a.load(_I128), b))
        elif name in _GUARDS:
            fail_if(~_GUARDS[name](a.load(F64), b.load(F64)))
        elif name == "link":
            value = machine.look_up(a.load(I64))
            with code.builder.if_then((value == 0).raw, likely=False):
                (workspace + LINK).store(a.load(I64))
                code.builder.branch(failed)
            result.store(value)
        elif name == "move":
            for at in code.range(0, fields[2], 8):
                (result + at).store((a + at).load(I64))
        elif name == "become":
            (workspace + STATE).store(a.load(I64))
            code.jump(taken)
        elif name == "decline":
            code.return_now(DECLINED)
        else:
            _change_list(code, machine, name, *fields)
    code.builder.branch(dispatch)

    code.builder.position_at_end(failed)
    address.value = trace.load_acquiring()
    code.builder.branch(attempt)
    code.builder.position_at_end(taken)


def _change_list(code: Function, machine: Machine, name: str, target: Traced, source: Traced, size: Traced) -> None:
    """Write the code for one of the EFFECTS. `source` is the offset of a register, or for "extend" a list."""
    if name == "append":
        _copy_words(code, machine.grown(target, size), machine.registers + source, size)
    elif name == "prepend":
        start = machine.cursor(target, 0).load(I64) - size
        code.return_if(start < machine.cursor(target, 2).load(I64), FULL)
        machine.cursor(target, 0).store(start)
        code.copy(start.as_pointer(), machine.registers + source, size)
    elif name == "extend":
        address, length = machine.bounds(source)
        _copy_words(code, machine.grown(target, length), address, length)
    else:
        machine.clear(target)
