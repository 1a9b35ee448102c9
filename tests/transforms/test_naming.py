"""The drawn values by name: their names and forms, their effect, and replay under another NumPy."""

import json
import random
import warnings
from copy import deepcopy
from functools import cache
from unittest import mock

import albumentations as A
import numpy as np
import pytest

import warpfold as wf
from warpfold.steps import memory
from warpfold.transforms.bits import Bits

from tests.catalogue import Row, rows
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.fuzzing import VALUES, capped
from tests.support.pictures import distance, photo, smooth, speckle

VOLUMES = [*VOLUME_ROWS, *INTENSITY_ROWS, *map(Row, ["Affine3D", "ElasticTransform3D", "SpatialTransform"])]
VOLUMES += [
    Row("RandomPatch3D", {"size": (4, 5, 6), "foreground": 1}),
    Row("RandomSynthSegGPU"),
    Row("RandomAffineGPU"),
]
ROWS = {row.name: row for row in reversed([*rows(), *MASK_ROWS, *VOLUMES])}
RANDOM = {
    "Affine": {"scale": (0.8, 1.2), "rotate": (-30, 30), "shear": (-9, 9), "translate_px": (-9, 9)},
    "RandomAffineGPU": {"degrees": 20},
    "Affine3D": {"scale": (0.8, 1.2), "rotate": (-30, 30), "translate": (-2, 2)},
    "CropAndPad": {"px": (-9, 9)},
    "Downscale": {"scale_range": (0.2, 0.8), "interpolation_pair": {"downscale": 3, "upscale": 1}},
    "ElasticTransform": {"alpha": 200, "sigma": 10},
    "GaussNoise3D": {"std": (5, 30)},
    "ImageCompression": {"quality_range": (5, 60)},
    "MaskDropout": {"max_objects": (1, 90)},
    "PadIfNeeded": {"min_height": 150, "min_width": 200, "position": "random"},
    "Posterize": {"num_bits": (1, 6)},
    "RandomCrop": {"height": 140, "width": 100, "pad_if_needed": True, "pad_position": "random"},
    "RandomResizedCrop": {"size": (60, 80)},
    "RandomSizedCrop": {"min_max_height": (50, 100), "size": (60, 80)},
    "ShiftIntensity": {"offset": 30},
    "Solarize": {"threshold_range": (0.2, 0.8)},
    "SpatialTransform": {"p_elastic_deform": 1, "p_rotation": 1, "p_scaling": 1, "elastic_deform_magnitude": (1, 2)},
    "Superpixels": {"p_replace": (0.3, 0.9)},
    "XYMasking": {"num_masks_x": (1, 3), "mask_x_length": (5, 20)},
}
"""Arguments that leave much to chance, where the defaults don't."""


VOLUME = {"volume": speckle(9, 12, 17, 3), "mask3d": speckle(9, 12, 17) // 100}


def targets(name):
    if ROWS[name] in VOLUMES:
        return {**VOLUME, **deepcopy(ROWS[name].data)}
    return {"image": photo(), "mask": photo()[..., 0] // 64, **deepcopy(ROWS[name].data)}


def picture(result):
    return np.asarray(result["image" if "image" in result else "volume"])


@cache
def arguments(name):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            getattr(wf, name)(**RANDOM.get(name, {}), p=1)(**targets(name))
        return RANDOM.get(name, {})
    except (TypeError, ValueError, UserWarning):
        return ROWS[name].arguments


def make(name, library=wf):
    return getattr(library, name)(**arguments(name), p=1)


def recorded(name, key=0):
    """The record after a trip through JSON, and the picture."""
    result = wf.ReplayCompose([make(name)], seed=0)(**targets(name), key=key)
    record = result["replay"]
    return {**record, "draws": json.loads(json.dumps(record["draws"]))}, picture(result)


def replayed(name, record):
    return picture(wf.ReplayCompose.replay(record, **targets(name)))


THEIR_VALUES = {
    "alpha beta": "RandomBrightnessContrast",
    "alpha ksize sigma": "UnsharpMask",
    "alpha sharpening_matrix": "Sharpen",
    "alias_blur radius": "Defocus",
    "angle intensity": "Illumination",
    "brightness contrast hue order saturation": "ColorJitter",
    "channels_shuffled": "ChannelShuffle",
    "channels_to_drop": "ChannelDropout",
    "circles flare_center": "RandomSunFlare",
    "clip_limit": "CLAHE",
    "crop_coords": "RandomResizedCrop RandomSizedCrop RandomCropFromBorders",
    "crop_coords pad_params": "RandomCrop CenterCrop",
    "drop_length rain_drops slant": "RandomRain",
    "emboss_matrix": "Emboss",
    "factor": "RandomRotate90",
    "gamma": "RandomGamma",
    "gravels_infos": "RandomGravel",
    "group_element": "D4 SquareSymmetry",
    "high_y low_y": "RandomToneCurve",
    "holes": "CoarseDropout Erasing GridDropout XYMasking TimeMasking FrequencyMasking",
    "hue_shift sat_shift val_shift": "HueSaturationValue",
    "intensities vertices_list": "RandomShadow",
    "intensity particle_positions radiuses": "RandomFog",
    "kernel": "Blur MedianBlur GaussianBlur MotionBlur AdvancedBlur RingingOvershoot",
    "matrix": "Rotate",
    "matrix output_shape rotate": "SafeRotate",
    "matrix output_shape rotate scale": "Affine ShiftScaleRotate",
    "multiplier": "MultiplicativeNoise",
    "num_bits": "Posterize",
    "pad_bottom pad_left pad_right pad_top": "Pad PadIfNeeded",
    "primary_distortion_blue primary_distortion_red secondary_distortion_blue secondary_distortion_red": (
        "ChromaticAberration"
    ),
    "quality": "ImageCompression",
    "scale": "RandomScale Downscale",
    "scale_factors shift_values stain_matrix": "HEStain",
    "snow_point": "RandomSnow",
    "temperature": "PlanckianJitter",
    "threshold": "Solarize",
}
SUPPLIED = {"shape", "interpolation", "fill", "fill_mask", "draw_state"}
"""The entries of a lone call's `params` that are not drawn."""
SHARED = {name: set(keys.split()) for keys, names in THEIR_VALUES.items() for name in names.split()}


@pytest.mark.parametrize("name", SHARED)
def test_albumentations_values_give_its_picture(name):
    ours, theirs = make(name), make(name, A)
    # OpenCV shrinks by the unrounded scale, which shifts fine detail.
    data = {"image": smooth(121, 163) if name == "Downscale" else photo()}
    ours(**data)
    for seed in range(12 if name == "D4" else 2):
        theirs.set_random_seed(seed)
        expected = theirs(**data)["image"]
        assert ours.get_applied_params().keys() & theirs.params.keys() - SUPPLIED == SHARED[name]
        values = {key: theirs.params[key] for key in SHARED[name]}
        found = ours.apply(data["image"], **values)
        assert distance(found, expected) < 1.5


@pytest.mark.parametrize("name", ["Affine", "ShiftScaleRotate", "SafeRotate"])
def test_angles_and_scales_mean_what_they_do_in_albumentations(name):
    still = {"Affine": {"rotate": (20, 40), "scale": (0.7, 1.3)}, "ShiftScaleRotate": {"shift_limit": 0}}.get(name, {})
    ours, theirs = (getattr(library, name)(**still, p=1) for library in (wf, A))
    theirs.set_random_seed(0)
    expected = theirs(image=smooth(121, 163))["image"]
    values = {key: theirs.params[key] for key in SHARED[name] - {"matrix"}}
    assert distance(ours.apply(smooth(121, 163), **values), expected) < 1


def test_every_way_to_the_values_gives_the_same_names():
    for name in ("Rotate", "ColorJitter", "RandomRain", "HorizontalFlip"):
        transform = make(name)
        transform(image=photo())
        ((shown, params),) = wf.Compose([transform], save_applied_params=True)(image=photo())["applied_transforms"]
        assert shown == name
        assert params.keys() == transform.get_applied_params().keys() - SUPPLIED
        assert params.keys() == recorded(name)[0]["draws"][0]["params"].keys()
    assert wf.Rotate((9, 9)).get_params()["angle"] == 9 and wf.RandomGamma((50, 50)).get_params()["gamma"] == 0.5


def other_numpy():
    """Make each of NumPy's Generators give other numbers from the same bit generator, as a new release may."""

    class Changed(np.random.Generator):
        def __getattribute__(self, name):
            if name[0] != "_" and name != "bit_generator":
                self.bit_generator.random_raw(3)
            return super().__getattribute__(name)

    return mock.patch.multiple(np.random, Generator=Changed, default_rng=lambda seed: Changed(np.random.PCG64(seed)))


USE_NUMPY = ["ElasticTransform3D", "GridDropout", "MaskDropout", "PiecewiseAffine", "RandomFog", "RandomRain"]
USE_NUMPY += ["SpatialTransform", "Superpixels", "ThinPlateSpline", "AugMix", "IAAPiecewiseAffine", "IAASuperpixels"]
USE_NUMPY += ["RandomPatch3D", "RandomSynthSegGPU"]


def catalogue(*quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in ROWS]


@pytest.mark.parametrize("name", catalogue(*USE_NUMPY[1:6], "PlasmaShadow"))
def test_a_record_replays_under_another_numpy(name):
    record, expected = recorded(name)
    with other_numpy():
        np.testing.assert_array_equal(replayed(name, record), expected)
        if name in USE_NUMPY:
            assert not np.array_equal(recorded(name)[1], expected)


@pytest.mark.slow
def test_only_the_listed_transforms_use_numpys_generator():
    """Those that do are tested above. The rest must draw without it."""
    used = set()
    for name in ROWS:
        transform = make(name)
        with mock.patch.object(np.random, "Generator", side_effect=np.random.Generator) as spy:
            transform.get_params_dependent_on_data({}, targets(name))
        used |= {name} if spy.called else set()
    assert used == set(USE_NUMPY)


@pytest.mark.parametrize("name", catalogue("Rotate", "ColorJitter", "CoarseDropout", "RandomCrop", "Gamma3D"))
def test_the_values_alone_make_the_picture(name):
    record, expected = recorded(name)
    record["draws"][0]["state"] = recorded(name, 1)[0]["draws"][0]["state"]
    assert distance(replayed(name, record), expected) < 0.01


@pytest.mark.parametrize("name", catalogue("Affine", "GaussianBlur", "RandomRain", "PadIfNeeded"))
def test_each_value_takes_effect(name):
    record, first = recorded(name)
    others = [recorded(name, key)[0]["draws"][0]["params"] for key in range(1, 5)]
    for key, value in record["draws"][0]["params"].items():
        tried = []
        for other in [params[key] for params in others if params.get(key, value) != value]:
            edited = {**record, "draws": [{**record["draws"][0], "params": {key: other}}]}
            try:
                tried.append(np.array_equal(replayed(name, edited), first))
            except ValueError as error:
                assert key in str(error)
        assert not tried or not all(tried) or key == "lines", key  # lines of text may come in any order


def damaged(chooser, value):
    if isinstance(value, list | dict) and value and chooser.random() < 0.8:
        key = chooser.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = damaged(chooser, value[key])
        return value
    return deepcopy(chooser.choice([*VALUES, *[0, -1, 10**5, 1e9, -1e9, 1e-9] * 3]))


@pytest.mark.parametrize("name", catalogue("RandomCrop", "MedianBlur"))
def test_damaged_values_take_effect_or_are_refused(name):
    record, _ = recorded(name)
    (draw,) = record["draws"]
    chooser = random.Random(name)
    for key in list(draw["params"]) * 4:
        params = {key: damaged(chooser, deepcopy(draw["params"][key]))}
        try:
            with capped(), mock.patch.object(memory, "MOST_BYTES", 1 << 26), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                replayed(name, {**record, "draws": [{**draw, "params": params}]})
        except ValueError:
            continue
        except Exception as error:
            pytest.fail(f"{params!r:.200}: {error!r}")


def test_bits_are_the_numbers_of_numpys_generator():
    bits, generator = Bits(np.random.SFC64(5)), np.random.Generator(np.random.SFC64(5))
    for count in (9, 36, 1, 0, 7):
        np.testing.assert_array_equal(bits.singles(count), generator.random(count, np.float32))
        np.testing.assert_array_equal(bits.below(3 << 29, count), generator.integers(0, 3 << 29, count))
        np.testing.assert_array_equal(bits.doubles(count), generator.random(count))
