"""Helpers that read images, describe them, and serve users' own transforms."""

from collections.abc import Mapping, Sequence
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...targets.aliases import Array
from ...targets.arrays.tensors import to_tensor
from ...targets.io.files import Source, read_image
from .calling import Helper
from .colour import normalize as _normalized

__all__ = [
    "MAX_VALUES_BY_DTYPE",
    "clip",
    "clipped",
    "get_num_channels",
    "img_to_tensor",
    "is_grayscale_image",
    "is_rgb_image",
    "preserve_channel_dim",
    "preserve_shape",
    "read_bgr_image",
    "read_grayscale",
    "read_rgb_image",
    "to_tuple",
]

MAX_VALUES_BY_DTYPE: dict[Any, float] = {
    key: 1.0 if np.dtype(kind).kind == "f" else np.iinfo(kind).max
    for kind in list[Any]([np.uint8, np.uint16, np.uint32, np.int32, np.float16, np.float32, np.float64])
    for key in (kind, np.dtype(kind))
}
"""The value of white, by type."""


def read_rgb_image(path: Source) -> Array:
    """Read an image file as red, green and blue, of 8 bits."""
    return np.require(read_image(path), requirements=["C", "W"])


def read_bgr_image(path: Source) -> Array:
    """Read an image file as blue, green and red, of 8 bits."""
    return read_image(path)[..., ::-1].copy()


def read_grayscale(path: Source) -> Array:
    """Read an image file as one channel of 8 bits."""
    return np.require(read_image(path, "grey"), requirements=["C", "W"])


def get_num_channels(image: Array) -> int:
    """Return the number of channels, which is 1 for an image without that axis."""
    return image.shape[-1] if image.ndim > 2 else 1


def is_rgb_image(image: Array) -> bool:
    """Whether it has three channels."""
    return get_num_channels(image) == 3


def is_grayscale_image(image: Array) -> bool:
    """Whether it has one channel."""
    return get_num_channels(image) == 1


def clip(img: Array, dtype: DTypeLike, maxval: float) -> Array:
    """Clamp to 0..`maxval`, and cast to `dtype`."""
    return np.clip(img, 0, maxval).astype(dtype)


def clipped(function: Helper) -> Helper:
    """Decorate a function of an image, so that its result has the image's type and lies between black and white."""

    @wraps(function)
    def decorated(img: Array, *args: Any, **kwargs: Any) -> Array:
        return clip(function(img, *args, **kwargs), img.dtype, MAX_VALUES_BY_DTYPE.get(img.dtype, 1.0))

    return decorated


def preserve_shape(function: Helper) -> Helper:
    """Decorate a function of an image, so that its result has the image's shape."""

    @wraps(function)
    def decorated(img: Array, *args: Any, **kwargs: Any) -> Array:
        return function(img, *args, **kwargs).reshape(img.shape)

    return decorated


def preserve_channel_dim(function: Helper) -> Helper:
    """Decorate a function of an image, so that a last axis of one channel isn't lost, as it is in OpenCV."""

    @wraps(function)
    def decorated(img: Array, *args: Any, **kwargs: Any) -> Array:
        result = function(img, *args, **kwargs)
        return result[..., None] if img.shape[2:] == (1,) and result.ndim == 2 else result

    return decorated


def to_tuple(param: Any, low: Any = None, bias: float | None = None) -> tuple[float, ...] | None:
    """Return a range in rising order: a pair, a number with `low`, or a number with its negative. `bias` is added."""
    if low is not None and bias is not None:
        raise ValueError("to_tuple: give low or bias, not both")
    if param is None:
        return None
    ends = list(param) if np.ndim(param) else [-param if low is None else low, param]
    if len(ends) != 2:
        raise ValueError(f"to_tuple: expected a number or a pair, not {param!r}")
    return tuple(end + (bias or 0) for end in sorted(ends))


def img_to_tensor(im: Array, normalize: Mapping[str, Sequence[float]] | None = None) -> Any:
    """Return a float32 tensor with the channels first, and uint8 divided by 255. `normalize` has a mean and a std."""
    white = 255.0 if im.dtype == np.uint8 else 1.0
    floats = _normalized(im, max_pixel_value=white, **{"mean": 0.0, "std": 1.0} if normalize is None else normalize)
    return to_tensor(np.moveaxis(floats, -1, 0))
