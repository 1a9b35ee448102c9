"""Steps that read a pixel's neighbours.

A neighbourhood has an odd size on each axis, and the pixel at its centre. Its `border` repeats the picture. Weights
apply as a correlation. Arrays list their axes as images do, x last.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .form import Canvas
from .formula import Math, Value
from .kinds import Map, Step, named
from .matrix import axis_aligned
from .numpy_math import XP
from .parameters import Computed, address_of
from .sampling import fold


class Filter(Step):
    """A separable neighbourhood: the weights of each axis, x first. Its subclasses are the other neighbourhoods."""

    __slots__ = ("averages", "border", "sizes", "weights")

    sizes: Canvas
    averages: bool
    """Whether no weight is negative and they sum to 1, so that results stay within the image's values."""

    def __init__(self, weights: Sequence[tuple[float, ...]], border: str = "reflect_101") -> None:
        self.weights, self.border, self.sizes = weights, border, tuple(map(len, weights))
        self.numbers = sum(weights, ())
        self.averages = all(map(_averages, weights))
        self.structure = Filter, border, self.sizes, self.averages

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        if numbers:
            rest = iter(numbers)
            self.weights = [tuple(islice(rest, size)) for size in self.sizes]

    def describe(self) -> str:
        return f"{'x'.join(map(str, reversed(self.sizes)))} {self._noun()}"

    def _noun(self) -> str:
        return "filter"

    def for_mask(self) -> Step | None:
        """What it does to a mask."""
        return None


def _averages(weights: Sequence[float]) -> bool:
    return min(weights) >= 0 and abs(sum(weights) - 1) < 1e-6


class Box(Filter):
    """The mean of a box. Its weights are all alike, so a back end may keep running sums."""

    __slots__ = ()

    def __init__(self, sizes: Canvas, border: str = "reflect_101") -> None:
        self.weights = [(1 / size,) * size for size in sizes]
        self.sizes, self.border, self.averages = sizes, border, True
        self.structure, self.numbers = (Box, border, sizes), ()

    def _noun(self) -> str:
        return "box"


class Dense(Filter):
    """Any weights, as float32. Zeros cost nothing. With `clamps`, the result is cut to 0..1.

    `averages` is the caller's promise, since checking it would cost more than many a draw.
    """

    __slots__ = ("address", "clamps", "kernel", "table")

    table: Computed | None

    def __init__(
        self, kernel: ArrayLike, border: str = "reflect_101", *, averages: bool = False, clamps: bool = False
    ) -> None:
        self.kernel, self.table = np.ascontiguousarray(kernel, np.float32), None
        self.address, self.sizes = address_of(self.kernel), self.kernel.shape[::-1]
        self.border, self.averages, self.clamps = border, averages, clamps
        self.structure, self.numbers = (Dense, border, self.sizes, averages, clamps, None), (self.address,)

    @staticmethod
    def computed(table: Computed, sizes: Canvas) -> "Dense":
        """One whose weights are the entries of a table. The planner gives it their address."""
        step = object.__new__(Dense)
        step.table, step.address, step.sizes = table, 0, sizes
        step.border, step.averages, step.clamps = "reflect_101", False, False
        step.structure, step.numbers = (Dense, step.border, sizes, False, False, table), (0,)
        return step

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        (self.address,) = numbers

    def _noun(self) -> str:
        return "dense filter"


class Sparse(Filter):
    """A few weights in two dimensions, as `taps` of (column, row, weight). They are numbers, which traces can draw.

    A cell may have several. `averages` and `clamps` are as for Dense.
    """

    __slots__ = ("clamps",)

    def __init__(
        self, sizes: Canvas, taps: Sequence[tuple[int, int, float]], *, averages: bool = False, clamps: bool = False
    ) -> None:
        self.sizes, self.border, self.averages, self.clamps = sizes, "reflect_101", averages, clamps
        self.structure, self.numbers = (Sparse, sizes, len(taps), averages, clamps), sum(taps, ())

    @staticmethod
    def of_rows(*rows: Sequence[float], clamps: bool) -> "Sparse":
        taps = [(x, y, weight) for y, row in enumerate(rows) for x, weight in enumerate(row)]
        return Sparse((len(rows[0]), len(rows)), taps, clamps=clamps)

    @property
    def taps(self) -> list[tuple[int, int, float]]:
        return list(zip(self.numbers[::3], self.numbers[1::3], self.numbers[2::3]))

    @property
    def kernel(self) -> NDArray[Any]:
        kernel = np.zeros(self.sizes[::-1])
        for column, row, weight in self.taps:
            kernel[row, column] += weight
        return kernel

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        pass

    def _noun(self) -> str:
        return "dense filter"


class Median(Filter):
    """The middle value in a box, for each channel."""

    __slots__ = ()

    def __init__(self, sizes: Canvas, border: str = "replicate") -> None:
        self.sizes, self.border, self.averages = sizes, border, False
        self.structure, self.numbers = (Median, border, sizes), ()

    def _noun(self) -> str:
        return "median"


class Shaped(Filter):
    """The mean, minimum or maximum of the cells that are true in a footprint. For raw uint16, also their bits' union.

    Where the footprint's columns nest, as a disc's do, the cost grows with its width and not with its area.
    """

    __slots__ = ("footprint", "operation")

    def __init__(
        self,
        footprint: NDArray[np.bool_],
        operation: Literal["mean", "minimum", "maximum", "union"],
        border: str = "replicate",
    ) -> None:
        self.footprint, self.operation, self.sizes = footprint, operation, footprint.shape[::-1]
        self.border, self.averages = border, False
        self.structure, self.numbers = (Shaped, border, self.sizes, operation, footprint.tobytes()), ()

    def _noun(self) -> str:
        return self.operation

    def of(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """The result for a whole array. A minimum or maximum selects, so that any type survives."""
        views = neighbours(pixels, self)
        cells = (views[tuple(cell)] for cell in np.argwhere(self.footprint).tolist())
        if self.operation == "mean":
            return reduce(np.add, cells) / int(self.footprint.sum())
        return reduce(np.minimum if self.operation == "minimum" else np.maximum, cells)


def joined(xp: Math, operation: str, a: Value, b: Value) -> Value:
    """Two cells, by any of Shaped's operations but the mean."""
    return xp.to_float(xp.to_bits(a) | xp.to_bits(b)) if operation == "union" else getattr(xp, operation)(a, b)


class Coarse(Filter):
    """Cut each axis into `counts` blocks, and give each block the value at its centre. It needs no border.

    That is a nearest shrink and a nearest enlargement, but it reads only the rows that it keeps.
    """

    __slots__ = ("counts",)

    def __init__(self, counts: Canvas) -> None:
        self.counts = self.numbers = counts
        self.structure = Coarse, len(counts)

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.counts = numbers

    def describe(self) -> str:
        return f"{'x'.join(map(str, reversed(self.counts)))} blocks"


class Resampled(Filter):
    """Resize to `counts` pixels with `kernel`, and linearly back. The planner makes two maps of it."""

    __slots__ = ("counts", "kernel")

    def __init__(self, counts: Canvas, kernel: str) -> None:
        self.counts = self.numbers = counts
        self.kernel, self.structure = kernel, (Resampled, kernel, len(counts))

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.counts = numbers

    def maps(self, canvas: Canvas) -> Sequence[Map]:
        def resize(old: Canvas, new: Canvas, kernel: str) -> Map:
            # Map would take a kernel off a matrix that happens to be whole, which a trace can't follow.
            step = Map(axis_aligned([a / b for a, b in zip(old, new)], [0.0] * len(old)), new, border="replicate")
            return step.restyled(kernel, kernel, 0)

        return named([resize(canvas, self.counts, self.kernel), resize(self.counts, canvas, "linear")], self.by)


def representative(index: Any, size: Any, count: Any) -> Any:
    """The pixel at the centre of the block that holds this one's centre. Integers break ties exactly."""
    block = (index * 2 + 1) * count // (size * 2)
    return (block * 2 + 1) * size // (count * 2)


def extended(pixels: NDArray[Any], axis: int, radius: int, border: str) -> NDArray[Any]:
    """With `radius` pixels of border at both ends of an axis."""
    size = pixels.shape[axis]
    before, after = (
        pixels.take(fold(XP, np.arange(radius) + start + 0.5, size, border).astype(np.intp), axis)
        for start in (-radius, size)
    )
    return np.concatenate([before, pixels, after], axis)


def neighbours(pixels: NDArray[Any], step: Filter) -> NDArray[Any]:
    """A view that holds, for each cell of the neighbourhood, the image of what lies in that cell."""
    shape = pixels.shape
    for axis, size in enumerate(reversed(step.sizes)):
        pixels = extended(pixels, axis, size // 2, step.border)
    return np.lib.stride_tricks.sliding_window_view(pixels, shape).squeeze(len(step.sizes))
