"""Outputs that have a value for each pixel, or for each cell of a coarser grid."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Literal

import numpy as np

from ..arguments import flag, integer, number, numbers, one_of, optional, parsed
from ..steps import Canvas
from ..steps.matrix import is_projective
from ..steps.memory import Pixels, axis_moved, device_of, empty, type_of
from ..targets.aliases import Given
from ..targets.annotations.sides import Pairs, pairs_of
from ..targets.arrays.tensors import is_tensor
from .outputs import Merger, Output, as_floats, index_pairs, library_of, like, mirrored_order, plain
from .tiles import Cells, Tile, slices_of
from .views import DrawnView

Stride = float | Sequence[float] | None
Index = tuple[slice, ...]

MOST_IDS = 1024
_FIRST_VOTE = 1.001
"""The weight of the first view's votes, which makes it win a tie."""


class _Dense(Output):
    def __init__(self, stride: Stride, upsample: bool) -> None:
        name = type(self).__name__
        self.stride = parsed(f"{name}: stride", optional(numbers(number(0, above=True))), stride)
        self.upsample = parsed(f"{name}: upsample", flag, upsample)

    def strides(self, dims: int) -> tuple[float, ...] | None:
        if not isinstance(self.stride, tuple):
            return None if self.stride is None else (self.stride,) * dims
        if len(self.stride) != dims:
            raise ValueError(f"the stride {self.stride} does not have the picture's {dims} axes")
        return self.stride[::-1]


class Logits(_Dense):
    """An output of floats over the picture: logits, probabilities, heatmaps or a restored image.

    A tensor is (N[, C], [D, ]H, W), and an array (N, [D, ]H, W[, C]). The result is float32, unless they are float64.

    Args:
        stride: How many pixels a cell of the output covers: one number, or one for each axis in the array's order.
            None finds it from the sizes, which works if it divides the sides of every view.
        upsample: Return a value for each pixel of the picture, and not for each cell.
        pairs: A list of the (left, right) channels that trade places in a mirrored view.
        merge: "mean" weights the views equally. "max" and "min" take the extreme over all views and tiles.
    """

    def __init__(
        self,
        stride: Stride = None,
        *,
        upsample: bool = False,
        pairs: Pairs = (),
        merge: Literal["mean", "max", "min"] = "mean",
    ) -> None:
        super().__init__(stride, upsample)
        self.pairs = parsed("Logits: pairs", index_pairs, pairs)
        self.merge = parsed("Logits: merge", one_of("mean", "max", "min"), merge)

    def merger(self, canvas: Canvas) -> Merger:
        return _Blend(self, canvas)

    def values_back(self, values: Pixels, view: DrawnView) -> Pixels:
        """Return a view's values, which have their channels last, as they would be for the picture itself."""
        order = mirrored_order(self.pairs, values.shape[-1])
        return values[..., order] if view.mirrors and self.pairs else values


class Flow(Logits):
    """An output of displacements, shaped as `Logits` are, with the channels (dx, dy) or for volumes (dx, dy, dz).

    Each view's vectors are turned, mirrored and scaled back, and then averaged. They are in pixels at any stride.

    Args:
        stride: How many pixels a cell of the output covers, as for `Logits`.
        upsample: Return a vector for each pixel of the picture, and not for each cell.
    """

    def __init__(self, stride: Stride = None, *, upsample: bool = False) -> None:
        super().__init__(stride, upsample=upsample)

    def __repr__(self) -> str:
        return f"Flow(stride={self.stride!r}, upsample={self.upsample!r})"

    def values_back(self, values: Pixels, view: DrawnView) -> Pixels:
        dims = len(view.source)
        if values.shape[-1] != dims:
            raise ValueError(f"expected {dims} channels, one for each axis, not {values.shape[-1]}")
        if is_projective(view.backward):
            raise ValueError("a view has a perspective, under which no matrix turns its vectors back")
        # Products by element keep float32's precision on a GPU, where a matrix product may not.
        columns = np.reshape(view.backward, (dims + 1, dims + 1))[:dims, :dims].T
        return reduce(operator.add, [values[..., [axis]] * like(columns[axis], values) for axis in range(dims)])


class LabelMap(_Dense):
    """An output of class ids or bools over the picture, shaped as `Logits` are. Views and tiles vote on each pixel.

    The first view wins a tie. Counting takes four bytes for each pixel and id, and at most 1,024 ids.

    Args:
        stride: How many pixels a cell of the output covers, as for `Logits`.
        upsample: Return an id for each pixel of the picture, and not for each cell.
        pairs: A list of the (left, right) ids that trade places in a mirrored view.
    """

    def __init__(self, stride: Stride = None, *, upsample: bool = False, pairs: Pairs = ()) -> None:
        super().__init__(stride, upsample)
        self.pairs = parsed("LabelMap: pairs", pairs_of(integer()), pairs)

    def merger(self, canvas: Canvas) -> Merger:
        return _Vote(self, canvas)


def _channels_last(values: Pixels) -> Pixels:
    return axis_moved(values, 0, -1) if is_tensor(values) else values


class _Stitcher:
    """Maps each tile's output onto the picture's cells, and notes how many views show each cell."""

    _kernel = "linear"
    _cells: Cells

    def __init__(self, output: _Dense, canvas: Canvas) -> None:
        self._canvas = canvas
        self._upsamples = output.upsample
        self._stride = output.strides(len(canvas))
        self._channels: int | None = None
        self._is_flat = False
        self._rounds_down = False
        self._whole_views: set[int] = set()
        self._shown: Pixels = None
        """The summed weights of the views that cut a part of the picture off."""

    def _checked_stride(self, values: Pixels, tile: Tile) -> tuple[float, ...]:
        """Return the stride of an output that has its channels last."""
        counts = tuple(values.shape[-2::-1])
        found = f"the model gave {counts[::-1]} cells for {tile.size[::-1]} pixels"
        layout = "A tensor must have its channels first, and an array last"
        if self._stride is None:
            ratios = {side / count for side, count in zip(tile.size, counts)}
            ratio = ratios.pop()
            if ratios or (ratio % 1 and round(1 / ratio, 9) % 1):
                raise ValueError(f"{found}; state its stride. {layout}")
            self._stride = (ratio,) * len(counts)
        exact = [side / step for side, step in zip(tile.size, self._stride)]
        if any(abs(count - wanted) > 1 - 1e-9 for count, wanted in zip(counts, exact)):
            raise ValueError(f"{found}, which a stride of {self._stride[::-1]} can't make; state its stride. {layout}")
        self._rounds_down |= any(count < wanted - 1e-9 for count, wanted in zip(counts, exact))
        return self._stride

    def _placed(self, values: Pixels, tile: Tile) -> tuple[Index, Pixels, Pixels] | None:
        """Return the cells that a tile shows, its values there and their weights, both with channels last."""
        dims = len(self._canvas)
        if values.ndim not in (dims, dims + 1) or not all(values.shape):
            raise ValueError(f"expected {dims} sides and perhaps channels for each picture, not {tuple(values.shape)}")
        self._is_flat = values.ndim == dims
        if self._is_flat:
            values = values[None] if is_tensor(values) else values[..., None]
        stride = self._checked_stride(_channels_last(values), tile)
        channels = _channels_last(values).shape[-1]
        if self._channels is None:
            self._channels = channels
            self._cells = Cells.over(self._canvas, (1,) * dims if self._upsamples else stride)
        if channels != self._channels:
            raise ValueError(f"the model gave {channels} channels, after {self._channels} before")
        window = tile.window(self._cells)
        if not all(window):
            return None
        index = slices_of(window)
        moved = _channels_last(tile.output_back(values, stride, self._cells, window, self._kernel))
        floats = as_floats(moved[(slice(0, 1),) * moved.ndim])
        weights = reduce(operator.mul, [like(share, floats) for share in tile.shares(self._cells, window)])[..., None]
        if tile.view.is_whole:
            self._whole_views.add(tile.view.index)
        else:
            if self._shown is None:
                self._shown = self._filled(0, 1, floats)
            self._shown[index] += weights
        return index, moved, weights

    def _filled(self, value: float, channels: int, model: Pixels) -> Pixels:
        """Return a new picture of the cells with its channels last. In memory, a tensor has them first."""
        sides = self._cells.counts[::-1]
        shape = (channels, *sides) if is_tensor(model) else (*sides, channels)
        result = empty(shape, type_of(model), device_of(model))
        result[...] = value
        return _channels_last(result)

    def _coverage(self) -> Pixels:
        """Return how many views show each cell, as one number if it is the same everywhere."""
        if not self._whole_views and (self._shown is None or not self._shown.all()):
            raise ValueError("no view shows a part of the picture; add one that cuts nothing off, such as []")
        return len(self._whole_views) if self._shown is None else self._shown + len(self._whole_views)

    def _handed_back(self, result: Pixels) -> Pixels:
        """Lay the cells out as the model did. If it drops a cell that overhangs the picture, so does the result."""
        if self._rounds_down:
            counts = [max(math.floor(side / step + 1e-9), 1) for side, step in zip(self._canvas, self._cells.stride)]
            result = result[slices_of(list(map(range, counts)))]
        if is_tensor(result):
            return (result[..., 0] if self._is_flat else axis_moved(result, -1, 0)).contiguous()
        return np.ascontiguousarray(result[..., 0] if self._is_flat else result)


class _Blend(_Stitcher):
    def __init__(self, output: Logits, canvas: Canvas) -> None:
        super().__init__(output, canvas)
        self._output = output
        self._merged: Pixels = None

    def add(self, value: Given, tile: Tile) -> None:
        value = plain(value)
        if type_of(value).kind != "f":
            raise TypeError(f"expected floats, not {value.dtype}; declare class ids as a LabelMap")
        if not (placed := self._placed(as_floats(value), tile)):
            return
        index, values, weights = placed
        merge = self._output.merge
        values = self._output.values_back(values, tile.view)
        if self._merged is None:
            neutral = {"mean": 0, "max": -math.inf, "min": math.inf}[merge]
            self._merged = self._filled(neutral, values.shape[-1], values)
        so_far = self._merged[index]
        if merge == "mean":
            values *= weights
            so_far += values
        else:
            library = library_of(values)
            extreme = library.maximum if merge == "max" else library.minimum
            so_far[...] = library.where(weights > 0, extreme(so_far, values), so_far)

    def result(self) -> Given:
        coverage = self._coverage()
        if self._output.merge == "mean":
            self._merged /= coverage
        return self._handed_back(self._merged)


class _Vote(_Stitcher):
    _kernel = "nearest"

    def __init__(self, output: LabelMap, canvas: Canvas) -> None:
        super().__init__(output, canvas)
        self._twins = {**dict(output.pairs), **{right: left for left, right in output.pairs}}
        self._votes: dict[int, Pixels] = {}
        self._example: Pixels = None
        """One id as the model gave it, for its type and device."""

    def add(self, value: Given, tile: Tile) -> None:
        value = plain(value)
        if type_of(value).kind not in "biu":
            raise TypeError(f"expected integers or bools, not {value.dtype}; declare floats as Logits")
        if not (placed := self._placed(value, tile)):
            return
        index, ids, weights = placed
        self._example = ids[(slice(0, 1),) * ids.ndim]
        if tile.view.index == 0:
            weights = weights * _FIRST_VOTE
        found = library_of(ids).unique(ids).tolist()
        if len({*found, *self._votes}) > MOST_IDS:
            raise ValueError(f"it holds over {MOST_IDS:,} different ids")
        for given in found:
            meant = self._twins.get(given, given) if tile.view.mirrors else given
            if meant not in self._votes:
                self._votes[meant] = self._filled(0, ids.shape[-1], weights)
            self._votes[meant][index] += (ids == given) * weights

    def result(self) -> Given:
        self._coverage()
        (first, most), *others = sorted(self._votes.items())
        winners = self._filled(first, most.shape[-1], self._example)
        for candidate, votes in others:
            winners[votes > most] = candidate
            library_of(most).maximum(most, votes, out=most)
        return self._handed_back(winners)
