"""Crops of a volume that go by its contents, and the labels of deep supervision."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ...arguments import integer, number, one_of, sequence, string
from ...steps import Canvas, Steps
from ...steps.form import MAX_SIDE
from ..fields import Fill, Probability, side
from ..frame import Array, Frame
from ..rng import Rng
from .base import VolumeTransform
from .foreground import above, bounding_box, random_voxel
from .maps import Triple, window
from .warps import each_axis
from .windows import anywhere, centred

Margin = Annotated[int | Any, each_axis(integer(0, MAX_SIDE))]


@dataclass
class CropForeground(VolumeTransform):
    """Crop a volume to the box of the voxels that are above `threshold` in `source`. Without any, nothing is cut.

    `margin` widens the box by that many voxels, as far as the volume goes.
    """

    source: Annotated[str, one_of("volume", "mask3d")] = "volume"
    threshold: Annotated[float, number()] = 0
    margin: Margin = 0
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        values = frame.voxels(self.source)
        if not (box := bounding_box(values.shape, above(values, self.threshold))):
            return []
        start = np.maximum(np.subtract(box[0], self.margin), 0)[::-1]
        stop = np.minimum(np.add(box[1], self.margin)[::-1], canvas)
        return window(canvas, start.tolist(), tuple((stop - start).tolist()))


@dataclass
class RandomPatch3D(VolumeTransform):
    """Cut out (depth, height, width) voxels: around a voxel of the foreground with that probability, else anywhere.

    The foreground is where `mask3d` is above 0. The call's `locations_key` may list such voxels of the input instead,
    as rows of (depth, height, width), or as a dict of rows for each class, of which one is first chosen evenly.
    The patch lies within the volume, which is padded if it is too small. `margin` adds that many voxels on each side,
    for a later warp to draw on; those that it doesn't need are never read.
    """

    size: Annotated[Triple, sequence(side, 3)]
    foreground: Probability = 1 / 3
    margin: Margin = 0
    locations_key: Annotated[str, string] = "locations"
    fill: Fill = 0
    fill_mask: Fill = 0
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size, margin = self.size[::-1], np.broadcast_to(self.margin, 3)[::-1]
        corner = anywhere(rng, canvas, size)
        if rng.random() < self.foreground and (voxel := self._voxel(rng, canvas, frame)):
            corner = around(voxel[::-1], canvas, size)
        return window(
            canvas, (corner - margin).tolist(), tuple((size + 2 * margin).tolist()), self.fill, self.fill_mask
        )

    def _voxel(self, rng: Rng, canvas: Canvas, frame: Frame) -> list[int] | None:
        given = frame.data.get(self.locations_key)
        if given is None:
            mask = frame.voxels("mask3d")
            return random_voxel(rng, mask.shape, above(mask, 0))
        forward = np.linalg.inv(frame.grid.travelled)
        for rows in rng.shuffled(list(given.values()) if isinstance(given, Mapping) else [given]):
            rows = self._checked(rows)
            # One row nearly always does. All are moved only if a crop has cut that one off.
            for tried in (rows[[rng.integer(0, len(rows) - 1)]], rows) if len(rows) else ():
                moved = np.floor(tried @ forward[:3, :3].T + forward[:3, 3] + 0.5)
                if len(kept := moved[((moved >= 0) & (moved < canvas[::-1])).all(axis=1)]):
                    return kept[rng.integer(0, len(kept) - 1)].astype(int).tolist()
            if len(rows) and not frame.steps:
                raise ValueError(f"{self.locations_key}: {rows[0].tolist()} is outside the volume {canvas[::-1]}")
        return None

    def _checked(self, given: Any) -> Array:
        rows = np.asarray(given)
        if rows.dtype.kind not in "iuf" or not rows.ndim or (len(rows) and rows.shape[1:] != (3,)):
            raise ValueError(
                f"{self.locations_key}: expected rows of (depth, height, width), not {rows.dtype} {rows.shape}"
            )
        return rows


def around(centre: list[int], canvas: Canvas, size: Canvas) -> list[int]:
    """The corner of the box that is centred on a voxel, as nearly as it can be without leaving the volume."""
    axes = zip(centre, canvas, size, centred(canvas, size))
    return [min(max(at - new // 2, 0), old - new) if new <= old else middle for at, old, new, middle in axes]


@dataclass
class LabelPyramid(VolumeTransform):
    """Also return each finished 3D mask at these `scales`, as a list under its name plus "_pyramid".

    A scale is one number or (depth, height, width). Labels are sampled nearest, as nnU-Net's deep supervision does.
    """

    scales: Annotated[Any, sequence(each_axis(number(0, 1, above=True)))] = (1, 0.5, 0.25)
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        frame.pyramid = self.scales
        return []
