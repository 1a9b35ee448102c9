"""Boxes and keypoints."""

import pickle

import albumentations
import numpy as np
import pytest
import torch

import warpfold as wf

from tests.support.labelled import IMAGE, boxes_after, points_after, turn


@pytest.mark.parametrize(
    ("format", "box"),
    [
        ("pascal_voc", [30, 20, 70, 50]),
        ("coco", [30, 20, 40, 30]),
        ("yolo", [0.4, 0.35, 0.3, 0.3]),
        ("albumentations", [0.25, 0.2, 0.55, 0.5]),
    ],
)
def test_box_formats_are_albumentations(format, box):
    results = []
    for library in (wf, albumentations):
        transforms = [library.HorizontalFlip(p=1), library.Crop(50, 10, 120, 90), library.Resize(40, 210)]
        augment = library.Compose(transforms, bbox_params=library.BboxParams(format))
        results.append(augment(image=np.zeros((100, 130), np.uint8), bboxes=[[*box, 7]])["bboxes"][0])
    np.testing.assert_allclose(results[0][:4], results[1][:4], rtol=1e-5, atol=1e-5)
    assert results[0][4] == 7


def test_further_columns_may_hold_anything():
    result = wf.Compose([wf.HorizontalFlip(p=1)], wf.BboxParams("coco"))(image=IMAGE, bboxes=[(0, 0, 9, 9, "cat")])
    assert result["bboxes"] == [[91, 0, 9, 9, "cat"]]


def test_a_box_is_fitted_once():
    assert boxes_after([turn(45), turn(-45)], [[40, 40, 60, 60]])[0] == [[40, 40, 60, 60]]


def test_an_ellipse_keeps_its_width_through_a_turn():
    boxes, _ = boxes_after([turn(45, rotate_method="ellipse")], [[40, 40, 60, 60]])
    np.testing.assert_allclose(boxes, [[40, 40, 60, 60]], atol=0.05)


def test_labels_leave_with_their_boxes():
    assert boxes_after([wf.Crop(50, 50, 100, 100)], [[5, 5, 15, 15], [80, 80, 90, 90]]) == ([[30, 30, 40, 40]], [1])


@pytest.mark.parametrize(
    ("limit", "kept"),
    [
        ({"min_visibility": 0.25}, True),
        ({"min_visibility": 0.26}, False),
        ({"min_area": 200}, True),
        ({"min_area": 201}, False),
        ({"min_width": 21}, False),
        ({"min_height": 11}, False),
        ({"max_accept_ratio": 2}, True),
        ({"max_accept_ratio": 1.9}, False),
    ],
)
def test_limits_hold_over_the_whole_chain(limit, kept):
    halves = [wf.Crop(0, 0, 50, 100), wf.Crop(0, 0, 50, 50)]
    assert boxes_after(halves, [[30, 40, 70, 60]], **limit)[0] == [[30, 40, 50, 50]] * kept


def test_only_the_last_canvas_cuts_without_check_each_transform():
    chain, box = [wf.CenterCrop(50, 50), wf.PadIfNeeded(100, 100)], [[10, 10, 40, 40]]
    assert boxes_after(chain, box)[0] == [[25, 25, 40, 40]]
    assert boxes_after(chain, box, check_each_transform=False)[0] == box


def test_a_mirrored_border_adds_whole_rows():
    pad = wf.PadIfNeeded(20, 30, position="top_right", border_mode="reflect")
    assert boxes_after([pad], [[2, 5, 6, 9]], IMAGE[:20, :20]) == ([[12, 5, 16, 9], [4, 5, 8, 9]], [0, 0])


def test_a_hole_hides_objects():
    hole = wf.CoarseDropout((1, 1), (100, 100), (100, 100), p=1)
    assert boxes_after([hole], [[10, 10, 40, 40]]) == ([], []) and points_after([hole], [(5, 5)]) == []


def test_boxes_outside_or_without_area_are_repaired_on_request():
    assert boxes_after([], [[-1e-17, 0, 100.3, 50]])[0] == [[0, 0, 100, 50]]
    assert boxes_after([], [[-30, 0, 150, 50]], clip=True)[0] == [[0, 0, 100, 50]]
    assert boxes_after([], [[0, 0, 0, 0], [1, 1, 5, 5]], filter_invalid_bboxes=True) == ([[1, 1, 5, 5]], [1])


@pytest.mark.parametrize("empty", [np.zeros(0, np.float32), np.zeros((0, 4), np.float32), torch.zeros(0, 4)])
def test_no_objects_is_ordinary(empty):
    result = wf.Compose([turn(10)], wf.BboxParams("yolo", ["labels"]))(image=IMAGE, bboxes=empty, labels=[])
    assert type(result["bboxes"]) is type(empty) and result["bboxes"].dtype == empty.dtype
    assert result["bboxes"].shape == (0, 4) and result["labels"] == []


@pytest.mark.parametrize("boxes", [[], (), [[0, 0, 9, 9]]])
def test_an_empty_list_knows_its_shape(boxes):
    result = wf.Compose([wf.Crop(50, 50, 100, 90)], wf.BboxParams("coco"))(image=IMAGE, bboxes=boxes, masks=[])
    for found in (result["bboxes"], pickle.loads(pickle.dumps(result["bboxes"]))):
        assert isinstance(found, list) and found == [] and found.shape == np.asarray(found).shape == (0, 4)
    assert result["masks"] == [] and result["masks"].shape == np.asarray(result["masks"]).shape == (0, 40, 50)
    assert np.array(result["masks"]).dtype == np.uint8 and np.array(result["bboxes"], np.float32).dtype == np.float32
    result["bboxes"].append([1, 2, 3, 4])
    assert result["bboxes"].shape == (1, 4) and np.asarray(result["bboxes"]).tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize("main", [{}, {"bboxes": []}])
def test_label_fields_go_with_an_additional_target_that_alone_has_rows(main):
    results = []
    for library in (wf, albumentations):
        options = {"bbox_params": library.BboxParams("coco", ["ids"]), "additional_targets": {"faces": "bboxes"}}
        augment = library.Compose([library.Crop(50, 50, 100, 100)], **options)
        data = main if library is wf else {}  # its result then depends on the order of a set
        results.append(augment(image=IMAGE, faces=[[0, 0, 9, 9], [60, 60, 9, 9]], ids=["a", "b"], **data))
    assert results[0]["ids"] == results[1]["ids"] == ["b"]
    np.testing.assert_allclose(results[0]["faces"], results[1]["faces"], atol=1e-4)


def test_additional_boxes_are_filtered_by_themselves():
    augment = wf.Compose([wf.Crop(50, 50, 100, 100)], wf.BboxParams("coco", ["ids"]), None, {"faces": "bboxes"})
    result = augment(image=IMAGE, bboxes=[[0, 0, 9, 9], [60, 60, 9, 9]], ids=[1, 2], faces=[[70, 70, 5, 5, "x"]])
    assert result["ids"] == [2] and result["faces"] == [[20, 20, 5, 5, "x"]]


def test_a_keypoint_of_nan_is_missing():
    flip, points = [wf.HorizontalFlip(p=1), wf.ElasticTransform(0, p=1)], [(np.nan, np.nan), (10, 20)]
    assert points_after(flip, points) == [[90, 20]]
    np.testing.assert_array_equal(points_after(flip, points, remove_invisible=False), [[np.nan, np.nan], [90, 20]])


def test_label_fields_keep_their_kind():
    labels = {"a": ("x", "y"), "b": np.int16([1, 2]), "c": torch.tensor([[1, 2], [3, 4]]), "d": [{"k": 1}, None]}
    labels["e"] = {1: "cat", 2: "dog"}.values()
    augment = wf.Compose([wf.Crop(50, 50, 100, 100)], wf.BboxParams("coco", list(labels)))
    result = augment(image=IMAGE, bboxes=[[0, 0, 9, 9], [60, 60, 9, 9]], **labels)
    assert result["a"] == ("y",) and result["d"] == [None] and result["e"] == ["dog"]
    assert result["b"].dtype == np.int16 and result["b"].tolist() == [2] and result["c"].tolist() == [[3, 4]]


def test_the_last_pixel_survives_a_flip():
    flip, image = [wf.HorizontalFlip(p=1)], IMAGE[:25, :25]
    assert points_after(flip, [(24.5, 24.5)], image) == [[0.5, 24.5]]
    assert points_after(flip, [(24, 24)], image, origin="center") == [[0, 24]]


def test_keypoints_stay_on_their_pixel_through_a_resize():
    shrink, image = [wf.Resize(4, 4)], IMAGE[:8, :8]
    assert points_after(shrink, [(2.5, 2.5)], image) == [[1.25, 1.25]]
    assert points_after(shrink, [(2, 2)], image, origin="center") == [[0.75, 0.75]]


def test_angles_sizes_and_depths_follow_the_map():
    chain = [turn(90), wf.Resize(200, 200)]
    assert points_after(chain, [(70, 50, 10, 3)], format="xyas") == [[100, 60, 100, 6]]
    assert points_after(chain, [(70, 50, 3, 0)], format="xysa", angle_in_degrees=False) == [[100, 60, 6, 1.570796]]
    assert points_after(chain, [(50, 70)], format="yx") == [[60, 100]]
    assert points_after(chain, [(70, 50, 4)], format="xyz") == [[100, 60, 4]]
    assert points_after([wf.HorizontalFlip(p=1)], [(70, 50, 10)], format="xya") == [[30, 50, 170]]


def test_invisible_keypoints_stay_on_request():
    assert points_after([wf.Crop(50, 50, 100, 100)], [(10, 60)], remove_invisible=False) == [[-40, 10]]


@pytest.mark.parametrize(
    ("transforms", "expected"),
    [
        ([wf.VerticalFlip(p=1)], [[70, 80], [30, 80]]),
        ([wf.VerticalFlip(p=1), wf.HorizontalFlip(p=1)], [[70, 80], [30, 80]]),
        ([wf.HorizontalFlip(p=1)], [[30, 20], [70, 20]]),
        ([wf.Transpose(p=1)], [[20, 70], [20, 30]]),
        ([wf.Affine(scale={"x": -1}, p=1)], [[30, 20], [70, 20]]),
    ],
)
def test_left_and_right_swap_exactly_when_the_map_mirrors(transforms, expected):
    assert points_after(transforms, [(30, 20), (70, 20)], pairs=[(0, 1)]) == expected
