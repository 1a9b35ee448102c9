"""Holes, strips, pixels and channels that are hidden at random."""

import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf

from tests.support.chance import assert_same_distribution, draws
from tests.support.pictures import as_type, photo

WHITE = np.full((61, 83, 3), 255, np.uint8)
ONES = np.ones((61, 83), np.int32)


def holes(result):
    """Their area, number, centre and extent."""
    hidden = result["image"][..., 0] == 0
    if not hidden.any():
        return (0,) * 6
    rows, columns = np.nonzero(hidden)
    return len(rows), ndimage.label(hidden)[1], rows.mean(), columns.mean(), np.ptp(rows), np.ptp(columns)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Erasing", {}),
        ("Erasing", {"scale": (0.1, 0.9), "ratio": (0.5, 1.2)}),
        ("GridDropout", {}),
        ("GridDropout", {"unit_size_range": (9, 12), "ratio": 0.3}),
        ("GridDropout", {"holes_number_xy": (3, 6), "ratio": 1}),
        ("GridDropout", {"holes_number_xy": (7, 5), "random_offset": False, "shift_xy": (12, 2)}),
        ("XYMasking", {"num_masks_x": (1, 3), "num_masks_y": 2, "mask_x_length": (3, 9), "mask_y_length": 20}),
        ("TimeMasking", {}),
        ("FrequencyMasking", {}),
        ("PixelDropout", {"dropout_prob": 0.1}),
    ],
)
def test_holes_are_albumentations(name, arguments):
    assert_same_distribution(name, arguments, holes, 300, image=WHITE)


def test_dropped_channels_are_albumentations():
    arguments, image = {"channel_drop_range": (1, 3), "fill": 7}, np.full((2, 2, 5), 200, np.uint8)
    assert_same_distribution("ChannelDropout", arguments, lambda r: (*r["image"][0, 0], r["image"].sum()), image=image)


@pytest.mark.parametrize(
    "hide",
    [
        wf.Erasing(fill=(1, 2, 3), fill_mask=-5, p=1),
        wf.GridDropout(fill=(1, 2, 3), fill_mask=-5, p=1),
        wf.CoarseDropout((40, 40), fill=(1, 2, 3), fill_mask=-5, p=1),
        wf.XYMasking((1, 2), (1, 2), (3, 9), (3, 9), fill=(1, 2, 3), fill_mask=-5, p=1),
        wf.PixelDropout(0.3, drop_value=(1, 2, 3), mask_drop_value=-5, p=1),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_mask_loses_the_pixels_that_the_image_does(hide, dtype, backend):
    augment = wf.Compose([wf.Transpose(p=1), hide, wf.HorizontalFlip(p=1), wf.CenterCrop(71, 50)], backend=backend)
    image = as_type(WHITE, dtype)
    for key in range(5):
        result = augment(image=image, mask=ONES, key=key)
        hidden = result["mask"] == -5
        assert hidden.any() and (result["mask"][~hidden] == 1).all()
        assert (result["image"][hidden] == (1, 2, 3)).all() and (result["image"][~hidden] == image[0, 0]).all()


def test_channels_of_a_pixel_drop_apart_and_the_mask_follows_any():
    result = wf.Compose([wf.PixelDropout(0.2, True, mask_drop_value=0, p=1)])(image=WHITE, mask=ONES, key=0)
    dropped = result["image"] == 0
    np.testing.assert_allclose([dropped.mean(), dropped.all(axis=2).mean()], [0.2, 0.008], atol=0.01)
    np.testing.assert_array_equal(result["mask"] == 0, dropped.any(axis=2))


def test_no_drop_value_is_one_random_colour():
    results = draws(wf, "PixelDropout", {"dropout_prob": 1, "drop_value": None}, 100, image=WHITE)
    assert all((result["image"] == result["image"][0, 0]).all() for result in results)
    np.testing.assert_allclose(np.std([result["image"][0, 0] for result in results], axis=0), 74, atol=12)


@pytest.mark.parametrize(("fill", "least", "most"), [("random_uniform", 1, 1), ("random", 8, 16)])
def test_each_of_many_holes_has_its_own_colour_or_noise(fill, least, most):
    grid = wf.GridDropout(0.4, False, holes_number_xy=(6, 8), fill=fill, fill_mask=0, p=1)
    result = wf.Compose([grid])(image=WHITE, mask=ONES, key=0)
    numbered, count = ndimage.label(result["mask"] == 0)
    colours = [np.unique(result["image"][numbered == hole + 1], axis=0) for hole in range(count)]
    assert count == 48 and all(least <= len(hole) <= most for hole in colours)
    assert len(np.unique([hole[0] for hole in colours], axis=0)) == 48 and (result["image"][numbered == 0] == 255).all()
    assert abs(np.concatenate(colours).mean() - 127) < 20 and np.ptp(np.concatenate(colours), axis=1).mean() > 90


@pytest.mark.parametrize("hide", [wf.GridDropout(p=1), wf.GridDropout(holes_number_xy=(2, 2), p=1)])
def test_keypoints_in_holes_are_hidden(hide):
    points = np.random.default_rng(0).integers(0, 61, (200, 2))
    result = wf.Compose([hide], keypoint_params=wf.KeypointParams("xy"))(image=WHITE, keypoints=points, key=0)
    np.testing.assert_array_equal(result["keypoints"], points[result["image"][points[:, 1], points[:, 0], 0] > 0])


def test_dropped_pixels_hide_no_objects():
    augment = wf.Compose([wf.PixelDropout(0.9, mask_drop_value=0, p=1)], {"format": "coco"}, {"format": "xy"})
    result = augment(image=WHITE, mask=ONES, bboxes=[[3, 4, 9, 9]], keypoints=np.arange(20).reshape(10, 2))
    assert np.allclose(result["bboxes"], [[3, 4, 9, 9]]) and len(result["keypoints"]) == 10


@pytest.mark.parametrize(
    ("hide", "cause"),
    [
        (wf.ChannelDropout((1, 3), p=1), "more channels"),
        (wf.ChannelDropout(fill=256, p=1), "can't hold"),
        (wf.PixelDropout(drop_value=(1, 2), p=1), "2 values for 3 channels"),
        (wf.GridDropout(fill=-1, p=1), "can't hold"),
        (wf.GridDropout(unit_size_range=(5, 122), p=1), "doesn't fit"),
        (wf.GridDropout(holes_number_xy=(10**6, 10**6), p=1), "doesn't fit"),
        (wf.XYMasking(1, 0, 164, p=1), "mask_x_length"),
        (wf.FrequencyMasking(122, p=1), "freq_mask_param"),
    ],
)
def test_refuses(hide, cause):
    with pytest.raises(ValueError, match=f"{type(hide).__name__}.*{cause}"):
        hide(image=photo())


@pytest.mark.parametrize(
    "dropout",
    [
        lambda fill: wf.CoarseDropout((20, 20), fill=fill, p=1),
        lambda fill: wf.ChannelDropout(fill=fill, p=1),
        lambda fill: wf.PixelDropout(0.5, drop_value=fill, p=1),
    ],
)
def test_a_signed_image_refuses_a_fill_that_it_cannot_hold(dropout):
    image = np.zeros((16, 16, 3), np.int16)
    assert dropout(-1000)(image=image)["image"].min() == -1000
    with pytest.raises(ValueError, match="int16 can't hold the fill 40000"):
        dropout(40000)(image=image)
