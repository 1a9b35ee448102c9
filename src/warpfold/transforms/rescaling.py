"""Adapting drawn steps to a target of another size, so that it shows the same part of the scene.

Throughout, `canvas` is the size that a step was drawn for, and `target` is the size of the target that it must serve.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ..steps import Call, Canvas, Erase, Formula, Keep, Layer, Map, Math, Mix, Pixel, Step, Steps, Value
from ..steps.matrix import axis_aligned, is_whole, rows, scales_and_shifts, translation


def has_geometry(steps: Steps) -> bool:
    """Return whether the steps move or hide pixels, and so need rescaling.

    Steps with a Mix don't, since it cuts its pieces by shares of the canvas and so suits any size.
    """
    kinds = set(map(type, steps))
    return not kinds.isdisjoint((Map, Erase)) and Mix not in kinds


def on_stride(steps: Steps, canvas: Canvas, stride: int) -> list[Step]:
    """Return the steps, with each crop and pad moved to the nearest multiple of `stride` where its sizes allow that."""
    if any(type(step) is Map and step.kernel for step in steps):
        return list(steps)
    result: list[Step] = []
    for step in steps:
        if type(step) is Map:
            before, canvas = canvas[: len(step.canvas)], step.canvas + canvas[len(step.canvas) :]
            parts = scales_and_shifts(step.matrix)
            if parts and min(parts[0]) == 1 and len(before) == len(step.canvas) and before != step.canvas:
                shifts = [
                    shift if old % stride or new % stride else float(round(shift / stride) * stride)
                    for shift, old, new in zip(parts[1], before, step.canvas)
                ]
                step = step.renumbered((*translation(shifts), *step.canvas))
        result.append(step)
    return result


def rescaled(
    steps: Steps, canvas: Canvas, target: Canvas, same_size: bool, kernels: tuple[str, str], scale: float | None = None
) -> list[Step]:
    """Return the steps that were drawn for `canvas`, adapted to a target whose canvas is `target`.

    The target keeps its scale, or with `same_size` ends on the canvas that the steps end on. A map of whole pixels may
    fall between this target's pixels. It then samples with `kernels`, which are for images and for masks.
    A `scale` that is stated holds for every canvas, whatever `same_size` says.
    """
    last = max((place for place, step in enumerate(steps) if type(step) is Map), default=None)
    result: list[Step] = []
    for place, step in enumerate(steps):
        if type(step) is Map:
            axes = len(step.canvas)
            new = step.canvas if same_size and place == last else _canvas_after(step, canvas[:axes], target[:axes])
            if scale:
                new = scaled_canvas(step.canvas, scale)
            result.append(_map(step, canvas[:axes], target[:axes], new, kernels))
            canvas = step.canvas + canvas[axes:]
            target = new + target[axes:]
        elif type(step) is Erase:
            result.append(_erase(step, canvas, target))
        elif type(step) is Call:
            raise ValueError("with these arguments it can't serve targets of different sizes")
        else:
            result.append(_pixel(step, canvas, target) if type(step) is Pixel else step)
    return result


def scaled_canvas(canvas: Canvas, scale: float) -> Canvas:
    return tuple([max(round(side * scale), 1) for side in canvas])


def _canvas_after(step: Map, canvas: Canvas, target: Canvas) -> Canvas:
    """Return the target's size after a map.

    Each axis keeps its scale, and a quarter turn or a transposition takes that scale to another axis.
    """
    scales = [target_side / drawn_side for target_side, drawn_side in zip(target, canvas)]
    if not step.kernel:
        columns = list(zip(*rows(step.matrix)))[:-1]
        scales = [sum(abs(entry) * scale for entry, scale in zip(column, scales)) for column in columns]
    return tuple([max(round(side * scale), 1) for side, scale in zip(step.canvas, scales)])


def _map(step: Map, canvas: Canvas, target: Canvas, new: Canvas, kernels: tuple[str, str]) -> Map:
    """Return the map that does the same to the target, and takes it to the size `new`."""
    # Whole numbers are multiplied first, so that a crop by whole pixels of the target stays exactly that.
    inputs = list(zip((*target, 1), (*canvas, 1)))
    outputs = list(zip((*new, 1), (*step.canvas, 1)))
    matrix = tuple(
        entry * (old_side * drawn_new) / (drawn_old * new_side)
        for row, (old_side, drawn_old) in zip(rows(step.matrix), inputs)
        for entry, (new_side, drawn_new) in zip(row, outputs)
    )
    kernel, mask_kernel = (step.kernel, step.mask_kernel) if step.kernel else kernels
    border = step.border or (None if is_whole(matrix) else "replicate")
    warp = step.warp and _at_scale(step.warp, step.canvas, new, moves=True)
    style = step.fill, step.fill_mask, step.ellipse, warp, step.legacy_nearest, step.sharp
    return Map(matrix, new, kernel, mask_kernel, border, *style, reorients=step.reorients)


def _erase(step: Erase, canvas: Canvas, target: Canvas) -> Erase:
    """Scale a hole to the target. The new hole has the pixels whose centres lie in the scaled one."""
    starts, ends = (
        [math.ceil(at * target_side / drawn_side - 0.5) for at, target_side, drawn_side in zip(corner, target, canvas)]
        for corner in (step.corner, [start + side for start, side in zip(step.corner, step.size)])
    )
    size = tuple([end - start for start, end in zip(starts, ends)])
    cells = [
        ((np.arange(start, end) + 0.5) * drawn_side / target_side).astype(np.intp) - corner
        for start, end, target_side, drawn_side, corner in zip(starts, ends, target, canvas, step.corner)
    ]
    region = step.region and partial(_region, step.region, cells)
    return Erase(tuple(starts), size, step.fill, step.fill_mask, region, step.hides)


def _region(region: Callable[[], NDArray[np.bool_]], cells: Sequence[NDArray[np.intp]]) -> NDArray[np.bool_]:
    """Resample a hole's boolean picture. `cells` has the indices to read along each axis, x first."""
    return region()[np.ix_(*reversed(cells))]


def _pixel(step: Pixel, canvas: Canvas, target: Canvas) -> Pixel:
    """Adapt a Pixel step, by scaling the layers and the positions that its formula reads."""
    parameters = [_layer(given, canvas, target) if type(given) is Layer else given for given in step.parameters]
    step = Pixel(step.formula, *parameters, seed=step.seed, channels=step.channels, encoding=step.encoding)
    return _at_scale(step, canvas, target, moves=False) if step.formula.positional else step


def _layer(layer: Layer, canvas: Canvas, target: Canvas) -> Layer:
    """Adapt a layer. The steps of a kept image are rescaled, and an array is stretched after its steps."""
    if type(layer.source) is Keep:
        return Layer(layer.source, rescaled(layer.steps, canvas, target, False, ("linear", "nearest")), layer.channel)
    axes = len(layer.form.canvas)
    scales = [drawn / side for drawn, side in zip(canvas[:axes], target)]
    stretch = Map(axis_aligned(scales, (0.0,) * axes), target[:axes], "nearest", "nearest", "replicate")
    return Layer(layer.source, [*layer.steps, stretch], layer.channel, layer.form.encoding)


def _at_scale(step: Pixel, canvas: Canvas, target: Canvas, moves: bool) -> Pixel:
    """Make the step's formula see positions on `canvas` while it runs on `target`. A warp `moves` positions."""
    x, y, z = [*(drawn / side for drawn, side in zip(canvas, target)), 1.0][:3]
    formula = _scaled(step.formula, moves)
    return Pixel(formula, x, y, z, *step.parameters, seed=step.seed, channels=step.channels, encoding=step.encoding)


@lru_cache(maxsize=256)
def _scaled(formula: Formula, moves: bool) -> Formula:
    """Wrap a formula so that it sees positions multiplied by three new parameters, which come first.

    If it `moves` positions, as a warp does, its results are divided by them again.
    """

    def function(xp: Math, value: Value, x: Value, y: Value, z: Value, *parameters: Value) -> Value:
        position = xp.position
        scales = (x, y, z)
        xp.position = [at * scale for at, scale in zip(position, scales)]
        result = formula.function(xp, list(xp.position) if moves else value, *parameters)
        xp.position = position
        return [at / scale for at, scale in zip(result, scales)] if moves else result

    return replace(formula, function=function, slope=None)
