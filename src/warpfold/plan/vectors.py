"""The steps of a target whose values a map changes, such as flow: after each map comes a formula that applies a rule."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from ..steps import Canvas, Formula, Map, Math, Mix, Pixel, Step, Steps, Value, clip, formula, named, unit_slope
from ..steps import volumetric as whole_volume
from ..steps.matrix import IDENTITY, invert, is_projective, rows
from .vector_rules import RULES, Rule, Slopes, Vector, dot, flow, inverse

Units = Callable[[Map], tuple[float, ...]]
"""Gives the `units` of a rule for each map in turn."""
Bending = Callable[[Vector], list[Value]]

_MIRRORING = "reflect", "reflect_101"
_REACH = 0.25
"""Derivatives are differences between the points this many pixels before and after a position."""
_SEARCH_STEPS = 7
_SETTLED = 1e-5
"""Below this squared length, a step of the search is mostly rounding, and teaches nothing about the warp."""
_MISSED = 0.25
"""A vector is lost if the warp shows its end only at a greater squared distance than this."""


def with_rule(steps: Steps, canvas: Canvas, kind: str, units: Units) -> list[Step]:
    """Return the steps of a target of this kind and size, with its rule after each map that changes its values."""
    result: list[Step] = []
    for step in steps:
        if type(step) is Mix:
            pieces = [
                piece._replace(steps=with_rule(piece.steps, _size(piece.pixels, canvas), kind, units))
                for piece in step.pieces
            ]
            result += named([Mix(step.canvas, pieces, step.fill, step.fill_mask)], step.by)
        else:
            result.append(step)
        if type(step) is Map and not step.scatters:
            following = named(_following(step, canvas, kind, units(step)), step.by)
            result += whole_volume(following) if len(step.canvas) == 3 else following
        if isinstance(step, Map | Mix):
            canvas = step.canvas + canvas[len(step.canvas) :]
    return result


def _size(pixels: Value, canvas: Canvas) -> Canvas:
    return canvas if pixels is None else (pixels.shape[1], pixels.shape[0])


def _linear_part(matrix: Sequence[Value], dims: int) -> list[Sequence[Value]]:
    return [matrix[row * (dims + 1) :][:dims] for row in range(dims)]


def _following(step: Map, before: Canvas, kind: str, units: tuple[float, ...]) -> list[Pixel]:
    """Return the formula that follows this map, unless it would change nothing."""
    dims = len(step.canvas)
    projects = is_projective(step.matrix)
    if kind == "disparity" and (step.warp or projects or abs(rows(step.matrix)[1][0]) > 1e-9):
        raise ValueError(f"{step.by}: it turns or bends rows, which a disparity can't follow; declare it as flow")
    mirror = step.border if step.border in _MIRRORING else None
    if not (step.warp or projects or mirror):
        is_shift = _linear_part(step.matrix, dims) == _linear_part(IDENTITY[dims], dims)
        return [] if is_shift else [Pixel(_constant(RULES[kind], dims), step.matrix, units)]
    local = _local(RULES[kind], dims, step.warp and step.warp.formula, projects, mirror)
    sizes = tuple(map(float, (*before[:dims], *step.canvas)))
    bending = step.warp.parameters if step.warp else ()
    return [Pixel(local, step.matrix, invert(step.matrix), sizes, units, *bending, seed=step.warp.seed if step.warp else 0)]


@lru_cache(maxsize=32)
def _constant(rule: Rule, dims: int) -> Formula:
    """Return the formula for a map that has the same slopes everywhere."""

    @formula("linear", mixes=True, clamps=False)
    def turned(xp: Math, channels: Value, matrix: Value, units: Value) -> Value:
        return rule(xp, channels, _linear_part(matrix, dims), units)

    return turned


def _applied(matrix: Vector, point: Vector, projects: bool) -> list[Value]:
    side = len(point) + 1
    *position, last = [dot(matrix[row * side :], point) + matrix[row * side + side - 1] for row in range(side)]
    return [along / last for along in position] if projects else position


def _slopes(bend: Bending, point: Vector) -> Slopes:
    columns = []
    for axis in range(len(point)):
        before, after = (
            bend([along + shift if other == axis else along for other, along in enumerate(point)])
            for shift in (-_REACH, _REACH)
        )
        columns.append([(end - start) * (0.5 / _REACH) for start, end in zip(before, after)])
    return list(zip(*columns))


def _mirror_sign(xp: Math, position: Value, size: Value, border: str) -> Value:
    """Return -1 where the border shows a mirror image along this axis, and otherwise 1."""
    shared = float(border == "reflect_101")  # neighbouring copies share their edge pixel
    pairs = (position - shared / 2) / (xp.maximum(size - shared, 1.0) * 2.0)
    is_outside = (position < 0.0) | (position > size)
    return xp.where(is_outside & (pairs - xp.floor(pairs) >= 0.5), -1.0, 1.0)


def _unbent(xp: Math, bend: Bending, start: Vector, bent: Vector, goal: Vector) -> tuple[list[Value], Value]:
    """Search by Broyden's method for the position that `bend` takes to `goal`. It takes `start` to `bent`.

    Return the way from `start` to the best position that was found, and the squared distance by which that misses.
    """
    guess = inverse(xp, _slopes(bend, start))
    error = [wanted - found for wanted, found in zip(goal, bent)]
    way = best = [along * 0.0 for along in error]
    least = dot(error, error)
    for _ in range(_SEARCH_STEPS):
        stride = [dot(row, error) for row in guess]
        way = [so_far + more for so_far, more in zip(way, stride)]
        reached = bend([along + so_far for along, so_far in zip(start, way)])
        left = [wanted - found for wanted, found in zip(goal, reached)]
        gain = [old - new for old, new in zip(error, left)]
        size = dot(gain, gain)
        weight = xp.where(size > _SETTLED, 1.0 / xp.maximum(size, _SETTLED), 0.0)
        surprises = [(more - dot(row, gain)) * weight for row, more in zip(guess, stride)]
        guess = [[old + surprise * part for old, part in zip(row, gain)] for row, surprise in zip(guess, surprises)]
        error = left
        miss = dot(error, error)
        best = [xp.where(miss < least, new, old) for new, old in zip(way, best)]
        least = xp.minimum(miss, least)
    return best, least


@lru_cache(maxsize=256)
def _local(rule: Rule, dims: int, warp: Formula | None, projects: bool, mirror: str | None) -> Formula:
    """Return the formula for a map whose slopes vary: one with a warp, a perspective, or a border that mirrors.

    A flow's vector is too long for slopes to describe, so its end goes through the inverse of the map itself.
    """

    @formula(mixes=True, clamps=False, positional=True, slope=unit_slope, replaces=True)
    def turned(
        xp: Math, channels: Value, matrix: Value, forward: Value, sizes: Value, units: Value, *bending: Value
    ) -> Value:
        here = list(xp.position)

        def bend(point: Vector) -> list[Value]:
            """Apply the warp. Its formula may make no sense off the canvas, where its edge's shift goes on."""
            if not warp:
                return list(point)
            xp.position = inside = [clip(xp, along, 0.25, side - 0.25) for along, side in zip(point, sizes[dims:])]
            moved = warp.function(xp, list(inside), *bending)
            xp.position = here
            return [new + (along - old) for new, along, old in zip(moved, point, inside)]

        bent = bend(here)
        source = _applied(matrix, bent, projects)
        signs = [_mirror_sign(xp, along, side, mirror) if mirror else 1.0 for along, side in zip(source, sizes)]
        if rule is not flow or not (warp or projects):
            slopes: Slopes = _linear_part(matrix, dims)
            if warp or projects:
                slopes = _slopes(lambda point: _applied(matrix, bend(point), projects), here)
            return rule(xp, channels, [[entry * sign for entry in row] for row, sign in zip(slopes, signs)], units)
        goal = _applied(forward, [along + part * sign for along, part, sign in zip(source, channels, signs)], projects)
        way = [end - start for end, start in zip(goal, here)]
        validity = channels[2:]
        if warp:
            way, miss = _unbent(xp, bend, here, bent, goal)
            validity = [xp.where(miss > _MISSED, 0.0, valid) for valid in validity]
        is_moving = abs(channels[0]) + abs(channels[1]) > 0.0  # 0 and NaN stay exactly as they are
        return [*[xp.where(is_moving, new, old) for new, old in zip(way, channels)], *validity]

    return turned


@formula(mixes=True, clamps=False, slope=unit_slope)
def unit_length(xp: Math, channels: Value) -> Value:
    """Scale a vector to the length 1. A vector of zeros stays."""
    length = xp.sqrt(xp.maximum(dot(channels, channels), 1e-20))
    return [component / length for component in channels]
