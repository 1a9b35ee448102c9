"""The stages that run formulas."""

import operator
from collections.abc import Callable, Iterator

from ....jit.llvm.target import AVX512, LANES
from ....jit.llvm.values import F32, I32, Traced, join
from ....steps import Formula, Table, Value, clip
from ....steps.parameters import Curves
from ..memory.surface import Layout, Memory
from ..parameters import Kinds, Parameters
from ..resample.positions import MapKind, Positions
from ..stage import WIDE, Code, stage

Mixing = Callable[[list[Traced]], list[Traced]]


@stage
def colour(
    code: Code, formula: Formula, kinds: Kinds, clamp: bool, mixed: int, produced: int, map_kind: MapKind | None
) -> None:
    """Apply a formula to the tile.

    If the formula mixes channels, `mixed` is how many it gets and `produced` how many it gives. Otherwise both are 0.
    """
    positions = Positions(code, map_kind) if map_kind else None
    channels = code.parameter()
    code.seed = code.parameter().to(I32)
    parameters = Parameters(code, kinds, channels)

    # One channel's formula, or a long one, is a chain in which each instruction waits for the last. Several vectors at
    # once fill the gaps. Without AVX-512's registers and permutations, tables are better looked up vector by vector.
    read = {kind for kind, *_ in kinds}
    abreast = Curves in read or (AVX512 if Table in read else not mixed or formula.texture == "noise")

    def vectors() -> Iterator[tuple[Traced, int]]:
        for index, lanes in code.wide_vectors(WIDE if abreast else LANES):
            parts = [positions.at(index + at) for at in range(0, lanes, LANES)] if positions else []
            code.position = [join([part.to(F32) for part in axis]) for axis in zip(*parts)]
            yield index, lanes

    if not mixed:
        for channel in code.range(0, channels):
            code.channel = channel.to(I32)
            values = parameters.of_channel(channel)
            for index, lanes in vectors():
                plane = code.plane(channel, index)
                result = formula.function(code, plane.load(F32, lanes), *parameters.at(values, index, lanes))
                plane.overwrite(_finished(code, result, clamp, lanes))
        return

    values = parameters.of_channel(0)
    for index, lanes in vectors():
        pixel = [code.plane(c, index).load(F32, lanes) for c in range(mixed)]
        result = formula.function(code, pixel, *parameters.at(values, index, lanes))
        if isinstance(result, list) or produced <= 4:
            for c, value in enumerate(_channels(formula, result, produced)):
                code.plane(c, index).overwrite(_finished(code, value, clamp, lanes))
        else:
            for channel in code.range(0, produced):
                code.plane(channel, index).store(_finished(code, result, clamp, lanes))


@stage
def recolour(
    code: Code, formula: Formula, kinds: Kinds, clamp: bool, reads: Layout, writes: Layout, alike: bool
) -> None:
    """Do a whole pass of one mixing formula, with no tile in between. Rows must be at least a vector long.

    `alike` says that the source has planar integers, and the destination the same encoding. A formula that only repeats
    a grey channel then needs no floats.
    """
    source = Memory(code, reads)
    destination = Memory(code, writes)
    scale, offset, span, low = code.parameters(4, F32)
    code.seed = code.parameter().to(I32)
    values = Parameters(code, kinds, reads.group).of_channel(0)
    low = low + destination.rounding  # storing saturates anyway
    clamp = clamp and writes.type not in "BH"

    def computed(x: Traced) -> tuple[list[Traced], list[Value]]:
        pixel = [value * scale + offset for value in source.read(source.at(x, code.y, code.z), 0, LANES)]
        return pixel, _channels(formula, formula.function(code, pixel, *values), writes.group)

    def only_repeats(pixel: list[Traced], result: list[Value]) -> bool:
        return all(channel is pixel[0] for channel in result)

    if alike and reads.group == 1 and writes.arrangement == "packed" and only_repeats(*computed(code.x)):
        for index, lanes in code.runs(code.x, code.x + code.count, 16 // reads.item):
            grey = source.at(index, code.y, code.z).load(source.kind, lanes)
            destination.at(index, code.y, code.z).store_shuffled(grey, sorted([*range(lanes)] * writes.group))
        return

    def mixed(stored: list[Traced]) -> list[Traced]:
        result = formula.function(code, [value * scale + offset for value in stored], *values)
        return [_finished(code, value, clamp) * span + low for value in _channels(formula, result, writes.group)]

    is_matrix = formula.texture == "linear" and reads.type == writes.type == "B"
    result_for = _as_matrix(code, mixed, reads.group) if is_matrix else mixed
    for index in code.vectors():
        x = code.x + code.minimum(index, code.count - LANES)
        stored = result_for(source.read(source.at(x, code.y, code.z), 0, LANES))
        destination.write(destination.at(x, code.y, code.z), 0, stored)


def _as_matrix(code: Code, linear: Mixing, count: int) -> Mixing:
    """Return a linear function of bytes as a matrix: one product for each pair of channels, and no scaling."""
    black, *whites = (
        linear([code.constant(255.0 * (c == lit)).spread(LANES) for c in range(count)]) for lit in range(-1, count)
    )
    rows = [[(white[c] - base) * (1 / 255) for white in whites] for c, base in enumerate(black)]
    return lambda stored: [sum(map(operator.mul, stored, row), base) for row, base in zip(rows, black)]


def _finished(code: Code, value: Value, clamp: bool, lanes: int = LANES) -> Traced:
    """Return a formula's result as a vector, clamped to [0, 1] if asked."""
    return code.constant(clip(code, value) if clamp else value).spread(lanes)


def _channels(formula: Formula, result: Value, count: int) -> list[Value]:
    """Return a mixing formula's result as `count` channels. A single value stands for all of them."""
    if isinstance(result, list) and len(result) != count:
        raise ValueError(f"a formula returns {len(result)} channels, not {count}")
    return result if isinstance(result, list) else [result] * count
