"""Pixels in memory: how Python describes them to a stage, and how the stage reads and writes them."""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from operator import index
from typing import Any, NamedTuple

import numpy as np

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F16, F32, F64, I8, I16, I32, I64, POINTER, Traced, join, pack
from ....steps import Canvas, Encoding, Fixed, Form, clip
from ....steps.form import saturation
from ..stage import Code
from . import packed_bytes

_FLOATS, _INTEGERS = {"e": F16, "f": F32, "d": F64}, {1: I8, 2: I16, 4: I32, 8: I64}


Location = tuple[int, int, int, int, int]
"""The address of a surface's first pixel, and the strides of x, y, z and the channel, in bytes."""


class Layout(NamedTuple):
    """The properties of a surface that a stage is compiled for."""

    type: str
    """NumPy's character for the element type."""
    item: int
    """The bytes of an element."""
    arrangement: str
    """Along a row: "planar", "packed" (channels interleaved), "backwards" (packed, last channel first), "strided"."""
    group: int
    """How many channels are handled together."""


class Surface(NamedTuple):
    """Pixels in memory, as Python describes them to a stage."""

    layout: Fixed[Layout]
    place: Location
    channels: Fixed[int]

    @property
    def fields(self) -> tuple[int, ...]:
        """The parameters of `Memory`."""
        return *self.place, self.channels

    def moved(self, corner: Canvas) -> "Surface":
        """Return the surface that starts at this pixel."""
        address, x, y, z, channel = self.place
        address += corner[0] * x + corner[1] * y + (corner[2] * z if len(corner) == 3 else 0)
        return Surface(self.layout, (address, x, y, z, channel), self.channels)

    def stepping(self, down: int, deep: int) -> "Surface":
        """Return the surface with its rows and slices taken in these steps, which may be negative."""
        address, x, y, z, channel = self.place
        return Surface(self.layout, (address, x, y * down, z * deep, channel), self.channels)


@cache
def _layout(dtype: np.dtype[Any], x: int, channel: int, channels: int) -> Layout:
    """Classify the strides of x and the channel. Those that can't matter come as 0, to keep the cache small."""
    item = dtype.itemsize
    if x == item:
        arrangement = "planar"
    elif channels <= 4 and x == channels * item and abs(channel) == item:
        arrangement = "packed" if channel > 0 else "backwards"
    else:
        arrangement = "strided"
    return Layout(dtype.char, item, arrangement, channels if channels <= 4 else 1)


def surface(address: int, dtype: np.dtype[Any], x: int, y: int, z: int, channel: int, channels: int) -> Surface:
    layout = _layout(dtype, index(x) if 0 < x <= 32 else 0, index(channel) if abs(channel) <= 8 else 0, channels)
    return Surface(layout, (address, x, y, z, channel), channels)


def location_of(address: int, strides: Sequence[int]) -> Location:
    """Return the location of a channels-last array with this address and these strides."""
    return address, strides[-2], strides[-3], strides[0] if len(strides) == 4 else 0, strides[-1]


def strided(address: int, dtype: np.dtype[Any], strides: Sequence[int], channels: int) -> Surface:
    """Return the surface of a channels-last array with this address and these strides."""
    _, x, y, z, channel = location_of(address, strides)
    return surface(address, dtype, x, y, z, channel, channels)


def size_of(form: Form) -> int:
    """Return the bytes of a dense picture of this form."""
    canvas = form.canvas
    return canvas[0] * canvas[1] * (canvas[2] if len(canvas) == 3 else 1) * form.channels * form.encoding.dtype.itemsize


def dense(address: int, form: Form, planar: bool) -> Surface:
    """Return a surface without gaps, whose channels lie in planes or else side by side."""
    canvas, channels, encoding = form
    item = encoding.dtype.itemsize
    x = item if planar else item * channels
    channel = size_of(form) // channels if planar else item
    return surface(address, encoding.dtype, x, x * canvas[0], x * canvas[0] * canvas[1], channel, channels)


def is_dense(given: Surface, form: Form) -> bool:
    """Whether the pixels fill one block that starts at the address. Strides that are never taken don't count."""
    lengths = *(*form.canvas, 1)[:3], form.channels
    return any(
        all(n == 1 or a == b for n, a, b in zip(lengths, given.place[1:], dense(0, form, planar).place[1:]))
        for planar in (False, True)
    )


def stored_words(values: tuple[float, ...], encoding: Encoding) -> tuple[int, ...]:
    """Return the bytes that store these values, as 8-byte words. Up to four uint8 values may be symbols."""
    if encoding.dtype == np.uint8 and len(values) <= 4:
        return (math.floor(sum(value * 256**place for place, value in enumerate(values))),)
    raw = np.array(values, encoding.dtype).tobytes()
    count = (len(raw) + 7) // 8
    return struct.unpack(f"={count}q", raw.ljust(count * 8))


def _write_triples(address: Traced, channels: Sequence[Traced]) -> None:
    """Interleave 8 words of 3 channels within each 128 bits. Moving words between the halves is slow with AVX2."""
    owners = [[(part * 4 + lane) % 3 for lane in range(4)] for part in range(3)]
    placed = []
    for c, channel in enumerate(channels):
        order = sorted(range(4), key=lambda pixel: (pixel * 3 + c) % 4)
        placed.append(channel.shuffle([half + pixel for half in (0, 4) for pixel in order]))
    for part, channel_at in enumerate(owners):
        words = placed[0]
        for c in (1, 2):
            words = words.shuffle([lane + 8 * (channel_at[lane % 4] == c) for lane in range(8)], placed[c])
        for half in (0, 1):
            (address + (part * 16 + half * 48)).store(words.shuffle(range(half * 4, half * 4 + 4)))


class Memory:
    """A surface as a stage sees it. It declares the surface's `fields` as the stage's next parameters."""

    def __init__(self, code: Code, layout: Layout) -> None:
        self.code = code
        self.layout = layout
        self.address = code.parameter(POINTER)
        *self.strides, self.channel_stride, self.channels = code.parameters(5)
        self.kind = _FLOATS.get(layout.type) or _INTEGERS[layout.item]
        self.rounding = 0.0 if layout.type in "efd" else 0.5
        packs = layout[:3] == ("B", 1, "planar") and packed_bytes.AVAILABLE and LANES == 8
        self.write_widths = (4 * LANES, LANES) if packs else (LANES,)
        if layout.arrangement != "strided":
            self.strides[0] = code.count.like(layout.item * (1 if layout.arrangement == "planar" else layout.group))

    def at(self, *indices: Traced | int) -> Traced:
        """The address of the pixel at x, y and z."""
        return self.address + sum(stride * i for stride, i in zip(self.strides, indices))

    def groups(self) -> Iterator[Traced | int]:
        """Loop over the first channel of each group."""
        return iter([0]) if self.layout.group > 1 else self.code.range(0, self.channels)

    def to_floats(self, stored: Traced) -> Traced:
        if stored.is_float:
            return stored.to(F32)
        signed = self.layout.type.islower()
        return stored.to(I32, signed).to(F32) if self.layout.item < 4 else stored.to(F32, signed)

    def read(self, pixel: Traced, first: Traced | int, lanes: int) -> list[Traced]:
        """Load `lanes` pixels of a row, as floats in the stored units: a vector for each channel of a group."""
        _, item, arrangement, group = self.layout
        if arrangement == "packed" and self.layout.type == "B" and packed_bytes.AVAILABLE and lanes == LANES:
            return packed_bytes.read(pixel, group)
        if arrangement in ("packed", "backwards"):
            backwards = arrangement == "backwards"
            elements = (pixel + (1 - group) * item * backwards).load(self.kind, lanes * group)
            stored = [elements.shuffle(range(c, lanes * group, group)) for c in range(group)][:: -1 if backwards else 1]
        else:
            starts = [pixel + self.channel_stride * (first + c) for c in range(group)]
            if arrangement == "planar":
                stored = [start.load(self.kind, lanes) for start in starts]
            else:
                stored = [pack([(s + self.strides[0] * n).load(self.kind) for n in range(lanes)]) for s in starts]
        return [self.to_floats(channel) for channel in stored]

    def read_unsorted(self, pixel: Traced, first: Traced | int, lanes: int) -> list[Traced]:
        """Like `read`, but packed channels stay interleaved until `sort`, which a sum of many rows needs only once."""
        if self.layout.arrangement != "packed":
            return self.read(pixel, first, lanes)
        size = lanes * self.layout.item
        return [self.to_floats((pixel + part * size).load(self.kind, lanes)) for part in range(self.layout.group)]

    def sort(self, parts: list[Traced]) -> list[Traced]:
        """Turn the vectors of `read_unsorted` into a vector for each channel."""
        if self.layout.arrangement != "packed":
            return parts
        elements = join(parts)
        return [elements.shuffle(range(c, parts[0].lanes * len(parts), len(parts))) for c in range(len(parts))]

    def write(self, pixel: Traced, first: Traced | int, values: Sequence[Traced]) -> None:
        """Store what `read` would load. Integers are saturated and truncated, so the caller adds `rounding`."""
        if values[0].lanes > LANES:
            for c, value in enumerate(values):
                packed_bytes.write_run(self.code, pixel + self.channel_stride * (first + c), value)
            return
        if self.layout.type == "B" and packed_bytes.AVAILABLE and values[0].lanes == LANES:
            if self.layout.arrangement == "packed":
                packed_bytes.write(self.code, pixel, values)
                return
            if self.layout.arrangement == "planar" and LANES == 8:
                starts = [pixel + self.channel_stride * (first + c) for c in range(len(values))]
                packed_bytes.write_planes(self.code, starts, values)
                return
        stored = [value.to(self.kind) if self.layout.type in "efd" else self._saturated(value) for value in values]
        group = len(stored)
        lanes = stored[0].lanes
        if self.layout.arrangement == "packed" and (group, self.layout.item, lanes) == (3, 4, 8):
            _write_triples(pixel, stored)
            return
        if self.layout.arrangement == "packed":
            pixel.store(join(stored).shuffle([c * lanes + n for n in range(lanes) for c in range(group)]))
            return
        for c, channel in enumerate(stored):
            start = pixel + self.channel_stride * (first + c)
            if self.layout.arrangement == "planar":
                start.store(channel)
            else:
                for n in range(lanes):
                    (start + self.strides[0] * n).store(channel[n])

    def _saturated(self, value: Traced) -> Traced:
        low, high = saturation(np.dtype(self.layout.type))
        value = clip(self.code, value, low, high)
        value = self.code.floor(value) if low else value
        return value.to(I32).to(self.kind) if self.layout.item < 4 else value.to(self.kind, signed=bool(low))
