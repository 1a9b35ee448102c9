"""MONAI's respacing, reorientation, flips and quarter turns."""

from collections.abc import Hashable, MutableMapping
from functools import partial
from typing import Any, NamedTuple

import monai
import numpy as np
import torch
from monai import transforms
from monai.data.utils import compute_shape_offset, is_supported_format, zoom_affine
from monai.networks.utils import to_norm_affine
from monai.utils import TraceKeys, get_equivalent_dtype

from ....targets.arrays.grids import spacing_of
from ....transforms.frame import Array
from ....transforms.volumes.maps import Style, quarter_turns, rearrange, resample
from ....transforms.volumes.ties import with_ties_of
from ..scans import Original, Refusal, Rule, among
from ..scans.orientation import orientation_of, reorientation_steps
from .maps import BORDERS, KERNELS
from .sample import RELEASES, Sample, Tracked, operation
from .settings import array_form, for_each_key, settings

_TOLERANCE = 1e-3
"""MONAI takes spacings and affines that are this close as equal."""
_ROWS_ASKED = 6
"""Along each of the other axes, how many rows show which way a plane of ties falls."""
_LPS_LABELS = ("R", "L"), ("A", "P"), ("I", "S")


def _with_affines(native: Original, sample: Sample) -> list[Tracked]:
    """The volumes of a transform that needs their affines.

    A volume without one is refused, so that MONAI warns that it takes the identity.
    """
    volumes = sample.volumes_of(native)
    for volume in volumes:
        if len(volume.shape) != 3:
            raise Refusal(f"{volume.name} doesn't have three axes in space")
        if not volume.has_meta:
            raise Refusal(f"{volume.name} is not a MetaTensor")
        if not abs(np.linalg.det(volume.affine)) > 0:
            raise Refusal(f"the affine of {volume.name} is singular")
    return volumes


class _Sampling(NamedTuple):
    mode: str
    padding_mode: str
    dtype: Any


def _sampling(native: Original, key: Hashable) -> _Sampling:
    if isinstance(native, transforms.MapTransform):
        mode, padding_mode, dtype = (getattr(native, name)[native.keys.index(key)] for name in _Sampling._fields)
    else:
        mode, padding_mode, dtype = (getattr(native.sp_resample, name) for name in _Sampling._fields)
    return _Sampling(str(mode), str(padding_mode), get_equivalent_dtype(dtype, torch.Tensor))


def _chosen_by_torch(theta: Any, old: Any, new: Any, axis: int, source_axis: int, indices: Array) -> Array:
    """Which voxels `grid_sample` takes along one axis. At a tie its rounding errors decide, so it is run on a ramp."""
    normalised = to_norm_affine(theta[None], old, new, align_corners=False)[0]
    row = torch.zeros(1, 3, 4, dtype=theta.dtype)
    row[0, 2 - source_axis] = normalised[source_axis, [2, 1, 0, 3]]  # a grid lists x first
    size = [1, 1, *(side if other == axis else min(side, _ROWS_ASKED) for other, side in enumerate(new))]
    grid = torch.nn.functional.affine_grid(row, size, align_corners=False)
    numbers = torch.arange(1, old[source_axis] + 1, dtype=theta.dtype)
    ramp = numbers.view(1, 1, *(-1 if other == source_axis else 1 for other in range(3)))
    chosen = torch.nn.functional.grid_sample(ramp, grid, "nearest", align_corners=False)[0, 0].numpy() - 1
    rows = np.moveaxis(chosen, axis, -1).reshape(-1, len(indices))
    return np.where((rows < 0) & (indices > 0), old[source_axis], rows).mean(axis=0)


def _new_grid(spacing: Original, volume: Tracked) -> tuple[tuple[int, ...], Array]:
    """The shape and the affine after respacing."""
    old = spacing_of(volume.affine)
    wanted = np.append(spacing.pixdim, [spacing.pixdim[-1]] * 2)[:3]
    wanted = np.where((wanted - _TOLERANCE <= old) & (old <= wanted + _TOLERANCE), old, wanted)
    affine = zoom_affine(volume.affine, wanted, diagonal=spacing.diagonal)
    shape, affine[:3, 3] = compute_shape_offset(volume.shape, volume.affine, affine)
    return tuple(shape.tolist()), affine


def _respace(native: Original, volume: Tracked, shape: tuple[int, ...], affine: Array, sampling: _Sampling) -> None:
    """Resample a volume onto this shape and affine, and record it."""
    extra_info = {
        "dtype": str(sampling.dtype).removeprefix("torch."),
        "mode": sampling.mode,
        "padding_mode": sampling.padding_mode,
        "align_corners": False,
        "src_affine": torch.from_numpy(volume.affine.copy()),
    }
    volume.record(operation(array_form(native, "spacing_transform").sp_resample, volume.shape, extra_info))
    volume.change([], native)
    indices = np.linalg.solve(volume.affine, affine)
    pairs = (volume.affine, affine), (indices, np.eye(4))
    if shape == volume.shape and any(np.allclose(a, b, atol=_TOLERANCE) for a, b in pairs):
        return
    exact = np.where(abs(indices - indices.round()) < 1e-7, indices.round(), indices)
    kernel = KERNELS[sampling.mode]
    step = resample(exact[:3, :3], exact[:3, 3], shape, Style(kernel, kernel, BORDERS[sampling.padding_mode]))
    if kernel == "nearest":
        theta = torch.from_numpy(indices).to(sampling.dtype)
        step = with_ties_of(step, partial(_chosen_by_torch, theta, volume.shape, shape))
    volume.move([step], native, indices)


def _update_meta_dicts(sample: Sample, key: Hashable) -> None:
    """From release 1.6, Spacingd copies a NIfTI volume's metadata into each dict whose key starts with its own."""
    meta = sample[key].meta
    if RELEASES.number >= (1, 6) and is_supported_format(meta.get("filename_or_obj", ""), ["nii", "nii.gz"]):
        for name, value in list(sample.value.items()):
            if isinstance(name, str) and name.startswith(f"{key}_") and isinstance(value, MutableMapping):
                sample.value = {**sample.value, name: {**value, **sample[key].current_meta()}}


def _spacing(native: Original, sample: Sample) -> None:
    if monai.config.USE_COMPILED:
        raise Refusal("MONAI resamples with its compiled extension")
    volumes = _with_affines(native, sample)
    distinct = {(volume.shape, volume.affine.tobytes()): volume for volume in volumes}
    found = {grid: _new_grid(array_form(native, "spacing_transform"), volume) for grid, volume in distinct.items()}
    grids = [found[volume.shape, volume.affine.tobytes()] for volume in volumes]
    shapes = [shape for shape, _ in grids]
    if getattr(native, "ensure_same_shape", False):
        for place, volume in enumerate(volumes):
            if shapes[place] != shapes[0] and volume.shape == volumes[0].shape:
                alike = np.allclose(spacing_of(volumes[0].affine), spacing_of(volume.affine), atol=_TOLERANCE)
                shapes[place] = shapes[0] if alike else shapes[place]
    for key, shape, (_, affine) in zip(sample.keys_of(native), shapes, grids):
        _respace(native, sample[key], shape, affine, _sampling(native, key))
        if isinstance(native, transforms.MapTransform) and monai.data.get_track_meta():
            _update_meta_dicts(sample, key)


def _reorientation(orientation: Original, volume: Tracked) -> Array:
    """For each axis, the one that it becomes and whether it is reversed, in nibabel's form."""
    from nibabel import orientations  # MONAI needs it for this transform only

    current = orientation_of(volume.affine)
    if orientation.as_closest_canonical:
        return current
    labels = orientation.labels
    space = volume.meta.get("space", "RAS")
    if labels is None and RELEASES.number >= (1, 5, 1):
        if space not in ("RAS", "LPS"):
            raise Refusal(f"the space of {volume.name} is {space}")
        labels = _LPS_LABELS if space == "LPS" else None
    if orientation.axcodes is None or len(orientation.axcodes) != 3:
        raise Refusal("its axcodes don't name three axes")
    return orientations.ornt_transform(current, orientations.axcodes2ornt(orientation.axcodes, labels))


def _orientation(native: Original, sample: Sample) -> None:
    orientation = array_form(native, "ornt_transform")
    volumes = _with_affines(native, sample)
    for volume, change in zip(volumes, [_reorientation(orientation, volume) for volume in volumes]):
        volume.record(operation(orientation, volume.shape, {"original_affine": volume.affine.copy()}))
        volume.move(reorientation_steps(volume.form.canvas, change), native)


def _fires(native: Original) -> bool:
    native.randomize(None)
    return bool(native._do_transform)


def _axes_of(volume: Tracked, axes: Any) -> list[int]:
    """The axes as indices from 0. None stands for all."""
    count = len(volume.shape)
    listed = list(range(count)) if axes is None else np.ravel(axes).tolist()
    if not all(-count <= axis < count for axis in listed) or len({axis % count for axis in listed}) < len(listed):
        raise Refusal(f"its axes {axes} are not distinct axes of {volume.name}")
    return [axis % count for axis in listed]


def _flip(native: Original, sample: Sample) -> None:
    volumes = sample.volumes_of(native)
    flipper: Original = getattr(native, "flipper", native)
    axes = flipper.spatial_axis
    each_flipped = [_axes_of(volume, axes) for volume in volumes]
    is_random = isinstance(native, transforms.Randomizable)
    fires = not is_random or _fires(native)
    for volume, flipped in zip(volumes, each_flipped):
        applied = operation(flipper, volume.shape, {"axes": axes}) if fires else {}
        volume.record(operation(native, volume.shape, applied) if is_random else applied)
        if fires:
            volume.move(rearrange(volume.form.canvas, flipped=flipped), native)


def _rotate(native: Original, sample: Sample) -> None:
    volumes = sample.volumes_of(native)
    each_axes = [_axes_of(volume, native.spatial_axes) for volume in volumes]
    fires = _fires(native)
    turns = int(native._rand_k) % 4
    for volume, axes in zip(volumes, each_axes):
        applied = {}
        if fires:
            applied = operation(native, volume.shape, {"axes": axes[:], "k": turns})
            applied[TraceKeys.CLASS_NAME] = "Rotate90"
        volume.record(operation(native, volume.shape, applied))
        if fires:
            volume.move(quarter_turns(volume.form.canvas, turns, axes), native)


def _are_axes(axes: Any) -> bool:
    listed = axes if isinstance(axes, list | tuple) else [axes]
    valid = all(isinstance(axis, int | np.integer) and -3 <= axis < 3 for axis in listed)
    return valid and len({axis % 3 for axis in listed}) == len(listed)


def _is_unset(bounds: Array) -> bool:
    return bool(np.isnan(bounds).all())


_MODE = among(*KERNELS)
_PADDING_MODE = among(*BORDERS)
_DTYPE = among(np.float64, np.float32, torch.float64, torch.float32)
_RESAMPLE = settings(mode=_MODE, padding_mode=_PADDING_MODE, align_corners=among(False), dtype=_DTYPE)
_SPACING = settings(
    "pixdim diagonal",
    min_pixdim=_is_unset,
    max_pixdim=_is_unset,
    scale_extent=among(False),
    recompute_affine=among(False),
    sp_resample=("SpatialResample", _RESAMPLE),
)
_SPACING_KEYED = settings(
    "ensure_same_shape",
    spacing_transform=("Spacing", _SPACING),
    mode=for_each_key(_MODE),
    padding_mode=for_each_key(_PADDING_MODE),
    align_corners=for_each_key(among(False)),
    dtype=for_each_key(_DTYPE),
    scale_extent=for_each_key(among(False)),
)
_ORIENTATION = settings("axcodes as_closest_canonical labels")
_FLIP = settings(spatial_axis=lambda axes: axes is None or _are_axes(axes))
_ROTATE = settings("max_k _rand_k", spatial_axes=lambda axes: _are_axes(axes) and np.size(axes) == 2)

RULES = {
    "Spacing": Rule(_spacing, _SPACING),
    "Spacingd": Rule(_spacing, _SPACING_KEYED),
    "Orientation": Rule(_orientation, _ORIENTATION),
    "Orientationd": Rule(_orientation, settings(ornt_transform=("Orientation", _ORIENTATION))),
    "Flip": Rule(_flip, _FLIP),
    **dict.fromkeys(["Flipd", "RandFlip", "RandFlipd"], Rule(_flip, settings(flipper=("Flip", _FLIP)))),
    **dict.fromkeys(["RandRotate90", "RandRotate90d"], Rule(_rotate, _ROTATE)),
}
