"""Choosing the part of a picture or a volume that is kept, and its size."""

import math
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, number, optional, pair, sequence
from ...steps import Canvas, Steps
from ...steps.scalars import greater, lesser
from ..fields import Fill, Interpolation, MaskFill, MaskInterpolation, Pair, Probability, side
from ..frame import Array, Frame
from ..geometry.crops import Share, crop
from ..geometry.pads import Position, margins, pad
from ..geometry.resizes import Size, resize
from ..interface import DualTransform
from ..rng import Rng
from ..volumes import maps
from ..volumes.base import VolumeTransform
from ..volumes.ties import balanced

PositiveShares = Annotated[Pair, pair(number(0, 1, above=True))]
_ROUNDING = 1e-9
_PROPOSALS = 512
"""How many random boxes of a volume are tried at once."""


@dataclass
class LetterBox(DualTransform):
    """Resize to the largest picture of the same shape that fits in `size`, and pad the rest, as YOLO does."""

    size: Size
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    position: Position = "center"
    p: Probability = 1.0

    area_for_downscale = None
    border_mode = "constant"

    _states_size = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        height, width = self.size
        scale = lesser(width / frame.canvas[0], height / frame.canvas[1])
        wide = rng.named("new_width", greater(round(frame.canvas[0] * scale), 1))
        tall = rng.named("new_height", greater(round(frame.canvas[1] * scale), 1))
        left, top = margins(rng, width - wide, height - tall, self.position)
        fitted = resize(frame.canvas, wide, tall, self)
        if fitted.canvas == (width, height):
            return [fitted]
        return [fitted, pad(rng.named("pad_left", left), rng.named("pad_top", top), (width, height), self)]


@dataclass
class BBoxSubsetSafeRandomCrop(DualTransform):
    """Cut out a random box that holds a random choice of the bounding boxes. The others may be cut or lost.

    If no box of an allowed shape can hold them, the whole picture is kept.

    Args:
        subset_fraction_range: The share of the bounding boxes that is chosen. At least one is.
        erosion_rate: The share of their joint extent that may be lost. Without boxes, the crop keeps the aspect ratio
            and takes up to this share off the sides.
        aspect_ratio_range: The crop's height over its width.
    """

    subset_fraction_range: PositiveShares = (0.5, 1.0)
    erosion_rate: Share = 0.0
    aspect_ratio_range: Annotated[Pair, pair(number(0, above=True))] = (0.5, 2.0)
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        boxes = frame.boxes()
        if boxes is None or not len(boxes):
            tall = rng.integer(max(1, int(height * (1 - self.erosion_rate))), height)
            size = max(1, tall * width // height), tall
            corner = [rng.integer(0, full - length) for full, length in zip(frame.canvas, size)]
        else:
            starts, ends = self._kept(rng, boxes, frame.canvas)
            size = self._size(rng, [end - start for start, end in zip(starts, ends)], frame.canvas)
            corner = [
                rng.integer(max(end - length, 0), min(start, full - length))
                for start, end, length, full in zip(starts, ends, size, frame.canvas)
            ]
        left, top, right, bottom = rng.named("crop_coords", (*corner, corner[0] + size[0], corner[1] + size[1]))
        return [crop(left, top, right - left, bottom - top)]

    def _kept(self, rng: Rng, boxes: Array, canvas: Canvas) -> tuple[list[int], list[int]]:
        """Choose the boxes, and return the first corner and the last of the pixels that the crop must hold."""
        low, high = self.subset_fraction_range
        least = max(math.ceil(low * len(boxes) - _ROUNDING), 1)
        count = rng.integer(least, max(math.floor(high * len(boxes) + _ROUNDING), least))
        chosen = boxes[rng.shuffled(range(len(boxes)))[:count]]
        first, last = chosen[:, :2].min(axis=0), chosen[:, 2:].max(axis=0)
        margin = (last - first) * self.erosion_rate / 2
        starts = np.clip(np.floor(first + margin + _ROUNDING), 0, np.subtract(canvas, 1))
        ends = np.clip(np.ceil(last - margin - _ROUNDING), starts + 1, canvas)
        return starts.astype(int).tolist(), ends.astype(int).tolist()

    def _size(self, rng: Rng, least: list[int], canvas: Canvas) -> tuple[int, int]:
        """Draw a height among those that have an allowed width, and then one of those widths."""
        flattest, tallest = self.aspect_ratio_range
        heights = np.arange(least[1], canvas[1] + 1)
        narrowest = np.maximum(np.ceil(heights / tallest - _ROUNDING), least[0])
        widest = np.minimum(np.floor(heights / flattest + _ROUNDING), canvas[0])
        if not (possible := np.flatnonzero(narrowest <= widest).tolist()):
            return canvas[0], canvas[1]
        row = rng.choice(possible)
        return rng.integer(int(narrowest[row]), int(widest[row])), int(heights[row])


@dataclass
class RandomResizedCrop3D(VolumeTransform):
    """Cut a box of random size and shape out of a volume, and resample it to `size`.

    If even the largest box of an allowed shape is below `scale`, that one is cut from the middle.

    Args:
        size: The (depth, height, width) of the result, in voxels.
        scale: The box's share of the volume's voxels.
        ratio: The most that the box's longest edge may be, as a multiple of its shortest. With None it has the
            proportions of `size`.
        sampling_method: "standard" draws a scale and a shape until they fit, which favours small boxes. "uniform_scale"
            draws uniformly from the scales that can fit, and then a shape that does.
    """

    size: Annotated[maps.Triple, sequence(side, 3)]
    scale: PositiveShares = (0.08, 1.0)
    ratio: Annotated[float | None, optional(number(1))] = 4 / 3
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    p: Probability = 1.0
    sampling_method: Literal["standard", "uniform_scale"] = "standard"

    _states_size = True

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        shape = np.array(canvas[::-1], float)
        if self.ratio is None:
            largest = np.multiply(self.size, (shape / self.size).min())
        else:
            largest = np.minimum(shape, shape.min() * self.ratio)
        least = self.scale[0] * shape.prod()
        most = min(self.scale[1] * shape.prod(), largest.prod())
        fits = least <= most * (1 + _ROUNDING)
        edges = self._edges(rng, shape, largest, min(least, most), most) if fits else largest
        coordinates: list[int] = []
        for edge, full in zip(edges.tolist(), canvas[::-1]):
            length = min(max(round(edge), 1), full)
            start = rng.integer(0, full - length) if fits else (full - length) // 2
            coordinates += start, start + length
        front, back, top, bottom, left, right = rng.named("crop_coords", tuple(coordinates))
        box = right - left, bottom - top, back - front
        style = maps.Style(str(self.interpolation), str(self.mask_interpolation))
        return [*maps.window(canvas, (left, top, front), box), balanced(maps.resize(box, self.size, style))]

    def _edges(self, rng: Rng, shape: Array, largest: Array, least: float, most: float) -> Array:
        """Draw the edges of a box of `least` to `most` voxels. If no random shape fits, it has the `largest`'s."""
        generator = rng.numpy()
        voxels = generator.uniform(least, most, (_PROPOSALS if self.sampling_method == "standard" else 1, 1))
        if self.ratio is not None:
            spread = math.log(self.ratio)
            logs = generator.uniform(-spread, spread, (_PROPOSALS, 3)) * (0, 1, 1)
            edges = np.exp(logs - logs.mean(axis=1, keepdims=True)) * np.cbrt(voxels)
            allowed = (np.ptp(logs, axis=1) <= spread) & (edges <= shape).all(axis=1)
            if allowed.any():
                return edges[allowed.argmax()]
        return largest * np.cbrt(voxels[0] / largest.prod())
