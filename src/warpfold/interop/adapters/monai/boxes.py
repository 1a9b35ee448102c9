"""MONAI's pads, and its crops that don't look at the voxels."""

from collections.abc import Sequence
from typing import Any

from monai import transforms
from monai.utils import fall_back_tuple

from ..scans import Original, Refusal, Rule, among
from .maps import PAD_BORDERS, Shape, box, cropped, shift
from .sample import Operation, Sample, Tracked, operation
from .settings import UNSET, array_form, for_each_key, for_key, is_empty, settings

Box = tuple[list[int], list[int]]
"""A box of voxels: its first indices, and those past the last."""
Widths = Sequence[tuple[int, int]]
"""What a pad adds before and after each axis, from that of the channels on."""


def sizes_for(wanted: Any, shape: Shape) -> Shape:
    """A size as MONAI reads it: one number serves all axes, and one that is not positive keeps its axis."""
    try:
        sizes = fall_back_tuple(wanted, shape)
    except ValueError:
        raise Refusal(f"its size {wanted} is not for {len(shape)} axes") from None
    if any(side % 1 for side in sizes):
        raise Refusal(f"its size {wanted} is not whole")
    return tuple(map(int, sizes))


def centre_box(shape: Shape, size: Shape) -> Box:
    start = [max(old // 2 - new // 2, 0) for old, new in zip(shape, size)]
    return start, [min(at + new, old) for at, new, old in zip(start, size, shape)]


def _sliced_box(shape: Shape, slices: Sequence[slice]) -> Box:
    bounds = [cut.indices(side) for cut, side in zip([*slices, *[slice(None)] * len(shape)], shape)]
    is_empty_box = any(start >= stop for start, stop, _ in bounds)
    if is_empty_box or any((cut.start or 0) < -side for cut, side in zip(slices, shape)):
        raise Refusal("its box is empty, or starts before the volume")
    return [start for start, _, _ in bounds], [stop for _, stop, _ in bounds]


def crop(volume: Tracked, corners: Box, by: object) -> dict[str, Any]:
    """Crop a volume for the transform `by`, and return the `extra_info` of its record."""
    shape = volume.shape
    start, stop = corners
    if not volume.narrow(list(map(slice, start, stop))):
        volume.add(box(shape, start, stop), type(by).__name__)
    volume.follow(shift(start))
    return {"cropped": cropped(shape, start, stop)}


def check_pad(shape: Shape, widths: Widths, mode: str) -> None:
    if mode == "reflect" and any(max(ends) >= side for ends, side in zip(widths[1:], shape)):
        raise Refusal("its mode='reflect' pads by more than the volume has")


def pad(volume: Tracked, widths: Widths, mode: str, by: object) -> dict[str, Any]:
    """Pad a volume for the transform `by`, and return the `extra_info` of its record."""
    start = [-before for before, _ in widths[1:]]
    stop = [side + after for side, (_, after) in zip(volume.shape, widths[1:])]
    if steps := box(volume.shape, start, stop, PAD_BORDERS[str(mode)]):
        volume.add(steps, type(by).__name__)
    volume.follow(shift(start))
    return {"padded": widths, "mode": f"{mode}"}


def _drawn_box(cropper: Original, shape: Shape) -> Box:
    """The box that a cropper cuts out of this shape. A random one must have drawn already."""
    if isinstance(cropper, transforms.SpatialCrop):
        return _sliced_box(shape, cropper.slices)
    if isinstance(cropper, transforms.CenterSpatialCrop):
        return centre_box(shape, sizes_for(cropper.roi_size, shape))
    return _sliced_box(shape, cropper._slices) if cropper.random_center else centre_box(shape, cropper._size)


def _crop(native: Original, sample: Sample) -> None:
    cropper = array_form(native, "cropper")
    volumes = sample.volumes_of(native)
    if isinstance(cropper, transforms.RandSpatialCrop):
        shape = sample.alike(native)[0].shape
        sizes_for(cropper.roi_size, shape)
        cropper.randomize(shape)
    for volume, corners in zip(volumes, [_drawn_box(cropper, volume.shape) for volume in volumes]):
        shape = volume.shape
        volume.record(operation(cropper, shape, crop(volume, corners, native)))


def _widths(padder: Original, shape: Shape, mode: str) -> Widths:
    try:
        widths = padder.compute_pad_width(shape)
    except ValueError:
        raise Refusal(f"its size is not for {len(shape)} axes") from None
    check_pad(shape, widths, mode)
    return widths


def _pad(native: Original, sample: Sample) -> None:
    padder = array_form(native, "padder")
    volumes = sample.volumes_of(native)
    modes = [for_key(native, key, "mode") for key in sample.keys_of(native)]
    each_widths = [_widths(padder, volume.shape, mode) for volume, mode in zip(volumes, modes)]
    for volume, widths, mode in zip(volumes, each_widths, modes):
        shape = volume.shape
        volume.record(operation(padder, shape, pad(volume, widths, mode, native)))


def _pad_or_crop(native: Original, sample: Sample) -> None:
    resizer = array_form(native, "padder")
    plans = []
    for key in sample.keys_of(native):
        volume = sample[key]
        mode = resizer.padder.mode if resizer is native else for_key(native, key, "mode")
        start, stop = _drawn_box(resizer.cropper, volume.shape)
        inside = tuple([b - a for a, b in zip(start, stop)])
        plans.append((volume, (start, stop), inside, _widths(resizer.padder, inside, mode), mode))
    for volume, corners, inside, widths, mode in plans:
        shape = volume.shape
        parts: dict[str, Operation] = {"crop_info": operation(resizer.cropper, shape, crop(volume, corners, native))}
        parts["pad_info"] = operation(resizer.padder, inside, pad(volume, widths, mode, native))
        volume.record(operation(resizer, shape, parts))


PAD_MODE = among(*PAD_BORDERS)
_CROPS = {
    "SpatialCrop": settings("slices"),
    "CenterSpatialCrop": settings("roi_size"),
    "RandSpatialCrop": settings("roi_size max_roi_size random_center random_size _size _slices"),
}
_PADS = {
    name: settings(options, to_pad=UNSET, mode=PAD_MODE, kwargs=is_empty)
    for name, options in [
        ("SpatialPad", "spatial_size method"),
        ("BorderPad", "spatial_border"),
        ("DivisiblePad", "k method"),
    ]
}
_BOTH = settings(padder=("SpatialPad", _PADS["SpatialPad"]), cropper=("CenterSpatialCrop", _CROPS["CenterSpatialCrop"]))
_FIXED_KEYED = settings(
    "_roi_center _roi_size _roi_start _roi_end _roi_slices",
    _has_str_roi=among(False),
    cropper=("SpatialCrop", _CROPS["SpatialCrop"]),
)
_MODES = for_each_key(PAD_MODE)

RULES = {
    **{name: Rule(_crop, understood) for name, understood in _CROPS.items()},
    **{f"{name}d": Rule(_crop, settings(cropper=(name, understood))) for name, understood in _CROPS.items()},
    **{name: Rule(_pad, understood) for name, understood in _PADS.items()},
    **{f"{name}d": Rule(_pad, settings(padder=(name, understood), mode=_MODES)) for name, understood in _PADS.items()},
    "SpatialCropd": Rule(_crop, _FIXED_KEYED),
    "ResizeWithPadOrCrop": Rule(_pad_or_crop, _BOTH),
    "ResizeWithPadOrCropd": Rule(_pad_or_crop, settings(padder=("ResizeWithPadOrCrop", _BOTH), mode=_MODES)),
}
