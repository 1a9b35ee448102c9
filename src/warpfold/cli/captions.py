"""A contact sheet of draws step by step, with a caption under each picture."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .pictures import BACKGROUND, CELL, GAP, contact_sheet

COLUMNS = 6
_LINE_HEIGHT = 16
_LINE_LETTERS = 38
_MOST_LINES = 6


class Captioned(NamedTuple):
    picture: np.ndarray
    title: str = ""
    details: str = ""


def _lines(cell: Captioned) -> list[str]:
    """Return the title, and then the details in lines that fit under the picture and split no short tuple."""
    glued = re.sub(r"\(.*?\)", lambda found: found[0].replace(" ", "\0"), cell.details)
    details = textwrap.wrap(glued, _LINE_LETTERS, max_lines=_MOST_LINES, break_on_hyphens=False, placeholder=" ...")
    return [cell.title[:_LINE_LETTERS], *(line.replace("\0", " ") for line in details)]


def _strip(cells: Sequence[Captioned], columns: int) -> Image.Image:
    """Return one row of pictures with their captions."""
    pictures = contact_sheet([cell.picture for cell in cells], columns)
    captions = list(map(_lines, cells))
    strip = Image.new(
        "RGB", (pictures.width, pictures.height + max(map(len, captions)) * _LINE_HEIGHT + GAP), BACKGROUND
    )
    strip.paste(pictures)
    pen = ImageDraw.Draw(strip)
    font = ImageFont.load_default(13)
    for column, lines in enumerate(captions):
        for row, line in enumerate(lines):
            corner = column * (CELL + GAP) + GAP, pictures.height + row * _LINE_HEIGHT
            pen.text(corner, line, (170, 170, 170) if row else "white", font)
    return strip


def steps_sheet(draws: Sequence[Sequence[Captioned]]) -> Image.Image:
    """Lay out the cells of each draw in rows of their own, with a line between two draws."""
    columns = min(COLUMNS, max(map(len, draws)))
    strips: list[Image.Image] = []
    for cells in draws:
        if strips:
            strips.append(Image.new("RGB", (strips[0].width, 2), (110, 110, 110)))
        strips += [_strip(cells[start : start + columns], columns) for start in range(0, len(cells), columns)]
    return Image.fromarray(np.vstack([np.asarray(strip) for strip in strips]))
