"""The steps that read more than their own pixel, on each back end, against NumPy and SciPy."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf
from warpfold.steps import (
    Branch,
    Call,
    Erase,
    Filter,
    Histogram,
    Keep,
    Layer,
    Map,
    Mix,
    Piece,
    Pixel,
    Readback,
    Statistic,
    Table,
    blank,
    formula,
    line,
)
from warpfold.steps.matrix import IDENTITY
from warpfold.transforms.base import Transform
from warpfold.transforms.geometry.crops import crop
from warpfold.transforms.geometry.flips import reorient

from tests.support.pictures import photo, speckle

IMAGE = speckle(37, 53, 3, dtype=np.float32)
BOX = Filter([(1 / 3,) * 3] * 2)


@dataclass
class Fixed(Transform):
    make: object
    p: float = 1

    def draw(self, rng, frame):
        return self.make()


def run(backend, make, *later, target="image", **data):
    """Run the steps often enough for the cpu back end to reuse its traces, on arrays at new addresses."""
    augment = wf.Compose([Fixed(make), *later], backend=backend, value_range=None)
    results = [augment(**{"image": IMAGE.copy(), **data})[target] for _ in range(6)]
    np.testing.assert_array_equal(results[0], results[-1])
    return results[-1]


def boxed(image):
    return ndimage.uniform_filter(image, (3, 3, 1), mode="mirror")


@formula()
def look_up(xp, value, table, stretch):
    return table[value * stretch - 3.0]


@formula("linear")
def minus(xp, value, other):
    return value - other


@formula(mixes=True)
def weigh(xp, rgb, weights, other):
    return [rgb[0] * weights[3] + other[1], 0.5]


@formula(mixes=True)
def wave(xp, position, heights):
    x, y = position
    return [x + xp.sin(y * 0.3) * 2.1, y + heights[x]]


@pytest.mark.parametrize("stretch", [20, 400])
def test_tables_are_clamped(backend, stretch):
    values = np.random.default_rng(0).random(300, np.float32)
    expected = values[np.clip(IMAGE * np.float32(stretch) - 3, 0, 299).astype(int)]
    assert (run(backend, lambda: [Pixel(look_up, Table(values), stretch)]) == expected).mean() > 0.99


@pytest.mark.parametrize("channels", [1, 3])
def test_a_layer_follows_later_crops_flips_and_pads(backend, channels):
    other = speckle(37, 53, channels, seed=1)
    later = wf.Crop(3, 5, 50, 30), wf.HorizontalFlip(p=1), wf.PadIfNeeded(29, 47), wf.Transpose(p=1)
    expected = np.pad((IMAGE - other / 255)[5:30, 3:50][:, ::-1], ((2, 2), (0, 0), (0, 0))).swapaxes(0, 1)
    np.testing.assert_allclose(run(backend, lambda: [Pixel(minus, Layer(other.copy()))], *later), expected, atol=1e-6)


def test_layers_of_the_kept_image_take_any_steps(backend):
    def make():
        kept = Keep("first")
        inner = Layer(kept, [reorient((53, 37), flipped=(0,))], channel=1)
        return [kept, Pixel(line, 2.0, 0.0), Pixel(minus, Layer(kept, [BOX, Pixel(minus, inner), BOX]))]

    expected = IMAGE * 2 - boxed(boxed(IMAGE) - IMAGE[:, ::-1, 1:2])
    np.testing.assert_allclose(run(backend, make, wf.Crop(4, 2, 30, 20)), expected[2:20, 4:30], atol=1e-5)


def test_a_kept_copy_takes_its_steps_and_the_image_does_not(backend):
    def make():
        return [Branch(BOX, kept := Keep("boxed")), Pixel(line, 2.0, 0.0), Pixel(minus, Layer(kept))]

    np.testing.assert_allclose(run(backend, make), IMAGE * 2 - boxed(IMAGE), atol=1e-5)


def test_readbacks_in_a_row_each_see_the_image_as_it_stands(backend):
    seen = []

    def look(*steps):
        return Readback([Statistic("max")], lambda most: seen.append(most[0]) or [], steps)

    def make():
        double = Pixel(line, 2.0, 0.0)
        return [look(), look(double), Keep("unread"), look(), double, look(), Call(lambda image: image * 2), look()]

    run(backend, make)
    np.testing.assert_allclose(seen[:5], IMAGE.max() * np.array([1, 2, 1, 2, 4]), rtol=1e-6)


def test_a_mixing_formula_gets_lists_and_may_change_the_channels(backend):
    def make():
        return [
            Pixel(weigh, (1.0, 2.0, 3.0, 4.0), Layer(blank((53, 37), 2), [Pixel(line, 1.0, (0.1, 0.2))]), channels=2)
        ]

    np.testing.assert_allclose(
        run(backend, make), np.dstack([IMAGE[..., 0] * 4 + 0.2, np.full((37, 53), 0.5)]), atol=1e-6
    )


def test_a_layer_of_another_size_is_refused(backend):
    with pytest.raises(ValueError, match=r"Fixed: a layer of \(2, 53\)"):
        run(backend, lambda: [Pixel(minus, Layer(IMAGE[:2]))])


def test_a_readback_gives_histograms_and_statistics(backend):
    seen = []

    def then(counts, means):
        seen[:] = counts, means
        return [Pixel(line, 1.0, tuple(-means))]

    statistics = Histogram(tiles=(3, 2)), Statistic("mean", per_channel=True)
    result = run(backend, lambda: [Readback(statistics, then, [crop(0, 0, 51, 36), Pixel(line, 2.0, 0.0)])])
    doubled = speckle(37, 53, 3)[:36, :51].astype(int) * 2
    np.testing.assert_array_equal(seen[0][1, 2, 1], np.bincount(doubled[18:, 34:, 1].ravel(), minlength=512)[:256])
    np.testing.assert_allclose(result, IMAGE - doubled.mean(axis=(0, 1)) / 255, atol=1e-5)


def test_a_warp_composes_with_matrices_in_one_resampling(backend):
    heights = np.cos(np.arange(53) / 7) * 3.3

    def make():
        return [Map(IDENTITY[2], (53, 37), "linear", "nearest", "constant", 0.5, 9, warp=Pixel(wave, Table(heights)))]

    y, x = np.indices((74, 106)) / 2 + 0.25
    at = np.array([y + heights[x.astype(int)], x + np.sin(y * 0.3) * 2.1]) - 0.5
    data, inner = {"image": IMAGE[..., 0], "mask": speckle(37, 53)}, np.s_[1:-1, 1:-1]
    for target, order, fill in (("image", 1, 0.5), ("mask", 0, 9)):
        expected = ndimage.map_coordinates(data[target], at, order=order, mode="grid-constant", cval=fill)
        result = run(backend, make, wf.Resize(74, 106), target=target, **data)
        assert (np.abs(result - expected.astype(float))[inner] < 1e-3).mean() > 0.999


def test_a_mix_takes_each_target_from_each_sample(backend):
    other = {"image": IMAGE[:9, :7] * 2, "mask": np.full((9, 7), 2**40)}

    def make():
        return [Mix((20, 10), [Piece((0, 0), [crop(5, 6, 10, 10)]), Piece((12, 1), [], other)], 0.5, -1)]

    mask = speckle(37, 53).astype(np.int64)
    for target, source, fill in (("image", IMAGE, 0.5), ("mask", mask, -1)):
        expected = np.full_like(source[:10, :20], fill)
        expected[:, :10], expected[1:, 12:19] = source[6:16, 5:15], other[target]
        np.testing.assert_array_equal(run(backend, make, target=target, mask=mask), expected)
        np.testing.assert_array_equal(
            run(backend, make, wf.VerticalFlip(p=1), target=target, mask=mask), expected[::-1]
        )


def test_a_region_is_erased_from_the_mask(backend):
    mask = np.ones((37, 53), np.int32)
    result = run(
        backend, lambda: [Erase((4, 2), (3, 3), None, 7, lambda: np.eye(3, dtype=bool))], target="mask", mask=mask
    )
    assert np.argwhere(result == 7).tolist() == [[2, 4], [3, 5], [4, 6]] and (mask == 1).all()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_bytes_go_through_tables_as_through_formulas(channels):
    image = photo()[..., [0, 1, 2, 0][:channels]].copy()
    gains = Fixed(lambda: [Pixel(line, (0.5, 0.7, 1.1, 0.9)[:channels], 0.01)])
    chain = [wf.Crop(3, 1, 160, 99), wf.RandomGamma(p=1), wf.HorizontalFlip(p=1), gains]
    for given in (image, image.transpose(2, 0, 1).copy().transpose(1, 2, 0)):
        for last in ([], [wf.ToTensorV2()]):
            cpu, array = (wf.Compose(chain + last, backend=b)(image=given, key=0)["image"] for b in ("cpu", "array"))
            assert np.abs(np.asarray(cpu).astype(int) - np.asarray(array)).max() <= 1
