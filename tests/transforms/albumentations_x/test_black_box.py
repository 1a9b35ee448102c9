"""Comparisons with AlbumentationsX itself, which is only run. They are skipped unless it hides Albumentations."""

import inspect

import albumentations as X
import numpy as np
import pytest

import warpfold as wf
from warpfold.transforms import albumentations_x

from tests.support.pictures import distance, photo, smooth, speckle
from tests.support.releases import run_with

RELEASES = ["albumentationsx==2.5.1", "albucore==0.2.21", "numkong==7.8.7"]
IS_X = hasattr(X, "Halftone")
with_x = pytest.mark.skipif(not IS_X, reason="needs AlbumentationsX")
VOLUME = np.stack([photo(36, 44)[shift : shift + 24, 8:40] for shift in range(12)])


@pytest.mark.slow
def test_against_albumentationsx(monkeypatch):
    monkeypatch.setenv("ALBUMENTATIONS_NO_TELEMETRY", "1")
    run_with(RELEASES, __file__, "--tb=no", "-rfE", "--disable-warnings")


def sample_for(name):
    if name.endswith(("3D", "Artifact")):
        return "volume", {"volume": VOLUME}
    further = {
        "Colorize": {"image": photo()[..., :1].copy()},
        "GuidedCoarseDropout": {"dropout_region": smooth(121, 163)[..., 0] > 128},
        "CopyAndPaste": {"copy_paste_metadata": [{"image": photo(300, 200), "mask": np.uint8(speckle(300, 200) > 9)}]},
    }
    return "image", {"image": photo().copy(), **further.get(name, {})}


def results(library, name, arguments, count=1):
    target, data = sample_for(name)
    augment = library.Compose([getattr(library, name)(**arguments, p=1)], seed=0)
    return [augment(**data)[target] for _ in range(count)]


def each(cases):
    return pytest.mark.parametrize(("name", "arguments", "limit"), cases if IS_X else cases[:1])


@with_x
def test_arguments_and_defaults():
    for name in albumentations_x.__all__:
        theirs = dict(inspect.signature(getattr(X, name).__init__).parameters)
        del theirs["self"]
        assert list(inspect.signature(getattr(wf, name)).parameters) == list(theirs), name
        needed = {"size": (4,) * (2 + name.endswith("3D")), "num_frames": 2}
        ours = getattr(wf, name)(**{key: needed[key] for key in theirs.keys() & needed})
        for key in theirs.keys() - needed:
            assert getattr(ours, key) == theirs[key].default, (name, key)


@with_x
@each(
    [
        *[
            ("AtmosphericFog", {"density_range": (2, 2), "depth_mode": mode}, 0.6)
            for mode in ("linear", "diagonal", "radial")
        ],
        *[
            ("Anisotropy3D", {"num_axes_range": (3, 3), "downscale_factor_range": (2.3, 2.3), "antialias": on}, 1)
            for on in (True, False)
        ],
        ("ChannelSwap", {}, 0),
        ("Colorize", {"black_range": ((9, 0, 90),) * 2, "mid_range": ((200, 9, 90),) * 2}, 0.6),
        ("Dithering", {"method": "ordered", "color_mode": "per_channel"}, 1),
        *[("Enhance", {"mode": mode, "alpha_range": (0.7, 0.7)}, 0.1) for mode in ("edge", "detail")],
        ("ExposureMatching", {"target_mean_range": (0.6, 0.6)}, 0.6),
        (
            "GhostingArtifact",
            {"num_ghosts_range": (3, 3), "intensity_range": (0.8, 0.8), "restore_range": (0.2, 0.2)},
            0.1,
        ),
        ("GibbsRinging", {"retained_fraction_range": (0.4, 0.4)}, 0.1),
        ("Halftone", {"dot_size_range": (10, 10), "blend_range": (0.2, 0.2)}, 5),
        (
            "LensFlare",
            {
                "flare_roi": (0.2, 0.2, 0.201, 0.201),
                "num_ghosts_range": (4, 4),
                "intensity_range": (0.5, 0.5),
                "num_rays_range": (40, 40),
                "bloom_range": (0.04, 0.04),
            },
            4,
        ),
        ("LetterBox", {"size": (90, 100), "fill": 114}, 0.5),
        ("ModeFilter", {"kernel_range": (5, 5)}, 0),
        ("Vignetting", {"intensity_range": (0.7, 0.7), "center_range": (0.4, 0.4)}, 0.6),
    ]
)
def test_fixed_pictures(name, arguments, limit):
    found = distance(*results(wf, name, arguments), *results(X, name, arguments))
    assert found <= limit, found


def statistics(pictures, source):
    """The mean over the draws, and its standard error, of the level, the contrast, the roughness and the change."""
    rows = []
    for picture in map(np.float64, pictures):
        change = np.abs(picture - source).mean() if picture.shape == source.shape else 0
        rows.append([picture.mean(), picture.std(), np.abs(np.diff(picture, axis=1)).mean(), change])
    return np.mean(rows, axis=0), np.std(rows, axis=0) / len(rows) ** 0.5


RANDOM = "Anisotropy3D CopyAndPaste FilmGrain GridMask GridShuffle3D GuidedCoarseDropout KSpaceSpikeNoise LensFlare"
RANDOM += " MotionArtifact PhotoMetricDistort PixelSpread RicianNoise StochasticConvolution WaterRefraction"


@with_x
@each(
    [
        *[(name, {}, 0.5) for name in RANDOM.split()],
        ("AnnotationArtifacts", {}, 2),
        ("Anisotropy3D", {"num_axes_range": (2, 3)}, 0.5),
        ("Dithering", {"method": "random"}, 0.5),
        *[("Dithering", {"error_diffusion_algorithm": name}, 2) for name in ("floyd_steinberg", "atkinson", "sierra")],
        ("Halftone", {}, 3),
        ("MotionArtifact", {"rotate_range": (12, 12), "translate_percent_range": (0.1, 0.1), "axis": 1}, 0.5),
        *[
            ("RandomResizedCrop3D", {"size": (8, 8, 8), "sampling_method": way}, 0.5)
            for way in ("standard", "uniform_scale")
        ],
    ]
)
def test_statistics_of_whole_draws(name, arguments, limit):
    target, data = sample_for(name)
    count = 2 if name == "Dithering" else 60
    (ours, our_error), (theirs, their_error) = (
        statistics(results(library, name, arguments, count), data[target]) for library in (wf, X)
    )
    assert (np.abs(ours - theirs) <= 3.5 * np.hypot(our_error, their_error) + limit).all(), f"{ours} {theirs}"


@with_x
def test_subset_crops_have_the_same_sizes():
    boxes = np.array([[10, 10, 30, 30], [60, 40, 90, 60], [130, 70, 150, 90.0]])
    means = []
    for library in (wf, X):
        augment = library.Compose([library.BBoxSubsetSafeRandomCrop()], library.BboxParams("pascal_voc"), seed=0)
        means.append(np.mean([augment(image=photo(), bboxes=boxes)["image"].shape for _ in range(300)], axis=0))
    np.testing.assert_allclose(*means, atol=5)
