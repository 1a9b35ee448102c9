"""Constant borders with soft, straight edges. Each axis of such a canvas is a *fence* around a strip of the output.

Before the pass, a table notes for each row which vectors the fences leave any of, and which they leave whole. Samplers
skip the vectors outside, and only those on the fringe are blended.
"""

from collections.abc import Iterator, Sequence

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I32, I64, POINTER, Traced
from ....plan import Paint
from ....steps import Canvas, clip
from ....steps.matrix import rows
from ..program import BEFORE, FENCES, PLACED, Program, round_up
from ..stage import Code, stage
from .floats import Floats, Target
from .span_clipping import Stretch, around

MOST_BORDERS = 8
"""In one table, whose rows have a bit for each fence."""
_WORDS = 5
"""Of a fence, and of a row in the table."""


def reserve_table(program: Program, canvas: Canvas) -> tuple[int, int]:
    """The parameters of `Row`."""
    _, height, depth = (*canvas, 1)[:3]
    slice_bytes = round_up(height, LANES) * _WORDS * 4
    return program.reserve(slice_bytes * depth), slice_bytes


def add_fences(program: Program, border: Paint) -> None:
    """For each fence, a row and a reach: `clip(reach - abs(row . centre))` is its axis's `coverage`."""
    numbers: list[float] = []
    for (*steps, shift), side, edge in zip(rows(border.place[1]), border.size, border.edges or ()):
        numbers += (number / edge for number in (*(*steps, 0.0)[:3], shift - side / 2, (side + edge) / 2))
    program.lists.write(FENCES, [("d" * len(numbers), tuple(numbers))])


def add_painting(
    program: Program, table: tuple[int, int], borders: int, canvas: Canvas, fill: Sequence[float], target: Target
) -> None:
    """Of so many borders, whose fences have been added."""
    lists, count, values = program.lists, borders * len(canvas), target.held(fill)
    lists.write(BEFORE, [tabulate_fences()(*table, *(*canvas, 1)[:3], count)])
    lists.copy(FENCES, BEFORE)
    packer = paint_fences(target.arrangement, len(fill) if len(fill) <= 4 else 1)
    lists.write(PLACED, [packer(*table, *target.fields, count)])
    lists.move(FENCES, PLACED)
    lists.write(PLACED, [("d" * len(values), tuple(values))])


def _fence(listed: Traced, number: Traced, x: Traced | float, y: Traced, z: Traced) -> tuple[Traced, Traced, Traced]:
    """Its value at the centre of this pixel, its step along the row, and its reach."""
    step, down, deep, shift, reach = ((listed + (number * _WORDS + word) * 8).load(F64) for word in range(_WORDS))
    return down * (y + 0.5) + (step * (x + 0.5) + deep * (z.to(F64) + 0.5) + shift), step, reach


@stage
def tabulate_fences(code: Code) -> None:
    """The table has a block for each vector of rows, with a vector for each word."""
    table, (slice_bytes, width, height, depth, count) = code.parameter(POINTER), code.parameters(5)
    listed = code.tail(count * _WORDS)
    for z in code.range(0, depth):
        for top in code.range(0, height, LANES):
            y = code.iota(F64) + top.to(F64)
            inner, outer = (Stretch(code, width.to(I32).spread(LANES)) for _ in range(2))
            for number in code.range(0, count):
                first, step, reach = _fence(listed, number, 0.0, y, z)
                inner.narrow(first, step, reach - 1.0)
                outer.narrow(first, step, reach)
            (start, stop), near = outer.touched(), code.variable(0, I32, LANES)
            for number in code.range(0, count):
                first, step, reach = _fence(listed, number, 0.0, y, z)
                furthest = code.maximum(*(abs(first + step * end.to(F64)) for end in (start, stop)))
                near.value = near.value | ((~(furthest < reach - 1.0)).to(I32, signed=False) << number.to(I32))
            for word, values in enumerate((start, stop, *inner.covered(), near.value)):
                (table + slice_bytes * z + (top * _WORDS + word * LANES) * 4).store(values)


class Row:
    """Declares the table. Indices count from the start of the span."""

    def __init__(self, code: Code) -> None:
        self.code, self._table = code, code.parameter(POINTER) + code.parameter() * code.z

    def word(self, word: int, y: Traced) -> Traced:
        return (self._table + ((y & -LANES) * _WORDS + (y & LANES - 1) + word * LANES) * 4).load(I32).to(I64)

    def _indices(self, words: Sequence[int], y: Traced) -> tuple[Traced, Traced]:
        code = self.code
        start, stop = (clip(code, self.word(word, y) - code.x, 0, (code.count + LANES - 1) & -LANES) for word in words)
        return start, stop

    def touched(self, y: Traced | None = None) -> tuple[Traced, Traced]:
        return self._indices((0, 1), self.code.y if y is None else y)

    def covered(self) -> tuple[Traced, Traced]:
        return self._indices((2, 3), self.code.y)

    def near(self) -> Iterator[Traced]:
        """The numbers of the fences that may cut the touched vectors."""
        return self.code.set_bits(self.word(4, self.code.y))


@stage
def paint_fences(code: Code, arrangement: str, group: int) -> None:
    """The tail holds the fences' numbers, and a value for each channel."""
    row, target, count = Row(code), Floats(code, arrangement, group), code.parameter()
    listed, values = code.tail(count * _WORDS), code.tail(target.channels)
    (start, stop), (first, last) = row.touched(), row.covered()
    code.finish_if((first == 0) & (last >= code.count))
    fills = target.of_channels(values, 0)

    def groups() -> Iterator[tuple[Traced | int, list[Traced]]]:
        if group > 1:
            yield 0, fills
        else:
            yield from ((channel, target.of_channels(values, channel)) for channel in code.range(0, target.channels))

    for index in around(code, start.like(0), start, stop, code.count):
        for channel, own in groups():
            target.store(index, channel, own)
    for index in around(code, start, first, code.maximum(first, last), stop):
        share = code.variable(1, F32, LANES)
        for number in row.near():
            fence = _fence(listed, number, (code.x + index).to(F64), code.y.to(F64), code.z)
            value, step, reach = (word.to(F32) for word in fence)
            share.value = share.value * clip(code, reach - abs(code.iota(F32) * step + value))
        shares = target.of_pixels(share.value)
        for channel, own in groups():
            parts = zip(target.load(index, channel), own, shares)
            target.store(index, channel, [blended(code, *part) for part in parts])


def blended(code: Code, value: Traced, fill: Traced, share: Traced) -> Traced:
    """Without a share, the value may be anything."""
    return code.where(share > 0.0, value * share + fill * (1.0 - share), fill)
