"""Image files, under one policy for their size and their pixels. docs/decoding.md states it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from ..aliases import Array
from . import decoders, jpeg
from .samples import FileInfo as FileInfo
from .samples import as_rgb

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
SOURCES = str, os.PathLike, bytes, bytearray, memoryview
MODES = "rgb", "grey", "stored", "mask"

_UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}
"""For each EXIF orientation: whether to transpose, and then the directions of y and x."""


class ImageFileError(ValueError):
    """A file that is missing, is no image, is damaged or is too large. The message starts with its name."""


def _name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{len(source)} bytes>"


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn a decoder's error into an ImageFileError that starts with the file's name."""
    try:
        yield
    except MemoryError:
        raise
    except ImportError as error:  # no fault of the file, so nothing may skip it as a bad one
        raise ImportError(f"{name}: {error}") from error
    except Exception as error:  # on damaged data, decoders raise almost anything
        raise ImageFileError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def image_info(source: Source) -> FileInfo:
    """Return what a file's header says. Only the header is read, so damage further on goes unnoticed."""
    with blaming(_name_of(source)):
        if not isinstance(source, str | os.PathLike):
            return decoders.read_header(io.BytesIO(source))[0]
        with open(source, "rb") as stream:
            return decoders.read_header(stream)[0]


class ImageFile:
    """A path or encoded bytes, with how to decode it. The file is read at once, and decoded on demand.

    mode: "rgb" and "grey" give 8 bits, scaled from the depth that the file declares. "stored" keeps the depth, the
        bands and alpha. "mask" keeps the stored numbers: of a palette, the indices.
    reduced: whether a pipeline that shrinks a JPEG may decode it at 1/2, 1/4 or 1/8 of its size. None allows it only
        where the result stays within 1.5 grey levels, and True wherever the shrink is to a half or less.
    """

    _shrunk: Array | None = None
    """A smaller copy of the picture, if that is all there is of it."""

    def __init__(self, source: Source, mode: str = "rgb", *, reduced: bool | None = None) -> None:
        if not isinstance(source, SOURCES):
            raise TypeError(f"expected a path or the bytes of an image file, not {type(source).__name__}")
        if mode not in MODES:
            raise ValueError(f"mode: expected one of {', '.join(MODES)}, not {mode!r}")
        if reduced not in (None, True, False):
            raise TypeError(f"reduced: expected None, True or False, not {reduced!r}")
        self.name = _name_of(source)
        self.mode = mode
        self.reduced = reduced
        with blaming(self.name):
            if isinstance(source, str | os.PathLike):
                with open(source, "rb", buffering=0) as stream:
                    source = stream.read()
            self._data = bytes(source)
            self.info, self._jpeg = decoders.read_header(io.BytesIO(self._data))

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

    def decode(self) -> Array:
        """Return the upright pixels, as (height, width) or (height, width, channels)."""
        return self._decoded(1, None)

    def _palette(self) -> NDArray[np.uint8]:
        """Return the (red, green, blue) of each index, in a file whose mode is "P"."""
        with blaming(self.name):
            return np.array(decoders.in_pillow(self._data, self.info).getpalette(), np.uint8).reshape(-1, 3)

    def _decoded(self, shrink: int, box: tuple[int, ...] | None) -> Array:
        """Return the upright pixels, reduced by the factor `shrink`, which only a JPEG allows.

        Outside the `box`, which is in upright pixels of the full size, they may be black.
        """
        transposed, down, across = _UPRIGHT.get(self.info.orientation, (0, 1, 1))
        pixels = None
        if self._jpeg:
            rows = self._jpeg.height
            if box:
                start, end, direction = (box[0], box[2], across) if transposed else (box[1], box[3], down)
                rows = max(end if direction > 0 else rows - start, 1)
            grey = self.mode == "grey" or (self.mode != "rgb" and self.info.mode == "L")
            pixels = jpeg.decode(self._data, self._jpeg, grey, shrink, -(-rows // shrink))
        if pixels is None:
            with blaming(self.name):
                pixels = decoders.decode(self._data, self.info, self.mode, shrink)
        if decoders.comes_upright(self.info, self.mode):
            return pixels
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across])


def read_image(source: Source, mode: str = "rgb") -> Array:
    """Return the upright pixels of a path or of encoded bytes. See ImageFile for the modes."""
    return ImageFile(source, mode).decode()


def read_mask(source: Source) -> Array:
    """Return the numbers that a file stores, upright. Of a file with a palette, these are the indices."""
    return ImageFile(source, "mask").decode()


def read_deep_rgb(source: Source) -> Array:
    """Return three channels, of 16 bits if the file has more than 8, and otherwise of 8."""
    info = image_info(source)
    if info.white is None or info.white <= 255:
        return read_image(source)
    samples = read_image(source, "stored")
    with blaming(_name_of(source)):
        return as_rgb(samples, info, np.uint16)
