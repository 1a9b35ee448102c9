"""Reading photographs and writing contact sheets."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

CELL, GAP = 256, 6


def read_photo(path: Path) -> NDArray[np.uint8]:
    """Upright 8-bit RGB, whatever the file's mode."""
    try:
        with Image.open(path) as stored:
            photo = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise OSError(f"can't read {path}: {getattr(error, 'strerror', None) or error}") from error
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


def write_picture(picture: Image.Image, path: Path) -> None:
    """All or nothing: a failure leaves any earlier file as it was."""
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in Image.SAVE:
        raise ValueError(f"can't write {path}: name it .png or .jpg")
    encoded, partial = io.BytesIO(), path.with_name(f".{path.name}.{os.getpid()}.part")
    picture.save(encoded, kind)
    try:
        partial.write_bytes(encoded.getvalue())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(f"can't write {path}: {error.strerror}") from error
