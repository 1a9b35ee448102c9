"""Reading photographs and writing contact sheets."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..data.folders import packed_colours
from ..targets.io.files import ImageFile, ImageFileError, read_image
from ..targets.io.samples import as_rgb

CELL = 256
"""The side of each picture's square on a contact sheet, in pixels."""
GAP = 6
BACKGROUND = 32, 32, 32


def read_mask(path: Path) -> NDArray[np.int32]:
    """Read a mask as ids: a palette's indices, grey levels, or one id for each colour. Black is 0."""
    file = ImageFile(path, "mask")
    if file.info.mode in ("RGB", "RGBA", "CMYK"):
        return packed_colours(read_image(path))
    if file.info.mode == "bands":
        raise ImageFileError(f"{path}: it has several bands or pages, where a mask of ids has one")
    return np.atleast_3d(file.decode())[..., 0].astype(np.int32)


def read_photo(path: Path) -> NDArray[np.uint8]:
    """Read upright 8-bit RGB, as `read_image` does, but also from floats that run from 0 to 1, as a pipeline's do."""
    file = ImageFile(path, "stored")
    if file.info.white or file.info.mode == "bands":
        return read_image(path)
    values = np.nan_to_num(file.decode())
    if values.dtype.kind != "f" or values.min() < 0 or values.max() > 1:
        raise ImageFileError(f"{path}: it holds {values.dtype} with no agreed white; scale it to floats from 0 to 1")
    return as_rgb(np.rint(values * 255), file.info._replace(white=255), np.uint8)


def contact_sheet(pictures: Sequence[np.ndarray], columns: int | None = None) -> Image.Image:
    """Lay the pictures out on a grid, which is about square unless `columns` is given."""
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    sheet = Image.new("RGB", (columns * (CELL + GAP) + GAP, rows * (CELL + GAP) + GAP), BACKGROUND)
    for index, picture in enumerate(pictures):
        cell = Image.fromarray(picture)
        cell.thumbnail((CELL, CELL))
        row, column = divmod(index, columns)
        left = column * (CELL + GAP) + GAP + (CELL - cell.width) // 2
        top = row * (CELL + GAP) + GAP + (CELL - cell.height) // 2
        sheet.paste(cell, (left, top))
    return sheet
