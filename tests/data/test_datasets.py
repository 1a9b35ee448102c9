"""The readers, on tidy files and on files as people save them."""

import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import warpfold as wf

from tests.support import datasets
from tests.support.datasets import assert_boxes_hold_their_patches, ids_in, scene


def first(**changes):
    return lambda document: document["annotations"][0].update(changes)


def assert_same_items(ours, theirs):
    assert len(ours) == len(theirs)
    for item, other in zip(ours, theirs):
        assert item.keys() == other.keys()
        for name in item:
            np.testing.assert_allclose(np.asarray(item[name]), np.asarray(other[name]), atol=1e-4)


def test_coco_is_what_pycocotools_reads(tmp_path):
    path = datasets.coco(tmp_path)
    dataset, theirs = wf.CocoDataset(path, targets=["labels", "masks", "keypoints"]), COCO(path)
    assert dataset.category_ids == (0, 3, 90) and dataset.classes == tuple(datasets.NAMES)
    assert list(dataset.keypoint_params.pairs) == [(0, 1)]
    for index, item in enumerate(dataset):
        objects = theirs.imgToAnns[dataset.image_id(index)]
        assert item.keys() == {"image", "bboxes", "labels", "masks", "keypoints"}
        assert [dataset.category_ids[label] for label in item["labels"]] == [entry["category_id"] for entry in objects]
        np.testing.assert_array_equal(item["bboxes"], [entry["bbox"] for entry in objects])
        np.testing.assert_array_equal(item["masks"], list(map(theirs.annToMask, objects)))
        np.testing.assert_array_equal(item["keypoints"].reshape(2, -1), [entry["keypoints"] for entry in objects])


@pytest.mark.parametrize("as_text", [False, True])
def test_run_lengths_are_pycocotools(tmp_path, as_text):
    mask = np.asfortranarray(np.random.default_rng(0).random(scene(0)[0].size[::-1]) < 0.1, np.uint8)
    flat = np.concatenate([[0], mask.ravel("F"), [2]])
    counts = (
        coco_masks.encode(mask)["counts"].decode()
        if as_text
        else np.diff(np.flatnonzero(np.diff(flat)), prepend=0).tolist()
    )
    path = datasets.coco(tmp_path, change=first(segmentation={"size": list(mask.shape), "counts": counts}))
    np.testing.assert_array_equal(wf.CocoDataset(path, targets=["masks"])[0]["masks"][0], mask)


def untidy(document):
    for image in document["images"]:
        image.update(id=f"n{image['id']}", width=-1, file_name=image["file_name"].lower())
    for entry in document["annotations"]:
        entry.update(id=1, image_id=f"n{entry['image_id']}", bbox=list(map(str, entry["bbox"])))
        del entry["iscrowd"]


def test_a_file_in_another_encoding_is_refused_with_its_line(tmp_path):
    path = datasets.yolo(tmp_path, count=1)
    path.write_bytes(path.read_text("utf-8").encode("cp1252"))
    with pytest.raises(wf.DatasetError, match=r"data\.yaml: line 3 is not UTF-8 text"):
        wf.YoloDataset(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_untidy_coco_file_gives_the_tidy_ones_items_and_stays_as_it_is(tmp_path, encoding):
    path = datasets.coco(tmp_path / "untidy", change=untidy)
    path.write_bytes(path.read_text().replace("\n", "\r\n\t").encode(encoding))
    before, dataset = datasets.digest(path.parent), wf.CocoDataset(path)
    assert_same_items(dataset, wf.CocoDataset(datasets.coco(tmp_path / "tidy")))
    assert dataset.report.total("repaired") >= 12 and datasets.digest(path.parent) == before


def test_boxes_are_clipped_or_dropped_and_counted(tmp_path):
    def change(document):
        for entry, box in zip(document["annotations"], ([-1e-17, 5, scene(0)[0].width + 0.3, 10], [0, 0, 0, 0])):
            entry.update(bbox=box, segmentation=[], keypoints=[])

    with pytest.warns(UserWarning, match="left out"):
        dataset = wf.CocoDataset(datasets.coco(tmp_path, change=change))
    assert dataset[0]["bboxes"].tolist() == [[0, 5, scene(0)[0].width, 10]]
    assert (dataset.report.total("repaired"), dataset.report.total("skipped")) == (1, 1)


def test_odd_polygons_keep_their_sound_parts(tmp_path):
    path = datasets.coco(tmp_path, change=first(segmentation=[[1, 1, 2, 2], [0, 0, 2e8, 0, 0, 28]]))
    with pytest.warns(UserWarning, match="under three points"):
        mask = wf.CocoDataset(path, targets=["masks"])[0]["masks"][0]
    assert mask[:28].all() and not mask[28:].any()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bbox": [1, 2, float("nan"), 4]}, "NaN"),
        ({"category_id": 7}, "not among the categories"),
        ({"segmentation": {"size": [2, 2], "counts": [4]}}, "another size"),
        ({"keypoints": [1, 2]}, "not triples"),
    ],
)
def test_a_bad_annotation_names_its_line_or_is_left_out(tmp_path, changes, cause):
    path, targets = datasets.coco(tmp_path, change=first(**changes)), ["masks", "keypoints"]
    line = path.read_text().split("\n").index(' "annotations": [') + 2
    with pytest.raises(wf.DatasetError, match=rf"annotations.json, line {line}, annotations\[0\].*{cause}"):
        wf.CocoDataset(path, targets=targets)
    with pytest.warns(UserWarning, match=cause):
        assert len(wf.CocoDataset(path, targets=targets, errors="skip")) == 5


def test_broken_json_names_its_line(tmp_path):
    path = datasets.coco(tmp_path)
    path.write_text(path.read_text().replace('"width"', "width", 1))
    with pytest.raises(wf.DatasetError, match="line 6"):
        wf.CocoDataset(path)


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_yolo_labels_lie_on_their_objects(tmp_path, task):
    dataset = wf.YoloDataset(datasets.yolo(tmp_path, task))
    item, (picture, objects) = dataset[2], scene(2)
    name, numbers, scale = {
        "detect": ("bboxes", lambda x0, y0, x1, y1: [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0], picture.size * 2),
        "segment": ("polygons", datasets.ring_of, 1),
        "pose": ("keypoints", datasets.joints_of, 1),
        "obb": ("obboxes", datasets.ring_of, picture.size * 4),
    }[task]
    np.testing.assert_allclose(
        np.reshape(item[name], (2, -1)) * scale, [numbers(*box) for _, box in objects], atol=1e-3
    )
    assert item["labels"].tolist() == [label for label, _ in objects] and dataset.classes == tuple(datasets.NAMES)


@pytest.mark.parametrize("separator", ["\t", ",", "  "])
def test_untidy_yolo_rows_give_the_tidy_ones_items(tmp_path, separator):
    tidy, path = wf.YoloDataset(datasets.yolo(tmp_path / "a")), datasets.yolo(tmp_path / "b é")
    for file in path.parent.rglob("*.txt"):
        file.write_bytes(
            (file.read_text().replace(" ", separator).replace("\n", " \r\n\r\n") + "\r\n").encode("utf-8-sig")
        )
    assert_same_items(wf.YoloDataset(path), tidy)


def one_picture(folder, rows, size=(100, 100), **options):
    for inner in ("images", "labels"):
        (folder / inner).mkdir(exist_ok=True)
    Image.new("RGB", size).save(folder / "images" / "a.jpg", **options)
    (folder / "labels" / "a.txt").write_text(rows)
    return wf.YoloDataset(folder, transform=wf.Compose([], wf.BboxParams("pascal_voc")))[0]


def test_boxes_and_polygons_share_a_yolo_file_and_edits_are_seen(tmp_path):
    for label in (1, 2):
        item = one_picture(tmp_path, f"{label} 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.3 0.1 0.1 0.3")
        np.testing.assert_allclose(item["bboxes"], [[40, 40, 60, 60], [10, 10, 30, 30]], atol=1e-4)
        assert item["labels"].tolist() == [label, 0]


def test_yolo_labels_are_on_the_upright_picture(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    item = one_picture(tmp_path, "0 0.5 0.3 0.8 0.4", (100, 40), exif=exif)
    assert item["image"].shape == (100, 40, 3)
    np.testing.assert_allclose(item["bboxes"], [[4, 10, 36, 50]], atol=1e-4)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("0 50 50 20 20", "pixels"), ("0 .1 .1 .5 .1 .5 .5 .1 .5", "declare the task"), ("0 .1 .2", "wrong length")],
)
def test_an_ambiguous_yolo_row_names_its_line(tmp_path, row, cause):
    with pytest.raises(wf.DatasetError, match=f"a.txt, line 2.*{cause}"):
        one_picture(tmp_path, f"0 0.5 0.5 0.2 0.2\n{row}")


def test_class_folders(tmp_path):
    dataset = wf.ClassFolders(datasets.classes(tmp_path, extension="JPEG"))
    assert dataset.classes == ("blue", "grün", "red") and [item["label"] for item in dataset] == [0, 0, 1, 1, 2, 2]


def test_masks_are_a_palettes_indices_or_16_bits(tmp_path):
    images, masks = datasets.with_masks(tmp_path)
    Image.fromarray(np.uint16(ids_in(scene(1)[0])) * 1000).save(masks / "1_mask.PNG")
    dataset = wf.MaskFolders(images, masks)
    np.testing.assert_array_equal(dataset[0]["mask"], ids_in(dataset[0]["image"]))
    np.testing.assert_array_equal(dataset[1]["mask"] / 1000, ids_in(dataset[1]["image"]))


def test_an_item_for_each_object(tmp_path):
    objects = wf.CocoDataset(
        datasets.coco(tmp_path, change=first(keypoints=[0] * 9)), targets=["keypoints"]
    ).by_object()
    expected = [entry["bbox"] for entry in json.loads((tmp_path / "annotations.json").read_text())["annotations"][1:]]
    assert [item["bboxes"].tolist() for item in objects] == [[box] for box in expected]


def test_works_in_torchs_loader_and_draws_masks_at_the_outputs_size(tmp_path):
    pipeline = wf.Compose([wf.HorizontalFlip(), wf.Resize(64, 48)], wf.BboxParams("pascal_voc"))
    dataset = wf.CocoDataset(datasets.coco(tmp_path), targets=["labels", "masks"], transform=pipeline)
    items = list(torch.utils.data.DataLoader(pickle.loads(pickle.dumps(dataset)), None, num_workers=1))
    assert len(items) == 6
    for item in items:
        image, labels = item["image"].numpy(), item["labels"].numpy()
        assert_boxes_hold_their_patches(image, item["bboxes"].numpy(), labels)
        assert (np.tensordot(labels + 1, item["masks"].numpy(), 1) != ids_in(image)).mean() < 0.03


def test_an_assigned_pipeline_agrees_with_the_dataset(tmp_path):
    dataset, flip = wf.CocoDataset(datasets.coco(tmp_path)), [wf.HorizontalFlip(p=1)]
    plain = dataset[0]
    dataset.transform = wf.Compose(flip, wf.BboxParams("pascal_voc"))
    (x, y, width, height), side = plain["bboxes"].T, plain["image"].shape[1]
    np.testing.assert_allclose(dataset[0]["bboxes"].T, [side - x - width, y, side - x, y + height], atol=1e-4)
