"""Each kind of Filter on each back end, against SciPy."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf
from warpfold.backends import Runner
from warpfold.jit.llvm import target
from warpfold.plan import Options
from warpfold.steps import Box, Dense, Encoding, Filter, Form, Median, Pixel, Shaped, line, named

from tests.steps.test_steps import Fixed
from tests.support.pictures import levels, speckle

MODES = {"reflect_101": "reflect", "reflect": "symmetric", "replicate": "edge", "wrap": "wrap"}


def weights(*shape):
    values = np.random.default_rng(sum(shape)).random(shape)
    return values / values.sum()


def holed(*shape):
    cells = np.random.default_rng(1).random(shape) < 0.6
    cells.flat[0] = True
    return cells


DISC = np.hypot(*np.ogrid[-4:5, -4:5]) <= 4
KINDS = {
    "separable": lambda border: Filter([tuple(weights(7)), tuple(weights(5))], border),
    "long": lambda border: Filter([tuple(weights(91)), tuple(weights(41))], border),
    "box": lambda border: Box((23, 15), border),
    "dense": lambda border: Dense(weights(3, 7), border, averages=True),
    "signed": lambda border: Dense((weights(5, 3) * 9 - 0.4) * holed(5, 3), border, clamps=True),
    "disc": lambda border: Shaped(DISC, "mean", border),
    "minimum": lambda border: Shaped(holed(3, 3), "minimum", border),
    "maximum": lambda border: Shaped(holed(7, 9), "maximum", border),
    "column": lambda border: Filter([(0.5,), tuple(weights(5))], border),
    "rectangle": lambda border: Shaped(np.ones((3, 5), bool), "maximum", border),
    "bar": lambda border: Shaped(np.ones((5, 1), bool), "minimum", border),
    "rectangle's mean": lambda border: Shaped(np.ones((5, 3), bool), "mean", border),
    **{f"median {n}": lambda border, n=n: Median((n, n), border) for n in (3, 5, 7)},
    "median 5x9": lambda border: Median((9, 5), border),
    "median 19x15": lambda border: Median((15, 19), border),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def scipys(image, step):
    """Return SciPy's result, in grey levels.

    NumPy makes the border, since SciPy's fails where the kernel is much larger than the image.
    """
    radii = [size // 2 for size in reversed(step.sizes)]
    result = np.pad(levels(image), [(radius, radius) for radius in (*radii, 0)], MODES[step.border])
    if isinstance(step, Median):
        result = ndimage.median_filter(result, (*step.sizes[::-1], 1))
    elif isinstance(step, Dense):
        result = ndimage.correlate(result, step.kernel[..., None]).clip(0, 255)
    elif isinstance(step, Shaped) and step.operation == "mean":
        result = ndimage.correlate(result, step.footprint[..., None] / step.footprint.sum())
    elif isinstance(step, Shaped):
        result = getattr(ndimage, f"{step.operation}_filter")(result, footprint=step.footprint[..., None])
    else:
        for axis, along in enumerate(reversed(step.weights)):
            result = ndimage.correlate1d(result, along, axis)
    return result[tuple(slice(radius, radius + size) for radius, size in zip(radii, image.shape))]


def check(backend, image, make, later=(), moved=lambda picture: picture, calls=1):
    augment = wf.Compose([Fixed(lambda: [make()]), *later], backend=backend)
    expected, tolerance = moved(scipys(image, make())), 0.6 if image.dtype == np.uint8 else 0.01
    for _ in range(calls):
        np.testing.assert_allclose(levels(augment(image=image)["image"]), expected, atol=tolerance)


@each_kind
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_types_and_traces(backend, kind, dtype):
    image = speckle(9, 181, 3, dtype=dtype)
    check(backend, image, lambda: KINDS[kind]("reflect_101"), calls=5 if backend == "cpu" else 1)


@each_kind
@pytest.mark.parametrize("border", MODES)
def test_borders_of_any_size(backend, kind, border):
    for shape in (1, 1), (1, 23), (23, 1), (2, 3):
        check(backend, speckle(*shape, 3), lambda: KINDS[kind](border))


@each_kind
def test_any_strides(kind):
    image = speckle(6, 67, 5)
    planar = image.transpose(2, 0, 1).copy().transpose(1, 2, 0)
    for view in image, planar[::-1], image[..., :3].copy()[..., ::-1], np.broadcast_to(image[:1], image.shape):
        check("cpu", view, lambda: KINDS[kind]("reflect"))


@each_kind
@pytest.mark.parametrize("border", ["reflect_101", "wrap"])
def test_crops_flips_and_pads_follow_in_the_same_pass(kind, border):
    image, make = speckle(27, 41, 3), lambda: KINDS[kind](border)
    check("cpu", image, make, [wf.Crop(9, 1, 39, 25), wf.VerticalFlip(p=1)], lambda a: a[1:25, 9:39][::-1], calls=5)
    later = wf.PadIfNeeded(33, 61), wf.HorizontalFlip(p=1), wf.Crop(0, 0, 13, 33)
    check("cpu", image, make, later, lambda a: np.pad(a, ((3, 3), (10, 10), (0, 0)))[:, ::-1][:, :13], calls=5)


@pytest.mark.parametrize(
    "step",
    [
        Filter([tuple(weights(size)) for size in (3, 5, 7)]),
        Dense(weights(3, 5, 3), "wrap", averages=True),
        Shaped(holed(3, 3, 5), "minimum"),
        Shaped(np.ones((3, 1, 1), bool), "maximum", "wrap"),
        Median((3, 3, 3)),
        Median((7, 7, 7)),
    ],
    ids=Filter.describe,
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_volumes(backend, step, dtype):
    volume = speckle(5, 6, 35, 2, dtype=dtype)
    result, form = np.empty_like(volume), Form((35, 6, 5), 2, Encoding.of(volume.dtype))
    Runner(backend).run(named([step], "test"), form, Options(), volume, result)
    np.testing.assert_allclose(levels(result), scipys(volume, step), atol=0.6 if dtype is np.uint8 else 0.01)


@pytest.mark.parametrize("size", [3, 9])
def test_medians_select_floats_of_any_sign_and_size(backend, size):
    values = np.array([-np.inf, -3e38, -1.5, -1e-40, 0, 1e-30, 2.25, 3e38, np.inf], np.float32)
    image = values[np.clip(np.arange(90) // 7 - speckle(12, 90) % 5, 0, 8)]
    augment = wf.Compose([Fixed(lambda: [Median((size, size))])], backend=backend, value_range=None)
    np.testing.assert_array_equal(augment(image=image)["image"], ndimage.median_filter(image, size, mode="nearest"))


def test_a_later_step_sees_no_overshoot(backend):
    image, step = speckle(9, 40, 3), KINDS["signed"]("reflect")
    result = wf.Compose([Fixed(lambda: [step, Pixel(line, 0.5, 0.25)])], backend=backend)(image=image)["image"]
    np.testing.assert_allclose(result, scipys(image, step) / 2 + 63.75, atol=0.51)


@pytest.mark.parametrize("level", [0, 1, 254, 255])
def test_averages_of_bytes_keep_flat_pictures_flat(level):
    image = np.full((5, 70), level, np.uint8)
    for step in Filter([(1 / 39,) * 39] * 2), Dense(np.full((9, 9), 1 / 81), averages=True), Filter([(1.0,)] * 2):
        np.testing.assert_array_equal(Fixed(lambda step=step: [step])(image=image)["image"], image)


@pytest.mark.skipif(platform.machine() != "x86_64" or not target.AVX2, reason="needs an x86 processor with AVX2")
@pytest.mark.parametrize("instructions", ["avx2", "baseline"])
def test_older_instruction_sets(instructions):
    script = """
from tests.steps.test_filter_steps import *
for make in KINDS.values():
    check("cpu", speckle(5, 99, 3), lambda: make("reflect"))
"""
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "WARPFOLD_ISA": instructions}, check=True)
