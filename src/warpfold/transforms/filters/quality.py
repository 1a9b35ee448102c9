"""Losses of resolution and of detail."""

from collections.abc import Mapping
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, integer, pair
from ...steps import Call, Coarse, Pixel, Steps, line
from ...steps.scalars import greater
from .. import reading
from ..colour.dtypes import BYTES
from ..fields import KERNEL_CODES, IntegerPair, Probability, UnitRange, interpolation
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import stretch, unlabelled
from ..nan import restoring_nan
from ..rng import Rng
from .codecs import LONGEST_SIDES, compressed


def _interpolation_pair(value: object) -> dict[str, str]:
    if value is None:
        return {"upscale": "nearest", "downscale": "nearest"}
    if not isinstance(value, Mapping) or set(value) != {"upscale", "downscale"}:
        raise ValueError(f"expected a dict with the keys 'downscale' and 'upscale', not {value!r}")
    return {way: interpolation(kernel) for way, kernel in value.items()}


_QUALITY = integer(1, 100)


@dataclass
class Downscale(ImageOnlyTransform):
    """Shrink the image, and enlarge it again.

    Args:
        scale_range: The factor by which each side shrinks.
        interpolation_pair: A dict with an interpolation for "downscale" and one for "upscale". None means nearest for
            both.
    """

    scale_range: UnitRange = (0.25, 0.25)
    interpolation_pair: Annotated[dict[str, Any] | Any, KERNEL_CODES, _interpolation_pair] = None
    p: Probability = 0.5

    Interpolation = dict
    """Albumentations 1.x's type for `interpolation`."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale = rng.named("scale", rng.uniform(*self.scale_range), read=reading.SHARE)
        kernels = self.interpolation_pair
        small = tuple(greater(round(side * scale), 1) for side in frame.canvas)
        down, up = (interpolation(kernels[way]) for way in ("downscale", "upscale"))
        if down == up == "nearest":
            return [Coarse(small)]
        return unlabelled([stretch(frame.canvas, small, down), stretch(small, frame.canvas, up)], frame.encoding)


@dataclass
class ImageCompression(ImageOnlyTransform):
    """Encode as JPEG or WebP and decode again, in 8 bits. Channels after the third are each compressed as grey.

    Args:
        compression_type: The codec.
        quality_range: The codec's quality, of which 100 is the best.
    """

    compression_type: Literal["jpeg", "webp"] = "jpeg"
    quality_range: Annotated[IntegerPair, pair(integer(1, 100))] = (99, 100)
    p: Probability = 0.5

    _assumes_range = True

    class ImageCompressionType(Enum):
        """Albumentations 1.x's type for `compression_type`."""

        JPEG = 0
        WEBP = 1

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        kind = self.compression_type
        quality = rng.named("quality", rng.integer(*self.quality_range), read=_QUALITY)
        if max(frame.canvas) > LONGEST_SIDES[kind]:
            raise ValueError(f"{kind} can't hold a side of {max(frame.canvas)}, only up to {LONGEST_SIDES[kind]}")
        call = Call(partial(compressed, kind, quality))
        if frame.encoding.dtype == np.uint8:
            return [call]
        there, back = (Pixel(line, 1.0, 0.0, encoding=encoding) for encoding in (BYTES, frame.encoding))
        return restoring_nan([there, call, back], frame)
