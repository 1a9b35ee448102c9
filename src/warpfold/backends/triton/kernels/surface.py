"""Pixels in memory: reading them, and storing a block's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....jit import Record
from ....steps import Canvas, Encoding, Matrix, View, clip
from ....steps.form import saturation
from ....steps.matrix import read_through
from .operation import PIXELS, Code, Packer, operation
from .source import F32, I32, I64, U32, Traced

SEEN = Encoding.of(np.dtype(np.float32), None)
"""The encoding of values as formulas see them."""

UNITS = {1: "tl.uint8", 2: "tl.uint16", 4: "tl.int32", 8: "tl.int64"}


class Surface(NamedTuple):
    """Pixels in the device's memory, as Python describes them to an operation."""

    address: int
    strides: tuple[int, ...]
    """In bytes: x first, and that of the channels last."""
    encoding: Encoding
    bfloat16: bool = False
    """Whether float32 is stored as bfloat16. Only results are."""

    def words(self) -> tuple[int, ...]:
        return self.address, *self.strides

    def moved(self, corner: Canvas) -> "Surface":
        return self._replace(address=sum((start * stride for start, stride in zip(corner, self.strides)), self.address))

    def through(self, matrix: Matrix) -> "Surface":
        """Return the surface as a map of whole pixels shows it."""
        offset, strides = read_through(matrix, self.strides[:-1])
        return self._replace(address=self.address + offset, strides=(*strides, self.strides[-1]))

    @property
    def is_as_seen(self) -> bool:
        """Whether it holds float32, just as formulas see it."""
        return (self.encoding.dtype, self.encoding.low, self.encoding.span, self.bfloat16) == (SEEN.dtype, 0, 1, False)


def viewed(view: View) -> Surface:
    return strided(view.address, view.strides, view.form.encoding)


def strided(address: int, strides: Sequence[int], encoding: Encoding, bfloat16: bool = False) -> Surface:
    """Return the surface of a channels-last array with this address and these strides."""
    return Surface(address, (*strides[-2::-1], strides[-1]), encoding, bfloat16)


class Window:
    """A Surface as an operation sees it. It declares the surface's words.

    It reaches `count` channels, which start at the block's first one if `grouped`, and otherwise at 0.
    """

    def __init__(self, code: Code, dims: int, count: int, grouped: bool = True) -> None:
        self.code = code
        address = code.address()
        *self.strides, step = code.parameters(dims + 1)
        start = address + code.first * step if grouped else address
        self._planes = [start + step * channel if channel else start for channel in range(count)]

    def offset(self, axis: int, index: Traced) -> Traced:
        return index.to(I32) * self.strides[axis]

    def offset_of(self, cell: Sequence[Traced]) -> Traced:
        first, *rest = (self.offset(axis, index) for axis, index in zip(range(len(self.strides)), cell))
        return sum(rest, first)

    def load(self, offset: Traced, kind: str) -> list[Traced]:
        return [(plane + offset).load(kind) for plane in self._planes]

    def values(self, offset: Traced, encoding: Encoding) -> list[Traced]:
        """Load floats that count from black in the array's own units. They can be blended before they are `scaled`."""
        values = [value.to(F32) for value in self.load(offset, kind_of(encoding))]
        return [value - encoding.low for value in values] if encoding.low else values

    def bits(self, offset: Traced, size: int) -> list[Traced]:
        """Load values of this size as their bits, `in_registers`."""
        return [half for unit in self.load(offset, UNITS[size]) for half in in_registers(unit, size)]

    def store(self, values: Sequence[Traced], cell: Sequence[Traced] = (), mask: Traced | None = None) -> None:
        """Store the values at this cell, or by default at the block's own live pixels."""
        offset = self.offset_of(cell or self.code.cell(len(self.strides)))
        for plane, value in zip(self._planes, values):
            self.code.store(plane + offset, value, self.code.live if mask is None else mask)


def kind_of(encoding: Encoding) -> str:
    return "tl.uint8" if encoding.dtype.kind == "b" else f"tl.{encoding.dtype.name}"


def scaled(values: Sequence[Traced], encoding: Encoding) -> list[Traced]:
    return [value / encoding.span for value in values] if encoding.span != 1 else list(values)


def in_registers(unit: Traced, size: int) -> list[Traced]:
    """Return a selected value's bits as float registers, so that any type survives. Eight bytes take two."""
    return [half.to(I32).view(F32) for half in ([unit, unit >> 32] if size == 8 else [unit])]


def _as_bfloat16(code: Code, value: Traced) -> Traced:
    """Round to bfloat16's bits, ties to even. Triton's own cast does that on a GPU, but not in its interpreter."""
    bits = value.view(U32)
    return code.where(value != value, 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).to("tl.uint16")


@operation(PIXELS)
def _store(code: Code, dims: int, count: int, encoding: Encoding, bfloat16: bool) -> None:
    """Store the channels in this encoding. Integers are rounded and saturated."""
    window = Window(code, dims, count)
    stored = []
    for value in code.channels(count):
        value = value * encoding.span if encoding.span != 1 else value
        value = value + encoding.low if encoding.low else value
        if encoding.integer:
            value = clip(code, code.floor(value + 0.5), *saturation(encoding.dtype))
            value = value.to(I32) if encoding.dtype.itemsize <= 2 else value
        stored.append(_as_bfloat16(code, value) if bfloat16 else value.to(kind_of(encoding)))
    window.store(stored)


@operation(PIXELS)
def _store_bits(code: Code, dims: int, count: int, size: int) -> None:
    window = Window(code, dims, count)
    units = [value.view(I32) for value in code.channels(count * (2 if size == 8 else 1))]
    if size == 8:
        units = [low.view(U32).to(I64) | high.to(I64) << 32 for low, high in zip(units[::2], units[1::2])]
    window.store([unit.to(UNITS[size]) for unit in units])


def storing(dims: int, count: int, encoding: Encoding, bfloat16: bool, selects: bool) -> Packer:
    return _store_bits(dims, count, encoding.dtype.itemsize) if selects else _store(dims, count, encoding, bfloat16)


def store(surface: Surface, count: int, selects: bool) -> Record:
    return storing(len(surface.strides) - 1, count, surface.encoding, surface.bfloat16, selects)(*surface.words())
