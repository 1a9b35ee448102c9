"""The stage that interpolates bytes at any positions, in the fixed point of `byte_pairs`."""

from .byte_pairs import ONE, Pairs, clamped, dot, fixed, halves, rearranged, shares
from .fences import Row
from .machine import AVX512, LANES
from .positions import Positions, Route
from .stage import PLANE, Code, stage
from .surface import Layout
from .traced import I32, Traced
from .warp import clear_around, listed_offsets, planes_of, sampled_vectors

_MULTIPLY_HIGH = "llvm.x86.avx512.pmulhu.w.512" if AVX512 else "llvm.x86.avx2.pmulhu.w"


@stage
def warp_bytes(code: Code, route: Route, layout: Layout, border: str, fenced: bool, arrangement: str) -> None:
    positions = Positions(code, route)
    sizes, row, pairs = positions.sizes(), Row(code) if fenced else None, Pairs(code, layout, arrangement)
    source, target, tables = pairs.source, pairs.target, pairs.lines()
    offsets, weights = code.stack(PLANE), [code.stack(PLANE) for _ in range(2)]
    strides = (source.strides[0] | source.strides[1] << 16).to(I32).spread(LANES)
    scaled = route.is_affine and border in ("constant", "replicate")

    def locate(index: Traced, where: list[Traced]) -> None:
        x, y = (clamped(code, *axis) if scaled else fixed(code, *axis, border) for axis in zip(where, sizes))
        cells = halves(x >> 16).shuffle([half + half % 2 * 2 * LANES for half in range(2 * LANES)], halves(y))
        (offsets + index * 4).store(dot(cells, strides))
        across, down = halves(shares(code, x)), halves(rearranged(code, y, [0, 1, 0, 1]))
        lower = across.call(_MULTIPLY_HIGH, across.raw.type, down)
        for kept, own in zip(weights, (across - lower, lower)):
            (kept + index * 4).store(own)

    located = positions.scaled(ONE, -ONE / 2) if scaled else positions
    start, stop = sampled_vectors(positions, sizes, border, row, locate, located)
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
