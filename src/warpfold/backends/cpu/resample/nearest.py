"""Stages that select the pixel under each position, without looking at its value."""

from collections.abc import Iterator, Sequence

from llvmlite import ir

from ....jit.llvm.target import AVX2, LANES
from ....jit.llvm.values import F32, F64, I8, I16, I32, I64, POINTER, Traced, pack, total
from ....steps import clip
from ....steps.sampling import fold
from ..memory.transfer import Units
from ..stage import SPAN, Code, stage
from .positions import MapKind, Positions
from .separable import WINDOW, permute
from .warp import TWO_WORD_ORDER, listed_offsets, sorted_words

_WORDS = {1: I8, 2: I16, 4: I32}


SHORT_SIDE = 1 << 19
_SHIFT, _SHIFTED_ZERO = 1.5 * 2**20, 0x41380000
"""Adding _SHIFT to a double leaves it 32 binary places. Its upper word is then _SHIFTED_ZERO plus its floor."""


def _offsets(positions: Positions, index: Traced, sizes: list[Traced], source: Units, border: str) -> Traced:
    """Return the offsets in bytes of the source pixels under a vector's positions, as doubles."""
    code = positions.code
    cells = [code.floor(fold(code, p, side, border)) for p, side in zip(positions.at(index), sizes)]
    return total(cell * stride.to(F64) for cell, stride in zip(cells, source.strides))


def is_short(map_kind: MapKind, border: str, reach: str) -> bool:
    """Whether `short_offsets` can find the offsets."""
    return reach == "short" and map_kind.is_affine and border in ("constant", "replicate")


def short_offsets(
    code: Code, axes: Sequence[tuple[Traced, Traced, Traced, Traced]], start: Traced, stop: Traced
) -> Iterator[tuple[Traced, Traced]]:
    """Loop over each vector's index and offsets, in half the instructions of `_offsets`. It needs `is_short`.

    Each of the `axes` is the first pixel's position, the step to the next, the source's size and its stride.
    """
    along = code.variable(code.iota(F64).shuffle(TWO_WORD_ORDER) + start.to(F64))
    origin = total(stride.to(I32) * _SHIFTED_ZERO for *_, stride in axes)
    for index in code.range(start, stop, LANES):
        distances = []
        for first, step, side, stride in axes:
            words = (along.value * step + (first + _SHIFT)).view(F32, 2 * LANES)
            _, cell = sorted_words([words.shuffle(range(at, at + LANES)) for at in (0, LANES)])
            distances.append(clip(code, cell, _SHIFTED_ZERO, side.to(I32) + (_SHIFTED_ZERO - 1)) * stride.to(I32))
        along.value = along.value + LANES
        yield index, total(distances) - origin


def offset_type(reach: str) -> tuple[ir.Type, int]:
    """Return the type of an offset, and its size in bytes."""
    return (I64, 8) if reach == "far" else (I32, 4)


def offsets_at(listed: Traced, reach: str, lanes: int = LANES) -> list[Traced]:
    """Load a list of offsets, each as a scalar."""
    return [(listed + lane * 8).load(I64) for lane in range(lanes)] if reach == "far" else listed_offsets(listed, lanes)


@stage
def pick(code: Code, map_kind: MapKind, border: str, unit: int | None, reach: str, dense: bool) -> None:
    """Copy the source's unit under each position to the destination.

    A `unit` of None takes the unit's size from the parameters. If `dense`, the destination's units lie side by side.
    `reach` is "near" if offsets in the source fit 32 bits, "short" if its sides are below SHORT_SIDE too, and otherwise
    "far".
    """
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    source = Units(code)
    destination = Units(code)
    planes = code.parameter()
    size = code.parameter()
    origin = code.parameter()  # 0 to write the span at the start of the destination's row, 1 to write it in place
    offsets = code.stack(SPAN * 8)
    kind, width = offset_type(reach)
    start, stop = code.count.like(0), code.count
    if map_kind.is_affine and border == "constant":  # the border is painted over the other vectors
        start, stop = positions.within(sizes, 1.0).touched()
        stop = code.minimum(stop, code.count)
    if is_short(map_kind, border, reach):
        axes = [(*line, side, stride) for line, side, stride in zip(positions.lines(), sizes, source.strides)]
        for index, found in short_offsets(code, axes, start, stop):
            (offsets + index * width).store(found)
    else:
        for index in code.range(start, stop, LANES):
            (offsets + index * width).store(_offsets(positions, index, sizes, source, border).to(kind))
    step = unit if dense else destination.strides[0]
    ahead = positions.ahead(source.strides)
    for plane in code.range(0, planes):
        reads = source.at(plane) + positions.slice_in(source.strides)
        writes = destination.at(plane, code.x * origin, code.y, code.z)
        for index, lanes in code.runs(start, stop):
            lane_offsets = offsets_at(offsets + index * width, reach, lanes)
            for offset in lane_offsets[::8]:
                (reads + ahead + offset).prefetch()
            if dense and unit in _WORDS:
                (writes + index * step).store(pack([(reads + offset).load(_WORDS[unit]) for offset in lane_offsets]))
                continue
            for lane, offset in enumerate(lane_offsets):
                code.copy(writes + (index + lane) * step, reads + offset, unit or size)


def _cell(code: Code, index: Traced, scale: Traced, shift: Traced, size: Traced) -> Traced:
    return code.floor(fold(code, (index + 0.5) * scale + shift, size, "replicate"))


@stage
def tabulate_columns(code: Code) -> None:
    """Tabulate the source column of each output column. The table needs room for a vector past its end."""
    length = code.parameter()
    axis = code.parameters(3, F64)
    table = code.parameter(POINTER)
    for index in code.range(0, length, LANES):
        (table + index * 4).store(_cell(code, code.iota(F64) + index.to(F64), *axis).to(I32))


def _permute_two(code: Code, vectors: list[Traced], indices: Traced) -> Traced:
    if WINDOW > LANES:
        return permute(vectors, indices)
    return code.where(indices < LANES, *(permute([vector], indices) for vector in vectors))


@stage
def pick_columns(code: Code, dims: int, unit: int) -> None:
    """`pick` along a source row, where both surfaces have their units side by side and the border doesn't repeat."""
    table = code.parameter(POINTER) + code.x * 4
    width = code.parameter()
    cells = [_cell(code, index.to(F64), *code.parameters(3, F64)).to(I64) for index in (code.y, code.z)[: dims - 1]]
    source = Units(code)
    destination = Units(code)
    planes = code.parameter()
    origin = code.parameter()

    def column(index: Traced) -> Traced:
        return (table + index * 4).load(I32).to(I64)

    for plane in code.range(0, planes):
        reads, writes = source.at(plane, code.x.like(0), *cells), destination.at(plane, code.x * origin, code.y, code.z)
        for index, lanes in code.runs(0, code.count):
            apart = code.count > 0
            if lanes > 1 and unit in _WORDS and AVX2:
                # Columns only rise or only fall, so the ends of a vector tell whether two vectors hold them all.
                first, last = column(index), column(index + (lanes - 1))
                start = code.minimum(code.minimum(first, last), width - 2 * LANES)
                apart = (start < 0) | (code.maximum(first, last) - start >= 2 * LANES)
                with code.when(~apart):
                    words = [(reads + (start + at) * unit).load(_WORDS[unit], LANES) for at in (0, LANES)]
                    within = (table + index * 4).load(I32, lanes) - start.to(I32)
                    chosen = _permute_two(code, [part.to(I32, signed=False).view(F32) for part in words], within)
                    (writes + index * unit).store(chosen.view(I32).to(_WORDS[unit]))
            with code.when(apart):
                for lane in range(lanes):
                    code.copy(writes + (index + lane) * unit, reads + column(index + lane) * unit, unit)
