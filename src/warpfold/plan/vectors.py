"""The steps of a target whose values a map changes, such as flow. Each map is followed by its rule, as a formula."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..steps import (
    Canvas,
    Encoding,
    Form,
    Formula,
    Map,
    Math,
    Mix,
    Pixel,
    Step,
    Steps,
    Value,
    formula,
    named,
    unit_slope,
    volumetric,
)
from ..steps.matrix import IDENTITY, invert, is_projective, rows
from .bent_vectors import SEARCH_CHANNELS, SEARCH_STEPS, Bending, by_slopes, flow_search, found, projected_flow
from .fills import stored_fill
from .vector_rules import RULES, Rule, dot, linear_part

Units = Callable[[Map], tuple[float, ...]]
"""Gives the `units` of a rule for each map in turn."""

_MIRRORING = "reflect", "reflect_101"


def with_rule(steps: Steps, form: Form, kind: str, units: Units) -> list[Step]:
    """Return the steps of a target of this kind and form, with its rule after each map that changes its values."""
    result: list[Step] = []
    for step in steps:
        if type(step) is Mix:
            pieces = [
                piece._replace(steps=with_rule(piece.steps, _of_piece(piece.pixels, form), kind, units))
                for piece in step.pieces
            ]
            result += named([Mix(step.canvas, pieces, step.fill, step.fill_mask)], step.by)
        else:
            result.append(step)
        if type(step) is Map and not step.scatters:
            following = named(_following(step, form, kind, units(step)), step.by)
            result += volumetric(following) if len(step.canvas) == 3 else following
        if isinstance(step, Map | Mix):
            form = form._replace(canvas=step.canvas + form.canvas[len(step.canvas) :])
    return result


def _of_piece(pixels: np.ndarray | None, form: Form) -> Form:
    """Return the form of a piece that has these pixels of another sample, or else shows this one."""
    return form if pixels is None else form._replace(canvas=(pixels.shape[1], pixels.shape[0]))


def _following(step: Map, before: Form, kind: str, units: tuple[float, ...]) -> list[Pixel]:
    """Return the formulas that follow this map. A shift needs none."""
    dims = len(step.canvas)
    warp = step.warp
    projects = is_projective(step.matrix)
    if kind == "disparity" and (warp or projects or abs(rows(step.matrix)[1][0]) > 1e-9):
        raise ValueError(f"{step.by}: it turns or bends rows, which a disparity can't follow; declare it as flow")
    mirror = step.border if step.border in _MIRRORING else None
    if not (warp or projects or mirror):
        is_shift = linear_part(step.matrix, dims) == linear_part(IDENTITY[dims], dims)
        return [] if is_shift else [Pixel(_constant(RULES[kind], dims), step.matrix, units)]
    bending = Bending(dims, warp.formula if warp else None, projects, mirror)
    sizes: Canvas = (*before.canvas[:dims], *step.canvas)
    parameters = step.matrix, invert(step.matrix), sizes, units, *(warp.parameters if warp else ())
    if kind != "flow" or not (warp or projects):
        return [Pixel(by_slopes(RULES[kind], bending), *parameters, seed=warp.seed if warp else 0)]
    if not warp:
        return [Pixel(projected_flow(bending), *parameters)]
    started, continued = flow_search(bending)
    exact = Encoding.of(np.dtype(np.float32), None)
    return [
        Pixel(started, *parameters, seed=warp.seed, channels=SEARCH_CHANNELS + before.channels, encoding=exact),
        *[Pixel(continued, *parameters, seed=warp.seed)] * SEARCH_STEPS,
        Pixel(found, stored_fill(step, step.fill, *before[1:]), channels=before.channels, encoding=before.encoding),
    ]


@lru_cache(maxsize=32)
def _constant(rule: Rule, dims: int) -> Formula:
    """Return the formula for a map that has the same slopes everywhere."""

    @formula("linear", mixes=True, clamps=False)
    def turned(xp: Math, channels: Value, matrix: Value, units: Value) -> Value:
        return rule(xp, channels, linear_part(matrix, dims), units)

    return turned


@formula(mixes=True, clamps=False, slope=unit_slope)
def unit_length(xp: Math, channels: Value) -> Value:
    """Scale a vector to the length 1. A vector of zeros stays."""
    length = xp.sqrt(xp.maximum(dot(channels, channels), 1e-20))
    return [component / length for component in channels]
