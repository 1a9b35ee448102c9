"""Haematoxylin and eosin. By Beer and Lambert, each stain adds its own colour to a pixel's optical density."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, number, pair, sequence
from ...steps import Math, Pixel, Steps, Value, formula
from .. import reading
from ..fields import Flag, Pair, Probability
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .covariance import principal_axes
from .spaces import dot, luma, require_rgb

Stains = Sequence[Sequence[float]]
"""The optical densities in red, green and blue of haematoxylin, and of eosin."""

_PRESETS: dict[str, Stains] = {
    "ruifrok": ((0.644211, 0.716556, 0.266844), (0.092789, 0.954111, 0.283111)),
    "macenko": ((0.5626, 0.7201, 0.4062), (0.2159, 0.8012, 0.5581)),
    "standard": ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11)),
    "high_contrast": ((0.55, 0.88, 0.11), (0.12, 0.86, 0.49)),
    "h_heavy": ((0.75, 0.61, 0.32), (0.04, 0.93, 0.36)),
    "e_heavy": ((0.60, 0.75, 0.28), (0.17, 0.95, 0.25)),
    "dark": ((0.78, 0.55, 0.28), (0.09, 0.97, 0.21)),
    "light": ((0.57, 0.71, 0.38), (0.15, 0.89, 0.42)),
}
_TINY = 1e-6
_TISSUE = 0.85
"""Anything brighter is background."""
_SAMPLES = 1 << 14
"""Stains are estimated from at most this many pixels."""


@formula("stepped", mixes=True)
def _restain(xp: Math, rgb: Value, unmix: Value, stains: Value, scales: Value, shifts: Value, limit: Value) -> Value:
    """Separate a pixel into the amounts of two stains, scale and shift those, and mix the colour again.

    `unmix` and `stains` are 2x3 matrices, row after row. The amounts change only where the luma is below `limit`.
    """
    densities = [-xp.log(xp.maximum(channel, _TINY)) for channel in rgb]
    amounts = (dot(densities, unmix[:3]), dot(densities, unmix[3:]))
    tissue = luma(rgb) < limit
    changed = [xp.where(tissue, x * scale + shift, x) for x, scale, shift in zip(amounts, scales, shifts)]
    return [xp.exp(xp.minimum(-dot(changed, stains[channel::3]), 88.0)) for channel in range(3)]


def _unmixing(h: Sequence[float], e: Sequence[float]) -> tuple[float, ...]:
    """Return the 2x3 matrix, row after row, that takes optical densities to the least-squares amounts of h and e.

    A ridge term keeps it finite when the two stains are alike.
    """
    hh = dot(h, h) + _TINY
    he = dot(h, e)
    ee = dot(e, e) + _TINY
    rows = (ee, -he), (-he, hh)
    return tuple([(a * x + b * y) / (hh * ee - he * he) for a, b in rows for x, y in zip(h, e)])


def _densities(frame: Frame) -> Array:
    """Return the optical densities of pixels spread over the image, with a row each for red, green and blue."""
    pixels = frame.pixels()
    width, height = frame.canvas
    count = width * height
    # Multiples of the golden ratio spread evenly, and fall in step with no row length.
    picks = np.arange(count) if count <= _SAMPLES else (np.arange(_SAMPLES) * 0.6180339887 % 1 * count).astype(int)
    seen = (pixels[picks // width, picks % width].T.astype(float, "C") - frame.encoding.low) / frame.encoding.span
    known = ~np.isnan(seen).any(axis=0)
    return -np.log(np.fmin(np.fmax(seen[:, known] if known.any() else seen, _TINY), 1))


def _by_extreme_angles(densities: Array) -> Array:
    """Estimate the stains as Macenko et al. do.

    They are the directions at the 1st and 99th percentile of the angle, in the plane that holds most of the variance.
    """
    plane = principal_axes(np.cov(densities, bias=True))[1][:, :2]
    x, y = plane.T @ densities
    middle = math.atan2(y.sum(), x.sum())
    angles = middle + np.percentile(np.angle((x + y * 1j) * np.exp(-middle * 1j)), [1, 99])
    stains: Array = abs(np.column_stack([np.cos(angles), np.sin(angles)]) @ plane.T)
    return stains if stains[0, 0] > stains[1, 0] else stains[::-1]


def _by_factorising(densities: Array) -> Array:
    """Estimate the stains as Vahadane et al. do, but without their sparsity term.

    This makes 100 of Lee and Seung's non-negative updates, starting from Ruifrok's stains.
    """
    stains = np.array(_PRESETS["ruifrok"])
    amounts = stains @ densities
    for _ in range(100):
        amounts *= stains @ densities / (stains @ stains.T @ amounts + _TINY)
        stains *= amounts @ densities.T / (np.einsum("in,jn->ij", amounts, amounts) @ stains + _TINY)
        stains /= np.linalg.norm(stains, axis=1, keepdims=True) + 1e-30
    red, green, blue = stains.T
    # Albumentations' rule for which comes first. Both get the same distribution of changes.
    score = (np.arctan2(green, red) * blue - red) / (red + green + blue + _TINY)
    return stains if score[0] >= score[1] else stains[::-1]


_read_stains = sequence(sequence(reading.REAL, 3), 2)


@dataclass
class HEStain(ImageOnlyTransform):
    """Scale and shift the amounts of haematoxylin and eosin, whose colours are preset or estimated from the image.

    Args:
        method: Where the stains' colours come from: `preset`, a random preset, or an estimate from the image by
            Vahadane's or Macenko's method.
        preset: The stains' colours under the method "preset". None means "standard".
        intensity_scale_range: The factor of each stain's amount.
        intensity_shift_range: What is added to each stain's amount, in optical density.
        augment_background: Also change the pixels that are brighter than 85% of white.
    """

    method: Literal["preset", "random_preset", "vahadane", "macenko"] = "random_preset"
    preset: Literal[None, "ruifrok", "macenko", "standard", "high_contrast", "h_heavy", "e_heavy", "dark", "light"] = (
        None
    )
    intensity_scale_range: Annotated[Pair, pair(number(0))] = (0.7, 1.3)
    intensity_shift_range: Annotated[Pair, pair(number(-1, 1))] = (-0.2, 0.2)
    augment_background: Flag = False
    p: Probability = 0.5

    _assumes_range = True

    def _check(self) -> None:
        if self.preset and self.method != "preset":
            raise ValueError(f"a preset needs method='preset', not {self.method!r}")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        require_rgb(frame)
        h, e = rng.named("stain_matrix", self._stains(rng, frame), np.array, _read_stains)
        ranges = {"scale_factors": self.intensity_scale_range, "shift_values": self.intensity_shift_range}
        scales, shifts = (rng.named(name, (rng.uniform(*ends), rng.uniform(*ends))) for name, ends in ranges.items())
        limit = 3e38 if self.augment_background else _TISSUE
        return [Pixel(_restain, _unmixing(h, e), (*h, *e), scales, shifts, limit)]

    def _stains(self, rng: Rng, frame: Frame) -> Stains:
        if self.method == "random_preset":
            return _PRESETS[rng.choice(list(_PRESETS))]
        if self.method != "preset":
            densities = _densities(frame.seen_frame)
            if (stained := densities.max(axis=0) > 0.05).any():
                macenko = self.method == "macenko"
                found = _by_extreme_angles(densities[:, stained]) if macenko else _by_factorising(densities)
                return list(found.tolist())
        return _PRESETS[self.preset or "standard"]
