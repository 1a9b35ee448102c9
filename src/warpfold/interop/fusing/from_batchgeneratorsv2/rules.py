"""Its transforms. A draw for channels is a dict from each chosen channel to its numbers."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any

import torch

from ....backends import Queue
from ....steps import Canvas, Map, Math, Pixel, Steps, Value, formula
from ....steps.memory import axis_moved
from ....targets.tensors import to_tensor
from ....transforms.intensity import curves, scanner
from ....transforms.intensity.normalising import masked
from ....transforms.rng import Rng
from ....transforms.volumes.maps import Style, rearrange, resize, scaled_shape
from ....transforms.volumes.spatial import BORDERS, draw_spatial, spatial_steps
from ..rules import Params, Settings
from ..scans import Case, Port, Refusal, Volume


def _sample(rng: Rng, setting: Any, **context: Any) -> float:
    if type(setting).__name__ == "BGContrast":
        low, high = setting.contrast_range
        return rng.uniform(low, 1) if rng.random() < 0.5 and low < 1 else rng.uniform(max(low, 1), high)
    return rng.uniform(*setting) if isinstance(setting, tuple | list) else setting


def _functions(*names: str) -> Callable[[Settings], Any]:
    """A user's own sampler may look at the image."""

    def is_own(setting: Any) -> bool:
        return callable(setting.contrast_range if type(setting).__name__ == "BGContrast" else setting)

    return lambda settings: next((f"function for {name}" for name in names if is_own(getattr(settings, name))), None)


def _for_channels(one: Callable[[Settings, Rng], Any]) -> Callable[[Settings, Rng, Case], Params]:
    def draw(s: Settings, rng: Rng, case: Case) -> Params:
        allowed, shared = getattr(s, "allowed_channels", None), one(s, rng)
        chosen = [
            c
            for c in (range(case["image"].form.channels) if allowed is None else allowed)
            if rng.random() < s.p_per_channel
        ]
        switches = {
            name: {c: rng.random() < getattr(s, name, 0) for c in chosen}
            for name in ("p_invert_image", "p_retain_stats")
        }
        return {
            "each": {c: shared if s.synchronize_channels else one(s, rng) for c in chosen},
            "seed": rng.seed(),
            **switches,
        }

    return draw


def _each(params: Params, volume: Volume, name: str = "each") -> list[Any]:
    return [params[name].get(channel) for channel in range(volume.form.channels)]


def _by_channel(theirs: Params, name: str) -> dict[int, Any]:
    chosen = torch.as_tensor(theirs["apply_idx" if "apply_idx" in theirs else "apply_to_channel"])
    chosen = (chosen.nonzero().ravel() if chosen.dtype == torch.bool else chosen).tolist()
    values = torch.as_tensor(theirs[name]).tolist() if chosen else []
    return dict(zip(chosen, values if isinstance(values, list) else [values] * len(chosen)))


def _by_channels(setting: str, drawn: str, steps: Callable[[Settings, Params, Volume], Steps], **more: Any) -> Port:
    def heard(native: Any, theirs: Params) -> Params:
        return {"each": _by_channel(theirs, drawn), "seed": 0}

    draw = _for_channels(lambda s, rng: _sample(rng, getattr(s, setting)))
    return Port(**{"steps": steps, "draw": draw, "heard": heard, "refusal": _functions(setting), **more})


def _for_axes(setting: str) -> Callable[[Settings, Rng], list[float]]:
    def one(s: Settings, rng: Rng) -> list[float]:
        drawn = [_sample(rng, getattr(s, setting)) for _ in range(3)]
        drawn = drawn[:1] * 3 if s.synchronize_axes else drawn
        return [1.0 if axis in (getattr(s, "ignore_axes", None) or ()) else own for axis, own in enumerate(drawn)]

    return one


def _x_first(params: Params, volume: Volume) -> list[Any]:
    return [own and own[::-1] for own in _each(params, volume)]


def _heard_blur(native: Any, theirs: Params) -> Params:
    count = int(theirs["apply_to_channel"].sum())
    sigmas = [theirs["sigmas"]] * count if native.synchronize_channels else theirs["sigmas"]
    return {"each": _by_channel({**theirs, "sigmas": sigmas}, "sigmas")}


def _heard_gamma(native: Any, theirs: Params) -> Params:
    names = {"each": "gamma", "p_invert_image": "invert_image", "p_retain_stats": "retain_stats"}
    return {ours: _by_channel(theirs, name) for ours, name in names.items()}


def _gamma(s: Settings, params: Params, volume: Volume) -> Steps:
    return curves.gamma_steps(*(_each(params, volume, name) for name in ("each", "p_invert_image", "p_retain_stats")))


def _draw_spatial(s: Settings, rng: Rng, case: Case) -> Params:
    if len(s.patch_size) != 3 - case.in_plane or len({own.shape for own in case.volumes.values()}) != 1:
        raise Refusal("the patch and the volumes don't have the same axes")
    return draw_spatial(s, rng, case["image"].shape[case.in_plane :], _sample)


def _heard_spatial(native: Any, theirs: Params) -> Params:
    return {
        **theirs,
        "affine": None if theirs["affine"] is None else theirs["affine"].tolist(),
        "elastic_offsets": None if theirs["elastic_offsets"] is None else theirs["elastic_offsets"].numpy(),
    }


def _spatial(s: Settings, params: Params, volume: Volume) -> Steps:
    mode, border, fill = (
        (s.mode_seg, s.border_mode_seg, s.padding_value_seg)
        if volume.is_label
        else (s.mode_image, s.padding_mode_image, s.padding_value_image)
    )
    kernel = "nearest" if mode == "nearest" else "best_class" if volume.is_label else "linear"
    return spatial_steps(
        s, params, volume.form.canvas, Style(kernel, kernel, BORDERS[border], fill * (border == "constant"))
    )


def _spatial_refusal(s: Settings) -> Any:
    usual = {"align_corners": False, "seg_tiebreak": "nearest"}
    odd = [name for name, value in usual.items() if getattr(s, name, value) != value]
    odd += [name for name in ("mode_seg", "mode_image") if getattr(s, name, "nearest") not in ("nearest", "bilinear")]
    odd += ["version" for name in ("padding_value_seg", "p_rot_per_axis") if not hasattr(s, name)]
    return odd[0] if odd else _functions("rotation", "scaling", "elastic_deform_scale", "elastic_deform_magnitude")(s)


def _flatten(in_plane: bool) -> Port:
    def act(s: Settings, params: Params, case: Case) -> None:
        case.in_plane = in_plane

    return Port(act=act)


def _mask_image(s: Settings, params: Params, case: Case) -> None:
    image = case["image"]
    if chosen := {channel % image.form.channels for channel in s.apply_to_channels}:
        flags = tuple([float(channel in chosen) for channel in range(image.form.channels)])
        labels = case["segmentation"].layer(s.channel_idx_in_seg % case["segmentation"].form.channels)
        image.add([Pixel(masked, labels, 0.0, float(s.set_outside_to), flags)], "MaskImageTransform")


@formula("stepped", clamps=False)
def _relabel(xp: Math, label: Value, old: Value, new: Value) -> Value:
    return xp.where(label == old, new, label)


def _remove_label(s: Settings, params: Params, volume: Volume) -> Steps:
    channels, dtype = range(volume.form.channels), volume.form.encoding.dtype
    if dtype.char not in "bBhHef":
        raise Refusal(f"float32 can't hold every label of {dtype}")
    chosen = channels if s.segmentation_channels is None else [own % len(channels) for own in s.segmentation_channels]
    return [
        Pixel(
            _relabel, float(s.label_value), tuple([float(s.set_to if c in chosen else s.label_value) for c in channels])
        )
    ]


@lru_cache(maxsize=64)
def _shrink(canvas: Canvas, scales: tuple[float, ...]) -> Map:
    return resize(canvas, scaled_shape(canvas[::-1], scales), Style("nearest"))


def _pyramid(s: Settings, params: Params, case: Case) -> None:
    if case.value.get("segmentation") is not None:
        (labels := case.volumes.pop("segmentation")).settle()
        queue, levels = Queue(case.runner), []
        for scale in s.ds_scales:
            shrink = _shrink(labels.form.canvas, tuple(scale) if isinstance(scale, tuple | list) else (scale,) * 3)
            if shrink.canvas == labels.form.canvas and labels.changed:
                levels.append(to_tensor(axis_moved(labels.source, -1, 0)))
            else:
                (level := copy(labels)).add([shrink], "DownsampleSegForDSTransform")
                levels.append(to_tensor(level.started(queue)))
        queue.run()
        case.value = {**case.value, "segmentation": levels}


RULES = {
    "SpatialTransform": Port(_spatial, _draw_spatial, _heard_spatial, _spatial_refusal),
    "Convert3DTo2DTransform": _flatten(True),
    "Convert2DTo3DTransform": _flatten(False),
    "MirrorTransform": Port(
        lambda s, params, volume: rearrange(volume.form.canvas, flipped=params["axes"]),
        lambda s, rng, case: {"axes": [axis for axis in s.allowed_axes if rng.random() < 0.5]},
        lambda native, theirs: theirs,
    ),
    "GaussianNoiseTransform": _by_channels(
        "noise_variance",
        "sigmas",
        lambda s, params, volume: scanner.noise_steps(
            [0.0] * volume.form.channels, _each(params, volume), params["seed"]
        ),
        noisy=True,
    ),
    "GaussianBlurTransform": Port(
        lambda s, params, volume: scanner.blur_steps(_x_first(params, volume)),
        _for_channels(_for_axes("blur_sigma")),
        _heard_blur,
        _functions("blur_sigma"),
    ),
    "SimulateLowResolutionTransform": _by_channels(
        "scale",
        "scales",
        lambda s, params, volume: scanner.low_resolution_steps(_x_first(params, volume), volume.form.canvas),
        draw=_for_channels(_for_axes("scale")),
    ),
    "MultiplicativeBrightnessTransform": _by_channels(
        "multiplier_range", "multipliers", lambda s, params, volume: curves.scale_steps(_each(params, volume))
    ),
    "ContrastTransform": _by_channels(
        "contrast_range",
        "multipliers",
        lambda s, params, volume: curves.contrast_steps(_each(params, volume), s.preserve_range),
    ),
    "GammaTransform": _by_channels("gamma", "gamma", _gamma, heard=_heard_gamma),
    "MaskImageTransform": Port(act=_mask_image),
    **dict.fromkeys(["RemoveLabelTransform", "RemoveLabelTansform"], Port(_remove_label)),
    "DownsampleSegForDSTransform": Port(act=_pyramid),
}
