"""Cutting a view into tiles, and the way from each tile back to the picture.

Sizes and positions list x first, as in steps.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..steps import Canvas, Fill, Map, named
from ..steps.matrix import axis_aligned, is_projective, multiply, translation
from ..steps.memory import Pixels
from ..targets.annotations.box_formats import Floats
from ..targets.arrays.tensors import is_tensor
from ..targets.geometry.routes import mapped
from ..transforms.volumes.maps import snapped
from .views import DrawnView

SIGMA = 1 / 8
"""The standard deviation of a tile's Gaussian weights, as a share of its side."""


class TiledAxis:
    """Where the tiles start along one axis of a view, and how they share each position."""

    def __init__(self, side: int, tile: int, overlap: float = 0, stride: int = 1, gaussian: bool = False) -> None:
        """Tiles start at multiples of `stride`. So the last may overhang the view, by less than that."""
        self.side = side
        self.tile = tile
        self._gaussian = gaussian
        stride = stride if stride <= tile else 1
        if side <= tile:
            self.starts = [-((tile - side) // 2 // stride * stride)]
        else:
            last = math.ceil((side - tile) / stride) * stride
            self.starts = [*range(0, last, max(int(tile * (1 - overlap)) // stride, 1) * stride), last]

    def share(self, start: int, positions: Floats) -> Floats:
        """Return the weight of the tile at `start` for each position. Those of all tiles add up to 1."""
        positions = np.clip(positions, 0, self.side - 1e-6)
        total = sum(self._weight(other, positions) for other in self.starts if abs(other - start) < self.tile)
        return self._weight(start, positions) / np.maximum(total, 1e-30)

    def _weight(self, start: int, positions: Floats) -> Floats:
        covered = (positions >= start) & (positions < start + self.tile)
        if not self._gaussian:
            return covered.astype(float)
        return np.where(covered, np.exp(-0.5 * (((positions - start) / self.tile - 0.5) / SIGMA) ** 2), 0.0)


class Cells(NamedTuple):
    """A grid over the picture, from its first corner. Each cell is `stride` pixels wide."""

    counts: Canvas
    stride: tuple[float, ...]

    @staticmethod
    def over(canvas: Canvas, stride: Sequence[float]) -> "Cells":
        return Cells(tuple(math.ceil(side / step - 1e-9) for side, step in zip(canvas, stride)), tuple(stride))


Window = Sequence[range]
"""The indices of a box of cells, along each axis."""


def slices_of(window: Window) -> tuple[slice, ...]:
    """Return the window as an index into an array, which lists x last."""
    return tuple(slice(indices.start, indices.stop) for indices in window[::-1])


class Tile(NamedTuple):
    """One input of the model: the part of a view that begins at `start`. Without tiling it is the whole view."""

    view: DrawnView
    axes: Sequence[TiledAxis]
    start: tuple[int, ...]

    @property
    def size(self) -> Canvas:
        return tuple(axis.tile for axis in self.axes)

    def pixels(self, fill: Fill) -> Pixels:
        """Compute the tile. Whatever of it overhangs the view is filled."""
        overhangs = any(start < 0 or start + axis.tile > axis.side for start, axis in zip(self.start, self.axes))
        crop = Map(translation(self.start), self.size, border="constant" if overhangs else None, fill=fill)
        return self.view.pixels(named([crop], "the tile") if self.size != self.view.canvas else [])

    def inner_edges(self) -> Floats:
        """Return its low edges and then its high ones, in its own pixels. Those where the view ends are infinite."""
        lows = [0 if start > 0 else -np.inf for start in self.start]
        highs = [axis.tile if start + axis.tile < axis.side else np.inf for start, axis in zip(self.start, self.axes)]
        return np.array(lows + highs)

    def points_back(self, points: Floats) -> Floats:
        """Take continuous positions on the tile to the picture. The last axis holds their coordinates."""
        return np.stack(mapped(self.view.backward, list(np.moveaxis(points + self.start, -1, 0))), axis=-1)

    def boxes_back(self, boxes: Floats) -> Floats:
        """Take rows of a low and a high corner to the picture, and fit a box around each."""
        dims = len(self.start)
        columns = list(itertools.product(*[(axis, axis + dims) for axis in range(dims)]))
        corners = self.points_back(boxes[:, columns])
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])

    def window(self, cells: Cells) -> Window:
        """Return a box that holds all the cells which the tile shows. It may be empty."""
        if is_projective(self.view.forward):  # a corner may lie beyond the horizon
            return [range(count) for count in cells.counts]
        box = self.boxes_back(np.array([[0.0] * len(self.start) + list(self.size)]))
        lows, highs = box.reshape(2, -1) / cells.stride
        return [
            range(max(math.floor(low + 1e-9), 0), min(math.ceil(high - 1e-9), count))
            for low, high, count in zip(lows, highs, cells.counts)
        ]

    def output_back(self, output: Pixels, stride: Sequence[float], cells: Cells, window: Window, kernel: str) -> Pixels:
        """Resample an output that has this stride onto a window of the cells. It is laid out as a mask is."""
        # What the model made of the fill must not be blended into the view's edge.
        inside = [
            range(math.floor(max(-start, 0) / step), math.ceil((axis.side - start) / step))
            for start, axis, step in zip(self.start, self.axes, stride)
        ]
        output = output[(..., *slices_of(inside)) if is_tensor(output) else slices_of(inside)]
        corner = [indices.start * step for indices, step in zip(window, cells.stride)]
        to_view = multiply(self.view.forward, axis_aligned(cells.stride, corner))
        shifts = [-start / step - indices.start for start, step, indices in zip(self.start, stride, inside)]
        matrix = multiply(axis_aligned([1 / step for step in stride], shifts), to_view)
        return self.view.resampled(output, Map(snapped(matrix), tuple(map(len, window)), kernel, kernel, "replicate"))

    def shares(self, cells: Cells, window: Window) -> list[Floats]:
        """Return arrays that broadcast to the window, and whose product is the tile's weight in each cell.

        The weights of a view's tiles add up to 1 wherever the view shows the picture, and are 0 elsewhere.
        """
        # The centre of a last cell that overhangs the picture is moved inside.
        centres = [
            np.minimum((np.array(indices) + 0.5) * step, side - min(step, 1) / 2)
            for indices, step, side in zip(window, cells.stride, self.view.source)
        ]
        grid = np.meshgrid(*centres[::-1], indexing="ij", sparse=True)[::-1]
        positions = mapped(self.view.forward, grid)
        shares = [axis.share(start, along) for axis, start, along in zip(self.axes, self.start, positions)]
        return shares if self.view.is_whole else [*shares, self.view.shows(grid).astype(float)]


def tiles_of(view: DrawnView, axes: Sequence[TiledAxis]) -> Iterator[Tile]:
    """Yield the tiles in the order of the picture's memory."""
    for start in itertools.product(*[axis.starts for axis in axes[::-1]]):
        yield Tile(view, axes, start[::-1])
