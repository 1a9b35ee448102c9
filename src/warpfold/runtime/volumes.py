"""What goes with a call's volumes: their grid, and the smaller copies of masks that LabelPyramid asks for."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..steps import Canvas, Map, named
from ..targets import Stack
from ..targets.arrays.grids import GRID_KEYS, grid_keys, read_grid
from ..targets.arrays.tensors import is_tensor
from ..transforms.volumes.maps import Style, resize, scaled_shape
from .moving import Moves
from .settings import Settings

if TYPE_CHECKING:
    from .sample import Sample


def admit_grid(sample: "Sample") -> None:
    """Its keys are only read beside a volume."""
    deep = [raster for raster in sample.rasters if raster.depth]
    if not deep or not (grid := read_grid(sample.data)):
        return
    for other in deep:
        if (other.depth, other.form.canvas) != (deep[0].depth, deep[0].form.canvas):
            raise ValueError(f"{other.name}: one spacing or affine can't describe both it and {deep[0].name}")
    for frame in sample.frames:
        frame.first_grid = grid


def _masks(sample: "Sample") -> dict[str, str]:
    """The roles of those that get a pyramid."""
    wanted = sample.rasters if sample.volume_frame.pyramid else ()
    return {raster.name: raster.role for raster in wanted if raster.is_mask and raster.depth}


def beside_volumes(sample: "Sample") -> dict[str, Any]:
    """Once the sample's `data` holds its results."""
    frame = sample.volume_frame
    keys = grid_keys(frame.grid, sample.data) if frame.first_grid else {}
    for name, role in _masks(sample).items():
        keys[f"{name}_pyramid"] = _pyramid(sample.pipeline, name, role, sample.data[name], frame.pyramid)
    return keys


def beside_stacks(members: Sequence["Sample"], results: Mapping[str, Any]) -> dict[str, Any]:
    """The same for a batch. Each level of a pyramid holds all its samples."""
    first, keys, frames = members[0], dict[str, Any](), [member.volume_frame for member in members]
    if frames[0].first_grid:
        grids = [grid_keys(frame.grid, member.data) for frame, member in zip(frames, members)]
        keys = {name: [grid[name] for grid in grids] for name in GRID_KEYS if name in grids[0]}
    if any(frame.pyramid != frames[0].pyramid for frame in frames):
        raise ValueError("LabelPyramid: in a batch it must apply to every sample")
    for name, role in _masks(first).items():
        masks, scales = results[name], first.volume_frame.pyramid
        if role == "mask3d" and (isinstance(masks, np.ndarray) or is_tensor(masks)):
            keys[f"{name}_pyramid"] = _pyramid(first.pipeline, name, "masks3d", masks, scales)
        else:
            each = [_pyramid(first.pipeline, name, role, mask, scales) for mask in masks]
            keys[f"{name}_pyramid"] = [list(level) for level in zip(*each)]
    return keys


def shrinking(canvas: Canvas, scale: Sequence[float]) -> Map:
    """The step that makes one level of a pyramid."""
    return named([resize(canvas, scaled_shape(canvas[::-1], scale), Style("nearest"))], "LabelPyramid")[0]


def _pyramid(pipeline: Settings, name: str, role: str, mask: Any, scales: Sequence[Sequence[float]]) -> list[Any]:
    """A scale of 1 is the mask itself."""
    stack, moves = Stack(name, mask, role, None, (1, 1), pipeline.runner.wants_tensors), Moves(pipeline)
    canvas, results = (*stack.form.canvas, stack.depth or 1), {}
    for level, scale in enumerate(scales):
        if min(scale) < 1:
            step = shrinking(canvas, scale)
            results[level], view = stack.prepare(stack.layout(step.canvas, *stack.form[1:], None))
            moves.move(stack, [step], view)
    moves.run()
    return [stack.hand_back(results[level], None) if level in results else mask for level in range(len(scales))]
