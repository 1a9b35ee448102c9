"""TorchIO's reorientation, cropping and padding, and one-hot labels."""

from functools import cache

import numpy as np
import torchio
from nibabel import affines, orientations

from ....steps import Formula, Math, Pixel, Value, formula
from ....targets.arrays.grids import on_indices
from ....transforms.frame import Array
from ....transforms.volumes.maps import window
from ..scans import Original, Refusal, Rule, among
from ..scans.orientation import orientation_of, reorientation_steps
from .sample import Sample, inherited
from .settings import settings

_MOST_CLASSES = 64


def _to_canonical(native: Original, sample: Sample) -> None:
    """TorchIO reorients every image, whatever the transform includes or excludes."""
    wanted = orientations.axcodes2ornt(native.orientation)
    steps = {}
    for image in sample.images():
        change = orientations.ornt_transform(orientation_of(image.affine), wanted)
        steps[image] = reorientation_steps(image.form.canvas, change)
        image.affine = image.affine @ on_indices(steps[image])
    sample.commit(native, steps)


def _bounds(counts: Array) -> tuple[int, ...]:
    """How many voxels go at the start and at the end of each axis. The start takes the odd one."""
    return tuple([half for count in counts.tolist() for half in ((count + 1) // 2, count // 2)])


def _reframe(sample: Sample, transform: Original, sign: int, fill: float) -> None:
    """Apply a Crop, whose `sign` is 1, or a Pad, whose `sign` is -1."""
    before, after = (sign * np.array(transform.bounds_parameters[end::2]) for end in (0, 1))
    steps = {}
    for image in sample.images():
        size = tuple((image.shape - before - after).tolist())
        steps[image] = window(image.form.canvas, before[::-1].tolist(), size[::-1], fill)
        image.affine = affines.from_matvec(image.affine[:3, :3], affines.apply_affine(image.affine, before))
    sample.commit_drawn(transform, steps)


def _crop_or_pad(native: Original, sample: Sample) -> None:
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
        return [xp.where(label == float(number), 1.0, 0.0) for number in range(classes)]

    return one_hot


def _to_one_hot(native: Original, sample: Sample) -> None:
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


_NONE = among(None)
_FALSE = among(False)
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
    "CropOrPad": Rule(_crop_or_pad, _CROP_OR_PAD),
    "OneHot": Rule(_to_one_hot, settings("num_classes", invert_transform=_FALSE)),
}
