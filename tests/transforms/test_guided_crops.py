"""Crops that look at the labels."""

import numpy as np
import pytest

import warpfold as wf

from tests.catalogue.dropout import discs
from tests.support.chance import assert_same_distribution, coordinates, draws, window
from tests.support.pictures import photo

BOXES = np.array([[50.0, 40, 80, 70, 0], [70, 50, 110, 85, 1]])
SIZE = {"height": 50, "width": 60}
NONE = np.zeros((0, 4))


@pytest.mark.parametrize(
    ("name", "arguments", "data"),
    [
        ("BBoxSafeRandomCrop", {}, {"bboxes": BOXES}),
        ("BBoxSafeRandomCrop", {"erosion_rate": 0.6}, {"bboxes": BOXES}),
        ("BBoxSafeRandomCrop", {"erosion_rate": 0.6}, {"bboxes": NONE}),
        ("RandomSizedBBoxSafeCrop", {"height": 300, "width": 400, "interpolation": 0}, {"bboxes": BOXES}),
        ("AtLeastOneBBoxRandomCrop", SIZE, {"bboxes": BOXES}),
        ("AtLeastOneBBoxRandomCrop", {"height": 9, "width": 7}, {"bboxes": BOXES}),
        ("AtLeastOneBBoxRandomCrop", {**SIZE, "erosion_factor": 0.5}, {"bboxes": BOXES}),
        ("AtLeastOneBBoxRandomCrop", {**SIZE, "erosion_factor": 1}, {"bboxes": BOXES}),
        ("AtLeastOneBBoxRandomCrop", SIZE, {"bboxes": NONE}),
        ("RandomCropNearBBox", {"max_part_shift": (0.2, 0.4)}, {"cropping_bbox": [10, 40, 80, 115]}),
        ("RandomCropNearBBox", {"max_part_shift": 0.2}, {"cropping_bbox": [10, 40, 80, 115]}),
        ("CropNonEmptyMaskIfExists", SIZE, {"mask": discs(121, 163)}),
        ("CropNonEmptyMaskIfExists", {**SIZE, "ignore_values": [1]}, {"mask": discs(121, 163)}),
        ("CropNonEmptyMaskIfExists", {**SIZE, "ignore_values": [1, 2]}, {"mask": discs(121, 163)}),
    ],
)
def test_crops_are_albumentations(name, arguments, data):
    assert_same_distribution(name, arguments, window, 300, image=coordinates(), **data)


def random_boxes(key, count):
    random = np.random.default_rng(key)
    corners = random.uniform(20, 80, (count, 2))
    return np.hstack([corners, corners + random.uniform(0.2, 20, (count, 2)), np.arange(count)[:, None]])


def after_a_turn(*crop, min_visibility):
    return wf.Compose(
        [wf.HorizontalFlip(), wf.Rotate(10, p=1), *crop], wf.BboxParams("pascal_voc", min_visibility=min_visibility)
    )


@pytest.mark.parametrize("crop", [wf.BBoxSafeRandomCrop(), wf.RandomSizedBBoxSafeCrop(40, 50)])
def test_safe_crops_keep_every_box_whole(crop):
    augment = after_a_turn(crop, min_visibility=1)
    for key in range(150):
        boxes = random_boxes(key, 1 + key % 3)
        assert len(augment(image=photo(), bboxes=boxes, key=key)["bboxes"]) == len(boxes)


@pytest.mark.parametrize(("side", "erosion", "visibility"), [(26, 0, 1), (26, 1, 0), (1, 0, 0), (1, 1, 0)])
def test_at_least_one_box_is_left(side, erosion, visibility):
    augment = wf.Compose(
        [wf.Transpose(), wf.AtLeastOneBBoxRandomCrop(side, side, erosion)],
        wf.BboxParams("pascal_voc", min_visibility=visibility),
    )
    for key in range(200):
        result = augment(image=photo(), bboxes=random_boxes(key, 1 + key % 2), key=key)
        assert len(result["bboxes"]) and result["image"].shape == (side, side, 3)


def test_erosion_applies_to_a_lone_box():
    results = draws(wf, "BBoxSafeRandomCrop", {"erosion_rate": 0.5}, image=coordinates(), bboxes=[[4, 4, 44, 24]])
    assert np.max([window(result)[:2] for result in results], axis=0).tolist() == [14, 9]


@pytest.mark.parametrize("target", ["mask", "masks"])
def test_the_crop_finds_the_mask_as_it_stands(target):
    mask = np.zeros((121, 163, 2), np.int16)
    mask[100, 20, 1], mask[10:50, 100:, 1], mask[..., 0] = -3, 7, 1
    given = mask if target == "mask" else [np.zeros_like(mask), mask]
    augment = wf.Compose([wf.D4(), wf.CropNonEmptyMaskIfExists(5, 4, ignore_values=[7], ignore_channels=[0])])
    for key in range(40):
        result = augment(image=coordinates(), key=key, **{target: given})
        found = np.reshape(result[target], (-1, 5, 4, 2))[-1, ..., 1] == -3
        assert result["image"][found].tolist() == [[21, 101]]


def test_the_crop_finds_masks_that_belong_to_boxes():
    masks = np.zeros((1, 121, 163), np.uint8)
    masks[0, 100:102, 20:22] = 1
    augment = wf.Compose([wf.D4(), wf.CropNonEmptyMaskIfExists(5, 4)], wf.BboxParams("pascal_voc", ["masks"]))
    for key in range(20):
        result = augment(image=photo(), bboxes=[[20, 100, 22, 102]], masks=masks, key=key)
        assert result["masks"].shape == (1, 5, 4) and result["masks"].any()
    assert augment(image=photo(), bboxes=[], masks=[])["image"].shape == (5, 4, 3)


def test_a_box_near_which_to_crop_may_be_fractional_and_never_empties():
    arguments = {"max_part_shift": (0, 1), "cropping_bbox_key": "face"}
    for result in draws(wf, "RandomCropNearBBox", arguments, image=coordinates(), face=np.array([5.5, 7.2, 8, 20.1])):
        left, top, right, bottom = window(result)
        assert (top, bottom) == (7, 21) and 2 <= left < right <= 11


@pytest.mark.parametrize(
    ("crop", "data", "cause"),
    [
        (wf.AtLeastOneBBoxRandomCrop(122, 5), {}, "larger than"),
        (wf.CropNonEmptyMaskIfExists(5, 164), {"mask": discs(121, 163)}, "larger than"),
        (wf.CropNonEmptyMaskIfExists(5, 5), {}, "needs `mask`"),
        (wf.RandomCropNearBBox(), {}, "cropping_bbox: missing"),
        (wf.RandomCropNearBBox(), {"cropping_bbox": [1, 2, 3]}, "four finite numbers"),
        (wf.RandomCropNearBBox(), {"cropping_bbox": [1, 2, 3, np.nan]}, "four finite numbers"),
        (wf.RandomCropNearBBox(), {"cropping_bbox": [170, 2, 180, 9]}, "no area"),
    ],
)
def test_refuses(crop, data, cause):
    with pytest.raises(ValueError, match=f"{type(crop).__name__}.*{cause}"):
        crop(image=photo(), **data)
