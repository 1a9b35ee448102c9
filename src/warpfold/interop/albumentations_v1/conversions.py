"""The old arguments that need more than a new name. Each function rewrites a call's arguments in place."""

import math
from numbers import Real
from typing import Any

from ...arguments import Parser, integer, number, one_of, pair, per_axis
from ...transforms.fields import from_zero, symmetric
from . import variants, warps

Arguments = dict[str, Any]

# scikit-image's names, which 1.x passed on to it.
skimage_border = one_of(
    *("constant", "replicate", "reflect", "wrap", "reflect_101"),
    aliases={"edge": "replicate", "symmetric": "reflect", "reflect": "reflect_101"},
)
skimage_order = one_of("nearest", "linear", "cubic", aliases={0: "nearest", 1: "linear", 3: "cubic"})


def put(arguments: Arguments, new: str, value: Any, old: str) -> None:
    if arguments.get(new) is not None:
        raise TypeError(f"give {new} or its old spelling {old}, not both")
    arguments[new] = value


def take(arguments: Arguments, name: str, parse: Parser, default: Any = None) -> Any:
    """Remove an old argument and check it under its own name. None means that it was left out."""
    value = arguments.pop(name, None)
    try:
        return default if value is None else parse(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None


def affine(arguments: Arguments) -> type | None:
    ranges = ("scale", "translate_percent", "translate_px", "rotate", "shear")
    for name in ranges:
        if arguments.get(name) is None:
            arguments.pop(name, None)
    if arguments.keys().isdisjoint(ranges):
        arguments.update(scale=(0.9, 1.1), translate_percent=(-0.1, 0.1), rotate=(-15, 15), shear=(-10, 10))
    arguments["shear"] = take(arguments, "shear", per_axis(0.0), 0.0)
    return warps.AffineV1 if arguments["shear"] not in (0, {"x": (0, 0), "y": (0, 0)}) else None


def coarse_dropout(arguments: Arguments) -> None:
    for new, old in (("num_holes_range", "holes"), ("hole_height_range", "height"), ("hole_width_range", "width")):
        least, most = (take(arguments, f"{end}_{old}", number(0)) for end in ("min", "max"))
        if new not in arguments or (least, most) != (None, None):
            most = 8 if most is None else most
            if least is not None and 0 < least < 1 <= most:
                raise ValueError(f"min_{old} is a share of the side, and max_{old} is in pixels")
            put(arguments, new, (most if least is None else least, most), f"max_{old}")


def compression(arguments: Arguments) -> None:
    if arguments.get("compression_type") in (0, 1):
        arguments["compression_type"] = ("jpeg", "webp")[arguments["compression_type"]]


def downscale(arguments: Arguments) -> None:
    if (given := arguments.pop("interpolation", None)) is not None:
        kernels = given if isinstance(given, dict) else {"downscale": given, "upscale": given}
        put(arguments, "interpolation_pair", {"downscale": 0, "upscale": 0, **kernels}, "interpolation")


def elastic(arguments: Arguments) -> type:
    # The releases that dropped the affine part told users to pass None.
    arguments["alpha_affine"] = take(arguments, "alpha_affine", number(0), 0 if "alpha_affine" in arguments else 50)
    return warps.ElasticTransformV1


def gamma(arguments: Arguments) -> None:
    arguments.pop("eps", None)  # no release of 1.x read it


def gauss_noise(arguments: Arguments) -> type | None:
    variances, mean = take(arguments, "var_limit", pair(number(0), from_zero)), take(arguments, "mean", number())
    if mean is not None:
        put(arguments, "mean_range", (mean / 255, mean / 255), "mean")
    if variances is None and "std_range" in arguments:
        return None
    put(arguments, "std_range", tuple(math.sqrt(variance) / 255 for variance in variances or (10, 50)), "var_limit")
    return variants.GaussNoiseV1


def gaussian_blur(arguments: Arguments) -> type:
    arguments["sigma_limit"] = take(arguments, "sigma_limit", pair(number(0), from_zero), 0)
    return variants.GaussianBlurV1


def grid_dropout(arguments: Arguments) -> type:
    sizes = take(arguments, "unit_size_min", integer(2)), take(arguments, "unit_size_max", integer(2))
    counts = take(arguments, "holes_number_x", integer(1)), take(arguments, "holes_number_y", integer(1))
    if all(sizes):
        put(arguments, "unit_size_range", sizes, "unit_size_min")
    elif any(sizes):
        raise ValueError("give both unit_size_min and unit_size_max")
    if any(counts):
        put(arguments, "holes_number_xy", counts, "holes_number_x")
    return variants.GridDropoutV1


def mask_dropout(arguments: Arguments) -> None:
    if isinstance(arguments.get("fill"), str) and arguments["fill"] == "inpaint":
        arguments["fill"] = "inpaint_ns"


def max_size(arguments: Arguments) -> None:
    if "max_size_hw" not in arguments:
        arguments.setdefault("max_size", 1024)


def motion_blur(arguments: Arguments) -> type | None:
    return variants.MotionBlurV1 if arguments.keys().isdisjoint(("angle_range", "direction_range")) else None


def optical(arguments: Arguments) -> type | None:
    shift = take(arguments, "shift_limit", pair(number(), symmetric), (0, 0))
    if not any(map(round, shift)):  # it is rounded to whole pixels, so the usual 0.05 never moved anything
        return None
    arguments["shift_limit"] = shift
    return warps.OpticalDistortionV1


def piecewise_affine(arguments: Arguments) -> type:
    arguments.pop("keypoints_threshold", None)  # it tuned a search for each keypoint, which is computed here
    if isinstance(arguments.get("border_mode"), str):
        arguments["border_mode"] = take(arguments, "border_mode", skimage_border)
    arguments["interpolation"] = take(arguments, "interpolation", skimage_order, "linear")
    arguments["mask_interpolation"] = take(arguments, "mask_interpolation", skimage_order, "nearest")
    return warps.PiecewiseAffineV1


def rain(arguments: Arguments) -> None:
    arguments["rain_type"] = arguments.get("rain_type") or "default"


def size(arguments: Arguments) -> None:
    height, width = arguments.pop("height", None), arguments.pop("width", None)
    if width is None and not isinstance(height, Real | None):
        put(arguments, "size", height, "height")  # 1.4 took the size in this place
    elif (height, width) != (None, None):
        if height is None or width is None:
            raise TypeError("give size=(height, width), or both height and width")
        put(arguments, "size", (height, width), "height")


def solarize(arguments: Arguments) -> None:
    levels = take(arguments, "threshold", pair(number(0, 255)))
    if levels is None:
        arguments.setdefault("threshold_range", (128 / 255, 128 / 255))
    else:
        # It was in the array's own units, so one up to 1 was meant for floats.
        white = 255 if levels[1] > 1 or isinstance(levels[1], int) else 1
        put(arguments, "threshold_range", (levels[0] / white, levels[1] / white), "threshold")


def spatter(arguments: Arguments) -> None:
    modes = arguments.get("mode", "rain")
    if isinstance(modes, list | tuple):
        if len(modes) != 1:
            raise ValueError(f"mode: for a choice among {modes}, use a OneOf with a Spatter for each")
        arguments["mode"] = modes[0]
    if isinstance(colours := arguments.get("color"), dict):
        if (mode := arguments.get("mode", "rain")) not in colours:
            raise ValueError(f"color: has no entry for {mode!r}")
        arguments["color"] = colours[mode]
