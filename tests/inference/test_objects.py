"""Planted boxes and points are found again through views and tiles, and merged as torchvision's NMS does."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from torchvision import ops

import warpfold as wf
from warpfold.inference import Detections, Keypoints, Predictor, flips, mirrors, product, scales, symmetries

# The first spans several tiles, and the last two touch.
BOXES = [[4, 30, 86, 66], [2, 3, 9, 12], [28, 5, 37, 14], [60, 20, 70, 27], [70, 20, 90, 27]]


def planted():
    image = np.zeros((70, 90), np.uint8)
    for label, (left, top, right, bottom) in enumerate(BOXES, 1):
        image[top:bottom, left:right] = label
    return image


def detector(batch):
    """Finds the box and the mask of each value that is not 0."""
    results = []
    for picture in np.asarray(batch):
        found = [(label, at[::-1]) for label, at in enumerate(ndimage.find_objects(picture), 1) if at]
        labels = np.int64([label for label, _ in found])
        boxes = np.float32([[side.start for side in at] + [side.stop for side in at] for _, at in found])
        masks = picture == labels.reshape(-1, 1, *[1] * picture.ndim)
        results.append({"boxes": boxes, "scores": 1 - labels / 10, "labels": labels, "masks": masks})
    return results


@pytest.mark.parametrize("merge", ["nms", "wbf"])
@pytest.mark.parametrize("tile, overlap", [(None, 0), (32, 0.25), (32, 0), (100, 0)])
def test_planted_boxes_come_back_once_and_whole(merge, tile, overlap):
    image = planted()
    views = [*symmetries()[::3], *scales([2])]
    views[-1][0].interpolation = "nearest"
    found = Predictor(detector, views, Detections(merge=merge), tile=tile, overlap=overlap)(image=image)
    np.testing.assert_allclose(found["boxes"], BOXES)
    np.testing.assert_allclose(found["scores"], [0.9, 0.8, 0.7, 0.6, 0.5])
    assert found["labels"].tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(found["masks"][:, 0], image == np.arange(1, 6)[:, None, None])


@pytest.mark.parametrize("overlap", [0, 0.3])
def test_the_slivers_of_discs_join_their_objects(overlap):
    y, x = np.indices((70, 90)) + 0.5
    image = np.uint8((np.hypot(x - 24, y - 15) < 9) | (np.hypot(x - 62, y - 42) < 24))

    def model(batch):
        """Gives all discs one class, and their smallest parts the best scores."""
        found = detector([ndimage.label(picture)[0] for picture in batch])
        return [{"boxes": each["boxes"], "scores": 1 / each["masks"].sum((1, 2, 3))} for each in found]

    found = Predictor(model, flips(), Detections(), tile=32, overlap=overlap)(image=image)
    assert sorted(found["boxes"].tolist()) == [[15, 6, 33, 24], [38, 18, 86, 66]]


def test_a_part_does_not_join_two_objects():
    first = [[26, 10, 32, 16, 0.9, 0]]
    second = [[3, 3, 28, 28, 0.8, 0], [10, 10, 20, 16, 0.7, 0]]
    answers = iter([first, second])
    found = Predictor(lambda _: np.array([next(answers)]), outputs=Detections(), tile=32, overlap=0.5)
    assert found(image=np.zeros((32, 48), np.uint8)).tolist() == [[26, 10, 36, 16, 0.9, 0], [19, 3, 44, 28, 0.8, 0]]


def test_boxes_in_a_volume():
    volume = np.zeros((12, 14, 20), np.uint8)
    volume[2:9, 3:6, 5:18] = 1
    found = Predictor(detector, mirrors([0]), Detections(), tile=10)(volume=volume)
    assert found["boxes"].tolist() == [[5, 3, 2, 18, 6, 9]] and (found["masks"][0, 0] == volume).all()


@pytest.mark.parametrize("by_class", [True, False])
def test_nms_is_torchvisions(by_class):
    generator = torch.Generator().manual_seed(0)
    table = torch.rand(2, 150, 7, generator=generator) * torch.tensor([60, 60, 30, 30, 1, 3, 1])
    table[..., 2:4] += table[..., :2] + 5
    table[..., 5].floor_()
    answers = iter(table)
    outputs = Detections(iou=0.3, by_class=by_class)
    (found,) = Predictor(lambda _: next(answers)[None], flips(), outputs)(torch.zeros(1, 1, 100, 120))
    rows = table.flatten(0, 1).clone()
    rows[150:, [0, 2]] = 120 - rows[150:, [2, 0]]
    kept = ops.batched_nms(rows[:, :4], rows[:, 4], rows[:, 5] * by_class, 0.3)
    assert 20 < len(kept) < 250
    torch.testing.assert_close(found, rows[kept])


def test_fusion_weights_boxes_by_score_and_scores_by_views():
    answers = iter([[[10, 10, 30, 30, 0.9, 0], [50, 50, 60, 60, 0.8, 0]], [[66, 10, 86, 30, 0.3, 1]]])
    outputs = Detections(merge="wbf", pairs=[(0, 1)])
    found = Predictor(lambda _: np.array([next(answers)]), flips(), outputs)(image=np.zeros((80, 100), np.uint8))
    np.testing.assert_allclose(found, [[11, 10, 31, 30, 0.6, 0], [50, 50, 60, 60, 0.4, 0]])


@pytest.mark.parametrize("merge", ["nms", "wbf"])
def test_a_picture_may_have_no_objects(merge):
    found = Predictor(detector, flips(), Detections(merge=merge), tile=8)(image=np.zeros((9, 12), np.uint8))
    assert found["boxes"].shape == (0, 4) and found["labels"].shape == (0,) and found["masks"].shape == (0, 1, 9, 12)
    table = Predictor(lambda _: torch.zeros(1, 0, 6), flips(), Detections(merge=merge))(image=torch.zeros(5, 5))
    assert table.shape == (0, 6)


def test_the_skeletons_of_boxes_are_mirrored_back():
    def model(batch):
        joints = torch.tensor([[[12.0, 5, 1], [18, 6, 0]]])
        return [{"boxes": torch.tensor([[10.0, 2, 20, 8]]), "scores": torch.ones(1), "keypoints": joints}]

    image, views = torch.zeros(3, 10, 50), [wf.HorizontalFlip(p=1)]
    found = Predictor(model, views, Detections(joint_pairs=[(0, 1)]))(image=image)
    assert found["boxes"].tolist() == [[30, 2, 40, 8]] and found["keypoints"].tolist() == [[[32, 6, 0], [38, 5, 1]]]
    with pytest.raises(ValueError, match="needs the pairs of left and right joints"):
        Predictor(model, views, Detections())(image=image)


def peaks(batch):
    """Finds the centre of each channel's mass, in pixel indices, and scores it by the mass."""
    mass = batch.sum((1, 2))
    indices = np.indices(batch.shape[1:3])[::-1]
    centres = np.einsum("nhwk,ahw->nka", batch, indices) / np.maximum(mass, 1e-9)[..., None]
    return np.concatenate([centres, mass[..., None]], axis=-1)


def test_planted_points_come_back():
    image = np.zeros((30, 44, 2), np.float32)
    image[7, 5, 0] = image[21, 38, 1] = 1
    found = Predictor(peaks, symmetries(), Keypoints(pairs=[]), tile=16)(image=image)
    np.testing.assert_allclose(found, [[5, 7, 1], [38, 21, 1]])
    found = Predictor(lambda batch: peaks(batch)[..., :2], product(flips(), scales([2])), Keypoints(pairs=[]))
    np.testing.assert_allclose(found(image[None]), [[[5, 7], [38, 21]]])
    with pytest.raises(ValueError, match="joints need a score"):
        Predictor(lambda batch: peaks(batch)[..., :2], outputs=Keypoints(), tile=16)(image=image)


def test_joints_swap_and_are_weighted_by_their_scores():
    answers = iter([[[10, 4, 0.75], [30, 8, 1], [np.nan, 0, 1]], [[0, 0, 0], [26, 4, 0.25], [1, 2, 0.5]]])
    outputs = Keypoints(pairs=[(0, 1)], origin="corner")
    found = Predictor(lambda _: torch.tensor([next(answers)]), flips(), outputs)(image=torch.zeros(20, 40))
    assert found.tolist() == [[11, 4, 0.5], [30, 8, 0.5], [39, 2, 0.25]]


@pytest.mark.parametrize(
    "found, message",
    [
        ({"boxes": np.ones((1, 4))}, "expected the keys 'boxes' and 'scores'"),
        ({"boxes": np.ones((1, 4)), "scores": np.ones(2)}, "scores: expected the shape"),
        (np.array([[5.0, 5, 2, 2, 1, 0]]), "low corner and then their high one"),
        (np.ones((1, 4)), "rows of a box, a score and a class"),
    ],
)
def test_mistakes_are_named(found, message):
    with pytest.raises(ValueError, match=message):
        Predictor(lambda _: [found], outputs=Detections())(image=planted())
