"""The stage that interpolates bytes at any positions, in the fixed point of `pairs`."""

from .....jit.llvm.target import AVX512, LANES
from .....jit.llvm.values import F64, I32, I64, POINTER, Traced
from .....steps import clip
from ...memory.surface import Layout
from ...stage import PLANE, SPAN, Code, stage
from ..border_coverage import CoverageRow
from ..positions import MapKind, Positions
from ..warp import clear_around, listed_offsets, planes_of, sampled_vectors
from .pairs import ONE, Pairs, dot, fixed, halves, rearranged, shares

_MULTIPLY_HIGH = "llvm.x86.avx512.pmulhu.w.512" if AVX512 else "llvm.x86.avx2.pmulhu.w"

STEEPEST = 60
"""A map that moves fewer source pixels for each output pixel has its steps along a span tabulated, in 32 bits."""
STEPS_BYTES = SPAN * 8


@stage
def tabulate_steps(code: Code) -> None:
    """Tabulate, for each vector of a span and each axis, how far its pixels lie from the span's first."""
    steps = code.parameters(2, F64)
    table = code.parameter(POINTER)
    for index in code.range(0, SPAN, LANES):
        for axis, step in enumerate(steps):
            distances = code.floor((code.iota(F64) + index.to(F64)) * (step * ONE) + 0.5)
            (table + index * 8 + axis * LANES * 4).store(distances.to(I32))


def _stepped(code: Code, steps: Traced, index: Traced, start: Traced, size: Traced) -> Traced:
    """Like `fixed`, in fewer instructions. Far outside the source it wraps round, so it needs a constant border."""
    origin = clip(code, code.floor(start * ONE + (0.5 - ONE / 2)), -(2.0**62), 2.0**62).to(I64).to(I32)
    return clip(code, (steps + index * 8).load(I32, LANES) + origin, 0, (size.to(I32) - 1 << 16) - 1)


@stage
def warp_bytes(
    code: Code, map_kind: MapKind, layout: Layout, border: str, has_coverage: bool, stepped: bool, arrangement: str
) -> None:
    """Like `warp.warp_pairs`, for bytes. If `stepped`, positions come from the table of `tabulate_steps`."""
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    row = CoverageRow(code) if has_coverage else None
    pairs = Pairs(code, layout, arrangement)
    source = pairs.source
    target = pairs.target
    steps = code.parameter(POINTER)
    tables = pairs.lines()
    offsets = code.stack(PLANE)
    weights = [code.stack(PLANE) for _ in range(2)]
    strides = (source.strides[0] | source.strides[1] << 16).to(I32).spread(LANES)

    def locate(index: Traced, where: list[Traced]) -> None:
        if stepped:
            axes = enumerate(zip(positions.lines(), sizes))
            x, y = (_stepped(code, steps + axis * LANES * 4, index, line[0], size) for axis, (line, size) in axes)
        else:
            x, y = (fixed(code, position, size, border) for position, size in zip(where, sizes))
        cells = halves(x >> 16).shuffle([half + half % 2 * 2 * LANES for half in range(2 * LANES)], halves(y))
        (offsets + index * 4).store(dot(cells, strides))
        across, down = halves(shares(code, x)), halves(rearranged(code, y, [0, 1, 0, 1]))
        lower = across.call(_MULTIPLY_HIGH, across.raw.type, down)
        for kept, row_weights in zip(weights, (across - lower, lower)):
            (kept + index * 4).store(row_weights)

    start, stop = sampled_vectors(positions, sizes, border, row, locate)
    if arrangement == "tile":
        clear_around(code, source.channels, start, stop)
    ahead = positions.ahead(source.strides) + source.strides[1]
    for first, base in planes_of(source):
        factors, shifts = (target.of_channels(table, first) for table in tables)
        for index in code.range(start, stop, LANES):
            lanes = listed_offsets(offsets + index * 4)
            for lane in lanes[::8]:
                (base + ahead + lane).prefetch()
            rows = (
                pairs.weighed(base + source.strides[1] * lower, lanes, lower, (kept + index * 4).load(I32, LANES))
                for lower, kept in enumerate(weights)
            )
            parts = pairs.placed([upper + lower for upper, lower in zip(*rows)])
            target.store(index, first, [part.fused(*line) for part, *line in zip(parts, factors, shifts)])
