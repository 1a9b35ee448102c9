"""TorchIO's transforms. They turn and shift in ITK's world, whose first two axes point the other way than NIfTI's."""

import math
from collections.abc import Callable
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import torchio

from ....steps import Formula, Map, Math, Pixel, Steps, Value, formula
from ....targets.grids import on_positions, spacing_of
from ....transforms.frame import Array
from ....transforms.intensity.motion import motion_steps
from ....transforms.intensity.normalising import z_score_steps
from ....transforms.intensity.scanner import bias_steps, noise_steps, terms
from ....transforms.rng import Rng
from ....transforms.volumes.maps import Style, about_centres, bend, rearrange, resample, rotation, window
from ....transforms.volumes.splines import spline_warp
from ....transforms.volumes.turns import axis_codes, reorientation
from ..rules import Params, Settings
from ..scans import Case, Port, Refusal, Volume

_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def _kernel(s: Settings, volume: Volume) -> str:
    return s.label_interpolation if volume.is_label else s.image_interpolation


def _odd_kernel(s: Settings) -> Any:
    names = "image_interpolation", "label_interpolation"
    return next((name for name in names if getattr(s, name, "linear") not in ("linear", "nearest")), None)


def _solid(volume: Volume) -> Volume:
    if 1 in volume.shape:
        raise Refusal("the image is 2D")
    return volume


def _euler(degrees: Any) -> Array:
    x, y, z = np.radians(degrees)
    return rotation(0, 1, z) @ rotation(1, 2, x) @ rotation(2, 0, y)


def _resample(s: Settings, params: Params, volume: Volume) -> Steps:
    old = spacing_of(_solid(volume).affine)
    shape = np.floor(volume.shape * old / s.target).astype(int).tolist()
    if min(shape) < 1 or (_kernel(s, volume) == "linear" and volume.form.encoding.integer):
        raise Refusal("nothing is left, or ITK would truncate blended integers")
    return [about_centres(np.diag(s.target / old), 0, volume.shape, shape, Style(_kernel(s, volume)))]


def _resample_refusal(s: Settings) -> Any:
    is_spacing = isinstance(s.target, Real) or (
        isinstance(s.target, tuple) and all(isinstance(own, Real) for own in s.target)
    )
    odd = [name for name in ("pre_affine_name", "scalars_only", "antialias") if getattr(s, name, None)]
    return "target" if not is_spacing else odd[0] if odd else _odd_kernel(s)


def _crop_or_pad(s: Settings, params: Params, volume: Volume) -> Steps:
    """The odd voxel is cut from the start, or added there."""
    canvas, size = volume.form.canvas, tuple(map(int, s.target_shape[::-1]))
    corner = [int(math.copysign((abs(old - new) + 1) // 2, old - new)) for old, new in zip(canvas, size)]
    return window(canvas, corner, size, s.padding_mode)


def _crop_refusal(s: Settings) -> Any:
    usual = {"mask_name": None, "only_crop": False, "only_pad": False, "units": "voxels", "location": "center"}
    odd = [name for name, value in usual.items() if getattr(s, name, value) != value]
    plain = isinstance(s.padding_mode, Real) and s.target_shape is not None and None not in s.target_shape
    return odd[0] if odd else None if plain else "padding_mode or target_shape"


def _for_each(draw: Callable[[Settings, Rng], Params]) -> Callable[[Settings, Rng, Case], Params]:
    """Each image has a draw of its own."""
    return lambda s, rng, case: {name: draw(s, rng) for name in case.dialect.names(s, case)}


def _heard_for_each(*names: str) -> Callable[[Settings, Any], Params]:
    return lambda _, theirs: {
        image: {name: theirs[name][image] for name in names} for image in theirs.get(names[0], ())
    }


def _draw_motion(s: Settings, rng: Rng) -> Params:
    moves, generator = s.num_transforms, rng.numpy()
    times = (np.arange(1, moves + 1) + generator.uniform(-0.3, 0.3, moves)) / (moves + 1)
    degrees, shifts = (generator.uniform(low, high, (moves, 3)) for low, high in (s.degrees_range, s.translation_range))
    return {"degrees": degrees, "translation": shifts, "times": times}


def _motion(s: Settings, params: Params, volume: Volume) -> Steps:
    """TorchIO turns about the world's origin."""
    own, world, poses = params[volume.name], _LPS @ _solid(volume).affine, []
    for degrees, shift in zip(own["degrees"], own["translation"]):
        move = np.eye(4)
        move[:3, :3], move[:3, 3] = _euler(degrees), shift
        back = np.linalg.solve(world, move @ world)
        poses.append(on_positions(back[:3, :3].tolist(), back[:3, 3].tolist()))
    return [*volume.floats(), *motion_steps(poses, list(own["times"]), volume.form.canvas, s.image_interpolation)]


def _z_score(s: Settings, params: Params, volume: Volume) -> Steps:
    over, count = "all" if s.masking_method is None else "above_mean", math.prod(volume.shape) * volume.form.channels
    return [*volume.floats(), *z_score_steps(over, False, unbiased_for=count)]


def _noise(s: Settings, params: Params, volume: Volume) -> Steps:
    own, channels = params[volume.name], volume.form.channels
    return [*volume.floats(), *noise_steps([own["mean"]] * channels, [own["std"]] * channels, own["seed"] % 2**31)]


def _draw_flip(s: Settings, rng: Rng, case: Case) -> Params:
    codes = axis_codes(next(iter(case.volumes.values())).affine)
    pairs = ["LR", "PA", "IS"]
    letters = [own if isinstance(own, int) else own[0].upper().replace("T", "S").replace("B", "I") for own in s.axes]
    axes = {
        own
        if isinstance(own, int)
        else next(n for n, code in enumerate(codes) if any({code, own} <= set(pair) for pair in pairs))
        for own in letters
    }
    return {"axes": [axis for axis in sorted(axes) if rng.random() < s.flip_probability]}


def _flip(s: Settings, params: Params, case: Case) -> None:
    for volume in (case[name] for name in case.dialect.names(s, case)):
        volume.add_in_place(rearrange(volume.form.canvas, flipped=params["axes"]), "RandomFlip")


def _warping(
    map_of: Callable[[Settings, Params, Volume, Style], Map], fill_of: Callable[[Settings, Volume], Any]
) -> Any:
    """The result is float32."""

    def act(s: Settings, params: Params, case: Case) -> None:
        for volume in [_solid(case[name]) for name in case.dialect.names(s, case)]:
            fill, kernel = fill_of(s, volume), _kernel(s, volume)
            fill = tuple(volume.at(slice(None)).min(axis=(0, 1, 2)).tolist()) if fill == "minimum" else fill
            warp = map_of(s, params, volume, Style(kernel, kernel, "constant", fill))
            warp = Map(warp.matrix, warp.canvas, warp.kernel, None, "constant", fill, warp=warp.warp, sharp=True)
            volume.add_in_place([*volume.floats(), warp], type(s).__name__)

    return act


def _draw_affine(s: Settings, rng: Rng, case: Case) -> Params:
    drawn = {
        name: [rng.uniform(*getattr(s, name)[at : at + 2]) for at in (0, 2, 4)]
        for name in ("scales", "degrees", "translation")
    }
    return {**drawn, "scales": drawn["scales"][:1] * 3 if s.isotropic else drawn["scales"]}


def _affine(s: Settings, params: Params, volume: Volume, style: Style) -> Map:
    world, signs = _LPS @ volume.affine, _LPS.diagonal()[:3]
    centre = (world @ [*(np.array(volume.shape) - 1) / 2, 1])[:3] * (s.center == "image")
    forward, scales = np.eye(4), np.array(params["scales"])[:, None]
    forward[:3, :3] = scales * _euler(signs * params["degrees"])
    forward[:3, 3] = centre - forward[:3, :3] @ centre + scales[:, 0] * signs * params["translation"]
    back = np.linalg.solve(forward @ world, world)
    return resample(back[:3, :3], back[:3, 3], volume.shape, style)


def _draw_elastic(s: Settings, rng: Rng, case: Case) -> Params:
    """TorchIO locks the borders of the first two axes only."""
    moves = rng.numpy().uniform(-1, 1, (*s.num_control_points, 3)) * s.max_displacement
    for layer in (own for depth in range(s.num_locked_borders) for own in (depth, -1 - depth)):
        moves[layer] = moves[:, layer] = 0
    return {"control_points": moves}


def _elastic(s: Settings, params: Params, volume: Volume, style: Style) -> Map:
    """ITK lays the control points out along the axes of its world."""
    codes = axis_codes(volume.affine)
    points = params["control_points"].transpose(*("LRPAIS".index(code) // 2 for code in codes), 3)
    reversed_axes = tuple([axis for axis, code in enumerate(codes) if code not in "LPS"])
    moves = np.flip(points, reversed_axes) @ np.linalg.inv((_LPS @ volume.affine)[:3, :3]).T
    return bend(spline_warp(moves, volume.form.canvas, 0.625), volume.form.canvas, style)


@cache
def _one_hot(classes: int) -> Formula:
    @formula("stepped", mixes=True, clamps=False)
    def one_hot(xp: Math, labels: Value) -> Value:
        return [xp.where(labels[0] == float(own), 1.0, 0.0) for own in range(classes)]

    return one_hot


def _to_one_hot(s: Settings, params: Params, volume: Volume) -> Steps:
    labels = volume.at(slice(None))
    classes = int(labels.max()) + 1 if s.num_classes == -1 else s.num_classes
    if volume.form.channels > 1 or not 0 <= labels.min() <= labels.max() < classes <= 64:
        raise Refusal("the labels are not one channel of up to 64 classes")
    return [Pixel(_one_hot(classes), channels=classes)]


RULES = {
    "ToCanonical": Port(lambda s, _, volume: reorientation(volume.form.canvas, volume.affine, "RAS")),
    "Resample": Port(_resample, refusal=_resample_refusal),
    "CropOrPad": Port(_crop_or_pad, refusal=_crop_refusal),
    "RandomMotion": Port(
        _motion, _for_each(_draw_motion), _heard_for_each("degrees", "translation", "times"), _odd_kernel
    ),
    "RandomBiasField": Port(
        lambda s, params, volume: [
            *volume.floats(),
            *bias_steps(params[volume.name]["coefficients"], s.order, volume.form.canvas),
        ],
        _for_each(lambda s, rng: {"coefficients": [rng.uniform(*s.coefficients_range) for _ in range(terms(s.order))]}),
        _heard_for_each("coefficients"),
        lambda s: s.order > 6 and "order",
    ),
    "ZNormalization": Port(
        _z_score, refusal=lambda s: s.masking_method not in (None, torchio.ZNormalization.mean) and "masking_method"
    ),
    "RandomNoise": Port(
        _noise,
        _for_each(
            lambda s, rng: {"mean": rng.uniform(*s.mean_range), "std": rng.uniform(*s.std_range), "seed": rng.seed()}
        ),
        _heard_for_each("mean", "std", "seed"),
        noisy=True,
    ),
    "RandomFlip": Port(draw=_draw_flip, heard=lambda _, theirs: {"axes": theirs.get("axes", ())}, act=_flip),
    "RandomAffine": Port(
        draw=_draw_affine,
        heard=lambda _, theirs: theirs,
        refusal=lambda s: "default_pad_value" if s.default_pad_value in ("mean", "otsu") else _odd_kernel(s),
        act=_warping(_affine, lambda s, volume: s.default_pad_label if volume.is_label else s.default_pad_value),
    ),
    "RandomElasticDeformation": Port(
        draw=_draw_elastic,
        heard=lambda _, theirs: theirs,
        refusal=_odd_kernel,
        act=_warping(_elastic, lambda s, volume: "minimum"),
    ),
    "OneHot": Port(_to_one_hot, refusal=lambda s: s.invert_transform and "inversion"),
}
