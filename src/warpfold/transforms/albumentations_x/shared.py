"""What several of these transforms share."""

from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np

from ...arguments import number, pair
from ...steps import Call, Canvas, Encoding, Steps, Value, volumetric
from ..colour.channels import stored
from ..fields import Pair
from ..frame import Array, Frame
from ..nan import around_nan

Amounts = Annotated[Pair, pair(number(0))]
"""A range of numbers that are not negative."""


def mean_of(channels: Sequence[Value]) -> Value:
    return sum(channels[1:], channels[0]) * (1 / len(channels))


def whole_canvas(frame: Frame) -> Canvas:
    """Return (width, height), or (width, height, depth) for a volume."""
    return frame.canvas if frame.depth is None else (*frame.canvas, frame.depth)


def on_whole(steps: Steps, frame: Frame) -> Steps:
    """Declare that the steps take a volume as a whole, if the frame is that of one."""
    return steps if frame.depth is None else volumetric(steps)


def require_range(frame: Frame) -> None:
    if not frame.encoding.bounded:
        raise ValueError("needs to know black and white; give Compose a value_range")


def call_on_levels(function: Callable[[Array], Array], encoding: Encoding) -> Call:
    """Return the opaque step that applies a function of uint8 pixels, whose result is in 8-bit levels too."""

    def converted(pixels: Array) -> Array:
        if pixels.dtype == np.uint8:
            result = function(pixels)
            return result if result.dtype == np.uint8 else np.rint(result).astype(np.uint8)
        shares = (pixels.astype(np.float32) - encoding.low) / encoding.span
        result = function(np.rint(shares.clip(0, 1) * 255).astype(np.uint8))
        return stored(result / 255 * encoding.span + encoding.low, encoding)

    return Call(lambda pixels: around_nan(converted, pixels))
