"""Writing a stage, and compiling it on first use.

A stage is a native function `stage(parameters, tile, x, y, z, count)`, which works on the `count` pixels from (x, y, z)
on. Its record in a program is its address and then its parameters, 8 bytes each. It returns the address of the next
record, since only the stage itself knows how many parameters it has.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import wraps

from ...jit import Record
from ...jit.library import current
from ...jit.llvm.builder import Function
from ...jit.llvm.target import LANES
from ...jit.llvm.values import F32, F64, I32, I64, Traced, Type

SPAN = 512
"""The most pixels that a stage gets at once."""
PLANE = SPAN * 4 + 192
"""Bytes from one channel to the next in the tile. Planes exactly 4 KiB apart would stall each other's loads."""
WIDE = 4 * LANES
"""The lanes of several vectors, which LLVM computes side by side."""

CACHE_LINE = 64

Packer = Callable[..., Record]
"""Makes a stage's record from its parameters, in the order in which it declared them, and then its tail of doubles."""


class Code(Function):
    """The builder of a stage. It has the stage's arguments, and notes the format of the parameters that it declares."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.record, self.tile, self.x, self.y, self.z, self.count = self.arguments
        self.format = ""
        self.result: Traced | None = None  # the next record's address, if that does not follow the parameters
        self._tail_words: Traced | int = 0

    def parameter(self, kind: Type = I64) -> Traced:
        """Declare the next parameter, and return its value. Floats of any kind are packed as doubles."""
        address = self.record + 8 * len(self.format)
        self.format += "d" if kind in (F32, F64) else "q"
        return address.load(F64).to(F32) if kind == F32 else address.load(kind)

    def parameters(self, count: int, kind: Type = I64) -> list[Traced]:
        return [self.parameter(kind) for _ in range(count)]

    def tail(self, words: Traced | int) -> Traced:
        """Declare a run of 8-byte words that follows all the fixed parameters, and return its address."""
        start = self.record + (self._tail_words + len(self.format)) * 8
        self._tail_words = self._tail_words + words
        return start

    def plane(self, channel: Traced | int, index: Traced | int) -> Traced:
        """Return the address in the tile of this channel of the span's pixel `index`."""
        return self.tile + channel * PLANE + index * 4

    def vectors(self) -> Iterator[Traced]:
        """Loop over the start of each vector in the span.

        The last vector may run past the span's end, so this suits only our own padded buffers, such as the tile.
        """
        return self.range(0, self.count, LANES)

    def live_lanes(self, index: Traced) -> Traced:
        """Return which lanes of the vector at `index` lie within the span."""
        return self.iota(I32) < (self.count - index).to(I32)

    def wide_vectors(self, lanes: int = WIDE) -> Iterator[tuple[Traced, int]]:
        """Loop over (index, lanes) that cover what `vectors` does, with this many lanes as far as they fit."""
        most = self.count & -lanes if lanes > LANES else 0
        if lanes > LANES:
            yield from ((index, lanes) for index in self.range(0, most, lanes))
        yield from ((index, LANES) for index in self.range(most, self.count, LANES))

    def runs(self, start: Traced | int, stop: Traced, *widths: int) -> Iterator[tuple[Traced, int]]:
        """Loop over (index, lanes) that cover exactly [start, stop), as the user's arrays require.

        The runs have the first of the `widths` that fits, or else one lane. The default width is a vector's. The last
        two runs may overlap.
        """
        lanes, *narrower = widths or (LANES,)
        if lanes == 1:
            yield from ((index, 1) for index in self.range(start, stop))
            return
        with self.either(stop - start >= lanes) as (long, short):
            with long:
                for index in self.range(start, stop, lanes):
                    yield self.minimum(index, stop - lanes), lanes
            with short:
                yield from self.runs(start, stop, *narrower, 1)

    def result_at_end(self) -> Traced:
        return self.tail(0) if self.result is None else self.result


def stage(write: Callable[..., None]) -> Callable[..., Packer]:
    """Turn `write(code, *variant)` into `packer(*variant)`, which compiles each variant once."""

    @wraps(write)
    def packer(*variant: Hashable) -> Packer:
        link, layout = current().function(write, variant, Code)
        return lambda *values: ("q" + layout + "d" * (len(values) - len(layout)), (link, *values))

    return packer
