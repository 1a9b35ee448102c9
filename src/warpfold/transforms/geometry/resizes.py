"""Stretching the canvas to another size."""

import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, Protocol

from ...arguments import dataclass, number, numbers, optional, pair, sequence
from ...steps import Canvas, Map, Steps
from ...steps.form import MAX_SIDE
from ...steps.scalars import lesser, sqrt
from .. import reading
from ..fields import (
    IntegerPair,
    Interpolation,
    MaskInterpolation,
    Pair,
    Probability,
    Side,
    UnitRange,
    from_one,
    side,
    symmetric,
)
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .crops import crop_anywhere, crop_centre, named_crop

AreaForDownscale = Annotated[
    Literal[None, "image", "image_mask"],
    "Which targets are sampled by area, whatever their interpolation, when a side shrinks.",
]
Size = Annotated[IntegerPair, "The (height, width) of the result, in pixels.", sequence(side, 2)]


class Resampled(Protocol):
    """A transform's arguments that say how a resize samples."""

    interpolation: Interpolation
    mask_interpolation: MaskInterpolation

    @property
    def area_for_downscale(self) -> str | None: ...


def resize(canvas: Canvas, width: int, height: int, style: Resampled) -> Map:
    """Return the map that stretches the canvas to `width` x `height`, with the kernels of `style`."""
    x, y = canvas[0] / width, canvas[1] / height
    kernel, mask_kernel = str(style.interpolation), str(style.mask_interpolation)
    if style.area_for_downscale and max(x, y) > 1:
        kernel = "area"
        if style.area_for_downscale == "image_mask":
            mask_kernel = "area"
    # Only an enlargement looks past the centres of the outermost pixels.
    border = "replicate" if x < 1 or y < 1 else None
    return Map((x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 1.0), (width, height), kernel, mask_kernel, border)


@dataclass
class Resize(DualTransform):
    """Stretch to `height` x `width`.

    Args:
        height: The height of the result, in pixels.
        width: The width of the result, in pixels.
    """

    height: Side
    width: Side
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    area_for_downscale: AreaForDownscale = None
    p: Probability = 1.0

    _states_size = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [resize(frame.canvas, self.width, self.height, self)]


@dataclass
class RandomScale(DualTransform):
    """Stretch both sides by the same random factor.

    Args:
        scale_limit: The factor is 1 plus this.
    """

    scale_limit: Annotated[Pair, pair(number(-1), symmetric)] = (-0.1, 0.1)
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    area_for_downscale: AreaForDownscale = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale = rng.named("scale", 1 + rng.uniform(*self.scale_limit), read=reading.AMOUNT)
        width, height = frame.canvas
        width, height = max(1, math.trunc(width * scale)), max(1, math.trunc(height * scale))
        if max(width, height) > MAX_SIDE:
            raise ValueError(f"a scale of {scale:g} makes a side of over {MAX_SIDE} pixels")
        return [resize(frame.canvas, width, height, self)]


@dataclass
class _MaxSize(DualTransform):
    max_size: Annotated[int | tuple[int, ...] | Any, optional(numbers(side))] = None
    max_size_hw: Annotated[tuple[int | None, int | None] | None, optional(sequence(optional(side), 2))] = None
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    area_for_downscale: AreaForDownscale = None
    p: Probability = 1.0

    _states_size = True

    def _check(self) -> None:
        if (self.max_size is None) == (self.max_size_hw is None) or self.max_size_hw == (None, None):
            raise ValueError("give either max_size or max_size_hw")

    def _scaled(self, rng: Rng, canvas: Canvas, choose: Callable[[Iterable[float]], float]) -> Steps:
        size = rng.choice(self.max_size) if isinstance(self.max_size, tuple) else self.max_size
        limits = self.max_size_hw or (size, size)
        scale = rng.named(
            "scale",
            choose(limit / length for limit, length in zip(limits, reversed(canvas)) if limit),
            read=lambda value: number(0, MAX_SIDE / max(canvas))(value),
        )
        return [resize(canvas, max(1, round(canvas[0] * scale)), max(1, round(canvas[1] * scale)), self)]


@dataclass
class LongestMaxSize(_MaxSize):
    """Resize so that the picture just fits inside a size. It keeps its aspect ratio.

    Args:
        max_size: The longer side of the result, in pixels. Of several, one is chosen at random.
        max_size_hw: The greatest (height, width), in place of `max_size`. A side that is None has no limit.
    """

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return self._scaled(rng, frame.canvas, min)


@dataclass
class SmallestMaxSize(_MaxSize):
    """Resize so that the picture just covers a size. It keeps its aspect ratio.

    Args:
        max_size: The shorter side of the result, in pixels. Of several, one is chosen at random.
        max_size_hw: The least (height, width), in place of `max_size`. A side that is None has no limit.
    """

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return self._scaled(rng, frame.canvas, max)


@dataclass
class RandomResizedCrop(DualTransform):
    """Cut out a box of random area and shape, and stretch it to `size`.

    Args:
        scale: The box's area, as a share of the image's.
        ratio: The box's width over its height, which is drawn log-uniformly.
    """

    size: Size
    scale: UnitRange = (0.08, 1.0)
    ratio: Annotated[Pair, pair(number(0, above=True))] = (0.75, 4 / 3)
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    area_for_downscale: AreaForDownscale = None
    p: Probability = 1.0

    _states_size = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        box = named_crop(rng, frame.canvas, self._box(rng, frame.canvas))
        return [box, resize(box.canvas, self.size[1], self.size[0], self)]

    def _box(self, rng: Rng, canvas: Canvas) -> Map:
        full_width, full_height = canvas
        narrowest, widest = self.ratio
        for _ in range(10):
            area = full_width * full_height * rng.uniform(*self.scale)
            ratio = narrowest * (widest / narrowest) ** rng.random()
            width, height = round(sqrt(area * ratio)), round(sqrt(area / ratio))
            # This tests that the box has an area and fits, in one comparison, so that a trace needs only one guard.
            if lesser(lesser(width, full_width - width + 1), lesser(height, full_height - height + 1)) > 0:
                return crop_anywhere(rng, canvas, width, height)
        width = min(full_width, round(full_height * widest))
        height = min(full_height, round(full_width / narrowest))
        return crop_centre(canvas, max(width, 1), max(height, 1))


@dataclass
class RandomSizedCrop(DualTransform):
    """Cut out a box of random height, and stretch it to `size`. A side that is longer than the image's is cut to it.

    Args:
        min_max_height: The box's height, in pixels.
        w2h_ratio: The box's width over its height.
    """

    min_max_height: Annotated[IntegerPair, pair(side, from_one)]
    size: Size
    w2h_ratio: Annotated[float, number(0, above=True)] = 1.0
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    area_for_downscale: AreaForDownscale = None
    p: Probability = 1.0

    _states_size = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = frame.canvas
        height = rng.integer(*self.min_max_height)
        width = max(1, math.trunc(height * self.w2h_ratio))
        box = named_crop(rng, canvas, crop_anywhere(rng, canvas, min(width, canvas[0]), min(height, canvas[1])))
        return [box, resize(box.canvas, self.size[1], self.size[0], self)]
