"""MONAI's crops that go by a volume's contents."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai import transforms
from monai.transforms.utils import compute_divisible_spatial_size, is_positive
from monai.utils import fall_back_tuple

from ....transforms.frame import Array
from ....transforms.rng import Rng
from ....transforms.volumes.foreground import bounding_box, random_voxel
from ....transforms.volumes.patches import around
from ..scans import Original, Refusal, Rule, among
from .caching import plain_tensor, readable
from .maps import box, cropped
from .sample import ALONE, Sample, Tracked, nested, operation
from .settings import UNSET, array_form, for_each_key, is_empty, settings


def _check_shapes(volumes: Sequence[Tracked]) -> None:
    if len({volume.shape for volume in volumes}) > 1:
        raise Refusal("the volumes differ in size")


def _in_slices(volume: Tracked) -> tuple[int, ...]:
    """The shape, where a picture counts as a volume of one slice."""
    return (1, *volume.shape)[-3:]


def _foreground_box(cropper: Original, source: Tracked) -> tuple[Array, Array]:
    """The first indices of CropForeground's box, and those past the last. It may stick out of the volume."""
    axes = len(source.shape)
    if np.shape(cropper.margin) not in ((), (axes,)):
        raise Refusal(f"its margin is not for {axes} axes")
    found = bounding_box(_in_slices(source), lambda index: np.logical_or.reduce(source.in_slices(index) > 0, axis=-1))
    if not found:
        raise Refusal("there is no foreground")
    start, stop = np.subtract(found[0][-axes:], cropper.margin), np.add(found[1][-axes:], cropper.margin)
    if cropper.allow_smaller:
        start, stop = np.maximum(start, 0), np.minimum(stop, source.shape)
    size = np.array(compute_divisible_spatial_size((stop - start).tolist(), cropper.k_divisible))
    start = start - (size - (stop - start)) // 2
    return start, start + size


def _crop_foreground(native: Original, sample: Sample) -> None:
    cropper = array_form(native, "cropper")
    volumes = sample.volumes_of(native)
    source = sample[getattr(native, "source_key", ALONE)]
    _check_shapes([source, *volumes])
    corners = _foreground_box(cropper, source)
    shape = source.shape
    start, stop = (corner.tolist() for corner in corners)
    inside = tuple([min(b, side) - max(a, 0) for side, a, b in zip(shape, start, stop)])
    padded = (0, 0), *((max(-a, 0), max(b - side, 0)) for side, a, b in zip(shape, start, stop))
    for volume in volumes:
        padding = operation(cropper.padder, inside, {"padded": padded, "mode": "constant"})
        volume.record(operation(cropper, shape, {"cropped": cropped(shape, start, stop), "pad_info": padding}))
        volume.move(box(volume.shape, start, stop), native)
    if cropper is not native:
        keys = native.start_coord_key, native.end_coord_key
        sample.value = {**sample.value, **{key: corner for key, corner in zip(keys, corners) if key is not None}}


def _drawn_voxels(cropper: Original, labels: Tracked, image: Tracked | None) -> list[list[int]]:
    """The patches' centres, with MONAI's distribution. Probing for them spares resampling and listing all voxels."""
    # MONAI inverts a uint8 tensor bit by bit, so without an image it takes every voxel for background.
    is_anywhere = image is None and labels.is_tensor and labels.dtype == np.uint8

    def marked(index: Any) -> Array:
        return np.logical_or.reduce(labels.in_slices(index)[..., int(labels.form.channels > 1) :] != 0, axis=-1)

    def unmarked(index: Any) -> Array:
        bright = image is None or np.logical_or.reduce(image.in_slices(index) > cropper.image_threshold, axis=-1)
        return (is_anywhere | ~marked(index)) & bright

    rng = Rng(int(cropper.R.random_sample() * 2**53))
    voxels = []
    for _ in range(cropper.num_samples):
        first, second = (marked, unmarked) if rng.random() < cropper.pos_ratio else (unmarked, marked)
        voxel = random_voxel(rng, _in_slices(labels), first) or random_voxel(rng, _in_slices(labels), second)
        if voxel is None:
            raise Refusal("there is no place to sample")
        voxels.append(voxel[-len(labels.shape) :])
    return voxels


def _voxels_by_monai(cropper: Original, labels: Tracked, image: Tracked | None) -> Sequence[Sequence[int]]:
    """The patches' centres as MONAI's own code draws them, for parameter injection."""
    label, bright = (volume and np.moveaxis(volume.at(slice(None)), -1, 0) for volume in (labels, image))
    if labels.is_tensor:
        label, bright = (array if array is None else torch.from_numpy(np.array(array)) for array in (label, bright))
    cropper.randomize(label=label, image=bright)
    return cropper.centers


def _flat_indices(listed: Any) -> Array:
    values = np.asarray(readable(plain_tensor(listed).cpu()) if torch.is_tensor(listed) else listed)
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iu"):
        raise Refusal("its fg_indices or bg_indices are not a list of whole numbers")
    return values


def _listed_voxels(cropper: Original, shape: tuple[int, ...], marked: Array, unmarked: Array) -> list[Sequence[int]]:
    """The draws that MONAI makes from lists of flat indices."""
    if not marked.size and not unmarked.size:
        raise Refusal("there is no place to sample")
    voxels: list[Sequence[int]] = []
    for _ in range(cropper.num_samples):
        wants_marked = cropper.R.rand() < cropper.pos_ratio
        listed = marked if marked.size and (wants_marked or not unmarked.size) else unmarked
        index = listed[cropper.R.randint(len(listed))]
        if not 0 <= index < math.prod(shape):
            raise Refusal("its fg_indices or bg_indices lie outside the label map")
        voxels.append([int(at) for at in np.unravel_index(index, shape)])
    return voxels


def _guides(native: Original, sample: Sample) -> tuple[Tracked, Tracked | None, list[Any]]:
    """The label map, the image that limits the background, and the lists of indices or None for each."""
    if isinstance(native, transforms.MapTransform):
        image = sample[native.image_key] if native.image_key in sample.value else None
        lists = [sample.value.get(key) for key in (native.fg_indices_key, native.bg_indices_key)]
        return sample[native.label_key], image, lists
    if native.label is None:
        raise Refusal("it has no label")
    image = None if native.image is None else Tracked("its image", native.image, sample.run)
    return Tracked("its label", native.label, sample.run), image, [native.fg_indices, native.bg_indices]


def _crop_by_label(native: Original, sample: Sample) -> list[Sample]:
    cropper = array_form(native, "cropper")
    keys = sample.keys_of(native)
    labels, image, lists = _guides(native, sample)
    _check_shapes([labels, image or labels, *sample.volumes_of(native)])
    shape = labels.shape
    wanted = fall_back_tuple(cropper.spatial_size, shape)
    size = tuple([int(min(new, old)) for new, old in zip(wanted, shape)])
    if size != wanted and not cropper.allow_smaller:
        raise Refusal("the volumes are smaller than the crop")
    if all(listed is not None for listed in lists):
        voxels: Sequence[Sequence[int]] = _listed_voxels(cropper, shape, *map(_flat_indices, lists))
    else:
        voxels = (_voxels_by_monai if sample.run.injected else _drawn_voxels)(cropper, labels, image)
    if cropper is not native:
        used_up = native.fg_indices_key, native.bg_indices_key
        sample.value = {key: value for key, value in sample.value.items() if key not in used_up}
    starts = [around(list(voxel), shape, size) for voxel in voxels]
    cropper.centers = tuple([tuple([at + side // 2 for at, side in zip(start, size)]) for start in starts])
    patches = [sample.fork(keys) for _ in starts]
    for number, (patch, start, centre) in enumerate(zip(patches, starts, cropper.centers)):
        stop = [at + side for at, side in zip(start, size)]
        for volume in (patch[key] for key in keys):
            applied = nested("SpatialCrop", shape, {"cropped": cropped(shape, start, stop)}, cropper)
            volume.record(operation(cropper, shape, applied))
            volume.move(box(volume.shape, start, stop), native)
            volume.meta.update(patch_index=number, crop_center=centre)
    return patches


def _is_margin(margin: Any) -> bool:
    values = np.asarray(margin)
    return values.dtype.kind == "i" and values.ndim < 2 and bool((values >= 0).all())


_CONSTANT = among("constant")
_FOREGROUND = settings(
    "allow_smaller k_divisible",
    margin=_is_margin,
    select_fn=among(is_positive),
    channel_indices=UNSET,
    return_coords=among(False),
    padder=("Pad", settings(to_pad=UNSET, mode=_CONSTANT, kwargs=is_empty)),
)
_FOREGROUND_KEYED = settings(
    "source_key start_coord_key end_coord_key", cropper=("CropForeground", _FOREGROUND), mode=for_each_key(_CONSTANT)
)
_BY_LABEL = "spatial_size pos_ratio num_samples image_threshold centers allow_smaller "
_GUIDES = "label image fg_indices bg_indices"
_BY_LABEL_KEYED = settings(
    "label_key image_key fg_indices_key bg_indices_key",
    cropper=("RandCropByPosNegLabel", settings(_BY_LABEL, **dict.fromkeys(_GUIDES.split(), UNSET))),
)

RULES = {
    "CropForeground": Rule(_crop_foreground, _FOREGROUND),
    "CropForegroundd": Rule(_crop_foreground, _FOREGROUND_KEYED),
    "RandCropByPosNegLabel": Rule(_crop_by_label, settings(_BY_LABEL + _GUIDES)),
    "RandCropByPosNegLabeld": Rule(_crop_by_label, _BY_LABEL_KEYED),
}
