"""A sample's program: its records, its scratch memory, and the native loop that runs them."""

import ctypes
import struct
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from ...steps import Canvas
from .stage import PLANE, SIGNATURE, SPAN, Code, compile_stage
from .traced import I64, POINTER, Traced

KEPT_SCRATCH = 1 << 28
"""A thread keeps up to this many bytes between calls, since fresh pages cost more than the pass that fills them."""

_HEADER = struct.Struct("=5q").pack
_END = bytes(8)


def _drive(code: Code) -> None:
    """Each pass is a header and four lists of records: run before it, for each row, for each span, and after it."""

    def run_list(start: Traced, *arguments: Traced | int) -> Traced:
        record = code.variable(start)
        with code.loop(lambda: record.value.load(I64) != 0):
            function = code.builder.inttoptr(record.value.load(I64).raw, SIGNATURE.as_pointer())
            values = [record.value + 8, code.tile, *(code.constant(argument, I64) for argument in arguments)]
            record.value = start.derive(code.builder.call(function, [value.raw for value in values]))
        return record.value + 8

    cursor = code.variable(code.record, POINTER)
    with code.loop(lambda: cursor.value.load(I64) != 0):
        width, height, depth, span, band = ((cursor.value + 8 * field).load(I64) for field in range(5))
        rows = run_list(cursor.value + 40, 0, 0, 0, 0)
        spans = code.variable(rows)
        for z in code.range(0, depth):
            for top in code.range(0, height, band):
                spans.value = run_list(rows, 0, top, z, width)
                for x in code.range(0, width, span):
                    for y in code.range(top, code.minimum(top + band, height)):
                        cursor.value = run_list(spans.value, x, y, z, code.minimum(span, width - x))
        cursor.value = run_list(cursor.value, 0, 0, 0, 0)


@cache
def _driver() -> Callable[..., None]:
    # CFUNCTYPE releases the GIL for the length of the call.
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)(compile_stage(_drive)[0])


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.resize(1 << 18)

    def resize(self, size: int) -> None:
        memory = np.empty(size + 64, np.uint8)
        self.block = memory, -(-memory.ctypes.data // 64) * 64, size


_scratch = _Scratch()


class Program:
    """Gathers the records of one pass after another, and hands out the thread's scratch memory."""

    __slots__ = ("after", "band", "before", "block", "planes", "records", "rows", "span", "spans", "top")

    def __init__(self) -> None:
        self.block = _scratch.block
        self.top = self.block[1]
        self.planes = 1
        self.records: list[bytes] = []

    def reserve(self, size: int) -> int:
        address = self.top
        self.top += (size + 63) & -64
        return address

    def begin_pass(self) -> None:
        self.before: list[bytes] = []
        self.rows: list[bytes] = []
        self.spans: list[bytes] = []
        self.after: list[bytes] = []
        # Rows go in bands, and each band a span's width at a time. Stages for each row need bands of 1.
        self.span, self.band = SPAN, 1

    def end_pass(self, canvas: Canvas) -> None:
        header = _HEADER(canvas[0], canvas[1], canvas[2] if len(canvas) == 3 else 1, self.span, self.band)
        self.records += (header, *self.before, _END, *self.rows, _END, *self.spans, _END, *self.after, _END)

    def run(self) -> bool:
        """False, with nothing run, if the scratch memory was too small. It has grown: build the program again."""
        tile = self.reserve(self.planes * PLANE)
        _, start, size = self.block
        if self.top - start > size:
            _scratch.resize((self.top - start) * 9 // 8)
            return False
        self.records.append(_END)
        _driver()(b"".join(self.records), tile)
        if size > KEPT_SCRATCH:
            _scratch.resize(1 << 18)
        return True
