"""The kernel for a set of operations."""

import linecache
import os
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import torch

from .kernels.operation import FAMILY_NAMES, TABLES, Operation

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
OPTIONS = {"num_warps": 4, "enable_fp_fusion": True}


Kernel = Any
"""A Triton kernel. `kernel[grid](*arguments)` launches it."""


def tile_of(family: int) -> tuple[int, int]:
    """Return the width and the height of the tile of pixels that one block of this family works on.

    With a tile, no pixel needs a division to find its place, and a rotated read stays local. With two pixels for each
    thread, common kernels need under 100 registers. The interpreter's time goes by blocks, and hardly by their size.
    """
    return (128, 128) if INTERPRETED and family != TABLES else (32, 8)


ENTRY = 4
"""The words of an entry in a launch's table, which has one for each job.

They are where the job's round starts in the upload, the job's offsets in the scratch memory and in the accumulators,
and its number of blocks.
"""

_TEMPLATE = """\
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["table"])
def warpfold_{family}(words, scratches, all_accumulators, table: tl.int64):
    block = tl.program_id(0).to(tl.uint32)
    entry = words + table + tl.program_id(1) * {entry}
    if block < tl.load(entry + 3).to(tl.uint32):
        header = words + tl.load(entry)
        upload = words.to(tl.int64)
        scratch = scratches.to(tl.int64) + tl.load(entry + 1)
        accumulators = all_accumulators.to(tl.int64) + tl.load(entry + 2)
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
    """Return the source of a binary search among the operations' codes. All pixels of a block take the same branch."""
    if len(operations) == 1:
        (only,) = operations
        return [f"# {only.name}", *(line.replace("$", f"v{only.code:x}_") for line in only.lines)]
    low, high = operations[: len(operations) // 2], operations[len(operations) // 2 :]
    return [f"if code < {high[0].code}:", *_indented(_branches(low)), "else:", *_indented(_branches(high))]


def source_of(operations: frozenset[Operation]) -> str:
    """Return the source of the kernel that holds these operations, which must all be of one family."""
    (family,) = {operation.family for operation in operations}
    registers = sorted({register for operation in operations for register in operation.registers})
    side, rows = tile_of(family)
    prologue = "\n".join(_indented([f"{name} = tl.zeros([BLOCK], {kind})" for name, kind in registers], 2))
    branches = "\n".join(_indented(_branches(sorted(operations)), 3))
    fields = {"family": FAMILY_NAMES[family], "entry": ENTRY, "side": side, "rows": rows}
    return _TEMPLATE.format(**fields, prologue=prologue, branches=branches).replace("BLOCK", str(side * rows))


def load(source: str) -> Kernel:
    """Execute the source, and return its last function.

    Triton reads a function's text through `inspect`, so the source is put in `linecache`, where that looks.
    """
    name = f"warpfold_{blake2b(source.encode(), digest_size=8).hexdigest()}"
    path = f"<{name}>"
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    namespace: dict[str, Any] = {"__name__": name}
    exec(compile(source, path, "exec"), namespace)
    return namespace.popitem()[1]


def compiled(source: str, device: torch.device) -> Kernel:
    """Compile the source's kernel for this device, which must be the current one.

    A launch with no work compiles it. The compiled kernel that this returns spares later launches Triton's search for
    one that suits the arguments, which takes several times as long as launching.
    """
    if INTERPRETED:
        return load(source)
    idle = torch.zeros(ENTRY, dtype=torch.int64, device=device)
    return load(source)[1, 1, 1](idle, idle, idle, 0, **OPTIONS)


@lru_cache(maxsize=192)
def kernel_for(operations: frozenset[Operation], device: torch.device) -> Kernel:
    return compiled(source_of(operations), device)
