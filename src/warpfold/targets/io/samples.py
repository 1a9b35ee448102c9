"""The numbers that an image file stores, what its header says of them, and their conversion to a picture."""

from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array

PLAIN_MODES = "L", "LA", "RGB", "RGBA"
"""The modes whose numbers are intensities of grey, or of red, green and blue."""


class FileInfo(NamedTuple):
    """What an image file's header says."""

    size: tuple[int, int]
    """(width, height), upright."""
    format: str
    """The format by the file's content, whatever its extension: "JPEG", "PNG" and so on."""
    mode: str
    """The colours, in Pillow's words: "L", "LA", "RGB", "RGBA", "P", "CMYK" and so on. "bands" if none are named."""
    orientation: int
    """The EXIF orientation, of which 1 is upright."""
    white: int | None = 255
    """The number for full intensity: 4095 in a file that declares 12 bits. None for floats and signed numbers."""
    bands: int = 3
    """How many samples each pixel has, on all pages together. A palette's index counts as one."""
    animated: bool = False
    """Whether further frames follow the first, which is the one that is read."""


def imagecodecs_for(purpose: str) -> ModuleType:
    """Import imagecodecs, or raise an ImportError that says what needs it and how to install it."""
    try:
        return import_module("imagecodecs")
    except ImportError:
        raise ImportError(f"reading {purpose} needs imagecodecs: install warpfold's `codecs` extra") from None


def in_full_range(samples: Array, white: int, dtype: type[np.unsignedinteger[Any]]) -> Array:
    """Scale 0..white to the type's whole range. Narrowing keeps the high bits, as Pillow and OpenCV do."""
    most = int(np.iinfo(dtype).max)
    if white == most:
        return samples.astype(dtype, copy=False)
    levels = np.arange(white + 1)
    table = levels * (most + 1) // (white + 1) if white > most else np.rint(levels * most / white)
    return table.astype(dtype).take(samples, mode="clip")


def as_rgb(samples: Array, info: FileInfo, dtype: type[np.unsignedinteger[Any]]) -> Array:
    """Return the stored numbers as three channels that span the type's range."""
    if info.mode == "bands":
        raise ValueError(f'has {samples.shape[2]} bands or pages, and names no colours; read it with mode="stored"')
    if info.white is None:
        raise ValueError(f'holds {samples.dtype}, which has no agreed white; read it with mode="stored"')
    if info.mode.startswith("RGB"):
        return np.ascontiguousarray(in_full_range(samples[..., :3], info.white, dtype))
    return np.dstack([in_full_range(np.atleast_3d(samples)[..., 0], info.white, dtype)] * 3)
