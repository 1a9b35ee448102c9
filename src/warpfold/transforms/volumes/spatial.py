"""nnU-Net's one spatial transform. Its rotations are of the voxel grid, and know nothing of spacing."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import Parser, dataclass, number, numbers, optional, pair, sequence
from ...steps import Canvas, Map, Steps, scalars
from .. import reading
from ..distortion.base import STRONGEST
from ..fields import Flag, Pair, Probability, fixed, side
from ..frame import Frame
from ..rng import Rng
from .base import VolumeTransform
from .maps import Floats, Rows, Style, about_centres, window
from .splines import MOST_NODES, along_each_axis, field_warp, node_indices
from .ties import balanced

BORDERS = {"zeros": "constant", "constant": "constant", "border": "replicate", "reflection": "reflect"}
Sampler = Callable[..., float]
"""`sample(rng, setting, **context)` draws one number."""

_ELASTIC_SCALE = number(0, 100)
_MAGNITUDE = number(0, STRONGEST)
_NODES_PER_SIGMA = 4
_CELLS_PER_SIGMA = 1.5


def _uniform(rng: Rng, limits: Pair, **context: object) -> float:
    return rng.uniform(*limits)


def _scale_matrix(factors: Sequence[float]) -> list[list[float]]:
    return [[factors[0], 0.0, 0.0], [0.0, factors[1], 0.0], [0.0, 0.0, factors[2]]]


def _turn(matrix: list[list[float]], first: int, second: int, angle: float) -> None:
    """Multiply a matrix in place, from the left, by the rotation of the first axis towards the second."""
    cos, sin = scalars.cos(angle), scalars.sin(angle)
    columns = list(zip(matrix[first], matrix[second]))
    matrix[first] = [cos * a - sin * b for a, b in columns]
    matrix[second] = [sin * a + cos * b for a, b in columns]


def draw_spatial(settings: Any, rng: Rng, shape: Sequence[int], sample: Sampler = _uniform) -> dict[str, Any]:
    """Draw a centre, a matrix and an elastic field, under batchgeneratorsv2's names. The last two may be None.

    `settings` is our SpatialTransform or the library's, and `shape` has as many axes as its `patch_size`.
    """
    dims = range(len(shape))
    affine = offsets = None

    def each_axis(setting: object, p_shared: float, **context: object) -> list[float]:
        if rng.random() < p_shared:
            return [sample(rng, setting, dim=None, **context)] * len(dims)
        return [sample(rng, setting, dim=dim, **context) for dim in dims]

    rotates, scales, deforms = (
        rng.random() < p for p in (settings.p_rotation, settings.p_scaling, settings.p_elastic_deform)
    )
    if rotates or scales:
        factors = (
            [1.0, *each_axis(settings.scaling, settings.p_synchronize_scaling_across_axes)][-3:]
            if scales
            else [1.0] * 3
        )
        affine = _scale_matrix(rng.named("scales", factors, read=reading.each(reading.POSITIVE, 3)))
        if rotates:
            angles = [angle * (rng.random() < settings.p_rot_per_axis) for angle in each_axis(settings.rotation, 0)]
            angles = rng.named("angles", angles, read=reading.each(reading.REAL, len(dims)))
            for (first, second), angle in zip(((1, 2), (2, 0), (0, 1)), angles if len(dims) == 3 else angles[1:]):
                _turn(affine, first, second, angle)
        affine = [row[-len(dims) :] for row in affine[-len(dims) :]]
    if deforms:
        size = settings.patch_size
        shares = each_axis(settings.elastic_deform_scale, settings.p_synchronize_def_scale_across_axes, patch_size=size)
        shares = rng.named("elastic_scales", shares, read=reading.each(_ELASTIC_SCALE, len(dims)))
        magnitudes = [
            sample(rng, settings.elastic_deform_magnitude, patch_size=size, dim=dim, deformation_scale=shares[dim])
            for dim in dims
        ]
        magnitudes = rng.named("elastic_magnitudes", magnitudes, read=reading.each(_MAGNITUDE, len(dims)))
        offsets = _blurred_noise(rng, size, [share * side for share, side in zip(shares, size)], magnitudes)
    margins = (
        np.broadcast_to(settings.patch_center_dist_from_border, len(dims)).tolist() if settings.random_crop else shape
    )
    centre = [
        rng.uniform(margin, side - margin) if settings.random_crop and 2 * margin <= side else side / 2
        for side, margin in zip(shape, margins)
    ]
    centre = rng.named("center_location_in_pixels", centre)
    return {"center_location_in_pixels": centre, "affine": affine, "elastic_offsets": offsets}


def _blurred_noise(rng: Rng, size: Sequence[int], sigmas: Sequence[float], magnitudes: Sequence[float]) -> Floats:
    """A periodic field of blurred noise for each axis, whose largest value is that axis's magnitude.

    The fields have as few nodes as the narrowest blur allows. The noise is drawn for cells that are under a sigma wide,
    and not for each voxel.
    """
    sigmas = [max(sigma, 0.1) for sigma in sigmas]
    sides = (1, *size)[-3:]
    generator = rng.numpy()
    counts = [min(side, MOST_NODES, math.ceil(side / min(sigmas) * _NODES_PER_SIGMA) + 8) for side in sides]
    fields = []
    for sigma, magnitude in zip(sigmas, magnitudes):
        blurs: list[Any] = []
        for length, count in zip(sides, counts):
            cells = min(count, math.ceil(length / sigma * _CELLS_PER_SIGMA) + 1)
            width = max(sigma, length / cells / _CELLS_PER_SIGMA if cells < length else 0)
            gaps = node_indices(length, count)[:, None] - np.arange(cells) * (length / cells)
            laps = math.ceil(4 * width / length) + 1
            blurs.append(sum(np.exp(-0.5 * ((gaps + lap * length) / width) ** 2) for lap in range(-laps, laps + 1)))
        field = along_each_axis(
            blurs, rng.named("elastic_noise", generator.standard_normal([blur.shape[1] for blur in blurs]))
        )
        fields.append(field * (max(magnitude, 0) / (abs(field).max() or 1)))
    return np.stack(fields, axis=-1).reshape(*counts[-len(size) :], len(size))


def _in_plane(affine: Rows) -> Rows:
    """The 3x3 matrix that applies a 2x2 one within each slice."""
    return [(1.0, 0.0, 0.0), *((0.0, *row) for row in affine)]


def spatial_steps(settings: Any, params: Mapping[str, Any], canvas: Canvas, style: Style) -> list[Map]:
    """The map for the parameters that `draw_spatial` gives. A `patch_size` of two sides works within each slice."""
    dims = len(settings.patch_size)
    old = canvas[::-1]
    new = (old[0], *settings.patch_size)[-3:]
    centre = (old[0] / 2, *params["center_location_in_pixels"])[-3:]
    affine = params["affine"]
    offsets = params["elastic_offsets"]
    if affine is None and offsets is None:
        corner = [math.floor(at) - side // 2 for at, side in zip(centre, new)]
        border = "reflect_101" if style.border_mode == "reflect" else str(style.border_mode)
        return window(canvas, corner[::-1], new[::-1], style.fill, style.fill_mask, border)
    if affine is not None and dims == 2:
        affine = _in_plane(affine)
    linear = np.eye(3).tolist() if affine is None else affine
    shift = [at - side / 2 for at, side in zip(centre, old)]
    warp = None
    if offsets is not None:
        field = np.zeros((*(1, *offsets.shape[:-1])[-3:], 3))
        field[..., -dims:] = offsets
        warp = field_warp(field, new[::-1])
        shift = (shift - linear @ field.mean(axis=(0, 1, 2)) * settings.center_deformation).tolist()
    return [about_centres(linear, shift, old, new, style, warp)]


def _range(low: float = -math.inf, high: float = math.inf, above: bool = False) -> Parser:
    return pair(number(low, high, above=above), fixed)


@dataclass
class SpatialTransform(VolumeTransform):
    """Deform, rotate, scale and crop a volume in one resampling, as nnU-Net does. The arguments are
    batchgeneratorsv2's.

    Args:
        patch_size: The (depth, height, width) of the result, in voxels. (height, width) works within each slice, and
            None keeps the size.
        patch_center_dist_from_border: The least distance of a random patch's centre from the border, in voxels: one for
            all axes, or one for each.
        random_crop: Centre the patch at random. If False, it lies in the middle.
        p_elastic_deform: The probability of an elastic deformation, which is a field of blurred noise.
        elastic_deform_scale: The standard deviation of that blur, as a share of the patch's side.
        elastic_deform_magnitude: The longest move of that field along each axis, in voxels.
        p_synchronize_def_scale_across_axes: The probability that all axes share one `elastic_deform_scale`.
        p_rotation: The probability of a rotation.
        rotation: The angle about each axis, in radians.
        p_rot_per_axis: The probability that a rotation turns about each axis.
        p_scaling: The probability of a scaling.
        scaling: The factor of each axis. A larger one shows more of the volume.
        p_synchronize_scaling_across_axes: The probability that all axes share one factor.
        mode_seg: How masks are sampled. "bilinear" picks the class with the most weight, and never blends ids.
        center_deformation: Take the mean move off the field, so that the patch stays in its place.
        mode_image: How the volume is sampled.
        padding_mode_image: What lies outside the volume: 0, `padding_value_image`, the nearest voxel ("border"), or a
            mirror image.
        padding_value_seg: The masks' value outside the volume.
        padding_value_image: The value outside the volume under the mode "constant".
    """

    patch_size: Annotated[Sequence[int] | Any, optional(sequence(side))] = None
    patch_center_dist_from_border: Annotated[float | Any, numbers(number())] = 0
    random_crop: Flag = False
    p_elastic_deform: Probability = 0
    elastic_deform_scale: Annotated[Pair, _range(0, 100)] = (0, 0.2)
    elastic_deform_magnitude: Annotated[Pair, _range(0, STRONGEST)] = (0, 0.2)
    p_synchronize_def_scale_across_axes: Probability = 0
    p_rotation: Probability = 0
    rotation: Annotated[Pair, _range()] = (0, math.tau)
    p_rot_per_axis: Probability = 1
    p_scaling: Probability = 0
    scaling: Annotated[Pair, _range(0, above=True)] = (0.7, 1.3)
    p_synchronize_scaling_across_axes: Probability = 0
    mode_seg: Literal["bilinear", "nearest"] = "bilinear"
    center_deformation: Flag = True
    mode_image: Literal["bilinear", "nearest"] = "bilinear"
    padding_mode_image: Literal["zeros", "constant", "border", "reflection"] = "zeros"
    padding_value_seg: Annotated[float, number()] = 0
    padding_value_image: Annotated[float, number()] = 0
    p: Probability = 1.0

    def _check(self) -> None:
        dims = 3 if self.patch_size is None else len(self.patch_size)
        if dims not in (2, 3):
            raise ValueError(f"patch_size: expected 2 or 3 sides, not {self.patch_size}")
        if np.size(self.patch_center_dist_from_border) not in (1, dims):
            raise ValueError("patch_center_dist_from_border: expected one number, or one for each side of the patch")
        if self.padding_value_image and self.padding_mode_image != "constant":
            raise ValueError("padding_value_image needs padding_mode_image='constant'")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        style = Style(
            "linear" if self.mode_image == "bilinear" else "nearest",
            "best_class" if self.mode_seg == "bilinear" else "nearest",
            BORDERS[self.padding_mode_image],
            self.padding_value_image,
            self.padding_value_seg,
        )
        sized = self if self.patch_size else replace(self, patch_size=canvas[::-1])
        params = draw_spatial(sized, rng, canvas[len(sized.patch_size) - 1 :: -1])
        steps = spatial_steps(sized, params, canvas, style)
        # A random scale makes no planes of ties, and looking for them would keep the draw from being traced.
        return list(map(balanced, steps)) if self.scaling[0] == self.scaling[1] else steps
