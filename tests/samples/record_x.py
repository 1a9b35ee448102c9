"""Runs AlbumentationsX as a black box, and writes what it does to a folder: `python -m tests.samples.record_x FOLDER`.

The pipeline that it saves there is the sample albumentationsx-2.5.1.json. Its licence is the AGPL, so this prints no
traceback, which would show lines of its source.
"""

import inspect
import json
import sys
from pathlib import Path

import numpy as np

from tests.support.pictures import photo

RELEASES = "albumentationsx==2.5.1", "albucore==0.2.21", "numkong==7.8.7"

_STAIN = "intensity_scale_range=(1.2, 1.2), intensity_shift_range=(0.1, 0.1)"
_H_AND_E = "[0.6, 0.7, 0.3], [0.1, 0.9, 0.2]"

# From a call that only AlbumentationsX accepts to what it becomes. These draw nothing at random.
FIXED = {
    "Affine(scale=(1.2, 1.2), rotate=(20, 20), fill_mask=None)": "Affine(1.2, rotate=20, keep_ratio=True)",
    "Affine3D(rotate_range=dict(x=(10, 10), y=(25, 25), z=(-40, -40)), scale_range=dict(x=(1.5, 1.5), y=(2, 2), "
    "z=(3, 3)), translate_percent_range=dict(x=(0.1, 0.1), y=(0, 0), z=(-0.2, -0.2)), border_mode=1)": (
        "Affine3DX(dict(x=1.5, y=2, z=3), dict(x=10, y=25, z=-40), translate_percent=dict(x=0.1, z=-0.2), "
        "border_mode=1)"
    ),
    "AdvancedBlur(blur_range=(7, 7), sigma_x_range=(2, 2), sigma_y_range=(0.5, 0.5), rotate_range=(30, 30), "
    "beta_range=(0.999, 1.001), noise_range=(1, 1))": (
        "AdvancedBlur((7, 7), (2, 2), (0.5, 0.5), (30, 30), (0.999, 1.001), (1, 1))"
    ),
    "Blur(blur_range=(5, 5))": "Blur((5, 5))",
    "CLAHE(clip_range=(3, 3), tile_grid_size=(2, 2))": "CLAHE((3, 3), (2, 2))",
    "ChannelShuffle(channel_order=(1, 2, 0))": "ChannelShuffleX(channel_order=(1, 2, 0))",
    "ChannelShuffle((2, 1, 0))": "ChannelShuffleX(channel_order=(2, 1, 0))",
    "ChromaticAberration(primary_distortion_range=(0.2, 0.2), secondary_distortion_range=(0.1, 0.1))": (
        "ChromaticAberration((0.2, 0.2), (0.1, 0.1))"
    ),
    "ColorJitter(brightness_range=(0.7, 0.7), contrast_range=(0.6, 0.6), saturation_range=(0.4, 0.4), "
    "hue_range=(0, 0))": "ColorJitter((0.7, 0.7), (0.6, 0.6), (0.4, 0.4), 0)",
    "ColorJitter((1, 1), (1, 1), (1, 1), hue_range=(0.2, 0.2))": "ColorJitter(0, 0, 0, (0.2, 0.2))",
    "CropAndPad(px_choices=(-5,), keep_size=False)": "CropAndPadX(px_choices=[-5], keep_size=False)",
    "CropAndPad(percent_choices=(0.1,))": "CropAndPadX(percent_choices=[0.1])",
    **{
        f"D4(group_element={element!r})": f"D4X(1, {element!r})"
        for element in ("e", "r90", "r180", "r270", "v", "hvt", "h", "t")
    },
    "Defocus(radius_range=(4, 4), alias_blur_range=(0.3, 0.3))": "Defocus((4, 4), (0.3, 0.3))",
    "Emboss(alpha_range=(0.5, 0.5), strength_range=(0.6, 0.6))": "Emboss((0.5, 0.5), (0.6, 0.6))",
    "Flip3D(flip_axes=(0, 2))": "Flip3DX(flip_axes=(0, 2))",
    "GaussianBlur(sigma_range=(2, 2))": "GaussianBlur(0, (2, 2))",
    "GaussianBlur(blur_range=(5, 5), sigma_range=(2, 2))": "GaussianBlur((5, 5), (2, 2))",
    "GaussianBlur(blur_range=(5, 5), sigma_range=(0, 0))": "GaussianBlurX((5, 5), 0)",
    "GaussianBlur(sigma_range=(1, 1), volume_mode='3d')": "GaussianBlurX(0, (1, 1), volume_mode='3d')",
    "GaussianBlur(sigma_range=(1, 1), volume_mode='3d', sigma_z_range=(3, 3), blur_z_range=(3, 3))": (
        "GaussianBlurX(0, (1, 1), 0.5, '3d', (3, 3), (3, 3))"
    ),
    "GridDistortion(distort_range=(0.2, 0.2), map_resolution_range=(1, 1))": "GridDistortion(5, (0.2, 0.2))",
    f"HEStain('preset', {_STAIN}, residual_mode='project')": f"HEStain('preset', {_STAIN})",
    **{
        f"HEStain({arguments}, {_STAIN})": f"HEStainX({arguments}, {_STAIN})"
        for arguments in (
            "'preset', residual_mode='preserve'",
            "'preset', residual_mode='augment', augment_background=True",
            f"'custom', stain_matrix=np.array([{_H_AND_E}])",
            f"'custom', stain_matrix=np.array([{_H_AND_E}, [0.3, 0.5, 0.8]]), residual_mode='preserve'",
        )
    },
    "HueSaturationValue(hue_shift_range=(15, 15), sat_shift_range=(-20, -20), val_shift_range=(10, 10))": (
        "HueSaturationValue((15, 15), (-20, -20), (10, 10))"
    ),
    **{
        f"Illumination({arguments}, num_spots_range=(1, 1))": f"IlluminationX({arguments})"
        for arguments in (
            "'linear', (0.2, 0.2), 'brighten', (120, 120)",
            "'linear', (0.2, 0.2), 'darken', (135, 135)",
        )
    },
    **{
        f"Illumination('gaussian', {arguments})": f"IlluminationX('gaussian', {arguments})"
        for arguments in (
            "(0.2, 0.2), 'darken', center_range=(0.3, 0.3), sigma_range=(0.4, 0.4), num_spots_range=(3, 3)",
            "num_spots_range=(2, 2), gaussian_spots=((0.2, 0.7, 0.3, -0.2), (0.9, 0.1, 0.2, 0.15))",
        )
    },
    "MedianBlur(blur_range=(5, 5))": "MedianBlur((5, 5))",
    "MotionBlur(blur_range=(7, 7), allow_shifted=False, angle_range=(30, 30), direction_range=(0.5, 0.5))": (
        "MotionBlur((7, 7), False, (30, 30), (0.5, 0.5))"
    ),
    "Normalize(clip_range=(-1, 0.5))": "NormalizeX(clip_range=(-1, 0.5))",
    "Normalize(clip_range=None)": "Normalize()",
    "OpticalDistortion(distort_range=(0.3, 0.3))": "OpticalDistortion((0.3, 0.3))",
    "PlanckianJitter(temperature_range=(6000, 6001))": "PlanckianJitter('blackbody', (6000, 6001))",
    "RGBShift(r_shift_range=(20, 20), g_shift_range=(-0.1, -0.1), b_shift_range=(5, 5))": (
        "RGBShift((20, 20), (-0.1, -0.1), (5, 5))"
    ),
    "RandomBrightnessContrast(brightness_range=(-0.2, -0.2), contrast_range=(0.6, 0.6))": (
        "RandomBrightnessContrastX((-0.2, -0.2), (0.6, 0.6))"
    ),
    "RandomBrightnessContrast((0.7, 0.7), (-0.4, -0.4), ensure_safe_output=True)": (
        "RandomBrightnessContrastX((0.7, 0.7), (-0.4, -0.4), False, True)"
    ),
    "RandomBrightnessContrast(brightness_range=(0.2, 0.2), contrast_range=(0.3, 0.3), brightness_by_max=True)": (
        "RandomBrightnessContrast((0.2, 0.2), (0.3, 0.3))"
    ),
    "RandomGamma(gamma_range=(150, 150))": "RandomGamma((150, 150))",
    "RandomRotate90(1, 'r90')": "RandomRotate90X(1, 'r90')",
    "RandomRotate90(group_elements=('r270',))": "RandomRotate90X(group_elements=['r270'])",
    "RandomRotate90_3D(axis_pair=(0, 2), group_element='r90')": (
        "RandomRotate90_3DX(axis_pair=(0, 2), group_element='r90')"
    ),
    "RandomScale(scale_range=(0.33, 0.33))": "RandomScale((0.33, 0.33))",
    "RandomScale(scale_range=dict(x=(0.33, 0.33), y=(-0.2, -0.2)))": (
        "RandomScaleX(dict(x=(0.33, 0.33), y=(-0.2, -0.2)))"
    ),
    "RingingOvershoot(blur_range=(7, 7), cutoff_range=(1, 1))": "RingingOvershoot((7, 7), (1, 1))",
    "Rotate(angle_range=(20, 20))": "Rotate((20, 20))",
    "SafeRotate(angle_range=(20, 20), fill_mask=None)": "SafeRotate((20, 20))",
    "Sharpen(alpha_range=(0.5, 0.5), lightness_range=(0.7, 0.7))": "Sharpen((0.5, 0.5), (0.7, 0.7))",
    "ShiftScaleRotate(shift_range=(0.1, 0.1), scale_range=(0.25, 0.25), rotate_range=(20, 20), "
    "shift_range_x=(0.1, 0.1), shift_range_y=(-0.2, -0.2))": (
        "ShiftScaleRotate((0.1, 0.1), (0.25, 0.25), (20, 20), shift_limit_x=(0.1, 0.1), shift_limit_y=(-0.2, -0.2))"
    ),
    "SquareSymmetry(group_element='hvt')": "SquareSymmetryX(1, 'hvt')",
    "UnsharpMask(blur_range=(5, 5), sigma_range=(1, 1), alpha_range=(1, 1))": "UnsharpMaskX((5, 5), (1, 1), (1, 1))",
    "ZoomBlur(max_factor_range=(1.2, 1.2), step_factor_range=(0.05, 0.05))": "ZoomBlur((1.2, 1.2), (0.05, 0.05))",
}

# These are compared by how much they change the picture on average.
RANDOM = {
    **{
        f"AdditiveNoise('uniform', 'patch', {arguments})": f"AdditiveNoiseX('uniform', 'patch', {arguments})"
        for arguments in ("dict(ranges=[(-0.2, 0.2)]), patch_count_range=(2, 4), patch_width_range=(0.2, 0.4)",)
    },
    "BiasField(std_range=(0.2, 0.3), scale_range=(0.1, 0.1))": (
        "BiasFieldX(std_range=(0.2, 0.3), scale_range=(0.1, 0.1))"
    ),
    "BiasField(per_channel=True)": "BiasFieldX(per_channel=True)",
    "ElasticTransform((0.03, 0.06), (5, 6))": (
        "ElasticTransformX(displacement_range=(0.03, 0.06), control_grid_shape=(5, 6))"
    ),
    "ElasticTransform3D(control_grid_shape=(4, 6), border_mode=1)": (
        "ElasticTransform3DX(control_grid_shape=(4, 6), border_mode=1)"
    ),
    "ISONoise(color_shift_range=(0.2, 0.3), intensity_range=(0.5, 0.6))": "ISONoise((0.2, 0.3), (0.5, 0.6))",
    "MaskDropout(max_objects_range=(2, 3))": "MaskDropout((2, 3))",
    "PiecewiseAffine(scale_range=(0.1, 0.2), nb_rows_range=(3, 3), nb_cols_range=(5, 6))": (
        "PiecewiseAffine((0.1, 0.2), 3, (5, 6))"
    ),
    "RandomResizedCrop((60, 80), (0.5, 1), (0.5, 3), sampling_method='uniform_scale')": (
        "RandomResizedCropX((60, 80), (0.5, 1), (0.5, 3))"
    ),
    "RandomResizedCrop((60, 80), sampling_method='standard')": "RandomResizedCrop((60, 80))",
    "RandomShadow(num_shadows_range=(3, 4))": "RandomShadow(num_shadows_limit=(3, 4))",
    "SaltAndPepper(amount_range=(0.1, 0.2), salt_vs_pepper_range=(0.8, 0.9))": "SaltAndPepper((0.1, 0.2), (0.8, 0.9))",
    "Spatter(mean_range=(0.6, 0.6), std_range=(0.4, 0.4), gauss_sigma_range=(1, 1), intensity_range=(0.5, 0.5), "
    "cutout_threshold_range=(0.7, 0.7), mode='mud', color=(20, 42, 63))": (
        "Spatter((0.6, 0.6), (0.4, 0.4), (1, 1), (0.7, 0.7), (0.5, 0.5), 'mud', (20, 42, 63))"
    ),
    "Superpixels(p_replace_range=(0.5, 0.6), n_segments_range=(30, 40))": "Superpixels((0.5, 0.6), (30, 40))",
    "ThinPlateSpline(map_resolution_range=(1.0, 1.0))": "ThinPlateSplineX()",
    "XYMasking(num_masks_x_range=(1, 3), mask_x_length_range=(4, 9))": "XYMasking((1, 3), 0, (4, 9))",
    "XYMasking((1, 1), num_masks_y_range=(2, 2), mask_x_length_range=(3, 5), mask_y_length_range=(0.1, 0.2))": (
        "XYMaskingX((1, 1), (2, 2), (3, 5), mask_y_share=(0.1, 0.2))"
    ),
}

# 2.0.8 accepts these calls too, so they have AlbumentationsX's meaning only in its files.
IN_FILES = {
    "FrequencyMasking(20)": "FrequencyMaskingX(20)",
    "GaussNoise()": "GaussNoise(per_channel=False)",
    "RandomBrightnessContrast()": "RandomBrightnessContrastX()",
    "RandomRotate90_3D()": "RandomRotate90_3DX()",
    "TimeMasking(30)": "TimeMaskingX(30)",
}
CALLS = {**FIXED, **RANDOM, **IN_FILES}


def made(library, call):
    return eval(call, {**vars(library), "np": np})


def targets_for(call):
    image = photo(60, 80)
    if "3D" in call or "3d" in call or "BiasField(per" in call:
        return {"volume": np.stack([np.roll(image[10:50, 20:68], 2 * shift, 0) for shift in range(24)])}
    if "MaskDropout" in call:
        mask = np.zeros((60, 80), np.uint8)
        mask[10:50] = np.arange(80) // 8 % 2
        return {"image": image, "mask": mask[..., None]}
    # In a colour image, its UnsharpMask applies the threshold to one channel only.
    return {"image": image[..., :1].copy() if "UnsharpMask" in call else image}


def picture(transform, call):
    targets = targets_for(call)
    return transform(**targets, force_apply=True)[next(iter(targets))]


def strength(transform, call, count=100):
    """The mean change in grey levels, and the standard error of that mean."""
    before = next(iter(targets_for(call).values())).astype(np.float32)
    transform.set_random_seed(0)
    changes = [abs(picture(transform, call).reshape(before.shape) - before).mean() for _ in range(count)]
    return float(np.mean(changes)), float(np.std(changes) / count**0.5)


def _signature(kind):
    parameters = inspect.signature(kind).parameters.values()
    return {
        "positional": [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD],
        "defaults": {each.name: each.default for each in parameters if each.default is not each.empty},
    }


def record(folder):
    import albumentations as X

    np.savez(folder / "pictures.npz", *[picture(made(X, call), call) for call in FIXED])
    pipeline = X.Compose(
        [made(X, call) for call in CALLS],
        X.BboxParams("coco", ["labels"], min_area=4, clip_bboxes_on_input=True),
        X.KeypointParams("yx"),
        seed=7,
        telemetry=False,
    )
    X.save(pipeline, folder / "albumentationsx-2.5.1.json")
    bases = X.BasicTransform, X.BaseCompose, X.BboxParams, X.KeypointParams
    kinds = {name: kind for name, kind in vars(X).items() if inspect.isclass(kind) and issubclass(kind, bases)}
    facts = {
        "strengths": {call: strength(made(X, call), call) for call in (*RANDOM, *IN_FILES)},
        "signatures": {name: _signature(kind) for name, kind in kinds.items()},
    }
    (folder / "facts.json").write_text(json.dumps(facts, default=str))


if __name__ == "__main__":
    sys.tracebacklimit = 0
    record(Path(sys.argv[1]))
