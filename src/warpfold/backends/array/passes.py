"""Passes, on whole arrays."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...plan import Colour, Options, Paint, Pass, Place, plan
from ...steps import Encoding, Form, Histogram, Layer, Statistic, Steps, clip
from ...steps.matrix import is_projective, rows
from ...steps.numpy_math import XP, Array, NumPyMath, argument, warp_positions
from ...steps.parameters import LEVELS
from ...steps.sampling import KERNELS, coverage, first_tap, fold
from ..driver import drive, needs_driver
from .filters import filtered

Measured = dict[Statistic | Histogram, Array]


def run(steps: Steps, form: Form, options: Options, source: Array, destination: Array | None) -> None:
    if needs_driver(steps, options):
        drive(run, steps, form, options, source, destination)
        return
    measured: Measured = {}
    # Formulas compute both sides of a `where`, and pixels that a fill then covers.
    with np.errstate(all="ignore"):
        for one in plan(steps, form, options):
            pixels = _pixels(one, source, measured, one.selects)
            for measure in one.measures:
                measured[measure.statistic] = _measure(measure.statistic, pixels)
                if measure.into is not None:
                    measure.into[...] = measured[measure.statistic]
            if one.stores:
                source = pixels if one.selects else _encode(pixels, one.result.encoding)
    if destination is not None:
        destination[...] = source


def _pixels(one: Pass, source: Array, measured: Measured, selects: bool) -> Array:
    """As formulas see them, or as they are stored if the pass `selects`."""
    corner = one.corner or (0,) * len(one.source.canvas)
    source = source[tuple(slice(start, start + size) for start, size in zip(corner, one.source.canvas))[::-1]]
    if not selects:
        source = _decode(source, one.source.encoding)
    if one.filter:
        source = filtered(source, one.filter)

    grid = np.meshgrid(*(np.arange(size) + 0.5 for size in reversed(one.result.canvas)), indexing="ij")
    bases = [list(reversed(grid))]
    for bend in one.bends:
        position = _locate(bend.place, bases)
        if bend.warp:
            bases.append([p.astype(float) for p in warp_positions(bend.warp, [p.astype(np.float32) for p in position])])
        else:
            bases.append([fold(XP, p, size, bend.border) for p, size in zip(position, bend.canvas)])

    pixels = _sample(one, source, _locate(one.place, bases))
    for operation in one.operations:
        if isinstance(operation, Paint):
            pixels = _paint(operation, pixels, _locate(operation.place, bases), selects)
        else:
            pixels = _colour(operation, pixels, _locate(operation.place, bases) if operation.place else (), measured)
    return pixels


def _decode(stored: Array, encoding: Encoding) -> Array:
    return (stored.astype(np.float32) - encoding.low) / np.float32(encoding.span)


def _encode(seen: Array, encoding: Encoding) -> Array:
    stored = seen * np.float32(encoding.span) + encoding.low
    if encoding.integer:
        limits = np.iinfo(encoding.dtype)
        stored = clip(XP, np.floor(stored + 0.5), limits.min, limits.max)
    return stored.astype(encoding.dtype)


def _locate(place: Place, bases: list[list[Array]]) -> list[Array]:
    base, matrix = place
    *position, w = (np.asarray(sum(m * p for m, p in zip(row, bases[base])) + row[-1]) for row in rows(matrix))
    return [np.where(w > 0, p / w, -np.inf) for p in position] if is_projective(matrix) else position


def _sample(one: Pass, source: Array, position: Sequence[Array]) -> Array:
    def index(centre: Array, size: int) -> Array:
        return fold(XP, centre, size, one.border).astype(np.intp)

    if one.kernel in (None, "nearest"):
        return source[tuple(map(index, position, one.source.canvas))[::-1]]
    kernel = KERNELS[one.kernel or ""]
    axes = []
    for p, size, width in zip(position, one.source.canvas, one.widths):
        first = first_tap(XP, p, kernel.reach(width))
        centres = [first + tap for tap in range(kernel.taps(width))]
        weights = [kernel.weight(XP, abs(centre - p), width) for centre in centres]
        total = sum(weights)
        axes.append([(index(centre, size), weight / total) for centre, weight in zip(centres, weights)])
    pixels = np.zeros((*position[0].shape, source.shape[-1]), np.float32)
    for taps in itertools.product(*reversed(axes)):
        indices, shares = zip(*taps)
        pixels += source[indices] * np.prod(shares, axis=0)[..., None]
    return pixels


def _paint(paint: Paint, pixels: Array, position: Sequence[Array], selects: bool) -> Array:
    values = np.array(paint.values, paint.encoding.dtype)
    if not selects:
        values = _decode(values, paint.encoding)
    if paint.edges is None:
        inside = np.logical_and.reduce([(p >= 0) & (p < size) for p, size in zip(position, paint.size)])
        return np.where((inside == paint.hole)[..., None], values, pixels)
    shares = [coverage(XP, p, size, 1 / edge) for p, size, edge in zip(position, paint.size, paint.edges)]
    kept = np.prod(shares, axis=0, dtype=np.float32)[..., None]
    return np.where(kept > 0, pixels * kept + values * (1 - kept), values)


def _channels(pixels: Array) -> list[Array]:
    return np.split(pixels, pixels.shape[-1], axis=-1)


def _colour(colour: Colour, pixels: Array, position: Sequence[Array], measured: Measured) -> Array:
    step, mixes, layers = colour.step, colour.step.formula.mixes, iter(colour.layers)

    def given(parameter: Any) -> Any:
        if type(parameter) is Layer:
            assert isinstance(parameter.source, np.ndarray)
            layer = _pixels(next(layers), parameter.source, measured, selects=False)
            return _channels(layer) if mixes else layer
        if type(parameter) is Statistic:
            return measured[parameter].flat[0] if mixes else measured[parameter]
        return argument(parameter, as_list=mixes)

    xp = NumPyMath([axis[..., None].astype(np.float32) for axis in position], colour.channels, step.seed)
    result = step.formula.function(xp, _channels(pixels) if mixes else pixels, *map(given, step.parameters))
    if mixes and isinstance(result, list):
        result = np.concatenate([np.broadcast_to(value, (*pixels.shape[:-1], 1)) for value in result], -1)
    result = np.broadcast_to(result, (*pixels.shape[:-1], step.channels or colour.channels))
    return (clip(xp, result) if colour.clamp else result).astype(np.float32)


def _measure(measure: Statistic | Histogram, pixels: Array) -> Array:
    values = measure.of.function(XP, _channels(pixels)) if measure.of else pixels
    if isinstance(measure, Histogram):
        return _histogram(values, *measure.tiles)
    reduce: Any = {"mean": np.mean, "std": np.std, "min": np.nanmin, "max": np.nanmax}[measure.kind]
    flat = values.reshape(-1, values.shape[-1]).astype(np.float64)
    return np.array(reduce(flat, axis=0 if measure.per_channel else None), np.float32)


def _histogram(values: Array, columns: int, rows: int) -> Array:
    *_, height, width, channels = values.shape
    y, x, channel = np.ogrid[:height, :width, :channels]
    level = np.floor(values * np.float32(LEVELS - 1) + 0.5)
    bins = ((y * rows // height * columns + x * columns // width) * channels + channel) * LEVELS + level.astype(np.intp)
    counts = np.bincount(bins[(level >= 0) & (level < LEVELS)], minlength=rows * columns * channels * LEVELS)
    return counts.reshape(rows, columns, channels, LEVELS)
