"""The library's spatial transform and mirrors."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ....steps import Canvas, Fill, Map, Steps
from ....steps.matrix import axis_aligned, multiply, rows
from ....transforms.frame import Array
from ....transforms.rng import Rng, mix
from ....transforms.volumes.maps import Style, quarter_turns, rearrange, window
from ....transforms.volumes.spatial import BORDERS, draw_spatial, spatial_steps
from ....transforms.volumes.ties import with_ties_of
from ..scans import Original, Refusal, Rule, Settings, Volume, among
from .sample import RELEASES, Sample
from .scalars import draw_scalar, is_scalar

_PADDING_VOTES = RELEASES.number >= (0, 3, 6)
"""Whether a constant border is sampled like any voxel, and so has a vote in choosing the best class.

Earlier releases pad with zeros, and paint over the result.
"""
_TURNS_BACKWARDS = RELEASES.number < (0, 3, 4)
"""Whether the transpose of the drawn matrix is applied."""


def _style(native: Original, volume: Volume) -> Style:
    if volume.name == "segmentation":
        kernel = "nearest" if native.mode_seg == "nearest" else "best_class"
        border = native.border_mode_seg
        fill = native.padding_value_seg
    else:
        kernel = "nearest" if native.mode_image == "nearest" else "linear"
        border = native.padding_mode_image
        fill = native.padding_value_image
    if border == "constant" and fill and not volume.holds(fill):
        raise Refusal(f"{volume.name} is {volume.dtype}, which can't hold its padding value")
    return Style(kernel, kernel, BORDERS[border], fill if border == "constant" else 0)


def _lowest_labels(labels: Volume, in_plane: bool) -> Fill:
    """Each channel's lowest label. Before release 0.3.6, that wins the vote far outside a zero border."""
    lowest = labels.at(slice(None)).min(axis=(1, 2))
    if in_plane and (lowest != lowest[0]).any():
        raise Refusal("its border_mode_seg fills each slice with that slice's lowest label")
    return tuple(lowest.min(axis=0).tolist())


def _painted(step: Map, source: Volume, style: Style, margins: Sequence[float], fill: Fill) -> Steps:
    """Sample with a zero border, and paint all that lies outside the source or within `margins` of its faces."""
    canvas = source.form.canvas
    kernel = style.interpolation
    scales = [1 - 2 * margin / side for margin, side in zip(margins, canvas)]
    # A border is painted outside a canvas, so the box that stays is stretched to make one.
    border = "replicate" if kernel == "best_class" else "constant"
    box = Map(axis_aligned(scales, margins), canvas, kernel, kernel, border)
    shifts = [-margin / scale for margin, scale in zip(margins, scales)]
    into_box = axis_aligned([1 / scale for scale in scales], shifts)
    matrix = multiply(into_box, step.matrix)
    return [box, Map(matrix, step.canvas, kernel, kernel, "constant", fill, warp=step.warp, sharp=True)]


def _box_read(step: Map, canvas: Canvas) -> tuple[Canvas, Canvas]:
    """The corner and the size of what a linear sampling reads of a canvas that has a margin of one voxel."""
    if step.warp:
        return (-1, -1, -1), tuple([side + 2 for side in canvas])
    corner = []
    size = []
    for (*slopes, shift), side in zip(rows(step.matrix), canvas):
        middle = shift + sum([slope * length / 2 for slope, length in zip(slopes, step.canvas)])
        reach = sum([abs(slope) * (length - 1) / 2 for slope, length in zip(slopes, step.canvas)]) + 0.5 - 1e-6
        start = min(max(math.floor(middle - reach), -1), side - 1)
        corner.append(start)
        size.append(max(min(math.ceil(middle + reach), side + 1), 1) - start)
    return tuple(corner), tuple(size)


def _add_voting_border(labels: Volume, step: Map, by: str) -> None:
    """Add a map under which a constant border votes, as voxels of its label would.

    Under "best_class" a border is only painted outside the canvas. So labels that are read near their faces are first
    stored with a margin of the border's label.
    """
    canvas = labels.form.canvas
    corner, size = _box_read(step, canvas)
    if any(start < 0 or start + length > side for start, length, side in zip(corner, size, canvas)):
        labels.add(window(canvas, corner, size, step.fill), by)
        labels.settle()
        matrix = multiply(axis_aligned((1.0, 1.0, 1.0), [-float(start) for start in corner]), step.matrix)
        step = Map(matrix, step.canvas, step.kernel, step.mask_kernel, step.border, step.fill, warp=step.warp)
    labels.add([step], by)


def _draw(native: Original, sample: Sample, shape: Sequence[int]) -> dict[str, Any]:
    """The parameters of a SpatialTransform, as `draw_spatial` gives them."""
    if sample.run.injected:
        params = sample.drawn_by(native)
        affine = params["affine"]
        offsets = params["elastic_offsets"]
        params["affine"] = None if affine is None else affine.tolist()
        params["elastic_offsets"] = None if offsets is None else offsets.numpy()
    elif _may_resample(native) or native.random_crop:
        rng = sample.numpy_rng
        if native.p_elastic_deform:  # the field comes from torch's generator, and all else from NumPy's
            rng = Rng(mix(rng.seed(), sample.torch_rng.seed()))
        params = draw_spatial(native, rng, shape, draw_scalar)
    else:
        params = {"center_location_in_pixels": [side / 2 for side in shape], "affine": None, "elastic_offsets": None}
    if _TURNS_BACKWARDS and params["affine"] is not None:
        params["affine"] = list(zip(*params["affine"]))
    return params


def _may_resample(native: Original) -> bool:
    return max(native.p_rotation, native.p_scaling, native.p_elastic_deform) > 0


def _to_even(axis: int, source_axis: int, indices: Array) -> Array:
    """A Chooser that breaks ties as `grid_sample` does, towards the even voxel."""
    return np.rint(indices.round(3))


def _old_border(native: Original, volume: Volume, style: Style, dims: int) -> tuple[list[float], Fill] | None:
    """The margins and the fill of the border that releases before 0.3.6 paint, where they paint one."""
    if _PADDING_VOTES or not _may_resample(native):
        return None
    votes = style.interpolation == "best_class"
    sides = volume.form.canvas[:dims]
    if votes and native.bg_style_seg_sampling:
        raise Refusal("its bg_style_seg_sampling=True is translated from release 0.3.6 on")
    if style.border_mode != "constant" or not (style.fill or votes):
        return None
    if min(sides) == 1:
        raise Refusal(f"a side of {volume.name} is one voxel long")
    if style.fill:
        # Half a voxel, but the library takes the voxels' sizes from the axes in reverse order.
        return [*(side / other / 2 for side, other in zip(sides, sides[::-1])), 0.0][:3], style.fill
    return [*[-0.5] * dims, 0.0][:3], _lowest_labels(volume, dims == 2)


def _spatial(native: Original, sample: Sample) -> None:
    """Translate a SpatialTransform.

    Every refusal comes before the draw. The original would draw again after one, so the refused draws would become
    rarer.
    """
    volumes = sample.moving(in_plane=True)
    shape = sample.volume("image", in_plane=True).shape
    dims = sample.dims - sample.in_plane
    if len(native.patch_size) != dims or any(volume.shape != shape for volume in volumes):
        raise Refusal("the patch and the volumes don't have the same axes")
    styles = [_style(native, volume) for volume in volumes]
    old_borders = [_old_border(native, volume, style, dims) for volume, style in zip(volumes, styles)]
    params = _draw(native, sample, shape[-dims:])
    for volume, style, old_border in zip(volumes, styles, old_borders):
        maps = spatial_steps(native, params, volume.form.canvas, style)
        steps: Steps = maps
        if params["affine"] is not None or params["elastic_offsets"] is not None:
            step = maps[0] if style.interpolation == "linear" else with_ties_of(maps[0], _to_even)
            if _PADDING_VOTES and (step.kernel, step.border) == ("best_class", "constant"):
                _add_voting_border(volume, step, type(native).__name__)
                continue
            if step.kernel == "linear" and sample.dims == 2 and not (volume.changed or old_border or step.warp):
                volume = sample.with_slice_twice(volume.name)
            steps = _painted(step, volume, style, *old_border) if old_border else [step]
        volume.add(steps, type(native).__name__)


def _mirror(native: Original, sample: Sample) -> None:
    volumes = sample.moving()
    allowed = sample.axes(native.allowed_axes)
    if sample.run.injected:
        axes = sample.axes(native.get_parameters()["axes"])
    else:
        axes = [axis for axis in allowed if sample.torch_rng.random() < 0.5]
    for volume in volumes:
        volume.add(rearrange(volume.form.canvas, flipped=axes), type(native).__name__)


def _quarter_turns(native: Original, sample: Sample) -> None:
    """The library's draws number the axes of the tensor, whose first is the channels."""
    volumes = sample.moving()
    sample.axes(native.allowed_axes)
    params = sample.seeded(native.get_parameters)
    for turns, pair in zip(params["num_rot_per_combination"], params["axis_combinations"]):
        axes = sample.axes(axis - 1 for axis in pair)
        for volume in volumes:
            volume.add(quarter_turns(volume.form.canvas, turns, axes), type(native).__name__)


def _transpose(native: Original, sample: Sample) -> None:
    volumes = sample.moving()
    sample.axes(native.allowed_axes)
    order = sample.padded(sample.axes(axis - 1 for axis in sample.drawn_by(native)["axis_order"][1:]), 0)
    for volume in volumes:
        volume.add(rearrange(volume.form.canvas, order), type(native).__name__)


def _to_slices(native: Original, sample: Sample) -> None:
    if not sample.moving() or sample.dims != 3:
        raise Refusal("it was given no volume of three axes")
    sample.in_plane = True


def _to_volume(native: Original, sample: Sample) -> None:
    if not sample.in_plane:
        raise Refusal("the slices were made channels natively")
    sample.in_plane = False


def _are_axes(axes: Collection[int]) -> bool:
    return set(axes) <= {0, 1, 2} and len(set(axes)) == len(axes)


_MODE = among("bilinear", "nearest")
_BORDER = among(*BORDERS)
_SPATIAL = Settings(
    "patch_size patch_center_dist_from_border random_crop center_deformation _grid_cache "
    "p_elastic_deform p_rotation p_rot_per_axis p_scaling padding_value_seg padding_value_image "
    "p_synchronize_scaling_across_axes p_synchronize_def_scale_across_axes bg_style_seg_sampling",
    **dict.fromkeys(["rotation", "scaling", "elastic_deform_scale", "elastic_deform_magnitude"], is_scalar),
    mode_seg=_MODE,
    mode_image=_MODE,
    border_mode_seg=_BORDER,
    padding_mode_image=_BORDER,
    align_corners=among(False),
    seg_tiebreak=among("nearest"),
)

RULES = {
    "SpatialTransform": Rule(_spatial, _SPATIAL),
    "MirrorTransform": Rule(_mirror, Settings(allowed_axes=_are_axes)),
    "Rot90Transform": Rule(
        _quarter_turns, Settings("num_axis_combinations num_rot_per_combination", allowed_axes=_are_axes)
    ),
    "TransposeAxesTransform": Rule(_transpose, Settings(allowed_axes=_are_axes)),
    "Convert3DTo2DTransform": Rule(_to_slices, Settings()),
    "Convert2DTo3DTransform": Rule(_to_volume, Settings()),
}
