"""The warpfold transform that stands for each transform that nnU-Net's recipe applies to the image."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from warpfold.interop.adapters.batchgeneratorsv2 import ADAPTER
from warpfold.interop.adapters.batchgeneratorsv2.sample import RELEASES
from warpfold.transforms import intensity, volumes
from warpfold.transforms.base import Transform

Axes = tuple[int, ...]
"""The axis of our volume for each axis of nnU-Net's patch. A 2D patch is a volume of one slice."""

_PLACED = (
    "Convert3DTo2DTransform",
    "Convert2DTo3DTransform",
    "RemoveLabelTransform",
    "ConvertSegmentationToRegionsTransform",
    "DownsampleSegForDSTransform",
)
"""The classes that have no entry in `_MEMBERS`, and that a recipe may hold only in certain positions."""


class NotOnDevice(ValueError):
    """Part of a recipe can't run on the device with the same meaning."""

    def __init__(self, native: object, reason: str) -> None:
        super().__init__(f"{type(native).__name__} can't run on the device: {reason}")


def check_understood(native: object) -> None:
    """Raise unless the batchgeneratorsv2 adapter knows this release, this class and all its attributes."""
    if reason := ADAPTER.refusal(native):
        raise NotOnDevice(native, reason)


def check_has_member(native: Any) -> None:
    """Raise unless the transform has a member for the device. The adapter translates more classes than that."""
    inner, _ = _unwrapped(native)
    if type(inner).__name__ not in _MEMBERS and type(inner).__name__ not in _PLACED:
        raise NotOnDevice(inner, "it has no translation for the device")


def _unwrapped(native: Any) -> tuple[Any, float]:
    """Return the transform inside any RandomTransforms, and the chance that it fires."""
    check_understood(native)
    chance = 1.0
    while type(native).__name__ == "RandomTransform":
        chance = chance * native.apply_probability
        native = native.transform
        check_understood(native)
    return native, chance


def member_for(native: Any, axes: Axes) -> Transform:
    """Return our transform for one of the library's, with the same settings and chance."""
    native, chance = _unwrapped(native)
    if (make := _MEMBERS.get(type(native).__name__)) is None:
        raise NotOnDevice(native, "it has no translation in this place")
    try:
        return replace(make(native, axes), p=chance)
    except (TypeError, ValueError) as error:
        raise NotOnDevice(native, str(error)) from error


def _uniform(setting: Any) -> tuple[float, float]:
    """Return the range of a setting that is one number, or a pair between which the library draws evenly."""
    if hasattr(setting, "contrast_range"):
        raise ValueError(f"{setting} is not translated for this argument")
    low, high = setting if isinstance(setting, tuple | list) else (setting, setting)
    return float(low), float(high)


def _factors(setting: Any) -> tuple[tuple[float, float], bool]:
    """Return the range of a factor, and whether half of the draws fall on each side of 1."""
    if not hasattr(setting, "contrast_range"):
        return _uniform(setting), False
    low, high = _uniform(setting.contrast_range)
    if low < 1 and high <= 1:
        raise ValueError(f"{setting} is translated only if its range reaches above 1")
    return (low, high), True


def _by_channel(native: Any) -> dict[str, Any]:
    return {"p_per_channel": native.p_per_channel, "per_channel": not native.synchronize_channels}


def _spatial(native: Any, axes: Axes) -> volumes.SpatialTransform:
    if RELEASES.number < (0, 3, 6):
        raise ValueError("batchgeneratorsv2 samples its borders in another way before release 0.3.6")
    if len(native.patch_size) != len(axes):
        raise ValueError(f"its patch_size doesn't have {len(axes)} sides")
    borders = native.padding_mode_image, native.border_mode_seg
    if borders[0] != borders[1] and not {"zeros", "constant"}.issuperset(borders):
        raise ValueError("its image and its segmentation have different kinds of border")
    ranges = "elastic_deform_scale", "elastic_deform_magnitude", "rotation", "scaling"
    same = (
        "patch_center_dist_from_border random_crop p_elastic_deform p_synchronize_def_scale_across_axes p_rotation "
        "p_rot_per_axis p_scaling p_synchronize_scaling_across_axes mode_seg center_deformation mode_image "
        "padding_mode_image"
    )
    return volumes.SpatialTransform(
        [int(side) for side in native.patch_size],
        **{name: _uniform(getattr(native, name)) for name in ranges},  # type: ignore[arg-type]
        **{name: getattr(native, name) for name in same.split()},
        padding_value_image=native.padding_value_image if borders[0] == "constant" else 0,
        padding_value_seg=native.padding_value_seg if borders[1] == "constant" else 0,
    )


def _noise(native: Any, axes: Axes) -> intensity.GaussNoise3D:
    """The library uses its `noise_variance` as the standard deviation."""
    return intensity.GaussNoise3D(_uniform(native.noise_variance), **_by_channel(native))


def _blur(native: Any, axes: Axes) -> intensity.GaussianBlur3D:
    sigma = _uniform(native.blur_sigma)
    return intensity.GaussianBlur3D(sigma, axes, not native.synchronize_axes, **_by_channel(native))


def _brightness(native: Any, axes: Axes) -> intensity.ScaleIntensity:
    return intensity.ScaleIntensity(*_factors(native.multiplier_range), **_by_channel(native))


def _contrast(native: Any, axes: Axes) -> intensity.Contrast3D:
    factor, balanced = _factors(native.contrast_range)
    return intensity.Contrast3D(factor, native.preserve_range, balanced, **_by_channel(native))


def _low_resolution(native: Any, axes: Axes) -> intensity.SimulateLowResolution:
    ignored = _volume_axes(native.ignore_axes or (), axes)
    shrunk = [axis for axis in axes if axis not in ignored]
    per_axis = not native.synchronize_axes
    return intensity.SimulateLowResolution(
        _uniform(native.scale), shrunk, per_axis, channels=native.allowed_channels, **_by_channel(native)
    )


def _gamma(native: Any, axes: Axes) -> intensity.Gamma3D:
    gamma, balanced = _factors(native.gamma)
    return intensity.Gamma3D(gamma, native.p_invert_image, native.p_retain_stats, balanced, **_by_channel(native))


def _mirror(native: Any, axes: Axes) -> volumes.Flip3D:
    return volumes.Flip3D(_volume_axes(native.allowed_axes, axes))


def _mask(native: Any, axes: Axes) -> intensity.MaskIntensity:
    return intensity.MaskIntensity(0, native.set_outside_to, native.apply_to_channels, native.channel_idx_in_seg)


def _volume_axes(named: Sequence[int], axes: Axes) -> list[int]:
    """Return the axes of our volume that these axes of the patch are."""
    if not all(-len(axes) <= axis < len(axes) for axis in named):
        raise ValueError(f"it names an axis that a patch of {len(axes)} axes lacks")
    return [axes[axis] for axis in named]


_MEMBERS: dict[str, Callable[[Any, Axes], Any]] = {
    "SpatialTransform": _spatial,
    "GaussianNoiseTransform": _noise,
    "GaussianBlurTransform": _blur,
    "MultiplicativeBrightnessTransform": _brightness,
    "ContrastTransform": _contrast,
    "SimulateLowResolutionTransform": _low_resolution,
    "GammaTransform": _gamma,
    "MirrorTransform": _mirror,
    "MaskImageTransform": _mask,
}
