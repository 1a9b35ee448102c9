"""Stages that paint constant borders and holes."""

from collections.abc import Iterator

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I8, Traced, every, product
from ....steps import clip
from ....steps.sampling import coverage
from ..memory.copies import whole_vectors
from ..memory.transfer import Units
from ..resample.border_coverage import blended
from ..resample.positions import MapKind, Positions
from ..resample.span_clipping import fringe
from ..stage import Code, stage

_ROUNDING = 0.25
"""A bound on the rounding error of a position, in pixels."""


def _vectors(positions: Positions, sizes: list[Traced], hole: bool) -> Iterator[tuple[Traced, bool]]:
    """Loop over the vectors that may need paint, each with whether it surely needs paint all over."""
    if positions.map_kind.is_affine and not hole:
        yield from fringe(positions.within(sizes, -_ROUNDING), positions.within(sizes, _ROUNDING))
        return
    if extent := positions.extent() if hole else None:
        crosses = every((high >= 0.0) & (low < size) for (low, high), size in zip(extent, sizes))
        positions.code.finish_if(~crosses)
    for index in positions.code.vectors():
        yield index, False


def _kept(positions: Positions, index: Traced, sizes: list[Traced], hole: bool) -> Traced:
    """Return which lanes of a vector stay unpainted: those inside a border's box, or outside a hole's."""
    inside = every((p >= 0.0) & (p < size) for p, size in zip(positions.at(index), sizes))
    return ~inside if hole else inside


@stage
def paint_tile(code: Code, map_kind: MapKind, hole: bool, soft: bool) -> None:
    """Paint a border or a hole in the tile. The tail holds a value for each channel.

    A border with soft, straight edges is painted by `border_coverage` instead.
    """
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    edges = positions.sizes() if soft else []
    channels = code.parameter()
    values = code.tail(channels)
    for index, outside in _vectors(positions, sizes, hole):
        if outside:
            _blend(code, index, channels, values, None)
            continue
        if soft:
            axes = list(zip(positions.at(index), sizes, edges))
            whole = every(abs(p - size * 0.5) <= (size - edge) * 0.5 for p, size, edge in axes)
        else:
            whole = _kept(positions, index, sizes, hole)
        with code.when(~whole.all()):
            share = product(coverage(code, p, size, 1.0 / edge) for p, size, edge in axes) if soft else whole
            _blend(code, index, channels, values, share)


def _blend(code: Code, index: Traced, channels: Traced, values: Traced, share: Traced | None) -> None:
    """Keep this share of a vector, and make up the rest with the values. The share may be a mask, or None for 0."""
    for channel in code.range(0, channels):
        plane = code.plane(channel, index)
        fill = (values + channel * 8).load(F64).to(F32).spread(LANES)
        if share is None:
            plane.store(fill)
        elif share.is_float:
            plane.store(blended(code, plane.load(F32, LANES), fill, share))
        else:
            plane.overwrite(code.where(share, plane.load(F32, LANES), fill))


def _unit_at(address: Traced) -> Traced:
    """Load a unit from a record's tail as 16 bytes, a length that can be shuffled.

    The bytes past the unit are ignored. They are safe to read, since every program goes on after a record.
    """
    return address.load(I8, 16)


@stage
def paint_stored(code: Code, map_kind: MapKind, hole: bool, unit: int) -> None:
    """Paint a border or a hole in the destination itself. The tail holds a unit for each plane."""
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    destination = Units(code)
    planes = code.parameter()
    values = code.tail((planes * unit + 7) // 8)
    step = destination.strides[0]
    for index, outside in _vectors(positions, sizes, hole):
        painted = code.live_lanes(index)
        if not outside:
            painted &= ~_kept(positions, index, sizes, hole)
        for plane in code.range(0, code.where(painted.any(), planes, 0)):
            row = destination.at(plane, code.x, code.y, code.z)
            value = _unit_at(values + plane * unit)
            with code.either(painted.all() & (step == unit)) as (all_lanes, some_lanes):
                with all_lanes:
                    (row + index * unit).store_shuffled(value, [*range(unit)] * LANES)
                with some_lanes:
                    for lane in code.lanes_of(painted):
                        (row + (index + lane) * step).store_shuffled(value, range(unit))


@stage
def paint_runs(code: Code, hole: bool, unit: int) -> None:
    """Like `paint_stored`, where the box lies along the destination's rows and the units are side by side.

    For each of three axes it declares where the box starts and stops.
    """
    (left, right), (top, bottom), (front, back) = (code.parameters(2) for _ in range(3))
    destination = Units(code)
    planes = code.parameter()
    values = code.tail((planes * unit + 7) // 8)
    crossed = (code.y >= top) & (code.y < bottom) & (code.z >= front) & (code.z < back)
    start, stop = (code.where(crossed, clip(code, edge - code.x, 0, code.count), 0) for edge in (left, right))
    if hole:
        code.finish_if(start >= stop)
    for plane in code.range(0, planes):
        row = destination.at(plane, code.x, code.y, code.z)
        value = _unit_at(values + plane * unit)
        for first, last in [(start, stop)] if hole else [(start.like(0), start), (stop, code.count)]:
            with code.either(last - first >= whole_vectors(unit)) as branches:
                for branch, most in zip(branches, (whole_vectors(unit), LANES // 2)):
                    with branch:
                        for index, lanes in code.runs(first, last, most):
                            (row + index * unit).store_shuffled(value, [*range(unit)] * lanes)


@stage
def paint_stencil(code: Code, unit: int) -> None:
    """Copy the source's units, but for those whose byte in the stencil is set. The tail holds the unit to paint."""
    source = Units(code)
    holes = Units(code)
    destination = Units(code)
    value = _unit_at(code.tail((unit + 7) // 8))
    filled = code.stack(whole_vectors(unit) * unit)
    filled.store_shuffled(value, [*range(unit)] * whole_vectors(unit))
    reads, marks, writes = (
        surface.at(code.x.like(0), code.x, code.y, code.z) for surface in (source, holes, destination)
    )
    for index, lanes in code.runs(0, code.count, whole_vectors(unit)):
        hidden = (marks + index).load(I8, lanes).shuffle([lane for lane in range(lanes) for _ in range(unit)]) != 0
        kept = (reads + index * unit).load(I8, lanes * unit)
        (writes + index * unit).store(code.where(hidden, filled.load(I8, lanes * unit), kept))
