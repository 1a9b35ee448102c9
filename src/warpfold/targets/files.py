"""Image files, under one policy for their size and their pixels. docs/loading.md states it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import jpeg

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
SOURCES = str, os.PathLike, bytes, bytearray, memoryview
MODES = "rgb", "grey", "stored", "mask"

_FORMATS = "JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF"
"""Pillow knows more, and runs another program for some."""
_UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}
"""For each EXIF orientation: whether to transpose, and then the directions of y and x."""


class ImageFileError(ValueError):
    """A file that is missing, is no image, is damaged or is too large. The message starts with its name."""


class FileInfo(NamedTuple):
    size: tuple[int, int]
    """(width, height), upright."""
    format: str
    """By content, whatever the extension: "JPEG", "PNG" and so on."""
    mode: str
    """How the pixels are stored, in Pillow's words: "RGB", "L", "P", "CMYK", "I;16" and so on."""
    orientation: int
    """EXIF's. 1 is upright."""


def _name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{len(source)} bytes>"


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # on damaged data, Pillow's plugins raise almost anything
        raise ImageFileError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def _opened(stream: IO[bytes]) -> Any:
    from PIL import Image, UnidentifiedImageError

    Image.init()
    try:
        return Image.open(stream, formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        raise ValueError(f"is empty, damaged, or in none of the formats {', '.join(_FORMATS)}") from None


def _examined(stream: IO[bytes]) -> tuple[FileInfo, jpeg.Header | None]:
    from PIL import Image

    if header := jpeg.read_header(stream):
        size, format, orientation = (header.width, header.height), "JPEG", header.orientation
        mode = {1: "L", 3: "RGB", 4: "CMYK"}[header.components]
    else:
        image = _opened(stream)
        size, format, mode = image.size, image.format, image.mode
        orientation = jpeg.orientation_in(image.info.get("exif") or b"")
        if format == "TIFF":
            size, orientation = (image.tag_v2[256], image.tag_v2[257]), image.tag_v2.get(274, 1)
    if Image.MAX_IMAGE_PIXELS and size[0] * size[1] > 2 * Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"has {size[0]} x {size[1]} pixels, over the limit of twice PIL.Image.MAX_IMAGE_PIXELS")
    return FileInfo((size[1], size[0]) if 5 <= orientation <= 8 else size, format, mode, orientation), header


def image_info(source: Source) -> FileInfo:
    """From the header alone, so a file that is damaged further on passes."""
    with _blaming(_name_of(source)):
        if not isinstance(source, str | os.PathLike):
            return _examined(io.BytesIO(source))[0]
        with open(source, "rb") as stream:
            return _examined(stream)[0]


class ImageFile:
    """A path or encoded bytes, with how to decode it. The file is read at once, and decoded on demand.

    mode: "rgb" and "grey" give 8 bits, whatever is stored. "stored" keeps the depth, grey and alpha. "mask" keeps
        the stored numbers: of a palette, the indices.
    reduced: a pipeline that shrinks a JPEG to a half or less may decode it at 1/2, 1/4 or 1/8 of its size.
    """

    def __init__(self, source: Source, mode: str = "rgb", *, reduced: bool = True) -> None:
        if not isinstance(source, SOURCES):
            raise TypeError(f"expected a path or the bytes of an image file, not {type(source).__name__}")
        if mode not in MODES:
            raise ValueError(f"mode: expected one of {', '.join(MODES)}, not {mode!r}")
        self.name, self.mode, self.reduced = _name_of(source), mode, reduced
        with _blaming(self.name):
            if isinstance(source, str | os.PathLike):
                with open(source, "rb", buffering=0) as stream:
                    source = stream.read()
            self._data = bytes(source)
            self.info, self._jpeg = _examined(io.BytesIO(self._data))

    def __repr__(self) -> str:
        return f"ImageFile({self.name!r}, mode={self.mode!r})"

    @property
    def _can_shrink(self) -> bool:
        return self._jpeg is not None

    @property
    def _reversed_axes(self) -> tuple[bool, bool]:
        """Whether the upright x and y run against the stored ones."""
        _, down, across = _UPRIGHT.get(self.info.orientation, (0, 1, 1))
        return across < 0, down < 0

    def decode(self) -> NDArray[Any]:
        """Upright, as (height, width) or (height, width, channels)."""
        return self._decoded(1, None)

    def _decoded(self, shrink: int, box: tuple[int, ...] | None) -> NDArray[Any]:
        """Only a JPEG can `shrink`. Outside the `box`, which is in upright pixels of full size, it may be black."""
        transposed, down, across = _UPRIGHT.get(self.info.orientation, (0, 1, 1))
        pixels = None
        if self._jpeg:
            rows = self._jpeg.height
            if box:
                start, end, way = (box[0], box[2], across) if transposed else (box[1], box[3], down)
                rows = max(end if way > 0 else rows - start, 1)
            grey = self.mode == "grey" or (self.mode != "rgb" and self.info.mode == "L")
            pixels = jpeg.decode(self._data, self._jpeg, grey, shrink, -(-rows // shrink))
        if pixels is None:
            with _blaming(self.name):
                pixels = self._through_pillow(shrink)
        if self.info.orientation == 1 or self.info.format == "TIFF":  # which Pillow turns itself
            return pixels
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across])

    def _through_pillow(self, shrink: int) -> NDArray[Any]:
        image = _opened(io.BytesIO(self._data))
        if self._jpeg:
            size = (image.width // shrink, image.height // shrink) if shrink > 1 else None
            image.draft("L" if self.mode == "grey" else None, size)
        packing = str(image.tile[0][3]) if image.tile else ""
        if self.mode in ("stored", "mask") and ";16" in packing and image.mode in ("RGB", "RGBA", "CMYK"):
            raise ValueError("has several channels of 16 bits, of which Pillow reads only 8; pass it as an array")
        if self.mode == "mask":
            return _numbers(image, packing)
        return _as_stored(image) if self.mode == "stored" else _in_8_bits(image, "RGB" if self.mode == "rgb" else "L")


def _array(image: Any) -> NDArray[Any]:
    pixels = np.array(image)
    # Older Pillows widen 16-bit PNGs to 32 bits, and all do so for PGM.
    widened = image.mode == "I" and image.format in ("PNG", "PPM")
    return pixels.astype(np.uint16 if widened else pixels.dtype.newbyteorder("="), copy=False)


def _numbers(image: Any, packing: str) -> NDArray[Any]:
    if image.mode == "1":
        return np.array(image.convert("L")) // 255
    stretch = {"L;2": 85, "L;4": 17}.get(packing)  # Pillow spreads so few levels over 0..255
    return _array(image) // stretch if stretch else _array(image)


def _as_stored(image: Any) -> NDArray[Any]:
    if image.mode in ("P", "PA", "CMYK", "YCbCr", "LAB"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return _array(image.convert("L") if image.mode == "1" else image)


def _in_8_bits(image: Any, mode: str) -> NDArray[Any]:
    if image.mode[0] not in "IF":
        if image.mode == "P" and image.has_transparency_data:
            image = image.convert("RGBA")  # Pillow warns of the direct way
        return np.array(image if image.mode == mode else image.convert(mode))
    deep = _array(image)
    if deep.dtype != np.uint16:
        raise ValueError(f'holds {deep.dtype}, which has no agreed white; read it with mode="stored"')
    grey = (deep >> 8).astype(np.uint8)  # as Pillow and OpenCV narrow colour; `convert` would clip
    return np.repeat(grey[..., None], 3, 2) if mode == "RGB" else grey


def read_image(source: Source, mode: str = "rgb") -> NDArray[Any]:
    """The upright pixels of a path or of encoded bytes. See ImageFile for the modes."""
    return ImageFile(source, mode).decode()


def read_mask(source: Source) -> NDArray[Any]:
    """The numbers that a file stores, upright: of a palette, the indices."""
    return ImageFile(source, "mask").decode()
