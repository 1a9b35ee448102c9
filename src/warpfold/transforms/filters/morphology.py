"""Dilation and erosion."""

import math
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, sequence
from ...steps import Call, Shaped, Step, Steps
from ..fields import IntegerPair, Probability
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .sizes import LARGEST_SIDE


class _AlsoOfMasks(Shaped):
    """A filter that, unlike all others, applies to masks too."""

    __slots__ = ()

    def for_mask(self) -> Step:
        """Filter a mask in its own type, outside any pass. A pass uses float32, which can't hold every label."""
        return Call(self.of)


@lru_cache(maxsize=64)
def _ellipse(width: int, height: int) -> NDArray[np.bool_]:
    """Return OpenCV's elliptical footprint, padded to odd sides. An even side has its extra cell before the centre."""
    across, down = width // 2, height // 2
    cells = np.zeros((height | 1, width | 1), bool)
    for row in range(height):
        reach = round(across * math.sqrt(1 - (row / down - 1) ** 2)) if down else across
        cells[row, across - reach : min(across + reach + 1, width)] = True
    return cells


def _sides(value: Any) -> tuple[int, ...]:
    side = integer(1, LARGEST_SIDE)
    return tuple(sorted(sequence(side, 2)(value))) if hasattr(value, "__len__") else (1, side(value))


@dataclass
class Morphological(DualTransform):
    """Take the greatest or the least value in an ellipse around each pixel, in the image and in masks.

    Boxes and points stay, since whether an object grows depends on its being brighter than what is around it.

    Args:
        scale: The ellipse's sides in pixels, and not a range: the lesser of two numbers is its width and the greater
            its height. One number n means (1, n).
        operation: "dilation" takes the greatest value, and "erosion" the least.
    """

    scale: Annotated[IntegerPair, _sides] = (2, 3)
    operation: Literal["erosion", "dilation"] = "dilation"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [_AlsoOfMasks(_ellipse(*self.scale), "maximum" if self.operation == "dilation" else "minimum")]
