"""Pictures and masks as files that keep every number: PNG where it can hold them, and otherwise TIFF."""

import io
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...targets.io.files import ImageFile, image_info
from ..drawing import Draw

Encoded = tuple[str, bytes]
"""A file's extension and its content."""

_JPEG_QUALITY = 95
_LONGEST_JPEG_SIDE = 65500
_PNG_LEVEL = 1
_MAX_SAMPLE_VALUE = 281
"""The TIFF tag that declares a depth."""


def _library(name: str, pixels: NDArray[Any]) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        what = f"{pixels.dtype} of the shape {pixels.shape}"
        raise ImportError(f"writing {what} needs {name}: install warpfold's `codecs` extra") from None


def _in_pillow(pixels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _saved(picture: Image.Image, format: str, **options: int) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def _png(pixels: NDArray[Any]) -> Encoded:
    if pixels.dtype == np.uint8 or pixels.shape[2] == 1:
        return "png", _saved(_in_pillow(pixels), "PNG", compress_level=_PNG_LEVEL)
    return "png", bytes(_library("imagecodecs", pixels).png_encode(np.ascontiguousarray(pixels), level=_PNG_LEVEL))


def _tiff(pixels: NDArray[Any], is_rgb: bool = False, has_alpha: bool = False, white: int | None = None) -> Encoded:
    channels = pixels.shape[2]
    if channels == 1 and pixels.dtype in (np.int32, np.float32):
        return "tif", _saved(_in_pillow(pixels), "TIFF")
    bands = channels - (3 if is_rgb else 1) - has_alpha
    stream = io.BytesIO()
    _library("tifffile", pixels).imwrite(
        stream,
        pixels[..., 0] if channels == 1 else pixels,
        photometric="rgb" if is_rgb else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unspecified"] * bands + ["unassalpha"] * has_alpha or None,
        extratags=[(_MAX_SAMPLE_VALUE, "H", channels, [white] * channels)] if white else None,
        metadata=None,
    )
    return "tif", stream.getvalue()


def _netpbm(pixels: NDArray[Any], white: int) -> Encoded:
    """Only this format declares a white that is no whole depth."""
    height, width, channels = pixels.shape
    extension, magic = ("pgm", "P5") if channels == 1 else ("ppm", "P6")
    return extension, f"{magic} {width} {height} {white}\n".encode() + pixels.astype(">u2").tobytes()


def encoded_picture(draw: Draw) -> Encoded:
    """A JPEG stays a JPEG."""
    colours, source = draw.colours, draw.source
    pixels = colours if draw.alpha is None else np.dstack([colours, draw.alpha])
    is_plain = colours.shape[2] in (1, 3)
    if is_plain and draw.alpha is None:
        if source.format == "JPEG" and pixels.dtype == np.uint8 and max(pixels.shape) <= _LONGEST_JPEG_SIDE:
            return "jpg", _saved(_in_pillow(pixels), "JPEG", quality=_JPEG_QUALITY)
        if source.format == "PPM" and draw.white:
            return _netpbm(pixels, draw.white)
    if is_plain and pixels.dtype in (np.uint8, np.uint16) and not draw.white:
        return _png(pixels)
    is_rgb = colours.shape[2] >= 3 and source.mode != "bands"
    return _tiff(pixels, is_rgb, draw.alpha is not None, draw.white)


def palette_of(path: str) -> list[int] | None:
    return ImageFile(path, "mask")._palette().ravel().tolist() if image_info(path).mode == "P" else None


def encoded_mask(mask: NDArray[Any], palette: list[int] | None) -> Encoded:
    mask = np.atleast_3d(mask)
    if mask.dtype not in (np.uint8, np.uint16) or mask.shape[2] not in (1, 3):
        return _tiff(mask)
    if not palette or mask.dtype != np.uint8:
        return _png(mask)
    picture = _in_pillow(mask)
    picture.putpalette(palette + [0] * (768 - len(palette)))  # with a short one, Pillow would drop a fill's high bits
    return "png", _saved(picture, "PNG", compress_level=_PNG_LEVEL)
