"""TorchIO's resampling to a spacing or onto another grid, and the anisotropy that it simulates with both."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import torchio

from ....steps import Math, Pixel, Steps, Value, formula
from ....transforms.frame import Array
from ....transforms.volumes.maps import Style, resample, window
from ....transforms.volumes.ties import with_ties_of
from ..scans import Original, Refusal, Rule, among
from .sample import Image, Sample, inherited
from .settings import KERNEL, settings
from .spatial import unblended

_NEAR = 1e-4
"""In voxels. A position that is closer to a tie, or a tilt that moves none further, is within a header's rounding."""
_REMEMBERED = 256
"""How many grids and maps are cached. A subject's images mostly share a grid, and so do the scans of one protocol."""
_EXACT = 1e-11
"""In voxels. At a position that is closer to a tie, ITK's rounding errors decide."""


@dataclass(frozen=True, eq=False)
class _Grid:
    """Where voxels lie. ITK does the arithmetic, since its rounding errors decide ties and later shapes."""

    space: sitk.Image
    """An ITK image of one voxel."""
    shape: tuple[int, ...]

    @staticmethod
    def of(shape: Sequence[int], affine: Array) -> "_Grid":
        return _grid(tuple(shape), affine.astype(float).tobytes())

    @property
    def axes(self) -> Array:
        """The step in the world along each axis, as columns."""
        return np.reshape(self.space.GetDirection(), (3, 3)) * self.space.GetSpacing()


@lru_cache(maxsize=_REMEMBERED)
def _grid(shape: tuple[int, ...], affine: bytes) -> _Grid:
    voxel = np.zeros((1, 1, 1, 1), np.uint8)
    return _Grid(torchio.data.io.nib_to_sitk(voxel, np.frombuffer(affine).reshape(4, 4), force_3d=True), shape)


@lru_cache(maxsize=_REMEMBERED)
def _respaced(grid: _Grid, target: tuple[float, ...]) -> _Grid:
    """The grid with this spacing and the same centre that fits inside the given one."""
    old = grid.space
    spacing = np.array(target)
    last = old.TransformIndexToPhysicalPoint([side - 1 for side in grid.shape])
    shape = np.floor(np.multiply(grid.shape, old.GetSpacing()) / spacing)
    half_extent = np.reshape(old.GetDirection(), (3, 3)) @ ((shape - 1) / 2 * spacing)
    new = sitk.Image(old)
    new.SetSpacing(target)
    new.SetOrigin((np.add(last, old.GetOrigin()) / 2 - half_extent).tolist())
    return _Grid(new, tuple(shape.astype(int).tolist()))


def _chosen_by_itk(old: _Grid, new: _Grid, axis: int, source_axis: int, inside: Sequence[int]) -> Array:
    """The voxels that ITK takes along one axis of the new grid, through the voxel `inside`, or -1 outside the old."""
    origin = new.space.TransformIndexToPhysicalPoint([0 if other == axis else inside[other] for other in range(3)])
    first = old.space.TransformPhysicalPointToContinuousIndex(origin)
    sides = [old.shape[other] if other == source_axis else math.ceil(first[other]) + 2 for other in range(3)]
    indices = np.indices(sides[::-1], np.float32, sparse=True)[2 - source_axis]
    ramp = sitk.GetImageFromArray(np.broadcast_to(indices, sides[::-1]).copy())
    ramp.SetOrigin(old.space.GetOrigin())
    ramp.SetSpacing(old.space.GetSpacing())
    ramp.SetDirection(old.space.GetDirection())
    resampler = sitk.ResampleImageFilter()
    resampler.SetReferenceImage(new.space)
    resampler.SetOutputOrigin(origin)
    resampler.SetSize([new.shape[axis] if other == axis else 1 for other in range(3)])
    resampler.SetInterpolator(sitk.sitkNearestNeighbor)
    resampler.SetDefaultPixelValue(-1)
    resampler.SetNumberOfWorkUnits(1)  # waking ITK's threads would take longer than this one line
    return sitk.GetArrayFromImage(resampler.Execute(ramp)).ravel()


def _count_ties(indices: Array, side: int, kernel: str, within: float) -> int:
    """How many of these fractional indices lie `within` so many voxels of a tie.

    Under linear interpolation, the only ties are those between the volume and what lies outside.
    """
    if kernel == "nearest":
        return int(np.count_nonzero(abs(indices % 1 - 0.5) < within))
    return int(np.count_nonzero(abs(abs(indices - (side - 1) / 2) - side / 2) < within))


def _check_ties(indices: Array, side: int, kernel: str, within: float) -> None:
    """Refuse ties on an oblique grid, where one plane of them goes both ways.

    Under nearest sampling, a few such planes inside the volume are let through.
    """
    allowed = max(1, len(indices) // 8) if kernel == "nearest" else 0
    if _count_ties(indices, side, kernel, within) > allowed or _count_ties(indices, side, "linear", within):
        raise Refusal("its target makes ties on an oblique grid, where ITK's rounding errors decide each voxel")


def _aligned_steps(old: _Grid, new: _Grid, linear: Array, shift: Array, kernel: str, drift: float) -> Steps:
    """The steps between grids where each new axis runs along an old one.

    The box that lies inside the old grid is resampled, and padded with 0. `drift` is the most, in voxels, by which the
    tilt that was left out of `linear` would move a position.
    """
    sources = abs(linear).argmax(axis=0).tolist()
    lines = [np.arange(new.shape[axis]) * linear[source, axis] + shift[source] for axis, source in enumerate(sources)]
    sides = [old.shape[source] for source in sources]
    within = [abs(line - (side - 1) / 2) < side / 2 - _NEAR for line, side in zip(lines, sides)]
    if not all(flags.any() for flags in within):
        raise Refusal("its target lies outside the image")
    is_oblique = any(np.count_nonzero(grid.space.GetDirection()) > 3 for grid in (old, new))
    inside = [int(flags.argmax()) for flags in within]
    starts = []
    chosen = []
    for axis, (line, source) in enumerate(zip(lines, sources)):
        side = old.shape[source]
        if is_oblique:
            _check_ties(line, side, kernel, _EXACT + drift)
        has_ties = _count_ties(line, side, kernel, _NEAR)
        voxels = _chosen_by_itk(old, new, axis, source, inside) if has_ties else np.floor(line + 0.5)
        kept = np.flatnonzero((voxels >= 0) & (voxels < side))
        starts.append(int(kept[0]))
        chosen.append(voxels[kept])
    step = resample(linear, shift + linear @ starts, list(map(len, chosen)), Style(kernel))
    if kernel == "nearest":
        step = with_ties_of(step, lambda axis, *_: chosen[axis])
    return [step, *window(step.canvas, [-start for start in starts[::-1]], new.shape[::-1])]


@lru_cache(maxsize=_REMEMBERED)
def _moving_steps(old: _Grid, new: _Grid, kernel: str) -> Steps:
    """The maps from one grid onto another. They are cached, so copy them before use."""
    linear = np.linalg.solve(old.axes, new.axes)
    shift = np.array(old.space.TransformPhysicalPointToContinuousIndex(new.space.GetOrigin()))
    moves = abs(linear) * new.shape
    along = moves > _NEAR
    drift = float(moves[~along].sum())
    if along.sum() == 3:
        return _aligned_steps(old, new, linear * along, shift, kernel, drift)
    for source in np.flatnonzero(along.sum(axis=1) == 1):
        axis = along[source].argmax()
        line = np.arange(new.shape[axis]) * linear[source, axis] + shift[source]
        _check_ties(line, old.shape[source], kernel, _EXACT + drift)
    return [unblended(resample(linear, shift, new.shape, Style(kernel)), 0)]


@formula("stepped", clamps=False)
def _truncated(xp: Math, value: Value) -> Value:
    """Round towards zero. The margin keeps a blend of equal voxels, which float32 may round down, at their level."""
    whole = xp.floor(abs(value) * (1 + 5e-7))
    return xp.where(value < 0.0, -whole, whole)


def _resampling_steps(image: Image, old: _Grid, new: _Grid, kernel: str) -> Steps:
    """The steps that take an image onto a new grid as ITK does: in its type, with blended integers truncated."""
    if min(new.shape) < 1:
        raise Refusal(f"its target leaves nothing of {image.name}")
    encoding = image.form.encoding
    maps = list(map(copy, _moving_steps(old, new, kernel)))
    if kernel == "nearest" or not encoding.integer:
        return maps
    if image.is_label or image.dtype.itemsize > 2:
        raise Refusal(f"ITK truncates the blended integers of {image.name}, which are labels or wider than 16 bits")
    return [*image.floats(), *maps, Pixel(_truncated, encoding=encoding)]


def _target_grid(target: Any, sample: Sample) -> _Grid:
    """The grid of a target that is no spacing. A name is looked up as a file first, and then as an image."""
    if isinstance(target, tuple):
        return _Grid.of(*target)
    if isinstance(target, str | Path) and Path(target).is_file():
        target = torchio.ScalarImage(target)
    if image := sample.find(target):
        return _Grid.of(image.shape, image.affine)
    if not isinstance(target, torchio.Image):
        raise Refusal(f"its target={str(target)!r} is neither a file nor an image of the subject")
    return _Grid.of(target.spatial_shape, target.affine)


Resampled = Mapping[Image, tuple[Steps, Array]]
"""Each image's steps, and its affine after them."""


def _resampled(native: Original, images: Sequence[Image], onto: _Grid | None) -> Resampled:
    """Work out a Resample for each image, without changing any.

    Without a grid to go `onto`, its target is a spacing.
    """
    results = {}
    for image in images:
        image.check_volumetric()
        old = _Grid.of(image.shape, image.affine)
        new = onto or _respaced(old, tuple(np.full(3, native.target, float).tolist()))
        steps = _resampling_steps(image, old, new, image.kernel(native))
        results[image] = steps, torchio.data.io.get_ras_affine_from_sitk(new.space)
    return results


def _with_affines(results: Resampled) -> dict[Image, Steps]:
    """Give the images their new affines, and return their steps."""
    for image, (_, affine) in results.items():
        image.affine = affine
    return {image: steps for image, (steps, _) in results.items()}


def _images_of(native: Original, sample: Sample) -> list[Image]:
    return sample.images(native, labels=False if native.scalars_only else None)


def _resample(native: Original, sample: Sample) -> None:
    images = _images_of(native, sample)
    onto = None
    if not _is_spacing(native.target):
        onto = _target_grid(native.target, sample)
        reference = sample.find(native.target)
        images = [image for image in images if image is not reference]
    sample.commit(native, _with_affines(_resampled(native, images, onto)))


def _anisotropy(native: Original, sample: Sample) -> None:
    """Translate a RandomAnisotropy: a nearest resampling to thick slices, and one back onto the first image's grid."""
    first, *others = sample.images()
    first.check_volumetric()
    spacing = first.spacing
    if not all(np.allclose(image.spacing, spacing, 1e-6, 1e-6) for image in others):
        raise Refusal("the images differ in spacing")
    axis, factor = native.get_params(native.axes, native.downsampling_range)
    spacing[axis] *= factor
    shared = {"scalars_only": native.scalars_only, **inherited(native)}
    down = torchio.Resample(tuple(spacing), "nearest", **shared)
    up = torchio.Resample((first.shape, first.affine.copy()), native.image_interpolation, **shared)

    # The way back is worked out on copies, since it may be refused too.
    images = _images_of(native, sample)
    coarse = _resampled(down, images, None)
    twins = list(map(copy, images))
    for twin, (steps, affine) in zip(twins, coarse.values()):
        twin.add(steps, down.name)
        twin.affine = affine
    fine = _resampled(up, twins, _Grid.of(*up.target))
    sample.commit_drawn(down, _with_affines(coarse))
    for image in images:
        if image.kernel(up) == "nearest":
            image.settle()  # two maps with one kernel could merge, and keep the slices that are meant to be lost
    sample.commit_drawn(up, _with_affines(dict(zip(images, fine.values()))))


def _is_spacing(target: object) -> bool:
    sides = target if isinstance(target, tuple | list) else [target] * 3
    return len(sides) == 3 and all(isinstance(side, int | float) and side > 0 for side in sides)


def _is_shape_and_affine(target: object) -> bool:
    if not isinstance(target, tuple) or len(target) != 2:
        return False
    shape, affine = target
    is_shape = isinstance(shape, tuple | list) and [*map(type, shape)] == [int] * 3
    return is_shape and isinstance(affine, np.ndarray) and affine.shape == (4, 4) and affine.dtype == np.float64


def _is_target(target: object) -> bool:
    return isinstance(target, str | Path | torchio.Image) or _is_spacing(target) or _is_shape_and_affine(target)


_RESAMPLE = settings(
    "scalars_only",
    target=_is_target,
    image_interpolation=KERNEL,
    label_interpolation=KERNEL,
    pre_affine_name=among(None),
    antialias=among(False),
)

RULES = {
    "Resample": Rule(_resample, _RESAMPLE),
    "RandomAnisotropy": Rule(_anisotropy, settings("axes downsampling_range scalars_only", image_interpolation=KERNEL)),
}
