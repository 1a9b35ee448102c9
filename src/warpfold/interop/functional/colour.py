"""Helpers that change an image's values, each by a built-in transform whose ranges leave nothing to chance."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...targets.aliases import Array
from ...transforms import colour, filters
from .calling import applied
from .geometry import Mode

__all__ = [
    "blur",
    "box_blur",
    "brightness_contrast_adjust",
    "clahe",
    "downscale",
    "equalize",
    "from_float",
    "gamma_transform",
    "image_compression",
    "invert",
    "median_blur",
    "normalize",
    "posterize",
    "shift_hsv",
    "solarize",
    "to_float",
    "to_gray",
]

_GreyMethod = Literal["weighted_average", "from_lab", "desaturation", "average", "max", "pca"]


def normalize(img: Array, mean: ArrayLike, std: ArrayLike, max_pixel_value: float = 255.0) -> Array:
    """Do what `Normalize` does."""
    return applied(img, colour.Normalize(mean, std, max_pixel_value))


def to_float(img: Array, max_value: float | None = None) -> Array:
    """Do what `ToFloat` does."""
    return applied(img, colour.ToFloat(max_value))


def from_float(img: Array, dtype: DTypeLike, max_value: float | None = None) -> Array:
    """Do what `FromFloat` does."""
    return applied(img, colour.FromFloat(np.dtype(dtype), max_value))


def invert(img: Array) -> Array:
    """Subtract each value from white."""
    return applied(img, colour.InvertImg(p=1))


def gamma_transform(img: Array, gamma: float) -> Array:
    """Raise each value, as a share of white, to the power `gamma`."""
    return applied(img, colour.RandomGamma((gamma * 100,) * 2, p=1))


def brightness_contrast_adjust(img: Array, alpha: float = 1, beta: float = 0, beta_by_max: bool = False) -> Array:
    """Multiply by `alpha`, and add `beta` times white, or without `beta_by_max` times the mean of that product."""
    brightness = beta if beta_by_max else beta * alpha
    return applied(img, colour.RandomBrightnessContrast((brightness,) * 2, (alpha - 1,) * 2, beta_by_max, p=1))


def shift_hsv(img: Array, hue_shift: float, sat_shift: float, val_shift: float) -> Array:
    """Add to hue, saturation and value, in the units of `HueSaturationValue`."""
    return applied(img, colour.HueSaturationValue((hue_shift,) * 2, (sat_shift,) * 2, (val_shift,) * 2, p=1))


def solarize(img: Array, threshold: float = 128) -> Array:
    """Invert the values from the threshold up. It is a share of white, or if over 1 a level of 255, as in 1.x."""
    return applied(img, colour.Solarize((threshold / 255 if threshold > 1 else threshold,) * 2, p=1))


def posterize(img: Array, bits: int | Sequence[int]) -> Array:
    """Keep this many of 8 bits, in all channels or in each."""
    counts = np.ravel(bits).tolist()
    return applied(img, colour.Posterize([(count, count) for count in counts] if counts[1:] else counts[0], p=1))


def equalize(
    img: Array, mask: Array | None = None, mode: Literal["cv", "pil"] = "cv", by_channels: bool = True
) -> Array:
    """Do what `Equalize` does."""
    return applied(img, colour.Equalize(mode, by_channels, mask, p=1))


def clahe(img: Array, clip_limit: float = 2.0, tile_grid_size: Sequence[int] = (8, 8)) -> Array:
    """Do what `CLAHE` does, with this one limit."""
    return applied(img, colour.CLAHE((clip_limit,) * 2, tile_grid_size, p=1))


def to_gray(img: Array, num_output_channels: int = 3, method: _GreyMethod = "weighted_average") -> Array:
    """Do what `ToGray` does."""
    return applied(img, colour.ToGray(num_output_channels, method, p=1))


def image_compression(img: Array, quality: int, image_type: str) -> Array:
    """Encode as ".jpg" or ".webp" at this quality, and decode again."""
    kinds: dict[str, Literal["jpeg", "webp"]] = {".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
    if image_type not in kinds:
        raise ValueError(f"image_type: expected one of {', '.join(kinds)}, not {image_type!r}")
    return applied(img, filters.ImageCompression(kinds[image_type], (quality, quality), p=1))


def downscale(img: Array, scale: float, down_interpolation: Mode = "area", up_interpolation: Mode = "linear") -> Array:
    """Shrink by `scale`, and enlarge to the old size again."""
    kernels = {"downscale": down_interpolation, "upscale": up_interpolation}
    return applied(img, filters.Downscale((scale, scale), kernels, p=1))


def _odd(ksize: int) -> tuple[int, int]:
    if ksize % 2 != 1:
        raise ValueError(f"ksize: expected an odd number, not {ksize}")
    return ksize, ksize


def box_blur(img: Array, ksize: int) -> Array:
    """Take the mean of a square with this odd side."""
    return applied(img, filters.Blur(_odd(ksize), p=1))


blur = box_blur


def median_blur(img: Array, ksize: int) -> Array:
    """Take the median of a square with this odd side."""
    return applied(img, filters.MedianBlur(_odd(ksize), p=1))
