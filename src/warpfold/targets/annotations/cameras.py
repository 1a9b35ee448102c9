"""Camera matrices, which go on projecting the scene onto the picture after its maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...steps import Canvas, Map, Mix, Steps, expanded
from ...steps.matrix import IDENTITY, invert, multiply, translation
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..arrays.tensors import is_tensor, to_array, to_tensor


class Intrinsics:
    """A 3x3 camera matrix or a 3x4 projection, or a stack of them. Each projects to pixel indices."""

    def __init__(self, name: str, given: Given, canvas: Canvas) -> None:
        self.name = name
        self.canvas = canvas
        self._given = given
        try:
            values = np.asarray(to_array(name, given) if is_tensor(given) else given)
            self._matrices = values.astype(float)
        except (TypeError, ValueError):
            raise TypeError(f"{name}: expected a 3x3 matrix of numbers, not {given!r}") from None
        if values.shape[-2:] not in ((3, 3), (3, 4)):
            raise ValueError(f"{name}: expected the shape (..., 3, 3) or (..., 3, 4), not {values.shape}")
        if not np.isfinite(self._matrices).all():
            raise ValueError(f"{name}: it holds NaN or infinity")
        self._dtype = values.dtype if values.dtype.kind == "f" else np.dtype(np.float32)

    def select_frames(self, frames: Sequence[int], count: int) -> None:
        """Keep the matrices of these frames, if there is one for each of a clip's `count` frames."""
        if self._matrices.ndim > 2 and len(self._matrices) == count:
            self._matrices = self._matrices[list(frames)]

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], None]:
        """Return the matrices after the steps, under the name and in the container that they were given in."""
        backward = IDENTITY[2]
        for step in expanded(steps):
            if type(step) is Map and len(step.canvas) == 2 and (step.scatters or not step.warp):
                backward = multiply(backward, step.matrix)
            elif type(step) is Map or (type(step) is Mix and all(piece.drawn for piece in step.pieces)):
                raise ValueError(f"{step.by} is no matrix map of the whole picture, so no camera matrix describes it")
        on_indices = multiply(translation((-0.5, -0.5)), multiply(invert(backward), translation((0.5, 0.5))))
        moved = np.reshape(on_indices, (3, 3)) @ self._matrices
        if isinstance(self._given, list | tuple):
            return {self.name: moved.tolist()}, None
        moved = moved.astype(self._dtype)
        return {self.name: to_tensor(moved) if is_tensor(self._given) else moved}, None
