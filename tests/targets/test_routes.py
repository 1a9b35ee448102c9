"""Labels through the steps that are more than a matrix: warps, holes, mixes, and maps of volumes."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage import draw

import warpfold as wf
from warpfold.steps import Erase, Map, Mix, Piece, Pixel, formula
from warpfold.steps.matrix import IDENTITY, axis_aligned, translation

from tests.support.labelled import IMAGE, Draws, box_mask, boxes_after, points_after, turn
from tests.support.pictures import blob, bounds, centroid
from tests.transforms.test_frame import Spy

CORNER = wf.KeypointParams("xy", ["ids"], origin="corner")


@formula(mixes=True, clamps=False)
def waves(xp, position, height, length):
    x, y = position
    return [x + height * xp.sin(y / length), y + height * xp.cos(x / length)]


@formula(mixes=True, clamps=False)
def swirl(xp, position, turns):
    x, y = (axis - 50 for axis in position)
    angle = turns * xp.exp((x * x + y * y) / -900)
    return [50 + x * xp.cos(angle) - y * xp.sin(angle), 50 + x * xp.sin(angle) + y * xp.cos(angle)]


@formula(mixes=True, clamps=False)
def linear(xp, position, a, b, c, d, e, f):
    x, y = position
    return [a * x + b * y + c, d * x + e * y + f]


@formula(mixes=True, clamps=False)
def bulge(xp, position):
    """Never looks further than 20 from the centre, and turns back at 30."""
    x, y = (axis - 50 for axis in position)
    factor = 1 - (x * x + y * y) / 2700
    return [50 + x * xp.maximum(factor, 0.0), 50 + y * xp.maximum(factor, 0.0)]


def warp(function, *parameters, border="constant", canvas=(100, 100), matrix=IDENTITY[2]):
    return Draws([Map(matrix, canvas, "linear", "nearest", border, warp=Pixel(function, *parameters))])


def test_a_point_stays_on_its_blob_through_a_warp():
    augment = wf.Compose([warp(waves, 5.0, 14.0, canvas=(64, 64))], keypoint_params=CORNER)
    result = augment(image=blob(64, 64, 20.5, 30.5, 1.2), keypoints=[(20.5, 30.5)], ids=[0])
    assert np.hypot(*np.subtract(result["keypoints"][0], (20.5, 30.5))) > 3
    np.testing.assert_allclose(result["keypoints"][0], centroid(result["image"]), atol=0.25)


STRONG = {
    "waves": warp(waves, 9.0, 10.0),
    "folding waves": warp(waves, 14.0, 6.0),
    "swirl": warp(swirl, 7.0),
    "rough elastic": wf.ElasticTransform(150, 4, p=1),
    "grid": wf.GridDistortion(4, 0.9, normalized=False, p=1),
    "lens": wf.OpticalDistortion((-0.9, -0.9), p=1),
}


@pytest.mark.parametrize("name", STRONG)
def test_points_are_where_the_pixels_sample_them(name):
    """The picture holds its own coordinates, so the warped picture tells where each output pixel came from."""
    coordinates = np.dstack(np.mgrid[:100, :100][::-1] + 0.5).astype(np.float32)
    sampled = wf.Compose([STRONG[name]])(image=coordinates, key=0)["image"]
    inner = np.zeros((100, 100), bool)
    inner[1:-1, 1:-1] = ndimage.minimum_filter((sampled > 2).all(axis=2) & (sampled < 98).all(axis=2), 3)[1:-1, 1:-1]
    points = sampled[inner][:: inner.sum() // 300]
    result = wf.Compose([STRONG[name]], None, CORNER)(image=IMAGE, keypoints=points, ids=range(len(points)), key=0)
    assert result["ids"] == list(range(len(points)))
    x, y = result["keypoints"].T - 0.5
    again = np.transpose([ndimage.map_coordinates(sampled[..., axis], [y, x], order=1) for axis in (0, 1)])
    trusted = inner[np.rint(y).astype(int).clip(0, 99), np.rint(x).astype(int).clip(0, 99)]
    assert trusted.mean() > 0.8 and np.abs(again - points)[trusted].max() < 0.25


@pytest.mark.parametrize("border", ["constant", "reflect", "wrap"])
def test_a_linear_warp_moves_labels_as_its_matrix_does(border):
    numbers, points = (-0.9, 0.5, 80.0, 0.3, 1.2, -25.0), np.random.default_rng(0).uniform(1, 99, (40, 4))
    boxes = np.hstack([points[:, :2] * 0.7, points[:, :2] * 0.7 + 25])
    straight = Draws([Map((*numbers, 0.0, 0.0, 1.0), (90, 110), "linear", "nearest", border)])
    before, after = [wf.Crop(3, 2, 97, 99), Draws([Erase((20, 30), (25, 20), 0, None)])], [turn(10)]
    chains = [
        [*before, middle, *after] for middle in (straight, warp(linear, *numbers, border=border, canvas=(90, 110)))
    ]
    expected, found = (points_after(chain, points, format="xyas", pairs=[(0, 1)]) for chain in chains)
    np.testing.assert_allclose(found, expected, atol=0.01)
    for limit in (0.05, 0.6):
        (expected, rows), (found, found_rows) = (
            boxes_after(chain[::2], boxes, min_visibility=limit) for chain in chains
        )
        assert rows == found_rows
        np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize(
    "bent", [warp(waves, 7.0, 12.0), warp(swirl, 2.0), warp(waves, 5.0, 9.0, matrix=translation((9, -4)))]
)
@pytest.mark.parametrize("box", [(30, 35, 70, 60), (0, 0, 40, 30), (0, 0, 100, 100), (70, 20, 100, 45)])
def test_a_box_is_fitted_to_its_bent_outline(bent, box):
    augment = wf.Compose([bent, wf.Resize(400, 400), turn(20)], wf.BboxParams("pascal_voc"))
    result = augment(image=box_mask(box).astype(np.float32), bboxes=[box])
    np.testing.assert_allclose(result["bboxes"][0], bounds(result["image"] > 0.4), atol=5)


@pytest.mark.parametrize("name", [*STRONG, "spline"])
@pytest.mark.parametrize("box", [(30, 35, 70, 60), (2, 3, 40, 30)])
def test_an_outline_covers_all_that_a_fold_shows_of_it(name, box):
    bent, ring = (
        STRONG.get(name) or wf.ThinPlateSpline(p=1),
        np.reshape(box, (2, 2)).T[[0, 1], [[0, 0], [1, 0], [1, 1], [0, 1]]],
    )
    result = wf.Compose([bent])(mask=box_mask(box), polygons=[[ring]], key=0)
    drawn = np.any([draw.polygon2mask((100, 100), part[:, ::-1] - 0.5) for part in result["polygons"][0]], axis=0)
    filled = ndimage.binary_fill_holes(result["mask"])
    assert (drawn != filled).sum() < 0.1 * filled.sum()
    np.testing.assert_allclose(boxes_after([bent], [box])[0][0], bounds(filled), atol=3)  # a swirl has hair-thin tails


def test_what_a_warp_never_samples_is_invisible():
    assert points_after([warp(bulge)], [(50, 50), (75, 50), (5, 5)]) == [[50, 50]]
    assert np.isfinite(points_after([warp(bulge)], [(75, 50), (5, 5)], format="xy", remove_invisible=False)).all()
    assert boxes_after([warp(bulge)], [[75, 40, 95, 60], [45, 45, 55, 55], [10, 10, 90, 90]])[1] == [1, 2]


def test_a_hole_before_a_warp_shrinks_the_box():
    chain = [Draws([Erase((50, 0), (50, 100), 0, None)]), warp(waves, 3.0, 20.0)]
    np.testing.assert_allclose(
        boxes_after(chain, [[30, 30, 70, 60]])[0], boxes_after(chain[1:], [[30, 30, 50, 60]])[0], atol=1
    )
    assert [boxes_after(chain, [[30, 30, 70, 60]], min_visibility=v)[1] for v in (0.47, 0.53)] == [[0], []]


@pytest.mark.parametrize("count", [1, 5, 400])
@pytest.mark.parametrize("as_region", [False, True])
def test_holes_hide_what_their_pixels_cover(count, as_region):
    rng, hidden = np.random.default_rng(count), np.zeros((100, 100), bool)
    holes = [
        (x, y, *rng.integers(2, 8 if count > 9 else 40, 2).tolist())
        for x, y in rng.integers(0, 60, (count, 2)).tolist()
    ]
    for x, y, width, height in holes:
        hidden[y : y + height, x : x + width] = True
    steps = [Erase((x, y), (width, height), 0, None) for x, y, width, height in holes]
    steps = [Erase((0, 0), (99, 99), None, None, lambda: hidden[:99, :99])] if as_region else steps
    chain, corners = [Draws(steps), wf.Transpose(p=1)], rng.integers(0, 70, (60, 2))
    boxes = np.hstack([corners, corners + rng.integers(2, 30, (60, 2))])
    left = [(box_mask(box) & ~hidden).T for box in boxes]
    rows = [row for row, box in enumerate(boxes) if left[row].sum() >= 0.3 * box_mask(box).sum()]
    assert boxes_after(chain, boxes, min_visibility=0.3) == ([bounds(left[row]).tolist() for row in rows], rows)
    points = rng.uniform(0, 100, (200, 2)).round(3)
    assert points_after(chain, points) == [[y, x] for x, y in points if not hidden[int(y), int(x)]]


def test_few_holes_and_many_agree_on_a_turned_box():
    whole = [Erase((45, 0), (55, 100), 0, None)]
    strips = [Erase((45, y), (55, 2), 0, None) for y in range(0, 100, 2)]
    few, many = (boxes_after([turn(30), Draws(holes), turn(15)], [[30, 35, 70, 60]])[0] for holes in (whole, strips))
    np.testing.assert_allclose(few, many, atol=1.5)


def test_a_hole_that_does_not_hide_leaves_objects():
    chain = [Draws([Erase((0, 0), (100, 100), 0, 0, hides=False)])]
    assert boxes_after(chain, [[1, 2, 3, 4]])[0] == [[1, 2, 3, 4]] and points_after(chain, [(5, 5)]) == [[5, 5]]


def shuffle(*tiles):
    """Of four tiles: for each place, the tile that goes there."""
    corners = [(0, 0), (50, 0), (0, 50), (50, 50)]
    return Draws(
        [Mix((100, 100), [Piece(c, [Map(translation(corners[t]), (50, 50))]) for c, t in zip(corners, tiles)])]
    )


def test_a_box_gives_a_row_for_each_tile_that_left_its_neighbour():
    box = [[40, 10, 70, 20]]
    assert boxes_after([shuffle(1, 0, 2, 3)], box) == ([[0, 10, 20, 20], [90, 10, 100, 20]], [0, 0])
    assert boxes_after([shuffle(1, 0, 2, 3)], box, min_visibility=0.5) == ([[0, 10, 20, 20]], [0])
    assert boxes_after([shuffle(2, 3, 0, 1)], box) == ([[40, 60, 70, 70]], [0])
    assert boxes_after([shuffle(0, 1, 2, 3)], [[40, 40, 70, 70]]) == ([[40, 40, 70, 70]], [0])


@pytest.mark.parametrize("remove_invisible", [True, False])
def test_keypoints_keep_their_order_among_tiles(remove_invisible):
    points = [(60, 70), (10, 10), (50, 50), (100, 100), (50, 0)]
    found = points_after([shuffle(3, 2, 1, 0)], points, remove_invisible=remove_invisible)
    assert found == [[10, 20], [60, 60], [0, 0], [50, 50], [0, 50]]


def test_shuffles_in_a_row_do_not_multiply_their_pieces():
    assert boxes_after([shuffle(3, 2, 1, 0)] * 10, [[10, 10, 20, 20]]) == ([[10, 10, 20, 20]], [0])


def beside(sample):
    """This sample on the left, and the other, of 40x25, doubled on the right."""
    doubled = Map(axis_aligned((0.5, 0.5), (0, 0)), (50, 80), "linear", "nearest", "replicate")
    return Draws([Mix((150, 100), [Piece((100, 0), [doubled], sample), Piece((0, 0), [])], fill_mask=9)])


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_another_samples_rows_are_appended_and_fitted_once(kind):
    other = {"image": IMAGE[:40, :25], "bboxes": [[0.2, 0.5, 0.2, 0.25]], "classes": np.array([7])}
    other.update(keypoints=[(5, 5)], ids=["theirs"])
    spy = Spy(("boxes", "box_labels", "keypoints"))
    chain = [wf.HorizontalFlip(p=1), beside(other), turn(8), turn(-8), spy]
    result = wf.Compose(chain, wf.BboxParams("yolo", ["classes"]), CORNER)(
        image=IMAGE, bboxes=kind([[0.3, 0.5, 0.3, 0.2]]), classes=kind([3]), keypoints=[(30, 40)], ids=("ours",)
    )
    assert type(result["bboxes"]) is type(result["classes"]) is type(kind([])) and result["ids"] == ("ours", "theirs")
    assert np.asarray(result["classes"]).tolist() == spy._seen["box_labels"] == [3, 7]
    np.testing.assert_allclose(
        np.asarray(result["bboxes"]) * ((150, 100) * 2), [[70, 50, 30, 20], [110, 40, 10, 20]], 1e-5
    )
    np.testing.assert_allclose(spy._seen["boxes"], [[55, 40, 85, 60], [105, 30, 115, 50]], 1e-5)
    np.testing.assert_allclose([result["keypoints"], spy._seen["keypoints"]], [[[70, 40], [110, 10]]] * 2)


def test_another_sample_brings_its_own_masks_and_sides():
    other = {
        "image": IMAGE[:40, :25],
        "bboxes": [[0, 0, 25, 40]],
        "masks": [box_mask((5, 5, 9, 9), (40, 25))],
        "hands": "L",
    }
    params, sided = wf.BboxParams("pascal_voc", ["masks", "hands"]), {"hands": [("L", "R")]}
    augment = wf.Compose([wf.HorizontalFlip(p=1), beside(other)], params, sided_ids=sided)
    sample = {"image": IMAGE, "bboxes": [[0, 0, 20, 20]], "masks": box_mask((0, 0, 20, 20))[None], "hands": ["L"]}
    with pytest.raises(TypeError, match="Draws: another sample's hands: expected a label for each row"):
        augment(**sample)
    other["hands"] = ["L"]
    result = augment(**sample)
    assert result["bboxes"] == [[80, 0, 100, 20], [110, 10, 118, 18]] and result["hands"] == ["R", "L"]
    np.testing.assert_array_equal(result["masks"], [box_mask(box, (100, 150)) for box in np.int64(result["bboxes"])])
    result = augment(image=IMAGE, bboxes=[], masks=[], hands=[])
    assert result["hands"] == ["L"] and result["masks"][0].sum() == 64
    other.update(bboxes=[], masks=[], hands=[])
    assert augment(**sample)["hands"] == ["R"]


@pytest.mark.parametrize("key", range(6))
@pytest.mark.parametrize("image", [{}, {"image": np.zeros((11, 13), np.uint8)}])
def test_keypoints_stay_on_their_voxel(key, image):
    ids = np.arange(1, 9 * 11 * 13 + 1).reshape(9, 11, 13)
    chain = [
        wf.Pad3D((1, 2, 0, 3, 2, 1)),
        wf.HorizontalFlip(p=1),
        wf.CoarseDropout3D((2, 3), fill_mask=0, p=1),
        wf.CubicSymmetry(),
        Draws([Erase((1, 2), (3, 3), 0, 0)]),
        wf.RandomCrop3D((8, 9, 10)),
        wf.Transpose(p=1),
    ]
    points = np.argwhere(ids)[:, ::-1]
    augment = wf.Compose(chain, keypoint_params=wf.KeypointParams("xyz", ["ids"]))
    result = augment(**image, mask3d=ids, keypoints=points, ids=ids.ravel(), key=key)
    x, y, z = np.rint(result["keypoints"]).astype(int).T
    np.testing.assert_array_equal(result["mask3d"][z, y, x], result["ids"])
    assert 0 < len(result["ids"]) == np.count_nonzero(result["mask3d"]) < ids.size


@pytest.mark.parametrize(
    "target", [{"bboxes": [[0, 0, 2, 2]]}, {"keypoints": [(1, 1)]}, {"polygons": [[0, 0, 2, 0, 2, 2]]}]
)
def test_a_flat_target_cannot_follow_a_volume(target):
    augment = wf.Compose([wf.Pad3D(1)], wf.BboxParams("coco"), wf.KeypointParams("xy"))
    with pytest.raises(ValueError, match=f"{next(iter(target))}: Pad3D works in three dimensions"):
        augment(volume=np.zeros((4, 5, 6), np.uint8), **target)
