"""PNG's chunks.

Pillow sees an orientation that follows the pixels only by decoding them, and refuses a file whose colour profile or
text is over a megabyte. So the header is read here, and decoders get only the chunks that decide the pixels.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from typing import IO

from .jpeg import orientation_in
from .samples import FileInfo

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_MODES = {0: "L", 2: "RGB", 3: "P", 4: "LA", 6: "RGBA"}
_PIXEL_CHUNKS = b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"
_TEXT_CHUNKS = b"tEXt", b"zTXt", b"iTXt"
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_EXIF_KEYWORDS = b"Raw profile type exif", b"Raw profile type APP1"
"""Under these, ImageMagick and ExifTool write an EXIF block in hexadecimal, after three lines of heading."""
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:=["']|>)([1-8])""")
_MOST_TEXT = 1 << 24


def _chunks(stream: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield the type and length of each chunk, with the stream at the start of its data."""
    start = stream.seek(len(SIGNATURE))
    while len(head := stream.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        yield kind, length
        if kind == b"IEND":
            return
        start = stream.seek(start + length + 12)


def read_header(stream: IO[bytes]) -> FileInfo:
    header = b""
    animated = False
    exif_orientation = None
    text_orientation = None
    for kind, length in _chunks(stream):
        if kind == b"IHDR":
            header = stream.read(10)
        elif kind == b"acTL":
            animated = int.from_bytes(stream.read(4), "big") > 1
        elif kind == b"eXIf":
            exif_orientation = orientation_in(stream.read(min(length, _MOST_TEXT)))
        elif kind in _TEXT_CHUNKS and text_orientation in (None, 1):
            text_orientation = _orientation_in_text(kind, stream.read(min(length, _MOST_TEXT)))
    if len(header) < 10:
        raise ValueError("is truncated")
    width, height, bits, colours = struct.unpack(">IIBB", header)
    if not width or not height or colours not in _MODES or bits not in (1, 2, 4, 8, 16):
        raise ValueError("has a damaged header")
    mode = _MODES[colours]
    white = 255 if mode == "P" else (1 << bits) - 1
    orientation = exif_orientation or text_orientation or 1
    return FileInfo((width, height), "PNG", mode, orientation, white, len(mode), animated)


def _orientation_in_text(kind: bytes, chunk: bytes) -> int | None:
    """Return the orientation in a text chunk of XMP or EXIF, or None if it has none or is damaged."""
    keyword, _, text = chunk.partition(b"\0")
    if keyword != _XMP_KEYWORD and keyword not in _EXIF_KEYWORDS:
        return None
    compressed = kind == b"zTXt" or (kind == b"iTXt" and text[:1] == b"\1")
    if kind == b"zTXt":
        text = text[1:]
    elif kind == b"iTXt":
        text = text[2:].split(b"\0", 2)[-1]
    try:
        if compressed:
            text = zlib.decompressobj().decompress(text, _MOST_TEXT)
        if keyword in _EXIF_KEYWORDS:
            return orientation_in(bytes.fromhex(text.split(b"\n", 3)[-1].decode()))
    except (zlib.error, ValueError):
        return None
    found = _XMP_ORIENTATION.search(text)
    return int(found[1]) if found else None


def without_metadata(data: bytes) -> bytes:
    """Return the file with only the chunks that decide its pixels."""
    stream = io.BytesIO(data)
    kept = [memoryview(SIGNATURE)]
    for kind, length in _chunks(stream):
        if kind in _PIXEL_CHUNKS:
            start = stream.tell() - 8
            kept.append(memoryview(data)[start : start + length + 12])
    return b"".join(kept)
