"""JPEG's header, and the fast way to its pixels: libjpeg-turbo through simplejpeg, which releases the GIL."""

import struct
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The second byte of each marker that matters here.
_BASELINE = 0xC0, 0xC1
_PROGRESSIVE = 0xC2
_RESTARTS = 0xDD
_SCAN = 0xDA
_APP1 = 0xE1

_ORIENTATION_TAG = 0x0112
_SHORT = 3
"""EXIF's type for a number of 16 bits."""
_ROWS_LEFT_OVER = "extraneous bytes before marker 0xd9"


class Header(NamedTuple):
    width: int
    height: int
    components: int
    orientation: int
    height_at: int | None
    """The offset in the file at which the height is written, if decoding can stop at any row."""
    bits: int = 8


def orientation_in(exif: bytes) -> int:
    """Return the orientation in an EXIF block, from 1 to 8, or 1 (upright) if that entry can't be read.

    Only the one entry is read, so damage to other tags does no harm. Pillow's `Exif` can't do this job: it warns of
    such damage and drops all later tags, so that a photograph whose maker's name is cut off would lie on its side.
    """
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif[:2] == b"II" else ">"
    try:
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for at in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, at)
            if tag == _ORIENTATION_TAG:
                (value,) = struct.unpack_from(order + ("H" if kind == _SHORT else "I"), exif, at + 8)
                return value if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1


def read_header(stream: IO[bytes]) -> Header | None:
    """Return the header of a well-formed JPEG of 8 or 12 bits, and None for any other file.

    Pillow takes ten times as long to read it, and holds the GIL meanwhile.
    """
    if stream.read(2) != b"\xff\xd8":
        return None
    frame = b""
    orientation = 0
    height_at = None
    restarts = False
    while len(start := stream.read(4)) == 4 and start[0] == 0xFF and 0xC0 <= start[1] < 0xFF:
        marker = start[1]
        length = start[2] * 256 + start[3] - 2
        if length < 0 or len(body := stream.read(length)) < length:
            break
        if marker in _BASELINE or marker == _PROGRESSIVE:
            frame = body
            height_at = None if marker == _PROGRESSIVE else stream.tell() - length + 1
        elif marker == _APP1 and not orientation and body.startswith(b"Exif\0\0"):
            orientation = orientation_in(body)
        elif marker == _RESTARTS:
            restarts = any(body)
        elif marker == _SCAN:
            if len(frame) < 6 or frame[0] not in (8, 12):
                break
            height, width, components = struct.unpack_from(">HHB", frame, 1)
            one_scan = body[:1] == frame[5:6] and not restarts
            if height and width and components in (1, 3, 4):
                return Header(width, height, components, orientation or 1, height_at if one_scan else None, frame[0])
            break
    return None


@cache
def turbo() -> ModuleType | None:
    """Return simplejpeg, or None if the extra `jpeg` is not installed."""
    try:
        return import_module("simplejpeg")
    except ImportError:
        return None


def decode(data: bytes, header: Header, grey: bool, shrink: int, rows: int) -> NDArray[np.uint8] | None:
    """Return the stored picture at 1 / `shrink` of its size, of which only the first `rows` are sure to be filled.

    Return None if simplejpeg is missing or has any complaint, so that Pillow alone decides what counts as damaged.
    """
    library = turbo()
    if library is None or header.components == 4:
        return None
    width, height = -(-header.width // shrink), -(-header.height // shrink)
    # Colour is interpolated from the row below, so two more rows are decoded.
    kept = min(height, rows + 2) if header.height_at else height
    if shrink > 1 and min(width, kept) < 8:  # several scales would give this size
        return None
    source: bytes | bytearray = data
    if header.height_at and kept < height:
        # No maintained binding decodes a region, but each stops where the header says that the picture ends.
        source = bytearray(data)
        struct.pack_into(">H", source, header.height_at, kept * shrink)
    pixels = np.empty((height, width, 1 if grey else 3), np.uint8)
    least = {"min_height": kept, "min_width": width} if shrink > 1 else {}
    try:
        library.decode_jpeg(source, "GRAY" if grey else "RGB", buffer=pixels.reshape(-1), **least)
    except ValueError as error:
        # libjpeg reports its first complaint, and makes this one only after the last row.
        if kept == height or _ROWS_LEFT_OVER not in str(error):
            return None
    pixels[kept:] = 0
    return pixels[..., 0] if grey else pixels
