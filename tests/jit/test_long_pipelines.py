"""Long pipelines with default settings: warm equals fresh, and what they need adds up and never multiplies."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.jit import library
from warpfold.runtime import draws, pipeline

from tests.catalogue import rows
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.long_pipelines import long_pipeline, long_sample
from tests.support.pictures import speckle
from tests.support.untraced import in_python


@pytest.mark.parametrize("seed", range(6))
def test_warm_equals_fresh_bit_for_bit(seed):
    augment = long_pipeline(seed)
    for key in range(80):
        np.testing.assert_equal(augment(**long_sample(key)), in_python(augment, **long_sample(key)))


def test_traces_grow_with_the_members_and_not_with_their_combinations(monkeypatch):
    monkeypatch.setenv("WARPFOLD_CACHE", "off")
    monkeypatch.setattr(library._Current, "library", None)
    kinds = wf.HorizontalFlip, wf.VerticalFlip, wf.Transpose, wf.RandomGamma, wf.ToGray, wf.Solarize, wf.RGBShift
    augment, image = wf.Compose([kind() for kind in kinds * 3], seed=0), speckle(9, 9, 3)  # two million combinations
    for _ in range(1500):
        augment(image=image)
    recorded = library.current().recorded
    for _ in range(3000):
        augment(image=image)
    assert recorded < 250 and library.current().recorded - recorded < 10


COLOURED_HOLES = wf.CoarseDropout(fill="random_uniform", p=1)


@pytest.mark.parametrize(
    "members", [[COLOURED_HOLES], [wf.ToFloat(), COLOURED_HOLES], [wf.CropAndPad(3, fill=(0.0, 255.0))]]
)
def test_random_fills_do_not_make_a_trace_each(members):
    augment = wf.Compose([wf.Rotate(), *members], wf.BboxParams("pascal_voc"), wf.KeypointParams("xy"))
    for key in range(100):
        augment(**long_sample(key))
    recorded = library.current().recorded
    for key in range(100, 160):
        np.testing.assert_equal(augment(**long_sample(key)), in_python(augment, **long_sample(key)))
    assert library.current().recorded - recorded < 20


MUST_TRACE = [
    "AdditiveNoise",
    "Affine",
    "AutoContrast",
    "Blur",
    "CLAHE",
    "CenterCrop",
    "ChannelDropout",
    "ChannelShuffle",
    "CoarseDropout",
    "ColorJitter",
    "CropAndPad",
    "Cutout",
    "D4",
    "Downscale",
    "Emboss",
    "Equalize",
    "Erasing",
    "GaussNoise",
    "GaussianBlur",
    "GridDistortion",
    "HEStain",
    "HSVGains",
    "HorizontalFlip",
    "HueSaturationValue",
    "ISONoise",
    "InvertImg",
    "LongestMaxSize",
    "MedianBlur",
    "MotionBlur",
    "MultiplicativeNoise",
    "OpticalDistortion",
    "Pad",
    "PadIfNeeded",
    "Perspective",
    "PixelDropout",
    "PlanckianJitter",
    "Posterize",
    "RGBShift",
    "RandomBrightnessContrast",
    "RandomCrop",
    "RandomCropFromBorders",
    "RandomErasing",
    "RandomGamma",
    "RandomPhotometricDistort",
    "RandomResizedCrop",
    "RandomRotate90",
    "RandomScale",
    "RandomSizedCrop",
    "RandomToneCurve",
    "RandomZoomOut",
    "Resize",
    "Rotate",
    "SafeRotate",
    "SaltAndPepper",
    "ScaleJitter",
    "Sharpen",
    "ShiftScaleRotate",
    "ShotNoise",
    "SmallestMaxSize",
    "Solarize",
    "ToGray",
    "ToSepia",
    "Transpose",
    "VerticalFlip",
    "XYMasking",
    "BiasField",
    "CenterCrop3D",
    "CoarseDropout3D",
    "Contrast3D",
    "CubicSymmetry",
    "Flip3D",
    "Gamma3D",
    "GaussNoise3D",
    "GaussianBlur3D",
    "Pad3D",
    "PadIfNeeded3D",
    "RandomCrop3D",
    "RandomRotate90_3D",
    "ScaleIntensity",
    "ShiftIntensity",
    "SimulateLowResolution",
    "ZNormalization",
    "AtmosphericFog",
    "ChannelSwap",
    "Enhance",
    "ExposureMatching",
    "GridMask",
    "Halftone",
    "KSpaceSpikeNoise",
    "LensFlare",
    "LetterBox",
    "PhotoMetricDistort",
    "PixelSpread",
    "RicianNoise",
    "Vignetting",
    "WaterRefraction",
]
ROWS = {row.name: row for row in reversed([*rows(), *VOLUME_ROWS, *INTENSITY_ROWS])}


@pytest.mark.parametrize("name", MUST_TRACE)
def test_it_draws_by_traces(name, monkeypatch):
    try:
        transform = getattr(wf, name)(p=1)
    except (TypeError, ValueError):
        transform = ROWS[name].make()
    is_volumetric = ROWS[name] in VOLUME_ROWS + INTENSITY_ROWS
    data = {"volume": speckle(20, 22, 24, 1, dtype=np.float32)} if is_volumetric else {"image": speckle(121, 163, 3)}
    augment, offered = wf.Compose([transform], seed=0), []
    monkeypatch.setattr(pipeline, "_WARM", 0)
    monkeypatch.setattr(draws, "offer", lambda *given, offer=draws.offer: offered.append(0) or offer(*given))
    for key in range(6):
        augment(**data, key=key)
    offered.clear()
    for key in range(6):
        augment(**data, key=key)
    assert not offered and "Python" not in augment.explain(**data)


class Custom(wf.ImageOnlyTransform):
    def apply(self, img, **params):
        return img


def test_explain_names_the_members_that_draw_in_python():
    members = [wf.Rotate(), wf.OneOf([wf.Blur(), wf.ImageCompression()], p=0.01), Custom(), wf.BBoxSafeRandomCrop()]
    lines = wf.Compose([*members, wf.ElasticTransform(p=0)]).explain(image=speckle(30, 30, 3)).splitlines()
    assert [line for line in lines if "Python" in line] == [
        "ImageCompression draws in Python: it needs the whole image",
        "Custom draws in Python: it is not one of warpfold's own transforms",
        "BBoxSafeRandomCrop draws in Python: it looks at the sample",
    ]


def test_a_member_that_draws_in_python_leaves_the_others_to_their_traces(monkeypatch):
    augment, image, offered = wf.Compose([wf.Rotate(), Custom(p=1), wf.Blur()], seed=0), speckle(30, 30, 3), []
    augment.prepare(image=image)
    monkeypatch.setattr(draws, "offer", lambda *given, offer=draws.offer: offered.append(given[0]) or offer(*given))
    for _ in range(20):
        augment(image=image)
    assert offered == [augment[1]] * 20


def test_prepare_compiles_for_rare_members_and_uses_up_no_draw(monkeypatch):
    monkeypatch.setenv("WARPFOLD_CACHE", "off")
    monkeypatch.setattr(library._Current, "library", None)
    members = [wf.Resize(20, 20), wf.OneOf([wf.MedianBlur(3, p=0.001), wf.ToGray(p=1)]), wf.Solarize(p=0.0005)]
    prepared, plain = (wf.Compose(members, seed=0) for _ in range(2))
    image = speckle(30, 30, 3)
    assert prepared.prepare(image=image) is prepared and prepared == plain
    compiled = library.current().compiled
    np.testing.assert_equal([prepared(image=image) for _ in range(9)], [plain(image=image) for _ in range(9)])
    for key in range(12_000):
        prepared(image=image, key=key)
    assert library.current().compiled == compiled


def test_a_dict_among_the_arguments_may_change_in_place():
    augment, image = wf.Compose([wf.Downscale(p=1)], seed=0), speckle(40, 40, 3)
    before = [augment(image=image, key=0)["image"] for _ in range(30)][-1]
    augment[0].interpolation_pair["upscale"] = "cubic"
    np.testing.assert_array_equal(
        after := augment(image=image, key=0)["image"], in_python(augment, image=image, key=0)["image"]
    )
    assert (after != before).any()
