"""MONAI's crops that go by a volume's contents."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from monai import transforms
from monai.transforms.utils import compute_divisible_spatial_size, is_positive
from monai.utils import TraceKeys, fall_back_tuple

from ....steps import Steps
from ....transforms.frame import Array
from ....transforms.rng import Rng
from ....transforms.volumes.foreground import bounding_box, random_voxel
from ....transforms.volumes.maps import window
from ....transforms.volumes.patches import around
from ..scans import Refusal, Rule, among
from .sample import ALONE, Sample, Tracked, operation
from .settings import array_form, for_each_key, settings


def _check_shapes(volumes: Sequence[Tracked]) -> None:
    if len({volume.shape for volume in volumes}) > 1:
        raise Refusal("the volumes differ in size")


def _box(volume: Tracked, start: Sequence[int], stop: Sequence[int]) -> Steps:
    return window(volume.form.canvas, start[::-1], tuple([b - a for a, b in zip(start, stop)])[::-1])


def _cropped(shape: Sequence[int], start: Sequence[int], stop: Sequence[int]) -> list[int]:
    """How many voxels a box cuts from the start and from the end of each axis."""
    return [max(count, 0) for side, a, b in zip(shape, start, stop) for count in (a, side - b)]


def _foreground_box(cropper: Any, source: Tracked) -> tuple[Array, Array]:
    found = bounding_box(source.shape, lambda index: np.logical_or.reduce(source.at(index) > 0, axis=-1))
    if not found:
        raise Refusal("there is no foreground")
    start, stop = np.subtract(found[0], cropper.margin), np.add(found[1], cropper.margin)
    if cropper.allow_smaller:
        start, stop = np.maximum(start, 0), np.minimum(stop, source.shape)
    size = np.array(compute_divisible_spatial_size((stop - start).tolist(), cropper.k_divisible))
    start = start - (size - (stop - start)) // 2
    return start, start + size


def _crop_foreground(native: Any, sample: Sample) -> None:
    cropper = array_form(native, "cropper")
    volumes, source = sample.volumes_of(native), sample[getattr(native, "source_key", ALONE)]
    _check_shapes([source, *volumes])
    corners = _foreground_box(cropper, source)
    shape, (start, stop) = source.shape, (corner.tolist() for corner in corners)
    inside = tuple([min(b, side) - max(a, 0) for side, a, b in zip(shape, start, stop)])
    padded = (0, 0), *((max(-a, 0), max(b - side, 0)) for side, a, b in zip(shape, start, stop))
    for volume in volumes:
        padding = operation(cropper.padder, inside, {"padded": padded, "mode": "constant"})
        volume.record(operation(cropper, shape, {"cropped": _cropped(shape, start, stop), "pad_info": padding}))
        volume.move(_box(volume, start, stop), native)
    if cropper is not native:
        keys = native.start_coord_key, native.end_coord_key
        sample.value = {**sample.value, **{key: corner for key, corner in zip(keys, corners) if key is not None}}


def _drawn_voxels(cropper: Any, labels: Tracked, image: Tracked | None) -> list[list[int]]:
    """Drawn as MONAI draws them, but by probing, which spares resampling and listing every voxel."""

    def marked(index: Any) -> Array:
        return np.logical_or.reduce(labels.at(index)[..., int(labels.form.channels > 1) :] != 0, axis=-1)

    def unmarked(index: Any) -> Array:
        bright = image is None or np.logical_or.reduce(image.at(index) > cropper.image_threshold, axis=-1)
        return ~marked(index) & bright

    rng, voxels = Rng(int(cropper.R.random_sample() * 2**53)), []
    for _ in range(cropper.num_samples):
        first, second = (marked, unmarked) if rng.random() < cropper.pos_ratio else (unmarked, marked)
        voxel = random_voxel(rng, labels.shape, first) or random_voxel(rng, labels.shape, second)
        if voxel is None:
            raise Refusal("there is no place to sample")
        voxels.append(voxel)
    return voxels


def _voxels_by_monai(cropper: Any, labels: Tracked, image: Tracked | None) -> Sequence[Sequence[int]]:
    label, bright = (own and np.moveaxis(own.at(slice(None)), -1, 0) for own in (labels, image))
    cropper.randomize(label=label, image=bright)
    return cropper.centers


def _crop_by_label(native: Any, sample: Sample) -> list[Sample]:
    cropper, keys, labels = native.cropper, sample.keys_of(native), sample[native.label_key]
    image = sample[native.image_key] if native.image_key in sample.value else None
    _check_shapes([labels, image or labels, *sample.volumes_of(native)])
    shape = labels.shape
    wanted = fall_back_tuple(cropper.spatial_size, shape)
    size = tuple([int(min(new, old)) for new, old in zip(wanted, shape)])
    if size != wanted and not cropper.allow_smaller:
        raise Refusal("the volumes are smaller than the crop")
    draw = _voxels_by_monai if sample.run.pinned else _drawn_voxels
    starts = [around(list(voxel), shape, size) for voxel in draw(cropper, labels, image)]
    cropper.centers = tuple([tuple([at + side // 2 for at, side in zip(start, size)]) for start in starts])
    patches = [sample.fork(keys) for _ in starts]
    for number, (patch, start, centre) in enumerate(zip(patches, starts, cropper.centers)):
        stop = [at + side for at, side in zip(start, size)]
        for volume in (patch[key] for key in keys):
            applied = operation(cropper, shape, {"cropped": _cropped(shape, start, stop)})
            applied[TraceKeys.CLASS_NAME] = transforms.SpatialCrop.__name__
            volume.record(operation(cropper, shape, applied))
            volume.move(_box(volume, start, stop), native)
            volume.meta.update(patch_index=number, crop_center=centre)
    return patches


def _is_margin(margin: Any) -> bool:
    values = np.asarray(margin)
    return values.dtype.kind == "i" and values.shape in ((), (3,)) and bool((values >= 0).all())


_NONE, _CONSTANT = among(None), among("constant")
_FOREGROUND = settings(
    "allow_smaller k_divisible",
    margin=_is_margin,
    select_fn=among(is_positive),
    channel_indices=_NONE,
    return_coords=among(False),
    padder=("Pad", settings(to_pad=_NONE, mode=_CONSTANT, kwargs=lambda kwargs: not kwargs)),
)
_FOREGROUND_KEYED = settings(
    "source_key start_coord_key end_coord_key", cropper=("CropForeground", _FOREGROUND), mode=for_each_key(_CONSTANT)
)
_BY_LABEL = settings(
    "spatial_size pos_ratio num_samples image_threshold centers allow_smaller",
    **dict.fromkeys(["label", "image", "fg_indices", "bg_indices"], _NONE),
)
_BY_LABEL_KEYED = settings(
    "label_key image_key", fg_indices_key=_NONE, bg_indices_key=_NONE, cropper=("RandCropByPosNegLabel", _BY_LABEL)
)

RULES = {
    "CropForeground": Rule(_crop_foreground, _FOREGROUND),
    "CropForegroundd": Rule(_crop_foreground, _FOREGROUND_KEYED),
    "RandCropByPosNegLabeld": Rule(_crop_by_label, _BY_LABEL_KEYED),
}
