"""Reading photographs and writing contact sheets."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

CELL, GAP = 256, 6


def _upright(path: Path) -> Image.Image:
    try:
        with Image.open(path) as stored:
            return ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise OSError(f"can't read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_mask(path: Path) -> NDArray[np.int32]:
    """Ids: a palette's indices, grey levels, or one for each colour. Black is 0."""
    stored = _upright(path)
    if len(stored.getbands()) == 1:
        return np.asarray(stored).astype(np.int32)
    return np.asarray(stored.convert("RGB")) @ np.array([1 << 16, 1 << 8, 1], np.int32)


def read_photo(path: Path) -> NDArray[np.uint8]:
    """Upright 8-bit RGB, whatever the file's mode."""
    photo = _upright(path)
    if photo.mode.startswith(("I", "F")):
        # Pillow would saturate these at 255.
        values = np.nan_to_num(np.asarray(photo, np.float64))
        low, high = (0, 65535) if photo.mode.startswith("I;16") else (values.min(), values.max())
        photo = Image.fromarray(np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8))
    return np.array(photo.convert("RGB"))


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
