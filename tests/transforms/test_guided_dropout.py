"""Holes that follow the labels."""

import numpy as np
import pytest
from skimage import measure

import warpfold as wf
from warpfold.transforms.dropout.components import Components

from tests.catalogue.dropout import MASK_ROWS, discs
from tests.support.chance import assert_same_distribution, draws
from tests.support.pictures import bounds, speckle
from tests.transforms import test_every_transform as shared
from tests.transforms.test_dropout import WHITE, holes

MASK = discs(61, 83)
BOXES = np.array([[5.0, 4, 40, 30, 0], [50, 20, 80, 55, 1], [10, 35, 30, 60, 2]])
SIDES = {"num_holes_range": (1, 3), "hole_height_range": (0.2, 0.6), "hole_width_range": (0.1, 0.4)}


@shared.each(MASK_ROWS)
def test_shared_checkers_given_a_mask(row, monkeypatch):
    run = shared.run

    def run_with_mask(row, image, **targets):
        return run(row, image, **{"mask": discs(*image.shape[:2]), **targets})

    monkeypatch.setattr(shared, "run", run_with_mask)
    shared.test_back_ends_agree(row)
    shared.test_types_agree(row)
    shared.test_strides_do_not_matter(row)
    shared.test_labels_stay_with_their_boxes(row, 121)
    for channels in (1, 5):
        shared.test_takes_or_refuses_a_channel_count(row, channels)
    for shape in ((1, 1), (1, 9), (9, 1)):
        shared.test_thin_and_constant_images_give_finite_results_or_a_named_error(row, shape)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 2), (41, 57)])
@pytest.mark.parametrize("values", [1, 2, 3, 5])
def test_components_are_scikit_images(shape, values):
    mask = speckle(*shape, seed=values) % values
    expected = measure.label(mask, connectivity=2)
    for channels in (mask[..., None], np.dstack([mask % 2, mask // 2]).astype(np.float32)):
        pieces = Components(channels)
        np.testing.assert_array_equal(pieces.picture(np.arange(pieces.count) + 1), expected)
        np.testing.assert_array_equal(pieces.areas(), np.bincount(expected.ravel())[1:])
        rows, columns = pieces.pixels(np.arange(np.count_nonzero(mask)))
        assert (np.diff(expected[rows, columns]) >= 0).all()
        np.testing.assert_array_equal(np.sort(rows * shape[1] + columns), np.flatnonzero(mask))


@pytest.mark.parametrize(
    ("name", "arguments", "data"),
    [
        ("MaskDropout", {}, {"mask": MASK}),
        ("MaskDropout", {"max_objects": 5}, {"mask": MASK}),
        ("ConstrainedCoarseDropout", {**SIDES, "mask_indices": [1]}, {"mask": MASK}),
        ("ConstrainedCoarseDropout", {**SIDES, "mask_indices": [1, 2]}, {"mask": MASK}),
        ("ConstrainedCoarseDropout", {**SIDES, "bbox_labels": [1, 2]}, {"bboxes": BOXES}),
    ],
)
def test_holes_are_albumentations(name, arguments, data):
    assert_same_distribution(name, arguments, holes, 300, image=WHITE, **data)


def test_an_object_leaves_every_target():
    mask = np.zeros((61, 83), np.int64)
    for value, (left, top, right, bottom, _) in enumerate(BOXES.astype(int), 2**53):
        mask[top:bottom, left:right] = value
    augment = wf.Compose(
        [wf.HorizontalFlip(p=1), wf.MaskDropout(fill=9, fill_mask=-1, p=1), wf.HorizontalFlip(p=1)],
        wf.BboxParams("pascal_voc"),
        wf.KeypointParams("xy"),
    )
    for key in range(6):
        result = augment(image=WHITE, mask=mask, bboxes=BOXES, keypoints=BOXES[:, :2] + 5, key=key)
        hidden = result["mask"] == -1
        np.testing.assert_array_equal(result["image"][..., 0], np.where(hidden, 9, 255))
        left = (BOXES[:, :4] != bounds(hidden)).any(axis=1)
        assert left.sum() == 2
        np.testing.assert_allclose(result["bboxes"], BOXES[left])
        np.testing.assert_allclose(result["keypoints"], BOXES[left, :2] + 5)


def test_inpainting_takes_an_object_out_of_the_picture():
    image = np.where(MASK[..., None], 10, WHITE - 55)
    result = wf.MaskDropout((3, 3), fill="inpaint_telea", p=1)(image=image, mask=MASK)
    assert not result["mask"].any() and result["image"].min() > 180


def test_an_empty_mask_changes_nothing():
    for hide in (wf.MaskDropout(p=1), wf.ConstrainedCoarseDropout(mask_indices=[1], p=1)):
        np.testing.assert_array_equal(hide(image=WHITE, mask=MASK * 0)["image"], WHITE)


def test_holes_lie_in_the_boxes_of_the_named_classes():
    hide = wf.ConstrainedCoarseDropout(**SIDES, bbox_labels=["dog"], p=1)
    augment = wf.Compose([wf.Transpose(p=1), hide], wf.BboxParams("pascal_voc", ["kinds"]))
    for key in range(20):
        result = augment(image=WHITE, bboxes=BOXES[:, :4], kinds=["cat", "dog", "cat"], key=key)
        left, top, right, bottom = bounds(result["image"][..., 0].T == 0)
        assert left >= 50 and top >= 20 and right <= 80 and bottom <= 55


def test_missing_labels_are_reported():
    with pytest.raises(ValueError, match="MaskDropout: needs `mask`"):
        wf.MaskDropout(p=1)(image=WHITE)
    with pytest.raises(ValueError, match="ConstrainedCoarseDropout: bbox_labels needs boxes with labels"):
        draws(wf, "ConstrainedCoarseDropout", {"bbox_labels": [1]}, image=WHITE, bboxes=BOXES[:, :4])
    with pytest.warns(UserWarning, match="ConstrainedCoarseDropout does nothing"):
        wf.ConstrainedCoarseDropout(mask_indices=[1], p=1)(image=WHITE)
