"""The strips that AlbumentationsX draws otherwise than 2.0.8 does."""

import math
from typing import Annotated

from ...arguments import dataclass, number, optional, pair
from ...steps import Canvas, Steps
from ...transforms.dropout import FrequencyMasking, TimeMasking, XYMasking
from ...transforms.dropout.holes import Hole, erase
from ...transforms.fields import IntegerPair, Pair
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from .inheriting import refuse_unread

Share = Annotated[Pair | None, optional(pair(number(0, 1)))]


def _strip(rng: Rng, canvas: Canvas, axis: int, lengths: IntegerPair, shares: Pair | None = None) -> Hole:
    """Draw a strip that crosses the canvas. Along `axis` it is one of the `shares` of the side, or of `lengths`."""
    side = canvas[axis]
    if lengths[1] > side:
        raise ValueError(f"a strip may be {lengths[1]} pixels, but the image's {('width', 'height')[axis]} is {side}")
    length = math.floor(rng.uniform(*shares) * side) if shares else rng.integer(*lengths)
    start = rng.integer(0, side - length)
    return ((0, start), (canvas[0], length)) if axis else ((start, 0), (length, canvas[1]))


def _named(rng: Rng, holes: list[Hole]) -> list[Hole]:
    """Name the holes, which users see as rows of (x0, y0, x1, y1)."""
    return rng.named(
        "holes",
        holes,
        lambda holes: [[x, y, x + width, y + height] for (x, y), (width, height) in holes],
        lambda boxes: [((left, top), (right - left, bottom - top)) for left, top, right, bottom in boxes],
    )


@dataclass
class XYMaskingX(XYMasking):
    """Fill random strips of whole columns and of whole rows, whose sizes follow the image's.

    Args:
        mask_x_share: The width of a strip of columns as a share of the image's, in place of `mask_x_length`.
        mask_y_share: The height of a strip of rows as a share of the image's, in place of `mask_y_length`.
    """

    mask_x_share: Share = None
    mask_y_share: Share = None

    def _check(self) -> None:
        if self.mask_x_share:
            refuse_unread(self, "mask_x_length", "mask_x_share")
        if self.mask_y_share:
            refuse_unread(self, "mask_y_length", "mask_y_share")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        columns, rows = rng.integer(*self.num_masks_x), rng.integer(*self.num_masks_y)
        holes = [_strip(rng, frame.canvas, 0, self.mask_x_length, self.mask_x_share) for _ in range(columns)]
        holes += [_strip(rng, frame.canvas, 1, self.mask_y_length, self.mask_y_share) for _ in range(rows)]
        return erase(rng, frame, _named(rng, holes), self.fill, self.fill_mask)


@dataclass
class TimeMaskingX(TimeMasking):
    """Set a run of up to `time_mask_param` columns to 0, in the mask too, whenever it is applied."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return erase(rng, frame, _named(rng, [_strip(rng, frame.canvas, 0, (0, self.time_mask_param))]), 0, 0)


@dataclass
class FrequencyMaskingX(FrequencyMasking):
    """Set a run of up to `freq_mask_param` rows to 0, in the mask too, whenever it is applied."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return erase(rng, frame, _named(rng, [_strip(rng, frame.canvas, 1, (0, self.freq_mask_param))]), 0, 0)
