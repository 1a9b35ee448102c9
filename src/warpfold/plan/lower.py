"""One pass from the steps that fuse: their maps composed, and each border kept where it was written."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..steps import (
    Canvas,
    Encoding,
    Erase,
    Fill,
    Filter,
    Form,
    Layer,
    Map,
    Matrix,
    Pixel,
    Step,
    Steps,
    form_after,
    line,
    named,
)
from ..steps.form import MAX_SIDE
from ..steps.matrix import (
    IDENTITY,
    apply,
    jacobian,
    length,
    multiply,
    scales_and_shifts,
    takes_whole_slices,
    translation,
)
from ..steps.sampling import KERNELS, SELECTING, alternate, widens
from .nan import keeping_nan
from .passes import Bend, Colour, Paint, Pass

MOST_REPEATS = 1000

# Nearest sampling often lands exactly between two pixels. A nudge, made on each map's own canvas, breaks the tie
# the same way whatever flips are composed with it, and whatever the rounding.
_NUDGE = {dims: translation((1e-7,) * dims) for dims in (2, 3)}
_NUDGE_IN_PLANE = translation((1e-7, 1e-7, 0.0))
_ALTERNATING_NUDGE = 2.0**-9
"""Warps compute in float32, where this still counts 8,192 pixels from the origin."""


def lower(steps: Steps, source: Form, kernel: str | None, antialias: bool) -> Pass:
    canvas, channels, encoding = source
    dims = len(canvas)
    identity = IDENTITY[dims]

    # Forwards: the form that each step receives, and the leading crops and flips, which only narrow the source.
    received = []
    leading, lead, window, cropped = True, 0, identity, canvas
    neighbourhood = None
    for step in steps:
        received.append((canvas, channels, encoding))
        if type(step) is Map:
            canvas = step.canvas
            if len(canvas) != dims or any(side < 1 for side in canvas):
                raise ValueError(f"{step.by}: a picture of {dims} axes can't have the canvas {canvas[::-1]}")
            if any(side > MAX_SIDE for side in canvas):
                raise ValueError(f"{step.by}: a side of the canvas {canvas[::-1]} is over {MAX_SIDE}")
            if leading and not step.kernel and not step.border:
                window = step.matrix if window is identity else multiply(window, step.matrix)
                cropped = canvas
            else:
                leading = False
        elif type(step) is Pixel:
            channels, encoding = step.channels or channels, step.encoding or encoding
            leading = leading and not step.formula.positional
        else:
            leading = False
            if isinstance(step, Filter):
                neighbourhood = step
        lead += leading

    # Backwards: where an output pixel lies on each canvas.
    blends = kernel not in SELECTING
    operations: list[Paint | Colour] = []
    bends: list[Bend] = []
    matrix, border = identity, "replicate" if kernel else "constant"
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        size, count, stored_as = received[index]
        if type(step) is Pixel:
            place = (len(bends), matrix) if step.formula.positional else None
            layers = _layers(step, size, Map(matrix, canvas), steps[index:]) if step.layered and step.ready else ()
            clamp = step.formula.clamps and stored_as.bounded
            if not source.encoding.integer:
                step, clamp = keeping_nan(step, clamp), False
            operations.append(Colour(step, count, clamp, place, layers))
        elif type(step) is Map:
            if step.warp:
                bends.append(Bend((len(bends), matrix), size, "", step.warp))
                matrix = identity
            if step.tie_periods and not blends and not _resamples(steps[index + 1 :]):
                bends.append(Bend((len(bends), matrix), size, "", _alternating(step.tie_periods)))
                matrix = identity
            own = multiply(_nudge(step), step.matrix) if step.kernel and not blends else step.matrix
            if step.leans and step.kernel == "nearest":
                own = multiply(own, translation((-0.5,) * dims))
            matrix = own if matrix is identity else multiply(own, matrix)
            if step.border == "constant":
                soft = blends and not step.sharp
                edges = _footprint(_whole_way(matrix, bends), canvas, size, kernel, antialias) if soft else None
                values = stored_fill(step, step.fill, count, stored_as)
                operations.append(Paint((len(bends), matrix), size, False, values, stored_as, edges))
            if step.border and index == lead:
                border = step.border
            elif step.border and step.border != "constant":
                bends.append(Bend((len(bends), matrix), size, step.border))
                matrix = identity
        elif type(step) is Erase and step.fill is not None:
            if len(step.size) != dims:
                raise ValueError(f"{step.by}: a picture of {dims} axes can't have a hole of {step.size[::-1]}")
            inside = multiply(translation([-start for start in step.corner]), matrix)
            values = stored_fill(step, step.fill, count, stored_as)
            operations.append(Paint((len(bends), inside), step.size, True, values, stored_as, None))
    if blends and operations and source.encoding.integer and KERNELS[kernel or ""].overshoots:
        # Step by step, storing as integers would have cut the overshoot off.
        operations.append(Colour(Pixel(line, 1.0, 0.0), source.channels, source.encoding.dtype.kind == "u", None))
    operations.reverse()

    corner = None
    if window is not identity:
        start, end = apply(window, (0,) * dims), apply(window, cropped)
        size = tuple([math.floor(abs(b - a)) for a, b in zip(start, end)])
        # The lesser ends, without a comparison that would tie a tape to one direction.
        corner = tuple([math.floor((a + b - side) / 2) for a, b, side in zip(start, end, size)])
        # Samplers stay inside the source's canvas, so this alone keeps them inside its memory.
        if not all(at >= 0 and 1 <= side <= whole - at for at, side, whole in zip(corner, size, source.canvas)):
            raise ValueError(f"{steps[lead - 1].by}: it looks outside the picture, but has no border")
        source = source._replace(canvas=size)
        matrix = multiply(translation([-start for start in corner]), matrix)
    whole_way = _whole_way(matrix, bends)
    widths = _footprint(whole_way, canvas, source.canvas, kernel, antialias)
    if widens(kernel, antialias) and (bends or border != "constant") and not scales_and_shifts(whole_way):
        _check_repeats(steps, math.prod(widths) * math.prod(canvas) / math.prod(source.canvas))
    result = Form(canvas, channels, encoding)
    return Pass(
        steps, source, corner, result, bends, (len(bends), matrix), border, kernel, widths, neighbourhood, operations
    )


def _nudge(step: Map) -> Matrix:
    """A map that takes whole slices has no tie between them, and a nudge would let the next slice vote."""
    dims = len(step.canvas)
    whole = dims == 3 and not step.warp and not step.leans and takes_whole_slices(step.matrix)
    return _NUDGE_IN_PLANE if whole else _NUDGE[dims]


def _resamples(steps: Steps) -> bool:
    """If so, positions before these steps are no pixels' centres, and make no ties."""
    return any(type(step) is Map and step.kernel for step in steps)


def _alternating(periods: Sequence[int]) -> Pixel:
    frequencies = tuple([0.5 / period if period else 0.0 for period in periods])
    return Pixel(alternate, frequencies, tuple([_ALTERNATING_NUDGE * bool(period) for period in periods]))


def _whole_way(matrix: Matrix, bends: Sequence[Bend]) -> Matrix:
    """From the output, as if the bends left positions alone."""
    for bend in reversed(bends):
        matrix = multiply(matrix, bend.place[1])
    return matrix


def _check_repeats(steps: Steps, repeats: float) -> None:
    if repeats > MOST_REPEATS:
        by = next(step.by for step in steps if type(step) is Map and step.kernel)
        raise ValueError(f"{by}: its border repeats the picture over {MOST_REPEATS:,} times, too often to antialias")


def _layers(step: Pixel, canvas: Canvas, onwards: Map, later: Steps) -> list[Pass]:
    """`onwards` is the later maps in one. The planner lets only those follow that keep rows whole."""
    if any(type(other) is Map and other.border for other in later):
        onwards = Map(onwards.matrix, onwards.canvas, border="constant")
    passes = []
    for layer in step.parameters:
        if type(layer) is Layer:
            own = list(layer.steps)
            if (size := form_after(own, layer.form).canvas) != canvas:
                raise ValueError(f"{step.by}: a layer of {size[::-1]} doesn't fit the image of {canvas[::-1]}")
            kernel = own[0].kernel if own and type(own[0]) is Map else None
            if any(type(other) is Map for other in later):
                own.append(onwards)
            passes.append(lower(named(own, step.by), layer.form, kernel, False))
    return passes


def _footprint(matrix: Matrix, output: Canvas, canvas: Canvas, kernel: str | None, antialias: bool) -> Sequence[float]:
    """How many pixels of `canvas` the kernel takes as one, on each axis."""
    if not widens(kernel, antialias):
        return (1.0,) * len(canvas)
    least = 1e-3 if kernel == "area" else 1.0
    return [min(max(least, length(row)), size) for row, size in zip(jacobian(matrix, output), canvas)]


def stored_fill(step: Step, fill: Fill, channels: int, encoding: Encoding) -> tuple[float, ...]:
    try:
        return _per_channel(fill, channels, encoding)
    except ValueError as error:
        raise ValueError(f"{step.by}: {error}") from None


@lru_cache(maxsize=1024)
def _per_channel(fill: Fill, channels: int, encoding: Encoding) -> tuple[float, ...]:
    values = fill if isinstance(fill, tuple) else (fill,)
    if len(set(values)) == 1:
        values = values[:1] * channels
    if len(values) != channels:
        raise ValueError(f"the fill {fill} has {len(values)} values for {channels} channels")
    dtype = encoding.dtype
    if encoding.integer:
        values = tuple(map(round, values))
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = low <= min(values) and max(values) <= high
    else:
        fits = max(map(abs, values)) <= float(np.finfo(dtype).max)
    if not fits:
        raise ValueError(f"{dtype} can't hold the fill {fill}")
    return values
