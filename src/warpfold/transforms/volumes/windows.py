"""Cropping and padding volumes. Arguments list depth first, as arrays do."""

from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, integer, optional, sequence
from ...steps import Canvas, Steps
from ...steps.form import MAX_SIDE
from .. import reading
from ..fields import Fill, Flag, MaskFill, Probability, side
from ..frame import Frame
from ..geometry.pads import widths
from ..rng import Rng
from .base import VolumeTransform
from .maps import Triple, window


def centred(canvas: Canvas, size: Canvas) -> list[int]:
    """The corner of a box in the middle of the canvas. An odd voxel is cut from the far end, or added there."""
    return [int((old - new) / 2) for old, new in zip(canvas, size)]


def anywhere(rng: Rng, canvas: Canvas, size: Canvas) -> list[int]:
    """A random corner for a box. On each axis the box lies within the canvas, or holds it if it is larger."""
    return [rng.integer(min(old - new, 0), max(old - new, 0)) for old, new in zip(canvas, size)]


def named_corner(rng: Rng, canvas: Canvas, size: Canvas, corner: list[int]) -> list[int]:
    """Name a window's first voxel, as (depth, height, width). It is negative along an axis that is padded."""

    def read(value: Any) -> list[int]:
        room = np.subtract(canvas, size)[::-1]
        return reading.array((3,), room.clip(max=0).tolist(), room.clip(0).tolist(), int)(value).tolist()

    return rng.named("corner", corner[::-1], read=read)[::-1]


@dataclass
class _Crop3D(VolumeTransform):
    """The base of the crops of volumes.

    Args:
        size: The (depth, height, width) of the result, in voxels.
        pad_if_needed: Pad a volume that is smaller than the crop. Otherwise that is an error.
    """

    size: Annotated[Triple, sequence(side, 3)]
    pad_if_needed: Flag = False
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    def _size(self, canvas: Canvas) -> Canvas:
        """The crop's size with x first. Raise if it doesn't fit, and may not be padded."""
        size: Canvas = self.size[::-1]
        if not self.pad_if_needed and (size[0] > canvas[0] or size[1] > canvas[1] or size[2] > canvas[2]):
            raise ValueError(
                f"the crop {self.size} is larger than the volume {canvas[::-1]}; pad_if_needed=True pads it first"
            )
        return size


@dataclass
class CenterCrop3D(_Crop3D):
    """Cut the middle (depth, height, width) voxels out of a volume."""

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size = self._size(canvas)
        return window(canvas, centred(canvas, size), size, self.fill, self.fill_mask)


@dataclass
class RandomCrop3D(_Crop3D):
    """Cut (depth, height, width) voxels out of a volume, anywhere."""

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size = self._size(canvas)
        return window(
            canvas, named_corner(rng, canvas, size, anywhere(rng, canvas, size)), size, self.fill, self.fill_mask
        )


@dataclass
class Pad3D(VolumeTransform):
    """Add voxels to the faces of a volume.

    Args:
        padding: The widths in voxels: one number for all faces, (depth, height, width) for both ends, or (front, back,
            top, bottom, left, right).
    """

    padding: Annotated[int | tuple[int, ...] | Any, widths(3, 6)]
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        given = self.padding if isinstance(self.padding, tuple) else (self.padding,) * 3
        before, after = (given[-2::-2], given[::-2]) if len(given) == 6 else (given[::-1], given[::-1])
        size = tuple(map(sum, zip(before, canvas, after)))
        return window(canvas, [-width for width in before], size, self.fill, self.fill_mask)


@dataclass
class PadIfNeeded3D(VolumeTransform):
    """Pad each side of a volume up to its minimum, and then to a multiple of its divisor.

    Args:
        min_zyx: The least (depth, height, width) of the result, in voxels.
        pad_divisor_zyx: Pad the (depth, height, width) to multiples of these.
        position: Where the volume lies within the padding.
    """

    min_zyx: Annotated[Triple, optional(sequence(integer(0, MAX_SIDE), 3))] = None
    pad_divisor_zyx: Annotated[Triple, optional(sequence(side, 3))] = None
    position: Literal["center", "random"] = "center"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    def _check(self) -> None:
        if self.min_zyx is None and self.pad_divisor_zyx is None:
            raise ValueError("give min_zyx, pad_divisor_zyx or both")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size = tuple(map(max, canvas, self.min_zyx[::-1])) if self.min_zyx else canvas
        if self.pad_divisor_zyx:
            size = tuple(length + -length % divisor for length, divisor in zip(size, self.pad_divisor_zyx[::-1]))
        corner = centred(canvas, size) if self.position == "center" else anywhere(rng, canvas, size)
        return window(canvas, named_corner(rng, canvas, size, corner), size, self.fill, self.fill_mask)
