"""Gravel."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer
from ...steps import Canvas, Layer, Math, Pixel, Steps, Value, formula
from .. import reading
from ..colour.hls import hls_lightness, relit
from ..colour.spaces import require_grey_or_rgb
from ..fields import Probability
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .shared import Region


@formula("stepped", mixes=True)
def _relight(xp: Math, channels: Value, stones: Value) -> Value:
    (lightness,) = stones
    lit = relit(xp, channels, hls_lightness(xp, channels), lightness)
    return [xp.where(lightness > 0.0, stone, ground) for stone, ground in zip(lit, channels)]


def gravel(canvas: Canvas, stones: Iterable[Sequence[int]]) -> Steps:
    """Return the step that paints these stones, each of which is (top, bottom, left, right, 8-bit lightness)."""
    picture = np.zeros((*canvas[::-1], 1), np.uint8)
    for top, bottom, left, right, lightness in stones:
        picture[top:bottom, left:right] = lightness or 1  # 0 is bare ground
    return [Pixel(_relight, Layer(picture))]


def _read_stones(value: Any) -> Any:
    return reading.array((-1, 5), 0, (*[reading.LARGEST] * 4, 255), int)(value).tolist()


@dataclass
class RandomGravel(ImageOnlyTransform):
    """Scatter small squares of random lightness over patches of the image.

    Args:
        gravel_roi: Where the patches may lie.
        number_of_patches: The number of patches.
    """

    gravel_roi: Region = (0.1, 0.4, 0.9, 0.9)
    number_of_patches: Annotated[int, integer(1, 1000)] = 2
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        require_grey_or_rgb(frame)
        region = [int(share * side) for share, side in zip(self.gravel_roi, frame.canvas * 2)]
        stones = list(self._stones(rng, *region))
        return gravel(frame.canvas, rng.named("gravels_infos", stones, np.array, _read_stones))

    def _stones(self, rng: Rng, x0: int, y0: int, x1: int, y1: int) -> Iterator[tuple[int, ...]]:
        integer_in = rng.integer
        for _ in range(self.number_of_patches):
            width = integer_in((x1 - x0) // 10, (x1 - x0) // 5)
            height = integer_in((y1 - y0) // 10, (y1 - y0) // 5)
            left, top = integer_in(x0, x1 - width), integer_in(y0, y1 - height)
            for _ in range(width * height // 100):
                x = integer_in(left, left + width)
                y = integer_in(top, top + height)
                radius = integer_in(1, 3)
                yield max(y - radius, 0), y + radius, max(x - radius, 0), x + radius, integer_in(0, 255)
