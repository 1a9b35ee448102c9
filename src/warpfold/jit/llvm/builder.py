"""Writing a native function in Python."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from .maths import VectorMath
from .target import LANES
from .values import BIT, I8, I64, POINTER, Traced, Type, vector

SIGNATURE = ir.FunctionType(POINTER, [POINTER, POINTER, I64, I64, I64, I64])
"""That of every generated function. A caller may leave out the arguments that it does not read."""


class Variable:
    """A value that changes in loops and branches."""

    def __init__(self, code: "Function", initial: Traced) -> None:
        self._address, self._like = code.stack(64 * 2), initial
        self.value = initial

    @property
    def value(self) -> Traced:
        return self._address.load(self._like.kind, self._like.lanes)

    @value.setter
    def value(self, value: Any) -> None:
        self._address.store(self._like.like(value).spread(self._like.lanes))


class Function(VectorMath):
    """The function being written. Python's `for` and `with` over its methods emit native loops and branches."""

    format = ""
    """What its callers need to know about it, which is kept beside its machine code."""

    def __init__(self, name: str) -> None:
        self.function = ir.Function(ir.Module(), SIGNATURE, name)
        self._entry = ir.IRBuilder(self.function.append_basic_block())
        self._start, self._exit = self.function.append_basic_block(), self.function.append_basic_block()
        super().__init__(ir.IRBuilder(self._start))
        self.arguments = [Traced(self.builder, argument) for argument in self.function.args]

    def stack(self, size: int) -> Traced:
        slot = self._entry.alloca(ir.ArrayType(I8, size))
        slot.align, slot.type = 64, POINTER
        return Traced(self.builder, slot)

    def variable(self, initial: Any, kind: Type = I64, lanes: int = 0) -> Variable:
        value = self.constant(initial, kind)
        return Variable(self, value.spread(value.lanes or lanes))

    def iota(self, kind: Type, lanes: int = LANES) -> Traced:
        return self.listed(range(lanes), kind)

    def listed(self, numbers: Sequence[int], kind: Type) -> Traced:
        return Traced(self.builder, ir.Constant(vector(kind, len(numbers)), list(numbers)))

    def copy(self, destination: Traced, source: Traced, size: Traced | int) -> None:
        arguments = source, self.constant(size, I64), self.constant(0, BIT)
        destination.call("llvm.memcpy.p0.p0.i64", ir.VoidType(), *arguments)

    @contextmanager
    def loop(self, condition: Callable[[], Traced]) -> Iterator[None]:
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().raw, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def range(self, start: Traced | int, stop: Traced | int, step: Traced | int = 1) -> Iterator[Traced]:
        index = self.variable(start)
        with self.loop(lambda: index.value < stop):
            current = index.value
            yield current
            index.value = current + step

    def times(self, count: Traced | int) -> Iterator[Traced | int]:
        """0 to count - 1: unrolled for a Python number."""
        return iter(range(count)) if isinstance(count, int) else self.range(0, count)

    def lanes_of(self, mask: Traced) -> Iterator[Traced]:
        """The index of each lane that is true."""
        return self.set_bits(mask.view(ir.IntType(mask.lanes), 0).to(I64, signed=False))

    def set_bits(self, word: Traced) -> Iterator[Traced]:
        bits = self.variable(word)
        with self.loop(lambda: bits.value != 0):
            yield bits.value.intrinsic("cttz", self.constant(0, BIT))
            bits.value = bits.value & (bits.value - 1)

    def when(self, condition: Traced) -> Any:
        return self.builder.if_then(condition.raw)

    def either(self, condition: Traced) -> Any:
        return self.builder.if_else(condition.raw)

    def cases(self, index: Traced, options: Sequence[Any]) -> Iterator[Any]:
        """Emit the caller's code for each option, and run that of `options[index]`."""
        after = self.function.append_basic_block()
        switch = self.builder.switch(index.raw, after)
        for number, option in enumerate(options):
            block = self.function.append_basic_block()
            switch.add_case(number, block)
            self.builder.position_at_end(block)
            yield option
            self.builder.branch(after)
        self.builder.position_at_end(after)

    def finish_if(self, condition: Traced) -> None:
        with self.when(condition):
            self.builder.branch(self._exit)

    def call(self, address: Traced, *arguments: Traced | int) -> Traced:
        """Call another generated function. Its result is a pointer."""
        function = self.builder.inttoptr(address.raw, SIGNATURE.as_pointer())
        values = [self.constant(argument, I64) for argument in (*arguments, 0, 0, 0, 0)[:6]]
        return address.derive(self.builder.call(function, [value.raw for value in values]))

    def return_if(self, condition: Traced, result: Traced | int) -> None:
        with self.when(condition):
            self.builder.ret(self.constant(result, I64).as_pointer().raw)

    def return_now(self, result: Traced | int) -> None:
        self.builder.ret(self.constant(result, I64).as_pointer().raw)
        self._continue_unreached()

    def jump(self, block: Any) -> None:
        self.builder.branch(block)
        self._continue_unreached()

    def _continue_unreached(self) -> None:
        """Whatever is written next needs a block, though nothing leads to it."""
        self.builder.position_at_end(self.function.append_basic_block())

    def result_at_end(self) -> Traced:
        return self.constant(0, I64).as_pointer()

    def source(self) -> str:
        self._entry.branch(self._start)
        self.builder.branch(self._exit)
        self.builder.position_at_end(self._exit)
        self.builder.ret(self.result_at_end().raw)
        return str(self.function.module)
