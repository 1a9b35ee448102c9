"""Albumentations 1.x's calls keep their meaning. What 1.3.1 does is recorded by tests/samples/record_1x.py."""

import copy
import dataclasses
import inspect
import json
import pickle

import albumentations
import numpy as np
import pytest
from scipy import stats

import warpfold as wf
from warpfold.interop.spellings.table_v1 import OLD
from warpfold.transforms.base import Transform

from tests.catalogue import rows
from tests.interop.serialization.test_saving import SAMPLES, reloaded, same
from tests.samples import record_1x
from tests.support.pictures import as_type, blob, centroid, distance, levels, photo

SIGNATURES = json.loads((SAMPLES / "recorded/signatures.json").read_text())
GREY = np.full((64, 64, 3), 128, np.uint8)


def draws(transform, count, **targets):
    pipeline = wf.Compose([wf.OneOf([transform], p=1)], seed=0)
    return [pipeline(**targets, key=key) for key in range(count)]


@pytest.mark.parametrize(("place", "call"), list(enumerate(record_1x.PICTURES)))
def test_draws_the_picture_of_1_3_1(place, call):
    with np.load(SAMPLES / "recorded/pictures.npz") as recorded:
        assert distance(record_1x.picture(wf, call), recorded[f"arr_{place}"]) <= 1


@pytest.mark.parametrize("call", record_1x.STRENGTHS)
def test_is_as_strong_as_in_1_3_1(call):
    theirs, error = json.loads((SAMPLES / "recorded/strengths.json").read_text())[call]
    transform = eval(call, dict(vars(wf)))
    assert same(reloaded(transform), transform) and same(pickle.loads(pickle.dumps(transform)), transform)
    pipeline = wf.Compose([wf.OneOf([transform], p=1)], seed=0)
    ours, _ = record_1x.strength(lambda image, key: pipeline(image=image, key=key)["image"])
    assert abs(ours - theirs) < 5 * error + 0.03 * theirs


@pytest.mark.parametrize("name", SIGNATURES)
def test_positions_keywords_and_left_out_defaults_agree(name):
    kind, arguments = getattr(wf, name), SIGNATURES[name]
    by_name = kind(**arguments)
    assert by_name.p == arguments["p"]
    required = {key: arguments[key] for key in arguments.keys() & record_1x.REQUIRED.keys()}
    left_out = kind(**required, always_apply=False)
    for field in dataclasses.fields(by_name):
        assert getattr(left_out, field.name) == getattr(by_name, field.name), field.name
    if len(arguments) > len(inspect.signature(kind).parameters) or "always_apply" not in arguments:
        assert kind(*arguments.values()) == by_name
    assert kind(**{**arguments, "always_apply": True, "p": 0.1}).p == 1


def test_the_table_names_real_classes_in_their_recorded_order():
    for name, old in OLD.items():
        assert issubclass(getattr(wf, name), Transform)
        if old.order is not None and name in SIGNATURES:
            assert list(SIGNATURES[name]) in (old.order.split(), [*old.order.split(), "always_apply", "p"])


def test_every_transform_takes_always_apply():
    for row in {row.name: row for row in rows() if hasattr(albumentations, row.name)}.values():
        assert getattr(wf, row.name)(**row.arguments, p=0.1, always_apply=True).p == 1, row.name


def test_a_call_that_is_valid_now_has_the_present_meaning():
    assert wf.Rotate(10).border_mode == "constant" and wf.Rotate(10, value=0).border_mode == "reflect_101"
    assert type(wf.ShiftScaleRotate(0.1, 0.1, 15, border_mode=0)) is wf.ShiftScaleRotate
    assert wf.GaussNoise((0.1, 0.2)).std_range == (0.1, 0.2)
    assert wf.HorizontalFlip(0.25).p == wf.HorizontalFlip(False, 0.25).p == 0.25


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("RandomResizedCrop(224, 200)", "RandomResizedCrop((224, 200))"),
        ("RandomResizedCrop((224, 200), always_apply=True)", "RandomResizedCrop((224, 200))"),
        ("Resize(8, 9, 2, False, 0.5)", "Resize(8, 9, 2, p=0.5)"),
        ("GaussNoise(std_range=(.1, .2), always_apply=True)", "GaussNoise((.1, .2), p=1)"),
        ("CoarseDropout(num_holes_range=(1, 3), fill_value=5)", "CoarseDropout((1, 3), (8, 8), (8, 8), 5)"),
        ("ImageCompression(quality_lower=60)", "ImageCompression(quality_range=(60, 100))"),
        ("ImageCompression(compression_type=ImageCompression.ImageCompressionType.WEBP)", "ImageCompression('webp')"),
        ("PadIfNeeded(position=PadIfNeeded.PositionType.TOP_LEFT)", "PadIfNeeded(position='top_left', border_mode=4)"),
        (
            "Downscale(interpolation=Downscale.Interpolation(upscale=1))",
            "Downscale(interpolation_pair={'downscale': 0, 'upscale': 1})",
        ),
        ("RandomCrop(4, 4, pad_if_needed=True, pad_cval=3)", "RandomCrop(4, 4, True, fill=3)"),
        ("LongestMaxSize()", "LongestMaxSize(1024)"),
        ("Downscale(.2, .5, 1)", "Downscale((.2, .5), {'downscale': 1, 'upscale': 1})"),
    ],
)
def test_translations(old, new):
    assert eval(old, dict(vars(wf))) == eval(new, dict(vars(wf)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("GaussNoise(var_limt=5)", "GaussNoise: unknown argument 'var_limt'; did you mean 'var_limit'"),
        ("Rotate(limt=5, value=0)", "Rotate: unknown argument 'limt'; did you mean 'limit'"),
        ("Blur(always_aply=True)", "did you mean 'always_apply'"),
        ("Blur(value=0)", "unknown argument 'value'"),
        ("GaussNoise(var_limit=-1)", "GaussNoise: var_limit: must be at least 0"),
        ("GaussNoise(var_limit=5, std_range=(0, 1))", "give std_range or its old spelling var_limit, not both"),
        ("Rotate(value=1, fill=2)", "Rotate: give fill or its old spelling value"),
        ("RandomResizedCrop(height=5)", "both height and width"),
        ("Spatter(mode=['rain', 'mud'], always_apply=True)", "Spatter: mode: .*OneOf"),
        ("HorizontalFlip(2)", "HorizontalFlip: p: must be"),
        ("Flip(0.5)", "Flip: always_apply: expected True or False"),
        ("Flip(True, 1, 1)", "too many"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eval(call, dict(vars(wf)))


@pytest.mark.parametrize(
    ("dtype", "unit"), [(np.uint8, 1), (np.uint16, 257**2), (np.float32, 255**-2), (np.float32, 1)]
)
def test_the_variance_of_noise_is_uniform_and_in_the_arrays_units(dtype, unit):
    results = draws(wf.GaussNoise(var_limit=(10 * unit, 400 * unit)), 300, image=as_type(GREY, dtype))
    assert stats.kstest([levels(result["image"]).var() for result in results], "uniform", (10, 390)).pvalue > 0.01


def test_shift_scale_rotate_keeps_the_aspect_ratio():
    pipeline = wf.Compose([wf.ShiftScaleRotate(0, 0.5, 0, border_mode=0, always_apply=True)], wf.BboxParams("coco"))
    sizes = np.array([pipeline(image=GREY, bboxes=[(24, 24, 16, 16)], key=key)["bboxes"][0][2:] for key in range(20)])
    assert np.allclose(sizes[:, 0], sizes[:, 1]) and sizes.std() > 2


@pytest.mark.parametrize(
    "call",
    [
        "ElasticTransform(90, 12, alpha_affine=6, border_mode=0, p=1)",
        "OpticalDistortion(.5, shift_limit=6, border_mode=0, p=1)",
        "PiecewiseAffine(.03, cval=0, p=1)",
        "Affine(shear=(-15, 15), rotate=(-30, 30), cval=0, p=1)",
    ],
)
def test_keypoints_follow_the_old_warps(call):
    pipeline = wf.Compose([eval(call, dict(vars(wf)))], keypoint_params=wf.KeypointParams("xy", origin="corner"))
    for key in range(4):
        result = pipeline(image=blob(121, 163, 70.5, 50.5), keypoints=[(70.5, 50.5)], key=key)
        assert np.allclose(result["keypoints"][0], centroid(result["image"]), atol=0.25)


def test_cutout_leaves_labels_alone():
    pipeline = wf.Compose([wf.Cutout(50, 64, 64, p=1)], wf.BboxParams("coco"), wf.KeypointParams("xy"))
    result = pipeline(image=GREY, mask=GREY[..., 0], bboxes=[(9, 9, 9, 9)], keypoints=[(30, 30)], key=0)
    assert not result["image"].any() and result["mask"].all()
    assert np.allclose(result["bboxes"], [(9, 9, 9, 9)]) and len(result["keypoints"]) == 1


def test_a_template_is_blended_after_its_own_transform():
    blend = wf.TemplateTransform(photo(9, 9)[..., 0], 0.5, 0.25, wf.Resize(64, 64), always_apply=True)
    expected = 64 + 0.25 * wf.Resize(64, 64)(image=photo(9, 9)[..., :1])["image"]
    assert np.abs(reloaded(blend)(image=GREY)["image"] - expected).max() < 0.76  # a tie may round either way
    with pytest.raises(ValueError, match="template"):
        wf.TemplateTransform(photo(9, 9), p=1)(image=GREY)


def test_a_lambda_takes_functions_of_one_row():
    def halve(row, **params):
        return row[0] / 2, *row[1:]

    def turn(row, **params):
        return row[0] + 1, row[1], row[2] + np.pi / 2, row[3] * 2

    for mine in (wf.Lambda(keypoint=turn, bbox=halve), wf.Lambda(None, None, turn, halve, "a", True, 0.1)):
        pipeline = wf.Compose([mine], wf.BboxParams("pascal_voc"), wf.KeypointParams("xyas"))
        result = pipeline(image=GREY, bboxes=[(8, 9, 20, 30)], keypoints=[(5, 6, 10, 3)], key=0)
        assert np.allclose(result["bboxes"], [(4, 9, 20, 30)]) and np.allclose(result["keypoints"], [(6, 6, 100, 6)])


class Grain(wf.GaussNoise):
    def __init__(self, amount, always_apply=False, p=0.5):
        super().__init__((amount, amount), 0, True, always_apply, p)
        self.amount = amount


class Wobble(wf.ElasticTransform):
    pass


@pytest.mark.parametrize("make", [lambda: Grain(100, True), lambda: Wobble(alpha_affine=5, p=1)])
def test_a_subclass_may_hand_old_arguments_to_its_base(make):
    mine = make()
    expected = (
        wf.GaussNoise(var_limit=(100, 100), p=1)
        if isinstance(mine, Grain)
        else wf.ElasticTransform(alpha_affine=5, p=1)
    )
    for twin in (mine, reloaded(mine), pickle.loads(pickle.dumps(mine)), copy.deepcopy(mine)):
        assert isinstance(twin, Grain | Wobble)
        assert np.array_equal(draws(twin, 1, image=photo())[0]["image"], draws(expected, 1, image=photo())[0]["image"])
