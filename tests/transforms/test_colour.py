"""Colour transforms whose draw the arguments can't fix, and the cases that the shared checkers don't reach."""

import itertools

import albumentations as A
import cv2
import numpy as np
import pytest
from albumentations.augmentations.pixel import functional as theirs
from scipy import stats

import warpfold as wf
from warpfold.transforms.rng import Rng

from tests.support.pictures import as_type, distance, photo, smooth, speckle

RAMP = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(1, 256, 3)


def run(transform, image, backend="cpu", key=0, **data):
    return wf.Compose([transform], backend=backend)(image=image, key=key, **data)["image"]


def expected(name, image, **arguments):
    return getattr(A, name)(**arguments, p=1)(image=image.copy())["image"]


@pytest.mark.parametrize("shape", [(121, 163), (64, 600), (64, 77), (5, 3), (1, 1)])
@pytest.mark.parametrize("grid", [(8, 8), (1, 1), (3, 16)])
def test_clahe_of_grey_is_opencvs(shape, grid):
    image = photo(*shape)[..., 1]
    result = run(wf.CLAHE((2.5, 2.5), grid, p=1), image)
    assert np.abs(result - cv2.createCLAHE(2.5, grid).apply(image).astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(("Equalize", {"mode": mode}) for mode in ("cv", "pil")),
        *(("AutoContrast", {"method": m, "cutoff": cut}) for m in ("cdf", "pil") for cut in (0, 0.5, 10, 70)),
        *(("Posterize", {"num_bits": bits}) for bits in (1, 7)),
        *(("Solarize", {"threshold_range": (t, t)}) for t in (0, 51 / 255, 0.5, 1)),
        ("InvertImg", {}),
    ],
)
def test_curves_give_albumentations_levels(name, arguments, backend):
    for image in (photo(), smooth(), photo()[:9, :7], np.full((40, 40, 3), 90, np.uint8)):
        difference = run(getattr(wf, name)(**arguments, p=1), image, backend) - expected(name, image, **arguments) * 1.0
        assert np.abs(difference).max() <= (name in ("Equalize", "AutoContrast")) and np.abs(difference).mean() < 0.02


@pytest.mark.parametrize(
    "transform", [wf.CLAHE(p=1), wf.Equalize(p=1), wf.AutoContrast(p=1), wf.FancyPCA(3, p=1), wf.ToGray(1, "pca", p=1)]
)
def test_each_image_of_a_clip_is_measured_for_itself(transform):
    clip = np.stack([photo(61, 83), smooth()])
    results = wf.Compose([transform])(images=clip, key=0)["images"]
    np.testing.assert_array_equal(results[1].squeeze(), run(transform, smooth()).squeeze())


def test_floats_beyond_the_range_count_as_black_and_white(backend):
    image = as_type(photo(), np.float32) * 2 - 0.5
    for transform in wf.Equalize(p=1), wf.CLAHE(p=1):
        assert distance(run(transform, image, backend), run(transform, image.clip(0, 1), backend)) < 1e-3


@pytest.mark.parametrize(("channels", "by_channels"), [(0, True), (3, True), (0, False)])
@pytest.mark.parametrize("fuse", [True, False])
def test_equalize_counts_only_the_masked_pixels(channels, by_channels, fuse, backend):
    mask = (photo()[..., ::-1] if channels else photo()[..., 0]) // 128
    augment = wf.Compose([wf.Equalize("cv", by_channels, mask, p=1)], backend=backend, fuse=fuse)
    wanted = expected("Equalize", photo(), by_channels=by_channels, mask=mask)
    for image in photo(), as_type(photo(), np.float32):
        assert distance(augment(image=image)["image"], wanted) < 0.5
    assert distance(wanted, expected("Equalize", photo(), by_channels=by_channels)) > 10


def test_equalizes_mask_function_sees_the_targets_as_they_stand():
    equalize = wf.Equalize(
        mask=lambda image, mask, least: mask * (image[..., 0] > least), mask_params=["mask", "least"]
    )
    equalize.p, mask = 1, photo()[..., 2] // 100
    result = wf.Compose([wf.Transpose(p=1), equalize])(image=photo(), mask=mask, least=99)["image"]
    assert distance(result.swapaxes(0, 1), expected("Equalize", photo(), mask=mask * (photo()[..., 0] > 99))) < 0.02
    with pytest.raises(ValueError, match=r"Equalize.*'least'"):
        equalize(image=photo(), mask=mask)
    with pytest.raises(ValueError, match=r"Equalize.*mask's shape"):
        wf.Equalize(mask=mask[1:], p=1)(image=photo())


def test_transforms_that_hold_arrays_compare_by_value():
    assert wf.Equalize(mask=np.eye(3)) == wf.Equalize(mask=np.eye(3)) != wf.Equalize(mask=np.ones((3, 3)))
    assert wf.FDA([photo()]) == wf.FDA([photo().copy()]) != wf.FDA([smooth()])


def test_auto_contrast_ignores_a_level_and_not_a_channel():
    image = np.repeat(np.array([[0, 50, 60, 100]], np.uint8)[..., None], 3, 2)
    assert run(wf.AutoContrast(ignore=0, method="pil", p=1), image)[0].T.tolist() == [[0, 0, 51, 255]] * 3


@pytest.mark.parametrize("channels", [3, 8, 513])
def test_channels_are_shuffled_whole(channels, backend):
    image = speckle(5, 19, channels, dtype=np.uint16)
    result = run(wf.ChannelShuffle(p=1), image, backend, key=1)
    assert (result != image).any()
    assert sorted(result.reshape(-1, channels).T.tolist()) == sorted(image.reshape(-1, channels).T.tolist())


def test_every_order_of_channels_is_drawn():
    orders = {tuple(run(wf.ChannelShuffle(p=1), np.uint8([[[0, 1, 2]]]), key=key).flat) for key in range(60)}
    assert orders == set(itertools.permutations(range(3)))


@pytest.mark.parametrize("channels", [1, 3, 9])
def test_fancy_pca_is_albumentations_for_the_same_numbers(channels, backend, monkeypatch):
    image = np.dstack([photo(), photo()[::-1], photo()[:, ::-1]])[..., :channels]
    strengths = np.float32([0.9, -8, 20, 5, -9, 7, 30, -20, 10][:channels])
    draws = iter(strengths.tolist())
    monkeypatch.setattr(Rng, "normal", lambda *_: next(draws))
    # An axis's sign is arbitrary, and turning it round is the same as drawing the opposite number.
    axes = np.linalg.eigh(np.atleast_2d(np.cov(image.reshape(-1, channels).T)))[1][:, ::-1]
    wanted = theirs.fancy_pca(image, strengths * np.sign(axes.sum(axis=0)))
    assert distance(run(wf.FancyPCA(p=1), image, backend), wanted) < 0.1 and distance(wanted, image) > 3


def test_grey_by_pca_takes_many_channels(backend):
    image = np.dstack([photo()] * 4)
    wanted = expected("ToGray", photo(), method="pca")
    assert distance(run(wf.ToGray(method="pca", p=1), image, backend), wanted) < 0.6


def test_to_rgb_repeats_the_grey(backend):
    grey = speckle(9, 37)
    np.testing.assert_array_equal(run(wf.ToRGB(5), grey, backend), np.dstack([grey] * 5))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("PlanckianJitter", {}),
        ("PlanckianJitter", {"mode": "cied", "sampling_method": "gaussian"}),
        ("PlanckianJitter", {"temperature_limit": (3000, 6500)}),
        ("RandomToneCurve", {"scale": 0.3}),
        ("RandomToneCurve", {"per_channel": True}),
        ("RGBShift", {"r_shift_limit": 40, "b_shift_limit": 0.3}),
        ("Posterize", {"num_bits": (2, 5)}),
        ("HEStain", {}),
    ],
)
def test_distributions_are_albumentations(name, arguments):
    image = np.float32([[[125, 95, 155]]]) / 255
    pipelines = (library.Compose([getattr(library, name)(**arguments, p=1)], seed=0) for library in (wf, A))
    draws = [np.array([augment(image=image)["image"][0, 0] for _ in range(1000)]) * 255 for augment in pipelines]
    for weights in (1, 0, 0), (0, 0, 1), (1, 0, -1):
        assert stats.ks_2samp(*(np.rint(values) @ weights for values in draws), method="asymp").statistic < 0.08


@pytest.mark.parametrize(("mode", "coolest"), [("blackbody", 3000), ("cied", 4000)])
def test_planckian_gains_are_albumentations_at_every_temperature(mode, coolest, monkeypatch):
    for kelvin in [*range(coolest, 15001, 500), 4321, 14999]:
        end = coolest if kelvin < 6000 else 15000
        draws = iter([kelvin >= 6000, (kelvin - 6000) / (end - 6000)])
        monkeypatch.setattr(Rng, "random", lambda _, draws=draws: next(draws))
        image = as_type(RAMP, np.float32)
        assert distance(run(wf.PlanckianJitter(mode, p=1), image), theirs.planckian_jitter(image, kelvin, mode)) < 0.05


def test_macenko_finds_the_stains_that_made_the_picture():
    stains = np.array([[0.6, 0.75, 0.28], [0.1, 0.9, 0.42]])
    amounts = np.random.default_rng(0).uniform(-0.3, 1.5, (150, 150, 2)).clip(0)
    image, wanted = (np.exp(-x @ stains).astype(np.float32) for x in (amounts, amounts * 1.2 + 0.15))
    assert distance(run(wf.HEStain("macenko", None, (1.2, 1.2), (0.15, 0.15), True, p=1), image), wanted) < 0.2


@pytest.mark.parametrize("method", ["macenko", "vahadane"])
def test_a_blank_slide_stays_blank(method):
    assert (run(wf.HEStain(method, p=1), np.full((8, 8, 3), 255, np.uint8)) == 255).all()


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("CLAHE", {"tile_grid_size": (10**6, 8)}, "tile_grid_size"),
        ("Posterize", {"num_bits": 9}, "num_bits"),
        ("PlanckianJitter", {"mode": "cied", "temperature_limit": (3000, 7000)}, "temperature_limit"),
        ("HEStain", {"method": "macenko", "preset": "dark"}, "preset"),
        ("Equalize", {"mask_params": ["a"]}, "mask_params"),
        ("FDA", {"beta_limit": 0.6}, "beta_limit"),
        ("FromFloat", {"dtype": "uint32"}, "uint32"),
        ("ToFloat", {"max_value": 0}, "max_value"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        getattr(wf, name)(**arguments)
