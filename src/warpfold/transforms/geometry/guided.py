"""Crops that look at the labels to decide where to cut."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, number, optional, sequence
from ...steps import Canvas, Map, Steps
from ..fields import Interpolation, Key, MaskInterpolation, Pair, Probability, Side
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .crops import Share, crop, crop_anywhere, crop_between, named_crop
from .resizes import resize

_ROUNDING = 1e-9


def _check_fits(canvas: Canvas, width: int, height: int) -> None:
    if width > canvas[0] or height > canvas[1]:
        raise ValueError(f"the {height}x{width} crop is larger than the {canvas[1]}x{canvas[0]} image; pad it first")


def _crop_around_boxes(rng: Rng, frame: Frame, erosion: float) -> Map:
    width, height = canvas = frame.canvas
    boxes = frame.boxes()
    if boxes is None or not len(boxes) or erosion == 1:
        kept = rng.integer(max(1, int(height * (1 - erosion))), height)
        return crop_anywhere(rng, canvas, max(1, kept * width // height), kept)
    lefts, tops, rights, bottoms = boxes.T.tolist()
    left, right = _span_around(rng, min(lefts), max(rights), erosion, width)
    top, bottom = _span_around(rng, min(tops), max(bottoms), erosion, height)
    return crop_between(canvas, left, top, right, bottom)


def _span_around(rng: Rng, low: float, high: float, erosion: float, full: int) -> tuple[int, int]:
    """Draw a span of 0..`full` that holds `low`..`high`, less the share `erosion` of that, half at each end."""
    margin = (high - low) * erosion / 2
    return rng.integer(0, math.floor(low + margin)), rng.integer(min(math.ceil(high - margin), full), full)


@dataclass
class BBoxSafeRandomCrop(DualTransform):
    """Cut out a random box that holds all the bounding boxes.

    Args:
        erosion_rate: The share of the boxes' joint extent that may be lost. Without boxes, the crop keeps the aspect
            ratio and takes up to this share off the sides.
    """

    erosion_rate: Share = 0.0
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [named_crop(rng, frame.canvas, _crop_around_boxes(rng, frame, self.erosion_rate))]


@dataclass
class RandomSizedBBoxSafeCrop(DualTransform):
    """Crop as BBoxSafeRandomCrop does, and stretch to `height` x `width`.

    Args:
        height: The height of the result, in pixels.
        width: The width of the result, in pixels.
        erosion_rate: The share of the boxes' joint extent that may be lost.
    """

    height: Side
    width: Side
    erosion_rate: Share = 0.0
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    p: Probability = 1.0

    area_for_downscale = None

    _states_size = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        box = named_crop(rng, frame.canvas, _crop_around_boxes(rng, frame, self.erosion_rate))
        return [box, resize(box.canvas, self.width, self.height, self)]


@dataclass
class AtLeastOneBBoxRandomCrop(DualTransform):
    """Cut out `height` x `width` pixels that hold a random one of the bounding boxes, or lie in it if it is larger.

    Args:
        height: The height of the result, in pixels.
        width: The width of the result, in pixels.
        erosion_factor: The share of that box's sides that may be lost. Its last pixel never is.
    """

    height: Side
    width: Side
    erosion_factor: Share = 0.0
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = frame.canvas
        boxes = frame.boxes()
        _check_fits(canvas, self.width, self.height)
        if boxes is None or not len(boxes):
            return [named_crop(rng, canvas, crop_anywhere(rng, canvas, self.width, self.height))]
        left, top, right, bottom = boxes[rng.integer(0, len(boxes) - 1)].tolist()
        x = self._start(rng, left, right, self.width, canvas[0])
        y = self._start(rng, top, bottom, self.height, canvas[1])
        return [named_crop(rng, canvas, crop(x, y, self.width, self.height))]

    def _start(self, rng: Rng, low: float, high: float, size: int, full: int) -> int:
        """Draw the start of a crop of `size`, along a side of `full` pixels, that keeps enough of `low`..`high`."""
        kept = max((high - low) * (1 - self.erosion_factor), min(high - low, 1))
        # These cross where `kept` doesn't fit, and the starts between them then keep the most.
        ends = math.ceil(low + kept - size - _ROUNDING), math.floor(high - kept + _ROUNDING)
        return rng.integer(*sorted(min(max(end, 0), full - size) for end in ends))


def _shifts(value: Any) -> tuple[float, ...]:
    share = number(0, 1)
    return sequence(share, 2)(value) if np.ndim(value) else (0, share(value))


@dataclass
class RandomCropNearBBox(DualTransform):
    """Cut out a box that the call gives, with each of its sides moved at random.

    Args:
        max_part_shift: The furthest that the sides move, as shares of the box's (height, width). One number is for the
            width alone.
        cropping_bbox_key: The call's key that holds (x_min, y_min, x_max, y_max), in pixels of the image as this
            transform gets it.
    """

    max_part_shift: Annotated[Pair, _shifts] = (0, 0.3)
    cropping_bbox_key: Key = "cropping_bbox"
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        x_min, y_min, x_max, y_max = self._given(frame.data)
        left, right = self._moved(rng, x_min, x_max, self.max_part_shift[1], width)
        top, bottom = self._moved(rng, y_min, y_max, self.max_part_shift[0], height)
        return [named_crop(rng, frame.canvas, crop(left, top, right - left, bottom - top))]

    def _given(self, data: dict[str, Any]) -> list[float]:
        key = self.cropping_bbox_key
        if (box := data.get(key)) is None:
            raise ValueError(f"{key}: missing; pass it as in augment(image=image, {key}=[x_min, y_min, x_max, y_max])")
        try:
            corners = [float(corner) for corner in box]
        except (TypeError, ValueError):
            corners = []
        if len(corners) != 4 or not math.isfinite(sum(corners)):
            raise ValueError(f"{key}: expected four finite numbers, not {box!r}")
        return corners

    def _moved(self, rng: Rng, low: float, high: float, share: float, full: int) -> tuple[int, int]:
        """Move both ends of a span by up to this share of its length.

        If they would cross, both stay where they were.
        """
        low, high = max(math.floor(low), 0), min(math.ceil(high), full)
        if low >= high:
            raise ValueError(f"{self.cropping_bbox_key}: the box has no area in the image")
        most = round((high - low) * share)
        start = max(low + rng.integer(-most, most), 0)
        end = min(high + rng.integer(-most, most), full)
        return (start, end) if start < end else (low, high)


@dataclass
class CropNonEmptyMaskIfExists(DualTransform):
    """Cut out `height` x `width` pixels that hold a random pixel of `mask` (or of `masks`) that is not 0, if any is.

    Args:
        height: The height of the result, in pixels.
        width: The width of the result, in pixels.
        ignore_values: Values of the mask that count as 0.
        ignore_channels: Channels of the mask that count as 0.
    """

    height: Side
    width: Side
    ignore_values: Annotated[Any, optional(sequence(number()))] = None
    ignore_channels: Annotated[Any, optional(sequence(integer(0)))] = None
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = frame.canvas
        _check_fits(canvas, self.width, self.height)
        occupied = self._occupied(frame)
        places = np.flatnonzero(occupied)
        if not len(places):
            return [named_crop(rng, canvas, crop_anywhere(rng, canvas, self.width, self.height))]
        y, x = divmod(int(places[rng.integer(0, len(places) - 1)]), occupied.shape[1])
        x, y = x - rng.integer(0, self.width - 1), y - rng.integer(0, self.height - 1)
        x, y = min(max(x, 0), canvas[0] - self.width), min(max(y, 0), canvas[1] - self.height)
        return [named_crop(rng, canvas, crop(x, y, self.width, self.height))]

    def _occupied(self, frame: Frame) -> NDArray[np.bool_]:
        """Return a picture of where any mask has a value that is not 0 and not ignored."""
        masks = [mask] if (mask := frame.mask()) is not None else frame.masks()
        if masks is None:
            raise ValueError("needs `mask` or `masks`")
        occupied = np.zeros(masks[0].shape[:2] if masks else (1, 1), bool)
        for mask in masks:
            for channel in range(mask.shape[2]):
                if mask.shape[2] == 1 or channel not in (self.ignore_channels or ()):
                    plane = mask[..., channel]
                    counts = plane != 0
                    for value in self.ignore_values or ():
                        counts &= plane != value
                    occupied |= counts
        return occupied
