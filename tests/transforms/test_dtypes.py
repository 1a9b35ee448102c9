"""ToFloat and FromFloat."""

import albumentations as A
import numpy as np
import pytest

import warpfold as wf

from tests.support.pictures import distance, photo


def run(backend, image, *transforms, **options):
    return wf.Compose(list(transforms), backend=backend, **options)(image=image)["image"]


def every_level(dtype):
    return np.arange(np.iinfo(dtype).max + 1, dtype=dtype).reshape(16, -1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("max_value", [None, 100, 4095.0])
@pytest.mark.parametrize("fuse", [True, False])
def test_integers_become_albumentations_floats_and_come_back(dtype, max_value, fuse, backend):
    image = every_level(dtype)
    floats = run(backend, image, wf.ToFloat(max_value))
    assert floats.dtype == np.float32
    np.testing.assert_allclose(floats, A.ToFloat(max_value)(image=image)["image"], rtol=3e-7)
    back = run(backend, image, wf.ToFloat(max_value), wf.FromFloat(dtype, max_value), fuse=fuse)
    assert back.dtype == dtype and (back == image).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("value_range", ["auto", (-8, 8), None])
def test_floats_keep_their_values(dtype, value_range, backend):
    result = run(backend, np.array([[-3, 0.25, 700]], dtype), wf.ToFloat(255), value_range=value_range)
    assert result.dtype == np.float32 and result.tolist() == [[-3, 0.25, 700]]


@pytest.mark.parametrize(("dtype", "max_value"), [("uint8", None), ("uint16", None), ("uint16", 1023), ("uint8", 300)])
def test_from_float_rounds_and_saturates(dtype, max_value, backend):
    image = np.random.default_rng(0).uniform(-0.5, 1.5, (20, 30, 3)).astype(np.float32)
    result = run(backend, image, wf.FromFloat(dtype, max_value))
    difference = result - A.FromFloat(dtype, max_value)(image=image)["image"].astype(int)
    assert result.dtype == dtype and np.abs(difference).max() <= 1 and difference.any(axis=2).mean() < 0.01


@pytest.mark.parametrize("value_range", ["auto", (-8, 8), None])
def test_from_float_may_give_floats(value_range, backend):
    result = run(backend, np.float32([[-1, 0.25, 2]]), wf.FromFloat("float64", 100), value_range=value_range)
    assert result.dtype == np.float64
    np.testing.assert_allclose(result, [[-100, 25, 200]], rtol=1e-5)


def test_later_steps_work_in_the_new_units(backend):
    def chain(library):
        brighten = library.RandomBrightnessContrast((0.3, 0.3), (0, 0), p=1)
        pad = library.PadIfNeeded(130, 170, fill=0.5)
        return [library.ToFloat(300), brighten, pad, library.FromFloat("uint16"), library.InvertImg(p=1)]

    assert distance(run(backend, photo(), *chain(wf)), A.Compose(chain(A))(image=photo())["image"]) < 0.01


def test_masks_keep_their_type():
    assert wf.ToFloat()(image=photo(), mask=photo()[..., 0])["mask"].dtype == np.uint8
