"""Image files through Pillow, which reads most formats but narrows, stretches or inverts the numbers of some."""

import io
import re
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ..aliases import Array, PillowImage
from . import tiff
from .jpeg import orientation_in
from .samples import PLAIN_MODES, FileInfo

_UNSAFE_FORMATS = "EPS", "IPTC"
"""Pillow runs Ghostscript for the first, and the second may hold the first."""
_WIDTH, _HEIGHT, _BITS, _SAMPLES, _PLANAR, _SAMPLE_FORMAT = 256, 257, 258, 277, 284, 339
"""The numbers of TIFF tags."""
_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
"""The values of the tag _SAMPLE_FORMAT."""
_NEEDS_EXTRA = "reading this kind of TIFF needs tifffile and imagecodecs: install warpfold's `codecs` extra"


def opened(stream: IO[bytes]) -> PillowImage:
    from PIL import Image, UnidentifiedImageError

    Image.init()
    try:
        return Image.open(stream, formats=[name for name in Image.ID if name not in _UNSAFE_FORMATS])
    except UnidentifiedImageError:
        stream.seek(0)
        if stream.read(4) in tiff.SIGNATURES and not tiff.has_libraries():
            raise ImportError(_NEEDS_EXTRA) from None
        raise ValueError("is empty, damaged, or in none of the formats that Pillow reads") from None


def read_header(stream: IO[bytes]) -> FileInfo:
    image = opened(stream)
    if image.format == "TIFF":
        return _tiff_header(image)
    orientation = orientation_in(image.info.get("exif") or b"")
    # An MPO's further pictures are previews and depth maps, and a PSD's are its layers.
    animated = image.format not in ("MPO", "PSD") and getattr(image, "is_animated", False)
    mode = _mode(image)
    return FileInfo(image.size, image.format, mode, orientation, _white(image, stream), len(image.getbands()), animated)


def _mode(image: PillowImage) -> str:
    """Return Pillow's mode, but "L" for grey of any depth."""
    return "L" if image.mode[0] in "1IF" else image.mode


def _white(image: PillowImage, stream: IO[bytes]) -> int | None:
    """Return the stored number that stands for full intensity, or None for floats and signed numbers."""
    if image.format == "PPM" and image.mode not in ("1", "F"):
        arguments = image.tile[0][3]
        if image.tile[0][0] != "raw":
            return int(arguments[-1])
        return 255 if image.mode != "I" else 65535
    if image.format == "JPEG2000":
        # The SIZ segment gives each component a byte: its bits less one, and 128 if it is signed.
        depth = _byte_after(stream, b"\xff\x4f\xff\x51", 42)
        return (2 << depth) - 1 if depth < 16 else None
    if image.format == "AVIF":
        flags = _byte_after(stream, b"av1C", 6)
        return {0x40: 1023, 0x60: 4095}.get(flags & 0x60, 255)
    if image.mode in ("I", "F"):
        return None
    if image.mode == "1":
        return 1
    return 65535 if image.mode.startswith("I;16") else 255


def _byte_after(stream: IO[bytes], marker: bytes, distance: int) -> int:
    """Return the byte that lies `distance` bytes after the start of the first `marker` in the file."""
    stream.seek(0)
    data = stream.read()
    if not 0 <= (start := data.find(marker)) < len(data) - distance:
        raise ValueError("is truncated")
    return data[start + distance]


def _tiff_header(image: PillowImage) -> FileInfo:
    """Describe a TIFF without tifffile. Raise ImportError for the kinds of which Pillow would lose something."""
    tags = image.tag_v2
    bits = max(tags.get(_BITS, (1,)))
    kind = max(tags.get(_SAMPLE_FORMAT, (_UNSIGNED,)))
    bands = tags.get(_SAMPLES, 1)
    if bands == 1:
        is_whole = (kind == _UNSIGNED and bits <= 16) or (kind != _UNSIGNED and bits == 32 and tags.prefix == b"II")
        is_whole &= bits <= 8 or tags.get(tiff.PHOTOMETRIC) == tiff.BLACK_IS_ZERO
    else:
        is_whole = (kind, bits) == (_UNSIGNED, 8) or (kind, bits, tags.get(_PLANAR, 1)) == (_UNSIGNED, 16, 1)
    is_stack = image.is_animated or re.search(r'^images=(?!1$)|"truncated"', str(tags.get(tiff.DESCRIPTION)), re.M)
    white = tiff.declared_white(bits, tags) if kind == _UNSIGNED else None
    if not is_whole or is_stack or (bands > 1 and white != (1 << bits) - 1):
        raise ImportError(_NEEDS_EXTRA)
    mode = _mode(image)
    orientation = tags.get(tiff.ORIENTATION, 1)
    return FileInfo((tags[_WIDTH], tags[_HEIGHT]), "TIFF", mode, orientation, white, bands)


def samples_of(image: PillowImage, info: FileInfo, as_mask: bool) -> Array:
    """Return the stored numbers.

    Unless `as_mask`, zero is black, and a palette or another colour space becomes RGB.
    """
    if image.format == "TIFF" and image.tag_v2.get(_SAMPLES, 1) > 1:
        has_more_bands = image.tag_v2[_SAMPLES] > len(image.getbands()) or image.mode == "RGBX"
        if has_more_bands or info.white != 255:
            raise ImportError(_NEEDS_EXTRA)
    if not as_mask and info.mode not in PLAIN_MODES:
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    is_inverted = image.format == "TIFF" and image.tag_v2.get(tiff.PHOTOMETRIC, 0) == tiff.WHITE_IS_ZERO
    samples = np.array(image.convert("L") if image.mode == "1" else image)
    if info.white is None:
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    if info.white > 255:
        samples = samples.astype(np.uint16, copy=False)  # Pillow may widen them to 32 bits
    if image.format == "JPEG2000":  # whose numbers Pillow shifts to the top of their type
        return samples >> (8 * samples.itemsize - info.white.bit_length())
    if as_mask and is_inverted:
        samples = 255 - samples
    # Pillow spreads grey of under 8 bits over 0..255.
    return samples // (255 // info.white) if info.mode == "L" and info.white < 255 else samples


def netpbm_samples(data: bytes, info: FileInfo) -> Array:
    """Return the stored numbers of a PGM or a PPM. Pillow would scale them, and slowly, one at a time."""
    image = opened(io.BytesIO(data))
    decoder, _, start, _ = image.tile[0]
    shape = (image.height, image.width, len(image.getbands()))
    count = int(np.prod(shape))
    dtype = np.dtype(np.uint8 if (info.white or 0) < 256 else np.uint16)
    if decoder == "ppm_plain":
        samples = np.array(list(map(int, re.sub(rb"#.*", b"", data[start:]).split()[:count])), dtype)
    else:
        stored = min(count, (len(data) - start) // dtype.itemsize)
        samples = np.frombuffer(data, dtype.newbyteorder(">"), stored, start).astype(dtype)
    if len(samples) < count:
        raise ValueError("is truncated")
    return samples.reshape(shape if shape[2] > 1 else shape[:2])


def in_8_bits(image: PillowImage, mode: str, shrink: int) -> NDArray[np.uint8]:
    """Return the pixels in Pillow's mode "RGB" or "L". A JPEG is reduced by the factor `shrink`."""
    size = (image.width // shrink, image.height // shrink) if shrink > 1 else None
    image.draft("L" if mode == "L" else None, size)  # only JPEG's decoder heeds it
    if image.mode == "P" and image.has_transparency_data:
        image = image.convert("RGBA")  # Pillow warns of the direct way
    if image.mode == "LAB":
        image = image.convert("RGB")  # the only conversion that it has
    return np.array(image if image.mode == mode else image.convert(mode))
