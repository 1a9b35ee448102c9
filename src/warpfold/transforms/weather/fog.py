"""Fog."""

import math
from typing import Annotated

import numpy as np

from ...arguments import dataclass, number
from ...steps import Canvas, Layer, Math, Pixel, Steps, Value, formula
from .. import reading
from ..fields import Probability, UnitRange
from ..filters.sizes import MOST_TAPS
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .shared import blur


@formula("linear")
def _veil(xp: Math, value: Value, depth: Value, log_clearness: Value) -> Value:
    """Blend towards white as `depth` discs do, each of which lets `exp(log_clearness)` of the value through."""
    return value + (1.0 - value) * (1.0 - xp.exp(depth * log_clearness))


def _depth(canvas: Canvas, discs: Array) -> Array:
    """Count the discs that cover each pixel.

    Each row of a disc adds 1 where it starts and takes it away where it stops, and a running sum gives the counts.
    """
    width, height = canvas
    x, y, radius = discs.T[..., None]
    down = np.arange(-radius.max(), radius.max() + 1)
    rows = y + down
    squares = radius * radius - down * down
    present = (squares >= 0) & (rows >= 0) & (rows < height)
    reach = np.sqrt(np.maximum(squares, 0), dtype=np.float32).astype(np.intp)
    changes = np.zeros((height, width + 1, 1), np.float32)
    for columns, change in ((x - reach, 1), (x + reach + 1, -1)):
        places = rows * (width + 1) + np.clip(columns, 0, width)
        np.add.at(changes.reshape(-1), places[present], np.float32(change))
    return np.cumsum(changes, axis=1, out=changes)[:, :width]


def fog(canvas: Canvas, discs: Array, opacity: float) -> Steps:
    """Return the steps that lay white discs over the image and blur it. `discs` are rows of whole (x, y, radius)."""
    radius = min(max(min(canvas) // 60, 1), MOST_TAPS // 2)
    soften = blur(0.3 * radius + 0.5, radius)
    if not len(discs):
        return soften
    return [Pixel(_veil, Layer(_depth(canvas, discs)), math.log(max(1 - opacity, 1e-9))), *soften]


def _scatter(rng: Rng, canvas: Canvas, thickness: float) -> Array:
    """Draw discs, as rows of (x, y, radius), over up to ten ever smaller boxes about the centre."""
    width, height = canvas
    cell = max(int(width // 3 * thickness), 1)
    halves: list[tuple[int, int]] = []
    counts: list[int] = []
    while len(counts) < 10 and min(width, height) > cell:
        halves.append((width // 2, height // 2))
        counts.append(int(width * height / cell**2 * thickness * 10))
        width, height = int(width * 0.9), int(height * 0.9)
    reach = np.repeat(np.array(halves, np.intp).reshape(-1, 2), counts, axis=0)
    generator = rng.numpy()
    centres = generator.integers(-reach, reach + 1) + (np.array(canvas) - 1) // 2
    largest = max(int(min(canvas) * 0.1 * thickness), 2)
    radii = generator.integers(largest // 2, largest, len(centres))
    centres = rng.named("particle_positions", centres, read=reading.array((-1, 2), dtype=np.intp))
    radii = rng.named("radiuses", radii, read=reading.array((-1,), 0, max(*canvas, 2), np.intp))
    if len(radii) != len(centres):
        raise ValueError(f"there are {len(centres)} particle_positions, but {len(radii)} radiuses")
    return np.column_stack([centres, radii])


@dataclass
class RandomFog(ImageOnlyTransform):
    """Lay faint white discs over the image, thickest at its centre, and blur it.

    Args:
        alpha_coef: The opacity of a disc is this times the fog's thickness.
        fog_coef_range: The fog's thickness, which also sets the discs' size.
    """

    alpha_coef: Annotated[float, number(0, 1)] = 0.08
    fog_coef_range: UnitRange = (0.3, 1)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        thickness = rng.named("intensity", rng.uniform(*self.fog_coef_range), read=reading.SHARE)
        return fog(frame.canvas, _scatter(rng, frame.canvas, thickness), self.alpha_coef * thickness)
