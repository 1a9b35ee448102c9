"""Weather against Albumentations: the picture from the same drawn parameters, and the statistics of whole draws."""

from dataclasses import dataclass
from types import SimpleNamespace

import albumentations
import numpy as np
import pytest
from albumentations.augmentations.pixel import functional

import warpfold as wf
from warpfold.steps import Layer
from warpfold.transforms.base import Transform
from warpfold.transforms.weather import flare, fog, gravel, shadow, snow

from tests.support.pictures import distance, photo

CANVAS = 163, 121


@dataclass
class Replaying(Transform):
    make: object
    p: float = 1

    def draw(self, rng, frame):
        return self.make(rng, frame)


def ours(make):
    return wf.Compose([Replaying(make)], seed=0)(image=photo())["image"]


def theirs(name, seed=0, **arguments):
    """Albumentations' picture, and what it drew."""
    transform = getattr(albumentations, name)(**arguments, p=1)
    transform.set_random_seed(seed)
    return transform(image=photo().copy())["image"], transform.params


def assert_same(result, expected, within=1.5):
    """Also for a faint effect, the error must be a small part of it."""
    assert distance(result, expected) <= min(within, distance(photo(), expected) / 4)


@pytest.mark.parametrize("seed", range(3))
def test_fog(seed):
    expected, drawn = theirs("RandomFog", seed, alpha_coef=0.15)
    discs = np.column_stack([drawn["particle_positions"], drawn["radiuses"]])
    assert_same(ours(lambda *_: fog.fog(CANVAS, discs, 0.15 * drawn["intensity"])), expected, 0.7)


def test_gravel():
    expected, drawn = theirs("RandomGravel", number_of_patches=300)
    assert_same(ours(lambda *_: gravel.gravel(CANVAS, drawn["gravels_infos"])), expected, 0.8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"blur_value": 4, "drop_color": (40, 90, 250), "brightness_coefficient": 1, "drop_length": 40},
        {"drop_width": 2, "rain_type": "drizzle"},
        {"drop_width": 5, "rain_type": "drizzle"},
    ],
)
def test_rain(seed, arguments):
    expected, drawn = theirs("RandomRain", seed, **arguments)
    rain, drops = wf.RandomRain(**arguments), [drawn[name] for name in ("rain_drops", "slant", "drop_length")]
    assert_same(ours(lambda _, frame: rain._steps(frame, *drops)), expected)


@pytest.mark.parametrize("seed", range(3))
def test_shadow(seed):
    expected, drawn = theirs("RandomShadow", seed, shadow_roi=(0, 0, 1, 1), shadow_intensity_range=(0.4, 0.7))
    polygons = list(zip((np.array(drawn["vertices_list"]) + 0.5).tolist(), drawn["intensities"]))
    assert_same(ours(lambda *_: [shadow.shadow(*polygon) for polygon in polygons]), expected)


def test_snow_texture():
    noise = np.random.default_rng(0).normal(0.5, 0.3, (121, 163, 1))
    once = functional.cv2.GaussianBlur(noise, (0, 0), 1)
    expected = functional.add_snow_texture(photo(), 0.15, 2.5, once, np.zeros((121, 163), bool))
    grain = Layer(noise, snow._GRAIN)
    assert_same(ours(lambda _, frame: [wf.RandomSnow()._frosted(frame, 0.15, grain, 0, 0)]), expected)


def test_deep_snow_leaves_white_bright():
    white = np.full((40, 40, 3), 255, np.uint8)
    assert wf.RandomSnow(2.5, (1, 1), "texture", p=1)(image=white)["image"].max(-1).min() > 200


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["overlay", "physics_based"])
@pytest.mark.parametrize("radius", [45, 400])
def test_sun_flare(seed, method, radius):
    arguments = {"method": method, "src_radius": radius, "src_color": (255, 220, 150)}
    expected, drawn = theirs("RandomSunFlare", seed, **arguments)
    sun, ghosts = wf.RandomSunFlare(**arguments), [flare.Ghost(*circle) for circle in drawn["circles"]]
    assert_same(ours(lambda _, frame: sun._steps(frame, drawn["flare_center"], ghosts)), expected)


def test_overlapping_ghosts_build_up_in_order():
    ghosts = [flare.Ghost(0.2, (40 + 15 * i, 50), 50 - 4 * i, (40 * i, 255 - 30 * i, 90)) for i in range(6)]
    expected = functional.add_sun_flare_overlay(photo(), (0, 0), 2, (255, 255, 255), ghosts)
    assert_same(ours(lambda _, frame: wf.RandomSunFlare(src_radius=2)._steps(frame, (0, 0), ghosts)), expected, 0.5)


@pytest.mark.parametrize("arguments", [{}, {"mode": "mud"}, {"mode": "mud", "color": (0, 200, 90)}])
def test_spatter(arguments):
    expected, _ = theirs("Spatter", 5, **arguments)
    noise = np.random.default_rng(5).normal(0.65, 0.3, (121, 163, 1))
    assert_same(ours(lambda rng, frame: wf.Spatter(**arguments)._steps(rng, frame, noise, [])), expected, 0.3)


def test_light_falls_from_each_corner():
    light = wf.Compose([wf.Illumination("corner", (0.2, 0.2), "brighten", p=1)])
    expected = [functional.apply_corner_illumination(photo(), 0.2, corner) for corner in range(4)]
    results = [light(image=photo(), key=key)["image"] for key in range(24)]
    distances = np.array([[distance(result, picture) for picture in expected] for result in results])
    assert distances.min(0).max() < 0.6 and distances.min(1).max() < 0.6


class SameNoise:
    """A generator that gives both libraries one stream of noise, each in its own layout."""

    def __init__(self):
        self.generator = np.random.default_rng(0)

    def random(self, shape, dtype):
        return self.generator.random(shape, dtype)

    def singles(self, count):
        return self.random(count, np.float32)

    def uniform(self, low, high, shape):
        if shape == (3, 3):
            return low + (high - low) * self.random(shape, np.float32)
        side = shape[0] // 2 + 1
        grid = np.empty((2 * side, 2 * side))
        grid[::2, ::2], grid[1::2, 1::2], grid[::2, 1::2], grid[1::2, ::2] = self.random((4, side, side), np.float32)
        return low + (high - low) * grid[:-1, :-1]


@pytest.mark.parametrize("roughness", [0.4, 3])
def test_plasma(roughness):
    pattern = functional.generate_plasma_pattern((121, 163), roughness, SameNoise())

    rng = SimpleNamespace(uniform=min, bits=SameNoise, named=lambda name, value, **_: value)
    shade = wf.PlasmaShadow((0.6, 0.6), roughness=roughness)
    expected = functional.apply_plasma_shadow(photo(), 0.6, pattern)
    assert_same(ours(lambda _, frame: shade.draw(rng, frame)), expected, 0.6)
    for brightness, contrast in ((0.2, 0.5), (0, 0.8), (0.3, 0)):
        change = wf.PlasmaBrightnessContrast((brightness,) * 2, (contrast,) * 2, roughness=roughness)
        expected = functional.apply_plasma_brightness_contrast(photo(), brightness, contrast, pattern)
        assert_same(ours(lambda _, frame, change=change: change.draw(rng, frame)), expected, 0.6)


@pytest.mark.parametrize(("brightness", "contrast"), [(0.1, 0), (0, 0.3)])
def test_a_negative_plasma_change_is_the_opposite_of_a_positive_one(brightness, contrast):
    image = photo() / 510 + 0.25
    changes = (wf.PlasmaBrightnessContrast((s * brightness,) * 2, (s * contrast,) * 2, p=1) for s in (1, -1))
    up, down = (wf.Compose([change], seed=0)(image=image)["image"] - image for change in changes)
    assert np.abs(up).mean() > 0.01
    np.testing.assert_allclose(down, -up, atol=1e-6)


def test_plasma_size_sets_the_grain():
    def roughness(size):
        shade = wf.Compose([wf.PlasmaShadow(plasma_size=size, p=1)], seed=0)
        return np.abs(np.diff(shade(image=np.ones((128, 128), np.float32))["image"])).mean()

    assert roughness(1) == 0 and roughness(16) * 4 < roughness(128) == roughness(4096)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Illumination", {}),
        ("Illumination", {"mode": "gaussian"}),
        ("PlasmaBrightnessContrast", {"brightness_range": (0, 0.3), "contrast_range": (0, 0.3)}),
        ("PlasmaShadow", {}),
        ("RandomFog", {}),
        ("RandomGravel", {"number_of_patches": 30, "gravel_roi": (0, 0.1, 1, 1)}),
        *(("RandomRain", {"rain_type": kind}) for kind in ("default", "drizzle", "heavy", "torrential")),
        ("RandomShadow", {}),
        ("RandomSnow", {}),
        ("RandomSnow", {"method": "texture"}),
        ("RandomSunFlare", {"src_radius": 40}),
        ("Spatter", {}),
        ("Spatter", {"mode": "mud"}),
        ("Spatter", {"mode": "mud", "cutout_threshold": (1, 1)}),
    ],
)
def test_draws_change_each_part_of_the_image_as_albumentations_do(name, arguments):
    image, draws = np.full((72, 96, 3), (90, 110, 130), np.uint8), 100

    def changes(library):
        augment = library.Compose([getattr(library, name)(**arguments, p=1)], seed=0)
        change = np.array([augment(image=image)["image"] for _ in range(draws)], np.float32) - image
        blocks = change.reshape(draws, 3, 24, 3, 96)
        return np.stack([blocks.mean((2, 4)), np.sqrt(np.square(blocks).mean((2, 4)))], -1)

    one, other = changes(wf), changes(albumentations)
    error = np.sqrt((one.var(0) + other.var(0)) / draws)
    assert (np.abs(one.mean(0) - other.mean(0)) < 3.5 * error + 0.8).all()
