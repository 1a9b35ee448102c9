"""Contrast-limited adaptive histogram equalisation, with OpenCV's tiles and roundings."""

from functools import cache, partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, number, pair, sequence
from ...steps import Canvas, Histogram, Map, Math, Pixel, Steps, Survey, Table, Value, clip, formula
from ...steps.matrix import IDENTITY
from ...steps.parameters import LEVELS
from ..base import Transform
from ..fields import IntegerPair, Pair, Probability, from_one
from ..frame import Frame
from ..rng import Rng
from .lab import opencv_lightness, relit
from .spaces import is_rgb

_RANKS = np.arange(1, LEVELS + 1, dtype=np.float32)


@formula(mixes=True)
def _brightness(xp: Math, channels: Value) -> Value:
    channels = [clip(xp, channel) for channel in channels]
    return opencv_lightness(xp, channels) if len(channels) == 3 else channels[0]


@formula("stepped", mixes=True, clamps=False, positional=True)
def _adapt(xp: Math, channels: Value, curves: Value, tiles: Value, density: Value) -> Value:
    """Blend the curves of the four nearest tiles. `density` is tiles per pixel."""
    x, y = (clip(xp, (xp.position[axis] - 0.5) * density[axis] - 0.5, 0.0, tiles[axis] - 1.0) for axis in (0, 1))
    column, row, stride = xp.floor(x), xp.floor(y), tiles[0] * LEVELS

    def along_row(index: Value) -> Value:
        both = curves[index]
        left = xp.floor(both)
        return left + ((both - left) * 256.0 - left) * (x - column)

    def equalised(value: Value) -> Value:
        index = row * stride + column * LEVELS + xp.floor(value * 255.0 + 0.5)
        upper = along_row(index)
        return (upper + (along_row(index + stride) - upper) * (y - row)) * (1 / 255)

    channels = [clip(xp, channel) for channel in channels]
    return relit(xp, channels, equalised) if len(channels) == 3 else equalised(channels[0])


@cache
def _remainders() -> NDArray[Any]:
    """For each count under 256, its running total when it is dealt out to evenly spaced levels."""
    count, level = np.ogrid[:LEVELS, :LEVELS]
    return np.minimum(level // (LEVELS // np.maximum(count, 1)) + 1, count).astype(np.uint8)


def _equalise(limit: float, tile: Canvas, counts: NDArray[Any]) -> Steps:
    rows, columns = counts.shape[:2]
    area = tile[0] * tile[1]
    totals = np.minimum(counts.reshape(-1, LEVELS), max(int(min(limit, LEVELS) * area / LEVELS), 1)).cumsum(axis=1)
    # What the limit cut off is shared among all levels.
    each, remainder = np.divmod(area - totals[:, -1], LEVELS)
    curves = totals.astype(np.float32) + _remainders()[remainder]
    curves += each.astype(np.float32)[:, None] * _RANKS
    curves = np.rint(curves * np.float32(255 / area))
    # Lookups are the dearest part, so each entry carries the next tile's as its fraction.
    curves[:-1] += curves[1:] * np.float32(1 / 256)
    return [Pixel(_adapt, Table(curves), (columns, rows), (1 / tile[0], 1 / tile[1]))]


@dataclass
class CLAHE(Transform):
    """Equalise the lightness within each tile of a (columns, rows) grid, with slopes of at most about `clip_limit`."""

    clip_limit: Annotated[Pair, pair(number(1), from_one)] = 4.0
    tile_grid_size: Annotated[IntegerPair, sequence(integer(1, 256), 2)] = (8, 8)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        is_rgb(frame)
        (width, height), (columns, rows) = frame.canvas, self.tile_grid_size
        tile, padding = (width // columns, height // rows), []
        if width % columns or height % rows:
            # OpenCV then grows the tiles on both axes.
            tile = tile[0] + 1, tile[1] + 1
            padding = [Map(IDENTITY[2], (tile[0] * columns, tile[1] * rows), border="reflect_101")]
        then = partial(_equalise, rng.uniform(*self.clip_limit), tile)
        return [Survey([Histogram(_brightness, (columns, rows))], then, padding)]
