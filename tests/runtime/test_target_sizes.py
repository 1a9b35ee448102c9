"""Under `is_check_shapes=False`, targets of different sizes show the same part of the scene."""

import numpy as np
import pytest

import warpfold as wf

from tests.catalogue import rows
from tests.support.pictures import distance, smooth, speckle

GEOMETRY = [row for row in rows() if (row.moves or row.hides) and 3 in row.channels and not row.data]
OWN_WAYS = "Mosaic", "RandomGridShuffle", "Morphological"
"""These are drawn for each target at its own size."""


def pair(*transforms, key=0, **data):
    augment = wf.Compose(transforms, additional_targets={"other": "image"}, is_check_shapes=False)
    return augment(**data, key=key)


def doubled(array):
    return array.repeat(2, 0).repeat(2, 1)


@pytest.mark.parametrize("row", [row for row in GEOMETRY if row.name not in OWN_WAYS], ids=lambda row: row.name)
def test_a_finer_image_shows_what_the_first_shows(row):
    image = smooth(121, 163)
    if "inpaint" in str(row.arguments):
        with pytest.raises(ValueError, match="different sizes"):
            pair(row.make(), image=image, other=doubled(image))
        return
    out = pair(row.make(), image=image, other=doubled(image))
    (height, width, _), other = out["image"].shape, out["other"]
    np.testing.assert_array_equal(out["image"], wf.Compose([row.make()])(image=image, key=0)["image"])
    if row.make()._states_size:
        assert other.shape == (height, width, 3)
    else:
        other = np.uint8(np.rint(other.reshape(height, 2, width, 2, 3).mean((1, 3))))
    assert distance(out["image"], other) < 2.5


def test_crops_pads_turns_and_holes_keep_each_scale_exactly(backend):
    transforms = [wf.RandomCrop(20, 26), wf.PadIfNeeded(24, 40, fill=9, fill_mask=9), wf.Transpose(p=1)]
    transforms += wf.CoarseDropout(fill=5, fill_mask=5, p=1), wf.RandomRotate90(p=1)
    image, augment = speckle(30, 40), wf.Compose(transforms, is_check_shapes=False, backend=backend)
    for key in range(8):
        out = augment(image=image, mask=image.repeat(3, 0).repeat(3, 1), key=key)
        np.testing.assert_array_equal(out["mask"], out["image"].repeat(3, 0).repeat(3, 1))


def test_a_coarser_target_follows_a_crop_that_is_larger_than_it():
    x = np.broadcast_to(np.arange(64, dtype=np.float32) + 0.5, (48, 64))
    for key in range(6):
        out = pair(wf.RandomCrop(32, 40), key=key, image=x / 64, other=x.reshape(12, 4, 16, 4).mean((1, 3)) / 64)
        expected = out["image"].reshape(8, 4, 10, 4).mean((1, 3))
        np.testing.assert_allclose(out["other"][:, 1:-1], expected[:, 1:-1], atol=1e-5)


def test_a_stated_size_is_every_targets():
    image = smooth(40, 60)
    for resize in (wf.Resize(40, 60), wf.LongestMaxSize(60), wf.RandomResizedCrop((40, 60))):
        out = pair(resize, wf.RandomCrop(20, 30), image=image, other=doubled(image))
        assert distance(out["image"], out["other"]) < 1.5


def test_volumes_of_different_sizes_get_one_patch():
    volume = speckle(8, 10, 12)
    augment = wf.Compose([wf.RandomCrop3D((4, 5, 6)), wf.Flip3D(p=1)], is_check_shapes=False)
    out = augment(volume=volume, mask3d=doubled(volume), key=3)
    np.testing.assert_array_equal(out["mask3d"], doubled(out["volume"]))


def test_a_replay_scales_its_steps_too():
    image = speckle(30, 40)
    record = wf.ReplayCompose([wf.RandomCrop(8, 8)], is_check_shapes=False)(image=image)
    again = wf.ReplayCompose.replay(record["replay"], image=image, mask=doubled(image))
    np.testing.assert_array_equal(again["mask"], doubled(record["image"]))
