"""What goes with a call's volumes: their grid, and the smaller copies of masks that LabelPyramid asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..steps import Canvas, Map, named
from ..targets import Raster, Stack
from ..targets.aliases import Given
from ..targets.arrays.grids import grid_keys, is_same_grid, read_grid
from ..targets.arrays.tensors import is_tensor
from ..targets.kinds import affine_key
from ..transforms.frame import Frame
from ..transforms.volumes.maps import Style, resize, scaled_shape
from .moving import Moves, is_in_place
from .settings import Settings


def _has_first_grid(raster: Raster) -> bool:
    return not (raster.target and raster.target.follows_another)


def admit_affines(rasters: Sequence[Raster], data: dict[str, Any]) -> None:
    """Check that the call's scans lie on one grid, and make theirs the call's `affine`, unless it has one."""
    scans = [(raster, raster.affine) for raster in rasters if raster.affine is not None and _has_first_grid(raster)]
    if not scans:
        return
    (first, affine), *others = scans
    shape = first.depth or 1, *first.form.canvas[::-1]
    for other, its_affine in others:
        if not is_same_grid(affine, its_affine, shape):
            names = [f"{raster.name} ({raster.file.name})" if raster.file else raster.name for raster in (other, first)]
            raise ValueError(
                f"{names[0]} is not on the grid of {names[1]}: their affines are {its_affine.round(4).tolist()} and "
                f"{affine.round(4).tolist()}. Give it the option regrid, or pass its `dataobj` if only its header is "
                "wrong"
            )
    if data.get("affine") is None:
        data["affine"] = affine


def admit_grid(rasters: Sequence[Raster], frames: Sequence[Frame], data: Mapping[str, Any]) -> None:
    """Give the frames the grid that the call's `affine` or `spacing` describes. Without a volume they are ignored."""
    volumes = [raster for raster in rasters if raster.depth and _has_first_grid(raster)]
    if not volumes or not (grid := read_grid(data)):
        return
    first = volumes[0]
    for other in volumes:
        if (other.depth, other.form.canvas) != (first.depth, first.form.canvas):
            raise ValueError(f"{other.name}: one spacing or affine can't describe both it and {first.name}")
    for frame in frames:
        frame.first_grid = grid.finer(frame.scale) if frame.scale else grid


def _other_affines(rasters: Sequence[Raster], frame: Frame, data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the affines that were passed for volumes on other grids, which have become that of the frame."""
    keys = [affine_key(raster.name) for raster in rasters if not is_in_place(raster)]
    return {key: grid_keys(frame.grid, {"affine": data[key]})["affine"] for key in keys if data.get(key) is not None}


def _masks_with_pyramid(rasters: Sequence[Raster], frame: Frame) -> dict[str, str]:
    """Return the role, by name, of each mask that gets a pyramid."""
    if not frame.pyramid:
        return {}
    return {raster.name: raster.role for raster in rasters if raster.is_mask and raster.depth and not raster.is_field}


def volume_outputs(
    settings: Settings, rasters: Sequence[Raster], frame: Frame, data: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a call's new `affine`, `spacing` and pyramids. `frame` is its volume's, and `data` holds its results."""
    keys = {**grid_keys(frame.grid, data), **_other_affines(rasters, frame, data)} if frame.first_grid else {}
    for name, role in _masks_with_pyramid(rasters, frame).items():
        keys[f"{name}_pyramid"] = _pyramid(settings, name, role, data[name], frame.pyramid)
    return keys


def batch_volume_outputs(
    settings: Settings,
    rasters: Sequence[Raster],
    frames: Sequence[Frame],
    inputs: Sequence[Mapping[str, Any]],
    results: Mapping[str, Any],
) -> dict[str, Any]:
    """Return the `volume_outputs` of a batch. Each level of a pyramid holds all the samples.

    `rasters` are the first sample's. `frames` has the frame of each sample's volume, and `inputs` each one's keys.
    """
    keys: dict[str, Any] = {}
    if len({frame.first_grid is None for frame in frames}) > 1:
        raise ValueError("affine: only some samples bring one; give it for all of them or for none")
    if frames[0].first_grid:
        grids = [
            {**grid_keys(frame.grid, data), **_other_affines(rasters, frame, data)}
            for frame, data in zip(frames, inputs)
        ]
        keys = {name: [grid.get(name) for grid in grids] for name in grids[0]}
    scales = frames[0].pyramid
    if any(frame.pyramid != scales for frame in frames):
        raise ValueError("LabelPyramid: in a batch it must apply to every sample")
    for name, role in _masks_with_pyramid(rasters, frames[0]).items():
        masks = results[name]
        if role == "mask3d" and (isinstance(masks, np.ndarray) or is_tensor(masks)):
            keys[f"{name}_pyramid"] = _pyramid(settings, name, "masks3d", masks, scales)
        else:
            pyramids = [_pyramid(settings, name, role, mask, scales) for mask in masks]
            keys[f"{name}_pyramid"] = [list(level) for level in zip(*pyramids)]
    return keys


def shrinking(canvas: Canvas, scale: Sequence[float]) -> Map:
    """Return the step that makes one level of a pyramid."""
    return named([resize(canvas, scaled_shape(canvas[::-1], scale), Style("nearest"))], "LabelPyramid")[0]


def _pyramid(settings: Settings, name: str, role: str, mask: Given, scales: Sequence[Sequence[float]]) -> list[Given]:
    """Return the mask at each scale. At a scale of 1 that is the mask itself, not a copy."""
    stack = Stack(name, mask, role, None, (1, 1), settings.runner.wants_tensors)
    moves = Moves(settings)
    canvas = (*stack.form.canvas, stack.depth or 1)
    results = {}
    for level, scale in enumerate(scales):
        if min(scale) < 1:
            step = shrinking(canvas, scale)
            results[level], view = stack.prepare(stack.layout(step.canvas, *stack.form[1:], None))
            moves.move(stack, [step], view)
    moves.run()
    return [stack.hand_back(results[level], None) if level in results else mask for level in range(len(scales))]
