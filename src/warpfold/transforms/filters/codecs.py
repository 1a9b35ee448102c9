"""Round trips through lossy codecs. Three channels go in as blue, green and red, as they do in Albumentations."""

import io
from collections.abc import Callable
from functools import cache

import numpy as np

from ...targets.jpeg import turbo
from ..extras import opencv
from ..frame import Array

LONGEST_SIDES = {"jpeg": 65500, "webp": 16383}


def compressed(kind: str, quality: int, pixels: Array) -> Array:
    """Of bytes with any number of channels."""
    channels = pixels.shape[-1]
    if channels == 2:
        return compressed(kind, quality, np.pad(pixels, ((0, 0), (0, 0), (0, 1))))[..., :2]
    if channels > 3:
        parts = np.split(pixels, range(3, channels), axis=-1)
        return np.concatenate([compressed(kind, quality, part) for part in parts], axis=-1)
    return _fastest(kind, channels)(kind, quality, np.ascontiguousarray(pixels))


def _by_pillow(kind: str, quality: int, pixels: Array) -> Array:
    from PIL import Image

    size, file = pixels.shape[1::-1], io.BytesIO()
    mode, order = ("L", "L") if pixels.shape[-1] == 1 else ("RGB", "BGR")
    Image.frombytes(mode, size, pixels.data, "raw", order).save(file, kind, quality=quality)
    if kind == "jpeg":  # the header needs no parsing in Python
        decoded = Image.frombytes(mode, size, file.getbuffer(), "jpeg", mode, "")
    else:
        decoded = Image.open(file, formats=[kind]).convert(mode)
    return np.frombuffer(decoded.tobytes("raw", order), np.uint8).reshape(pixels.shape)


def _by_opencv(kind: str, quality: int, pixels: Array) -> Array:
    cv2 = opencv("this codec")
    _, file = cv2.imencode(f".{kind}", pixels, (getattr(cv2, f"IMWRITE_{kind.upper()}_QUALITY"), quality))
    if kind == "jpeg" and (library := turbo()):  # it decodes sooner, but its encoder rounds differently
        return library.decode_jpeg(file, "GRAY" if pixels.shape[-1] == 1 else "BGR")
    return cv2.imdecode(file, cv2.IMREAD_GRAYSCALE if pixels.shape[-1] == 1 else cv2.IMREAD_COLOR).reshape(pixels.shape)


@cache
def _fastest(kind: str, channels: int) -> Callable[[str, int, Array], Array]:
    """Pillow defines the picture. OpenCV copies less, and stands in where its build gives the very same bytes."""
    probe = np.random.default_rng(0).integers(0, 256, (19, 37, channels), np.uint8)
    try:
        cv2 = opencv("this codec")
    except ImportError:
        return _by_pillow
    agrees = cv2.haveImageWriter(f".{kind}") and all(
        np.array_equal(_by_opencv(kind, quality, probe), _by_pillow(kind, quality, probe)) for quality in (1, 50, 100)
    )
    return _by_opencv if agrees else _by_pillow
