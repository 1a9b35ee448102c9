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
"""A block adds up so many of its bins itself. Pixels of any further ones go to the tally one by one."""
_BINS, _BITS = 1 << 16, 32
_NO_BIT = (1 << _BITS) - 1
"""Above every single bit."""


def _loaded(code: Code, dims: int, count: int, encoding: Encoding) -> list[Traced]:
    window = Window(code, dims, count)
    return scaled(window.values(window.offset_of(code.cell(dims)), encoding), encoding)


@operation(COUNTS)
def _histogram(code: Code, dims: int, count: int, encoding: Encoding, of: Formula | None) -> None:
    """A block adds up its lowest level first, which a plain background fills."""
    channel_values = _loaded(code, dims, count, encoding)
    start, (gap, width, height, columns, rows, channels) = code.tally + code.parameter(), code.parameters(6)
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
    results, stripes, size = code.tally + code.parameter(), code.tally + code.parameter(), code.parameter(I32)
    for run in code.times(size // (LEVELS * 8)):
        offsets, total = (run * LEVELS + code.lane()) * 8, code.variable(0, I64)
        for stripe in code.times(code.traced(STRIPES, I32)):
            total.value += (stripes + (stripe * size + offsets)).load(I64)
        code.store(results + offsets, total.value)


def _add_to_bin(code: Code, row: Traced, chosen: Traced, values: Sequence[Traced]) -> None:
    """Add the count and the sums of the chosen pixels to the row at this address."""
    for column, value in enumerate([1.0, *values]):
        code.atomic("add", row + column * 8, code.reduce("sum", code.where(chosen, value, 0.0).to(F64)))


@operation(COUNTS)
def _bins(code: Code, dims: int, count: int, encoding: Encoding, kind: str) -> None:
    place, *values = _loaded(code, dims, count, encoding)
    start, size = code.tally + code.parameter(), code.parameter(F32)
    left = code.variable(code.where(code.live & (place >= 0.0) & (place < size), place, -1.0), I32)
    last, turn = (code.variable(own, I32, wide=False) for own in (code.reduce("max", left.value), 0))
    with code.below(turn, code.traced(_PEELED if kind == "sum" else 0, I32)):
        with code.when(last.value >= 0):
            _add_to_bin(code, start + last.value * (count * 8), left.value == last.value, values)
            left.value = code.where(left.value == last.value, -1, left.value)
            last.value = code.reduce("max", left.value)
        turn.value += 1
    rows, counted = start + code.maximum(left.value, 0) * (count * 8), left.value >= 0
    code.atomic("add", rows, code.traced(1.0, F64).spread(), counted)
    for column, value in enumerate(values, 1):
        if kind == "sum":
            code.atomic("add", rows + column * 8, value.to(F64), counted)
        else:  # doubles that are not negative sort as their bits do
            code.atomic("max", rows + column * 8, code.maximum(value, 0.0).to(F64).view(I64), counted)


def _offsets(code: Code, window: Window, canvas: Sequence[Traced], reach: Traced) -> Iterator[Traced]:
    """Of each neighbour. Those past an edge repeat the pixels on it."""
    axis = len(canvas) - 1
    start = code.cell(len(window.strides))[axis] - reach
    for step in code.times(reach * 2 + 1):
        offset = window.offset(axis, clip(code, start + step, 0, canvas[axis] - 1))
        yield from (offset + own for own in _offsets(code, window, canvas[:axis], reach)) if axis else [offset]


def _bit(code: Code, distances: Traced) -> Traced:
    """0 for a distance outside 0..31."""
    distances = distances.view(U32)
    return code.where(distances < _BITS, code.traced(1, U32) << (distances & _BITS - 1), 0)


def _lowest_bit(code: Code, bits: Traced) -> Traced:
    """That any pixel of the block has."""
    return code.reduce("min", code.where(bits != 0, bits & (bits ^ (bits - 1)), _NO_BIT))


@operation(COUNTS)
def _rings(code: Code, dims: int, count: int, encoding: Encoding) -> None:
    """Bins are taken 32 at a time, from the block's least one on and round again. Each neighbour sets its bin's bit."""
    place, *values = _loaded(code, dims, count, encoding)
    start, size = code.tally + code.parameter(), code.parameter(I32)
    window, canvas, reach = Window(code, dims, 1, grouped=False), code.parameters(dims, I32), code.parameter(I32)
    own = clip(code, place, 0.0, _BINS - 1.0).to(I32)
    origin, first = code.reduce("min", own), code.variable(0, I32, wide=False)
    with code.below(first, _BINS):
        near, beyond = code.variable(0, U32), code.variable(_BINS, U32)
        for offset in _offsets(code, window, canvas, reach):
            distances = ((window.load(offset, "tl.uint16")[0].to(I32) - origin) & _BINS - 1) - first.value
            near.value |= _bit(code, distances)
            beyond.value = code.minimum((distances - _BITS).view(U32), beyond.value)
        near.value = code.where(
            code.live & (place >= 0.0), near.value & (_bit(code, own - origin - first.value) ^ _NO_BIT), 0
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
    """`count` is how many of the channels a block has."""
    if isinstance(step.statistic, Bins):
        return _rings(dims, count, encoding) if step.around else _bins(dims, count, encoding, step.statistic.kind)
    return _histogram(dims, count, encoding, step.statistic.of)


def counted(step: Measure, source: Surface, form: Form, count: int, results: int, stripes: int) -> list[Record]:
    """Its record, and that of a second level if there is a place for `stripes`."""
    packer, own, (canvas, channels, _) = packer_of(step, len(form.canvas), count, source.encoding), step.statistic, form
    if isinstance(own, Bins):
        neighbours = (*viewed(step.around.view).words(), *canvas, step.reach) if step.around else ()
        return [packer(*source.words(), results, own.size, *neighbours)]
    assert isinstance(own, Histogram)
    size, shape = size_of(own, channels), (*canvas[:2], *own.tiles, 1 if own.of else channels)
    if not stripes:
        return [packer(*source.words(), results, 0, *shape)]
    return [packer(*source.words(), stripes, size, *shape), folding()(results, stripes, size)]
