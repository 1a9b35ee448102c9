"""Members apply inside or outside a region as it stands, and the other pixels stay as they are."""

import json
import pickle

import numpy as np
import pytest

import warpfold as wf

from tests.support.devices import on_device, on_host
from tests.support.pictures import photo

Region = wf.SelectiveRegionTransform
IMAGE = photo()[:40, :56]
MASK = np.zeros((40, 56), np.int64)
MASK[5:20, 3:30], MASK[25:35, 40:50] = 1, 300


class Halve(wf.ImageOnlyTransform):
    def apply(self, img, **params):
        return img // 2


def invert():
    return [wf.InvertImg(p=1)]


def inverted_where(region, image=IMAGE):
    return np.where(region[..., None], 255 - image, image)


@pytest.mark.parametrize("inside, ids", [(True, None), (False, None), (True, [300])])
@pytest.mark.parametrize("member", [wf.GaussianBlur(sigma_limit=(2, 2), p=1), wf.Equalize(p=1), Halve(p=1)], ids=repr)
def test_only_the_mask_as_it_stands_changes(backend, inside, ids, member):
    members = [member, *invert()]
    transforms = [wf.HorizontalFlip(p=1), Region(members, inside=inside, ids=ids), wf.VerticalFlip(p=1)]
    result = wf.Compose(transforms, backend=backend)(image=IMAGE, mask=MASK)
    image, mask = IMAGE[:, ::-1], MASK[:, ::-1]
    region = (mask == 300 if ids else mask > 0) == inside
    whole = wf.Compose(members, backend=backend)(image=image)["image"]
    np.testing.assert_allclose(result["image"][::-1][region], whole[region], atol=1)
    np.testing.assert_array_equal(result["image"][::-1][~region], image[~region])
    np.testing.assert_array_equal(result["mask"][::-1], mask)


def test_boxes_cover_the_pixels_whose_centres_they_hold(backend):
    transforms = [wf.Crop(10, 0, 56, 40), Region(invert(), "bboxes", ids=["cat"])]
    augment = wf.Compose(transforms, wf.BboxParams("pascal_voc", ["labels"]), backend=backend)
    result = augment(image=IMAGE, bboxes=[[4, 2.4, 20.6, 9.4], [30, 30, 40, 40]], labels=["cat", "dog"])
    region = np.zeros((40, 46), bool)
    region[2:9, :11] = True
    np.testing.assert_array_equal(result["image"], inverted_where(region, IMAGE[:, 10:]))
    np.testing.assert_array_equal(augment(image=IMAGE, bboxes=[], labels=[])["image"], IMAGE[:, 10:])


def test_regions_nest_and_follow_pictures_of_other_sizes(backend):
    inner = Region(invert(), "bboxes", inside=False)
    settings = {"additional_targets": {"large": "image"}, "is_check_shapes": False, "backend": backend}
    augment = wf.Compose([Region([inner], "masks")], wf.BboxParams("pascal_voc"), **settings)
    large = IMAGE.repeat(2, 0).repeat(2, 1)
    result = augment(image=IMAGE, large=large, masks=[MASK == 1, MASK == 300], bboxes=[[0, 0, 10, 40]])
    expected = inverted_where((MASK > 0) & (np.arange(56) >= 10))
    np.testing.assert_array_equal(result["image"], expected)
    np.testing.assert_array_equal(result["large"], expected.repeat(2, 0).repeat(2, 1))


def test_a_volume_follows_its_label_map_or_a_mask_through_its_slices(backend):
    volume = np.random.default_rng(0).random((6, 40, 56), np.float32)
    labels = np.stack([MASK * (z % 2) for z in range(6)])
    members = [wf.ScaleIntensityRange(0, 1, 5, 7)]
    augment = wf.Compose([wf.Flip3D([0], 1), Region(members, "mask3d")], backend=backend)
    expected = np.where(labels > 0, volume * 2 + 5, volume)[::-1]
    np.testing.assert_allclose(augment(volume=volume, mask3d=labels)["volume"], expected, atol=1e-5)
    result = wf.Compose([Region(members)], backend=backend)(volume=volume, mask=MASK)
    np.testing.assert_allclose(result["volume"], np.where(MASK > 0, volume * 2 + 5, volume), atol=1e-5)
    with pytest.raises(ValueError, match="InvertImg works slice by slice"):
        Region(invert(), "mask3d")(volume=volume, mask3d=labels)


def test_each_sample_of_a_batch_has_its_region(backend):
    masks = np.stack([np.roll(MASK, shift, 1) for shift in range(20)])
    result = wf.Compose([Region(invert())], backend=backend).batch(image=np.stack([IMAGE] * 20), mask=masks)
    np.testing.assert_array_equal(result["image"], inverted_where(masks > 0))


@pytest.mark.device
def test_on_a_device():
    images, masks = [IMAGE[:8, :8]] * 2, [MASK[:8, :8], MASK[15:23, 25:33]]
    augment = wf.Compose([wf.HorizontalFlip(p=1), Region(invert())], backend="triton")
    result = augment.batch(image=list(map(on_device, images)), mask=[on_device(mask, False) for mask in masks])
    for found, image, mask in zip(result["image"], images, masks, strict=True):
        np.testing.assert_array_equal(on_host(found), inverted_where(mask > 0, image)[:, ::-1])


def test_it_is_saved_pickled_and_replayed():
    transforms = [wf.HorizontalFlip(p=1), Region([wf.GaussNoise(p=1)], inside=False, ids=[1])]
    augment = wf.Compose(transforms, seed=1)
    expected = augment(image=IMAGE, mask=MASK, key=2)["image"]
    for twin in wf.from_dict(json.loads(json.dumps(wf.to_dict(augment)))), pickle.loads(pickle.dumps(augment)):
        np.testing.assert_array_equal(twin(image=IMAGE, mask=MASK, key=2)["image"], expected)
    # The draw is recorded with a region that is empty, and the replay reads the new mask.
    record = wf.ReplayCompose(transforms, seed=1)(image=IMAGE, mask=MASK * 0 + 1, key=2)["replay"]
    record = json.loads(json.dumps(record))
    np.testing.assert_array_equal(wf.ReplayCompose.replay(record, image=IMAGE, mask=MASK)["image"], expected)
    np.testing.assert_array_equal(wf.ReplayCompose.undo(record, mask=MASK[:, ::-1])["mask"], MASK)


@pytest.mark.parametrize("member", [wf.Rotate(p=0.01), wf.CoarseDropout(), wf.Lambda(mask=abs)], ids=type)
def test_members_that_move_pixels_or_labels_are_refused(member):
    with pytest.raises(ValueError, match=f"{type(member).__name__} moves pixels or changes labels"):
        Region([wf.OneOf([member])])


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match="Flip3D moves pixels"):
        Region([wf.Flip3D([0], 1)], "mask3d")(volume=IMAGE, mask3d=IMAGE)
    with pytest.raises(ValueError, match="Normalize changes the picture's type"):
        Region([wf.Normalize()])(image=IMAGE, mask=MASK)
    for region in "mask", "masks", "bboxes":
        with pytest.raises(ValueError, match=f"needs `{region}`"):
            Region(invert(), region)(image=IMAGE)
