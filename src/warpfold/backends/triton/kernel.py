"""The kernel for a set of operations."""

import linecache
import os
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from .operation import Operation

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
BLOCK = 1 << 14 if INTERPRETED else 256
"""Pixels for each block. With two for each thread, common kernels need under 100 registers, and with four over 150.

The interpreter's time goes by blocks, and hardly by their size.
"""
WARPS = 4

ENTRY = 4
"""For each job of a round, the launch's table holds where the round starts in the upload, the job's offsets in the
scratch memory and in the tallies, and its number of blocks."""

_TEMPLATE = """\
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["table", "widest"])
def run_round(words, scratches, tallies, table: tl.int64, widest: tl.int32, BLOCK: tl.constexpr):
    job = tl.program_id(0) // widest
    block = tl.program_id(0) - job * widest
    entry = words + table + job * {entry}
    if block < tl.load(entry + 3):
        at = tl.load(entry)
        upload = words.to(tl.int64)
        scratch = scratches.to(tl.int64) + tl.load(entry + 1)
        tally = tallies.to(tl.int64) + tl.load(entry + 2)
        width = tl.load(words + at).to(tl.int32)
        height = tl.load(words + at + 1).to(tl.int32)
        rows = tl.load(words + at + 2).to(tl.int32)
        groups = tl.load(words + at + 3).to(tl.int32)
        first = block % groups * tl.load(words + at + 4).to(tl.int32)
        start = (block // groups).to(tl.int64) * BLOCK
        along = (start % width).to(tl.int32) + tl.arange(0, BLOCK)
        row = (start // width).to(tl.int32) + along // width
        live = row < rows
        x = along % width
        y = tl.minimum(row, rows - 1)
{prologue}
        at += 5
        head = tl.load(words + at)
        while head != 0:
            longs = words + at
            ints = longs.to(tl.pointer_type(tl.int32))
            singles = longs.to(tl.pointer_type(tl.float32))
            doubles = longs.to(tl.pointer_type(tl.float64))
            code = head.to(tl.int32)
            at += head >> 32
            head = tl.load(words + at)
{branches}
"""


def _indented(lines: Sequence[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]


def _branches(operations: Sequence[Operation]) -> list[str]:
    """A search among the codes. All pixels of a block take the same way."""
    if len(operations) == 1:
        (only,) = operations
        return [f"# {only.name}", *(line.replace("$", f"v{only.code:x}_") for line in only.lines)]
    low, high = operations[: len(operations) // 2], operations[len(operations) // 2 :]
    return [f"if code < {high[0].code}:", *_indented(_branches(low)), "else:", *_indented(_branches(high))]


def source_of(operations: frozenset[Operation]) -> str:
    registers = sorted({register for own in operations for register in own.registers})
    prologue = [
        "z = y // height",
        "y -= z * height",
        *(f"{name} = tl.zeros([BLOCK], {kind})" for name, kind in registers),
    ]
    branches = _indented(_branches(sorted(operations)), 3)
    return _TEMPLATE.format(entry=ENTRY, prologue="\n".join(_indented(prologue, 2)), branches="\n".join(branches))


def load(source: str) -> Any:
    """Triton reads a function's source through `inspect`, which also looks in the cache of lines."""
    name = f"warpfold_{blake2b(source.encode(), digest_size=8).hexdigest()}"
    path = f"<{name}>"
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    namespace: dict[str, Any] = {"__name__": name}
    exec(compile(source, path, "exec"), namespace)
    return namespace["run_round"]


@lru_cache(maxsize=64)
def kernel_for(operations: frozenset[Operation]) -> Any:
    return load(source_of(operations))
