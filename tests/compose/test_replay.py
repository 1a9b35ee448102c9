"""Recording a draw, applying it to other data, and undoing it."""

import gzip
import json
import pickle

import numpy as np
import pytest

import warpfold as wf

from tests.catalogue import rows
from tests.samples import record_replays, record_smauglab_replays
from tests.steps.test_formulas import Ripple
from tests.support.pictures import as_type, distance, photo, smooth
from tests.transforms.test_custom import Jitter, Old

BOXES = wf.BboxParams("pascal_voc", ["labels"], min_area=50)
POINTS = wf.KeypointParams("xy")


@pytest.mark.parametrize("row", rows(), ids=lambda row: row.name)
def test_every_transform_replays(row):
    first = wf.ReplayCompose([row.make()])(image=photo(), mask=photo()[..., 0] // 64, **row.data)
    again = wf.ReplayCompose.replay(
        pickle.loads(pickle.dumps(first["replay"])), image=photo(), mask=photo()[..., 0] // 64, **row.data
    )
    np.testing.assert_array_equal(again["image"], first["image"])
    np.testing.assert_array_equal(again["mask"], first["mask"])


STORED = json.loads(record_replays.PATH.read_text())


@pytest.mark.parametrize("name", STORED)
def test_records_of_version_1_still_replay(name):
    record, shape, means = STORED[name]
    found = record_replays.summary(wf.ReplayCompose.replay(record, **record_replays.targets(name)))
    assert found == (shape, pytest.approx(means, abs=0.35))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("case", record_smauglab_replays.CASES)
def test_records_of_smauglabs_transforms_still_replay(case, version):
    record, voxels = json.loads(record_replays.PATH.with_name(f"replay-smauglab-{version}.json").read_text())[case]
    found = record_smauglab_replays.summary(wf.ReplayCompose.replay(record, **record_smauglab_replays.targets(case)))
    assert record["__warpfold_replay__"] == version and found == pytest.approx(voxels, abs=3e-3)


PICKLED = gzip.decompress(record_replays.PATH.with_name("pipelines-1.pickle.gz").read_bytes())


def test_pickles_of_version_1_go_on_with_their_next_draw():
    for name, (pipeline, (shape, means)) in pickle.loads(PICKLED).items():
        found = record_replays.summary(pipeline(**record_replays.targets(name)))
        assert found == (shape, pytest.approx(means, abs=0.35)), name


def recipe():
    choice = wf.OneOf([wf.GaussNoise(), wf.SelectiveChannelTransform([wf.RandomGamma(p=1)], [1])], p=1)
    shuffled = wf.RandomOrder([wf.Rotate(p=1), wf.RandomResizedCrop((80, 90)), wf.Transpose(p=0), Ripple(p=1)], 5, True)
    return wf.ReplayCompose([wf.HorizontalFlip(), shuffled, choice, Jitter(p=1), wf.CoarseDropout()], BOXES, seed=0)


@pytest.mark.parametrize("key", range(6))
def test_a_record_survives_json_and_applies_to_other_data(key):
    data = {"image": smooth(121, 163), "bboxes": [[20, 20, 140, 100]], "labels": ["a"]}
    record = json.loads(json.dumps(recipe()(image=photo(), key=key)["replay"]))
    expected, result = recipe()(**data, key=key), wf.ReplayCompose.replay(record, **data)
    np.testing.assert_array_equal(result["image"], expected["image"])
    assert result["bboxes"] == expected["bboxes"] and result["labels"] == expected["labels"]


def test_a_record_says_what_was_applied():
    augment = wf.ReplayCompose([wf.OneOf([wf.Transpose(p=0), wf.Resize(8, 9)], p=1), Jitter(p=1)], save_key="draw")
    record = augment(image=photo())["draw"]
    choice, custom = record["transforms"]
    assert [node["applied"] for node in (choice, *choice["transforms"], custom)] == [True, False, True, True]
    assert record["draws"][0]["steps"][0]["canvas"] == [9, 8] and 0 < custom["params"]["shift"] < 2
    applied = wf.Compose(augment.transforms, save_applied_params=True)(image=photo())["applied_transforms"]
    assert [name for name, _ in applied] == ["Resize", "Jitter"]


def test_another_size_and_type_gets_the_same_draw_at_its_scale():
    augment = wf.ReplayCompose([wf.Rotate(p=1), wf.ColorJitter(hue=0.1, p=1), wf.Resize(60, 80)])
    first = augment(image=smooth(120, 160), key=1)
    half = as_type(wf.Resize(60, 80)(image=smooth(120, 160))["image"], np.float32)
    assert distance(wf.ReplayCompose.replay(first["replay"], image=half)["image"], first["image"]) < 1.5


def test_a_lambda_travels_in_the_record_as_itself():
    first = wf.ReplayCompose([wf.Lambda(image=lambda image, **_: image // 2)])(image=photo())
    np.testing.assert_array_equal(wf.ReplayCompose.replay(first["replay"], image=photo())["image"], photo() // 2)


def test_undoing_a_letterbox():
    augment = wf.ReplayCompose([wf.LongestMaxSize(64), wf.PadIfNeeded(64, 64, fill=114), wf.Normalize()], BOXES, POINTS)
    record = augment(image=np.zeros((100, 200, 3), np.uint8))["replay"]
    boxes = [[8, 24, 40, 40], [0, 0, 9, 9], [60, 40, 70, 50], [1, 17, 2, 18]]
    back = wf.ReplayCompose.undo(record, bboxes=boxes, labels=list("abcd"), keypoints=[(31.5, 31.5), (0, 0)])
    assert back.keys() == {"bboxes", "labels", "keypoints"} and back["labels"] == list("acd")
    np.testing.assert_allclose(back["bboxes"][:2], [[25, 25, 125, 75], [187.5, 75, 200, 100]])
    np.testing.assert_allclose(back["keypoints"], [[99.5, 49.5], [1.0625, -48.9375]])
    scores = np.pad(np.ones((32, 64), np.float32), ((16, 16), (0, 0)), constant_values=9)
    assert (
        wf.ReplayCompose.undo(record, mask=scores, mask_interpolation="linear")["mask"] == np.ones((100, 200))
    ).all()


def test_undoing_flips_and_turns_is_exact():
    augment = wf.ReplayCompose([wf.RandomRotate90(), wf.HorizontalFlip(), wf.RandomGamma()])
    for key in range(8):
        result = augment(image=photo(), mask=photo().astype(np.int64), key=key)
        np.testing.assert_array_equal(wf.ReplayCompose.undo(result["replay"], mask=result["mask"])["mask"], photo())


@pytest.mark.parametrize("middle", [wf.Perspective(p=1), Ripple(p=1)])
def test_undoing_warps(middle):
    augment = wf.ReplayCompose([wf.Rotate(20, p=1), middle, wf.Resize(150, 170)], keypoint_params=POINTS)
    result = augment(image=smooth(121, 163), keypoints=[(70, 50), (90, 66)], key=0)
    back = wf.ReplayCompose.undo(result["replay"], image=result["image"], keypoints=result["keypoints"])
    np.testing.assert_allclose(back["keypoints"], [(70, 50), (90, 66)], atol=0.1)
    assert distance(back["image"][40:80, 50:110], smooth(121, 163)[40:80, 50:110]) < 1


def test_bad_records_and_what_can_not_be_undone_are_refused():
    record = wf.ReplayCompose([Old(True)])(image=photo(), factor=2)["replay"]
    with pytest.raises(ValueError, match="Old can't be undone"):
        wf.ReplayCompose.undo(record, mask=photo())
    with pytest.raises(ValueError, match="version 99"):
        wf.ReplayCompose.replay({**record, "__warpfold_replay__": 99}, image=photo())
    with pytest.raises(ValueError, match="expected the record"):
        wf.ReplayCompose.replay({"transforms": []}, image=photo())
    with pytest.raises(ValueError, match=r"size is \(121, 163\), but the draw made \(8, 9\)"):
        wf.ReplayCompose.undo(wf.ReplayCompose([wf.Resize(8, 9)])(image=photo())["replay"], mask=photo())
