"""Stretching and squeezing bands of rows and columns."""

from itertools import accumulate
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, pair
from ...steps import Math, Pixel, Steps, Table, Value, formula
from ..base import Transform
from ..fields import Border, Fill, Flag, Interpolation, Pair, Probability, symmetric
from ..frame import Frame
from ..rng import Rng
from .base import KeypointMethod, bend
from .displacement import between, locate


@formula(mixes=True)
def _shifted(xp: Math, position: Value, dx: Any, dy: Any, canvas: Value) -> Value:
    return [
        at + between(shifts, *locate(xp, at - 0.5, size - 1.0)) for at, shifts, size in zip(position, (dx, dy), canvas)
    ]


@dataclass
class GridDistortion(Transform):
    """Cut each axis into `num_steps` bands, and let each show 1 + `distort_limit` times its own width.

    `normalized` scales the bands so that together they show the whole picture.
    """

    num_steps: Annotated[int, integer(1)] = 5
    distort_limit: Annotated[Pair, pair(number(-1, 1), symmetric)] = (-0.3, 0.3)
    interpolation: Interpolation = "linear"
    normalized: Flag = True
    mask_interpolation: Interpolation = "nearest"
    keypoint_remapping_method: KeypointMethod = "mask"
    p: Probability = 0.5
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: Fill = 0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        dx, dy = (self._shifts(size, self._factors(rng, size)) for size in frame.canvas)
        return [bend(Pixel(_shifted, dx, dy, frame.canvas), frame.canvas, self)]

    def _factors(self, rng: Rng, size: int) -> list[float]:
        """One for each band, and one for the pixels that are left over."""
        return [1 + rng.uniform(*self.distort_limit) for _ in range(min(self.num_steps, size) + 1)]

    def _shifts(self, size: int, factors: list[float]) -> Table:
        band, rest = divmod(size, len(factors) - 1)
        shown = [band * factor for factor in factors]
        if self.normalized or rest > band:
            shown[-1] = rest * factors[-1]
        scale = size / (sum(shown) or 1) if self.normalized else 1
        edges = [0.0, *(edge * scale for edge in accumulate(shown))]
        # As in Albumentations, a band's last pixel shows the same place as the next band's first.
        pixels: list[int] = []
        places: list[float] = []
        for index, length in enumerate([band] * (len(factors) - 1) + [rest]):
            ends = min(length, 2)
            pixels += (index * band, index * band + length - 1)[:ends]
            places += edges[index : index + ends]
        every = np.arange(size, dtype=float)
        return Table(np.interp(every, pixels, places) - every)
