"""TorchIO's random flips and warps. They move the anatomy, and leave the affine as it is.

They turn and shift in ITK's world, whose first two axes point the other way than NIfTI's.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torchio
from nibabel import orientations

from ....steps import Fill, Map, Steps
from ....transforms.frame import Array
from ....transforms.volumes.maps import Style, bend, rearrange, resample, rotation
from ....transforms.volumes.splines import spline_warp
from ..scans import Original, Refusal, Rule
from ..scans.orientation import orientation_of
from .sample import Image, Sample, inherited
from .settings import KERNEL, settings

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""The matrix from NIfTI's world to ITK's."""


def euler(degrees: Sequence[float] | Array) -> Array:
    """The matrix of ITK's Euler3DTransform."""
    x, y, z = np.radians(degrees)
    return rotation(0, 1, z) @ rotation(1, 2, x) @ rotation(2, 0, y)


def _axis_codes(image: Image) -> tuple[str, ...]:
    return orientations.ornt2axcodes(orientation_of(image.affine))


def _allowed_axes(native: Original, sample: Sample) -> Sequence[int]:
    """The axes that a RandomFlip may reverse, as numbers."""
    named = [isinstance(axis, str) for axis in native.axes]
    if not any(named):
        return native.axes
    images = sample.images()
    if not all(named) or len({_axis_codes(image) for image in images}) > 1:
        raise Refusal("its axes mix names and numbers, or the images differ in orientation")
    oriented = torchio.ScalarImage(tensor=torch.zeros(1, 1, 1, 1), affine=images[0].affine)
    return [3 + oriented.axis_name_to_index(name) for name in native.axes]


def _flip(native: Original, sample: Sample) -> None:
    images = sample.images(native)
    allowed = _allowed_axes(native, sample)
    axes = [axis for axis, drawn in enumerate(native.get_params(native.flip_probability)) if drawn and axis in allowed]
    if axes:
        steps = {image: rearrange(image.form.canvas, flipped=axes) for image in images}
        sample.commit_drawn(torchio.Flip(axes, **inherited(native)), steps)


def _minimum(image: Image) -> Fill:
    """Each channel's least value, as a fill."""
    least = image.at(slice(None)).min(axis=(0, 1, 2))
    if not np.isfinite(least).all():
        raise Refusal(f"it fills {image.name} with its minimum, which is not finite")
    return tuple(least.tolist())


def unblended(warp: Map, fill: Fill) -> Map:
    """The same map with ITK's fill, which is not blended with the edge."""
    return Map(warp.matrix, warp.canvas, warp.kernel, None, "constant", fill, warp=warp.warp, sharp=True)


def _by_itk(image: Image, warp: Map, fill: Fill) -> Steps:
    """The steps of a warp as TorchIO has ITK do it: into float32, with a fill that is not blended."""
    return [*image.floats(), unblended(warp, fill)]


def _affine_map(drawn: Original, image: Image) -> Map:
    world = LPS @ image.affine
    signs = LPS.diagonal()[:3]
    centre = (world @ [*(np.array(image.shape) - 1) / 2, 1])[:3] * (drawn.center == "image")
    forward = np.eye(4)
    scales = np.array(drawn.scales)
    forward[:3, :3] = scales[:, None] * euler(signs * drawn.degrees)
    forward[:3, 3] = centre - forward[:3, :3] @ centre + scales * signs * drawn.translation
    back = np.linalg.solve(forward @ world, world)
    return resample(back[:3, :3], back[:3, 3], image.shape, Style(image.kernel(drawn)))


def _affine(native: Original, sample: Sample) -> None:
    if native.check_shape:
        sample.check_one_shape()
    params = native.get_params(native.scales, native.degrees, native.translation, native.isotropic)
    fixed = {name: getattr(native, name) for name in _AFFINE_ARGUMENTS}
    drawn = torchio.Affine(*(tuple(values.tolist()) for values in params), **fixed, **inherited(native))
    steps = {}
    for image in sample.images(native):
        image.check_volumetric()
        fill = native.default_pad_label if image.is_label else native.default_pad_value
        steps[image] = _by_itk(image, _affine_map(drawn, image), _minimum(image) if fill == "minimum" else fill)
    sample.commit_drawn(drawn, steps)


def _elastic_map(drawn: Original, image: Image) -> Map:
    """The map of an ElasticDeformation. ITK lays the control points out along the axes of its world."""
    codes = _axis_codes(image)
    points = drawn.control_points.transpose(*("LRPAIS".index(code) // 2 for code in codes), 3)
    reversed_axes = tuple([axis for axis, code in enumerate(codes) if code not in "LPS"])
    moves = np.flip(points, reversed_axes) @ np.linalg.inv((LPS @ image.affine)[:3, :3]).T
    return bend(spline_warp(moves, image.form.canvas, 0.625), image.form.canvas, Style(image.kernel(drawn)))


def _elastic(native: Original, sample: Sample) -> None:
    sample.check_one_shape()
    points = native.get_params(native.num_control_points, native.max_displacement, native.num_locked_borders)
    kernels = native.image_interpolation, native.label_interpolation
    drawn = torchio.ElasticDeformation(points, native.max_displacement, *kernels, **inherited(native))
    steps = {}
    for image in sample.images(native) if any(native.max_displacement) else ():
        image.check_volumetric()
        steps[image] = _by_itk(image, _elastic_map(drawn, image), _minimum(image))
    sample.commit_drawn(drawn, steps)


def _is_fill(value: object) -> bool:
    return isinstance(value, int | float) and bool(np.isfinite(value))


_AFFINE_ARGUMENTS = (
    "center",
    "default_pad_value",
    "default_pad_label",
    "image_interpolation",
    "label_interpolation",
    "check_shape",
)
_AFFINE = settings(
    "scales degrees translation isotropic center check_shape",
    default_pad_value=lambda value: value == "minimum" or _is_fill(value),
    default_pad_label=_is_fill,
    image_interpolation=KERNEL,
    label_interpolation=KERNEL,
)
_ELASTIC = settings(
    "num_control_points max_displacement num_locked_borders _bspline_transformation",
    image_interpolation=KERNEL,
    label_interpolation=KERNEL,
)

RULES = {
    "RandomFlip": Rule(_flip, settings("axes flip_probability")),
    "RandomAffine": Rule(_affine, _AFFINE),
    "RandomElasticDeformation": Rule(_elastic, _ELASTIC),
}
