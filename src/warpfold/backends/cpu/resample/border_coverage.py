"""Painting constant borders whose edges are soft and straight.

Along each axis, such a border's canvas covers a *slab* of the output, which is the region between two parallel edges.
Before the pass, a *coverage table* notes for each row which vectors touch all the slabs, and which lie wholly inside
them. Samplers skip the vectors outside, and only those on the fringe are blended.
"""

from collections.abc import Iterator, Sequence

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I32, I64, POINTER, Traced
from ....plan import Paint
from ....steps import Canvas, clip
from ....steps.matrix import rows
from ..program import BEFORE, PLACED, SLABS, Program, round_up
from ..stage import Code, stage
from .floats import FloatOutput, Floats
from .span_clipping import Interval, around

MOST_BORDERS = 8
"""The most borders in one table, whose rows have a bit for each slab."""
_WORDS = 5
"""The number of words that describe a slab, and also a row in the table."""


def reserve_table(program: Program, canvas: Canvas) -> tuple[int, int]:
    """Reserve a coverage table, and return the parameters of `CoverageRow`: its address and a slice's bytes."""
    _, height, depth = (*canvas, 1)[:3]
    slice_bytes = round_up(height, LANES) * _WORDS * 4
    return program.reserve(slice_bytes * depth), slice_bytes


def add_slabs(program: Program, border: Paint) -> None:
    """Note a border's slabs. Each is a matrix row and a reach: its `coverage` is `clip(reach - abs(row . centre))`."""
    numbers: list[float] = []
    for (*steps, shift), side, edge in zip(rows(border.place[1]), border.size, border.edges or ()):
        numbers += (number / edge for number in (*(*steps, 0.0)[:3], shift - side / 2, (side + edge) / 2))
    program.lists.write(SLABS, [("d" * len(numbers), tuple(numbers))])


def add_painting(
    program: Program, table: tuple[int, int], borders: int, canvas: Canvas, fill: Sequence[float], target: FloatOutput
) -> None:
    """Add the stages that tabulate and paint the slabs that `add_slabs` has noted for so many borders."""
    lists = program.lists
    count = borders * len(canvas)
    values = target.held(fill)
    lists.write(BEFORE, [tabulate_coverage()(*table, *(*canvas, 1)[:3], count)])
    lists.copy(SLABS, BEFORE)
    packer = paint_borders(target.arrangement, len(fill) if len(fill) <= 4 else 1)
    lists.write(PLACED, [packer(*table, *target.fields, count)])
    lists.move(SLABS, PLACED)
    lists.write(PLACED, [("d" * len(values), tuple(values))])


def _slab(listed: Traced, number: Traced, x: Traced | float, y: Traced, z: Traced) -> tuple[Traced, Traced, Traced]:
    """Return a slab's linear form at the centre of this pixel, the form's step along the row, and the slab's reach."""
    step, down, deep, shift, reach = ((listed + (number * _WORDS + word) * 8).load(F64) for word in range(_WORDS))
    return down * (y + 0.5) + (step * (x + 0.5) + deep * (z.to(F64) + 0.5) + shift), step, reach


@stage
def tabulate_coverage(code: Code) -> None:
    """Write the coverage table. It has a block for each vector of rows, with a vector for each word.

    A row's words are the start and the stop of its touched vectors, the same for its covered ones, and a bit for each
    slab whose edge is near.
    """
    table = code.parameter(POINTER)
    slice_bytes, width, height, depth, count = code.parameters(5)
    listed = code.tail(count * _WORDS)
    for z in code.range(0, depth):
        for top in code.range(0, height, LANES):
            y = code.iota(F64) + top.to(F64)
            inner, outer = (Interval(code, width.to(I32).spread(LANES)) for _ in range(2))
            for number in code.range(0, count):
                first, step, reach = _slab(listed, number, 0.0, y, z)
                inner.narrow(first, step, reach - 1.0)
                outer.narrow(first, step, reach)
            start, stop = outer.touched()
            near = code.variable(0, I32, LANES)
            for number in code.range(0, count):
                first, step, reach = _slab(listed, number, 0.0, y, z)
                furthest = code.maximum(*(abs(first + step * end.to(F64)) for end in (start, stop)))
                near.value = near.value | ((~(furthest < reach - 1.0)).to(I32, signed=False) << number.to(I32))
            for word, values in enumerate((start, stop, *inner.covered(), near.value)):
                (table + slice_bytes * z + (top * _WORDS + word * LANES) * 4).store(values)


class CoverageRow:
    """A coverage table as a stage sees it. It declares the table. Indices count from the start of the span."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._table = code.parameter(POINTER) + code.parameter() * code.z

    def word(self, word: int, y: Traced) -> Traced:
        return (self._table + ((y & -LANES) * _WORDS + (y & LANES - 1) + word * LANES) * 4).load(I32).to(I64)

    def _indices(self, words: Sequence[int], y: Traced) -> tuple[Traced, Traced]:
        code = self.code
        start, stop = (clip(code, self.word(word, y) - code.x, 0, (code.count + LANES - 1) & -LANES) for word in words)
        return start, stop

    def touched(self, y: Traced | None = None) -> tuple[Traced, Traced]:
        """Return the start and the stop of the vectors that the borders leave any of, in this row or in row `y`."""
        return self._indices((0, 1), self.code.y if y is None else y)

    def covered(self) -> tuple[Traced, Traced]:
        """Return the start and the stop of the vectors that the borders leave whole."""
        return self._indices((2, 3), self.code.y)

    def near(self) -> Iterator[Traced]:
        """Loop over the numbers of the slabs whose edges may cut the touched vectors."""
        return self.code.set_bits(self.word(4, self.code.y))


@stage
def paint_borders(code: Code, arrangement: str, group: int) -> None:
    """Fill the vectors outside the slabs, and blend those on the fringe.

    The tail holds the slabs' numbers, and then a value for each channel.
    """
    row = CoverageRow(code)
    target = Floats(code, arrangement, group)
    count = code.parameter()
    listed = code.tail(count * _WORDS)
    values = code.tail(target.channels)
    start, stop = row.touched()
    first, last = row.covered()
    code.finish_if((first == 0) & (last >= code.count))
    fills = target.of_channels(values, 0)

    def groups() -> Iterator[tuple[Traced | int, list[Traced]]]:
        if group > 1:
            yield 0, fills
        else:
            yield from ((channel, target.of_channels(values, channel)) for channel in code.range(0, target.channels))

    for index in around(code, start.like(0), start, stop, code.count):
        for channel, group_fills in groups():
            target.store(index, channel, group_fills)
    for index in around(code, start, first, code.maximum(first, last), stop):
        share = code.variable(1, F32, LANES)
        for number in row.near():
            slab = _slab(listed, number, (code.x + index).to(F64), code.y.to(F64), code.z)
            value, step, reach = (word.to(F32) for word in slab)
            share.value = share.value * clip(code, reach - abs(code.iota(F32) * step + value))
        shares = target.of_pixels(share.value)
        for channel, group_fills in groups():
            parts = zip(target.load(index, channel), group_fills, shares)
            target.store(index, channel, [blended(code, *part) for part in parts])


def blended(code: Code, value: Traced, fill: Traced, share: Traced) -> Traced:
    """Return this share of the value, made up with the fill. Where the share is 0, the value may even be NaN."""
    return code.where(share > 0.0, value * share + fill * (1.0 - share), fill)
