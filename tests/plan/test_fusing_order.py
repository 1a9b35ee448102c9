"""Steps that fusing must leave where they were written, with `fuse=False` or SciPy as the reference."""

import random
import re

import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf

from tests.support.pictures import distance, photo, smooth, speckle


def both(transforms, key=0, backend="cpu", antialias=False, **data):
    pipelines = (wf.Compose(transforms, fuse=fuse, backend=backend, antialias=antialias) for fuse in (True, False))
    return [pipeline(key=key, **data)[next(iter(data))] for pipeline in pipelines]


def ct(*shape):
    """Air and soft tissue, voxel by voxel."""
    return np.where(speckle(*shape) > 127, 100, -1000).astype(np.int16)


WINDOW = wf.ScaleIntensityRange(-57, 164, clip=True)


def test_a_window_comes_before_the_blend(backend):
    scan = ct(6, 7, 8)
    got = wf.Compose([WINDOW, wf.Spacing(1)], backend=backend)(volume=scan, spacing=(2, 1, 1))["volume"]
    windowed = np.clip((scan + 57) / 221, 0, 1)
    np.testing.assert_allclose(
        got, ndimage.zoom(windowed, (2, 1, 1), order=1, mode="nearest", grid_mode=True), atol=1e-5
    )


def test_a_windowed_patch_reads_only_its_own_voxels(backend):
    patch = [WINDOW, wf.Spacing(1.5), wf.RandomCrop3D((8, 8, 8)), wf.Affine3D(rotate=(-30, 30), p=1)]
    scan, spacing = ct(60, 70, 80), (2, 1, 1)
    for key in range(4):
        np.testing.assert_allclose(*both(patch[:3], key, backend, volume=scan, spacing=spacing), atol=1e-4)
        plan = wf.Compose(patch).explain(volume=scan, spacing=spacing, key=key)
        assert np.prod([int(side) for side in re.search(r"pass 1: (\d+)x(\d+)x(\d+)", plan).groups()]) < 20**3


@wf.pixel_transform
def Stretch(xp, value):
    return (value - 0.5) * 8 + 0.5


def contrast(limit):
    return wf.RandomBrightnessContrast((-limit / 2,) * 2, (limit,) * 2, p=1)


@pytest.mark.parametrize(
    "steep",
    [
        [contrast(4)],
        [contrast(0.6)] * 3,
        [wf.RandomGamma((20, 20), p=1)],
        [wf.RandomGamma((500, 500), p=1)],
        [wf.ColorJitter(0, (6, 6), 0, 0, p=1)],
        [wf.Normalize(), wf.RandomGamma((150, 150), p=1)],
        [Stretch(p=1)],
    ],
)
def test_a_steep_curve_comes_before_the_blend(steep, backend):
    image = speckle(40, 50, 3, dtype=np.float32)
    assert distance(*both([*steep, wf.Rotate((20, 20), p=1)], backend=backend, image=image)) < 0.05


@pytest.mark.parametrize("gentle", [contrast(0.9), wf.RandomGamma((55, 55), p=1), wf.HueSaturationValue(p=1)])
def test_a_gentle_curve_follows_the_blend_and_stays_close_on_a_photograph(gentle):
    transforms = [gentle, wf.Rotate((20, 20), p=1)]
    assert "pass 2" not in wf.Compose(transforms).explain(image=photo())
    assert distance(*both(transforms, image=photo(242, 326))) < 1.5


@pytest.mark.parametrize("antialias", [False, True])
def test_computing_only_what_is_read_changes_no_pixel(antialias):
    """Long enough for traces to take over, whose boxes are computed natively."""
    image, narrowed = speckle(90, 120, 3, dtype=np.float32), 0
    for seed in range(40):
        choose = random.Random(seed).choice
        border = choose(["constant", "replicate", "reflect", "reflect_101", "wrap"])
        kernel = choose(["linear", "cubic", "area", "lanczos4"])
        warp = wf.Affine((0.6, 2), 0.3, rotate=(-30, 30), interpolation=kernel, border_mode=border, p=1)
        maps = [warp, wf.RandomCrop(20, 30), wf.PadIfNeeded(26, 36, border_mode=border), wf.Transpose()]
        whole = wf.Compose([Stretch(p=1)])(image=image)["image"]
        fused = wf.Compose([Stretch(p=1), *maps], antialias=antialias)
        apart = wf.Compose([wf.NoOp(), *maps], antialias=antialias)
        for key in range(seed, seed + 6):
            assert distance(fused(image=image, key=key)["image"], apart(image=whole, key=key)["image"]) < 0.02
        narrowed += "pass 1: 90x120" not in fused.explain(image=image, key=seed)
    assert narrowed > 25


TWO_WARPS = [wf.Rotate((20, 20), border_mode="reflect", p=1), wf.Affine(scale=1.1, border_mode="reflect", p=1)]
DETAILS = [wf.GaussNoise, wf.PlasmaShadow, wf.PlasmaBrightnessContrast, wf.Sharpen, wf.GridDropout, wf.PixelDropout]


@pytest.mark.parametrize("between", [[], [wf.Equalize(p=1)]])
@pytest.mark.parametrize("detail", DETAILS)
def test_each_warp_softens_what_an_earlier_transform_added(detail, between):
    assert distance(*both([detail(p=1), *between, *TWO_WARPS], image=smooth())) < 0.1


@pytest.mark.parametrize("between", [[], [wf.ChromaticAberration(p=1)]])
@pytest.mark.parametrize("magnifier", [wf.Sharpen, wf.Emboss, wf.CLAHE, wf.Equalize, wf.ImageCompression])
def test_nothing_magnifies_what_fusing_changes(magnifier, between):
    transforms = [wf.RandomGamma(p=1), *TWO_WARPS, wf.ToSepia(p=1), *between, magnifier(p=1), magnifier(p=1)]
    assert distance(*both(transforms, image=smooth())) < 0.1


COLOURS = """Sharpen PlasmaShadow PlasmaBrightnessContrast RandomBrightnessContrast RandomGamma ColorJitter ToGray Blur
HueSaturationValue GaussianBlur MotionBlur MedianBlur Emboss RGBShift RandomToneCurve Illumination UnsharpMask CLAHE
RandomFog CoarseDropout GaussNoise ISONoise Equalize Posterize ImageCompression"""


def test_long_random_chains_keep_the_promise():
    image = smooth(161, 203)
    for seed in range(150):
        rng = random.Random(seed)
        style = {"border_mode": rng.choice(["constant", "replicate", "reflect_101"]), "p": 1}
        maps = [wf.Rotate(40, **style), wf.Perspective(**style), wf.GridDistortion(**style), wf.Transpose(p=1)]
        maps += wf.OpticalDistortion(**style), wf.Resize(150, 190), wf.RandomResizedCrop((160, 160), (0.4, 1))
        chain = [rng.choice([rng.choice(maps), getattr(wf, rng.choice(COLOURS.split()))(p=1)]) for _ in range(7)]
        assert distance(*both(chain, seed, image=image)) <= 1.5, chain
