"""Contrast-limited adaptive histogram equalisation, with OpenCV's tiles and roundings."""

import math
from typing import Annotated

from ...arguments import dataclass, integer, number, pair, sequence
from ...steps import Histogram, Map, Math, Pixel, Steps, TableMath, Value, clip, formula
from ...steps.matrix import IDENTITY
from ...steps.parameters import LEVELS
from ...steps.scalars import greater, lesser
from ...steps.tables import rounded
from ..fields import IntegerPair, Pair, Probability, from_one
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .histograms import CURVES, tabulated
from .lab import opencv_lightness, relit
from .spaces import require_grey_or_rgb


@formula(mixes=True)
def _brightness(xp: Math, channels: Value) -> Value:
    """Return the value that is equalised: the Lab lightness of a colour pixel, or the value of a grey one."""
    channels = [clip(xp, channel) for channel in channels]
    return opencv_lightness(xp, channels) if len(channels) == 3 else channels[0]


@formula("stepped", mixes=True, clamps=False, positional=True)
def _adapt(xp: Math, channels: Value, curves: Value, tiles: Value, density: Value) -> Value:
    """Apply the tone curves of the four nearest tiles, blended bilinearly.

    `tiles` is their number along x and y, and `density` is tiles per pixel. `curves` is the table from `_limited`.
    """
    x, y = (clip(xp, (xp.position[axis] - 0.5) * density[axis] - 0.5, 0.0, tiles[axis] - 1.0) for axis in (0, 1))
    column = xp.floor(x)
    row = xp.floor(y)
    stride = tiles[0] * LEVELS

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


def _limited(xp: TableMath, counts: Value, limit: Value, area: Value) -> Value:
    """Compute each tile's tone curve from its histogram, with every count cut off at `limit`.

    `area` is the number of pixels in a tile.
    """

    def curve(histogram: Value) -> Value:
        totals, total = xp.accumulate(xp.minimum(histogram, limit))
        # What the limit cut off is shared among all levels, and the remainder among evenly spaced ones.
        each = xp.floor((area - total) * (1 / LEVELS))
        remainder = area - total - each * LEVELS
        dealt = xp.floor(xp.level / xp.floor(LEVELS / xp.maximum(remainder, 1.0))) + 1.0
        shared = totals + each * (xp.level + 1.0) + xp.minimum(dealt, remainder)
        return rounded(xp, xp.single(shared * xp.single(255.0 / area)))

    # Lookups take most of the time, so each entry carries that of the next tile as its fraction.
    return curve(counts) + curve(xp.following) * (1 / 256)


@dataclass
class CLAHE(ImageOnlyTransform):
    """Equalise the lightness within each tile of a grid, with a limit on the gain in contrast.

    Args:
        clip_limit: About the steepest slope that a tile's tone curve may have.
        tile_grid_size: The number of tiles, as (columns, rows).
    """

    clip_limit: Annotated[Pair, pair(number(1), from_one)] = 4.0
    tile_grid_size: Annotated[IntegerPair, sequence(integer(1, 256), 2)] = (8, 8)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        clip_limit = rng.named("clip_limit", rng.uniform(*self.clip_limit))
        require_grey_or_rgb(frame)
        width, height = frame.canvas
        columns, rows = self.tile_grid_size
        tile = (width // columns, height // rows)
        padding = []
        if width % columns or height % rows:
            # OpenCV then grows the tiles on both axes.
            tile = tile[0] + 1, tile[1] + 1
            padding = [Map(IDENTITY[2], (tile[0] * columns, tile[1] * rows), border="reflect_101")]
        area = tile[0] * tile[1]
        limit = greater(math.trunc(lesser(clip_limit, LEVELS) * area / LEVELS), 1)
        curves = tabulated(Histogram(_brightness, (columns, rows)), _limited, limit, area, steps=padding)
        return [*curves, Pixel(_adapt, CURVES, (columns, rows), (1 / tile[0], 1 / tile[1]))]
