"""RandomIoUCrop and SanitizeBoundingBoxes: which rows they drop, and when."""

import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold as wf

from tests.support.pictures import photo
from tests.transforms.test_vision import assert_same_draws, their_draws
from tests.transforms.test_vision_policies import TENSOR, drawn, injected

BOXES = np.array([[10, 8, 90, 70], [100, 60, 160, 118], [70, 90, 82, 99], [120, 5, 124, 45], [40, 100, 43, 103]], float)
THEIRS = tv_tensors.BoundingBoxes(torch.tensor(BOXES), format="XYXY", canvas_size=(121, 163))
IDS = np.arange(len(BOXES))
PARAMS = wf.BboxParams("pascal_voc", ["ids"])


class WithBoxes:
    def boxes():
        return BOXES


def run(transforms, params=PARAMS, key=0, **data):
    return wf.Compose(transforms, params)(image=photo(), key=key, **{"bboxes": BOXES, "ids": IDS, **data})


@pytest.mark.parametrize("arguments", [{}, {"min_scale": 0.2, "sampler_options": [0.5, 0.6], "trials": 3}])
def test_draws_torchvisions_windows(arguments):
    def measure(params):
        window = [params.get(name, -1) for name in ("left", "top", "width", "height")]
        return [*window, *params.get("is_within_crop_area", [True] * 5)]

    theirs = their_draws(v2.RandomIoUCrop(**arguments), 300, [TENSOR, THEIRS])
    assert_same_draws(drawn(wf.RandomIoUCrop(**arguments), 1000, contents=WithBoxes), theirs, measure)


def test_keeps_the_boxes_that_torchvision_keeps():
    native, seen_but_dropped = v2.RandomIoUCrop(), 0
    for params in their_draws(native, 20, [TENSOR, THEIRS]):
        wanted, keep = v2.functional.sanitize_bounding_boxes(native.transform(THEIRS, params))
        result = injected(wf.RandomIoUCrop(), params, bbox_params=PARAMS)(image=TENSOR, bboxes=BOXES, ids=IDS)
        assert torch.equal(result["image"], native.transform(TENSOR, params))
        np.testing.assert_allclose(result["bboxes"], wanted)
        np.testing.assert_array_equal(result["ids"], IDS[keep])
        if params:
            left, top = params["left"], params["top"]
            cropped = run([wf.Crop(left, top, left + params["width"], top + params["height"])])
            seen_but_dropped += len(cropped["ids"]) - len(wanted)
    assert seen_but_dropped


@pytest.mark.parametrize("key", range(12))
def test_ssds_recipe_keeps_each_mask_with_its_box(key):
    masks = np.zeros((len(BOXES), 121, 163), np.uint8)
    for number, (mask, (x0, y0, x1, y1)) in enumerate(zip(masks, BOXES.astype(int)), 1):
        mask[y0:y1, x0:x1] = number
    zoom, flip = wf.RandomZoomOut((123, 117, 104)), wf.HorizontalFlip()
    recipe = [wf.RandomPhotometricDistort(), zoom, wf.RandomIoUCrop(), flip, wf.SanitizeBoundingBoxes(4), wf.Blur()]
    plain = run(recipe, key=key)
    owning = run(recipe, wf.BboxParams("pascal_voc", ["ids", "masks"]), key, masks=masks)
    np.testing.assert_allclose(owning["bboxes"], plain["bboxes"])
    assert [mask.max() - 1 for mask in owning["masks"]] == list(plain["ids"]) and 4 not in plain["ids"]


@pytest.mark.parametrize("options", [None, [0.99]])
def test_a_search_that_cannot_succeed_ends_without_a_crop(options):
    for boxes in (BOXES[:0], BOXES[2:]) if options else [BOXES[:0]]:
        result = run([wf.RandomIoUCrop(sampler_options=options)], bboxes=boxes, ids=IDS[: len(boxes)])
        assert result["image"].shape == photo().shape and len(result["bboxes"]) == len(boxes)


def test_the_crop_replays():
    first = wf.ReplayCompose([wf.RandomIoUCrop(sampler_options=[0.3])], PARAMS)(image=photo(), bboxes=BOXES, ids=IDS)
    again = wf.ReplayCompose.replay(first["replay"], image=photo(), bboxes=BOXES, ids=IDS)
    np.testing.assert_array_equal(again["bboxes"], first["bboxes"])


@pytest.mark.parametrize(("size", "area"), [(1, 1), (4, 1), (4.5, 1), (1, 108), (1, 109)])
def test_sanitizes_as_torchvision_does(size, area):
    wanted = v2.SanitizeBoundingBoxes(size, area)({"boxes": THEIRS, "labels": torch.from_numpy(IDS)})
    result = run([wf.SanitizeBoundingBoxes(size, area)])
    np.testing.assert_array_equal(result["ids"], wanted["labels"])
    np.testing.assert_array_equal(result["bboxes"], wanted["boxes"])


@pytest.mark.parametrize("each", [True, False])
def test_sanitizes_where_it_stands(each):
    def kept(*transforms):
        return list(run(transforms, wf.BboxParams("pascal_voc", ["ids"], check_each_transform=each))["ids"])

    sieve, enlarge = wf.SanitizeBoundingBoxes(5), wf.Resize(242, 326)
    assert kept(enlarge, sieve) == [0, 1, 2, 3, 4]
    assert kept(sieve, enlarge) == kept(sieve, wf.GridDistortion(p=1), enlarge) == [0, 1, 2]
    assert kept(wf.Crop(0, 0, 104, 121), sieve, wf.Pad(30)) == [0, 2]
    assert kept(sieve, wf.Pad((163, 0, 0, 0), border_mode="wrap")) == [0, 1, 2] * 2


def test_oriented_boxes_are_sanitized_and_keypoints_are_not():
    augment = wf.Compose([wf.SanitizeBoundingBoxes(5)], wf.BboxParams("pascal_voc"), wf.KeypointParams("xy"))
    result = augment(image=photo(), obboxes=[(50, 50, 3, 3, 10), (50, 50, 20, 9, 10)], keypoints=[(50, 50)])
    assert np.allclose(result["obboxes"], [(50, 50, 20, 9, 10)]) and len(result["keypoints"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wf.RandomIoUCrop()(image=photo()), "RandomIoUCrop: needs bboxes"),
        (lambda: wf.RandomIoUCrop(0.9, 0.5), "RandomIoUCrop: min_scale is above"),
        (lambda: wf.RandomIoUCrop(sampler_options=[]), "RandomIoUCrop: sampler_options is empty"),
        (lambda: wf.SanitizeBoundingBoxes(labels_getter=len), "SanitizeBoundingBoxes: labels_getter.*label_fields"),
        (lambda: run([wf.SanitizeBoundingBoxes(labels_getter=None)]), "SanitizeBoundingBoxes: labels_getter is None"),
    ],
)
def test_mistakes_are_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
