"""Shadows."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, pair
from ...steps import Math, Pixel, Steps, Value, formula
from .. import reading
from ..fields import IntegerPair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .shared import Region


@formula("stepped", mixes=True, clamps=False, positional=True)
def _shade(xp: Math, channels: Value, darkness: Value, xs: Value, ys: Value, slopes: Value) -> Value:
    """Darken the pixels inside the polygon with the corners `xs` and `ys`. `slopes` has each edge's dx / dy.

    A pixel is inside if an odd number of edges cross its row to the left of it.
    """
    x, y = xp.position[:2]
    inside: Value = 0.0
    for start, top, bottom, slope in zip(xs, ys, [*ys[1:], ys[0]], slopes):
        crosses = (y >= xp.minimum(top, bottom)) & (y < xp.maximum(top, bottom)) & (x > (y - top) * slope + start)
        inside = xp.where(crosses, 1.0 - inside, inside)
    return [channel * (1.0 - inside * darkness) for channel in channels]


def shadow(corners: Sequence[Sequence[float]], darkness: float) -> Pixel:
    """Return the step that takes the share `darkness` of the light from the polygon with these (x, y) corners."""
    edges = zip(corners, [*corners[1:], corners[0]])
    slopes = tuple((x1 - x0) / (y1 - y0) if y1 != y0 else 0.0 for (x0, y0), (x1, y1) in edges)
    return Pixel(_shade, darkness, *zip(*corners), slopes)


def _read_polygons(value: Any) -> Any:
    polygons = [reading.array((-1, 2))(corners).tolist() for corners in value]
    if not all(3 <= len(corners) <= 256 for corners in polygons):
        raise ValueError("a shadow has 3 to 256 corners")
    return polygons


@dataclass
class RandomShadow(ImageOnlyTransform):
    """Darken random polygons.

    Args:
        shadow_roi: Where the polygons' corners may lie.
        num_shadows_limit: The number of polygons.
        shadow_dimension: The number of corners of each.
        shadow_intensity_range: The share of the light that is lost in a polygon.
    """

    shadow_roi: Region = (0, 0.5, 1, 1)
    num_shadows_limit: Annotated[IntegerPair, pair(integer(1, 1000))] = (1, 2)
    shadow_dimension: Annotated[int, integer(3, 256)] = 5
    shadow_intensity_range: UnitRange = (0.5, 0.5)
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        x0, y0, x1, y1 = self.shadow_roi
        width, height = frame.canvas
        polygons = []
        intensities = []
        for _ in range(rng.integer(*self.num_shadows_limit)):
            polygons.append(
                [(rng.uniform(x0, x1) * width, rng.uniform(y0, y1) * height) for _ in range(self.shadow_dimension)]
            )
            intensities.append(rng.uniform(*self.shadow_intensity_range))
        polygons = rng.named("vertices_list", polygons, lambda drawn: list(map(np.array, drawn)), _read_polygons)
        intensities = rng.named("intensities", intensities, read=reading.each(reading.SHARE))
        if len(polygons) != len(intensities):
            raise ValueError(f"vertices_list has {len(polygons)} shadows, but there are {len(intensities)} intensities")
        return list(map(shadow, polygons, intensities))
