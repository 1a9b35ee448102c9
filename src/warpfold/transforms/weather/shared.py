"""What several kinds of weather share."""

from collections.abc import Sequence
from typing import Annotated, Any

from ...arguments import accepting, number, sequence
from ...steps import Filter, Math, Value
from ..colour.spaces import is_rgb, luma
from ..filters.blur import gaussian
from ..frame import Frame

rgb = accepting("(red, green, blue) from 0 to 255, whatever the image's type")(sequence(number(0, 255), 3))
Rgb = Annotated[tuple[float, float, float] | Any, rgb]


@accepting("(x_min, y_min, x_max, y_max), in shares of the image's sides")
def _region(value: object) -> tuple[float, ...]:
    x0, y0, x1, y1 = corners = sequence(number(0, 1), 4)(value)
    if x0 > x1 or y0 > y1:
        raise ValueError(f"expected (x_min, y_min, x_max, y_max), not {corners}")
    return corners


Region = Annotated[tuple[float, float, float, float] | Any, _region]


def paint(levels: Sequence[float], frame: Frame) -> tuple[float, ...]:
    """Convert an 8-bit RGB colour to a share of white for each of the image's channels. A grey image gets the luma."""
    return (levels[0] / 255, levels[1] / 255, levels[2] / 255) if is_rgb(frame) else (luma(levels) / 255,)


def blur(sigma: float, radius: int, border: str = "reflect_101") -> list[Filter]:
    """Return a list that holds a Gaussian filter, or an empty one if that would change nothing."""
    return [Filter([gaussian(sigma, radius)] * 2, border)] if sigma and radius else []


def squared_distance(xp: Math, x: Value, y: Value) -> Value:
    """Return the squared distance of the formula's position from the centre of the pixel with the index (x, y)."""
    across, down = xp.position[0] - (x + 0.5), xp.position[1] - (y + 0.5)
    return across * across + down * down
