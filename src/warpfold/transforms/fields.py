"""The kinds of argument that many transforms share.

A string in an `Annotated` type is the meaning that `help()` gives for every argument of that type, unless the
docstring of its class has another. A parsed range is always a tuple, and a parsed mode a name. `| Any` lets type
checkers accept the other spellings too.

An interpolation or a border reads back as its number in OpenCV, as it does in Albumentations. Steps take its name, so a
`draw` passes `str(self.interpolation)`.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

from ..arguments import Parser, accepted_by, accepting, flag, integer, number, numbers, one_of, pair, string
from ..arguments.codes import ReadsAsCode
from ..steps.form import MAX_SIDE

Pair = tuple[float, float] | Any
IntegerPair = tuple[int, int] | Any


@accepting("(-n, n)")
def symmetric(limit: float) -> tuple[float, float]:
    return -limit, limit


@accepting("(n, n)")
def fixed(value: float) -> tuple[float, float]:
    return value, value


@accepting("(0, n)")
def from_zero(limit: float) -> tuple[float, float]:
    return 0, limit


@accepting("(1, n)")
def from_one(limit: float) -> tuple[float, float]:
    return 1, limit


def either_way(each: Parser, single: Callable[[Any], tuple[Any, Any]] | None = None) -> Parser:
    """Make a parser of a range whose two ends may come in either order, as they may in Albumentations.

    `each` parses one end, and `single` turns one number into a range.
    """

    @accepting(accepted_by(pair(each, single)))
    def parse(value: object) -> Pair:
        ends = numbers(each)(value)
        return pair(each, single)(sorted(ends) if isinstance(ends, tuple) else ends)

    return parse


Kernel = Literal["nearest", "linear", "cubic", "area", "lanczos4"]
BorderMode = Literal["constant", "replicate", "reflect", "wrap", "reflect_101"]
_KERNELS = get_args(Kernel)
KERNEL_CODES = ReadsAsCode(_KERNELS)
# OpenCV's constants, including its two bit-exact variants.
_OPENCV_KERNELS = {0: "nearest", 1: "linear", 2: "cubic", 3: "area", 4: "lanczos4", 5: "linear", 6: "nearest"}
interpolation = one_of(*_KERNELS, aliases=_OPENCV_KERNELS)
label_interpolation = one_of(*_KERNELS, "best_class", aliases=_OPENCV_KERNELS)
BORDERS = get_args(BorderMode)
border = one_of(*BORDERS, aliases=dict(enumerate(BORDERS)))
side = integer(1, MAX_SIDE)
fill = numbers(number())

Probability = Annotated[float, number(0, 1)]
Flag = Annotated[bool, flag]
Side = Annotated[int, side]
Key = Annotated[str, string]
"""The name of one of a call's keys."""
Symmetric = Annotated[Pair, pair(number(), symmetric)]
"""A range; one number n means (-n, n)."""
NonNegative = Annotated[Pair, pair(number(0), from_zero)]
"""A range; one number n means (0, n)."""
UnitRange = Annotated[Pair, pair(number(0, 1))]
Shares = Annotated[Pair, either_way(number(0, 1))]
"""A range within 0..1, whose ends may come in either order."""
Interpolation = Annotated[
    Kernel | Any,
    "How the image is sampled between pixels. OpenCV's INTER_ constants work too.",
    KERNEL_CODES,
    interpolation,
]
MaskInterpolation = Annotated[
    Kernel | Any,
    'How masks are sampled between pixels. All but "nearest" blend neighbouring ids.',
    KERNEL_CODES,
    interpolation,
]
Border = Annotated[
    BorderMode | Any,
    'What lies outside the picture. "constant" is `fill`. "reflect" repeats the outermost pixel in its mirror image, '
    'and "reflect_101" does not. OpenCV\'s BORDER_ constants work too.',
    ReadsAsCode(BORDERS),
    border,
]
Fill = Annotated[
    float | tuple[float, ...] | Any,
    "The value outside the picture, in the image's own units: one for all channels, or one for each.",
    fill,
]
MaskFill = Annotated[float | tuple[float, ...] | Any, "The value of masks outside the picture.", fill]
