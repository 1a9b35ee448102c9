"""Users' formulas fuse like ours, on every back end."""

import math
import pickle

import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf
from warpfold.steps import Layer
from warpfold.transforms.frame import Frame
from warpfold.transforms.rng import Rng

from tests.support.pictures import blob, centroid, photo, speckle

IMAGE = speckle(21, 37, 3, dtype=np.float32)
Y, X = np.indices((21, 37, 1))[:2] + 0.5


@wf.pixel_transform
def Vignette(xp, value, strength=(0.2, 0.6)):
    return value * (1 - strength * ((xp.x / xp.width - 0.5) ** 2 + (xp.y / xp.height - 0.5) ** 2))


@wf.map_transform
def Ripple(xp, x, y, depth=(2, 4)):
    return x + depth * xp.sin(y / 9), y


def test_a_pixel_formula_is_a_transform_like_any_other(backend):
    augment = pickle.loads(pickle.dumps(wf.Compose([Vignette(0.5, p=1), wf.HorizontalFlip(p=1)], backend=backend)))
    expected = IMAGE * (1 - 0.5 * ((X / 37 - 0.5) ** 2 + (Y / 21 - 0.5) ** 2))
    np.testing.assert_allclose(augment(image=IMAGE)["image"], expected[:, ::-1], atol=1e-6)
    assert wf.from_dict(wf.to_dict(augment)) == augment
    with pytest.raises(ValueError, match="Vignette: strength: the range"):
        Vignette((2, 1))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda xp, v: (v > 0.5) * v + (~(v > 0.5) & (v != 0)) / 4, lambda v: np.where(v > 0.5, v, (v != 0) / 4)),
        (lambda xp, v: xp.where((v < 0.1) | (v >= 0.9), 2, -v), lambda v: np.where((v < 0.1) | (v >= 0.9), 2, -v)),
        (lambda xp, v: (v + 0.001) % 0.3 + (v + 0.001) // 0.5, lambda v: (v + 0.001) % 0.3 + (v + 0.001) // 0.5),
        (lambda xp, v: v**2.2 + 2**v + xp.cos(v * xp.pi), lambda v: v**2.2 + 2**v + np.cos(v * np.pi)),
        (
            lambda xp, v: xp.sqrt(v - 0.5) + xp.log(1 + v) * xp.exp(1),
            lambda v: np.sqrt(np.fmax(v - 0.5, 0)) + np.log1p(v) * np.e,
        ),
        (lambda xp, v: np.float32(2) / (1 + abs(xp.clip(v, 0.2, 0.4))), lambda v: 2 / (1 + np.clip(v, 0.2, 0.4))),
        (lambda xp, v: 0.25, lambda v: np.full_like(v, 0.25)),
    ],
)
def test_operators_and_functions(backend, function, expected):
    augment = wf.Compose([wf.pixel_transform(function, clamps=False)(p=1)], backend=backend)
    np.testing.assert_allclose(augment(image=IMAGE)["image"], expected(IMAGE), atol=1e-5)


def test_a_formula_may_mix_channels_and_draw_noise(backend):
    @wf.pixel_transform(mixes=True, clamps=False)
    def Mixed(xp, rgb):
        return [rgb[2] - rgb[0], xp.uniform(), xp.uniform(), xp.normal()]

    result = wf.Compose([Mixed(p=1)], backend=backend)(image=IMAGE, key=0)["image"].reshape(-1, 4)
    np.testing.assert_allclose(result[:, 0], (IMAGE[..., 2] - IMAGE[..., 0]).ravel(), atol=1e-6)
    np.testing.assert_allclose(np.cov(result[:, 1:].T), np.diag([1 / 12, 1 / 12, 1]), atol=0.03, rtol=0.15)


def test_a_formula_fuses_with_all_but_a_later_interpolation():
    def passes(transform):
        return wf.Compose([wf.Rotate(p=1), transform, wf.Rotate(p=1)]).explain(image=photo()).count("pass ")

    assert passes(Ripple(p=1)) == 1 and passes(Vignette(p=1)) == 2
    assert "pass 2" not in wf.Compose([wf.Rotate(p=1), Vignette(p=1), wf.Transpose(p=1)]).explain(image=photo())


def test_a_coordinate_map_moves_pixels_and_labels(backend):
    augment = wf.Compose([Ripple(3, p=1)], keypoint_params=wf.KeypointParams("xy", origin="corner"), backend=backend)
    at = np.array([Y, X + 3 * np.sin(Y / 9)])[..., 0] - 0.5
    expected = ndimage.map_coordinates(IMAGE[..., 0], at, order=1, mode="grid-constant")
    np.testing.assert_allclose(augment(image=IMAGE[..., 0])["image"], expected, atol=1e-4)
    result = augment(image=blob(64, 64, 30.5, 20.5), keypoints=[(30.5, 20.5)])
    np.testing.assert_allclose(result["keypoints"][0], centroid(result["image"]), atol=0.25)


def branches(xp, value):
    if value > 0.5:
        return value
    return 0


def uses_math(xp, value):
    return math.sin(value)


def uses_numpy(xp, value):
    return np.tanh(value)


def misspells(xp, value):
    return xp.minimun(value, 1)


@pytest.mark.parametrize(
    ("function", "text"),
    [(branches, "if value > 0.5"), (uses_math, "math.sin"), (uses_numpy, "np.tanh"), (misspells, "xp.minimun")],
)
def test_what_can_not_be_traced_is_shown_with_its_line(backend, function, text):
    line = function.__code__.co_firstlineno + 1
    with pytest.raises(
        TypeError, match=f"(?s){function.__name__}: can't trace .*test_formulas.py, line {line}: .*{text}"
    ):
        wf.Compose([wf.pixel_transform(function)(p=1)], backend=backend)(image=IMAGE)


def test_a_wrong_result_or_parameter_is_refused():
    with pytest.raises(TypeError, match="must return x and y"):
        wf.map_transform(lambda xp, x, y: x)(p=1)(image=IMAGE)
    with pytest.raises(TypeError, match="give the parameter 'gain' a default"):
        wf.pixel_transform(lambda xp, value, gain: value)


GAIN = 1.0


def test_globals_and_closures_are_read_at_every_draw(backend, monkeypatch):
    schedule = {"offset": 0.0, "inverts": False, "shift": 0}

    @wf.pixel_transform
    def Scheduled(xp, value):
        value = value * GAIN + schedule["offset"]
        return 1 - value if schedule["inverts"] else value

    shifted = wf.map_transform(lambda xp, x, y: (x + schedule["shift"], y))(border_mode="wrap", p=1)
    augment = wf.Compose([shifted, Scheduled(p=1)], backend=backend)
    for call in range(60):  # past the draws in Python
        monkeypatch.setitem(globals(), "GAIN", 1 - call / 100)
        schedule.update(offset=call / 200, inverts=call % 7 == 0, shift=call % 5)
        expected = np.roll(IMAGE, -(call % 5), 1) * GAIN + call / 200
        np.testing.assert_allclose(augment(image=IMAGE)["image"], expected if call % 7 else 1 - expected, atol=1e-5)


def test_formulas_that_differ_only_in_numbers_share_their_code():
    def step(gain):
        return wf.pixel_transform(lambda xp, value: value * gain)(p=1).draw(
            Rng(0), Frame(Layer(IMAGE).form, Rng, None)
        )[0]

    assert step(0.25).formula is step(0.5).formula


def test_nan_stays_unless_a_formula_looks_for_it(backend):
    def result(function):
        return wf.Compose([wf.pixel_transform(function)(p=1)], backend=backend)(image=np.float32([[np.nan, 0.5]]))

    np.testing.assert_array_equal(result(lambda xp, v: xp.clip(v, 0, 0.25))["image"], [[np.nan, 0.25]])
    np.testing.assert_array_equal(result(lambda xp, v: xp.where(v == v, v, 1))["image"], [[1, 0.5]])
