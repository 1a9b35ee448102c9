"""The `array` back end: passes in plain NumPy. It is the reference that the others are tested against."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plan import Colour, Options, Paint, Pass, Place, plan
from ..steps import Encoding, Filter, Form, Statistic, Steps, Value, clip
from ..steps.matrix import is_projective, rows
from ..steps.sampling import KERNELS, coverage, first_tap, fold
from .calls import run_with_calls

Array = NDArray[Any]


class _NumPyMath:
    def __init__(self, position: Sequence[Array] = (), channels: int = 1, seed: int = 0) -> None:
        self.position: Sequence[Value] = [axis[..., None].astype(np.float32) for axis in position]
        self.channel = np.arange(channels, dtype=np.uint32)
        self.seed = np.array([seed], np.uint32)

    where: Any = staticmethod(np.where)
    minimum: Any = np.fmin
    maximum: Any = np.fmax
    floor: Any = np.floor
    sqrt: Any = np.sqrt
    exp: Any = np.exp
    log: Any = np.log
    sin: Any = np.sin

    def to_bits(self, a: Value) -> Value:
        return a.astype(np.int64).astype(np.uint32)

    def to_float(self, bits: Value) -> Value:
        return bits.astype(np.float32)


_XP = _NumPyMath()


def run(steps: Steps, form: Form, options: Options, source: Array, destination: Array) -> None:
    run_with_calls(run_passes, plan(steps, form, options), source, destination)


def run_passes(passes: Sequence[Pass], source: Array, destination: Array) -> None:
    measured: dict[Statistic, Array] = {}
    # Formulas compute both sides of a `where`, and pixels that a fill then covers.
    with np.errstate(all="ignore"):
        for one in passes:
            result = _run_pass(one, source, measured)
            if one.stores:
                source = result
    destination[...] = source


def _run_pass(one: Pass, source: Array, measured: dict[Statistic, Array]) -> Array:
    corner = one.corner or (0,) * len(one.source.canvas)
    source = source[tuple(slice(start, start + size) for start, size in zip(corner, one.source.canvas))[::-1]]
    selects = one.selects
    if not selects:
        source = _decode(source, one.source.encoding)
    if one.filter:
        source = _filter(source, one.filter)

    grid = np.meshgrid(*(np.arange(size) + 0.5 for size in reversed(one.result.canvas)), indexing="ij")
    bases = [list(reversed(grid))]
    for bend in one.bends:
        bases.append([fold(_XP, p, size, bend.border) for p, size in zip(_locate(bend.place, bases), bend.canvas)])

    pixels = _sample(one, source, _locate(one.place, bases))
    for operation in one.operations:
        if isinstance(operation, Paint):
            pixels = _paint(operation, pixels, _locate(operation.place, bases), selects)
        else:
            pixels = _colour(operation, pixels, _locate(operation.place, bases) if operation.place else (), measured)
    for measure in one.measures:
        measured[measure.statistic] = _measure(measure.statistic, pixels)
    return pixels if selects else _encode(pixels, one.result.encoding)


def _decode(stored: Array, encoding: Encoding) -> Array:
    return (stored.astype(np.float32) - encoding.low) / np.float32(encoding.span)


def _encode(seen: Array, encoding: Encoding) -> Array:
    stored = seen * np.float32(encoding.span) + encoding.low
    if encoding.integer:
        limits = np.iinfo(encoding.dtype)
        stored = clip(_XP, np.floor(stored + 0.5), limits.min, limits.max)
    return stored.astype(encoding.dtype)


def _locate(place: Place, bases: list[list[Array]]) -> list[Array]:
    base, matrix = place
    *position, w = (np.asarray(sum(m * p for m, p in zip(row, bases[base])) + row[-1]) for row in rows(matrix))
    return [np.where(w > 0, p / w, -np.inf) for p in position] if is_projective(matrix) else position


def _sample(one: Pass, source: Array, position: Sequence[Array]) -> Array:
    def index(centre: Array, size: int) -> Array:
        return fold(_XP, centre, size, one.border).astype(np.intp)

    if one.kernel in (None, "nearest"):
        return source[tuple(map(index, position, one.source.canvas))[::-1]]
    kernel = KERNELS[one.kernel or ""]
    axes = []
    for p, size, width in zip(position, one.source.canvas, one.widths):
        first = first_tap(_XP, p, kernel.reach(width))
        centres = [first + tap for tap in range(kernel.taps(width))]
        weights = [kernel.weight(_XP, abs(centre - p), width) for centre in centres]
        total = sum(weights)
        axes.append([(index(centre, size), weight / total) for centre, weight in zip(centres, weights)])
    pixels = np.zeros((*position[0].shape, source.shape[-1]), np.float32)
    for taps in itertools.product(*reversed(axes)):
        indices, shares = zip(*taps)
        pixels += source[indices] * np.prod(shares, axis=0)[..., None]
    return pixels


def _filter(pixels: Array, step: Filter) -> Array:
    for axis, weights in enumerate(reversed(step.weights)):
        size = pixels.shape[axis]
        first = np.arange(size) + 0.5 - len(weights) // 2
        total = np.zeros_like(pixels)
        for tap, weight in enumerate(weights):
            total += pixels.take(fold(_XP, first + tap, size, step.border).astype(np.intp), axis) * weight
        pixels = total
    return pixels


def _paint(paint: Paint, pixels: Array, position: Sequence[Array], selects: bool) -> Array:
    values = np.array(paint.values, paint.encoding.dtype)
    if not selects:
        values = _decode(values, paint.encoding)
    if paint.edges is None:
        inside = np.logical_and.reduce([(p >= 0) & (p < size) for p, size in zip(position, paint.size)])
        return np.where((inside == paint.hole)[..., None], values, pixels)
    shares = [coverage(_XP, p, size, 1 / edge) for p, size, edge in zip(position, paint.size, paint.edges)]
    kept = np.prod(shares, axis=0, dtype=np.float32)[..., None]
    return np.where(kept > 0, pixels * kept + values * (1 - kept), values)


def _channels(pixels: Array) -> list[Array]:
    return np.split(pixels, pixels.shape[-1], axis=-1)


def _colour(colour: Colour, pixels: Array, position: Sequence[Array], measured: dict[Statistic, Array]) -> Array:
    step = colour.step
    xp = _NumPyMath(position, colour.channels, step.seed)
    parameters = [measured[p] if isinstance(p, Statistic) else np.array(p, np.float32) for p in step.parameters]
    if step.formula.mixes:
        result = step.formula.function(xp, _channels(pixels), *(list(p) if p.ndim else p for p in parameters))
        result = np.concatenate(
            result if isinstance(result, list) else [result] * (step.channels or colour.channels), -1
        )
    else:
        result = np.broadcast_to(step.formula.function(xp, pixels, *parameters), pixels.shape)
    return (clip(xp, result) if colour.clamp else result).astype(np.float32)


def _measure(measure: Statistic, pixels: Array) -> Array:
    values = measure.of.function(_XP, _channels(pixels)) if measure.of else pixels
    reduce: Any = {"mean": np.mean, "std": np.std, "min": np.nanmin, "max": np.nanmax}[measure.kind]
    flat = values.reshape(-1, values.shape[-1]).astype(np.float64)
    return np.array(reduce(flat, axis=0 if measure.per_channel else None), np.float32)
