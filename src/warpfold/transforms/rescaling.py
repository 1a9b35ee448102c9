"""The same geometry for a target of another size, so that it shows the same part of the scene."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Call, Canvas, Erase, Formula, Keep, Layer, Map, Math, Mix, Pixel, Step, Steps, Value
from ..steps.matrix import axis_aligned, is_whole, rows


def has_geometry(steps: Steps) -> bool:
    """Whether the steps move or hide pixels. A Mix cuts its pieces by shares of the canvas, so it suits any size."""
    kinds = set(map(type, steps))
    return not kinds.isdisjoint((Map, Erase)) and Mix not in kinds


def rescaled(steps: Steps, canvas: Canvas, own: Canvas, same_size: bool, kernels: tuple[str, str]) -> list[Step]:
    """The steps that were drawn for `canvas`, for a target whose canvas is `own`.

    The target keeps its scale, or with `same_size` ends on the canvas that the steps end on. `kernels` are for images
    and masks, where a map of whole pixels falls between this target's pixels.
    """
    last = max((place for place, step in enumerate(steps) if type(step) is Map), default=None)
    result: list[Step] = []
    for place, step in enumerate(steps):
        if type(step) is Map:
            axes = len(step.canvas)
            new = step.canvas if same_size and place == last else _canvas_after(step, canvas[:axes], own[:axes])
            result.append(_map(step, canvas[:axes], own[:axes], new, kernels))
            canvas, own = step.canvas + canvas[axes:], new + own[axes:]
        elif type(step) is Erase:
            result.append(_erase(step, canvas, own))
        elif type(step) is Call:
            raise ValueError("with these arguments it can't serve targets of different sizes")
        else:
            result.append(_pixel(step, canvas, own) if type(step) is Pixel else step)
    return result


def _canvas_after(step: Map, canvas: Canvas, own: Canvas) -> Canvas:
    """Each axis keeps its scale, which a quarter turn or a transposition takes to another axis."""
    scales = [ours / theirs for ours, theirs in zip(own, canvas)]
    if not step.kernel:
        columns = list(zip(*rows(step.matrix)))[:-1]
        scales = [sum(abs(entry) * scale for entry, scale in zip(column, scales)) for column in columns]
    return tuple([max(round(side * scale), 1) for side, scale in zip(step.canvas, scales)])


def _map(step: Map, canvas: Canvas, own: Canvas, new: Canvas, kernels: tuple[str, str]) -> Map:
    # Whole numbers are multiplied first, so that a crop by whole pixels of the target stays exactly that.
    befores, afters = list(zip((*own, 1), (*canvas, 1))), list(zip((*new, 1), (*step.canvas, 1)))
    matrix = tuple(
        entry * (ours * their_new) / (theirs * our_new)
        for row, (ours, theirs) in zip(rows(step.matrix), befores)
        for entry, (our_new, their_new) in zip(row, afters)
    )
    kernel, mask_kernel = (step.kernel, step.mask_kernel) if step.kernel else kernels
    border = step.border or (None if is_whole(matrix) else "replicate")
    warp = step.warp and _at_scale(step.warp, step.canvas, new, moves=True)
    style = step.fill, step.fill_mask, step.ellipse, warp, step.legacy_nearest, step.sharp
    return Map(matrix, new, kernel, mask_kernel, border, *style)


def _erase(step: Erase, canvas: Canvas, own: Canvas) -> Erase:
    """The hole takes the pixels whose centres lie in it."""
    starts, ends = (
        [math.ceil(at * ours / theirs - 0.5) for at, ours, theirs in zip(corner, own, canvas)]
        for corner in (step.corner, [start + side for start, side in zip(step.corner, step.size)])
    )
    size = tuple([end - start for start, end in zip(starts, ends)])
    cells = [
        ((np.arange(start, end) + 0.5) * theirs / ours).astype(np.intp) - corner
        for start, end, ours, theirs, corner in zip(starts, ends, own, canvas, step.corner)
    ]
    region = step.region and partial(_region, step.region, cells)
    return Erase(tuple(starts), size, step.fill, step.fill_mask, region, step.hides)


def _region(region: Any, cells: Sequence[NDArray[np.intp]]) -> NDArray[Any]:
    return region()[np.ix_(*reversed(cells))]


def _pixel(step: Pixel, canvas: Canvas, own: Canvas) -> Pixel:
    parameters = [_layer(given, canvas, own) if type(given) is Layer else given for given in step.parameters]
    step = Pixel(step.formula, *parameters, seed=step.seed, channels=step.channels, encoding=step.encoding)
    return _at_scale(step, canvas, own, moves=False) if step.formula.positional else step


def _layer(layer: Layer, canvas: Canvas, own: Canvas) -> Layer:
    if type(layer.source) is Keep:
        return Layer(layer.source, rescaled(layer.steps, canvas, own, False, ("linear", "nearest")), layer.channel)
    axes = len(layer.form.canvas)
    scales = [theirs / ours for theirs, ours in zip(canvas[:axes], own)]
    stretch = Map(axis_aligned(scales, (0.0,) * axes), own[:axes], "nearest", "nearest", "replicate")
    return Layer(layer.source, [*layer.steps, stretch], layer.channel, layer.form.encoding)


def _at_scale(step: Pixel, canvas: Canvas, own: Canvas, moves: bool) -> Pixel:
    x, y, z = [*(theirs / ours for theirs, ours in zip(canvas, own)), 1.0][:3]
    formula = _scaled(step.formula, moves)
    return Pixel(formula, x, y, z, *step.parameters, seed=step.seed, channels=step.channels, encoding=step.encoding)


@lru_cache(maxsize=256)
def _scaled(formula: Formula, moves: bool) -> Formula:
    """The formula, seeing positions times its first three parameters. If it `moves` them, its results are divided."""

    def function(xp: Math, value: Value, x: Value, y: Value, z: Value, *parameters: Value) -> Value:
        position, scales = xp.position, (x, y, z)
        xp.position = [at * scale for at, scale in zip(position, scales)]
        result = formula.function(xp, list(xp.position) if moves else value, *parameters)
        xp.position = position
        return [at / scale for at, scale in zip(result, scales)] if moves else result

    return replace(formula, function=function, slope=None)
