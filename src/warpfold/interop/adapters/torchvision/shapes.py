"""Boxes and keypoints under torchvision's rules: no row is dropped, and each transform fits and clamps them anew."""

from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.tv_tensors import BoundingBoxFormat

from ....steps import Canvas, Map, Matrix, Steps
from ....steps.matrix import invert
from ....transforms.frame import Array
from .pictures import to_array
from .releases import CLAMPS_KEYPOINTS, HAS_CLAMPING_MODES

XYXY, XYWH, CXCYWH = UPRIGHT = BoundingBoxFormat.XYXY, BoundingBoxFormat.XYWH, BoundingBoxFormat.CXCYWH


class Shapes:
    """A table of boxes or keypoints. `points` is shaped (..., 2), and is replaced but never written to.

    `points` is None if the table is left to torchvision's own kernels, as integers and rotated boxes are. `given` is
    the tensor that was passed, until the table changes.
    """

    points: Array | None
    last_pixel = 0
    """What a flip subtracts from the side of the canvas."""

    def __init__(self, given: torch.Tensor) -> None:
        self.load(given)

    def load(self, given: torch.Tensor) -> None:
        self.given = given
        self.kind = type(given)
        array = to_array(given)
        with torch._C.DisableTorchFunctionSubclass():
            self.device = None if given.is_cpu else given.device
        self.canvas: Canvas = (given.canvas_size[1], given.canvas_size[0])
        self.points = self._read(array) if array.dtype.char in "fd" else None

    def _read(self, array: Array) -> Array | None:
        """Convert the tensor's values to `points`, or return None to leave them to torchvision."""
        return array

    def _written(self, points: Array) -> Array:
        """Convert `points` back to the tensor's layout."""
        return points

    def _attributes(self) -> dict[str, Any]:
        return {"canvas_size": self.canvas[::-1]}

    def value(self) -> torch.Tensor:
        """Return the table as torchvision would."""
        if self.given is not None:
            return self.given if self.kind is not torch.Tensor else self.given.as_subclass(torch.Tensor)
        assert self.points is not None
        tensor = torch.from_numpy(np.ascontiguousarray(self._written(self.points)))
        tensor = tensor if self.device is None else tensor.to(self.device)
        if self.kind is not torch.Tensor:
            tensor = tensor.as_subclass(self.kind)
            vars(tensor).update(self._attributes())
        return tensor

    def set(self, points: Array) -> None:
        self.points = points
        self.given = None

    def detach(self) -> None:
        """Make sure that the result shares no memory with the input."""
        if self.given is not None and self.points is not None:
            self.set(self.points.copy())

    def __len__(self) -> int:
        return len(to_array(self.given) if self.points is None else self.points)

    def select(self, rows: Array) -> None:
        if self.points is None:
            self.load(tv_tensors.wrap(self.given[torch.from_numpy(rows)], like=self.given))
        else:
            self.set(self.points[rows])

    def follow(self, steps: Steps) -> None:
        """Move the points through these maps."""
        for step in steps:
            assert type(step) is Map
            self.set(self._mapped(self.points, step))
            self.canvas = step.canvas

    def _mapped(self, points: Any, step: Map) -> Array:
        """Move the points by one map, which is a shift, a warp, a flip or a resize, with torchvision's arithmetic for
        each.
        """
        a, b, c, d, e, f, g, h, _ = step.matrix
        if a == e == 1 and not (b or d or g or h):
            return points - np.array((c, f), points.dtype)
        if step.border == "constant":
            return self._warped(points, invert(step.matrix))
        if a < 0 or e < 0:
            return self._flipped(points, int(e < 0))
        width, height = step.canvas
        old_width, old_height = self.canvas
        return points * np.array((width / old_width, height / old_height), points.dtype)

    def _flipped(self, points: Array, axis: int) -> Array:
        flipped = points.copy()
        flipped[..., axis] = self.canvas[axis] - self.last_pixel - points[..., axis]
        return flipped

    def _warped(self, points: Array, forwards: Matrix) -> Array:
        matrix = np.array(forwards).reshape(3, 3)
        moved = points @ matrix[:, :2].T + matrix[:, 2]
        return (moved[..., :2] / moved[..., 2:]).astype(points.dtype)

    def clamp(self) -> None:
        if self.points is not None:
            limits = np.array(self.canvas, self.points.dtype) - self.last_pixel
            self.set(np.minimum(np.maximum(self.points, 0), limits))


class KeyPoints(Shapes):
    last_pixel = 1

    def _read(self, array: Array) -> Array | None:
        return None if CLAMPS_KEYPOINTS else array


class Boxes(Shapes):
    """`points` holds the top left and bottom right corners of each box, whatever its `format`."""

    def load(self, given: torch.Tensor) -> None:
        self.format = given.format
        self.clamping_mode = given.clamping_mode if HAS_CLAMPING_MODES else "hard"
        super().load(given)

    def _read(self, array: Array) -> Array | None:
        if self.format not in UPRIGHT or array.shape[1:] != (4,):
            return None
        pairs = array.reshape(-1, 2, 2)
        if self.format is not XYXY:
            pairs = pairs.copy()
            if self.format is CXCYWH:
                pairs[:, 0] -= pairs[:, 1] / 2
            pairs[:, 1] += pairs[:, 0]
        return pairs

    def _written(self, points: Array) -> Array:
        if self.format is not XYXY:
            points = points.copy()
            points[:, 1] -= points[:, 0]
            if self.format is CXCYWH:
                points[:, 0] += points[:, 1] / 2
        return points.reshape(-1, 4)

    def _attributes(self) -> dict[str, Any]:
        mode = {"clamping_mode": self.clamping_mode} if HAS_CLAMPING_MODES else {}
        return {"format": self.format, "canvas_size": self.canvas[::-1], **mode}

    def _flipped(self, points: Array, axis: int) -> Array:
        flipped = points.copy()
        flipped[..., axis] = self.canvas[axis] - points[:, ::-1, axis]
        return flipped

    def _warped(self, points: Array, forwards: Matrix) -> Array:
        corners = super()._warped(points.reshape(-1, 4)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], forwards)
        return np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)

    def valid(self, points: Array, min_size: float, min_area: float) -> Array:
        """Return a mask of the boxes that are large enough and lie inside the canvas.

        Plain Python is faster than NumPy for a picture's few boxes, but the sides need the array's own rounding.
        """
        width, height = self.canvas
        sides = points[:, 1] - points[:, 0]
        rows = zip(points.tolist(), sides.tolist(), (sides[:, 0] * sides[:, 1]).tolist())
        return np.array(
            [
                w >= min_size <= h and area >= min_area and x0 >= 0 <= y0 and x1 <= width and y1 <= height
                for ((x0, y0), (x1, y1)), (w, h), area in rows
            ],
            bool,
        )


HOLDERS: dict[type, type[Shapes]] = {tv_tensors.BoundingBoxes: Boxes}
if hasattr(tv_tensors, "KeyPoints"):
    HOLDERS[tv_tensors.KeyPoints] = KeyPoints
