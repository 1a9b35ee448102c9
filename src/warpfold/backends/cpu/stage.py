"""Writing a stage, and compiling it on first use.

A stage is `next_record stage(parameters, tile, x, y, z, count)`. Its record in a program is its address and then its
parameters, 8 bytes each, so the stage itself knows where the next record starts.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

from llvmlite import ir

from ..native import compiling
from . import machine
from .machine import LANES
from .traced import BIT, F32, F64, I8, I64, POINTER, Traced, Type, vector
from .vector_math import VectorMath

SPAN = 512
"""The most pixels that a stage gets at once."""
PLANE = SPAN * 4 + 192
"""Bytes from one channel to the next in the tile. Planes exactly 4 KiB apart would stall each other's loads."""
WIDE = 32
"""The lanes of several vectors, which LLVM computes side by side."""

SIGNATURE = ir.FunctionType(POINTER, [POINTER, POINTER, I64, I64, I64, I64])

Record = tuple[str, tuple[Any, ...]]
"""A layout for `struct`, and the values."""
Packer = Callable[..., Record]
"""Makes a stage's record from its parameters, in the order in which it declared them, and then its tail of doubles."""


class Variable:
    """A value that changes in loops and branches."""

    def __init__(self, code: "Code", initial: Traced) -> None:
        self._address, self._like = code.stack(64 * 2), initial
        self.value = initial

    @property
    def value(self) -> Traced:
        return self._address.load(self._like.kind, self._like.lanes)

    @value.setter
    def value(self, value: Any) -> None:
        self._address.store(self._like.like(value).spread(self._like.lanes))


class Code(VectorMath):
    """The stage being written. Python's `for` and `with` over its methods emit native loops and branches."""

    def __init__(self, name: str) -> None:
        self.function = ir.Function(ir.Module(), SIGNATURE, name)
        self._entry = ir.IRBuilder(self.function.append_basic_block())
        self._start, self._exit = self.function.append_basic_block(), self.function.append_basic_block()
        super().__init__(ir.IRBuilder(self._start))
        self.record, self.tile, self.x, self.y, self.z, self.count = (
            Traced(self.builder, a) for a in self.function.args
        )
        self.format = ""
        self.result: Traced | None = None  # where it is not the end of the parameters
        self._tail_words: Traced | int = 0

    def parameter(self, kind: Type = I64) -> Traced:
        """The next parameter. Floats are packed as doubles, whatever they are used as."""
        address = self.record + 8 * len(self.format)
        self.format += "d" if kind in (F32, F64) else "q"
        return address.load(F64).to(F32) if kind == F32 else address.load(kind)

    def parameters(self, count: int, kind: Type = I64) -> list[Traced]:
        return [self.parameter(kind) for _ in range(count)]

    def tail(self, words: Traced | int) -> Traced:
        """The address of a run of 8-byte words, which the caller appends after all fixed parameters."""
        start = self.record + (self._tail_words + len(self.format)) * 8
        self._tail_words = self._tail_words + words
        return start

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

    def plane(self, channel: Traced | int, index: Traced | int) -> Traced:
        return self.tile + channel * PLANE + index * 4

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

    def vectors(self) -> Iterator[Traced]:
        """The start of each vector in the span. The last may run past its end, which suits only our own buffers."""
        return self.range(0, self.count, LANES)

    def wide_vectors(self, lanes: int = WIDE) -> Iterator[tuple[Traced, int]]:
        """(index, lanes) that cover what `vectors` does, with this many lanes as far as they fit."""
        most = self.count & -lanes if lanes > LANES else 0
        if lanes > LANES:
            yield from ((index, lanes) for index in self.range(0, most, lanes))
        yield from ((index, LANES) for index in self.range(most, self.count, LANES))

    def runs(self, start: Traced | int, stop: Traced, *widths: int) -> Iterator[tuple[Traced, int]]:
        """(index, lanes) that cover exactly [start, stop), for the caller's buffers. The last two runs may overlap.

        They have the first of the widths that fits, which is by default a vector's, or else 1.
        """
        lanes, *narrower = widths or (LANES,)
        if lanes == 1:
            yield from ((index, 1) for index in self.range(start, stop))
            return
        with self.either(stop - start >= lanes) as (long, short):
            with long:
                for index in self.range(start, stop, lanes):
                    yield self.minimum(index, stop - lanes), lanes
            with short:
                yield from self.runs(start, stop, *narrower, 1)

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

    def source(self) -> str:
        self._entry.branch(self._start)
        self.builder.branch(self._exit)
        self.builder.position_at_end(self._exit)
        self.builder.ret((self.tail(0) if self.result is None else self.result).raw)
        return str(self.function.module)


def compile_stage(write: Callable[..., None], *variant: Hashable) -> tuple[int, str]:
    """The stage's address, and the `struct` format of its parameters."""
    with compiling:
        code = Code(write.__name__)
        write(code, *variant)
        return machine.compile_function(code.source(), write.__name__), code.format


def _packer(address: int, layout: str) -> Packer:
    fixed, count = "q" + layout, len(layout)
    return lambda *values: (fixed + "d" * (len(values) - count), (address, *values))


def stage(write: Callable[..., None]) -> Callable[..., Packer]:
    """Turn `write(code, *variant)` into `packer(*variant)`, which compiles each variant once."""
    packers: dict[tuple[Hashable, ...], Packer] = {}

    @wraps(write)
    def packer(*variant: Hashable) -> Packer:
        if variant not in packers:
            with compiling:
                if variant not in packers:
                    packers[variant] = _packer(*compile_stage(write, *variant))
        return packers[variant]

    return packer
