"""MONAI's rotations, affine maps and elastic deformations, which follow `torch.nn.functional.grid_sample`."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import monai
import numpy as np
import torch
from monai.transforms.utils import create_rotate
from monai.utils import ensure_tuple, get_equivalent_dtype

from ....steps import Map, Pixel
from ....transforms.frame import Array
from ....transforms.volumes.splines import MOST_NODES, field_warp, node_indices
from ..scans import Original, Refusal, Rule, among
from .boxes import sizes_for
from .degrading import gaussian_weights
from .maps import BORDERS, KERNELS, Shape, about_centres, resampling, selection
from .sample import Sample, Tracked, nested, operation
from .settings import FLOAT32, array_form, for_each_key, for_key, settings

_FIELD_ERROR = 0.003
"""In voxels: the root mean square by which a field that is kept on a coarser grid may stray along each axis."""


class _Style(NamedTuple):
    mode: str
    padding_mode: str


def _styled(native: Original, sample: Sample) -> list[tuple[Hashable, Tracked, _Style]]:
    """Each of the transform's keys, with its volume and its modes."""
    if monai.config.USE_COMPILED:
        raise Refusal("MONAI resamples with its compiled extension")
    if min(sample.alike(native)[0].shape) < 2:
        raise Refusal("an axis has one voxel")
    keys = sample.keys_of(native)
    return [(key, sample[key], _Style(*(for_key(native, key, name) for name in _Style._fields))) for key in keys]


def _chosen_by_torch(old: int, new: int, padding_mode: str) -> Array:
    """Which voxels `grid_sample` takes for a box about the centre. At a tie that depends on its rounding errors."""
    along = torch.linspace(-(new - 1) / 2, (new - 1) / 2, new, dtype=torch.float64) * (2.0 / old)
    grid = torch.stack([along, torch.zeros_like(along)], -1)[None, None]
    ramp = torch.arange(1, old + 1, dtype=torch.float64).view(1, 1, 1, -1)
    return torch.nn.functional.grid_sample(ramp, grid, "nearest", padding_mode, align_corners=False).numpy().ravel() - 1


def _sampled(indices: Array, shape: Shape, style: _Style, warp: Pixel | None = None) -> Map:
    return resampling(indices, shape, KERNELS[str(style.mode)], BORDERS[str(style.padding_mode)], warp)


def _warp(volume: Tracked, matrix: Array, shape: Shape, style: _Style, by: object, warp: Pixel | None = None) -> None:
    """Resample a volume by a matrix on indices that count from the centres. Its affine is left as it is."""
    old = volume.shape
    steps = []
    is_still = (matrix == np.eye(len(matrix))).all(axis=1)
    tied = [is_still[axis] and (a - b) % 2 and not warp for axis, (a, b) in enumerate(zip(old, shape))]
    if style.mode == "nearest" and any(tied):
        # Along an axis that only changes its size by an odd number, every voxel lies between two of the source's.
        padding_mode = str(style.padding_mode)
        chosen = [
            _chosen_by_torch(a, b, padding_mode) if ties else np.arange(a) for a, b, ties in zip(old, shape, tied)
        ]
        steps = [selection(chosen, "constant")]
        old = tuple(map(len, chosen))
    if warp or shape != old or not is_still.all():
        steps.append(_sampled(about_centres(matrix, old, shape), shape, style, warp))
    volume.change(steps, by)


def _turn(rotator: Original, volume: Tracked, angles: Any, style: _Style, dtype: Any, by: object) -> dict[str, Any]:
    """Rotate a volume for the transform `by`, and return the `extra_info` of its record."""
    shape = old = volume.shape
    rotation = create_rotate(len(old), angles)
    if not rotator.keep_size:
        shape = tuple((abs(rotation[:-1, :-1]) @ old + 0.5).astype(int).tolist())
    indices = about_centres(rotation, old, shape)
    volume.change([_sampled(indices, shape, style)], by)
    volume.follow(indices)
    name = str(get_equivalent_dtype(dtype, torch.Tensor)).removeprefix("torch.")
    return {"rot_mat": indices, **style._asdict(), "align_corners": False, "dtype": name}


def _rotate(native: Original, sample: Sample) -> None:
    rotator = array_form(native, "rotator")
    styled = _styled(native, sample)
    shape = styled[0][1].shape
    angles = ensure_tuple(rotator.angle)
    count = 1 if len(shape) == 2 else 3
    if len(angles) != count and np.ndim(rotator.angle):
        raise Refusal(f"its angle is not for {len(shape)} axes")
    for key, volume, style in styled:
        extra_info = _turn(rotator, volume, (angles * 3)[:count], style, for_key(native, key, "dtype"), native)
        volume.record(operation(rotator, shape, extra_info))


def _random_rotate(native: Original, sample: Sample) -> None:
    rotator = array_form(native, "rand_rotate")
    styled = _styled(native, sample)
    shape = styled[0][1].shape
    if rotator is not native:
        native.randomize(None)
    rotator.randomize()
    for key, volume, style in styled:
        applied = {}
        if native._do_transform:
            angles = (rotator.x,) if len(shape) == 2 else (rotator.x, rotator.y, rotator.z)
            extra_info = _turn(rotator, volume, angles, style, for_key(native, key, "dtype"), native)
            applied = nested("Rotate", shape, extra_info, rotator)
            applied = applied if rotator is native else operation(rotator, shape, applied)
        volume.change([], native)
        volume.record(operation(native, shape, applied))


def _drawn_matrix(grid: Original, shape: Shape) -> Array:
    """Make the draw of a RandAffineGrid. Called lazily, it computes its matrix and no grid."""
    grid(shape, lazy=True)
    grid.affine = grid.affine.float()
    return grid.affine.numpy().astype(float)


def _random_affine(native: Original, sample: Sample) -> None:
    warper = array_form(native, "rand_affine")
    styled = _styled(native, sample)
    old = styled[0][1].shape
    grid = warper.rand_affine_grid
    shape = sizes_for(warper.spatial_size, old)
    if warper is not native:
        native.randomize(None)
    warper.randomize()
    matrix = _drawn_matrix(grid, shape) if native._do_transform else np.eye(len(old) + 1)
    resamples = bool(native._do_transform) or shape != old
    if warper is not native:
        native._do_transform = resamples
    for _, volume, style in styled:
        _warp(volume, matrix, shape, style, native)
        if warper is not native and not resamples:
            volume.record(operation(native, old, {}))
            continue
        if warper is not native:
            warper.randomize()  # MONAI draws again for each key, and uses none of it
        # An eager call that doesn't fire records the matrix of the last draw, and moves the affine by that.
        recorded = torch.from_numpy(matrix).float() if sample.is_lazy else grid.affine
        volume.follow(about_centres(recorded.numpy() if len(recorded) == len(matrix) else matrix, old, shape))
        extra_info = {"affine": recorded, **style._asdict(), "do_resampling": resamples, "align_corners": False}
        applied = operation(warper, old, extra_info)
        volume.record(applied if warper is native else operation(native, old, applied))


def _node_counts(shape: Shape, sigma: float, magnitude: float) -> list[int]:
    """Enough nodes along each axis for linear interpolation of smoothed uniform noise to stay within _FIELD_ERROR."""
    sigma = max(abs(sigma), 0.1)
    deviation = abs(magnitude) / math.sqrt(3) / (2 * math.sqrt(math.pi) * sigma) ** 1.5
    curvature = deviation * math.sqrt(3) / (2 * sigma**2)
    # Over a cell of width h, a chord strays from a parabola by h ** 2 / sqrt(120) of the second derivative.
    step = min(math.sqrt(_FIELD_ERROR * math.sqrt(120) / max(curvature, 1e-12)), sigma)
    return [min(math.ceil((side - 1) / step) + 1, side) for side in shape]


def _smoothing(side: int, count: int, sigma: float) -> torch.Tensor:
    """The matrix that smooths an axis, with zeros beyond its ends, and interpolates the result at the nodes."""
    weights = gaussian_weights(sigma, 3.0)
    distances = node_indices(side, count)[:, None] - np.arange(side)
    taps = np.arange(len(weights) + 2) - (len(weights) + 1) // 2
    return torch.from_numpy(np.interp(distances, taps, [0.0, *weights, 0.0])).float()


def _displacement(warper: Original, shape: Shape) -> Pixel:
    """The warp of a Rand3DElastic that has drawn: its noise, smoothed and kept on a coarser grid."""
    counts = _node_counts(shape, warper.sigma, warper.magnitude)
    depth, height, width = (_smoothing(side, count, warper.sigma) for side, count in zip(shape, counts))
    field = height @ (torch.from_numpy(warper.rand_offset) @ width.T)
    field = ((depth * warper.magnitude) @ field.flatten(2)).view(3, *counts)
    return field_warp(field.permute(1, 2, 3, 0).numpy(), shape[::-1])


def _elastic(native: Original, sample: Sample) -> None:
    warper = array_form(native, "rand_3d_elastic")
    styled = _styled(native, sample)
    old = styled[0][1].shape
    if len(old) != 3:
        raise Refusal("the sample doesn't have three axes in space")
    shape = sizes_for(warper.spatial_size, old)
    finest = _node_counts(shape, min(warper.sigma_range), max(map(abs, warper.magnitude_range)))
    if math.prod(count + 1 for count in finest) > (MOST_NODES + 1) ** 3:
        raise Refusal("its sigma_range is too small for a field of this size")
    if warper is not native:
        native.randomize(None)
    if warper is native or native._do_transform:  # MONAI's dictionary form also draws the fields that it doesn't use
        warper.randomize(shape)
    matrix = np.eye(4)
    warp = None
    if native._do_transform:
        matrix = _drawn_matrix(warper.rand_affine_grid, shape)
        warp = _displacement(warper, shape)
    for _, volume, style in styled:
        _warp(volume, matrix, shape, style, native, warp)


def _is_host(device: object) -> bool:
    return device is None or str(device) == "cpu"


_STYLE = {"mode": among(*KERNELS), "padding_mode": among(*BORDERS)}
_FLOATS = among(np.float64, np.float32, torch.float64, torch.float32)
_TURN_STYLE = {**_STYLE, "align_corners": among(False), "dtype": _FLOATS}
_STYLES: dict[str, Any] = {name: for_each_key(test) for name, test in _STYLE.items()}
_TURN_STYLES: dict[str, Any] = {name: for_each_key(test) for name, test in _TURN_STYLE.items()}
_ROTATE = settings("angle keep_size", rotate_order=among("XYZ"), **_TURN_STYLE)
_RANDOM_ROTATE = settings("range_x range_y range_z x y z keep_size", **_TURN_STYLE)
_DRAWN = " ".join(f"{name}_range {name}_params" for name in ("rotate", "shear", "translate", "scale"))
_RESAMPLE = settings(
    "mode padding_mode", norm_coords=among(True), device=_is_host, align_corners=among(False), dtype=among(np.float64)
)
_PARTS = {
    "rand_affine_grid": ("RandAffineGrid", settings(f"affine {_DRAWN}", device=_is_host, dtype=FLOAT32)),
    "resampler": ("Resample", _RESAMPLE),
}
_AFFINE = settings("spatial_size cache_grid _cached_grid", **_PARTS, **_STYLE)
_ELASTIC = settings(
    "sigma_range magnitude_range spatial_size rand_offset magnitude sigma", device=_is_host, **_PARTS, **_STYLE
)

RULES = {
    "Rotate": Rule(_rotate, _ROTATE),
    "Rotated": Rule(_rotate, settings(rotator=("Rotate", _ROTATE), **_TURN_STYLES)),
    "RandRotate": Rule(_random_rotate, _RANDOM_ROTATE),
    "RandRotated": Rule(_random_rotate, settings(rand_rotate=("RandRotate", _RANDOM_ROTATE), **_TURN_STYLES)),
    "RandAffine": Rule(_random_affine, _AFFINE),
    "RandAffined": Rule(_random_affine, settings(rand_affine=("RandAffine", _AFFINE), **_STYLES)),
    "Rand3DElastic": Rule(_elastic, _ELASTIC),
    "Rand3DElasticd": Rule(_elastic, settings(rand_3d_elastic=("Rand3DElastic", _ELASTIC), **_STYLES)),
}
