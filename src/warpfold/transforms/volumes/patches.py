"""Crops of a volume that go by its contents, and the labels of deep supervision."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, integer, number, sequence, string
from ...steps import Canvas, Steps
from ...steps.form import MAX_SIDE
from ..fields import Fill, MaskFill, Probability, side
from ..frame import Array, Frame
from ..rng import Rng
from .base import VolumeTransform
from .foreground import above, bounding_box, random_voxel
from .maps import Triple, window
from .warps import each_axis
from .windows import anywhere, centred, named_corner

Margin = Annotated[int | Any, each_axis(integer(0, MAX_SIDE))]


@dataclass
class CropForeground(VolumeTransform):
    """Crop a volume to the box around its foreground. Without any foreground, nothing is cut.

    Args:
        source: The target in which the foreground is found.
        threshold: The foreground is where that target is above this.
        margin: The voxels by which the box is widened, as far as the volume goes.
    """

    source: Literal["volume", "mask3d"] = "volume"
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
    """Cut a patch out of a volume, around a voxel of the foreground or anywhere.

    The patch lies within the volume, which is padded if it is too small. The foreground is where `mask3d` is above 0.

    Args:
        size: The patch's (depth, height, width), in voxels.
        foreground: The probability that the patch is centred on a voxel of the foreground.
        margin: The voxels that are added on each side, for a later warp to draw on. Those that it doesn't need are
            never read.
        locations_key: The call's key that may list the input's foreground voxels, so that the mask need not be
            searched. It holds rows of (depth, height, width), or a dict of rows for each class, of which one is first
            chosen evenly.
    """

    size: Annotated[Triple, sequence(side, 3)]
    foreground: Probability = 1 / 3
    margin: Margin = 0
    locations_key: Annotated[str, string] = "locations"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size = self.size[::-1]
        margin = np.broadcast_to(self.margin, 3)[::-1]
        corner = anywhere(rng, canvas, size)
        if rng.random() < self.foreground and (voxel := self._voxel(rng, canvas, frame)):
            corner = around(voxel[::-1], canvas, size)
        start = (named_corner(rng, canvas, size, corner) - margin).tolist()
        return window(canvas, start, tuple((size + 2 * margin).tolist()), self.fill, self.fill_mask)

    def _voxel(self, rng: Rng, canvas: Canvas, frame: Frame) -> list[int] | None:
        """A random voxel of the foreground, as (depth, height, width) in the volume as it stands, if there is one."""
        given = frame.data.get(self.locations_key)
        if given is None:
            mask = frame.voxels("mask3d")
            return random_voxel(rng, mask.shape, above(mask, 0))
        forward = np.linalg.inv(frame.grid.travelled)
        for rows in rng.shuffled(list(given.values()) if isinstance(given, Mapping) else [given]):
            rows = self._checked(rows)
            # One random row is tried first. All rows are moved only if an earlier crop has cut that one off.
            for tried in (rows[[rng.integer(0, len(rows) - 1)]], rows) if len(rows) else ():
                moved = np.floor(tried @ forward[:3, :3].T + forward[:3, 3] + 0.5)
                if len(kept := moved[((moved >= 0) & (moved < canvas[::-1])).all(axis=1)]):
                    return kept[rng.integer(0, len(kept) - 1)].astype(int).tolist()
            if len(rows) and not frame.steps:
                raise ValueError(f"{self.locations_key}: {rows[0].tolist()} is outside the volume {canvas[::-1]}")
        return None

    def _checked(self, given: object) -> Array:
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
    """Also return each finished 3D mask at several resolutions, as a list under its name plus "_pyramid".

    Labels are sampled nearest, as nnU-Net's deep supervision does.

    Args:
        scales: The resolutions, as shares of the mask's.
    """

    scales: Annotated[Any, sequence(each_axis(number(0, 1, above=True)))] = (1, 0.5, 0.25)
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        frame.pyramid = self.scales
        return []
