"""The named values of a replay record: editing them, and replaying them under another NumPy."""

import json

import numpy as np
import pytest

import warpfold as wf

from tests.samples import record_replays
from tests.support.pictures import photo, smooth
from tests.transforms.test_naming import other_numpy

STORED = json.loads(record_replays.PATH.with_name("replay-3.json").read_text())


def record_of(*transforms, **settings):
    return json.loads(json.dumps(wf.ReplayCompose(transforms, seed=0, **settings)(image=photo())["replay"]))


@pytest.mark.parametrize("name", STORED)
def test_records_of_version_3_replay_under_another_numpy(name):
    record, shape, means = STORED[name]
    targets = record_replays.targets(name)
    with other_numpy():
        found = record_replays.summary(wf.ReplayCompose.replay(record, **targets))
    assert record["__warpfold_replay__"] == 3 and found == (shape, pytest.approx(means, abs=0.35))


@pytest.mark.parametrize("part", ["transforms", "draws"])
def test_the_matrix_follows_an_edited_angle(part):
    record = record_of(wf.Rotate(p=1))
    record[part][0]["params"]["angle"] = 180
    np.testing.assert_array_equal(wf.ReplayCompose.replay(record, image=photo())["image"], photo()[::-1, ::-1])
    np.testing.assert_array_equal(wf.ReplayCompose.undo(record, image=photo())["image"], photo()[::-1, ::-1])


def test_bad_edits_are_refused_by_name():
    record = record_of(wf.RandomCrop(50, 60), wf.HorizontalFlip(p=1))
    params = record["transforms"][0]["params"]
    params["crop_coords"] = [0, 0, 999, 9]
    with pytest.raises(ValueError, match="RandomCrop: crop_coords: expected numbers from 0 to"):
        wf.ReplayCompose.replay(record, image=photo())
    params["crop_coords"] = [0, 0, 9, 9]
    with pytest.raises(ValueError, match="edited params change the size"):
        wf.ReplayCompose.undo(record, image=photo()[:9, :9])
    params["crop_cords"] = [0, 0, 9, 9]
    with pytest.raises(ValueError, match=r"nothing reads 'crop_cords'.*crop_coords"):
        wf.ReplayCompose.replay(record, image=photo())


def test_repeated_and_nested_draws_keep_their_own_values():
    twice = wf.SomeOf([wf.RandomRain(p=1)], 2, replace=True)
    nested = wf.SelectiveChannelTransform([wf.GridDropout(p=1), wf.GridDropout(0.2, p=1)], [1])
    first = wf.ReplayCompose([twice, nested], seed=0)(image=photo())
    one, other, inner = (draw["params"] for draw in first["replay"]["draws"])
    assert one["slant"] != other["slant"] and inner.keys() == {"holes", "holes_2"}
    with other_numpy():
        again = wf.ReplayCompose.replay(json.loads(json.dumps(first["replay"])), image=photo())
    np.testing.assert_array_equal(again["image"], first["image"])


def test_other_sizes_draw_from_the_state():
    augment = wf.ReplayCompose([wf.RandomRain(p=1), wf.GridDropout(p=1)], seed=0, is_check_shapes=False)
    augment.add_targets({"small": "image"})
    first = augment(image=photo(), small=smooth(60, 80), key=0)
    again = wf.ReplayCompose.replay(first["replay"], image=photo(), small=smooth(60, 80))
    np.testing.assert_array_equal(again["small"], first["small"])
    alone = wf.ReplayCompose.replay(first["replay"], image=smooth(150, 200))
    np.testing.assert_array_equal(alone["image"], augment(image=smooth(150, 200), key=0)["image"])


def test_a_warp_is_undone_alike_under_another_numpy():
    record = record_of(wf.ThinPlateSpline(p=1), keypoint_params=wf.KeypointParams("xy"))
    expected = wf.ReplayCompose.undo(record, keypoints=[(70, 50)])["keypoints"]
    with other_numpy():
        assert wf.ReplayCompose.undo(record, keypoints=[(70, 50)])["keypoints"] == expected
