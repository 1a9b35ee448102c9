"""Cutting a box out of the canvas."""

from functools import partial
from math import trunc
from typing import Annotated, Any

from ...arguments import dataclass, integer, number
from ...steps import Canvas, Map, Steps
from .. import reading
from ..fields import Border, Fill, Flag, MaskFill, Probability, Side
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .pads import Position, margins, named_pad_params, pad, pad_to

Share = Annotated[float, number(0, 1)]


def crop(x: int, y: int, width: int, height: int) -> Map:
    """Return the map that cuts out this box, which must lie inside the canvas."""
    return Map((1.0, 0.0, x, 0.0, 1.0, y, 0.0, 0.0, 1.0), (width, height))


def crop_between(canvas: Canvas, left: int, top: int, right: int, bottom: int) -> Map:
    """Return the crop to the part of a box that is on the canvas. It has at least the pixel nearest to the corner."""
    width, height = canvas
    left, top = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
    return crop(left, top, max(min(right, width) - left, 1), max(min(bottom, height) - top, 1))


def crop_anywhere(rng: Rng, canvas: Canvas, width: int, height: int) -> Map:
    return crop(rng.integer(0, canvas[0] - width), rng.integer(0, canvas[1] - height), width, height)


def crop_centre(canvas: Canvas, width: int, height: int) -> Map:
    return crop((canvas[0] - width) // 2, (canvas[1] - height) // 2, width, height)


def _too_large(what: str, canvas: Canvas) -> ValueError:
    return ValueError(f"{what} is larger than the {canvas[1]}x{canvas[0]} image; pad_if_needed=True pads it first")


def corners_of(box: Map) -> tuple[int, ...]:
    """The (x_min, y_min, x_max, y_max) of a crop."""
    x, y = int(box.matrix[2]), int(box.matrix[5])
    return x, y, x + box.canvas[0], y + box.canvas[1]


def _read_crop(canvas: Canvas, value: Any) -> Map:
    left, top, right, bottom = reading.array((4,), 0, (*canvas, *canvas), int)(value).tolist()
    if left >= right or top >= bottom:
        raise ValueError(f"the box {value} has no area")
    return crop(left, top, right - left, bottom - top)


def named_crop(rng: Rng, canvas: Canvas, box: Map) -> Map:
    """Name a crop of this canvas by its corners."""
    return rng.named("crop_coords", box, corners_of, partial(_read_crop, canvas)) if rng.names else box


@dataclass
class _SizedCrop(DualTransform):
    """The base of the crops of a given size.

    Args:
        height: The height of the result, in pixels.
        width: The width of the result, in pixels.
        pad_if_needed: Pad an image that is smaller than the crop. Otherwise that is an error.
    """

    height: Side
    width: Side
    pad_if_needed: Flag = False
    pad_position: Position = "center"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    def _padding(self, rng: Rng, canvas: Canvas) -> tuple[list[Map], Canvas]:
        """Return the steps that pad the canvas to hold the crop, if it needs any, and the canvas after them."""
        if self.width <= canvas[0] and self.height <= canvas[1]:
            return named_pad_params(rng, canvas, [], self)
        if not self.pad_if_needed:
            raise _too_large(f"the {self.height}x{self.width} crop", canvas)
        steps = pad_to(rng, canvas, (self.width, self.height), self.pad_position, self)
        return named_pad_params(rng, canvas, steps, self)


@dataclass
class RandomCrop(_SizedCrop):
    """Cut out `height` x `width` pixels, anywhere."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps, canvas = self._padding(rng, frame.canvas)
        steps.append(named_crop(rng, canvas, crop_anywhere(rng, canvas, self.width, self.height)))
        return steps


@dataclass
class CenterCrop(_SizedCrop):
    """Cut out the middle `height` x `width` pixels."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps, canvas = self._padding(rng, frame.canvas)
        steps.append(named_crop(rng, canvas, crop_centre(canvas, self.width, self.height)))
        return steps


@dataclass
class Crop(DualTransform):
    """Cut out columns [x_min, x_max) and rows [y_min, y_max).

    Args:
        x_min: The first column that is kept.
        y_min: The first row that is kept.
        x_max: The column after the last that is kept.
        y_max: The row after the last that is kept.
        pad_if_needed: Pad an image that ends before `x_max` or `y_max`. Otherwise that is an error.
    """

    x_min: Annotated[int, integer(0)] = 0
    y_min: Annotated[int, integer(0)] = 0
    x_max: Side = 1024
    y_max: Side = 1024
    pad_if_needed: Flag = False
    pad_position: Position = "center"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    def _check(self) -> None:
        if self.x_min >= self.x_max or self.y_min >= self.y_max:
            raise ValueError(f"x {self.x_min}..{self.x_max} or y {self.y_min}..{self.y_max} is empty or reversed")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        box = crop(self.x_min, self.y_min, self.x_max - self.x_min, self.y_max - self.y_min)
        width, height = frame.canvas
        padded = max(width, self.x_max), max(height, self.y_max)
        steps = []
        if padded != frame.canvas and not self.pad_if_needed:
            raise _too_large(f"the crop to y_max={self.y_max}, x_max={self.x_max}", frame.canvas)
        if padded != frame.canvas:
            steps.append(pad(*margins(rng, padded[0] - width, padded[1] - height, self.pad_position), padded, self))
        steps, canvas = named_pad_params(rng, frame.canvas, steps, self)
        return [*steps, named_crop(rng, canvas, box)]


@dataclass
class RandomCropFromBorders(DualTransform):
    """Cut a strip of random width off each side.

    Args:
        crop_left: The most that is cut off the left, as a share of the width.
        crop_right: The most that is cut off the right, as a share of the width.
        crop_top: The most that is cut off the top, as a share of the height.
        crop_bottom: The most that is cut off the bottom, as a share of the height.
    """

    crop_left: Share = 0.1
    crop_right: Share = 0.1
    crop_top: Share = 0.1
    crop_bottom: Share = 0.1
    p: Probability = 1.0

    def _check(self) -> None:
        if self.crop_left + self.crop_right > 1 or self.crop_top + self.crop_bottom > 1:
            raise ValueError("crop_left + crop_right and crop_top + crop_bottom must each be at most 1")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        x, width = _trimmed(rng, frame.canvas[0], self.crop_left, self.crop_right)
        y, height = _trimmed(rng, frame.canvas[1], self.crop_top, self.crop_bottom)
        return [named_crop(rng, frame.canvas, crop(x, y, width, height))]


def _trimmed(rng: Rng, full: int, before: float, after: float) -> tuple[int, int]:
    """Cut up to the shares `before` and `after` off a side.

    Return the start and the length, at least 1, of the rest.
    """
    start = rng.integer(0, min(trunc(before * full), full - 1))
    return start, rng.integer(max(start + 1, trunc((1 - after) * full)), full) - start
