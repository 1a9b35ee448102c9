"""Rain."""

import math
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair
from ...steps import Canvas, Filter, Layer, Pixel, Step, Steps
from ...steps.form import MAX_SIDE
from .. import reading
from ..colour.tone import gain
from ..fields import Pair, Probability
from ..filters.sizes import MOST_TAPS
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import add_layer
from ..rng import Rng
from .shared import Rgb, paint

_DROPS_PER_ROW = {"drizzle": 1 / 4, "heavy": 1, "torrential": 2, "default": 1 / 3}
_SLANT = number(-45, 45)
_WRITES_AT_ONCE = 1 << 18


def _streak(across: int, down: int, width: int, rows: int) -> tuple[Array, Array]:
    """Return the y and the x of a line's pixels, from its start.

    The line is as wide as OpenCV draws it, and is cut off after `rows` rows.
    """
    radius = (width + 1) // 2 if width > 1 else 0
    y = np.arange(-radius, min(down + radius + 1, rows))[:, None]
    x = np.arange(min(across, 0) - radius, max(across, 0) + radius + 1)
    aside = x * down - y * across  # the distance from the line, times its length
    if radius:
        length = math.hypot(across, down) or 1
        along = x * across + y * down
        # The corners of the band lie on whole pixels, and its outline is drawn too.
        reach = sum(round(radius * part / length) * part for part in (across, down)) + max(abs(across), down) / 2
        inside = (-reach <= aside) & (aside < reach) & (along >= 0) & (along <= length**2)
        inside |= np.minimum(np.hypot(x, y), np.hypot(x - across, y - down)) <= radius
    else:
        inside = (-abs(across) <= aside) & (aside < max(down, 1))  # Bresenham's line without diagonal steps
    found = np.nonzero(inside)
    return found[0] - radius, found[1] + x[0]


def _streaks(canvas: Canvas, starts: Array, streak: tuple[Array, Array]) -> Array:
    """Return a uint8 picture with the same streak at each of the `starts`.

    It is drawn with margins, which take what falls outside the canvas.
    """
    width, height = canvas
    y, x = streak
    top, left = -y.min(), -x.min()
    picture = np.zeros((top + height + y.max(), left + width + x.max(), 1), np.uint8)
    shape = (y + top) * picture.shape[1] + (x + left)
    places = starts[:, 1:] * picture.shape[1] + starts[:, :1]
    drops = max(_WRITES_AT_ONCE // len(shape), 1)
    for first in range(0, len(places), drops):
        picture.reshape(-1)[places[first : first + drops] + shape] = 255
    return picture[top : top + height, left : left + width]


@dataclass
class RandomRain(ImageOnlyTransform):
    """Add blurred streaks, and darken the image.

    Args:
        slant_range: How far a streak moves sideways, in pixels.
        drop_length: How far a streak falls, in pixels. None means an eighth of the height.
        drop_width: The width of a streak, in pixels.
        drop_color: The colour that a streak adds.
        blur_value: The side of the box that blurs the streaks, in pixels.
        brightness_coefficient: The factor by which the image is darkened.
        rain_type: The number of streaks for each row of the image: 1/4 in "drizzle", 1/3 by "default", 1 if "heavy" and
            2 if "torrential".
    """

    slant_range: Annotated[Pair, pair(number(-45, 45))] = (-10, 10)
    drop_length: Annotated[int | None, optional(integer(0, MAX_SIDE))] = None
    drop_width: Annotated[int, integer(1, 255)] = 1
    drop_color: Rgb = (200, 200, 200)
    blur_value: Annotated[int, integer(1, MOST_TAPS)] = 7
    brightness_coefficient: Annotated[float, number(0, 1, above=True)] = 0.7
    rain_type: Literal["drizzle", "heavy", "torrential", "default"] = "default"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        slant = rng.named("slant", rng.uniform(*self.slant_range), read=_SLANT)
        width, height = frame.canvas
        length = max(height // 8, 1) if self.drop_length is None else self.drop_length
        length = rng.named("drop_length", length, read=reading.index(MAX_SIDE + 1))
        count = int(height * _DROPS_PER_ROW[self.rain_type])
        starts = (rng.numpy().random((count, 2)) * (width, max(height - length, 1))).astype(np.intp)
        starts = rng.named("rain_drops", starts, read=reading.array((-1, 2), 0, (width - 1, height - 1), np.intp))
        return self._steps(frame, starts, slant, length)

    def _steps(self, frame: Frame, starts: Array, slant: float, length: int) -> Steps:
        """Return the steps for streaks that begin at `starts`, which are rows of whole (x, y)."""
        streak = _streak(math.floor(slant), length, self.drop_width, frame.canvas[1])
        box = (1 / self.blur_value,) * self.blur_value + (() if self.blur_value % 2 else (0.0,))
        blur: list[Step] = [Filter([box, box])] if self.blur_value > 1 else []
        drops = Layer(_streaks(frame.canvas, starts, streak), blur)
        return [Pixel(add_layer, drops, paint(self.drop_color, frame)), Pixel(gain, self.brightness_coefficient, 0.0)]
