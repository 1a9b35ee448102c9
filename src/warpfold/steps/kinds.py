"""The kinds of step. Each is drawn anew for every sample, so they are plain slotted objects."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from .form import Canvas, Encoding
from .formula import Formula
from .matrix import Matrix, is_whole

Fill = float | tuple[float, ...]
"""One value, or one for each channel, in the array's own units."""


class Step:
    __slots__ = ("by",)

    by: str
    """The name of the transform that drew it, for errors and `explain()`."""


Steps = Sequence[Step]


class Map(Step):
    """A new canvas, and for each position on it the position on the old one.

    `kernel` is None for a map of whole pixels. `border` is None for one that never looks outside the old canvas.
    With `ellipse`, boxes stand for the ellipses that they enclose.
    """

    __slots__ = ("border", "canvas", "ellipse", "fill", "fill_mask", "kernel", "mask_kernel", "matrix")

    def __init__(
        self,
        matrix: Matrix,
        canvas: Canvas,
        kernel: str | None = None,
        mask_kernel: str | None = "nearest",
        border: str | None = None,
        fill: Fill = 0,
        fill_mask: Fill = 0,
        ellipse: bool = False,
    ) -> None:
        self.matrix = matrix
        self.canvas = canvas
        self.kernel = None if kernel is None or is_whole(matrix) else kernel
        self.mask_kernel = self.kernel and mask_kernel
        self.border = border
        self.fill = fill
        self.fill_mask = fill_mask
        self.ellipse = ellipse


class Measure(Step):
    """A statistic of the image as it stands, or of a formula `of` its channels. It is a later Pixel's parameter."""

    __slots__ = ("of", "per_channel", "statistic")

    def __init__(
        self, statistic: Literal["mean", "std", "min", "max"], of: Formula | None = None, per_channel: bool = False
    ) -> None:
        self.statistic = statistic
        self.of = of
        self.per_channel = per_channel


class Pixel(Step):
    """A formula of each pixel. A parameter is a number, a tuple with a number for each channel, or a Measure.

    `channels` and `encoding` are those of the result, where they change.
    """

    __slots__ = ("channels", "encoding", "formula", "parameters", "seed")

    def __init__(
        self,
        formula: Formula,
        *parameters: float | tuple[float, ...] | Measure,
        seed: int = 0,
        channels: int | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        self.formula = formula
        self.parameters = parameters
        self.seed = seed
        self.channels = channels
        self.encoding = encoding


class Erase(Step):
    """Hide a box of whole pixels, and the objects in it. A fill of None leaves that target's values alone."""

    __slots__ = ("corner", "fill", "fill_mask", "size")

    def __init__(self, corner: Canvas, size: Canvas, fill: Fill | None, fill_mask: Fill | None) -> None:
        self.corner = corner
        self.size = size
        self.fill = fill
        self.fill_mask = fill_mask


class Filter(Step):
    """A separable neighbourhood: an odd number of weights for each axis, x first, applied as a correlation."""

    __slots__ = ("border", "weights")

    def __init__(self, weights: Sequence[Sequence[float]], border: str = "reflect_101") -> None:
        self.weights = weights
        self.border = border


class Call(Step):
    """An opaque function of the stored pixels, channels last. It keeps their shape and type."""

    __slots__ = ("function",)

    def __init__(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        self.function = function
