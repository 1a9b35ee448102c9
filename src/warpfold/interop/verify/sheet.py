"""The original's and the fused results, side by side."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..picture_files import write_picture
from .outcomes import Outcome, Target

_CELL = 256
_CAPTION = 18
_GAIN = 8
"""The factor by which the picture of differences is brightened."""


def _first(outcome: Outcome, kind: str) -> Target | None:
    return next((target for target in outcome.values() if target.kind == kind and target.values.size), None)


def _viewable(outcome: Outcome, like: Target) -> np.ndarray:
    """Return the first picture as RGB from 0 to 255, scaled as `like` is, with the outlines of its mask."""
    values = np.nan_to_num((_first(outcome, "image") or like).values[0].astype(np.float32))
    values = (values - min(0, like.values.min())) / like.level
    values = values[..., :3] if values.shape[2] >= 3 else values[..., [0, 0, 0]]
    if (mask := _first(outcome, "mask")) and mask.values.shape[-2:] == values.shape[:2]:
        ids = mask.values.reshape(-1, *values.shape[:2])[0]
        values[1:, 1:][(ids[1:, 1:] != ids[:-1, 1:]) | (ids[1:, 1:] != ids[1:, :-1])] = 255, 234, 0
    return values


def write_sheet(rows: Sequence[tuple[str, Outcome, Outcome]], path: Path) -> None:
    """Write a row for each (title, original's result, fused result), with their difference in a third column."""
    sheet = Image.new("RGB", (3 * _CELL, max(1, len(rows)) * (_CELL + _CAPTION)), (32, 32, 32))
    for row, (title, theirs, ours) in enumerate(rows):
        if not (like := _first(theirs, "image")):
            continue
        a, b = _viewable(theirs, like), _viewable(ours, like)
        cells = {f"original {title}": a, "fused": b}
        if a.shape == b.shape:
            cells[f"difference x{_GAIN}"] = np.abs(a - b) * _GAIN
        for column, (caption, values) in enumerate(cells.items()):
            left, top = column * _CELL, row * (_CELL + _CAPTION)
            cell = Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))
            cell.thumbnail((_CELL - 4, _CELL - 4))
            sheet.paste(cell, (left + 2, top + _CAPTION))
            ImageDraw.Draw(sheet).text((left + 2, top + 3), caption, "white")
    write_picture(sheet, path)
