"""Two algorithms that carry a state from pixel to pixel, and so are no formulas: error diffusion and the sliding mode.

They run in generated code, from `compiled_scans`, and in NumPy and Python where that can't run.
"""

from types import ModuleType

import numpy as np

from ...jit.loading import imported, obstacle
from ...steps.parameters import LEVELS
from ..frame import Array

REACH = 2
"""How many columns to each side, and how many rows down, an error may go."""

DIFFUSIONS = {
    "floyd_steinberg": (16, (0, 0, 0, 7, 0), (0, 3, 5, 1, 0), (0, 0, 0, 0, 0)),
    "jarvis": (48, (0, 0, 0, 7, 5), (3, 5, 7, 5, 3), (1, 3, 5, 3, 1)),
    "stucki": (42, (0, 0, 0, 8, 4), (2, 4, 8, 4, 2), (1, 2, 4, 2, 1)),
    "atkinson": (8, (0, 0, 0, 1, 1), (0, 1, 1, 1, 0), (0, 0, 1, 0, 0)),
    "burkes": (32, (0, 0, 0, 8, 4), (2, 4, 8, 4, 2), (0, 0, 0, 0, 0)),
    "sierra": (32, (0, 0, 0, 5, 3), (2, 4, 5, 4, 2), (0, 2, 3, 2, 0)),
    "sierra_2row": (16, (0, 0, 0, 4, 3), (1, 2, 3, 2, 1), (0, 0, 0, 0, 0)),
    "sierra_lite": (4, (0, 0, 0, 2, 0), (0, 1, 1, 0, 0), (0, 0, 0, 0, 0)),
}
"""For each algorithm: a divisor, and the weights in the pixel's row and the next two. It is in the middle column."""

Taps = tuple[tuple[int, int, float], ...]
"""The neighbours that get some of a pixel's error, as (rows down, columns onwards, share)."""


def _compiled() -> ModuleType:
    return imported(".compiled_scans", __package__)


def diffused(plane: Array, algorithm: str, serpentine: bool) -> Array:
    """Round a plane of floats to whole numbers, and pass each pixel's error on to neighbours that come later."""
    divisor, *rows = DIFFUSIONS[algorithm]
    taps = tuple((y, x - REACH, share / divisor) for y, row in enumerate(rows) for x, share in enumerate(row) if share)
    height, width = plane.shape
    padded = np.zeros((height + REACH, width + 2 * REACH))
    inner = padded[:height, REACH:-REACH]
    inner[...] = plane
    diffuse = _diffuse_in_python if obstacle() else _compiled().diffuse
    diffuse(padded, taps, serpentine)
    return inner


def _diffuse_in_python(padded: Array, taps: Taps, serpentine: bool) -> None:
    rows = padded.tolist()
    for y, row in enumerate(rows[:-REACH]):
        way = -1 if serpentine and y % 2 else 1
        for x in range(REACH, len(row) - REACH)[::way]:
            level = (row[x] + 0.5) // 1
            error = row[x] - level
            row[x] = level
            for down, onwards, share in taps:
                rows[y + down][x + onwards * way] += error * share
    padded[...] = rows


def modes(size: int, pixels: Array) -> Array:
    """Return the commonest value in a square around each of these uint8 pixels. The lowest wins a tie."""
    reach = size // 2
    planes = np.pad(pixels.transpose(2, 0, 1), ((0, 0), (reach, reach), (reach, reach)), "reflect")
    of_plane = _modes_by_numpy if obstacle() else _compiled().modes
    return np.stack([of_plane(np.ascontiguousarray(plane), size) for plane in planes], axis=-1)


def _modes_by_numpy(padded: Array, size: int) -> Array:
    best = np.zeros(np.subtract(padded.shape, size - 1), np.int64)
    for level in np.unique(padded).tolist():
        sums = np.pad((padded == level).cumsum(0).cumsum(1), (1, 0))
        counts = sums[size:, size:] - sums[size:, :-size] - sums[:-size, size:] + sums[:-size, :-size]
        np.maximum(best, counts * LEVELS + (LEVELS - 1 - level), out=best)
    return (LEVELS - 1 - best % LEVELS).astype(np.uint8)
