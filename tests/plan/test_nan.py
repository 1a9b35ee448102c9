"""Statistics skip what is not finite, and a NaN pixel stays NaN. The reference is the same picture without it."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.transforms import smauglab

from tests.catalogue import Row, rows
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.support.devices import on_device, on_host
from tests.support.pictures import as_type, photo
from tests.support.scans import phantom

NORMALIZATIONS = "standard", "image", "image_per_channel", "min_max", "min_max_per_channel"
NORMALIZE = [Row("Normalize", {"normalization": name, "max_pixel_value": 1}) for name in NORMALIZATIONS]
PICTURE_ROWS = [row for row in (*rows(), *NORMALIZE) if 3 in row.channels and not row.moves]
DROP = "GlassBlur", "Downscale", "SimulateLowResolution", "AtLeastOneBBoxRandomCrop", "RandomScharrGPU"
"""These never read some pixels."""
SPREAD = "ZoomBlur", "Motion3D", "GibbsRinging"
"""Each of their pixels is a sum of many distant ones."""


def each(selected):
    return pytest.mark.parametrize("row", selected, ids=[row.name for row in selected])


def check(name, clean, spoilt, place, most_lost):
    lost = np.isnan(spoilt)
    painted_over = clean == spoilt
    assert name in DROP or (lost | painted_over)[place].all()
    assert lost.mean() < most_lost or name in SPREAD
    assert np.abs(clean - spoilt)[~lost].sum() <= 0.05 * clean.std() * clean.size


@each(PICTURE_ROWS)
def test_nan_in_a_picture(row):
    clean = as_type(photo(), np.float32)
    spoilt = clean.copy()
    spoilt[68:73, 88:93] = np.nan
    augment = wf.Compose([row.make()])
    check(row.name, *(augment(image=pixels, key=1, **row.data)["image"] for pixels in (clean, spoilt)), (70, 90), 0.05)
    assert np.isnan(augment(image=clean * np.nan, key=1, **row.data)["image"]).any() or "Dropout" in row.name


NEED_ARGUMENTS = "RandomChooseGPU", "RandomDomainTransferGPU"
SMAUGLAB = [Row(name) for name in smauglab.__all__ if name.endswith("GPU") and name not in NEED_ARGUMENTS]


@each(INTENSITY_ROWS + SMAUGLAB)
def test_one_nan_in_a_volume(row):
    clean, labels = phantom((24, 28, 32))
    clean = clean.astype(np.float32)
    spoilt = clean.copy()
    spoilt[12, 14, 16] = np.nan
    augment = wf.Compose([row.make()])
    results = (augment(volume=pixels, mask3d=labels + 1, key=1)["volume"] for pixels in (clean, spoilt))
    check(row.name, *results, (12, 14, 16), 0.1)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("backend", ["cpu", "array", "torch", pytest.param("triton", marks=pytest.mark.device)])
def test_statistics_are_those_of_the_finite_pixels(backend, odd):
    image = as_type(photo(37, 41), np.float32)
    image[5, 5], image[20:, 30:, 1] = odd, odd
    known = np.where(np.isfinite(image), image, np.nan)
    low, high = np.nanmin(known, (0, 1)), np.nanmax(known, (0, 1))
    expected = {
        "image": (known - np.nanmean(known)) / np.nanstd(known),
        "image_per_channel": (known - np.nanmean(known, (0, 1))) / np.nanstd(known, (0, 1)),
        "min_max_per_channel": (known - low) / (high - low),
    }
    for name, right in expected.items():
        augment = wf.Compose([wf.Normalize(normalization=name)], backend=backend.replace("torch", "array"))
        on_tensors = backend in ("torch", "triton")
        got = on_host(augment(image=on_device(image))["image"]) if on_tensors else augment(image=image)["image"]
        np.testing.assert_array_equal(np.isnan(got), np.isnan(image))
        np.testing.assert_allclose(got[np.isfinite(image)], right[np.isfinite(image)], atol=2e-3)


def test_a_hole_covers_nan_and_a_shuffle_moves_it(backend):
    image = np.full((8, 8, 3), 0.5, np.float32)
    image[..., 0] = np.nan
    hole = wf.CoarseDropout((1, 1), (8, 8), (8, 8), fill="random", p=1)
    assert np.isfinite(wf.Compose([hole], backend=backend)(image=image)["image"]).all()
    for key in range(4):
        shuffled = wf.Compose([wf.ChannelShuffle(p=1)], backend=backend)(image=image, key=key)["image"]
        assert np.isnan(shuffled).sum() == 64
