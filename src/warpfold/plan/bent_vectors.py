"""The formulas that follow a map whose slopes vary: one with a warp, a perspective, or a border that mirrors.

They all take the map's matrix, its inverse, the sizes before and after the map, the rule's units, and then the
parameters of the warp.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..steps import Formula, Math, Value, clip, formula, unit_slope
from .vector_rules import Rule, Slopes, Vector, dot, linear_part

SEARCH_STEPS = 12
SEARCH_CHANNELS = 11
"""A search keeps its state in this many channels before the flow's own: see `_Search`."""

_REACH = 0.25
"""Derivatives are differences between a position and the point this many pixels further on."""
_BOLDEST = 8.0
"""A stride of the search is at most this many times as long as the distance that is still to go."""
_SETTLED = 1e-5
"""Below this squared length, what a stride gains is mostly rounding, and teaches nothing about the warp."""
_MISSED = 0.25
"""A vector is lost if the warp shows its end only at a greater squared distance than this."""

_positional = formula(mixes=True, clamps=False, positional=True, slope=unit_slope, replaces=True)


class Bending(NamedTuple):
    """What the code for a map depends on."""

    dims: int
    warp: Formula | None
    projects: bool
    mirror: str | None
    """The border, if it mirrors."""


class _Here:
    """A map, as a formula sees it from the pixel at `position`. The warp applies first, and then the matrix."""

    def __init__(self, xp: Math, bending: Bending, parameters: Sequence[Value]) -> None:
        self._xp = xp
        self._bending = bending
        self.matrix, self._forward, self._sizes, self.units, *self._warp_parameters = parameters
        self.position = list(xp.position)

    def bend(self, point: Vector) -> list[Value]:
        """Apply the warp. Its formula may make no sense off the canvas, where the shift of the edge goes on."""
        xp = self._xp
        if not (warp := self._bending.warp):
            return list(point)
        canvas = self._sizes[self._bending.dims :]
        xp.position = inside = [clip(xp, along, 0.25, side - 0.25) for along, side in zip(point, canvas)]
        moved = warp.function(xp, list(inside), *self._warp_parameters)
        xp.position = self.position
        return [new + (along - old) for new, along, old in zip(moved, point, inside)]

    def _applied(self, matrix: Vector, point: Vector) -> list[Value]:
        side = len(point) + 1
        *moved, last = [dot(matrix[row * side :], point) + matrix[row * side + side - 1] for row in range(side)]
        return [along / last for along in moved] if self._bending.projects else moved

    def _signs(self, source: Vector) -> list[Value]:
        """Return for each axis -1 if the border shows a mirror image at this position of the input, and otherwise 1."""
        xp = self._xp
        if not self._bending.mirror:
            return [1.0] * len(source)
        shared = float(self._bending.mirror == "reflect_101")  # neighbouring copies share their edge pixel
        signs = []
        for along, size in zip(source, self._sizes):
            pairs = (along - shared / 2) / (xp.maximum(size - shared, 1.0) * 2.0)
            is_outside = (along < 0.0) | (along > size)
            signs.append(xp.where(is_outside & (pairs - xp.floor(pairs) >= 0.5), -1.0, 1.0))
        return signs

    def slopes(self) -> Slopes:
        """Return the derivative of the input's position that this pixel shows."""
        dims, warp, projects, _ = self._bending
        source = self._applied(self.matrix, self.bend(self.position))
        slopes = linear_part(self.matrix, dims)
        if warp or projects:
            columns = []
            for axis in range(dims):
                beside = [along + _REACH if other == axis else along for other, along in enumerate(self.position)]
                moved = self._applied(self.matrix, self.bend(beside))
                columns.append([(end - start) * (1 / _REACH) for start, end in zip(source, moved)])
            slopes = list(zip(*columns))
        return [[entry * sign for entry in row] for row, sign in zip(slopes, self._signs(source))]

    def end_of(self, vector: Vector, bent: Vector) -> list[Value]:
        """Return where a vector of the input ends, before the matrix. `bent` is where it starts there."""
        source = self._applied(self.matrix, bent)
        end = [along + part * sign for along, part, sign in zip(source, vector, self._signs(source))]
        return self._applied(self._forward, end)


def _minus(a: Vector, b: Vector) -> list[Value]:
    return [x - y for x, y in zip(a, b)]


def _unless_still(xp: Math, way: Vector, given: Vector) -> list[Value]:
    """Return the new vector, but keep a given one of 0 or NaN exactly, since those may stand for none."""
    is_moving = abs(given[0]) + abs(given[1]) > 0.0
    return [xp.where(is_moving, new, old) for new, old in zip(way, given)]


@lru_cache(maxsize=256)
def by_slopes(rule: Rule, bending: Bending) -> Formula:
    """Return the formula that applies a rule with each pixel's own slopes."""

    @_positional
    def turned(xp: Math, channels: Value, *parameters: Value) -> Value:
        here = _Here(xp, bending, parameters)
        return rule(xp, channels, here.slopes(), here.units)

    return turned


@lru_cache(maxsize=16)
def projected_flow(bending: Bending) -> Formula:
    """Return the formula for flow under a perspective. Vectors are too long for slopes, so it maps their ends."""

    @_positional
    def projected(xp: Math, channels: Value, *parameters: Value) -> Value:
        here = _Here(xp, bending, parameters)
        way = _minus(here.end_of(channels, here.position), here.position)
        return [*_unless_still(xp, way, channels), *channels[2:]]

    return projected


class _Search(NamedTuple):
    """The state of a search, by Broyden's method, for the position that a warp takes to `goal`."""

    goal: Vector
    way: Vector
    """From the pixel to the best position so far."""
    error: Vector
    """From where the warp takes that position to the goal."""
    guess: Slopes
    """An estimate of the inverse of the warp's derivative."""
    boldness: Value
    """How many times as long as the error the next stride may be. It halves after a stride that does harm."""
    given: Vector
    """The flow's channels before the map."""

    @staticmethod
    def of(channels: Vector) -> "_Search":
        goal, way, error, *guess = [channels[start : start + 2] for start in range(0, SEARCH_CHANNELS - 1, 2)]
        return _Search(goal, way, error, guess, channels[SEARCH_CHANNELS - 1], channels[SEARCH_CHANNELS:])

    def channels(self) -> list[Value]:
        return [*self.goal, *self.way, *self.error, *self.guess[0], *self.guess[1], self.boldness, *self.given]

    def improved(self, xp: Math, reach: Callable[[Vector], Vector]) -> "_Search":
        """Try one stride, learn from it, and keep it if it helps. `reach(way)` applies the warp."""
        goal, way, error, guess, boldness, given = self
        stride = [dot(row, error) for row in guess]
        caution = xp.sqrt(dot(error, error) / xp.maximum(dot(stride, stride), 1e-20)) * boldness
        stride = [part * xp.minimum(caution, 1.0) for part in stride]
        tried = [so_far + more for so_far, more in zip(way, stride)]
        left = _minus(goal, reach(tried))
        gain = _minus(error, left)
        size = dot(gain, gain)
        weight = xp.where(size > _SETTLED, 1.0 / xp.maximum(size, _SETTLED), 0.0)
        surprises = [(more - dot(row, gain)) * weight for row, more in zip(guess, stride)]
        guess = [[old + surprise * part for old, part in zip(row, gain)] for row, surprise in zip(guess, surprises)]
        helps = dot(left, left) <= dot(error, error) + _SETTLED
        way, error = ([xp.where(helps, new, old) for new, old in zip(*both)] for both in ((tried, way), (left, error)))
        boldness = xp.where(helps, xp.minimum(boldness * 2.0, _BOLDEST), boldness * 0.5)
        return _Search(goal, way, error, guess, boldness, given)


@lru_cache(maxsize=256)
def flow_search(bending: Bending) -> tuple[Formula, Formula]:
    """Return the formulas that start the search for where a warp shows each vector's end, and take it one step on.

    Each step is a formula by itself, so that the warp's code is compiled twice, however many steps there are.
    """

    @_positional
    def started(xp: Math, channels: Value, *parameters: Value) -> Value:
        here = _Here(xp, bending, parameters)
        bent = here.bend(here.position)
        goal = here.end_of(channels, bent)
        zero = here.position[0] * 0.0
        identity = [[zero + 1.0, zero], [zero, zero + 1.0]]
        return _Search(goal, [zero, zero], _minus(goal, bent), identity, zero + 2.0, channels).channels()

    @_positional
    def continued(xp: Math, channels: Value, *parameters: Value) -> Value:
        here = _Here(xp, bending, parameters)

        def reach(way: Vector) -> Vector:
            return here.bend([along + so_far for along, so_far in zip(here.position, way)])

        return _Search.of(channels).improved(xp, reach).channels()

    return started, continued


@formula(mixes=True, clamps=False, slope=unit_slope, replaces=True)
def found(xp: Math, channels: Value, fill: Value) -> Value:
    """End a search. A vector whose end was not found becomes the fill, and is no longer valid."""
    _, way, error, _, _, given = _Search.of(channels)
    is_lost = dot(error, error) > _MISSED
    result = [*_unless_still(xp, way, given), *given[2:]]
    return [xp.where(is_lost, unknown, value) for unknown, value in zip(fill, result)]
