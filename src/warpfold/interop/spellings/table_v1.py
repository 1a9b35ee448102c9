"""The table of Albumentations 1.x's spellings. Signatures and defaults are those of 1.3.1."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..albumentations_v1 import conversions as convert
from ..albumentations_v1 import variants, warps

Version = tuple[int, ...]


class Old(NamedTuple):
    """How 1.x spelt one class. A class without a row differs only in `always_apply`, which stood before `p`."""

    order: str | None = None
    """The positional arguments. `always_apply` and `p` follow them, unless they are listed."""
    also: str = ""
    """Arguments that only some releases had."""
    defaults: Mapping[str, Any] = {}
    """Those that 2.0.8 changed, under their new names."""
    fixed: str = ""
    """Ranges for which one number n meant (n, n)."""
    from_zero: str = ""
    """Ranges for which one number n meant (0, n)."""
    convert: Callable[[dict[str, Any]], type | None] | None = None
    """Rewrites the arguments in place. It returns a subclass if the old meaning needs one."""
    until: Version = (2,)
    """The first release with the present meaning. Its files, and later ones, get no `defaults` or `convert`."""


RENAMED = {
    **dict.fromkeys(("value", "cval", "fill_value", "image_fill_value", "pad_cval", "pad_val"), "fill"),
    **dict.fromkeys(("mask_value", "cval_mask", "mask_fill_value", "pad_cval_mask", "mask_pad_val"), "fill_mask"),
    **dict.fromkeys(("mode", "pad_mode"), "border_mode"),
    "cropping_box_key": "cropping_bbox_key",
    "sigmaX_limit": "sigma_x_limit",
    "sigmaY_limit": "sigma_y_limit",
}

JOINED = {
    "angle_range": ("angle_lower", "angle_upper"),
    "fog_coef_range": ("fog_coef_lower", "fog_coef_upper"),
    "num_flare_circles_range": ("num_flare_circles_lower", "num_flare_circles_upper"),
    "num_shadows_limit": ("num_shadows_lower", "num_shadows_upper"),
    "quality_range": ("quality_lower", "quality_upper"),
    "scale_range": ("scale_min", "scale_max"),
    "shift_xy": ("shift_x", "shift_y"),
    "slant_range": ("slant_lower", "slant_upper"),
    "snow_point_range": ("snow_point_lower", "snow_point_upper"),
}
"""Pairs that were two arguments. An end that is left out has the same default in both versions."""

_MIRROR = {"border_mode": "reflect_101"}
_BORDER = "interpolation border_mode value mask_value"
_PADDING = "pad_mode pad_cval pad_cval_mask"

OLD = {
    "AdvancedBlur": Old("blur_limit sigmaX_limit sigmaY_limit rotate_limit beta_limit noise_limit"),
    "Affine": Old(
        "scale translate_percent translate_px rotate shear interpolation mask_interpolation cval cval_mask mode "
        "fit_output keep_ratio rotate_method",
        convert=convert.affine,
        until=(1, 4, 19),
    ),
    "CenterCrop": Old("height width", also=_PADDING),
    "ChannelDropout": Old("channel_drop_range fill_value"),
    "CoarseDropout": Old(
        "max_holes max_height max_width min_holes min_height min_width fill_value mask_fill_value",
        convert=convert.coarse_dropout,
    ),
    "ColorJitter": Old(defaults={"hue": 0.2}),
    "Crop": Old("x_min y_min x_max y_max", also=_PADDING),
    "CropAndPad": Old(f"px percent {_PADDING} keep_size sample_independently interpolation"),
    "Downscale": Old("scale_min scale_max interpolation", convert=convert.downscale),
    "ElasticTransform": Old(
        f"alpha sigma alpha_affine {_BORDER} always_apply approximate same_dxdy p",
        defaults={**_MIRROR, "noise_distribution": "uniform"},
        convert=convert.elastic,
        until=(1, 4, 12),
    ),
    "Emboss": Old(from_zero="alpha strength"),
    "FDA": Old("reference_images beta_limit read_fn"),
    "FromFloat": Old(defaults={"dtype": "uint16"}),
    "GaussNoise": Old("var_limit mean per_channel", convert=convert.gauss_noise, until=(1, 4, 22)),
    "GaussianBlur": Old(
        defaults={"blur_limit": (3, 7), "sigma_limit": 0},
        convert=convert.gaussian_blur,
    ),
    "GlassBlur": Old("sigma max_delta iterations always_apply mode p"),
    "GridDistortion": Old(
        f"num_steps distort_limit {_BORDER} normalized", defaults={**_MIRROR, "normalized": False}, until=(1, 4, 4)
    ),
    "GridDropout": Old(
        "ratio unit_size_min unit_size_max holes_number_x holes_number_y shift_x shift_y random_offset fill_value "
        "mask_fill_value",
        defaults={"random_offset": False},
        convert=convert.grid_dropout,
        until=(1, 4, 18),
    ),
    "HistogramMatching": Old("reference_images blend_ratio read_fn"),
    "ISONoise": Old(convert=lambda _: variants.ISONoiseV1, until=(1, 4, 19)),
    "ImageCompression": Old("quality_lower quality_upper compression_type", convert=convert.compression),
    "LongestMaxSize": Old("max_size interpolation", convert=convert.max_size),
    "MaskDropout": Old("max_objects image_fill_value mask_fill_value", convert=convert.mask_dropout),
    "MotionBlur": Old("blur_limit allow_shifted", convert=convert.motion_blur, until=(1, 4, 22)),
    "MultiplicativeNoise": Old(fixed="multiplier"),
    "Normalize": Old("mean std max_pixel_value"),
    "OpticalDistortion": Old(
        f"distort_limit shift_limit {_BORDER}", defaults=_MIRROR, convert=convert.optical, until=(1, 4, 22)
    ),
    "PadIfNeeded": Old(
        "min_height min_width pad_height_divisor pad_width_divisor position border_mode value mask_value",
        defaults=_MIRROR,
    ),
    "Perspective": Old(
        "scale keep_size pad_mode pad_val mask_pad_val fit_output interpolation",
        convert=lambda _: warps.PerspectiveV1,
        until=(1, 4, 19),
    ),
    "PiecewiseAffine": Old(
        "scale nb_rows nb_cols interpolation mask_interpolation cval cval_mask mode absolute_scale always_apply "
        "keypoints_threshold p",
        fixed="scale",
        convert=convert.piecewise_affine,
        until=(1, 4, 19),
    ),
    "PixelDistributionAdaptation": Old("reference_images blend_ratio read_fn transform_type"),
    "RandomBrightnessContrast": Old("brightness_limit contrast_limit brightness_by_max"),
    "RandomCrop": Old("height width", also=_PADDING),
    "RandomCropNearBBox": Old(
        "max_part_shift cropping_box_key", defaults={"max_part_shift": (0.3, 0.3)}, fixed="max_part_shift"
    ),
    "RandomFog": Old("fog_coef_lower fog_coef_upper alpha_coef"),
    "RandomGamma": Old("gamma_limit eps", convert=convert.gamma),
    "RandomRain": Old(
        "slant_lower slant_upper drop_length drop_width drop_color blur_value brightness_coefficient rain_type",
        defaults={"drop_length": 20},
        convert=convert.rain,
    ),
    "RandomResizedCrop": Old("height width scale ratio interpolation", convert=convert.size),
    "RandomRotate90": Old(defaults={"p": 0.5}),
    "RandomScale": Old("scale_limit interpolation"),
    "RandomShadow": Old("shadow_roi num_shadows_lower num_shadows_upper shadow_dimension"),
    "RandomSizedBBoxSafeCrop": Old("height width erosion_rate interpolation"),
    "RandomSizedCrop": Old("min_max_height height width w2h_ratio interpolation", convert=convert.size),
    "RandomSnow": Old("snow_point_lower snow_point_upper brightness_coeff"),
    "RandomSunFlare": Old(
        "flare_roi angle_lower angle_upper num_flare_circles_lower num_flare_circles_upper src_radius src_color"
    ),
    "RandomToneCurve": Old("scale"),
    "Resize": Old("height width interpolation"),
    "Rotate": Old(f"limit {_BORDER} rotate_method crop_border", defaults=_MIRROR),
    "SafeRotate": Old(f"limit {_BORDER}", defaults=_MIRROR),
    "Sharpen": Old("alpha lightness", from_zero="alpha lightness"),
    "ShiftScaleRotate": Old(
        f"shift_limit scale_limit rotate_limit {_BORDER} shift_limit_x shift_limit_y rotate_method",
        defaults=_MIRROR,
        convert=lambda _: warps.ShiftScaleRotateV1,
        until=(1, 4, 4),
    ),
    "SmallestMaxSize": Old("max_size interpolation", convert=convert.max_size),
    "Solarize": Old("threshold", fixed="threshold", convert=convert.solarize),
    "Spatter": Old(fixed="mean std gauss_sigma cutout_threshold intensity", convert=convert.spatter),
    "Superpixels": Old(defaults={"p_replace": (0.1, 0.1)}, fixed="p_replace n_segments"),
    "ToGray": Old(""),
    "ToRGB": Old(""),
    "XYMasking": Old(
        "num_masks_x num_masks_y mask_x_length mask_y_length fill_value mask_fill_value", defaults={"fill_mask": 0}
    ),
    "ZoomBlur": Old(fixed="step_factor"),
}
