"""The kinds of step that fuse. Each is drawn anew for every sample, so they are plain slotted objects."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from itertools import islice
from typing import TypeVar

import numpy as np

from .form import Canvas, Encoding
from .formula import Formula
from .matrix import Matrix, is_whole, scales_and_shifts
from .parameters import (
    ArrayParameter,
    Computed,
    Measurable,
    Parameter,
    Statistic,
    address_of,
    numbers_and_kinds,
    renumbered,
)
from .scalars import Numbers

Fill = float | tuple[float, ...]
"""One value, or one for each channel, in the array's own units."""

_Step = TypeVar("_Step", bound="Step")


class Step:
    """A step is a `structure`, which many draws share, and the `numbers` of one draw.

    Together they hold all that decides its pixels, so a back end can prepare a structure once for all draws.
    """

    __slots__ = ("by", "numbers", "structure", "volumetric")

    by: str
    """The name of the transform that drew it, for errors and `explain()`. No result may depend on it."""
    volumetric: bool
    """Set by `volumetric()`, and otherwise absent."""
    structure: Hashable
    numbers: Numbers

    def renumbered(self: _Step, numbers: Numbers) -> _Step:
        """Return a copy that has the same structure and these numbers."""
        clone = copy(self)
        clone.numbers = numbers
        clone._unpack(numbers)
        return clone

    def _unpack(self, numbers: Numbers) -> None:
        """Set the attributes that are derived from the numbers, on a copy that `renumbered` has made."""


Steps = Sequence[Step]


def named(steps: Sequence[_Step], by: str) -> Sequence[_Step]:
    """Set `by` on each of the steps, in place, and return them."""
    for step in steps:
        step.by = by
    return steps


def volumetric(steps: Steps) -> Steps:
    """Declare that these steps take a volume as a whole, and not slice by slice."""
    for step in steps:
        step.volumetric = True
    return steps


def is_volumetric(step: Step) -> bool:
    """Whether the step takes a volume as a whole, because it has three axes or was declared `volumetric()`."""
    if type(step) is Map and len(step.canvas) == 3:
        return True
    if type(step) is Erase and len(step.size) == 3:
        return True
    return hasattr(step, "volumetric")


class Map(Step):
    """A geometric step. It has a new `canvas`, and a `matrix` that takes each position on it to one on the old canvas.

    `kernel` is None for a map of whole pixels. `border` is None for one that never looks outside the old canvas. With
    `ellipse`, boxes stand for the ellipses that they enclose. With `legacy_nearest`, nearest sampling looks under each
    pixel's corner and not its centre, as torch's resize does; objects still follow the matrix. With `sharp`, a constant
    border is not blended with the picture's edge, as in ITK. A map that `reorients` only changes the order in which a
    scan is stored, so it is no mirror of the body, whatever its determinant.

    A position exactly between two pixels selects the later one. On an axis with a number in `tie_periods`, such ties
    recur every so many pixels, and select the later and the earlier one in turn.

    A `warp` bends positions before the matrix applies, and needs a kernel and a border. Its formula mixes: it takes the
    list of coordinates and returns another. Its parameters are numbers, tuples and Tables.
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
        "reorients",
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
        reorients: bool = False,
    ) -> None:
        if kernel and not matrix[0] % 1 and not warp and is_whole(matrix):
            kernel = mask_kernel = None
        self.matrix = matrix
        self.canvas = canvas
        self.kernel = kernel
        self.mask_kernel = mask_kernel
        self.border = border
        self.fill = fill
        self.fill_mask = fill_mask
        self.ellipse = ellipse
        self.warp = warp
        self.legacy_nearest = legacy_nearest
        self.sharp = sharp
        self.tie_periods = tie_periods
        self.reorients = reorients
        self.structure = self._structure()
        self.numbers = matrix + canvas + warp.numbers if warp else matrix + canvas

    def _structure(self) -> Hashable:
        style = (
            self.kernel,
            self.mask_kernel,
            self.border,
            self.fill,
            self.fill_mask,
            self.legacy_nearest,
            self.sharp,
            self.tie_periods,
            self.reorients,
            self.ellipse,
            len(self.canvas),
        )
        return (style, self.warp.structure) if self.warp else style

    @property
    def is_crop(self) -> bool:
        parts = None if self.kernel or self.border else scales_and_shifts(self.matrix)
        return parts is not None and min(parts[0]) == 1

    @property
    def scatters(self) -> bool:
        """Whether its warp is noise, which only scatters pixels about their places. Objects then stay."""
        return self.warp is not None and self.warp.formula.texture == "noise"

    def restyled(self, kernel: str | None, mask_kernel: str | None, fill: Fill) -> "Map":
        """Return a copy that has these kernels and this fill."""
        clone = copy(self)
        clone.kernel = kernel
        clone.mask_kernel = mask_kernel
        clone.fill = fill
        clone.structure = clone._structure()
        return clone

    def _unpack(self, numbers: Numbers) -> None:
        rest = iter(numbers)
        self.matrix = tuple(islice(rest, len(self.matrix)))
        self.canvas = tuple(islice(rest, len(self.canvas)))
        if self.warp:
            self.warp = self.warp.renumbered(tuple(rest))


class Measure(Step):
    """Take a statistic, a histogram or bins of the image as it stands.

    For a Readback, the result is also written `into` an array on the host.

    For Bins, `around` may be a Layer of each pixel's bin, in uint16 and without steps. Each bin then counts the ring
    around it: a pixel that is not left out counts once in each bin, other than its own, that has a pixel no further
    than `reach` from it on any axis.
    """

    __slots__ = ("around", "into", "reach", "statistic")

    def __init__(
        self, statistic: Measurable, into: np.ndarray | None = None, around: Parameter = None, reach: int = 0
    ) -> None:
        self.statistic = self.structure = statistic
        self.into = into
        self.around = around
        self.reach = reach
        self.numbers = ()
        if into is not None:
            self.structure = (statistic,)
            self.numbers = (address_of(into),)
        elif around:
            self.structure = statistic, around.structure
            self.numbers = reach, *around.numbers

    def _unpack(self, numbers: Numbers) -> None:
        if self.around:
            self.reach = numbers[0]
            self.around = self.around.renumbered(iter(numbers[1:]))


class Pixel(Step):
    """A step that applies a formula to each pixel.

    A parameter is a number, a Statistic, a Table, a Computed table, a Layer, or a tuple: a number for each channel, or
    any list of numbers if the formula mixes channels. `channels` and `encoding` are those of the result, where they
    change. `kinds` holds the structure of each parameter, and `layered` says whether any of them is a Layer.
    """

    __slots__ = ("channels", "encoding", "formula", "kinds", "layered", "parameters", "seed")

    def __init__(
        self,
        formula: Formula,
        *parameters: Parameter,
        seed: int = 0,
        channels: int | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        self.formula = formula
        self.parameters = parameters
        self.seed = seed
        self.channels = channels
        self.encoding = encoding
        self.layered = False
        kinds: tuple[Hashable, ...] = (None,) * len(parameters)
        for parameter in parameters:
            if type(parameter) is not float:
                self.layered = any(isinstance(given, ArrayParameter) and given.is_picture for given in parameters)
                parameters, kinds = numbers_and_kinds(parameters)
                break
        self.numbers = seed, *parameters
        self.kinds = kinds
        self.structure = formula, kinds, channels, encoding

    @property
    def stands_alone(self) -> bool:
        """Whether it needs no layer, no measure and no computed table."""
        return not self.layered and {Statistic, Computed}.isdisjoint(map(type, self.kinds))

    def given(self, parameters: Sequence[Parameter], formula: Formula | None = None) -> "Pixel":
        """Return a copy that has these parameters, and this formula if one is passed."""
        clone = Pixel(
            formula or self.formula, *parameters, seed=self.seed, channels=self.channels, encoding=self.encoding
        )
        clone.by = self.by
        return clone

    def _unpack(self, numbers: Numbers) -> None:
        self.seed = numbers[0]
        self.parameters = renumbered(self.parameters, iter(numbers[1:]))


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
        region: Callable[[], np.ndarray] | None = None,
        hides: bool = True,
        parts: np.ndarray | None = None,
        varies: bool = False,
    ) -> None:
        self.corner = corner
        self.size = size
        self.numbers = corner + size
        self.region = region
        self.hides = hides
        self.fill = fill
        self.fill_mask = fill_mask
        self.parts = parts
        self.varies = varies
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

    def _unpack(self, numbers: Numbers) -> None:
        dims = len(self.size)
        self.corner = numbers[:dims]
        self.size = numbers[dims : 2 * dims]
        if self.varies:
            self.fill = numbers[2 * dims :]


class BoxFilter(Step):
    """Drop the boxes that, as they stand here, are too small or have their centre outside a `window`.

    The window is (x0, y0, x1, y1). No pixel changes.
    """

    __slots__ = ("least_area", "least_side", "window")

    def __init__(self, least_side: float = 0, least_area: float = 0, window: Sequence[float] | None = None) -> None:
        self.least_side = least_side
        self.least_area = least_area
        self.window = window
        self.structure = BoxFilter
        self.numbers = ()
