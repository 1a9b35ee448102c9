"""Steps that read a pixel's neighbours.

A neighbourhood has an odd size on each axis, and the pixel at its centre. Its `border` says how the picture is repeated
past its edges. Weights apply as a correlation. Arrays list their axes as images do, x last.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .form import Canvas
from .formula import Math, Value
from .kinds import Map, Step, named
from .matrix import axis_aligned
from .numpy_math import XP
from .parameters import Computed, address_of
from .sampling import fold
from .scalars import Numbers


class Filter(Step):
    """A separable filter, with the weights of each axis, x first. It is also the base class of all other filters."""

    __slots__ = ("averages", "border", "sizes", "weights")

    sizes: Canvas
    averages: bool
    """Whether no weight is negative and they sum to 1, so that results stay within the image's values."""

    def __init__(self, weights: Sequence[tuple[float, ...]], border: str = "reflect_101") -> None:
        self.weights = weights
        self.border = border
        self.sizes = tuple(map(len, weights))
        self.numbers = sum(weights, ())
        self.averages = all(map(_averages, weights))
        self.structure = Filter, border, self.sizes, self.averages

    def _unpack(self, numbers: Numbers) -> None:
        if numbers:
            rest = iter(numbers)
            self.weights = [tuple(islice(rest, size)) for size in self.sizes]

    def describe(self) -> str:
        return f"{'x'.join(map(str, reversed(self.sizes)))} {self._noun()}"

    def _noun(self) -> str:
        return "filter"

    def for_mask(self) -> Step | None:
        """Return the step that a mask takes in place of this one, or None if a mask stays as it is."""
        return None


def _averages(weights: Sequence[float]) -> bool:
    return min(weights) >= 0 and abs(sum(weights) - 1) < 1e-6


class Box(Filter):
    """The mean of a box. Its weights are all alike, so a back end may keep running sums."""

    __slots__ = ()

    def __init__(self, sizes: Canvas, border: str = "reflect_101") -> None:
        self.weights = [(1 / size,) * size for size in sizes]
        self.sizes = sizes
        self.border = border
        self.averages = True
        self.structure = Box, border, sizes
        self.numbers = ()

    def _noun(self) -> str:
        return "box"


class Dense(Filter):
    """A filter with any array of weights, kept as float32. Zeros cost nothing.

    With `clamps`, the result is clamped to 0..1. `averages` is the caller's promise, because checking it would take
    longer than many a whole draw.
    """

    __slots__ = ("address", "clamps", "kernel", "table")

    table: Computed | None

    def __init__(
        self, kernel: ArrayLike, border: str = "reflect_101", *, averages: bool = False, clamps: bool = False
    ) -> None:
        self.kernel = np.ascontiguousarray(kernel, np.float32)
        self.table = None
        self.address = address_of(self.kernel)
        self.sizes = self.kernel.shape[::-1]
        self.border = border
        self.averages = averages
        self.clamps = clamps
        self.structure = Dense, border, self.sizes, averages, clamps, None
        self.numbers = (self.address,)

    @staticmethod
    def computed(table: Computed, sizes: Canvas) -> "Dense":
        """Return a filter whose weights are the entries of a table. The planner fills in their address."""
        step = object.__new__(Dense)
        step.table = table
        step.address = 0
        step.sizes = sizes
        step.border = "reflect_101"
        step.averages = False
        step.clamps = False
        step.structure = Dense, step.border, sizes, False, False, table
        step.numbers = (0,)
        return step

    def _unpack(self, numbers: Numbers) -> None:
        (self.address,) = numbers

    def _noun(self) -> str:
        return "dense filter"


class Sparse(Filter):
    """A filter in two dimensions with a few weights, given as `taps` of (column, row, weight).

    The taps are among the step's numbers and not in an array, so a trace can draw them. Several taps on one cell add
    up. `averages` and `clamps` are as for Dense.
    """

    __slots__ = ("clamps",)

    def __init__(
        self, sizes: Canvas, taps: Sequence[tuple[int, int, float]], *, averages: bool = False, clamps: bool = False
    ) -> None:
        self.sizes = sizes
        self.border = "reflect_101"
        self.averages = averages
        self.clamps = clamps
        self.structure = Sparse, sizes, len(taps), averages, clamps
        self.numbers = sum(taps, ())

    @staticmethod
    def of_rows(*rows: Sequence[float], clamps: bool) -> "Sparse":
        taps = [(x, y, weight) for y, row in enumerate(rows) for x, weight in enumerate(row)]
        return Sparse((len(rows[0]), len(rows)), taps, clamps=clamps)

    @property
    def taps(self) -> list[tuple[int, int, float]]:
        return list(zip(self.numbers[::3], self.numbers[1::3], self.numbers[2::3]))

    @property
    def kernel(self) -> np.ndarray:
        kernel = np.zeros(self.sizes[::-1])
        for column, row, weight in self.taps:
            kernel[row, column] += weight
        return kernel

    def _unpack(self, numbers: Numbers) -> None:
        """Do nothing, since `taps` reads the numbers directly."""

    def _noun(self) -> str:
        return "dense filter"


class Median(Filter):
    """The middle value in a box, for each channel."""

    __slots__ = ()

    def __init__(self, sizes: Canvas, border: str = "replicate") -> None:
        self.sizes = sizes
        self.border = border
        self.averages = False
        self.structure = Median, border, sizes
        self.numbers = ()

    def _noun(self) -> str:
        return "median"


class Shaped(Filter):
    """The mean, minimum or maximum of the cells that are true in a footprint.

    For raw uint16 values there is also "union", the bitwise or. Where the footprint's columns nest, as a disc's do, the
    cost grows with its width and not with its area.
    """

    __slots__ = ("footprint", "operation")

    def __init__(
        self,
        footprint: NDArray[np.bool_],
        operation: Literal["mean", "minimum", "maximum", "union"],
        border: str = "replicate",
    ) -> None:
        self.footprint = footprint
        self.operation = operation
        self.sizes = footprint.shape[::-1]
        self.border = border
        self.averages = False
        self.structure = Shaped, border, self.sizes, operation, footprint.tobytes()
        self.numbers = ()

    def _noun(self) -> str:
        return self.operation

    def of(self, pixels: np.ndarray) -> np.ndarray:
        """Filter a whole array with NumPy. A minimum or maximum only selects values, so it is exact for any type."""
        views = _neighbours(pixels, self)
        cells = (views[tuple(cell)] for cell in np.argwhere(self.footprint).tolist())
        if self.operation == "mean":
            return reduce(np.add, cells) / int(self.footprint.sum())
        return reduce(np.minimum if self.operation == "minimum" else np.maximum, cells)


def joined(xp: Math, operation: str, a: Value, b: Value) -> Value:
    """Combine the values of two cells by one of Shaped's operations, other than the mean."""
    return xp.to_float(xp.to_bits(a) | xp.to_bits(b)) if operation == "union" else getattr(xp, operation)(a, b)


class Coarse(Filter):
    """Cut each axis into `counts` blocks, and give each block the value at its centre. It needs no border.

    That equals a nearest shrink followed by a nearest enlargement, but reads only the rows that it keeps.
    """

    __slots__ = ("counts",)

    def __init__(self, counts: Canvas) -> None:
        self.counts = self.numbers = counts
        self.structure = Coarse, len(counts)

    def _unpack(self, numbers: Numbers) -> None:
        self.counts = numbers

    def describe(self) -> str:
        return f"{'x'.join(map(str, reversed(self.counts)))} blocks"


class Resampled(Filter):
    """Resize to `counts` pixels with `kernel`, and linearly back. The planner turns this step into two maps."""

    __slots__ = ("counts", "kernel")

    def __init__(self, counts: Canvas, kernel: str) -> None:
        self.counts = self.numbers = counts
        self.kernel = kernel
        self.structure = Resampled, kernel, len(counts)

    def _unpack(self, numbers: Numbers) -> None:
        self.counts = numbers

    def maps(self, canvas: Canvas) -> Sequence[Map]:
        """Return the map that shrinks an image of this canvas, and the one that enlarges it again."""

        def resize(old: Canvas, new: Canvas, kernel: str) -> Map:
            # The kernel is set afterwards: Map() drops it if the matrix moves whole pixels, which a trace can't follow.
            step = Map(axis_aligned([a / b for a, b in zip(old, new)], [0.0] * len(old)), new, border="replicate")
            return step.restyled(kernel, kernel, 0)

        return named([resize(canvas, self.counts, self.kernel), resize(self.counts, canvas, "linear")], self.by)


def representative(index: Value, size: Value, count: Value) -> Value:
    """For Coarse: return the index of the pixel whose value pixel `index` takes, on an axis of `count` blocks.

    That is the pixel at the centre of the block that holds this pixel's centre. Integer arithmetic breaks ties exactly.
    """
    block = (index * 2 + 1) * count // (size * 2)
    return (block * 2 + 1) * size // (count * 2)


def _extended(pixels: np.ndarray, axis: int, radius: int, border: str) -> np.ndarray:
    """Return the array with `radius` pixels of border added at both ends of an axis."""
    size = pixels.shape[axis]
    before, after = (
        pixels.take(fold(XP, np.arange(radius) + start + 0.5, size, border).astype(np.intp), axis)
        for start in (-radius, size)
    )
    return np.concatenate([before, pixels, after], axis)


def _neighbours(pixels: np.ndarray, step: Filter) -> np.ndarray:
    """Return a view whose element for each cell of the neighbourhood is the image, shifted to that cell."""
    shape = pixels.shape
    for axis, size in enumerate(reversed(step.sizes)):
        pixels = _extended(pixels, axis, size // 2, step.border)
    return np.lib.stride_tricks.sliding_window_view(pixels, shape).squeeze(len(step.sizes))
