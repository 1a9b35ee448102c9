"""Mapping predictions back to the image that a recorded draw started from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arguments import parsed
from ..runtime import Sample
from ..runtime.declaring import declared_targets
from ..runtime.settings import PICTURES
from ..steps import Canvas, Encoding, Fill, Form, Map, Mix, Pixel, Step, Steps
from ..steps.matrix import IDENTITY, invert, scales_and_shifts
from ..targets import BboxParams
from ..targets.arrays.grids import read_grid
from ..targets.geometry.volume_warps import VolumeWarp
from ..targets.geometry.warps import Warp
from ..targets.kinds import Declared, target_of
from ..transforms.base import Transform
from ..transforms.distortion.displacement import Grid, displacement
from ..transforms.fields import MaskFill
from ..transforms.fields import fill as parse_fill
from ..transforms.frame import Frame
from ..transforms.interface import DualTransform
from ..transforms.rescaling import rescaled, scaled_canvas
from ..transforms.rng import Rng
from ..transforms.volumes.splines import field_warp, node_indices
from . import records
from .compose import WHOLE_CALL, Compose
from .record_values import Values, blaming_edits, values_of

_VOLUME_NODES = 33
"""The inverse of a volume's warp is found on a grid with at most so many points a side."""
_STAND_IN = "the canvas"
"""A mask that gives the size when only objects are passed."""


class _NoContents:
    """A warp is drawn again without the sample, but may need to compute its field."""

    def __init__(self) -> None:
        self.compute = Sample(Compose([])._pipeline().settings, {"image": np.zeros((1, 1), np.uint8)}).compute


def _redrawn(record: Mapping[str, Any], draw: Mapping[str, Any], values: Values) -> Steps:
    transform = records.transform_at(record, draw["place"])
    if not draw["looked"] and not transform._opaque:
        contents: Any = _NoContents()
        frame = Frame(Form(tuple(draw["size"][:-3:-1]), 3, Encoding.of(np.dtype(np.uint8))), contents, None)
        frame.mask_kernel = draw.get("mask_interpolation")
        if len(draw["size"]) == 3:
            frame.depth, frame.first_grid = draw["size"][0], read_grid(draw)
        with blaming_edits(transform, values):
            transform._fire(values.generator(draw, frame), frame)
        if not any(type(step) is Mix for step in frame.steps):
            return frame.steps
    if draw["looked"] and values.edited:
        raise ValueError(f"{type(transform).__name__} can't be undone with edited params: it looks at the sample")
    raise ValueError(f"{type(transform).__name__} can't be undone: it is not a map of the whole picture")


def _inverse_warp(warp: Pixel, canvas: Canvas) -> Pixel:
    """The inverse of a warp, found at the nodes of a grid and interpolated between them."""
    if warp.formula.inverse:
        return Pixel(warp.formula.inverse, *warp.parameters)
    if len(canvas) == 3:
        counts = [min(side, _VOLUME_NODES) for side in canvas]
        axes = np.meshgrid(*map(node_indices, canvas[::-1], counts[::-1]), indexing="ij")
        points = np.stack(axes[::-1], axis=-1).reshape(-1, 3) + 0.5
        moves = VolumeWarp(warp, canvas).forward(points)[0] - points
        return field_warp(moves[:, ::-1].reshape(*counts[::-1], 3), canvas)
    grid = Grid.over(canvas, [max(2, side / 256) for side in canvas])
    nodes = np.indices(grid.nodes[::-1])[::-1].reshape(2, -1).T * grid.spacing + grid.origin
    places, _ = Warp(warp, canvas).forward(nodes, thorough=False)
    dx, dy = np.nan_to_num(places - nodes).T
    return displacement(dx, dy, grid)


def _inverse(step: Map, before: Canvas, fill: Fill, fill_mask: Fill) -> list[Map]:
    if step.scatters:
        return []
    # A resize shows all of its source, so there is nothing to fill: blending its edge with a fill would darken it.
    resizes = step.kernel and step.border != "constant" and not step.warp and scales_and_shifts(step.matrix)
    style = step.kernel, step.mask_kernel, "replicate" if resizes else "constant", fill, fill_mask, step.ellipse
    back, identity = Map(invert(step.matrix), before, *style, reorients=step.reorients), IDENTITY[len(before)]
    if not step.warp:
        return [back]
    unbent = Map(identity, step.canvas, *style, warp=_inverse_warp(step.warp, step.canvas))
    return [unbent] if (step.matrix, step.canvas) == (identity, before) else [unbent, back]


class _Undo(Transform):
    p = 1

    def __init__(self, record: Mapping[str, Any], fill: Fill, fill_mask: Fill) -> None:
        self.steps: list[Step] = []
        size = tuple(record["size"][::-1])
        is_edited = False
        for draw, values in zip(record["draws"], values_of(record)):
            if is_edited and size != tuple(draw["size"][::-1]):
                raise ValueError("undo: edited params change the size that the later transforms were drawn for")
            is_edited |= bool(values.edited)
            may_move = values.edited and isinstance(records.transform_at(record, draw["place"]), DualTransform)
            if draw["moves"] or (may_move and not draw["looked"]):
                is_written = "steps" in draw and not values.edited
                for step in records.steps_from_plain(draw["steps"]) if is_written else _redrawn(record, draw, values):
                    if type(step) is Map:
                        self.steps[:0] = _inverse(step, size[: len(step.canvas)], fill, fill_mask)
                        size = step.canvas + size[len(step.canvas) :]
        self.size = size

    def _fire(self, rng: Rng, frame: Frame) -> None:
        for each in (frame, *frame.others):
            size = each.canvas if each.depth is None or len(self.size) == 2 else (*each.canvas, each.depth)
            made = scaled_canvas(self.size, each.scale or 1)
            if size != made[: len(size)]:
                raise ValueError(f"undo: the targets' size is {size[::-1]}, but the draw made {made[::-1]}")
            each.mask_kernel = frame.mask_kernel
            steps = [step for step in self.steps if each.depth or len(getattr(step, "canvas", ())) == 2]
            if each.scale:
                steps = rescaled(steps, self.size, made, False, ("linear", "nearest"), each.scale)
            each.add(steps, "undo")


def _for_predictions(params: Any, data: Mapping[str, Any]) -> Any:
    """Predictions stick out of the image, and no limit meant for training should drop them."""
    fields = [name for name in params.label_fields or () if name in data]
    if not isinstance(params, BboxParams):
        return replace(params, label_fields=fields, remove_invisible=False)
    limits: Any = dict.fromkeys(("min_area", "min_visibility", "min_width", "min_height"), 0)
    return replace(params, label_fields=fields, clip=True, filter_invalid_bboxes=True, max_accept_ratio=None, **limits)


def _for_results(additional_targets: Any) -> dict[str, Declared]:
    """Results all lie on the call's grid already, and have no colours left to draw."""
    return {
        name: entry
        if isinstance(entry, str)
        else {key: entry[key] for key in entry if key not in ("regrid", "separate")}
        for name, entry in parsed(
            "the record is damaged: additional_targets", declared_targets, additional_targets
        ).items()
    }


def undo(
    saved_augmentations: Mapping[str, Any],
    *,
    bbox_params: Any = None,
    keypoint_params: Any = None,
    mask_interpolation: Any = None,
    fill: Fill = 0,
    fill_mask: MaskFill = 0,
    **data: Any,
) -> dict[str, Any]:
    """Take targets that belong to the augmented image back to the original one. Only geometry is undone.

    Boxes and keypoints have the pipeline's formats and label fields, unless others are given here. What the draw cut
    off is filled.
    """
    record = records.checked(saved_augmentations)
    settings = records.settings_of(record, WHOLE_CALL)
    for name, given in (("bbox_params", bbox_params), ("keypoint_params", keypoint_params)):
        settings[name] = given or (settings[name] and _for_predictions(settings[name], data))
    back = _Undo(record, parse_fill(fill), parse_fill(fill_mask))
    declared = settings["additional_targets"] = _for_results(settings["additional_targets"] or {})
    passed = [target_of(declared.get(name, name)) for name, value in data.items() if value is not None]
    frames = [len(data[name]) for name in declared if target_of(declared[name]).per_frame and name in data][:1]
    needs_clip = frames and not any(target.role in ("images", "masks") for target in passed)
    if needs_clip or not any(target.role in PICTURES and not target.scale for target in passed):
        declared[_STAND_IN] = "masks" if frames else "mask3d" if len(back.size) == 3 else "mask"
        data[_STAND_IN] = np.zeros((*frames, *back.size[::-1]), np.uint8)
    results = Compose([back], mask_interpolation=mask_interpolation, **settings)(**data)
    results.pop(_STAND_IN, None)
    return results
