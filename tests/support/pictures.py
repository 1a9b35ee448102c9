"""Inputs for the tests: odd, not square and not symmetric."""

from functools import cache

import numpy as np
from PIL import Image
from skimage import data


def _frozen(array):
    array.flags.writeable = False
    return array


@cache
def photo(height=121, width=163):
    return _frozen(np.array(Image.fromarray(data.astronaut()).resize((width, height), Image.Resampling.BICUBIC)))


@cache
def smooth(height=61, width=83, channels=3):
    """Waves about 60 pixels long, well inside the range."""
    y, x, c = np.ogrid[:height, :width, :channels]
    waves = 128 + 45 * np.sin(x / 11 + y / 23 + c * 1.7) + 45 * np.cos(y / 9 - x / 31 + c * 0.9)
    return _frozen(np.rint(waves).astype(np.uint8))


def speckle(*shape, dtype=np.uint8, seed=0):
    return as_type(np.random.default_rng(seed).integers(0, 256, shape, np.uint8), dtype)


def as_type(image, dtype):
    """The same 8-bit picture in another type."""
    if np.dtype(dtype).kind == "f":
        return (image / 255).astype(dtype)
    return image.astype(dtype) * dtype(np.iinfo(dtype).max // 255)


def levels(image):
    """In 8-bit grey levels."""
    image = np.asarray(image)
    return image * (255 / np.iinfo(image.dtype).max) if image.dtype.kind == "u" else image.astype(float) * 255


def distance(a, b):
    """The mean difference in grey levels."""
    assert np.shape(a) == np.shape(b)
    return np.abs(levels(a) - levels(b)).mean()


def blob(height, width, x, y, sigma=2.0):
    """A Gaussian spot at a continuous position."""
    rows, columns = np.ogrid[:height, :width]
    return np.exp(-((columns + 0.5 - x) ** 2 + (rows + 0.5 - y) ** 2) / (2 * sigma**2)).astype(np.float32)


def centroid(picture):
    """As a continuous (x, y)."""
    rows, columns = np.indices(picture.shape) + 0.5
    return np.array([(columns * picture).sum(), (rows * picture).sum()]) / picture.sum()


def bounds(mask):
    """The box around the pixels that are set."""
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
