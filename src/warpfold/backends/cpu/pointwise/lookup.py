"""The stage that looks bytes up in tables."""

from collections.abc import Callable, Iterator

from ....jit.llvm.target import AVX2, LANES, VBMI
from ....jit.llvm.values import BIT, I8, I64, POINTER, Traced, every, pack
from ....steps.parameters import LEVELS
from ..memory.packed_bytes import shuffled
from ..memory.transfer import Units
from ..stage import Code, stage

WORTHWHILE = 4 * LEVELS
"""The fewest pixels that repay making the tables."""

_WIDTH = LANES * 4
_PERMUTE = "llvm.x86.avx512.vpermi2var.qi.512"
_MASKS, _SHARED, _ANY = _KINDS = range(3)
"""What a plane's tables allow: all only clear, set or flip bits; or they are all the same; or neither."""

LookUp = Callable[[Traced, Traced], None]
"""Emits the lookup of one block, given the addresses to read and write. A block has a vector for each channel."""


@stage
def list_levels(code: Code) -> None:
    """Write the bytes 0 to 255, which are the source of the pass that makes the tables."""
    code.parameter(POINTER).store(code.iota(I8, LEVELS))


@stage
def classify(code: Code, group: int) -> None:
    """Note for each plane which of the `_KINDS` its tables are."""
    tables = code.parameter(POINTER)
    planes = code.parameter()
    kinds = code.parameter(POINTER)
    for plane in code.range(0, planes):
        rows = [(tables + (plane + channel) * LEVELS).load(I8, LEVELS) for channel in range(group)]
        masks = every((row == (code.iota(I8, LEVELS) & (row[0] ^ row[LEVELS - 1])) ^ row[0]).all() for row in rows)
        shared = every((row == rows[0]).all() for row in rows) & code.constant(AVX2, BIT)
        kind = code.where(masks, code.constant(_MASKS, I64), code.where(shared, code.constant(_SHARED, I64), _ANY))
        (kinds + plane * 8).store(kind)


@stage
def translate(code: Code, group: int) -> None:
    """Replace each byte by its entry in its channel's table.

    Each plane of both surfaces interleaves `group` channels. The destination may be the source itself.
    """
    source = Units(code)
    destination = Units(code)
    planes = code.parameter()
    tables, kinds = code.parameters(2, POINTER)
    size = code.count * group
    block = _WIDTH * group
    staging = code.stack(block)
    for plane in code.range(0, planes):
        reads, writes = (surface.at(plane, code.x, code.y, code.z) for surface in (source, destination))
        # The last block may overlap the one before, so it is read before anything is written.
        tail = code.minimum(size, block)
        code.copy(staging, reads + (size - tail), tail)
        for look_up in _ways(code, tables + plane * LEVELS, group, kinds + plane * 8):
            for start in code.range(0, size, block):
                last = start + block >= size
                look_up(*(code.where(last, staging, row + start) for row in (reads, writes)))
        code.copy(writes + (size - tail), staging, tail)


def _ways(code: Code, tables: Traced, group: int, kind: Traced) -> Iterator[LookUp]:
    """Emit the caller's code once for each kind of table, with the fastest lookup that the kind allows."""
    for case in code.cases(kind.load(I64), _KINDS):
        if case == _MASKS:
            yield _by_masking(code, tables, group)
        elif VBMI:
            yield _by_permuting(code, tables, group, 1 if case == _SHARED else group)
        else:
            yield (_by_shuffling if case == _SHARED and AVX2 else _one_by_one)(code, tables, group)


def _by_vectors(group: int, change: Callable[[Traced, int], Traced]) -> LookUp:
    def look_up(reads: Traced, writes: Traced) -> None:
        for start in range(0, _WIDTH * group, _WIDTH):
            (writes + start).store(change((reads + start).load(I8, _WIDTH), start))

    return look_up


def _by_permuting(code: Code, tables: Traced, group: int, count: int) -> LookUp:
    """Look bytes up with VBMI's permutations. Along the row, `count` tables take turns."""
    held = [[(tables + c * LEVELS + at).load(I8, _WIDTH) for at in range(0, LEVELS, _WIDTH)] for c in range(count)]

    def change(levels: Traced, start: int) -> Traced:
        result = levels
        for channel, quarters in enumerate(held):
            low, high = (a.call(_PERMUTE, a.raw.type, levels, b) for a, b in (quarters[:2], quarters[2:]))
            order = [lane + _WIDTH * ((start + lane) % count == channel) for lane in range(_WIDTH)]
            result = result.shuffle(order, code.where(levels < 0, high, low))
        return result

    return _by_vectors(group, change)


def _by_masking(code: Code, tables: Traced, group: int) -> LookUp:
    """Apply tables that only clear, set or flip bits, as an AND and an XOR."""
    black, white = (pack([(tables + c * LEVELS + at).load(I8) for c in range(group)]) for at in (0, LEVELS - 1))
    orders = {start: [(start + lane) % group for lane in range(_WIDTH)] for start in range(0, _WIDTH * group, _WIDTH)}
    masks = {start: ((black ^ white).shuffle(order), black.shuffle(order)) for start, order in orders.items()}
    return _by_vectors(group, lambda levels, start: (levels & masks[start][0]) ^ masks[start][1])


def _by_shuffling(code: Code, tables: Traced, group: int) -> LookUp:
    """Look bytes up in one table with shuffles, each of which reads 16 entries and gives 0 for a negative index.

    In each half of the table, an index meets all the runs of 16 up to its own. Each run holds its XOR with the run
    before, so together they give the entry.
    """
    rows = [(tables + at).load(I8, 16).shuffle([*range(16)] * (_WIDTH // 16)) for at in range(0, LEVELS, 16)]
    changes = [row ^ rows[number - 1] if number % 8 else row for number, row in enumerate(rows)]

    def change(levels: Traced, start: int) -> Traced:
        result = levels.like(0)
        for index, half in (levels, changes[:8]), (levels ^ -128, changes[8:]):
            for row in half:
                result, index = result ^ shuffled(row, index), index.intrinsic("ssub.sat", index.paired(16)[1])
        return result

    return _by_vectors(group, change)


def _one_by_one(code: Code, tables: Traced, group: int) -> LookUp:
    """Look each byte up with a load of its own, reading and writing eight at a time."""

    def look_up(reads: Traced, writes: Traced) -> None:
        for start in range(0, _WIDTH * group, 8):
            word = (reads + start).load(I64)
            result = code.constant(0, I64)
            for byte in range(8):
                entry = tables + (start + byte) % group * LEVELS + ((word >> 8 * byte) & 255)
                result |= entry.load(I8).to(I64, signed=False) << 8 * byte
            (writes + start).store(result)

    return look_up
