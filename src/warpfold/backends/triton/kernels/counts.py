"""The operations that count a stored picture's pixels into histograms and bins."""

from collections.abc import Iterator, Sequence

from ....jit import Record
from ....steps import Bins, Encoding, Form, Formula, Histogram, Measure, clip
from ....steps.parameters import LEVELS
from .measures import measured, size_of
from .operation import COUNTS, TABLES, Code, Packer, operation
from .source import F32, F64, I32, I64, U32, Traced
from .surface import Surface, Window, scaled, viewed

STRIPES = 16
"""The blocks of a large picture share so many copies of a small histogram, which a second level adds up."""
_PEELED = 4
"""A block adds up so many of its bins itself. The pixels of any further bins are added atomically one by one."""
_BINS, _BITS = 1 << 16, 32
_NO_BIT = (1 << _BITS) - 1
"""A number above every single bit."""


def _loaded(code: Code, dims: int, count: int, encoding: Encoding) -> list[Traced]:
    """Declare a surface, and return the block's channels of it as formulas see them."""
    window = Window(code, dims, count)
    return scaled(window.values(window.offset_of(code.cell(dims)), encoding), encoding)


@operation(COUNTS)
def _histogram(code: Code, dims: int, count: int, encoding: Encoding, of: Formula | None) -> None:
    """Count the block's pixels by level.

    It adds up its lowest level itself, since a plain background would make all its pixels queue for that one cell.
    """
    channel_values = _loaded(code, dims, count, encoding)
    start = code.accumulators + code.parameter()
    gap, width, height, columns, rows, channels = code.parameters(6)
    start += (code.block & STRIPES - 1).to(I64) * gap
    x, y, _ = code.cell(3)
    tile = y * rows // height * columns + x * columns // width
    for channel, value in enumerate(measured(code, channel_values, of)):
        level = code.floor(value * (LEVELS - 1.0) + 0.5)
        counted = code.live & (level >= 0.0) & (level < LEVELS)
        place = (tile * channels + code.first + channel) * LEVELS + code.where(counted, level, 0.0).to(I32)
        lowest = code.reduce("min", place)
        together = code.reduce("sum", (counted & (place == lowest)).to(I32))
        code.atomic("add", start + lowest * 8, together.to(I64))
        code.atomic("add", start + place * 8, code.traced(1, I64).spread(), counted & (place != lowest))


@operation(TABLES)
def folding(code: Code) -> None:
    """Add up the stripes of a histogram."""
    results = code.accumulators + code.parameter()
    stripes = code.accumulators + code.parameter()
    size = code.parameter(I32)
    for run in code.times(size // (LEVELS * 8)):
        offsets = (run * LEVELS + code.lane()) * 8
        total = code.variable(0, I64)
        for stripe in code.times(code.traced(STRIPES, I32)):
            total.value += (stripes + (stripe * size + offsets)).load(I64)
        code.store(results + offsets, total.value)


def _add_to_bin(code: Code, row: Traced, chosen: Traced, values: Sequence[Traced]) -> None:
    """Add the count and the sums of the chosen pixels to the row at this address."""
    for column, value in enumerate([1.0, *values]):
        code.atomic("add", row + column * 8, code.reduce("sum", code.where(chosen, value, 0.0).to(F64)))


@operation(COUNTS)
def _bins(code: Code, dims: int, count: int, encoding: Encoding, kind: str) -> None:
    """Count each pixel into the bin that its first channel names, with the sums or maxima of its other channels."""
    place, *values = _loaded(code, dims, count, encoding)
    start = code.accumulators + code.parameter()
    size = code.parameter(F32)
    left = code.variable(code.where(code.live & (place >= 0.0) & (place < size), place, -1.0), I32)
    last, turn = (code.variable(initial, I32, wide=False) for initial in (code.reduce("max", left.value), 0))
    with code.below(turn, code.traced(_PEELED if kind == "sum" else 0, I32)):
        with code.when(last.value >= 0):
            _add_to_bin(code, start + last.value * (count * 8), left.value == last.value, values)
            left.value = code.where(left.value == last.value, -1, left.value)
            last.value = code.reduce("max", left.value)
        turn.value += 1
    rows = start + code.maximum(left.value, 0) * (count * 8)
    counted = left.value >= 0
    code.atomic("add", rows, code.traced(1.0, F64).spread(), counted)
    for column, value in enumerate(values, 1):
        if kind == "sum":
            code.atomic("add", rows + column * 8, value.to(F64), counted)
        else:  # doubles that are not negative sort as their bits do
            code.atomic("max", rows + column * 8, code.maximum(value, 0.0).to(F64).view(I64), counted)


def _offsets(code: Code, window: Window, canvas: Sequence[Traced], reach: Traced) -> Iterator[Traced]:
    """Loop over the offset of each neighbour within reach. Those past an edge repeat the pixels on it."""
    axis = len(canvas) - 1
    start = code.cell(len(window.strides))[axis] - reach
    for step in code.times(reach * 2 + 1):
        offset = window.offset(axis, clip(code, start + step, 0, canvas[axis] - 1))
        yield from (offset + inner for inner in _offsets(code, window, canvas[:axis], reach)) if axis else [offset]


def _bit(code: Code, distances: Traced) -> Traced:
    """Return `1 << distance`, or 0 for a distance outside 0..31."""
    distances = distances.view(U32)
    return code.where(distances < _BITS, code.traced(1, U32) << (distances & _BITS - 1), 0)


def _lowest_bit(code: Code, bits: Traced) -> Traced:
    """Return the lowest bit that any pixel of the block has, or _NO_BIT."""
    return code.reduce("min", code.where(bits != 0, bits & (bits ^ (bits - 1)), _NO_BIT))


@operation(COUNTS)
def _rings(code: Code, dims: int, count: int, encoding: Encoding) -> None:
    """Add each pixel to every other bin that has a pixel within reach of it.

    Bins are taken 32 at a time, from the block's least one on and round again. Each neighbour sets its bin's bit.
    """
    place, *values = _loaded(code, dims, count, encoding)
    start = code.accumulators + code.parameter()
    size = code.parameter(I32)
    window = Window(code, dims, 1, grouped=False)
    canvas = code.parameters(dims, I32)
    reach = code.parameter(I32)
    pixel_bin = clip(code, place, 0.0, _BINS - 1.0).to(I32)
    origin = code.reduce("min", pixel_bin)
    first = code.variable(0, I32, wide=False)
    with code.below(first, _BINS):
        near = code.variable(0, U32)
        beyond = code.variable(_BINS, U32)
        for offset in _offsets(code, window, canvas, reach):
            distances = ((window.load(offset, "tl.uint16")[0].to(I32) - origin) & _BINS - 1) - first.value
            near.value |= _bit(code, distances)
            beyond.value = code.minimum((distances - _BITS).view(U32), beyond.value)
        near.value = code.where(
            code.live & (place >= 0.0), near.value & (_bit(code, pixel_bin - origin - first.value) ^ _NO_BIT), 0
        )
        bit = code.variable(_lowest_bit(code, near.value), U32, wide=False)
        with code.below(bit, _NO_BIT):
            number = (origin + first.value + (bit.value.to(F32).view(I32) >> 23) - 127) & _BINS - 1
            with code.when(number < size):
                _add_to_bin(code, start + number * (count * 8), (near.value & bit.value) != 0, values)
            near.value &= bit.value ^ _NO_BIT
            bit.value = _lowest_bit(code, near.value)
        first.value += code.reduce("min", beyond.value).to(I32) + _BITS


def packer_of(step: Measure, dims: int, count: int, encoding: Encoding) -> Packer:
    """Return the operation that counts for this step, in blocks that have `count` of the channels."""
    if isinstance(step.statistic, Bins):
        return _rings(dims, count, encoding) if step.around else _bins(dims, count, encoding, step.statistic.kind)
    return _histogram(dims, count, encoding, step.statistic.of)


def counted(step: Measure, source: Surface, form: Form, count: int, results: int, stripes: int) -> list[Record]:
    """Return the record of a count, and that of its second level unless the offset of its `stripes` is 0."""
    packer = packer_of(step, len(form.canvas), count, source.encoding)
    statistic = step.statistic
    canvas, channels, _ = form
    if isinstance(statistic, Bins):
        neighbours = (*viewed(step.around.view).words(), *canvas, step.reach) if step.around else ()
        return [packer(*source.words(), results, statistic.size, *neighbours)]
    assert isinstance(statistic, Histogram)
    size = size_of(statistic, channels)
    shape = (*canvas[:2], *statistic.tiles, 1 if statistic.of else channels)
    if not stripes:
        return [packer(*source.words(), results, 0, *shape)]
    return [packer(*source.words(), stripes, size, *shape), folding()(results, stripes, size)]
