"""The marks that people draw on figures and scans."""

import math
import string
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal, TypeVar

import numpy as np

from ...arguments import dataclass, integer, number, one_of, optional, pair, sequence
from ...steps import Canvas, Encoding, Layer, Math, Pixel, Steps, Table, Value, formula
from ...steps.form import MAX_SIDE
from ..fields import IntegerPair, Pair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .pens import MOST_MARKS, Mark, Point, numbered, text_size

T = TypeVar("T")
Weights = Annotated[tuple[float, ...] | Any, sequence(number(0))]

_ELEMENTS = "text", "rectangle", "arrow", "line", "callout"
_STYLES = "solid", "dashed", "dotted"
_CHARACTERS = string.ascii_uppercase + string.digits
_MARGIN = 10
"""A mark that lies at an edge is at most so many pixels from it."""


@formula("stepped", clamps=False, replaces=True)
def _marked(xp: Math, value: Value, mark: Value, colours: Value, channels: Value) -> Value:
    """Paint the colour of the mark that has this number. The first has the number 1."""
    return xp.where(mark > 0.0, colours[(mark - 1.0) * channels + xp.to_float(xp.channel)], value)


def _weighted(rng: Rng, options: Sequence[T], weights: Sequence[float]) -> T:
    totals = list(accumulate(weights))
    drawn = rng.random() * totals[-1]
    return options[sum(total <= drawn for total in totals[:-1])]


def _towards(start: Point, angle: float, length: float, canvas: Canvas) -> Point:
    """Return the pixel of the canvas that is nearest to the end of this line."""
    x, y = start[0] + round(length * math.cos(angle)), start[1] + round(length * math.sin(angle))
    return min(max(x, 0), canvas[0] - 1), min(max(y, 0), canvas[1] - 1)


@dataclass
class AnnotationArtifacts(ImageOnlyTransform):
    """Draw text, boxes, arrows and lines on the picture, like the markup of scientific figures.

    Args:
        element_types: The kinds of mark to choose from. A "callout" is a box with lines to the picture's edges.
        element_probabilities: The weight of each of `element_types`.
        count_range: The number of marks.
        text_length_range: The number of capitals and digits in a text.
        font_scale_range: The size of text, at which 1 makes capitals about 22 pixels tall.
        thickness_range: The width of lines, in pixels. Text is bold from 2 on.
        size_ratio_range: The sides of a box, as shares of the image's.
        line_length_ratio_range: The length of a line or an arrow, as a share of the shorter side.
        tip_length_range: The length of an arrow's head, as a share of the arrow's.
        corner_prob: The probability that a text or a box lies in a corner, and that an arrow starts at an edge.
        black_white_prob: The probability that a mark is black or white. Otherwise only its first channel is lit.
        line_geometry: A line is level or upright, joins two random points, or has a random start and angle.
        line_styles: The styles to choose from, for lines, arrows and the lines of callouts.
        line_style_probabilities: The weight of each of `line_styles`.
        random_color_prob: The probability that a mark has a random level in each channel.
        color_palette: The colours from 0 to 255 to choose from, in place of black, white and red. A colour is cut to
            the image's channels, or its last level is repeated.
        color_palette_probabilities: The weight of each colour of the palette. With None they are equally likely.
        line_length_range: For "random_angle": a line's length in pixels, in place of `line_length_ratio_range`.
    """

    element_types: Annotated[tuple[str, ...] | Any, sequence(one_of(*_ELEMENTS))] = _ELEMENTS
    element_probabilities: Weights = (0.35, 0.2, 0.2, 0.15, 0.1)
    count_range: Annotated[IntegerPair, pair(integer(0, MOST_MARKS))] = (1, 3)
    text_length_range: Annotated[IntegerPair, pair(integer(1, 100))] = (1, 5)
    font_scale_range: Annotated[Pair, pair(number(0, 20, above=True))] = (0.3, 1.2)
    thickness_range: Annotated[IntegerPair, pair(integer(1, 255))] = (1, 3)
    size_ratio_range: UnitRange = (0.1, 0.35)
    line_length_ratio_range: UnitRange = (0.1, 0.8)
    tip_length_range: UnitRange = (0.2, 0.4)
    corner_prob: Probability = 0.6
    black_white_prob: Probability = 0.85
    p: Probability = 0.5
    line_geometry: Literal["axis_aligned", "random_endpoints", "random_angle"] = "axis_aligned"
    line_styles: Annotated[tuple[str, ...] | Any, sequence(one_of(*_STYLES))] = _STYLES
    line_style_probabilities: Weights = (0.55, 0.35, 0.1)
    random_color_prob: Probability = 0.0
    color_palette: Annotated[Any, optional(sequence(sequence(integer(0, 255))))] = None
    color_palette_probabilities: Annotated[Any, optional(sequence(number(0)))] = None
    line_length_range: Annotated[IntegerPair, optional(pair(integer(1, MAX_SIDE)))] = None

    _assumes_range = True

    def _check(self) -> None:
        for choices, name in (
            ("element_types", "element_probabilities"),
            ("line_styles", "line_style_probabilities"),
            ("color_palette", "color_palette_probabilities"),
        ):
            weights = getattr(self, name)
            if weights is not None and (len(weights) != len(getattr(self, choices) or ()) or not any(weights)):
                raise ValueError(f"{name} needs a weight for each of {choices}, and one of them above 0")
        if self.color_palette is not None and not (self.color_palette and all(self.color_palette)):
            raise ValueError("color_palette, or one of its colours, is empty")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        marks = rng.named("artifacts", [self._mark(rng, frame) for _ in range(rng.integer(*self.count_range))])
        if not marks:
            return []
        picture = numbered(marks, frame.canvas)
        layer = Layer(picture[..., None], encoding=Encoding.raw(picture.dtype))
        return [Pixel(_marked, layer, Table(np.divide([mark["color"] for mark in marks], 255)), frame.channels)]

    def _mark(self, rng: Rng, frame: Frame) -> Mark:
        kind = _weighted(rng, self.element_types, self.element_probabilities)
        mark = {"type": kind, "color": self._colour(rng, frame.channels)}
        mark["thickness"] = rng.integer(*self.thickness_range)
        if kind not in ("text", "rectangle"):
            mark["style"] = _weighted(rng, self.line_styles, self.line_style_probabilities)
        placed = {"text": self._text, "rectangle": self._box, "arrow": self._arrow, "line": self._line}
        return mark | placed.get(kind, self._callout)(rng, frame.canvas)

    def _colour(self, rng: Rng, channels: int) -> tuple[int, ...]:
        if rng.random() < self.random_color_prob:
            return tuple([rng.integer(0, 255) for _ in range(channels)])
        if palette := self.color_palette:
            colour = _weighted(rng, palette, self.color_palette_probabilities or [1] * len(palette))
        else:
            colour = (255 * rng.integer(0, 1),) if rng.random() < self.black_white_prob else (255, 0)
        return (colour + colour[-1:] * channels)[:channels]

    def _corner(self, rng: Rng, size: Canvas, canvas: Canvas) -> Point:
        """Draw the top left of a box of this size."""
        room = [max(full - 1 - length, 0) for full, length in zip(canvas, size)]
        if rng.random() >= self.corner_prob:
            return rng.integer(0, room[0]), rng.integer(0, room[1])
        return _near_an_end(rng, room[0]), _near_an_end(rng, room[1])

    def _text(self, rng: Rng, canvas: Canvas) -> Mark:
        text = "".join(rng.choice(_CHARACTERS) for _ in range(rng.integer(*self.text_length_range)))
        scale = rng.uniform(*self.font_scale_range)
        size = text_size(text, scale)
        left, top = self._corner(rng, size, canvas)
        return {"text": text, "origin": (left, top + size[1]), "font_scale": scale}

    def _box(self, rng: Rng, canvas: Canvas) -> Mark:
        size = tuple([min(int(full * rng.uniform(*self.size_ratio_range)), full - 1) for full in canvas])
        left, top = self._corner(rng, size, canvas)
        return {"top_left": (left, top), "bottom_right": (left + size[0], top + size[1])}

    def _callout(self, rng: Rng, canvas: Canvas) -> Mark:
        box = self._box(rng, canvas)
        (left, top), (right, bottom) = box["top_left"], box["bottom_right"]
        x, y = (left + right) // 2, (top + bottom) // 2
        lines = [((left, y), (0, y)), ((right, y), (canvas[0] - 1, y))]
        lines += ((x, top), (x, 0)), ((x, bottom), (x, canvas[1] - 1))
        return box | {"lines": rng.shuffled(lines)[: rng.integer(1, 2)]}

    def _length(self, rng: Rng, canvas: Canvas) -> int:
        return int(min(canvas) * rng.uniform(*self.line_length_ratio_range))

    def _arrow(self, rng: Rng, canvas: Canvas) -> Mark:
        x, y = _anywhere(rng, canvas)
        angle = rng.uniform(0, math.tau)
        if rng.random() < self.corner_prob:
            x, y = rng.choice([(_near_an_end(rng, canvas[0] - 1), y), (x, _near_an_end(rng, canvas[1] - 1))])
            angle = math.atan2(canvas[1] / 2 - y, canvas[0] / 2 - x) + rng.uniform(-0.25, 0.25) * math.pi
        end = _towards((x, y), angle, self._length(rng, canvas), canvas)
        return {"start": (x, y), "end": end, "tip_length": rng.uniform(*self.tip_length_range)}

    def _line(self, rng: Rng, canvas: Canvas) -> Mark:
        x, y = _anywhere(rng, canvas)
        if self.line_geometry == "random_endpoints":
            return {"start": (x, y), "end": _anywhere(rng, canvas)}
        length = self._length(rng, canvas)
        if self.line_geometry == "random_angle":
            length = rng.integer(*self.line_length_range) if self.line_length_range else length
            angle = rng.uniform(0, math.tau)
        elif rng.random() < 0.5:
            x = rng.integer(0, max(canvas[0] - 1 - length, 0))
            angle = 0.0
        else:
            y = rng.integer(0, max(canvas[1] - 1 - length, 0))
            angle = math.pi / 2
        return {"start": (x, y), "end": _towards((x, y), angle, length, canvas)}


def _anywhere(rng: Rng, canvas: Canvas) -> Point:
    return rng.integer(0, canvas[0] - 1), rng.integer(0, canvas[1] - 1)


def _near_an_end(rng: Rng, last: int) -> int:
    """Draw a whole number that lies near 0 or near `last`, and between them."""
    gap = rng.integer(0, min(_MARGIN, last))
    return rng.choice((gap, last - gap))
