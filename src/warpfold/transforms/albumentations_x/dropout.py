"""Hiding the lines of a grid, or boxes within a given region."""

import math
from typing import Annotated, Any, Literal, get_args

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Canvas, Layer, Math, Pixel, Steps, Value, formula
from ...steps.form import MAX_SIDE
from ...steps.scalars import greater, lesser
from ...targets import Raster
from ..colour.spaces import luma
from ..dropout.holes import MOST_HOLES, HoleFill, HoleMaskFill, erase, erase_drawn
from ..dropout.objects import _label
from ..fields import IntegerPair, Key, Pair, Probability, UnitRange
from ..frame import Array, Frame
from ..interface import DualTransform
from ..rng import Rng
from .shared import mean_of

_, _FILL_MEANING, _hole_fill = get_args(HoleFill)
FillOrGrey = Annotated[
    Literal["grayscale"] | Any,
    f'{_FILL_MEANING} "grayscale" only takes the colour out of a hole, and hides no object.',
    lambda value: value if isinstance(value, str) and value == "grayscale" else _hole_fill(value),
]


@formula("stepped", mixes=True, clamps=False)
def _grey_in_holes(xp: Math, channels: Value, holes: Value) -> Value:
    grey = luma(channels) if len(channels) == 3 else mean_of(channels)
    return [xp.where(holes[0] > 0.0, grey, value) for value in channels]


def _starts(first: int, end: int, step: int) -> list[int]:
    """`range(first, end, step)`, in a form whose trace depends only on the length."""
    return [first + place * step for place in range((end - first + step - 1) // step)]


class _Dropout(DualTransform):
    """The base of the transforms whose holes have any shape."""

    fill: Any
    fill_mask: Any

    def _check(self) -> None:
        if self.fill == "grayscale" and self.fill_mask is not None:
            raise ValueError('fill="grayscale" hides nothing, so fill_mask must be None')

    def _erase(self, rng: Rng, frame: Frame, holes: Array) -> Steps:
        """Return the steps that fill the holes, which are a picture of their numbers, or of True for one hole."""
        hidden = (holes != 0).view(np.uint8)
        if self.fill == "grayscale":
            return [Pixel(_grey_in_holes, Layer(hidden[..., None]))]
        return erase_drawn(
            rng, frame, lambda dtype: hidden if dtype is np.uint8 else holes.astype(dtype), self.fill, self.fill_mask
        )


@dataclass
class GridMask(_Dropout):
    """Fill the lines of a square grid that has a random offset. GridDropout fills the cells instead.

    Args:
        num_grid_range: The number of cells along the shorter side.
        line_width_range: The width of a line, as a share of a cell's side.
        rotation_range: The anticlockwise angle of the grid, in radians.
    """

    num_grid_range: Annotated[IntegerPair, pair(integer(1, MAX_SIDE))] = (3, 7)
    line_width_range: UnitRange = (0.2, 0.5)
    rotation_range: Annotated[Pair, pair(number())] = (0, 0)
    fill: FillOrGrey = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        cell = greater(lesser(width, height) // rng.named("num_grid", rng.integer(*self.num_grid_range)), 2)
        share = rng.named("line_width", rng.uniform(*self.line_width_range))
        angle = rng.named("rotation", rng.uniform(*self.rotation_range))
        left, top = rng.named("offset", (rng.integer(0, cell - 1), rng.integer(0, cell - 1)))
        line = greater(math.floor(cell * share), 1) if share else 0
        if not angle and self.fill != "grayscale":
            holes = [((x, 0), (lesser(line, width - x), height)) for x in _starts(left, width, cell)]
            holes += [((0, y), (width, lesser(line, height - y))) for y in _starts(top, height, cell)]
            return erase(rng, frame, holes, self.fill, self.fill_mask)
        x = (np.arange(width, dtype=np.float32) + 0.5 - left) / cell
        y = (np.arange(height, dtype=np.float32)[:, None] + 0.5 - top) / cell
        cos, sin = math.cos(angle), math.sin(angle)
        across, down = (cells - np.floor(cells) < line / cell for cells in (x * cos - y * sin, x * sin + y * cos))
        return self._erase(rng, frame, across | down)


@dataclass
class GuidedCoarseDropout(_Dropout):
    """Fill random boxes, but only their pixels that lie in a region which the call gives.

    Each box is centred on a random pixel of the region.

    Args:
        region_key: The call's key that holds the region: 0 or 1 for each pixel of the image as this transform gets it.
            To have earlier transforms move it, name it as a "mask" in Compose's `additional_targets`.
        protected_bbox_labels: The labels of the bounding boxes that are taken out of the region.
        protection_margin: How far that protection reaches past each side of a box, as a share of its width or height.
        num_holes_range: The number of holes.
        hole_height_range: A hole's height, as a share of the image's.
        hole_width_range: A hole's width, as a share of the image's.
    """

    region_key: Key = "dropout_region"
    protected_bbox_labels: Annotated[Any, optional(sequence(_label))] = None
    protection_margin: Annotated[float, number(0)] = 0.0
    num_holes_range: Annotated[IntegerPair, pair(integer(1, MOST_HOLES))] = (1, 1)
    hole_height_range: UnitRange = (0.05, 0.2)
    hole_width_range: UnitRange = (0.05, 0.2)
    fill: FillOrGrey = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        region = self._region(frame)
        for left, top, right, bottom in self._protected(frame):
            region[top:bottom, left:right] = False
        places = np.flatnonzero(region)
        count = rng.integer(*self.num_holes_range) if len(places) else 0
        holes = rng.named("holes", [self._hole(rng, places, frame.canvas) for _ in range(count)])
        numbered = np.zeros(region.shape, np.int32)
        for rank, (left, top, right, bottom) in enumerate(holes, 1):
            numbered[top:bottom, left:right] = region[top:bottom, left:right] * rank
        return self._erase(rng, frame, numbered) if len(holes) else []

    def _region(self, frame: Frame) -> Array:
        """Return the call's region as a new boolean picture."""
        key = self.region_key
        if (given := frame.data.get(key)) is None:
            raise ValueError(f"{key}: missing; pass it in the call, as in augment(image=image, {key}=region)")
        if key in (frame.pipeline.additional_targets or ()):
            given = (frame.contents.open() or frame.data)[key]
        region = Raster(key, given, True, None).on_host()
        if region.shape != (*frame.canvas[::-1], 1):
            raise ValueError(f"{key}: its shape is {np.shape(given)}, but the image's size is {frame.canvas[::-1]}")
        allowed = region[..., 0] != 0
        if region.dtype != bool and (region[..., 0] != allowed).any():
            raise ValueError(f"{key}: it has other values than 0 and 1")
        return allowed

    def _protected(self, frame: Frame) -> list[list[int]]:
        """Return the protected boxes with their margins, in whole pixels."""
        if not self.protected_bbox_labels or (boxes := frame.boxes()) is None or not len(boxes):
            return []
        if (labels := frame.box_labels()) is None:
            raise ValueError("protected_bbox_labels needs boxes with labels: a fifth column, or label_fields")
        boxes = boxes[[label in self.protected_bbox_labels for label in labels]]
        margins = (boxes[:, 2:] - boxes[:, :2]) * self.protection_margin
        grown = np.hstack([np.floor(boxes[:, :2] - margins + 1e-6), np.ceil(boxes[:, 2:] + margins - 1e-6)])
        return grown.clip(0, MAX_SIDE).astype(int).tolist()

    def _hole(self, rng: Rng, places: Array, canvas: Canvas) -> tuple[int, int, int, int]:
        """Draw (x0, y0, x1, y1) around one of the pixels that have these flat indices."""
        width, height = canvas
        y, x = divmod(int(places[rng.integer(0, len(places) - 1)]), width)
        wide = max(int(width * rng.uniform(*self.hole_width_range)), 1)
        tall = max(int(height * rng.uniform(*self.hole_height_range)), 1)
        left, top = x - wide // 2, y - tall // 2
        return max(left, 0), max(top, 0), min(left + wide, width), min(top + tall, height)
