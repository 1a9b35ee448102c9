"""Pictures and masks as files that keep every number: PNG where it can hold them, and otherwise TIFF."""

import io
from importlib import import_module
from types import ModuleType

import numpy as np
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


def _library(name: str, pixels: np.ndarray) -> ModuleType:
    """Import an optional encoder. If it is missing, the error says which pixels needed it."""
    try:
        return import_module(name)
    except ImportError:
        what = f"{pixels.dtype} of the shape {pixels.shape}"
        raise ImportError(f"writing {what} needs {name}: install warpfold's `codecs` extra") from None


def _in_pillow(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _saved(picture: Image.Image, format: str, **options: int) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def _png(pixels: np.ndarray) -> Encoded:
    if pixels.dtype == np.uint8 or pixels.shape[2] == 1:
        return "png", _saved(_in_pillow(pixels), "PNG", compress_level=_PNG_LEVEL)
    return "png", bytes(_library("imagecodecs", pixels).png_encode(np.ascontiguousarray(pixels), level=_PNG_LEVEL))


def _tiff(pixels: np.ndarray, is_rgb: bool = False, has_alpha: bool = False, white: int | None = None) -> Encoded:
    """Encode a TIFF. `white`, if given, is declared as the largest value of a sample."""
    channels = pixels.shape[2]
    if channels == 1 and pixels.dtype in (np.int32, np.float32):
        return "tif", _saved(_in_pillow(pixels), "TIFF")
    bands = channels - (3 if is_rgb else 1) - has_alpha
    extra_samples = ["unspecified"] * bands
    if has_alpha:
        extra_samples.append("unassalpha")
    stream = io.BytesIO()
    _library("tifffile", pixels).imwrite(
        stream,
        pixels[..., 0] if channels == 1 else pixels,
        photometric="rgb" if is_rgb else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=extra_samples or None,
        extratags=[(_MAX_SAMPLE_VALUE, "H", channels, [white] * channels)] if white else None,
        metadata=None,
    )
    return "tif", stream.getvalue()


def _netpbm(pixels: np.ndarray, white: int) -> Encoded:
    """Encode a 16-bit PGM or PPM, the only format that can declare a white other than a power of two less one."""
    height, width, channels = pixels.shape
    extension, magic = ("pgm", "P5") if channels == 1 else ("ppm", "P6")
    return extension, f"{magic} {width} {height} {white}\n".encode() + pixels.astype(">u2").tobytes()


def encoded_picture(draw: Draw) -> Encoded:
    """Encode a draw's image. A JPEG stays a JPEG where that format can hold the result."""
    colours = draw.colours
    source = draw.source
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
    """Return a file's palette as a flat list of red, green and blue, or None if it has no palette."""
    return ImageFile(path, "mask")._palette().ravel().tolist() if image_info(path).mode == "P" else None


def encoded_mask(mask: np.ndarray, palette: list[int] | None) -> Encoded:
    """Encode a mask without loss, with the palette if there is one and the mask is of bytes."""
    mask = np.atleast_3d(mask)
    if mask.dtype not in (np.uint8, np.uint16) or mask.shape[2] not in (1, 3):
        return _tiff(mask)
    if not palette or mask.dtype != np.uint8:
        return _png(mask)
    picture = _in_pillow(mask)
    picture.putpalette(palette + [0] * (768 - len(palette)))  # with a short one, Pillow would drop a fill's high bits
    return "png", _saved(picture, "PNG", compress_level=_PNG_LEVEL)
