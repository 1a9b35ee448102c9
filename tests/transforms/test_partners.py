"""Mosaics that fold into what follows, transforms with a second sample, and the ready recipes."""

import colorsys
import tracemalloc

import numpy as np
import pytest
import torch

import warpfold as wf
from warpfold.targets.annotations.box_formats import to_corners

from tests.support import datasets
from tests.support.datasets import assert_boxes_hold_their_patches, ids_in, scene
from tests.support.pictures import blob, centroid, distance, photo, smooth

BOXES = wf.BboxParams("pascal_voc", ["labels", "polygons"])


def sample(index):
    picture, objects = scene(index)
    labels, boxes = zip(*objects)
    rings = [[datasets.ring_of(*box)] for box in boxes]
    return {
        "image": np.array(picture),
        "mask": ids_in(picture),
        "bboxes": list(boxes),
        "labels": list(labels),
        "polygons": rings,
    }


@pytest.mark.parametrize("rotate", [0, 90], ids=["folded", "on a canvas"])
def test_a_mosaic_and_its_warp_keep_labels_on_objects(rotate, backend):
    warp = wf.Affine((0.5, 1.5), translate_px=(-9, 9), rotate=rotate, fill=114, p=1)
    chain = [wf.CornerMosaic(100, fill=114), warp, wf.RandomCrop(110, 120), wf.HorizontalFlip()]
    for key in range(8):
        data = {**sample(key), "mosaic_metadata": [sample(key + offset) for offset in (1, 2, 3)], "key": key}
        ours, plain = (wf.Compose(chain, BOXES, fuse=fuse, backend=backend)(**data) for fuse in (True, False))
        assert_boxes_hold_their_patches(ours["image"], ours["bboxes"], ours["labels"])
        assert (ours["mask"] != ids_in(ours["image"])).mean() < 0.04 and distance(ours["image"], plain["image"]) < 3


def test_no_large_canvas_is_built():
    pipeline = wf.Compose([wf.CornerMosaic(2000), wf.Affine(0.1, p=1), wf.CenterCrop(200, 200)])
    pipeline(image=photo(), mosaic_metadata=[{"image": photo()}] * 3, key=0)
    tracemalloc.start()
    result = pipeline(image=photo(), mosaic_metadata=[{"image": photo()}] * 3, key=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["image"].any() and peak < 2000 * 2000


def test_mixup_blends_and_joins(backend):
    flipped = wf.Compose([wf.VerticalFlip(p=1), wf.Resize(*sample(0)["mask"].shape)], BOXES)(**sample(1))
    pipeline = wf.Compose([wf.SampleMixUp([wf.VerticalFlip(p=1)], alpha=1e6, p=1)], BOXES, backend=backend)
    result = pipeline(**sample(0), partner_metadata=[sample(1)])
    assert distance(result["image"], (sample(0)["image"] // 2 + flipped["image"] // 2)) < 0.5
    np.testing.assert_allclose(result["bboxes"], [*sample(0)["bboxes"], *flipped["bboxes"]], atol=1e-3)
    assert result["labels"] == [0, 1, 1, 2] and (result["mask"] == sample(0)["mask"]).all()


@pytest.mark.parametrize(
    "transform",
    [
        wf.SampleCutMix(p=1),
        wf.CopyPaste(share=1, max_overlap=0.6, p=1),
        wf.CopyPaste(source="mirror", max_overlap=0.6, p=1),
    ],
)
def test_pasted_objects_bring_their_labels_and_hide_others(transform, backend):
    pipeline, pasted = (
        wf.Compose([transform, wf.HorizontalFlip()], wf.BboxParams("pascal_voc", ["labels", "masks"]), backend=backend),
        0,
    )
    for key in range(10):
        main, other = (
            {**one, "masks": np.uint8([one["mask"] == label + 1 for label in one["labels"]])}
            for one in map(sample, (key, key + 1))
        )
        del main["polygons"], other["polygons"]
        result = pipeline(**main, partner_metadata=[other], key=key)
        assert (result["mask"] != ids_in(result["image"])).mean() < 0.02 and result["masks"].sum(axis=0).max() == 1
        np.testing.assert_array_equal(np.tensordot(np.add(result["labels"], 1), result["masks"], 1), result["mask"])
        pasted += len(result["labels"]) > 2
    assert pasted >= 3


def test_copy_paste_leaves_out_what_would_cover_an_object():
    result = wf.Compose([wf.CopyPaste(share=1, p=1)], BOXES)(**sample(0), partner_metadata=[sample(0)])
    assert len(result["bboxes"]) == 2
    with pytest.raises(ValueError, match=r"CopyPaste.*'polygons' or 'masks'"):
        wf.CopyPaste(p=1)(image=photo())


def test_hsv_gains_are_colorsys_with_one_factor_each():
    image = np.float32(smooth()[::9, ::9] / 400)
    before, after = (
        np.apply_along_axis(lambda rgb: colorsys.rgb_to_hsv(*rgb), -1, picture)
        for picture in (image, wf.HSVGains(0.1, 0.1, 0.4, p=1)(image=image, key=1)["image"])
    )
    for change, most in (
        ((after - before + 0.5)[..., 0] % 1 - 0.5, 0.1),
        *zip(np.moveaxis(after / before - 1, -1, 0)[1:], (0.1, 0.4)),
    ):
        assert 1e-4 < abs(np.median(change)) <= most and np.percentile(abs(change - np.median(change)), 90) < 1e-4


def test_a_box_is_framed_with_its_padding_and_joints_follow():
    params = wf.BboxParams("pascal_voc", ["keypoints"]), wf.KeypointParams("xy", origin="corner")
    data = {
        "image": np.float32(blob(90, 120, 50, 40)),
        "bboxes": [[40, 20, 60, 60]],
        "keypoints": [[[50, 40, 2], [44, 25, 2]] * 5],
    }
    np.testing.assert_allclose(
        wf.Compose([wf.WarpAroundBox((100, 80))], *params)(**data)["bboxes"], [[20, 10, 60, 90]], atol=1e-3
    )
    shaken = wf.WarpAroundBox((100, 80), scale=(1.5, 2), shift=0.1, p_shift=1, rotate=80, p_half_body=0.5)
    for key in range(6):
        result = wf.Compose([shaken], *params)(**data, key=key)
        np.testing.assert_allclose(result["keypoints"][0][0][:2], centroid(result["image"]), atol=0.3)


def test_a_balanced_crop_avoids_one_class():
    mask = np.repeat([[0] * 50 + [1] * 50], 40, 0).astype(np.uint8)
    for key in range(10):
        assert 0.25 <= wf.ClassBalancedCrop(60, 20, tries=200)(image=mask, mask=mask, key=key)["mask"].mean() <= 0.75


def test_stages_follow_the_epoch():
    pipeline = wf.Compose([wf.DuringEpochs([wf.Resize(5, 5)], 2, 4)], strict=True)
    assert [len(pipeline(image=photo(), epoch=epoch)["image"]) for epoch in range(5)] == [121, 121, 5, 5, 121]
    with pytest.raises(ValueError, match="epoch="):
        pipeline(image=photo())


def saved(pipeline):
    return wf.from_dict(wf.to_dict(pipeline))


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
@pytest.mark.parametrize("epoch", [0, 5])
def test_yolo(tmp_path, task, epoch):
    loader = wf.Loader(
        wf.YoloDataset(datasets.yolo(tmp_path, task)), saved(wf.recipes.yolo(task, 128, close_mosaic_at=5)), 6
    )
    loader.set_epoch(epoch)
    (batch,) = loader
    assert batch["image"].shape == (6, 3, 128, 128) and (max(map(len, batch["labels"])) > 2) == (epoch == 0)
    for place, image in enumerate(batch["image"].permute(0, 2, 3, 1).numpy()):
        rows = batch["obboxes" if task == "obb" else "bboxes"][place].numpy()
        corners = (
            np.hstack([(corners := rows.reshape(-1, 4, 2) * 128).min(1), corners.max(1)])
            if task == "obb"
            else to_corners(rows, "yolo", (128, 128))
        )
        assert_boxes_hold_their_patches(image, corners, batch["labels"][place].numpy())
        for x, y, seen in batch["keypoints"][place].reshape(-1, 3).tolist() if task == "pose" else ():
            assert not seen or ids_in(image, 35)[int(y), int(x)]


def test_yolos_second_samples_are_mosaics_too(tmp_path):
    dataset = wf.YoloDataset(datasets.yolo(tmp_path, "segment"))
    plain, mixed = (
        next(iter(wf.Loader(dataset, saved(wf.recipes.yolo("segment", 128, **more)), 6)))
        for more in ({}, {"mixup": 1, "cutmix": 0.5, "copy_paste": 0.5})
    )
    assert sum(map(len, mixed["polygons"])) > 1.6 * sum(map(len, plain["polygons"]))


def test_rtmpose(tmp_path):
    people = wf.CocoDataset(datasets.coco(tmp_path), targets=["keypoints"]).by_object()
    (batch,) = wf.Loader(people, saved(wf.recipes.rtmpose((64, 48))), 12)
    assert batch["image"].shape == (12, 3, 64, 48) and torch.cat(batch["keypoints"]).shape == (12, 3, 3)


def test_cityscapes_pads_with_what_is_ignored(tmp_path):
    (batch,) = wf.Loader(
        wf.MaskFolders(*datasets.with_masks(tmp_path)), saved(wf.recipes.cityscapes((64, 128), (80, 160))), 6
    )
    padding = batch["mask"] == 255
    assert (
        batch["mask"].shape == (6, 64, 128) and padding.any() and not batch["image"].permute(0, 2, 3, 1)[padding].any()
    )


@pytest.mark.parametrize(
    ("views", "sides"), [(wf.recipes.simclr(40), [40] * 2), (wf.recipes.dinov2(40, 16), [40] * 2 + [16] * 8)]
)
def test_views_differ_and_share_one_decoding(tmp_path, monkeypatch, views, sides):
    decodings, decode = [], wf.ImageFile._decoded
    monkeypatch.setattr(wf.ImageFile, "_decoded", lambda *given: decodings.append(1) or decode(*given))
    (batch,) = wf.Loader(wf.ClassFolders(datasets.classes(tmp_path)), list(map(saved, views)), 6)
    assert [view.shape for view in batch["image"]] == [(6, 3, side, side) for side in sides] and len(decodings) == 6
    assert not torch.equal(*batch["image"][-2:]) and batch["label"].shape == (6,)


def test_mvit_draws_once_for_a_clip_and_mixes_clips():
    clips = saved(wf.recipes.mvit(32)).batch(images=[np.stack([photo()] * 4)] * 3, keys=range(3))["images"]
    assert clips.shape == (3, 4, 3, 32, 32) and (clips[:, 0] == clips[:, 3]).float().mean() > 0.6
    mixed = saved(wf.recipes.mvit_mixing(5))(images=clips.flatten(1, 2), labels=torch.arange(3), key=0)
    assert mixed["images"].shape == (3, 12, 32, 32) and mixed["images"].min() < 0
    np.testing.assert_allclose(mixed["labels"].sum(1), 1, atol=1e-6)


@pytest.mark.parametrize("role", ["image", "mask"])
def test_a_further_target_is_refused_and_not_given_the_partners_first(role):
    picture = np.zeros((8, 8), np.uint8)
    sample = {"image": picture, "mask": picture, "second": picture}
    pipeline = wf.Compose([wf.SampleCutMix(p=1)], additional_targets={"second": role})
    with pytest.raises(ValueError, match=f"only the other sample's {role} in, so it can't take the target 'second'"):
        pipeline(**sample, partner_metadata=[sample])
