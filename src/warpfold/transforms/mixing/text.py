"""Writing on the picture."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from ...arguments import dataclass, number, one_of, sequence, string
from ...steps import Erase, Layer, Math, Pixel, Steps, Value, formula
from .. import reading
from ..dropout.holes import erase
from ..fields import Flag, Key, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import blend
from ..rng import Rng
from .metadata import Item, blaming, box, entry, items

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont


@formula("stepped", clamps=False)
def _inked(xp: Math, value: Value, coverage: Value, colour: Value) -> Value:
    return blend(value, colour, coverage)


@lru_cache(maxsize=128)
def _font(path: str, size: int) -> "FreeTypeFont":
    from PIL import ImageFont

    try:
        return ImageFont.truetype(path, size)
    except OSError as error:
        raise ValueError(f"font_path: can't read {path!r} as a font: {error}") from None


def _reworded(rng: Rng, words: list[str], edit: str, stopwords: Sequence[str]) -> list[str]:
    """Edit the list of words in place, and return it. The edit is made once for every two words, and at least once."""
    for _ in range(max(len(words) // 2, 1)):
        if edit == "insertion":
            words.insert(rng.integer(0, len(words)), rng.choice(stopwords))
        elif edit == "deletion" and words:
            del words[rng.integer(0, len(words) - 1)]
        elif edit == "swap" and len(words) > 1:
            first = rng.integer(0, len(words) - 1)
            second = (first + rng.integer(1, len(words) - 1)) % len(words)
            words[first], words[second] = words[second], words[first]
    return words


@dataclass
class TextImage(ImageOnlyTransform):
    """Write the texts that the call passes, and return what was written as `overlay_data`.

    Args:
        font_path: The path of a TrueType or OpenType font.
        stopwords: The words that the edit "insertion" adds.
        augmentations: The edits, of which each text gets one. None writes it as it is. A text that an edit leaves
            unchanged is left blank.
        fraction_range: The share of the texts that are written.
        font_size_fraction_range: The size of the letters, as a share of their box's height.
        font_color: The colour in 8-bit levels, whatever the image's type.
        clear_bg: Inpaint the boxes first, which needs OpenCV.
        metadata_key: The call's key that holds a list of dicts, each with a "text" and a "bbox" in shares of the sides.
    """

    font_path: Annotated[str | Any, os.fsdecode]
    stopwords: Annotated[Sequence[str], sequence(string)] = ("the", "is", "in", "at", "of")
    augmentations: Annotated[Sequence[str | None], sequence(one_of(None, "insertion", "swap", "deletion"))] = (None,)
    fraction_range: UnitRange = (1.0, 1.0)
    font_size_fraction_range: UnitRange = (0.8, 0.9)
    font_color: Annotated[Sequence[float], sequence(number(0, 255))] = (0, 0, 0)
    clear_bg: Flag = False
    metadata_key: Key = "textimage_metadata"
    p: Probability = 0.5

    def _check(self) -> None:
        if "insertion" in self.augmentations and not self.stopwords:
            raise ValueError("stopwords: 'insertion' needs at least one")
        if not self.font_color:
            raise ValueError("font_color: is empty")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        offered = items(frame, self.metadata_key)
        count = int(len(offered) * rng.uniform(*self.fraction_range))
        chosen = rng.named(
            "lines", rng.shuffled(range(len(offered)))[:count], read=reading.each(reading.index(len(offered)))
        )
        lines = [self._line(rng, frame, offered[i], i) for i in chosen]
        frame.data["overlay_data"] = lines
        if not lines:
            return []
        ink = Pixel(_inked, self._coverage(rng, frame, lines), self._colour(frame.channels))
        if not self.clear_bg:
            return [ink]
        if frame.channels not in (1, 3) or not frame.encoding.bounded:
            raise ValueError("clear_bg needs an image of 1 or 3 channels that has a value range")
        holes = [((x0, y0), (x1 - x0, y1 - y0)) for x0, y0, x1, y1 in (line["bbox_coords"] for line in lines)]
        # The new text stands for the old, so the objects there stay.
        return [*(step for step in erase(rng, frame, holes, "inpaint_telea", None) if type(step) is not Erase), ink]

    def _line(self, rng: Rng, frame: Frame, item: Item, index: int) -> dict[str, Any]:
        """Check an item, edit its text at random, and return its entry of `overlay_data`."""
        with blaming(self.metadata_key, index):
            corners = box(item, frame.canvas)
            original = entry(item, "text")
            if not isinstance(original, str):
                raise ValueError(f"text: expected a string, not {original!r}")
        text = original
        if edit := rng.choice(self.augmentations or [None]):
            text = " ".join(_reworded(rng, original.split(), edit, self.stopwords))
            text = "" if text == original else text
        return {
            "bbox_coords": corners,
            "text": rng.named("text", text),
            "original_text": original,
            "bbox_index": index,
            "font_color": self.font_color,
        }

    def _coverage(self, rng: Rng, frame: Frame, lines: Sequence[Item]) -> Layer:
        """Render the lines as a layer that holds the share of each pixel that the letters cover."""
        from PIL import Image, ImageDraw

        sheet = Image.new("L", (frame.canvas[0], frame.canvas[1]))
        pen = ImageDraw.Draw(sheet)
        for line in lines:
            left, top, _, bottom = line["bbox_coords"]
            share = rng.named("font_size_fraction", rng.uniform(*self.font_size_fraction_range), read=reading.SHARE)
            size = max(int(share * (bottom - top)), 1)
            pen.text((left, top), line["text"], 255, _font(self.font_path, size))
        return Layer(np.asarray(sheet)[..., None])

    def _colour(self, channels: int) -> tuple[float, ...]:
        """Return `font_color` as a share of white for each channel.

        One value serves all channels. A grey image takes the mean of three, and channels past the last value take 0.
        """
        values = self.font_color
        if channels == 1 or len(values) == 1:
            values = [sum(values[:3]) / len(values[:3])] * channels
        return tuple(int(value) / 255 for value in [*values, *[0] * channels][:channels])
