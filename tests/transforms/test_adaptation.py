"""FDA, HistogramMatching and PixelDistributionAdaptation."""

import albumentations as A
import numpy as np
import pytest
from albumentations.augmentations.mixing import domain_adaptation_functional as theirs
from PIL import Image

import warpfold as wf

from tests.support.pictures import as_type, distance, photo, smooth

REFERENCE = photo(90, 70)[..., [1, 2, 0]] // 2 + 40
FIXED = {
    "FDA": {"beta_limit": (0.1, 0.1)},
    "HistogramMatching": {"blend_ratio": (0.7, 0.7)},
    "PixelDistributionAdaptation": {"blend_ratio": (0.7, 0.7)},
}
each = pytest.mark.parametrize("name", FIXED)


def run(name, image, references, compose=None, key=0, **arguments):
    transform = getattr(wf, name)(**{**FIXED[name], **arguments}, metadata_key="others", p=1)
    return wf.Compose([transform], **compose or {})(image=image, others=references, key=key)["image"]


@pytest.mark.parametrize("shape", [(40, 40), (41, 70), (70, 33), (2, 2), (3, 3)])
@pytest.mark.parametrize("beta", [0, 0.035, 0.2, 0.5])
def test_fda_is_two_full_transforms(shape, beta):
    image, reference = as_type(photo(*shape), np.float32), as_type(photo(*shape)[::-1, :, ::-1] // 2, np.float32)
    result = run("FDA", image, [reference], beta_limit=(beta, beta))
    assert distance(result, theirs.fourier_domain_adaptation(image, reference, beta)) < 0.01


@pytest.mark.parametrize("kind", ["standard", "minmax"])
def test_pixel_distributions_are_scaled_as_by_albumentations_scalers(kind, backend):
    scaler, other = ({"standard": theirs.StandardScaler, "minmax": theirs.MinMaxScaler}[kind]() for _ in range(2))
    other.fit(REFERENCE.reshape(-1, 3) / 255)
    moved = other.inverse_transform(scaler.fit_transform(smooth().reshape(-1, 3) / 255)).reshape(smooth().shape)
    result = run("PixelDistributionAdaptation", smooth(), [REFERENCE], {"backend": backend}, transform_type=kind)
    assert distance(result, moved * 0.7 + smooth() / 255 * 0.3) < 0.3


@pytest.mark.parametrize("channels", [3, 9])
def test_pca_turns_the_colours_onto_the_references_axes(channels, backend):
    rng = np.random.default_rng(0)
    image = rng.normal(0.5, np.geomspace(0.005, 0.08, channels), (30, 40, channels))
    turn = np.linalg.qr(np.eye(channels) + rng.normal(0, 0.1, (channels, channels)))[0]
    reference = (image - 0.5) @ (turn * np.sign(turn.diagonal())) + 0.45
    result = run("PixelDistributionAdaptation", image, [reference[::-1]], {"backend": backend}, blend_ratio=(1, 1))
    assert distance(result, reference) < 0.05


@each
def test_an_image_adapted_to_itself_stays(name):
    for image in photo(), photo()[..., 0]:
        np.testing.assert_array_equal(run(name, image, [image]), image)


@each
def test_the_references_type_and_the_range_do_not_matter(name):
    wanted = run(name, photo(), [REFERENCE])
    for reference in as_type(REFERENCE, np.uint16), as_type(REFERENCE, np.float32), Image.fromarray(REFERENCE):
        assert distance(run(name, photo(), [reference]), wanted) < 0.1
    for reference in REFERENCE, REFERENCE / 127.5 - 1:
        result = run(name, photo() / 127.5 - 1, [reference], {"value_range": (-1, 1)})
        assert distance(result / 2 + 0.5, wanted) < 0.4


@each
def test_references_are_read_from_files_unless_the_call_has_some(name, tmp_path):
    Image.fromarray(REFERENCE).save(path := tmp_path / "reference.png")
    wanted = run(name, photo(), [REFERENCE])
    for arguments in {"reference_images": [path]}, {"reference_images": ["a"], "read_fn": {"a": REFERENCE}.get}:
        np.testing.assert_array_equal(run(name, photo(), None, **arguments), wanted)
    np.testing.assert_array_equal(run(name, photo(), [REFERENCE], reference_images=["absent.png"]), wanted)


def test_each_reference_is_drawn():
    flats = [np.full((4, 4, 3), level, np.uint8) for level in (10, 20, 30)]
    drawn = {run("HistogramMatching", smooth(), flats, key=key, blend_ratio=(1, 1)).max() for key in range(20)}
    assert drawn == {10, 20, 30}


def test_grey_histograms_match_as_in_albumentations():
    image, reference = photo()[..., 0].copy(), REFERENCE[..., 0].copy()
    wanted = A.HistogramMatching(blend_ratio=(0.7, 0.7), p=1)(image=image, hm_metadata=[reference])["image"]
    assert distance(run("HistogramMatching", image, [reference]), wanted) < 0.6


@each
@pytest.mark.parametrize("references", [None, [], REFERENCE, ["path.png"], [REFERENCE[..., 0]]])
def test_bad_references_are_refused_by_name(name, references):
    with pytest.raises((ValueError, TypeError), match=name):
        run(name, photo(), references)
