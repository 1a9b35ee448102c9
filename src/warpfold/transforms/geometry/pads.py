"""Growing the canvas."""

from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal, Protocol

from ...arguments import Parser, dataclass, integer, numbers, optional
from ...steps import Canvas, Map, Steps
from ...steps.form import MAX_SIDE
from ..fields import Border, Fill, MaskFill, Probability, side
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng

Position = Annotated[
    Literal["center", "top_left", "top_right", "bottom_left", "bottom_right", "random"],
    "Where the picture lies within the padding.",
]
OptionalSide = Annotated[int | None, optional(side)]
_SIDES = "pad_top", "pad_bottom", "pad_left", "pad_right"
_MARGIN = integer(0, MAX_SIDE)


class Bordered(Protocol):
    """A transform's arguments that say what lies outside the picture."""

    border_mode: Border
    fill: Fill
    fill_mask: MaskFill


def widths(*counts: int) -> Parser:
    """Make a parser of a padding's widths, which are one number or a tuple with one of these lengths."""
    parse_all = numbers(integer(0, MAX_SIDE))

    def parse(value: object) -> int | tuple[int, ...]:
        parsed = parse_all(value)
        if isinstance(parsed, tuple) and len(parsed) not in counts:
            raise ValueError(f"expected one number, or {' or '.join(map(str, counts))} of them, not {value!r}")
        return parsed

    return parse


def pad(left: int, top: int, canvas: Canvas, style: Bordered) -> Map:
    """Return the map that places the picture's corner at (left, top) of a larger `canvas`."""
    matrix = 1.0, 0.0, -left, 0.0, 1.0, -top, 0.0, 0.0, 1.0
    return Map(matrix, canvas, None, None, str(style.border_mode), style.fill, style.fill_mask)


def margins(rng: Rng, extra_width: int, extra_height: int, position: str) -> tuple[int, int]:
    """Return how much of the extra width and height goes on the left and on top, to leave the picture at `position`."""
    if position == "center":
        return extra_width // 2, extra_height // 2
    if position == "random":
        return rng.integer(0, extra_width), rng.integer(0, extra_height)
    left = extra_width if position.endswith("right") else 0
    top = extra_height if position.startswith("bottom") else 0
    return left, top


def pad_to(rng: Rng, canvas: Canvas, least: Canvas, position: str, style: Bordered) -> list[Map]:
    """Return a list of the map that pads the canvas to at least the size `least`. It is empty if none is needed."""
    width, height = canvas
    extra_width = least[0] - width if least[0] > width else 0
    extra_height = least[1] - height if least[1] > height else 0
    if not extra_width and not extra_height:
        return []
    left, top = margins(rng, extra_width, extra_height, position)
    return [pad(left, top, (width + extra_width, height + extra_height), style)]


def _margins_of(canvas: Canvas, steps: list[Map]) -> dict[str, int]:
    """What `steps`, which hold one pad or none, add to each side of the canvas."""
    if not steps:
        return dict.fromkeys(_SIDES, 0)
    left, top = -int(steps[0].matrix[2]), -int(steps[0].matrix[5])
    width, height = steps[0].canvas
    return dict(zip(_SIDES, (top, height - canvas[1] - top, left, width - canvas[0] - left)))


def _padded_by(canvas: Canvas, style: Bordered, sides: Any) -> list[Map]:
    top, bottom, left, right = (0 if sides is None else _MARGIN(sides[name]) for name in _SIDES)
    padded = side(left + canvas[0] + right), side(top + canvas[1] + bottom)
    return [] if padded == canvas else [pad(left, top, padded, style)]


def named_margins(rng: Rng, canvas: Canvas, steps: list[Map], style: Bordered) -> list[Map]:
    """Name each side of a pad."""
    if not rng.names:
        return steps
    sides = {name: rng.named(name, width, read=_MARGIN) for name, width in _margins_of(canvas, steps).items()}
    return _padded_by(canvas, style, sides)


def named_pad_params(rng: Rng, canvas: Canvas, steps: list[Map], style: Bordered) -> tuple[list[Map], Canvas]:
    """Name the pad before a crop. Return it, and the canvas that it makes."""
    if rng.names:
        sides = _margins_of(canvas, steps) if steps else None
        steps = rng.named("pad_params", steps, lambda _: sides, partial(_padded_by, canvas, style))
    return steps, steps[0].canvas if steps else canvas


@dataclass
class Pad(DualTransform):
    """Add pixels to the sides.

    Args:
        padding: The widths in pixels: one number for all sides, (left and right, top and bottom), or (left, top, right,
            bottom).
    """

    padding: Annotated[int | tuple[int, ...] | Any, widths(2, 4)] = 0
    fill: Fill = 0
    fill_mask: MaskFill = 0
    border_mode: Border = "constant"
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        left, top, right, bottom = (self.padding * 2)[:4] if isinstance(self.padding, tuple) else (self.padding,) * 4
        padded = left + width + right, top + height + bottom
        return named_margins(rng, frame.canvas, [] if padded == frame.canvas else [pad(left, top, padded, self)], self)


@dataclass
class PadIfNeeded(DualTransform):
    """Pad each side up to a minimum, or to a multiple of a divisor.

    Args:
        min_height: The least height of the result, in pixels.
        min_width: The least width of the result, in pixels.
        pad_height_divisor: Pad the height to a multiple of this. `min_height` must then be None.
        pad_width_divisor: Pad the width to a multiple of this. `min_width` must then be None.
    """

    min_height: OptionalSide = 1024
    min_width: OptionalSide = 1024
    pad_height_divisor: OptionalSide = None
    pad_width_divisor: OptionalSide = None
    position: Position = "center"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    class PositionType(Enum):
        """Albumentations 1.x's type for `position`."""

        CENTER = "center"
        TOP_LEFT = "top_left"
        TOP_RIGHT = "top_right"
        BOTTOM_LEFT = "bottom_left"
        BOTTOM_RIGHT = "bottom_right"
        RANDOM = "random"

    def _check(self) -> None:
        for axis in ("height", "width"):
            if (getattr(self, f"min_{axis}") is None) == (getattr(self, f"pad_{axis}_divisor") is None):
                raise ValueError(f"set one of min_{axis} and pad_{axis}_divisor, and the other to None")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        least = (
            self.min_width or width + -width % (self.pad_width_divisor or 1),
            self.min_height or height + -height % (self.pad_height_divisor or 1),
        )
        return named_margins(rng, frame.canvas, pad_to(rng, frame.canvas, least, self.position, self), self)
