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
    """In place, in a destination whose planes each interleave `group` channels. Each channel has its own table."""
    destination, planes, tables = Units(code), code.parameter(), code.parameter(POINTER)
    size, block = code.count * group, _WIDTH * group
    whole, staging = size // block * block, code.stack(block)
    for plane in code.range(0, planes):
        row, own = destination.at(plane, code.x, code.y, code.z), tables + plane * LEVELS
        quarters = [[(own + c * LEVELS + at).load(I8, _WIDTH) for at in range(0, LEVELS, _WIDTH)] for c in range(group)]
        for start in code.range(0, whole, block):
            _look_up(code, row + start, quarters)
        with code.when(whole < size):
            code.copy(staging, row + whole, size - whole)
            _look_up(code, staging, quarters)
            code.copy(row + whole, staging, size - whole)


def _look_up(code: Code, block: Traced, tables: list[list[Traced]]) -> None:
    for start in range(0, _WIDTH * len(tables), _WIDTH):
        result = levels = (block + start).load(I8, _WIDTH)
        for channel, quarters in enumerate(tables):
            low, high = (a.call(_PERMUTE, a.raw.type, levels, b) for a, b in (quarters[:2], quarters[2:]))
            order = [lane + _WIDTH * ((start + lane) % len(tables) == channel) for lane in range(_WIDTH)]
            result = result.shuffle(order, code.where(levels < 0, high, low))
        (block + start).store(result)
