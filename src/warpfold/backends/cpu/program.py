"""A sample's program: its records, its scratch memory, and the native loop that runs them."""

import ctypes
import math
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas
from ...steps.memory import MOST_BYTES, TooLarge
from .stage import PLANE, SIGNATURE, SPAN, Code, Record, compile_stage, stage
from .traced import I64, POINTER, Traced

TAPE_BYTES = 1 << 16
"""The start of the scratch memory is kept for running tapes."""
KEPT_SCRATCH = 1 << 28
"""A thread keeps up to this many bytes between calls, since fresh pages cost more than the pass that fills them."""

_END: Record = "q", (0,)


def _run_list(code: Code, start: Traced, tile: Traced, *arguments: Traced | int) -> Traced:
    """Run records up to the end of their list, and return what follows it."""
    record = code.variable(start)
    with code.loop(lambda: record.value.load(I64) != 0):
        function = code.builder.inttoptr(record.value.load(I64).raw, SIGNATURE.as_pointer())
        values = [record.value + 8, tile, *(code.constant(argument, I64) for argument in arguments)]
        record.value = start.derive(code.builder.call(function, [value.raw for value in values]))
    return record.value + 8


@stage
def _aside(code: Code) -> None:
    """Run a nested list on later planes of the tile."""
    first = code.parameter()
    code.result = _run_list(code, code.tail(0), code.plane(first, 0), code.x, code.y, code.z, code.count)


@stage
def _row_by_row(code: Code) -> None:
    """Run a nested list for each of the short rows that make up the span, on its part of the tile."""
    width = code.parameter()
    listed, y = code.tail(0), code.variable(code.x // width)
    following = code.variable(listed)
    for index in code.range(0, code.count, width):
        following.value = _run_list(code, listed, code.plane(0, index), 0, y.value, code.z, width)
        y.value = y.value + 1
    code.result = following.value


def drive(code: Code, program: Traced) -> None:
    """A program is the tile's address and then passes.

    A pass is a header and four lists of records: run before it, for each row, for each span, and after it.
    """
    tile = program.load(POINTER)

    def run_list(start: Traced, *arguments: Traced | int) -> Traced:
        return _run_list(code, start, tile, *arguments)

    cursor = code.variable(program + 8)
    with code.loop(lambda: cursor.value.load(I64) != 0):
        width, height, depth, span, band = ((cursor.value + 8 * field).load(I64) for field in range(5))
        rows = run_list(cursor.value + 40, 0, 0, 0, 0)
        for z in code.range(0, depth):
            for top in code.range(0, height, band):
                spans = run_list(rows, 0, top, z, width)
                for x in code.range(0, width, span):
                    for y in code.range(top, code.minimum(top + band, height)):
                        cursor.value = run_list(spans, x, y, z, code.minimum(span, width - x))
        cursor.value = run_list(cursor.value, 0, 0, 0, 0)


def _run(code: Code) -> None:
    drive(code, code.record)


@cache
def _runner() -> Callable[[bytes], None]:
    # CFUNCTYPE releases the GIL for the length of the call.
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p)(compile_stage(_run)[0])


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.resize(1 << 18)

    def resize(self, size: int) -> None:
        if size > MOST_BYTES:
            raise TooLarge("the pictures between its passes", size)
        memory = np.empty(size + 64, np.uint8)
        self.block = memory, round_up(memory.ctypes.data, 64), size

    def trim(self, memory: NDArray[Any]) -> None:
        if memory.nbytes > KEPT_SCRATCH:
            self.resize(1 << 18)


def round_up(size: int, step: int) -> int:
    return (size + (step - 1)) // step * step


scratch = _Scratch()


class Program:
    """Gathers the records of one pass after another, and hands out a block of scratch memory."""

    def __init__(self, start: int, size: int) -> None:
        self.top, self._end = start + TAPE_BYTES, start + size
        self.planes = 1
        self._records: list[Record] = []

    def reserve(self, size: int) -> int:
        address = self.top
        self.top = address + round_up(size, 64)
        return address

    def begin_pass(self) -> None:
        self.before: list[Record] = []
        self.rows: list[Record] = []
        self.spans: list[Record] = []
        self.after: list[Record] = []
        # Rows go in bands, and each band a span's width at a time. Stages for each row need bands of 1.
        self.span, self.band = SPAN, 1

    @contextmanager
    def aside(self, first: int) -> Iterator[None]:
        """Stages added meanwhile take plane `first` for their plane 0."""
        planes, self.planes = self.planes, 1
        self.spans.append(_aside()(first))
        yield
        self.spans.append(_END)
        self.planes = max(planes, first + self.planes)

    def stack_rows(self, width: int, first: int) -> None:
        """Let a span hold several of a slice's rows, laid end to end. The `first` records take them one by one."""
        self.spans = [_row_by_row()(width), *self.rows, *self.spans[:first], _END, *self.spans[first:]]
        self.rows, self.span, self.band = [], math.floor(SPAN / width) * width, 1

    def end_pass(self, canvas: Canvas) -> None:
        if self.rows:
            self.span, self.band = SPAN, 1
        header = "qqqqq", (*(*canvas, 1)[:3], self.span, self.band)
        self._records += (header, *self.before, _END, *self.rows, _END, *self.spans, _END, *self.after, _END)

    def close(self) -> None:
        self._records = [("q", (self.reserve(self.planes * PLANE),)), *self._records, _END]

    def fits(self) -> bool:
        return self.top <= self._end

    def words(self) -> tuple[str, list[Any]]:
        """The layout for `struct`, and the values."""
        layouts, values = zip(*self._records)
        return "".join(layouts), [word for record in values for word in record]

    def run(self) -> None:
        layout, words = self.words()
        try:
            packed = struct.pack("=" + layout, *words)
        except struct.error:
            raise ValueError("a shift or a size is beyond 64 bits") from None
        _runner()(packed)
