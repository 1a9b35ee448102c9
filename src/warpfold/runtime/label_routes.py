"""Finding the route that boxes or keypoints take, written as phases that can be traced.

The phases decline, and leave to `targets`, borders that repeat the picture, mixes and box filters. They also decline
holes that are not boxes, that come before a warp, or that lie on two different canvases.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..backends.cpu.labels import holes, maps, warps
from ..backends.cpu.parameters import packed
from ..jit import OUTPUT, Lists, Phase
from ..jit.symbols import Untraceable
from ..steps import BoxFilter, Canvas, Erase, Map, Matrix, Mix, Step
from ..steps.matrix import IDENTITY, determinant, invert, is_projective, multiply, scales_and_shifts
from ..steps.scalars import greater, lesser
from ..targets.geometry.clipping import half_planes
from ..targets.geometry.shapes import ELLIPSE, RECTANGLE

_PLANES, _HOLES = 2, 3
"""The indices of the lists in which the records of half-planes and of holes collect."""


class Entering(NamedTuple):
    """The first item, before the steps."""

    canvas: Canvas
    cuts: bool
    """Whether each canvas on the way cuts the labels, and not only the last."""
    are_points: bool


@dataclass(frozen=True)
class Leaving:
    """The last item, after the steps."""


@dataclass(frozen=True)
class Selecting:
    """The first phase, which reverses the list of items and leaves out the steps that don't affect labels."""

    def take(self, item: Entering | Step | Leaving, lists: Lists) -> Phase:
        if type(item) is Entering:
            return Following(*item)
        if type(item) in (Mix, BoxFilter):
            raise Untraceable
        if type(item) in (Map, Leaving) or (type(item) is Erase and item.hides):
            lists.push(OUTPUT, item)
        return self


@dataclass
class Following:
    """The second phase, which writes the route's records. It repeats the arithmetic of `targets.geometry.following`.

    A *leg* is a run of maps that compose into one matrix. A warp starts a new leg.
    """

    canvas: Canvas
    cuts: bool
    are_points: bool
    matrix: Matrix = IDENTITY[2]
    """Takes positions from the start of this leg to the present canvas."""
    planes: int = 0
    """How many half-planes cut this leg."""
    is_upright: int = 1
    """1 while this is the first leg, and all its planes keep the axes. What they leave is then the `window`."""
    window: tuple[float, ...] = (-math.inf, -math.inf, math.inf, math.inf)
    is_ellipse: int = 0
    holes: int = 0
    """How many groups of holes there are."""
    to_holes: Matrix = IDENTITY[2]
    """Takes positions from the present canvas to that of the holes."""
    sign: float = 1.0
    """Negative if the earlier legs mirror the picture."""

    def take(self, item: Map | Erase | Leaving, lists: Lists) -> Phase:
        if isinstance(item, Map):
            self._follow(item, lists)
        elif isinstance(item, Erase):
            self._add_holes(item, lists)
        else:
            self._leave(lists)
        return self

    def _follow(self, step: Map, lists: Lists) -> None:
        if step.scatters:
            return
        if len(step.canvas) != 2 or step.border not in (None, "constant", "replicate"):
            raise Untraceable
        forward = invert(step.matrix)
        self.matrix = multiply(forward, self.matrix)
        self.canvas = step.canvas
        if self.holes:
            self.to_holes = multiply(self.to_holes, step.matrix)
        if step.ellipse and step.kernel and not scales_and_shifts(forward):
            self.is_ellipse = 1
        if step.warp:
            if self.holes or greater(*step.canvas) > warps.LONGEST_SIDE:
                raise Untraceable
            sign = self._end_leg(lists)
            kinds, words = packed(step.warp, 2)
            bend = warps.bend_points if self.are_points else warps.bend_polygon
            warp = warps.warp_tile(step.warp.formula, kinds)(step.warp.seed, *words)
            lists.write(OUTPUT, [bend()(*step.canvas), warp])
            self.matrix = IDENTITY[2]
            self.planes = 0
            self.is_upright = 0
            self.sign = sign
        if self.cuts or step.warp:
            self._cut(lists)

    def _add_holes(self, step: Erase, lists: Lists) -> None:
        if len(step.size) != 2 or (step.region and step.parts is None) or self.to_holes != IDENTITY[2]:
            raise Untraceable
        ends = [start + side for start, side in zip(step.corner, step.size)]
        parts = (1, 0) if step.parts is None else step.numbers[4:]
        lists.write(_HOLES, [(holes.GROUP, (*parts, *step.corner, *ends))])
        self.holes += 1

    def _cut(self, lists: Lists) -> None:
        """Add the half-planes of the present canvas, and narrow the `window` to them."""
        planes = half_planes(self.matrix, (0, 0), self.canvas)
        lists.write(_PLANES, [("ddd", tuple(plane)) for plane in planes])
        self.planes += len(planes)
        if self.are_points or not self.is_upright:
            return
        a, b, _, d, e, *_ = self.matrix
        axes: tuple[int, ...]  # which axis of the source bounds x, and which y, if the matrix keeps the axes
        if is_projective(self.matrix):
            axes = ()
        elif not (b or d):
            axes = 0, 1
        elif not (a or e):
            axes = 1, 0
        else:
            axes = ()
        window = list(self.window)
        self.is_upright = int(bool(axes))
        for axis, pair in zip(axes, (planes[:2], planes[2:])):
            ends = [-plane[2] / plane[axis] for plane in pair]
            window[axis] = greater(window[axis], lesser(*ends))
            window[axis + 2] = lesser(window[axis + 2], greater(*ends))
        self.window = tuple(window)

    def _end_leg(self, lists: Lists) -> float:
        """Write the record that moves labels along this leg. Return the `sign` after it."""
        move = maps.move_points if self.are_points else maps.move_polygon
        lists.write(OUTPUT, [move(is_projective(self.matrix))(*self.matrix, self.planes)])
        lists.move(_PLANES, OUTPUT)
        return self.sign * determinant(self.matrix)

    def _leave(self, lists: Lists) -> None:
        """Finish the route: its last leg, its holes, and the canvas and sign that head it."""
        if not self.cuts or not self.planes:
            self._cut(lists)
        is_box = not (self.are_points or self.is_ellipse + self.holes) and self.is_upright
        if is_box and (aligned := scales_and_shifts(self.matrix)):
            lists.write(OUTPUT, [maps.move_upright()(*self.window, *aligned[0], *aligned[1])])
            lists.clear(_PLANES)
        else:
            self.sign = self._end_leg(lists)
            if not self.are_points:
                vertices = ELLIPSE if self.is_ellipse else RECTANGLE
                lists.write_first(OUTPUT, [maps.outline()(len(vertices), *vertices.ravel().tolist())])
        if self.holes:
            hide = holes.hide_points if self.are_points else holes.subtract_holes
            lists.write(OUTPUT, [hide()(*self.to_holes, *invert(self.to_holes), self.holes)])
            lists.move(_HOLES, OUTPUT)
        lists.write_first(OUTPUT, [("ddd", (*self.canvas, self.sign))])
        lists.write(OUTPUT, [("q", (0,))])
