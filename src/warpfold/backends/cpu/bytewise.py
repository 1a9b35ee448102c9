"""The stage that looks bytes up in tables, 64 at a time."""

import numpy as np

from ...steps.parameters import LEVELS
from .machine import VBMI
from .stage import Code, stage
from .traced import I8, POINTER, Traced
from .transfer import Units

AVAILABLE = VBMI
"""Without byte permutations, a lookup is slower than most formulas."""
WORTHWHILE = 4 * LEVELS
"""The fewest pixels that repay making the tables."""
RAMP = np.arange(LEVELS, dtype=np.uint8)

_WIDTH = 64
_PERMUTE = "llvm.x86.avx512.vpermi2var.qi.512"


@stage
def translate(code: Code, group: int) -> None:
    """Both surfaces' planes interleave `group` channels, each with its own table. The two may be the same."""
    source, destination, planes, tables = Units(code), Units(code), code.parameter(), code.parameter(POINTER)
    size, block = code.count * group, _WIDTH * group
    staging = code.stack(block)
    for plane in code.range(0, planes):
        reads, writes = (surface.at(plane, code.x, code.y, code.z) for surface in (source, destination))
        own = tables + plane * LEVELS
        quarters = [[(own + c * LEVELS + at).load(I8, _WIDTH) for at in range(0, LEVELS, _WIDTH)] for c in range(group)]
        with code.either(size >= block) as (long, short):
            with long:
                # The last block may overlap the one before, so it is read before anything is written.
                last = _look_up(code, reads + size + -block, quarters)
                for start in code.range(0, size - block, block):
                    _store(writes + start, _look_up(code, reads + start, quarters))
                _store(writes + size + -block, last)
            with short:
                code.copy(staging, reads, size)
                _store(staging, _look_up(code, staging, quarters))
                code.copy(writes, staging, size)


def _look_up(code: Code, block: Traced, tables: list[list[Traced]]) -> list[Traced]:
    results = []
    for start in range(0, _WIDTH * len(tables), _WIDTH):
        result = levels = (block + start).load(I8, _WIDTH)
        for channel, quarters in enumerate(tables):
            low, high = (a.call(_PERMUTE, a.raw.type, levels, b) for a, b in (quarters[:2], quarters[2:]))
            order = [lane + _WIDTH * ((start + lane) % len(tables) == channel) for lane in range(_WIDTH)]
            result = result.shuffle(order, code.where(levels < 0, high, low))
        results.append(result)
    return results


def _store(block: Traced, vectors: list[Traced]) -> None:
    for part, vector in enumerate(vectors):
        (block + part * _WIDTH).store(vector)
