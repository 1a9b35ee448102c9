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
from .floats import Target
from .nearest import SHORT_SIDE, pick, pick_columns, tabulate_columns
from .places import Places, by_slices
from .resizes import Aligned, add_byte_resize, add_resize
from .taps import TAP_BYTES
from .uint8 import pairs as byte_pairs
from .uint8.warp import STEEPEST, STEPS_BYTES, tabulate_steps, warp_bytes
from .warp import pair_bytes, warp, warp_pairs

UNITS = frozenset((1, 2, 3, 4, 6, 8, 12, 16))
"""The sizes of pixel, in bytes, that are moved by code of their own."""

SPARSE = 4
"""Past this shrink, plain linear interpolation skips so many columns that blending whole rows doesn't pay."""

_FLAT = (1, 0, 1)
_SAME_SPAN = (SPAN, 0, 0, 1, 0, 0, 1, 0, 0)


def reaches(one: Pass, source: Surface, destination: Surface) -> bool:
    """Whether the pass's sampler can write to this destination itself."""
    stored, _, arrangement, _ = destination.layout
    if stored != "f" or one.kernel != "linear" or one.filter or not _reads_byte_pairs(one, source):
        return False
    return arrangement == "planar" or (arrangement == "packed" and source.layout.arrangement != "planar")


def only_loads(one: Pass) -> bool:
    return bool(one.filter) or one.kernel in SELECTING


def load(program: Program, one: Pass, places: Places, source: Surface, ramps: int | None) -> None:
    """Fill the tile with what the formulas see, where the pass `only_loads`. It applies the `ramps`, if any."""
    encoding, source = one.source.encoding, source.moved(one.corner)
    aligned = scales_and_shifts(one.place[1])
    if one.filter:
        assert aligned, "the planner lets only whole rows follow a filter"
        source = filter_rows(program, one, one.filter, source, aligned)
        run = _run(one.source.canvas, aligned)
    elif aligned and _moves_rows(one):
        run = _run(one.source.canvas, aligned)
    else:
        dtype, channels = encoding.dtype, one.source.channels
        size = dtype.itemsize
        x, channel = (size * channels, size) if source.place[4] == size else (size, size * SPAN)
        picked = surface(program.reserve(SPAN * size * channels), dtype, x, 0, 0, channel, channels)
        _pick(program, one, places, source, picked, in_place=False)
        source, run = picked, _SAME_SPAN
    program.spans.append(
        transfer.load(source.layout, ramps is not None)(
            *source.fields, *run, *_seen(encoding), 0 if ramps is None else ramps
        )
    )


def _seen(encoding: Encoding) -> tuple[float, float]:
    """The scale and the offset from what is stored to what formulas see."""
    return 1 / encoding.span, -encoding.low / encoding.span


def select(program: Program, one: Pass, places: Places, source: Surface, destination: Surface) -> None:
    """Fill the destination with the source's own bytes."""
    source = source.moved(one.corner)
    aligned = scales_and_shifts(one.place[1])
    unit, planes = units(source, destination)
    if aligned and _moves_rows(one) and unit in UNITS and source.place[1] == destination.place[1] == unit:
        run = _run(one.source.canvas, aligned)
        program.spans.append(copy(unit)(*source.place, *destination.place, planes, *run))
        program.span = MAX_SIDE  # no tile limits it
    else:
        _pick(program, one, places, source, destination, in_place=True)


def units(source: Surface, destination: Surface) -> tuple[int, int]:
    """The size of what can be moved as one, and how many of them make a pixel."""
    item, channels = source.layout.item, source.channels
    return (item * channels, 1) if source.place[4] == destination.place[4] == item else (item, channels)


def _moves_rows(one: Pass) -> bool:
    return one.kernel is None and one.border == "constant" and not one.counts.bends


def _run(canvas: Canvas, aligned: Aligned) -> tuple[int, ...]:
    """The parameters of `transfer.Run`."""
    run: tuple[int, ...] = ()
    for size, step, shift in zip(canvas, *aligned):
        run += size, *origin(step, shift)
    return run if len(canvas) == 3 else run + _FLAT


def _pick(program: Program, one: Pass, places: Places, source: Surface, destination: Surface, in_place: bool) -> None:
    unit, planes = units(source, destination)
    aligned = (
        None if one.counts.bends or one.border not in ("constant", "replicate") else scales_and_shifts(one.place[1])
    )
    votes = one.kernel == "best_class"
    if aligned and not votes and unit in UNITS and source.place[1] == destination.place[1] == unit:
        canvas, length = one.source.canvas, one.result.canvas[0]
        across, *others = zip(*aligned, canvas)
        table = program.reserve((length + LANES) * 4)
        program.before.append(tabulate_columns()(length, *across, table))
        axes = [number for axis in others for number in axis]
        surfaces = *source.place, *destination.place
        program.spans.append(pick_columns(len(canvas), unit)(table, canvas[0], *axes, *surfaces, planes, in_place))
        return
    place, canvas, source = by_slices(one, source)
    (route, kept, matrix), surfaces = places.find(place), (*source.place, *destination.place)
    reach = "far" if not _is_near(canvas, source) else "short" if all(side < SHORT_SIDE for side in canvas) else "near"
    if votes:
        packer, counts = vote(route, one.border, source.layout.item, reach), [one.source.channels]
    else:
        known = unit if unit in UNITS else None
        packer = pick(route, one.border, known, reach, bool(known) and destination.place[1] == unit)
        counts = [planes, unit]
    program.spans.append(packer(kept, *matrix, *canvas, *surfaces, *counts, in_place))
    add_prefetch(program, one, matrix, canvas, source)
    _tile_if_steep(program, matrix)


def _tile_if_steep(program: Program, matrix: Matrix) -> None:
    """A row that cuts across the source's rows touches a cache line for each pixel: finish with those lines first."""
    if len(matrix) == 9 and abs(matrix[3]) > abs(matrix[0]):
        program.span, program.band = 64, 64


def interpolate(
    program: Program, one: Pass, places: Places, source: Surface, fences: tuple[int, ...], target: Target
) -> None:
    """Fill the tile, or a destination that it `reaches`. `fences` is a table of what will be painted over, or empty."""
    (scale, offset), source = _seen(one.source.encoding), source.moved(one.corner)
    name, canvas, aligned = one.kernel or "", one.source.canvas, scales_and_shifts(one.place[1])
    pairs = name == "linear" and _reads_pairs(one, source)
    fixed = pairs and _reads_byte_pairs(one, source)
    if aligned and not one.counts.slanted_bends and (fixed or not pairs or abs(aligned[0][0]) <= SPARSE):
        places.tabulate(program, one)
        if fixed:
            add_byte_resize(program, one, source, places, fences, target, byte_pairs.scaling(target, scale, offset))
        else:
            add_resize(program, one, source, places, scale, offset)
        return
    place, canvas, source = by_slices(one, source) if pairs else (one.place, canvas, source)
    route, kept, matrix = places.find(place)
    common, variant = (
        (kept, *matrix, *canvas, *fences, *source.fields),
        (route, source.layout, one.border, bool(fences)),
    )
    if fixed:
        stepped = route.is_affine and one.border == "constant" and all(abs(m) < STEEPEST for m in matrix[:4:3])
        steps = program.reserve(STEPS_BYTES) if stepped else 0
        program.before += [tabulate_steps()(*matrix[:4:3], steps)] if stepped else []
        packer = warp_bytes(*variant, stepped, target.arrangement)
        record = packer(*common, *target.fields, steps, *byte_pairs.scaling(target, scale, offset))
    elif pairs:
        record = warp_pairs(*variant)(*common, scale, offset)
    else:
        axes: list[float] = []
        for size, width in zip(canvas, one.widths):
            taps = KERNELS[name].taps(width)
            axes += size, width, taps, program.reserve(taps * TAP_BYTES)
        packer = warp(route, source.layout, name, one.border, _reads_words(canvas, source))
        record = packer(kept, *matrix, *source.fields, scale, offset, *axes)
    program.spans.append(record)
    add_prefetch(program, one, matrix, canvas, source)
    _tile_if_steep(program, matrix)


def _is_near(canvas: Canvas, source: Surface) -> bool:
    """Whether the offset of every pixel fits 32 bits."""
    return sum(side * abs(stride) for side, stride in zip(canvas, source.place[1:])) < 1 << 31


def _reads_words(canvas: Canvas, source: Surface) -> bool:
    """The envelope of `warp` with `as_words`."""
    _, item, arrangement, group = source.layout
    return arrangement == "packed" and item * group in (3, 4) and bool(canvas[0] >= 2 and _is_near(canvas, source))


def _reads_pairs(one: Pass, source: Surface) -> bool:
    """The envelope of `warp_pairs`."""
    canvas, (_, x, y, z, _) = one.source.canvas, source.place
    return (
        source.layout.arrangement != "strided"
        and one.border != "wrap"
        and not one.widened
        and all(side >= 2 for side in canvas)
        and y >= pair_bytes(source.layout)[0]
        and canvas[0] * x + canvas[1] * y + canvas[-1] * abs(z) < 1 << 31
    )


def _reads_byte_pairs(one: Pass, source: Surface) -> bool:
    """The envelope of `byte_pairs`, which lies within that."""
    canvas = one.source.canvas
    suits = byte_pairs.AVAILABLE and source.layout.type == "B" and len(canvas) == 2
    return (
        suits and _reads_pairs(one, source) and all(size <= byte_pairs.LARGEST for size in (*canvas, source.place[2]))
    )
