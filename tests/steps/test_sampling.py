"""Kernels, borders and steps in three dimensions, against SciPy, Pillow, Albumentations and arithmetic."""

import numpy as np
import pytest
import torch
from albumentations.augmentations.geometric import functional as geometric
from PIL import Image
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

import warpfold as wf
from warpfold.backends import Runner, allocate
from warpfold.plan import Options, plan
from warpfold.steps import Encoding, Filter, Form, Map
from warpfold.steps.matrix import axis_aligned

from tests.support.pictures import distance, photo, speckle

SCIPY_MODES = {
    "constant": "grid-constant",
    "replicate": "nearest",
    "reflect": "reflect",
    "reflect_101": "mirror",
    "wrap": "grid-wrap",
}


def run_steps(backend, steps, array):
    for step in steps:
        step.by = "test"
    form = Form(array.shape[::-1], 1, Encoding.of(array.dtype, None))
    result = allocate(plan(steps, form, Options())[-1].result)
    Runner(backend).run(steps, form, Options(), array[..., None], result)
    return result[..., 0]


@pytest.mark.parametrize("border", SCIPY_MODES)
@pytest.mark.parametrize(("kernel", "order"), [("nearest", 0), ("linear", 1)])
@pytest.mark.parametrize("turn", [0, 0.4])
@pytest.mark.parametrize("dims", [2, 3])
def test_affine_maps_match_scipy(backend, border, kernel, order, turn, dims):
    source = speckle(*(11, 17, 23)[-dims:], dtype=np.float32)
    matrix = np.eye(dims + 1)
    linear = Rotation.from_rotvec(np.multiply((0.3, 0.5, 1) if dims == 3 else (0, 0, 1), turn)).as_matrix()
    matrix[:dims, :dims], matrix[:dims, dims] = linear[:dims, :dims] * 1.137, (-3.21, -2.13, -1.07)[:dims]
    canvas = (29, 19, 13)[:dims]
    result = run_steps(backend, [Map(tuple(matrix.ravel().tolist()), canvas, kernel, None, border, 0.25)], source)
    centres = np.indices(canvas[::-1])[::-1] + 0.5
    seen = np.tensordot(matrix[:dims, :dims], centres, 1) + matrix[:dims, dims].reshape(-1, *[1] * dims)
    expected = ndimage.map_coordinates(source, seen[::-1] - 0.5, order=order, mode=SCIPY_MODES[border], cval=0.25)
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize("border", ["replicate", "reflect", "reflect_101", "wrap"])
@pytest.mark.parametrize("shape", [(3, 70), (5, 4, 37)])
def test_separable_filters_match_scipy(backend, border, shape):
    source, weights = speckle(*shape, dtype=np.float32), [(0.1, 0.2, 0.7), (0.3, 0, 0.1, 0.2, 0.4, -0.1, 0.1), (1.5,)]
    expected = source
    for axis, taps in zip(reversed(range(len(shape))), weights):
        expected = ndimage.correlate1d(expected, taps, axis, mode=SCIPY_MODES[border])
    np.testing.assert_allclose(run_steps(backend, [Filter(weights[: len(shape)], border)], source), expected, atol=1e-5)


def test_nearest_takes_the_pixel_under_each_centre(backend):
    row = np.arange(5, dtype=np.uint8)[None]
    assert wf.Compose([wf.Resize(1, 3)], backend=backend)(image=row, mask=row)["mask"].tolist() == [[0, 2, 4]]


def test_a_quarter_turn_is_a_permutation(backend):
    ramp = np.arange(144, dtype=np.uint8).reshape(12, 12)
    result = wf.Compose([wf.Affine(rotate=90, fill=255, p=1)], backend=backend)(image=ramp)["image"]
    np.testing.assert_array_equal(result, np.rot90(ramp))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
@pytest.mark.parametrize("size", [(30, 41), (100, 20), (7, 9), (70, 130)])
def test_antialiasing_matches_pillow(backend, size, mode):
    image = np.dstack([photo(), photo()[::-1, :, 0]])[..., : len(mode)].copy()
    expected = Image.frombytes(mode, image.shape[1::-1], image).resize(size[::-1], Image.Resampling.BILINEAR)
    result = wf.Compose([wf.Resize(*size)], antialias=True, backend=backend)(image=image)["image"]
    assert distance(result[1:-1, 1:-1], np.array(expected)[1:-1, 1:-1]) < 0.5


@pytest.mark.parametrize("fit_output", [False, True])
@pytest.mark.parametrize("keep_size", [False, True])
def test_perspective_is_albumentations(backend, keep_size, fit_output):
    quad = [(9, 4), (150, 12), (158, 110), (3, 117)]

    class Fixed(wf.Perspective):
        def draw(self, rng, frame):
            return self._flatten(frame.canvas, quad)

    matrix, width, height = geometric.compute_perspective_params(np.float32(quad), (121, 163))
    if fit_output:
        matrix, width, height = geometric.expand_transform(matrix, (121, 163))
    expected = geometric.perspective(photo(), matrix, width, height, 0, 0, keep_size, 1)
    result = wf.Compose([Fixed(0, keep_size, fit_output, p=1)], backend=backend)(image=photo())["image"]
    assert distance(result, expected) < 0.5


def test_noise_is_normal_and_independent(backend):
    augment = wf.Compose([wf.GaussNoise((0.1, 0.1), (0.05, 0.05), p=1)], backend=backend, value_range=None)
    noise, other = (augment(image=np.zeros((200, 300, 3), np.float32), key=key)["image"] for key in (0, 1))
    assert stats.kstest(noise.ravel(), "norm", (0.05, 0.1)).statistic < 0.005
    pairs = (noise[1:], noise[:-1]), (noise[:, 1:], noise[:, :-1]), (noise[..., 0], noise[..., 1]), (noise, other)
    for a, b in pairs:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize(
    ("kernel", "theirs"), [("triangle", "BILINEAR"), ("catmull_rom", "BICUBIC"), ("lanczos3", "LANCZOS")]
)
@pytest.mark.parametrize("canvas", [(41, 30), (200, 90)])
def test_pillows_kernels(backend, kernel, theirs, canvas):
    grey = photo()[..., 1].astype(np.float32)
    resize = Map(axis_aligned((163 / canvas[0], 121 / canvas[1]), (0, 0)), canvas, kernel, None, "replicate")
    expected = np.array(Image.fromarray(grey).resize(canvas, Image.Resampling[theirs]))
    np.testing.assert_allclose(run_steps(backend, [resize], grey)[4:-4, 4:-4], expected[4:-4, 4:-4], atol=0.02)


@pytest.mark.parametrize("canvas", [(41, 30), (326, 90)])
def test_legacy_nearest_is_torchs(backend, canvas):
    resize = Map(
        axis_aligned((163 / canvas[0], 121 / canvas[1]), (0, 0)),
        canvas,
        "nearest",
        None,
        "replicate",
        legacy_nearest=True,
    )
    expected = torch.nn.functional.interpolate(torch.tensor(photo()[None, None, ..., 0]), canvas[::-1])[0, 0]
    np.testing.assert_array_equal(run_steps(backend, [resize], photo()[..., 0]), expected)
