"""AlbumentationsX's arguments that need more than a new name. Each function rewrites a call's arguments in place."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...arguments import flag, number, one_of, pair, parsed
from ..albumentations_v1.conversions import Arguments, take
from . import colour, holes, neighbourhoods, noise, warps


def if_given(variant: type, *names: str) -> Callable[[Arguments], type | None]:
    """Make the conversion that chooses `variant` if one of these arguments has a value."""
    return lambda arguments: variant if any(arguments.get(name) is not None for name in names) else None


def _drop_defaults(arguments: Arguments, variant: Any, names: str, needs: str) -> None:
    """Remove arguments of `variant` that mean nothing without `needs`. Raise unless they have their defaults."""
    for name in names.split():
        value = arguments.pop(name, None)
        if value is not None and not np.array_equal(value, getattr(variant, name)):
            raise ValueError(f"{name} needs {needs}")


def additive_noise(arguments: Arguments) -> type | None:
    if arguments.get("spatial_mode") == "patch":
        return noise.AdditiveNoiseX
    names = "patch_count_range patch_height_range patch_width_range per_channel"
    _drop_defaults(arguments, noise.AdditiveNoiseX, names, "spatial_mode='patch'")
    return None


def affine_3d(arguments: Arguments) -> type:
    for name in arguments.keys() & ("rotate", "scale", "translate_percent"):
        if not isinstance(arguments[name], Mapping):
            raise TypeError(f"{name}_range: expected a dict of ranges by axis, not {arguments[name]!r}")
    return warps.Affine3DX


def brightness_contrast(arguments: Arguments) -> type | None:
    by_max = parsed("brightness_by_max", flag, arguments["brightness_by_max"])
    return None if by_max else colour.RandomBrightnessContrastX


def gaussian_blur(arguments: Arguments) -> type | None:
    variant = neighbourhoods.GaussianBlurX
    if take(arguments, "volume_mode", one_of("slice", "3d")) == "3d":
        arguments["volume_mode"] = "3d"
        return variant
    _drop_defaults(arguments, variant, "sigma_z_range blur_z_range", "volume_mode='3d'")
    # A plain GaussianBlur with a sigma of 0 would be read back from a file as that of 1.x, which blurs.
    return variant if np.array_equal(arguments.get("sigma_limit", ()), (0, 0)) else None


def mask_fill(arguments: Arguments) -> None:
    if arguments.get("fill_mask") is None:
        arguments["fill_mask"] = 0


def resized_crop(arguments: Arguments) -> type | None:
    method = take(arguments, "sampling_method", one_of("standard", "uniform_scale"))
    return warps.RandomResizedCropX if method == "uniform_scale" else None


def scale(arguments: Arguments) -> type | None:
    return warps.RandomScaleX if isinstance(arguments.get("scale_limit"), Mapping) else None


def stain(arguments: Arguments) -> type | None:
    if arguments.get("method") == "custom" or arguments.get("residual_mode", "project") != "project":
        return colour.HEStainX
    _drop_defaults(arguments, colour.HEStainX, "residual_mode stain_matrix", "method='custom'")
    return None


def strips(arguments: Arguments) -> type | None:
    """Two floats are shares of the side, and two integers are pixels."""
    variant = None
    for axis in "xy":
        name = f"mask_{axis}_length"
        ends = arguments.get(name)
        floats = (
            [isinstance(end, float | np.floating) for end in ends] if isinstance(ends, Sequence | np.ndarray) else []
        )
        if any(floats):
            if not all(floats):
                raise ValueError(f"{name}_range: give two integers for pixels, or two floats for shares, not {ends}")
            arguments[f"mask_{axis}_share"] = parsed(f"{name}_range", pair(number(0, 1)), arguments.pop(name))
            variant = holes.XYMaskingX
    return variant
