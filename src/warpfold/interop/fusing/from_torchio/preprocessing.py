"""TorchIO's reorientation, resampling, cropping and padding, and one-hot labels."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import SimpleITK as sitk
import torchio
from nibabel import affines, orientations

from ....steps import Formula, Math, Pixel, Steps, Value, formula
from ....targets.grids import on_indices
from ....transforms.frame import Array
from ....transforms.volumes.maps import Style, about_centres, window
from ....transforms.volumes.ties import with_ties_of
from ..scans import Refusal, Rule, among
from ..scans.orientation import orientation_of, reorientation_steps
from .sample import Image, Sample, inherited
from .settings import KERNEL, settings

_MOST_CLASSES = 64


def _to_canonical(native: Any, sample: Sample) -> None:
    """TorchIO reorients every image, whatever the transform includes or excludes."""
    wanted, steps = orientations.axcodes2ornt(native.orientation), {}
    for image in sample.images():
        change = orientations.ornt_transform(orientation_of(image.affine), wanted)
        steps[image] = reorientation_steps(image.form.canvas, change)
        image.affine = image.affine @ on_indices(steps[image])
    sample.commit(native, steps)


def _grids(image: Image, spacing: Array) -> tuple[Any, Any, list[int]]:
    """The grids before and after resampling, as ITK images of one voxel, and the new shape.

    This is TorchIO's own arithmetic, since its rounding errors decide ties and the next resampling's shape.
    """
    old = torchio.data.io.nib_to_sitk(np.zeros((1, 1, 1, 1), np.uint8), image.affine, force_3d=True)
    last = old.TransformIndexToPhysicalPoint([side - 1 for side in image.shape])
    shape = np.floor(np.multiply(image.shape, old.GetSpacing()) / spacing)
    half_extent = np.reshape(old.GetDirection(), (3, 3)) @ ((shape - 1) / 2 * spacing)
    new = sitk.Image(old)
    new.SetSpacing(spacing.tolist())
    new.SetOrigin((np.add(last, old.GetOrigin()) / 2 - half_extent).tolist())
    return old, new, shape.astype(int).tolist()


def _chosen_by_itk(old: Any, new: Any, shape: Sequence[int], axis: int, source_axis: int, indices: Array) -> Array:
    """Which voxels ITK takes along one axis. At a tie that depends on its rounding errors, so it is asked."""
    is_oblique, ties = np.count_nonzero(old.GetDirection()) > 3, np.count_nonzero(abs(indices % 1 - 0.5) < 1e-11)
    if is_oblique and ties > max(1, len(indices) // 8):
        raise Refusal("its target makes ties on an oblique grid, where ITK's rounding errors decide each voxel")
    size = [len(indices) if own == axis else 1 for own in range(3)]
    first = old.TransformPhysicalPointToContinuousIndex(new.GetOrigin())
    sides = [shape[own] if own == axis else math.ceil(first[own]) + 2 for own in range(3)]
    ramp = sitk.GetImageFromArray(np.indices(sides[::-1], np.float32)[2 - axis])
    ramp.SetOrigin(old.GetOrigin())
    ramp.SetSpacing(old.GetSpacing())
    ramp.SetDirection(old.GetDirection())
    grid = new.GetOrigin(), new.GetSpacing(), new.GetDirection()
    return sitk.GetArrayFromImage(sitk.Resample(ramp, size, sitk.Transform(), sitk.sitkNearestNeighbor, *grid)).ravel()


def _resample(native: Any, sample: Sample) -> None:
    spacing = np.full(3, native.target, float)
    steps: dict[Image, Steps] = {}
    new_affines = []
    for image in sample.images(native):
        image.check_solid()
        kernel = image.kernel(native)
        if kernel == "linear" and image.form.encoding.integer:
            raise Refusal(f"ITK truncates the blended integers of {image.name}")
        old, new, shape = _grids(image, spacing)
        if min(shape) < 1:
            raise Refusal(f"its target leaves nothing of {image.name}")
        step = about_centres(np.diag(spacing / old.GetSpacing()), 0, image.shape, shape, Style(kernel))
        if kernel == "nearest":
            step = with_ties_of(step, partial(_chosen_by_itk, old, new, image.shape))
        steps[image] = [step]
        new_affines.append(torchio.data.io.get_ras_affine_from_sitk(new))
    for image, affine in zip(steps, new_affines):
        image.affine = affine
    sample.commit(native, steps)


def _bounds(counts: Array) -> tuple[int, ...]:
    """How many voxels go at the start and at the end of each axis. The start takes the odd one."""
    return tuple([half for count in counts.tolist() for half in ((count + 1) // 2, count // 2)])


def _reframe(sample: Sample, transform: Any, sign: int, fill: float) -> None:
    """Apply a Crop, whose `sign` is 1, or a Pad, whose `sign` is -1."""
    before, after = (sign * np.array(transform.bounds_parameters[end::2]) for end in (0, 1))
    steps = {}
    for image in sample.images():
        size = tuple((image.shape - before - after).tolist())
        steps[image] = window(image.form.canvas, before[::-1].tolist(), size[::-1], fill)
        image.affine = affines.from_matvec(image.affine[:3, :3], affines.apply_affine(image.affine, before))
    sample.commit_drawn(transform, steps)


def _crop_or_pad(native: Any, sample: Sample) -> None:
    first, *others = images = sample.images()
    sample.check_one_shape()
    if sample.images(native) != images:
        raise Refusal("its include or exclude leaves an image out")
    if not all((abs(image.affine - first.affine) <= 1e-6 * (1 + abs(first.affine))).all() for image in others):
        raise Refusal("the images are not in one space")
    missing = np.subtract(native.target_shape, first.shape)
    if (missing > 0).any():
        if not all(image.holds(native.padding_mode) for image in images):
            raise Refusal("an image's type can't hold its padding_mode")
        pad = torchio.Pad(_bounds(np.maximum(missing, 0)), native.padding_mode, **inherited(native))
        _reframe(sample, pad, -1, native.padding_mode)
    if (missing < 0).any():
        _reframe(sample, torchio.Crop(_bounds(np.maximum(-missing, 0)), **inherited(native)), 1, 0)


@cache
def _one_hot(classes: int) -> Formula:
    @formula("stepped", mixes=True, clamps=False)
    def one_hot(xp: Math, labels: Value) -> Value:
        label = xp.floor(labels[0])
        return [xp.where(label == float(own), 1.0, 0.0) for own in range(classes)]

    return one_hot


def _to_one_hot(native: Any, sample: Sample) -> None:
    steps = {}
    for image in sample.images(native, labels=True):
        labels = image.at(slice(None))
        highest = labels.max()
        if image.form.channels > 1 or not 0 <= labels.min() <= highest < _MOST_CLASSES:
            raise Refusal(f"{image.name} is not one channel of up to {_MOST_CLASSES} classes")
        classes = int(highest) + 1 if native.num_classes in (-1, None) else native.num_classes
        if not highest < classes <= _MOST_CLASSES:
            raise Refusal(f"its num_classes is too few for {image.name}, or over {_MOST_CLASSES}")
        steps[image] = [Pixel(_one_hot(classes), channels=classes)]
    sample.commit(native, steps)


def _is_spacing(target: object) -> bool:
    sides = target if isinstance(target, tuple | list) else [target] * 3
    return len(sides) == 3 and all(isinstance(side, int | float) and side > 0 for side in sides)


_NONE, _FALSE = among(None), among(False)
_RESAMPLE = settings(
    target=_is_spacing,
    image_interpolation=KERNEL,
    label_interpolation=KERNEL,
    pre_affine_name=_NONE,
    scalars_only=_FALSE,
    antialias=_FALSE,
)
_CROP_OR_PAD = settings(
    "compute_crop_or_pad _compute_crop_or_pad",
    mask_name=_NONE,
    labels=_NONE,
    only_crop=_FALSE,
    only_pad=_FALSE,
    units=among("voxels"),
    location=among("center"),
    target_shape=lambda shape: shape is not None and None not in shape,
    padding_mode=lambda mode: isinstance(mode, int | float),
)

RULES = {
    "ToCanonical": Rule(_to_canonical, settings("orientation")),
    "Resample": Rule(_resample, _RESAMPLE),
    "CropOrPad": Rule(_crop_or_pad, _CROP_OR_PAD),
    "OneHot": Rule(_to_one_hot, settings("num_classes", invert_transform=_FALSE)),
}
