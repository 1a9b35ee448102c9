"""Oriented boxes, polygons, instance masks, skeletons and sided ids."""

import json

import cv2
import numpy as np
import pytest
import torch
from skimage import draw

import warpfold as wf
from warpfold.steps import Erase, Map

from tests.support.labelled import IMAGE, Draws, box_mask, ring_area, turn
from tests.support.pictures import bounds, speckle

FLIP = wf.HorizontalFlip(p=1)
MIRRORED_PAD = wf.PadIfNeeded(20, 30, position="top_right", border_mode="reflect")
ANGLES = np.arange(64) * np.pi / 32
DISC = 50 + 10 * np.transpose([np.cos(ANGLES), np.sin(ANGLES)])
U = [[10, 10], [30, 10], [30, 60], [50, 60], [50, 10], [70, 10], [70, 80], [10, 80]]


def owned(transforms, image=IMAGE, params=None, pairs=(), **data):
    """The boxes own all the other keys."""
    boxes = wf.BboxParams("pascal_voc", [name for name in data if name != "bboxes"], **params or {})
    augment = wf.Compose(transforms, boxes, wf.KeypointParams("xy", origin="corner", pairs=pairs))
    return augment(image=image, key=0, **data)


def oriented(transforms, boxes, format="cxcywha", **params):
    augment = wf.Compose(transforms, wf.BboxParams("coco", ["rows"], obb_format=format, **params))
    result = augment(image=IMAGE, obboxes=boxes, rows=range(len(boxes)))
    assert len(result["rows"]) == len(result["obboxes"])
    return np.asarray(result["obboxes"])


def test_an_oriented_box_keeps_its_angle_across_two_edges():
    ((x, y, width, height, angle),) = oriented([wf.Affine(translate_px=-42, p=1)], [[50, 50, 80, 20, 20]])
    assert angle == pytest.approx(20) and 40 < width < 60 and height == pytest.approx(20)
    far_end = np.add((x, y), width / 2 * np.array([np.cos(np.radians(20)), np.sin(np.radians(20))]))
    np.testing.assert_allclose(far_end, (8 + 37.5877, 8 + 13.6808), atol=1e-3)


@pytest.mark.parametrize(("box", "order"), [([50, 50, 40, 10, 45], [2, 3]), ([50, 50, 10, 40, -45], [3, 2])])
def test_a_stretched_box_keeps_its_long_edge_and_its_area(box, order):
    (found,) = oriented([wf.Resize(100, 200)], [box])
    np.testing.assert_allclose(found[[0, 1, *order]], [100, 50, 63.2456, 800 / 63.2456], 1e-5)
    assert found[4] % 90 == pytest.approx(26.565, abs=1e-3)


@pytest.mark.parametrize("chain", [[], [FLIP], [turn(70)], [wf.Transpose(p=1), wf.Resize(50, 50), turn(-20)]])
def test_oriented_formats_agree_with_opencv(chain):
    corners = cv2.boxPoints(((45, 55), (30, 12), 25))
    moved = wf.Compose(chain)(image=IMAGE, polygons=[corners])
    expected, side = moved["polygons"][0], moved["image"].shape[0]
    np.testing.assert_allclose(oriented(chain, [corners.ravel()], "corners")[0], expected.ravel(), atol=1e-3)
    np.testing.assert_allclose(oriented(chain, [corners.ravel() / 100], "yolo")[0] * side, expected.ravel(), atol=1e-3)
    ((x, y, width, height, angle),) = oriented(chain, [[45, 55, 30, 12, 25]])
    assert -90 <= angle < 90 and width > height
    np.testing.assert_allclose(
        np.sort(cv2.boxPoints(((x, y), (width, height), angle)), 0), np.sort(expected, 0), atol=1e-3
    )
    in_radians = oriented(chain, [[45, 55, 30, 12, np.radians(25)]], "cxcywha_radians")
    np.testing.assert_allclose(in_radians, [[x, y, width, height, np.radians(angle)]])


def test_limits_apply_to_an_oriented_boxs_own_sides():
    box, half = [[50, 50, 40, 4, 45]], [wf.Crop(0, 0, 50, 100)]
    assert [len(oriented([], box, min_height=limit)) for limit in (4, 5)] == [1, 0]
    assert [len(oriented(half, box, min_visibility=limit)) for limit in (0.5, 0.51)] == [1, 0]
    assert oriented([], [[500, 50, 4, 4, 0], [5, 5, -4, 4, 0]], filter_invalid_bboxes=True).shape == (0, 5)


@pytest.mark.parametrize(
    "shape",
    [
        {"polygons": [DISC]},
        {"masks": [(np.hypot(*np.mgrid[:100, :100] - 49.5) < 10)]},
        {"obboxes": [[50, 50, 20, 20, 45]]},
    ],
)
def test_a_box_is_refitted_from_its_shape(shape):
    result = owned([turn(45)], bboxes=[[40, 40, 60, 60]], **shape)
    np.testing.assert_allclose(result["bboxes"], [[40, 40, 60, 60]], atol=0.05)


def test_each_row_takes_the_richest_shape_that_it_has():
    masks = np.array([box_mask((1, 1, 5, 5)), box_mask((2, 2, 6, 6)), box_mask((0, 0, 0, 0))])
    result = owned([FLIP], bboxes=[[0, 0, 9, 9]] * 3, polygons=[[[3, 3, 7, 3, 7, 8]], [], []], masks=masks)
    assert result["bboxes"] == [[93, 3, 97, 8], [94, 2, 98, 6], [91, 0, 100, 9]]
    assert result["polygons"] == [[[97, 3, 93, 3, 93, 8]], [], []]
    np.testing.assert_array_equal(result["masks"], masks[..., ::-1])


@pytest.mark.parametrize("kind", ["polygons", "masks"])
def test_visibility_is_the_shapes(kind):
    shape = [U] if kind == "polygons" else [box_mask((10, 10, 70, 80)) & ~box_mask((30, 10, 50, 60))]
    for cover in (wf.Crop(0, 0, 100, 50), Draws([Erase((0, 50), (100, 50), 0, None)])):
        kept, lost = (
            owned([cover], params={"min_visibility": limit}, bboxes=[[10, 10, 70, 80]], **{kind: shape})
            for limit in (0.5, 0.51)  # of the box, 0.57 is left
        )
        assert kept["bboxes"] == [[10, 10, 70, 50]] and lost["bboxes"] == lost[kind] == []


def test_a_concave_polygon_is_cut_into_its_pieces():
    (parts, ring) = wf.Compose([wf.Crop(0, 0, 100, 50)])(image=IMAGE, polygons=[[U], U])["polygons"]
    assert sorted(sorted(part) for part in parts) == [[[x, 10], [x, 50], [x + 20, 10], [x + 20, 50]] for x in (10, 50)]
    assert ring_area(ring) == 1600
    # The canvas's corner lies in the gap of the U, so the box must not reach it.
    assert owned([wf.Crop(35, 0, 100, 55)], bboxes=[[10, 10, 70, 80]], polygons=[U])["bboxes"] == [[15, 10, 35, 55]]


@pytest.mark.parametrize("seed", range(8))
def test_clipped_stars_cover_the_pixels_of_their_masks(seed):
    rng = np.random.default_rng(seed)
    star = 200 + (DISC - 50) * rng.uniform(2, 19, (64, 1))
    mask = draw.polygon2mask((400, 400), star[:, ::-1] - 0.5)
    chain = [wf.Crop(*rng.integers(100, 250, 2), 390, 380), wf.Transpose(p=1), wf.Crop(9, 5, 120, 130)]
    result = wf.Compose(chain)(mask=mask, polygons=[[star]])
    drawn = np.zeros((125, 111), int)
    for part in result["polygons"][0]:
        drawn += draw.polygon2mask(drawn.shape, part[:, ::-1] - 0.5)
    np.testing.assert_array_equal(drawn, result["mask"])


def test_polygons_come_back_as_they_were_spelt():
    points, flipped = [[10, 10], [30, 10], [20, 40]], np.array([[90, 10], [70, 10], [80, 40]])
    spellings = [
        np.ndarray.tolist,
        lambda ring: ring.ravel().tolist(),
        np.float32,
        lambda ring: torch.tensor(ring * 1.0),
    ]
    for spell in spellings:
        ring = spell(np.array(points))
        bare, (part,) = wf.Compose([FLIP])(image=IMAGE, polygons=[ring, [ring]])["polygons"]
        for found in (bare, part):
            assert type(found) is type(ring) and getattr(found, "dtype", 0) == getattr(ring, "dtype", 0)
            np.testing.assert_array_equal(found, spell(flipped))


def test_opencvs_contours_are_rings():
    (contour,), _ = cv2.findContours(box_mask((10, 20, 31, 41)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    assert owned([], bboxes=[[0, 0, 99, 99]] * 2, polygons=[contour, [contour]])["bboxes"] == [[10, 20, 30, 40]] * 2


def test_odd_polygons_are_repaired_and_lost_ones_keep_their_row():
    polygons = [[[1, 1, 2, 2], [0, 0, 9, 0, 9, 9]], [[0, 0, 2e8, 0, 0, 10]], [[20, 20, 25, 20, 25, 25]], []]
    triangle, spike, *lost = wf.Compose([wf.Crop(0, 0, 15, 15)])(image=IMAGE[:28, :28], polygons=polygons)["polygons"]
    assert triangle == [[0, 0, 9, 0, 9, 9]] and ring_area(spike) == pytest.approx(150) and lost == [[], []]


def test_each_copy_is_a_whole_row():
    box = [2, 5, 6, 9]
    data = {"masks": [box_mask(box, (20, 20))], "polygons": [[2, 5, 6, 5, 2, 9]], "keypoints": [[[3, 6, 2], [5, 6, 1]]]}
    result = owned([MIRRORED_PAD], IMAGE[:20, :20], pairs=[(0, 1)], bboxes=[box], rows=range(1), **data)
    assert result["bboxes"] == [[12, 5, 16, 9], [4, 5, 8, 9]] and result["rows"] == [0, 0]
    np.testing.assert_array_equal(result["masks"], [box_mask(box, (20, 30)) for box in np.int64(result["bboxes"])])
    assert result["polygons"] == [[12, 5, 16, 5, 12, 9], [8, 5, 4, 5, 8, 9]]
    assert result["keypoints"] == [[[13, 6, 2], [15, 6, 1]], [[5, 6, 1], [7, 6, 2]]]


@pytest.mark.parametrize(
    "bend", [turn(35, border_mode="reflect_101"), wf.ElasticTransform(900, 12, border_mode="wrap", p=1)]
)
def test_the_copies_share_out_the_mask(bend):
    mask = box_mask((0, 0, 100, 100))
    masks = np.array(owned([bend], bboxes=[[0, 0, 100, 100]], masks=[mask])["masks"])
    assert len(masks) > 2 and (masks.sum(axis=0) == 1).mean() > 0.999


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
@pytest.mark.parametrize("last", [[], [wf.ToTensorV2()]])
def test_masks_leave_with_their_boxes(kind, last):
    boxes = [[5, 5, 15, 15], [80, 80, 90, 90]]
    masks = kind(np.array([box_mask(box) for box in boxes], bool))
    chain = [wf.Crop(50, 50, 100, 100), wf.PadIfNeeded(60, 50, position="top_left", fill_mask=255), *last]
    result = owned(chain, bboxes=boxes, masks=masks, labels=[1, 2])
    assert result["bboxes"] == [[30, 30, 40, 40]] and result["labels"] == [2]
    assert torch.is_tensor(result["masks"][0]) == bool(last or kind is torch.tensor)
    assert isinstance(result["masks"], list) == (kind is list) and np.asarray(result["masks"][0]).dtype == bool
    np.testing.assert_array_equal(result["masks"], [box_mask((30, 30, 40, 40), (60, 50))])
    assert owned([wf.Crop(20, 20, 50, 60), *last], bboxes=boxes, masks=masks)["masks"].shape == (0, 40, 30)


def test_300_instances_keep_their_ids():
    ids = np.minimum(*np.minimum(np.mgrid[:600, :600], 599 - np.mgrid[:600, :600])).astype(np.uint16) + 1
    assert len(np.unique(wf.Compose([FLIP, turn(90)])(mask=ids)["mask"])) == 300
    masks = np.eye(300, dtype=bool).reshape(300, 15, 20)
    result = owned([FLIP], IMAGE[:15, :20], bboxes=[[0, 0, 20, 15]] * 300, masks=masks, ids=np.arange(1, 301))
    np.testing.assert_array_equal(
        np.tensordot(result["ids"], result["masks"], 1), np.arange(1, 301).reshape(15, 20)[:, ::-1]
    )
    np.testing.assert_array_equal(result["bboxes"], [bounds(mask) for mask in result["masks"]])


@pytest.mark.parametrize("kind", [np.ndarray.tolist, np.float32, torch.tensor])
def test_a_skeleton_keeps_its_slots(kind):
    joints = np.zeros((1, 17, 3))
    joints[0, 3], joints[0, 4] = (90, 10, 2), (20, 30, 1)
    augment = wf.Compose([wf.Crop(5, 5, 55, 55)], keypoint_params=wf.KeypointParams("xy"))
    found = augment(image=IMAGE, keypoints=kind(joints))["keypoints"]
    joints[0, 3], joints[0, 4] = (85, 5, 0), (15, 25, 1)
    assert type(found) is type(kind(joints))
    np.testing.assert_array_equal(found, joints)
    assert augment(image=IMAGE, keypoints=joints[:0])["keypoints"].shape == (0, 17, 3)


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ([wf.VerticalFlip(p=1)], [[70, 80, 1], [30, 80, 2]]),
        ([wf.VerticalFlip(p=1), FLIP], [[70, 80, 2], [30, 80, 1]]),
        ([FLIP], [[30, 20, 1], [70, 20, 2]]),
        ([wf.Transpose(p=1)], [[20, 70, 1], [20, 30, 2]]),
    ],
)
def test_a_skeletons_sides_swap_exactly_when_the_map_mirrors(chain, expected):
    augment = wf.Compose(chain, keypoint_params=wf.KeypointParams("xy", origin="corner", pairs=[(0, 1)]))
    assert augment(image=IMAGE, keypoints=[[[30, 20, 2], [70, 20, 1]]])["keypoints"] == [expected]


def test_a_mirrored_skeleton_must_declare_its_pairs():
    data = {"image": IMAGE, "keypoints": np.array([[[10, 20, 2]]])}
    with pytest.raises(ValueError, match=r"keypoints: .*needs the `pairs`"):
        wf.Compose([FLIP], None, wf.KeypointParams("xy"))(**data)
    assert wf.Compose([FLIP, FLIP], None, wf.KeypointParams("xy"))(**data)["keypoints"].tolist() == [[[10, 20, 2]]]
    assert wf.Compose([FLIP], None, wf.KeypointParams("yx", pairs=[]))(**data)["keypoints"].tolist() == [[[10, 79, 2]]]


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ([FLIP], [1, 0, 2, 2]),
        ([wf.VerticalFlip(p=1)], [2, 2, 0, 1]),
        ([FLIP, wf.VerticalFlip(p=1)], [2, 0, 1, 1]),
        ([wf.PadIfNeeded(1, 8, position="top_left", border_mode="reflect")], [1, 1, 0, 2, 1, 0, 2, 2]),
    ],
)
def test_sided_ids_swap_where_a_mask_is_mirrored(chain, expected, backend):
    mask, sided = np.uint8([[1, 1, 0, 2]]), {name: [(1, 2)] for name in ("mask", "masks", "mask3d")}
    augment, out = wf.Compose(chain, sided_ids=sided, backend=backend), np.empty((1, len(expected)), np.uint8)
    result = augment(mask=mask, masks=torch.tensor(mask[None]), mask3d=mask[None])
    assert [result["mask"].tolist()] == result["masks"].tolist() == result["mask3d"].tolist() == [[expected]]
    assert augment(mask=mask, out=out)["mask"].tolist() == [expected] and mask.tolist() == [[1, 1, 0, 2]]


def test_a_mirror_in_depth_swaps_sided_ids():
    ids, mirror = speckle(3, 4, 5) % 3, Map((1, 0, 0, 0, 0, 1, 0, 0, 0, 0, -1, 3, 0, 0, 0, 1), (5, 4, 3))
    once, twice = (wf.Compose([Draws([mirror]), *more], sided_ids={"mask3d": [(1, 2)]}) for more in ([], [FLIP]))
    np.testing.assert_array_equal(once(mask3d=ids)["mask3d"], np.array([0, 2, 1])[ids[::-1]])
    np.testing.assert_array_equal(twice(mask3d=ids)["mask3d"], ids[::-1, :, ::-1])


@pytest.mark.parametrize(
    ("kind", "pair"),
    [(list, ("left", "right")), (np.array, ("left", "right")), (tuple, (1, 2)), (torch.tensor, (1, 2))],
)
def test_sided_labels_swap_in_mirrored_rows(kind, pair):
    labels = kind([pair[0]])
    augment = wf.Compose([MIRRORED_PAD], wf.BboxParams("coco", ["hands"]), sided_ids={"hands": [pair]})
    found = augment(image=IMAGE[:20, :20], bboxes=[[2, 5, 4, 4]], hands=labels)["hands"]
    assert type(found) is type(labels) and list(found) == list(pair) and list(labels) == [pair[0]]


def test_sides_and_formats_survive_saving():
    params = wf.BboxParams("coco", ["hands"], obb_format="corners")
    augment = wf.Compose([FLIP], params, sided_ids={"mask": [(1, 2)], "hands": [("left", "right")]})
    assert wf.from_dict(json.loads(json.dumps(wf.to_dict(augment)))) == augment


BOX = {"bboxes": [[0, 0, 9, 9]]}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: owned([], **BOX, masks=np.zeros((2, 100, 100))), "masks: 2 rows for 1 rows of bboxes"),
        (lambda: owned([], **BOX, masks=np.zeros((1, 9, 9))), r"masks: its size is \(9, 9\)"),
        (lambda: owned([], polygons=[]), "polygons: .*no bboxes were passed"),
        (lambda: owned([], **BOX, keypoints=[[1, 2, 1]]), r"keypoints: expected the shape \(objects, joints, 3\)"),
        (lambda: owned([], **BOX, keypoints=[[[1, 2, 1]]], pairs=[(0, 1)]), r"keypoints: the pair \(0, 1\)"),
        (lambda: owned([], **BOX, polygons=[[1, 2, 3, 4, 5]]), "polygons: row 0 is not a ring"),
        (lambda: owned([], **BOX, polygons=[[1, 2, 3, 4, 5, np.nan]]), "polygons: row 0 .*NaN"),
        (lambda: owned([], **BOX, polygons=[{"counts": "a", "size": [9, 9]}]), "polygons: row 0 is not a ring"),
        (lambda: owned([], **BOX, polygons=[[0, 0, 0.5, 0, 1, 1]]), "polygons: .*in pixels"),
        (lambda: owned([], **BOX, images=[IMAGE]), "'images' is a target that can't belong to boxes"),
        (lambda: oriented([], [[500, 5, 4, 4, 0]]), "obboxes: row 0.*no area"),
        (lambda: oriented([], [[5, 5, 4, 4, 0]], "corners"), "obboxes: expected rows of at least 8"),
        (lambda: wf.Compose([], sided_ids={"image": [(1, 2)]}), "'image' is neither a mask nor a label field"),
        (lambda: wf.Compose([], sided_ids={"mask": [(1, 2), (2, 3)]}), "sided_ids: .*two places"),
        (lambda: wf.Compose([FLIP], sided_ids={"mask": [(1, 300)]})(mask=IMAGE), "mask: uint8 can't hold"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()
