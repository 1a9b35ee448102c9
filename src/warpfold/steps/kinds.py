"""The kinds of step that fuse. Each is drawn anew for every sample, so they are plain slotted objects."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from itertools import islice
from typing import Any, TypeVar

from numpy.typing import NDArray

from .form import Canvas, Encoding
from .formula import Formula
from .matrix import Matrix, is_whole, scales_and_shifts
from .parameters import Computed, Held, Measurable, Statistic, address_of, numbers_and_kinds, renumbered

Fill = float | tuple[float, ...]
"""One value, or one for each channel, in the array's own units."""

_Step = TypeVar("_Step", bound="Step")


class Step:
    """A step is a `structure`, which many draws share, and the `numbers` of one draw.

    Together they hold all that decides its pixels, so a back end can prepare a structure once for all draws.
    """

    __slots__ = ("by", "numbers", "structure", "volumetric")

    by: str
    """The name of the transform that drew it, for errors and `explain()`."""
    volumetric: bool
    """Set by `volumetric()`, and otherwise absent."""
    structure: Hashable
    numbers: tuple[Any, ...]

    def renumbered(self: _Step, numbers: tuple[Any, ...]) -> _Step:
        """The same structure with other numbers."""
        twin = copy(self)
        twin.numbers = numbers
        twin._unpack(numbers)
        return twin

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        pass


Steps = Sequence[Step]


def named(steps: Sequence[_Step], by: str) -> Sequence[_Step]:
    for step in steps:
        step.by = by
    return steps


def volumetric(steps: Steps) -> Steps:
    """Declare that these steps take a volume as a whole, and not slice by slice."""
    for step in steps:
        step.volumetric = True
    return steps


def is_volumetric(step: Step) -> bool:
    sides = step.canvas if type(step) is Map else step.size if type(step) is Erase else ()
    return len(sides) == 3 or hasattr(step, "volumetric")


class Map(Step):
    """A new canvas, and for each position on it the position on the old one.

    `kernel` is None for a map of whole pixels. `border` is None for one that never looks outside the old canvas.
    With `ellipse`, boxes stand for the ellipses that they enclose. With `legacy_nearest`, nearest sampling looks
    under each pixel's corner and not its centre, as torch's resize does; objects still follow the matrix. With `sharp`,
    a constant border is not blended with the picture's edge, as in ITK.

    A position exactly between two pixels selects the later one. On an axis with a number in `tie_periods`, such ties
    recur every so many pixels, and select the later and the earlier one in turn.

    A `warp` bends positions before the matrix applies, and needs a kernel and a border. Its formula mixes: it takes
    the list of coordinates and returns another. Its parameters are numbers, tuples and Tables.
    """

    __slots__ = (
        "border",
        "canvas",
        "ellipse",
        "fill",
        "fill_mask",
        "kernel",
        "legacy_nearest",
        "mask_kernel",
        "matrix",
        "sharp",
        "tie_periods",
        "warp",
    )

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
        warp: "Pixel | None" = None,
        legacy_nearest: bool = False,
        sharp: bool = False,
        tie_periods: tuple[int, ...] = (),
    ) -> None:
        if kernel and not matrix[0] % 1 and not warp and is_whole(matrix):
            kernel = mask_kernel = None
        self.matrix, self.canvas, self.ellipse, self.warp, self.numbers = matrix, canvas, ellipse, warp, matrix + canvas
        self.structure = (
            kernel,
            mask_kernel,
            border,
            fill,
            fill_mask,
            legacy_nearest,
            sharp,
            tie_periods,
            ellipse,
            len(canvas),
        )
        self.kernel, self.mask_kernel, self.border = kernel, mask_kernel, border
        self.fill, self.fill_mask = fill, fill_mask
        self.legacy_nearest, self.sharp, self.tie_periods = legacy_nearest, sharp, tie_periods
        if warp:
            self.structure, self.numbers = (self.structure, warp.structure), self.numbers + warp.numbers

    @property
    def is_crop(self) -> bool:
        parts = None if self.kernel or self.border else scales_and_shifts(self.matrix)
        return parts is not None and min(parts[0]) == 1

    def restyled(self, kernel: str | None, mask_kernel: str | None, fill: Fill) -> "Map":
        twin = copy(self)
        style: tuple[Any, ...] = (
            kernel,
            mask_kernel,
            self.border,
            fill,
            self.fill_mask,
            self.legacy_nearest,
            self.sharp,
            self.tie_periods,
        )
        style += self.ellipse, len(self.canvas)
        twin.kernel, twin.mask_kernel, twin.fill = kernel, mask_kernel, fill
        twin.structure = (style, self.warp.structure) if self.warp else style
        return twin

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        rest = iter(numbers)
        self.matrix, self.canvas = tuple(islice(rest, len(self.matrix))), tuple(islice(rest, len(self.canvas)))
        if self.warp:
            self.warp = self.warp.renumbered(tuple(rest))


class Measure(Step):
    """Take a statistic of the image as it stands. A Readback's also go `into` an array.

    For Bins, `around` may be a Layer of each pixel's bin, in uint16 and without steps. A pixel that is not left out
    then counts once in each bin, other than its own, that has a pixel no further than `reach` from it on any axis.
    """

    __slots__ = ("around", "into", "reach", "statistic")

    def __init__(
        self, statistic: Measurable, into: NDArray[Any] | None = None, around: Any = None, reach: int = 0
    ) -> None:
        self.statistic = self.structure = statistic
        self.into, self.around, self.reach, self.numbers = into, around, reach, ()
        if into is not None:
            self.structure, self.numbers = (statistic,), (address_of(into),)
        elif around:
            self.structure, self.numbers = (statistic, around.structure), (reach, *around.numbers)

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        if self.around:
            self.reach, self.around = numbers[0], self.around.renumbered(iter(numbers[1:]))


class Pixel(Step):
    """A formula of each pixel.

    A parameter is a number, a Statistic, a Table, a Computed table, a Layer, or a tuple: a number for each channel, or
    any list of numbers if the formula mixes channels. `channels` and `encoding` are those of the result, where they
    change.
    """

    __slots__ = ("channels", "encoding", "formula", "kinds", "layered", "parameters", "seed")

    def __init__(
        self,
        formula: Formula,
        *parameters: Any,
        seed: int = 0,
        channels: int | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        self.formula, self.parameters, self.seed = formula, parameters, seed
        self.channels, self.encoding, self.layered = channels, encoding, False
        kinds: tuple[Hashable, ...] = (None,) * len(parameters)
        for parameter in parameters:
            if type(parameter) is not float:
                self.layered = any(isinstance(own, Held) and own.is_picture for own in parameters)
                parameters, kinds = numbers_and_kinds(parameters)
                break
        self.numbers, self.kinds, self.structure = (seed, *parameters), kinds, (formula, kinds, channels, encoding)

    @property
    def stands_alone(self) -> bool:
        """Whether it needs no layer, no measure and no computed table."""
        return not self.layered and {Statistic, Computed}.isdisjoint(map(type, self.kinds))

    def given(self, parameters: Sequence[Any], formula: Formula | None = None) -> "Pixel":
        twin = Pixel(
            formula or self.formula, *parameters, seed=self.seed, channels=self.channels, encoding=self.encoding
        )
        twin.by = self.by
        return twin

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.seed, self.parameters = numbers[0], renumbered(self.parameters, iter(numbers[1:]))


class Erase(Step):
    """Hide a box of whole pixels, and the objects in it. A fill of None leaves that target's values alone.

    `region()` narrows the box to the pixels that are true in an array of its shape, and is called only if there is a
    mask or an object. The image is then for a Pixel to paint, so `fill` is None. Without `hides`, objects stay.
    If the region is a union of boxes, `parts` may list them: a dense array of doubles, with rows of (x0, y0, x1, y1).
    A fill that `varies` between draws is among the numbers, and is a whole level for each channel of a uint8 image.
    """

    __slots__ = ("corner", "fill", "fill_mask", "hides", "parts", "region", "size", "varies")

    def __init__(
        self,
        corner: Canvas,
        size: Canvas,
        fill: Fill | None,
        fill_mask: Fill | None,
        region: Callable[[], NDArray[Any]] | None = None,
        hides: bool = True,
        parts: NDArray[Any] | None = None,
        varies: bool = False,
    ) -> None:
        self.corner, self.size, self.numbers, self.region, self.hides = corner, size, corner + size, region, hides
        self.fill, self.fill_mask, self.parts, self.varies = fill, fill_mask, parts, varies
        levels = fill if varies and isinstance(fill, tuple) else ()
        self.structure = (
            None if levels else fill,
            len(levels),
            fill_mask,
            region is None,
            hides,
            len(size),
            parts is None,
        )
        self.numbers += levels
        if parts is not None:
            self.numbers += len(parts), address_of(parts)

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.corner, self.size = numbers[: len(self.size)], numbers[len(self.size) : 2 * len(self.size)]
        if self.varies:
            self.fill = numbers[2 * len(self.size) :]


class BoxFilter(Step):
    """Drop the boxes that, as they stand here, are too small or have their centre outside a `window`.

    The window is (x0, y0, x1, y1). No pixel changes.
    """

    __slots__ = ("least_area", "least_side", "window")

    def __init__(self, least_side: float = 0, least_area: float = 0, window: Sequence[float] | None = None) -> None:
        self.least_side, self.least_area, self.window = least_side, least_area, window
        self.structure, self.numbers = BoxFilter, ()
