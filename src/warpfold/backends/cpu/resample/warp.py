"""Stages that interpolate the source at any positions."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from llvmlite import ir

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, F64, I32, I64, POINTER, Traced, every, join, pack, total
from ....steps.sampling import fold
from ..memory.surface import Layout, Memory
from ..memory.transfer import clear
from ..stage import PLANE, Code, stage
from .border_coverage import CoverageRow
from .positions import MapKind, Positions
from .taps import Axis, tap_indices, tap_weights


@stage
def warp(code: Code, map_kind: MapKind, layout: Layout, kernel: str, border: str, as_words: bool) -> None:
    """Interpolate into the tile in the general case: any kernel, width, border, strides and size.

    With `as_words` it fetches each pixel with one load. That needs packed pixels of three or four bytes, two columns,
    and offsets that fit 32 bits.
    """
    positions = Positions(code, map_kind)
    source = Memory(code, layout)
    scale, offset = code.parameters(2, F32)
    axes = [(Axis(code), code.parameter(POINTER)) for _ in range(map_kind.dims)]
    offset_type = I32 if as_words else I64
    listed = code.stack(LANES * 4)

    def taps(axis: int, weight: Traced, distance: Traced) -> Iterator[tuple[Traced, Traced, Traced]]:
        """Nested loops over this axis's taps and those below, with their weight, distance in bytes and column."""
        along, table = axes[axis]
        for tap in code.range(0, along.count):
            tap_weight = tap_weights(table, tap).load(F32, LANES)
            # A shear stays on the centres of one axis, where only one tap has weight. Floats must spread their NaNs.
            with code.when((tap_weight != 0.0).any() | (layout.type in "efd")):
                indices = tap_indices(table, tap).load(I32, LANES)
                share = weight * tap_weight
                further = distance + indices.to(offset_type) * source.strides[axis].to(offset_type)
                yield from taps(axis - 1, share, further) if axis else [(share, further, indices)]

    def fetched(first: Traced | int, distance: Traced, column: Traced) -> list[Traced]:
        """A vector for each channel of the group that starts at `first`."""
        if not as_words:
            lanes = [distance[lane] for lane in range(LANES)]
            starts = [source.address + source.channel_stride * (first + c) for c in range(layout.group)]
            return [source.to_floats(pack([(start + lane).load(source.kind) for lane in lanes])) for start in starts]
        # The load of a three-byte pixel starts a byte early, unless it is the row's first, and so stays in the row.
        early = code.minimum(column, 1) * (4 - layout.item * layout.group)
        listed.store(distance - early)
        (word,) = fetch_words(source.address, listed_offsets(listed), 4)
        return [_element(source, [word >> early * 8], c * layout.item) for c in range(layout.group)]

    for index in code.vectors():
        where = positions.at(index)
        reached = every(abs(p - a.size * 0.5) < (a.size + a.width) * 0.5 for p, (a, _) in zip(where, axes)).any()
        with code.either(reached | (border != "constant")) as (seen, painted_over):
            with seen:
                for position, (along, table) in zip(where, axes):
                    along.write_taps(table, position, kernel, border)
                for first in source.groups():
                    sums = [code.variable(offset, lanes=LANES) for _ in range(layout.group)]
                    for weight, distance, column in taps(map_kind.dims - 1, scale, code.count.like(0).to(offset_type)):
                        for running, value in zip(sums, fetched(first, distance, column)):
                            running.value = running.value + value * weight
                    for c, running in enumerate(sums):
                        code.plane(first + c, index).store(running.value)
            with painted_over:
                clear(code, source.channels, index, index + 1)


def pair_bytes(layout: Layout) -> tuple[int, int]:
    """Return the size of two neighbouring pixels (of one channel, if planar), and of the load that gets both."""
    size = 2 * layout.item * (1 if layout.arrangement == "planar" else layout.group)
    return size, max(4, 1 << (size - 1).bit_length())


TWO_WORD_ORDER = [first + n for half in (0, 2) for first in range(half, LANES, 4) for n in (0, 1)]
"""With the lanes in this order, words are sorted within each 128 bits, which every instruction set does in one step."""


def sorted_words(parts: Sequence[Traced]) -> list[Traced]:
    """Turn vectors that hold one or two words for each lane into a vector for each word."""
    if len(parts) == 1:
        return [parts[0].view(I32)]
    places = [TWO_WORD_ORDER.index(lane) * 2 for lane in range(LANES)]
    return [parts[0].shuffle([place + word for place in places], parts[1]).view(I32) for word in (0, 1)]


def listed_offsets(listed: Traced, lanes: int = LANES) -> list[Traced]:
    """Load a list of 32-bit offsets as scalars. Loads are what limits a gather, so each load takes two."""
    if lanes == 1:
        return [listed.load(I32).to(I64)]
    twos = [(listed + lane * 4).load(I64) for lane in range(0, lanes, 2)]
    return [half.to(I32).to(I64) for two in twos for half in (two, two >> 32)]


def fetch_short(start: Traced, offsets: Sequence[Traced], size: int) -> list[Traced]:
    """Load 4 or 8 bytes at each offset, side by side in one vector or in two that are in TWO_WORD_ORDER."""
    if size == 4:
        return [pack([(start + offset).load(I32) for offset in offsets])]
    pairs = [(start + offsets[lane]).load(F64) for lane in TWO_WORD_ORDER]
    return [pack(pairs[at : at + LANES // 2]).view(F32, LANES) for at in (0, LANES // 2)]


def fetch_words(start: Traced, offsets: Sequence[Traced], size: int) -> list[Traced]:
    """Load `size` bytes at each offset. Return a vector of their first words, one of their second words, and so on."""
    words = size // 4
    if size <= 8:
        return sorted_words(fetch_short(start, offsets, size))
    loaded = join([(start + offset).load(I32, words) for offset in offsets])
    return [loaded.shuffle(range(word, LANES * words, words)) for word in range(words)]


def _element(source: Memory, words: Sequence[Traced], byte: int) -> Traced:
    """Return, as floats, the element that starts at this byte of what `fetch_words` loaded."""
    word = words[byte // 4]
    bits = source.layout.item * 8
    if bits == 64:
        halves = [lane + half for lane in range(LANES) for half in (0, LANES)]
        return source.to_floats(word.shuffle(halves, words[byte // 4 + 1]).view(source.kind, LANES))
    if source.layout.type in "BH":
        return ((word >> 8 * (byte % 4)) & (1 << bits) - 1).to(F32)
    return source.to_floats((word >> 8 * (byte % 4)).to(ir.IntType(bits)).view(source.kind))


def sampled_vectors(
    positions: Positions,
    sizes: Sequence[Traced],
    border: str,
    row: CoverageRow | None,
    locate: Callable[[Traced, list[Traced]], None],
) -> tuple[Traced, Traced]:
    """Return the start and the stop of the vectors that no border will paint over.

    `locate(index, positions)` is called to find their addresses, in a loop of its own, so that no load waits for
    arithmetic.
    """
    code = positions.code
    start, stop = row.touched() if row else (code.count.like(0), code.count)
    if border != "constant" or positions.map_kind.is_affine:
        if border == "constant" and not row:
            start, stop = positions.within(sizes, 1.0).touched()
        for index, where in positions.vectors(start, stop):
            locate(index, where)
        return start, stop
    first, last = code.variable(code.count), code.variable(0)
    for index, where in positions.vectors(start, stop):
        locate(index, where)
        reached = every(abs(p - size * 0.5) < size * 0.5 + 0.5 for p, size in zip(where, sizes)).any()
        first.value = code.where(reached, code.minimum(first.value, index), first.value)
        last.value = code.where(reached, index + LANES, last.value)
    return first.value, last.value


def clear_around(code: Code, channels: Traced, start: Traced, stop: Traced) -> None:
    """Zero the tile's lanes outside [start, stop)."""
    with code.when((start > 0) | (stop < code.count)):
        clear(code, channels, 0, start)
        clear(code, channels, code.maximum(start, stop), code.count)


def planes_of(source: Memory) -> Iterator[tuple[Traced, Traced]]:
    """Loop over the source's planes: each one's first channel, and the lowest address of its first pixel."""
    _, item, arrangement, group = source.layout
    if arrangement == "planar":
        for first in source.code.range(0, source.channels):
            yield first, source.address + source.channel_stride * first
    else:
        yield source.channels.like(0), source.address + (arrangement == "backwards") * (1 - group) * item


@stage
def warp_pairs(code: Code, map_kind: MapKind, layout: Layout, border: str, has_coverage: bool) -> None:
    """Interpolate linearly into the tile, fetching a *pair* of neighbours in a row with one load.

    That load may be longer than the pair. In the upper row it runs on towards the lower row, and in the lower row it
    starts early. So both stay inside the source if it has two rows and two columns, and rows go forwards in memory.
    Offsets have 32 bits.
    """
    positions = Positions(code, map_kind)
    sizes = positions.sizes()
    row = CoverageRow(code) if has_coverage else None
    source = Memory(code, layout)
    scale, offset = code.parameters(2, F32)
    offsets, fractions = code.stack(PLANE), code.stack(PLANE * map_kind.dims)

    def locate(index: Traced, where: list[Traced]) -> None:
        distances = []
        for axis, (position, size) in enumerate(zip(where, sizes)):
            along = fold(code, position, size, border) - 0.5
            cell = code.minimum(along.to(I32), size.to(I32) - 2)
            (fractions + axis * PLANE + index * 4).store(along - cell.to(F32))
            distances.append(cell * source.strides[axis].to(I32))
        (offsets + index * 4).store(total(distances))

    start, stop = sampled_vectors(positions, sizes, border, row, locate)
    clear_around(code, source.channels, start, stop)
    ahead = positions.ahead(source.strides)
    pair, fetched = pair_bytes(layout)
    planar, backwards = layout.arrangement == "planar", layout.arrangement == "backwards"
    for first, plane in planes_of(source):
        base = plane + positions.slice_in(source.strides)
        for index in code.range(start, stop, LANES):
            lanes = listed_offsets(offsets + index * 4)
            right, *others = [(fractions + axis * PLANE + index * 4).load(F32, LANES) for axis in range(map_kind.dims)]
            for lane, below in itertools.product(lanes[::8], (0, 1)):
                (base + ahead + source.strides[1] * below + lane).prefetch()
            sums = [offset] * (1 if planar else layout.group)
            for corner in itertools.product((0, 1), repeat=map_kind.dims - 1):
                early = (fetched - pair) * corner[0]
                line, share = base + -early, scale
                for far, stride, fraction in zip(corner, source.strides[1:], others):
                    line, share = (line + stride, share * fraction) if far else (line, share - share * fraction)
                words = fetch_words(line, lanes, fetched)
                second = share * right
                for c in range(len(sums)):
                    a, b = (_element(source, words, early + c * layout.item + side) for side in (0, pair // 2))
                    sums[c] = sums[c] + a * (share - second) + b * second
            for c, value in enumerate(sums[::-1] if backwards else sums):
                code.plane(first + c, index).store(value)
