"""The distributions of noise, against SciPy's and Albumentations'."""

import albumentations
import numpy as np
import pytest
from scipy import stats

import warpfold as wf
from warpfold.steps.numpy_math import XP
from warpfold.transforms.noise.quantiles import QUANTILES, beta_quantiles, poisson_quantile

from tests.support.pictures import photo

ZEROS = np.zeros((150, 200, 3), np.float32)


def unclamped(transform, image=ZEROS, key=0, backend="cpu"):
    return wf.Compose([transform], backend=backend, value_range=None)(image=image, key=key)["image"]


def fixed(**values):
    return {name: (value, value) for name, value in values.items()}


def gap(values, distribution):
    return stats.kstest(np.ravel(values), distribution.cdf).statistic


DISTRIBUTIONS = [
    ("uniform", {"ranges": [(-0.1, 0.3)]}, stats.uniform(-0.1, 0.4)),
    ("gaussian", fixed(mean_range=0.1, std_range=0.2), stats.norm(0.1, 0.2)),
    ("laplace", fixed(mean_range=-0.1, scale_range=0.2), stats.laplace(-0.1, 0.2)),
    ("beta", fixed(alpha_range=0.6, beta_range=1.4, scale_range=0.3), stats.beta(0.6, 1.4, -0.3, 0.6)),
]


@pytest.mark.parametrize(("kind", "params", "distribution"), DISTRIBUTIONS, ids=[row[0] for row in DISTRIBUTIONS])
def test_additive_noise_has_its_distribution_in_each_mode(kind, params, distribution):
    each, shared, constant = (wf.AdditiveNoise(kind, mode, params, p=1) for mode in ("per_pixel", "shared", "constant"))
    noise = unclamped(each)
    assert gap(noise, distribution) < 0.006
    assert abs(np.corrcoef(noise.reshape(-1, 3).T)[0, 1]) < 0.02

    noise = unclamped(shared)
    assert gap(noise[..., 0], distribution) < 0.01 and (noise == noise[..., :1]).all()

    shifts = np.array([unclamped(constant, ZEROS[:2, :2], key) for key in range(400)])
    assert gap(shifts[:, 0, 0], distribution) < 0.05 and (shifts == shifts[:, :1, :1]).all()
    assert abs(np.corrcoef(shifts[:, 0, 0].T)[0, 1]) < 0.15


@pytest.mark.parametrize("mode", ["per_pixel", "shared"])
def test_each_channel_keeps_to_its_range(mode):
    ranges = [(-0.3, -0.2), (0, 0), (0.1, 0.5)]
    noise = unclamped(wf.AdditiveNoise("uniform", mode, {"ranges": ranges}, p=1)).reshape(-1, 3)
    np.testing.assert_allclose(np.transpose([noise.min(0), noise.max(0)]), ranges, atol=1e-3)


@pytest.mark.parametrize("approximation", [0, 0.25])
def test_approximate_noise_is_as_coarse_as_albumentations(approximation):
    def roughness(library):
        noise = library.AdditiveNoise("gaussian", "per_pixel", fixed(mean_range=0, std_range=0.1), approximation, p=1)
        image = library.Compose([noise], seed=0)(image=ZEROS + 0.5)["image"]
        return image.std(axis=(0, 1)).mean(), np.diff(image, axis=0).std(), np.diff(image, axis=1).std()

    np.testing.assert_allclose(roughness(wf), roughness(albumentations), rtol=0.05, atol=1e-3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rangs": [(0, 1)]}, "did you mean 'ranges'"),
        ({"ranges": []}, "empty"),
        ({"ranges": [(0, 2)]}, "ranges: must be"),
        ({"mean_range": (0, 0)}, r"uniform noise takes \['ranges'\]"),
    ],
)
def test_wrong_noise_params_are_refused(params, message):
    with pytest.raises(ValueError, match=f"AdditiveNoise: noise_params: .*{message}"):
        wf.AdditiveNoise(noise_params=params)


def test_takes_the_noise_params_that_albumentations_saves():
    saved = albumentations.AdditiveNoise("beta").noise_params
    ours, default = (unclamped(wf.AdditiveNoise("beta", noise_params=params, p=1)) for params in (saved, None))
    np.testing.assert_array_equal(ours, default)


@pytest.mark.parametrize("alpha", [0.01, 0.5, 1, 7, 1e5])
@pytest.mark.parametrize("beta", [0.03, 1.5, 400])
def test_beta_quantiles(alpha, beta):
    expected = stats.beta(alpha, beta).ppf((np.arange(QUANTILES) + 0.5) / QUANTILES)
    assert np.abs(beta_quantiles(alpha, beta).values - expected).mean() < 0.005 * expected.std() + 1e-6


@pytest.mark.parametrize("mean", [0, 1e-4, 0.05, 0.9, 1.99, 2, 3.3, 10, 250, 1e5])
def test_poisson_quantiles(mean):
    u = (np.arange(20000, dtype=np.float32) + 0.5) / 20000
    counts, expected = poisson_quantile(XP, u, np.float32(mean)), stats.poisson(mean).ppf(u)
    assert np.abs(counts - expected).max() <= 1
    assert np.abs(counts - expected).mean() < 0.005 * max(mean, 1) ** 0.5


@pytest.mark.parametrize("level", [0.2, 0.5, 0.9])
def test_shot_noise_counts_photons(backend, level):
    photons = unclamped(wf.ShotNoise((0.1, 0.1), p=1), ZEROS + level, backend=backend) ** 2.2 / 0.1
    np.testing.assert_allclose(photons, np.rint(photons), atol=1e-3)
    shares = np.bincount(np.rint(photons).astype(int).ravel()) / photons.size
    np.testing.assert_allclose(shares, stats.poisson(level**2.2 / 0.1).pmf(np.arange(len(shares))), atol=0.005)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("elementwise", [False, True])
def test_multiplicative_noise_varies_along_the_axes_asked_for(per_channel, elementwise):
    noise = wf.MultiplicativeNoise((0.5, 2), per_channel, elementwise, p=1)
    factors = np.array([unclamped(noise, ZEROS[:3, :4] + 2, key) / 2 for key in range(300)])
    assert gap(factors, stats.uniform(0.5, 1.5)) < 0.08
    assert [np.ptp(factors, axis).any() for axis in (1, 2, 3)] == [elementwise, elementwise, per_channel]


def test_salt_and_pepper_take_their_shares_of_whole_pixels():
    result = unclamped(wf.SaltAndPepper((0.2, 0.2), (0.25, 0.25), p=1), ZEROS + 0.5)
    np.testing.assert_allclose(
        [(result == level).all(-1).mean() for level in (1, 0, 0.5)], [0.05, 0.15, 0.8], atol=0.006
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ISONoise", fixed(color_shift=0.05, intensity=0.5)),
        ("ISONoise", fixed(color_shift=1, intensity=0.9)),
        ("ShotNoise", fixed(scale_range=0.2)),
        ("ShotNoise", fixed(scale_range=0.01)),
    ],
)
def test_changes_a_photo_as_albumentations_does(name, arguments):
    def changes(library):
        augment = library.Compose([getattr(library, name)(**arguments, p=1)], seed=0)
        change = np.array([augment(image=photo())["image"] for _ in range(4)]) - photo().astype(float)
        return np.sort(change.reshape(-1, 3), axis=0)

    assert np.abs(changes(wf) - changes(albumentations)).mean() < 0.4


def test_iso_noise_turns_the_hue_by_degrees():
    orange = ZEROS + np.float32([1, 0.5, 0])
    green = unclamped(wf.ISONoise((1, 1), (3, 3), p=1), orange)[..., 1]
    assert gap(green * 60, stats.norm(30, 3)) < 0.01
