"""Reading photographs and writing contact sheets."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..targets.io.files import ImageFile, ImageFileError, read_image
from ..targets.io.samples import as_rgb

CELL, GAP = 256, 6


def read_mask(path: Path) -> NDArray[np.int32]:
    """Ids: a palette's indices, grey levels, or one for each colour. Black is 0."""
    file = ImageFile(path, "mask")
    if file.info.mode in ("RGB", "RGBA", "CMYK"):
        return read_image(path) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    if file.info.mode == "bands":
        raise ImageFileError(f"{path}: it has several bands or pages, where a mask of ids has one")
    return np.atleast_3d(file.decode())[..., 0].astype(np.int32)


def read_photo(path: Path) -> NDArray[np.uint8]:
    """Upright 8-bit RGB. Floats run from 0 to 1, as they do in a pipeline."""
    file = ImageFile(path, "stored")
    if file.info.white or file.info.mode == "bands":
        return read_image(path)
    values = np.nan_to_num(file.decode())
    if values.dtype.kind != "f" or values.min() < 0 or values.max() > 1:
        raise ImageFileError(f"{path}: it holds {values.dtype} with no agreed white; scale it to floats from 0 to 1")
    return as_rgb(np.rint(values * 255), file.info._replace(white=255), np.uint8)


def contact_sheet(pictures: Sequence[NDArray[Any]], columns: int | None = None) -> Image.Image:
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    sheet = Image.new("RGB", (columns * (CELL + GAP) + GAP, rows * (CELL + GAP) + GAP), (32, 32, 32))
    for index, picture in enumerate(pictures):
        cell = Image.fromarray(picture)
        cell.thumbnail((CELL, CELL))
        row, column = divmod(index, columns)
        corner = (place * (CELL + GAP) + GAP + (CELL - side) // 2 for place, side in zip((column, row), cell.size))
        sheet.paste(cell, (next(corner), next(corner)))
    return sheet
