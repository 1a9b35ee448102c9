"""Drawing the marks of AnnotationArtifacts, with Pillow."""

import cmath
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...steps import Canvas
from ..frame import Array

Point = tuple[int, int]
Mark = dict[str, Any]
"""One mark's "type", "color" and "thickness", and the points that place it."""

MOST_MARKS = 255
"""Marks are told apart by one byte."""
_FONT_SIZE = 31
"""The size at which the capitals of Pillow's own font are 22 pixels tall, like those of OpenCV's at scale 1."""
_DASHES = {"dashed": (8, 6), "dotted": (2, 6)}
"""The lengths of a stroke and of a gap, in pixels."""


@lru_cache(maxsize=64)
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _font_at(scale: float) -> Any:
    return _font(max(round(scale * _FONT_SIZE), 4))


def text_size(text: str, scale: float) -> Canvas:
    """Return the width of a text, and its height above the baseline."""
    _, top, right, _ = _font_at(scale).getbbox(text, anchor="ls")
    return math.ceil(right), math.ceil(-top)


def numbered(marks: Sequence[Mark], canvas: Canvas) -> Array:
    """Return a uint8 picture in which each pixel has the number of the last mark on it, from 1, or else 0."""
    picture = Image.new("L", (canvas[0], canvas[1]))
    pen = ImageDraw.Draw(picture)
    pen.fontmode = "1"  # smooth edges would blend the numbers
    for ink, mark in enumerate(marks, 1):
        if mark["type"] == "text":
            x, y = mark["origin"]
            for shift in range(mark["thickness"]):
                pen.text((x + shift, y), mark["text"], ink, _font_at(mark["font_scale"]), "ls")
        if "top_left" in mark:
            pen.rectangle([*mark["top_left"], *mark["bottom_right"]], outline=ink, width=mark["thickness"])
        for start, end in _strokes(mark):
            pen.line([round(at) for at in (start.real, start.imag, end.real, end.imag)], ink, mark["thickness"])
    return np.asarray(picture)


def _strokes(mark: Mark) -> list[tuple[complex, complex]]:
    """Return the solid pieces of the mark's lines, from point to point."""
    strokes = []
    for line in [(mark["start"], mark["end"])] if "start" in mark else mark.get("lines", ()):
        start, end = (complex(*point) for point in line)
        length = abs(end - start)
        if mark["style"] == "solid" or not length:
            strokes.append((start, end))
        else:
            stroke, gap = _DASHES[mark["style"]]
            way = (end - start) / length
            places = range(0, math.ceil(length), stroke + gap)
            strokes += [(start + way * at, start + way * min(at + stroke, length)) for at in places]
        if "tip_length" in mark:
            barb = (start - end) * mark["tip_length"]
            strokes += [(end, end + barb * cmath.rect(1, angle)) for angle in (-math.pi / 4, math.pi / 4)]
    return strokes
