"""The maps whose draws no argument can fix, and what their arguments mean."""

import collections

import albumentations
import numpy as np
import pytest

import warpfold as wf

from tests.support.chance import assert_same_distribution, coordinates, draws, window
from tests.support.pictures import distance, photo, speckle


@pytest.mark.parametrize("name", ["D4", "SquareSymmetry"])
def test_the_eight_symmetries_are_equally_likely(name):
    image = speckle(3, 5)
    expected = {np.rot90(side, turns).tobytes() for side in (image, image.T) for turns in range(4)}
    counts = collections.Counter(result["image"].tobytes() for result in draws(wf, name, {}, 1600, image=image))
    assert counts.keys() == expected and min(counts.values()) > 150


@pytest.mark.parametrize("degrees", [25, -70, 130])
def test_safe_rotate_draws_albumentations_picture_and_keeps_the_corners(degrees):
    ours, theirs = (library.SafeRotate((degrees, degrees), p=1) for library in (wf, albumentations))
    augment = wf.Compose([ours], keypoint_params=wf.KeypointParams("xy", None, False, origin="corner"))
    result = augment(image=photo(), keypoints=np.array([[0.0, 0], [163, 0], [163, 121], [0, 121]]))
    points = result["keypoints"]
    np.testing.assert_allclose([*points.min(axis=0), *points.max(axis=0)], [0, 0, 163, 121], atol=1)
    assert distance(result["image"], theirs(image=photo().copy())["image"]) < 0.5


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomCropFromBorders", {"crop_left": 0.2, "crop_right": 0.4, "crop_top": 0.7, "crop_bottom": 0.3}),
        ("RandomSizedCrop", {"min_max_height": (30, 140), "size": (300, 400), "w2h_ratio": 1.3, "interpolation": 0}),
        ("CropAndPad", {"px": (-4, -1), "keep_size": False}),
        ("CropAndPad", {"px": ((-30, -9), (-3, 0), (-8, -2), (-50, -40)), "keep_size": False}),
        ("CropAndPad", {"px": ([-1, -9, -20], [-3, 0, -3], [-8, -2, 0], [0, -40, -7]), "keep_size": False}),
        ("CropAndPad", {"percent": (-0.3, 0.0), "keep_size": False}),
    ],
)
def test_crops_are_albumentations(name, arguments):
    assert_same_distribution(name, arguments, window, image=coordinates())


def test_scales_are_albumentations():
    assert_same_distribution("RandomScale", {"scale_limit": 0.5}, lambda r: r["image"].shape[:2], image=photo())


@pytest.mark.parametrize("fill", [(10, 90), (10, 50, 200)])
def test_crop_and_pad_draws_one_grey(fill):
    arguments = {"px": (1, 9), "fill": fill, "fill_mask": (3, 5), "keep_size": False, "sample_independently": False}
    assert_same_distribution("CropAndPad", arguments, lambda r: (*r["image"][0, 0], len(r["image"])), image=photo())
    results = draws(wf, "CropAndPad", arguments, 40, image=photo(), mask=photo()[..., 0])
    assert {result["mask"][0, 0] for result in results} == {3, 4, 5}
    assert {result["mask"].shape[1] - result["mask"].shape[0] for result in results} == {163 - 121}


def test_crop_and_pad_takes_mixed_entries_and_leaves_a_pixel():
    result = wf.CropAndPad(px=(-500, (2, 2), -500, [-3]), keep_size=False)(image=coordinates())["image"]
    assert result.shape[:2] == (1, 162) and result[0, 0].tolist() == [4, 61]


def test_crop_and_pad_resamples_once():
    assert wf.Compose([wf.CropAndPad(px=(-3, 9, 6, -5)), wf.Rotate(p=1)]).explain(image=photo()).count("pass ") == 1


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("Pad", {"padding": (1, 2, 3)}, "2 or 4"),
        ("Pad", {"padding": -1}, "at least 0"),
        ("CropAndPad", {}, "either px or percent"),
        ("CropAndPad", {"px": 1, "percent": 0.1}, "either px or percent"),
        ("CropAndPad", {"px": (1, 2, 3)}, "four entries"),
        ("CropAndPad", {"px": 0.5}, "whole number"),
        ("CropAndPad", {"percent": 1e30}, "a side of over"),
        ("RandomScale", {"scale_limit": (1e30, 1e30)}, "a side of over"),
        ("RandomScale", {"scale_limit": 2}, "at least -1"),
        ("RandomCropFromBorders", {"crop_left": 0.6, "crop_right": 0.6}, "at most 1"),
    ],
)
def test_refuses(name, arguments, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        getattr(wf, name)(**arguments, p=1)(image=photo())
