"""Choosing the stages that bring a pass's source into the tile, or straight to its destination."""

from ....jit.llvm.target import LANES
from ....plan import Pass
from ....steps import Canvas, Encoding, Matrix
from ....steps.form import MAX_SIDE
from ....steps.matrix import origin, scales_and_shifts
from ....steps.sampling import KERNELS, SELECTING
from ..filters.choosing import filter_rows
from ..memory import transfer
from ..memory.copies import copy
from ..memory.prefetching import add_prefetch
from ..memory.surface import Surface, surface
from ..program import Program
from ..stage import SPAN
from .best_class import vote
from .floats import FloatOutput
from .nearest import SHORT_SIDE, pick, pick_columns, tabulate_columns
from .places import Places, by_slices
from .resizes import Aligned, add_byte_resize, add_resize
from .taps import TAP_BYTES
from .uint8 import pairs as byte_pairs
from .uint8.warp import STEEPEST, STEPS_BYTES, tabulate_steps, warp_bytes
from .warp import pair_bytes, warp, warp_pairs

UNITS = frozenset((1, 2, 3, 4, 6, 8, 12, 16))
"""The sizes of unit, in bytes, that are moved by code of their own. See `units`."""

SPARSE = 4
"""Past this shrink, plain linear interpolation skips so many columns that blending whole rows doesn't pay."""

_FLAT = (1, 0, 1)
"""A picture's third axis, as `transfer.Run` declares it."""
_SAME_SPAN = (SPAN, 0, 0, 1, 0, 0, 1, 0, 0)
"""The parameters of a `transfer.Run` that reads the same buffer from its start for every span."""


def reaches(pass_: Pass, source: Surface, destination: Surface) -> bool:
    """Whether the pass's sampler can write to this destination itself."""
    stored, _, arrangement, _ = destination.layout
    if stored != "f" or pass_.kernel != "linear" or pass_.filter or not _reads_byte_pairs(pass_, source):
        return False
    return arrangement == "planar" or (arrangement == "packed" and source.layout.arrangement != "planar")


def only_loads(pass_: Pass) -> bool:
    """Whether the pass's sampler interpolates nothing: it reads a filter's rows, or selects pixels."""
    return bool(pass_.filter) or pass_.kernel in SELECTING


def load(program: Program, pass_: Pass, places: Places, source: Surface, ramps: int | None) -> None:
    """Fill the tile with what the formulas see, where the pass `only_loads`. It applies the `ramps`, if any."""
    encoding = pass_.source.encoding
    source = source.moved(pass_.corner)
    aligned = scales_and_shifts(pass_.place[1])
    if pass_.filter:
        assert aligned, "the planner lets only whole rows follow a filter"
        source = filter_rows(program, pass_, pass_.filter, source, aligned)
        run = _run(pass_.source.canvas, aligned)
    elif aligned and _moves_rows(pass_):
        run = _run(pass_.source.canvas, aligned)
    else:
        dtype = encoding.dtype
        channels = pass_.source.channels
        size = dtype.itemsize
        x, channel = (size * channels, size) if source.place[4] == size else (size, size * SPAN)
        picked = surface(program.reserve(SPAN * size * channels), dtype, x, 0, 0, channel, channels)
        _pick(program, pass_, places, source, picked, in_place=False)
        source = picked
        run = _SAME_SPAN
    packer = transfer.load(source.layout, ramps is not None)
    program.spans.append(packer(*source.fields, *run, *_seen(encoding), 0 if ramps is None else ramps))


def _seen(encoding: Encoding) -> tuple[float, float]:
    """Return the scale and the offset from what is stored to what formulas see."""
    return 1 / encoding.span, -encoding.low / encoding.span


def select(program: Program, pass_: Pass, places: Places, source: Surface, destination: Surface) -> None:
    """Fill the destination with the source's own bytes."""
    source = source.moved(pass_.corner)
    aligned = scales_and_shifts(pass_.place[1])
    unit, planes = units(source, destination)
    if aligned and _moves_rows(pass_) and unit in UNITS and source.place[1] == destination.place[1] == unit:
        run = _run(pass_.source.canvas, aligned)
        program.spans.append(copy(unit)(*source.place, *destination.place, planes, *run))
        program.span = MAX_SIDE  # no tile limits it
    else:
        _pick(program, pass_, places, source, destination, in_place=True)


def units(source: Surface, destination: Surface) -> tuple[int, int]:
    """Return the size of a *unit*, the most bytes that can be moved as one, and how many units make a pixel."""
    item = source.layout.item
    channels = source.channels
    return (item * channels, 1) if source.place[4] == destination.place[4] == item else (item, channels)


def _moves_rows(pass_: Pass) -> bool:
    """Whether each output row is a run of one source row, given that the matrix keeps the axes."""
    return pass_.kernel is None and pass_.border == "constant" and not pass_.counts.bends


def _run(canvas: Canvas, aligned: Aligned) -> tuple[int, ...]:
    """The parameters of `transfer.Run`."""
    run: tuple[int, ...] = ()
    for size, step, shift in zip(canvas, *aligned):
        run += size, *origin(step, shift)
    return run if len(canvas) == 3 else run + _FLAT


def _pick(program: Program, pass_: Pass, places: Places, source: Surface, destination: Surface, in_place: bool) -> None:
    """Add the stages that select a source pixel for each position.

    If `in_place`, a span is written at its own x in the destination, and otherwise at the start of the row.
    """
    unit, planes = units(source, destination)
    repeats = pass_.counts.bends or pass_.border not in ("constant", "replicate")
    aligned = None if repeats else scales_and_shifts(pass_.place[1])
    votes = pass_.kernel == "best_class"
    if aligned and not votes and unit in UNITS and source.place[1] == destination.place[1] == unit:
        canvas = pass_.source.canvas
        length = pass_.result.canvas[0]
        across, *others = zip(*aligned, canvas)
        table = program.reserve((length + LANES) * 4)
        program.before.append(tabulate_columns()(length, *across, table))
        axes = [number for axis in others for number in axis]
        surfaces = *source.place, *destination.place
        program.spans.append(pick_columns(len(canvas), unit)(table, canvas[0], *axes, *surfaces, planes, in_place))
        return
    place, canvas, source = by_slices(pass_, source)
    map_kind, kept, matrix = places.find(place)
    surfaces = (*source.place, *destination.place)
    reach = "far"
    if _is_near(canvas, source):
        reach = "short" if all(side < SHORT_SIDE for side in canvas) else "near"
    if votes:
        packer = vote(map_kind, pass_.border, source.layout.item, reach)
        counts = [pass_.source.channels]
    else:
        known = unit if unit in UNITS else None
        packer = pick(map_kind, pass_.border, known, reach, bool(known) and destination.place[1] == unit)
        counts = [planes, unit]
    program.spans.append(packer(kept, *matrix, *canvas, *surfaces, *counts, in_place))
    add_prefetch(program, pass_, matrix, canvas, source)
    _tile_if_steep(program, matrix)


def _tile_if_steep(program: Program, matrix: Matrix) -> None:
    """Run the pass in blocks of 64 x 64 if its rows cut steeply across the source's.

    Such a row touches a cache line for each pixel, and a block finishes with those lines while they are in the cache.
    """
    if len(matrix) == 9 and abs(matrix[3]) > abs(matrix[0]):
        program.span, program.band = 64, 64


def interpolate(
    program: Program, pass_: Pass, places: Places, source: Surface, coverage: tuple[int, ...], target: FloatOutput
) -> None:
    """Add the stages that interpolate into the tile, or into a destination that the pass `reaches`.

    `coverage` is the coverage table of the borders that will be painted afterwards, or is empty.
    """
    scale, offset = _seen(pass_.source.encoding)
    source = source.moved(pass_.corner)
    name = pass_.kernel or ""
    canvas = pass_.source.canvas
    aligned = scales_and_shifts(pass_.place[1])
    pairs = name == "linear" and _reads_pairs(pass_, source)
    fixed = pairs and _reads_byte_pairs(pass_, source)
    if aligned and not pass_.counts.slanted_bends and (fixed or not pairs or abs(aligned[0][0]) <= SPARSE):
        places.tabulate(program, pass_)
        if fixed:
            add_byte_resize(program, pass_, source, places, coverage, target, byte_pairs.scaling(target, scale, offset))
        else:
            add_resize(program, pass_, source, places, scale, offset)
        return
    place, canvas, source = by_slices(pass_, source) if pairs else (pass_.place, canvas, source)
    map_kind, kept, matrix = places.find(place)
    common = (kept, *matrix, *canvas, *coverage, *source.fields)
    variant = (map_kind, source.layout, pass_.border, bool(coverage))
    if fixed:
        stepped = map_kind.is_affine and pass_.border == "constant" and all(abs(m) < STEEPEST for m in matrix[:4:3])
        steps = 0
        if stepped:
            steps = program.reserve(STEPS_BYTES)
            program.before.append(tabulate_steps()(*matrix[:4:3], steps))
        packer = warp_bytes(*variant, stepped, target.arrangement)
        record = packer(*common, *target.fields, steps, *byte_pairs.scaling(target, scale, offset))
    elif pairs:
        record = warp_pairs(*variant)(*common, scale, offset)
    else:
        axes: list[float] = []
        for size, width in zip(canvas, pass_.widths):
            taps = KERNELS[name].taps(width)
            axes += size, width, taps, program.reserve(taps * TAP_BYTES)
        packer = warp(map_kind, source.layout, name, pass_.border, _reads_words(canvas, source))
        record = packer(kept, *matrix, *source.fields, scale, offset, *axes)
    program.spans.append(record)
    add_prefetch(program, pass_, matrix, canvas, source)
    _tile_if_steep(program, matrix)


def _is_near(canvas: Canvas, source: Surface) -> bool:
    """Whether the offset of every pixel fits 32 bits."""
    return sum(side * abs(stride) for side, stride in zip(canvas, source.place[1:])) < 1 << 31


def _reads_words(canvas: Canvas, source: Surface) -> bool:
    """Whether the source suits `warp` with `as_words`."""
    _, item, arrangement, group = source.layout
    fits = source.layout.type != "?" and item * group in (3, 4)
    return arrangement == "packed" and fits and bool(canvas[0] >= 2 and _is_near(canvas, source))


def _reads_pairs(pass_: Pass, source: Surface) -> bool:
    """Whether the pass and the source suit `warp_pairs`."""
    canvas = pass_.source.canvas
    _, x, y, z, _ = source.place
    return (
        source.layout.arrangement != "strided"
        and not pass_.source.encoding.lacks_white
        and pass_.border != "wrap"
        and not pass_.widened
        and all(side >= 2 for side in canvas)
        and y >= pair_bytes(source.layout)[0]
        and canvas[0] * x + canvas[1] * y + canvas[-1] * abs(z) < 1 << 31
    )


def _reads_byte_pairs(pass_: Pass, source: Surface) -> bool:
    """Whether they also suit the fixed point of `uint8.pairs`."""
    canvas = pass_.source.canvas
    suits = byte_pairs.AVAILABLE and source.layout.type == "B" and len(canvas) == 2
    sizes = *canvas, source.place[2]
    return suits and _reads_pairs(pass_, source) and all(size <= byte_pairs.LARGEST for size in sizes)
