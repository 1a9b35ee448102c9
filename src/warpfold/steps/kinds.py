"""The kinds of step. Each is drawn anew for every sample, so they are plain slotted objects."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from itertools import islice
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from .form import Canvas, Encoding
from .formula import Formula
from .matrix import Matrix, is_whole

Fill = float | tuple[float, ...]
"""One value, or one for each channel, in the array's own units."""


class Step:
    """A step is a `structure`, which many draws share, and the `numbers` of one draw.

    Together they hold all that decides its pixels, so a back end can prepare a structure once for all draws.
    """

    __slots__ = ("by", "numbers", "structure")

    by: str
    """The name of the transform that drew it, for errors and `explain()`."""
    structure: Hashable
    numbers: tuple[float, ...]

    def renumbered(self, numbers: tuple[Any, ...]) -> "Step":
        """The same structure with other numbers."""
        twin = copy(self)
        twin.numbers = numbers
        twin._unpack(numbers)
        return twin

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        pass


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
        mask_kernel: str | None = None,
        border: str | None = None,
        fill: Fill = 0,
        fill_mask: Fill = 0,
        ellipse: bool = False,
    ) -> None:
        if kernel and not matrix[0] % 1 and is_whole(matrix):
            kernel = mask_kernel = None
        self.matrix, self.canvas, self.ellipse, self.numbers = matrix, canvas, ellipse, matrix + canvas
        self.structure = kernel, mask_kernel, border, fill, fill_mask
        self.kernel, self.mask_kernel, self.border, self.fill, self.fill_mask = self.structure

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.matrix, self.canvas = numbers[: len(self.matrix)], numbers[len(self.matrix) :]


class Statistic(NamedTuple):
    """Of the image, or of a formula `of` its channels. As a Pixel's parameter it has the value last measured.

    A `tag` tells apart two that are needed at the same time.
    """

    kind: Literal["mean", "std", "min", "max"]
    of: Formula | None = None
    per_channel: bool = False
    tag: str = ""


class Measure(Step):
    """Take a statistic of the image as it stands."""

    __slots__ = ("statistic",)

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = self.structure = statistic
        self.numbers = ()


class Pixel(Step):
    """A formula of each pixel. A parameter is a number, a tuple with a number for each channel, or a Statistic.

    `channels` and `encoding` are those of the result, where they change.
    """

    __slots__ = ("channels", "encoding", "formula", "kinds", "parameters", "seed")

    def __init__(
        self,
        formula: Formula,
        *parameters: Any,
        seed: int = 0,
        channels: int | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        self.formula, self.parameters, self.seed = formula, parameters, seed
        self.channels, self.encoding = channels, encoding
        numbers: tuple[float, ...] = (seed,)
        kinds: tuple[int | Statistic | None, ...] = ()
        for parameter in parameters:
            if not isinstance(parameter, tuple):
                numbers, kinds = (*numbers, parameter), (*kinds, None)
            elif type(parameter) is Statistic:
                kinds += (parameter,)
            else:
                numbers, kinds = numbers + parameter, (*kinds, len(parameter))
        self.numbers, self.kinds, self.structure = numbers, kinds, (formula, kinds, channels, encoding)

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.seed, rest = numbers[0], iter(numbers[1:])
        self.parameters = tuple(
            next(rest) if kind is None else tuple(islice(rest, kind)) if isinstance(kind, int) else kind
            for kind in self.kinds
        )


class Erase(Step):
    """Hide a box of whole pixels, and the objects in it. A fill of None leaves that target's values alone."""

    __slots__ = ("corner", "fill", "fill_mask", "size")

    def __init__(self, corner: Canvas, size: Canvas, fill: Fill | None, fill_mask: Fill | None) -> None:
        self.corner, self.size, self.numbers = corner, size, corner + size
        self.fill, self.fill_mask = self.structure = fill, fill_mask

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.corner, self.size = numbers[: len(self.size)], numbers[len(self.size) :]


class Filter(Step):
    """A separable neighbourhood: an odd number of weights for each axis, x first, applied as a correlation."""

    __slots__ = ("border", "weights")

    def __init__(self, weights: Sequence[tuple[float, ...]], border: str = "reflect_101") -> None:
        self.weights, self.border = weights, border
        self.structure, self.numbers = (Filter, border, *map(len, weights)), sum(weights, ())

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        rest = iter(numbers)
        self.weights = [tuple(islice(rest, len(weights))) for weights in self.weights]


class Call(Step):
    """An opaque function of the stored pixels, channels last. It keeps their shape and type."""

    __slots__ = ("function",)

    def __init__(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        self.function, self.structure, self.numbers = function, Call, ()
