"""The kernel for a set of operations."""

import linecache
import os
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from .operation import Operation

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
SIDE, ROWS = (128, 128) if INTERPRETED else (32, 8)
"""A block is a tile of pixels, so that it finds its place without a division for each, and a rotated read stays local.

With two pixels for each thread, common kernels need under 100 registers. The interpreter's time goes by blocks, and
hardly by their size.
"""
BLOCK, OPTIONS = SIDE * ROWS, {"num_warps": 4, "enable_fp_fusion": True}

ENTRY = 4
"""For each job of a round, the launch's table holds where the round starts in the upload, the job's offsets in the
scratch memory and in the tallies, and its number of blocks."""

_TEMPLATE = """\
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["table"])
def run_round(words, scratches, tallies, table: tl.int64, BLOCK: tl.constexpr):
    block = tl.program_id(0).to(tl.uint32)
    entry = words + table + tl.program_id(1) * {entry}
    if block < tl.load(entry + 3).to(tl.uint32):
        header = words + tl.load(entry)
        upload = words.to(tl.int64)
        scratch = scratches.to(tl.int64) + tl.load(entry + 1)
        tally = tallies.to(tl.int64) + tl.load(entry + 2)
        width = tl.load(header).to(tl.int32)
        height = tl.load(header + 1).to(tl.uint32)
        rows = tl.load(header + 2).to(tl.int32)
        columns = tl.load(header + 3).to(tl.uint32)
        groups = tl.load(header + 4).to(tl.uint32)
        tile = block // groups
        band = tile // columns
        first = (block - tile * groups).to(tl.int32) * tl.load(header + 5).to(tl.int32)
        x = (tile - band * columns).to(tl.int32) * {side} + tl.arange(0, BLOCK) % {side}
        row = band.to(tl.int32) * {rows} + tl.arange(0, BLOCK) // {side}
        live = (x < width) & (row < rows)
        x = tl.minimum(x, width - 1)
        row = tl.minimum(row, rows - 1)
        z = (row.to(tl.uint32) // height).to(tl.int32)
        y = row - z * height.to(tl.int32)
{prologue}
        following = header + 6
        head = tl.load(following)
        while head != 0:
            longs = following
            ints = longs.to(tl.pointer_type(tl.int32))
            singles = longs.to(tl.pointer_type(tl.float32))
            doubles = longs.to(tl.pointer_type(tl.float64))
            code = head.to(tl.int32)
            following += head >> 32
            head = tl.load(following)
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
    prologue = "\n".join(_indented([f"{name} = tl.zeros([BLOCK], {kind})" for name, kind in registers], 2))
    branches = "\n".join(_indented(_branches(sorted(operations)), 3))
    return _TEMPLATE.format(entry=ENTRY, side=SIDE, rows=ROWS, prologue=prologue, branches=branches)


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
