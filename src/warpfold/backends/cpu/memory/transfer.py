"""Stages that move runs of a row: into the tile, or out of it."""

from collections.abc import Iterator

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, POINTER, Traced
from ....steps import clip
from ..pointwise.ramps import ramp_of
from ..resample.positions import ROWS_AHEAD
from ..stage import Code, stage
from .surface import Layout, Memory


class Run:
    """The part of a span that a whole-pixel, axis-aligned map finds in the source.

    For each of three axes it declares: the source's size, the index that output index 0 reads, and a step of 1 or -1.
    With steps of 0, every span reads forwards from the same start.
    """

    def __init__(self, code: Code) -> None:
        self.code = code
        (width, x, self.step), (height, y, y_step), (depth, z, z_step) = (code.parameters(3) for _ in range(3))
        self.x, self.y, self.z = x + self.step * code.x, y + y_step * code.y, z + z_step * code.z
        self.rows_ahead = y_step * ROWS_AHEAD
        entry = code.where(self.step >= 0, -self.x, self.x - width + 1)
        inside = (self.y >= 0) & (self.y < height) & (self.z >= 0) & (self.z < depth)
        self.start = code.maximum(entry, 0)
        self.stop = code.where(inside, code.minimum(entry + width, code.count), 0)

    def directions(self) -> Iterator[bool]:
        """Emit the caller's code twice, for a run that goes forwards and one that goes backwards."""
        with self.code.either(self.step >= 0) as branches:
            for branch, backwards in zip(branches, (False, True)):
                with branch:
                    yield backwards

    def column(self, index: Traced, lanes: int, backwards: bool) -> Traced:
        """Return the leftmost source column of the pixels that start at `index` in the span."""
        return self.x - index - (lanes - 1) if backwards else self.x + index


def clear(code: Code, channels: Traced, start: Traced | int, stop: Traced) -> None:
    """Zero the tile's lanes that no sampler will write. Otherwise formulas could let them decay to slow denormals."""
    for channel in code.range(0, channels):
        for index in code.range(start, stop, LANES):
            code.plane(channel, index).store(code.constant(0).spread(LANES))


@stage
def load(code: Code, layout: Layout, ramped: bool) -> None:
    """Load the span's `Run` into the tile, scaled as formulas see it. If `ramped`, apply each channel's ramp too."""
    source = Memory(code, layout)
    run = Run(code)
    scale, offset = code.parameters(2, F32)
    ramps = code.parameter(POINTER)
    whole = (run.start == 0) & (run.stop == code.count)
    clear(code, source.channels, code.where(whole, code.count & -LANES, 0), code.count)
    for backwards in run.directions():
        for first in source.groups():
            lines = [ramp_of(ramps, first + c) if ramped else (1.0, 0.0) for c in range(layout.group)]
            for index, lanes in code.runs(run.start, run.stop):
                pixel = source.at(run.column(index, lanes, backwards), run.y, run.z)
                (pixel + source.strides[1] * run.rows_ahead).prefetch()
                for c, (value, (slope, base, *ends)) in enumerate(zip(source.read(pixel, first, lanes), lines)):
                    value = value.shuffle(range(lanes)[::-1]) if backwards else value
                    value = value * (scale * slope) + (offset * slope + base)
                    code.plane(first + c, index).store(clip(code, value, *ends) if ends else value)


@stage
def store(code: Code, layout: Layout) -> None:
    """Store the tile's span, as `value * factor + offset`. The tail holds each channel's factor, then each offset."""
    destination = Memory(code, layout)
    factors, offsets = code.tail(destination.channels), code.tail(destination.channels)
    for first in destination.groups():
        channels = [first + c for c in range(layout.group)]
        lines = [[(table + c * 8).load(F64).to(F32) for table in (factors, offsets)] for c in channels]
        lines = [[factor, offset + destination.rounding] for factor, offset in lines]
        for index, lanes in code.runs(0, code.count, *destination.write_widths):
            values = [code.plane(c, index).load(F32, lanes).fused(a, b) for c, (a, b) in zip(channels, lines)]
            destination.write(destination.at(code.x + index, code.y, code.z), first, values)


class Units:
    """A surface whose values are only moved, as planes of units: whole pixels if they are packed, else elements.

    It declares the address and the strides of x, y, z and the plane.
    """

    def __init__(self, code: Code) -> None:
        self.address = code.parameter(POINTER)
        *self.strides, self.plane_stride = code.parameters(4)

    def at(self, plane: Traced, *indices: Traced) -> Traced:
        return self.address + sum((s * index for s, index in zip(self.strides, indices)), self.plane_stride * plane)
