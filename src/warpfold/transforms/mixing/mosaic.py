"""Several samples side by side."""

from collections.abc import Sequence
from itertools import pairwise, product
from types import SimpleNamespace
from typing import Annotated, Literal

import numpy as np

from ...arguments import dataclass, integer, optional, sequence
from ...steps import Canvas, Form, Mix, Piece, Steps
from ...steps.form import MAX_SIDE
from .. import reading
from ..fields import Fill, IntegerPair, Interpolation, Key, MaskFill, MaskInterpolation, Probability, UnitRange
from ..frame import Frame
from ..geometry.crops import crop
from ..geometry.pads import pad_to
from ..geometry.resizes import Size, resize
from ..interface import DualTransform
from ..rng import Rng
from ..tiles import MOST_TILES_PER_SIDE
from .metadata import Item, blaming, items, raster

Cell = tuple[Canvas, Canvas]
"""The corner and the size of the part of a grid cell that lies in the output."""


@dataclass
class Mosaic(DualTransform):
    """Lay this sample and others out on a grid of cells, and cut a box out of that.

    This sample takes the cell that shows most, and those that are left over.

    Args:
        grid_yx: The number of cells, as (rows, columns).
        target_size: The (height, width) of the result, in pixels.
        cell_shape: The (height, width) of a cell, in pixels.
        center_range: Where the box lies along each axis of the grid, from 0 at its start to 1 at its end.
        fit_mode: Whether each picture is scaled to cover its cell, or to fit inside it.
        metadata_key: The call's key that holds the other samples, as a list of dicts with the same keys as its own.
    """

    grid_yx: Annotated[IntegerPair, sequence(integer(1, MOST_TILES_PER_SIDE), 2)] = (2, 2)
    target_size: Size = (512, 512)
    cell_shape: Size = (512, 512)
    center_range: UnitRange = (0.3, 0.7)
    fit_mode: Literal["cover", "contain"] = "cover"
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    metadata_key: Key = "mosaic_metadata"
    p: Probability = 0.5

    @property
    def _partners(self) -> int:
        return self.grid_yx[0] * self.grid_yx[1] - 1

    def _check(self) -> None:
        if any(count * cell < side for count, cell, side in zip(self.grid_yx, self.cell_shape, self.target_size)):
            raise ValueError(
                f"{self.grid_yx} cells of {self.cell_shape} don't cover the target_size {self.target_size}"
            )

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        cells = self._cells(rng)
        offered = items(frame, self.metadata_key)
        chosen: list[int | None] = [*rng.shuffled(range(len(offered)))[: len(cells) - 1]]
        chosen = rng.shuffled(chosen + [None] * (len(cells) - 1 - len(chosen)))
        chosen = list(
            rng.named("partners", chosen, read=reading.each(optional(reading.index(len(offered))), len(chosen)))
        )
        areas = [width * height for _, (width, height) in cells]
        chosen.insert(areas.index(max(areas)), None)

        style = _style(self, frame)
        pieces = []
        for cell, index in zip(cells, chosen):
            sample, canvas = _sample_at(index, offered, self, frame)
            pieces.append(Piece(cell[0], self._fitted(rng, canvas, cell, style), sample))
        return [Mix(self.target_size[::-1], pieces, self.fill, self.fill_mask)]

    def _cells(self, rng: Rng) -> list[Cell]:
        """Draw where the output lies on the grid, and return the cells that it shows, row by row."""
        spans = []
        for name, count, cell, side in zip(("center_y", "center_x"), self.grid_yx, self.cell_shape, self.target_size):
            slack = count * cell - side
            share = rng.named(name, rng.uniform(*self.center_range), read=reading.SHARE)
            start = min(int((slack + 1) * share), slack)
            spans.append(pairwise([0, *range(cell - start % cell, side, cell), side]))
        return [((left, top), (right - left, bottom - top)) for (top, bottom), (left, right) in product(*spans)]

    def _fitted(self, rng: Rng, canvas: Canvas, cell: Cell, style: SimpleNamespace) -> Steps:
        """Scale a picture to the whole cell, and keep the part of that which lies towards the mosaic's middle."""
        whole = self.cell_shape[::-1]
        corner, size = cell
        ratios = [side / length for side, length in zip(whole, canvas)]
        scale = max(ratios) if self.fit_mode == "cover" else min(ratios)
        scaled = resize(canvas, max(round(canvas[0] * scale), 1), max(round(canvas[1] * scale), 1), style)
        off_centre = [2 * start + side - full for start, side, full in zip(corner, size, self.target_size[::-1])]
        spare = [side - shown for side, shown in zip(whole, size)]
        if all(off_centre):
            x, y = (room if off < 0 else 0 for room, off in zip(spare, off_centre))
        else:
            x, y = (room // 2 for room in spare)
        return [scaled, *pad_to(rng, scaled.canvas, (x + size[0], y + size[1]), "center", style), crop(x, y, *size)]


@dataclass
class CornerMosaic(DualTransform):
    """YOLO's mosaic: four samples meet at a random point of a square canvas. This sample lies at the top left.

    Args:
        size: The longer side of each sample, in pixels. The canvas has twice that side.
        metadata_key: The call's key that holds the other samples, as a list of dicts with the same keys as its own.
    """

    size: Annotated[int, integer(1, MAX_SIDE // 2)] = 640
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    metadata_key: Key = "mosaic_metadata"
    p: Probability = 1.0

    _partners = 3

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        full = 2 * self.size
        offered = items(frame, self.metadata_key)
        margin = (self.size + 1) // 2
        centre = [rng.integer(margin, full - margin) for _ in "xy"]
        centre = rng.named("center", centre, read=lambda value: reading.each(integer(margin, full - margin), 2)(value))
        style = _style(self, frame)
        pieces = []
        partners = rng.named(
            "partners", rng.shuffled(range(len(offered)))[:3], read=reading.each(reading.index(len(offered)))
        )
        chosen = [None, *partners, None, None, None]
        for index, (below, right) in zip(chosen, product((0, 1), (0, 1))):
            sample, canvas = _sample_at(index, offered, self, frame)
            longer = max(canvas)
            width = max(round(canvas[0] * self.size / longer), 1)
            height = max(round(canvas[1] * self.size / longer), 1)
            left = centre[0] if right else centre[0] - width
            top = centre[1] if below else centre[1] - height
            x, y = max(left, 0), max(top, 0)
            shown = crop(x - left, y - top, min(left + width, full) - x, min(top + height, full) - y)
            pieces.append(Piece((x, y), [resize(canvas, width, height, style), shown], sample))
        return [Mix((full, full), pieces, self.fill, self.fill_mask)]


def _style(mosaic: Mosaic | CornerMosaic, frame: Frame) -> SimpleNamespace:
    """Return the sampling and border arguments that `resize` and `pad_to` read."""
    style = SimpleNamespace(**vars(mosaic), area_for_downscale=None, border_mode="constant")
    style.interpolation = str(mosaic.interpolation)
    style.mask_interpolation = frame.mask_kernel or str(mosaic.mask_interpolation)
    return style


def _sample_at(
    index: int | None, offered: Sequence[Item], mosaic: Mosaic | CornerMosaic, frame: Frame
) -> tuple[Item | None, Canvas]:
    """Return the offered sample with this index, and its size. None stands for the call's main sample."""
    if index is None:
        return None, frame.canvas
    with blaming(mosaic.metadata_key, index):
        return _checked(offered[index], frame, mosaic.fill_mask)


def _checked(item: Item, frame: Frame, fill_mask: MaskFill) -> tuple[Item, Canvas]:
    """Check that an item matches the main sample, and return it with its size.

    If only the main sample has a mask, the item gets one that is filled with `fill_mask`.
    """
    image = raster(item, "image", lazy=True)
    canvas = image.form.canvas
    main = frame.data
    if main.get("image") is not None:
        _check_alike("image", image.form, frame.form)
    if main.get("mask") is None:
        return item, canvas
    main_mask = raster(main, "mask").form
    if item.get("mask") is None:
        filled = np.full((*canvas[::-1], main_mask.channels), fill_mask, main_mask.encoding.dtype)
        return {**item, "mask": filled}, canvas
    mask = raster(item, "mask")
    if mask.form.canvas != canvas:
        raise ValueError(f"mask: its size is {mask.form.canvas[::-1]}, but image's is {canvas[::-1]}")
    _check_alike("mask", mask.form, main_mask)
    return item, canvas


def _check_alike(name: str, other: Form, main: Form) -> None:
    if (other.encoding.dtype, other.channels) != (main.encoding.dtype, main.channels):
        raise ValueError(
            f"{name}: is {other.encoding.dtype} with {other.channels} channels, but this sample's is "
            f"{main.encoding.dtype} with {main.channels} here"
        )
