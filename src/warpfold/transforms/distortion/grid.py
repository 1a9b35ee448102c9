"""Stretching and squeezing bands of rows and columns."""

import math
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Annotated

from ...arguments import dataclass, integer, number, pair
from ...steps import Math, Pixel, Steps, Table, Value, clip, formula
from ...steps.scalars import greater
from .. import reading
from ..fields import Border, Fill, Flag, Interpolation, MaskFill, MaskInterpolation, Pair, Probability, symmetric
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .base import KeypointMethod, bend

_FACTOR = number(0, 2)
_FEW_BANDS = 16
"""Up to this many bands, summing a ramp for each is quicker than looking a pixel's band up in a table."""


@formula(mixes=True)
def _by_ramps(xp: Math, position: Value, across: Value, down: Value) -> Value:
    """Warp each axis by a sum of clipped ramps, one for each band.

    `across` and `down` each list the axis's last pixel, the width of a band, that of its ramp, and each band's slope.
    """

    def moved(at: Value, last: Value, band: Value, ramp: Value, *slopes: Value) -> Value:
        pixel = clip(xp, at - 0.5, 0.0, last)
        shown = [clip(xp, pixel - band * float(index), 0.0, ramp) * slope for index, slope in enumerate(slopes[:-1])]
        return at + (reduce(add, shown, xp.maximum(pixel - band * float(len(shown)), 0.0) * slopes[-1]) - pixel)

    return [moved(position[0], *across), moved(position[1], *down)]


@formula(mixes=True)
def _by_tables(xp: Math, position: Value, across: Value, down: Value, *tables: Value) -> Value:
    """Warp each axis by a table that has each band's start and slope.

    `across` and `down` each list the axis's last pixel, the width of a band, and the number of bands.
    """

    def moved(at: Value, table: Value, last: Value, band: Value, count: Value) -> Value:
        pixel = clip(xp, at - 0.5, 0.0, last)
        index = xp.minimum(xp.floor(pixel / band), count)
        along = xp.minimum(pixel - band * index, xp.where(index < count, xp.maximum(band - 1.0, 1.0), last))
        return at + (table[index * 2.0] + table[index * 2.0 + 1.0] * along - pixel)

    return [moved(position[0], tables[0], *across), moved(position[1], tables[1], *down)]


@dataclass
class GridDistortion(DualTransform):
    """Cut each axis into bands, and stretch or squeeze each band.

    Args:
        num_steps: The number of bands along each axis.
        distort_limit: Each band shows 1 plus this times its own width of the input.
        normalized: Scale the bands so that together they show the whole picture.
    """

    num_steps: Annotated[int, integer(1)] = 5
    distort_limit: Annotated[Pair, pair(number(-1, 1), symmetric)] = (-0.3, 0.3)
    interpolation: Interpolation = "linear"
    normalized: Flag = True
    mask_interpolation: MaskInterpolation = "nearest"
    keypoint_remapping_method: KeypointMethod = "mask"
    p: Probability = 0.5
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        axes = []
        for name, size in zip(("steps_x", "steps_y"), frame.canvas):
            factors = self._factors(rng, size)
            factors = rng.named(name, factors, read=reading.each(_FACTOR, len(factors)))
            axes.append((size - 1, *self._bands(size, factors)))
        if self.num_steps <= _FEW_BANDS:
            warp = Pixel(_by_ramps, *[(last, band, greater(band - 1, 1), *slopes) for last, band, _, slopes in axes])
        else:
            tables = [Table(list(zip(starts, slopes))) for _, _, starts, slopes in axes]
            warp = Pixel(_by_tables, *[(last, band, len(slopes) - 1) for last, band, _, slopes in axes], *tables)
        return [bend(warp, frame.canvas, self)]

    def _factors(self, rng: Rng, size: int) -> list[float]:
        """Draw the stretch of each band, and one more for the pixels that are left over."""
        return [1 + rng.uniform(*self.distort_limit) for _ in range(min(self.num_steps, size) + 1)]

    def _bands(self, size: int, factors: list[float]) -> tuple[int, list[float], list[float]]:
        """Return the width of a band, and each band's start and slope.

        The start is the input position that its first pixel shows, and the slope is the step from there to the next
        pixel's.
        """
        band = math.floor(size / (len(factors) - 1))
        rest = size - band * (len(factors) - 1)
        shown = [band * factor for factor in factors]
        if self.normalized or rest > band:
            shown[-1] = rest * factors[-1]
        scale = size / (reduce(add, shown) or 1) if self.normalized else 1
        # As in Albumentations, a band's last pixel shows the same place as the next band's first.
        ramps = [greater(length - 1, 1) for length in [band] * (len(factors) - 1) + [rest]]
        starts = [0.0, *(edge * scale for edge in accumulate(shown[:-1]))]
        return band, starts, [extent * scale / ramp for extent, ramp in zip(shown, ramps)]
