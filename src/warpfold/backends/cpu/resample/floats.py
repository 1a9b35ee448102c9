"""Where a sampler's floats go: to the tile, or straight to a float32 destination if only borders and scaling follow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from llvmlite import ir

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I32, POINTER, Traced, vector
from ..memory.surface import Surface
from ..stage import PLANE, Code


class FloatOutput(NamedTuple):
    """The destination of a sampler, which is the tile unless `destination` is given.

    It holds `seen * factor + offset`, where `seen` is a value as formulas see it. Each channel has a factor and an
    offset.
    """

    factors: Sequence[float]
    offsets: Sequence[float]
    destination: Surface | None = None

    @staticmethod
    def tile(channels: int) -> "FloatOutput":
        return FloatOutput((1.0,) * channels, (0.0,) * channels)

    @property
    def arrangement(self) -> str:
        return self.destination.layout.arrangement if self.destination else "tile"

    @property
    def fields(self) -> tuple[int, ...]:
        """The parameters of `Floats`."""
        if not self.destination:
            return (len(self.factors),)
        address, _, y, _, plane, channels = self.destination.fields
        return channels, address, y, plane

    def held(self, seen: Sequence[float]) -> list[float]:
        """Return what it holds for these values, which are as formulas see them."""
        return [value * factor + offset for value, factor, offset in zip(seen, self.factors, self.offsets)]


class Floats:
    """A FloatOutput as a stage sees it. A vector of pixels has a *part* for each channel of a group.

    The parts are the channels' vectors, but in a packed destination they are the vectors that lie end to end there.
    """

    def __init__(self, code: Code, arrangement: str, group: int) -> None:
        self.code = code
        self.group = group
        self.channels = code.parameter()
        self.packed = arrangement == "packed"
        self._padded = arrangement == "tile"
        self._pixel = 4 * (group if self.packed else 1)
        self._row = code.tile
        self._plane = code.count.like(PLANE)
        if not self._padded:
            address = code.parameter(POINTER)
            row, self._plane = code.parameters(2)
            self._row = address + row * code.y + code.x * self._pixel

    def _elements(self) -> list[range]:
        return [range(part * LANES, (part + 1) * LANES) for part in range(self.group)]

    def of_pixels(self, values: Traced) -> list[Traced]:
        """Return the parts that give each pixel's value to all its channels."""
        if not self.packed:
            return [values] * self.group
        return [values.shuffle([element // self.group for element in part]) for part in self._elements()]

    def of_channels(self, table: Traced, first: Traced | int) -> list[Traced]:
        """Return the parts that give every pixel the table's double for each channel, from the `first` on."""
        values = (table + first * 8).load(F64, self.group).to(F32)
        if not self.packed:
            return [values.shuffle([channel] * LANES) for channel in range(self.group)]
        return [values.shuffle([element % self.group for element in part]) for part in self._elements()]

    def _addresses(self, index: Traced, first: Traced | int) -> list[Traced]:
        start = self._row + self._plane * first + index * self._pixel
        return [start + (part * LANES * 4 if self.packed else self._plane * part) for part in range(self.group)]

    def _masks(self, index: Traced) -> Iterator[Sequence[Traced | None]]:
        """Emit the caller's code twice: for a whole vector, and with masks for one that passes the row's end."""
        code = self.code
        if self._padded:
            yield [None] * self.group
            return
        with code.builder.if_else((index <= code.count - LANES).raw, likely=True) as (whole, last):
            with whole:
                yield [None] * self.group
            with last:
                yield [pixel < (code.count - index).to(I32) for pixel in self.of_pixels(code.iota(I32))]

    def load(self, index: Traced, first: Traced | int) -> list[Traced]:
        parts = [self.code.variable(0, F32, LANES) for _ in range(self.group)]
        for masks in self._masks(index):
            for part, address, mask in zip(parts, self._addresses(index, first), masks):
                part.value = address.load(F32, LANES) if mask is None else _masked("load", address, part.value, mask)
        return [part.value for part in parts]

    def store(self, index: Traced, first: Traced | int, parts: Sequence[Traced]) -> None:
        for masks in self._masks(index):
            for part, address, mask in zip(parts, self._addresses(index, first), masks):
                if mask is None:
                    address.store(part)
                else:
                    _masked("store", address, part, mask)


def _masked(action: str, address: Traced, values: Traced, mask: Traced) -> Traced:
    name = f"llvm.masked.{action}.v{LANES}f32.p0"
    alignment = address.derive(I32(1))
    if action == "load":
        return address.call(name, vector(F32, LANES), alignment, mask, values)
    return values.call(name, ir.VoidType(), address, alignment, mask)
