"""Pulling the corners of a grid of cells."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Annotated, NamedTuple

import numpy as np

from ...arguments import dataclass, integer, sequence
from ...steps import Canvas, Map, Math, Matrix, Pixel, Steps, Table, Value, clip, formula
from ...steps.form import MAX_SIDE
from ...steps.matrix import IDENTITY, invert, multiply
from .. import reading
from ..fields import IntegerPair, Interpolation, MaskInterpolation, Probability
from ..frame import Frame
from ..geometry.affine import warp_kernels
from ..geometry.perspective import rectangle_to_quad
from ..interface import DualTransform
from ..rng import Rng
from ..tiles import MOST_TILES_PER_SIDE, cuts
from .displacement import finest_spacing

Point = tuple[int, int]
_MOVE = sequence(integer(-MAX_SIDE, MAX_SIDE), 2)


class Patch(NamedTuple):
    """A polygon of the output, and the matrix from it to a cell of the source. All count in pixel indices."""

    polygon: Sequence[Point]
    matrix: Matrix
    """It gives positions relative to the cell's `corner`."""
    corner: Point


@formula(mixes=True)
def _patched(
    xp: Math, position: Value, owners: Value, size: Value, density: Value, patches: Value, count: Value, cell: Value
) -> Value:
    """Take a position through the matrix of the patch that covers it.

    `owners` is a picture of that patch's number, of this `size` and with `density` entries to a pixel. `patches` has a
    column for each of the `count` patches, with its matrix and its corner. `cell` is the size of the largest cell.
    """
    column, row = (xp.floor(clip(xp, at * density, 0.0, side - 1.0)) for at, side in zip(position, size))
    patch = owners[row * size[0] + column]
    x = position[0] - 0.5
    y = position[1] - 0.5
    a, b, c, d, e, f, g, h, i, *corner = (patches[patch + count * float(entry)] for entry in range(11))
    scale = 1.0 / (g * x + h * y + i)
    inside = (a * x + b * y + c) * scale, (d * x + e * y + f) * scale
    # A pixel on the rim of a thin patch lies just outside it, which in the source can be far outside the cell.
    return [clip(xp, at, -2.0, side + 2.0) + start + 0.5 for at, side, start in zip(inside, cell, corner)]


def _turn(a: Point, b: Point, c: Point) -> int:
    """Return the cross product of the edges ab and bc, which is positive for a clockwise turn."""
    return (b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0])


def _spanned(a: Point, b: Point, c: Point) -> Matrix:
    """Return the affine matrix that takes (0, 0), (1, 0) and (0, 1) to a, b and c."""
    return (b[0] - a[0], c[0] - a[0], a[0], b[1] - a[1], c[1] - a[1], a[1], 0, 0, 1)


def _patches(corner: Point, width: int, height: int, quad: Sequence[Point]) -> Iterator[Patch]:
    """Yield the patches by which `quad` shows a cell of the source. Its corners run clockwise from the top left."""
    turns = [_turn(quad[last - 2], quad[last - 1], quad[last]) for last in range(4)]
    if min(turns) > 0:
        yield Patch(quad, invert(rectangle_to_quad((width, height), quad)), corner)
        return
    # No perspective makes a rectangle concave, so that takes two triangles. One that is flipped lies under others.
    cell = (0, 0), (width, 0), (width, height), (0, height)
    for last in (0, 2) if min(turns[::2]) >= min(turns[1::2]) else (1, 3):
        if turns[last] > 0:
            source, target = ([points[last - back] for back in (2, 1, 0)] for points in (cell, quad))
            yield Patch(target, multiply(_spanned(*source), invert(_spanned(*target))), corner)


def _warp(canvas: Canvas, patches: Sequence[Patch], largest_cell: Canvas) -> Pixel:
    """Return the warp that these patches make. Where they overlap, the later one shows."""
    from PIL import Image, ImageDraw

    density = 1 / finest_spacing(canvas)
    width, height = (max(int(side * density), 1) for side in canvas)
    owners = Image.new("L" if len(patches) <= 256 else "I", (width, height))
    pen = ImageDraw.Draw(owners)
    for number, patch in enumerate(patches):
        pen.polygon([(x * density, y * density) for x, y in patch.polygon], number)
    columns = Table(np.transpose([patch.matrix + patch.corner for patch in patches]))
    return Pixel(_patched, Table(np.asarray(owners)), (width, height), density, columns, len(patches), largest_cell)


@dataclass
class GridElasticDeform(DualTransform):
    """Cut the picture into a grid of cells, and move each inner corner at random.

    Args:
        num_grid_xy: The number of cells, as (columns, rows).
        magnitude: The furthest that a corner moves along each axis, in pixels.
    """

    num_grid_xy: Annotated[IntegerPair, sequence(integer(1, MOST_TILES_PER_SIDE), 2)]
    magnitude: Annotated[int, integer(1, MAX_SIDE)]
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        xs, ys = (cuts(rng, side, count) for side, count in zip(frame.canvas, self.num_grid_xy))
        moves = self._moves(rng, xs, ys)
        if not moves:
            return []
        patches: list[Patch] = []
        for (top, bottom), (left, right) in product(pairwise(ys), pairwise(xs)):
            cell = (left, top), (right, top), (right, bottom), (left, bottom)
            patches += _patches(cell[0], right - left, bottom - top, [moves.get(corner, corner) for corner in cell])
        largest_cell = tuple(math.ceil(edges[-1] / (len(edges) - 1)) for edges in (xs, ys))
        warp = _warp(frame.canvas, patches, largest_cell)
        kernel, mask_kernel = warp_kernels(str(self.interpolation), str(self.mask_interpolation))
        return [Map(IDENTITY[2], frame.canvas, kernel, mask_kernel, "replicate", warp=warp)]

    def _moves(self, rng: Rng, xs: Sequence[int], ys: Sequence[int]) -> dict[Point, Point]:
        """Draw the new position of each inner corner."""
        far = self.magnitude
        corners = [(x, y) for y in ys[1:-1] for x in xs[1:-1]]
        drawn = [(rng.integer(-far, far), rng.integer(-far, far)) for _ in corners]
        moves = rng.named("moves", drawn, read=reading.each(_MOVE, len(corners)))
        return {(x, y): (x + right, y + down) for (x, y), (right, down) in zip(corners, moves)}
