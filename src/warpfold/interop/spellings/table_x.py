"""The table of AlbumentationsX's spellings. Signatures and defaults are those of 2.5.1."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..albumentations_x import colour, holes, neighbourhoods, noise, turns, warps
from ..albumentations_x import conversions as convert
from .table_v1 import Version


class Refused(NamedTuple):
    """An argument that asks for something that warpfold doesn't do."""

    harmless: Callable[[Any], bool]
    """Whether a value asks for nothing, and so is accepted."""
    reason: str


class InX(NamedTuple):
    """How AlbumentationsX spells one class. A class without a row has the arguments and the meaning of 2.0.8."""

    renamed: Mapping[str, str] = {}
    """From its name to ours, for the arguments that differ in nothing else."""
    order: str | None = None
    """The positional arguments, if they are not ours under its names, followed by the `refused` ones."""
    also: str = ""
    """Further arguments, which are given by keyword."""
    defaults: Mapping[str, Any] = {}
    """Those that differ from ours, under our names."""
    refused: Mapping[str, Refused] = {}
    convert: Callable[[dict[str, Any]], type | None] | None = None
    """Rewrites the arguments in place. It returns a subclass if their meaning needs one."""
    since: Version = ()
    """The first release with this meaning. The files of earlier ones get no `defaults` or `convert`."""


def _limits(names: str) -> dict[str, str]:
    """Rename each NAME_range to NAME_limit."""
    return {f"{name}_range": f"{name}_limit" for name in names.split()}


def _plain(names: str) -> dict[str, str]:
    """Rename each NAME_range to NAME."""
    return {f"{name}_range": name for name in names.split()}


def _is_empty(value: Any) -> bool:
    return not value


_COARSE_MAP = {
    "map_resolution_range": Refused(
        lambda shares: shares in ((1, 1), [1, 1]), "warpfold chooses the map's resolution itself, so leave it out"
    )
}
_BORDER = "border_mode fill fill_mask"
_KERNELS = "interpolation mask_interpolation"
_PIPELINE = {
    "telemetry": Refused(lambda value: value in (True, False), "it is True or False, and warpfold never sends any"),
    "instance_binding": Refused(_is_empty, "name the masks and keypoints among the label_fields of BboxParams"),
    # Some releases saved this. It only qualifies instance_binding.
    "strict_instance_invariant": Refused(lambda value: value in (True, False), "it is True or False"),
    "frame_binding": Refused(_is_empty, "the frames of `images` share the call's boxes and keypoints"),
    "semantic_mask_label_mappings": Refused(_is_empty, "sided_ids swaps ids wherever the picture is mirrored"),
}
_TARGETS = "transforms bbox_params keypoint_params additional_targets p is_check_shapes"
_BINDINGS = "instance_binding frame_binding semantic_mask_label_mappings"

IN_X = {
    "AdditiveNoise": InX(
        order="noise_type spatial_mode noise_params p",
        also="patch_count_range patch_height_range patch_width_range per_channel",
        convert=convert.additive_noise,
    ),
    "AdvancedBlur": InX(_limits("blur sigma_x sigma_y rotate beta noise")),
    "Affine": InX(defaults={"keep_ratio": True}, convert=convert.mask_fill),
    "Affine3D": InX(
        _plain("rotate scale translate_percent"),
        f"rotate_range scale_range translate_percent_range {_KERNELS} {_BORDER} p",
        convert=convert.affine_3d,
    ),
    "BboxParams": InX(
        {"coord_format": "format", "clip_bboxes_on_input": "clip"},
        "coord_format label_fields bbox_type min_area min_visibility min_width min_height check_each_transform "
        "filter_invalid_bboxes max_accept_ratio clip_bboxes_on_input clip_after_transform",
        refused={
            "bbox_type": Refused(lambda kind: kind == "hbb", "pass oriented boxes as obboxes, and set obb_format"),
            "clip_after_transform": Refused(lambda clips: clips == 1, "boxes are always cut to the output"),
        },
    ),
    "BiasField": InX(order="", also="std_range scale_range per_channel p", convert=lambda _: noise.BiasFieldX),
    "Blur": InX(_limits("blur")),
    "CLAHE": InX(_limits("clip")),
    "ChannelShuffle": InX(order="channel_order p", convert=convert.if_given(colour.ChannelShuffleX, "channel_order")),
    "ChromaticAberration": InX(_limits("primary_distortion secondary_distortion")),
    "ColorJitter": InX(_plain("brightness contrast saturation hue")),
    "Compose": InX(
        order=f"{_TARGETS} strict mask_interpolation seed save_applied_params telemetry {_BINDINGS}", refused=_PIPELINE
    ),
    "CropAndPad": InX(
        also="px_choices percent_choices", convert=convert.if_given(warps.CropAndPadX, "px_choices", "percent_choices")
    ),
    "D4": InX(order="p group_element", convert=convert.if_given(turns.D4X, "group_element")),
    "Defocus": InX(_plain("radius alias_blur")),
    "ElasticTransform": InX(
        order=f"displacement_range control_grid_shape {_KERNELS} {_BORDER} p",
        refused=_COARSE_MAP,  # the releases that still had alpha and sigma saved it
        convert=convert.if_given(warps.ElasticTransformX, "displacement_range", "control_grid_shape"),
    ),
    "ElasticTransform3D": InX(
        order=f"displacement_range control_grid_shape {_KERNELS} {_BORDER} p",
        convert=lambda _: warps.ElasticTransform3DX,
    ),
    "Emboss": InX(_plain("alpha strength")),
    "FDA": InX(_limits("beta"), "beta_range metadata_key p"),
    "Flip3D": InX(order="axes flip_axes p", convert=convert.if_given(turns.Flip3DX, "flip_axes")),
    "FrequencyMasking": InX(convert=lambda _: holes.FrequencyMaskingX, since=(2, 2)),
    "GaussNoise": InX(order="std_range mean_range per_channel p", defaults={"per_channel": False}),
    "GaussianBlur": InX(
        _limits("blur sigma"), also="volume_mode sigma_z_range blur_z_range", convert=convert.gaussian_blur
    ),
    "GridDistortion": InX(_limits("distort"), refused=_COARSE_MAP),
    "HEStain": InX(also="residual_mode stain_matrix", convert=convert.stain),
    "HistogramMatching": InX(order="blend_ratio metadata_key p"),
    "HueSaturationValue": InX(_limits("hue_shift sat_shift val_shift")),
    "ISONoise": InX(_plain("color_shift intensity")),
    "Illumination": InX(also="num_spots_range gaussian_spots", convert=lambda _: colour.IlluminationX, since=(2, 2, 4)),
    "KeypointParams": InX(
        {"coord_format": "format"},
        "coord_format label_fields remove_invisible angle_in_degrees check_each_transform label_mapping",
        refused={"label_mapping": Refused(_is_empty, "`pairs` swaps left and right wherever the picture is mirrored")},
    ),
    "MaskDropout": InX(_plain("max_objects")),
    "MedianBlur": InX(_limits("blur")),
    "MotionBlur": InX(_limits("blur")),
    "Normalize": InX(also="clip_range", convert=convert.if_given(colour.NormalizeX, "clip_range")),
    "OpticalDistortion": InX(_limits("distort"), refused=_COARSE_MAP),
    "PiecewiseAffine": InX(_plain("scale nb_rows nb_cols"), refused=_COARSE_MAP),
    "PixelDistributionAdaptation": InX(order="blend_ratio transform_type metadata_key p"),
    "PlanckianJitter": InX(_limits("temperature")),
    "RGBShift": InX(_limits("r_shift g_shift b_shift")),
    "RandomBrightnessContrast": InX(
        {**_limits("brightness contrast"), "ensure_safe_output": "ensure_safe_range"},
        defaults={"brightness_by_max": False},
        convert=convert.brightness_contrast,
        since=(2, 3, 8),
    ),
    "RandomGamma": InX(_limits("gamma")),
    "RandomResizedCrop": InX(also="sampling_method", convert=convert.resized_crop),
    "RandomRotate90": InX(
        order="p group_element group_elements",
        convert=convert.if_given(turns.RandomRotate90X, "group_element", "group_elements"),
    ),
    "RandomRotate90_3D": InX(order="axis_pairs axis_pair group_element p", convert=lambda _: turns.RandomRotate90_3DX),
    "RandomScale": InX(_limits("scale"), convert=convert.scale),
    "RandomShadow": InX(_limits("num_shadows")),
    "ReplayCompose": InX(
        order=f"{_TARGETS} save_key seed {_BINDINGS} strict mask_interpolation save_applied_params telemetry",
        refused=_PIPELINE,
    ),
    "RingingOvershoot": InX({**_limits("blur"), **_plain("cutoff")}),
    "Rotate": InX({"angle_range": "limit"}),
    "SafeRotate": InX({"angle_range": "limit"}, convert=convert.mask_fill),
    "SaltAndPepper": InX(_plain("amount salt_vs_pepper")),
    "Sharpen": InX(_plain("alpha lightness")),
    "ShiftScaleRotate": InX(
        {**_limits("shift scale rotate"), "shift_range_x": "shift_limit_x", "shift_range_y": "shift_limit_y"}
    ),
    "Spatter": InX(_plain("mean std gauss_sigma cutout_threshold intensity")),
    "SquareSymmetry": InX(order="p group_element", convert=convert.if_given(turns.SquareSymmetryX, "group_element")),
    "Superpixels": InX(_plain("p_replace n_segments")),
    "ThinPlateSpline": InX(refused=_COARSE_MAP, convert=lambda _: warps.ThinPlateSplineX, since=(2, 3, 8)),
    "TimeMasking": InX(convert=lambda _: holes.TimeMaskingX, since=(2, 2)),
    "UnsharpMask": InX(
        {**_limits("blur sigma"), **_plain("alpha")}, convert=lambda _: neighbourhoods.UnsharpMaskX, since=(2, 2, 4)
    ),
    "XYMasking": InX(_plain("num_masks_x num_masks_y mask_x_length mask_y_length"), convert=convert.strips),
    "ZoomBlur": InX(_plain("max_factor step_factor")),
}
