"""What the catalogue's rows can't show about the filter transforms."""

import itertools
from collections import Counter

import albumentations
import cv2
import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf
from warpfold.transforms.filters import codecs

from tests.support.pictures import as_type, distance, photo, speckle


def responses(library, name, draws=1200, **arguments):
    """What each of many draws makes of one bright pixel: its kernel, turned round."""
    spot = np.zeros((15, 15), np.float32)
    spot[7, 7] = 1
    augment = library.Compose([getattr(library, name)(**arguments, p=1)], seed=0)
    return np.array([augment(image=spot)["image"] for _ in range(draws)])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Blur", {"blur_limit": 9}),
        ("MotionBlur", {"blur_limit": (5, 11), "angle_range": (10, 70), "direction_range": (-0.2, 1)}),
        ("AdvancedBlur", {"sigma_x_limit": (1, 3), "rotate_limit": (10, 50), "noise_limit": (0.2, 1.8)}),
    ],
)
def test_kernels_are_distributed_as_albumentations(name, arguments):
    ours, theirs = (responses(library, name, **arguments) for library in (wf, albumentations))
    assert np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).sum() < 0.15
    assert (ours**2).sum() == pytest.approx((theirs**2).sum(), rel=0.1)


@pytest.mark.parametrize(
    ("given", "parsed"), [(7, (3, 7)), (1, (3, 3)), ((0, 4), (3, 5)), ([4, 8], (5, 9)), ((9, 5), (5, 5))]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sizes_are_raised_to_odd(given, parsed):
    assert wf.Blur(given).blur_limit == albumentations.Blur(given).blur_limit == parsed


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Sharpen", {"method": "gaussian", "alpha": (0.8, 0.8), "kernel_size": 7, "sigma": 1.5}),
        ("Defocus", {"radius": (2, 2), "alias_blur": 0}),
        ("RingingOvershoot", {"blur_limit": (31, 31), "cutoff": (3.1, 3.1)}),
        *(("UnsharpMask", {"blur_limit": (n, n), "alpha": (1, 1), "threshold": 4}) for n in (3, 5, 9, 13)),
        ("ZoomBlur", {"max_factor": (1.5, 1.5), "step_factor": (0.11, 0.11)}),
    ],
)
def test_floats_are_albumentations(name, arguments):
    image = as_type(photo(), np.float32)
    ours, theirs = (getattr(library, name)(**arguments, p=1)(image=image)["image"] for library in (wf, albumentations))
    assert distance(ours, theirs) < 0.05


@pytest.mark.parametrize("name", ["Sharpen", "Emboss", "RingingOvershoot", "UnsharpMask"])
def test_overshoot_is_cut_only_where_there_is_a_range(name, backend):
    def run(image, value_range):
        augment = wf.Compose([getattr(wf, name)(p=1)], backend=backend, value_range=value_range)
        return augment(image=image, key=0)["image"]

    image = np.kron(speckle(4, 5) > 127, np.ones((6, 6), np.float32))
    free = run(image, None)
    assert free.min() < -0.01 and free.max() > 1.01
    np.testing.assert_allclose(run(image * 4 - 1, (-1, 3)), free.clip(0, 1) * 4 - 1, atol=1e-4)


@pytest.mark.parametrize("scale", [(2, 3), (4, 4), 5, (9, 6), (15, 21)])
@pytest.mark.parametrize("operation", ["erosion", "dilation"])
def test_morphology_selects_the_same_cells_in_images_and_masks(scale, operation, backend):
    image, ramp = speckle(13, 29), np.arange(256)
    expected = albumentations.Morphological(scale, operation, p=1)(image=image)["image"]
    augment = wf.Compose([wf.Morphological(scale, operation, p=1), wf.HorizontalFlip(p=1)], backend=backend)
    for ids in ramp + 2**60, ramp > 200, ramp * 1e-12 + 1, (ramp - 128).astype(np.int8):
        result = augment(image=image, mask=ids[image])
        np.testing.assert_array_equal(result["image"], expected[:, ::-1])
        np.testing.assert_array_equal(result["mask"], ids[expected[:, ::-1]], strict=True)


@pytest.mark.parametrize("scale", [0.001, 0.25, 0.43, 1])
def test_nearest_downscale_is_two_resizes(scale, backend):
    later = [wf.PadIfNeeded(131, 170), wf.VerticalFlip(p=1), wf.Crop(9, 0, 100, 128)]
    resizes = [wf.Resize(max(round(121 * scale), 1), max(round(163 * scale), 1), 0), wf.Resize(121, 163, 0)]
    expected = wf.Compose(resizes + later, fuse=False)(image=photo())["image"]
    augment = wf.Compose([wf.Downscale((scale, scale), p=1), *later], backend=backend)
    for _ in range(5):
        np.testing.assert_array_equal(augment(image=photo())["image"], expected)


def test_nearest_downscale_samples_centres():
    arguments = {"interpolation_pair": dict.fromkeys(("downscale", "upscale"), cv2.INTER_NEAREST_EXACT), "p": 1}
    ours, theirs = (library.Downscale(**arguments)(image=photo(120, 160))["image"] for library in (wf, albumentations))
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("mode", ["fast", "exact"])
def test_glass_scatters_as_far_as_albumentations(mode):
    rows = np.indices((90, 90), np.float32)[0] / 100
    ours, theirs = (
        library.Compose([library.GlassBlur(0.01, 3, 2, mode, p=1)], seed=0)(image=rows)["image"] - rows
        for library in (wf, albumentations)
    )
    assert ours[15:-15, 15:-15].std() == pytest.approx(theirs[15:-15, 15:-15].std(), rel=0.1)
    assert abs(ours.mean()) < 0.002


def test_exact_glass_keeps_every_pixel():
    image = speckle(20, 30, 3)
    result = wf.GlassBlur(0, mode="exact", p=1)(image=image)["image"]
    before, after = (Counter(map(bytes, picture.reshape(-1, 3))) for picture in (image, result))
    assert before == after and (result != image).mean() > 0.4


def test_a_tiny_zoom_step_is_raised():
    image = photo(20, 30)
    fine, coarse = (wf.ZoomBlur((1.3, 1.3), (s, s), p=1)(image=image)["image"] for s in (0, 0.005))
    assert distance(fine, coarse) < 1 < distance(fine, image)


@pytest.mark.parametrize("kind", ["jpeg", "webp"])
@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_compression_is_albumentations(kind, channels):
    image, arguments = photo(41, 53)[..., [0, 1, 2, 1, 0][:channels]], (kind, (35, 35))
    expected = wf.ImageCompression(*arguments, p=1)(image=image)["image"]
    assert distance(expected, albumentations.ImageCompression(*arguments, p=1)(image=image)["image"]) < 0.5


@pytest.mark.parametrize("channels", [1, 3])
def test_generated_jpeg_gives_libjpegs_bytes(channels):
    sides = 1, 2, 3, 4, 5, 8, 15, 16, 17, 31, 32, 33, 50, 70
    for number, size in enumerate(itertools.product(sides, sides)):
        image = np.ascontiguousarray((photo(*size) if number % 2 else speckle(*size, 3))[..., :channels])
        quality = 1 + number * 37 % 100
        np.testing.assert_array_equal(
            codecs.compressed("jpeg", quality, image), codecs.by_pillow("jpeg", quality, image)
        )


def test_superpixels_replace_their_share():
    image = speckle(100, 100, 3)
    result = wf.Compose([wf.Superpixels((0.3, 0.3), p=1)], seed=0)(image=image)["image"]
    assert (result != image).any(axis=-1).mean() == pytest.approx(0.3, abs=0.12)
    np.testing.assert_allclose(result.mean(axis=(0, 1)), image.mean(axis=(0, 1)), atol=0.2)
    np.testing.assert_array_equal(wf.Superpixels(0, max_size=20, p=1)(image=image)["image"], image)


def test_medians_keep_the_depth_of_16_bit_images():
    image = np.random.default_rng(0).integers(0, 65536, (9, 40), np.uint16)
    result = wf.MedianBlur((7, 7), p=1)(image=image)["image"]
    np.testing.assert_array_equal(result, ndimage.median_filter(image, 7, mode="nearest"))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("MedianBlur", {"blur_limit": 10**6}, "at most 255"),
        ("Blur", {"blur_limit": (3, 5, 7)}, "2 values"),
        ("AdvancedBlur", {"beta_limit": (2, 3)}, "beta_limit"),
        ("AdvancedBlur", {"noise_limit": 0}, "noise_limit"),
        ("Downscale", {"interpolation_pair": {"upscale": 0}}, "downscale"),
        ("ImageCompression", {"compression_type": "webp"}, "16383"),
    ],
)
def test_refusals_name_their_cause(name, arguments, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        getattr(wf, name)(**arguments, p=1)(image=np.zeros((1, 20000), np.uint8))
