"""Round trips through lossy codecs. Three channels go in as blue, green and red, as they do in Albumentations."""

import io

import numpy as np

from ...jit.loading import imported, obstacle
from ..frame import Array

LONGEST_SIDES = {"jpeg": 65500, "webp": 16383}


def compressed(kind: str, quality: int, pixels: Array) -> Array:
    """Encode and decode uint8 pixels with the codec `kind`. Channels after the third are each taken as grey."""
    channels = pixels.shape[-1]
    if channels == 2:
        return compressed(kind, quality, np.pad(pixels, ((0, 0), (0, 0), (0, 1))))[..., :2]
    if channels > 3:
        parts = np.split(pixels, range(3, channels), axis=-1)
        return np.concatenate([compressed(kind, quality, part) for part in parts], axis=-1)
    if kind == "jpeg" and not obstacle():
        return imported(".jpeg", __package__).round_trip(quality, np.ascontiguousarray(pixels))
    return by_pillow(kind, quality, np.ascontiguousarray(pixels))


def by_pillow(kind: str, quality: int, pixels: Array) -> Array:
    """Encode and decode contiguous uint8 pixels of 1 or 3 channels with Pillow."""
    from PIL import Image

    size = pixels.shape[1::-1]
    file = io.BytesIO()
    mode, order = ("L", "L") if pixels.shape[-1] == 1 else ("RGB", "BGR")
    Image.frombytes(mode, size, pixels.data, "raw", order).save(file, kind, quality=quality)
    if kind == "jpeg":  # the header needs no parsing in Python
        decoded = Image.frombytes(mode, size, file.getbuffer(), "jpeg", mode, "")
    else:
        decoded = Image.open(file, formats=[kind]).convert(mode)
    return np.frombuffer(decoded.tobytes("raw", order), np.uint8).reshape(pixels.shape)
