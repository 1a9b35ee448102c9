"""The stage that sums pixels into the bins of their neighbours.

Bins are taken 32 at a time. Each neighbour sets the bit of its bin, first down a column of rows and slices, and then
along the row. Most spans lie inside one bin, and end after the first look at their neighbours.
"""

from collections.abc import Iterator

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I16, I32, I64, POINTER, Traced, total
from ..stage import SPAN, Code, stage

MOST_REACH = 64
_BITS = 32
_NONE = 1 << 16
"""A number above every bin."""


class _Neighbours:
    """The bins of all pixels within reach of the span."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.address = code.parameter(POINTER)
        self.z_stride, self.y_stride, *canvas = code.parameters(5)
        self.reach = reach = code.maximum(code.minimum(code.parameter(), MOST_REACH), 0)
        places = (code.x, code.y, code.z)
        lengths = (code.count, 1, 1)
        self.starts = [code.maximum(at - reach, 0) for at in places]
        self.stops = [code.minimum(at + length + reach, side) for at, length, side in zip(places, lengths, canvas)]

    def columns(self, lanes: int) -> Iterator[tuple[Traced, int]]:
        return self.code.runs(self.starts[0], self.stops[0], lanes)

    def rows(self, x: Traced, lanes: int) -> Iterator[Traced]:
        for z in self.code.range(self.starts[2], self.stops[2]):
            for y in self.code.range(self.starts[1], self.stops[1]):
                yield (self.address + (z * self.z_stride + y * self.y_stride + x * 2)).load(I16, lanes)

    def extremes(self) -> tuple[Traced, Traced]:
        """Return the least and the greatest bin among them."""
        code = self.code
        least, greatest = code.variable(_NONE, I32), code.variable(0, I32)
        for x, lanes in self.columns(LANES * 2):
            low, high = code.variable(-1, I16, lanes), code.variable(0, I16, lanes)
            for bins in self.rows(x, lanes):
                low.value, high.value = low.value.intrinsic("umin", bins), high.value.intrinsic("umax", bins)
            least.value = code.minimum(least.value, low.value.reduced("umin").to(I32, signed=False))
            greatest.value = code.maximum(greatest.value, high.value.reduced("umax").to(I32, signed=False))
        return least.value, greatest.value

    def mark(self, line: Traced, first: Traced) -> Traced:
        """Note each column's bits in the line, counted from the `first` bin. Return the least bin past them."""
        code = self.code
        for index in code.range(0, code.count + self.reach * 2 + LANES, LANES):
            (line + index * 4).store(code.constant(0, I32).spread(LANES))
        following = code.variable(_NONE, I32)
        for x, lanes in self.columns(LANES):
            bits = code.variable(0, I32, lanes)
            beyond = code.variable(_NONE, I32, lanes)
            for bins in self.rows(x, lanes):
                distances = bins.to(I32, signed=False) - first
                bits.value = bits.value | _bit(code, distances)
                beyond.value = beyond.value.intrinsic("umin", distances - _BITS)
            (line + (x - code.x + self.reach) * 4).store(bits.value)
            following.value = code.minimum(following.value, beyond.value.reduced("umin") + first + _BITS)
        return following.value


def _bit(code: Code, distances: Traced) -> Traced:
    """Return `1 << distance`, or 0 for a distance outside 0..31."""
    return code.where((distances & -_BITS) == 0, code.constant(1, I32) << distances, 0)


@stage
def sum_rings(code: Code, channels: int) -> None:
    """Like `measures.sum_bins`, but add each pixel to every other bin that has a pixel within reach of it."""
    rows = code.parameter(POINTER)
    size = code.parameter().to(I32)
    neighbours = _Neighbours(code)
    line = code.stack((SPAN + 2 * MOST_REACH + 2 * LANES) * 4)
    sums = code.stack(_BITS * channels * LANES * 4)
    least, greatest = neighbours.extremes()
    first = code.variable(least)

    def sum_of(bit: Traced, column: int) -> Traced:
        return sums + (bit * channels + column) * (LANES * 4)

    with code.loop(lambda: (first.value <= greatest) & (least != greatest)):
        following = neighbours.mark(line, first.value)
        seen = code.variable(0)
        for index in code.vectors():
            pixel_bins, *values = (code.plane(channel, index).load(F32, LANES) for channel in range(channels))
            near = code.variable(0, I32, LANES)
            for step in code.range(0, neighbours.reach * 2 + 1):
                near.value = near.value | (line + (index + step) * 4).load(I32, LANES)
            others = near.value & ~_bit(code, code.to_bits(pixel_bins) - first.value)
            others = code.where(code.live_lanes(index) & (pixel_bins >= 0.0), others, 0)
            for bit in code.set_bits(others.reduced("or").to(I64, signed=False)):
                is_new = (seen.value >> bit & 1) == 0
                counts = (others >> bit.to(I32) & 1) != 0
                for column, value in enumerate([1.0, *values]):
                    before = code.where(is_new, 0.0, sum_of(bit, column).load(F32, LANES))
                    sum_of(bit, column).store(before + code.where(counts, value, 0.0))
                seen.value = seen.value | code.constant(1, I64) << bit
        for bit in code.set_bits(seen.value):
            place = first.value + bit.to(I32)
            with code.when(place < size):
                for column in range(channels):
                    cell = rows + (place.to(I64) * channels + column) * 8
                    terms = sum_of(bit, column).load(F32, LANES)
                    cell.store(cell.load(F64) + total(terms[lane] for lane in range(LANES)).to(F64))
        first.value = following
